//! Tells whether wiring would make a namespace's LimitRanges refuse a pod.

use super::footprint;
use super::limit_range::{tightest, with_defaults};
use super::quantity::{RESOURCES, is_above, quantity};
use super::resources::request_and_limit;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::key::{DEFAULT, MAX, MAX_LIMIT_REQUEST_RATIO, MIN};
use crate::wiring::objects::views::{LimitRangeItem, PodSpec, PodTemplate};

/// Says why these LimitRanges would refuse the pod `after`, if they admit the pod `before`.
pub(crate) fn new_violation(ranges: &[&Object], before: PodSpec, after: PodSpec) -> Option<String> {
    let bounds = tightest(ranges)?;
    let violation = |pod| {
        let admitted = with_defaults(pod, Some(&bounds));
        let pod = PodTemplate::new(&admitted).spec();
        ranges.iter().find_map(|range| violation(range, pod)).or_else(|| {
            let resource = RESOURCES.iter().find(|it| footprint::exceeds_pod_level(pod, it))?;
            Some(format!("with a LimitRange's defaults, the wired pod's containers would ask for more {resource} than its own resources allow"))
        })
    };
    violation(after).filter(|_| violation(before).is_none())
}

/// The first rule of a LimitRange that the pod, or one of its containers, breaks.
fn violation(range: &Object, pod: PodSpec) -> Option<String> {
    for item in LimitRangeItem::all_in(range.spec()) {
        for resource in RESOURCES {
            let mut askers = Vec::new();
            if item.is_for_pod() {
                askers.push(("the whole pod".into(), footprint::of(pod, resource)));
            }
            for container in pod.all_containers().filter(|_| item.is_for_container()) {
                let asked = request_and_limit(container.resources(), resource);
                askers.push((format!("the container {}", container.name()), asked));
            }
            for (asker, asked) in askers {
                if let Some(field) = broken_field(item, resource, asked) {
                    let bound = item.amounts(field).get(resource).unwrap_or_default();
                    return Some(format!(
                        "{range} would refuse the wired pod, since {asker} breaks its {field} of {bound} for {resource}"
                    ));
                }
            }
        }
    }
    None
}

/// The field of `item` that rules out this request and limit.
fn broken_field(
    item: LimitRangeItem,
    resource: &str,
    (request, limit): (Option<f64>, Option<f64>),
) -> Option<&'static str> {
    let bound = |field| item.amounts(field).get(resource).and_then(quantity);
    let request = request.unwrap_or(0.0);
    let exceeds = |most: f64| limit.is_none_or(|limit| is_above(limit, most));
    if bound(MIN).is_some_and(|least| is_above(least, request)) {
        Some(MIN)
    } else if bound(MAX).is_some_and(exceeds) {
        Some(MAX)
    } else if bound(MAX_LIMIT_REQUEST_RATIO).is_some_and(|ratio| exceeds(ratio * request)) {
        Some(MAX_LIMIT_REQUEST_RATIO)
    } else if bound(DEFAULT).is_some() && limit.is_some_and(|limit| is_above(request, limit)) {
        Some(DEFAULT)
    } else {
        None
    }
}
