//! Runs blocking work off the serving thread.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::threads;

/// Runs one job at a time, so a stuck job holds one thread however often it is retried.
#[derive(Clone, Default)]
pub struct Worker(Arc<Mutex<()>>);

impl Worker {
    pub async fn run<T: Send + 'static>(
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
    pub fn is_busy(&self) -> bool {
        self.0.try_lock().is_err()
    }
}
