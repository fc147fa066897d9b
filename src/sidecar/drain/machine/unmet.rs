//! Works out what a drain is still waiting for. Pure.

use std::time::{Duration, Instant};

use super::{Drain, Step, UnderWay};
use crate::sidecar::drain::cause::Cause;
use crate::sidecar::drain::condition::Condition;
use crate::sidecar::drain::readiness;

impl Drain {
    /// Returns the conditions that are not met. After a timeout, those that were not met then.
    pub(crate) fn waiting_for(&self, now: Instant) -> Vec<Condition> {
        let Some(drain) = &self.under_way else { return Vec::new() };
        let mut unmet = match drain.step {
            Step::Serving | Step::Over => return drain.timed_out_on.clone().unwrap_or_default(),
            Step::Traffic => self.traffic_conditions(now),
            Step::Notify => vec![self.notify_condition()],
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

    /// The unmet conditions of the Traffic step.
    pub(super) fn traffic_conditions(&self, now: Instant) -> Vec<Condition> {
        let mut unmet = self.delay_and_balancers(now);
        unmet.extend(self.kubelet_condition(now));
        unmet.extend(self.recent_traffic(now));
        unmet
    }

    /// What the Notify step waits for.
    fn notify_condition(&self) -> Condition {
        if self.notifies_by_hook() {
            return Condition::NotifyHook;
        }
        self.notify_not_sent.clone().map_or(Condition::NotifyAnswer, Condition::NotifyConnection)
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

    /// The kubelet, if the drain has to wait until it marks the pod unready.
    pub(super) fn kubelet_condition(&self, now: Instant) -> Option<Condition> {
        let is_unmet =
            self.kubelet.unready_since.is_none() && self.age(now) < self.longest_kubelet_wait();
        let needed = readiness::needed_refusals(self.settings.readiness_probes());
        is_unmet.then_some(Condition::Kubelet { refusals: self.kubelet.count, needed })
    }

    /// How long the drain may wait for the kubelet. Only a manual drain does, since a deletion takes
    /// the pod out of its Services at once.
    pub(super) fn longest_kubelet_wait(&self) -> Duration {
        if self.has_cause(&Cause::Command) && !self.is_terminating() {
            readiness::longest_wait(self.settings.readiness_probes())
        } else {
            Duration::ZERO
        }
    }

    /// The traffic that came within `drain.quiet` of the latest reading, if any. It is not measured
    /// up to `now`, since time in which the sidecar did not look is not known to have been quiet.
    fn recent_traffic(&self, now: Instant) -> Option<Condition> {
        let drain = self.under_way.as_ref()?;
        let activity = drain.activity.as_ref().ok()?;
        // A proxy moves its requests to other pods, but a database's clients never move. Waiting for
        // them would lengthen the outage of a pod whose replacement starts only after it has gone.
        let replaced_late = self.settings.pod.replaced_late;
        let has_balancer = !self.balancers.list(now).is_empty();
        let is_worth_waiting = has_balancer || replaced_late == Some(false);
        // Waiting out sparse requests costs little, so only a pod known to be replaced late skips it.
        let waits_for_sparse_requests = has_balancer || replaced_late != Some(true);
        let mut quiet = self.settings.quiet;
        if waits_for_sparse_requests && self.settings.adapts_quiet {
            quiet = quiet.max(drain.request_rate.needed_silence());
        }
        let is_recent = |time: Instant| drain.activity_read_at.duration_since(time) < quiet;
        let requests_count = |port| is_worth_waiting || self.settings.http_ports.contains(&port);
        if let Some((time, port)) = activity.latest_traffic(requests_count)
            && is_recent(time)
        {
            return Some(Condition::Traffic { port });
        }
        activity.overflow.is_some_and(is_recent).then_some(Condition::ConnectionRush)
    }
}
