//! How a workload's controller replaces its pods in a rollout.

use super::key;
use super::view::view;
use crate::yaml::Node;

view! {
    /// The `strategy` of a Deployment, or the `updateStrategy` of a DaemonSet.
    Strategy
}

impl<'a> Strategy<'a> {
    /// Reads the strategy in a workload's `spec`, under either key.
    pub(crate) fn of(spec: &'a Node) -> Self {
        Self(spec.get(key::UPDATE_STRATEGY).unwrap_or(spec.at(&[key::STRATEGY])))
    }

    /// Whether all old pods must be gone before a new one is made.
    pub(crate) fn is_recreate(self) -> bool {
        self.0.text(key::TYPE) == Some("Recreate")
    }

    /// Whether it is a rolling update with a `maxSurge` above zero, as a number or a percentage.
    pub(crate) fn has_surge(self) -> bool {
        let is_rolling = self.0.text(key::TYPE).is_none_or(|name| name == "RollingUpdate");
        let surge = self.0.at(&[key::ROLLING_UPDATE]).text(key::MAX_SURGE).unwrap_or_default();
        is_rolling && surge.trim_end_matches('%').parse().is_ok_and(|surge: u64| surge > 0)
    }
}
