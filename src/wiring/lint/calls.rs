//! The kubelet's network calls to a container: its probes and its preStop hook, other than commands.

use crate::rules::verdict::Probe;
use crate::wiring::objects::field::{Field, Located};
use crate::wiring::objects::views::{Container, Handler, ProbeSpec, Timing, key, probe_field};
use crate::wiring::objects::workload::Workload;
use crate::yaml::{self, Dialect, Node};

/// A probe or a hook that calls a port, as it was before any mesh rewrote it.
pub(crate) struct Call<'a> {
    pub container: Located<'a, Container<'a>>,
    /// The kind of probe, or `None` for the preStop hook.
    pub probe: Option<Probe>,
    /// The probe or the hook in the manifest.
    pub field: Field<'a>,
    pub kind: CallKind,
    /// The port's name or number, as it is written.
    pub written_port: Option<String>,
    /// The port's number. `None` for a name that the container does not declare.
    pub port: Option<u64>,
    /// The host that it names. With none, the kubelet calls the pod's address.
    pub host: Option<String>,
    /// The path with its query. It is `/` for a call that is not HTTP.
    pub path: String,
    pub is_https: bool,
    headers: Vec<(String, String)>,
    grpc_service: Option<String>,
}

/// The handlers that call a port.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CallKind {
    HttpGet,
    TcpSocket,
    Grpc,
}

impl<'a> Call<'a> {
    /// The calls of one of the workload's containers.
    pub(crate) fn all_of(container: &Located<'a, Container<'a>>, workload: Workload) -> Vec<Self> {
        let mut calls = Vec::new();
        for (probe, field) in probes_and_hook(container) {
            let written = field.clone().read_as::<ProbeSpec>().view;
            let original = before_istio(written, workload);
            let spec = original.as_ref().map_or(written, ProbeSpec::new);
            let first_call =
                spec.handlers().find_map(|handler| Self::new(container, probe, &field, handler));
            calls.extend(first_call);
        }
        calls
    }

    /// Reads a handler. Returns `None` if that calls no port.
    fn new(
        container: &Located<'a, Container<'a>>,
        probe: Option<Probe>,
        field: &Field<'a>,
        handler: Handler,
    ) -> Option<Self> {
        let port = handler.port()?;
        let mut call = Self {
            container: container.clone(),
            probe,
            field: field.clone(),
            kind: CallKind::TcpSocket,
            written_port: port.text().map(String::from),
            port: container.view.resolve_port(port),
            host: handler.host().map(String::from),
            path: "/".into(),
            is_https: false,
            headers: Vec::new(),
            grpc_service: None,
        };
        if let Handler::HttpGet(get) = handler {
            call.kind = CallKind::HttpGet;
            call.path = get.path();
            call.is_https = get.is_https();
            let headers = get.headers().iter();
            call.headers =
                headers.map(|header| (header.name().into(), header.value().into())).collect();
        } else if let Handler::Grpc(grpc) = handler {
            call.kind = CallKind::Grpc;
            call.grpc_service = grpc.service().map(String::from);
        }
        Some(call)
    }

    /// A field of its handler, such as the `port` in its `httpGet`.
    pub(crate) fn handler_field(&self, name: &str) -> Field<'a> {
        let handler = match self.kind {
            CallKind::HttpGet => key::HTTP_GET,
            CallKind::TcpSocket => key::TCP_SOCKET,
            CallKind::Grpc => key::GRPC,
        };
        self.field.at(&[handler, name])
    }

    /// The timing of the probe that makes this call.
    pub(crate) fn timing(&self) -> Timing {
        self.field.clone().read_as::<ProbeSpec>().view.timing()
    }

    pub(crate) fn is_hook(&self) -> bool {
        self.probe.is_none()
    }

    pub(crate) fn belongs_to(&self, container: Container) -> bool {
        self.container.view.is(container)
    }

    /// Whether its port is written as this name.
    pub(crate) fn names_port(&self, name: &str) -> bool {
        self.written_port.as_deref() == Some(name)
    }

    /// Whether both calls put the same question to the same address.
    pub(crate) fn asks_the_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.host == other.host
            && self.port == other.port
            && self.path == other.path
            && self.headers == other.headers
            && self.grpc_service == other.grpc_service
    }

    /// Says what happens if the call never succeeds.
    pub(crate) fn effect_of_failing(&self) -> &'static str {
        match self.probe {
            Some(Probe::Ready) => "the pod is never ready",
            Some(Probe::Live | Probe::Startup) => "the container is restarted over and over",
            None => "the app stops without waiting for the drain",
        }
    }

    /// Says what happens if its port has a name that the container does not declare.
    pub(crate) fn effect_of_unknown_port(&self) -> String {
        let effect = match self.probe {
            Some(Probe::Live) => "a dead app is never restarted",
            Some(Probe::Ready | Probe::Startup) => "the pod is never ready",
            None => "the app stops without waiting",
        };
        format!(
            "the kubelet looks up the named port {:?} only in this container, and silently never calls it, so {effect}",
            self.written_port.as_deref().unwrap_or_default()
        )
    }
}

/// The fields of a container's three probes, and of its preStop hook, which has no [`Probe`].
/// Those that it lacks are included.
pub(crate) fn probes_and_hook<'a>(
    container: &Located<'a, Container<'a>>,
) -> impl Iterator<Item = (Option<Probe>, Field<'a>)> + use<'a> {
    let probes = Probe::ALL.map(|probe| (Some(probe), container.at(&[probe_field(probe)])));
    probes.into_iter().chain([(None, container.at(&key::PRE_STOP_PATH))])
}

/// Finds the original of a probe or a hook that Istio has rewritten.
///
/// In a live pod, Istio has pointed each call at a path of its agent. It keeps the originals in a
/// variable of its proxy, as JSON with those paths for keys.
fn before_istio(written: ProbeSpec, workload: Workload) -> Option<Node> {
    let path = written.http_get()?.written_path()?;
    if !path.starts_with("/app-health/") && !path.starts_with("/app-lifecycle/") {
        return None;
    }
    let mut containers = workload.pod_spec().all_containers();
    let variable =
        containers.find_map(|container| container.env().named("ISTIO_KUBE_APP_PROBERS"))?;
    let original = yaml::read(variable.value()?, Dialect::Manifest).ok()?.remove(path)?;
    let calls_a_port = ProbeSpec::new(&original).handlers().any(|handler| handler.port().is_some());
    calls_a_port.then_some(original)
}
