//! The names and numbers that `inject` writes and `lint` expects.

use crate::wiring::objects::views::Container;
use crate::yaml::Node;

/// The name of the sidecar's container and of its port.
pub const SIDECAR: &str = "probeshim";
/// The label with which a user asks for a pod to be wired.
pub const INJECT_LABEL: &str = "probeshim/inject";
/// The label that wiring puts on a pod.
pub(crate) const WIRED_LABEL: &str = "probeshim/wired";
/// Holds the text of a pod's own config.
pub const CONFIG_ANNOTATION: &str = "probeshim/config";
/// Names a recipe, in place of a config.
pub const RECIPE_ANNOTATION: &str = "probeshim/recipe";
/// Says which probes call the sidecar.
pub const PROBES_ANNOTATION: &str = "probeshim/probes";
/// Names the sidecar's image.
pub(crate) const IMAGE_ANNOTATION: &str = "probeshim/image";
/// Lists the sidecar's resources, as `--resources` does.
pub(crate) const RESOURCES_ANNOTATION: &str = "probeshim/resources";
/// Says where the injector took a pod's config from.
pub const CONFIG_FROM_ANNOTATION: &str = "probeshim/config-from";
/// Holds a digest of the settings that the injector wired a pod with.
pub const DIGEST_ANNOTATION: &str = "probeshim/digest";
/// Holds the injector's warnings, since whoever creates a pod is usually a controller.
pub const WARNINGS_ANNOTATION: &str = "probeshim/warnings";
/// Says why the injector admitted a pod with no sidecar.
pub const NOT_WIRED_ANNOTATION: &str = "probeshim/not-wired";
/// Holds the record of what wiring did to an object.
pub(crate) const RECORD_ANNOTATION: &str = "probeshim/injected";
/// Lists the folders that another injector mounts into every container.
pub(crate) const MOUNTED_ANNOTATION: &str = "probeshim/mounted-at-admission";
/// The volume that gives the sidecar alone a token for the Kubernetes API, and where it is mounted.
pub(crate) const TOKEN_VOLUME: &str = "probeshim-token";
pub(crate) const TOKEN_FOLDER: &str = crate::source::kubernetes::SERVICE_ACCOUNT;
/// The sidecar's variable that moves its admin port.
pub(crate) const ADMIN_VARIABLE: &str = "PROBESHIM_ADMIN";
/// The port on which the sidecar answers probes, unless it is moved.
pub(crate) const DEFAULT_PORT: u64 = crate::config::DEFAULT_LISTEN.port() as u64;

/// The probe port, as far as a sidecar's declared ports show it.
pub(crate) fn probe_port(sidecar: Container) -> u64 {
    if sidecar.declares_tcp_port(DEFAULT_PORT) {
        return DEFAULT_PORT;
    }
    sidecar.tcp_ports().next().unwrap_or(DEFAULT_PORT)
}

/// Whether the sidecar sets this header itself, so that it cannot be copied from a probe.
pub(crate) fn is_sidecars_header(name: &str) -> bool {
    ["accept-encoding", "connection", "content-length", "transfer-encoding", "upgrade"]
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name))
}

/// Whether a check's `http` source sets this header.
pub(crate) fn has_header(source: &Node, name: &str) -> bool {
    source.at(&["headers"]).entries().any(|(own, _)| own.eq_ignore_ascii_case(name))
}
