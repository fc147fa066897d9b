//! The probe port and the admin port. No health logic lives here.

mod accepted;
pub(crate) mod admin;
mod connections;
mod grpc;
mod handler;
mod http2;
pub(crate) mod listener;
mod metrics;
mod page;
mod plots;
pub(crate) mod probes;
pub(crate) mod proxy;
pub(crate) mod request;
mod response;
