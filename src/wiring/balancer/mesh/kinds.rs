//! The meshes that wiring knows, and how to read a pod's settings for each.

use crate::wiring::balancer::backend::Backend;
use crate::wiring::objects::object::Object;

/// The names through which one mesh is set up.
#[derive(PartialEq)]
pub(crate) struct Mesh {
    pub name: &'static str,
    /// The name of its proxy's container.
    proxy: &'static str,
    /// The labels or annotations, of a pod or its namespace, that turn it on or off.
    switches: &'static [&'static str],
    /// Whether a pod takes the annotations below from its namespace.
    inherits_from_namespace: bool,
    /// The annotation that lists a pod's ports that bypass the proxy. It replaces the mesh-wide list.
    pub exemption: &'static str,
    /// The mesh-wide list as the mesh is shipped.
    pub exempt_by_default: &'static str,
    /// The annotations that ask for the proxy to be a native sidecar. Versions of the mesh differ
    /// in which they read, and the first wins.
    pub native_annotations: &'static [&'static str],
}

pub(crate) const ISTIO: Mesh = Mesh {
    name: "Istio",
    proxy: "istio-proxy",
    switches: &["sidecar.istio.io/inject", "istio-injection", "istio.io/rev"],
    inherits_from_namespace: false,
    exemption: "traffic.sidecar.istio.io/excludeInboundPorts",
    exempt_by_default: "",
    native_annotations: &["sidecar.istio.io/nativeSidecar"],
};
pub(crate) const LINKERD: Mesh = Mesh {
    name: "Linkerd",
    proxy: "linkerd-proxy",
    switches: &["linkerd.io/inject"],
    inherits_from_namespace: true,
    exemption: "config.linkerd.io/skip-inbound-ports",
    exempt_by_default: "4567,4568",
    native_annotations: &[
        "config.linkerd.io/proxy-enable-native-sidecar",
        "config.alpha.linkerd.io/proxy-enable-native-sidecar",
    ],
};
pub(crate) const MESHES: [Mesh; 2] = [ISTIO, LINKERD];

/// Whether a container of this name is a mesh's proxy, which a live pod has beside the app's.
pub(crate) fn is_proxy(container: &str) -> bool {
    MESHES.iter().any(|mesh| mesh.proxy == container)
}

impl Mesh {
    /// Whether the input shows that the pod has this mesh's proxy, or will get it.
    pub(crate) fn is_on(&self, pod: &Backend) -> bool {
        let template = pod.workload.pod_template();
        // The pod's own settings win over its namespace's.
        let mut maps = vec![template.labels(), template.annotations()];
        if let Some(namespace) = namespace_of(pod) {
            maps.extend([namespace.metadata().labels(), namespace.metadata().annotations()]);
        }
        let switch =
            self.switches.iter().find_map(|name| maps.iter().find_map(|map| map.get(name)));
        switch.is_some_and(|value| !matches!(value, "false" | "disabled"))
            || template.spec().all_containers().any(|container| container.name() == self.proxy)
    }

    /// The value of one of this mesh's annotations that applies to the pod.
    pub(crate) fn setting<'a>(&self, pod: &Backend<'a>, name: &str) -> Option<&'a str> {
        let on_pod = pod.workload.pod_template().annotations().get(name);
        if on_pod.is_none() && self.inherits_from_namespace {
            return namespace_of(pod)?.annotation(name);
        }
        on_pod
    }

    /// Whether the pod's proxy is a native sidecar. `None` if the mesh's version decides.
    pub(crate) fn has_native_proxy(&self, pod: &Backend) -> Option<bool> {
        if pod.workload.pod_spec().init_containers().named(self.proxy).is_some() {
            return Some(true);
        }
        let asked = self.native_annotations.iter().find_map(|name| self.setting(pod, name))?;
        Some(asked == "true")
    }
}

/// The pod's Namespace object, if the input has it.
fn namespace_of<'a>(pod: &Backend<'a>) -> Option<&'a Object<'a>> {
    pod.catalog.find("Namespace", "", pod.workload.object.namespace)
}
