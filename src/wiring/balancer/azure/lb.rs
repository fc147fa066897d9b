//! Azure Load Balancer, which is set up by a Service of type LoadBalancer.
//!
//! It probes nodes, so it cannot call a sidecar. With `externalTrafficPolicy: Local`, each node
//! answers for its own ready pods, and so the balancer follows the sidecar's readiness.

use crate::wiring::Result;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::pace::Pace;
use crate::wiring::balancer::replaced;
use crate::wiring::balancer::verify::{CheckTiming, HealthCheck, Setting};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::field::{Field, Located};
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{ServicePort, key};

/// Two probes, 5 s apart, take a node out, and the first may be 5 s away.
pub(crate) const PACE: Pace = Pace { delay: 15, timeout: 30 };
/// What the annotations for the whole Service start with.
const SERVICE_PREFIX: &str = "service.beta.kubernetes.io/azure-load-balancer-";
/// What those for one of its ports start with, before that port's number.
const PORT_PREFIX: &str = "service.beta.kubernetes.io/port_";
const POLICY_PATH: [&str; 2] = [key::SPEC, key::EXTERNAL_TRAFFIC_POLICY];
const USE_LOCAL_POLICY: &str = "remove it, and use externalTrafficPolicy: Local";

/// The annotations that send one port's probe to another port, each with its value.
fn probe_port_overrides<'a>(
    service: &Object<'a>,
) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let annotations = service.metadata().annotations().iter();
    annotations
        .filter(|(name, _)| name.starts_with(PORT_PREFIX) && name.ends_with("_health-probe_port"))
}

/// What the annotations for one of the Service's ports start with, its number included.
fn prefix_for(port: ServicePort) -> String {
    format!("{PORT_PREFIX}{}_", port.port().text().unwrap_or_default())
}

/// The annotation with one setting for the probes of all of the Service's ports.
fn probe_setting<'a>(service: &'a Object<'a>, name: &str) -> Field<'a> {
    Field::of(service).annotation(&format!("{SERVICE_PREFIX}health-probe-{name}"))
}

fn ports_of<'a>(service: &'a Object<'a>) -> impl Iterator<Item = Located<'a, ServicePort<'a>>> {
    Field::of(service).at(&[key::SPEC, key::PORTS]).items_as()
}

/// Gives the Service the Local traffic policy, and records the one that it had.
pub(crate) fn configure(_: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    if let Some((annotation, _)) = probe_port_overrides(service).next() {
        return Err(service.refusal(format_args!(
            "{annotation} keeps the balancer from following the pods' readiness; remove it"
        )));
    }
    if !service.as_service().has_local_external_traffic() {
        plan.warnings.push(format!("{service} now has externalTrafficPolicy: Local, so only nodes with a ready pod get its traffic"));
        replaced::replace_field(plan.changes.edit(service), &POLICY_PATH, "Local");
    }
    Ok(())
}

/// Puts back the traffic policy that wiring recorded. Returns whether the Service's was Local.
pub(crate) fn restore(_: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    if !service.as_service().has_local_external_traffic() {
        return Ok(false);
    }
    replaced::restore_field(plan.changes.edit(service), &POLICY_PATH);
    Ok(true)
}

/// Reports the mistakes in a Service's Azure annotations. Returns the timing of its probe if that
/// follows the pods' readiness.
pub(crate) fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<CheckTiming<'a>> {
    let is_for_azure =
        service.has_annotation_under(SERVICE_PREFIX) || service.has_annotation_under(PORT_PREFIX);
    if !service.as_service().is_load_balancer() || !is_for_azure {
        return Vec::new();
    }
    let service_wide_port = probe_setting(service, "port");
    if service_wide_port.is_set() {
        report.mistake(
            &service_wide_port,
            "Azure has no such annotation, and ignores it",
            USE_LOCAL_POLICY,
        );
    }
    lint_probes_of_the_sidecar(pod, service, report);
    lint_published_probe_port(pod, service, report);
    if !service.as_service().has_local_external_traffic() {
        return Vec::new();
    }
    vec![CheckTiming {
        interval: Setting::number(probe_setting(service, "interval"), 5),
        timeout: None,
        threshold: Setting::number(probe_setting(service, "num-of-probe"), 2),
    }]
}

/// Checks each probe that an annotation sends to the number of the sidecar's port.
fn lint_probes_of_the_sidecar(pod: &Backend, service: &Object, report: &mut Report) {
    let nodes_reach_sidecar = pod
        .sidecar
        .ports()
        .iter()
        .any(|port| port.host_port() == Some(pod.port))
        || pod.workload.pod_spec().has_host_network()
        || service.as_service().ports().iter().any(|port| port.port().number() == Some(pod.port));
    for (annotation, port) in probe_port_overrides(service) {
        if port != pod.port.to_string() {
            continue;
        }
        if nodes_reach_sidecar {
            overridden_probe(pod, service, annotation).verify(pod, report);
        } else {
            report.mistake(
                &Field::of(service).annotation(annotation),
                "Azure probes that port on the nodes, where no sidecar listens, and drops all new traffic",
                USE_LOCAL_POLICY,
            );
        }
    }
}

/// Reads the probe of the one Service port whose `annotation` sends it to the sidecar.
fn overridden_probe<'a>(
    pod: &Backend,
    service: &'a Object<'a>,
    annotation: &str,
) -> HealthCheck<'a> {
    // The probe's other annotations have another word in place of `port` at the end.
    let stem = annotation.trim_end_matches("port");
    let for_this_port = |name| Field::of(service).annotation(&format!("{stem}{name}"));
    let port = ports_of(service).find(|port| annotation.starts_with(&prefix_for(port.view)));
    let app_protocol = port.map(|port| port.at(&[key::APP_PROTOCOL]));
    // A setting for this port wins. Without one, the first of the fallbacks that is set applies.
    let setting = |name, fallback: Option<Field<'a>>| {
        let candidates = [Some(for_this_port(name)), fallback, Some(probe_setting(service, name))];
        candidates.into_iter().flatten().find(Field::is_set).unwrap_or_else(|| for_this_port(name))
    };
    HealthCheck {
        protocol: Setting::text(setting("protocol", app_protocol), "TCP"),
        port: Setting { field: Field::of(service).annotation(annotation), value: Some(pod.port) },
        path: setting("request-path", None),
    }
}

/// Reports a Service port through which the balancer would let clients reach the probe port.
fn lint_published_probe_port(pod: &Backend, service: &Object, report: &mut Report) {
    for port in ports_of(service).filter(|port| pod.is_probe_port(port.view.target())) {
        let annotation = format!("{}no_lb_rule", prefix_for(port.view));
        if service.annotation(&annotation) != Some("true") {
            report.mistake(
                &port.field,
                "the balancer publishes the probe port, with its metrics",
                format!("set {annotation} to \"true\""),
            );
        }
    }
}
