//! A field of an object together with its path, so that a finding can point at it.

use std::fmt::{self, Write};

use super::object::Object;
use super::templates::Step;
use super::views::{Container, ProbeSpec, View, key, name_of, probe_field};
use super::workload::Workload;
use crate::rules::verdict::Probe;
use crate::support::text::one_line;
use crate::yaml::Node;

/// The most characters that one part of a location is printed with.
const MAX_WIDTH: usize = 1000;

/// A field of an object, which need not exist: a finding may say that it is missing.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    object: &'a Object<'a>,
    /// The path for the user to read, such as `.spec.containers[app].env`.
    path: String,
    /// The field's value, or null if it is missing.
    node: &'a Node,
    /// The value, or else the innermost node around it that exists. This gives the line number.
    nearest: &'a Node,
}

impl<'a> Field<'a> {
    /// The whole object.
    pub(crate) fn of(object: &'a Object<'a>) -> Self {
        Self { object, path: String::new(), node: object.node, nearest: object.node }
    }

    /// A workload's pod template.
    pub(crate) fn template_of(workload: Workload<'a>) -> Self {
        workload.template_path.iter().fold(Self::of(workload.object), |field, step| match *step {
            Step::Key(key) => field.at(&[key]),
            Step::Item(index) => field.items().nth(index).unwrap_or(field),
        })
    }

    /// The `spec` of a workload's pod.
    pub(crate) fn pod_spec_of(workload: Workload<'a>) -> Self {
        Self::template_of(workload).at(&[key::SPEC])
    }

    /// The field at a path of keys below this one.
    pub(crate) fn at(&self, keys: &[&str]) -> Self {
        let mut field = self.clone();
        for key in keys {
            // A key with dots, such as an annotation's, would read as several keys.
            if key.contains('.') {
                _ = write!(field.path, "[{key}]");
            } else {
                _ = write!(field.path, ".{key}");
            }
            field.nearest = field.node.get(key).unwrap_or(field.nearest);
            field.node = field.node.at(&[key]);
        }
        field
    }

    /// An annotation of this object or pod template.
    pub(crate) fn annotation(&self, name: &str) -> Self {
        self.at(&[key::METADATA, key::ANNOTATIONS, name])
    }

    /// The items of a list. Their paths show their names, or else their indexes.
    fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        let object = self.object;
        let list_path = self.path.clone();
        self.node.items().iter().enumerate().map(move |(index, node)| {
            let path = match name_of(node) {
                "" => format!("{list_path}[{index}]"),
                name => format!("{list_path}[{name}]"),
            };
            Self { object, path, node, nearest: node }
        })
    }

    /// The items of a list, each read through the view `V`.
    pub(crate) fn items_as<V: View<'a>>(
        &self,
    ) -> impl Iterator<Item = Located<'a, V>> + use<'a, V> {
        self.items().map(Self::read_as)
    }

    /// Reads the field through the view `V`.
    pub(crate) fn read_as<V: View<'a>>(self) -> Located<'a, V> {
        Located { view: V::new(self.node), field: self }
    }

    /// Whether the field is there, with a value other than null.
    pub(crate) fn is_set(&self) -> bool {
        !self.node.is_null()
    }

    pub(crate) fn is_map(&self) -> bool {
        self.node.as_map().is_some()
    }

    pub(crate) fn text(&self) -> Option<&'a str> {
        self.node.as_text()
    }

    /// The value, if it is written as a whole number.
    pub(crate) fn count(&self) -> Option<u64> {
        self.node.as_count()
    }

    pub(crate) fn location(&self) -> Location {
        let (file, line) = self.object.file_and_line(self.nearest);
        Location {
            file: one_line(file, MAX_WIDTH),
            line,
            object: one_line(&self.object.to_string(), MAX_WIDTH),
            field: one_line(self.path.trim_start_matches('.'), MAX_WIDTH),
        }
    }
}

/// A view to read a part of an object through, and the field to point at if that part is wrong.
#[derive(Clone)]
pub(crate) struct Located<'a, V> {
    pub view: V,
    pub field: Field<'a>,
}

impl<'a, V> Located<'a, V> {
    /// The field at a path of keys below this part.
    pub(crate) fn at(&self, keys: &[&str]) -> Field<'a> {
        self.field.at(keys)
    }
}

impl<'a> Located<'a, Container<'a>> {
    /// A workload's init containers, and then its ordinary ones.
    pub(crate) fn all_containers(workload: Workload<'a>) -> impl Iterator<Item = Self> {
        let pod = Field::pod_spec_of(workload);
        key::CONTAINER_LISTS.into_iter().flat_map(move |list| pod.at(&[list]).items_as())
    }

    /// The container's probe of this kind, which is empty if it has none.
    pub(crate) fn probe(&self, kind: Probe) -> Located<'a, ProbeSpec<'a>> {
        self.at(&[probe_field(kind)]).read_as()
    }
}

/// Where a field is in the input. Its text is safe to print.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub file: String,
    pub line: usize,
    /// The object's kind and name, such as `Deployment/web`.
    pub object: String,
    /// The path within the object.
    pub field: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, line, object, field } = self;
        write!(f, "{file}:{line}: {object}: {field}")
    }
}
