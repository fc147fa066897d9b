//! A NetworkPolicy, as far as it limits the traffic into pods.

use super::key;
use super::port::{PortRef, is_tcp};
use super::selector::LabelSelector;
use super::view::{List, count, present, texts, view};
use crate::yaml::Node;

view! {
    /// The `spec` of a NetworkPolicy.
    NetworkPolicySpec
}

impl<'a> NetworkPolicySpec<'a> {
    pub(crate) fn pod_selector(self) -> LabelSelector<'a> {
        LabelSelector::new(self.0.at(&[key::POD_SELECTOR]))
    }

    /// Whether it blocks the incoming traffic that no rule admits. It does so by default.
    pub(crate) fn limits_ingress(self) -> bool {
        let types = texts(self.0, key::POLICY_TYPES);
        types.is_empty() || types.contains(&"Ingress")
    }

    pub(crate) fn ingress_rules(self) -> List<'a, IngressRule<'a>> {
        List::under(self.0, key::INGRESS)
    }
}

view! {
    /// One entry of a NetworkPolicy's `ingress`, which admits some peers to some ports.
    IngressRule
}

impl<'a> IngressRule<'a> {
    /// Whether it opens the TCP port that has this number and name. With no `ports`, it opens all.
    pub(crate) fn opens_tcp_port(self, number: u64, name: &str) -> bool {
        let entries = self.0.at(&[key::PORTS]).items();
        entries.is_empty()
            || entries.iter().any(|entry| is_tcp(entry) && covers(entry, number, name))
    }

    /// Whether it names no peers, and so admits everyone.
    pub(crate) fn admits_any_peer(self) -> bool {
        self.0.at(&[key::FROM]).items().is_empty()
    }

    /// The ranges of addresses that it admits, such as `10.0.0.0/8`.
    pub(crate) fn address_ranges(self) -> impl Iterator<Item = &'a str> {
        let peers = self.0.at(&[key::FROM]).items().iter();
        peers.filter_map(|peer| peer.at(&[key::IP_BLOCK]).text(key::CIDR))
    }
}

/// Whether an entry of a rule's `ports` covers a port. It may give a name, a number, a range, or
/// nothing, which stands for every port.
fn covers(entry: &Node, number: u64, name: &str) -> bool {
    let Some(port) = present(entry, key::PORT).map(PortRef::new) else { return true };
    match port.number() {
        Some(first) => (first..=count(entry, key::END_PORT).unwrap_or(first)).contains(&number),
        None => port.text() == Some(name),
    }
}
