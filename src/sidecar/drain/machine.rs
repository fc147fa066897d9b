//! The drain as a state machine: its steps, and what moves it from one to the next. Pure.
//!
//! ```text
//! Serving → Traffic → Notify → Work → Over
//! ```
//!
//! Notify is left out unless the app is about to be stopped. If that becomes known later, the drain
//! goes back to Notify. It is Over at the timeout from any step, and Serving once it has no cause.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::balancers::Balancers;
use super::cause::Cause;
use super::condition::{AppText, BusyCheck, Condition, describe_all};
use super::settings::Settings;
use super::traffic::Activity;
use super::transition::Transition;
use crate::sidecar::status::DrainStatus;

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
    /// How many of the app's preStop hooks are waiting for the drain.
    waiting_hooks: usize,
    /// The result of `notify`, which is called at most once.
    notified: Option<Result<(), String>>,
}

/// A drain that has begun, with the latest readings of what it waits for.
struct UnderWay {
    began: Instant,
    step: Step,
    /// The latest traffic, or why the kernel does not report it.
    activity: Result<Activity, String>,
    connections: ConnectionCount,
    /// The checks whose `idleWhen` fails. `None` until those lists have been evaluated.
    busy_checks: Option<Vec<BusyCheck>>,
    /// Whether the Traffic step ran out of time. The delay and the balancers then hold the Work step.
    moved_on_early: bool,
    /// What the drain was still waiting for, if it ended at its timeout.
    timed_out_on: Option<Vec<Condition>>,
}

