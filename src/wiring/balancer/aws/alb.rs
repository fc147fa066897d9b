//! AWS Application Load Balancer.

use super::{ATTRIBUTES, NODE_TARGETS, health_check, keep_connections, use_pod_targets};
use crate::config::route::GRPC_READY;
use crate::wiring::Result;
use crate::wiring::balancer::configure::Annotate;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::verify::{Cadence, lists, passing_codes};
use crate::wiring::balancer::{
    Backend, PATH, Pace, has_annotation_under, ingress_class, ingresses,
};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, Object};
use crate::wiring::objects::report::{Field, Report};

/// AWS's example of a hook sleeps for 180 s. The controller's users find that 25 s to 70 s will do.
pub const PACE: Pace = Pace { delay: 60, timeout: 180 };
pub const PREFIX: &str = "alb.ingress.kubernetes.io/";
const VERSION: &str = "backend-protocol-version";
/// The gRPC statuses with which the sidecar passes and fails.
const GRPC_OK: u64 = 0;
const GRPC_UNAVAILABLE: u64 = 14;
const CHECK: CheckFields = CheckFields {
    parent: &ANNOTATIONS,
    prefix: PREFIX,
    port: &["healthcheck-port"],
    others: &[
        "healthcheck-protocol",
        "healthcheck-path",
        "success-codes",
        "healthcheck-interval-seconds",
        "healthcheck-timeout-seconds",
    ],
};

/// The Service's annotation wins over the Ingress's.
fn setting<'a>(service: &'a Object<'a>, ingress: &'a Object<'a>, key: &str) -> Field<'a> {
    let key = format!("{PREFIX}{key}");
    Field::of(if service.annotation(&key).is_some() { service } else { ingress }).annotation(&key)
}

fn is_alb(ingress: &Object) -> bool {
    ingress_class(ingress) == Some("alb") || has_annotation_under(ingress, PREFIX)
}

/// The settings go on the Service, which leaves the Ingress's other backends alone.
pub fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let mut fronts = ingresses(pod.catalog, service);
    fronts.retain(|ingress| is_alb(ingress));
    if fronts.is_empty() {
        fronts.push(service);
    }
    let values = |key: &str| -> Vec<_> {
        fronts.iter().map(|front| setting(service, front, key).node.as_text()).collect()
    };
    let first = |key: &str| values(key).into_iter().flatten().next();
    let is_grpc = values(VERSION).contains(&Some("GRPC"));
    if is_grpc && values(VERSION).iter().any(|version| *version != Some("GRPC")) {
        return Err(service.refusal(
            "one Ingress checks it over gRPC and another over HTTP, and a Service holds one check; give each its own Service",
        ));
    }
    use_pod_targets(service, &format!("{PREFIX}target-type"), first("target-type"), plan)?;
    let mut annotations = Annotate::new(CHECK.edit(pod, service, plan), PREFIX);
    annotations.set("target-type", "ip");
    annotations.set("healthcheck-protocol", "HTTP");
    annotations.set("healthcheck-port", pod.port);
    annotations.set("healthcheck-path", if is_grpc { GRPC_READY } else { PATH });
    annotations.set("success-codes", if is_grpc { GRPC_OK } else { 200 });
    annotations.timing(
        pod,
        ["healthcheck-interval-seconds", "healthcheck-timeout-seconds"],
        |key| first(key)?.parse().ok(),
    );
    // A list on the Service would hide the Ingress's. Without one, AWS's default of 300 s applies.
    if annotations.get(ATTRIBUTES).is_some() || first(ATTRIBUTES).is_none() {
        keep_connections(pod, PACE, &mut annotations);
    }
    Ok(())
}

pub fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    let on_service = CHECK.restore(pod, service, plan);
    Ok(CHECK.restore_all(pod, &ingresses(pod.catalog, service), plan) || on_service)
}

pub fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<Cadence<'a>> {
    let mut fronts = ingresses(pod.catalog, service);
    fronts.retain(|ingress| is_alb(ingress));
    if fronts.is_empty() && service.annotation(&format!("{PREFIX}healthcheck-port")).is_some() {
        fronts.push(service);
    }
    fronts.into_iter().filter_map(|front| lint_target_group(pod, service, front, report)).collect()
}

fn lint_target_group<'a>(
    pod: &Backend,
    service: &'a Object<'a>,
    front: &'a Object<'a>,
    report: &mut Report,
) -> Option<Cadence<'a>> {
    let setting = |key: &str| setting(service, front, key);
    let protocol = setting("backend-protocol").node.as_text().unwrap_or("HTTP");
    let (check, codes) = (health_check(service, setting, protocol), setting("success-codes"));
    if setting(VERSION).node.as_text() == Some("GRPC") {
        check.verify_target(pod, report).then_some(())?;
        verify_grpc(&check.path, &codes, report);
    } else {
        check.verify(pod, report).then_some(())?;
        passing_codes(&codes, report);
    }
    let targets = setting("target-type");
    if targets.node.as_text() != Some("ip") {
        report.mistake(&targets, NODE_TARGETS, "set it to ip");
    }
    Some(Cadence::of([
        (setting("healthcheck-interval-seconds"), 15),
        (setting("healthcheck-timeout-seconds"), 5),
        (setting("unhealthy-threshold-count"), 2),
    ]))
}

fn verify_grpc(path: &Field, codes: &Field, report: &mut Report) {
    if path.node.as_text() != Some(GRPC_READY) {
        report.mistake(
            path,
            "an ALB reads only a gRPC call's status, and this method's does not follow the pod's readiness",
            format!("use {GRPC_READY}"),
        );
    }
    if !codes
        .node
        .as_text()
        .is_some_and(|codes| lists(codes, GRPC_OK) && !lists(codes, GRPC_UNAVAILABLE))
    {
        report.mistake(
            codes,
            format!("the sidecar passes with gRPC status {GRPC_OK} and fails with {GRPC_UNAVAILABLE}, and these codes do not tell them apart"),
            format!("set it to \"{GRPC_OK}\""),
        );
    }
}
