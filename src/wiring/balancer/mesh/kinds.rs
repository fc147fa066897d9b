//! The meshes that wiring knows, and how to read a pod's settings for each. Dapr counts as one, since
//! it too adds a proxy that the app needs until it stops.

use crate::wiring::balancer::backend::Backend;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::{PodTemplate, StringMap};

/// What calls the probe port. A mesh that can reject one of these can reject those before it too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Caller {
    Balancer,
    Hook,
    Probe,
}

/// The names through which one mesh is set up, and what it does to a pod.
#[derive(PartialEq)]
pub(super) struct Mesh {
    pub name: &'static str,
    /// The name of its proxy's container, if it adds one to the pod.
    proxy: Option<&'static str>,
    /// The labels or annotations, of a pod or its namespace, that turn it on or off.
    switches: &'static [&'static str],
    /// Whether a pod takes the annotations below from its namespace.
    inherits_from_namespace: bool,
    /// The last caller that it can reject. `None` if it leaves inbound calls alone.
    rejects_up_to: Option<Caller>,
    /// The annotation that lists a pod's ports that bypass the proxy, if the mesh has one.
    pub exemption: Option<&'static str>,
    /// The mesh-wide list of such ports as the mesh is shipped, if it has one. A pod's list replaces it.
    pub mesh_wide_list: Option<&'static str>,
    /// The annotations that ask for the proxy to be a native sidecar, from the newest to the oldest.
    /// The first that a pod has wins.
    pub native_annotations: &'static [&'static str],
    /// The annotation that the mesh leaves on a pod once it has fixed which ports it takes.
    pub injected_mark: Option<&'static str>,
    /// The annotation that, if false, makes the mesh take no port but its own.
    redirect_switch: Option<&'static str>,
}

/// A mesh that does nothing, from which the others differ.
const PLAIN: Mesh = Mesh {
    name: "",
    proxy: None,
    switches: &[],
    inherits_from_namespace: false,
    rejects_up_to: None,
    exemption: None,
    mesh_wide_list: None,
    native_annotations: &[],
    injected_mark: None,
    redirect_switch: None,
};

pub(super) const ISTIO: Mesh = Mesh {
    name: "Istio",
    proxy: Some("istio-proxy"),
    switches: &["sidecar.istio.io/inject", "istio-injection", "istio.io/rev"],
    rejects_up_to: Some(Caller::Balancer),
    exemption: Some("traffic.sidecar.istio.io/excludeInboundPorts"),
    mesh_wide_list: Some(""),
    native_annotations: &["sidecar.istio.io/nativeSidecar"],
    injected_mark: Some("sidecar.istio.io/status"),
    ..PLAIN
};
const ISTIO_AMBIENT: Mesh = Mesh {
    name: "Istio's ambient mode",
    switches: &["istio.io/dataplane-mode"],
    rejects_up_to: Some(Caller::Balancer),
    ..PLAIN
};
const LINKERD: Mesh = Mesh {
    name: "Linkerd",
    proxy: Some("linkerd-proxy"),
    switches: &["linkerd.io/inject"],
    inherits_from_namespace: true,
    rejects_up_to: Some(Caller::Hook),
    exemption: Some("config.linkerd.io/skip-inbound-ports"),
    mesh_wide_list: Some("4567,4568"),
    native_annotations: &[
        "config.linkerd.io/proxy-enable-native-sidecar",
        "config.beta.linkerd.io/proxy-enable-native-sidecar",
        "config.alpha.linkerd.io/proxy-enable-native-sidecar",
    ],
    ..PLAIN
};
const CONSUL: Mesh = Mesh {
    name: "Consul",
    proxy: Some("consul-dataplane"),
    switches: &["consul.hashicorp.com/connect-inject"],
    rejects_up_to: Some(Caller::Probe),
    exemption: Some("consul.hashicorp.com/transparent-proxy-exclude-inbound-ports"),
    native_annotations: &["consul.hashicorp.com/enable-consul-dataplane-as-sidecar"],
    injected_mark: Some("consul.hashicorp.com/connect-inject-status"),
    redirect_switch: Some("consul.hashicorp.com/transparent-proxy"),
    ..PLAIN
};
const DAPR: Mesh = Mesh {
    name: "Dapr",
    proxy: Some("daprd"),
    switches: &["dapr.io/enabled"],
    native_annotations: &["dapr.io/enable-native-sidecar"],
    ..PLAIN
};
pub(super) const MESHES: [Mesh; 5] = [ISTIO, ISTIO_AMBIENT, LINKERD, CONSUL, DAPR];

/// The values with which one mesh or another turns a setting off.
const OFF: [&str; 9] = ["false", "f", "0", "no", "n", "off", "disabled", "none", ""];

