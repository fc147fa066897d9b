//! Gets a config's text from a file, a variable or flags, and loads it with the process's
//! environment.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::read_root;
use super::root::Config;
use crate::support::text::one_line;
use crate::support::user_file;
use crate::support::variables::Env;
use crate::yaml::field::parse_duration;
use crate::yaml::{self, Dialect, Problem};

pub(crate) const DEFAULT_PATH: &str = "/etc/probeshim/probeshim.yaml";
/// The variable that holds a config's text.
pub const CONFIG_TEXT: &str = "PROBESHIM_CONFIG_TEXT";
/// Tells the wrapper of an `httpGet` hook which address the kubelet would have called.
pub(crate) const POD_IP_VARIABLE: &str = "PROBESHIM_POD_IP";
/// The variable that gives checks with no `timeout` more time, as in `app=10s,db=2s`.
pub(crate) const TIMEOUTS: &str = "PROBESHIM_TIMEOUTS";
/// The largest config file, in bytes.
const MAX_SIZE: usize = 1 << 20;

/// Why a config does not load, with one line for each problem. It is safe to print.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub String);

/// A config's text, and where it came from.
#[derive(Clone, PartialEq)]
pub struct ConfigText {
    pub text: String,
    /// `None` unless it came from a file.
    pub path: Option<PathBuf>,
    /// Whether that was a regular file when it was read. A pipe cannot be read again.
    pub can_be_reread: bool,
    /// What errors call it. `None` if it came from flags.
    name: Option<String>,
}

impl ConfigText {
    /// Reads the file at `path`, which may be a pipe.
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        Self::read_from(File::open(path), path)
    }

    /// Reads the file at `path` only if it is a regular one. A reload must not wait for the writer
    /// of a pipe.
    pub(crate) fn read_regular_file(path: &Path) -> Result<Self, LoadError> {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let file = file.and_then(|file| {
            if file.metadata()?.is_file() {
                Ok(file)
            } else {
                Err(io::Error::other("it is not a regular file"))
            }
        });
        Self::read_from(file, path)
    }

    fn read_from(file: io::Result<File>, path: &Path) -> Result<Self, LoadError> {
        let refuse = |why: String| LoadError(one_line(&format!("{}: {why}", path.display()), 1000));
        let can_be_reread =
            file.as_ref().is_ok_and(|file| file.metadata().is_ok_and(|it| it.is_file()));
        let text = user_file::read(file, MAX_SIZE).map_err(refuse)?;
        let name = Some(path.to_string_lossy().into());
        Ok(Self { text, path: Some(path.into()), can_be_reread, name })
    }

    /// The text that was made from one check's flags. Its errors name the flags.
    pub(crate) fn from_flags(text: String) -> Self {
        Self { text, path: None, can_be_reread: false, name: None }
    }

    /// Text from a variable, an annotation or the like. Its errors start with `name`.
    pub fn named(name: String, text: &str) -> Self {
        Self { name: Some(name), ..Self::from_flags(text.trim_start_matches('\u{feff}').into()) }
    }

    /// What errors call it.
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("the flags")
    }

    /// Whether it is a map with no `checks`. Wiring adds such settings to checks from elsewhere.
    pub fn has_only_settings(&self) -> bool {
        let root = yaml::read(&self.text, Dialect::Config);
        root.is_ok_and(|root| root.as_map().is_some() && root.get("checks").is_none())
    }

    /// The same text, whose errors first name what holds it.
    pub(crate) fn within(self, holder: impl std::fmt::Display) -> Self {
        Self { name: self.name.map(|name| format!("{holder}: {name}")), ..self }
    }

    /// Parses the text as the sidecar does: `${NAME}` and [`TIMEOUTS`] come from this process's
    /// environment.
    pub(crate) fn load(&self) -> Result<Config, LoadError> {
        let mut config = self.parse(Env::Resolve(&|name| std::env::var(name).ok()))?;
        raise_timeouts(&mut config, &std::env::var(TIMEOUTS).unwrap_or_default())?;
        Ok(config)
    }

    /// Parses the text, with the values of `${NAME}` from `env`.
    pub fn parse(&self, env: Env) -> Result<Config, LoadError> {
        read_root::parse(&self.text, env).map_err(|problems| LoadError(self.describe(&problems)))
    }

    /// Writes one line for each problem. It names the file and the line, or else the flag.
    pub fn describe(&self, problems: &[Problem]) -> String {
        let describe = |problem: &Problem| match &self.name {
            Some(name) => problem.in_file(name),
            None => {
                let flag = match problem.key.rsplit('.').next().unwrap_or_default() {
                    "http" | "url" => "URL".into(),
                    key @ ("recipe" | "json" | "equals" | "contains" | "matches") => {
                        format!("--{key}")
                    }
                    _ => "the flags".into(),
                };
                one_line(&format!("{flag}: {}", problem.message), 1000)
            }
        };
        problems.iter().map(describe).collect::<Vec<_>>().join("\n")
    }
}

/// Applies a value of [`TIMEOUTS`] to a config that has just been parsed. It never shortens a timeout.
pub(crate) fn raise_timeouts(config: &mut Config, list: &str) -> Result<(), LoadError> {
    for entry in list.split(',').filter(|entry| !entry.is_empty()) {
        let parsed =
            entry.split_once('=').and_then(|(name, time)| Some((name, parse_duration(time).ok()?)));
        let (name, time) = parsed.ok_or_else(|| {
            LoadError(format!("{TIMEOUTS}: expected a list such as app=10s,db=2s"))
        })?;
        let check =
            config.checks.iter_mut().find(|check| check.name == name && !check.has_own_timeout);
        if let Some(check) = check.and_then(Arc::get_mut) {
            check.timeout = check.timeout.max(time);
        }
    }
    Ok(())
}
