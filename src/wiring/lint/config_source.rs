//! Finds a sidecar's config in the input: in its flags, in a variable, or in a ConfigMap.

use std::path::Path;

use super::command::CommandLine;
use crate::config::load::{CONFIG_TEXT, DEFAULT_PATH};
use crate::wiring::contract::variables;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::{Container, DataObject, VolumeSource};
use crate::wiring::objects::workload::Workload;

/// The variable that gives the config's path when `-c` does not.
pub(crate) const PATH_VARIABLE: &str = "PROBESHIM_CONFIG";

/// Where a sidecar gets its config.
pub(crate) enum ConfigSource<'a> {
    /// Flags on its command line describe one check.
    Flags,
    /// A variable holds the text.
    Variable,
    ConfigMap(&'a Object<'a>),
    /// The sidecar may find it, but the input does not show it. This says why.
    Unseen(String),
    /// The sidecar will not find it. This says why.
    Missing(String),
}

/// Returns where the sidecar gets its config, and that config's text if the input shows it.
/// `flags_are_known` is false if the sidecar's command line could not be read.
pub(crate) fn find<'a>(
    workload: Workload,
    catalog: &Catalog<'a>,
    sidecar: Container,
    flags: &CommandLine,
    flags_are_known: bool,
) -> (ConfigSource<'a>, Option<String>) {
    match &flags.check {
        Some(Ok(text)) => return (ConfigSource::Flags, Some(text.clone())),
        Some(Err(why)) => return (ConfigSource::Missing(why.clone()), None),
        None => {}
    }
    let path = flags.config.as_deref().or(sidecar.env_value(PATH_VARIABLE));
    if path.is_none()
        && let Some(variable) = sidecar.env().named(CONFIG_TEXT)
    {
        return match variable.value() {
            Some(value) => (ConfigSource::Variable, Some(variables::unescape(value))),
            None => (ConfigSource::Unseen(format!("{CONFIG_TEXT} is set with valueFrom")), None),
        };
    }
    match find_file(workload, catalog, sidecar, path.unwrap_or(DEFAULT_PATH)) {
        // The unknown flags may name another file.
        (ConfigSource::Missing(_), _) if !flags_are_known => {
            (ConfigSource::Unseen("the sidecar's command line cannot be read".into()), None)
        }
        found => found,
    }
}

/// Follows the config's path through the sidecar's mounts to a ConfigMap's key.
fn find_file<'a>(
    workload: Workload,
    catalog: &Catalog<'a>,
    sidecar: Container,
    path: &str,
) -> (ConfigSource<'a>, Option<String>) {
    let missing = |why| (ConfigSource::Missing(why), None);
    let Some(mount) = sidecar.mount_holding(path) else {
        return missing(format!("no volume is mounted at {path}"));
    };
    let Some(volume) = workload.pod_spec().volumes().named(mount.name()) else {
        return missing(format!("the pod has no volume {}", mount.name()));
    };
    let file = mount.path_in_volume(path);
    let mut why_unseen = None;
    for source in volume.sources() {
        let Some(name) = source.config_map().map(|reference| reference.name()) else {
            why_unseen = Some(format!("the volume {} is not a ConfigMap", volume.name()));
            continue;
        };
        let Some(config_map) = catalog.find("ConfigMap", workload.object.namespace, name) else {
            why_unseen = Some(format!("the ConfigMap {name} is not in the input"));
            continue;
        };
        let Some(key) = key_for(source, &file) else { continue };
        let content = DataObject::new(config_map.node);
        if let Some(text) = content.data().get(key) {
            return (ConfigSource::ConfigMap(config_map), Some(text.into()));
        }
        if content.binary_data().contains(key) {
            why_unseen = Some(format!("{config_map} holds it as binaryData"));
        }
    }
    match why_unseen {
        Some(why) => (ConfigSource::Unseen(why), None),
        None => missing(format!("the volume {} has no key for {path}", volume.name())),
    }
}

/// The key of a ConfigMap that would become this file of its volume.
fn key_for<'a>(source: VolumeSource<'a>, file: &'a Path) -> Option<&'a str> {
    if source.items().next().is_none() {
        // Where a mount's `subPath` is the file itself, the path ends in a slash.
        return file.to_str().map(|name| name.trim_end_matches('/'));
    }
    source.items().find(|item| item.is_at(file))?.key()
}
