//! Points AGIC's probe at the sidecar, and back at the app.

use super::ingress::{
    BACKEND_PROTOCOL, DEFAULT_IS_IGNORED, DRAINING, DRAINING_TIMEOUT, PREFIX, PROBE_INTERVAL,
    PROBE_PATH, PROBE_PORT, PROBE_STATUS_CODES, PROBE_THRESHOLD, PROBE_TIMEOUT, TLS_PORT, Target,
    USE_A_RULE, default_service, is_agic, other_apps_service, says_tls, selects_the_pod, targets,
};
use crate::wiring::Result;
use crate::wiring::balancer::annotations::AnnotationEditor;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::check_defaults::{PATH, THRESHOLD};
use crate::wiring::balancer::pace::Pace;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::key;

/// AGIC's guide asks for a hook of at least 90 s, and 30 s of connection draining.
pub(crate) const PACE: Pace = Pace { delay: 90, timeout: 180 };
const DRAINING_SECONDS: u64 = 30;

/// The annotations that `uninject` puts back.
const CHECK: CheckFields = CheckFields {
    parent: &[key::METADATA, key::ANNOTATIONS],
    prefix: PREFIX,
    port: &[PROBE_PORT],
    others: &[PROBE_PATH, PROBE_STATUS_CODES, PROBE_INTERVAL, PROBE_TIMEOUT, PROBE_THRESHOLD],
};

/// Annotates the Service's Ingresses so that the gateway probes the sidecar and drains connections.
pub(crate) fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let mut ingresses = pod.catalog.naming("Ingress", service);
    // If none shows that it is for AGIC, the user's `--balancer` says that all are.
    if ingresses.iter().any(|ingress| is_agic(ingress)) {
        ingresses.retain(|ingress| is_agic(ingress));
    }
    if ingresses.is_empty() {
        return Err(service.refusal(
            "--balancer azure-agic needs an Ingress that routes to it, and the input has none",
        ));
    }
    for ingress in ingresses {
        let targets = targets(pod, ingress, service);
        if !targets.is_empty()
            && plan.is_first_visit(ingress, Some(&pod.workload))
            && let Some(other) = other_apps_service(pod, ingress)
        {
            return Err(ingress.refusal(format_args!(
                "its probe settings would also apply to the Service {other}; give each workload its own Ingress"
            )));
        }
        if let Some(why) = obstacle(pod, ingress, &targets) {
            return Err(ingress.refusal(why));
        }
        if default_service(ingress) == Some(service.name) {
            plan.warnings.push(format!("{ingress}: {DEFAULT_IS_IGNORED}; {USE_A_RULE}"));
        }
        let mut annotations = AnnotationEditor::new(CHECK.edit(pod, ingress, plan), PREFIX);
        if targets.iter().any(|target| target.has_service_port_443) {
            // AGIC would probe over TLS. The traffic goes by the pod's port, so it is plain already.
            annotations.set_default(BACKEND_PROTOCOL, "http");
        }
        annotations.set(PROBE_PORT, pod.port);
        annotations.set(PROBE_PATH, PATH);
        annotations.set(PROBE_STATUS_CODES, 200);
        annotations.set_timing(pod, PROBE_INTERVAL, PROBE_TIMEOUT, |_| None);
        annotations.set_default(PROBE_THRESHOLD, THRESHOLD);
        annotations.set_default(DRAINING, true);
        annotations.set_default(DRAINING_TIMEOUT, DRAINING_SECONDS);
    }
    Ok(())
}

/// Says why this Ingress's probe cannot go to the sidecar. Returns `None` if it can.
fn obstacle(pod: &Backend, ingress: &Object, targets: &[Target]) -> Option<String> {
    if targets.is_empty() {
        return Some(format!("{DEFAULT_IS_IGNORED}; {USE_A_RULE}"));
    }
    // Wiring can set the protocol for a Service's port 443, unless that would also change the
    // protocol of another app's default backend.
    let default_is_another_apps =
        default_service(ingress).is_some_and(|name| !selects_the_pod(pod, ingress, name));
    let is_taken_for_tls = |target: &Target| {
        target.pod_port == Some(TLS_PORT)
            || (target.has_service_port_443 && default_is_another_apps)
    };
    match says_tls(ingress) {
        Some(true) => Some(
            "with backend-protocol https the gateway probes over TLS, and the sidecar speaks plain HTTP".into(),
        ),
        None if targets.iter().any(is_taken_for_tls) => Some(format!(
            "AGIC takes port 443 for HTTPS and probes over TLS, and the sidecar speaks plain HTTP; if the app does too, set {PREFIX}{BACKEND_PROTOCOL} to http"
        )),
        Some(false) | None => None,
    }
}

/// Puts each Ingress's own probe settings back. Returns whether any went to the sidecar.
pub(crate) fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    Ok(CHECK.restore_all(pod, &pod.catalog.naming("Ingress", service), plan))
}
