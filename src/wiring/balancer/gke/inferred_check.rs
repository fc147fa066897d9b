//! The health check that a new GKE Ingress copies from a readiness probe.

use super::ingress::possible_gke_ingress;
use crate::rules::verdict::Probe;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::objects::views::{Container, HttpGet, PodSpec};

/// Whether the pod is behind an Ingress that may or may not be GKE's.
pub(crate) fn may_be_behind_gke(pod: &Backend) -> bool {
    let services = pod.catalog.selecting("Service", &pod.workload);
    services.iter().any(|service| possible_gke_ingress(pod, service).is_some())
}

/// Warns if a GKE Ingress could copy a check from the pod `before`, and would check `/` for the pod
/// `after`. It is for a caller that cannot see whether there is such an Ingress.
pub(crate) fn warning_of_lost_check(before: PodSpec, after: PodSpec) -> Option<String> {
    before.containers().iter().find_map(|container| {
        let path = copied_probe(container)?.path();
        let is_kept = after.containers().named(container.name()).and_then(copied_probe).is_some();
        (!is_kept && path != "/").then(|| {
            // A query may hold a token.
            let path = path.split('?').next().unwrap_or_default();
            format!(
                "on GKE only: readiness now calls the sidecar, so a new GKE Ingress would check / on the container {}, and not {path}; if the pod is behind one, set its check in a BackendConfig",
                container.name()
            )
        })
    })
}

/// The container's readiness probe, if GKE can copy it. It must call a port that the container
/// declares, name no host, and have no header but `Host`.
fn copied_probe(container: Container<'_>) -> Option<HttpGet<'_>> {
    let get = container.probe(Probe::Ready).http_get()?;
    let is_plain = get.host().is_none() && get.headers().iter().all(|it| it.name() == "Host");
    (is_plain && container.declares_tcp_port(container.resolve_port(get.port())?)).then_some(get)
}
