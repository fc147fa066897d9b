//! Runs the drain's state machine for the rest of the sidecar. It gives the machine the clock,
//! announces what happens, and wakes the requests that wait for the drain.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::{debug, info, warn};

use super::cause::Cause;
use super::condition::{AppText, BusyCheck, describe_all};
use super::deletion_wait;
use super::machine::{ConnectionCount, Drain, Step};
use super::marker::Marker;
use super::settings::Settings;
use super::traffic::Activity;
use super::transition::Transition;
use crate::config::Notify;
use crate::sidecar::events::{Event, Events};
use crate::sidecar::status::DrainStatus;
use crate::support::counters::Counter;
use crate::support::throttle::Throttle;

/// The part of the drain's state that tasks can wait on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress {
    pub step: Step,
    is_terminating: bool,
}

impl Progress {
    fn of(drain: &Drain) -> Self {
        Self { step: drain.step(), is_terminating: drain.is_terminating() }
    }
}

/// The sidecar's one drain, shared by the ports, the checks and the signal handlers.
pub(crate) struct Drainer {
    drain: Mutex<Drain>,
    progress: watch::Sender<Progress>,
    /// Has a receiver for each request that waits for the drain, so that an exit can wait for them.
    waiting_requests: watch::Sender<()>,
    /// The address from which the kubelet last called.
    kubelet: Mutex<Option<IpAddr>>,
    /// Where a manual drain is recorded. `None` if it is not to outlive this process.
    marker: Mutex<Option<Marker>>,
    /// Keeps a `drainWhen` that flaps from flooding the log and the Events.
    announcements: Mutex<Throttle>,
    events: Events,
    /// How many drains ended with every condition met.
    pub completed: Counter,
    /// How many drains ended at their timeout.
    pub timed_out: Counter,
}

/// Counts as one of the app's preStop hooks that waits, until it is dropped.
struct WaitingHook<'a> {
    drainer: &'a Drainer,
    /// Whether it holds the Notify step.
    notifies: bool,
}

impl<'a> WaitingHook<'a> {
    fn arrive(drainer: &'a Drainer, notifies: bool) -> Self {
        drainer.change(|drain| {
            drain.hook_arrived(notifies, Instant::now());
            None
        });
        Self { drainer, notifies }
    }
}

impl Drop for WaitingHook<'_> {
    fn drop(&mut self) {
        self.drainer.change(|drain| drain.hook_left(self.notifies));
    }
}

impl Drainer {
    pub(in crate::sidecar) fn new(settings: Settings, events: Events) -> Self {
        let drain = Drain::new(settings);
        Self {
            progress: watch::Sender::new(Progress::of(&drain)),
            drain: Mutex::new(drain),
            waiting_requests: watch::Sender::new(()),
            kubelet: Mutex::default(),
            marker: Mutex::default(),
            announcements: Mutex::new(Throttle::new(20, Duration::from_secs(5))),
            events,
            completed: Counter::default(),
            timed_out: Counter::default(),
        }
    }

    /// Records manual drains in `marker` from now on, and takes up one from before a restart.
    pub(crate) fn use_manual_drain_marker(&self, marker: Marker) {
        let was_draining = marker.is_set();
        *self.marker.lock() = Some(marker);
        if was_draining {
            info!(
                "probeshim drain was run before this restart, so the pod stays out of service until probeshim resume"
            );
            self.add_cause(Cause::Command);
        }
    }

    /// Removes the records of a manual drain and a snooze for good, so that a restart finds none.
    pub(crate) fn clear_manual_drain_marker(&self) {
        if let Some(marker) = self.marker.lock().take() {
            marker.discard();
        }
    }

    /// Adds a reason to drain, which begins a drain if none is under way.
    pub(crate) fn add_cause(&self, cause: Cause) {
        debug!(%cause, "the pod has a reason to drain");
        if let (Cause::Command, Some(marker)) = (&cause, &*self.marker.lock()) {
            marker.set();
        }
        self.change(|drain| drain.add_cause(cause, Instant::now()));
    }

    /// Withdraws a reason to drain. If it was the last, the pod serves again.
    pub(crate) fn remove_cause(&self, cause: &Cause) {
        if self.has_cause(cause) {
            debug!(%cause, "a reason to drain has ended");
        }
        if let (Cause::Command, Some(marker)) = (cause, &*self.marker.lock()) {
            marker.clear();
        }
        self.change(|drain| drain.remove_cause(cause));
    }

    pub(crate) fn has_cause(&self, cause: &Cause) -> bool {
        self.drain.lock().has_cause(cause)
    }

