//! Azure Application Gateway, through its Ingress controller, AGIC.

use crate::config::route::Route;
use crate::wiring::Result;
use crate::wiring::balancer::configure::{Annotate, THRESHOLD};
use crate::wiring::balancer::replaced::CheckFields;
use crate::wiring::balancer::verify::{Cadence, HealthCheck, no_draining, passing_codes};
use crate::wiring::balancer::{Backend, PATH, Pace, has_annotation_under, ingress_class};
use crate::wiring::objects::catalog::{ingress_paths, selects};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, Object, name_of};
use crate::wiring::objects::report::{Field, Report};
use crate::wiring::objects::workload::{Timing, container_declaring, http_path, resolve_port};
use crate::yaml::Node;

/// AGIC's guide asks for a hook of at least 90 s, and 30 s of connection draining.
pub const PACE: Pace = Pace { delay: 90, timeout: 180 };
const DRAINING_SECONDS: u64 = 30;
pub const PREFIX: &str = "appgw.ingress.kubernetes.io/";
const DEFAULT_BACKEND: [&str; 3] = ["spec", "defaultBackend", "service"];
const DEFAULT_IS_IGNORED: &str =
    "AGIC ignores the probe's annotations for a defaultBackend, and checks / on the app";
const USE_A_RULE: &str = "route to the Service with a rule for the path / instead";
const TLS_PORT: u64 = 443;
const PROBE_PORT: &str = "health-probe-port";
const PROBE_PATH: &str = "health-probe-path";
const CHECK: CheckFields = CheckFields {
    parent: &ANNOTATIONS,
    prefix: PREFIX,
    port: &[PROBE_PORT],
    others: &[
        PROBE_PATH,
        "health-probe-status-codes",
        "health-probe-interval",
        "health-probe-timeout",
        "health-probe-unhealthy-threshold",
    ],
};

/// One path of an Ingress's rules, as AGIC follows it to the pod.
struct Target<'a> {
    path: &'a str,
    /// Whether the Ingress names the Service's port as 443, which alone makes the probe HTTPS.
    is_named_443: bool,
    pod_port: Option<u64>,
}

fn is_agic(ingress: &Object) -> bool {
    matches!(
        ingress_class(ingress),
        Some("azure/application-gateway" | "azure-application-gateway")
    ) || has_annotation_under(ingress, PREFIX)
}

fn backend_of(path: &Node) -> &Node {
    path.at(&["backend", "service"])
}

fn targets<'a>(pod: &Backend, ingress: &Object<'a>, service: &Object) -> Vec<Target<'a>> {
    let target = |path: &'a Node| {
        let port = backend_of(path).at(&["port"]);
        let asked = port.text("name").or(port.text("number"));
        let is_asked = |port: &&Node| {
            asked.is_some()
                && ["port", "name", "targetPort"].iter().any(|key| port.text(key) == asked)
        };
        let port = service.spec().at(&["ports"]).items().iter().find(is_asked);
        Target {
            path: path.text("path").filter(|path| !path.is_empty()).unwrap_or("/"),
            is_named_443: asked == Some("443"),
            pod_port: port.and_then(|port| pod.port_behind(port)),
        }
    };
    let paths = ingress_paths(ingress).filter(|path| name_of(backend_of(path)) == service.name);
    paths.map(target).collect()
}

fn is_the_pods(pod: &Backend, ingress: &Object, service: &str) -> bool {
    let service = pod.catalog.find("Service", ingress.namespace, service);
    service.is_some_and(|found| selects(found, &pod.workload))
}

/// A Service of another app, which the Ingress's probe settings apply to as well.
fn other_service<'a>(pod: &Backend, ingress: &Object<'a>) -> Option<&'a str> {
    let mut names = ingress_paths(ingress).filter_map(|path| backend_of(path).text("name"));
    names.find(|name| !is_the_pods(pod, ingress, name))
}

/// `None` if the Ingress leaves it to the port's number.
fn says_tls(ingress: &Object) -> Option<bool> {
    let protocol = ingress.annotation(&format!("{PREFIX}backend-protocol"))?;
    Some(protocol.eq_ignore_ascii_case("https"))
}

