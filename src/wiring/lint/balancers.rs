//! Rules for what stands in front of the pod. Each balancer is a rule of its own name.

use std::time::Duration;

use super::{Field, Report, SidecarPod};
use crate::config::Drain;
use crate::support::text::duration;
use crate::wiring::balancer::{
    BALANCERS, Balancer, Cadence, keeps_traffic_on_the_node, mesh, network_policy,
};

const TIMING: &str = "balancer-timing";
const LOCAL_TRAFFIC: &str = "local-traffic";
const MESH: &str = "mesh";
const NETWORK_POLICY: &str = "network-policy";

pub fn rule_names() -> impl Iterator<Item = &'static str> {
    let shared = [TIMING, LOCAL_TRAFFIC, MESH, NETWORK_POLICY];
    BALANCERS.iter().map(|balancer| balancer.name).chain(shared)
}

pub fn lint(pod: &SidecarPod, report: &mut Report) {
    let (backend, drain) = (pod.backend(), pod.drain());
    // The addresses of each balancer that calls the sidecar.
    let mut callers = Vec::new();
    let services = pod.catalog.selecting("Service", &pod.workload);
    for service in &services {
        for balancer in &BALANCERS {
            for check in (balancer.lint)(&backend, service, report.under(balancer.name)) {
                callers.extend(balancer.sources);
                let Some(drain) = &drain else { continue };
                outlasts_the_checks(pod, &check, report.under(TIMING));
                lets_go_in_time(drain, balancer, &check, report);
                delay_covers_the_lag(pod, drain, balancer, report);
            }
        }
    }
    if let Some(service) = services.into_iter().find(|service| keeps_traffic_on_the_node(service))
        && !pod.facts.ready_while_terminating
        && !pod.workload.is_job()
    {
        report.under(LOCAL_TRAFFIC).mistake(
            &pod.sidecar.at(&["args"]),
            format!("a drain fails readiness, so with a Local traffic policy on {service}, kube-proxy drops what is still sent to this node"),
            "add --ready-while-terminating, as inject does",
        );
    }
    mesh::lint(&backend, !callers.is_empty(), report.under(MESH));
    mesh::lint_proxy(&backend, report.under(MESH));
    for sources in callers {
        network_policy::lint(&backend, sources, report.under(NETWORK_POLICY));
    }
}

fn outlasts_the_checks(pod: &SidecarPod, check: &Cadence, report: &mut Report) {
    let needed = pod.backend().answer_seconds();
    // `needed` includes slack, so one second less is tight but no mistake.
    if let Some(timeout) = check.timeout.as_ref().filter(|timeout| timeout.value + 1 < needed) {
        report.mistake(
            &timeout.field,
            format!("the balancer gives up after {}s, before the slowest check does, so it takes a slow app for a dead one", timeout.value),
            format!("set it to {needed}, and the interval above that"),
        );
    }
}

fn lets_go_in_time(drain: &Drain, balancer: &Balancer, check: &Cadence, report: &mut Report) {
    let (interval, threshold) = (check.interval.value, check.threshold.value);
    let needed = Duration::from_secs(interval.saturating_mul(threshold));
    let counts_enough = balancer.calls_pods() && u64::from(drain.refusals) >= threshold;
    // An app that has been told to stop may take no more requests.
    let longest = if drain.notify.is_some() { drain.timeout / 2 } else { drain.timeout };
    let (field, but, fix): (&Field, _, _) = if needed > longest {
        (
            &check.interval.field,
            format!("a drain waits {} at most", duration(longest)),
            "drain.timeout",
        )
    } else if needed > drain.delay && !counts_enough {
        let key = if balancer.calls_pods() { "drain.refusals" } else { "drain.delay" };
        (&check.threshold.field, "a drain does not wait for that many".into(), key)
    } else {
        return;
    };
    report.mistake(
        field,
        format!("the balancer lets go after {threshold} failed checks, {interval}s apart, and {but}, so it sends requests to a pod that has stopped"),
        format!("lower the interval or the threshold, or raise {fix}"),
    );
}

fn delay_covers_the_lag(pod: &SidecarPod, drain: &Drain, balancer: &Balancer, report: &mut Report) {
    let lag = balancer.pace.delay;
    if !drain.sets_delay && drain.delay.as_secs() < lag {
        report.note(
            &pod.sidecar.at(&["args"]),
            format!(
                "{} can send for {lag}s after a pod's deletion, and with sparse traffic a drain ends after {}",
                balancer.about,
                duration(drain.delay)
            ),
            format!("run inject with --balancer {}, or set drain.delay", balancer.name),
        );
    }
}
