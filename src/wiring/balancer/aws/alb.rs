//! AWS Application Load Balancer, which is set up by annotations on an Ingress or on its Services.

use super::target_group::{
    self, ATTRIBUTES, CHECK_PATH, CHECK_PORT, CHECK_PROTOCOL, NODES_HAVE_NO_SIDECAR, POD_TARGETS,
};
use crate::config::route::GRPC_READY;
use crate::wiring::Result;
use crate::wiring::balancer::annotations::AnnotationEditor;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::check_defaults::PATH;
use crate::wiring::balancer::number_list;
use crate::wiring::balancer::pace::Pace;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::routing::{ingress_class, ingresses_to};
use crate::wiring::balancer::verify::{CheckTiming, Setting, verify_passing_codes};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::key;

/// AWS's example of a hook sleeps for 180 s. The controller's users find that 25 s to 70 s will do.
pub(crate) const PACE: Pace = Pace { delay: 60, timeout: 180 };

/// What the name of each annotation below starts with.
pub(crate) const PREFIX: &str = "alb.ingress.kubernetes.io/";
const TARGET_TYPE: &str = "target-type";
const BACKEND_PROTOCOL: &str = "backend-protocol";
/// With the value `GRPC`, the health check is a gRPC call too.
const PROTOCOL_VERSION: &str = "backend-protocol-version";
const SUCCESS_CODES: &str = "success-codes";
const INTERVAL: &str = "healthcheck-interval-seconds";
const TIMEOUT: &str = "healthcheck-timeout-seconds";
const UNHEALTHY_THRESHOLD: &str = "unhealthy-threshold-count";

/// The gRPC statuses with which the sidecar passes and fails.
const GRPC_OK: u64 = 0;
const GRPC_UNAVAILABLE: u64 = 14;

/// The annotations that `uninject` puts back.
const CHECK: CheckFields = CheckFields {
    parent: &[key::METADATA, key::ANNOTATIONS],
    prefix: PREFIX,
    port: &[CHECK_PORT],
    others: &[CHECK_PROTOCOL, CHECK_PATH, SUCCESS_CODES, INTERVAL, TIMEOUT],
};

/// The annotation that applies to a Service behind an Ingress. The Service's wins over the Ingress's.
fn setting<'a>(service: &'a Object<'a>, ingress: &'a Object<'a>, name: &str) -> Field<'a> {
    let name = format!("{PREFIX}{name}");
    let owner = if service.annotation(&name).is_some() { service } else { ingress };
    Field::of(owner).annotation(&name)
}

/// The Ingresses that route to a Service through an ALB.
fn alb_ingresses<'a>(pod: &Backend<'a>, service: &Object) -> Vec<&'a Object<'a>> {
    let mut ingresses = ingresses_to(pod.catalog, service);
    ingresses.retain(|ingress| {
        ingress_class(ingress) == Some("alb") || ingress.has_annotation_under(PREFIX)
    });
    ingresses
}

/// Has the ALB send to the Service's pods and check their sidecars. The annotations go on the
/// Service, which leaves the Ingress's other backends alone.
pub(crate) fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let mut ingresses = alb_ingresses(pod, service);
    if ingresses.is_empty() {
        // The Service stands in for an Ingress that is not in the input, so its own settings apply.
        ingresses.push(service);
    }
    let first_value =
        |name: &str| ingresses.iter().find_map(|ingress| setting(service, ingress, name).text());
    let uses_grpc =
        |ingress: &&Object| setting(service, ingress, PROTOCOL_VERSION).text() == Some("GRPC");
    let is_grpc = ingresses.iter().any(uses_grpc);
    if is_grpc && !ingresses.iter().all(uses_grpc) {
        return Err(service.refusal(
            "one Ingress checks it over gRPC and another over HTTP, and a Service holds one check; give each its own Service",
        ));
    }
    let targets = first_value(TARGET_TYPE);
    target_group::require_pod_targets(service, &format!("{PREFIX}{TARGET_TYPE}"), targets, plan)?;
    let mut annotations = AnnotationEditor::new(CHECK.edit(pod, service, plan), PREFIX);
    annotations.set(TARGET_TYPE, POD_TARGETS);
    annotations.set(CHECK_PROTOCOL, "HTTP");
    annotations.set(CHECK_PORT, pod.port);
    annotations.set(CHECK_PATH, if is_grpc { GRPC_READY } else { PATH });
    annotations.set(SUCCESS_CODES, if is_grpc { GRPC_OK } else { 200 });
    annotations.set_timing(pod, INTERVAL, TIMEOUT, |name| first_value(name)?.parse().ok());
    // New attributes on the Service would hide the Ingress's, so those are left as they are.
    let only_ingress_has_attributes =
        annotations.get(ATTRIBUTES).is_none() && first_value(ATTRIBUTES).is_some();
    if !only_ingress_has_attributes {
        target_group::keep_connections(pod, PACE, &mut annotations);
    }
    Ok(())
}

