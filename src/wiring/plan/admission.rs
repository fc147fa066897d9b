//! Plans one pod as it is being created, for an admission webhook.

use super::request::{Options, Request};
use super::{image, workload};
use crate::config::load::ConfigText;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::patch;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::sidecar;
use crate::wiring::{Refusal, Result};
use crate::yaml::Node;

/// How to wire one pod.
#[derive(Default)]
pub struct PodPlan {
    /// The operations of a JSON Patch. There are none for a pod that has the sidecar already.
    pub patch: Vec<serde_json::Value>,
    /// These are safe to print. They include the rights that the config needs, since none are granted.
    pub warnings: Vec<String>,
}

/// Wires a pod that the caller has decided on. The pod needs no name, and no other object is made.
///
/// `surroundings` are its Namespace and the LimitRanges there, as far as those are known. `fallback`
/// is the config of the rule that selects the pod. The pod's own annotations win over it.
pub fn plan_pod(
    pod: &serde_json::Value,
    surroundings: &[serde_json::Value],
    fallback: Option<&ConfigText>,
    options: &Options,
) -> Result<PodPlan> {
    let node = Node::from(pod);
    let surroundings: Vec<_> = surroundings.iter().map(Node::from).collect();
    let surroundings: Vec<_> = surroundings.iter().map(Object::alone).collect();
    let namespace = surroundings.iter().find(|other| other.kind == "Namespace");
    let mut object = Object::alone(&node);
    // The pod of an admission request may lack its kind and its namespace.
    object.group = "";
    object.kind = "Pod";
    object.templates = vec![Vec::new()];
    object.namespace = namespace.map_or(object.namespace, |namespace| namespace.name);
    let objects: Vec<_> = [object].into_iter().chain(surroundings).collect();
    let pod = Workload::of(&objects[0]).ok_or_else(|| Refusal::new("expected a pod"))?;
    if sidecar::find(pod.pod_spec()).is_some() {
        return Ok(PodPlan::default());
    }
    image::refuse_older_tag(options)?;
    let catalog = Catalog::new(&objects);
    let request = Request { catalog: &catalog, config: None, fallback, options, can_create: false };
    let mut plan = Plan::default();
    workload::wire(&request, pod, &mut plan)?;
    // The pod cannot change under the patch, so that needs no tests.
    let mut operations = patch::between(&node, plan.changes.edit(pod.object));
    operations.retain(|operation| operation.text("op") != Some("test"));
    let patch = operations.iter().map(Node::to_json).collect();
    Ok(PodPlan { patch, warnings: plan.fit_to_print().warnings })
}
