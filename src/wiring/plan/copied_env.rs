//! Tracks which of one container's `env` and `envFrom` entries the sidecar needs copies of.
//!
//! A variable may refer to others with `$(NAME)`, so copying one copies those too. The kubelet looks
//! such a name up in the entries of `env` that come before, and then in `envFrom`.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::wiring::contract::{needs, variables};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{Container, EnvFrom, EnvVar};

/// A position in `env` that comes after every entry. The container's program sees names from there.
const END: usize = usize::MAX;

/// The entries that are copied from one container.
pub(crate) struct CopiedEnv<'a> {
    pub container: Container<'a>,
    catalog: &'a Catalog<'a>,
    namespace: &'a str,
    /// The indexes in `env` at which each name is defined, in order.
    definitions: HashMap<&'a str, Vec<usize>>,
    /// A digest of each entry of `env` together with all that it refers to.
    digests: OnceCell<Vec<u64>>,
    /// The indexes of the copied entries of `env`, and of `envFrom`.
    variables: BTreeSet<usize>,
    sources: BTreeSet<usize>,
    /// The names that the sidecar itself reads. Other copies are there only for `$(NAME)`.
    pub used_directly: BTreeSet<String>,
    /// The names that were looked up, and that `env` does not define.
    pub not_in_env: BTreeSet<String>,
}

impl<'a> CopiedEnv<'a> {
    /// Starts with nothing copied. `namespace` is where the objects of `envFrom` are looked for.
    pub(crate) fn new(
        container: Container<'a>,
        catalog: &'a Catalog<'a>,
        namespace: &'a str,
    ) -> Self {
        let mut definitions = HashMap::<_, Vec<_>>::new();
        for (index, variable) in container.env().iter().enumerate() {
            definitions.entry(variable.name()).or_default().push(index);
        }
        Self {
            container,
            catalog,
            namespace,
            definitions,
            digests: OnceCell::new(),
            variables: BTreeSet::new(),
            sources: BTreeSet::new(),
            used_directly: BTreeSet::new(),
            not_in_env: BTreeSet::new(),
        }
    }

    /// The index of the entry of `env` that a `$(name)` in the entry at `position` refers to.
    pub(crate) fn definition_before(&self, name: &str, position: usize) -> Option<usize> {
        let indexes = self.definitions.get(name)?;
        indexes[..indexes.partition_point(|index| *index < position)].last().copied()
    }

    /// Whether an `envFrom` entry defines `name`. `None` if its object is not in the input.
    fn is_defined_by(&self, source: EnvFrom, name: &str) -> Option<bool> {
        needs::defines(source, name, self.catalog, self.namespace)
    }

    /// The `envFrom` entries that define `name` or may do so, with their indexes.
    fn possible_sources(&self, name: &str) -> impl Iterator<Item = (usize, EnvFrom<'a>)> {
        let sources = self.container.env_from().iter().enumerate();
        sources.filter(move |(_, source)| self.is_defined_by(*source, name) != Some(false))
    }

    /// Whether the input shows that the container has this variable.
    pub(crate) fn has(&self, name: &str) -> bool {
        let mut sources = self.container.env_from().iter();
        self.definitions.contains_key(name)
            || sources.any(|source| self.is_defined_by(source, name) == Some(true))
    }

    /// Whether the container has this variable, or may get it from an object that is not in the input.
    pub(crate) fn may_have(&self, name: &str) -> bool {
        self.definitions.contains_key(name) || self.possible_sources(name).next().is_some()
    }

    /// Copies a variable that the sidecar reads, with all that it refers to.
    pub(crate) fn copy(&mut self, name: &str) {
        self.used_directly.insert(name.into());
        // A list of work, since a chain of references can be longer than the stack is deep.
        let mut pending = vec![(name, END)];
        while let Some((name, position)) = pending.pop() {
            if let Some(index) = self.definition_before(name, position) {
                if self.variables.insert(index) {
                    let value = self.container.env().get(index).and_then(EnvVar::value);
                    let references = variables::references(value.unwrap_or_default());
                    pending.extend(references.map(|name| (name, index)));
                }
            } else if self.not_in_env.insert(name.into()) {
                let sources: Vec<_> = self.possible_sources(name).map(|(index, _)| index).collect();
                self.sources.extend(sources);
            }
        }
    }

    /// Whether anything was looked up in this container.
    pub(crate) fn is_used(&self) -> bool {
        !self.used_directly.is_empty()
    }

    /// The copied entries of `env`, in order, with their indexes.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (usize, EnvVar<'a>)> {
        self.variables.iter().filter_map(|&index| Some((index, self.container.env().get(index)?)))
    }

    /// Whether an entry of `env` with this name is copied.
    pub(crate) fn copies_variable(&self, name: &str) -> bool {
        let indexes = self.definitions.get(name).into_iter().flatten();
        indexes.rev().any(|index| self.variables.contains(index))
    }

    /// The copied entries of `envFrom`, in order.
    pub(crate) fn sources(&self) -> impl Iterator<Item = EnvFrom<'a>> {
        self.sources.iter().filter_map(|&index| self.container.env_from().get(index))
    }

    /// Whether a copied entry of `envFrom` defines `name`, or may do so.
    pub(crate) fn copied_source_may_define(&self, name: &str) -> bool {
        self.sources().any(|source| self.is_defined_by(source, name) != Some(false))
    }

    /// A digest of a variable's definition. If it is the same in two containers, so is the value.
    pub(crate) fn digest_of(&self, name: &str) -> u64 {
        let digests = self.digests.get_or_init(|| {
            let mut digests = Vec::new();
            for variable in self.container.env() {
                let mut hasher = DefaultHasher::new();
                variable.copy_from_container(self.container.name()).to_json().hash(&mut hasher);
                for name in variables::references(variable.value().unwrap_or_default()) {
                    self.digest_among(name, &digests).hash(&mut hasher);
                }
                digests.push(hasher.finish());
            }
            digests
        });
        self.digest_among(name, digests)
    }

    /// The digest of what `name` refers to after the entries of `env` that `digests` has so far.
    fn digest_among(&self, name: &str, digests: &[u64]) -> u64 {
        if let Some(index) = self.definition_before(name, digests.len()) {
            return digests[index];
        }
        let mut hasher = DefaultHasher::new();
        for (_, source) in self.possible_sources(name) {
            source.node().to_json().hash(&mut hasher);
        }
        hasher.finish()
    }
}
