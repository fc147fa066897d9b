//! The wiring that an earlier run, a chart or a person left on a workload.

use super::request::{Options, Request};
use super::shape;
use crate::config::load::{CONFIG_TEXT, ConfigText};
use crate::rules::verdict::Probe;
use crate::wiring::Result;
use crate::wiring::contract::conventions::{SIDECAR, WIRED_LABEL, probe_port};
use crate::wiring::contract::variables;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{Container, DEFAULT_GRACE_SECONDS, ProbeSpec};
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::stored::{Change, Record, WiredBy};
use crate::wiring::record::{migration, sidecar, undo};
use crate::yaml::Node;

/// A workload that has the sidecar already.
pub(crate) struct Earlier<'a> {
    /// The workload as the input has it, with its wiring.
    pub workload: Workload<'a>,
    pub sidecar: Container<'a>,
    pub record: Record,
}

/// Whether `inject` or the library chart wired a workload.
pub(crate) fn is_wired(workload: &Workload) -> bool {
    let is_labelled = workload.pod_template().labels().get(WIRED_LABEL) == Some("true");
    sidecar::find(workload.pod_spec()).is_some()
        && (is_labelled || migration::record_text(workload).is_some())
}

/// The workload's object without its wiring, as far as that can be told apart.
pub(crate) fn unwired(workload: Workload) -> Node {
    match shape::check(&workload).and_then(|()| Earlier::of(workload)) {
        Ok(Some(earlier)) => earlier.restored(),
        _ => workload.object.node.clone(),
    }
}

/// Whether it was `inject` that gave a workload its sidecar.
pub(crate) fn is_wired_by_inject(workload: Workload) -> bool {
    Earlier::of(workload).ok().flatten().is_some_and(|earlier| earlier.is_by_inject())
}

impl<'a> Earlier<'a> {
    /// `None` if the workload has no sidecar.
    pub(crate) fn of(workload: Workload<'a>) -> Result<Option<Self>> {
        let pod = workload.pod_spec();
        if let Some(sidecar) = sidecar::find(pod) {
            let record = migration::record_of_workload(&workload, sidecar)?;
            return Ok(Some(Self { workload, sidecar, record }));
        }
        if pod.all_containers().any(|container| container.name() == SIDECAR) {
            return Err(workload.object.refusal(
                "it has a container called probeshim that is not a native sidecar; remove or rename it",
            ));
        }
        Ok(None)
    }

    /// The workload's object as its user wrote it.
    pub(crate) fn restored(&self) -> Node {
        let mut object = undo::restore_workload(&self.workload, self.sidecar, &self.record);
        migration::remove_record_of_0_1(&mut object);
        object
    }

    /// Whether the record says what the pod was. That is so only if `inject` wired it.
    pub(crate) fn is_by_inject(&self) -> bool {
        matches!(self.record.wired_by, WiredBy::Inject(_))
    }

    /// The sidecar's probe port.
    pub(crate) fn port(&self) -> u64 {
        probe_port(self.sidecar)
    }

    /// Whether it was wired with `--balancer`. Only a balancer sets the drain's default delay.
    pub(crate) fn has_balancer(&self) -> bool {
        self.record.settings.facts.default_delay.is_some()
    }

    /// The grace period that the pod had when it was wired. `None` if wiring did not lengthen it.
    pub(crate) fn grace_before_wiring(&self) -> Option<u64> {
        self.record.changes.values().find_map(|change| {
            let Change::Extended { was, .. } = change else { return None };
            Some(was.as_ref().and_then(Node::as_count).unwrap_or(DEFAULT_GRACE_SECONDS))
        })
    }

    /// A probe of the container of this name, if that probe calls the sidecar.
    pub(crate) fn wired_probe(&self, container: &str, kind: Probe) -> Option<ProbeSpec<'a>> {
        let container = self.workload.pod_spec().containers().named(container)?;
        let probe = container.probe(kind);
        sidecar::is_called_by(self.sidecar, probe.http_get(), container).then_some(probe)
    }

    /// The request's options, with the remembered ones where the request says nothing.
    pub(crate) fn complete_options(&self, request: &Request) -> Options {
        let remembered = self.record.settings.clone();
        let containers = self.workload.pod_spec().containers();
        let container = remembered.container.filter(|name| containers.named(name).is_some());
        let mut options = request.options.clone();
        options.container = options.container.or(container);
        options.probes = options.probes.or(remembered.probes);
        options.namespace = options.namespace.or(remembered.namespace);
        options.resources = options.resources.or(Some(remembered.resources));
        // A new config may name its own ports.
        if request.config.is_none() {
            options.listen = options.listen.or(remembered.listen);
            options.admin = options.admin.or(remembered.admin);
        }
        options
    }

    /// The text of the config in the sidecar's variable, which the user may have edited.
    pub(crate) fn config_in_variable(&self) -> Option<String> {
        self.sidecar.env_value(CONFIG_TEXT).map(variables::unescape)
    }

    /// The config that the sidecar runs with.
    pub(crate) fn config(&self, catalog: &Catalog) -> Result<ConfigText> {
        let Some(text) = self.config_in_variable() else {
            return migration::config_in_config_map(&self.workload, catalog);
        };
        Ok(ConfigText::named(format!("{}: {CONFIG_TEXT}", self.workload.object), &text))
    }
}
