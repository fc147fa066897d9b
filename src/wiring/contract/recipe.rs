//! Points a config's recipes at the scheme, port and path prefix that the pod shows for its app.

use std::collections::BTreeSet;

use super::conventions::has_header;
use super::endpoint::Endpoint;
use super::mismatch::Mismatch;
use super::placement::container_serving;
use crate::config::recipes;
use crate::rules::verdict::Probe;
use crate::support::text::listed;
use crate::wiring::objects::views::{Container, ContainerPort, EnvVar, Handler, PodSpec};
use crate::yaml::{self, Dialect, Node};

/// The top-level key under which a recipe's file says what it expects of a pod.
pub(super) const POD_EXPECTATIONS: &str = "x-pod";

/// The URL or address of a source, in its short or long form.
pub(super) fn target_of(source: &Node) -> Option<&str> {
    source.as_text().or(source.text("url")).or(source.text("address"))
}

/// The name of a check's recipe, and the tree of that recipe's file.
pub(super) fn recipe_of(check: &Node) -> Option<(&'static str, Node)> {
    let recipe = recipes::find(check.text("recipe")?).ok()?;
    Some((recipe.name, yaml::read(recipe.yaml, Dialect::Config).ok()?))
}

/// What the user is told after a config has been fitted to a pod.
pub(crate) struct Adjustments {
    /// A line for each change to the config.
    pub changes: Vec<String>,
    /// A line for each thing that a check needs and the pod does not confirm.
    pub doubts: Vec<String>,
}

/// Points each check that leaves its address to a recipe at what the pod shows. `config` is a
/// config's tree, and `app` the container that the user named. The error is the
/// contradiction between a check and the pod.
pub(crate) fn fit(
    config: &mut Node,
    pod: PodSpec,
    app: Option<Container>,
) -> Result<Adjustments, Mismatch> {
    let mut changes = Vec::new();
    let mut doubts = Vec::new();
    for (name, check) in config.entry(&["checks"]).map_mut() {
        let name = name.as_str();
        if let Some(own) = check.get("http").and_then(target_of).and_then(Endpoint::parse) {
            refuse_other_scheme(name, &own, pod)?;
        }
        doubts.extend(missing_transport(name, check, pod));
        let Some((recipe, file)) = recipe_of(check) else { continue };
        let Some((kind, default)) = default_endpoint(file.at(&["checks", recipe])) else {
            continue;
        };
        let Some(container) = container_for(check, &default, pod, app) else { continue };
        let has_recipes_live =
            check.get("live").is_none() && file.at(&["checks", recipe]).get("live").is_some();
        if has_recipes_live && has_a_liveness_page(container, &default) {
            check.entry(&["live"]).clone_from(&Node::NULL);
            changes.push(format!(
                "the container {} keeps its liveness probe, because that probe's page may report failures that the check {name} cannot see",
                container.name()
            ));
        }
        if has_own_target(check, kind) {
            continue;
        }
        let is_side_port = file.at(&[POD_EXPECTATIONS, "sidePort"]).as_flag() == Some(true);
        let mut found = endpoint_in_pod(&default, is_side_port, container).map_err(|ports| {
            let cause = format!(
                "the recipe {recipe} calls port {}, but the container {} shows only {ports}",
                default.port,
                container.name()
            );
            let target = if default.scheme.is_some() { "URL" } else { "address" };
            Mismatch { cause, fix: Some(format!("give the check {name} the app's own {target}")) }
        })?;
        // Warn if probes call the same port, but none of them the recipe's path.
        let mut probes = Endpoint::probed(container);
        probes.retain(|probe| probe.port == found.port && default.path.len() > 1);
        if let Some(probe) = probes.first()
            && probes.iter().all(|probe| probe.prefix_of(&default).is_none())
        {
            doubts.push(format!(
                "no probe of the container {} calls the recipe's {}, and one calls {}; if the app serves it elsewhere, give the check {name} that URL",
                container.name(),
                default.path,
                probe.path.split('?').next().unwrap_or_default()
            ));
        }
        // A check that says which HTTP to speak keeps that.
        found.is_http2 &= check.at(&[kind]).get("http2").is_none();
        if found != default {
            point_at(check.entry(&[kind]), &found);
            changes.push(format!(
                "the check {name} calls {}{}, as the container {} shows",
                found.target(),
                if found.is_http2 { " with HTTP/2" } else { "" },
                container.name()
            ));
        }
    }
    Ok(Adjustments { changes, doubts })
}

