//! What a drain goes by: the config's `drain`, its checks, and what wiring knows of the pod.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::config::{Config, PodFacts};

#[derive(Clone, Default)]
pub struct Settings {
    pub delay: Duration,
    /// How long a preStop hook slept. Even `notify` waits for this.
    pub least_delay: Duration,
    pub refusals: u32,
    pub quiet: Duration,
    pub timeout: Duration,
    /// Open connections to these are work that the drain waits for.
    pub ports: Vec<u16>,
    /// Traffic is watched on these.
    pub app_ports: BTreeSet<u16>,
    pub notifies: bool,
    pub waits_until_idle: bool,
    pub ready_while_terminating: bool,
    pub native_sidecar: bool,
}

impl Settings {
    pub fn of(config: &Config, facts: &PodFacts) -> Self {
        let drain = config.drain.in_pod(facts);
        let sources =
            config.checks.iter().map(|check| &check.source).filter(|it| it.is_inside_pod());
        let checked = sources.filter_map(|source| {
            let needs = source.needs();
            Some(needs.address.as_ref().filter(|_| needs.socket.is_none())?.port)
        });
        let ports = drain.ports.iter().chain(&facts.app_ports).copied().chain(checked);
        let own_ports = [config.listen.port(), config.admin.port()];
        Self {
            delay: drain.delay,
            least_delay: facts.least_delay.unwrap_or_default(),
            refusals: drain.refusals,
            quiet: drain.quiet,
            timeout: drain.timeout,
            app_ports: ports.filter(|port| !own_ports.contains(port)).collect(),
            notifies: drain.notify.is_some(),
            waits_until_idle: config
                .checks
                .iter()
                .any(|it| !it.optional && it.rules.has_idle_when()),
            ports: drain.ports,
            ready_while_terminating: facts.ready_while_terminating,
            native_sidecar: facts.native_sidecar,
        }
    }

    /// Some traffic never stops, and it must not use up the time that the app needs to finish.
    pub fn traffic_limit(&self) -> Option<Duration> {
        (self.notifies || self.waits_until_idle).then(|| (self.timeout / 2).max(self.least_delay))
    }
}
