//! Gathers the facts about its pod that the sidecar is told in `PROBESHIM_POD`.

use std::collections::BTreeSet;
use std::time::Duration;

use super::input::Input;
use crate::config::PodFacts;
use crate::wiring::balancer;
use crate::wiring::contract::hooks::PreStop;
use crate::wiring::objects::views::Container;

/// The facts of the pod that is being wired.
pub(crate) fn of(input: &Input) -> PodFacts {
    let mut facts = PodFacts { native_sidecar: true, ..PodFacts::default() };
    // The other facts are for the drain, which a Job does not have.
    if input.workload.is_job() {
        return facts;
    }
    let earlier = input.earlier.map(|earlier| earlier.record.settings.facts.clone());
    let earlier = earlier.unwrap_or_default();
    facts.app_ports = app_ports(input);
    // The library chart keeps no record of a sleep that it replaced, so only the old fact shows it.
    facts.least_delay = longest_sleep(input).or(earlier.least_delay);
    facts.ready_while_terminating = has_local_traffic(input, earlier.ready_while_terminating);
    if let Some(pace) = balancer::pace(&input.options.balancers) {
        facts.default_delay = Some(Duration::from_secs(pace.delay));
        facts.default_timeout = Some(Duration::from_secs(pace.timeout));
    } else {
        // A balancer stays wired without its flag, so the drain that it needs stays too.
        facts.default_delay = earlier.default_delay;
        facts.default_timeout = earlier.default_timeout;
    }
    facts
}

/// The TCP ports that the pod's containers declare, in order.
fn app_ports(input: &Input) -> Vec<u16> {
    let declared = input.pod().containers().iter().flat_map(Container::tcp_ports);
    let valid = declared.filter_map(|port| u16::try_from(port).ok()).filter(|port| *port != 0);
    valid.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The longest of the preStop hooks that only sleep.
fn longest_sleep(input: &Input) -> Option<Duration> {
    let hooks = input.pod().containers().iter().map(|own| PreStop::of(own, input.port()));
    let seconds = hooks.map(|hook| hook.seconds_slept()).max()?;
    (seconds > 0).then(|| Duration::from_secs(seconds))
}

/// Whether a node may have no other pod to send its traffic to, once the balancers are wired.
/// `had_it` is the answer of an earlier run, which may have seen a Service that this input lacks.
fn has_local_traffic(input: &Input, had_it: bool) -> bool {
    let services = input.request.catalog.selecting("Service", &input.workload);
    (services.is_empty() && had_it)
        || services.into_iter().any(|service| service.as_service().has_local_traffic())
        || input.options.balancers.iter().any(|balancer| !balancer.calls_pods())
}
