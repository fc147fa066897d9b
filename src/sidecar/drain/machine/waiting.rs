//! The conditions that a drain still waits for, in words, and its status. Pure.

use std::time::Instant;

use super::{Cause, Drain, Step, UnderWay};
use crate::sidecar::drain::balancers::Peer;
use crate::sidecar::status::{BalancerStatus, DrainStatus};
use crate::support::text;

const NAMED_BALANCERS: usize = 5;

impl Drain {
    pub(super) fn waiting_for(&self, now: Instant) -> Vec<String> {
        let Some(drain) = &self.under_way else { return Vec::new() };
        let mut waiting = match drain.step {
            Step::Serving | Step::Over => return drain.timed_out_on.clone().unwrap_or_default(),
            Step::Traffic => self.traffic_waiting_for(now),
            Step::Notify => vec!["the app to answer notify".into()],
            // Unlike traffic, these two end by themselves, so they are never given up on.
            Step::Work if drain.moved_on_early => {
                [self.delay_and_balancers(drain, now), drain.busy.clone()].concat()
            }
            Step::Work => drain.busy.clone(),
        };
        let ports = self.settings.ports.iter().map(u16::to_string).collect::<Vec<_>>().join(", ");
        match &drain.connections {
            Ok(0) => {}
            Ok(count) => {
                waiting.push(format!("{} to port {ports}", text::counted(*count, "connection")))
            }
            Err(why) => waiting.push(format!("connections to port {ports} ({why})")),
        }
        waiting
    }

    /// The conditions of the Traffic step alone.
    pub(super) fn traffic_waiting_for(&self, now: Instant) -> Vec<String> {
        let Some(drain) = &self.under_way else { return Vec::new() };
        let mut waiting = self.delay_and_balancers(drain, now);
        waiting.extend(self.recent_traffic(drain, now));
        waiting
    }

    fn delay_and_balancers(&self, drain: &UnderWay, now: Instant) -> Vec<String> {
        let (delay, refusals) = (self.settings.delay, self.settings.refusals);
        let mut waiting = Vec::new();
        if now.duration_since(drain.began) < delay {
            waiting.push(format!("the delay of {}", text::duration(delay)));
        }
        let balancers = self.balancers.list(now);
        let mut unaware = balancers.iter().filter(|(_, peer)| !peer.has_let_go(refusals, now));
        waiting.extend(unaware.by_ref().take(NAMED_BALANCERS).map(|(address, peer)| {
            match peer.refusals {
                count if count < refusals => {
                    format!("balancer {address} ({count} of {refusals} refusals)")
                }
                _ => format!("balancer {address} (not yet refused for {refusals} intervals)"),
            }
        }));
        if let more @ 1.. = unaware.count() {
            waiting.push(format!("{more} more balancers"));
        }
        waiting
    }

    fn recent_traffic(&self, drain: &UnderWay, now: Instant) -> Option<String> {
        let activity = drain.activity.as_ref().ok()?;
        let is_recent = |time: Instant| now.duration_since(time) < self.settings.quiet;
        // With no balancer, an open connection is a client's own, and no wait would move it away.
        let request = activity.request.filter(|_| !self.balancers.list(now).is_empty());
        match activity.connection.max(request) {
            Some((time, port)) if is_recent(time) => {
                Some(format!("traffic to port {port} to stop"))
            }
            _ => activity
                .overflow
                .is_some_and(is_recent)
                .then(|| "a rush of connections to stop".into()),
        }
    }

    pub fn status(&self, now: Instant) -> DrainStatus {
        let drain = self.under_way.as_ref();
        let balancer = |(address, peer): (String, Peer)| BalancerStatus {
            address,
            silent_seconds: now.duration_since(peer.last_seen).as_secs_f64(),
            longest_gap_seconds: peer.longest_gap().as_secs_f64(),
            refusals: drain.map_or(0, |_| peer.refusals),
        };
        DrainStatus {
            draining: drain.is_some(),
            over: self.step() == Step::Over,
            timed_out: drain.is_some_and(|drain| drain.timed_out_on.is_some()),
            causes: self.causes.iter().map(Cause::to_string).collect(),
            elapsed_seconds: drain
                .map_or(0.0, |drain| now.duration_since(drain.began).as_secs_f64()),
            timeout_seconds: self.settings.timeout.as_secs_f64(),
            waiting_for: self.waiting_for(now),
            traffic_unwatched: drain.and_then(|drain| drain.activity.clone().err()),
            notify: self.settings.notifies.then(|| match &self.notified {
                None if self.step() == Step::Notify => "under way".into(),
                None => "not called".into(),
                Some(Ok(())) => "done".into(),
                Some(Err(why)) => format!("failed: {why}"),
            }),
            balancers: self.balancers.list(now).into_iter().map(balancer).collect(),
        }
    }
}
