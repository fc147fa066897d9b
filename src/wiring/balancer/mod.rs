//! Cloud load balancers: how to point each one's health check at the sidecar, and how to tell if it is.

mod aws;
mod azure;
mod backend;
mod configure;
mod gke;
pub(super) mod mesh;
pub(super) mod network_policy;
mod pace;
mod replaced;
mod verify;

use super::Result;
use super::objects::catalog::Catalog;
use super::objects::changes::Plan;
use super::objects::object::Object;
use super::objects::report::Report;
use crate::yaml::Node;
pub(super) use azure::agic::keep_on_the_app;
pub(super) use backend::Backend;
pub(super) use configure::configure;
pub(super) use pace::{Pace, keeps_traffic_on_the_node, pace};
pub(super) use verify::Cadence;

/// To add a balancer, add a row here, and a branch to `probeshim.balancer` in the library chart.
pub static BALANCERS: [Balancer; 6] = [
    Balancer {
        name: "gke",
        about: "GKE Ingress",
        front: Front::Ingress,
        sources: Some(&gke::SOURCES),
        pace: gke::PACE,
        configure: gke::ingress::configure,
        restore: gke::ingress::restore,
        lint: gke::ingress::lint,
    },
    Balancer {
        name: "gke-gateway",
        about: "GKE Gateway",
        front: Front::Route,
        sources: Some(&gke::SOURCES),
        pace: gke::PACE,
        configure: gke::gateway::configure,
        restore: gke::gateway::restore,
        lint: gke::gateway::lint,
    },
    Balancer {
        name: "aws-alb",
        about: "AWS Application Load Balancer",
        front: Front::Ingress,
        sources: Some(&[]),
        pace: aws::alb::PACE,
        configure: aws::alb::configure,
        restore: aws::alb::restore,
        lint: aws::alb::lint,
    },
    Balancer {
        name: "aws-nlb",
        about: "AWS Network Load Balancer",
        front: Front::Service,
        sources: Some(&[]),
        pace: aws::nlb::PACE,
        configure: aws::nlb::configure,
        restore: aws::nlb::restore,
        lint: aws::nlb::lint,
    },
    Balancer {
        name: "azure-lb",
        about: "Azure Load Balancer",
        front: Front::Service,
        sources: None,
        pace: azure::lb::PACE,
        configure: azure::lb::configure,
        restore: azure::lb::restore,
        lint: azure::lb::lint,
    },
    Balancer {
        name: "azure-agic",
        about: "Azure Application Gateway",
        front: Front::Ingress,
        sources: Some(&[]),
        pace: azure::agic::PACE,
        configure: azure::agic::configure,
        restore: azure::agic::restore,
        lint: azure::agic::lint,
    },
];

/// What balancers call. It stays the same when the rules change.
const PATH: &str = "/healthz";

pub struct Balancer {
    /// The value of `--balancer`, and the name of its lint rule.
    pub name: &'static str,
    pub about: &'static str,
    front: Front,
    /// The ranges that its checks come from; empty if they vary. `None` if it does not call pods.
    pub(super) sources: Option<&'static [&'static str]>,
    pub(super) pace: Pace,
    /// Called for each Service behind it.
    configure: fn(&Backend, &Object, &mut Plan) -> Result<()>,
    /// Called for each Service of a pod that loses its sidecar. Points the check back at the app,
    /// and returns whether there was one that followed the sidecar.
    pub(super) restore: fn(&Backend, &Object, &mut Plan) -> Result<bool>,
    /// Called for each Service that selects a wired pod. Returns the checks that follow the sidecar.
    pub(super) lint: for<'a> fn(&Backend<'a>, &'a Object<'a>, &mut Report) -> Vec<Cadence<'a>>,
}

impl Balancer {
    /// False if it checks nodes, which answer for their ready pods.
    pub(super) fn calls_pods(&self) -> bool {
        self.sources.is_some()
    }
}

/// What asks the cloud for the balancer.
enum Front {
    /// A Service of type LoadBalancer.
    Service,
    Ingress,
    /// A route of the Gateway API.
    Route,
}

fn ingresses<'a>(catalog: &Catalog<'a>, service: &Object) -> Vec<&'a Object<'a>> {
    let mut found = catalog.naming("Ingress", service);
    // Argo Rollouts adds its Services to these Ingresses only in the cluster.
    for rollout in catalog.naming("Rollout", service) {
        let alb = rollout.spec().at(&["strategy", "canary", "trafficRouting", "alb"]);
        let names = alb.at(&["ingresses"]).items().iter().chain(alb.get("ingress"));
        let find = |name: &Node| catalog.find("Ingress", rollout.namespace, name.as_text()?);
        found.extend(names.filter_map(find));
    }
    found.sort_by_key(|ingress| &ingress.place);
    found.dedup_by_key(|ingress| &ingress.place);
    found
}

fn routes<'a>(catalog: &Catalog<'a>, service: &Object) -> Vec<&'a Object<'a>> {
    ["HTTPRoute", "GRPCRoute"].iter().flat_map(|kind| catalog.naming(kind, service)).collect()
}

pub(super) fn is_load_balancer(service: &Object) -> bool {
    service.spec().text("type") == Some("LoadBalancer")
}

fn ingress_class<'a>(ingress: &Object<'a>) -> Option<&'a str> {
    ingress.annotation("kubernetes.io/ingress.class").or(ingress.spec().text("ingressClassName"))
}

fn has_annotation_under(object: &Object, prefix: &str) -> bool {
    object.annotations().entries().any(|(key, _)| key.starts_with(prefix))
}
