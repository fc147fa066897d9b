//! Service meshes that stand between a balancer's check, or the app's hook, and the probe port.

use super::configure::Annotate;
use super::verify::lists;
use crate::wiring::Result;
use crate::wiring::balancer::Backend;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, Object, name_of};
use crate::wiring::objects::report::{Field, Report};
use crate::yaml::Node;

struct Mesh {
    name: &'static str,
    proxy: &'static str,
    /// Labels or annotations, of the pod or its namespace, that turn it on or off.
    switches: &'static [&'static str],
    /// Whether a pod takes the annotations below from its namespace.
    inherits: bool,
    /// A pod's list of ports that bypass the proxy. It replaces the mesh-wide one.
    exemption: &'static str,
    /// That list as the mesh is shipped.
    exempt_by_default: &'static str,
    /// Each asks for a native proxy. Versions differ in which they read; the first wins.
    native: &'static [&'static str],
}

const ISTIO: Mesh = Mesh {
    name: "Istio",
    proxy: "istio-proxy",
    switches: &["sidecar.istio.io/inject", "istio-injection", "istio.io/rev"],
    inherits: false,
    exemption: "traffic.sidecar.istio.io/excludeInboundPorts",
    exempt_by_default: "",
    native: &["sidecar.istio.io/nativeSidecar"],
};
const LINKERD: Mesh = Mesh {
    name: "Linkerd",
    proxy: "linkerd-proxy",
    switches: &["linkerd.io/inject"],
    inherits: true,
    exemption: "config.linkerd.io/skip-inbound-ports",
    exempt_by_default: "4567,4568",
    native: &[
        "config.linkerd.io/proxy-enable-native-sidecar",
        "config.alpha.linkerd.io/proxy-enable-native-sidecar",
    ],
};
const MESHES: [Mesh; 2] = [ISTIO, LINKERD];

/// The annotations that list the ports that a mesh leaves alone.
pub fn exemptions() -> [&'static str; 2] {
    MESHES.map(|mesh| mesh.exemption)
}

impl Mesh {
    fn is_on(&self, pod: &Backend) -> bool {
        let owners =
            [pod.workload.template()].into_iter().chain(namespace(pod).map(|own| own.node));
        let maps =
            owners.flat_map(|owner| [owner.at(&["metadata", "labels"]), owner.at(&ANNOTATIONS)]);
        let switch =
            self.switches.iter().find_map(|key| maps.clone().find_map(|map| map.text(key)));
        switch.is_some_and(|value| !matches!(value, "false" | "disabled"))
            || pod.workload.all_containers().any(|container| name_of(container) == self.proxy)
    }

    fn setting<'a>(&self, pod: &Backend<'a>, key: &str) -> Option<&'a str> {
        let own = pod.workload.template().at(&ANNOTATIONS).text(key);
        own.or_else(|| namespace(pod).filter(|_| self.inherits)?.annotation(key))
    }

    /// `None` if the mesh's version decides.
    fn is_native(&self, pod: &Backend) -> Option<bool> {
        let is_proxy = |container| name_of(container) == self.proxy;
        let asked = self.native.iter().find_map(|key| self.setting(pod, key));
        let is_there = pod.workload.init_containers().iter().any(is_proxy).then_some(true);
        is_there.or(asked.map(|value| value == "true"))
    }
}

/// Whether a container is a mesh's proxy, which a live pod has beside the app's.
pub fn is_proxy(container: &str) -> bool {
    MESHES.iter().any(|mesh| mesh.proxy == container)
}

fn namespace<'a>(pod: &Backend<'a>) -> Option<&'a Object<'a>> {
    pod.catalog.find("Namespace", "", pod.workload.object.namespace)
}

fn annotation<'a>(pod: &Backend<'a>, key: &str) -> Field<'a> {
    Field::template_of(pod.workload).annotation(key)
}

/// Istio exempts ports and rewrites probes only as it adds its proxy, so both would come too late.
pub fn refuse_after_istio(pod: &Backend) -> Result<()> {
    let is_injected = ISTIO.setting(pod, "sidecar.istio.io/status").is_some();
    // Its init container holds the exemptions as they were then. Its CNI plugin reads the annotation.
    let mut init = pod.workload.init_containers().iter().filter(|own| name_of(own) == "istio-init");
    let exempt = match init.next().map(|init| init.at(&["args"]).items()) {
        Some(args) => args.iter().filter_map(Node::as_text).skip_while(|arg| *arg != "-d").nth(1),
        None => ISTIO.setting(pod, ISTIO.exemption),
    };
    if is_injected && !exempt.is_some_and(|ports| lists(ports, pod.port)) && !pod.was_wired {
        return Err(pod.workload.object.refusal(format_args!(
            "Istio has added its proxy already, which under strict mTLS would reject every probe of the sidecar; wire the pod before Istio does, or have Istio inject it with {} in {}",
            pod.port, ISTIO.exemption
        )));
    }
    Ok(())
}

