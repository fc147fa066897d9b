//! GKE Gateway, whose check is set by a HealthCheckPolicy, and its draining by a GCPBackendPolicy.

use super::backend_service::{
    self, HEALTHY_THRESHOLD, INTERVAL, PORT, PROTOCOL, REQUEST_PATH, TIMEOUT, UNHEALTHY_THRESHOLD,
};
use crate::wiring::Result;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::check_defaults::PATH;
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::routing::routes_to;
use crate::wiring::balancer::verify::{
    CheckTiming, HealthCheck, Setting, note_no_connection_draining,
};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{GatewaySpec, RouteSpec, key};
use crate::yaml::{Node, node};

const CHECK_POLICY: &str = "HealthCheckPolicy";
const BACKEND_POLICY: &str = "GCPBackendPolicy";
/// The path to the settings in either kind of policy.
const SETTINGS: [&str; 2] = [key::SPEC, "default"];

// The keys that say what a HealthCheckPolicy's check calls.
const CONFIG: &str = "config";
const HTTP_CHECK: &str = "httpHealthCheck";
const PORT_SPECIFICATION: &str = "portSpecification";
const EXPECTED_BODY: &str = "response";
/// The only value of [`PORT_SPECIFICATION`] with which the check's own port counts.
const FIXED_PORT: &str = "USE_FIXED_PORT";

/// The fields that `uninject` puts back.
const CHECK: CheckFields = CheckFields {
    parent: &SETTINGS,
    prefix: "",
    port: &[CONFIG, HTTP_CHECK, PORT],
    others: &[INTERVAL, TIMEOUT, HEALTHY_THRESHOLD, UNHEALTHY_THRESHOLD],
};

/// Gives the Service policies that check the sidecar and drain connections.
pub(crate) fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    // This notes the user's own check before it is overwritten.
    for policy in pod.catalog.naming(CHECK_POLICY, service) {
        CHECK.edit(pod, policy, plan);
    }
    edit_or_add_policy(CHECK_POLICY, |settings| set_check(pod, settings), pod, service, plan)?;
    edit_or_add_policy(BACKEND_POLICY, backend_service::set_draining, pod, service, plan)
}

/// Points a HealthCheckPolicy's settings at the sidecar.
fn set_check(pod: &Backend, settings: &mut Node) {
    backend_service::set_timing(pod, settings);
    let request = Node::map([
        (PORT_SPECIFICATION, FIXED_PORT.into()),
        (PORT, pod.port.into()),
        (REQUEST_PATH, PATH.into()),
    ]);
    settings.set(CONFIG, Node::map([(PROTOCOL, "HTTP".into()), (HTTP_CHECK, request)]));
}

/// Applies `edit` to the settings of the Service's policy of this kind. A Service takes only one
/// of each kind, so a new one is made only if it has none.
fn edit_or_add_policy(
    kind: &str,
    edit: impl Fn(&mut Node),
    pod: &Backend,
    service: &Object,
    plan: &mut Plan,
) -> Result<()> {
    let existing = pod.catalog.naming(kind, service);
    if existing.is_empty() {
        let name = format!("{}-probeshim", service.name);
        // Another workload behind the same Service may have made the policy in this run.
        if let Some(policy) = plan.changes.edit_added(kind, service.namespace, &name) {
            edit(policy.entry(&SETTINGS));
            return Ok(());
        }
        let mut body = node!({"spec": {"targetRef": {"group": "", "kind": "Service", "name": (service.name)}}});
        edit(body.entry(&SETTINGS));
        let made = Made {
            version: "networking.gke.io/v1",
            kind,
            namespace: service.namespace,
            name: &name,
            body,
        };
        return pod.workload.provide(made, pod.catalog, &mut plan.changes);
    }
    for policy in existing {
        edit(plan.changes.edit(policy).entry(&SETTINGS));
    }
    Ok(())
}

/// Puts the user's own check back. Returns whether a check went to the sidecar.
///
/// A policy that wiring made stays, emptied, because `kubectl apply` would not delete it.
pub(crate) fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    Ok(CHECK.restore_all(pod, &pod.catalog.naming(CHECK_POLICY, service), plan))
}

/// Reports the mistakes in a Service's policies. Returns its check's timing if that goes to the sidecar.
pub(crate) fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<CheckTiming<'a>> {
    let Some(policy) = pod.catalog.naming(CHECK_POLICY, service).pop() else {
        let routes = routes_to(pod.catalog, service);
        if let Some(route) = routes.into_iter().find(|route| is_on_a_gke_gateway(pod, route)) {
            report.mistake(
                &Field::of(route).at(&[key::SPEC, key::RULES]),
                format!("{service} has no HealthCheckPolicy, so the Gateway checks / on the app, and ignores the rules and drains"),
                "run inject with --balancer gke-gateway",
            );
        }
        return Vec::new();
    };
    let settings = Field::of(policy).at(&SETTINGS);
    let timing = backend_service::lint_timing(&settings, 5, report);
    if !lint_check(pod, &settings.at(&[CONFIG]), report) {
        return Vec::new();
    }
    match pod.catalog.naming(BACKEND_POLICY, service).pop() {
        Some(backend_policy) => {
            backend_service::lint_draining(&Field::of(backend_policy).at(&SETTINGS), report)
        }
        None => note_no_connection_draining(
            &Field::of(policy).at(&[key::SPEC, key::TARGET_REF]),
            "add a GCPBackendPolicy for the Service, as inject --balancer gke-gateway does",
            report,
        ),
    }
    vec![timing]
}

/// Whether the input shows that a route is attached to a Gateway of one of GKE's classes.
fn is_on_a_gke_gateway(pod: &Backend, route: &Object) -> bool {
    RouteSpec::new(route.spec()).parents().iter().any(|parent| {
        let namespace = parent.namespace().unwrap_or(route.namespace);
        let gateway = pod.catalog.find("Gateway", namespace, parent.name());
        let class = gateway.and_then(|gateway| GatewaySpec::new(gateway.spec()).class_name());
        class.is_some_and(|class| class.starts_with("gke-l7"))
    })
}

/// Reports the mistakes in what a policy's check calls. Returns whether it goes to the sidecar.
fn lint_check(pod: &Backend, config: &Field, report: &mut Report) -> bool {
    let protocol = Setting::text(config.at(&[PROTOCOL]), "HTTP");
    // Each protocol has its settings under its own key, such as `tcpHealthCheck`.
    let request = config.at(&[&format!("{}HealthCheck", protocol.value.to_ascii_lowercase())]);
    let port = request.at(&[PORT]);
    let check = HealthCheck {
        protocol,
        port: Setting { value: port.count(), field: port },
        path: config.at(&[HTTP_CHECK, REQUEST_PATH]),
    };
    if !check.verify(pod, report) {
        return false;
    }
    let specification = request.at(&[PORT_SPECIFICATION]);
    if specification.text() != Some(FIXED_PORT) {
        report.mistake(
            &specification,
            "without USE_FIXED_PORT, GKE does not use the port",
            "set it to USE_FIXED_PORT",
        );
    }
    let expected_body = config.at(&[HTTP_CHECK, EXPECTED_BODY]);
    if expected_body.text().is_some_and(|body| !matches!(body, "" | "ok")) {
        report.mistake(
            &expected_body,
            "the sidecar's body is ok, so this never matches",
            "remove it, and put the rule in the config",
        );
    }
    true
}
