//! Finds the sidecar that a workload already has, and tells which probes and hooks call it.

use crate::wiring::contract::conventions::{SIDECAR, probe_port};
use crate::wiring::objects::views::{Container, HttpGet, PodSpec};

/// The sidecar's container, if the pod has one.
pub(crate) fn find(pod: PodSpec<'_>) -> Option<Container<'_>> {
    pod.init_containers().named(SIDECAR).filter(|sidecar| sidecar.is_native_sidecar())
}

/// Whether `get`, which is the handler of a probe or a hook of `container`, calls `sidecar`.
pub(crate) fn is_called_by(sidecar: Container, get: Option<HttpGet>, container: Container) -> bool {
    let Some(port) = get.map(HttpGet::port) else { return false };
    if let Some(number) = port.number() {
        return number == probe_port(sidecar);
    }
    let Some(name) = port.text() else { return false };
    let declares_it = |container: Container| container.ports().named(name).is_some();
    name == SIDECAR || (declares_it(sidecar) && !declares_it(container))
}
