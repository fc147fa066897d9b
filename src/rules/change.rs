//! The comparison `changed`, which tells whether a rule's values differ from those of an earlier
//! fetch. Only a digest of them is kept, so the memory does not grow with the answer.

use std::hash::{DefaultHasher, Hash, Hasher};

/// The digest of what each of a check's `changed` rules last saw, by the rule's number. The default
/// is that of a check that has seen nothing yet.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LastValues(Vec<Option<u64>>);

impl LastValues {
    pub(super) fn get(&self, rule: usize) -> Option<u64> {
        self.0.get(rule).copied().flatten()
    }

    pub(super) fn set(&mut self, rule: usize, digest: u64) {
        if self.0.len() <= rule {
            self.0.resize(rule + 1, None);
        }
        self.0[rule] = Some(digest);
    }
}

/// How a rule's values compare with the last ones.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    FirstSight,
    Changed,
    Unchanged,
}

/// All the values that a rule selects in one answer.
#[derive(Clone)]
pub(super) struct Values<Shown> {
    pub digest: u64,
    pub count: u64,
    /// The first value, for a reason to show. `None` if there is no value.
    pub first: Option<Shown>,
}

impl<Shown> Values<Shown> {
    pub(super) fn new() -> Self {
        Self { digest: 0, count: 0, first: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds a value, which `key` tells from the others. The order of the calls does not matter.
    pub(super) fn add(&mut self, key: impl Hash, text: &str, seen: impl FnOnce() -> Shown) {
        let mut hasher = DefaultHasher::new();
        (key, text).hash(&mut hasher);
        self.digest = self.digest.wrapping_add(hasher.finish());
        self.count += 1;
        self.first.get_or_insert_with(seen);
    }
}