fn is_off(value: &str) -> bool {
    OFF.iter().any(|off| off.eq_ignore_ascii_case(value))
}

/// Whether a container of this name is a mesh's proxy, which a live pod has beside the app's.
pub(crate) fn is_proxy(container: &str) -> bool {
    MESHES.iter().any(|mesh| mesh.proxy == Some(container))
}

/// Whether a container of this name gets its preStop hook from a mesh. Istio merges the user's
/// container with its own, and the API server refuses a hook that then has two handlers.
pub(crate) fn owns_the_hook_of(container: &str) -> bool {
    ISTIO.proxy == Some(container)
}

/// Each mesh that a namespace turns on for a pod and that changes its wiring, with the annotations
/// that the pod takes from the namespace. The result is the same after a mesh has added its proxy.
pub(crate) fn set_by_namespace<'a>(
    pod: PodTemplate,
    namespace: &Object<'a>,
) -> Vec<(&'static str, Vec<Option<&'a str>>)> {
    let shared = namespace.metadata();
    let is_turned_on = |mesh: &&Mesh| {
        mesh.proxy.is_some()
            && mesh.switch_in(&[shared.labels(), shared.annotations()]) == Some(true)
            && mesh.switch_in(&[pod.labels(), pod.annotations()]) != Some(false)
    };
    let inherited = |mesh: &Mesh| {
        let names = mesh.native_annotations.iter().chain(&mesh.exemption);
        let names = names.filter(|_| mesh.inherits_from_namespace);
        names.map(|name| namespace.annotation(name)).collect()
    };
    MESHES.iter().filter(is_turned_on).map(|mesh| (mesh.name, inherited(mesh))).collect()
}

impl Mesh {
    /// Whether the first of its switches in these labels and annotations is on. `None` if they have none.
    fn switch_in(&self, maps: &[StringMap]) -> Option<bool> {
        let value = self.switches.iter().find_map(|name| maps.iter().find_map(|map| map.get(name)));
        value.map(|value| !is_off(value))
    }

    /// Whether the input shows that the pod is in this mesh, or will be.
    pub(super) fn is_on(&self, pod: &Backend) -> bool {
        let template = pod.workload.pod_template();
        // The pod's own settings win over its namespace's.
        let mut maps = vec![template.labels(), template.annotations()];
        if let Some(namespace) = namespace_of(pod) {
            maps.extend([namespace.metadata().labels(), namespace.metadata().annotations()]);
        }
        self.switch_in(&maps) == Some(true)
            || template.spec().all_containers().any(|it| self.proxy == Some(it.name()))
    }

    /// Whether calls to and from the pod pass through it, so that the sidecar's own depend on it.
    pub(super) fn takes_traffic(&self) -> bool {
        self.rejects_up_to.is_some()
    }

    /// Whether it can reject this caller of the probe port, unless that port is exempt.
    pub(super) fn can_reject(&self, caller: Caller, pod: &Backend) -> bool {
        let redirect = self.redirect_switch.and_then(|name| self.setting(pod, name));
        self.rejects_up_to.is_some_and(|last| caller <= last) && !redirect.is_some_and(is_off)
    }

    /// The value of one of this mesh's annotations that applies to the pod.
    pub(super) fn setting<'a>(&self, pod: &Backend<'a>, name: &str) -> Option<&'a str> {
        let on_pod = pod.workload.pod_template().annotations().get(name);
        if on_pod.is_none() && self.inherits_from_namespace {
            return namespace_of(pod)?.annotation(name);
        }
        on_pod
    }

    /// Whether the pod has the proxy among its init containers.
    pub(super) fn has_native_proxy(&self, pod: &Backend) -> bool {
        let init_containers = pod.workload.pod_spec().init_containers();
        self.proxy.is_some_and(|name| init_containers.named(name).is_some())
    }

    /// Whether the pod's annotations ask for a native proxy. `None` if the mesh's version decides.
    pub(super) fn asks_for_native_proxy(&self, pod: &Backend) -> Option<bool> {
        let asked = self.native_annotations.iter().find_map(|name| self.setting(pod, name))?;
        Some(!is_off(asked))
    }

    /// What to tell the user of a mesh that can reject a balancer's check, and exempts no port.
    pub(super) fn balancer_advice(&self, pod: &Backend) -> (String, String) {
        (
            format!(
                "{} exempts no port, so under strict mTLS it rejects the balancer's checks",
                self.name
            ),
            format!(
                "make port {} PERMISSIVE in the portLevelMtls of the pods' PeerAuthentication, and allow it in any AuthorizationPolicy",
                pod.port
            ),
        )
    }
}

/// The pod's Namespace object, if the input has it.
fn namespace_of<'a>(pod: &Backend<'a>) -> Option<&'a Object<'a>> {
    pod.catalog.find("Namespace", "", pod.workload.object.namespace)
}
