//! The path and timing that wiring gives any balancer's health check.

use super::backend::Backend;

/// The path that balancers call. It stays the same when the rules change.
pub(crate) const PATH: &str = "/healthz";
/// How many checks in a row must agree before a balancer acts. It is one below the default
/// `drain.refusals`, which leaves an interval for the last requests to end.
pub(crate) const THRESHOLD: u64 = 2;
/// The shortest interval that every cloud allows. Three refused checks then fit the default drain.
const INTERVAL_SECONDS: u64 = 5;
const TIMEOUT_SECONDS: u64 = 3;

/// Chooses a check's interval and timeout, in seconds. The user's own are kept unless the sidecar
/// may need longer to answer, or the timeout does not fit in the interval.
pub(crate) fn interval_and_timeout(
    pod: &Backend,
    users_interval: Option<u64>,
    users_timeout: Option<u64>,
) -> (u64, u64) {
    let needed = pod.answer_seconds();
    if let (Some(interval), Some(timeout)) = (users_interval, users_timeout)
        && (needed..=interval).contains(&timeout)
    {
        return (interval, timeout);
    }
    let timeout = users_timeout.unwrap_or(TIMEOUT_SECONDS).max(needed);
    let interval = users_interval.unwrap_or(INTERVAL_SECONDS).max(timeout.saturating_add(1));
    (interval, timeout)
}
