//! Finds the mistakes in a Service's settings for a GKE Ingress.

use super::service::{Attachments, BACKEND_CONFIG, HEALTH_CHECK, NEG, backend_protocol, has_neg};
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::gke::backend_service::{self, PORT, PROTOCOL, REQUEST_PATH};
use crate::wiring::balancer::routing::ingress_class;
use crate::wiring::balancer::verify::{CheckTiming, HealthCheck, Setting};
use crate::wiring::balancer::{aws, azure};
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::key;

const NO_BACKEND_CONFIG: &str =
    "with no BackendConfig, GKE checks / on the app, and ignores the rules and drains";

/// What the annotations that only GKE reads on an Ingress start with.
const GKE_PREFIXES: [&str; 3] = [
    "networking.gke.io/",
    "ingress.gcp.kubernetes.io/",
    "kubernetes.io/ingress.global-static-ip-name",
];

/// Reports the mistakes in a Service's BackendConfigs. Returns the timing of each check of the sidecar.
pub(crate) fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<CheckTiming<'a>> {
    let annotation = Field::of(service).annotation(Attachments::annotation_name(service));
    let all_ingresses = pod.catalog.naming("Ingress", service);
    let is_gke = |ingress: &&Object| match ingress_class(ingress) {
        Some(class) => class == "gce" || class == "gce-internal",
        None => suggests_gke(pod, service, ingress),
    };
    let ingresses: Vec<_> = all_ingresses.iter().copied().filter(is_gke).collect();
    // If the input has no Ingress at all, the annotation shows that a GKE one exists elsewhere.
    let is_behind_gke = !ingresses.is_empty() || (all_ingresses.is_empty() && annotation.is_set());
    if !is_behind_gke {
        lint_possible_gke(pod, service, &all_ingresses, report);
        return Vec::new();
    }
    let Some(attachments) = Attachments::of(service) else {
        report.mistake(
            &annotation,
            "it is not a JSON object, so GKE attaches no BackendConfig",
            "write {\"default\": \"NAME\"}",
        );
        return Vec::new();
    };
    let mut timings = Vec::new();
    for name in attachments.names_in_use(pod.catalog, service, &ingresses) {
        let Some(name) = name else {
            // With no Ingress to go by, the port that has none may be unused.
            if !ingresses.is_empty() {
                report.mistake(&annotation, NO_BACKEND_CONFIG, "run inject with --balancer gke");
            }
            continue;
        };
        match pod.catalog.find("BackendConfig", service.namespace, name) {
            Some(config) => timings.extend(lint_backend_config(pod, service, config, report)),
            None => report.mistake(
                &annotation,
                format!("the BackendConfig {name} is not in the input, and without it the check does not go to the sidecar"),
                "correct the name, or give lint the file that has it",
            ),
        }
    }
    if !timings.is_empty() && !has_neg(service) {
        report.mistake(
            &Field::of(service).annotation(NEG),
            format!(
                "without a NEG, GKE checks port {} on the nodes, where no sidecar listens",
                pod.port
            ),
            "set it to '{\"ingress\": true}'",
        );
    }
    timings
}

/// An Ingress in front of a Service that GKE would serve, though nothing shows that it runs there.
pub(crate) fn possible_gke_ingress<'a>(
    pod: &Backend<'a>,
    service: &Object,
) -> Option<&'a Object<'a>> {
    let is_for_another_cloud = |object: &Object| {
        object.has_annotation_under(aws::alb::PREFIX)
            || object.has_annotation_under(azure::agic::PREFIX)
    };
    pod.catalog.naming("Ingress", service).into_iter().find(|ingress| {
        ingress_class(ingress).is_none()
            && !is_for_another_cloud(ingress)
            && !is_for_another_cloud(service)
            && !suggests_gke(pod, service, ingress)
    })
}

/// Whether the input shows that an Ingress with no class runs on GKE.
fn suggests_gke(pod: &Backend, service: &Object, ingress: &Object) -> bool {
    has_neg(service)
        || service.annotation(Attachments::annotation_name(service)).is_some()
        || pod.catalog.has_any("BackendConfig")
        || GKE_PREFIXES.iter().any(|prefix| ingress.has_annotation_under(prefix))
}

/// Reports a missing BackendConfig for a Service that may be behind a GKE Ingress, though no
/// Ingress in the input shows that.
fn lint_possible_gke(pod: &Backend, service: &Object, ingresses: &[&Object], report: &mut Report) {
    let annotation = Field::of(service).annotation(BACKEND_CONFIG);
    let name = pod.workload.stem();
    let has_unattached_config =
        pod.catalog.find("BackendConfig", service.namespace, &name).is_some();
    if has_unattached_config && ingresses.is_empty() && has_neg(service) {
        report.mistake(
            &annotation,
            NO_BACKEND_CONFIG,
            format!("set it to '{{\"default\": \"{name}\"}}'"),
        );
    } else if let Some(ingress) = possible_gke_ingress(pod, service).filter(|_| !pod.is_by_inject) {
        report.note(
            &annotation,
            format!("if {ingress}, which names no class, runs on GKE: {NO_BACKEND_CONFIG}"),
            "run inject with --balancer gke, or name the class",
        );
    }
}

/// Reports the mistakes in one BackendConfig. Returns its check's timing if that goes to the sidecar.
fn lint_backend_config<'a>(
    pod: &Backend,
    service: &Object,
    config: &'a Object<'a>,
    report: &mut Report,
) -> Option<CheckTiming<'a>> {
    let settings = Field::of(config).at(&HEALTH_CHECK);
    let timing = backend_service::lint_timing(&settings, 15, report);
    let port = settings.at(&[PORT]);
    let check = HealthCheck {
        protocol: Setting::text(settings.at(&[PROTOCOL]), backend_protocol(service)),
        port: Setting { value: port.count(), field: port },
        path: settings.at(&[REQUEST_PATH]),
    };
    if !check.verify(pod, report) {
        return None;
    }
    backend_service::lint_draining(&Field::of(config).at(&[key::SPEC]), report);
    Some(timing)
}
