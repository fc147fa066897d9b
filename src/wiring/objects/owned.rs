//! The objects that are made for a workload.

use std::collections::HashSet;

use super::catalog::Catalog;
use super::changes::Changes;
use super::object::{ANNOTATIONS, Object};
use super::workload::Workload;
use crate::wiring::Result;
use crate::yaml::{Node, node};

/// Marks the objects that are made for a workload, so that a later run can replace them.
const OWNER: &str = "probeshim/for";
/// Leaves room for suffixes within the 253 characters of a name.
const LONGEST_STEM: usize = 160;

/// An object that wiring makes for a workload.
pub struct Made<'a> {
    pub version: &'a str,
    pub kind: &'a str,
    /// Empty for none.
    pub namespace: &'a str,
    pub name: &'a str,
    /// The fields beside `metadata`.
    pub body: Node,
}

impl Workload<'_> {
    /// The name of what is made for the workload.
    pub fn stem(&self) -> String {
        let name: String = self.object.name.chars().take(LONGEST_STEM).collect();
        format!("{}-probeshim", name.trim_end_matches('.'))
    }

    fn owner(&self) -> String {
        let Object { namespace, kind, name, .. } = self.object;
        format!("{namespace}/{kind}/{name}").trim_start_matches('/').into()
    }

    /// Adds an object, or replaces the one that an earlier run made.
    pub fn provide(&self, made: Made, catalog: &Catalog, changes: &mut Changes) -> Result<()> {
        let Made { version, kind, namespace, name, body } = made;
        let mut object = node!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
        if !namespace.is_empty() {
            object.entry(&["metadata"]).set("namespace", namespace);
        }
        object.entry(&["metadata", "labels"]).set("app.kubernetes.io/component", "probeshim");
        object.entry(&ANNOTATIONS).set(OWNER, self.owner());
        // Argo CD makes a hook's pod, or an early wave's, before the ordinary objects.
        for key in ["argocd.argoproj.io/hook", "argocd.argoproj.io/sync-wave"] {
            if let Some(value) = self.object.annotation(key) {
                object.entry(&ANNOTATIONS).set(key, value);
            }
        }
        // A hook's pod is made before, or after, the rest of its chart.
        if let Some(hook) = self.object.annotation("helm.sh/hook") {
            object.entry(&ANNOTATIONS).set("helm.sh/hook", hook);
            object.entry(&ANNOTATIONS).set("helm.sh/hook-weight", "-1000");
        }
        let Some(old) =
            catalog.find(kind, namespace, name).filter(|old| old.namespace == namespace)
        else {
            body.entries().for_each(|(key, value)| object.set(key, value));
            changes.add(object, self.object);
            return Ok(());
        };
        let is_same =
            body.entries().all(|(key, value)| old.node.at(&[key]).to_json() == value.to_json());
        if !is_same && !is_made_for(&[*self])(old) {
            return Err(old.refusal(format_args!(
                "{} needs an object of this name; rename this one",
                self.object
            )));
        }
        let kept = changes.edit(old);
        body.entries().filter(|_| !is_same).for_each(|(key, value)| kept.set(key, value));
        Ok(())
    }
}

/// A test of whether an object was made for one of these workloads.
fn is_made_for<'a>(workloads: &[Workload<'a>]) -> impl Fn(&Object) -> bool + use<'a> {
    // Kustomize may have set the namespace since, so a mark without one holds in the workload's own.
    let marks_of = |workload: &Workload<'a>| {
        let Object { namespace, kind, name, .. } = *workload.object;
        [(None, workload.owner()), (Some(namespace), format!("{kind}/{name}"))]
    };
    let marks: HashSet<_> = workloads.iter().flat_map(marks_of).collect();
    move |object| {
        let holds = |owner: &str, namespace| marks.contains(&(namespace, owner.into()));
        let owner = object.annotation(OWNER);
        owner.is_some_and(|owner| holds(owner, None) || holds(owner, Some(object.namespace)))
    }
}

impl<'a> Catalog<'a> {
    /// The objects that an earlier run made for any of these workloads.
    pub fn made_for(&self, workloads: &[Workload]) -> Vec<&'a Object<'a>> {
        let is_owned = is_made_for(workloads);
        self.objects.iter().filter(|object| is_owned(object)).collect()
    }
}
