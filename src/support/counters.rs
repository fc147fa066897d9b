//! Process-wide counters of what the sidecar had to drop, which `/metrics` reports.

use std::sync::atomic::{AtomicU64, Ordering};

/// Kubernetes Events that could not be queued or posted.
pub(crate) static DROPPED_EVENTS: Counter = Counter::new();
/// Log lines that stdout was too slow to take.
pub(crate) static DROPPED_LOG_LINES: Counter = Counter::new();
/// Connections that were closed to make way for newer ones.
pub(crate) static EVICTED_CONNECTIONS: Counter = Counter::new();

/// A count that only goes up, and that any thread may add to.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub(crate) fn add_one(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
