//! Rules for the probes and hooks of a pod that has no sidecar.

use std::net::IpAddr;

use super::calls::Call;
use super::handlers;
use super::plain_pod::{PlainPod, PlainProbe, keeps_data};
use super::questions::{
    has_word, is_instant, is_shallow_call, is_shallow_command, known_dependency_of,
};
use crate::rules::verdict::Probe;
use crate::wiring::adopt::flaws::{ProbeFlaw, deciding_program};
use crate::wiring::contract::conventions::{DEFAULT_PORT, SIDECAR};
use crate::wiring::objects::field::Located;
use crate::wiring::objects::report::{Level, Report};
use crate::wiring::objects::views::{Timing, key};

/// An initial delay of this length or more is standing in for a startup probe.
const LONG_DELAY_SECONDS: u64 = 300;
/// The limit is lower for an app that keeps data, because its start takes longer as the data grows.
const LONG_DELAY_WITH_DATA_SECONDS: u64 = 90;
/// A long timeout is worth a note once a hang goes unnoticed for this much longer.
const LATE_NOTICE_SECONDS: u64 = 300;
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
            format!(
                "the pod has no sidecar to answer on this port, so {}",
                call.effect_of_failing()
            ),
            "add the sidecar with probeshim inject",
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

/// Notes a liveness probe that fails whenever readiness does, and almost as soon. Both may well
/// ask a question that only the process answers, such as whether its port is open.
pub(crate) fn liveness_differs_from_readiness(pod: &PlainPod, report: &mut Report) {
    for probe in pod.liveness_probes() {
        let PlainProbe { container, spec: liveness, .. } = &probe;
        let readiness = container.probe(Probe::Ready);
        let command = liveness.view.command();
        // A call that has a dependency, or a command that has a flaw, gets a more exact note.
        let shares_a_deep_question = match pod.call_of(*container, Probe::Live) {
            Some(call) => {
                let ready = pod.call_of(*container, Probe::Ready);
                ready.is_some_and(|ready| call.asks_the_same_as(ready))
                    && !is_shallow_call(call)
                    && dependency_of(call).is_none()
            }
            None => {
                !command.is_empty()
                    && readiness.command() == command
                    && !is_shallow_command(&command, &deciding_program(liveness.view))
                    && pod.flaw_of(&probe).is_none()
            }
        };
        let live = liveness.view.timing();
        let ready = readiness.timing();
        let tolerates_much_more = live.failures > ready.failures
            && live.window() >= ready.window().saturating_mul(SHARED_HANDLER_WINDOW_FACTOR);
        if shares_a_deep_question && !tolerates_much_more {
            report.note(
                &liveness.field,
                "the liveness probe is the same as the readiness probe, so whatever makes the pod unready, such as overload or a dependency, also restarts the app",
                "let readiness test whether the app can serve, and let liveness test only whether the app is stuck",
            );
        }
    }
}

/// Notes a liveness probe that depends on something outside its container.
pub(crate) fn liveness_asks_about_the_app(pod: &PlainPod, report: &mut Report) {
    for call in pod.calls.iter().filter(|call| call.probe == Some(Probe::Live)) {
        let Some((name, cause)) = dependency_of(call) else { continue };
        report.note(
            &call.handler_field(name),
            format!("{cause}, so a failing dependency restarts every pod at once"),
            ASK_THE_PROCESS,
        );
    }
}

/// If a call is known to depend on something outside its container, gives the field that shows it,
/// and the cause.
fn dependency_of(call: &Call) -> Option<(&'static str, String)> {
    if let Some(host) = call.host.as_deref().filter(|host| !is_local(host)) {
        return Some((key::HOST, format!("the probe calls {host}, which is not this container")));
    }
    let dependency = known_dependency_of(&call.path)?;
    Some((key::PATH, format!("{} {dependency}", call.path)))
}

fn is_local(host: &str) -> bool {
    host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}

/// Notes a long initial delay of liveness, in a container with no startup probe.
pub(crate) fn slow_start_has_a_probe(pod: &PlainPod, report: &mut Report) {
    for liveness in pod.liveness_probes() {
        let delay = liveness.spec.view.timing().delay;
        let has_data = keeps_data(pod.workload, liveness.container);
        let long = if has_data { LONG_DELAY_WITH_DATA_SECONDS } else { LONG_DELAY_SECONDS };
        // A process is there from the first second, so looking for it kills no slow start.
        if delay >= long
            && liveness.container.probe(Probe::Startup).is_empty()
            && pod.flaw_of(&liveness) != Some(ProbeFlaw::OnlyLooksForAProcess)
        {
            report.note(
                &liveness.spec.at(&[key::INITIAL_DELAY_SECONDS]),
                format!("for {delay}s after each start a hang goes unnoticed, and a start that takes much longer is killed again and again"),
                "replace the delay with a startupProbe whose failureThreshold allows for the slowest start",
            );
        }
    }
}

