//! Notices that the app has restarted, from a new listening socket on its port. This covers
//! containers whose startup probe does not call the sidecar.

use std::time::{Duration, Instant};

use crate::config::Check;
use crate::net::diagnostics;
use crate::rules::verdict::Probe;

/// The least time between two looks at the sockets. A look costs as much as a probe, and the
/// kubelet replaces no container this quickly.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// Watches the sockets that listen on one check's port.
pub(crate) struct RestartWatch {
    port: u16,
    /// The kernel's IDs of the sockets that listened at the last look.
    known: Vec<u64>,
    last_look: Option<Instant>,
}

impl RestartWatch {
    /// Returns `None` if the check calls no port in the pod, or if its verdict never rests on an
    /// earlier fetch, since a restart then leaves it nothing to forget.
    pub(crate) fn of(check: &Check) -> Option<Self> {
        let port = check.source.needs().address.as_ref()?.port;
        let delays_liveness = check.has_list(Probe::Live) && check.has_fail_after();
        let is_watched = (check.keeps_a_pass() || delays_liveness) && check.source.is_inside_pod();
        let known = || diagnostics::listeners(port).unwrap_or_default();
        is_watched.then(|| Self { port, known: known(), last_look: None })
    }

    /// Whether every socket that listens now is new since the last look. It is always false where
    /// the kernel has no socket diagnostics.
    pub(crate) fn has_new_listener(&mut self, now: Instant) -> bool {
        if self.last_look.is_some_and(|last_look| now < last_look + BETWEEN_LOOKS) {
            return false;
        }
        self.last_look = Some(now);
        // Looking up one socket is cheap, and usually finds one that is known.
        if let Ok(Some(id)) = diagnostics::loopback_listener(self.port)
            && self.known.contains(&id)
        {
            return false;
        }
        let found = diagnostics::listeners(self.port).unwrap_or_default();
        if found.is_empty() {
            return false;
        }
        let all_are_new = !found.iter().any(|id| self.known.contains(id));
        self.known = found;
        all_are_new
    }
}
