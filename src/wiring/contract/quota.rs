//! Tells whether a ResourceQuota has room for pods that grow.

use super::footprint;
use super::limit_range;
use super::quantity::{RESOURCES, is_above, quantity, without_float_error};
use super::resources::{Qos, has_pod_level_resources};
use crate::support::text::one_line;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::{PodSpec, PodTemplate, ResourceQuota};
use crate::yaml::Node;

const MEBIBYTE: f64 = 1024.0 * 1024.0;

/// One workload's pods, as they are and as they will be.
pub struct PodChange {
    /// A Pod or a pod template.
    pub before: Node,
    pub after: Node,
    pub replicas: u64,
    /// The extra pods that a rollout starts before it stops an old one.
    pub surge: u64,
}

impl PodChange {
    /// The same change, between pods that have the defaults of a LimitRange's `bounds`.
    pub(crate) fn with_defaults(&self, bounds: Option<&Node>) -> Self {
        let admitted = |pod| limit_range::with_defaults(PodTemplate::new(pod).spec(), bounds);
        Self { before: admitted(&self.before), after: admitted(&self.after), ..*self }
    }
}

/// Says where the ResourceQuotas among one namespace's `surroundings` lack room for these changes.
/// The LimitRanges there supply the defaults. Each sentence is safe to print.
pub fn quota_shortfalls(surroundings: &[serde_json::Value], changes: &[PodChange]) -> Vec<String> {
    let nodes: Vec<_> = surroundings.iter().map(Node::from).collect();
    let objects: Vec<_> = nodes.iter().map(Object::alone).collect();
    let of_kind = |kind| objects.iter().filter(move |object| object.kind == kind);
    let bounds = limit_range::tightest(&Vec::from_iter(of_kind("LimitRange")));
    let changes: Vec<_> = changes.iter().map(|it| it.with_defaults(bounds.as_ref())).collect();
    let found = of_kind("ResourceQuota").flat_map(|quota| shortfalls(quota, &changes));
    found.map(|sentence| one_line(&sentence, 1500)).collect()
}

/// Says which amounts of one quota are too low after these changes. If the quota does not say what
/// is used, the pods of `changes` are taken to be all that it counts.
pub(crate) fn shortfalls(object: &Object, changes: &[PodChange]) -> Vec<String> {
    let quota = ResourceQuota::new(object.node);
    let shortfall = |(name, written): (&str, &str)| {
        let hard = quantity(written)?;
        let before = Demand::of(quota, name, changes, |change| &change.before);
        let after = Demand::of(quota, name, changes, |change| &change.after);
        let used = quota.used().get(name).and_then(quantity).unwrap_or(before.steady);
        let steady = used - before.steady + after.steady;
        let is_over = |amount: f64| is_above(amount, hard);
        let (needed, what) = if after.steady > before.steady && is_over(steady) {
            (steady, "some pods would not be created")
        } else if is_over(steady + after.surge) && !is_over(used + before.surge) {
            (steady + after.surge, "a rolling update could not start its extra pod")
        } else {
            return None;
        };
        let needed = written_amount(name, needed);
        Some(format!(
            "{object} has no room for the sidecar, so {what}; raise its {name} from {written} to at least {needed}"
        ))
    };
    quota.hard().iter().filter_map(shortfall).collect()
}

/// How much of one of a quota's amounts some workloads take.
#[derive(Default)]
struct Demand {
    /// What all replicas take together.
    steady: f64,
    /// What the costliest rollout takes beside that.
    surge: f64,
}

impl Demand {
    fn of(
        quota: ResourceQuota,
        name: &str,
        changes: &[PodChange],
        side: fn(&PodChange) -> &Node,
    ) -> Self {
        let mut demand = Self::default();
        for change in changes {
            let pod = PodTemplate::new(side(change)).spec();
            if quota.counts(|scope| value_in_scope(pod, scope)) {
                let each = charge(pod, name).unwrap_or(0.0);
                demand.steady += each * change.replicas as f64;
                demand.surge = demand.surge.max(each * change.surge as f64);
            }
        }
        demand
    }
}

/// What one pod takes of the amount with this name, such as `limits.cpu`. A bare `cpu` means requests.
fn charge(pod: PodSpec, name: &str) -> Option<f64> {
    let (list, resource) = name.split_once('.').unwrap_or(("requests", name));
    if !RESOURCES.contains(&resource) {
        return None;
    }
    let (request, limit) = footprint::of(pod, resource);
    if list == "limits" { limit } else { request }
}

/// The pod's value for one of a quota's scopes, which is empty for most. `None` if it is not in it.
fn value_in_scope<'a>(pod: PodSpec<'a>, scope: &str) -> Option<&'a str> {
    let is_best_effort =
        || Qos::of(pod.all_containers()) == Qos::BestEffort && !has_pod_level_resources(pod);
    let is_in_scope = match scope {
        "PriorityClass" => return pod.priority_class(),
        "BestEffort" => is_best_effort(),
        "NotBestEffort" => !is_best_effort(),
        "Terminating" => pod.has_deadline(),
        "NotTerminating" => !pod.has_deadline(),
        _ => false,
    };
    is_in_scope.then_some("")
}

/// An amount of the resource in `name` as a manifest would have it, rounded up.
fn written_amount(name: &str, amount: f64) -> String {
    let (scaled, unit) =
        if name.ends_with("cpu") { (amount * 1e3, "m") } else { (amount / MEBIBYTE, "Mi") };
    format!("{}{unit}", without_float_error(scaled).ceil())
}
