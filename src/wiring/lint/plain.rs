//! Rules for the probes and hooks of a pod that has no sidecar.

use std::net::IpAddr;

use super::calls::Call;
use super::handlers;
use super::plain_pod::{PlainPod, PlainProbe};
use crate::rules::verdict::Probe;
use crate::wiring::adopt::flaws::{ProbeFlaw, flaw_of};
use crate::wiring::contract::conventions::{DEFAULT_PORT, SIDECAR};
use crate::wiring::objects::field::Located;
use crate::wiring::objects::report::{Level, Report};
use crate::wiring::objects::views::{Timing, key};

/// An initial delay of this length or more is standing in for a startup probe.
const LONG_DELAY_SECONDS: u64 = 60;
/// Liveness may ask the same as readiness if it tolerates failure for this many times as long.
/// Kubernetes' own docs describe that pattern.
const SHARED_HANDLER_WINDOW_FACTOR: u64 = 3;
const ASK_THE_PROCESS: &str =
    "point liveness at something that fails only when the process is stuck, or remove it";

/// Whether a call goes to the sidecar's usual port, by its number or by its name.
fn is_for_sidecar(call: &Call) -> bool {
    match call.port {
        Some(number) => number == DEFAULT_PORT,
        None => call.names_port(SIDECAR),
    }
}

/// Finds a call to the sidecar's port, where nothing answers.
pub(crate) fn expects_no_sidecar(pod: &PlainPod, report: &mut Report) {
    let mut containers = pod.workload.pod_spec().all_containers();
    if containers.any(|container| container.declares_tcp_port(DEFAULT_PORT)) {
        return;
    }
    // Unlike `pod.calls`, these include the calls of a controller's copy, such as a live pod.
    let calls = Located::all_containers(pod.workload)
        .flat_map(|container| Call::all_of(&container, pod.workload));
    for call in calls.filter(is_for_sidecar) {
        report.mistake(
            &call.handler_field(key::PORT),
            format!("the pod has no sidecar to answer there, so {}", call.effect_of_failing()),
            "add it with probeshim inject",
        );
    }
}

/// Notes a probe or a hook with several handlers or none.
pub(crate) fn probes_have_one_handler(pod: &PlainPod, report: &mut Report) {
    handlers::each_has_one(pod.workload, Level::Note, report);
}

/// Notes a call to a named port that its own container does not declare.
pub(crate) fn ports_are_declared(pod: &PlainPod, report: &mut Report) {
    for call in pod.calls.iter().filter(|call| call.port.is_none() && !is_for_sidecar(call)) {
        let port = call.handler_field(key::PORT);
        report.note(&port, call.effect_of_unknown_port(), "use the port's number");
    }
}

/// Notes a liveness probe that fails whenever readiness does, and almost as soon.
pub(crate) fn liveness_differs_from_readiness(pod: &PlainPod, report: &mut Report) {
    for PlainProbe { container, spec: liveness, .. } in pod.liveness_probes() {
        let readiness = container.probe(Probe::Ready);
        let asks_the_same = match pod.call_of(container, Probe::Live) {
            Some(call) => pod
                .call_of(container, Probe::Ready)
                .is_some_and(|ready| call.asks_the_same_as(ready)),
            None => {
                !readiness.command().is_empty() && readiness.command() == liveness.view.command()
            }
        };
        let live = liveness.view.timing();
        let ready = readiness.timing();
        let tolerates_much_more = live.failures > ready.failures
            && live.window() >= ready.window().saturating_mul(SHARED_HANDLER_WINDOW_FACTOR);
        if asks_the_same && !tolerates_much_more {
            report.note(
                &liveness.field,
                "it asks the same as the readiness probe, so whatever makes the pod unready, such as overload or a dependency, also restarts it",
                "let readiness ask whether the app can serve, and liveness only whether it is stuck",
            );
        }
    }
}

/// Notes a liveness probe that depends on something outside its container.
pub(crate) fn liveness_asks_about_the_app(pod: &PlainPod, report: &mut Report) {
    for call in pod.calls.iter().filter(|call| call.probe == Some(Probe::Live)) {
        let (name, cause) = if let Some(host) = &call.host
            && !is_local(host)
        {
            (key::HOST, format!("it calls {host}, which is not this container"))
        } else if let Some(dependency) = known_dependency_of(&call.path) {
            (key::PATH, format!("{} {dependency}", call.path))
        } else {
            continue;
        };
        report.note(
            &call.handler_field(name),
            format!("{cause}, so a failing dependency restarts every pod at once"),
            ASK_THE_PROCESS,
        );
    }
}

fn is_local(host: &str) -> bool {
    host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}

/// If an HTTP path is known to report on more than the app's own process, says on what.
fn known_dependency_of(target: &str) -> Option<&'static str> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = path.trim_end_matches('/').to_ascii_lowercase();
    let mut words = path.split(|letter: char| !letter.is_ascii_alphabetic());
    if words.any(|word| matches!(word, "ready" | "readyz" | "readiness" | "isready")) {
        Some("is a readiness path")
    } else if path.ends_with("/actuator/health") {
        Some("includes Spring's databases and brokers, unlike /actuator/health/liveness")
    } else if path.ends_with("/_cluster/health") && !query.contains("local=true") {
        Some("needs the cluster's master")
    } else {
        None
    }
}

