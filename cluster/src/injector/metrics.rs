//! The injector's metrics, and the page that `/metrics` serves.

use std::time::Duration;

use parking_lot::Mutex;
use probeshim::api::service::{Histogram, MetricsPage};

use super::decision::Outcome;

/// Each outcome with its label. `None` is a request that was no AdmissionReview.
const RESULTS: [(Option<Outcome>, &str); 5] = [
    (Some(Outcome::Wired), "wired"),
    (Some(Outcome::Skipped), "skipped"),
    (Some(Outcome::NotWired), "not_wired"),
    (Some(Outcome::Denied), "denied"),
    (None, "bad_request"),
];
/// The upper bounds of the histogram of answer times, in seconds.
const BUCKETS: [f64; 7] = [0.001, 0.0025, 0.005, 0.025, 0.1, 0.5, 2.5];

/// The counters, which every task shares.
#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

struct Counts {
    /// How many requests had each of [`RESULTS`].
    results: [u64; RESULTS.len()],
    durations: Histogram,
    certificate_errors: u64,
    worker_restarts: u64,
    refused_edits: u64,
}

impl Default for Counts {
    fn default() -> Self {
        let durations = Histogram::new(&BUCKETS);
        Self {
            results: [0; RESULTS.len()],
            durations,
            certificate_errors: 0,
            worker_restarts: 0,
            refused_edits: 0,
        }
    }
}

impl Metrics {
    /// Counts an answered request. `outcome` is `None` if it was no AdmissionReview.
    pub fn count(&self, outcome: Option<Outcome>, took: Duration) {
        let mut counts = self.0.lock();
        for (count, (result, _)) in counts.results.iter_mut().zip(RESULTS) {
            if result == outcome {
                *count += 1;
            }
        }
        counts.durations.record(took);
    }

    pub fn count_refused_edit(&self) {
        self.0.lock().refused_edits += 1;
    }

    pub fn count_worker_restart(&self) {
        self.0.lock().worker_restarts += 1;
    }

    pub fn count_certificate_error(&self) {
        self.0.lock().certificate_errors += 1;
    }

    /// The page, in Prometheus's text format.
    pub fn render(&self) -> String {
        let counts = self.0.lock();
        let mut page = MetricsPage::new("probeshim_injector_");
        page.counter("admissions_total", "Requests, by what became of the pod.");
        for ((_, result), count) in RESULTS.iter().zip(counts.results) {
            page.sample(&[("result", result)], count);
        }
        page.histogram("admission_duration_seconds", "The time to answer.")
            .distribution(&[], &counts.durations);
        page.counter("refused_edits_total", "Edits that were refused for a bad annotation.")
            .sample(&[], counts.refused_edits);
        page.counter("certificate_errors_total", "Failed tries to renew the certificate.")
            .sample(&[], counts.certificate_errors);
        page.counter("worker_restarts_total", "Workers that were killed at a limit, or that died.")
            .sample(&[], counts.worker_restarts);
        page.finish()
    }
}
