//! Cloud load balancers: how to point each one's health check at the sidecar, how to point it back
//! at the app, and how to tell whether it is set up right.
//!
//! `kinds.rs` lists the balancers, and each cloud has a folder.

mod annotations;
mod aws;
mod azure;
mod backend;
mod check_defaults;
mod configure;
mod gke;
mod kinds;
pub(super) mod mesh;
pub(super) mod network_policy;
mod number_list;
mod pace;
mod replaced;
mod routing;
mod verify;

pub(super) use azure::agic::keep_on_the_app;
pub(super) use backend::Backend;
pub(super) use configure::configure;
pub(super) use gke::inferred_check::{may_be_behind_gke, warning_of_lost_check};
pub(super) use kinds::pace;
pub(crate) use kinds::{BALANCERS, Balancer};
pub(super) use verify::CheckTiming;
