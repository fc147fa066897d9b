//! Answers probes from the checks and the drain.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::check::inspect::{Inspection, Inspector};
use super::check::machine::Need;
use super::check::monitor::{Audience, Monitor};
use super::check::stats::Stats;
use super::drain::{self, Cause, Drainer};
use super::events::Events;
use super::status::{Reloads, Status, Time};
use crate::config::{Check, Config, PodFacts};
use crate::rules::verdict::{PerProbe, Probe, Reason};
use crate::source::Shared;
use crate::support::counters::Counter;

pub struct Sidecar {
    running: Mutex<Arc<Running>>,
    pub drainer: Arc<Drainer>,
    pub passed: PerProbe<Counter>,
    pub failed: PerProbe<Counter>,
    pub(super) events: Events,
    pub(super) shared: Shared,
    /// The liveness paths that have been called. A reload must not make one fail.
    pub(super) live_paths: Mutex<BTreeSet<String>>,
    pub(super) reloads: Mutex<Reloads>,
    pod: PodFacts,
    started: SystemTime,
}

/// A config, and a monitor for each of its checks.
pub struct Running {
    pub config: Config,
    pub(super) monitors: Vec<Arc<Monitor>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Passing,
    Failing,
    Draining,
}

pub struct Answer<'a> {
    pub reply: Reply,
    /// Each check that takes part, and whether it passes.
    pub checks: Vec<(&'a str, bool)>,
}

impl Sidecar {
    pub fn start(config: Config, pod: PodFacts) -> Arc<Self> {
        let events = Events::default();
        events.enable(config.events);
        let drainer = Arc::new(Drainer::new(drain::Settings::of(&config, &pod), events.clone()));
        let shared = config.shared();
        let audience = Audience { drainer: drainer.clone(), events: events.clone() };
        let start = |check| start_monitor(check, &shared, &audience, None, None);
        let monitors = config.checks.iter().map(start).collect();
        let sidecar = Arc::new(Self {
            running: Mutex::new(Arc::new(Running { config, monitors })),
            drainer,
            passed: PerProbe::default(),
            failed: PerProbe::default(),
            events,
            shared,
            live_paths: Mutex::default(),
            reloads: Mutex::default(),
            pod,
            started: SystemTime::now(),
        });
        tokio::spawn(drain::steps::run(sidecar.clone()));
        sidecar
    }

    pub fn running(&self) -> Arc<Running> {
        self.running.lock().clone()
    }

    pub fn note_liveness_path(&self, path: &str) {
        let mut paths = self.live_paths.lock();
        if !paths.contains(path) {
            paths.insert(path.into());
        }
    }

