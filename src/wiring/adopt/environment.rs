//! The variables of one process: those that a script has set, over the container's.

use std::collections::HashMap;

use super::Understood;
use super::container::Variable;
use super::text::{self, Symbol};
use super::trial::Trial;

#[derive(Clone, Default)]
pub struct Environment(pub HashMap<String, Binding>);

#[derive(Clone, Default)]
pub struct Binding {
    /// One for a plain variable, and none for one that is unset.
    pub items: Vec<String>,
    pub is_exported: bool,
}

impl Environment {
    /// As a program finds it. One that the manifest does not set is taken to be unset.
    pub fn get(&self, name: &str, trial: &mut Trial) -> Understood<Option<String>> {
        let value = self.look_up(name, trial)?;
        trial.spend_on_lookup()?;
        trial.spend(trial.symbols.full_size(value.as_deref().unwrap_or_default()))?;
        Ok(value)
    }

    fn look_up(&self, name: &str, trial: &mut Trial) -> Understood<Option<String>> {
        if let Some(binding) = self.0.get(name) {
            return Ok(binding.items.first().cloned());
        }
        let known = match trial.container.variable(name) {
            Variable::Absent => return Ok(None),
            Variable::Uncertain => {
                return Ok(Some(trial.symbols.text_for(Symbol::Unseen(name.into()))));
            }
            Variable::Fixed(value) if !is_credential(name) || value.is_empty() => {
                return Ok(Some(text::from_input(value)?.into()));
            }
            Variable::Fixed(value) => Some(value),
            Variable::Supplied(known) => known,
        };
        let known = known.map(text::from_input).transpose()?.map(Into::into);
        Ok(Some(trial.symbols.text_for(Symbol::Variable(name.into(), known))))
    }

    /// Whether only the image could have set it. An image is taken to hold no credentials.
    pub fn is_up_to_the_image(&self, name: &str, trial: &Trial) -> bool {
        !self.0.contains_key(name)
            && !is_credential(name.trim_end_matches("_FILE"))
            && matches!(trial.container.variable(name), Variable::Absent)
    }

    pub fn set(&mut self, name: &str, items: Vec<String>, trial: &Trial) -> &mut Binding {
        let binding = self.0.entry(name.into()).or_insert_with(|| Binding {
            items: Vec::new(),
            is_exported: !matches!(trial.container.variable(name), Variable::Absent),
        });
        binding.items = items;
        binding
    }

    /// What a child process gets.
    pub fn exported(&self) -> Self {
        let inherited = |(name, binding): (&String, &Binding)| {
            binding.is_exported.then(|| (name.clone(), binding.clone()))
        };
        Self(self.0.iter().filter_map(inherited).collect())
    }

    /// About how many bytes a copy takes.
    pub fn size(&self) -> usize {
        self.0.iter().map(|(name, binding)| name.len() + size_of_texts(&binding.items)).sum()
    }
}

/// About how many bytes a copy of `texts` takes.
pub fn size_of_texts<'t>(texts: impl IntoIterator<Item = &'t String>) -> usize {
    texts.into_iter().map(|text| text.len() + size_of::<String>()).sum()
}

/// Such a variable's value stays out of the config, even if the manifest shows it.
fn is_credential(name: &str) -> bool {
    let last = name.rsplit('_').next().unwrap_or_default().to_ascii_uppercase();
    let words = ["PASS", "PASSWD", "PW", "PWD", "AUTH", "TOKEN", "SECRET", "KEY", "APIKEY"];
    name != "PWD" && (last.ends_with("PASSWORD") || words.contains(&last.as_str()))
}
