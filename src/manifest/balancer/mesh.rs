//! Service meshes that stand between a balancer's check and the probe port.

use super::verify::lists;
use super::wire::Annotate;
use crate::manifest::inject::{Input, Output};
use crate::manifest::lint::{Field, Report, Wired};
use crate::manifest::object::{ANNOTATIONS, name_of};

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

pub fn exempt(input: &Input, output: &mut Output) {
    let namespace = input.catalog.find("Namespace", "", input.workload.object.namespace);
    let mut annotations = Annotate::new(input.template(output), "");
    // A mesh is often turned on for a whole namespace, which the input need not show.
    for Mesh { exemption, .. } in &MESHES {
        // The pod's list replaces its namespace's.
        let inherited = namespace.and_then(|namespace| namespace.annotation(exemption));
        if let (None, Some(ports)) = (annotations.get(exemption), inherited) {
            annotations.set(exemption, ports);
        }
        annotations.add(exemption, &input.port().to_string());
    }
}

/// For a pod whose sidecar a balancer calls.
pub fn lint(pod: &Wired, report: &mut Report) {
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
