//! A container's environment variables.

use super::data::{DataKind, DataRef};
use super::key;
use super::view::{name_of, view};
use crate::yaml::Node;

view! {
    /// One entry of a container's `env`.
    EnvVar
}

/// Where a variable gets a value that the manifest does not spell out.
#[derive(Clone, Copy)]
pub(crate) enum ValueFrom<'a> {
    /// A key of a ConfigMap or a Secret.
    Data(DataRef<'a>),
    /// A field of the pod, such as `status.podIP`.
    PodField(&'a str),
    /// Anything else, such as a container's resources.
    Other,
}

impl<'a> EnvVar<'a> {
    /// Makes a variable with this value. The kubelet will expand each `$(NAME)` and `$$` in it.
    pub(crate) fn build(name: &str, value: &str) -> Node {
        Node::map([(key::NAME, name.into()), (key::VALUE, value.into())])
    }

    /// Makes a variable that takes its value from a field of the pod.
    pub(crate) fn build_from_pod_field(name: &str, field_path: &str) -> Node {
        let mut variable = Node::map([(key::NAME, name.into())]);
        variable.entry(&[key::VALUE_FROM, key::FIELD_REF]).set(key::FIELD_PATH, field_path);
        variable
    }

    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    /// The value as it is written, before the kubelet expands it.
    pub(crate) fn value(self) -> Option<&'a str> {
        self.0.text(key::VALUE)
    }

    pub(crate) fn value_from(self) -> Option<ValueFrom<'a>> {
        let (source, node) = self.0.at(&[key::VALUE_FROM]).entries().next()?;
        let data = |kind| ValueFrom::Data(DataRef { kind, node });
        Some(match source {
            key::SECRET_KEY_REF => data(DataKind::Secret),
            key::CONFIG_MAP_KEY_REF => data(DataKind::ConfigMap),
            _ => self.pod_field().map_or(ValueFrom::Other, ValueFrom::PodField),
        })
    }

    /// The field of the pod that it takes its value from.
    pub(crate) fn pod_field(self) -> Option<&'a str> {
        self.0.at(&[key::VALUE_FROM, key::FIELD_REF]).text(key::FIELD_PATH)
    }

    pub(crate) fn is_pod_address(self) -> bool {
        self.pod_field() == Some("status.podIP")
    }

    /// Copies the variable so that it has the same value in another container of the pod.
    /// `owner` is the name of the container that has it now.
    pub(crate) fn copy_from_container(self, owner: &str) -> Node {
        let mut copy = self.0.clone();
        // A reference to resources that names no container would give the other container's.
        let path = [key::VALUE_FROM, key::RESOURCE_FIELD_REF];
        if copy.at(&path).as_map().is_some_and(|map| !map.contains_key(key::CONTAINER_NAME)) {
            copy.entry(&path).set(key::CONTAINER_NAME, owner);
        }
        copy
    }
}

view! {
    /// One entry of a container's `envFrom`, which makes a variable of each key of an object.
    EnvFrom
}

impl<'a> EnvFrom<'a> {
    /// What is put before each key to make a variable's name.
    pub(crate) fn prefix(self) -> &'a str {
        self.0.text(key::PREFIX).unwrap_or_default()
    }

    pub(crate) fn source(self) -> DataRef<'a> {
        match self.0.get(key::SECRET_REF) {
            Some(node) => DataRef { kind: DataKind::Secret, node },
            None => DataRef { kind: DataKind::ConfigMap, node: self.0.at(&[key::CONFIG_MAP_REF]) },
        }
    }
}