pub fn configure(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let mut ingresses = pod.catalog.naming("Ingress", service);
    if ingresses.iter().any(|ingress| is_agic(ingress)) {
        ingresses.retain(|ingress| is_agic(ingress));
    }
    if ingresses.is_empty() {
        return Err(service.refusal(
            "--balancer azure-agic needs an Ingress that routes to it, and the input has none",
        ));
    }
    for ingress in ingresses {
        let targets = targets(pod, ingress, service);
        refuse_unreachable(pod, ingress, &targets)?;
        if name_of(ingress.node.at(&DEFAULT_BACKEND)) == service.name {
            plan.warnings.push(format!("{ingress}: {DEFAULT_IS_IGNORED}; {USE_A_RULE}"));
        }
        let mut annotations = Annotate::new(CHECK.edit(pod, ingress, plan), PREFIX);
        if targets.iter().any(|target| target.is_named_443) {
            // AGIC would probe over TLS. The traffic goes by the pod's port, so it is plain already.
            annotations.set_default("backend-protocol", "http");
        }
        annotations.set(PROBE_PORT, pod.port);
        annotations.set(PROBE_PATH, PATH);
        annotations.set("health-probe-status-codes", 200);
        annotations.timing(pod, ["health-probe-interval", "health-probe-timeout"], |_| None);
        annotations.set_default("health-probe-unhealthy-threshold", THRESHOLD);
        annotations.set_default("connection-draining", true);
        annotations.set_default("connection-draining-timeout", DRAINING_SECONDS);
    }
    Ok(())
}

fn refuse_unreachable(pod: &Backend, ingress: &Object, targets: &[Target]) -> Result<()> {
    let default = ingress.node.at(&DEFAULT_BACKEND).text("name");
    // The protocol's annotation would also change that of another app's default backend.
    let is_guessed = |target: &Target| {
        target.pod_port == Some(TLS_PORT)
            || (target.is_named_443 && default.is_some_and(|name| !is_the_pods(pod, ingress, name)))
    };
    let why = if targets.is_empty() {
        format!("{DEFAULT_IS_IGNORED}; {USE_A_RULE}")
    } else if let Some(other) = other_service(pod, ingress) {
        format!(
            "its probe settings would also apply to the Service {other}; give each workload its own Ingress"
        )
    } else if says_tls(ingress) == Some(true) {
        "with backend-protocol https the gateway probes over TLS, and the sidecar speaks plain HTTP"
            .into()
    } else if says_tls(ingress).is_none() && targets.iter().any(is_guessed) {
        format!(
            "AGIC takes port 443 for HTTPS and probes over TLS, and the sidecar speaks plain HTTP; if the app does too, set {PREFIX}backend-protocol to http"
        )
    } else {
        return Ok(());
    };
    Err(ingress.refusal(why))
}

pub fn restore(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<bool> {
    Ok(CHECK.restore_all(pod, &pod.catalog.naming("Ingress", service), plan))
}

/// Spells out the port and path that AGIC probes on the app, where the Ingress leaves them open.
///
/// AGIC would otherwise copy them from any one pod for all pods, and only some have the sidecar
/// while it comes or goes. `wired` are the pod's containers as they are with the sidecar.
pub fn keep_on_the_app(pod: &Backend, wired: &[Node], plan: &mut Plan) {
    let services = pod.catalog.selecting("Service", &pod.workload);
    let ingresses = services.iter().flat_map(|service| pod.catalog.naming("Ingress", service));
    let is_redirected = |target: &Target| {
        let probe = copied_probe(wired, target).map(|(_, probe)| probe);
        probe.is_some_and(|probe| probe.at(&["httpGet", "port"]).as_count() == Some(pod.port))
    };
    for ingress in ingresses.filter(|ingress| is_agic(ingress)) {
        let all: Vec<_> = services.iter().flat_map(|own| targets(pod, ingress, own)).collect();
        let annotations = plan.changes.current(ingress).at(&ANNOTATIONS);
        let is_open = |key: &&str| annotations.get(&format!("{PREFIX}{key}")).is_none();
        let open = [PROBE_PORT, PROBE_PATH].into_iter().filter(is_open);
        let shared_value = |key| {
            let mut values = all.iter().map(|own| implied(key, pod, ingress, own));
            let value = values.next()?.filter(|_| other_service(pod, ingress).is_none())?;
            values.all(|other| other.as_ref() == Some(&value)).then_some((key, value))
        };
        let pins = open.filter(|_| all.iter().any(is_redirected)).map(shared_value);
        // The pod that AGIC copies still passes, so the mix costs capacity, and only while it lasts.
        let Some(pins) = pins.collect::<Option<Vec<_>>>() else {
            plan.warnings.push(format!(
                "{ingress}: AGIC copies the probe of any one pod of {} for all, so while only some have the sidecar, it may use only those; give each backend its own Ingress to avoid that",
                pod.workload.object
            ));
            continue;
        };
        for (key, value) in pins {
            plan.changes.edit(ingress).entry(&ANNOTATIONS).set(&format!("{PREFIX}{key}"), &*value);
            plan.warnings.push(format!(
                "{ingress} now has {key}: {value}, which keeps its probe on the app"
            ));
        }
    }
}

/// The probe's port or path for a pod with no sidecar, if no annotation sets `key`.
fn implied(key: &str, pod: &Backend, ingress: &Object, target: &Target) -> Option<String> {
    let prefix = ingress.annotation(&format!("{PREFIX}backend-path-prefix"));
    let (port, path) = match copied_probe(pod.workload.containers(), target) {
        Some((container, probe)) => {
            let get = probe.at(&["httpGet"]);
            (resolve_port(get.at(&["port"]), container), http_path(get))
        }
        None => (target.pod_port, prefix.unwrap_or(target.path).trim_end_matches('*').into()),
    };
    if key == PROBE_PORT { port.map(|port| port.to_string()) } else { Some(path) }
}

pub fn lint<'a>(
    pod: &Backend<'a>,
    service: &'a Object<'a>,
    report: &mut Report,
) -> Vec<Cadence<'a>> {
    let mut checks = Vec::new();
    for ingress in pod.catalog.naming("Ingress", service).into_iter().filter(|own| is_agic(own)) {
        let targets = targets(pod, ingress, service);
        let default = Field::of(ingress).at(&DEFAULT_BACKEND);
        if targets.is_empty() {
            report.mistake(&default, DEFAULT_IS_IGNORED, USE_A_RULE);
        } else if name_of(default.node) == service.name {
            report.note(&default, DEFAULT_IS_IGNORED, USE_A_RULE);
        }
        checks.extend(targets.iter().filter_map(|target| lint_probe(pod, ingress, target, report)));
    }
    checks
}

