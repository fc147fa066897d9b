//! Measures how far apart the requests of a drain come, so that a gap between two sparse requests
//! is not taken for the end of the traffic. Pure.

use std::time::{Duration, Instant};

use super::traffic::Activity;

/// The traffic has stopped after a silence of this many average gaps. Of requests that arrive at
/// random, about one in 3,000 follows a longer gap.
const GAPS_OF_SILENCE: u32 = 8;
/// The longest silence that is waited for. One stray request, such as a scrape of the app's metrics,
/// looks like sparse traffic too, and must not hold the pod for long.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// The kernel gives a request's age, so its time differs a little from one reading to the next.
const SAME_REQUEST: Duration = Duration::from_millis(50);

/// The requests that have come since a drain began. Each reading counts for one at most.
pub(super) struct RequestRate {
    began: Instant,
    latest: Instant,
    count: u32,
}

impl RequestRate {
    pub(super) fn since(began: Instant) -> Self {
        Self { began, latest: began, count: 0 }
    }

    /// Counts the latest traffic of a reading, if it is new and cannot be the kubelet's probe.
    pub(super) fn record(&mut self, activity: &Activity) {
        if let Some((time, _)) = activity.latest_traffic(|_| true)
            && time > self.latest + SAME_REQUEST
            && Some(time) != activity.from_the_node
        {
            self.latest = time;
            self.count = self.count.saturating_add(1);
        }
    }

    /// How long a silence must last to show that these requests have stopped. Zero if none came.
    pub(super) fn needed_silence(&self) -> Duration {
        let average_gap = (self.latest - self.began).checked_div(self.count).unwrap_or_default();
        average_gap.saturating_mul(GAPS_OF_SILENCE).min(LONGEST_SILENCE)
    }
}
