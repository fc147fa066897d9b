//! NetworkPolicies that stand between a balancer's check and the probe port.

use std::net::Ipv4Addr;

use super::backend::Backend;
use crate::wiring::Result;
use crate::wiring::contract::conventions::SIDECAR;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{IngressRule, LabelSelector, NetworkPolicySpec, key};
use crate::yaml::{Node, node};

/// Adds a policy that admits these address ranges to the probe port, if the input's policies would
/// block them. With no ranges, it admits any address.
pub(crate) fn open_probe_port(pod: &Backend, ranges: &[&str], plan: &mut Plan) -> Result<()> {
    let Some(blocking) = blocking_policy(pod, SIDECAR, ranges) else {
        return Ok(());
    };
    let name = pod.workload.stem();
    plan.warnings.push(format!(
        "{blocking} would block the balancer's checks, so NetworkPolicy/{name} opens port {} to {}",
        pod.port,
        if ranges.is_empty() { "any address".into() } else { ranges.join(" and ") }
    ));
    let made = Made {
        version: "networking.k8s.io/v1",
        kind: "NetworkPolicy",
        namespace: pod.workload.object.namespace,
        name: &name,
        body: opening_policy(pod, ranges),
    };
    pod.workload.provide(made, pod.catalog, &mut plan.changes)
}

/// Makes the `spec` of that policy.
fn opening_policy(pod: &Backend, ranges: &[&str]) -> Node {
    let mut rule = node!({"ports": [{"protocol": "TCP", "port": (pod.port)}]});
    if !ranges.is_empty() {
        let peers = ranges.iter().map(|range| node!({"ipBlock": {"cidr": (*range)}}));
        rule.set(key::FROM, Node::list(peers));
    }
    let selector = match LabelSelector::of_workload(pod.workload.object.spec()) {
        Some(selector) => selector.node().clone(),
        None => LabelSelector::build(pod.workload.pod_template().labels()),
    };
    node!({"spec": {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": [rule]}})
}

/// Reports a policy that keeps a balancer, which calls from these ranges, from the probe port.
pub(crate) fn lint(pod: &Backend, ranges: &[&str], report: &mut Report) {
    let port_name = pod.sidecar.port_numbered(pod.port).map_or("", |port| port.name());
    if let Some(policy) = blocking_policy(pod, port_name, ranges) {
        report.mistake(
            &Field::of(policy).at(&[key::SPEC, key::INGRESS]),
            format!(
                "no rule admits the balancer's checks of {}, so every pod looks unhealthy",
                pod.workload.object
            ),
            format!("admit TCP port {} from the balancer's addresses", pod.port),
        );
    }
}

/// The first policy that isolates the pod, unless its policies together admit all of these ranges
/// to the probe port. With no ranges, it is enough that they admit some range of addresses.
fn blocking_policy<'a>(
    pod: &Backend<'a>,
    port_name: &str,
    ranges: &[&str],
) -> Option<&'a Object<'a>> {
    let spec_of = |policy: &Object<'a>| NetworkPolicySpec::new(policy.spec());
    let mut policies = pod.catalog.selecting("NetworkPolicy", &pod.workload);
    policies.retain(|policy| spec_of(policy).limits_ingress());
    let rules = policies.iter().flat_map(|policy| spec_of(policy).ingress_rules());
    let rules: Vec<_> = rules.filter(|rule| rule.opens_tcp_port(pod.port, port_name)).collect();
    let is_open = if ranges.is_empty() {
        rules.iter().any(|rule| rule.admits_any_peer() || rule.address_ranges().next().is_some())
    } else {
        ranges.iter().all(|range| rules.iter().any(|rule| admits(*rule, range)))
    };
    if is_open { None } else { policies.first().copied() }
}

/// Whether a rule admits every address in a range.
fn admits(rule: IngressRule, range: &str) -> bool {
    rule.admits_any_peer() || rule.address_ranges().any(|admitted| covers(admitted, range))
}

/// Whether one IPv4 range, such as `10.0.0.0/8`, holds all of another.
fn covers(outer: &str, inner: &str) -> bool {
    let (Some((outer, outer_bits)), Some((inner, inner_bits))) =
        (parse_range(outer), parse_range(inner))
    else {
        return false;
    };
    let shared_leading_bits = (outer.to_bits() ^ inner.to_bits()).leading_zeros();
    outer_bits <= inner_bits && outer_bits <= shared_leading_bits
}

/// Splits a range into its address and the length of its prefix.
fn parse_range(range: &str) -> Option<(Ipv4Addr, u32)> {
    let (address, bits) = range.split_once('/')?;
    Some((address.parse().ok()?, bits.parse().ok()?))
}
