//! What the readers of one config share, and what they gather as they go. Pure.

use std::collections::BTreeSet;

use crate::rules::pattern::Patterns;
use crate::support::secrets::Secrets;
use crate::support::variables::Env;
use crate::yaml::Problem;

/// The state of reading one config, which its sources and rules all add to.
pub(crate) struct Scope<'a> {
    /// Where variables get their values.
    pub env: Env<'a>,
    /// The names used as `${NAME}`.
    pub variables: BTreeSet<String>,
    /// Compiles the config's regexes, and holds them to their shared limits.
    pub patterns: Patterns,
    /// The values that must never be shown.
    pub secrets: Secrets,
    /// Each credential that the config spells out, with a problem that says where.
    pub literal_credentials: Vec<(Problem, String)>,
    /// Problems that do not keep the config from loading.
    pub warnings: Vec<Problem>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(env: Env<'a>) -> Self {
        Self {
            env,
            variables: BTreeSet::new(),
            patterns: Patterns::default(),
            secrets: Secrets::default(),
            literal_credentials: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Notes that the config uses `name`, and returns its value, or `None` if variables are left
    /// unresolved.
    pub(crate) fn variable(&mut self, name: &str) -> Result<Option<String>, String> {
        self.variables.insert(name.into());
        self.env.value_of(name)
    }
}
