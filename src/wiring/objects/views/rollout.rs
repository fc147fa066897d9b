//! A Rollout of Argo Rollouts, which shifts traffic between two Services.

use super::key;
use super::view::{texts, view};
use crate::yaml::Node;

view! {
    /// The `spec` of a Rollout.
    RolloutSpec
}

impl<'a> RolloutSpec<'a> {
    fn canary(self) -> &'a Node {
        self.0.at(&[key::STRATEGY, key::CANARY])
    }

    /// The names of the Services between which its canary strategy shifts traffic.
    pub(crate) fn service_names(self) -> Vec<&'a str> {
        let canary = self.canary();
        let names = match canary.get(key::PING_PONG) {
            Some(pair) => [pair.text(key::PING_SERVICE), pair.text(key::PONG_SERVICE)],
            None => [canary.text(key::STABLE_SERVICE), canary.text(key::CANARY_SERVICE)],
        };
        names.into_iter().flatten().collect()
    }

    /// The names of the Ingresses through which it shifts the traffic of an AWS ALB.
    pub(crate) fn alb_ingress_names(self) -> Vec<&'a str> {
        let alb = self.canary().at(&[key::TRAFFIC_ROUTING, key::ALB]);
        let mut names = texts(alb, key::INGRESSES);
        names.extend(alb.text(key::INGRESS));
        names
    }
}
