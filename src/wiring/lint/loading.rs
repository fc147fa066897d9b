//! Finding a sidecar's config in the input, and loading it.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::command::CommandLine;
use crate::config::load::{CONFIG_TEXT, ConfigText, DEFAULT_PATH, raise_timeouts};
use crate::config::{self, Config, Env};
use crate::wiring::contract::variables;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::{Object, name_of, named};
use crate::wiring::objects::workload::{Workload, mount_holding, mount_path, volume_sources};
use crate::yaml::{self, Dialect, Node, Problem};

pub enum ConfigSource<'a> {
    Flags,
    Variable,
    ConfigMap(&'a Object<'a>),
    /// Why the input does not show it.
    Unseen(String),
    /// Why the sidecar will not find it.
    Missing(String),
}

pub struct Valid {
    pub config: Config,
    pub tree: Node,
    pub failing_test: Option<String>,
}

/// The error says why the config does not load.
pub type Loaded = Result<Valid, String>;

/// Loads each text once, however many workloads share it.
pub struct Configs<'a> {
    pub fallback: Option<&'a ConfigText>,
    loaded: HashMap<[String; 2], Rc<Loaded>>,
}

impl<'a> Configs<'a> {
    /// Each may hold megabytes of regexes.
    const MOST_KEPT: usize = 64;

    pub fn new(fallback: Option<&'a ConfigText>) -> Self {
        Self { fallback, loaded: HashMap::new() }
    }

    /// `timeouts` is the value of the sidecar's variable that raises them.
    pub fn load(&mut self, text: &str, timeouts: &str) -> Rc<Loaded> {
        if self.loaded.len() == Self::MOST_KEPT {
            self.loaded.clear();
        }
        let entry = self.loaded.entry([text.into(), timeouts.into()]);
        entry
            .or_insert_with(|| Rc::new(load(text.trim_start_matches('\u{feff}'), timeouts)))
            .clone()
    }
}

fn load(text: &str, timeouts: &str) -> Loaded {
    let first = |problems: &[Problem]| problems.first().map(|problem| format!("line {problem}"));
    let mut config = config::parse(text, Env::LeaveUnresolved)
        .map_err(|problems| first(&problems).unwrap_or_default())?;
    raise_timeouts(&mut config, timeouts).map_err(|error| error.0)?;
    let tree = yaml::read(text, Dialect::Config).unwrap_or(Node::NULL);
    Ok(Valid { failing_test: first(&config.failing_tests()), config, tree })
}

/// Where the sidecar gets its config, and that config's text if the input shows it.
/// `are_all_flags` is false if its command line could not be read.
pub fn find<'a>(
    workload: Workload,
    catalog: &Catalog<'a>,
    sidecar: &Node,
    flags: &CommandLine,
    are_all_flags: bool,
) -> (ConfigSource<'a>, Option<String>) {
    let variable = |name| named(sidecar.at(&["env"]), name);
    let path = flags.config.as_deref().or_else(|| variable("PROBESHIM_CONFIG")?.text("value"));
    match (&flags.check, variable(CONFIG_TEXT)) {
        (Some(Ok(text)), _) => (ConfigSource::Flags, Some(text.clone())),
        (Some(Err(why)), _) => (ConfigSource::Missing(why.clone()), None),
        (None, Some(entry)) if path.is_none() => match entry.text("value") {
            Some(value) => (ConfigSource::Variable, Some(variables::unescape(value))),
            None => (ConfigSource::Unseen(format!("{CONFIG_TEXT} comes from elsewhere")), None),
        },
        (None, _) => match find_file(workload, catalog, sidecar, path.unwrap_or(DEFAULT_PATH)) {
            (ConfigSource::Missing(_), _) if !are_all_flags => {
                (ConfigSource::Unseen("the sidecar's command line cannot be read".into()), None)
            }
            found => found,
        },
    }
}

/// Follows the config's path through the sidecar's mounts to a ConfigMap's key.
fn find_file<'a>(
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
