//! Follows one list of rules (`ready`, `live` or `startup`) from fetch to fetch, and applies
//! `failAfter` and `passAfter` to its verdicts. Pure.

use std::time::{Duration, Instant};

use crate::rules::verdict::{Reason, Verdict};
use crate::sidecar::status::Standing;
use crate::support::text;

/// How long a list stays failed before another new process can renew its `failAfter`, unless its
/// rules pass meanwhile. The kubelet needs up to 50 s of failures to restart a wired container.
const TIME_TO_BE_RESTARTED: Duration = Duration::from_secs(60);

/// What a list says now, and why if it does not simply pass.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ListState {
    pub standing: Standing,
    pub reason: Option<Reason>,
}

impl ListState {
    /// Returns the rule or the kind of failed fetch, without what the app sent.
    pub(crate) fn cause(&self) -> Option<&str> {
        self.reason.as_ref().map(|reason| reason.cause.as_str())
    }

    /// Whether the same rule fails in both states, on different values from the app.
    pub(crate) fn differs_only_in_value(&self, other: &Self) -> bool {
        self != other && self.standing == other.standing && self.cause() == other.cause()
    }
}

/// How long its rules must fail before a list fails, and pass before it passes again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Delays {
    pub fail_after: Duration,
    pub pass_after: Duration,
}

/// One list of rules over time.
#[derive(Default)]
pub(crate) struct List {
    phase: Phase,
    /// `None` until the first result.
    state: Option<ListState>,
    /// When a new process last renewed `failAfter`, if the rules have not passed since.
    renewed_at: Option<Instant>,
}

/// Where a list is on its way between passing and failing.
#[derive(Clone, Copy, Default)]
enum Phase {
    /// There is no result yet from the app as it now runs, and so no pass to hold on to.
    #[default]
    Unproven,
    Passing,
    /// The rules have failed since `since`, but the list passes until `until`.
    Tolerated {
        since: Instant,
        until: Instant,
    },
    Failing,
    /// The rules pass again, but the list fails until `until`.
    Recovering {
        until: Instant,
    },
}

impl List {
    pub(crate) fn state(&self) -> Option<&ListState> {
        self.state.as_ref()
    }

    pub(crate) fn passes(&self) -> bool {
        self.state().is_some_and(|state| state.standing.passes())
    }

    /// Takes in the verdict of the list's rules on a new fetch.
    pub(crate) fn record(&mut self, verdict: &Verdict, delays: Delays, now: Instant) {
        let tolerated = |since| Phase::Tolerated { since, until: since + delays.fail_after };
        self.phase = match (self.phase, verdict.passes()) {
            (Phase::Passing, false) => tolerated(now),
            (Phase::Tolerated { since, .. }, false) => tolerated(since),
            (Phase::Unproven | Phase::Failing | Phase::Recovering { .. }, false) => Phase::Failing,
            (Phase::Failing, true) => Phase::Recovering { until: now + delays.pass_after },
            (recovering @ Phase::Recovering { .. }, true) => recovering,
            (Phase::Unproven | Phase::Passing | Phase::Tolerated { .. }, true) => Phase::Passing,
        };
        self.renewed_at.take_if(|_| verdict.passes());
        self.turn_if_due(now);
        let standing = match (self.phase, verdict) {
            (Phase::Passing, Verdict::Inconclusive(_)) => Standing::Inconclusive,
            (Phase::Passing, _) => Standing::Passing,
            (Phase::Tolerated { .. }, _) => Standing::Tolerated,
            _ => Standing::Failing,
        };
        let recovering = || {
            Reason::new(
                format!(
                    "its rules pass, but not yet for {} (passAfter)",
                    text::duration(delays.pass_after)
                ),
                String::new(),
            )
        };
        let is_recovering = matches!(self.phase, Phase::Recovering { .. });
        let reason = verdict.reason().cloned().or_else(|| is_recovering.then(recovering));
        self.state = Some(ListState { standing, reason });
    }

    /// Drops a pass, so that `failAfter` does not excuse the next result.
    pub(crate) fn forget_pass(&mut self) {
        if let Phase::Passing | Phase::Tolerated { .. } = self.phase {
            self.phase = Phase::Unproven;
        }
    }

    /// Starts `failAfter` anew for a new process, so that it excuses the next result.
    ///
    /// Processes that never pass share one `failAfter`. Otherwise an app that a supervisor keeps
    /// restarting inside its container would never fail for long enough for the kubelet to act.
    pub(crate) fn renew_fail_after(&mut self, fail_after: Duration, now: Instant) {
        self.renewed_at.take_if(|at| now >= *at + fail_after + TIME_TO_BE_RESTARTED);
        let since = *self.renewed_at.get_or_insert(now);
        self.phase = Phase::Tolerated { since, until: since + fail_after };
    }

    /// Returns when `failAfter` runs out, if the list's rules are failing and it still passes.
    pub(crate) fn fails_at(&self) -> Option<Instant> {
        match self.phase {
            Phase::Tolerated { until, .. } => Some(until),
            _ => None,
        }
    }

    /// Returns when `passAfter` runs out, if the list's rules are passing and it still fails.
    pub(crate) fn passes_at(&self) -> Option<Instant> {
        match self.phase {
            Phase::Recovering { until } => Some(until),
            _ => None,
        }
    }

    /// Makes the list fail or pass if its `failAfter` or `passAfter` has run out.
    pub(crate) fn turn_if_due(&mut self, now: Instant) {
        match self.phase {
            Phase::Tolerated { until, .. } if until <= now => {
                self.phase = Phase::Failing;
                if let Some(state) = &mut self.state {
                    state.standing = Standing::Failing;
                }
            }
            Phase::Recovering { until } if until <= now => {
                self.phase = Phase::Passing;
                self.state = Some(ListState { standing: Standing::Passing, reason: None });
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_turns_only_after_its_rules_have_said_so_for_long_enough() {
        let (start, mut list) = (Instant::now(), List::default());
        let delays =
            Delays { fail_after: Duration::from_secs(10), pass_after: Duration::from_secs(5) };
        let fail = Verdict::Fail(Reason::new("rule", String::new()));
        for (second, rules_pass, want) in [
            (0, true, true),
            (2, false, true),
            (11, false, true),
            (12, true, true),
            (13, false, true),
            (22, false, true),
            (23, false, false),
            (24, true, false),
            (28, false, false),
            (29, true, false),
            (33, true, false),
            (34, true, true),
        ] {
            let verdict = if rules_pass { &Verdict::Pass } else { &fail };
            list.record(verdict, delays, start + Duration::from_secs(second));
            assert_eq!(list.passes(), want, "second {second}");
        }
        list.forget_pass();
        list.record(&fail, delays, start + Duration::from_secs(35));
        assert!(!list.passes());
    }

    #[test]
    fn new_processes_that_never_pass_share_one_fail_after() {
        let (start, mut list) = (Instant::now(), List::default());
        let delays = Delays { fail_after: Duration::from_secs(10), ..Delays::default() };
        let fail = Verdict::Fail(Reason::new("rule", String::new()));
        for (second, rules_pass, want) in [
            (0, false, true),
            (9, false, true),
            (10, false, false),
            (69, false, false),
            (70, false, true),
            (80, false, false),
            (81, true, true),
            (82, false, true),
        ] {
            let now = start + Duration::from_secs(second);
            list.renew_fail_after(delays.fail_after, now);
            list.record(if rules_pass { &Verdict::Pass } else { &fail }, delays, now);
            assert_eq!(list.passes(), want, "second {second}");
        }
    }
}
