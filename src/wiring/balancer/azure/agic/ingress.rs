//! Reads an Ingress as AGIC does: its annotations, and the probe that it implies for each path.

use crate::rules::verdict::Probe;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::routing::ingress_class;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::references::selects;
use crate::wiring::objects::views::{HttpGet, PodSpec, ServicePort, Timing};

/// What the name of each annotation below starts with.
pub(crate) const PREFIX: &str = "appgw.ingress.kubernetes.io/";
pub(crate) const BACKEND_PROTOCOL: &str = "backend-protocol";
pub(crate) const BACKEND_PATH_PREFIX: &str = "backend-path-prefix";
pub(crate) const PROBE_PORT: &str = "health-probe-port";
pub(crate) const PROBE_PATH: &str = "health-probe-path";
pub(crate) const PROBE_STATUS_CODES: &str = "health-probe-status-codes";
pub(crate) const PROBE_INTERVAL: &str = "health-probe-interval";
pub(crate) const PROBE_TIMEOUT: &str = "health-probe-timeout";
pub(crate) const PROBE_THRESHOLD: &str = "health-probe-unhealthy-threshold";
pub(crate) const DRAINING: &str = "connection-draining";
pub(crate) const DRAINING_TIMEOUT: &str = "connection-draining-timeout";

/// AGIC takes a backend on this port to speak HTTPS, unless an annotation says otherwise.
pub(crate) const TLS_PORT: u64 = 443;

/// What is wrong with a Service that is an Ingress's default backend, and the fix.
pub(crate) const DEFAULT_IS_IGNORED: &str =
    "AGIC ignores the probe's annotations for a defaultBackend, and checks / on the app";
pub(crate) const USE_A_RULE: &str = "route to the Service with a rule for the path / instead";

/// Whether an Ingress's class or annotations show that it is for AGIC.
pub(crate) fn is_agic(ingress: &Object) -> bool {
    let class = ingress_class(ingress);
    matches!(class, Some("azure/application-gateway" | "azure-application-gateway"))
        || ingress.has_annotation_under(PREFIX)
}

/// One of the Ingress's annotations for AGIC.
pub(crate) fn setting<'a>(ingress: &'a Object<'a>, name: &str) -> Field<'a> {
    Field::of(ingress).annotation(&format!("{PREFIX}{name}"))
}

/// Whether the Ingress says that its backends speak TLS. `None` if it leaves that to their ports.
pub(crate) fn says_tls(ingress: &Object) -> Option<bool> {
    Some(setting(ingress, BACKEND_PROTOCOL).text()?.eq_ignore_ascii_case("https"))
}

/// The name of the Service that is the Ingress's default backend.
pub(crate) fn default_service<'a>(ingress: &Object<'a>) -> Option<&'a str> {
    ingress.as_ingress().default_backend().map(|backend| backend.service_name())
}

/// Whether the input shows that the Ingress's Service of this name selects the pod.
pub(crate) fn selects_the_pod(pod: &Backend, ingress: &Object, service_name: &str) -> bool {
    let service = pod.catalog.find("Service", ingress.namespace, service_name);
    service.is_some_and(|service| selects(service, &pod.workload))
}

/// The name of another app's Service in the Ingress's rules. The probe's settings apply to that too.
pub(crate) fn other_apps_service<'a>(pod: &Backend<'a>, ingress: &Object) -> Option<&'a str> {
    pod.catalog.services_in_rules(ingress).find(|name| !selects_the_pod(pod, ingress, name))
}

/// One path of an Ingress's rules, as AGIC follows it to the pod.
pub(crate) struct Target<'a> {
    pub path: &'a str,
    /// Whether the Ingress gives the Service's port as 443, which alone can make the probe HTTPS.
    pub has_service_port_443: bool,
    /// The port of the pod that it leads to, if the input shows that.
    pub pod_port: Option<u64>,
}

/// The paths of an Ingress that lead to this Service.
pub(crate) fn targets<'a>(
    pod: &Backend<'a>,
    ingress: &Object,
    service: &Object,
) -> Vec<Target<'a>> {
    let mut targets = Vec::new();
    for path in pod.catalog.paths_to(ingress, service) {
        let written_port = path.backend().and_then(|backend| backend.port());
        let port = written_port.and_then(|wanted| service_port(service, wanted));
        targets.push(Target {
            path: path.path(),
            has_service_port_443: written_port == Some("443"),
            pod_port: port.and_then(|port| pod.port_behind(port)),
        });
    }
    targets
}

/// Finds the port that an Ingress means. AGIC accepts its number, its name, or its target.
fn service_port<'a>(service: &Object<'a>, wanted: &str) -> Option<ServicePort<'a>> {
    service.as_service().ports().iter().find(|port| {
        [port.port().text(), Some(port.name()), port.target().text()].contains(&Some(wanted))
    })
}

/// The probe of a container that AGIC copies into its own, where no annotation says otherwise.
pub(crate) struct CopiedProbe<'a> {
    pub get: HttpGet<'a>,
    /// The number of the port that it calls.
    pub port: Option<u64>,
    pub timing: Timing,
}

impl<'a> CopiedProbe<'a> {
    /// Finds the HTTP readiness probe, or else liveness probe, of the container that has the
    /// target's port. AGIC does not look at native sidecars.
    pub(crate) fn of(spec: PodSpec<'a>, target: &Target) -> Option<Self> {
        let container = spec.container_declaring(target.pod_port?)?;
        [Probe::Ready, Probe::Live].into_iter().find_map(|kind| {
            let probe = container.probe(kind);
            let get = probe.http_get()?;
            Some(Self { get, port: container.resolve_port(get.port()), timing: probe.timing() })
        })
    }
}