    /// Asks the checks in `names`, which has commas between them, or else all that are not optional.
    /// `None` if there is no such path.
    pub async fn answer<'a>(
        &self,
        running: &'a Running,
        probe: Probe,
        names: Option<&str>,
        is_balancer: bool,
    ) -> Option<Answer<'a>> {
        if names.is_some_and(|names| !running.config.has_path(probe, names)) {
            return None;
        }
        let is_readiness = probe == Probe::Ready;
        let is_refused = || is_readiness && self.drainer.refuses(is_balancer);
        // No answer from the app could end such a drain, and the balancers must hear of it promptly.
        let is_settled = is_refused() && self.drainer.is_ordered();
        let mut pending = Vec::new();
        for monitor in running.monitors.iter().filter(|_| !is_settled) {
            let check = monitor.check();
            let is_asked = check.is_among(names);
            // The kubelet calls this probe only while a container starts.
            let is_starting = probe == Probe::Startup && is_asked;
            let is_semaphore = is_readiness && check.rules.has_drain_when();
            let is_consulted = is_semaphore || (is_asked && check.has_list(probe));
            let is_replaced = (is_consulted || is_starting) && monitor.has_new_listener();
            let need = if is_replaced || is_starting {
                monitor.note_app_start();
                Need::Fresh
            } else {
                Need::Usual
            };
            if is_consulted {
                let is_awaited = check.decides(probe, names) || (is_readiness && check.may_drain());
                pending.extend(monitor.refresh(need).filter(|_| is_awaited));
            }
        }
        for fetch in pending {
            fetch.done().await;
        }
        let checks: Vec<_> = (running.monitors.iter())
            .filter(|monitor| monitor.check().decides(probe, names))
            .map(|monitor| (monitor.check().name.as_str(), monitor.conclude(probe)))
            .collect();
        let reply = match checks.iter().all(|(_, passes)| *passes) {
            _ if is_refused() => Reply::Draining,
            true => Reply::Passing,
            false => Reply::Failing,
        };
        Some(Answer { reply, checks })
    }

    /// Has each `drainWhen` read again, as a readiness probe would, without waiting for it.
    pub fn consult_semaphores(&self) {
        for monitor in self.running().monitors.iter().filter(|m| m.check().rules.has_drain_when()) {
            monitor.refresh(Need::Usual);
        }
    }

    /// Each check whose `idleWhen` fails on a fetch that begins now, and why.
    pub async fn busy_checks(&self) -> Vec<(String, Reason)> {
        let mut tasks = tokio::task::JoinSet::new();
        for monitor in &self.running().monitors {
            if monitor.check().rules.has_idle_when() && !monitor.check().optional {
                let monitor = monitor.clone();
                tasks.spawn(async move {
                    Some((monitor.check().name.clone(), monitor.why_busy().await?))
                });
            }
        }
        let mut busy: Vec<_> = tasks.join_all().await.into_iter().flatten().collect();
        busy.sort_by(|a, b| a.0.cmp(&b.0));
        busy
    }

    /// Whether there are servers inside the pod, and all of them refuse connections.
    pub async fn app_is_gone(&self) -> bool {
        let mut any_refuse = false;
        for check in &self.running().config.checks {
            match check.source.refuses_connections().await {
                Some(false) => return false,
                Some(true) => any_refuse = true,
                None => {}
            }
        }
        any_refuse
    }

    /// With each check's counts, in the same order.
    pub fn status(&self) -> (Status, Vec<Stats>) {
        let (checks, stats) =
            self.running().monitors.iter().map(|monitor| monitor.status()).unzip();
        let status = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            now: Time(SystemTime::now()),
            started: Time(self.started),
            checks,
            drain: self.drainer.status(),
            reloads: self.reloads.lock().clone(),
        };
        (status, stats)
    }

    /// Puts `config` in force. Unchanged checks keep their monitors; `tried` has first results.
    pub(super) fn switch_to(&self, config: Config, tried: &BTreeMap<String, Inspection>) {
        let old = self.running();
        let mut leftover: BTreeMap<&str, &Arc<Monitor>> =
            old.monitors.iter().map(|m| (m.check().name.as_str(), m)).collect();
        self.shared.budget.resize(config.memory_for_answers());
        self.shared.learn("the config", config.secrets.clone());
        self.events.enable(config.events);
        self.drainer.reconfigure(drain::Settings::of(&config, &self.pod));
        // New causes come before old ones go, so that a semaphore can move to another check.
        for check in config.checks.iter().filter(|check| check.may_drain()) {
            if tried.get(&check.name).is_some_and(|first| first.verdicts.draining == Some(true)) {
                self.drainer.set_cause(Cause::Check(check.name.clone()), true);
            }
        }
        let audience = Audience { drainer: self.drainer.clone(), events: self.events.clone() };
        let monitors = (config.checks.iter())
            .map(|check| match leftover.remove(check.name.as_str()) {
                Some(same) if same.check().is_same_as(check) => same.clone(),
                replaced => {
                    let replaced =
                        replaced.map(|monitor| &**monitor).inspect(|monitor| monitor.retire());
                    start_monitor(check, &self.shared, &audience, replaced, tried.get(&check.name))
                }
            })
            .collect();
        for (name, removed) in leftover {
            removed.retire();
            self.drainer.set_cause(Cause::Check(name.into()), false);
        }
        *self.running.lock() = Arc::new(Running { config, monitors });
    }
}

fn start_monitor(
    check: &Arc<Check>,
    shared: &Shared,
    audience: &Audience,
    replaces: Option<&Monitor>,
    first: Option<&Inspection>,
) -> Arc<Monitor> {
    let inspector = Inspector::new(check.clone(), shared.clone());
    Arc::new(Monitor::start(check.clone(), inspector, Some(audience.clone()), replaces, first))
}
