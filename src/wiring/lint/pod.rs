//! What the rules know of a pod that has the sidecar: its flags, its config and its ports.

use std::net::SocketAddr;
use std::rc::Rc;

use super::calls::{Call, CallKind};
use super::command::{CommandLine, ParseCommand, is_sidecar};
use super::config_source::{self, ConfigSource, PATH_VARIABLE};
use super::loading::{ConfigCache, Loaded, ValidConfig};
use crate::config::load::{ConfigText, DEFAULT_PATH, TIMEOUTS};
use crate::config::route::Route;
use crate::config::{Config, DEFAULT_ADMIN, Drain, PodFacts, parse_admin};
use crate::rules::verdict::Probe;
use crate::wiring::balancer::Backend;
use crate::wiring::contract::checks;
use crate::wiring::contract::conventions::{DEFAULT_PORT, SIDECAR, probe_port};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::controller::Controller;
use crate::wiring::objects::field::{Field, Located};
use crate::wiring::objects::probes::Probes;
use crate::wiring::objects::views::{Container, key};
use crate::wiring::objects::workload::Workload;
use crate::wiring::plan;
use crate::yaml::Node;

/// A pod that has the sidecar.
pub(crate) struct SidecarPod<'a> {
    pub catalog: &'a Catalog<'a>,
    pub workload: Workload<'a>,
    pub sidecar: Located<'a, Container<'a>>,
    /// The address on which the sidecar answers probes. `None` if nothing in the input says.
    pub listen: Option<SocketAddr>,
    /// The port of that address, or else the likeliest one.
    pub port: u64,
    /// The admin port that `probeshim serve` listens on.
    pub admin_port: u64,
    /// The admin port that `probeshim drain` calls in this container if it is given none.
    pub default_admin_port: u64,
    /// What the sidecar is told about its pod.
    pub facts: PodFacts,
    /// Which probes are meant to call the sidecar.
    pub probes: Probes,
    /// Whether `inject` wired it. That warned of what the sidecar costs, so no note repeats it.
    pub is_by_inject: bool,
    /// Why the sidecar's command line does not start the server.
    pub command_error: Option<String>,
    pub parse: ParseCommand<'a>,
    pub config_source: ConfigSource<'a>,
    /// The config, or why it does not load. `None` if lint has no text for it.
    pub loaded: Option<Rc<Loaded>>,
    /// The probes and preStop hooks of the other containers, wherever they go.
    pub calls: Vec<Call<'a>>,
}

impl<'a> SidecarPod<'a> {
    /// Reads a workload's pod. Returns `None` if it has no sidecar.
    /// `fallback` stands in for a config that the input does not show.
    pub(crate) fn of(
        workload: Workload<'a>,
        catalog: &'a Catalog<'a>,
        fallback: Option<&ConfigText>,
        cache: &mut ConfigCache,
        parse: ParseCommand<'a>,
    ) -> Option<Self> {
        let (sidecars, apps): (Vec<_>, Vec<_>) =
            Located::all_containers(workload).partition(|container| is_sidecar(container.view));
        let with_usual_name = sidecars.iter().find(|sidecar| sidecar.view.name() == SIDECAR);
        let sidecar = with_usual_name.or(sidecars.first())?.clone();

        let parsed = CommandLine::of_container(sidecar.view, parse);
        let command_error = match &parsed {
            Some(Err(why)) => Some(why.clone()),
            Some(Ok(CommandLine { pod: None, .. })) => Some("its verb is not serve".into()),
            _ => None,
        };
        let flags_are_known = parsed.is_some() && command_error.is_none();
        let flags = parsed.and_then(Result::ok).unwrap_or_default();

        let (config_source, text) =
            config_source::find(workload, catalog, sidecar.view, &flags, flags_are_known);
        let text = match config_source {
            ConfigSource::Unseen(_) => fallback.map(|file| file.text.as_str()),
            _ => text.as_deref(),
        };
        let timeouts = sidecar.view.env_value(TIMEOUTS).unwrap_or_default();
        let loaded = text.map(|text| cache.load(text, timeouts));
        let config = valid(&loaded).map(|valid| &valid.config);

        let listen = flags.listen.or(config.map(|config| config.listen));
        let (admin_port, default_admin_port) = admin_ports(sidecar.view, &flags, config);
        Some(Self {
            catalog,
            workload,
            listen,
            port: listen.map_or(probe_port(sidecar.view), |address| address.port().into()),
            admin_port,
            default_admin_port,
            facts: told_facts(sidecar.view).or(flags.pod).unwrap_or_default(),
            probes: plan::wired_probes(workload),
            is_by_inject: plan::is_wired_by_inject(workload),
            command_error,
            parse,
            config_source,
            loaded,
            calls: apps.iter().flat_map(|app| Call::all_of(app, workload)).collect(),
            sidecar,
        })
    }

    /// The config, if lint can see it and it loads.
    pub(crate) fn config(&self) -> Option<&Config> {
        valid(&self.loaded).map(|valid| &valid.config)
    }

    /// The same config as it was written.
    pub(crate) fn config_tree(&self) -> Option<&Node> {
        valid(&self.loaded).map(|valid| &valid.tree)
    }

