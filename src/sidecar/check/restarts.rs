//! Notices that the app has restarted, in a container whose startup probe does not say so.

use std::time::{Duration, Instant};

use crate::config::Check;
use crate::net::diagnostics;

/// A look costs as much as a probe, and the kubelet replaces no container this quickly.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// The sockets that listened on a check's port when it was last asked.
pub struct Listeners {
    port: u16,
    known: Vec<u64>,
    looked: Option<Instant>,
}

impl Listeners {
    /// `None` for a check that keeps no pass, or calls no port in the pod.
    pub fn of(check: &Check) -> Option<Self> {
        let port = check.source.needs().address.as_ref()?.port;
        let is_watched = check.keeps_a_pass() && check.source.is_inside_pod();
        let known = || diagnostics::listeners(port).unwrap_or_default();
        is_watched.then(|| Self { port, known: known(), looked: None })
    }

    /// Whether only new sockets listen now. Where the kernel does not tell, they never do.
    pub fn are_replaced(&mut self, now: Instant) -> bool {
        if self.looked.is_some_and(|looked| now < looked + BETWEEN_LOOKS) {
            return false;
        }
        self.looked = Some(now);
        if matches!(diagnostics::loopback_listener(self.port), Ok(Some(id)) if self.known.contains(&id))
        {
            return false;
        }
        let found = diagnostics::listeners(self.port).unwrap_or_default();
        if found.is_empty() {
            return false;
        }
        let before = std::mem::replace(&mut self.known, found);
        !before.iter().any(|id| self.known.contains(id))
    }
}