/// A proxy that is not native starts after the sidecar, and stops before a drain is over.
pub fn ask_for_native_proxy(pod: &Backend, plan: &mut Plan) {
    for mesh in MESHES.iter().filter(|mesh| mesh.is_on(pod) && mesh.is_native(pod).is_none()) {
        let mut annotations = Annotate::new(plan.changes.edit_template(&pod.workload), "");
        mesh.native.iter().for_each(|key| annotations.set(key, true));
    }
}

/// From every mesh, since one may be on for a whole namespace that the input does not show.
pub fn exempt_for_balancer(pod: &Backend, plan: &mut Plan) {
    exempt(&MESHES, pod, plan);
}

/// Under a policy, Linkerd admits the kubelet's probes but not its hooks.
pub fn exempt_for_hook(pod: &Backend, plan: &mut Plan) {
    if !pod.workload.is_job() && LINKERD.is_on(pod) {
        exempt(&[LINKERD], pod, plan);
    }
}

fn exempt(meshes: &[Mesh], pod: &Backend, plan: &mut Plan) {
    let mut annotations = Annotate::new(plan.changes.edit_template(&pod.workload), "");
    let mut replacing = Vec::new();
    for mesh in meshes {
        if annotations.get(mesh.exemption).is_none() {
            let inherited = mesh.setting(pod, mesh.exemption);
            replacing.extend(inherited.is_none().then_some(mesh.exemption));
            annotations.set(mesh.exemption, inherited.unwrap_or(mesh.exempt_by_default));
        }
        if !annotations.get(mesh.exemption).is_some_and(|ports| lists(ports, pod.port)) {
            annotations.add(mesh.exemption, &pod.port.to_string());
        }
    }
    if !replacing.is_empty() && !pod.was_wired {
        plan.warnings.push(format!(
            "a pod's exemptions from a mesh replace the mesh-wide list; if you have changed that list, add its ports to {} on {}",
            replacing.join(" or "),
            pod.workload.object
        ));
    }
}

/// `is_checked` says whether a balancer calls the sidecar.
pub fn lint(pod: &Backend, is_checked: bool, report: &mut Report) {
    for mesh in MESHES.iter().filter(|mesh| mesh.is_on(pod)) {
        let (field, ports) = (annotation(pod, mesh.exemption), mesh.setting(pod, mesh.exemption));
        let fix = format!("add {}", pod.port);
        if ports == Some(&pod.port.to_string()) && !mesh.exempt_by_default.is_empty() {
            report.note(
                &field,
                format!("this replaces {}'s mesh-wide list, so the ports on that now go through the proxy", mesh.name),
                format!("add them; by default they are {}", mesh.exempt_by_default),
            );
        } else if ports.is_some_and(|ports| lists(ports, pod.port)) {
            continue;
        } else if is_checked {
            report.mistake(
                &field,
                "the balancer's checks are plain text, which the mesh rejects under strict mTLS or a deny policy",
                fix,
            );
        } else if mesh.proxy == LINKERD.proxy && !pod.workload.is_job() {
            report.note(&field, "under a policy Linkerd rejects the app's hook, so the app stops without waiting for the drain", fix);
        }
    }
}

pub fn lint_proxy(pod: &Backend, report: &mut Report) {
    for mesh in MESHES.iter().filter(|mesh| mesh.is_on(pod) && mesh.is_native(pod) != Some(true)) {
        let (field, fix) = (annotation(pod, mesh.native[0]), "set it to \"true\"");
        let has_startup_probe = !pod.sidecar.at(&["startupProbe"]).is_empty();
        if mesh.proxy == ISTIO.proxy && has_startup_probe {
            report.mistake(
                &field,
                "Istio sends the sidecar's startup probe to its proxy, which unless native starts only after that probe passes, so the pod never starts",
                format!("{fix}, and remove the sidecar's startupProbe"),
            );
        } else if !pod.workload.is_job() {
            let why = format!(
                "unless {}'s proxy is native, it stops taking requests before a drain is over",
                mesh.name
            );
            report.note(&field, why, fix);
        }
    }
}
