//! GKE's two kinds of balancer: that of an Ingress, and that of a Gateway.

pub mod backend_service;
pub mod gateway;
pub mod ingress;
