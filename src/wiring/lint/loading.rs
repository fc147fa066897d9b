//! Loads the configs of the sidecars in the input, each text only once.

use std::collections::HashMap;
use std::rc::Rc;

use crate::config::load::raise_timeouts;
use crate::config::{self, Config, Env};
use crate::yaml::{self, Dialect, Node, Problem};

/// A config that loads.
pub(crate) struct ValidConfig {
    pub config: Config,
    /// The config as it was written, before its recipes were filled in.
    pub tree: Node,
    /// Describes the first of its own tests that it fails.
    pub failing_test: Option<String>,
}

/// A config, or why it does not load.
pub(crate) type Loaded = Result<ValidConfig, String>;

/// The configs that were loaded so far, since many workloads may share one.
#[derive(Default)]
pub(crate) struct ConfigCache {
    /// The key is the two arguments of [`Self::load`].
    loaded: HashMap<(String, String), Rc<Loaded>>,
}

impl ConfigCache {
    /// How many configs are kept. Each may hold megabytes of regexes.
    const CAPACITY: usize = 64;

    /// Loads a config. `timeouts` is the value of the sidecar's variable that raises its timeouts.
    pub(crate) fn load(&mut self, text: &str, timeouts: &str) -> Rc<Loaded> {
        if self.loaded.len() == Self::CAPACITY {
            self.loaded.clear();
        }
        let entry = self.loaded.entry((text.into(), timeouts.into()));
        entry.or_insert_with(|| Rc::new(load(text, timeouts))).clone()
    }
}

fn load(text: &str, timeouts: &str) -> Loaded {
    let text = text.trim_start_matches('\u{feff}');
    let mut config = config::parse(text, Env::LeaveUnresolved)
        .map_err(|problems| describe_first(&problems).unwrap_or_default())?;
    raise_timeouts(&mut config, timeouts).map_err(|error| error.0)?;
    let tree = yaml::read(text, Dialect::Config).unwrap_or(Node::NULL);
    Ok(ValidConfig { failing_test: describe_first(&config.failing_tests()), config, tree })
}

fn describe_first(problems: &[Problem]) -> Option<String> {
    problems.first().map(|problem| format!("line {problem}"))
}
