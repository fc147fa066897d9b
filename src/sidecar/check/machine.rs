//! One check as a state machine: when it is fetched, and what its lists say meanwhile. Pure.

use std::time::{Duration, Instant};

use super::inspect::Inspection;
use super::list::{Delays, List};
use super::schedule;
use crate::config::Check;
use crate::rules::LastValues;
use crate::rules::verdict::{PerProbe, Probe, Verdict};
use crate::support::failure::FetchErrorKind;

/// How long a pass outlives the outage of a server that the fleet shares, such as the API server.
/// It also caps `Retry-After`.
const LONGEST_EXCUSED_OUTAGE: Duration = Duration::from_secs(300);

/// The state of one check between its fetches.
pub(crate) struct Machine {
    policy: Policy,
    fetch: FetchState,
    last: LastResult,
    pub lists: PerProbe<List>,
    /// Whether its `drainWhen` list passes.
    pub draining: bool,
    /// The last verdict of its `idleWhen` list.
    pub idle: Option<Verdict>,
    failures_in_a_row: u32,
    /// What its `changed` rules last saw.
    last_values: LastValues,
    /// Whether the app has stopped or started since the last fetch began, which outdates `last_values`.
    are_values_outdated: bool,
    /// Whether a new process has taken the check's port since the last result.
    has_new_process: bool,
}

/// The check's settings that bear on timing.
#[derive(Clone, Copy)]
struct Policy {
    /// How often it is fetched in the background. With zero, each probe fetches it.
    interval: Duration,
    /// How often it is fetched if no probe calls it. A caller still gets a fetch of its own.
    uncalled_period: Option<Duration>,
    fail_after: Option<Duration>,
    pass_after: Duration,
    /// Whether the source is the pod's own app, and not a server that it depends on.
    is_inside_pod: bool,
    /// Whether any of its rules has `changed`.
    has_changed: bool,
}

/// Whether the check is being fetched, or when it will be.
#[derive(Clone, Copy, PartialEq)]
enum FetchState {
    /// No fetch is under way. `due` is when the `interval` calls for the next one.
    Idle {
        due: Option<Instant>,
    },
    /// The server has asked not to be called before `until`.
    RetryAfter {
        until: Instant,
    },
    /// A fetch is to begin as soon as the check's task runs.
    Wanted,
    UnderWay,
}

/// What the last fetch says about the app that is running now.
#[derive(Clone, Copy, PartialEq)]
enum LastResult {
    /// There has been no fetch since the app started.
    Missing,
    /// The app's port was closed, so whatever answers next is a new process.
    Refused,
    /// It came from the process that is running now.
    Current,
}

/// How recent a result a caller needs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    /// With an `interval`, the last result will do. Without one, a fetch is needed.
    Usual,
    /// A fetch is needed, even with an `interval`.
    NewFetch,
}

impl Machine {
    pub(crate) fn new(check: &Check, is_inside_pod: bool) -> Self {
        let Check { interval, fail_after, pass_after, .. } = *check;
        Self {
            policy: Policy {
                interval,
                uncalled_period: None,
                fail_after,
                pass_after,
                is_inside_pod,
                has_changed: check.rules.has_changed(),
            },
            fetch: if interval.is_zero() {
                FetchState::Idle { due: None }
            } else {
                FetchState::Wanted
            },
            last: LastResult::Missing,
            lists: PerProbe::default(),
            draining: false,
            idle: None,
            failures_in_a_row: 0,
            last_values: LastValues::default(),
            are_values_outdated: false,
            has_new_process: false,
        }
    }

    /// Schedules a check that no probe calls: it is fetched now, and then after `period` with no fetch.
    pub(crate) fn fetch_uncalled(&mut self, period: Duration, now: Instant) {
        self.policy.uncalled_period = Some(period);
        self.request_result(Freshness::Usual, now);
    }

    /// Asks for a result, and so for a fetch if the last one will not do. Returns whether the
    /// caller has to wait for the end of a fetch.
    pub(crate) fn request_result(&mut self, freshness: Freshness, now: Instant) -> bool {
        let has_interval = !self.policy.interval.is_zero();
        if freshness == Freshness::Usual && has_interval && self.last != LastResult::Missing {
            return false;
        }
        match self.fetch {
            FetchState::RetryAfter { until } if now < until => return false,
            FetchState::Idle { .. } | FetchState::RetryAfter { .. } => {
                self.fetch = FetchState::Wanted;
            }
            FetchState::Wanted | FetchState::UnderWay => {}
        }
        true
    }

    pub(crate) fn is_fetching(&self) -> bool {
        self.fetch == FetchState::UnderWay
    }

    /// Notes that the app is starting, so that no result from before counts. The passes from a
    /// server outside the pod still do.
    pub(crate) fn note_app_start(&mut self) {
        self.are_values_outdated = true;
        self.forget_passes();
    }

    /// Notes that a new process listens on the check's port.
    pub(crate) fn note_new_process(&mut self) {
        self.has_new_process = true;
    }

    /// Returns the values that the fetch which now begins is to compare its own with.
    pub(crate) fn values_to_compare_with(&mut self) -> LastValues {
        if std::mem::take(&mut self.are_values_outdated) {
            self.last_values = LastValues::default();
        }
        self.last_values.clone()
    }

    fn forget_passes(&mut self) {
        if self.policy.is_inside_pod {
            self.last = LastResult::Missing;
            Probe::ALL.into_iter().for_each(|probe| self.lists[probe].forget_pass());
        }
    }

    /// Marks a fetch as under way if one is wanted or due, and returns whether it did.
    pub(crate) fn begin_if_due(&mut self, now: Instant) -> bool {
        let is_due =
            self.fetch == FetchState::Wanted || self.next_fetch().is_some_and(|due| due <= now);
        if is_due {
            self.fetch = FetchState::UnderWay;
        }
        is_due
    }

