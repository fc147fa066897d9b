//! Edits the annotations through which balancers and meshes are set up.

use super::backend::Backend;
use super::check_defaults::interval_and_timeout;
use crate::wiring::objects::views::MetadataMut;
use crate::yaml::Node;

/// Edits the annotations of one object that share a prefix. Its methods take names without that.
pub(crate) struct AnnotationEditor<'a> {
    annotations: &'a mut Node,
    prefix: &'static str,
}

impl<'a> AnnotationEditor<'a> {
    /// `owner` is an object or a pod template.
    pub(crate) fn new(owner: &'a mut Node, prefix: &'static str) -> Self {
        Self { annotations: MetadataMut::of(owner).annotations(), prefix }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.annotations.text(&format!("{}{name}", self.prefix))
    }

    pub(crate) fn set(&mut self, name: &str, value: impl ToString) {
        self.annotations.set(&format!("{}{name}", self.prefix), value.to_string());
    }

    /// Sets an annotation unless it has a value already.
    pub(crate) fn set_default(&mut self, name: &str, value: impl ToString) {
        if self.get(name).is_none() {
            self.set(name, value);
        }
    }

    /// Appends an entry to a comma-separated list, unless it is there already. An entry of the form
    /// `KEY=VALUE` counts as being there if its key is, so the user's value is kept.
    pub(crate) fn add_to_list(&mut self, name: &str, addition: &str) {
        let list = self.get(name).unwrap_or_default();
        let mut entries: Vec<_> =
            list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect();
        if !entries.iter().any(|entry| key_of(entry) == key_of(addition)) {
            entries.push(addition);
            self.set(name, entries.join(","));
        }
    }

    /// Sets the two annotations for a health check's interval and timeout. `inherited` gives the
    /// value that applies to an annotation that this object lacks.
    pub(crate) fn set_timing(
        &mut self,
        pod: &Backend,
        interval_name: &str,
        timeout_name: &str,
        inherited: impl Fn(&str) -> Option<u64>,
    ) {
        let current =
            |name| self.get(name).and_then(|text| text.parse().ok()).or_else(|| inherited(name));
        let (interval, timeout) =
            interval_and_timeout(pod, current(interval_name), current(timeout_name));
        self.set(interval_name, interval);
        self.set(timeout_name, timeout);
    }
}

/// The part of a list's entry before any `=`.
fn key_of(entry: &str) -> &str {
    entry.split('=').next().unwrap_or_default().trim()
}
