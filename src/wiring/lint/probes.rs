//! Rules for the app's probes.

use super::{Report, SidecarPod, calls};
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::contract::{checks, timing};
use crate::wiring::objects::workload::{Timing, handler_host};

pub fn have_one_handler(pod: &SidecarPod, report: &mut Report) {
    for (field, consequence) in calls::with_wrong_handlers(pod.workload) {
        report.mistake(&field, consequence, calls::KEEP_ONE_HANDLER);
    }
}

pub fn ports_are_numbers(pod: &SidecarPod, report: &mut Report) {
    for call in pod.calls.iter().filter(|call| call.port.is_none()) {
        let fix = format!("use the number; the sidecar's is {}", pod.port);
        report.mistake(&call.at("port"), call.never_made(), fix);
    }
}

pub fn reach_the_probe_port(pod: &SidecarPod, report: &mut Report) {
    for call in &pod.calls {
        let mut unreachable = |key, why: &str, fix: &str| {
            report.mistake(&call.at(key), format!("{why}, so {}", call.on_failure()), fix)
        };
        if call.port != Some(pod.port) {
            if call.port.is_some() && pod.is_aimed_at(call) {
                unreachable(
                    "port",
                    "the sidecar does not answer the kubelet there",
                    &format!("use {}", pod.port),
                );
            }
        } else if call.kind == "grpc" || call.handler.text("scheme") == Some("HTTPS") {
            unreachable("scheme", "the sidecar speaks plain HTTP", "use httpGet with no scheme");
        } else if handler_host(&call.handler).is_some() && !pod.workload.has_host_network() {
            unreachable(
                "host",
                "the kubelet dials that host from the node, and misses the pod",
                "remove it",
            );
        } else if call.kind == "tcpSocket" {
            report.mistake(
                &call.at("port"),
                "a TCP probe passes whenever the sidecar runs, whatever the app says",
                "use httpGet",
            );
        }
    }
}

pub fn paths_fit(pod: &SidecarPod, report: &mut Report) {
    for (probe, call) in pod.http_probes() {
        let (path, list) = (&call.path, probe.name());
        let lacks = |probe| pod.config().is_some_and(|config| !config.has_list(probe));
        let consequence = match (probe, pod.route(path)) {
            (_, Err(why)) => format!("{why}, so {}", call.on_failure()),
            (_, Ok(None))
            | (Probe::Ready, Ok(Some(Route::Balancer | Route::Probe(Probe::Ready, _)))) => continue,
            (_, Ok(Some(Route::Balancer | Route::Probe(Probe::Ready, _)))) => {
                format!(
                    "{path} is a readiness path, so a drain or a failing dependency restarts the app"
                )
            }
            (Probe::Ready, Ok(Some(Route::Probe(..)))) => format!(
                "{path} ignores the ready list and drains, so the pod gets traffic that it should not"
            ),
            (Probe::Startup, Ok(Some(Route::Probe(Probe::Startup, _))))
                if pod.config().is_some_and(|config| {
                    config.checks.iter().any(|check| checks::keeps_a_pass(check))
                }) =>
            {
                continue;
            }
            (_, Ok(Some(Route::Probe(asked, _)))) if lacks(asked) => {
                format!("no check has a {} list, so {path} tests nothing", asked.name())
            }
            (_, Ok(Some(Route::Probe(..)))) => continue,
            (_, Ok(Some(Route::Own | Route::Drained | Route::Metrics))) => {
                format!("{path} passes whatever the app says")
            }
        };
        let fix = match lacks(probe) {
            true => format!(
                "remove the probe, or give the config a {list} list and use {}",
                probe.path()
            ),
            false => format!("use {}", probe.path()),
        };
        report.mistake(&call.at("path"), consequence, fix);
    }
}

pub fn readiness_is_wired(pod: &SidecarPod, report: &mut Report) {
    // Other rules report a probe that aims at the sidecar and misses.
    if pod.workload.is_job()
        || pod.config().is_some_and(|config| !config.has_list(Probe::Ready))
        || pod.calls.iter().any(|call| call.probe == Some(Probe::Ready) && pod.is_aimed_at(call))
    {
        return;
    }
    if let Some(app) = pod.app() {
        report.mistake(
            &app.at(&["readinessProbe"]),
            "no readiness probe goes to the sidecar, so its rules and drains do not take the pod out of a Service",
            format!("use httpGet with path /readyz and port {}", pod.port),
        );
    }
}

pub fn outlast_an_outage(pod: &SidecarPod, report: &mut Report) {
    for (_, call) in pod.http_probes().filter(|(probe, _)| *probe != Probe::Ready) {
        let timing = Timing::of(call.field.node);
        if !timing::rides_out_an_outage(&timing) {
            let (period, failures) = timing::widened(&timing);
            report.mistake(
                &call.field.at(&["failureThreshold"]),
                format!(
                    "it can fail for good {}s after its first miss, so a sidecar that freezes or keeps crashing restarts the app",
                    timing.window().saturating_sub(timing.period)
                ),
                format!("set it to {failures}, with periodSeconds: {period}"),
            );
        }
    }
}
