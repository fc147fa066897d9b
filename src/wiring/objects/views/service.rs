//! A Service and its ports.

use super::key;
use super::metadata::StringMap;
use super::port::{PortRef, is_tcp};
use super::view::{List, is_true, name_of, view};

view! {
    /// The `spec` of a Service.
    ServiceSpec
}

impl<'a> ServiceSpec<'a> {
    /// The labels that its pods have. If there are none, it selects no pod.
    pub(crate) fn selector(self) -> StringMap<'a> {
        StringMap::new(self.0.at(&[key::SELECTOR]))
    }

    pub(crate) fn ports(self) -> List<'a, ServicePort<'a>> {
        List::under(self.0, key::PORTS)
    }

    pub(crate) fn is_load_balancer(self) -> bool {
        self.0.text(key::TYPE) == Some("LoadBalancer")
    }

    pub(crate) fn load_balancer_class(self) -> Option<&'a str> {
        self.0.text(key::LOAD_BALANCER_CLASS)
    }

    /// Whether it has no cluster IP, so that its name resolves to the pods' own addresses.
    pub(crate) fn is_headless(self) -> bool {
        self.0.text(key::CLUSTER_IP) == Some("None")
    }

    pub(crate) fn publishes_not_ready_addresses(self) -> bool {
        is_true(self.0, key::PUBLISH_NOT_READY_ADDRESSES)
    }

    /// Whether a node sends traffic from outside the cluster only to its own pods.
    pub(crate) fn has_local_external_traffic(self) -> bool {
        self.0.text(key::EXTERNAL_TRAFFIC_POLICY) == Some("Local")
    }

    /// Whether a node sends any of its traffic, from outside or inside, only to its own pods.
    pub(crate) fn has_local_traffic(self) -> bool {
        self.has_local_external_traffic()
            || self.0.text(key::INTERNAL_TRAFFIC_POLICY) == Some("Local")
    }
}

view! {
    /// One entry of a Service's `ports`.
    ServicePort
}

impl<'a> ServicePort<'a> {
    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    pub(crate) fn is_tcp(self) -> bool {
        is_tcp(self.0)
    }

    /// The port that the Service's clients call.
    pub(crate) fn port(self) -> PortRef<'a> {
        PortRef::new(self.0.at(&[key::PORT]))
    }

    /// The `targetPort`, if the manifest sets one.
    pub(crate) fn written_target(self) -> Option<PortRef<'a>> {
        self.0.get(key::TARGET_PORT).map(PortRef::new)
    }

    /// The port of the pods that it leads to. By default that has the same number as its own.
    pub(crate) fn target(self) -> PortRef<'a> {
        self.written_target().unwrap_or(self.port())
    }
}
