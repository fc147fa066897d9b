//! The drain as a state machine: its steps, and what moves it from one to the next. Pure.
//!
//! ```text
//! Serving → Traffic → Notify → Work → Over
//! ```
//!
//! Notify is left out unless the app is about to be stopped. If that becomes known later, the drain
//! goes back to Notify. It is Over at the timeout from any step, and Serving once it has no cause.

mod unmet;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::balancers::Balancers;
use super::cause::Cause;
use super::condition::{AppText, BusyCheck, Condition, describe_all};
use super::readiness::KubeletRefusals;
use super::request_rate::RequestRate;
use super::settings::Settings;
use super::traffic::Activity;
use super::transition::Transition;
use crate::config::Notify;
use crate::sidecar::status::DrainStatus;
use crate::support::text;

/// The time that `notify` and `idleWhen` get if the timeout has passed before their turn, as after
/// a stall of the sidecar.
const OVERTIME: Duration = Duration::from_secs(2);
/// How long Services take to stop using a pod that the kubelet has marked unready.
const ENDPOINT_LAG: Duration = Duration::from_secs(5);
/// How many readings in a row must find no connection to `drain.ports`. One is not enough, since
/// `/proc/net/tcp` can skip a row while other sockets close.
const EMPTY_READINGS: u32 = 3;

/// How far the drain has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// There is no drain.
    Serving,
    /// Readiness fails, and the drain waits for the delay, the load balancers and the traffic.
    Traffic,
    /// The app is being told to finish its work.
    Notify,
    /// The drain waits for the `idleWhen` lists, and for the connections to `drain.ports`.
    Work,
    /// The app may stop.
    Over,
}

/// How many connections to `drain.ports` are open, or why that is unknown.
pub(crate) type ConnectionCount = Result<usize, String>;

/// The pod's drain state, whether or not a drain is under way.
pub(crate) struct Drain {
    pub settings: Settings,
    causes: BTreeSet<Cause>,
    /// `None` while the pod serves.
    under_way: Option<UnderWay>,
    balancers: Balancers,
    kubelet: KubeletRefusals,
    /// How many of the app's preStop hooks are waiting for the drain.
    waiting_hooks: usize,
    /// How many of the waiting hooks have yet to tell the app to finish, under `notify: hook`.
    notifying_hooks: usize,
    /// Why the `notify` call could not connect, if the last try could not.
    notify_not_sent: Option<String>,
    /// The result of `notify`. A call that the app may have received is never repeated.
    notified: Option<Result<(), String>>,
}

/// A drain that has begun, with the latest readings of what it waits for.
struct UnderWay {
    began: Instant,
    /// The drain's age when its timeout started. A SIGTERM starts it again.
    timeout_started: Duration,
    /// The age until which the drain may go on past its timeout. See [`OVERTIME`].
    overtime_ends: Duration,
    step: Step,
    /// The latest traffic, or why the kernel does not report it.
    activity: Result<Activity, String>,
    /// When the reading of `activity` began.
    activity_read_at: Instant,
    request_rate: RequestRate,
    connections: ConnectionCount,
    /// How many readings in a row have found no connection.
    empty_readings: u32,
    /// The checks whose `idleWhen` fails. `None` until those lists have been evaluated.
    busy_checks: Option<Vec<BusyCheck>>,
    /// Whether the Traffic step ran out of time. The delay and the balancers then hold the Work step.
    moved_on_early: bool,
    /// What the drain was still waiting for, if it ended at its timeout.
    timed_out_on: Option<Vec<Condition>>,
}

impl UnderWay {
    fn record_connections(&mut self, count: ConnectionCount) {
        let is_empty = count == Ok(0);
        self.empty_readings = if is_empty { self.empty_readings.saturating_add(1) } else { 0 };
        if !is_empty || self.empty_readings >= EMPTY_READINGS {
            self.connections = count;
        }
    }
}

