//! Warns of the input's ResourceQuotas that have no room for a run's sidecars.

use std::collections::BTreeMap;

use super::request::Request;
use crate::wiring::contract::limit_range;
use crate::wiring::contract::quota::{self, PodChange};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::key;
use crate::wiring::objects::workload::Workload;

/// Adds the warnings. Every workload of the input counts against a quota, whether it is wired or not.
pub(super) fn warn(request: &Request, plan: &mut Plan) {
    let catalog = request.catalog;
    let namespace = request.options.namespace.as_deref();
    let mut by_quota = BTreeMap::new();
    let workloads = catalog.objects.iter().filter_map(Workload::of);
    for workload in workloads.filter(|workload| !workload.is_derived()) {
        for quota in catalog.governing("ResourceQuota", &workload, namespace) {
            let bounds = limit_range::tightest(&limit_range::of(&workload, catalog, namespace));
            let (_, changes) = by_quota.entry(&quota.input_index).or_insert((quota, Vec::new()));
            changes.push(change_of(workload, plan).with_defaults(bounds.as_ref()));
        }
    }
    for (quota, changes) in by_quota.into_values() {
        plan.warnings.extend(quota::shortfalls(quota, &changes));
    }
}

/// What the plan does to a workload's pods. One with no `replicas`, such as a DaemonSet, has at least one.
fn change_of(workload: Workload, plan: &Plan) -> PodChange {
    let object = workload.object;
    let planned = object.holding(plan.changes.current(object));
    let strategy = object.spec().at(&[key::STRATEGY]).text(key::TYPE);
    let replicas = object.spec().at(&[key::REPLICAS]).as_count().unwrap_or(1);
    let surges = object.kind == "Deployment" && strategy != Some("Recreate") && replicas > 0;
    PodChange {
        before: workload.pod_template().node().clone(),
        after: Workload { object: &planned, ..workload }.pod_template().node().clone(),
        replicas,
        surge: surges.into(),
    }
}
