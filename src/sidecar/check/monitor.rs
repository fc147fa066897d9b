//! Runs one check's state machine in a task of its own. There is at most one fetch at a time, and
//! all who ask meanwhile share it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;
use tracing::debug;

use super::history::History;
use super::inspect::{Inspection, Inspector};
use super::machine::{Freshness, Machine};
use super::report::{Reporter, log_fetch};
use super::restarts::RestartWatch;
use super::stats::Stats;
use crate::config::Check;
use crate::rules::LastValues;
use crate::rules::verdict::{PerProbe, Probe, Reason};
use crate::sidecar::drain::{Cause, Drainer};
use crate::sidecar::events::Events;
use crate::sidecar::status::{CheckStatus, Idleness};

/// The handle of one check's task, which ends when this is dropped. The fetch belongs to that task,
/// so a caller that hangs up cancels nothing.
pub(crate) struct Monitor {
    driver: Arc<Driver>,
    task: AbortHandle,
}

/// A fetch that a caller can wait for.
pub(crate) struct PendingFetch(watch::Receiver<()>);

/// Where a monitor gets its results. Tests use one that needs no socket.
pub(crate) trait Inspect: Send + 'static {
    fn inspect_once(&mut self, last_values: LastValues) -> impl Future<Output = Inspection> + Send;
}

/// The parts of the sidecar that are told of a check's changes.
#[derive(Clone)]
pub(crate) struct Observers {
    pub drainer: Arc<Drainer>,
    pub events: Events,
}

/// What the handle and the task share.
struct Driver {
    check: Arc<Check>,
    state: Mutex<State>,
    /// Wakes the task when a caller needs a fetch.
    wanted: Notify,
    /// Wakes the callers when a fetch has been recorded.
    finished: watch::Sender<()>,
}

/// All that changes while a check runs.
struct State {
    machine: Machine,
    history: History,
    stats: Stats,
    reporters: PerProbe<Reporter>,
    /// `None` if the check keeps no result that a restart of the app would outdate.
    restarts: Option<RestartWatch>,
    /// `None` once a reload has replaced the monitor. It then only answers the probes that wait.
    observers: Option<Observers>,
}

impl Monitor {
    /// Starts the check's task. After a reload, it carries on the history and the drain of the
    /// monitor that it `replaces`, and `first` is a result that the reload has fetched.
    pub(crate) fn start(
        check: Arc<Check>,
        inspector: impl Inspect,
        observers: Option<Observers>,
        replaces: Option<&Monitor>,
        first: Option<&Inspection>,
    ) -> Self {
        let mut machine = Machine::new(&check, check.source.is_inside_pod());
        let (mut history, mut stats) = Default::default();
        if let Some(old) = replaces.map(|old| old.driver.state.lock()) {
            (history, stats) = (old.history.clone(), old.stats.clone());
            machine.draining = old.machine.draining && check.rules.has_drain_when();
        }
        let (reporters, restarts) = (PerProbe::default(), RestartWatch::of(&check));
        let state = State { machine, history, stats, reporters, restarts, observers };
        let (wanted, finished) = (Notify::new(), watch::Sender::new(()));
        let driver = Arc::new(Driver { check, state: state.into(), wanted, finished });
        if let Some(first) = first {
            driver.record(first);
        }
        driver.tell_drainer(&driver.state.lock());
        let task = tokio::spawn(driver.clone().run(inspector)).abort_handle();
        Self { driver, task }
    }

    pub(crate) fn check(&self) -> &Arc<Check> {
        &self.driver.check
    }

    /// Stops the monitor from logging, posting Events and draining, once a reload has replaced it.
    pub(crate) fn retire(&self) {
        self.driver.state.lock().observers = None;
    }

    /// Has the check fetched now and every `period`, since no probe calls it.
    pub(crate) fn fetch_uncalled(&self, period: Duration) {
        self.driver.state.lock().machine.fetch_uncalled(period, now());
        self.driver.wanted.notify_one();
    }

    /// Notes that the app is starting, so that no earlier pass counts.
    pub(crate) fn note_app_start(&self) {
        self.driver.state.lock().machine.note_app_start();
    }

    /// Whether a new process has taken the check's port since the last call.
    pub(crate) fn has_new_listener(&self) -> bool {
        let mut state = self.driver.state.lock();
        let is_new = state.restarts.as_mut().is_some_and(|watch| watch.has_new_listener(now()));
        if is_new {
            state.machine.note_new_process();
            debug!(check = %self.check().name, "a new process listens on the check's port");
        }
        is_new
    }

    /// Starts or joins a fetch, unless the last result will do.
    pub(crate) fn refresh(&self, freshness: Freshness) -> Option<PendingFetch> {
        let mut state = self.driver.state.lock();
        state.machine.request_result(freshness, now()).then(|| {
            self.driver.wanted.notify_one();
            PendingFetch(self.driver.finished.subscribe())
        })
    }

