//! How long probes and hooks have to wait for the sidecar.

use std::time::Duration;

use crate::config::{Check, Drain};
use crate::wiring::objects::workload::Timing;

/// The longest that the sidecar is down if it is frozen, or crashes four times in a row.
pub const OUTAGE_SECONDS: u64 = 90;
/// The most that a probe's window is widened to.
pub const LIVENESS_WINDOW_SECONDS: u64 = 120;

/// What a fetch may take beyond its `timeout`.
const FETCH_SLACK: Duration = Duration::from_millis(200);

/// The least whole seconds that a caller must wait for an answer from these checks.
pub fn timeout_seconds<'a>(checks: impl Iterator<Item = &'a Check>) -> u64 {
    let slowest = checks.map(|check| check.timeout).max().unwrap_or_default();
    slowest.saturating_add(FETCH_SLACK).as_secs().saturating_add(1)
}

/// Whether a liveness or startup probe through the sidecar outlasts the sidecar's own restart.
pub fn rides_out_an_outage(timing: &Timing) -> bool {
    timing.window().saturating_sub(timing.period) >= OUTAGE_SECONDS
}

/// A period and a failure threshold that outlast it. The period changes only if it is too coarse.
pub fn widened(timing: &Timing) -> (u64, u64) {
    let fits = (LIVENESS_WINDOW_SECONDS / timing.period).saturating_sub(1) * timing.period
        >= OUTAGE_SECONDS;
    let period = if fits { timing.period } else { 10 };
    (period, (LIVENESS_WINDOW_SECONDS / period).max(timing.window().div_ceil(period)))
}

/// The longest that a drain takes, rounded up.
pub fn drain_seconds(drain: &Drain) -> u64 {
    drain.timeout.as_secs_f64().ceil() as u64
}
