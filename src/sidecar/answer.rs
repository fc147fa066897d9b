//! Answers a probe from the checks and the drain.

use super::check::machine::Freshness;
use super::check::monitor::PendingFetch;
use super::state::{ActiveConfig, Sidecar};
use crate::rules::verdict::Probe;

/// What a probe is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Passing,
    Failing,
    /// Readiness fails because of a drain, whatever the checks say.
    Draining,
}

/// A probe's reply, with the verdicts that it rests on.
pub(crate) struct Answer<'a> {
    pub reply: Reply,
    /// The name of each check that takes part, and whether it passes.
    pub checks: Vec<(&'a str, bool)>,
}

impl Sidecar {
    /// Answers `probe` from the checks in `names`, which has commas between them, or else from all
    /// that are not optional. Returns `None` if `names` has a check with no path for this probe.
    pub(crate) async fn answer<'a>(
        &self,
        active: &'a ActiveConfig,
        probe: Probe,
        names: Option<&str>,
        is_balancer: bool,
    ) -> Option<Answer<'a>> {
        if names.is_some_and(|names| !active.config.has_path(probe, names)) {
            return None;
        }
        // A fetch can begin or end a drain, so this is asked both before and after.
        let is_draining = || probe == Probe::Ready && self.drainer.fails_readiness(is_balancer);
        let is_snoozed = || probe == Probe::Live && self.snooze.until().is_some();
        if is_snoozed() {
            // The status stays current, but the probe does not wait for an app that may be halted.
            start_fetches(active, probe, names);
            return Some(Answer { reply: Reply::Passing, checks: Vec::new() });
        }
        // Balancers must hear of a drain promptly, so nothing is fetched that could not end it.
        if !(is_draining() && self.drainer.is_unconditional()) {
            for fetch in start_fetches(active, probe, names) {
                fetch.done().await;
            }
        }
        let checks: Vec<_> = (active.monitors.iter())
            .filter(|monitor| monitor.check().decides(probe, names))
            .map(|monitor| (monitor.check().name.as_str(), monitor.passes(probe)))
            .collect();
        let reply = if is_draining() {
            Reply::Draining
        } else if is_snoozed() || checks.iter().all(|(_, passes)| *passes) {
            Reply::Passing
        } else {
            Reply::Failing
        };
        Some(Answer { reply, checks })
    }
}

/// Starts the fetches that a probe calls for, and returns those that its answer has to wait for.
/// An optional check is fetched too, so that its status is current, but no one waits for it.
fn start_fetches(active: &ActiveConfig, probe: Probe, names: Option<&str>) -> Vec<PendingFetch> {
    let is_readiness = probe == Probe::Ready;
    let mut awaited = Vec::new();
    for monitor in &active.monitors {
        let check = monitor.check();
        let is_named = check.is_among(names);
        let is_needed = check.is_fetched_by(probe, names);
        // The kubelet calls the startup probe only while a container starts.
        let is_starting = probe == Probe::Startup && is_named;
        let has_restarted = (is_needed || is_starting) && monitor.has_new_listener();

        let mut freshness = Freshness::Usual;
        if is_starting || has_restarted {
            monitor.note_app_start();
            freshness = Freshness::NewFetch;
        }
        if is_needed {
            let fetch = monitor.refresh(freshness);
            if check.decides(probe, names) || (is_readiness && check.may_drain()) {
                awaited.extend(fetch);
            }
        }
    }
    awaited
}
