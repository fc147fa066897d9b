//! The CPU, memory and storage that a container or a whole pod asks for.

use super::key;
use super::view::view;
use crate::yaml::Node;

view! {
    /// The `resources` of a container or of a pod.
    ResourceRequirements
}

impl<'a> ResourceRequirements<'a> {
    /// Reads the `resources` of a container or of a pod's `spec`.
    pub(super) fn of(owner: &'a Node) -> Self {
        Self(owner.at(&[key::RESOURCES]))
    }

    pub(crate) fn requests(self) -> Quantities<'a> {
        Quantities(self.0.at(&[key::REQUESTS]))
    }

    pub(crate) fn limits(self) -> Quantities<'a> {
        Quantities(self.0.at(&[key::LIMITS]))
    }
}

view! {
    /// An amount for each resource, such as `cpu: 50m`.
    Quantities
}

impl<'a> Quantities<'a> {
    /// The amount of one resource, as it is written.
    pub(crate) fn get(self, resource: &str) -> Option<&'a str> {
        self.0.text(resource)
    }

    /// Each resource with its amount, as it is written.
    pub(crate) fn iter(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.entries().filter_map(|(resource, amount)| Some((resource, amount.as_text()?)))
    }
}
