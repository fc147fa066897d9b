//! A pod that has the sidecar: how that is started, and with which config.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;

use clap::Parser;

use super::Field;
use super::calls::{self, Call};
use crate::config::flags::CheckFlags;
use crate::config::load::{ConfigText, DEFAULT_PATH};
use crate::config::{self, Config, DEFAULT_ADMIN, Env};
use crate::manifest::catalog::Catalog;
use crate::manifest::object::{Object, name_of, named};
use crate::manifest::pod::{Workload, mount_holding, mount_path, tcp_ports, volume_sources};
use crate::manifest::wiring::{DEFAULT_PORT, SIDECAR};
use crate::route::Route;
use crate::yaml::Node;

pub struct Wired<'a> {
    pub catalog: &'a Catalog<'a>,
    pub workload: Workload<'a>,
    pub sidecar: Field<'a>,
    /// `None` if nothing in the input says.
    pub listen: Option<SocketAddr>,
    pub port: u64,
    pub admin_port: u64,
    /// The admin port that `probeshim drain` uses if it is given none.
    pub default_admin_port: u64,
    pub(super) source: ConfigSource<'a>,
    pub(super) loaded: Option<Rc<Loaded>>,
    /// The probes and preStop hooks of the other containers.
    pub(super) calls: Vec<Call<'a>>,
}

pub(super) enum ConfigSource<'a> {
    Flags,
    ConfigMap(&'a Object<'a>),
    /// Why the input does not show it.
    Unseen(String),
    /// Why the sidecar will not find it.
    Missing(String),
}

/// A config and its first failing test, or why it does not load.
pub(super) type Loaded = Result<(Config, Option<String>), String>;

/// Loads each text once, however many workloads share it.
pub(super) struct Configs<'a> {
    fallback: Option<&'a ConfigText>,
    loaded: HashMap<String, Rc<Loaded>>,
}

impl<'a> Configs<'a> {
    /// Each may hold megabytes of regexes.
    const MOST_KEPT: usize = 64;

    pub fn new(fallback: Option<&'a ConfigText>) -> Self {
        Self { fallback, loaded: HashMap::new() }
    }

    fn load(&mut self, text: &str) -> Rc<Loaded> {
        if self.loaded.len() == Self::MOST_KEPT {
            self.loaded.clear();
        }
        let first = |problems: &[config::Problem]| {
            problems.first().map(|problem| format!("line {problem}"))
        };
        let load = || match config::parse(text.trim_start_matches('\u{feff}'), Env::LeaveUnresolved)
        {
            Ok(config) => {
                let failing = first(&config.failing_examples());
                Ok((config, failing))
            }
            Err(problems) => Err(first(&problems).unwrap_or_default()),
        };
        self.loaded.entry(text.into()).or_insert_with(|| Rc::new(load())).clone()
    }
}

/// The flags of `serve` and `drain` that bear on the wiring.
#[derive(Parser, Default)]
pub(super) struct Flags {
    #[arg(short, long)]
    config: Option<String>,
    #[arg(long)]
    listen: Option<String>,
    #[arg(long)]
    pub admin: Option<String>,
    #[arg(long)]
    log_format: Option<String>,
    #[arg(long)]
    no_drain: bool,
    #[command(flatten)]
    check: CheckFlags,
}

impl Flags {
    /// From a command line that may hold the program and a verb.
    pub fn of<'a>(words: impl Iterator<Item = &'a Node>) -> Option<Self> {
        let mut words: Vec<_> =
            words.filter_map(Node::as_text).skip_while(|word| is_program(word)).collect();
        words.remove(words.iter().position(|word| matches!(*word, "serve" | "drain"))?);
        // Building a parser costs more than all the rules.
        if words.is_empty() {
            return Some(Self::default());
        }
        Self::try_parse_from([SIDECAR].into_iter().chain(words)).ok()
    }
}

pub(super) fn is_program(word: &str) -> bool {
    word.rsplit('/').next() == Some(SIDECAR)
}

fn command_line(container: &Node) -> impl Iterator<Item = &Node> {
    ["command", "args"].into_iter().flat_map(|key| container.at(&[key]).items())
}

/// The same image may also run `wait` or `check`.
fn is_sidecar(container: &Node) -> bool {
    let image = container.text("image").unwrap_or_default().rsplit('/').next().unwrap_or_default();
    let has_word = |words: &[&str]| {
        command_line(container).filter_map(Node::as_text).any(|word| words.contains(&word))
    };
    (name_of(container) == SIDECAR || image.split([':', '@']).next() == Some(SIDECAR))
        && (has_word(&["serve"]) || !has_word(&["wait", "check", "validate"]))
}

