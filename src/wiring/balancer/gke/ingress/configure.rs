//! Points a GKE Ingress's check at the sidecar, and back at the app.

use super::service::{
    Attachments, HEALTH_CHECK, NEG, NEG_FOR_INGRESS, backend_protocol, json_annotation,
    ports_in_use, set_json_annotation,
};
use crate::rules::verdict::Probe;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::check_defaults::PATH;
use crate::wiring::balancer::gke::backend_service::{self, PORT, PROTOCOL, REQUEST_PATH};
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::references::selects;
use crate::wiring::objects::views::key;
use crate::wiring::{Refusal, Result};
use crate::yaml::Node;

/// The fields of a BackendConfig that `uninject` puts back.
const CHECK: CheckFields = CheckFields {
    parent: &HEALTH_CHECK,
    prefix: "",
    port: &[PORT],
    others: &[PROTOCOL, REQUEST_PATH],
};

/// Has GKE send to the Service's pods, and gives each port in use a BackendConfig that checks the sidecar.
pub(crate) fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    // Another workload behind the same Service may have attached a BackendConfig in this run.
    let current = plan.changes.current(service).clone();
    let service = &service.holding(&current);
    let neg = json_annotation(service, NEG).ok_or_else(|| not_json(service, NEG))?;
    let mut attachments = Attachments::of(service)
        .ok_or_else(|| not_json(service, Attachments::annotation_name(service)))?;
    ask_for_neg(service, neg, plan)?;
    let ingresses = pod.catalog.naming("Ingress", service);
    if attachments.names_in_use(pod.catalog, service, &ingresses).contains(&None) {
        attachments.attach_default(&pod.workload.stem(), service, plan.changes.edit(service));
    }
    for name in attachments.names_in_use(pod.catalog, service, &ingresses).into_iter().flatten() {
        edit_or_add_backend_config(name, pod, service, plan)?;
    }
    Ok(())
}

fn not_json(service: &Object, annotation: &str) -> Refusal {
    service.refusal(format_args!("{annotation} is not a JSON object"))
}

/// Turns the Service's network endpoint group on. `neg` is the content of its annotation.
fn ask_for_neg(service: &Object, mut neg: Node, plan: &mut Plan) -> Result<()> {
    match neg.at(&[NEG_FOR_INGRESS]).as_flag() {
        Some(true) => Ok(()),
        Some(false) => Err(service.refusal(format_args!(
            "{NEG} turns off NEGs, and without them GKE checks nodes, not pods; set ingress to true"
        ))),
        None => {
            plan.warnings.push(format!(
                "{service} now asks for a NEG; if it is live without one, GKE replaces its backend, and requests fail until the new one is healthy"
            ));
            neg.set(NEG_FOR_INGRESS, true);
            set_json_annotation(plan.changes.edit(service), NEG, &neg);
            Ok(())
        }
    }
}

/// Points the BackendConfig of this name at the sidecar. Only the workload's own can be made anew.
fn edit_or_add_backend_config(
    name: &str,
    pod: &Backend,
    service: &Object,
    plan: &mut Plan,
) -> Result<()> {
    if let Some(existing) = pod.catalog.find("BackendConfig", service.namespace, name) {
        // An earlier run may have shared it between Services, whose pods all pass its check.
        let check_moves = !CHECK.call_the_sidecar(pod, existing.node);
        if check_moves && plan.is_first_visit(existing, Some(&pod.workload)) {
            refuse_shared(pod, existing)?;
        }
        set_check_and_draining(pod, CHECK.edit(pod, existing, plan));
        return Ok(());
    }
    if let Some(added) = plan.changes.edit_added("BackendConfig", service.namespace, name) {
        set_check_and_draining(pod, added);
        return Ok(());
    }
    if name != pod.workload.stem() {
        return Err(service.refusal(format_args!(
            "its BackendConfig {name} has to get the health check; add it to the input"
        )));
    }
    let mut body = Node::NULL;
    set_check_and_draining(pod, &mut body);
    let made = Made {
        version: "cloud.google.com/v1",
        kind: "BackendConfig",
        namespace: service.namespace,
        name,
        body,
    };
    pod.workload.provide(made, pod.catalog, &mut plan.changes)
}

fn set_check_and_draining(pod: &Backend, backend_config: &mut Node) {
    let check = backend_config.entry(&HEALTH_CHECK);
    check.set(PROTOCOL, "HTTP");
    check.set(PORT, pod.port);
    check.set(REQUEST_PATH, PATH);
    backend_service::set_timing(pod, check);
    backend_service::set_draining(backend_config.entry(&[key::SPEC]));
}

/// Refuses a BackendConfig that a Service of other pods uses too.
fn refuse_shared(pod: &Backend, config: &Object) -> Result<()> {
    for other in pod.catalog.services_mentioning(config) {
        let is_attached = Attachments::of(other).is_some_and(|attachments| {
            attachments.names_in_use(pod.catalog, other, &[]).contains(&Some(config.name))
        });
        if is_attached && other.namespace == config.namespace && !selects(other, &pod.workload) {
            return Err(config.refusal(format_args!(
                "{other} uses it too, and its pods would fail the sidecar's check; give each Service its own"
            )));
        }
    }
    Ok(())
}

/// Points the Service's BackendConfigs back at the app. Returns whether any checked the sidecar.
pub(crate) fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    let Some(attachments) = Attachments::of(service).filter(|attachments| !attachments.is_empty())
    else {
        return Ok(false);
    };
    let mut any_checked_the_sidecar = false;
    for port in ports_in_use(pod.catalog, service, &pod.catalog.naming("Ingress", service)) {
        let Some(name) = attachments.name_for(port) else { continue };
        let Some(config) = pod.catalog.find("BackendConfig", service.namespace, name) else {
            if name == pod.workload.stem() {
                return Err(service.refusal(format_args!(
                    "its BackendConfig {name} checks the sidecar, and has to go back to the app; add it to the input"
                )));
            }
            continue;
        };
        if CHECK.restore(pod, config, plan) {
            let app_port = pod.port_behind(port).ok_or_else(|| {
                service.refusal(
                    "its targetPort is none of the pod's, so GKE's check has no port to go back to",
                )
            })?;
            spell_out_defaults(
                pod,
                service,
                app_port,
                plan.changes.edit(config).entry(&HEALTH_CHECK),
            );
            any_checked_the_sidecar = true;
        }
    }
    Ok(any_checked_the_sidecar)
}

/// Fills each missing field of a check with what GKE would have chosen by itself.
/// GKE keeps the old value of a field that is merely dropped, which would be the sidecar's.
fn spell_out_defaults(pod: &Backend, service: &Object, app_port: u64, check: &mut Node) {
    let path = readiness_path(pod, app_port).unwrap_or("/".into());
    let defaults: [(_, Node); 3] = [
        (PROTOCOL, backend_protocol(service).into()),
        (PORT, app_port.into()),
        (REQUEST_PATH, path.into()),
    ];
    for (name, value) in defaults {
        if check.get(name).is_none() {
            check.set(name, value);
        }
    }
}

/// The path of the readiness probe of this port, if that probe is simple enough for GKE to copy.
fn readiness_path(pod: &Backend, port: u64) -> Option<String> {
    let container = pod.workload.pod_spec().container_declaring(port)?;
    let get = container.probe(Probe::Ready).http_get()?;
    let is_copied = container.resolve_port(get.port()) == Some(port)
        && get.host().is_none()
        && get.headers().iter().all(|header| header.name() == "Host");
    is_copied.then(|| get.path())
}
