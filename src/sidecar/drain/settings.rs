//! Gathers a drain's settings from the config's `drain`, its checks, and the pod's facts. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::config::{Config, PodFacts};

/// The timing and the conditions of a drain.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// The least time for which readiness fails before the drain can end.
    pub delay: Duration,
    /// How long a preStop hook slept before the drain replaced it. Even `notify` waits for this.
    pub least_delay: Duration,
    /// How many 503s each load balancer must get.
    pub refusals: u32,
    /// How long there must have been no traffic. Zero turns that condition off.
    pub quiet: Duration,
    /// When the drain ends at the latest.
    pub timeout: Duration,
    /// The ports on which the drain waits for every open connection to close.
    pub ports: Vec<u16>,
    /// The ports on which the drain watches for traffic.
    pub app_ports: BTreeSet<u16>,
    pub has_notify: bool,
    /// Whether a check that is not optional has an `idleWhen` list.
    pub has_idle_when: bool,
    /// See [`PodFacts::ready_while_terminating`].
    pub ready_while_terminating: bool,
    /// See [`PodFacts::native_sidecar`].
    pub native_sidecar: bool,
}

impl Settings {
    pub(crate) fn of(config: &Config, facts: &PodFacts) -> Self {
        let drain = config.drain.in_pod(facts);
        let mut app_ports = BTreeSet::from_iter(ports_that_checks_call(config));
        app_ports.extend(&drain.ports);
        app_ports.extend(&facts.app_ports);
        app_ports.remove(&config.listen.port());
        app_ports.remove(&config.admin.port());
        let mut required_checks = config.checks.iter().filter(|check| !check.optional);
        Self {
            delay: drain.delay,
            least_delay: facts.least_delay.unwrap_or_default(),
            refusals: drain.refusals,
            quiet: drain.quiet,
            timeout: drain.timeout,
            app_ports,
            has_notify: drain.notify.is_some(),
            has_idle_when: required_checks.any(|check| check.rules.has_idle_when()),
            ports: drain.ports,
            ready_while_terminating: facts.ready_while_terminating,
            native_sidecar: facts.native_sidecar,
        }
    }

    /// Returns how long the Traffic step may last, or `None` if it may take the whole timeout.
    /// Some traffic never stops, and it must not use up the time that the app needs to finish.
    pub(crate) fn traffic_step_limit(&self) -> Option<Duration> {
        let app_needs_time = self.has_notify || self.has_idle_when;
        app_needs_time.then(|| (self.timeout / 2).max(self.least_delay))
    }
}

/// Returns the TCP ports inside the pod that the config's checks call.
fn ports_that_checks_call(config: &Config) -> impl Iterator<Item = u16> {
    let sources = config.checks.iter().map(|check| &check.source);
    sources.filter(|source| source.is_inside_pod()).filter_map(|source| {
        let needs = source.needs();
        let uses_tcp = needs.socket.is_none();
        needs.address.as_ref().filter(|_| uses_tcp).map(|address| address.port)
    })
}
