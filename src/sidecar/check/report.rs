//! Reports a check's changes in the log and as Kubernetes Events, at a bounded rate.

use std::time::{Duration, Instant};

use tracing::{debug, info, warn};

use super::inspect::Inspection;
use super::list::ListState;
use crate::rules::verdict::{Probe, Verdict};
use crate::sidecar::events::{Event, Events};
use crate::sidecar::status::Standing;
use crate::support::throttle::Throttle;

/// Reports the changes of one list. A change that it holds back is reported on a later call, if it
/// still stands.
pub(crate) struct Reporter {
    /// The state at the last call.
    latest: Option<ListState>,
    /// The state that the last log line told of.
    logged: Option<ListState>,
    unlogged_changes: u64,
    /// Limits the lines about a new verdict or a new failing rule.
    log_changes: Throttle,
    /// Limits the lines about a new value alone. A queue length, say, may differ on every fetch.
    log_values: Throttle,
    /// The cause that the last Event named. `None` while passing.
    posted: Option<String>,
    events: Throttle,
}

impl Default for Reporter {
    fn default() -> Self {
        Self {
            latest: None,
            logged: None,
            unlogged_changes: 0,
            log_changes: Throttle::new(20, Duration::from_secs(5)),
            log_values: Throttle::new(5, Duration::from_secs(60)),
            posted: None,
            events: Throttle::new(6, Duration::from_secs(60)),
        }
    }
}

impl Reporter {
    /// Logs `state` and posts its Event, if it is new and the rate allows.
    pub(crate) fn report(
        &mut self,
        check: &str,
        probe: Probe,
        state: &ListState,
        events: &Events,
        now: Instant,
    ) {
        if self.latest.as_ref() != Some(state) {
            self.latest = Some(state.clone());
            self.unlogged_changes += 1;
        }
        self.log(check, probe, state, now);
        let cause = state.cause().filter(|_| !state.standing.passes());
        if events.are_enabled() && self.posted.as_deref() != cause && self.events.allow(now) {
            self.posted = cause.map(String::from);
            events.post(Event::of_verdict(check, probe, cause));
        }
    }

    fn log(&mut self, check: &str, probe: Probe, state: &ListState, now: Instant) {
        let throttle = match &self.logged {
            Some(logged) if logged == state => return,
            Some(logged) if logged.differs_only_in_value(state) => &mut self.log_values,
            _ => &mut self.log_changes,
        };
        if !throttle.allow(now) {
            return;
        }
        self.logged = Some(state.clone());
        // This line tells of the latest change. The field is left out if no other was skipped.
        let changes = std::mem::take(&mut self.unlogged_changes);
        let skipped = (changes > 1).then(|| changes - 1);
        let check = tracing::field::display(check);
        let probe = tracing::field::display(probe.name());
        match (&state.reason, state.standing) {
            (None, _) => info!(check, probe, skipped, "passing"),
            (Some(reason), Standing::Tolerated) => {
                info!(check, probe, skipped, %reason, "tolerated for now")
            }
            (Some(reason), Standing::Inconclusive) => {
                warn!(check, probe, skipped, %reason, "inconclusive, so the app is not restarted")
            }
            (Some(reason), _) => warn!(check, probe, skipped, %reason, "failing"),
        }
    }
}

/// Writes one fetch to the debug log, with what each list's rules made of it. It leaves out the
/// request and the answer. A reason has had its secrets hidden.
pub(crate) fn log_fetch(check: &str, inspection: &Inspection) {
    let verdicts = &inspection.verdicts;
    debug!(
        %check,
        took = ?inspection.took,
        failure = inspection.failure.map(|kind| kind.label()),
        ready = verdicts.lists[Probe::Ready].as_ref().map(in_words),
        live = verdicts.lists[Probe::Live].as_ref().map(in_words),
        startup = verdicts.lists[Probe::Startup].as_ref().map(in_words),
        drain_when = verdicts.draining,
        idle_when = verdicts.idle.as_ref().map(in_words),
        "fetched"
    );
}

fn in_words(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Pass => "passes".into(),
        Verdict::Inconclusive(reason) => format!("inconclusive: {reason}"),
        Verdict::Fail(reason) => format!("fails: {reason}"),
    }
}
