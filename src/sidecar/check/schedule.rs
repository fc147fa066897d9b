//! When a check with an `interval` is fetched next. Pure.

use std::time::Duration;

/// The longest pause while the pod's own app fails, so that its recovery shows within 5 s.
const LONGEST_RETRY_INSIDE: Duration = Duration::from_secs(4);

/// Returns the time from the start of one fetch to the start of the next. `jitter` is from 0 to 1.
pub(crate) fn pause(
    interval: Duration,
    failures_in_a_row: u32,
    inside_pod: bool,
    jitter: f64,
) -> Duration {
    // The pause after a failure starts at so many seconds, and doubles with each further one.
    let doublings = failures_in_a_row.saturating_sub(1).min(20);
    let backoff = |first_seconds: u64| Duration::from_secs(first_seconds << doublings);
    match (failures_in_a_row, inside_pod) {
        (0, true) => interval,
        (_, true) => interval.min(backoff(2)).min(LONGEST_RETRY_INSIDE),
        // Jitter keeps a fleet that started together from calling a shared server together.
        (0, false) => interval.mul_f64(1.0 - 0.1 * jitter),
        (_, false) => interval.min(backoff(4)).mul_f64(1.0 - 0.25 * jitter),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failing_checks_are_retried_early() {
        for (failures, inside, jitter, want) in [
            (0, true, 1.0, 60.0),
            (1, true, 1.0, 2.0),
            (u32::MAX, true, 1.0, 4.0),
            (0, false, 1.0, 54.0),
            (1, false, 0.0, 4.0),
            (3, false, 1.0, 12.0),
            (u32::MAX, false, 0.0, 60.0),
        ] {
            let got = pause(Duration::from_secs(60), failures, inside, jitter).as_secs_f64();
            assert!((got - want).abs() < 0.001, "{failures} failures, inside: {inside}: {got}");
        }
    }
}
