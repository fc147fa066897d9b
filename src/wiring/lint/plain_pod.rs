//! What the rules know of a plain pod, which is one that has no sidecar.

use super::calls::Call;
use crate::rules::verdict::Probe;
use crate::wiring::adopt::flaws::{ProbeFlaw, flaw_of};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::controller::Controller;
use crate::wiring::objects::field::Located;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::{Container, ProbeSpec, ServicePort, Volume};
use crate::wiring::objects::workload::Workload;

/// A Service or a port with one of these in its name is there to be scraped.
const METRICS_WORDS: [&str; 3] = ["metrics", "exporter", "monitor"];

/// A pod that has no sidecar.
pub(crate) struct PlainPod<'a> {
    pub catalog: &'a Catalog<'a>,
    pub workload: Workload<'a>,
    /// Its init containers and ordinary ones. There are none for a controller's copy of another
    /// workload, since the fields to correct are in the original.
    pub containers: Vec<Located<'a, Container<'a>>>,
    /// The probes and hooks of those containers that call a port.
    pub calls: Vec<Call<'a>>,
    /// The Services that send it traffic once it is ready, and that another pod could serve instead.
    pub services: Vec<&'a Object<'a>>,
}

/// One probe that a container has.
pub(crate) struct PlainProbe<'a> {
    pub kind: Probe,
    pub container: Container<'a>,
    pub spec: Located<'a, ProbeSpec<'a>>,
}

impl<'a> PlainPod<'a> {
    pub(crate) fn of(workload: Workload<'a>, catalog: &'a Catalog<'a>) -> Self {
        let mut containers = Vec::new();
        if !workload.is_derived() {
            containers.extend(Located::all_containers(workload));
        }
        let calls =
            containers.iter().flat_map(|container| Call::all_of(container, workload)).collect();
        let mut services = Vec::new();
        if !workload.is_job() && !workload.is_short_lived_hook() && !runs_alone(workload, catalog) {
            services = catalog.selecting("Service", &workload);
        }
        // A headless Service is mostly how peers find each other, which must not wait for readiness.
        services.retain(|service| {
            let spec = service.as_service();
            !spec.is_headless() && !spec.publishes_not_ready_addresses()
        });
        Self { catalog, workload, containers, calls, services }
    }

    /// Every probe of every container.
    pub(crate) fn probes(&self) -> impl Iterator<Item = PlainProbe<'a>> {
        let all = self.containers.iter().flat_map(|container| {
            Probe::ALL.map(|kind| PlainProbe {
                kind,
                container: container.view,
                spec: container.probe(kind),
            })
        });
        all.filter(|probe| !probe.spec.view.is_empty())
    }

    pub(crate) fn liveness_probes(&self) -> impl Iterator<Item = PlainProbe<'a>> {
        self.probes().filter(|probe| probe.kind == Probe::Live)
    }

    /// The call that a container's probe of this kind makes, if it calls a port.
    pub(crate) fn call_of(&self, container: Container, kind: Probe) -> Option<&Call<'a>> {
        self.calls.iter().find(|call| call.probe == Some(kind) && call.belongs_to(container))
    }

    /// What a probe's command does wrong. The command is read as adoption does, and never run.
    pub(crate) fn flaw_of(&self, probe: &PlainProbe<'a>) -> Option<ProbeFlaw> {
        flaw_of(self.workload, self.catalog, probe.container, probe.spec.view)
    }

    /// The containers that get a Service's requests. UDP ports are left out, since no probe can ask
    /// them. So are ports for metrics, since a scrape can be lost without harm.
    pub(crate) fn containers_behind(
        &self,
        service: &Object<'a>,
    ) -> Vec<&Located<'a, Container<'a>>> {
        let takes_requests = |port: &ServicePort| {
            let names = [service.name, port.name(), port.target().text().unwrap_or_default()];
            let is_for_metrics =
                names.iter().any(|name| METRICS_WORDS.iter().any(|word| name.contains(word)));
            port.is_tcp() && !is_for_metrics && !port.target().is_empty()
        };
        let ports = service.as_service().ports().iter().filter(takes_requests);
        ports.filter_map(|port| self.container_behind(port)).collect()
    }

    /// The container that declares the target of a Service's port, or else the first ordinary one.
    fn container_behind(&self, port: ServicePort) -> Option<&Located<'a, Container<'a>>> {
        let declaring = self.containers.iter().find(|container| {
            let number = container.view.resolve_port(port.target());
            number.is_some_and(|number| container.view.port_numbered(number).is_some())
        });
        let first_ordinary = self.workload.pod_spec().init_containers().len();
        declaring.or(self.containers.get(first_ordinary))
    }
}

/// Whether a container mounts a volume that outlives its pod.
pub(crate) fn keeps_data(workload: Workload, container: Container) -> bool {
    let volumes = workload.pod_spec().volumes();
    // A volume that the pod does not list comes from a StatefulSet's `volumeClaimTemplates`.
    container
        .volume_mounts()
        .iter()
        .any(|mount| volumes.named(mount.name()).is_none_or(Volume::is_claim))
}

/// Whether a workload has one pod, and none beside it in a rollout. Such a rollout has a gap,
/// whatever its probes and hooks are.
fn runs_alone<'a>(workload: Workload<'a>, catalog: &Catalog<'a>) -> bool {
    let Object { kind, namespace, name, .. } = *workload.object;
    let has_one_pod = kind != "DaemonSet"
        && workload.replicas().unwrap_or(1) <= 1
        && catalog.scaling(kind, namespace, name).is_empty();
    let mut containers = workload.pod_spec().containers().iter();
    has_one_pod
        && (Controller::of(&workload, catalog).replaces_pods_late()
            || containers.any(|container| keeps_data(workload, container)))
}
