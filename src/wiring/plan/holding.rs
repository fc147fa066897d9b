//! Decides whether a pod's containers are held until a drain is over, when the pod is deleted.

use super::earlier::Earlier;
use super::request::Request;
use crate::wiring::objects::controller::Controller;
use crate::wiring::objects::workload::Workload;

/// Whether the pod is held. `asks_for_drain` says whether the workload's own config asks for that.
///
/// A Job has no traffic to drain. Holding a pod that is replaced late can lengthen an outage, so
/// that needs a config or a balancer that asks for it.
pub(crate) fn is_held(
    request: &Request,
    workload: &Workload,
    earlier: Option<&Earlier>,
    asks_for_drain: bool,
) -> bool {
    let has_balancer =
        !request.options.balancers.is_empty() || earlier.is_some_and(Earlier::has_balancer);
    let is_replaced_late = Controller::of(workload, request.catalog).replaces_pods_late();
    !workload.is_job() && (asks_for_drain || has_balancer || !is_replaced_late)
}
