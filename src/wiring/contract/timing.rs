//! Works out how long probes and hooks have to wait for the sidecar.

use std::time::Duration;

use crate::config::{Check, Drain};
use crate::wiring::objects::views::Timing;

/// The longest that the sidecar is down if it is frozen, or crashes four times in a row.
pub(crate) const OUTAGE_SECONDS: u64 = 90;
/// The most that wiring widens a probe's period × failure threshold to.
pub(crate) const LIVENESS_WINDOW_SECONDS: u64 = 120;
/// The period for a probe whose own is too long to cover an outage within that window.
const FALLBACK_PERIOD_SECONDS: u64 = 10;

/// How much longer than its `timeout` a fetch may take.
const FETCH_SLACK: Duration = Duration::from_millis(200);

/// The least whole seconds that a caller must wait for an answer from these checks.
pub(crate) fn timeout_seconds<'a>(checks: impl Iterator<Item = &'a Check>) -> u64 {
    let slowest = checks.map(|check| check.timeout).max().unwrap_or_default();
    slowest.saturating_add(FETCH_SLACK).as_secs().saturating_add(1)
}

/// Whether a liveness or startup probe through the sidecar outlasts the sidecar's own restart.
pub(crate) fn outlasts_an_outage(timing: &Timing) -> bool {
    // The first failure may come at once, so the last one comes a period before the window ends.
    timing.window().saturating_sub(timing.period) >= OUTAGE_SECONDS
}

/// Returns a period and a failure threshold with which a probe outlasts an outage of the sidecar.
/// The probe keeps its period if it can, and its window never shrinks.
pub(crate) fn widened(timing: &Timing) -> (u64, u64) {
    let with_own_period = Timing { failures: LIVENESS_WINDOW_SECONDS / timing.period, ..*timing };
    let period =
        if outlasts_an_outage(&with_own_period) { timing.period } else { FALLBACK_PERIOD_SECONDS };
    let failures = (LIVENESS_WINDOW_SECONDS / period).max(timing.window().div_ceil(period));
    (period, failures)
}

/// The longest that a drain takes, in whole seconds.
pub(crate) fn drain_seconds(drain: &Drain) -> u64 {
    drain.timeout.as_secs_f64().ceil() as u64
}
