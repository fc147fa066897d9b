//! The variables of one modelled process: those that a script has set, and below them the
//! container's.

use std::collections::HashMap;

use super::container::Variable;
use super::reason::OrReason;
use super::simulation::Simulation;
use super::symbols::{self, Symbol};
use crate::wiring::contract::needs::GIVEN_VARIABLES;

/// The variables that a script has set, by name.
#[derive(Clone, Default)]
pub(crate) struct Environment(pub HashMap<String, Binding>);

/// The value of one variable.
#[derive(Clone, Default)]
pub(crate) struct Binding {
    /// One item for a plain variable, any number for an array, and none if it is unset.
    pub items: Vec<String>,
    pub is_exported: bool,
}

impl Environment {
    /// A variable's value as a program finds it. One that the manifest does not set is taken to be
    /// unset.
    pub(crate) fn get(&self, name: &str, simulation: &mut Simulation) -> OrReason<Option<String>> {
        let value = self.look_up(name, simulation)?;
        simulation.spend_on_lookup()?;
        simulation.spend(simulation.symbols.full_size(value.as_deref().unwrap_or_default()))?;
        Ok(value)
    }

    fn look_up(&self, name: &str, simulation: &mut Simulation) -> OrReason<Option<String>> {
        if let Some(binding) = self.0.get(name) {
            return Ok(binding.items.first().cloned());
        }
        let known = match simulation.container.variable(name) {
            Variable::Absent => return Ok(None),
            Variable::Uncertain => {
                return Ok(Some(simulation.symbols.text_for(Symbol::MaybeSet(name.into()))));
            }
            Variable::Fixed(value) if !is_credential(name) || value.is_empty() => {
                return Ok(Some(symbols::from_input(value)?.into()));
            }
            Variable::Fixed(value) => Some(value),
            // In a config, the name would stand for the sidecar's own value.
            Variable::Supplied(_) if GIVEN_VARIABLES.contains(&name) => {
                let doubt =
                    format!("the container sets ${name}, but the sidecar would use its own value");
                return Ok(Some(simulation.symbols.unknown(doubt)));
            }
            Variable::Supplied(known) => known,
        };
        let known = known.map(symbols::from_input).transpose()?.map(Into::into);
        Ok(Some(simulation.symbols.text_for(Symbol::Variable(name.into(), known))))
    }

    /// Whether only the image could have set a variable. An image is taken to hold no credentials.
    pub(crate) fn only_the_image_could_set(&self, name: &str, simulation: &Simulation) -> bool {
        !self.0.contains_key(name)
            && !is_credential(name.trim_end_matches("_FILE"))
            && matches!(simulation.container.variable(name), Variable::Absent)
    }

    /// Sets a variable. One that the container has is exported from the start.
    pub(crate) fn set(
        &mut self,
        name: &str,
        items: Vec<String>,
        simulation: &Simulation,
    ) -> &mut Binding {
        let binding = self.0.entry(name.into()).or_insert_with(|| Binding {
            items: Vec::new(),
            is_exported: !matches!(simulation.container.variable(name), Variable::Absent),
        });
        binding.items = items;
        binding
    }

    /// The variables that a child process gets.
    pub(crate) fn exported(&self) -> Self {
        let inherited = |(name, binding): (&String, &Binding)| {
            binding.is_exported.then(|| (name.clone(), binding.clone()))
        };
        Self(self.0.iter().filter_map(inherited).collect())
    }

    /// About how many bytes a copy takes.
    pub(crate) fn size(&self) -> usize {
        self.0.iter().map(|(name, binding)| name.len() + size_of_texts(&binding.items)).sum()
    }
}

/// About how many bytes a copy of `texts` takes.
pub(crate) fn size_of_texts<'t>(texts: impl IntoIterator<Item = &'t String>) -> usize {
    texts.into_iter().map(|text| text.len() + size_of::<String>()).sum()
}

/// Whether a variable is named like a credential. Its value then stays out of the config, even if
/// the manifest shows it.
fn is_credential(name: &str) -> bool {
    let last = name.rsplit('_').next().unwrap_or_default().to_ascii_uppercase();
    let words = ["PASS", "PASSWD", "PW", "PWD", "AUTH", "TOKEN", "SECRET", "KEY", "APIKEY"];
    name != "PWD" && (last.ends_with("PASSWORD") || words.contains(&last.as_str()))
}
