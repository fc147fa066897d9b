//! The table of the balancers that `--balancer` can name.

use super::backend::Backend;
use super::pace::Pace;
use super::verify::CheckTiming;
use super::{aws, azure, gke};
use crate::wiring::Result;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;

/// Every kind of balancer.
///
/// To add one, add a row here, and a branch to `probeshim.balancer` in the library chart.
pub(crate) static BALANCERS: [Balancer; 6] = [
    Balancer {
        name: "gke",
        about: "GKE Ingress",
        created_for: CreatedFor::Ingress,
        source_ranges: Some(&gke::backend_service::SOURCE_RANGES),
        pace: gke::backend_service::PACE,
        configure: gke::ingress::configure,
        restore: gke::ingress::restore,
        lint: gke::ingress::lint,
    },
    Balancer {
        name: "gke-gateway",
        about: "GKE Gateway",
        created_for: CreatedFor::Route,
        source_ranges: Some(&gke::backend_service::SOURCE_RANGES),
        pace: gke::backend_service::PACE,
        configure: gke::gateway::configure,
        restore: gke::gateway::restore,
        lint: gke::gateway::lint,
    },
    Balancer {
        name: "aws-alb",
        about: "AWS Application Load Balancer",
        created_for: CreatedFor::Ingress,
        source_ranges: Some(&[]),
        pace: aws::alb::PACE,
        configure: aws::alb::configure,
        restore: aws::alb::restore,
        lint: aws::alb::lint,
    },
    Balancer {
        name: "aws-nlb",
        about: "AWS Network Load Balancer",
        created_for: CreatedFor::Service,
        source_ranges: Some(&[]),
        pace: aws::nlb::PACE,
        configure: aws::nlb::configure,
        restore: aws::nlb::restore,
        lint: aws::nlb::lint,
    },
    Balancer {
        name: "azure-lb",
        about: "Azure Load Balancer",
        created_for: CreatedFor::Service,
        source_ranges: None,
        pace: azure::lb::PACE,
        configure: azure::lb::configure,
        restore: azure::lb::restore,
        lint: azure::lb::lint,
    },
    Balancer {
        name: "azure-agic",
        about: "Azure Application Gateway",
        created_for: CreatedFor::Ingress,
        source_ranges: Some(&[]),
        pace: azure::agic::PACE,
        configure: azure::agic::configure,
        restore: azure::agic::restore,
        lint: azure::agic::lint,
    },
];

/// One kind of balancer. Each of its functions is given a pod and one Service that selects it.
pub struct Balancer {
    /// The value of `--balancer`, and the name of its lint rule.
    pub name: &'static str,
    /// The product's name.
    pub about: &'static str,
    pub(super) created_for: CreatedFor,
    /// The address ranges that its checks of pods come from. The list is empty if they vary, and
    /// `None` if it checks nodes instead.
    pub(in crate::wiring) source_ranges: Option<&'static [&'static str]>,
    pub(in crate::wiring) pace: Pace,
    /// Points its health check at the sidecar.
    pub(super) configure: fn(&Backend, &Object, &mut Plan) -> Result<()>,
    /// Points its health check back at the app, for a pod that loses its sidecar. Returns whether
    /// there was a check that depended on the sidecar.
    pub(in crate::wiring) restore: fn(&Backend, &Object, &mut Plan) -> Result<bool>,
    /// Reports the mistakes in its settings, if the Service is behind such a balancer. Returns the
    /// timing of each check that depends on the sidecar.
    pub(in crate::wiring) lint:
        for<'a> fn(&Backend<'a>, &'a Object<'a>, &mut Report) -> Vec<CheckTiming<'a>>,
}

impl Balancer {
    /// Whether it checks pods. Otherwise it checks nodes, which answer for their ready pods.
    pub(in crate::wiring) fn calls_pods(&self) -> bool {
        self.source_ranges.is_some()
    }
}

/// The kind of object for which the cloud's controller creates a balancer.
#[derive(PartialEq)]
pub(super) enum CreatedFor {
    /// A Service of type LoadBalancer.
    Service,
    Ingress,
    /// A route of the Gateway API.
    Route,
}

/// The pace of a drain that suits all of these balancers. `None` if there are none.
pub(crate) fn pace(balancers: &[&Balancer]) -> Option<Pace> {
    balancers.iter().map(|balancer| balancer.pace).reduce(Pace::slower)
}