/// The kind of source in a recipe's check, and where that looks for the app by default.
fn default_endpoint(check: &Node) -> Option<(&str, Endpoint<'_>)> {
    check.entries().find_map(|(kind, source)| Some((kind, Endpoint::parse(target_of(source)?)?)))
}

/// Whether the user's check says where to call, or has another source than the recipe's `kind`.
fn has_own_target(check: &Node, kind: &str) -> bool {
    crate::source::KINDS.iter().any(|known| {
        let source = check.at(&[known.key]);
        let has_address = target_of(source).is_some() || source.get("socket").is_some();
        has_address || (known.key != kind && !source.is_null())
    })
}

/// Whether a container's liveness probe calls a page below the recipe's, as Spring's `/liveness` is.
fn has_a_liveness_page(container: Container, default: &Endpoint) -> bool {
    let Some(probe) = Endpoint::of_probe(container, Probe::Live) else { return false };
    let Some(prefix) = probe.prefix_of(default) else { return false };
    let page = probe.path.strip_prefix(&format!("{prefix}{}/", default.path));
    page.is_some_and(|page| !page.is_empty())
}

/// Whether a variable gives the container its pod's address. Such an app may listen only there.
fn is_told_its_address(container: Container) -> bool {
    match container.env().named("POD_IP") {
        Some(variable) => variable.is_pod_address(),
        None => container.env().iter().any(EnvVar::is_pod_address),
    }
}

/// Refuses a check that uses HTTP where the pod's probes use HTTPS, or the other way round.
fn refuse_other_scheme(name: &str, own: &Endpoint, pod: PodSpec) -> Result<(), Mismatch> {
    let mut probed: Vec<_> = pod.containers().iter().flat_map(Endpoint::probed).collect();
    probed.retain(|probe| probe.port == own.port);
    let agrees = |probe: &Endpoint| {
        probe.scheme.zip(own.scheme).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    match probed.first().and_then(|probe| probe.scheme) {
        Some(scheme) if !probed.iter().any(agrees) => Err(Mismatch {
            cause: format!(
                "the pod's own probes call port {} with {scheme}, and the check {name} does not",
                own.port
            ),
            fix: Some("correct its URL".into()),
        }),
        _ => Ok(()),
    }
}

/// Says so if a check with its own address lacks the HTTP/2 or the TLS that every probe of that port uses.
fn missing_transport(name: &str, check: &Node, pod: PodSpec) -> Option<String> {
    let (kind, source) = ["http", "grpc"].into_iter().find_map(|it| Some((it, check.get(it)?)))?;
    let port = Endpoint::parse(target_of(source)?)?.port;
    let mut needs = Vec::new();
    for container in pod.containers() {
        for handler in Probe::ALL.into_iter().filter_map(|it| container.probe(it).handler()) {
            let calls_port = handler.port().and_then(|it| container.resolve_port(it)) == Some(port);
            match (kind, handler) {
                ("http", Handler::HttpGet(get)) if calls_port => needs.push(get.is_http2()),
                ("grpc", Handler::Grpc(grpc)) if calls_port => needs.push(grpc.mode() == "TLS"),
                _ => {}
            }
        }
    }
    let (what, key) = if kind == "http" { ("HTTP/2", "http2") } else { ("TLS", "tls") };
    let is_missing = !needs.is_empty() && !needs.contains(&false) && source.get(key).is_none();
    is_missing.then(|| {
        format!("the pod's own probes call port {port} with {what}, and the check {name} does not; if the app needs that, set {key} in the check")
    })
}

/// The container that a recipe's check is about. `usual` is where the recipe expects it to answer.
pub(super) fn container_for<'a>(
    check: &Node,
    default: &Endpoint,
    pod: PodSpec<'a>,
    app: Option<Container<'a>>,
) -> Option<Container<'a>> {
    let containers = pod.containers();
    if let Some(name) = check.text("container") {
        return containers.named(name);
    }
    let probes_the_path = |container: &Container| {
        Endpoint::probed(*container).iter().any(|probe| probe.prefix_of(default).is_some())
    };
    // `--container` does not always win, since a config may have a recipe for each container.
    app.filter(probes_the_path)
        .or(container_serving(pod, default.port))
        .or(app)
        .or(the_only(containers.iter().filter(probes_the_path)))
        .or(the_only(containers.iter()))
}

