//! AWS Network Load Balancer.

use super::{ATTRIBUTES, NODE_TARGETS, health_check, keep_connections, use_pod_targets};
use crate::wiring::Result;
use crate::wiring::balancer::configure::{Annotate, THRESHOLD};
use crate::wiring::balancer::pace::has_local_traffic;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::verify::{Cadence, passing_codes};
use crate::wiring::balancer::{Backend, PATH, Pace, is_load_balancer};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, Object};
use crate::wiring::objects::report::{Field, Report};

/// Users have measured new connections for up to two minutes after a target's removal.
pub const PACE: Pace = Pace { delay: 120, timeout: 240 };
const PREFIX: &str = "service.beta.kubernetes.io/aws-load-balancer-";
const TERMINATION: &str = "target_health_state.unhealthy.connection_termination.enabled";
const CHECK: CheckFields = CheckFields {
    parent: &ANNOTATIONS,
    prefix: PREFIX,
    port: &["healthcheck-port"],
    others: &[
        "healthcheck-protocol",
        "healthcheck-path",
        "healthcheck-success-codes",
        "healthcheck-interval",
        "healthcheck-timeout",
        "healthcheck-healthy-threshold",
        "healthcheck-unhealthy-threshold",
    ],
};

pub fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let setting = |key: &str| service.annotation(&format!("{PREFIX}{key}"));
    let has_class = service.spec().text("loadBalancerClass").is_some();
    if let Some(kind) =
        setting("type").filter(|kind| !has_class && !matches!(*kind, "external" | "nlb-ip"))
    {
        return Err(service.refusal(format_args!(
            "{PREFIX}type: {kind} leaves it to the legacy controller, which cannot check pods; recreate the Service with the value external"
        )));
    }
    let implied = setting("type").filter(|kind| *kind == "nlb-ip").map(|_| "ip");
    use_pod_targets(
        service,
        &format!("{PREFIX}nlb-target-type"),
        setting("nlb-target-type").or(implied),
        plan,
    )?;
    let needs_type = !has_class && setting("type").is_none();
    if needs_type {
        plan.warnings.push(format!(
            "{service} now goes to the AWS Load Balancer Controller, whose NLBs are internal unless {PREFIX}scheme says otherwise; a Service that already has a balancer must be recreated"
        ));
    }
    let mut annotations = Annotate::new(CHECK.edit(pod, service, plan), PREFIX);
    if needs_type {
        annotations.set("type", "external");
    }
    annotations.set("nlb-target-type", "ip");
    annotations.set("healthcheck-protocol", "http");
    annotations.set("healthcheck-port", pod.port);
    annotations.set("healthcheck-path", PATH);
    annotations.set("healthcheck-success-codes", 200);
    annotations.timing(pod, ["healthcheck-interval", "healthcheck-timeout"], |_| None);
    annotations.set_default("healthcheck-healthy-threshold", THRESHOLD);
    annotations.set_default("healthcheck-unhealthy-threshold", THRESHOLD);
    // Otherwise the first 503s of a drain would cut the connections that it waits for.
    let (on, off) = (format!("{TERMINATION}=true"), format!("{TERMINATION}=false"));
    if let Some(attributes) =
        annotations.get(ATTRIBUTES).filter(|attributes| attributes.contains(&on))
    {
        annotations.set(ATTRIBUTES, attributes.replace(&on, &off));
    }
    annotations.add(ATTRIBUTES, &off);
    annotations.add(ATTRIBUTES, "target_health_state.unhealthy.draining_interval_seconds=300");
    keep_connections(pod, PACE, &mut annotations);
    Ok(())
}

pub fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    Ok(CHECK.restore(pod, service, plan))
}

pub fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<Cadence<'a>> {
    let setting = |key: &str| Field::of(service).annotation(&format!("{PREFIX}{key}"));
    let (kind, targets) = (setting("type").node.as_text(), setting("nlb-target-type"));
    let has_class =
        service.spec().text("loadBalancerClass").is_some_and(|class| class.ends_with("/nlb"));
    let is_marked = ["type", "nlb-target-type", "scheme", ATTRIBUTES]
        .iter()
        .any(|key| !setting(key).node.is_null());
    if !is_load_balancer(service) || !(has_class || is_marked) {
        return Vec::new();
    }
    let has_pod_targets = targets.node.as_text() == Some("ip") || kind == Some("nlb-ip");
    let is_local = has_local_traffic(service);
    let check =
        health_check(service, setting, if is_local && !has_pod_targets { "http" } else { "tcp" });
    // With `Local` and the default check, kube-proxy answers from the pods' readiness.
    if is_local
        && !has_pod_targets
        && check.port.0.node.is_null()
        && check.protocol.0.node.is_null()
    {
        return Vec::new();
    }
    if !check.verify(pod, report) {
        return Vec::new();
    }
    passing_codes(&setting("healthcheck-success-codes"), report);
    if !has_pod_targets {
        report.mistake(&targets, NODE_TARGETS, "set it to ip");
    }
    let (attributes, off) = (setting(ATTRIBUTES), format!("{TERMINATION}=false"));
    if !attributes.node.as_text().is_some_and(|text| text.replace(' ', "").contains(&off)) {
        report.mistake(
            &attributes,
            "the NLB resets a pod's open connections as soon as it drains",
            format!("add {off}"),
        );
    }
    vec![Cadence::of([
        (setting("healthcheck-interval"), 10),
        (setting("healthcheck-timeout"), 10),
        (setting("healthcheck-unhealthy-threshold"), 3),
    ])]
}
