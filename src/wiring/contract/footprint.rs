//! Adds up what a whole pod asks for, as quotas and LimitRanges count it.

use super::quantity::is_above;
use super::resources::request_and_limit;
use crate::wiring::objects::views::{Container, PodSpec};

/// The pod's request and limit for one resource, in cores or bytes.
pub(crate) fn of(pod: PodSpec, resource: &str) -> (Option<f64>, Option<f64>) {
    let asked = |container: Container| request_and_limit(container.resources(), resource);
    let (pods_request, pods_limit) = request_and_limit(pod.resources(), resource);
    let requests = peak(pod, |container| asked(container).0);
    // A pod-level limit stands in for the request only if no container has one.
    let has_own_request = pod.resources().requests().get(resource).is_some();
    let request = if has_own_request { pods_request } else { requests.or(pods_request) };
    (request, pods_limit.or_else(|| peak(pod, |container| asked(container).1)))
}

/// Whether the containers ask for more of a resource than the pod sets for all of them.
pub(crate) fn exceeds_pod_level(pod: PodSpec, resource: &str) -> bool {
    let asked = |container: Container| request_and_limit(container.resources(), resource);
    let (request, limit) = request_and_limit(pod.resources(), resource);
    let exceeds = |amount: Option<f64>, most: Option<f64>| {
        amount.zip(most).is_some_and(|(amount, most)| is_above(amount, most))
    };
    exceeds(peak(pod, |container| asked(container).0), request)
        || pod.containers().iter().any(|container| exceeds(asked(container).1, limit))
}

/// The most that the containers which run at one time ask for. `None` if none of them asks.
fn peak(pod: PodSpec, amount_of: impl Fn(Container) -> Option<f64>) -> Option<f64> {
    let mut lasting = 0.0;
    let mut peak: f64 = 0.0;
    for init in pod.init_containers() {
        let amount = amount_of(init).unwrap_or(0.0);
        peak = peak.max(lasting + amount);
        if init.is_native_sidecar() {
            lasting += amount;
        }
    }
    lasting += pod.containers().iter().filter_map(amount_of).sum::<f64>();
    Some(peak.max(lasting)).filter(|amount| *amount > 0.0)
}
