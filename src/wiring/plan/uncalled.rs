//! Finds the checks that no probe calls. The sidecar fetches those by itself, so that its status
//! and its metrics show what it would decide.

use std::collections::BTreeMap;

use super::input::Input;
use super::probes;
use crate::config::Check;
use crate::config::route::Route;
use crate::rules::verdict::Probe;

/// The shortest time between two such fetches, which come on top of the app's own probes.
const LEAST_PERIOD_SECONDS: u32 = 30;

/// The checks with no `interval` that no probe calls, each with the seconds between its fetches.
pub(crate) fn periods(input: &Input) -> BTreeMap<String, u32> {
    let redirected = probes::redirected(input);
    let is_called = |check: &Check| {
        redirected.iter().any(|(_, _, path)| match Route::built_in(path) {
            Some(Route::Probe(kind, names)) => check.is_fetched_by(kind, names),
            _ => false,
        })
    };
    let uncalled = input.config.checks.iter().filter(|it| it.interval.is_zero() && !is_called(it));
    uncalled.map(|check| (check.name.clone(), period(input, check))).collect()
}

/// The seconds between a check's fetches. An adopted check is fetched no more often than its probe.
fn period(input: &Input, check: &Check) -> u32 {
    let container = input.placement.container_of(&check.name);
    let period_of = |kind| {
        let is_adopted_from_it = input.chosen.is_adopted && check.has_list(kind);
        is_adopted_from_it.then(|| container.probe(kind).timing().period)
    };
    // A startup probe stops once it has passed, so its period counts only where there is no other.
    let lasting = [Probe::Ready, Probe::Live].into_iter().filter_map(period_of).min();
    let adopted = lasting.or_else(|| period_of(Probe::Startup)).unwrap_or(0);
    u32::try_from(adopted).unwrap_or(u32::MAX).max(LEAST_PERIOD_SECONDS)
}
