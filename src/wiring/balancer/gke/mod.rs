//! GKE's two kinds of balancer: that of an Ingress, and that of a Gateway.

pub(crate) mod backend_service;
pub(crate) mod gateway;
pub(super) mod inferred_check;
pub(crate) mod ingress;
