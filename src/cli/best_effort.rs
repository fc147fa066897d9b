//! `--best-effort`, for a verb that runs as a hook. Compose neither stops nor starts an app whose
//! hook fails, and an image may have no shell to hide the failure.

use super::{VerbResult, output};

#[derive(clap::Args)]
pub(super) struct BestEffort {
    /// Exit with 0 even on a failure, so that a failed hook does not block the app's start or stop
    #[arg(long)]
    best_effort: bool,
}

impl BestEffort {
    /// Turns the verb's error into a warning, if the flag was given.
    pub(super) fn apply(self, result: VerbResult) -> VerbResult {
        match result {
            Err(error) if self.best_effort => {
                output::warning(&error.to_string());
                Ok(true)
            }
            result => result,
        }
    }
}
