//! GKE Gateway, whose check is set by a HealthCheckPolicy, and its draining by a GCPBackendPolicy.

use super::{cadence, fill_draining, fill_timing, lint_draining};
use crate::wiring::Result;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::verify::{Cadence, HealthCheck, no_draining};
use crate::wiring::balancer::{Backend, PATH, routes};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{Object, name_of};
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::report::{Field, Report};
use crate::yaml::{Node, node};

const SETTINGS: [&str; 2] = ["spec", "default"];
const CHECK: CheckFields = CheckFields {
    parent: &SETTINGS,
    prefix: "",
    port: &["config", "httpHealthCheck", "port"],
    others: &["checkIntervalSec", "timeoutSec", "healthyThreshold", "unhealthyThreshold"],
};

pub fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let fill_check = |check: &mut Node| {
        fill_timing(pod, check);
        let request =
            node!({"portSpecification": "USE_FIXED_PORT", "port": (pod.port), "requestPath": PATH});
        check.set("config", node!({"type": "HTTP", "httpHealthCheck": request}));
    };
    for policy in pod.catalog.naming("HealthCheckPolicy", service) {
        CHECK.edit(pod, policy, plan);
    }
    fill_policy("HealthCheckPolicy", fill_check, pod, service, plan)?;
    fill_policy("GCPBackendPolicy", fill_draining, pod, service, plan)
}

/// A Service takes one policy of each kind, so one that it has is edited.
fn fill_policy(
    kind: &str,
    fill: impl Fn(&mut Node),
    pod: &Backend,
    service: &Object,
    plan: &mut Plan,
) -> Result<()> {
    let existing = pod.catalog.naming(kind, service);
    if existing.is_empty() {
        let mut body = node!({"spec": {"targetRef": {"group": "", "kind": "Service", "name": (service.name)}}});
        fill(body.entry(&SETTINGS));
        let name = format!("{}-probeshim", service.name);
        let made = Made {
            version: "networking.gke.io/v1",
            kind,
            namespace: service.namespace,
            name: &name,
            body,
        };
        return pod.workload.provide(made, pod.catalog, &mut plan.changes);
    }
    existing.into_iter().for_each(|policy| fill(plan.changes.edit(policy).entry(&SETTINGS)));
    Ok(())
}

/// A policy that wiring made stays, emptied, because `kubectl apply` would not delete it.
pub fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    Ok(CHECK.restore_all(pod, &pod.catalog.naming("HealthCheckPolicy", service), plan))
}

pub fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<Cadence<'a>> {
    let is_gke = |route: &&Object| {
        route.spec().at(&["parentRefs"]).items().iter().any(|parent| {
            let gateway = pod.catalog.find(
                "Gateway",
                parent.text("namespace").unwrap_or(route.namespace),
                name_of(parent),
            );
            gateway
                .and_then(|gateway| gateway.spec().text("gatewayClassName"))
                .is_some_and(|class| class.starts_with("gke-l7"))
        })
    };
    let Some(policy) = pod.catalog.naming("HealthCheckPolicy", service).pop() else {
        if let Some(route) = routes(pod.catalog, service).into_iter().find(is_gke) {
            report.mistake(
                &Field::of(route).at(&["spec", "rules"]),
                format!("{service} has no HealthCheckPolicy, so the Gateway checks / on the app, and ignores the rules and drains"),
                "run inject with --balancer gke-gateway",
            );
        }
        return Vec::new();
    };
    let default = Field::of(policy).at(&SETTINGS);
    let cadence = cadence(&default, 5, report);
    let (kind, request) =
        (default.at(&["config", "type"]), default.at(&["config", "httpHealthCheck"]));
    let protocol = kind.node.as_text().unwrap_or("HTTP");
    let own = default.at(&["config", &format!("{}HealthCheck", protocol.to_ascii_lowercase())]);
    let check = HealthCheck {
        protocol: (kind, protocol),
        port: (own.at(&["port"]), own.node.at(&["port"]).as_count()),
        path: request.at(&["requestPath"]),
    };
    if !check.verify(pod, report) {
        return Vec::new();
    }
    if own.node.text("portSpecification") != Some("USE_FIXED_PORT") {
        report.mistake(
            &own.at(&["portSpecification"]),
            "without USE_FIXED_PORT, GKE does not use the port",
            "set it to USE_FIXED_PORT",
        );
    }
    if request.node.text("response").is_some_and(|expected| !matches!(expected, "" | "ok")) {
        report.mistake(
            &request.at(&["response"]),
            "the sidecar's body is ok, so this never matches",
            "remove it, and put the rule in the config",
        );
    }
    match pod.catalog.naming("GCPBackendPolicy", service).pop() {
        Some(backend) => lint_draining(&Field::of(backend).at(&SETTINGS), report),
        None => no_draining(
            &Field::of(policy).at(&["spec", "targetRef"]),
            "add a GCPBackendPolicy for the Service, as inject --balancer gke-gateway does",
            report,
        ),
    }
    vec![cadence]
}
