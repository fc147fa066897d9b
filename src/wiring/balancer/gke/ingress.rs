//! GKE Ingress, whose check is set by a BackendConfig.

use super::service::{
    BACKEND_CONFIG, NEG, backend_config_key, backend_configs, has_neg, json, ports_in_use, protocol,
};
use super::{cadence, fill_draining, fill_timing, lint_draining};
use crate::wiring::Result;
use crate::wiring::balancer::Backend;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::verify::{Cadence, HealthCheck};
use crate::wiring::balancer::{PATH, aws, azure, has_annotation_under, ingress_class};
use crate::wiring::objects::catalog::selects;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, Object};
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::report::{Field, Report};
use crate::wiring::objects::workload::{
    container_declaring, handler_host, http_path, resolve_port,
};
use crate::yaml::{Node, node};

const UNATTACHED: &str =
    "with no BackendConfig, GKE checks / on the app, and ignores the rules and drains";
const CHECK: CheckFields = CheckFields {
    parent: &["spec", "healthCheck"],
    prefix: "",
    port: &["port"],
    others: &["type", "requestPath"],
};

pub fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let key = backend_config_key(service);
    let read = |key| {
        json(service, key)
            .ok_or_else(|| service.refusal(format_args!("{key} is not a JSON object")))
    };
    let (mut neg, mut attached) = (read(NEG)?, read(key)?);
    match neg.at(&["ingress"]).as_flag() {
        Some(true) => {}
        Some(false) => return Err(service.refusal(format_args!(
            "{NEG} turns off NEGs, and without them GKE checks nodes, not pods; set ingress to true"
        ))),
        None => {
            plan.warnings.push(format!(
                "{service} now asks for a NEG; if it is live without one, GKE replaces its backend, and requests fail until the new one is healthy"
            ));
            neg.set("ingress", true);
            plan.changes.edit(service).entry(&ANNOTATIONS).set(NEG, neg.to_json().to_string());
        }
    }
    let (stem, ingresses) = (pod.workload.stem(), pod.catalog.naming("Ingress", service));
    if backend_configs(service, &attached, &ingresses).contains(&None) {
        attached.set("default", &*stem);
        plan.changes.edit(service).entry(&ANNOTATIONS).set(key, attached.to_json().to_string());
    }
    for name in backend_configs(service, &attached, &ingresses).into_iter().flatten() {
        let fill = |object: &mut Node| {
            let check = object.entry(CHECK.parent);
            check.set("type", "HTTP");
            check.set("port", pod.port);
            check.set("requestPath", PATH);
            fill_timing(pod, check);
            fill_draining(object.entry(&["spec"]));
        };
        match pod.catalog.find("BackendConfig", service.namespace, name) {
            Some(existing) => {
                refuse_shared(pod, existing)?;
                fill(CHECK.edit(pod, existing, plan));
            }
            None if name == stem => {
                let mut body = Node::NULL;
                fill(&mut body);
                let made = Made {
                    version: "cloud.google.com/v1",
                    kind: "BackendConfig",
                    namespace: service.namespace,
                    name,
                    body,
                };
                pod.workload.provide(made, pod.catalog, &mut plan.changes)?;
            }
            None => {
                return Err(service.refusal(format_args!(
                    "its BackendConfig {name} has to get the health check; add it to the input"
                )));
            }
        }
    }
    Ok(())
}

fn refuse_shared(pod: &Backend, config: &Object) -> Result<()> {
    let uses_it = |other: &&Object| {
        other.namespace == config.namespace
            && !selects(other, &pod.workload)
            && json(other, backend_config_key(other)).is_some_and(|attached| {
                backend_configs(other, &attached, &[]).contains(&Some(config.name))
            })
    };
    pod.catalog.mentioning(config).into_iter().find(uses_it).map_or(Ok(()), |other| {
        Err(config.refusal(format_args!("{other} uses it too, and its pods would fail the sidecar's check; give each Service its own")))
    })
}

/// GKE keeps the old value of a field that is dropped, so the app's check is spelt out in full.
pub fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    let attached = json(service, backend_config_key(service)).filter(|names| !names.is_empty());
    let Some(attached) = attached else { return Ok(false) };
    let mut was_found = false;
    for (port, name) in ports_in_use(service, &attached, &pod.catalog.naming("Ingress", service)) {
        let Some(name) = name else { continue };
        match pod.catalog.find("BackendConfig", service.namespace, name) {
            Some(config) if CHECK.restore(pod, config, plan) => {
                let number = pod.port_behind(port).ok_or_else(|| {
                    service.refusal("its targetPort is none of the pod's, so GKE's check has no port to go back to")
                })?;
                let check = plan.changes.edit(config).entry(CHECK.parent);
                let inferred = node!({"type": (protocol(service)), "port": number, "requestPath": (inferred_path(pod, number))});
                for (key, value) in inferred.entries() {
                    if check.get(key).is_none() {
                        check.set(key, value);
                    }
                }
                was_found = true;
            }
            None if name == pod.workload.stem() => {
                return Err(service.refusal(format_args!(
                    "its BackendConfig {name} checks the sidecar, and has to go back to the app; add it to the input"
                )));
            }
            _ => {}
        }
    }
    Ok(was_found)
}