/// AGIC starts from the HTTP readiness probe, or else liveness probe, of the container with the port.
fn copied_probe<'a>(containers: &'a [Node], target: &Target) -> Option<(&'a Node, &'a Node)> {
    let container = container_declaring(containers, target.pod_port?)?;
    let probes = ["readinessProbe", "livenessProbe"].map(|key| container.at(&[key]));
    Some((container, probes.into_iter().find(|probe| probe.get("httpGet").is_some())?))
}

fn lint_probe<'a>(
    pod: &Backend,
    ingress: &'a Object<'a>,
    target: &Target,
    report: &mut Report,
) -> Option<Cadence<'a>> {
    let setting = |key: &str| Field::of(ingress).annotation(&format!("{PREFIX}{key}"));
    let copied = copied_probe(pod.workload.containers(), target);
    let is_tls = says_tls(ingress)
        .unwrap_or(target.pod_port == Some(TLS_PORT) || (target.is_named_443 && copied.is_none()));
    let (port, path) = (setting(PROBE_PORT), setting(PROBE_PATH));
    let number = match port.node.as_text() {
        Some(text) => text.parse().ok(),
        None => {
            copied.and_then(|(owner, probe)| resolve_port(probe.at(&["httpGet", "port"]), owner))
        }
    };
    let check = HealthCheck {
        protocol: (setting("backend-protocol"), if is_tls { "HTTPS" } else { "HTTP" }),
        port: (port, number),
        path: path.clone(),
    };
    check.verify(pod, report).then_some(())?;
    let copied_path = copied.and_then(|(_, probe)| probe.at(&["httpGet"]).text("path"));
    if let Some(copied) = copied_path.filter(|_| path.node.is_null())
        && pod.route(copied) != Ok(Some(Route::Balancer))
    {
        report.mistake(
            &path,
            format!("AGIC copies {copied} from one pod's probe for all pods, and a drain does not wait for balancers that call it"),
            "run inject with --balancer azure-agic",
        );
    }
    passing_codes(&setting("health-probe-status-codes"), report);
    if setting("connection-draining").node.is_null() {
        no_draining(&setting("connection-draining"), "set it to \"true\"", report);
    }
    let timing = copied.map(|(_, probe)| Timing::of(probe));
    let [interval, timeout, threshold] =
        timing.map_or([30, 30, 3], |own| [own.period, own.timeout, own.failures]);
    Some(Cadence::of([
        (setting("health-probe-interval"), interval),
        (setting("health-probe-timeout"), timeout),
        (setting("health-probe-unhealthy-threshold"), threshold),
    ]))
}
