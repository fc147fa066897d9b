//! Works out how long probes and hooks have to wait for the sidecar.

use std::time::Duration;

use crate::config::{Check, Drain};
use crate::wiring::objects::views::Timing;

/// The longest that the sidecar is down if it is frozen, or crashes twice in a row.
pub(crate) const OUTAGE_SECONDS: u64 = 35;
/// The range that wiring widens a probe's period × failure threshold to.
const LEAST_WINDOW_SECONDS: u64 = 40;
const MOST_WINDOW_SECONDS: u64 = 50;
/// The periods to try for a probe whose own is too long to cover an outage within that range.
const SHORTER_PERIODS: [u64; 3] = [10, 5, 2];

/// The time that a restart allows for the app's preStop hook to learn that no drain is coming.
pub(crate) const RESTART_HOOK_SECONDS: u64 = 10;

/// How much longer than its `timeout` a fetch may take.
const FETCH_SLACK: Duration = Duration::from_millis(200);

/// The least whole seconds that a caller must wait for an answer from these checks.
pub(crate) fn timeout_seconds<'a>(checks: impl Iterator<Item = &'a Check>) -> u64 {
    seconds_to_wait_for(checks.map(|check| check.timeout).max().unwrap_or_default())
}

/// The least whole seconds that a caller must wait for a check that has this timeout.
pub(crate) fn seconds_to_wait_for(timeout: Duration) -> u64 {
    timeout.saturating_add(FETCH_SLACK).as_secs().saturating_add(1)
}

/// Whether a liveness or startup probe through the sidecar outlasts the sidecar's own restart.
pub(crate) fn outlasts_an_outage(timing: &Timing) -> bool {
    timing.first_to_last_failure() >= OUTAGE_SECONDS
}

/// Returns the timing with which a probe outlasts an outage of the sidecar. Its window is then 40 to
/// 50 s, or its own if that is longer. It keeps its period if it can.
pub(crate) fn widened(own: &Timing) -> Timing {
    let with_period = |period: u64| {
        let to_fill_window = own.window().max(LEAST_WINDOW_SECONDS).div_ceil(period);
        let to_outlast_outage = OUTAGE_SECONDS.div_ceil(period) + 1;
        Timing { period, failures: to_fill_window.max(to_outlast_outage), ..*own }
    };
    let shorter = SHORTER_PERIODS.into_iter().filter(|period| *period < own.period);
    let mut candidates = [own.period].into_iter().chain(shorter).map(with_period);
    let fitting = candidates.find(|it| it.window() <= own.window().max(MOST_WINDOW_SECONDS));
    // A period of one second fits every window.
    fitting.unwrap_or_else(|| with_period(1))
}

/// The longest that a drain takes, in whole seconds.
pub(crate) fn drain_seconds(drain: &Drain) -> u64 {
    drain.timeout.as_secs_f64().ceil() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_window_is_40_to_50_seconds_or_the_apps_own_and_outlasts_an_outage() {
        for period in (1..=130).chain([3600, u32::MAX.into()]) {
            for failures in 1..=60 {
                let own = Timing { delay: 0, period, timeout: 1, failures };
                let wired = widened(&own);
                let allowed = own.window().max(40)..=own.window().max(50);
                assert!(allowed.contains(&wired.window()), "{period} × {failures}");
                assert!(
                    outlasts_an_outage(&wired) && wired.period <= period,
                    "{period} × {failures}"
                );
            }
        }
    }
}
