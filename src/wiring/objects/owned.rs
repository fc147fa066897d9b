//! Makes objects for a workload, such as its Role, and finds those that an earlier run made.

use std::collections::HashSet;

use super::catalog::Catalog;
use super::changes::Changes;
use super::object::Object;
use super::views::MetadataMut;
use super::workload::Workload;
use crate::wiring::Result;
use crate::yaml::{Node, node};

/// Marks the objects that are made for a workload, so that a later run can replace them.
const OWNER: &str = "probeshim/for";
/// Leaves room for suffixes within the 253 characters of a name.
const LONGEST_STEM: usize = 160;

/// An object that wiring makes for a workload.
pub(crate) struct Made<'a> {
    /// Its `apiVersion`.
    pub version: &'a str,
    pub kind: &'a str,
    /// This is empty for an object with no namespace.
    pub namespace: &'a str,
    pub name: &'a str,
    /// The fields beside `metadata`.
    pub body: Node,
}

impl Workload<'_> {
    /// The name of the objects that are made for the workload, or the start of that name.
    pub(crate) fn stem(&self) -> String {
        let name: String = self.object.name.chars().take(LONGEST_STEM).collect();
        format!("{}-probeshim", name.trim_end_matches('.'))
    }

    /// How the annotation `probeshim/for` names the workload.
    fn owner(&self) -> String {
        let Object { namespace, kind, name, .. } = self.object;
        format!("{namespace}/{kind}/{name}").trim_start_matches('/').into()
    }

    /// Adds an object, or updates the one that an earlier run made.
    pub(crate) fn provide(
        &self,
        made: Made,
        catalog: &Catalog,
        changes: &mut Changes,
    ) -> Result<()> {
        let found = catalog.find(made.kind, made.namespace, made.name);
        let Some(old) = found.filter(|old| old.namespace == made.namespace) else {
            changes.add(self.new_object(&made), self.object);
            return Ok(());
        };
        let mut fields = made.body.entries();
        let is_same = fields.all(|(key, value)| old.node.at(&[key]).to_json() == value.to_json());
        if !is_same && !Owners::of(&[*self]).own(old) {
            let why = format!("{} needs an object of this name; rename this one", self.object);
            return Err(old.refusal(why));
        }
        // An object that the plan has a copy of is not removed as a leftover.
        let kept = changes.edit(old);
        if !is_same {
            made.body.entries().for_each(|(key, value)| kept.set(key, value));
        }
        Ok(())
    }

    /// Builds the whole object, with the metadata that ties it to the workload.
    fn new_object(&self, made: &Made) -> Node {
        let Made { version, kind, namespace, name, .. } = *made;
        let mut object = node!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
        let mut metadata = MetadataMut::of(&mut object);
        if !namespace.is_empty() {
            metadata.set_namespace(namespace);
        }
        metadata.set_label("app.kubernetes.io/component", "probeshim");
        metadata.set_annotation(OWNER, &self.owner());
        // Argo CD makes a hook's pod, or an early wave's, before the ordinary objects.
        for key in ["argocd.argoproj.io/hook", "argocd.argoproj.io/sync-wave"] {
            if let Some(value) = self.object.annotation(key) {
                metadata.set_annotation(key, value);
            }
        }
        // Helm makes a hook's pod before, or after, the rest of its chart.
        if let Some(hook) = self.object.annotation("helm.sh/hook") {
            metadata.set_annotation("helm.sh/hook", hook);
            metadata.set_annotation("helm.sh/hook-weight", "-1000");
        }
        made.body.entries().for_each(|(key, value)| object.set(key, value));
        object
    }
}

/// A set of workloads, each as `probeshim/for` names it.
struct Owners(HashSet<String>);

impl Owners {
    fn of(workloads: &[Workload]) -> Self {
        Self(workloads.iter().map(Workload::owner).collect())
    }

    /// Whether an object was made for one of these workloads.
    fn own(&self, object: &Object) -> bool {
        let Some(owner) = object.annotation(OWNER) else { return false };
        // Kustomize may have given both objects a namespace since the annotation was written.
        self.0.contains(owner) || self.0.contains(&format!("{}/{owner}", object.namespace))
    }
}

impl<'a> Catalog<'a> {
    /// The objects that an earlier run made for any of these workloads.
    pub(crate) fn made_for(&self, workloads: &[Workload]) -> Vec<&'a Object<'a>> {
        let owners = Owners::of(workloads);
        self.objects.iter().filter(|object| owners.own(object)).collect()
    }
}
