//! Process-wide counts of things that were given up on, for `/metrics`.

use std::sync::atomic::{AtomicU64, Ordering};

pub static DROPPED_EVENTS: Counter = Counter::new();
pub static DROPPED_LOG_LINES: Counter = Counter::new();
pub static EVICTED_CONNECTIONS: Counter = Counter::new();

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add_one(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
