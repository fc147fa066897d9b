//! Gathers a drain's settings from the config's `drain`, its checks, and the pod's facts. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::config::{Config, Notify, PodFacts, ReadinessProbe};
use crate::source::Source;

/// The timing and the conditions of a drain.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// The least time for which readiness fails before the drain can end.
    pub delay: Duration,
    /// How many 503s each load balancer must get.
    pub refusals: u32,
    /// How long there must have been no traffic. Zero turns that condition off.
    pub quiet: Duration,
    /// Whether sparse requests lengthen `quiet`. They do unless the config sets it.
    pub adapts_quiet: bool,
    /// When the drain ends at the latest.
    pub timeout: Duration,
    /// The ports on which the drain waits for every open connection to close.
    pub ports: Vec<u16>,
    /// The ports on which the drain watches for traffic.
    pub app_ports: BTreeSet<u16>,
    /// The ports that an `http` or `grpc` check calls.
    pub http_ports: BTreeSet<u16>,
    /// The probe port and the admin port.
    pub sidecar_ports: [u16; 2],
    pub notify: Option<Notify>,
    /// Whether a check that is not optional has an `idleWhen` list.
    pub has_idle_when: bool,
    /// Whether there is a call to make, or an `idleWhen` to wait for, after the traffic.
    pub waits_for_work: bool,
    /// What wiring has told the sidecar.
    pub pod: PodFacts,
}

impl Settings {
    pub(crate) fn of(config: &Config, facts: &PodFacts) -> Self {
        let drain = config.drain.in_pod(facts);
        let sources = config.checks.iter().map(|check| &*check.source);
        let http_sources =
            sources.clone().filter(|source| ["http", "grpc"].contains(&source.kind.key));
        let sidecar_ports = [config.listen.port(), config.admin.port()];
        let mut app_ports = BTreeSet::from_iter(sources.filter_map(port_in_pod));
        app_ports.extend(&drain.ports);
        app_ports.extend(&facts.app_ports);
        app_ports.retain(|port| !sidecar_ports.contains(port));
        Self {
            delay: drain.delay,
            refusals: drain.refusals,
            quiet: drain.quiet,
            adapts_quiet: !drain.sets_quiet,
            timeout: drain.timeout,
            ports: drain.ports,
            app_ports,
            http_ports: http_sources.filter_map(port_in_pod).collect(),
            sidecar_ports,
            notify: drain.notify,
            has_idle_when: config.checks.iter().any(|check| check.holds_drain_until_idle()),
            waits_for_work: config.drain.waits_for_work(&config.checks),
            pod: facts.clone(),
        }
    }

    /// The readiness probes that are known to call the sidecar.
    pub(crate) fn readiness_probes(&self) -> &[ReadinessProbe] {
        self.pod.readiness_probes.as_deref().unwrap_or_default()
    }

    /// Returns how long the Traffic step may last, or `None` if it may take the whole timeout.
    /// Some traffic never stops, and it must not use up the time that the app needs to finish.
    pub(crate) fn traffic_step_limit(&self) -> Option<Duration> {
        // If the drain replaced a preStop hook that slept, the app is told no sooner than it was then.
        self.waits_for_work
            .then(|| (self.timeout / 2).max(self.pod.least_delay.unwrap_or_default()))
    }
}

/// Returns the TCP port that a source calls, if that is inside the pod.
fn port_in_pod(source: &Source) -> Option<u16> {
    let needs = source.needs();
    let uses_tcp_in_pod = source.is_inside_pod() && needs.socket.is_none();
    needs.address.as_ref().filter(|_| uses_tcp_in_pod).map(|address| address.port)
}
