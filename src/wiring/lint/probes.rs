//! Rules for the probes of the app's containers, in a pod that has the sidecar.

use super::calls::{Call, CallKind};
use super::handlers;
use super::pod::SidecarPod;
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::contract::{checks, timing};
use crate::wiring::objects::report::{Level, Report};
use crate::wiring::objects::views::{Timing, key};

/// Finds a probe or a hook with several handlers or none.
pub(crate) fn have_one_handler(pod: &SidecarPod, report: &mut Report) {
    handlers::each_has_one(pod.workload, Level::Mistake, report);
}

/// Finds a call to a named port that its own container does not declare.
pub(crate) fn ports_are_declared(pod: &SidecarPod, report: &mut Report) {
    for call in pod.calls.iter().filter(|call| call.port.is_none()) {
        let fix = format!("use the number; the sidecar's is {}", pod.port);
        report.mistake(&call.handler_field(key::PORT), call.effect_of_unknown_port(), fix);
    }
}

/// Finds a call that is meant for the sidecar, but has the wrong port, protocol or host.
pub(crate) fn reach_the_probe_port(pod: &SidecarPod, report: &mut Report) {
    let has_host_network = pod.workload.pod_spec().has_host_network();
    for call in
        pod.calls.iter().filter(|call| call.port.is_some() && pod.is_meant_for_sidecar(call))
    {
        let mut always_fails = |name, why: &str, fix: &str| {
            let consequence = format!("{why}, so {}", call.effect_of_failing());
            report.mistake(&call.handler_field(name), consequence, fix);
        };
        if call.port != Some(pod.port) {
            let fix = format!("use {}", pod.port);
            always_fails(key::PORT, "the sidecar does not answer the kubelet on this port", &fix);
        } else if call.kind == CallKind::Grpc || call.is_https {
            always_fails(
                key::SCHEME,
                "the sidecar speaks plain HTTP",
                "use httpGet with no scheme",
            );
        } else if call.host.is_some() && !has_host_network {
            let why = "the kubelet calls that host from the node, and does not reach the pod";
            always_fails(key::HOST, why, "remove it");
        } else if call.kind == CallKind::TcpSocket {
            report.mistake(
                &call.handler_field(key::PORT),
                "a TCP probe passes whenever the sidecar runs, whatever the app says",
                "use httpGet",
            );
        }
    }
}

/// Finds a probe whose path the sidecar lacks, or answers for another kind of probe.
pub(crate) fn paths_fit(pod: &SidecarPod, report: &mut Report) {
    for (probe, call) in pod.http_probes() {
        let Some(consequence) = fault_of_path(pod, probe, call) else { continue };
        let (list, usual_path) = (probe.name(), probe.path());
        let fix = if config_lacks_list(pod, probe) {
            format!("remove the probe, or give the config a {list} list and use {usual_path}")
        } else {
            format!("use {usual_path}")
        };
        report.mistake(&call.handler_field(key::PATH), consequence, fix);
    }
}

/// Says what goes wrong because of a probe's path. Returns `None` if the path fits the probe.
fn fault_of_path(pod: &SidecarPod, probe: Probe, call: &Call) -> Option<String> {
    let path = &call.path;
    let route = match pod.route(path) {
        Ok(route) => route?,
        Err(why) => return Some(format!("{why}, so {}", call.effect_of_failing())),
    };
    let answers_for = match route {
        Route::Probe(kind, _) => kind,
        Route::Balancer => Probe::Ready,
        Route::Own | Route::Drained | Route::Metrics => {
            return Some(format!("{path} passes whatever the app says"));
        }
    };
    match (probe, answers_for) {
        (Probe::Ready, Probe::Ready) => None,
        (_, Probe::Ready) => Some(format!(
            "{path} is a readiness path, so a drain or a failing dependency restarts the app"
        )),
        (Probe::Ready, _) => Some(format!(
            "{path} ignores the ready list and drains, so the pod gets traffic while it is unready or draining"
        )),
        // Even with no startup list, this probe tells the sidecar to forget an old pass.
        (Probe::Startup, Probe::Startup) if any_check_keeps_a_pass(pod) => None,
        _ if config_lacks_list(pod, answers_for) => {
            Some(format!("no check has a {} list, so {path} tests nothing", answers_for.name()))
        }
        _ => None,
    }
}

/// Whether the config is known, and none of its checks has rules for this kind of probe.
fn config_lacks_list(pod: &SidecarPod, probe: Probe) -> bool {
    pod.config().is_some_and(|config| !config.has_list(probe))
}

fn any_check_keeps_a_pass(pod: &SidecarPod) -> bool {
    pod.config().is_some_and(|config| config.checks.iter().any(|check| checks::keeps_a_pass(check)))
}

/// Finds a pod whose config has readiness rules that no readiness probe asks for.
pub(crate) fn readiness_is_wired(pod: &SidecarPod, report: &mut Report) {
    if !pod.probes.includes(Probe::Ready) {
        return;
    }
    // Other rules report a probe that is meant for the sidecar and misses.
    let mut readiness_probes = pod.calls.iter().filter(|call| call.probe == Some(Probe::Ready));
    let is_wired = readiness_probes.any(|call| pod.is_meant_for_sidecar(call));
    if is_wired || pod.workload.is_job() || config_lacks_list(pod, Probe::Ready) {
        return;
    }
    // Adoption leaves a probe with an unknown key alone.
    if let Some(app) = pod.app().filter(|app| app.view.probe(Probe::Ready).unknown_key().is_none())
    {
        report.mistake(
            &app.probe(Probe::Ready).field,
            "no readiness probe goes to the sidecar, so its rules and drains do not take the pod out of a Service",
            format!("use httpGet with path /readyz and port {}", pod.port),
        );
    }
}

/// Finds a liveness or startup probe that would restart the app while only the sidecar is down.
pub(crate) fn outlast_a_sidecar_outage(pod: &SidecarPod, report: &mut Report) {
    for (_, call) in pod.http_probes().filter(|(probe, _)| *probe != Probe::Ready) {
        let timing = call.timing();
        if !timing::outlasts_an_outage(&timing) {
            let Timing { period, failures, .. } = timing::widened(&timing);
            report.mistake(
                &call.field.at(&[key::FAILURE_THRESHOLD]),
                format!(
                    "the probe reaches its failureThreshold {}s after its first failure, so a sidecar that freezes or keeps crashing restarts the app",
                    timing.first_to_last_failure()
                ),
                format!("set it to {failures}, with periodSeconds: {period}"),
            );
        }
    }
}
