//! Runs one check's blocking work off the serving thread, one job at a time.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::threads;

/// A line of jobs for the thread pool. A job waits for the one before it, so work that is stuck
/// holds only one thread, however often it is retried.
#[derive(Clone, Default)]
pub(crate) struct Worker(Arc<Mutex<()>>);

impl Worker {
    /// Runs `job` once the previous one has ended. If the caller gives up, a job that has started
    /// still runs to its end.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Fetched<T> + Send + 'static,
    ) -> Fetched<T> {
        let turn = self.0.clone().lock_owned().await;
        let job = move || {
            let result = job();
            drop(turn);
            result
        };
        threads::run(job).await.map_err(|error| FetchErrorKind::Exhausted.because(error))?
    }

    /// Whether a job is still running, though its caller may have given up on it.
    pub(crate) fn is_busy(&self) -> bool {
        self.0.try_lock().is_err()
    }
}
