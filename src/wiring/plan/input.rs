//! What the steps that wire one workload read.

use std::net::SocketAddr;

use super::config::ChosenConfig;
use super::earlier::Earlier;
use super::request::{Options, Request};
use crate::config::Config;
use crate::wiring::contract::placement::Placement;
use crate::wiring::contract::throttling::Throttling;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::probes::Probes;
use crate::wiring::objects::views::{Container, ContainerMut, PodSpec, PodSpecMut};
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

/// All that is decided about a workload before its pod is edited.
pub(crate) struct Input<'a> {
    pub request: &'a Request<'a>,
    /// The workload as its user wrote it, without any earlier wiring.
    pub workload: Workload<'a>,
    pub earlier: Option<&'a Earlier<'a>>,
    /// The request's options, completed with those that the record remembers.
    pub options: &'a Options,
    /// The sidecar's image.
    pub image: &'a str,
    /// The config's text, and the same config as loaded.
    pub chosen: &'a ChosenConfig,
    pub config: &'a Config,
    /// Which probes call the sidecar, and which would if the user had not chosen.
    pub probes: Probes,
    pub default_probes: Probes,
    /// The value of `PROBESHIM_TIMEOUTS`, which `config` already reflects.
    pub timeouts: &'a str,
    /// Set if the sidecar's CPU limit is a small one.
    pub throttling: Option<Throttling>,
    /// The bounds and the defaults that LimitRanges set for a container.
    pub limit_range: Option<&'a Node>,
    pub placement: Placement<'a>,
    /// Whether the pod's containers wait for a drain when it is deleted.
    pub is_held: bool,
}

impl<'a> Input<'a> {
    /// Whether the pod gets preStop hooks: for the drain, or only for `onRestart`.
    pub(crate) fn has_hooks(&self) -> bool {
        self.is_held || self.config.on_restart.is_some()
    }

    /// The address of the sidecar's probe port.
    pub(crate) fn listen(&self) -> SocketAddr {
        self.options.listen.unwrap_or(self.config.listen)
    }

    /// The address of the sidecar's admin port.
    pub(crate) fn admin(&self) -> SocketAddr {
        self.options.admin.unwrap_or(self.config.admin)
    }

    /// The number of the sidecar's probe port.
    pub(crate) fn port(&self) -> u64 {
        self.listen().port().into()
    }

    /// The sidecar that the workload had, if it was wired already.
    pub(crate) fn old_sidecar(&self) -> Option<Container<'a>> {
        self.earlier.map(|earlier| earlier.sidecar)
    }

    /// The user's own pod, which no step changes.
    pub(crate) fn pod(&self) -> PodSpec<'a> {
        self.workload.pod_spec()
    }

    /// The plan's copy of the pod, which the steps edit.
    pub(crate) fn edit_pod<'p>(&self, plan: &'p mut Plan) -> PodSpecMut<'p> {
        PodSpecMut::of(plan.changes.edit_template(&self.workload))
    }

    /// Edits the plan's copy of one of the pod's containers.
    pub(crate) fn edit_container(
        &self,
        container: Container,
        plan: &mut Plan,
        edit: impl FnOnce(ContainerMut),
    ) {
        if let Some(copy) = self.edit_pod(plan).container(container.name()) {
            edit(copy);
        }
    }
}
