//! What the readers of one config share, and what they gather as they go. Pure.

use std::collections::BTreeSet;

use crate::rules::pattern::Patterns;
use crate::support::secrets::Secrets;
use crate::support::variables::Env;
use crate::yaml::Problem;

pub struct Scope<'a> {
    pub env: Env<'a>,
    /// The names used as `${NAME}`.
    pub variables: BTreeSet<String>,
    pub patterns: Patterns,
    pub secrets: Secrets,
    /// Each place where a credential is spelt out.
    pub literal_credentials: Vec<(Problem, String)>,
    pub warnings: Vec<Problem>,
}

impl<'a> Scope<'a> {
    pub fn new(env: Env<'a>) -> Self {
        Self {
            env,
            variables: BTreeSet::new(),
            patterns: Patterns::default(),
            secrets: Secrets::default(),
            literal_credentials: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// `None` if variables are left unresolved.
    pub fn variable(&mut self, name: &str) -> Result<Option<String>, String> {
        self.variables.insert(name.into());
        self.env.value_of(name)
    }
}
