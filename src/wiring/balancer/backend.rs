//! A pod with the sidecar, as a balancer sees it.

use crate::config::Config;
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::contract::{checks, timing};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{Container, PortRef, ServicePort};
use crate::wiring::objects::workload::Workload;

/// The pod whose balancers are being wired, restored or linted.
pub(crate) struct Backend<'a> {
    pub catalog: &'a Catalog<'a>,
    /// Lint has the workload as it is in the input. A plan has it without any wiring.
    pub workload: Workload<'a>,
    pub sidecar: Container<'a>,
    /// The port on which the sidecar answers probes.
    pub port: u64,
    /// The sidecar's config. `None` if it is not known.
    pub config: Option<&'a Config>,
    /// Whether the input had the sidecar, so that the live pods may have it too.
    pub was_wired: bool,
    /// Whether `inject` wires it, and so warns of what no note need repeat.
    pub is_by_inject: bool,
}

impl Backend<'_> {
    /// Whether a Service's `targetPort`, which may name any container's port, is the probe port.
    pub(crate) fn is_probe_port(&self, target: PortRef) -> bool {
        self.sidecar.resolve_port(target) == Some(self.port)
    }

    /// The number of the pod's port to which a Service's port leads.
    pub(crate) fn port_behind(&self, port: ServicePort) -> Option<u64> {
        let mut containers = self.workload.pod_spec().all_containers();
        containers.find_map(|container| container.resolve_port(port.target()))
    }

    /// The least whole seconds that a balancer must wait for the sidecar's answer.
    pub(crate) fn answer_seconds(&self) -> u64 {
        let waited_for = |config| checks::waited_for(config, Probe::Ready);
        timing::timeout_seconds(self.config.into_iter().flat_map(waited_for))
    }

    /// What the sidecar makes of a path. See [`checks::route`].
    pub(crate) fn route<'p>(&self, target: &'p str) -> Result<Option<Route<'p>>, String> {
        checks::route(self.config, target)
    }
}
