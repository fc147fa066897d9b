//! Rules for what stands in front of the pod: load balancers, meshes and NetworkPolicies.
//!
//! Each kind of balancer checks its own settings, under a rule of its own name. The rules here
//! compare a balancer's timing with the sidecar's.

use std::time::Duration;

use super::pod::SidecarPod;
use crate::config::Drain;
use crate::support::text::duration;
use crate::wiring::balancer::{BALANCERS, Balancer, CheckTiming, mesh, network_policy};
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::key;

const TIMING_RULE: &str = "balancer-timing";
const LOCAL_TRAFFIC_RULE: &str = "local-traffic";
const MESH_RULE: &str = "mesh";
const NETWORK_POLICY_RULE: &str = "network-policy";

/// The names of the rules that [`lint`] runs.
pub(crate) fn rule_names() -> impl Iterator<Item = &'static str> {
    let shared = [TIMING_RULE, LOCAL_TRAFFIC_RULE, MESH_RULE, NETWORK_POLICY_RULE];
    BALANCERS.iter().map(|balancer| balancer.name).chain(shared)
}

/// Runs all of these rules on one pod.
pub(crate) fn lint(pod: &SidecarPod, report: &mut Report) {
    let backend = pod.backend();
    let drain = pod.drain();
    let services = pod.catalog.selecting("Service", &pod.workload);
    // For each health check that calls the sidecar, the address ranges that it comes from.
    let mut callers = Vec::new();
    for service in &services {
        for balancer in &BALANCERS {
            for timing in (balancer.lint)(&backend, service, report.under(balancer.name)) {
                callers.extend(balancer.source_ranges);
                let Some(drain) = &drain else { continue };
                let report = report.under(TIMING_RULE);
                timeout_covers_the_checks(pod, &timing, report);
                drain_waits_for_removal(drain, balancer, &timing, report);
                delay_covers_the_lag(pod, drain, balancer, report);
            }
        }
    }
    stays_ready_for_local_traffic(pod, &services, report.under(LOCAL_TRAFFIC_RULE));
    mesh::lint(&backend, pod.is_held(), !callers.is_empty(), report.under(MESH_RULE));
    for ranges in callers {
        network_policy::lint(&backend, ranges, report.under(NETWORK_POLICY_RULE));
    }
}

/// Finds a pod that turns unready as it drains, though its node may have no other pod to send to.
fn stays_ready_for_local_traffic(pod: &SidecarPod, services: &[&Object], report: &mut Report) {
    if pod.facts.ready_while_terminating || !pod.is_held() {
        return;
    }
    if let Some(service) = services.iter().find(|service| service.as_service().has_local_traffic())
    {
        report.mistake(
            &pod.sidecar.at(&[key::ARGS]),
            format!("a drain fails readiness, so with a Local traffic policy on {service}, kube-proxy drops what is still sent to this node"),
            "run inject with the Service in its input, or add readyWhileTerminating: true to the sidecar's PROBESHIM_POD",
        );
    }
}

/// Finds a balancer that times out before the slowest of the config's checks does.
fn timeout_covers_the_checks(pod: &SidecarPod, timing: &CheckTiming, report: &mut Report) {
    let Some(timeout) = &timing.timeout else { return };
    let needed = pod.backend().answer_seconds();
    // `needed` includes slack, so one second less is tight but no mistake.
    if timeout.value.saturating_add(1) < needed {
        report.mistake(
            &timeout.field,
            format!("the load balancer gives up after {}s, before the sidecar's slowest check does, so a slow app counts as unhealthy", timeout.value),
            format!("set it to {needed}, and make the interval longer than that"),
        );
    }
}

/// Finds a drain that can end before the balancer has seen enough failed checks to remove the pod.
fn drain_waits_for_removal(
    drain: &Drain,
    balancer: &Balancer,
    timing: &CheckTiming,
    report: &mut Report,
) {
    let interval = timing.interval.value;
    let threshold = timing.threshold.value;
    let until_removal = Duration::from_secs(interval.saturating_mul(threshold));
    // With `notify`, the app is told to stop halfway, and may take no more requests after that.
    let longest_wait = if drain.notify.is_some() { drain.timeout / 2 } else { drain.timeout };
    let counts_enough_checks = balancer.calls_pods() && u64::from(drain.refusals) >= threshold;
    let mut ends_too_soon = |field, reason: &str, setting: &str| {
        report.mistake(
            field,
            format!("the load balancer removes a pod after {threshold} failed health checks, {interval}s apart, but {reason}, so requests reach a pod that has stopped"),
            format!("lower the interval or the threshold, or raise {setting}"),
        );
    };
    if until_removal > longest_wait {
        let reason = format!("a drain waits {} at most", duration(longest_wait));
        ends_too_soon(&timing.interval.field, &reason, "drain.timeout");
    } else if until_removal > drain.delay && !counts_enough_checks {
        let setting = if balancer.calls_pods() { "drain.refusals" } else { "drain.delay" };
        ends_too_soon(&timing.threshold.field, "a drain does not wait for that many", setting);
    }
}

/// Notes a default delay that is shorter than the time for which the balancer may go on sending.
fn delay_covers_the_lag(pod: &SidecarPod, drain: &Drain, balancer: &Balancer, report: &mut Report) {
    let lag = balancer.pace.delay;
    if !drain.sets_delay && drain.delay.as_secs() < lag {
        report.note(
            &pod.sidecar.at(&[key::ARGS]),
            format!(
                "{} can send for {lag}s after a pod's deletion, but a drain that sees little traffic ends after {}",
                balancer.about,
                duration(drain.delay)
            ),
            format!("run inject with --balancer {}, or set drain.delay", balancer.name),
        );
    }
}