    /// Whether the check passes `probe`. Call it once the fetch from [`Self::refresh`] is done.
    pub(crate) fn passes(&self, probe: Probe) -> bool {
        let mut state = self.driver.state.lock();
        self.driver.turn_lists(&mut state, now());
        if self.check().has_list(probe) {
            return state.machine.lists[probe].passes();
        }
        // A check that has only a `drainWhen` fails readiness while that list passes.
        probe != Probe::Ready || !state.machine.draining
    }

    /// Returns why `idleWhen` fails on a fetch that begins after this call, or `None` if it passes.
    pub(crate) async fn why_busy(&self) -> Option<Reason> {
        // A fetch that is under way began before this call, so it takes a second one.
        let fetches = if self.driver.state.lock().machine.is_fetching() { 2 } else { 1 };
        for _ in 0..fetches {
            if let Some(fetch) = self.refresh(Freshness::NewFetch) {
                fetch.done().await;
            }
        }
        self.driver.state.lock().machine.idle.as_ref()?.reason().cloned()
    }

    pub(crate) fn status(&self) -> (CheckStatus, Stats) {
        let (check, state) = (self.check(), self.driver.state.lock());
        let list = |probe| {
            let current = state.machine.lists[probe].state();
            check.has_list(probe).then(|| state.history.status(probe, current))
        };
        let status = CheckStatus {
            name: check.name.clone(),
            source: check.source.to_string(),
            optional: check.optional,
            ready: list(Probe::Ready),
            live: list(Probe::Live),
            startup: list(Probe::Startup),
            draining: check.rules.has_drain_when().then_some(state.machine.draining),
            idle: state.machine.idle.as_ref().map(|verdict| Idleness {
                passing: verdict.passes(),
                reason: verdict.reason().map(Reason::to_string),
            }),
            changes: state.history.changes(),
            fetches: state.stats.recent.iter().cloned().collect(),
        };
        (status, state.stats.clone())
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl PendingFetch {
    /// Waits until the fetch has been judged and recorded.
    pub(crate) async fn done(mut self) {
        _ = self.0.changed().await;
    }
}

impl Inspect for Inspector {
    async fn inspect_once(&mut self, last_values: LastValues) -> Inspection {
        self.last_values = last_values;
        self.inspect().await.0
    }
}

impl Driver {
    /// The check's task. It sleeps until a fetch is wanted or due, or a list is to turn.
    async fn run(self: Arc<Self>, mut inspector: impl Inspect) {
        loop {
            let (is_due, next_change) = {
                let (mut state, now) = (self.state.lock(), now());
                self.turn_lists(&mut state, now);
                (state.machine.begin_if_due(now), state.machine.next_change())
            };
            if is_due {
                let last_values = self.state.lock().machine.values_to_compare_with();
                self.record(&inspector.inspect_once(last_values).await);
            } else if let Some(time) = next_change {
                _ = tokio::time::timeout_at(time.into(), self.wanted.notified()).await;
            } else {
                self.wanted.notified().await;
            }
        }
    }

    /// Takes in the result of a fetch, reports what changed, and wakes those who wait for it.
    fn record(&self, inspection: &Inspection) {
        log_fetch(&self.check.name, inspection);
        let mut state = self.state.lock();
        let was_draining = state.machine.draining;
        state.machine.record(inspection, fastrand::f64());
        state.stats.record(inspection, SystemTime::now());
        self.publish(&mut state, inspection.started + inspection.took);
        if state.machine.draining != was_draining {
            self.tell_drainer(&state);
        }
        self.finished.send_replace(());
    }

    /// Turns the lists whose `failAfter` or `passAfter` has run out, and reports that.
    fn turn_lists(&self, state: &mut State, now: Instant) {
        if state.machine.turn_lists(now) {
            self.publish(state, now);
        }
    }

    /// Passes each list's state to the history, the log and the Events, which each ignore a repeat.
    fn publish(&self, state: &mut State, now: Instant) {
        let Some(Observers { events, .. }) = &state.observers else {
            return;
        };
        for (probe, list) in state.machine.lists.iter() {
            if let Some(current) = list.state() {
                state.history.record(probe, current, SystemTime::now());
                state.reporters[probe].report(&self.check.name, probe, current, events, now);
            }
        }
    }

    /// Adds or withdraws this check's `drainWhen` as a cause of draining.
    fn tell_drainer(&self, state: &State) {
        if let Some(Observers { drainer, .. }) = &state.observers {
            let cause = Cause::Check(self.check.name.clone());
            if state.machine.draining && self.check.may_drain() {
                drainer.add_cause(cause);
            } else {
                drainer.remove_cause(&cause);
            }
        }
    }
}

/// Reads the runtime's clock, which tests can pause.
fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
