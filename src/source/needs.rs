//! What a source needs from its pod, so that wiring can provide it. Pure.

use crate::net::address::Address;

/// What a source needs from the pod that it runs in.
#[derive(Clone, Default)]
pub(crate) struct Needs {
    /// The host and port that it connects to, if they are known away from the pod.
    pub address: Option<Address>,
    /// Whether the server is asked over UDP, so that a refused connection says nothing about it.
    pub is_udp: bool,
    /// The Unix socket that it connects to instead.
    pub socket: Option<String>,
    /// Every path that it opens, the socket's too, but not the service account's.
    pub files: Vec<String>,
    /// A path of the Kubernetes API, which the pod needs the right to get.
    pub api_path: Option<String>,
}
