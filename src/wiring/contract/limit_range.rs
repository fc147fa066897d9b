//! What a namespace's LimitRanges give a container, and what they let it ask for.

use super::quantity::{RESOURCES, quantity, without_float_error};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::key::{DEFAULT, DEFAULT_REQUEST, LIMITS, MAX, MIN, REQUESTS};
use crate::wiring::objects::views::{LimitRangeItem, PodSpec, PodSpecMut, key};
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

/// The LimitRanges that apply to a workload. `namespace` is where the user has said it will be applied.
pub(crate) fn of<'a>(
    workload: &Workload,
    catalog: &Catalog<'a>,
    namespace: Option<&str>,
) -> Vec<&'a Object<'a>> {
    catalog.governing("LimitRange", workload, namespace)
}

/// Returns the tightest bounds that these LimitRanges set for a container, and their defaults, as in
/// `{min: {cpu: 20m}, default: {cpu: 1}}`. `None` if there is no LimitRange.
pub(crate) fn tightest(ranges: &[&Object]) -> Option<Node> {
    if ranges.is_empty() {
        return None;
    }
    let items = ranges.iter().flat_map(|range| LimitRangeItem::all_in(range.spec()));
    let items = items.filter(|item| item.is_for_container());
    let mut bounds = Node::NULL;
    for resource in RESOURCES {
        let amounts = |field| {
            let texts = items.clone().filter_map(move |item| item.amounts(field).get(resource));
            texts.filter_map(|text| Some((quantity(text)?, text)))
        };
        for (field, found) in [
            (MIN, amounts(MIN).max_by(|a, b| a.0.total_cmp(&b.0))),
            (MAX, amounts(MAX).min_by(|a, b| a.0.total_cmp(&b.0))),
            (DEFAULT, amounts(DEFAULT).next()),
            (DEFAULT_REQUEST, amounts(DEFAULT_REQUEST).next()),
        ] {
            if let Some((_, text)) = found {
                bounds.entry(&[field]).set(resource, text);
            }
        }
    }
    Some(bounds)
}

/// Brings an amount of a resource within `bounds`. `unit` is that of the amount, as in `Mi`.
pub(crate) fn clamp(bounds: Option<&Node>, resource: &str, amount: u64, unit: &str) -> u64 {
    let in_units = |bound| {
        let bound = quantity(bounds?.at(&[bound]).text(resource)?)?;
        Some(without_float_error(bound / quantity(&format!("1{unit}"))?))
    };
    let most = in_units(MAX).map_or(u64::MAX, |most| most.floor() as u64);
    let least = in_units(MIN).map_or(0, |least| least.ceil() as u64);
    amount.min(most).max(least)
}

/// Returns a template with the pod as the API server admits it. Each container has the requests and
/// limits of `bounds` that it lacked.
pub(crate) fn with_defaults(pod: PodSpec, bounds: Option<&Node>) -> Node {
    let mut template = Node::map([(key::SPEC, pod.node().clone())]);
    let Some(bounds) = bounds else { return template };
    for mut container in PodSpecMut::of(&mut template).all_containers() {
        for resource in RESOURCES {
            // A LimitRange takes each default that it lacks from its other fields.
            let first_of =
                |fields: &[&str]| fields.iter().find_map(|it| bounds.at(&[it]).text(resource));
            let own = container.view().resources();
            let has_limit = own.limits().get(resource).is_some();
            // A container's own limit is also its request.
            let has_request = has_limit || own.requests().get(resource).is_some();
            for (list, has_it, default) in [
                (LIMITS, has_limit, first_of(&[DEFAULT, MAX])),
                (REQUESTS, has_request, first_of(&[DEFAULT_REQUEST, DEFAULT, MAX, MIN])),
            ] {
                if let Some(amount) = default.filter(|_| !has_it) {
                    container.node().entry(&[key::RESOURCES, list]).set(resource, amount);
                }
            }
        }
    }
    template
}
