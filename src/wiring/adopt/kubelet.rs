//! Translates one probe into checks, with the meaning that the kubelet gives its handler.

use std::time::Duration;

use super::container::ProbedContainer;
use super::derive::{ProposedCheck, derive_checks};
use super::programs::call::address;
use super::programs::http;
use super::reason::OrReason;
use super::shell;
use super::simulation::{Path, Simulation};
use super::symbols::{escape, from_input};
use super::syntax::parser::{MAX_SCRIPT, TOO_LONG};
use crate::rules::verdict::Probe;
use crate::wiring::contract::endpoint::POD_IP;
use crate::wiring::objects::views::{EnvVar, Handler, HttpGet, ProbeSpec};
use crate::yaml::{Node, node};

/// The `User-Agent` that an adopted `httpGet` sends. Apps tell probes from users by its start.
const USER_AGENT: &str = "kube-probe/1";

/// The checks that stand for one probe.
pub(crate) struct Translation {
    pub checks: Vec<ProposedCheck>,
    /// The probe in one line, without its headers.
    pub original: String,
    /// Notes for the user on where the checks differ from the probe.
    pub caveats: Vec<&'static str>,
}

/// Translates `probe`, which is the container's probe of this `kind`.
pub(crate) fn translate(
    container: ProbedContainer,
    kind: Probe,
    probe: ProbeSpec,
) -> OrReason<Translation> {
    match probe.handler() {
        None | Some(Handler::Sleep) => Err("the probe does not have exactly one handler".into()),
        Some(Handler::Exec) => translate_command(container, kind, probe),
        Some(handler) if kind == Probe::Ready => {
            translate_call(container, handler, timeout_of(probe))
        }
        Some(_) => Err(
            "the kubelet makes this call cheaply, and a restart should not depend on the sidecar"
                .into(),
        ),
    }
}

/// Translates an `httpGet`, `tcpSocket` or `grpc` handler.
fn translate_call(
    container: ProbedContainer,
    handler: Handler,
    timeout: Duration,
) -> OrReason<Translation> {
    let port = handler.port().and_then(|port| container.spec.resolve_port(port));
    let port = port.ok_or("the container does not declare the probe's port")?;
    let address = match handler.host() {
        None => pod_address(container, port)?,
        Some(host) => named_address(container, host, port)?,
    };
    let mut original = format!("{} on port {port}", handler.key());
    let mut rules = Vec::new();
    let source = match handler {
        Handler::HttpGet(get) => {
            original += &format!(", {}", get.written_path().unwrap_or("/"));
            rules.push(node!({"status": "200-399"}));
            ("http", http_source(get, &address)?)
        }
        Handler::Grpc(grpc) => {
            let mut source = node!({"address": address});
            if let Some(service) = grpc.service().filter(|service| !service.is_empty()) {
                source.set("service", escape(service));
            }
            match grpc.mode() {
                "Plaintext" => {}
                "TLS" => source.set("tls", node!({"insecure": true})),
                other => return Err(format!("probeshim does not know the mode {other}")),
            }
            ("grpc", source)
        }
        _ => ("tcp", node!({"address": address})),
    };
    let checks = vec![ProposedCheck { source, timeout, rules }];
    Ok(Translation { checks, original, caveats: Vec::new() })
}

/// The address that the kubelet calls by default, which is the pod's. `localhost` would not do,
/// since an app may listen on only one of the two.
fn pod_address(container: ProbedContainer, port: u64) -> OrReason<String> {
    container.check_pod_ip()?;
    Ok(format!("{POD_IP}:{port}"))
}

/// The address of a handler that names a host. That means the same to the sidecar only if the pod
/// is on the node's network.
fn named_address(container: ProbedContainer, host: &str, port: u64) -> OrReason<String> {
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".:-".contains(c));
    if !is_plain || !container.pod().has_host_network() {
        return Err(format!(
            "the probe names the host {host}, which the kubelet calls from the node's network"
        ));
    }
    Ok(address(host, &port.to_string()))
}

/// The `http` source that sends the request which the kubelet would.
fn http_source(get: HttpGet, address: &str) -> OrReason<Node> {
    let path = from_input(get.written_path().unwrap_or_default())?;
    // The kubelet would read what follows as a host.
    if path.starts_with("//") {
        return Err(http::ambiguous_path("//"));
    }
    http::check_path(path)?;
    let scheme = get.scheme().to_ascii_lowercase();
    let url = format!("{scheme}://{address}/{}", path.strip_prefix('/').unwrap_or(path));
    let mut source = node!({"url": url, "followRedirects": true, "tls": {"insecure": true}});
    match get.protocol() {
        "HTTP1" => {}
        "HTTP2" => source.set("http2", true),
        other => return Err(format!("probeshim does not know the protocol {other}")),
    }
    for header in get.headers() {
        http::add_header(&mut source, header.name(), escape(header.value()).into())?;
    }
    // This fails if the probe sets its own `User-Agent`, which then stays.
    _ = http::add_header(&mut source, "User-Agent", USER_AGENT.into());
    Ok(source)
}

pub(crate) fn timeout_of(probe: ProbeSpec) -> Duration {
    Duration::from_secs(probe.timing().timeout)
}

/// Finds every way through an exec probe's command.
pub(crate) fn paths(probe: ProbeSpec, simulation: &mut Simulation) -> OrReason<Vec<Path>> {
    let mut words = Vec::new();
    let mut size = 0;
    for word in probe.command() {
        let word = expand(word, simulation)?;
        size += word.len() + 1;
        if size > MAX_SCRIPT {
            return Err(TOO_LONG.into());
        }
        words.push(word);
    }
    simulation.explore(|simulation| shell::follow(&words, simulation))
}

/// Translates an `exec` handler.
fn translate_command(
    container: ProbedContainer,
    kind: Probe,
    probe: ProbeSpec,
) -> OrReason<Translation> {
    let mut simulation = Simulation::new(container, timeout_of(probe));
    let paths = paths(probe, &mut simulation)?;
    let checks = derive_checks(&simulation, &paths, kind)?;
    let quoted = |word: &str| {
        if word.contains(char::is_whitespace) {
            format!("'{}'", word.split_whitespace().collect::<Vec<_>>().join(" "))
        } else {
            word.into()
        }
    };
    let original = probe.command().into_iter().map(quoted).collect::<Vec<_>>().join(" ");
    Ok(Translation { checks, original, caveats: simulation.caveats })
}

/// Expands one word of a command as the kubelet does. `$$` becomes `$`, and `$(NAME)` becomes the
/// `value` that is written in `env`.
fn expand(word: &str, simulation: &mut Simulation) -> OrReason<String> {
    if word.len() > MAX_SCRIPT {
        return Err(TOO_LONG.into());
    }
    let mut expanded = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let reference = after.strip_prefix('(').and_then(|after| after.split_once(')'));
        let Some((name, after_reference)) = reference else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        simulation.spend_on_lookup()?;
        match simulation.container.spec.env().named(name).map(EnvVar::value) {
            None => expanded.extend(["$(", name, ")"]),
            Some(Some(value)) if value.len() + expanded.len() <= MAX_SCRIPT => expanded += value,
            Some(_) => return Err(format!("the kubelet does not give $({name}) its value")),
        }
        rest = after_reference;
    }
    from_input(&(expanded + rest)).map(Into::into)
}
