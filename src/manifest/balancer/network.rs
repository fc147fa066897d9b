//! What can stand between a balancer's check and the probe port: meshes and NetworkPolicies.

use super::verify::lists;
use super::wire::Annotate;
use crate::manifest::Result;
use crate::manifest::catalog::Catalog;
use crate::manifest::inject::{Input, Output};
use crate::manifest::lint::{Field, Report, Wired};
use crate::manifest::object::{ANNOTATIONS, Object, name_of};
use crate::manifest::pod::Workload;
use crate::manifest::wiring::SIDECAR;
use crate::yaml::{Node, node};

struct Mesh {
    proxy: &'static str,
    /// Labels or annotations, of the pod or its namespace, that turn it on or off.
    switches: &'static [&'static str],
    exemption: &'static str,
}

const MESHES: [Mesh; 2] = [
    Mesh {
        proxy: "istio-proxy",
        switches: &["sidecar.istio.io/inject", "istio-injection", "istio.io/rev"],
        exemption: "traffic.sidecar.istio.io/excludeInboundPorts",
    },
    Mesh {
        proxy: "linkerd-proxy",
        switches: &["linkerd.io/inject"],
        exemption: "config.linkerd.io/skip-inbound-ports",
    },
];

pub fn open(input: &Input, sources: &[&str], output: &mut Output) -> Result<()> {
    // A mesh is often turned on for a whole namespace, which the input need not show.
    let mut annotations = Annotate::new(input.template(output), "");
    MESHES.iter().for_each(|mesh| annotations.add(mesh.exemption, &input.port().to_string()));

    let Some(policy) = blocking_policy(input.catalog, &input.workload, input.port(), SIDECAR)
    else {
        return Ok(());
    };
    let mut rule = node!({"ports": [{"protocol": "TCP", "port": (input.port())}]});
    if !sources.is_empty() {
        rule.set(
            "from",
            Node::list(sources.iter().map(|range| node!({"ipBlock": {"cidr": (*range)}}))),
        );
    }
    let selector = input
        .workload
        .object
        .spec()
        .get("selector")
        .filter(|selector| selector.get("matchLabels").is_some());
    let selector =
        selector.cloned().unwrap_or_else(|| node!({"matchLabels": (input.workload.labels())}));
    let body =
        node!({"spec": {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": [rule]}});
    output.warnings.push(format!(
        "{policy} would block the balancer's checks, so NetworkPolicy/{} opens port {} to {}",
        input.stem(),
        input.port(),
        if sources.is_empty() { "any address".into() } else { sources.join(" and ") }
    ));
    input.provide(
        ("networking.k8s.io/v1", "NetworkPolicy"),
        input.workload.object.namespace,
        &input.stem(),
        body,
        output,
    )
}

/// For a pod whose sidecar a balancer calls.
pub fn lint_mesh(pod: &Wired, report: &mut Report) {
    let workload = pod.workload;
    let namespace = pod.catalog.find("Namespace", "", workload.object.namespace);
    let owners = [Some(workload.template()), namespace.map(|namespace| namespace.node)];
    let maps = owners
        .into_iter()
        .flatten()
        .flat_map(|owner| [owner.at(&["metadata", "labels"]), owner.at(&ANNOTATIONS)]);
    let maps: Vec<_> = maps.collect();
    for mesh in &MESHES {
        let setting = |key| maps.iter().find_map(|map| map.text(key));
        let switch = mesh.switches.iter().find_map(|key| setting(key));
        let is_on = switch.is_some_and(|value| !matches!(value, "false" | "disabled"))
            || workload.all_containers().any(|container| name_of(container) == mesh.proxy);
        if is_on && !setting(mesh.exemption).is_some_and(|ports| lists(ports, pod.port)) {
            report.mistake(
                &Field::of(workload.object).at(workload.template_path).annotation(mesh.exemption),
                "the balancer's checks are plain text, which the mesh rejects under strict mTLS or a deny policy",
                format!("add {}", pod.port),
            );
        }
    }
}

/// For a pod whose sidecar a balancer calls.
pub fn lint_policies(pod: &Wired, report: &mut Report) {
    let mut ports = pod.sidecar.node.at(&["ports"]).items().iter();
    let name = ports
        .find(|port| port.at(&["containerPort"]).as_count() == Some(pod.port))
        .map_or("", name_of);
    if let Some(policy) = blocking_policy(pod.catalog, &pod.workload, pod.port, name) {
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

/// A policy that isolates the pod, unless some policy admits the port from outside the cluster.
fn blocking_policy<'a>(
    catalog: &Catalog<'a>,
    workload: &Workload,
    port: u64,
    name: &str,
) -> Option<&'a Object<'a>> {
    let mut policies = catalog.selecting("NetworkPolicy", workload);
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
    let admits = |rule: &Node| {
        let (ports, peers) = (rule.at(&["ports"]).items(), rule.at(&["from"]).items());
        (ports.is_empty() || ports.iter().any(is_port))
            && (peers.is_empty() || peers.iter().any(|peer| peer.get("ipBlock").is_some()))
    };
    let is_open =
        policies.iter().flat_map(|policy| policy.spec().at(&["ingress"]).items()).any(admits);
    policies.first().copied().filter(|_| !is_open)
}
