//! Finds the controller that replaces a workload's pods, and tells whether it does so late.

use super::catalog::Catalog;
use super::object::Object;
use super::views::Strategy;
use super::workload::Workload;
use crate::yaml::Node;

/// A ReplicaSet stands between a Pod and its Deployment, so a Pod has at most this many owners above
/// it that matter.
const MAX_OWNERS: usize = 2;

/// The object that rolls out a workload's pods. For a Pod that nothing owns, this is the Pod.
#[derive(Clone, Copy)]
pub(crate) struct Controller<'a> {
    group: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
    /// `None` for an owner that is not in the input.
    object: Option<&'a Object<'a>>,
}

impl<'a> Controller<'a> {
    /// Follows the owners of a Pod or a ReplicaSet, as far as the input shows them. Any other
    /// workload is its own controller, even if an operator made it.
    pub(crate) fn of(workload: &Workload<'a>, catalog: &Catalog<'a>) -> Self {
        let object = workload.object;
        let own = Self {
            group: object.group,
            kind: object.kind,
            name: object.name,
            object: Some(object),
        };
        (0..MAX_OWNERS).fold(own, |last, _| last.owner(object.namespace, catalog).unwrap_or(last))
    }

    fn owner(self, namespace: &str, catalog: &Catalog<'a>) -> Option<Self> {
        if !matches!(self.kind, "Pod" | "ReplicaSet" | "ReplicationController") {
            return None;
        }
        let owner = self.object?.metadata().controller()?;
        let kind = owner.kind()?;
        let object = catalog.find(kind, namespace, owner.name());
        Some(Self { group: owner.group(), kind, name: owner.name(), object })
    }

    /// Whether a pod's replacement may start only after the pod has gone. An owner that is not in
    /// the input is taken to have the default strategy of its kind.
    pub(crate) fn replaces_pods_late(self) -> bool {
        let absent = Node::NULL;
        let strategy = Strategy::of(self.object.map_or(&absent, Object::spec));
        match (self.group, self.kind) {
            ("" | "apps", "Pod" | "ReplicaSet" | "ReplicationController")
            | ("argoproj.io", "Rollout") => false,
            ("" | "apps", "Deployment") | ("apps.openshift.io", "DeploymentConfig") => {
                strategy.is_recreate()
            }
            ("" | "apps", "DaemonSet") => !strategy.has_surge(),
            // This is a StatefulSet, or a controller that may well work like one.
            _ => true,
        }
    }
}
