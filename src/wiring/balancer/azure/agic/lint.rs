//! Finds the mistakes in an Ingress's settings for AGIC.

use super::ingress::{
    BACKEND_PROTOCOL, CopiedProbe, DEFAULT_IS_IGNORED, DRAINING, PROBE_INTERVAL, PROBE_PATH,
    PROBE_PORT, PROBE_STATUS_CODES, PROBE_THRESHOLD, PROBE_TIMEOUT, TLS_PORT, Target, USE_A_RULE,
    default_service, is_agic, says_tls, setting, targets,
};
use crate::config::route::Route;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::verify::{
    CheckTiming, HealthCheck, Setting, note_no_connection_draining, verify_passing_codes,
};
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{Timing, key};

/// The timing of AGIC's probe where it has no probe of the pod's to copy.
const DEFAULT_TIMING: Timing = Timing { delay: 0, period: 30, timeout: 30, failures: 3 };

/// Reports the mistakes in a Service's Ingresses. Returns the timing of each probe of the sidecar.
pub(crate) fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<CheckTiming<'a>> {
    let mut timings = Vec::new();
    let ingresses = pod.catalog.naming("Ingress", service);
    for ingress in ingresses.into_iter().filter(|ingress| is_agic(ingress)) {
        let targets = targets(pod, ingress, service);
        let default_backend =
            Field::of(ingress).at(&[key::SPEC, key::DEFAULT_BACKEND, key::SERVICE]);
        if targets.is_empty() {
            report.mistake(&default_backend, DEFAULT_IS_IGNORED, USE_A_RULE);
        } else if default_service(ingress) == Some(service.name) {
            report.note(&default_backend, DEFAULT_IS_IGNORED, USE_A_RULE);
        }
        timings
            .extend(targets.iter().filter_map(|target| lint_probe(pod, ingress, target, report)));
    }
    timings
}

/// Reports the mistakes in the probe for one path. Returns its timing if it goes to the sidecar.
fn lint_probe<'a>(
    pod: &Backend,
    ingress: &'a Object<'a>,
    target: &Target,
    report: &mut Report,
) -> Option<CheckTiming<'a>> {
    let copied = CopiedProbe::of(pod.workload.pod_spec(), target);
    let check = health_check(ingress, target, copied.as_ref());
    if !check.verify(pod, report) {
        return None;
    }
    if !check.path.is_set()
        && let Some(path) = copied.as_ref().and_then(|copied| copied.get.written_path())
        && !matches!(pod.route(path), Ok(Some(Route::Balancer)))
    {
        report.mistake(
            &check.path,
            format!("AGIC copies {path} from one pod's probe for all pods, and a drain does not wait for balancers that call it"),
            "run inject with --balancer azure-agic",
        );
    }
    verify_passing_codes(&setting(ingress, PROBE_STATUS_CODES), report);
    let draining = setting(ingress, DRAINING);
    if !draining.is_set() {
        note_no_connection_draining(&draining, "set it to \"true\"", report);
    }
    let defaults = copied.map_or(DEFAULT_TIMING, |copied| copied.timing);
    Some(CheckTiming {
        interval: Setting::number(setting(ingress, PROBE_INTERVAL), defaults.period),
        timeout: Some(Setting::number(setting(ingress, PROBE_TIMEOUT), defaults.timeout)),
        threshold: Setting::number(setting(ingress, PROBE_THRESHOLD), defaults.failures),
    })
}

/// Reads what the probe for one path calls.
fn health_check<'a>(
    ingress: &'a Object<'a>,
    target: &Target,
    copied: Option<&CopiedProbe>,
) -> HealthCheck<'a> {
    let ports_imply_tls =
        target.pod_port == Some(TLS_PORT) || (target.has_service_port_443 && copied.is_none());
    let protocol = if says_tls(ingress).unwrap_or(ports_imply_tls) { "HTTPS" } else { "HTTP" };
    let port = setting(ingress, PROBE_PORT);
    let number = match port.text() {
        Some(text) => text.parse().ok(),
        None => copied.and_then(|copied| copied.port),
    };
    HealthCheck {
        protocol: Setting { field: setting(ingress, BACKEND_PROTOCOL), value: protocol },
        port: Setting { field: port, value: number },
        path: setting(ingress, PROBE_PATH),
    }
}
