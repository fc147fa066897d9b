//! A probe's handler, with the meaning that the kubelet gives it.

use std::time::Duration;

use super::conclude::{Question, conclude};
use super::container::{Container, Variable};
use super::programs::{address, http};
use super::syntax::parser::{MAX_SCRIPT, TOO_LONG};
use super::text::{escape, from_input};
use super::trial::{Path, Trial};
use super::{Understood, shell};
use crate::rules::verdict::Probe;
use crate::wiring::contract::endpoint::POD_IP;
use crate::wiring::objects::object::named;
use crate::wiring::objects::workload::{Timing, handler_host, is_pod_address, resolve_port};
use crate::yaml::{Node, node};

/// Apps tell probes from users by the start of this.
const USER_AGENT: &str = "kube-probe/1";

pub struct Translation {
    pub questions: Vec<Question>,
    /// The probe in one line, without its headers.
    pub original: String,
    pub caveats: Vec<&'static str>,
}

pub fn translate(container: Container, probe: Probe, written: &Node) -> Understood<Translation> {
    let timeout = timeout_of(written);
    let mut handlers = ["exec", "httpGet", "tcpSocket", "grpc"]
        .into_iter()
        .filter(|key| !written.at(&[key]).is_null());
    let (Some(kind), None) = (handlers.next(), handlers.next()) else {
        return Err("it does not have exactly one handler".into());
    };
    let handler = written.at(&[kind]);
    if kind == "exec" {
        return exec(container, probe, written);
    }
    if probe != Probe::Ready {
        return Err("it costs little as it is, and so no restart depends on the sidecar".into());
    }
    let port = resolve_port(handler.at(&["port"]), container.node)
        .ok_or("its port is not one of the container's")?;
    let address = match handler_host(handler) {
        None => pod_address(container, port)?,
        Some(host)
            if host.chars().all(|c| c.is_ascii_alphanumeric() || ".:-".contains(c))
                && container.workload.has_host_network() =>
        {
            address(host, &port.to_string())
        }
        Some(_) => {
            return Err("it names a host, which the kubelet calls from the node's network".into());
        }
    };
    let mut original = format!("{kind} on port {port}");
    let (source, rules) = match kind {
        "httpGet" => {
            original += &format!(", {}", handler.text("path").unwrap_or("/"));
            (("http", http_source(handler, &address)?), vec![node!({"status": "200-399"})])
        }
        "tcpSocket" => (("tcp", node!({"address": address})), Vec::new()),
        _ => {
            let mut source = node!({"address": address});
            if let Some(service) = handler.text("service").filter(|service| !service.is_empty()) {
                source.set("service", escape(service));
            }
            (("grpc", source), Vec::new())
        }
    };
    Ok(Translation {
        questions: vec![Question { source, timeout, rules }],
        original,
        caveats: Vec::new(),
    })
}

/// An app may listen on the pod's address alone, or on loopback alone, so it is not `localhost`.
fn pod_address(container: Container, port: u64) -> Understood<String> {
    let own = named(container.node.at(&["env"]), "POD_IP");
    match container.variable("POD_IP") {
        Variable::Fixed(_) | Variable::Supplied(_) if !own.is_some_and(is_pod_address) => {
            Err("the container's POD_IP is not the pod's address".into())
        }
        _ => Ok(format!("{POD_IP}:{port}")),
    }
}

fn http_source(handler: &Node, address: &str) -> Understood<Node> {
    let path = from_input(handler.text("path").unwrap_or_default())?;
    http::check_path(if path.starts_with("//") { "\\" } else { path })?;
    let scheme = handler.text("scheme").unwrap_or("HTTP").to_ascii_lowercase();
    let url = format!("{scheme}://{address}/{}", path.strip_prefix('/').unwrap_or(path));
    let mut source = node!({"url": url, "followRedirects": true, "tls": {"insecure": true}});
    for header in handler.at(&["httpHeaders"]).items() {
        let value = escape(header.text("value").unwrap_or_default());
        http::add_header(&mut source, header.text("name").unwrap_or_default(), value.into())?;
    }
    // It is refused if the probe has its own.
    _ = http::add_header(&mut source, "User-Agent", USER_AGENT.into());
    Ok(source)
}

pub fn timeout_of(probe: &Node) -> Duration {
    Duration::from_secs(Timing::of(probe).timeout)
}

fn command(probe: &Node) -> impl Iterator<Item = &str> {
    probe.at(&["exec", "command"]).items().iter().map(|word| word.as_text().unwrap_or_default())
}

/// Every way through an exec probe's command.
pub fn paths(probe: &Node, trial: &mut Trial) -> Understood<Vec<Path>> {
    let (mut words, mut size) = (Vec::new(), 0);
    for word in command(probe) {
        let word = expand(word, trial.container)?;
        size += word.len() + 1;
        if size > MAX_SCRIPT {
            return Err(TOO_LONG.into());
        }
        words.push(word);
    }
    trial.explore(|trial| shell::follow(&words, trial))
}

fn exec(container: Container, probe: Probe, written: &Node) -> Understood<Translation> {
    let mut trial = Trial::new(container, timeout_of(written));
    let paths = paths(written, &mut trial)?;
    let questions = conclude(&trial, &paths, probe)?;
    let quoted = |word: &str| {
        if word.contains(char::is_whitespace) {
            format!("'{}'", word.split_whitespace().collect::<Vec<_>>().join(" "))
        } else {
            word.into()
        }
    };
    let original = command(written).map(quoted).collect::<Vec<_>>().join(" ");
    Ok(Translation { questions, original, caveats: trial.caveats })
}

/// The kubelet makes `$$` a `$`, and fills in `$(NAME)` from the `env` as it is written.
fn expand(word: &str, container: Container) -> Understood<String> {
    if word.len() > MAX_SCRIPT {
        return Err(TOO_LONG.into());
    }
    let (mut expanded, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let reference = after.strip_prefix('(').and_then(|after| after.split_once(')'));
        rest = match reference {
            Some((name, after)) => {
                match named(container.node.at(&["env"]), name)
                    .map(|variable| variable.text("value"))
                {
                    None => expanded.extend(["$(", name, ")"]),
                    Some(Some(value)) if value.len() + expanded.len() <= MAX_SCRIPT => {
                        expanded += value
                    }
                    Some(_) => {
                        return Err(format!("the kubelet does not give $({name}) its value"));
                    }
                }
                after
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    from_input(&(expanded + rest)).map(Into::into)
}
