//! Sockets, TLS and the HTTP clients, and what the kernel reports about the pod's connections. It
//! knows nothing of checks.

pub(crate) mod address;
pub(crate) mod connect;
pub(crate) mod connection;
#[cfg_attr(not(target_os = "linux"), path = "no_diagnostics.rs")]
pub(crate) mod diagnostics;
pub(crate) mod errors;
pub(crate) mod grpc_health;
pub(crate) mod head;
pub(crate) mod http1;
pub(crate) mod http2;
pub(crate) mod own;
mod p521;
pub(crate) mod socket;
pub(crate) mod sys;
pub(crate) mod tls;
pub(crate) mod transport;
pub(crate) mod worker;
