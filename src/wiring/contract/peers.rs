//! Finds checks that pass only once a pod has met its peers, which can deadlock a first start.

use super::recipe::{POD_EXPECTATIONS, recipe_of};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{PodSpec, key};
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

/// The name of the first check whose readiness waits for the pod's peers. `config` is a config's tree.
pub(crate) fn check_needing_peers<'a>(config: &'a Node, pod: PodSpec) -> Option<&'a str> {
    let needs_peers = |file: &Node| {
        let expected = file.at(&[POD_EXPECTATIONS]);
        // An app that runs alone or in a cluster has its port for peers only in a cluster.
        let peer_port = expected.at(&["peerPort"]).as_count();
        expected.at(&["readyNeedsPeers"]).as_flag() == Some(true)
            || peer_port.is_some_and(|port| pod.container_declaring(port).is_some())
    };
    let waits_for_peers = |check: &Node| match recipe_of(check) {
        Some((_, recipe)) => needs_peers(&recipe) && check.get("ready").is_none(),
        // The config may be a copy of a recipe's whole file.
        None => needs_peers(config),
    };
    let mut checks = config.at(&["checks"]).entries();
    checks.find(|(_, check)| waits_for_peers(check)).map(|(name, _)| name)
}

/// Says what to change so that a StatefulSet's pods can meet before they are ready. `None` if they can.
pub(crate) fn fix_for_deadlock(workload: &Workload, catalog: &Catalog) -> Option<String> {
    let object = workload.object;
    let spec = object.spec();
    if object.kind != "StatefulSet" || spec.at(&[key::REPLICAS]).as_count().unwrap_or(1) < 2 {
        return None;
    }
    let mut fixes = Vec::new();
    if spec.text(key::POD_MANAGEMENT_POLICY) != Some("Parallel") {
        fixes.push("podManagementPolicy: Parallel on the StatefulSet".into());
    }
    if let Some(name) = spec.text(key::SERVICE_NAME)
        && let Some(service) = catalog.find("Service", object.namespace, name)
        && service.spec().at(&["publishNotReadyAddresses"]).as_flag() != Some(true)
    {
        fixes.push(format!("publishNotReadyAddresses: true on {service}"));
    }
    (!fixes.is_empty()).then(|| format!("set {}", fixes.join(" and ")))
}
