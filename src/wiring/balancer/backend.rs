//! A pod with the sidecar, as a balancer sees it.

use crate::config::Config;
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::contract::{checks, timing};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::workload::{Workload, resolve_port};
use crate::yaml::Node;

pub struct Backend<'a> {
    pub catalog: &'a Catalog<'a>,
    /// For `lint`, as the input has it. For a plan, without any wiring.
    pub workload: Workload<'a>,
    pub sidecar: &'a Node,
    /// The probe port.
    pub port: u64,
    /// `None` if lint cannot see it.
    pub config: Option<&'a Config>,
    /// Whether the input had the sidecar, so that the live pods may have it too.
    pub was_wired: bool,
}

impl Backend<'_> {
    /// For a Service's `targetPort`, which may name any container's port.
    pub fn is_probe_port(&self, port: &Node) -> bool {
        resolve_port(port, self.sidecar) == Some(self.port)
    }

    /// The port of the pod to which one of a Service's `ports` leads.
    pub fn port_behind(&self, port: &Node) -> Option<u64> {
        let target = port.get("targetPort").or(port.get("port"))?;
        self.workload.all_containers().find_map(|container| resolve_port(target, container))
    }

    /// The least whole seconds that a balancer must wait for an answer.
    pub fn answer_seconds(&self) -> u64 {
        let checks = |config| checks::waited_for(config, Probe::Ready);
        timing::timeout_seconds(self.config.into_iter().flat_map(checks))
    }

    pub fn route<'p>(&self, target: &'p str) -> Result<Option<Route<'p>>, String> {
        checks::route(self.config, target)
    }
}
