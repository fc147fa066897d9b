//! Remembers which liveness paths have been called, so that a reload makes none of them fail. Pure.

use std::collections::BTreeSet;

use crate::rules::verdict::Probe;

/// The liveness paths in use. It holds no more than the config's paths and check names, however
/// callers order, combine or repeat those names.
#[derive(Default)]
pub(crate) struct LivenessPaths {
    /// The paths that ask every check: `/livez`, and entries of the config's `paths`.
    of_all_checks: BTreeSet<String>,
    /// The checks that have been asked by name, as in `/livez/a,b`.
    named_checks: BTreeSet<String>,
}

impl LivenessPaths {
    /// Notes a call of `path`, which exists. `names` is its list of checks, if it has one.
    pub(crate) fn record(&mut self, path: &str, names: Option<&str>) {
        match names {
            Some(names) => names.split(',').for_each(|name| insert(&mut self.named_checks, name)),
            None => insert(&mut self.of_all_checks, path),
        }
    }

    /// Returns the paths in use, with `/livez/a,b` as `/livez/a` and `/livez/b`.
    pub(crate) fn list(&self) -> Vec<String> {
        let named = self.named_checks.iter().map(|name| format!("{}/{name}", Probe::Live.path()));
        self.of_all_checks.iter().cloned().chain(named).collect()
    }
}

/// Adds `text`, and allocates only if it is new.
fn insert(set: &mut BTreeSet<String>, text: &str) {
    if !set.contains(text) {
        set.insert(text.into());
    }
}
