//! Checks that each namespace's quotas have room for the sidecars. Pure.

use std::collections::BTreeMap;

use probeshim::api::wiring::{PodChange, quota_shortfalls};
use probeshim::api::yaml::Node;
use serde_json::Value;

use super::inventory::Inventory;
use super::report::{Finding, NamespaceFinding};
use super::workload::Assessment;
use crate::plugin::cluster::text;
use crate::plugin::fleet::admission::Admission;
use crate::plugin::fleet::workloads::missing_pods;
use crate::plugin::printable::printable;

/// Adds a finding to each workload that does not fit even alone. Returns those about workloads that
/// do not fit together.
pub fn check(
    assessments: &mut [Assessment],
    admission: &Admission,
    inventory: &Inventory,
) -> Vec<NamespaceFinding> {
    let shortfalls = |namespace: &str, changes: &[PodChange]| {
        let limits = [inventory.quotas(namespace), admission.limit_ranges(namespace)].concat();
        quota_shortfalls(&limits, changes)
    };
    let mut by_namespace = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for Assessment { workload, report, growth } in assessments {
        let Some((before, after)) = growth else { continue };
        // A quota's use counts the pods that run, and has the sidecar of those that are wired.
        let pods = inventory.pod_count(*workload);
        let needs_one_more = missing_pods(workload.source) > 0
            || workload.kind() == "CronJob"
            || (pods.unwired > 0 && starts_before_it_stops(workload.source));
        let change = [PodChange {
            before: Node::from(&*before),
            after: Node::from(&*after),
            replicas: pods.unwired,
            surge: needs_one_more.into(),
        }];
        let own = shortfalls(workload.namespace(), &change);
        report.findings.extend(own.iter().map(Finding::breaks));
        let (changes, said) = by_namespace.entry(workload.namespace()).or_default();
        changes.extend(change);
        said.extend(own);
    }
    let mut findings = Vec::new();
    for (namespace, (changes, said)) in by_namespace {
        for text in shortfalls(namespace, &changes).iter().filter(|it| !said.contains(it)) {
            let namespace = printable(namespace);
            findings.push(NamespaceFinding { namespace, finding: Finding::breaks(text) });
        }
    }
    findings
}

/// Whether a workload's rollout may stop no pod until a new one is ready.
fn starts_before_it_stops(workload: &Value) -> bool {
    let spec = &workload["spec"];
    let unavailable = match text(workload, "/kind") {
        "Deployment" => &spec["strategy"]["rollingUpdate"]["maxUnavailable"],
        "DaemonSet" => &spec["updateStrategy"]["rollingUpdate"]["maxUnavailable"],
        _ => return false,
    };
    let percent = unavailable.as_str().and_then(|it| it.strip_suffix('%')?.parse::<u64>().ok());
    match (percent, spec["replicas"].as_u64()) {
        // A Deployment rounds its share down, and a DaemonSet up.
        (Some(percent), Some(replicas)) => percent.saturating_mul(replicas) < 100,
        (Some(percent), None) => percent == 0,
        (None, _) => *unavailable == 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rollout_needs_room_only_if_it_may_stop_no_pod() {
        for (replicas, unavailable, expected) in [
            (3, json!("25%"), true),
            (4, json!("25%"), false),
            (4, json!(0), true),
            (1, json!(1), false),
        ] {
            let strategy = json!({"rollingUpdate": {"maxUnavailable": unavailable}});
            let spec = json!({"replicas": replicas, "strategy": strategy});
            let deployment = json!({"kind": "Deployment", "spec": spec});
            assert_eq!(starts_before_it_stops(&deployment), expected, "{deployment}");
        }
        let recreated = json!({"kind": "Deployment", "spec": {"strategy": {"type": "Recreate"}}});
        assert!(!starts_before_it_stops(&recreated));
    }
}
