//! NetworkPolicies that stand between a balancer's check and the probe port.

use std::net::Ipv4Addr;

use crate::wiring::Result;
use crate::wiring::balancer::Backend;
use crate::wiring::contract::conventions::SIDECAR;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{Object, name_of};
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::report::{Field, Report};
use crate::yaml::{Node, node};

pub fn open(pod: &Backend, sources: &[&str], plan: &mut Plan) -> Result<()> {
    let Some(policy) = blocking_policy(pod, SIDECAR, sources) else {
        return Ok(());
    };
    let mut rule = node!({"ports": [{"protocol": "TCP", "port": (pod.port)}]});
    if !sources.is_empty() {
        rule.set(
            "from",
            Node::list(sources.iter().map(|range| node!({"ipBlock": {"cidr": (*range)}}))),
        );
    }
    let selector = pod
        .workload
        .object
        .spec()
        .get("selector")
        .filter(|selector| selector.get("matchLabels").is_some());
    let selector =
        selector.cloned().unwrap_or_else(|| node!({"matchLabels": (pod.workload.labels())}));
    let body =
        node!({"spec": {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": [rule]}});
    plan.warnings.push(format!(
        "{policy} would block the balancer's checks, so NetworkPolicy/{} opens port {} to {}",
        pod.workload.stem(),
        pod.port,
        if sources.is_empty() { "any address".into() } else { sources.join(" and ") }
    ));
    let made = Made {
        version: "networking.k8s.io/v1",
        kind: "NetworkPolicy",
        namespace: pod.workload.object.namespace,
        name: &pod.workload.stem(),
        body,
    };
    pod.workload.provide(made, pod.catalog, &mut plan.changes)
}

/// For a pod whose sidecar a balancer calls.
pub fn lint(pod: &Backend, sources: &[&str], report: &mut Report) {
    let mut ports = pod.sidecar.at(&["ports"]).items().iter();
    let name = ports
        .find(|port| port.at(&["containerPort"]).as_count() == Some(pod.port))
        .map_or("", name_of);
    if let Some(policy) = blocking_policy(pod, name, sources) {
        report.mistake(
            &Field::of(policy).at(&["spec", "ingress"]),
            format!(
                "no rule admits the balancer's checks of {}, so every pod looks unhealthy",
                pod.workload.object
            ),
            format!("admit TCP port {} from the balancer's addresses", pod.port),
        );
    }
}

/// A policy that isolates the pod, unless the policies admit these `sources` to the probe port.
/// With no `sources`, any range of addresses will do. `name` is the port's.
fn blocking_policy<'a>(pod: &Backend<'a>, name: &str, sources: &[&str]) -> Option<&'a Object<'a>> {
    let (mut policies, port) = (pod.catalog.selecting("NetworkPolicy", &pod.workload), pod.port);
    policies.retain(|policy| {
        let types = policy.spec().at(&["policyTypes"]).items();
        types.is_empty() || types.iter().any(|kind| kind.as_text() == Some("Ingress"))
    });
    let is_port = |entry: &Node| {
        let first = entry.at(&["port"]);
        let in_range =
            |first| (first..=entry.at(&["endPort"]).as_count().unwrap_or(first)).contains(&port);
        matches!(entry.text("protocol"), None | Some("TCP"))
            && (first.is_null()
                || first.as_text() == Some(name)
                || first.as_count().is_some_and(in_range))
    };
    let admits = |rule: &Node, source: Option<&str>| {
        let (ports, peers) = (rule.at(&["ports"]).items(), rule.at(&["from"]).items());
        let mut ranges = peers.iter().filter_map(|peer| peer.at(&["ipBlock"]).text("cidr"));
        (ports.is_empty() || ports.iter().any(is_port))
            && (peers.is_empty() || ranges.any(|range| source.is_none_or(|own| covers(range, own))))
    };
    let rules = policies.iter().flat_map(|policy| policy.spec().at(&["ingress"]).items());
    let is_admitted = |source| rules.clone().any(|rule| admits(rule, source));
    let is_open = is_admitted(None) && sources.iter().all(|source| is_admitted(Some(source)));
    policies.first().copied().filter(|_| !is_open)
}

/// Whether one IPv4 range, such as `10.0.0.0/8`, holds all of another.
fn covers(outer: &str, inner: &str) -> bool {
    let parse = |range: &str| {
        let (address, bits) = range.split_once('/')?;
        Some((address.parse::<Ipv4Addr>().ok()?.to_bits(), bits.parse::<u32>().ok()?))
    };
    parse(outer).zip(parse(inner)).is_some_and(|((outer, bits), (inner, inner_bits))| {
        bits <= inner_bits && (outer ^ inner).leading_zeros() >= bits
    })
}
