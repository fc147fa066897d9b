//! Reads the settings of `inject` when it runs as a KRM function, as under Kustomize or kpt.
//!
//! The input's `functionConfig` holds a config, and flags by their names.

use clap::{Args as _, FromArgMatches};

use super::command_line;
use super::inject_args::InjectArgs;
use crate::cli::Error;
use crate::cli::config_args::ConfigFile;
use crate::config::load::ConfigText;
use crate::support::text::one_line;
use crate::yaml::Node;

/// Flags and a config that stand in for those of the command line.
pub(crate) struct Settings {
    pub args: InjectArgs,
    pub config: Option<ConfigText>,
}

/// Reads a `functionConfig`. `None` if it holds no settings.
pub(crate) fn settings(function: &Node) -> Result<Option<Settings>, Error> {
    // kpt passes its settings as a ConfigMap.
    let spec = function.get("spec").or(function.get("data"));
    let Some(spec) = spec.filter(|spec| !spec.is_empty()) else { return Ok(None) };
    let refuse = |why: &str| Error::Usage(format!("functionConfig: {}", one_line(why, 500)));
    spec.as_map().ok_or_else(|| refuse("expected a map of inject's flags"))?;

    let command = InjectArgs::augment_args(clap::Command::new("inject").no_binary_name(true));
    let is_flag = |key| {
        !matches!(key, "output" | "filename")
            && command.get_arguments().any(|it| it.get_id() == key)
    };
    let mut words = Vec::new();
    let mut config = None;
    for (key, value) in spec.entries() {
        if key == "config" {
            let text =
                value.as_text().ok_or_else(|| refuse("config must be text; start it with |"));
            config = Some(ConfigText::named("functionConfig: config".into(), text?));
        } else if is_flag(key) {
            for value in value.as_list().unwrap_or(std::slice::from_ref(value)) {
                words.extend(word(key, value).map_err(|why| refuse(&why))?);
            }
        } else {
            return Err(refuse(&format!("{key} is neither config nor a flag of inject")));
        }
    }
    let matches = command.try_get_matches_from(words);
    let args = matches.and_then(|matches| InjectArgs::from_arg_matches(&matches));
    let args = args.map_err(|error| refuse(&command_line::first_line(error)))?;
    match &config {
        Some(_) if args.wiring.has_a_check() => {
            return Err(refuse("config cannot be given with one check's flags"));
        }
        Some(config) => args.wiring.allow(config).map_err(refuse)?,
        None => config = args.wiring.config(&ConfigFile(None))?,
    }
    Ok(Some(Settings { args, config }))
}

/// The word of a command line that gives the flag `key` this value. `None` if it needs no word.
fn word(key: &str, value: &Node) -> Result<Option<String>, String> {
    let text = value.as_scalar().map(|scalar| scalar.text.as_str());
    Ok(match (key, text.ok_or_else(|| format!("{key} must be a value, or a list of values"))?) {
        ("adopt", "true") => Some("--adopt".into()),
        ("adopt", "false") => None,
        ("url", url) => Some(url.into()),
        (_, text) => Some(format!("--{key}={text}")),
    })
}
