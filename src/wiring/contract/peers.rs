//! Recipes that are ready only once a pod has met its peers, which can deadlock a first start.

use super::recipe::{POD_FACTS, file_of};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::workload::{Workload, tcp_ports};
use crate::yaml::Node;

/// The first check whose readiness waits for the pod's peers.
pub fn check_needing_peers<'a>(config: &'a Node, workload: &Workload) -> Option<&'a str> {
    let declares = |port| workload.containers().iter().flat_map(tcp_ports).any(|own| own == port);
    let needs_peers = |file: &Node| {
        file.at(&[POD_FACTS, "readyNeedsPeers"]).as_flag() == Some(true)
            // An app that runs alone or in a cluster has this port only in a cluster.
            || file.at(&[POD_FACTS, "peerPort"]).as_count().is_some_and(declares)
    };
    let waits = |(_, check): &(&str, &Node)| match file_of(check) {
        Some((_, file)) => needs_peers(&file) && check.get("ready").is_none(),
        None => needs_peers(config),
    };
    config.at(&["checks"]).entries().find(waits).map(|(name, _)| name)
}

/// What to change so that a StatefulSet's pods can meet before they are ready. `None` if they can.
pub fn deadlock(workload: &Workload, catalog: &Catalog) -> Option<String> {
    let (object, spec) = (workload.object, workload.object.spec());
    if object.kind != "StatefulSet"
        || spec.at(&["replicas"]).as_count().is_none_or(|count| count < 2)
    {
        return None;
    }
    let service =
        spec.text("serviceName").and_then(|name| catalog.find("Service", object.namespace, name));
    let hides_peers = service
        .filter(|service| service.spec().at(&["publishNotReadyAddresses"]).as_flag() != Some(true));
    let fixes = [
        (spec.text("podManagementPolicy") != Some("Parallel"))
            .then(|| "podManagementPolicy: Parallel on the StatefulSet".into()),
        hides_peers.map(|service| format!("publishNotReadyAddresses: true on {service}")),
    ];
    let fixes: Vec<String> = fixes.into_iter().flatten().collect();
    (!fixes.is_empty()).then(|| format!("set {}", fixes.join(" and ")))
}
