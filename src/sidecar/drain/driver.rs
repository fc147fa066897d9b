//! The drain as the rest of the sidecar uses it: it gives the machine the clock, announces what
//! happens, and wakes those who wait.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::{info, warn};

use super::machine::{Cause, Drain, Step, Transition};
use super::marker::Marker;
use super::patience;
use super::settings::Settings;
use crate::sidecar::events::{Event, Events};
use crate::sidecar::status::DrainStatus;
use crate::support::counters::Counter;
use crate::support::text;
use crate::support::throttle::Throttle;

/// In a message, what follows this may quote the app, so an Event leaves it out.
pub(super) const DETAIL: &str = ": ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stage {
    pub step: Step,
    is_terminating: bool,
}

pub struct Drainer {
    drain: Mutex<Drain>,
    pub(super) stage: watch::Sender<Stage>,
    /// Has a receiver for each request that is being held.
    holders: watch::Sender<()>,
    pub(super) kubelet: Mutex<Option<IpAddr>>,
    marker: Mutex<Option<Marker>>,
    announcements: Mutex<Throttle>,
    events: Events,
    pub completed: Counter,
    pub timed_out: Counter,
}

/// Counts as a container's hook that waits, until it is dropped.
struct WaitingHook<'a>(&'a Drainer);

impl Drop for WaitingHook<'_> {
    fn drop(&mut self) {
        self.0.drain.lock().hook_left();
    }
}

impl Drainer {
    pub(in crate::sidecar) fn new(settings: Settings, events: Events) -> Self {
        Self {
            drain: Mutex::new(Drain::new(settings)),
            stage: watch::Sender::new(Stage { step: Step::Serving, is_terminating: false }),
            holders: watch::Sender::new(()),
            kubelet: Mutex::default(),
            marker: Mutex::default(),
            announcements: Mutex::new(Throttle::new(20, Duration::from_secs(5))),
            events,
            completed: Counter::default(),
            timed_out: Counter::default(),
        }
    }

    /// Takes up a drain that was ordered before a restart, and keeps later orders in `marker`.
    pub fn keep_orders_in(&self, marker: Marker) {
        let was_ordered = marker.is_set();
        *self.marker.lock() = Some(marker);
        if was_ordered {
            info!("a drain was ordered before this restart; probeshim resume ends it");
            self.set_cause(Cause::Command, true);
        }
    }

    /// A restart will then find no drain.
    pub fn forget_order(&self) {
        if let Some(marker) = self.marker.lock().take() {
            marker.set(false);
        }
    }

    pub fn set_cause(&self, cause: Cause, holds: bool) {
        if let (Cause::Command, Some(marker)) = (&cause, &*self.marker.lock()) {
            marker.set(holds);
        }
        self.change(|drain| drain.set_cause(cause, holds, Instant::now()));
    }

    pub fn has(&self, cause: &Cause) -> bool {
        self.drain.lock().has(cause)
    }

    pub fn saw_balancer(&self, address: IpAddr, was_refused: bool) {
        self.drain.lock().saw_balancer(address, was_refused, Instant::now());
    }

    /// The kubelet never calls from localhost, but a client in the pod may send its `User-Agent`.
    pub fn saw_kubelet(&self, address: IpAddr) {
        if address != Ipv4Addr::LOCALHOST && address != Ipv6Addr::LOCALHOST {
            *self.kubelet.lock() = Some(address);
        }
    }

    pub fn status(&self) -> DrainStatus {
        self.drain.lock().status(Instant::now())
    }

    pub fn is_a_hook_waiting(&self) -> bool {
        self.drain.lock().is_a_hook_waiting()
    }

    /// Returns when the drain is over or called off.
    pub async fn wait(&self) {
        let _holder = self.holders.subscribe();
        self.until(|stage| matches!(stage.step, Step::Serving | Step::Over)).await;
    }

