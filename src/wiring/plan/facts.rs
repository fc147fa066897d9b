//! What the sidecar's drain has to be told about its pod.

use std::time::Duration;

use super::Input;
use crate::config::PodFacts;
use crate::wiring::balancer::{self, Pace};
use crate::wiring::contract::hooks::Hook;
use crate::wiring::objects::workload::tcp_ports;

pub const DEFAULT_DELAY: &str = "--default-delay=";
const DEFAULT_TIMEOUT: &str = "--default-timeout=";
const STAY_READY: &str = "--ready-while-terminating";
const LEAST_DELAY: &str = "--least-delay=";

pub fn of(input: &Input) -> PodFacts {
    let (containers, balancers) = (input.workload.containers(), &input.options.balancers);
    let mut app_ports: Vec<u16> =
        containers.iter().flat_map(tcp_ports).filter_map(|port| port.try_into().ok()).collect();
    app_ports.sort_unstable();
    app_ports.dedup();
    app_ports.retain(|port| *port != 0);
    let old = |flag| humantime::parse_duration(input.earlier?.argument(flag)?).ok();
    // A balancer stays wired, so its pace stays too.
    let (default_delay, default_timeout) = match balancer::pace(balancers) {
        Some(Pace { delay, timeout }) => {
            (Some(Duration::from_secs(delay)), Some(Duration::from_secs(timeout)))
        }
        None => (old(DEFAULT_DELAY), old(DEFAULT_TIMEOUT)),
    };
    let slept =
        containers.iter().map(|container| Hook::of(container, input.port()).seconds_slept()).max();
    // The library chart keeps no record of a sleep that it replaced, so the old flag stands in.
    let least_delay = slept.filter(|seconds| *seconds > 0).map(Duration::from_secs);
    PodFacts {
        app_ports,
        least_delay: least_delay.or(old(LEAST_DELAY)),
        default_delay,
        default_timeout,
        native_sidecar: true,
        ready_while_terminating: has_local_traffic(input),
    }
}

/// Whether a node may have no other pod to send to, once the balancers are wired.
fn has_local_traffic(input: &Input) -> bool {
    let services = input.request.catalog.selecting("Service", &input.workload);
    let had_it = input.earlier.is_some_and(|earlier| earlier.argument(STAY_READY).is_some());
    // An earlier run may have seen a Service that this input lacks.
    (services.is_empty() && had_it)
        || services.into_iter().any(|service| service.as_service().has_local_traffic())
        || input.options.balancers.iter().any(|balancer| !balancer.calls_pods())
}

/// The flags of `serve` that say the same.
pub fn arguments(facts: &PodFacts) -> impl Iterator<Item = String> {
    let ports: Vec<_> = facts.app_ports.iter().map(u16::to_string).collect();
    let time = |flag, time: Option<Duration>| time.map(|time| format!("{flag}{}s", time.as_secs()));
    let flags = [
        (!ports.is_empty()).then(|| format!("--app-ports={}", ports.join(","))),
        time(LEAST_DELAY, facts.least_delay),
        time(DEFAULT_DELAY, facts.default_delay),
        time(DEFAULT_TIMEOUT, facts.default_timeout),
        facts.ready_while_terminating.then(|| STAY_READY.into()),
    ];
    flags.into_iter().flatten()
}