    /// Notes a load balancer's health check, and whether it was answered with 503.
    pub(crate) fn record_balancer_check(&self, address: IpAddr, was_refused: bool) {
        self.drain.lock().record_balancer_check(address, was_refused, Instant::now());
    }

    /// Notes one of the kubelet's readiness probes, and whether it was answered with 503.
    pub(crate) fn record_readiness_probe(&self, was_refused: bool) {
        self.drain.lock().record_readiness_probe(was_refused, Instant::now());
    }

    /// Whether wiring has said that no readiness probe calls the sidecar.
    pub(crate) fn is_ignored_by_readiness(&self) -> bool {
        self.drain.lock().settings.pod.readiness_probes.as_ref().is_some_and(Vec::is_empty)
    }

    /// Notes the kubelet's address, so that its probes of the app are not taken for traffic.
    /// The kubelet never calls from localhost, but a client in the pod may send its `User-Agent`.
    pub(crate) fn record_kubelet_address(&self, address: IpAddr) {
        if address != Ipv4Addr::LOCALHOST && address != Ipv6Addr::LOCALHOST {
            *self.kubelet.lock() = Some(address);
        }
    }

    pub(crate) fn status(&self) -> DrainStatus {
        self.drain.lock().status(Instant::now())
    }

    /// Whether one of the app's preStop hooks is waiting for the drain.
    pub(crate) fn is_a_hook_waiting(&self) -> bool {
        self.drain.lock().is_a_hook_waiting()
    }

    /// Waits until the drain is over or called off. Returns at once if there is none.
    pub(crate) async fn wait(&self) {
        let _waiting = self.waiting_requests.subscribe();
        self.until(|progress| matches!(progress.step, Step::Serving | Step::Over)).await;
    }

    /// Does [`Self::wait`] for one of the app's preStop hooks. If the pod is not being deleted,
    /// `on_restart` runs first.
    pub(crate) async fn wait_as_app_hook(&self, is_kubelet: bool, on_restart: impl Future) {
        self.hold_app_hook(is_kubelet, &[Step::Serving, Step::Over], on_restart).await;
    }

    /// Keeps the Notify step from ending, until the result is dropped. That is for a container
    /// whose own hook tells the app to finish.
    pub(crate) fn hold_notify_step(&self) -> impl Drop {
        WaitingHook::arrive(self, true)
    }

    /// Waits until a hook that tells the app to finish is to run. That is in the Notify step, or
    /// else when any other hook would run.
    pub(crate) async fn wait_for_turn_to_notify(&self, on_restart: impl Future) {
        if self.settings().notify == Some(Notify::Hook) {
            self.hold_app_hook(true, &[Step::Serving, Step::Notify, Step::Over], on_restart).await;
        } else {
            self.wait_as_app_hook(true, on_restart).await;
        }
    }

    /// Takes the result of a hook that told the app to finish, and holds its container for the rest of the drain.
    pub(crate) async fn wait_after_notifying(&self, passed: bool) {
        let _hook = WaitingHook::arrive(self, false);
        if !passed {
            self.change(Drain::record_hook_failure);
        }
        self.wait().await;
    }

    /// Holds one of the app's preStop hooks until the drain is in one of these `steps`. On a
    /// deletion the sidecar's own hook starts the drain, and it may come second, so this first
    /// waits a little for it. If it does not come, the app is being restarted.
    async fn hold_app_hook(&self, is_kubelet: bool, steps: &[Step], on_restart: impl Future) {
        let _waiting = self.waiting_requests.subscribe();
        let _hook = WaitingHook::arrive(self, false);
        let mut longest = deletion_wait::USUAL;
        if is_kubelet {
            longest = deletion_wait::on_this_node().min(self.settings().timeout).max(longest);
        }
        longest += self.settings().pod.hook_delay.unwrap_or_default();
        debug!(is_kubelet, wait_for_deletion = ?longest, "a preStop hook waits for the drain");
        let restart = async {
            tokio::time::sleep(longest).await;
            on_restart.await;
        };
        tokio::select! {
            biased;
            () = self.until(|progress| progress.is_terminating) => {}
            () = restart => {}
        }
        self.until(|progress| steps.contains(&progress.step)).await;
        debug!("a preStop hook is released");
    }

    /// Releases every request that waits for the drain, and returns once they have been answered.
    pub(crate) async fn release_waiting_requests(&self) {
        self.progress.send_replace(Progress { step: Step::Over, is_terminating: true });
        self.waiting_requests.closed().await;
    }

