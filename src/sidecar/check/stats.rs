//! Counts one check's fetches, for the metrics and the admin page. Pure.

use std::collections::VecDeque;
use std::time::SystemTime;

use super::inspect::Inspection;
use crate::rules::verdict::Reason;
use crate::sidecar::status::{Fetch, Time};
use crate::support::failure::FetchErrorKind;
use crate::support::prometheus::Histogram;

/// The upper bounds of the duration buckets, in seconds.
const BUCKETS: [f64; 8] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 5.0];
/// How many fetches are kept one by one.
const MAX_RECENT: usize = 60;

/// The statistics of one check's fetches since the sidecar started.
#[derive(Clone)]
pub(crate) struct Stats {
    pub durations: Histogram,
    /// How many fetches failed in each way, in the order of [`FetchErrorKind::ALL`].
    pub failures: [u64; FetchErrorKind::ALL.len()],
    /// How many fetches left probeshim unable to judge the `ready`, `live` or `startup` rules.
    pub inconclusive: u64,
    /// The latest fetches, oldest first.
    pub recent: VecDeque<Fetch>,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            durations: Histogram::new(&BUCKETS),
            failures: [0; FetchErrorKind::ALL.len()],
            inconclusive: 0,
            recent: VecDeque::new(),
        }
    }
}

impl Stats {
    pub(crate) fn record(&mut self, inspection: &Inspection, now: SystemTime) {
        self.durations.record(inspection.took);
        if let Some(kind) = inspection.failure
            && let Some(count) = self.failures.get_mut(kind as usize)
        {
            *count += 1;
        }
        let verdicts = inspection.verdicts.lists.present();
        if verdicts.filter_map(|(_, verdict)| verdict.reason()).any(Reason::is_doubt) {
            self.inconclusive += 1;
        }
        if self.recent.len() == MAX_RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(Fetch {
            at: Time(now),
            seconds: inspection.took.as_secs_f64(),
            answered: inspection.failure.is_none(),
        });
    }
}
