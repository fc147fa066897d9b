//! The names and numbers that `inject` writes and `lint` expects.

use crate::rules::verdict::Probe;
use crate::wiring::objects::workload::tcp_ports;
use crate::yaml::Node;

/// The name of the container and of its port.
pub const SIDECAR: &str = "probeshim";
/// Labels of a pod template. The first asks for wiring, and wiring writes the second.
pub const INJECT_LABEL: &str = "probeshim/inject";
pub const WIRED_LABEL: &str = "probeshim/wired";
pub const CONFIG_ANNOTATION: &str = "probeshim/config";
pub const RECIPE_ANNOTATION: &str = "probeshim/recipe";
pub const RECORD_ANNOTATION: &str = "probeshim/injected";
/// Lists the folders that another injector mounts into every container.
pub const MOUNTED_ANNOTATION: &str = "probeshim/mounted-at-admission";
/// Where 0.1 kept the config.
pub const CONFIG_VOLUME: &str = "probeshim-config";
pub const CONFIG_KEY: &str = "probeshim.yaml";
pub const HANDLERS: [&str; 4] = ["httpGet", "tcpSocket", "grpc", "exec"];
pub const TOKEN_VOLUME: &str = "probeshim-token";
pub const TOKEN_FOLDER: &str = crate::source::kubernetes::SERVICE_ACCOUNT;
pub const DEFAULT_PORT: u64 = crate::config::DEFAULT_LISTEN.port() as u64;

/// The probe port, as far as a sidecar's declared ports show it.
pub fn probe_port(sidecar: &Node) -> u64 {
    tcp_ports(sidecar).min_by_key(|port| *port != DEFAULT_PORT).unwrap_or(DEFAULT_PORT)
}

pub fn probe_field(probe: Probe) -> &'static str {
    match probe {
        Probe::Ready => "readinessProbe",
        Probe::Live => "livenessProbe",
        Probe::Startup => "startupProbe",
    }
}

/// Whether the sidecar sets this header itself, so that it cannot be copied from a probe.
pub fn is_sidecars_header(name: &str) -> bool {
    ["accept-encoding", "connection", "content-length", "transfer-encoding", "upgrade"]
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name))
}

/// Whether a check's `http` source sets this header.
pub fn has_header(source: &Node, name: &str) -> bool {
    source.at(&["headers"]).entries().any(|(own, _)| own.eq_ignore_ascii_case(name))
}
