//! GKE Ingress, whose check is set by a BackendConfig that an annotation attaches to the Service.

mod configure;
mod lint;
mod service;

pub(crate) use configure::{configure, restore};
pub(crate) use lint::{lint, possible_gke_ingress};
