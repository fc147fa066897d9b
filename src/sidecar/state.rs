//! The running sidecar: the config in force, a monitor for each of its checks, and the drain.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::check::inspect::{Inspection, Inspector};
use super::check::machine::Freshness;
use super::check::monitor::{Monitor, Observers};
use super::check::stats::Stats;
use super::drain::{self, BusyCheck, Cause, Drainer};
use super::events::Events;
use super::evidence::Recorder;
use super::liveness_paths::LivenessPaths;
use super::snooze::Snooze;
use super::status::{Reloads, Status, Time};
use crate::config::{Check, Config, PodFacts};
use crate::rules::verdict::PerProbe;
use crate::source::Shared;
use crate::support::counters::Counter;

/// How long the status waits for fresh answers. After that it shows the last ones, so that it still
/// comes in time when the app hangs.
const LONGEST_STATUS_WAIT: Duration = Duration::from_secs(4);

/// All that the two ports, the drain's task and the reloader share.
pub(crate) struct Sidecar {
    /// A reload swaps this, while a probe under way keeps the one that it began with.
    active: Mutex<Arc<ActiveConfig>>,
    pub drainer: Arc<Drainer>,
    pub snooze: Arc<Snooze>,
    /// How many probes of each kind were answered with 200.
    pub passed: PerProbe<Counter>,
    /// How many probes of each kind were answered with 503.
    pub failed: PerProbe<Counter>,
    pub(super) events: Events,
    /// What all fetches have in common: the memory budget, and the secrets to hide.
    pub(super) shared: Shared,
    pub(super) liveness_paths: Mutex<LivenessPaths>,
    pub(super) reloads: Mutex<Reloads>,
    pub recorder: Arc<Recorder>,
    pod: PodFacts,
    started: SystemTime,
}

/// A config that is in force, and a monitor for each of its checks.
pub(crate) struct ActiveConfig {
    pub config: Config,
    pub(super) monitors: Vec<Arc<Monitor>>,
}

impl Sidecar {
    /// Starts a monitor for each check. A drain also needs the task in `drain_steps`.
    pub(crate) fn start(config: Config, pod: PodFacts) -> Arc<Self> {
        let events = Events::default();
        events.enable(config.events);
        let drainer = Arc::new(Drainer::new(drain::Settings::of(&config, &pod), events.clone()));
        let shared = config.shared();
        let observers = Observers { drainer: drainer.clone(), events: events.clone() };
        let start = |check| start_monitor(check, &pod, &shared, &observers, None, None);
        let monitors = config.checks.iter().map(start).collect();
        Arc::new(Self {
            active: Mutex::new(Arc::new(ActiveConfig { config, monitors })),
            drainer,
            snooze: Snooze::new(events.clone()),
            passed: PerProbe::default(),
            failed: PerProbe::default(),
            events,
            shared,
            liveness_paths: Mutex::default(),
            reloads: Mutex::default(),
            recorder: Arc::default(),
            pod,
            started: SystemTime::now(),
        })
    }

    /// Returns the config that is in force now.
    pub(crate) fn active(&self) -> Arc<ActiveConfig> {
        self.active.lock().clone()
    }

    /// Whether liveness may call the sidecar. It does not in a pod whose wiring has said so.
    pub(crate) fn may_decide_liveness(&self) -> bool {
        self.pod.liveness_calls_sidecar != Some(false)
    }

    /// Fetches `onRestart`, if the config has it, and waits for the answer.
    pub(crate) async fn take_evidence(&self) {
        let source = self.active().config.on_restart.clone();
        if let Some(source) = source {
            let reason = || self.status().0.why_not_live();
            self.recorder.take(source, self.shared.clone(), reason).await;
        }
    }

    /// Notes that a liveness path is in use. `names` is its list of checks, if it has one.
    pub(crate) fn record_liveness_path(&self, path: &str, names: Option<&str>) {
        self.liveness_paths.lock().record(path, names);
    }

    /// Has each `drainWhen` evaluated again, as a readiness probe would, without waiting for it.
    pub(crate) fn refresh_drain_when(&self) {
        for monitor in &self.active().monitors {
            if monitor.check().rules.has_drain_when() {
                monitor.refresh(Freshness::Usual);
            }
        }
    }

