//! Gathers the facts about its pod that the sidecar is told in `PROBESHIM_POD`.

use std::collections::BTreeSet;
use std::time::Duration;

use super::input::Input;
use crate::config::{PodFacts, ReadinessProbe};
use crate::rules::verdict::Probe;
use crate::wiring::balancer;
use crate::wiring::contract::hooks::PreStop;
use crate::wiring::contract::throttling::Throttling;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::controller::Controller;
use crate::wiring::objects::views::{Container, PodSpec, PodTemplate, ProbeSpec};

/// The facts of the pod that is being wired. The plan must have its probes redirected already.
pub(crate) fn of(input: &Input, plan: &mut Plan) -> PodFacts {
    let mut facts = PodFacts { native_sidecar: true, ..PodFacts::default() };
    facts.uncalled_checks = super::uncalled::periods(input);
    let wired = PodTemplate::new(plan.changes.edit_template(&input.workload)).spec();
    facts.liveness_calls_sidecar =
        Some(probes_calling(wired, Probe::Live, input.port()).next().is_some());
    facts.hook_delay = input.throttling.filter(|_| input.has_hooks()).map(Throttling::hook_delay);
    // The other facts are for the drain, which a Job does not have.
    if input.workload.is_job() {
        return facts;
    }
    let earlier = input.earlier.map(|earlier| earlier.record.settings.facts.clone());
    let earlier = earlier.unwrap_or_default();
    facts.app_ports = app_ports(input);
    facts.own_network = !input.pod().has_host_network();

    facts.readiness_probes = Some(readiness_probes(wired, input.port()));
    let controller = Controller::of(&input.workload, input.request.catalog);
    facts.replaced_late = Some(controller.replaces_pods_late());
    if input.is_held {
        // The library chart keeps no record of a sleep that it replaced, so only the old fact shows it.
        facts.least_delay = longest_sleep(input).or(earlier.least_delay);
    }
    facts.ready_while_terminating = has_local_traffic(input, earlier.ready_while_terminating);
    if let Some(pace) = balancer::pace(&input.options.balancers) {
        facts.default_delay = Some(Duration::from_secs(pace.delay));
        facts.default_timeout = Some(Duration::from_secs(pace.timeout));
    } else if earlier.default_delay.is_some() {
        // A balancer stays wired without its flag, so the drain that it needs stays too.
        facts.default_delay = earlier.default_delay;
        facts.default_timeout = earlier.default_timeout;
    }
    facts.default_timeout = facts.default_timeout.max(timeout_for_work(input));
    facts
}

/// The default timeout of a drain that waits for the app's work. The traffic gets only half of such
/// a timeout, so it is twice the usual one. Wiring chooses it, and not the sidecar, because a pod
/// that keeps older wiring has no room for it in its grace period.
fn timeout_for_work(input: &Input) -> Option<Duration> {
    let drain = &input.config.drain;
    let is_needed = !drain.sets_timeout && drain.waits_for_work(&input.config.checks);
    is_needed.then(|| drain.timeout * 2)
}

/// The TCP ports that the pod's containers declare, in order.
fn app_ports(input: &Input) -> Vec<u16> {
    let declared = input.pod().containers().iter().flat_map(Container::tcp_ports);
    let valid = declared.filter_map(|port| u16::try_from(port).ok()).filter(|port| *port != 0);
    valid.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The probes of this `kind` that call `port`.
fn probes_calling(pod: PodSpec<'_>, kind: Probe, port: u64) -> impl Iterator<Item = ProbeSpec<'_>> {
    let probes = pod.containers().iter().map(move |container| container.probe(kind));
    probes
        .filter(move |probe| probe.http_get().is_some_and(|get| get.port().number() == Some(port)))
}

/// The timing of each readiness probe that calls the sidecar's `port`.
fn readiness_probes(pod: PodSpec, port: u64) -> Vec<ReadinessProbe> {
    let narrow = |number| u32::try_from(number).unwrap_or(u32::MAX);
    probes_calling(pod, Probe::Ready, port)
        .map(|probe| ReadinessProbe {
            failure_threshold: narrow(probe.timing().failures),
            period_seconds: narrow(probe.timing().period),
        })
        .collect()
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