/// The item, if there is exactly one.
fn the_only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}

/// Finds where the container serves what the recipe calls. If that is in doubt, the error lists its
/// ports. `is_side_port` says that the recipe calls a port for management, which an app need not declare.
fn endpoint_in_pod<'a>(
    default: &Endpoint<'a>,
    is_side_port: bool,
    container: Container<'a>,
) -> Result<Endpoint<'a>, String> {
    let probes = Endpoint::probed(container);
    for probe in &probes {
        if let Some(prefix) = probe.prefix_of(default) {
            // The kubelet gets this very page from the probe's host, so the app listens there.
            let host = if is_told_its_address(container) { probe.host } else { default.host };
            return Ok(Endpoint { host, path: as_text(prefix) + &default.path, ..probe.clone() });
        }
    }
    let port = if is_side_port { default.port } else { likely_port(default, container, &probes)? };
    if default.scheme.is_none() {
        return Ok(Endpoint { port, ..default.clone() });
    }
    if let Some(probe) = probes.iter().find(|probe| probe.port == port) {
        return Ok(Endpoint { host: default.host, path: default.path.clone(), ..probe.clone() });
    }
    let is_https = port_name(container, port).starts_with("https");
    Ok(Endpoint {
        scheme: if is_https { Some("https") } else { default.scheme },
        port,
        ..default.clone()
    })
}

/// Picks the container's port that stands for the recipe's. The error lists the ports to choose from.
fn likely_port(
    default: &Endpoint,
    container: Container,
    http_probes: &[Endpoint],
) -> Result<u64, String> {
    let ports: BTreeSet<_> = container.tcp_ports().chain(container.probed_ports()).collect();
    if ports.is_empty() || ports.contains(&default.port) {
        return Ok(default.port);
    }
    let wants_http = default.scheme.is_some();
    let has_http_probe = |port: &u64| http_probes.iter().any(|probe| probe.port == *port);
    let has_any_probe = |port: &u64| container.probed_ports().any(|probed| probed == *port);
    let is_named_http =
        |port: &u64| wants_http && matches!(port_name(container, *port), "http" | "https");
    let candidates = ports.iter().copied().filter(|port| {
        (wants_http || !has_http_probe(port)) && !port_name(container, *port).contains("metrics")
    });
    let found = the_only(candidates.clone().filter(has_http_probe))
        .or(the_only(candidates.clone().filter(has_any_probe)))
        .or(the_only(candidates.clone().filter(is_named_http)))
        .or(the_only(candidates));
    let describe = |port| format!("{port}{}", if has_http_probe(port) { " (HTTP)" } else { "" });
    found.ok_or_else(|| listed(ports.iter().map(describe)))
}

/// The name under which a container declares a port, or an empty text.
fn port_name(container: Container<'_>, port: u64) -> &str {
    container.port_numbered(port).map_or("", ContainerPort::name)
}

/// Writes an endpoint into a check's source, and keeps the TLS settings and headers that it has.
fn point_at(source: &mut Node, endpoint: &Endpoint) {
    source.set(if endpoint.scheme.is_some() { "url" } else { "address" }, endpoint.target());
    if endpoint.scheme == Some("https") && source.get("tls").is_none() {
        // The kubelet does not check the certificate either.
        source.entry(&["tls"]).set("insecure", true);
    }
    if endpoint.is_http2 {
        source.set("http2", true);
    }
    for (name, value) in &endpoint.headers {
        let is_settled = has_header(source, name)
            || name.eq_ignore_ascii_case("authorization") && source.get("auth").is_some();
        if !is_settled {
            source.entry(&["headers"]).set(name, as_text(value));
        }
    }
}

/// Escapes text from the pod, so that the config does not take a `${` in it for a variable.
fn as_text(text: &str) -> String {
    text.replace("${", "$${")
}
