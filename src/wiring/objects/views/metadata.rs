//! The `metadata` of an object or of a pod template.

use super::key;
use super::view::{List, is_true, name_of, view};
use crate::yaml::Node;

view! {
    /// The name, labels, annotations and owners of an object or of a pod template.
    Metadata
}

impl<'a> Metadata<'a> {
    /// Reads the `metadata` of an object or of a pod template.
    pub(crate) fn of(owner: &'a Node) -> Self {
        Self(owner.at(&[key::METADATA]))
    }

    pub(crate) fn name(self) -> Option<&'a str> {
        self.0.text(key::NAME)
    }

    pub(crate) fn generate_name(self) -> Option<&'a str> {
        self.0.text(key::GENERATE_NAME)
    }

    pub(crate) fn namespace(self) -> Option<&'a str> {
        self.0.text(key::NAMESPACE)
    }

    pub(crate) fn labels(self) -> StringMap<'a> {
        StringMap(self.0.at(&[key::LABELS]))
    }

    pub(crate) fn annotations(self) -> StringMap<'a> {
        StringMap(self.0.at(&[key::ANNOTATIONS]))
    }

    pub(crate) fn owners(self) -> List<'a, OwnerReference<'a>> {
        List::under(self.0, key::OWNER_REFERENCES)
    }

    /// The owner that is marked as its controller, or else the first.
    pub(crate) fn controller(self) -> Option<OwnerReference<'a>> {
        let marked = self.owners().iter().find(|owner| is_true(owner.0, key::CONTROLLER));
        marked.or(self.owners().first())
    }
}

/// Edits the `metadata` of an object or of a pod template.
pub(crate) struct MetadataMut<'a>(&'a mut Node);

impl<'a> MetadataMut<'a> {
    /// Edits the `metadata` of `owner`, and adds that key if it is missing.
    pub(crate) fn of(owner: &'a mut Node) -> Self {
        Self(owner.entry(&[key::METADATA]))
    }

    pub(crate) fn set_namespace(&mut self, namespace: &str) {
        self.0.set(key::NAMESPACE, namespace);
    }

    pub(crate) fn set_label(&mut self, name: &str, value: &str) {
        self.0.entry(&[key::LABELS]).set(name, value);
    }

    pub(crate) fn set_annotation(&mut self, name: &str, value: &str) {
        self.0.entry(&[key::ANNOTATIONS]).set(name, value);
    }

    /// Removes an annotation, and also the `annotations` key if no other is left.
    pub(crate) fn remove_annotation(&mut self, name: &str) {
        let annotations = self.0.entry(&[key::ANNOTATIONS]);
        annotations.remove(name);
        if annotations.is_empty() {
            self.0.remove(key::ANNOTATIONS);
        }
    }

    /// The whole map of annotations, which is added if it is missing.
    pub(crate) fn annotations(self) -> &'a mut Node {
        self.0.entry(&[key::ANNOTATIONS])
    }
}

view! {
    /// A map whose keys the user chooses and whose values are text, such as labels.
    StringMap
}

impl<'a> StringMap<'a> {
    pub(crate) fn get(self, name: &str) -> Option<&'a str> {
        self.0.text(name)
    }

    /// Whether the key is there, even if its value is not text.
    pub(crate) fn contains(self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    /// Whether it has every key of `other`, with the same value.
    pub(crate) fn includes(self, other: StringMap) -> bool {
        other.iter().all(|(name, value)| self.get(name) == Some(value))
    }

    /// Each key with its value. A value that is not text reads as empty.
    pub(crate) fn iter(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.entries().map(|(name, value)| (name, value.as_text().unwrap_or_default()))
    }
}

view! {
    /// One entry of `ownerReferences`: the object that made this one.
    OwnerReference
}

impl<'a> OwnerReference<'a> {
    pub(crate) fn kind(self) -> Option<&'a str> {
        self.0.text(key::KIND)
    }

    /// The owner's API group, which is empty for the core one.
    pub(crate) fn group(self) -> &'a str {
        let version = self.0.text(key::API_VERSION).unwrap_or_default();
        version.split_once('/').map_or("", |(group, _)| group)
    }

    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }
}