    /// Whether the drain fails a readiness probe from this kind of caller.
    pub(in crate::sidecar) fn fails_readiness(&self, is_balancer: bool) -> bool {
        let drain = self.drain.lock();
        let stays_ready = !is_balancer
            && drain.settings.pod.ready_while_terminating
            && drain.is_only_terminating();
        drain.step() != Step::Serving && !stays_ready
    }

    /// Whether there is a drain that no answer from the app can end.
    pub(in crate::sidecar) fn is_unconditional(&self) -> bool {
        self.drain.lock().is_unconditional()
    }

    pub(in crate::sidecar) fn settings(&self) -> Settings {
        self.drain.lock().settings.clone()
    }

    /// Applies a reloaded config, also to a drain that is under way.
    pub(in crate::sidecar) fn reconfigure(&self, settings: Settings) {
        self.drain.lock().settings = settings;
    }

    pub(in crate::sidecar) fn kubelet_address(&self) -> Option<IpAddr> {
        *self.kubelet.lock()
    }

    pub(in crate::sidecar) fn watch_progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Takes a reading for the Traffic step, which began at `read_at`.
    pub(in crate::sidecar) fn record_traffic(
        &self,
        activity: Result<Activity, String>,
        connections: ConnectionCount,
        read_at: Instant,
    ) {
        self.change(|drain| drain.record_traffic(activity, connections, read_at, Instant::now()));
        self.log_unmet_conditions(read_at);
    }

    /// Takes the reason why the `notify` call could not connect.
    pub(in crate::sidecar) fn record_notify_not_sent(&self, why: String) {
        self.change(|drain| drain.record_notify_not_sent(why));
    }

    /// Takes the result of the `notify` call.
    pub(in crate::sidecar) fn record_notify(&self, result: Result<(), String>) {
        self.change(|drain| drain.record_notify(result));
    }

    /// Takes a reading for the Work step, which began at `read_at`.
    pub(in crate::sidecar) fn record_work(
        &self,
        busy_checks: Vec<BusyCheck>,
        connections: ConnectionCount,
        read_at: Instant,
    ) {
        self.change(|drain| drain.record_work(busy_checks, connections, Instant::now()));
        self.log_unmet_conditions(read_at);
    }

    /// Ends the drain if it has reached its timeout.
    pub(in crate::sidecar) fn end_if_late(&self) {
        self.change(|drain| drain.end_if_late(Instant::now()));
    }

    async fn until(&self, is_reached: impl Fn(&Progress) -> bool) {
        _ = self.progress.subscribe().wait_for(is_reached).await;
    }

    /// Applies `change` to the machine, wakes those who wait for its progress, and announces it.
    fn change(&self, change: impl FnOnce(&mut Drain) -> Option<Transition>) {
        let mut drain = self.drain.lock();
        let before = Progress::of(&drain);
        let transition = change(&mut drain);
        let after = Progress::of(&drain);
        let is_pod_deleted = drain.has_cause(&Cause::Hook) && drain.is_a_hook_waiting();
        drop(drain);

        if is_pod_deleted {
            // With hostIPC the next pod on this node has the same /dev/shm, so leave nothing there.
            self.clear_manual_drain_marker();
        }
        if before.step != after.step {
            debug!(from = ?before.step, to = ?after.step, "the drain changes its step");
        }
        if before != after {
            self.progress.send_replace(after);
        }
        if let Some(transition) = transition {
            self.announce(&transition);
        }
    }

    /// Counts a transition, logs it, and posts its Event.
    fn announce(&self, transition: &Transition) {
        match transition {
            Transition::Completed(_) => self.completed.add_one(),
            Transition::TimedOut(_) => self.timed_out.add_one(),
            _ => {}
        }
        if !self.announcements.lock().allow(Instant::now()) {
            return;
        }
        let is_warning = transition.is_warning();
        if is_warning {
            warn!("{}", transition.describe(AppText::Shown));
        } else {
            info!("{}", transition.describe(AppText::Shown));
        }
        let message = transition.describe(AppText::Hidden);
        self.events.post(Event::new(is_warning, transition.event_reason(), &message));
    }

    /// Says in the debug log why the reading that began at `read_at` did not end the drain.
    fn log_unmet_conditions(&self, read_at: Instant) {
        let drain = self.drain.lock();
        if !matches!(drain.step(), Step::Serving | Step::Over) {
            debug!(
                elapsed_ms = drain.age(read_at).as_millis() as u64,
                waiting_for = %describe_all(&drain.waiting_for(read_at), AppText::Shown).join("; "),
                "the drain goes on"
            );
        }
    }
}
