//! Sockets, TLS and the HTTP clients, and what the kernel reports about the pod's connections. It
//! knows nothing of checks.

pub mod address;
pub mod connect;
pub mod connection;
#[cfg_attr(not(target_os = "linux"), path = "no_diagnostics.rs")]
pub mod diagnostics;
pub mod errors;
pub mod grpc_health;
pub mod head;
pub mod http1;
pub mod http2;
pub mod own;
mod p521;
pub mod socket;
pub mod sys;
pub mod tls;
pub mod transport;
pub mod worker;