/// Puts the user's own check back, on the Service and on its Ingresses. Returns whether any of
/// them went to the sidecar.
pub(crate) fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    let on_service = CHECK.restore(pod, service, plan);
    let on_ingress = CHECK.restore_all(pod, &ingresses_to(pod.catalog, service), plan);
    Ok(on_service || on_ingress)
}

/// Reports the mistakes in a Service's ALBs. Returns the timing of each check of the sidecar.
pub(crate) fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<CheckTiming<'a>> {
    let mut ingresses = alb_ingresses(pod, service);
    if ingresses.is_empty() && service.annotation(&format!("{PREFIX}{CHECK_PORT}")).is_some() {
        // The Service stands in for an Ingress that is not in the input.
        ingresses.push(service);
    }
    ingresses
        .into_iter()
        .filter_map(|ingress| lint_target_group(pod, service, ingress, report))
        .collect()
}

/// Reports the mistakes in the target group that one Ingress has for the Service.
fn lint_target_group<'a>(
    pod: &Backend,
    service: &'a Object<'a>,
    ingress: &'a Object<'a>,
    report: &mut Report,
) -> Option<CheckTiming<'a>> {
    let setting = |name: &str| setting(service, ingress, name);
    let backend_protocol = setting(BACKEND_PROTOCOL).text().unwrap_or("HTTP");
    let check = target_group::health_check(service, setting, backend_protocol);
    if setting(PROTOCOL_VERSION).text() == Some("GRPC") {
        if !check.verify_protocol_and_port(pod, report) {
            return None;
        }
        verify_grpc(&check.path, &setting(SUCCESS_CODES), report);
    } else {
        if !check.verify(pod, report) {
            return None;
        }
        verify_passing_codes(&setting(SUCCESS_CODES), report);
    }
    let targets = setting(TARGET_TYPE);
    if targets.text() != Some(POD_TARGETS) {
        report.mistake(&targets, NODES_HAVE_NO_SIDECAR, "set it to ip");
    }
    Some(CheckTiming {
        interval: Setting::number(setting(INTERVAL), 15),
        timeout: Some(Setting::number(setting(TIMEOUT), 5)),
        threshold: Setting::number(setting(UNHEALTHY_THRESHOLD), 2),
    })
}

/// Reports a gRPC check whose method or passing statuses would not follow the pod's readiness.
fn verify_grpc(path: &Field, codes: &Field, report: &mut Report) {
    if path.text() != Some(GRPC_READY) {
        report.mistake(
            path,
            "an ALB reads only a gRPC call's status, and this method's does not follow the pod's readiness",
            format!("use {GRPC_READY}"),
        );
    }
    let passing = codes.text().unwrap_or_default();
    if !number_list::contains(passing, GRPC_OK) || number_list::contains(passing, GRPC_UNAVAILABLE)
    {
        report.mistake(
            codes,
            format!("the sidecar passes with gRPC status {GRPC_OK} and fails with {GRPC_UNAVAILABLE}, and these codes do not tell them apart"),
            format!("set it to \"{GRPC_OK}\""),
        );
    }
}
