//! What a Service's annotations tell GKE's Ingress controller.

use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::{MetadataMut, ServicePort, key};
use crate::yaml::{self, Dialect, Node};

/// The annotation that asks for a network endpoint group, with which GKE sends to pods and checks
/// them. Without one, it uses the nodes.
pub(crate) const NEG: &str = "cloud.google.com/neg";
/// The key in that annotation's JSON that asks for one for Ingresses.
pub(crate) const NEG_FOR_INGRESS: &str = "ingress";
/// The annotation that attaches BackendConfigs, and its older name.
pub(crate) const BACKEND_CONFIG: &str = "cloud.google.com/backend-config";
const BETA_BACKEND_CONFIG: &str = "beta.cloud.google.com/backend-config";
/// The path to the health check in a BackendConfig.
pub(crate) const HEALTH_CHECK: [&str; 2] = [key::SPEC, "healthCheck"];

/// Reads an annotation that holds a JSON object. A missing one reads as empty, and a broken one
/// as `None`.
pub(crate) fn json_annotation(service: &Object, name: &str) -> Option<Node> {
    let text = service.annotation(name).unwrap_or("{}");
    // The YAML reader keeps the keys' order, but accepts more than GKE does.
    serde_json::from_str::<serde_json::Map<_, _>>(text).ok()?;
    yaml::read(text, Dialect::Manifest).ok()
}

pub(crate) fn set_json_annotation(service: &mut Node, name: &str, value: &Node) {
    MetadataMut::of(service).set_annotation(name, &value.to_json().to_string());
}

pub(crate) fn has_neg(service: &Object) -> bool {
    json_annotation(service, NEG)
        .is_some_and(|neg| neg.at(&[NEG_FOR_INGRESS]).as_flag() == Some(true))
}

/// The protocol that the Service's pods speak, which its check uses too unless that names another.
pub(crate) fn backend_protocol(service: &Object) -> &'static str {
    let annotations =
        ["cloud.google.com/app-protocols", "service.alpha.kubernetes.io/app-protocols"]
            .map(|name| service.annotation(name).unwrap_or_default());
    let is_named = |protocol: &&str| annotations.iter().any(|text| text.contains(protocol));
    ["HTTPS", "HTTP2"].into_iter().find(is_named).unwrap_or("HTTP")
}

/// The content of the annotation that attaches BackendConfigs to a Service's ports, such as
/// `{"default": "web", "ports": {"admin": "other"}}`.
pub(crate) struct Attachments(Node);

impl Attachments {
    const DEFAULT: &str = "default";

    /// The name of that annotation: the one that the Service has, or else the current one.
    pub(crate) fn annotation_name(service: &Object) -> &'static str {
        let mut names = [BACKEND_CONFIG, BETA_BACKEND_CONFIG].into_iter();
        names.find(|name| service.annotation(name).is_some()).unwrap_or(BACKEND_CONFIG)
    }

    /// Reads the annotation. Returns `None` if it is not a JSON object.
    pub(crate) fn of(service: &Object) -> Option<Self> {
        json_annotation(service, Self::annotation_name(service)).map(Self)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Attaches a BackendConfig to the ports that have none, and writes the annotation to `edited`,
    /// which is the plan's copy of `service`.
    pub(crate) fn attach_default(&mut self, name: &str, service: &Object, edited: &mut Node) {
        self.0.set(Self::DEFAULT, name);
        set_json_annotation(edited, Self::annotation_name(service), &self.0);
    }

    /// The name of one port's BackendConfig.
    pub(crate) fn name_for(&self, port: ServicePort) -> Option<&str> {
        let by_port = self.0.at(&[key::PORTS]);
        let for_this_port = name_and_number(port).find_map(|spelling| by_port.text(spelling));
        for_this_port.or(self.0.text(Self::DEFAULT))
    }

    /// The names of the BackendConfigs of the [`ports_in_use`], each once. `None` stands for a port
    /// that has none.
    pub(crate) fn names_in_use(
        &self,
        catalog: &Catalog,
        service: &Object,
        ingresses: &[&Object],
    ) -> Vec<Option<&str>> {
        let ports = ports_in_use(catalog, service, ingresses);
        let mut names: Vec<_> = ports.into_iter().map(|port| self.name_for(port)).collect();
        if names.is_empty() {
            names.push(self.0.text(Self::DEFAULT));
        }
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// The Service's ports that these Ingresses route to, or all its ports if they route to none.
pub(crate) fn ports_in_use<'a>(
    catalog: &Catalog,
    service: &Object<'a>,
    ingresses: &[&Object],
) -> Vec<ServicePort<'a>> {
    let paths = ingresses.iter().flat_map(|ingress| catalog.paths_to(ingress, service));
    let of_paths = paths.filter_map(|path| path.backend()?.port());
    let defaults = ingresses.iter().filter_map(|ingress| ingress.as_ingress().default_backend());
    let own_defaults = defaults.filter(|backend| backend.service_name() == service.name);
    let routed_to: Vec<_> = of_paths.chain(own_defaults.filter_map(|it| it.port())).collect();
    let is_in_use = |port: &ServicePort| {
        routed_to.is_empty() || name_and_number(*port).any(|spelling| routed_to.contains(&spelling))
    };
    service.as_service().ports().iter().filter(is_in_use).collect()
}

/// The two ways in which other objects can refer to a Service's port.
fn name_and_number(port: ServicePort<'_>) -> impl Iterator<Item = &str> {
    let name = Some(port.name()).filter(|name| !name.is_empty());
    name.into_iter().chain(port.port().text())
}
