//! The drain's steps, and what moves it from one to the next. Pure.
//!
//! ```text
//! Serving → Traffic → Notify → Work → Over
//! ```
//!
//! Notify is left out unless the app is about to be stopped. If that becomes known later, the drain
//! goes back to Notify. It is Over at the timeout from any step, and Serving once it has no cause.

mod waiting;

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::balancers::Balancers;
use super::settings::Settings;
use super::traffic::Activity;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Command,
    /// The sidecar's own preStop hook.
    Hook,
    Sigterm,
    /// This check's `drainWhen` passes.
    Check(String),
}

impl Cause {
    fn is_termination(&self) -> bool {
        matches!(self, Self::Hook | Self::Sigterm)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Command => f.write_str("probeshim drain"),
            Self::Hook => f.write_str("the preStop hook"),
            Self::Sigterm => f.write_str("SIGTERM"),
            Self::Check(name) => write!(f, "drainWhen of {name}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Serving,
    Traffic,
    Notify,
    Work,
    Over,
}

/// What is worth announcing. Lists say what the drain was still waiting for.
#[derive(Clone, Debug, PartialEq)]
pub enum Transition {
    Began(Cause),
    MovedOnEarly(Vec<String>),
    Notified(Result<(), String>),
    Completed(Duration),
    TimedOut(Vec<String>),
    Resumed,
}

/// How many connections to `drain.ports` are open. `Err` says why that is unknown.
pub type Connections = Result<usize, String>;

pub struct Drain {
    pub settings: Settings,
    causes: BTreeSet<Cause>,
    under_way: Option<UnderWay>,
    balancers: Balancers,
    waiting_hooks: usize,
    notified: Option<Result<(), String>>,
}

struct UnderWay {
    began: Instant,
    step: Step,
    /// `Err` says why the kernel does not tell.
    activity: Result<Activity, String>,
    connections: Connections,
    /// The `idleWhen` lists that do not pass, in words.
    busy: Vec<String>,
    /// The Traffic step ran out of time. The delay and the balancers then hold the Work step.
    moved_on_early: bool,
    timed_out_on: Option<Vec<String>>,
}

impl Drain {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            causes: BTreeSet::new(),
            under_way: None,
            balancers: Balancers::default(),
            waiting_hooks: 0,
            notified: None,
        }
    }

    pub fn step(&self) -> Step {
        self.under_way.as_ref().map_or(Step::Serving, |drain| drain.step)
    }

    pub fn has(&self, cause: &Cause) -> bool {
        self.causes.contains(cause)
    }

    pub fn is_terminating(&self) -> bool {
        self.causes.iter().any(Cause::is_termination)
    }

    pub fn is_only_terminating(&self) -> bool {
        self.is_terminating() && self.causes.iter().all(Cause::is_termination)
    }

    /// Whether it has a cause other than a `drainWhen`, so that no answer from the app can end it.
    pub fn is_ordered(&self) -> bool {
        self.causes.iter().any(|cause| !matches!(cause, Cause::Check(_)))
    }

    pub fn is_a_hook_waiting(&self) -> bool {
        self.waiting_hooks > 0
    }

    /// The sidecar's hook also runs when the sidecar alone is restarted, and the app's when the app
    /// alone is. Only the two together mean a deletion.
    pub fn app_is_about_to_stop(&self) -> bool {
        let stops_with_the_sidecar = self.has(&Cause::Sigterm) && !self.settings.native_sidecar;
        stops_with_the_sidecar || (self.is_terminating() && self.is_a_hook_waiting())
    }