impl<'a> Wired<'a> {
    pub(super) fn of(
        workload: Workload<'a>,
        catalog: &'a Catalog<'a>,
        configs: &mut Configs,
    ) -> Option<Self> {
        let (sidecars, apps): (Vec<_>, Vec<_>) =
            calls::containers(workload).partition(|container| is_sidecar(container.node));
        let sidecar =
            sidecars.into_iter().min_by_key(|sidecar| name_of(sidecar.node) != SIDECAR)?;
        let variable = |name| named(sidecar.node.at(&["env"]), name)?.text("value");
        let flags = Flags::of(command_line(sidecar.node)).unwrap_or_default();
        let path = flags.config.as_deref().or(variable("PROBESHIM_CONFIG")).unwrap_or(DEFAULT_PATH);
        let (source, text) = match flags.check.to_yaml() {
            Some(Ok(text)) => (ConfigSource::Flags, Some(text)),
            Some(Err(why)) => (ConfigSource::Missing(why), None),
            None => find_config(workload, catalog, sidecar.node, path),
        };
        let fallback = configs.fallback.filter(|_| matches!(source, ConfigSource::Unseen(_)));
        let loaded =
            text.as_deref().or(fallback.map(|file| &*file.text)).map(|text| configs.load(text));
        let config =
            loaded.as_deref().and_then(|loaded| loaded.as_ref().ok()).map(|(config, _)| config);

        let listen = flags
            .listen
            .and_then(|text| config::parse_listen(&text).ok())
            .or(config.map(|config| config.listen));
        let declared = tcp_ports(sidecar.node).min_by_key(|port| *port != DEFAULT_PORT);
        let default_admin = admin_port(variable("PROBESHIM_ADMIN"));
        let default_admin_port = default_admin
            .unwrap_or(config.map_or(DEFAULT_ADMIN, |config| config.admin).port().into());
        Some(Self {
            catalog,
            workload,
            listen,
            port: listen.map(|address| address.port().into()).or(declared).unwrap_or(DEFAULT_PORT),
            admin_port: admin_port(flags.admin.as_deref()).unwrap_or(default_admin_port),
            default_admin_port,
            source,
            loaded,
            calls: apps.iter().flat_map(|app| calls::of(app, workload)).collect(),
            sidecar,
        })
    }

    pub fn config(&self) -> Option<&Config> {
        self.loaded.as_deref()?.as_ref().ok().map(|(config, _)| config)
    }

    /// The first container that calls the sidecar, or else the first that is not the sidecar.
    pub(super) fn app(&self) -> Option<Field<'a>> {
        let mut containers = Field::pod_of(self.workload).at(&["containers"]).items();
        let caller = self.calls.iter().find(|call| call.port.is_none_or(|port| port == self.port));
        caller
            .map(|call| call.container.clone())
            .or_else(|| containers.find(|container| !is_sidecar(container.node)))
    }

    /// For a Service's `targetPort`, which may name any container's port.
    pub fn is_probe_port(&self, port: &Node) -> bool {
        calls::resolve(port, self.sidecar.node) == Some(self.port)
    }

    /// The calls that go to the probe port.
    pub(super) fn calls_to_sidecar(&self) -> impl Iterator<Item = &Call<'a>> {
        self.calls.iter().filter(|call| call.port == Some(self.port))
    }

    /// What a path means, or why it answers 404. `None` if only the unseen config could say.
    pub fn route<'p>(&self, target: &'p str) -> Result<Option<Route<'p>>, String> {
        let path = target.split('?').next().unwrap_or_default();
        let Some(config) = self.config() else {
            return Ok(Route::of(path, &BTreeMap::new()));
        };
        match Route::of(path, &config.paths) {
            None => Err(format!("the sidecar has no path {path} and answers 404")),
            Some(Route::Probe(probe, Some(name)))
                if !config
                    .checks
                    .iter()
                    .any(|check| check.name == name && check.has_list(probe)) =>
            {
                Err(format!(
                    "the config has no check {name} with a {} list, and {path} answers 404",
                    probe.name()
                ))
            }
            route => Ok(route),
        }
    }
}

pub(super) fn admin_port(address: Option<&str>) -> Option<u64> {
    Some(config::parse_admin(address?).ok()?.port().into())
}

/// Follows the config's path through the sidecar's mounts to a ConfigMap's key.
fn find_config<'a>(
    workload: Workload,
    catalog: &Catalog<'a>,
    sidecar: &Node,
    path: &str,
) -> (ConfigSource<'a>, Option<String>) {
    let missing = |why| (ConfigSource::Missing(why), None);
    let Some(mount) = mount_holding(sidecar, path) else {
        return missing(format!("no volume is mounted at {path}"));
    };
    let Some(volume) = named(workload.pod().at(&["volumes"]), name_of(mount)) else {
        return missing(format!("the pod has no volume {}", name_of(mount)));
    };
    let inside = Path::new(path).strip_prefix(mount_path(mount)).unwrap_or(Path::new(""));
    let file = Path::new(mount.text("subPath").unwrap_or_default()).join(inside);
    let mut unseen = None;
    for source in volume_sources(volume).filter(|source| source.get("projected").is_none()) {
        let Some(reference) = source.get("configMap") else {
            unseen = Some(format!("the volume {} is not a ConfigMap", name_of(volume)));
            continue;
        };
        let Some(config_map) =
            catalog.find("ConfigMap", workload.object.namespace, name_of(reference))
        else {
            unseen = Some(format!("the ConfigMap {} is not in the input", name_of(reference)));
            continue;
        };
        let key = match reference.at(&["items"]).items() {
            [] => file.to_str().map(|name| name.trim_end_matches('/')),
            items => items
                .iter()
                .find(|item| item.text("path").is_some_and(|path| file == Path::new(path)))
                .and_then(|item| item.text("key")),
        };
        if let Some(text) = key.and_then(|key| config_map.node.at(&["data"]).text(key)) {
            return (ConfigSource::ConfigMap(config_map), Some(text.into()));
        }
        if key.is_some_and(|key| config_map.node.at(&["binaryData"]).get(key).is_some()) {
            unseen = Some(format!("{config_map} holds it as binaryData"));
        }
    }
    unseen.map_or_else(
        || missing(format!("the volume {} has no key for {path}", name_of(volume))),
        |why| (ConfigSource::Unseen(why), None),
    )
}
