//! The kubelet's calls to a container: its probes and its preStop hook.

use super::Field;
use crate::rules::verdict::Probe;
use crate::wiring::contract::conventions::probe_field;
use crate::wiring::objects::object::named;
use crate::wiring::objects::workload::{Workload, http_path, resolve_port};
use crate::yaml::{self, Dialect, Node};

pub struct Call<'a> {
    pub container: Field<'a>,
    /// `None` for the hook.
    pub probe: Option<Probe>,
    /// The probe or the hook.
    pub field: Field<'a>,
    /// `httpGet`, `tcpSocket` or `grpc`.
    pub kind: &'static str,
    /// That handler, as it was before any mesh rewrote it.
    pub handler: Node,
    /// `None` for a name that the container does not declare.
    pub port: Option<u64>,
    pub path: String,
}

impl<'a> Call<'a> {
    pub fn at(&self, key: &str) -> Field<'a> {
        self.field.at(&[self.kind, key])
    }

    pub fn is_from(&self, container: &Node) -> bool {
        std::ptr::eq(self.container.node, container)
    }

    /// What happens if it never succeeds.
    pub fn on_failure(&self) -> &'static str {
        match self.probe {
            Some(Probe::Ready) => "the pod is never ready",
            Some(Probe::Live | Probe::Startup) => "the container is restarted over and over",
            None => "the app stops without waiting for the drain",
        }
    }

    /// What happens if its port has a name that the container does not declare.
    pub fn never_made(&self) -> String {
        let effect = match self.probe {
            Some(Probe::Live) => "a dead app is never restarted",
            Some(Probe::Ready | Probe::Startup) => "the pod is never ready",
            None => "the app stops without waiting",
        };
        format!(
            "the kubelet looks up the named port {:?} only in this container, and silently never calls it, so {effect}",
            self.handler.text("port").unwrap_or_default()
        )
    }
}

pub const KEEP_ONE_HANDLER: &str = "keep one; a patch or a chart's values remove another with null";

/// A container's probes and its preStop hook, which has no [`Probe`]. Some may be missing.
fn fields<'a>(container: &Field<'a>) -> impl Iterator<Item = (Option<Probe>, Field<'a>)> + use<'a> {
    let probes = Probe::ALL.map(|probe| (Some(probe), container.at(&[probe_field(probe)])));
    probes.into_iter().chain([(None, container.at(&["lifecycle", "preStop"]))])
}

/// Each probe or hook that has several handlers or none, with the consequence.
pub fn with_wrong_handlers(workload: Workload<'_>) -> impl Iterator<Item = (Field<'_>, String)> {
    let all = containers(workload).flat_map(|container| fields(&container));
    all.filter(|(_, field)| field.node.as_map().is_some()).filter_map(|(_, field)| {
        let mut kinds = vec!["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
        kinds.retain(|kind| !field.node.at(&[kind]).is_null());
        let has = match kinds[..] {
            [_] => return None,
            [] => "no handler".into(),
            _ => format!("both {}", kinds.join(" and ")),
        };
        Some((field, format!("it has {has}, so the API server rejects the workload")))
    })
}

pub fn containers(workload: Workload<'_>) -> impl Iterator<Item = Field<'_>> {
    let pod = Field::pod_of(workload);
    pod.at(&["initContainers"]).items().chain(pod.at(&["containers"]).items())
}

pub fn of<'a>(container: &Field<'a>, workload: Workload) -> Vec<Call<'a>> {
    let call = |(probe, field): (_, Field<'a>)| {
        let kind = ["httpGet", "tcpSocket", "grpc"]
            .into_iter()
            .find(|kind| !field.node.at(&[kind]).is_null())?;
        let handler = field.node.at(&[kind]);
        let (kind, handler) =
            before_istio(handler, workload).unwrap_or_else(|| (kind, handler.clone()));
        let port = resolve_port(handler.at(&["port"]), container.node);
        let path = http_path(&handler);
        Some(Call { container: container.clone(), probe, field, kind, handler, port, path })
    };
    fields(container).filter_map(call).collect()
}

/// In a live pod, Istio has pointed each call at its agent, and keeps the originals by path.
fn before_istio(handler: &Node, workload: Workload) -> Option<(&'static str, Node)> {
    let path = handler
        .text("path")
        .filter(|path| path.starts_with("/app-health/") || path.starts_with("/app-lifecycle/"))?;
    let variable = workload
        .all_containers()
        .find_map(|container| named(container.at(&["env"]), "ISTIO_KUBE_APP_PROBERS"))?;
    let mut original = yaml::read(variable.text("value")?, Dialect::Manifest).ok()?.remove(path)?;
    ["httpGet", "tcpSocket", "grpc"]
        .into_iter()
        .find_map(|kind| Some((kind, original.remove(kind)?)))
}
