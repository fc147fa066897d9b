//! What all views share: the trait, the macro that declares one, and lists of them.

use std::marker::PhantomData;
use std::{iter, slice};

use super::key;
use crate::yaml::Node;

/// A typed way to read one node of a manifest.
pub(crate) trait View<'a>: Copy {
    fn new(node: &'a Node) -> Self;
}

/// Declares a view: a struct around a node, with the methods that every view has.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name<'a>(&'a $crate::yaml::Node);

        #[allow(dead_code, reason = "not every view needs each of these")]
        impl<'a> $name<'a> {
            pub(crate) fn new(node: &'a $crate::yaml::Node) -> Self {
                Self(node)
            }

            /// The node that this view reads.
            pub(crate) fn node(self) -> &'a $crate::yaml::Node {
                self.0
            }

            /// Whether the field is missing, null, or has nothing in it.
            pub(crate) fn is_empty(self) -> bool {
                self.0.is_empty()
            }

            /// Whether both views read the very same node, and not just equal ones.
            pub(crate) fn is(self, other: $name) -> bool {
                std::ptr::eq(self.0, other.0)
            }
        }

        impl<'a> $crate::wiring::objects::views::view::View<'a> for $name<'a> {
            fn new(node: &'a $crate::yaml::Node) -> Self {
                Self(node)
            }
        }
    };
}
pub(super) use view;

/// A list in a manifest, whose items are read through the view `V`.
#[derive(Clone, Copy)]
pub(crate) struct List<'a, V> {
    nodes: &'a [Node],
    view: PhantomData<V>,
}

impl<'a, V: View<'a>> List<'a, V> {
    /// Reads `list`. Anything but a list reads as an empty one.
    pub(crate) fn new(list: &'a Node) -> Self {
        Self { nodes: list.items(), view: PhantomData }
    }

    /// Reads the list that `parent` holds under `key`.
    pub(super) fn under(parent: &'a Node, key: &str) -> Self {
        Self::new(parent.at(&[key]))
    }

    pub(crate) fn iter(self) -> <Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub(crate) fn len(self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn is_empty(self) -> bool {
        self.nodes.is_empty()
    }

    pub(crate) fn get(self, index: usize) -> Option<V> {
        self.nodes.get(index).map(V::new)
    }

    pub(crate) fn first(self) -> Option<V> {
        self.get(0)
    }

    /// Finds the item with this name. If there are several, the last wins, as it does in `env`.
    pub(crate) fn named(self, name: &str) -> Option<V> {
        self.nodes.iter().rfind(|item| name_of(item) == name).map(V::new)
    }
}

impl<'a, V: View<'a>> IntoIterator for List<'a, V> {
    type Item = V;
    type IntoIter = iter::Map<slice::Iter<'a, Node>, fn(&'a Node) -> V>;

    fn into_iter(self) -> Self::IntoIter {
        self.nodes.iter().map(V::new)
    }
}

/// The `name` of any map, or an empty text if it has none.
pub(crate) fn name_of(item: &Node) -> &str {
    item.text(key::NAME).unwrap_or_default()
}

/// The value under `key`, unless that is missing or null.
pub(super) fn present<'a>(parent: &'a Node, key: &str) -> Option<&'a Node> {
    parent.get(key).filter(|value| !value.is_null())
}

/// The whole number under `key`.
pub(super) fn count(parent: &Node, key: &str) -> Option<u64> {
    parent.get(key)?.as_count()
}

/// The boolean under `key`.
pub(super) fn flag(parent: &Node, key: &str) -> Option<bool> {
    parent.get(key)?.as_flag()
}

/// Whether the boolean under `key` is there, and true.
pub(super) fn is_true(parent: &Node, key: &str) -> bool {
    flag(parent, key) == Some(true)
}

/// The texts in the list under `key`. Items of other types are left out.
pub(super) fn texts<'a>(parent: &'a Node, key: &str) -> Vec<&'a str> {
    parent.at(&[key]).items().iter().filter_map(Node::as_text).collect()
}
