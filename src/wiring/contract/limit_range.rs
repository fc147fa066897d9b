//! Finds the least and the most that a namespace's LimitRanges let one container ask for.

use super::quantity::{COMPUTE, quantity, without_float_error};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

const MIN: &str = "min";
const MAX: &str = "max";

/// Returns the tightest bounds of the workload's LimitRanges, as in `{min: {cpu: 20m}}`. `None` if
/// the input has no LimitRange for it. `namespace` is where the user has said it will be applied.
pub(crate) fn tightest(
    workload: &Workload,
    catalog: &Catalog,
    namespace: Option<&str>,
) -> Option<Node> {
    let mut ranges = catalog.selecting("LimitRange", workload);
    if let Some(namespace) = namespace.filter(|_| workload.object.namespace.is_empty()) {
        ranges.retain(|range| [namespace, ""].contains(&range.namespace));
    }
    if ranges.is_empty() {
        return None;
    }
    let limits = ranges.iter().flat_map(|range| range.spec().at(&["limits"]).items());
    let limits = limits.filter(|limit| limit.text("type") == Some("Container"));
    let mut bounds = Node::NULL;
    for resource in COMPUTE {
        let amounts = |bound| {
            let texts = limits.clone().filter_map(move |limit| limit.at(&[bound]).text(resource));
            texts.filter_map(|text| Some((quantity(text)?, text)))
        };
        if let Some((_, highest)) = amounts(MIN).max_by(|a, b| a.0.total_cmp(&b.0)) {
            bounds.entry(&[MIN]).set(resource, highest);
        }
        if let Some((_, lowest)) = amounts(MAX).min_by(|a, b| a.0.total_cmp(&b.0)) {
            bounds.entry(&[MAX]).set(resource, lowest);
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
