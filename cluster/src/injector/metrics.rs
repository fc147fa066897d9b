//! `/metrics`

use std::time::Duration;

use parking_lot::Mutex;
use probeshim::support::prometheus::{Histogram, MetricsPage};

use super::admission::Outcome;

/// `None` is a request that was no review.
const RESULTS: [(Option<Outcome>, &str); 5] = [
    (Some(Outcome::Wired), "wired"),
    (Some(Outcome::Skipped), "skipped"),
    (Some(Outcome::NotWired), "not_wired"),
    (Some(Outcome::Denied), "denied"),
    (None, "bad_request"),
];
const BUCKETS: [f64; 7] = [0.001, 0.0025, 0.005, 0.025, 0.1, 0.5, 2.5];

#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

struct Counts {
    /// How many requests had each of [`RESULTS`].
    results: [u64; RESULTS.len()],
    durations: Histogram,
    certificate_errors: u64,
}

impl Default for Counts {
    fn default() -> Self {
        let durations = Histogram::new(&BUCKETS);
        Self { results: [0; RESULTS.len()], durations, certificate_errors: 0 }
    }
}

impl Metrics {
    pub fn count(&self, outcome: Option<Outcome>, took: Duration) {
        let mut counts = self.0.lock();
        for (count, (result, _)) in counts.results.iter_mut().zip(RESULTS) {
            *count += u64::from(result == outcome);
        }
        counts.durations.record(took);
    }

    pub fn count_certificate_error(&self) {
        self.0.lock().certificate_errors += 1;
    }

    pub fn render(&self) -> String {
        let counts = self.0.lock();
        let mut page = MetricsPage::new("probeshim_injector_");
        page.counter("admissions_total", "Requests, by what became of the pod.");
        for ((_, result), count) in RESULTS.iter().zip(counts.results) {
            page.sample(&[("result", result)], count);
        }
        page.histogram("admission_duration_seconds", "The time to answer.")
            .distribution(&[], &counts.durations);
        page.counter("certificate_errors_total", "Failed tries to renew the certificate.")
            .sample(&[], counts.certificate_errors);
        page.finish()
    }
}
