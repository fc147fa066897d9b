//! A rate limit that allows a burst. Pure.

use std::time::{Duration, Instant};

/// Allows `burst` actions at once, and one more for each `every` that passes.
pub(crate) struct Throttle {
    burst: u32,
    every: Duration,
    /// When the whole burst will be available again. Each action moves it on by `every`.
    rested_at: Option<Instant>,
}

impl Throttle {
    pub(crate) const fn new(burst: u32, every: Duration) -> Self {
        Self { burst, every, rested_at: None }
    }

    /// Whether an action may happen at `now`. If so, it is counted.
    pub(crate) fn allow(&mut self, now: Instant) -> bool {
        let rested_at = self.rested_at.map_or(now, |at| at.max(now)) + self.every;
        let allowed = rested_at <= now + self.every * self.burst;
        if allowed {
            self.rested_at = Some(rested_at);
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_the_steady_rate() {
        let start = Instant::now();
        let mut throttle = Throttle::new(3, Duration::from_secs(10));
        let allowed: Vec<u64> =
            (0..35).filter(|s| throttle.allow(start + Duration::from_secs(*s))).collect();
        assert_eq!(allowed, [0, 1, 2, 10, 20, 30]);
    }
}