    /// Makes each list pass or fail whose `passAfter` or `failAfter` has run out with no new fetch.
    /// Returns whether any list changed.
    pub(crate) fn turn_lists(&mut self, now: Instant) -> bool {
        let mut has_turned = false;
        for probe in Probe::ALL {
            if self.turns_without_fetch_at(probe).is_some_and(|time| time <= now) {
                self.lists[probe].turn_if_due(now);
                has_turned = true;
            }
        }
        has_turned
    }

    /// Returns when the next fetch is due or the next list turns, if no probe comes before.
    pub(crate) fn next_change(&self) -> Option<Instant> {
        let turns = Probe::ALL.into_iter().filter_map(|probe| self.turns_without_fetch_at(probe));
        turns.chain(self.next_fetch()).min()
    }

    /// Takes in the result of a fetch, and plans the next one. `jitter` is from 0 to 1.
    pub(crate) fn record(&mut self, inspection: &Inspection, jitter: f64) {
        let (verdicts, now) = (&inspection.verdicts, inspection.started + inspection.took);
        let answers_again = self.last == LastResult::Refused && inspection.failure.is_none();
        let is_new_process = std::mem::take(&mut self.has_new_process) || answers_again;
        if is_new_process && self.policy.is_inside_pod {
            // A new process gets no traffic for the old one's passes, and is not restarted for the
            // old one's failures.
            self.forget_passes();
            if let (Some(_), Some(time)) = (&verdicts.lists[Probe::Live], self.policy.fail_after) {
                self.lists[Probe::Live].renew_fail_after(time, now);
            }
        }
        self.last_values.clone_from(&verdicts.last_values);
        self.are_values_outdated |=
            self.policy.is_inside_pod && inspection.failure == Some(FetchErrorKind::Refused);
        self.last = match (inspection.failure, self.last) {
            (Some(FetchErrorKind::Refused), _) | (Some(_), LastResult::Refused) => {
                LastResult::Refused
            }
            _ => LastResult::Current,
        };
        for (probe, verdict) in verdicts.lists.present() {
            let delays = self.delays(probe, inspection.outage.is_some());
            self.lists[probe].record(verdict, delays, now);
        }
        self.draining = verdicts.draining.unwrap_or(self.draining);
        self.idle.clone_from(&verdicts.idle);

        let is_failing = inspection.failure.is_some()
            || verdicts.lists.present().any(|(_, verdict)| !verdict.passes());
        self.failures_in_a_row =
            if is_failing { self.failures_in_a_row.saturating_add(1) } else { 0 };
        self.fetch = self.plan_next_fetch(inspection, jitter);
    }

    /// Decides when to fetch after `inspection`, whose verdicts have been recorded.
    fn plan_next_fetch(&self, inspection: &Inspection, jitter: f64) -> FetchState {
        let Policy { interval, is_inside_pod, .. } = self.policy;
        let pause = if interval.is_zero() {
            self.policy.uncalled_period
        } else {
            Some(schedule::pause(interval, self.failures_in_a_row, is_inside_pod, jitter))
        };
        let due = pause.map(|pause| {
            // When a `failAfter` runs out, a fetch must show whether the rules still fail.
            let deadlines = self.lists.iter().filter_map(|(_, list)| list.fails_at());
            deadlines.fold(inspection.started + pause, Instant::min)
        });
        let Some(retry_after) = inspection.outage.and_then(|outage| outage.retry_after) else {
            return FetchState::Idle { due };
        };
        let ended = inspection.started + inspection.took;
        let allowed = ended + retry_after.min(LONGEST_EXCUSED_OUTAGE);
        FetchState::RetryAfter { until: due.map_or(allowed, |due| due.max(allowed)) }
    }

    /// Returns when the list for `probe` turns on the strength of the last result alone.
    ///
    /// A list usually turns only on a fetch, since one result says nothing about the time after it.
    /// But a pass stands for a whole `interval`, and a failure for as long as the server has asked
    /// not to be called.
    fn turns_without_fetch_at(&self, probe: Probe) -> Option<Instant> {
        let list = &self.lists[probe];
        match self.fetch {
            FetchState::RetryAfter { until } if list.fails_at().is_some_and(|at| at < until) => {
                list.fails_at()
            }
            _ => list.passes_at().filter(|_| !self.policy.interval.is_zero()),
        }
    }

    /// Returns the `failAfter` and `passAfter` that apply to the list for `probe`.
    fn delays(&self, probe: Probe, is_outage: bool) -> Delays {
        let default = if is_outage { LONGEST_EXCUSED_OUTAGE } else { Duration::ZERO };
        let fail_after = self.policy.fail_after.unwrap_or(default);
        match probe {
            Probe::Ready => Delays { fail_after, pass_after: self.policy.pass_after },
            Probe::Live => Delays { fail_after, ..Delays::default() },
            // With `changed`, the startup list uses `failAfter` too, or the status would show a working
            // app as failing between two changes. A startup probe is not affected, because each call
            // first discards the earlier pass.
            Probe::Startup if self.policy.has_changed => Delays { fail_after, ..Delays::default() },
            Probe::Startup => Delays::default(),
        }
    }

    /// Returns when the `interval` calls for the next fetch.
    fn next_fetch(&self) -> Option<Instant> {
        match self.fetch {
            FetchState::Idle { due } => due,
            FetchState::RetryAfter { until } => {
                let Policy { interval, uncalled_period, .. } = self.policy;
                Some(until).filter(|_| !interval.is_zero() || uncalled_period.is_some())
            }
            FetchState::Wanted | FetchState::UnderWay => None,
        }
    }
}