/// Notes a long initial delay of liveness, in a container with no startup probe.
pub(crate) fn slow_start_has_a_probe(pod: &PlainPod, report: &mut Report) {
    for liveness in pod.liveness_probes() {
        let delay = liveness.spec.view.timing().delay;
        if delay >= LONG_DELAY_SECONDS && liveness.container.probe(Probe::Startup).is_empty() {
            report.note(
                &liveness.spec.at(&[key::INITIAL_DELAY_SECONDS]),
                format!("for {delay}s after each start a hang goes unnoticed, and a start that takes much longer is killed again and again"),
                "replace it with a startupProbe whose failureThreshold allows for the slowest start",
            );
        }
    }
}

/// Notes an `exec` probe that has only one second, which is the default.
pub(crate) fn commands_have_time(pod: &PlainPod, report: &mut Report) {
    for PlainProbe { kind, spec, .. } in pod.probes() {
        let runs_a_command = spec.view.exec().is_some_and(|exec| !exec.is_empty());
        if runs_a_command && spec.view.timing().timeout == 1 {
            let effect = match kind {
                Probe::Ready => "turns unready",
                Probe::Live | Probe::Startup => "is restarted",
            };
            report.note(
                &spec.at(&[key::TIMEOUT_SECONDS]),
                format!("the command has 1s, which starting it can use up on a busy node or at a CPU limit, so a healthy app {effect}"),
                "set it to 5",
            );
        }
    }
}

/// Follows a probe's command as adoption does, without running it, and returns what it does wrong.
fn flaw_of_command<'a>(pod: &PlainPod<'a>, probe: &PlainProbe<'a>) -> Option<ProbeFlaw> {
    flaw_of(pod.workload, pod.catalog, probe.container, probe.spec.view)
}

/// Whether a probe's command, or a script in it, has this word in any case.
fn command_has_word(probe: &PlainProbe, wanted: &str) -> bool {
    let mut words = probe.spec.view.command().into_iter().flat_map(str::split_whitespace);
    words.any(|word| word.eq_ignore_ascii_case(wanted))
}

/// Notes a command that passes when the app answers with an error.
pub(crate) fn commands_fail_on_errors(pod: &PlainPod, report: &mut Report) {
    for probe in pod.probes() {
        // A database that answers a ping with an error is alive, and a restart would not help it.
        let is_intended = probe.kind != Probe::Ready && command_has_word(&probe, "ping");
        if !is_intended && flaw_of_command(pod, &probe) == Some(ProbeFlaw::PassesOnErrors) {
            report.note(
                &probe.spec.at(&[key::EXEC, key::COMMAND]),
                "it exits with 0 when the app answers with an error, so a failing app passes",
                "test the answer: give curl -f, compare what redis-cli prints with PONG, or run a query",
            );
        }
    }
}

/// Notes a liveness command that only looks for a process, as `pgrep` does.
pub(crate) fn liveness_asks_for_an_answer(pod: &PlainPod, report: &mut Report) {
    for probe in pod.liveness_probes() {
        // A script is followed only up to the search for a process. After `&&` it may ask the app.
        let may_go_on = command_has_word(&probe, "&&");
        if !may_go_on && flaw_of_command(pod, &probe) == Some(ProbeFlaw::OnlyLooksForAProcess) {
            report.note(
                &probe.spec.at(&[key::EXEC, key::COMMAND]),
                "it only looks for a process, which a hung app still has, and the kubelet restarts a container whose process ends anyway",
                ASK_THE_PROCESS,
            );
        }
    }
}

/// Notes a probe whose timeout is longer than its period.
pub(crate) fn timeouts_fit_their_periods(pod: &PlainPod, report: &mut Report) {
    // A startup probe may well pair a long timeout with a short period, to pass as early as it can.
    for probe in pod.probes().filter(|probe| probe.kind != Probe::Startup) {
        let Timing { timeout, period, failures, .. } = probe.spec.view.timing();
        if timeout > period {
            report.note(
                &probe.spec.at(&[key::TIMEOUT_SECONDS]),
                format!(
                    "it is longer than the period of {period}s, so a slow app is probed without a pause, and a hung one is noticed after {}s and not {}s",
                    timeout.saturating_mul(failures),
                    period.saturating_mul(failures)
                ),
                format!("lower it to {period}, or raise periodSeconds to {timeout}"),
            );
        }
    }
}

/// Notes, once, a pod that is behind a Service and has no readiness probe.
pub(crate) fn services_have_readiness(pod: &PlainPod, report: &mut Report) {
    // The pod is ready only when all its containers are, so any one's probe may speak for it.
    if pod.probes().any(|probe| probe.kind == Probe::Ready) {
        return;
    }
    for service in &pod.services {
        if let Some(container) = pod.containers_behind(service).first() {
            report.note(
                &container.probe(Probe::Ready).field,
                format!("with none, {service} sends requests before the app can answer them, and a rollout replaces working pods with broken ones"),
                "add one that passes when the app can serve",
            );
            return;
        }
    }
}

/// Notes a container that is behind a cloud load balancer and has no preStop hook.
pub(crate) fn balancers_have_a_hook(pod: &PlainPod, report: &mut Report) {
    for service in pod.services.iter().filter(|service| service.as_service().is_load_balancer()) {
        for container in pod.containers_behind(service) {
            if container.view.pre_stop().is_empty() {
                report.note(
                    &container.at(&key::PRE_STOP_PATH),
                    format!("with no hook the app gets SIGTERM while the balancer of {service} still sends to it, so each rollout drops requests unless the app itself waits"),
                    "sleep in a preStop hook for as long as the balancer lags, or add a drain with probeshim inject --adopt",
                );
            }
        }
    }
}
