//! AWS Network Load Balancer, which is set up by annotations on a Service of type LoadBalancer.

use super::target_group::{
    self, ATTRIBUTES, CHECK_PATH, CHECK_PORT, CHECK_PROTOCOL, NODES_HAVE_NO_SIDECAR, POD_TARGETS,
};
use crate::wiring::Result;
use crate::wiring::balancer::annotations::AnnotationEditor;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::check_defaults::{PATH, THRESHOLD};
use crate::wiring::balancer::pace::Pace;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::verify::{CheckTiming, Setting, verify_passing_codes};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::key;

/// Users have measured new connections for up to two minutes after a target's removal.
pub(crate) const PACE: Pace = Pace { delay: 120, timeout: 240 };

/// What the name of each annotation below starts with.
const PREFIX: &str = "service.beta.kubernetes.io/aws-load-balancer-";
/// Chooses the controller that creates the balancer.
const TYPE: &str = "type";
const SCHEME: &str = "scheme";
const TARGET_TYPE: &str = "nlb-target-type";
const SUCCESS_CODES: &str = "healthcheck-success-codes";
const INTERVAL: &str = "healthcheck-interval";
const TIMEOUT: &str = "healthcheck-timeout";
const HEALTHY_THRESHOLD: &str = "healthcheck-healthy-threshold";
const UNHEALTHY_THRESHOLD: &str = "healthcheck-unhealthy-threshold";

/// An older value of [`TYPE`], which also chooses pods for targets.
const TYPE_WITH_POD_TARGETS: &str = "nlb-ip";
/// The attribute that has the balancer reset the connections of a target that fails its check.
const TERMINATION: &str = "target_health_state.unhealthy.connection_termination.enabled";

/// The annotations that `uninject` puts back.
const CHECK: CheckFields = CheckFields {
    parent: &[key::METADATA, key::ANNOTATIONS],
    prefix: PREFIX,
    port: &[CHECK_PORT],
    others: &[
        CHECK_PROTOCOL,
        CHECK_PATH,
        SUCCESS_CODES,
        INTERVAL,
        TIMEOUT,
        HEALTHY_THRESHOLD,
        UNHEALTHY_THRESHOLD,
    ],
};

/// One of the Service's annotations for the NLB.
fn setting<'a>(service: &'a Object<'a>, name: &str) -> Field<'a> {
    Field::of(service).annotation(&format!("{PREFIX}{name}"))
}

/// Annotates the Service so that its NLB sends to pods, checks their sidecars, and keeps their
/// connections while they drain.
pub(crate) fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let has_class = service.as_service().load_balancer_class().is_some();
    let balancer_type = setting(service, TYPE).text();
    if !has_class
        && let Some(other) = balancer_type
        && !matches!(other, "external" | TYPE_WITH_POD_TARGETS)
    {
        return Err(service.refusal(format_args!(
            "{PREFIX}type: {other} leaves it to the legacy controller, which cannot check pods; recreate the Service with the value external"
        )));
    }
    let implied_targets = (balancer_type == Some(TYPE_WITH_POD_TARGETS)).then_some(POD_TARGETS);
    let targets = setting(service, TARGET_TYPE).text().or(implied_targets);
    target_group::require_pod_targets(service, &format!("{PREFIX}{TARGET_TYPE}"), targets, plan)?;
    let needs_type = !has_class && balancer_type.is_none();
    if needs_type {
        plan.warnings.push(format!(
            "{service} now goes to the AWS Load Balancer Controller, whose NLBs are internal unless {PREFIX}{SCHEME} says otherwise; a Service that already has a balancer must be recreated"
        ));
    }
    let mut annotations = AnnotationEditor::new(CHECK.edit(pod, service, plan), PREFIX);
    if needs_type {
        annotations.set(TYPE, "external");
    }
    annotations.set(TARGET_TYPE, POD_TARGETS);
    annotations.set(CHECK_PROTOCOL, "http");
    annotations.set(CHECK_PORT, pod.port);
    annotations.set(CHECK_PATH, PATH);
    annotations.set(SUCCESS_CODES, 200);
    annotations.set_timing(pod, INTERVAL, TIMEOUT, |_| None);
    annotations.set_default(HEALTHY_THRESHOLD, THRESHOLD);
    annotations.set_default(UNHEALTHY_THRESHOLD, THRESHOLD);
    keep_connections_of_unhealthy_pods(&mut annotations);
    target_group::keep_connections(pod, PACE, &mut annotations);
    Ok(())
}

/// Turns [`TERMINATION`] off. The first 503s of a drain would otherwise cut the very connections
/// that it waits for.
fn keep_connections_of_unhealthy_pods(annotations: &mut AnnotationEditor) {
    let on = format!("{TERMINATION}=true");
    let off = format!("{TERMINATION}=false");
    if let Some(attributes) = annotations.get(ATTRIBUTES)
        && attributes.contains(&on)
    {
        annotations.set(ATTRIBUTES, attributes.replace(&on, &off));
    }
    annotations.add_to_list(ATTRIBUTES, &off);
    annotations
        .add_to_list(ATTRIBUTES, "target_health_state.unhealthy.draining_interval_seconds=300");
}

/// Puts the Service's own check back. Returns whether its check went to the sidecar.
pub(crate) fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    Ok(CHECK.restore(pod, service, plan))
}

/// Whether a Service's class or annotations show that it is for an NLB.
fn is_nlb(service: &Object) -> bool {
    let spec = service.as_service();
    let has_class = spec.load_balancer_class().is_some_and(|class| class.ends_with("/nlb"));
    let has_annotation =
        [TYPE, TARGET_TYPE, SCHEME, ATTRIBUTES].iter().any(|name| setting(service, name).is_set());
    spec.is_load_balancer() && (has_class || has_annotation)
}

/// Reports the mistakes in a Service's NLB. Returns its check's timing if that goes to the sidecar.
pub(crate) fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<CheckTiming<'a>> {
    if !is_nlb(service) {
        return Vec::new();
    }
    let setting = |name: &str| setting(service, name);
    let has_pod_targets = setting(TARGET_TYPE).text() == Some(POD_TARGETS)
        || setting(TYPE).text() == Some(TYPE_WITH_POD_TARGETS);
    // With nodes for targets and a Local policy, the default check asks kube-proxy over HTTP.
    let defaults_to_kube_proxy =
        !has_pod_targets && service.as_service().has_local_external_traffic();
    let default_protocol = if defaults_to_kube_proxy { "http" } else { "tcp" };
    let check = target_group::health_check(service, setting, default_protocol);
    // kube-proxy answers from the pods' readiness, so that check is right as it is.
    if defaults_to_kube_proxy && !check.port.field.is_set() && !check.protocol.field.is_set() {
        return Vec::new();
    }
    if !check.verify(pod, report) {
        return Vec::new();
    }
    verify_passing_codes(&setting(SUCCESS_CODES), report);
    if !has_pod_targets {
        report.mistake(&setting(TARGET_TYPE), NODES_HAVE_NO_SIDECAR, "set it to ip");
    }
    let attributes = setting(ATTRIBUTES);
    let off = format!("{TERMINATION}=false");
    if !attributes.text().is_some_and(|text| text.replace(' ', "").contains(&off)) {
        report.mistake(
            &attributes,
            "the NLB resets a pod's open connections as soon as it drains",
            format!("add {off}"),
        );
    }
    vec![CheckTiming {
        interval: Setting::number(setting(INTERVAL), 10),
        timeout: Some(Setting::number(setting(TIMEOUT), 10)),
        threshold: Setting::number(setting(UNHEALTHY_THRESHOLD), 3),
    }]
}