    /// [`Self::wait`] for a container's preStop hook. On a deletion the sidecar's own hook starts
    /// the drain, and it may come second, so this first waits a little for it.
    pub async fn hold_hook(&self, is_kubelet: bool) {
        let (_holder, _hook) = (self.holders.subscribe(), WaitingHook(self));
        self.change(|drain| {
            drain.hook_came(Instant::now());
            None
        });
        let patience = match is_kubelet {
            true => patience::on_this_node().min(self.settings().timeout).max(patience::USUAL),
            false => patience::USUAL,
        };
        _ = tokio::time::timeout(patience, self.until(|stage| stage.is_terminating)).await;
        self.wait().await;
    }

    /// Lets every held request go, and returns once they have been answered.
    pub async fn release_all(&self) {
        self.stage.send_replace(Stage { step: Step::Over, is_terminating: true });
        self.holders.closed().await;
    }

    /// Whether the drain fails a readiness probe.
    pub(in crate::sidecar) fn refuses(&self, is_balancer: bool) -> bool {
        let drain = self.drain.lock();
        let stays_ready =
            !is_balancer && drain.settings.ready_while_terminating && drain.is_only_terminating();
        drain.step() != Step::Serving && !stays_ready
    }

    pub(in crate::sidecar) fn is_ordered(&self) -> bool {
        self.drain.lock().is_ordered()
    }

    pub(in crate::sidecar) fn reconfigure(&self, settings: Settings) {
        self.drain.lock().settings = settings;
    }

    pub(super) fn settings(&self) -> Settings {
        self.drain.lock().settings.clone()
    }

    async fn until(&self, wanted: impl Fn(&Stage) -> bool) {
        _ = self.stage.subscribe().wait_for(wanted).await;
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Drain) -> Option<Transition>) {
        let stage =
            |drain: &Drain| Stage { step: drain.step(), is_terminating: drain.is_terminating() };
        let mut drain = self.drain.lock();
        let (before, transition, after) = (stage(&drain), change(&mut drain), stage(&drain));
        // With hostIPC the next pod on this node has the same /dev/shm, so leave nothing there.
        let is_deleted = drain.has(&Cause::Hook) && drain.is_a_hook_waiting();
        drop(drain);
        if is_deleted {
            self.forget_order();
        }
        if before != after {
            self.stage.send_replace(after);
        }
        transition.into_iter().for_each(|transition| self.announce(transition));
    }

    fn announce(&self, transition: Transition) {
        let (is_warning, reason, message) = match transition {
            Transition::Began(cause) => (false, "Draining", format!("draining because of {cause}")),
            Transition::Resumed => (false, "Resumed", "no longer draining".into()),
            Transition::MovedOnEarly(waiting_for) => {
                let what = waiting_for.join("; ");
                let message = format!(
                    "half of the drain's timeout has passed, so its next step begins without waiting for {what}"
                );
                (true, "DrainMovedOn", message)
            }
            Transition::Notified(Ok(())) => {
                (false, "Notified", "notify told the app to stop".into())
            }
            Transition::Notified(Err(why)) => {
                (true, "NotifyFailed", format!("notify failed, and the drain goes on{DETAIL}{why}"))
            }
            Transition::Completed(took) => {
                self.completed.add_one();
                (false, "Drained", format!("the drain is over after {}", text::duration(took)))
            }
            Transition::TimedOut(waiting_for) => {
                self.timed_out.add_one();
                let what = waiting_for.join("; ");
                (
                    true,
                    "DrainTimedOut",
                    format!("the drain hit its timeout while waiting for {what}"),
                )
            }
        };
        if !self.announcements.lock().allow(Instant::now()) {
            return;
        }
        if is_warning {
            warn!("{message}")
        } else {
            info!("{message}")
        }
        let public = message.split(DETAIL).next().unwrap_or_default();
        self.events.post(Event::new(is_warning, reason, public));
    }
}
