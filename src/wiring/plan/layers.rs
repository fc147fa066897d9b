//! Merges the settings of several configs, such as a namespace's and a pod's, into one config.

use crate::config::load::ConfigText;
use crate::yaml::{self, Dialect, Node};

/// The settings whose own keys are merged one by one. Any other is replaced whole, so that a
/// source such as `onRestart` never gets its URL from one config and its headers from another.
const MERGED_BY_KEY: [&str; 2] = ["drain", "paths"];

/// Collects the keys of `configs` other than their checks. For each key, the last config wins.
pub(crate) fn settings<'a>(configs: impl IntoIterator<Item = &'a ConfigText>) -> Node {
    let mut merged = Node::map([]);
    for config in configs {
        for (key, value) in tree(config).entries().filter(|(key, _)| is_setting(key)) {
            if MERGED_BY_KEY.contains(&key) && merged.get(key).is_some() {
                value.entries().for_each(|(inner, value)| merged.entry(&[key]).set(inner, value));
            } else {
                merged.set(key, value);
            }
        }
    }
    merged
}

/// Writes a config with the checks of `base`, and these `settings` in place of its own. Returns
/// `None` if `base` needs no change, so that its comments and layout stay.
pub(crate) fn with_settings(base: &ConfigText, mut settings: Node) -> Option<String> {
    if settings.is_empty() || settings.to_json() == self::settings([base]).to_json() {
        return None;
    }
    if let Some(checks) = tree(base).remove("checks") {
        settings.set("checks", checks);
    }
    Some(yaml::write(&settings))
}

/// Writes a config that has only the checks of `base`. Returns `None` if `base` has none.
pub(crate) fn without_settings(base: &ConfigText) -> Option<String> {
    Some(yaml::write(&Node::map([("checks", tree(base).remove("checks")?)])))
}

/// Whether a top-level key is a setting. The anchors under `x-` keys have been expanded by now.
fn is_setting(key: &str) -> bool {
    key != "checks" && !key.starts_with("x-")
}

/// Reads a config's YAML. One that cannot be read has no keys here, and is refused when it is loaded.
fn tree(config: &ConfigText) -> Node {
    yaml::read(&config.text, Dialect::Config).unwrap_or(Node::NULL)
}
