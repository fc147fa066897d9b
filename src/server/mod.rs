//! The probe port and the admin port. No health logic lives here.

mod accepted;
pub mod admin;
mod connections;
mod grpc;
mod handler;
mod http2;
pub mod listener;
mod metrics;
mod page;
mod plots;
pub mod probes;
pub mod proxy;
pub mod request;
mod response;
