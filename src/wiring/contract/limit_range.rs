//! The least and the most that a namespace lets one container ask for.

use super::resources::{COMPUTE, quantity};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

/// The tightest `min` and `max` of the workload's LimitRanges, or `None` if the input has no
/// LimitRange for it. `namespace` is where it will be applied, if the user has said so.
pub fn tightest(workload: &Workload, catalog: &Catalog, namespace: Option<&str>) -> Option<Node> {
    let mut ranges = catalog.selecting("LimitRange", workload);
    if let Some(namespace) = namespace.filter(|_| workload.object.namespace.is_empty()) {
        ranges.retain(|range| [namespace, ""].contains(&range.namespace));
    }
    let limits = ranges.iter().flat_map(|range| range.spec().at(&["limits"]).items());
    let limits = limits.filter(|limit| limit.text("type") == Some("Container"));
    let mut bounds = Node::NULL;
    for (side, sign) in [("min", 1.0), ("max", -1.0)] {
        for name in COMPUTE {
            let texts = limits.clone().filter_map(|limit| limit.at(&[side]).text(name));
            let amounts = texts.filter_map(|text| Some((sign * quantity(text)?, text)));
            if let Some((_, text)) = amounts.max_by(|a, b| a.0.total_cmp(&b.0)) {
                bounds.entry(&[side]).set(name, text);
            }
        }
    }
    (!ranges.is_empty()).then_some(bounds)
}

/// Brings an amount of a resource within `bounds`. `unit` is that of the amount, as in `Mi`.
pub fn admit(bounds: Option<&Node>, name: &str, amount: u64, unit: &str) -> u64 {
    let in_units = |side| {
        let units = quantity(bounds?.at(&[side]).text(name)?)? / quantity(&format!("1{unit}"))?;
        // 0.07 is a little over 70 thousandths as a float.
        Some((units * 1e6).round() / 1e6)
    };
    let most = in_units("max").map_or(u64::MAX, |most| most.floor() as u64);
    amount.min(most).max(in_units("min").map_or(0, |least| least.ceil() as u64))
}
