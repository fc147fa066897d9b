//! What a pod's balancers ask of its drain.

use super::Balancer;
use crate::wiring::objects::object::Object;

/// A drain's `delay` and `timeout` in seconds, for a config that sets neither.
///
/// The delay is how long the balancer may go on sending, since sparse requests look like quiet.
/// The timeout is at least twice that, since with `notify` or `idleWhen` traffic gets only half.
#[derive(Clone, Copy)]
pub struct Pace {
    pub delay: u64,
    pub timeout: u64,
}

/// The slowest of their paces.
pub fn pace(balancers: &[&Balancer]) -> Option<Pace> {
    balancers.iter().map(|balancer| balancer.pace).reduce(|one, other| Pace {
        delay: one.delay.max(other.delay),
        timeout: one.timeout.max(other.timeout),
    })
}

/// Whether kube-proxy sends some of a Service's traffic only to pods on its own node.
pub fn keeps_traffic_on_the_node(service: &Object) -> bool {
    has_local_traffic(service) || service.spec().text("internalTrafficPolicy") == Some("Local")
}

pub fn has_local_traffic(service: &Object) -> bool {
    service.spec().text("externalTrafficPolicy") == Some("Local")
}