impl Drain {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            causes: BTreeSet::new(),
            under_way: None,
            balancers: Balancers::default(),
            waiting_hooks: 0,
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
        let shares_sigterm = self.has_cause(&Cause::Sigterm) && !self.settings.native_sidecar;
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
        // SIGTERM may come long after a drain has ended, and `notify` then needs a new deadline.
        if begins_termination
            && self.is_notify_due()
            && let Some(drain) = self.in_step(Step::Over)
        {
            drain.began = now;
            drain.moved_on_early = false;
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

    /// Notes that one of the app's preStop hooks has begun to wait for the drain.
    pub(crate) fn hook_arrived(&mut self, now: Instant) {
        self.waiting_hooks += 1;
        self.return_to_notify_if_due(now);
    }

    /// Notes that such a hook has been answered, or has hung up.
    pub(crate) fn hook_left(&mut self) {
        self.waiting_hooks -= 1;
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
    /// `now` is when the reading began, since a slow reading may have missed later traffic.
    pub(crate) fn record_traffic(
        &mut self,
        activity: Result<Activity, String>,
        connections: ConnectionCount,
        now: Instant,
    ) -> Option<Transition> {
        let drain = self.in_step(Step::Traffic)?;
        drain.activity = activity;
        drain.connections = connections;

        let unmet = self.traffic_conditions(now);
        let limit = self.settings.traffic_step_limit();
        let is_out_of_time = limit.is_some_and(|limit| self.age(now) >= limit);
        if !unmet.is_empty() && !is_out_of_time {
            return None;
        }
        let next = if self.is_notify_due() { Step::Notify } else { Step::Work };
        let drain = self.in_step(Step::Traffic)?;
        drain.step = next;
        drain.moved_on_early = !unmet.is_empty();
        drain.moved_on_early.then_some(Transition::MovedOnEarly(unmet))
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
        drain.connections = connections;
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
        let unmet = self.waiting_for(now);
        let drain = self.under_way.as_mut()?;
        drain.step = Step::Over;
        if unmet.is_empty() {
            return Some(Transition::Completed(self.age(now)));
        }
        drain.timed_out_on = Some(unmet.clone());
        Some(Transition::TimedOut(unmet))
    }

    /// Returns the conditions that are not met. After a timeout, those that were not met then.
    pub(crate) fn waiting_for(&self, now: Instant) -> Vec<Condition> {
        let Some(drain) = &self.under_way else { return Vec::new() };
        let mut unmet = match drain.step {
            Step::Serving | Step::Over => return drain.timed_out_on.clone().unwrap_or_default(),
            Step::Traffic => self.traffic_conditions(now),
            Step::Notify => vec![Condition::NotifyAnswer],
            Step::Work => self.work_conditions(drain, now),
        };
        let ports = self.settings.ports.clone();
        match drain.connections.clone() {
            Ok(0) => {}
            Ok(count) => unmet.push(Condition::OpenConnections { ports, count }),
            Err(why) => unmet.push(Condition::UncountedConnections { ports, why }),
        }
        unmet
    }

    /// Describes the drain for the admin port.
    pub(crate) fn status(&self, now: Instant) -> DrainStatus {
        let drain = self.under_way.as_ref();
        let notify = match &self.notified {
            None if self.step() == Step::Notify => "under way".into(),
            None => "not called".into(),
            Some(Ok(())) => "done".into(),
            Some(Err(why)) => format!("failed: {why}"),
        };
        DrainStatus {
            draining: drain.is_some(),
            over: self.step() == Step::Over,
            timed_out: drain.is_some_and(|drain| drain.timed_out_on.is_some()),
            causes: self.causes.iter().map(Cause::to_string).collect(),
            elapsed_seconds: self.age(now).as_secs_f64(),
            timeout_seconds: self.settings.timeout.as_secs_f64(),
            waiting_for: describe_all(&self.waiting_for(now), AppText::Shown),
            traffic_unwatched: drain.and_then(|drain| drain.activity.clone().err()),
            notify: self.settings.has_notify.then_some(notify),
            balancers: self.balancers.status(drain.is_some(), now),
        }
    }

    fn begin(&mut self, now: Instant) {
        let has_ports = !self.settings.ports.is_empty();
        self.balancers.forget_refusals();
        self.under_way = Some(UnderWay {
            began: now,
            step: Step::Traffic,
            activity: Ok(Activity::default()),
            connections: if has_ports { Err("not counted yet".into()) } else { Ok(0) },
            busy_checks: if self.settings.has_idle_when { None } else { Some(Vec::new()) },
            moved_on_early: false,
            timed_out_on: None,
        });
    }

    /// The unmet conditions of the Traffic step.
    fn traffic_conditions(&self, now: Instant) -> Vec<Condition> {
        let mut unmet = self.delay_and_balancers(now);
        unmet.extend(self.recent_traffic(now));
        unmet
    }

    /// The unmet conditions of the Work step, apart from the open connections.
    fn work_conditions(&self, drain: &UnderWay, now: Instant) -> Vec<Condition> {
        let mut unmet = Vec::new();
        if drain.moved_on_early {
            // Unlike traffic, these two end by themselves, so they are never given up on.
            unmet = self.delay_and_balancers(now);
        }
        match &drain.busy_checks {
            Some(checks) => unmet.extend(checks.iter().cloned().map(Condition::Busy)),
            None => unmet.push(Condition::IdleNotChecked),
        }
        unmet
    }

    /// The delay, if it has not passed, and each load balancer that may still be sending.
    fn delay_and_balancers(&self, now: Instant) -> Vec<Condition> {
        let mut unmet = Vec::new();
        if self.age(now) < self.settings.delay {
            unmet.push(Condition::Delay(self.settings.delay));
        }
        let needed = self.settings.refusals;
        for (id, checker) in self.balancers.list(now) {
            if !checker.has_stopped_sending(needed, now) {
                unmet.push(Condition::Balancer { id, refusals: checker.refusals, needed });
            }
        }
        unmet
    }

    /// The traffic that has come within `drain.quiet`, if any.
    fn recent_traffic(&self, now: Instant) -> Option<Condition> {
        let activity = self.under_way.as_ref()?.activity.as_ref().ok()?;
        let is_recent = |time: Instant| now.duration_since(time) < self.settings.quiet;
        // With no balancer, an open connection is a client's own, and no wait would move it away.
        let requests_count = !self.balancers.list(now).is_empty();
        let request = activity.request.filter(|_| requests_count);
        if let Some((time, port)) = activity.connection.max(request)
            && is_recent(time)
        {
            return Some(Condition::Traffic { port });
        }
        activity.overflow.is_some_and(is_recent).then_some(Condition::ConnectionRush)
    }

    /// The drain under way, if it is in `step`. A reading may arrive after its step has ended.
    fn in_step(&mut self, step: Step) -> Option<&mut UnderWay> {
        self.under_way.as_mut().filter(|drain| drain.step == step)
    }

    fn has_time_left(&self, now: Instant) -> bool {
        self.under_way.is_some() && self.age(now) < self.settings.timeout
    }

    fn is_notify_due(&self) -> bool {
        self.settings.has_notify && self.notified.is_none() && self.app_is_about_to_stop()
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