/// The path that GKE checks by itself: that of a readiness probe of this port, or else `/`.
fn inferred_path(pod: &Backend, port: u64) -> String {
    let of_probe = || {
        let container = container_declaring(pod.workload.containers(), port)?;
        let get = container.at(&["readinessProbe", "httpGet"]);
        let mut headers = get.at(&["httpHeaders"]).items().iter();
        let is_copied = resolve_port(get.at(&["port"]), container) == Some(port)
            && handler_host(get).is_none()
            && headers.all(|header| header.text("name") == Some("Host"));
        is_copied.then(|| http_path(get))
    };
    of_probe().unwrap_or_else(|| "/".into())
}

pub fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<Cadence<'a>> {
    let key = backend_config_key(service);
    let field = Field::of(service).annotation(key);
    let all = pod.catalog.naming("Ingress", service);
    let is_gke = |ingress: &&Object| match ingress_class(ingress) {
        Some(class) => class == "gce" || class == "gce-internal",
        None => {
            let marks = [
                "networking.gke.io/",
                "ingress.gcp.kubernetes.io/",
                "kubernetes.io/ingress.global-static-ip-name",
            ];
            has_neg(service)
                || !field.node.is_null()
                || pod.catalog.has_any("BackendConfig")
                || marks.iter().any(|mark| has_annotation_under(ingress, mark))
        }
    };
    let ingresses: Vec<_> = all.iter().copied().filter(is_gke).collect();
    if ingresses.is_empty() && (field.node.is_null() || !all.is_empty()) {
        lint_unattached(pod, service, &all, report);
        return Vec::new();
    }
    let Some(attached) = json(service, key) else {
        report.mistake(
            &field,
            "it is not a JSON object, so GKE attaches no BackendConfig",
            "write {\"default\": \"NAME\"}",
        );
        return Vec::new();
    };
    let mut checks = Vec::new();
    for name in backend_configs(service, &attached, &ingresses) {
        match name.map(|name| (name, pod.catalog.find("BackendConfig", service.namespace, name))) {
            Some((_, Some(config))) => checks.extend(lint_backend_config(pod, service, config, report)),
            Some((name, None)) => report.mistake(
                &field,
                format!("the BackendConfig {name} is not in the input, and without it the check does not go to the sidecar"),
                "correct the name, or give lint the file that has it",
            ),
            None if ingresses.is_empty() => {}
            None => report.mistake(&field, UNATTACHED, "run inject with --balancer gke"),
        }
    }
    if !checks.is_empty() && !has_neg(service) {
        report.mistake(
            &Field::of(service).annotation(NEG),
            format!(
                "without a NEG, GKE checks port {} on the nodes, where no sidecar listens",
                pod.port
            ),
            "set it to '{\"ingress\": true}'",
        );
    }
    checks
}

/// For a Service that no Ingress shows to be behind GKE's.
fn lint_unattached(pod: &Backend, service: &Object, ingresses: &[&Object], report: &mut Report) {
    let field = Field::of(service).annotation(BACKEND_CONFIG[0]);
    let is_elsewhere = |object: &Object| {
        [aws::alb::PREFIX, azure::agic::PREFIX]
            .iter()
            .any(|prefix| has_annotation_under(object, prefix))
    };
    let may_be_gke = |ingress: &&&Object| {
        ingress_class(ingress).is_none() && !is_elsewhere(ingress) && !is_elsewhere(service)
    };
    let own = pod.workload.stem();
    if has_neg(service)
        && ingresses.is_empty()
        && pod.catalog.find("BackendConfig", service.namespace, &own).is_some()
    {
        report.mistake(&field, UNATTACHED, format!("set it to '{{\"default\": \"{own}\"}}'"));
    } else if let Some(ingress) = ingresses.iter().find(may_be_gke) {
        report.note(
            &field,
            format!("if {ingress}, which names no class, runs on GKE: {UNATTACHED}"),
            "run inject with --balancer gke, or name the class",
        );
    }
}

fn lint_backend_config<'a>(
    pod: &Backend,
    service: &Object,
    config: &'a Object<'a>,
    report: &mut Report,
) -> Option<Cadence<'a>> {
    let check = Field::of(config).at(&["spec", "healthCheck"]);
    let cadence = cadence(&check, 15, report);
    let check = HealthCheck {
        protocol: (check.at(&["type"]), check.node.text("type").unwrap_or(protocol(service))),
        port: (check.at(&["port"]), check.node.at(&["port"]).as_count()),
        path: check.at(&["requestPath"]),
    };
    check.verify(pod, report).then(|| {
        lint_draining(&Field::of(config).at(&["spec"]), report);
        cadence
    })
}
