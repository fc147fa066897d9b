//! What a Service's annotations tell GKE's Ingress controller.

use crate::wiring::objects::catalog::ingress_backends;
use crate::wiring::objects::object::{Object, name_of};
use crate::yaml::{self, Dialect, Node};

pub const NEG: &str = "cloud.google.com/neg";
pub const BACKEND_CONFIG: [&str; 2] =
    ["cloud.google.com/backend-config", "beta.cloud.google.com/backend-config"];

/// An annotation that holds a JSON object. Empty if it is missing, and `None` if it is broken.
pub fn json(service: &Object, key: &str) -> Option<Node> {
    let text = service.annotation(key).unwrap_or("{}");
    serde_json::from_str::<serde_json::Map<_, _>>(text).ok()?;
    yaml::read(text, Dialect::Manifest).ok()
}

pub fn backend_config_key(service: &Object) -> &'static str {
    BACKEND_CONFIG
        .into_iter()
        .find(|key| service.annotation(key).is_some())
        .unwrap_or(BACKEND_CONFIG[0])
}

pub fn has_neg(service: &Object) -> bool {
    json(service, NEG).is_some_and(|neg| neg.at(&["ingress"]).as_flag() == Some(true))
}

/// What the backend speaks, and so its check unless that says otherwise.
pub fn protocol(service: &Object) -> &'static str {
    let named = ["cloud.google.com/app-protocols", "service.alpha.kubernetes.io/app-protocols"]
        .map(|key| service.annotation(key).unwrap_or_default());
    let is_named = |protocol: &&str| named.iter().any(|text| text.contains(protocol));
    ["HTTPS", "HTTP2"].into_iter().find(is_named).unwrap_or("HTTP")
}

/// The Service's ports that the Ingresses use, or all if they use none, each with the name of its
/// BackendConfig. `attached` is the annotation that names those.
pub fn ports_in_use<'s, 'a>(
    service: &Object<'s>,
    attached: &'a Node,
    ingresses: &[&Object],
) -> Vec<(&'s Node, Option<&'a str>)> {
    let backends = ingresses.iter().flat_map(|ingress| ingress_backends(ingress));
    let used: Vec<_> = backends
        .filter(|to| name_of(to) == service.name)
        .flat_map(|to| to.at(&["port"]).entries())
        .filter_map(|(_, port)| port.as_text())
        .collect();
    let of_port = |port: &'s Node| {
        let mut keys = [port.text("name"), port.text("port")].into_iter().flatten();
        let is_used = used.is_empty() || keys.clone().any(|key| used.contains(&key));
        let name = keys.find_map(|key| attached.at(&["ports"]).text(key));
        is_used.then(|| (port, name.or(attached.text("default"))))
    };
    service.spec().at(&["ports"]).items().iter().filter_map(of_port).collect()
}

/// The names of the BackendConfigs of those ports, each once. `None` stands for a port with none.
pub fn backend_configs<'a>(
    service: &Object,
    attached: &'a Node,
    ingresses: &[&Object],
) -> Vec<Option<&'a str>> {
    let ports = ports_in_use(service, attached, ingresses);
    let mut names: Vec<_> = ports.into_iter().map(|(_, name)| name).collect();
    if names.is_empty() {
        names.push(attached.text("default"));
    }
    names.sort_unstable();
    names.dedup();
    names
}
