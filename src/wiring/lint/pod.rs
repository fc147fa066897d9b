//! A pod that has the sidecar: how that is started, and with which config.

use std::net::SocketAddr;
use std::rc::Rc;

use super::Field;
use super::calls::{self, Call};
use super::command::{CommandLine, ParseCommand, admin_port, is_sidecar};
use super::loading::{self, ConfigSource, Configs, Loaded};
use crate::config::load::{DEFAULT_PATH, TIMEOUTS};
use crate::config::route::Route;
use crate::config::{Config, DEFAULT_ADMIN, Drain, PodFacts};
use crate::rules::verdict::Probe;
use crate::wiring::balancer::Backend;
use crate::wiring::contract::checks;
use crate::wiring::contract::conventions::{DEFAULT_PORT, SIDECAR, probe_port};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Workload, tcp_ports};
use crate::yaml::Node;

pub struct SidecarPod<'a> {
    pub catalog: &'a Catalog<'a>,
    pub workload: Workload<'a>,
    pub sidecar: Field<'a>,
    /// `None` if nothing in the input says.
    pub listen: Option<SocketAddr>,
    pub port: u64,
    pub admin_port: u64,
    /// The admin port that `probeshim drain` uses if it is given none.
    pub default_admin_port: u64,
    pub facts: PodFacts,
    /// Why its command line does not start the server.
    pub(super) command_error: Option<String>,
    pub(super) parse: ParseCommand<'a>,
    pub(super) source: ConfigSource<'a>,
    pub(super) loaded: Option<Rc<Loaded>>,
    /// The probes and preStop hooks of the other containers.
    pub(super) calls: Vec<Call<'a>>,
}

impl<'a> SidecarPod<'a> {
    pub(super) fn of(
        workload: Workload<'a>,
        catalog: &'a Catalog<'a>,
        configs: &mut Configs,
        parse: ParseCommand<'a>,
    ) -> Option<Self> {
        let (sidecars, apps): (Vec<_>, Vec<_>) =
            calls::containers(workload).partition(|container| is_sidecar(container.node));
        let sidecar =
            sidecars.into_iter().min_by_key(|sidecar| name_of(sidecar.node) != SIDECAR)?;
        let variable = |name| named(sidecar.node.at(&["env"]), name)?.text("value");
        let parsed = CommandLine::of_container(sidecar.node, parse);
        let command_error = match &parsed {
            Some(Err(why)) => Some(why.clone()),
            Some(Ok(CommandLine { pod: None, .. })) => Some("its verb is not serve".into()),
            _ => None,
        };
        let is_understood = parsed.is_some() && command_error.is_none();
        let flags = parsed.and_then(Result::ok).unwrap_or_default();
        let default_path = variable("PROBESHIM_CONFIG").unwrap_or(DEFAULT_PATH);
        let (source, text) = loading::find(workload, catalog, sidecar.node, &flags, is_understood);
        let fallback = configs.fallback.filter(|_| matches!(source, ConfigSource::Unseen(_)));
        let text = text.as_deref().or(fallback.map(|file| &*file.text));
        let loaded = text.map(|text| configs.load(text, variable(TIMEOUTS).unwrap_or_default()));
        let config = loaded.as_deref().and_then(|loaded| Some(&loaded.as_ref().ok()?.config));

        let listen = flags.listen.or(config.map(|config| config.listen));
        let default_admin = admin_port(variable("PROBESHIM_ADMIN"));
        let default_admin_port = default_admin
            .unwrap_or(config.map_or(DEFAULT_ADMIN, |config| config.admin).port().into());
        Some(Self {
            catalog,
            workload,
            listen,
            port: listen.map_or(probe_port(sidecar.node), |address| address.port().into()),
            admin_port: flags.admin.map_or(default_admin_port, |address| address.port().into()),
            default_admin_port: match flags.config {
                // `drain` does not get the `-c` of `serve`, so it cannot read the port from that config.
                Some(ref given) if given != default_path => {
                    default_admin.unwrap_or(DEFAULT_ADMIN.port().into())
                }
                _ => default_admin_port,
            },
            facts: flags.pod.unwrap_or_default(),
            command_error,
            parse,
            source,
            loaded,
            calls: apps.iter().flat_map(|app| calls::of(app, workload)).collect(),
            sidecar,
        })
    }

    pub fn config(&self) -> Option<&Config> {
        Some(&self.loaded.as_deref()?.as_ref().ok()?.config)
    }

    /// The config as it was written.
    pub(super) fn tree(&self) -> Option<&Node> {
        Some(&self.loaded.as_deref()?.as_ref().ok()?.tree)
    }

    pub(super) fn config_field(&self) -> Field<'a> {
        match self.source {
            ConfigSource::ConfigMap(config_map) => Field::of(config_map).at(&["data"]),
            ConfigSource::Variable => self.sidecar.at(&["env"]),
            ConfigSource::Flags => self.sidecar.at(&["args"]),
            ConfigSource::Unseen(_) | ConfigSource::Missing(_) => {
                self.sidecar.at(&["volumeMounts"])
            }
        }
    }

    /// The settings in force. `None` for a pod that does not drain, or whose config is unseen.
    pub(super) fn drain(&self) -> Option<Drain> {
        Some(self.config().filter(|_| !self.workload.is_job())?.drain.in_pod(&self.facts))
    }

    /// The first container whose probes call the sidecar, or else the first that is not the sidecar.
    pub(super) fn app(&self) -> Option<Field<'a>> {
        let mut containers = Field::pod_of(self.workload).at(&["containers"]).items();
        let caller = self.calls.iter().find(|call| call.probe.is_some() && self.is_aimed_at(call));
        caller
            .map(|call| call.container.clone())
            .or_else(|| containers.find(|container| !is_sidecar(container.node)))
    }

    /// Whether a call is meant for the sidecar, even if it misses.
    pub(super) fn is_aimed_at(&self, call: &Call) -> bool {
        let Some(port) = call.port.filter(|port| *port != self.port) else {
            return true;
        };
        let others =
            self.workload.all_containers().filter(|other| !std::ptr::eq(*other, self.sidecar.node));
        self.listen.is_some()
            && !others.flat_map(tcp_ports).any(|used| used == port)
            && (port == DEFAULT_PORT
                || port == self.admin_port
                || call.path == "/drained"
                || tcp_ports(self.sidecar.node).any(|own| own == port))
    }

    pub(super) fn http_probes(&self) -> impl Iterator<Item = (Probe, &Call<'a>)> {
        let calls = self.calls_to_sidecar().filter(|call| call.kind == "httpGet");
        calls.filter_map(|call| Some((call.probe?, call)))
    }

    pub fn backend(&self) -> Backend<'_> {
        let Self { catalog, workload, port, .. } = *self;
        Backend {
            catalog,
            workload,
            sidecar: self.sidecar.node,
            port,
            config: self.config(),
            was_wired: true,
        }
    }

    /// The calls that go to the probe port.
    pub(super) fn calls_to_sidecar(&self) -> impl Iterator<Item = &Call<'a>> {
        self.calls.iter().filter(|call| call.port == Some(self.port))
    }

    pub fn route<'p>(&self, target: &'p str) -> Result<Option<Route<'p>>, String> {
        checks::route(self.config(), target)
    }
}
