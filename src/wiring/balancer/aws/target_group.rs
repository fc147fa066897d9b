//! The settings of a target group, which both kinds of AWS balancer keep their pods in.
//!
//! The two kinds use the same names for these annotations, each after its own prefix.

use crate::wiring::Result;
use crate::wiring::balancer::annotations::AnnotationEditor;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::pace::Pace;
use crate::wiring::balancer::verify::{HealthCheck, Setting};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;

/// A list of `KEY=VALUE` settings.
pub(crate) const ATTRIBUTES: &str = "target-group-attributes";
pub(crate) const CHECK_PROTOCOL: &str = "healthcheck-protocol";
pub(crate) const CHECK_PORT: &str = "healthcheck-port";
pub(crate) const CHECK_PATH: &str = "healthcheck-path";
/// The target type with which the balancer sends to pods, and not to nodes.
pub(crate) const POD_TARGETS: &str = "ip";
/// Why no other target type will do.
pub(crate) const NODES_HAVE_NO_SIDECAR: &str =
    "instance targets are nodes, where no sidecar listens";
/// The most that AWS allows.
const LONGEST_DEREGISTRATION_SECONDS: u64 = 3600;

/// Has the balancer keep a removed pod's connections for as long as the pod can live.
pub(crate) fn keep_connections(pod: &Backend, pace: Pace, annotations: &mut AnnotationEditor) {
    let configured_drain = pod.config.map_or(0, |config| config.drain.timeout.as_secs());
    let longest_drain = configured_drain.max(pace.timeout);
    let lifetime = longest_drain.saturating_add(pod.workload.pod_spec().grace_seconds());
    let seconds = lifetime.min(LONGEST_DEREGISTRATION_SECONDS);
    annotations.add_to_list(ATTRIBUTES, &format!("deregistration_delay.timeout_seconds={seconds}"));
}

/// Refuses a Service whose `annotation` has chosen nodes for targets, and warns if it has chosen
/// nothing, since wiring will then choose pods.
pub(crate) fn require_pod_targets(
    service: &Object,
    annotation: &str,
    target_type: Option<&str>,
    plan: &mut Plan,
) -> Result<()> {
    match target_type {
        Some(POD_TARGETS) => {}
        Some(_) => {
            return Err(service.refusal(format_args!("{NODES_HAVE_NO_SIDECAR}; set {annotation} to ip")));
        }
        None => plan.warnings.push(format!(
            "{service} now uses ip targets; a balancer that had instance targets gets new target groups"
        )),
    }
    Ok(())
}

/// Reads a target group's health check. `setting` finds the annotation with a given name.
pub(crate) fn health_check<'a>(
    service: &Object,
    setting: impl Fn(&str) -> Field<'a>,
    default_protocol: &'a str,
) -> HealthCheck<'a> {
    let port = setting(CHECK_PORT);
    // The annotation holds a number, or the name of one of the Service's ports.
    let target_of = |name| service.as_service().ports().named(name)?.written_target()?.number();
    let number = port.text().and_then(|text| text.parse().ok().or_else(|| target_of(text)));
    HealthCheck {
        protocol: Setting::text(setting(CHECK_PROTOCOL), default_protocol),
        port: Setting { field: port, value: number },
        path: setting(CHECK_PATH),
    }
}
