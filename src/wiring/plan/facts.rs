//! What the sidecar's drain has to be told about its pod.

use std::time::Duration;

use super::Input;
use crate::config::PodFacts;
use crate::wiring::balancer::{self, Pace};
use crate::wiring::contract::hooks::Hook;
use crate::wiring::objects::workload::tcp_ports;

pub const DEFAULT_DELAY: &str = "--default-delay=";
const DEFAULT_TIMEOUT: &str = "--default-timeout=";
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
    // A sleep that a chart replaced is on no record, and only the old flag knows it.
    let least_delay = slept.filter(|seconds| *seconds > 0).map(Duration::from_secs);
    PodFacts {
        app_ports,
        least_delay: least_delay.or(old(LEAST_DELAY)),
        default_delay,
        default_timeout,
        ready_while_terminating: balancer::is_local(
            balancers,
            input.request.catalog,
            &input.workload,
        ),
    }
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
        facts.ready_while_terminating.then(|| "--ready-while-terminating".into()),
    ];
    flags.into_iter().flatten()
}
