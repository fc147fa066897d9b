//! Plans one pod as it is being created, for an admission webhook.

use super::fleet::{self, Fleet};
use super::request::{Options, Request};
use super::{image, workload};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::patch;
use crate::wiring::objects::rights::NeededRights;
use crate::wiring::objects::views::PodSpecMut;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::sidecar;
use crate::wiring::{Refusal, Result};
use crate::yaml::Node;

/// Where the user of a webhook names an image.
const IMAGE_ANNOTATION_OR_CHART: &str =
    "the annotation probeshim/image, or the injector's settings";

/// How to wire one pod.
#[derive(Default)]
pub struct PodPlan {
    /// The operations of a JSON Patch. There are none for a pod that has the sidecar already.
    pub patch: Vec<serde_json::Value>,
    /// These are safe to print. They include the rights that the config needs, since none are granted.
    pub warnings: Vec<String>,
    pub rights: Option<NeededRights>,
    /// The pod as the patch leaves it.
    pub wired: serde_json::Value,
    /// Where its config comes from, such as `rule brokers` or `adopted + namespace`.
    pub config_from: String,
    /// See [`digest_of_settings`].
    pub digest: String,
}

/// Wires a pod that the caller has decided on. The pod needs no name, and no other object is made.
///
/// `surroundings` are its Namespace, the LimitRanges there and its owners, as far as those are known.
/// `options` give way to the annotations of the pod and of its Namespace.
pub fn plan_pod(
    pod: &serde_json::Value,
    surroundings: &[serde_json::Value],
    fleet: Option<&Fleet>,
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
        return Ok(PodPlan { wired: node.to_json(), ..PodPlan::default() });
    }
    let no_fleet = Fleet::default();
    let fleet = fleet.unwrap_or(&no_fleet);
    let namespace = objects.iter().find(|other| other.kind == "Namespace");
    let settings = fleet::settings_of(&pod, namespace, fleet, options)?;
    let options = &settings.options;
    image::refuse_older_tag(options, IMAGE_ANNOTATION_OR_CHART)?;
    let fallback = settings.rule_config.as_ref();
    let catalog = Catalog::new(&objects);
    let request = Request { catalog: &catalog, config: None, fallback, options, can_create: false };
    let mut plan = Plan::default();
    plan.warnings.extend_from_slice(&settings.warnings);
    // An annotation that was ignored may be why the pod cannot be wired.
    workload::wire(&request, pod, &mut plan).map_err(|why| why.followed_by(&settings.warnings))?;
    let wired = plan.changes.edit(pod.object);
    for name in &fleet.image_pull_secrets {
        PodSpecMut::of(wired).add_image_pull_secret(name);
    }
    // The pod cannot change under the patch, so that needs no tests.
    let mut operations = patch::between(&node, wired);
    operations.retain(|operation| operation.text("op") != Some("test"));
    let patch = operations.iter().map(Node::to_json).collect();
    Ok(PodPlan {
        patch,
        wired: wired.to_json(),
        rights: plan.rights.take(),
        warnings: plan.fit_to_print().warnings,
        config_from: settings.config_from,
        digest: settings.digest,
    })
}

/// A digest of the settings that [`plan_pod`] would use. It reads only annotations, so the pod may
/// be wired already, and what other webhooks did to it does not count.
pub fn digest_of_settings(
    pod: &serde_json::Value,
    surroundings: &[serde_json::Value],
    fleet: &Fleet,
    options: &Options,
) -> Result<String> {
    let node = Node::from(pod);
    let pod = Workload { object: &Object::alone(&node), template_path: &[] };
    let namespace = surroundings.iter().find(|other| other["kind"] == "Namespace").map(Node::from);
    let namespace = namespace.as_ref().map(Object::alone);
    Ok(fleet::settings_of(&pod, namespace.as_ref(), fleet, options)?.digest)
}