impl Drain {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            causes: BTreeSet::new(),
            under_way: None,
            balancers: Balancers::default(),
            kubelet: KubeletRefusals::default(),
            waiting_hooks: 0,
            notifying_hooks: 0,
            notify_not_sent: None,
            notified: None,
        }
    }

    pub(crate) fn step(&self) -> Step {
        self.under_way.as_ref().map_or(Step::Serving, |drain| drain.step)
    }

    /// How long the drain has lasted. Zero while the pod serves.
    pub(crate) fn age(&self, now: Instant) -> Duration {
        self.under_way.as_ref().map_or(Duration::ZERO, |drain| now.duration_since(drain.began))
    }

    pub(crate) fn has_cause(&self, cause: &Cause) -> bool {
        self.causes.contains(cause)
    }

    /// Whether the sidecar is being stopped.
    pub(crate) fn is_terminating(&self) -> bool {
        self.causes.iter().any(Cause::is_termination)
    }

    /// Whether the sidecar is being stopped, and the drain has no other cause.
    pub(crate) fn is_only_terminating(&self) -> bool {
        self.is_terminating() && self.causes.iter().all(Cause::is_termination)
    }

    /// Whether the drain has a cause other than a `drainWhen`. No answer from the app can end it then.
    pub(crate) fn is_unconditional(&self) -> bool {
        self.causes.iter().any(|cause| !matches!(cause, Cause::Check(_)))
    }

    /// Whether one of the app's preStop hooks is waiting for the drain.
    pub(crate) fn is_a_hook_waiting(&self) -> bool {
        self.waiting_hooks > 0
    }

    /// Whether the app is being stopped for good, so that `notify` may tell it to finish.
    ///
    /// The kubelet may restart the sidecar alone, or the app alone, so only both at once mean that
    /// the pod is being deleted. But any sidecar other than a native one is taken to get SIGTERM
    /// along with its app.
    fn app_is_about_to_stop(&self) -> bool {
        let shares_sigterm = self.has_cause(&Cause::Sigterm) && !self.settings.pod.native_sidecar;
        shares_sigterm || (self.is_terminating() && self.is_a_hook_waiting())
    }

    /// Adds a reason to drain, which begins a drain if none is under way.
    pub(crate) fn add_cause(&mut self, cause: Cause, now: Instant) -> Option<Transition> {
        let begins_termination = cause.is_termination() && !self.is_terminating();
        self.causes.insert(cause.clone());
        // Only a deletion takes the pod out of its Services at once, so it starts the wait afresh.
        if self.under_way.is_none() || (begins_termination && cause == Cause::Hook) {
            self.begin(now);
            return Some(Transition::Began(cause));
        }
        // SIGTERM starts the timeout again, so that the app has all of it to finish its work. A drain
        // that is already over stays over, unless `notify` has yet to be called.
        let has_more_to_do = self.step() != Step::Over || self.is_notify_due();
        let waits_for_kubelet = self.kubelet_condition(now).is_some();
        let age = self.age(now);
        let drain = self.under_way.as_mut()?;
        if begins_termination && has_more_to_do {
            drain.timeout_started = age;
        }
        // A manual drain must wait for the kubelet, even if it joins one that a `drainWhen` began.
        if waits_for_kubelet {
            drain.step = Step::Traffic;
            drain.timed_out_on = None;
        }
        self.return_to_notify_if_due(now);
        None
    }

    /// Withdraws a reason to drain. If it was the last, the pod serves again.
    pub(crate) fn remove_cause(&mut self, cause: &Cause) -> Option<Transition> {
        self.causes.remove(cause);
        if !self.causes.is_empty() {
            return None;
        }
        self.under_way.take().map(|_| Transition::Resumed)
    }

    /// Notes that one of the app's preStop hooks has begun to wait for the drain. One that
    /// `notifies` holds the Notify step until it leaves.
    pub(crate) fn hook_arrived(&mut self, notifies: bool, now: Instant) {
        self.waiting_hooks += 1;
        self.notifying_hooks += usize::from(notifies);
        self.return_to_notify_if_due(now);
    }

    /// Notes that a waiting hook has been answered, or has hung up.
    pub(crate) fn hook_left(&mut self, notifies: bool) -> Option<Transition> {
        self.waiting_hooks -= 1;
        self.notifying_hooks -= usize::from(notifies);
        if !self.notifies_by_hook() || self.notifying_hooks > 0 {
            return None;
        }
        self.in_step(Step::Notify)?.step = Step::Work;
        self.notified.get_or_insert(Ok(()));
        Some(Transition::HooksEnded)
    }

    /// Notes that a container's own hook has failed, which matters if it was to tell the app.
    pub(crate) fn record_hook_failure(&mut self) -> Option<Transition> {
        if !self.notifies_by_hook() || !self.is_terminating() {
            return None;
        }
        let failure = Err("the app's own preStop hook ended with an error".to_owned());
        self.notified = Some(failure.clone());
        Some(Transition::Notified(failure))
    }

    /// Notes the answer to one of the kubelet's readiness probes.
    pub(crate) fn record_readiness_probe(&mut self, was_refused: bool, now: Instant) {
        self.kubelet.record(was_refused, self.settings.readiness_probes(), now);
    }

    /// Notes a load balancer's health check. A 503 counts as a refusal only during a drain.
    pub(crate) fn record_balancer_check(
        &mut self,
        address: IpAddr,
        was_refused: bool,
        now: Instant,
    ) {
        self.balancers.record_check(address, was_refused && self.under_way.is_some(), now);
    }

    /// Takes a reading in the Traffic step, and ends that step if it is met or out of time.
    /// The reading began at `read_at`, and may have missed later traffic.
    pub(crate) fn record_traffic(
        &mut self,
        activity: Result<Activity, String>,
        connections: ConnectionCount,
        read_at: Instant,
        now: Instant,
    ) -> Option<Transition> {
        let limit = self.settings.traffic_step_limit();
        // The traffic of a pod that is still in its Services cannot be expected to stop.
        let limit = limit.filter(|_| self.kubelet_condition(read_at).is_none());
        let age = self.age(read_at);
        let drain = self.in_step(Step::Traffic)?;
        if let Ok(activity) = &activity {
            drain.request_rate.record(activity);
        }
        drain.activity = activity;
        drain.activity_read_at = read_at;
        drain.record_connections(connections);

        let used = age.saturating_sub(drain.timeout_started);
        let is_out_of_time = limit.is_some_and(|limit| used >= limit);
        let unmet = self.traffic_conditions(read_at);
        if !unmet.is_empty() && !is_out_of_time {
            return None;
        }
        self.leave_traffic_step(unmet, now)
    }

    /// Notes that the `notify` call could not connect. The Notify step goes on.
    pub(crate) fn record_notify_not_sent(&mut self, why: String) -> Option<Transition> {
        self.in_step(Step::Notify)?;
        let is_first_try = self.notify_not_sent.replace(why.clone()).is_none();
        is_first_try.then_some(Transition::NotifyNotSent(why))
    }

    /// Ends the Notify step, whether the call succeeded or not.
    pub(crate) fn record_notify(&mut self, result: Result<(), String>) -> Option<Transition> {
        self.in_step(Step::Notify)?.step = Step::Work;
        self.notified = Some(result.clone());
        Some(Transition::Notified(result))
    }

    /// Takes a reading in the Work step, and ends the drain if nothing is left to wait for.
    pub(crate) fn record_work(
        &mut self,
        busy_checks: Vec<BusyCheck>,
        connections: ConnectionCount,
        now: Instant,
    ) -> Option<Transition> {
        let drain = self.in_step(Step::Work)?;
        drain.busy_checks = Some(busy_checks);
        drain.record_connections(connections);
        if !self.waiting_for(now).is_empty() {
            return None;
        }
        self.in_step(Step::Work)?.step = Step::Over;
        Some(Transition::Completed(self.age(now)))
    }

    /// Ends the drain if it has reached its timeout.
    pub(crate) fn end_if_late(&mut self, now: Instant) -> Option<Transition> {
        if self.step() == Step::Over || self.has_time_left(now) {
            return None;
        }
        if self.step() == Step::Traffic && self.app_needs_a_turn() {
            return self.leave_traffic_step(self.traffic_conditions(now), now);
        }
        if self.step() == Step::Notify {
            self.notified.get_or_insert(Err("the drain hit its timeout first".into()));
        }
        let unmet = self.waiting_for(now);
        let drain = self.under_way.as_mut()?;
        drain.step = Step::Over;
        if unmet.is_empty() {
            return Some(Transition::Completed(self.age(now)));
        }
        drain.timed_out_on = Some(unmet.clone());
        Some(Transition::TimedOut(unmet))
    }

    /// Describes the drain for the admin port.
    pub(crate) fn status(&self, now: Instant) -> DrainStatus {
        let drain = self.under_way.as_ref();
        let notify = match &self.notified {
            None if self.step() == Step::Notify => "under way".into(),
            None => self.latest_notify().map_or("not called".into(), |age| {
                format!("not called yet; due {} into the drain at the latest", text::duration(age))
            }),
            Some(Ok(())) => "done".into(),
            Some(Err(why)) => format!("failed: {why}"),
        };
        DrainStatus {
            draining: drain.is_some(),
            over: self.step() == Step::Over,
            timed_out: drain.is_some_and(|drain| drain.timed_out_on.is_some()),
            causes: self.causes.iter().map(Cause::to_string).collect(),
            elapsed_seconds: self.age(now).as_secs_f64(),
            timeout_seconds: self.time_limit().as_secs_f64(),
            waiting_for: describe_all(&self.waiting_for(now), AppText::Shown),
            traffic_unwatched: drain.and_then(|drain| drain.activity.clone().err()),
            notify: self.settings.notify.is_some().then_some(notify),
            balancers: self.balancers.status(drain.is_some(), now),
        }
    }

    fn begin(&mut self, now: Instant) {
        let has_ports = !self.settings.ports.is_empty();
        self.balancers.forget_refusals();
        self.under_way = Some(UnderWay {
            began: now,
            timeout_started: Duration::ZERO,
            overtime_ends: Duration::ZERO,
            step: Step::Traffic,
            activity: Ok(Activity::default()),
            activity_read_at: now,
            request_rate: RequestRate::since(now),
            empty_readings: 0,
            connections: if has_ports { Err("not counted yet".into()) } else { Ok(0) },
            busy_checks: if self.settings.has_idle_when { None } else { Some(Vec::new()) },
            moved_on_early: false,
            timed_out_on: None,
        });
    }

    /// Goes on to the app's part of the drain, without waiting for what is `unmet`.
    fn leave_traffic_step(&mut self, unmet: Vec<Condition>, now: Instant) -> Option<Transition> {
        let next = if self.is_notify_due() { Step::Notify } else { Step::Work };
        let needs_overtime = self.app_needs_a_turn() && !self.has_time_left(now);
        let age = self.age(now);
        let drain = self.in_step(Step::Traffic)?;
        drain.step = next;
        if needs_overtime {
            drain.overtime_ends = age + OVERTIME;
        }
        drain.moved_on_early = !unmet.is_empty();
        drain.moved_on_early.then_some(Transition::MovedOnEarly(unmet))
    }

    /// The drain under way, if it is in `step`. A reading may arrive after its step has ended.
    fn in_step(&mut self, step: Step) -> Option<&mut UnderWay> {
        self.under_way.as_mut().filter(|drain| drain.step == step)
    }

    /// The age at which the drain ends at the latest.
    fn time_limit(&self) -> Duration {
        let Some(drain) = &self.under_way else { return self.settings.timeout };
        let timeout = drain.timeout_started.saturating_add(self.settings.timeout);
        // The wait for the kubelet may pass the timeout. Traffic can stop only after it.
        let out_of_services = match self.kubelet.unready_since {
            None => Duration::MAX,
            Some(since) if since < drain.began => Duration::ZERO,
            Some(since) => self.age(since) + ENDPOINT_LAG,
        };
        timeout.max(out_of_services.min(self.longest_kubelet_wait())).max(drain.overtime_ends)
    }

    fn has_time_left(&self, now: Instant) -> bool {
        self.under_way.is_some() && self.age(now) < self.time_limit()
    }

    /// Whether the drain has still to tell the app to finish, or to ask whether it has.
    fn app_needs_a_turn(&self) -> bool {
        self.is_notify_due() || self.settings.has_idle_when
    }

    fn notifies_by_hook(&self) -> bool {
        matches!(self.settings.notify, Some(Notify::Hook))
    }

    fn is_notify_due(&self) -> bool {
        let is_pending = match self.settings.notify {
            Some(Notify::Call(_)) => self.notified.is_none(),
            Some(Notify::Hook) => self.notifying_hooks > 0,
            None => false,
        };
        is_pending && self.app_is_about_to_stop()
    }

    /// The drain's age at which `notify` is called at the latest, if only the traffic holds it back.
    fn latest_notify(&self) -> Option<Duration> {
        let drain = self.under_way.as_ref()?;
        let limit = self.settings.traffic_step_limit()?;
        let is_held_back = drain.step == Step::Traffic && self.is_notify_due();
        is_held_back.then(|| drain.timeout_started.saturating_add(limit))
    }

    /// Goes back to the Notify step, if the drain passed it before it knew that the app will stop.
    fn return_to_notify_if_due(&mut self, now: Instant) {
        if matches!(self.step(), Step::Work | Step::Over)
            && self.is_notify_due()
            && self.has_time_left(now)
            && let Some(drain) = &mut self.under_way
        {
            drain.step = Step::Notify;
            drain.timed_out_on = None;
        }
    }
}
