//! Azure Load Balancer.

use crate::wiring::Result;
use crate::wiring::balancer::pace::has_local_traffic;
use crate::wiring::balancer::verify::{Cadence, HealthCheck};
use crate::wiring::balancer::{Backend, Pace, has_annotation_under, is_load_balancer, replaced};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::{Field, Report};
use crate::yaml::Node;

/// Two probes, 5 s apart, take a node out, and the first may be 5 s away.
pub const PACE: Pace = Pace { delay: 15, timeout: 30 };
const POLICY: &str = "externalTrafficPolicy";
const LB: &str = "service.beta.kubernetes.io/azure-load-balancer-";
const LB_PORT: &str = "service.beta.kubernetes.io/port_";

/// The annotations that replace the probe's port, each with its value.
fn port_overrides<'a>(service: &Object<'a>) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
    service
        .annotations()
        .entries()
        .filter(|(key, _)| key.starts_with(LB_PORT) && key.ends_with("_health-probe_port"))
}

/// It probes nodes, so it cannot call a sidecar. With `Local`, a node answers for its ready pods.
pub fn configure(_: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    if let Some((key, _)) = port_overrides(service).next() {
        return Err(service.refusal(format_args!(
            "{key} keeps the balancer from following the pods' readiness; remove it"
        )));
    }
    if !has_local_traffic(service) {
        plan.warnings.push(format!("{service} now has externalTrafficPolicy: Local, so only nodes with a ready pod get its traffic"));
        let edited = plan.changes.edit(service);
        replaced::note(edited, POLICY, service.spec().at(&[POLICY]).clone());
        edited.entry(&["spec"]).set(POLICY, "Local");
    }
    Ok(())
}

pub fn restore(_: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    if has_local_traffic(service) {
        let edited = plan.changes.edit(service);
        match replaced::take_note(edited, POLICY) {
            Some(old) if old.is_null() => _ = edited.entry(&["spec"]).remove(POLICY),
            Some(old) => edited.entry(&["spec"]).set(POLICY, old),
            None => {}
        }
    }
    Ok(has_local_traffic(service))
}

pub fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<Cadence<'a>> {
    if !is_load_balancer(service) {
        return Vec::new();
    }
    let own = Field::of(service);
    let fix = "remove it, and use externalTrafficPolicy: Local";
    let service_wide = own.annotation(&format!("{LB}health-probe-port"));
    if !service_wide.node.is_null() {
        report.mistake(&service_wide, "Azure has no such annotation, and ignores it", fix);
    }
    let ports = own.at(&["spec", "ports"]);
    let has_host_port = pod
        .sidecar
        .at(&["ports"])
        .items()
        .iter()
        .any(|port| port.at(&["hostPort"]).as_count() == Some(pod.port));
    let is_on_node = has_host_port
        || pod.workload.has_host_network()
        || ports.node.items().iter().any(|port| port.at(&["port"]).as_count() == Some(pod.port));
    for (key, _) in
        port_overrides(service).filter(|(_, port)| port.as_text() == Some(&pod.port.to_string()))
    {
        if !is_on_node {
            report.mistake(&own.annotation(key), "Azure probes that port on the nodes, where no sidecar listens, and drops all new traffic", fix);
            continue;
        }
        overriding_check(pod, service, key).verify(pod, report);
    }
    if !has_annotation_under(service, LB) && !has_annotation_under(service, LB_PORT) {
        return Vec::new();
    }
    for port in ports.items().filter(|port| {
        pod.is_probe_port(port.node.get("targetPort").unwrap_or(port.node.at(&["port"])))
    }) {
        let key = format!("{LB_PORT}{}_no_lb_rule", port.node.text("port").unwrap_or_default());
        if service.annotation(&key) != Some("true") {
            report.mistake(
                &port,
                "the balancer publishes the probe port, with its metrics",
                format!("set {key} to \"true\""),
            );
        }
    }
    let setting = |key: &str| own.annotation(&format!("{LB}health-probe-{key}"));
    let (interval, count) = ((setting("interval"), 5), (setting("num-of-probe"), 2));
    let cadence = Cadence { timeout: None, ..Cadence::of([interval.clone(), interval, count]) };
    Vec::from_iter(has_local_traffic(service).then_some(cadence))
}

/// The probe of the one Service port whose annotation `key` sends it to the sidecar.
fn overriding_check<'a>(pod: &Backend, service: &'a Object<'a>, key: &str) -> HealthCheck<'a> {
    let own = Field::of(service);
    let per_port = |name| own.annotation(&format!("{}{name}", key.trim_end_matches("port")));
    let setting = |name| {
        let service_wide = own.annotation(&format!("{LB}health-probe-{name}"));
        let is_inherited = per_port(name).node.is_null() && !service_wide.node.is_null();
        if is_inherited { service_wide } else { per_port(name) }
    };
    let is_probed = |port: &Field| {
        key.starts_with(&format!("{LB_PORT}{}_", port.node.text("port").unwrap_or_default()))
    };
    // The port's `appProtocol` wins over the Service-wide annotation, but not over the port's own.
    let of_port = own.at(&["spec", "ports"]).items().find(is_probed);
    let protocol = of_port
        .map(|port| port.at(&["appProtocol"]))
        .filter(|field| !field.node.is_null() && per_port("protocol").node.is_null())
        .unwrap_or_else(|| setting("protocol"));
    let name = protocol.node.as_text().unwrap_or("TCP");
    HealthCheck {
        protocol: (protocol, name),
        port: (own.annotation(key), Some(pod.port)),
        path: setting("request-path"),
    }
}