/// Notes, once for each container, a command that has only one second, which is the default.
pub(crate) fn commands_have_time(pod: &PlainPod, report: &mut Report) {
    for container in &pod.containers {
        let is_hurried = |kind| {
            let probe = container.view.probe(kind);
            !probe.command().is_empty()
                && probe.timing().timeout == 1
                && !is_instant(&deciding_program(probe))
        };
        // A startup probe that times out is only tried again.
        let (kind, effect, fix) = match (is_hurried(Probe::Live), is_hurried(Probe::Ready)) {
            (true, true) => {
                (Probe::Live, "is restarted", "set it to 5, here and in the readiness probe")
            }
            (true, false) => (Probe::Live, "is restarted", "set it to 5"),
            (false, true) => (Probe::Ready, "turns unready", "set it to 5"),
            (false, false) => continue,
        };
        report.note(
            &container.probe(kind).at(&[key::TIMEOUT_SECONDS]),
            format!("the timeout is 1s, and on a busy node or at a CPU limit the command can take that long to start, so a healthy app {effect}"),
            fix,
        );
    }
}

/// Notes a command that passes when the app answers with an error, or has stopped its heartbeat.
pub(crate) fn commands_fail_on_errors(pod: &PlainPod, report: &mut Report) {
    for probe in pod.probes() {
        // A database that answers a ping with an error is alive, and a restart would not help it.
        let is_intended =
            probe.kind != Probe::Ready && has_word(&probe.spec.view.command(), "ping");
        let (consequence, fix) = match pod.flaw_of(&probe) {
            Some(ProbeFlaw::PassesOnErrors) if !is_intended => (
                "the command exits with 0 when the app answers with an error, so a failing app passes",
                "test the answer: give curl -f, compare what redis-cli prints with PONG, or run a query",
            ),
            Some(ProbeFlaw::IgnoresWhatItFinds) => (
                "find exits with 0 however old the file is, so a stuck app passes",
                "test what find prints, as in: find FILE -mmin -2 | grep -q .",
            ),
            _ => continue,
        };
        report.note(&probe.spec.at(&[key::EXEC, key::COMMAND]), consequence, fix);
    }
}

/// Notes a liveness command that only looks for a process, as `pgrep` does, though the app has a
/// port that could be asked.
pub(crate) fn liveness_asks_for_an_answer(pod: &PlainPod, report: &mut Report) {
    for probe in pod.liveness_probes() {
        // A script is followed only up to the search for a process. After `&&` it may ask the app.
        let may_go_on = has_word(&probe.spec.view.command(), "&&");
        let has_a_port = probe.container.tcp_ports().next().is_some() && !pod.workload.is_job();
        if has_a_port && !may_go_on && pod.flaw_of(&probe) == Some(ProbeFlaw::OnlyLooksForAProcess)
        {
            report.note(
                &probe.spec.at(&[key::EXEC, key::COMMAND]),
                "the command only looks for a process, which a hung app still has, so a hung app is never restarted",
                ASK_THE_PROCESS,
            );
        }
    }
}

/// Notes a probe whose timeout is so much longer than its period that a hang is noticed late.
pub(crate) fn timeouts_fit_their_periods(pod: &PlainPod, report: &mut Report) {
    // A startup probe may well pair a long timeout with a short period, to pass as early as it can.
    for probe in pod.probes().filter(|probe| probe.kind != Probe::Startup) {
        let Timing { timeout, period, failures, .. } = probe.spec.view.timing();
        let lost_seconds = timeout.saturating_sub(period).saturating_mul(failures);
        if lost_seconds >= LATE_NOTICE_SECONDS {
            report.note(
                &probe.spec.at(&[key::TIMEOUT_SECONDS]),
                format!(
                    "the timeout is longer than the period of {period}s, so a hung app is noticed after {}s and not {}s",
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
                format!("with no readiness probe, {service} sends requests before the app can answer them, and a rollout replaces working pods with broken ones"),
                "add a readiness probe that passes when the app can serve",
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
                    format!("with no preStop hook, the app gets SIGTERM while the load balancer of {service} still sends it requests, so each rollout drops requests unless the app itself waits"),
                    "sleep in a preStop hook until the load balancer has removed the pod, or add a drain with probeshim inject --adopt",
                );
            }
        }
    }
}