    /// Fetches the checks that no probe calls, so that the status is not half a minute old.
    pub(crate) async fn refresh_uncalled_checks(&self) {
        let active = self.active();
        let uncalled = active
            .monitors
            .iter()
            .filter(|it| self.pod.uncalled_period(&it.check().name).is_some());
        let fetches: Vec<_> = uncalled.filter_map(|it| it.refresh(Freshness::Usual)).collect();
        let all_done = async {
            for fetch in fetches {
                fetch.done().await;
            }
        };
        _ = tokio::time::timeout(LONGEST_STATUS_WAIT, all_done).await;
    }

    /// Returns the checks whose `idleWhen` fails on a fetch that begins now, in order of name.
    pub(super) async fn busy_checks(&self) -> Vec<BusyCheck> {
        let mut tasks = tokio::task::JoinSet::new();
        for monitor in &self.active().monitors {
            if monitor.check().holds_drain_until_idle() {
                let monitor = monitor.clone();
                tasks.spawn(async move {
                    let reason = monitor.why_busy().await?;
                    Some(BusyCheck { name: monitor.check().name.clone(), reason })
                });
            }
        }
        let mut busy: Vec<_> = tasks.join_all().await.into_iter().flatten().collect();
        busy.sort_by(|a, b| a.name.cmp(&b.name));
        busy
    }

    /// Whether the checks call servers inside the pod, and all of those refuse connections.
    pub(crate) async fn app_is_gone(&self) -> bool {
        let mut any_refuse = false;
        for check in &self.active().config.checks {
            match check.source.refuses_connections().await {
                Some(false) => return false,
                Some(true) => any_refuse = true,
                None => {}
            }
        }
        any_refuse
    }

    /// Returns the sidecar's status, and each check's fetch statistics in the same order.
    pub(crate) fn status(&self) -> (Status, Vec<Stats>) {
        let (checks, stats) = self.active().monitors.iter().map(|monitor| monitor.status()).unzip();
        let status = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            now: Time(SystemTime::now()),
            started: Time(self.started),
            checks,
            drain: self.drainer.status(),
            snoozed_until: self.snooze.until(),
            restart: self.recorder.restart(),
            evidence: self.recorder.evidence(),
            reloads: self.reloads.lock().clone(),
        };
        (status, stats)
    }

    /// Puts `config` in force. A check that is unchanged keeps its monitor. A changed one starts
    /// from its result in `trials`, if it has one.
    pub(super) fn switch_to(&self, config: Config, trials: &BTreeMap<String, Inspection>) {
        self.shared.budget.resize(config.memory_for_answers());
        self.shared.learn("the config", config.secrets.clone());
        self.events.enable(config.events);
        self.drainer.reconfigure(drain::Settings::of(&config, &self.pod));
        // New causes come before old ones go, so that a `drainWhen` can move to another check.
        for check in config.checks.iter().filter(|check| check.may_drain()) {
            if trials.get(&check.name).is_some_and(|trial| trial.verdicts.draining == Some(true)) {
                self.drainer.add_cause(Cause::Check(check.name.clone()));
            }
        }

        let old = self.active();
        let mut old_monitors: BTreeMap<&str, &Arc<Monitor>> =
            old.monitors.iter().map(|monitor| (monitor.check().name.as_str(), monitor)).collect();
        let observers = Observers { drainer: self.drainer.clone(), events: self.events.clone() };
        let mut monitors = Vec::new();
        for check in &config.checks {
            let previous = old_monitors.remove(check.name.as_str());
            if let Some(previous) = previous {
                if previous.check().is_same_as(check) {
                    monitors.push(previous.clone());
                    continue;
                }
                previous.retire();
            }
            let replaces = previous.map(Arc::as_ref);
            let trial = trials.get(&check.name);
            monitors.push(start_monitor(
                check,
                &self.pod,
                &self.shared,
                &observers,
                replaces,
                trial,
            ));
        }
        for (name, removed) in old_monitors {
            removed.retire();
            self.drainer.remove_cause(&Cause::Check(name.into()));
        }
        *self.active.lock() = Arc::new(ActiveConfig { config, monitors });
    }
}

/// Starts a monitor that fetches from the check's real source.
fn start_monitor(
    check: &Arc<Check>,
    pod: &PodFacts,
    shared: &Shared,
    observers: &Observers,
    replaces: Option<&Monitor>,
    first: Option<&Inspection>,
) -> Arc<Monitor> {
    let inspector = Inspector::new(check.clone(), shared.clone());
    let monitor =
        Monitor::start(check.clone(), inspector, Some(observers.clone()), replaces, first);
    if let Some(period) = pod.uncalled_period(&check.name) {
        monitor.fetch_uncalled(period);
    }
    Arc::new(monitor)
}