    pub fn set_cause(&mut self, cause: Cause, holds: bool, now: Instant) -> Option<Transition> {
        if !holds {
            self.causes.remove(&cause);
            return self.under_way.take_if(|_| self.causes.is_empty()).map(|_| Transition::Resumed);
        }
        let begins_termination = cause.is_termination() && !self.is_terminating();
        self.causes.insert(cause.clone());
        // Only a deletion takes the pod out of its Services at once, so it starts the wait afresh.
        if self.under_way.is_none() || (begins_termination && cause == Cause::Hook) {
            self.balancers.forget_refusals();
            self.under_way = Some(UnderWay {
                began: now,
                step: Step::Traffic,
                activity: Ok(Activity::default()),
                connections: match self.settings.ports.is_empty() {
                    true => Ok(0),
                    false => Err("not counted yet".into()),
                },
                busy: Vec::from_iter(self.settings.waits_until_idle.then(|| "idleWhen".into())),
                moved_on_early: false,
                timed_out_on: None,
            });
            return Some(Transition::Began(cause));
        }
        // SIGTERM may come long after a drain has ended, and `notify` then needs a new deadline.
        let needs_time = begins_termination && self.is_notify_due() && self.step() == Step::Over;
        if let Some(drain) = self.under_way.as_mut().filter(|_| needs_time) {
            (drain.began, drain.moved_on_early) = (now, false);
        }
        self.return_to_notify(now);
        None
    }

    /// A container's hook has begun to wait for the drain.
    pub fn hook_came(&mut self, now: Instant) {
        self.waiting_hooks += 1;
        self.return_to_notify(now);
    }

    pub fn hook_left(&mut self) {
        self.waiting_hooks -= 1;
    }

    pub fn saw_balancer(&mut self, address: IpAddr, was_refused: bool, now: Instant) {
        self.balancers.saw(address, was_refused && self.under_way.is_some(), now);
    }

    /// `now` is when the reading began, since a slow reading may have missed later traffic.
    pub fn saw_traffic(
        &mut self,
        activity: Result<Activity, String>,
        connections: Connections,
        now: Instant,
    ) -> Option<Transition> {
        let drain = self.in_step(Step::Traffic)?;
        (drain.activity, drain.connections) = (activity, connections);
        let elapsed = now.duration_since(drain.began);
        let waiting_for = self.traffic_waiting_for(now);
        if !waiting_for.is_empty()
            && self.settings.traffic_limit().is_none_or(|limit| elapsed < limit)
        {
            return None;
        }
        let next = if self.is_notify_due() { Step::Notify } else { Step::Work };
        let drain = self.in_step(Step::Traffic)?;
        (drain.step, drain.moved_on_early) = (next, !waiting_for.is_empty());
        drain.moved_on_early.then_some(Transition::MovedOnEarly(waiting_for))
    }

    pub fn notify_ended(&mut self, result: Result<(), String>) -> Option<Transition> {
        self.in_step(Step::Notify)?.step = Step::Work;
        self.notified = Some(result.clone());
        Some(Transition::Notified(result))
    }

    pub fn saw_work(
        &mut self,
        busy: Vec<String>,
        connections: Connections,
        now: Instant,
    ) -> Option<Transition> {
        let drain = self.in_step(Step::Work)?;
        (drain.busy, drain.connections) = (busy, connections);
        let is_done = self.waiting_for(now).is_empty();
        let drain = self.in_step(Step::Work).filter(|_| is_done)?;
        drain.step = Step::Over;
        Some(Transition::Completed(now.duration_since(drain.began)))
    }

    pub fn end_if_late(&mut self, now: Instant) -> Option<Transition> {
        if self.step() == Step::Over || self.has_time_left(now) {
            return None;
        }
        let waiting_for = self.waiting_for(now);
        let drain = self.under_way.as_mut()?;
        drain.step = Step::Over;
        if waiting_for.is_empty() {
            return Some(Transition::Completed(now.duration_since(drain.began)));
        }
        drain.timed_out_on = Some(waiting_for.clone());
        Some(Transition::TimedOut(waiting_for))
    }

    fn in_step(&mut self, step: Step) -> Option<&mut UnderWay> {
        self.under_way.as_mut().filter(|drain| drain.step == step)
    }

    fn has_time_left(&self, now: Instant) -> bool {
        self.under_way.as_ref().is_some_and(|drain| now - drain.began < self.settings.timeout)
    }

    fn is_notify_due(&self) -> bool {
        self.settings.notifies && self.notified.is_none() && self.app_is_about_to_stop()
    }

    fn return_to_notify(&mut self, now: Instant) {
        if matches!(self.step(), Step::Work | Step::Over)
            && self.is_notify_due()
            && self.has_time_left(now)
            && let Some(drain) = &mut self.under_way
        {
            (drain.step, drain.timed_out_on) = (Step::Notify, None);
        }
    }
}

#[cfg(test)]
mod tests;
