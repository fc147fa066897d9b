//! ConfigMaps and Secrets, and the references to them in a pod.

use super::key;
use super::metadata::StringMap;
use super::view::{is_true, name_of, view};
use crate::yaml::Node;

/// The two kinds of object that supply a pod with variables and files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DataKind {
    ConfigMap,
    Secret,
}

impl DataKind {
    /// The `kind` of such an object.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
        }
    }
}

/// A reference to a ConfigMap or a Secret, in a variable, an `envFrom` entry or a volume.
#[derive(Clone, Copy)]
pub(crate) struct DataRef<'a> {
    pub kind: DataKind,
    pub(super) node: &'a Node,
}

impl<'a> DataRef<'a> {
    /// The name of the object. A `secret` volume has it under a key of its own.
    pub(crate) fn name(self) -> &'a str {
        self.node.text(key::SECRET_NAME).unwrap_or(name_of(self.node))
    }

    /// The key that a variable takes its value from. It is empty in other references.
    pub(crate) fn key(self) -> &'a str {
        self.node.text(key::KEY).unwrap_or_default()
    }

    /// Whether the pod starts even if the object or the key is missing.
    pub(crate) fn is_optional(self) -> bool {
        is_true(self.node, key::OPTIONAL)
    }
}

view! {
    /// A whole ConfigMap or Secret object.
    DataObject
}

impl<'a> DataObject<'a> {
    pub(crate) fn data(self) -> StringMap<'a> {
        StringMap::new(self.0.at(&[key::DATA]))
    }

    pub(crate) fn binary_data(self) -> StringMap<'a> {
        StringMap::new(self.0.at(&[key::BINARY_DATA]))
    }

    /// The value of a key in `stringData`, or else in `data`, where a Secret has it as base64.
    pub(crate) fn value(self, name: &str) -> Option<&'a str> {
        let in_string_data = self.0.at(&[key::STRING_DATA]).get(name);
        let value = in_string_data.or(self.0.at(&[key::DATA]).get(name))?;
        Some(value.as_text().unwrap_or_default())
    }

    pub(crate) fn is_immutable(self) -> bool {
        is_true(self.0, key::IMMUTABLE)
    }
}