    /// The field that a finding about the config points at.
    pub(crate) fn config_field(&self) -> Field<'a> {
        match self.config_source {
            ConfigSource::ConfigMap(config_map) => Field::of(config_map).at(&[key::DATA]),
            ConfigSource::Variable => self.sidecar.at(&[key::ENV]),
            ConfigSource::Flags => self.sidecar.at(&[key::ARGS]),
            ConfigSource::Unseen(_) | ConfigSource::Missing(_) => {
                self.sidecar.at(&[key::VOLUME_MOUNTS])
            }
        }
    }

    /// Whether the pod's containers are meant to wait for a drain. Those of a Job are not. A pod that
    /// is replaced late may do without one, which `--no-drain` shows.
    pub(crate) fn is_held(&self) -> bool {
        let opts_out = self.sidecar.view.args().contains(&"--no-drain")
            && self.facts.replaced_late.unwrap_or_else(|| {
                Controller::of(&self.workload, self.catalog).replaces_pods_late()
            });
        !self.workload.is_job() && !opts_out
    }

    /// The drain's settings in this pod. `None` if it is not held, or if the config is unknown.
    pub(crate) fn drain(&self) -> Option<Drain> {
        if !self.is_held() {
            return None;
        }
        Some(self.config()?.drain.in_pod(&self.facts))
    }

    /// Calls `read` with the workload as it was before it was wired.
    pub(crate) fn with_unwired<T>(&self, read: impl FnOnce(&Workload) -> T) -> T {
        let tree = plan::unwired(self.workload);
        let object = self.workload.object.holding(&tree);
        read(&Workload { object: &object, ..self.workload })
    }

    /// Every container and init container but the sidecar.
    pub(crate) fn other_containers(&self) -> impl Iterator<Item = Container<'a>> + use<'a> {
        let sidecar = self.sidecar.view;
        self.workload.pod_spec().all_containers().filter(move |other| !other.is(sidecar))
    }

    /// The app's container: the first whose probes are meant for the sidecar, or else the first
    /// ordinary one that is not a sidecar.
    pub(crate) fn app(&self) -> Option<Located<'a, Container<'a>>> {
        let mut probes = self.calls.iter().filter(|call| !call.is_hook());
        if let Some(probe) = probes.find(|call| self.is_meant_for_sidecar(call)) {
            return Some(probe.container.clone());
        }
        let containers = Field::pod_spec_of(self.workload).at(&[key::CONTAINERS]);
        containers.items_as::<Container>().find(|container| !is_sidecar(container.view))
    }

    /// Whether a call is meant for the sidecar, even if it has the wrong port.
    pub(crate) fn is_meant_for_sidecar(&self, call: &Call) -> bool {
        // A name that the call's own container does not declare is most likely the sidecar's.
        let Some(port) = call.port else { return true };
        if port == self.port {
            return true;
        }
        // Only if the probe port is known, and the port is no other container's, can a call miss.
        if self.listen.is_none()
            || self.other_containers().any(|other| other.declares_tcp_port(port))
        {
            return false;
        }
        port == DEFAULT_PORT
            || port == self.admin_port
            || call.path == "/drained"
            || self.sidecar.view.declares_tcp_port(port)
    }

    /// The calls that do go to the probe port.
    pub(crate) fn calls_to_sidecar(&self) -> impl Iterator<Item = &Call<'a>> {
        self.calls.iter().filter(|call| call.port == Some(self.port))
    }

    /// The `httpGet` probes that go to the probe port, each with its kind.
    pub(crate) fn http_probes(&self) -> impl Iterator<Item = (Probe, &Call<'a>)> {
        let calls = self.calls_to_sidecar().filter(|call| call.kind == CallKind::HttpGet);
        calls.filter_map(|call| Some((call.probe?, call)))
    }

    /// What the sidecar makes of a path. See [`checks::route`].
    pub(crate) fn route<'p>(&self, target: &'p str) -> Result<Option<Route<'p>>, String> {
        checks::route(self.config(), target)
    }

    /// The pod as a balancer sees it.
    pub(crate) fn backend(&self) -> Backend<'_> {
        Backend {
            catalog: self.catalog,
            workload: self.workload,
            sidecar: self.sidecar.view,
            port: self.port,
            config: self.config(),
            was_wired: true,
            is_by_inject: self.is_by_inject,
        }
    }
}

/// The config, if there is one and it loads.
fn valid(loaded: &Option<Rc<Loaded>>) -> Option<&ValidConfig> {
    loaded.as_deref()?.as_ref().ok()
}

/// Returns the admin port that `serve` listens on, and the one that `drain` calls by default.
fn admin_ports(sidecar: Container, flags: &CommandLine, config: Option<&Config>) -> (u64, u64) {
    let from_variable =
        sidecar.env_value("PROBESHIM_ADMIN").and_then(|text| parse_admin(text).ok());
    let from_config = config.map(|config| config.admin);
    let of_serve = flags.admin.or(from_variable).or(from_config);

    // `drain` does not get the `-c` of `serve`, so it finds a config only at the default path.
    let default_path = sidecar.env_value(PATH_VARIABLE).unwrap_or(DEFAULT_PATH);
    let drain_finds_config = flags.config.as_deref().is_none_or(|path| path == default_path);
    let of_drain = if drain_finds_config { from_variable.or(from_config) } else { from_variable };

    let port = |address: Option<SocketAddr>| address.unwrap_or(DEFAULT_ADMIN).port().into();
    (port(of_serve), port(of_drain))
}

/// The facts in the sidecar's variable, which win over those in its flags.
fn told_facts(sidecar: Container) -> Option<PodFacts> {
    PodFacts::from_json(sidecar.env_value(PodFacts::VARIABLE)?).ok()
}
