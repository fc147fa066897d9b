//! Works out when the kubelet marks a draining pod unready. A pod that is drained by hand stays in
//! its Services until then. Pure.

use std::time::{Duration, Instant};

use crate::config::ReadinessProbe;

/// The readiness probes that have failed since the last one that passed.
#[derive(Default)]
pub(crate) struct KubeletRefusals {
    pub count: u32,
    /// When they became enough for the kubelet to mark the pod unready.
    pub unready_since: Option<Instant>,
}

impl KubeletRefusals {
    /// Notes the answer to one of `probes`.
    pub(crate) fn record(&mut self, was_refused: bool, probes: &[ReadinessProbe], now: Instant) {
        if !was_refused {
            *self = Self::default();
            return;
        }
        self.count = self.count.saturating_add(1);
        if self.count >= needed_refusals(probes) {
            self.unready_since.get_or_insert(now);
        }
    }
}

/// Returns after how many refusals one of the probes must have reached its threshold. The probes of
/// several containers cannot be told apart, so each may first have come within one of it.
pub(crate) fn needed_refusals(probes: &[ReadinessProbe]) -> u32 {
    let tolerated = probes.iter().map(|probe| probe.failure_threshold.saturating_sub(1));
    tolerated.fold(1, u32::saturating_add)
}

/// Returns the time within which the quickest probe reaches its threshold, with one period to
/// spare. It is zero if there is no probe.
pub(crate) fn longest_wait(probes: &[ReadinessProbe]) -> Duration {
    let seconds = |probe: &ReadinessProbe| {
        u64::from(probe.period_seconds) * (u64::from(probe.failure_threshold) + 1)
    };
    Duration::from_secs(probes.iter().map(seconds).min().unwrap_or(0))
}
