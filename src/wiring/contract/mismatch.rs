//! A contradiction between a config and the pod that it is meant for.

use std::fmt;

/// Why a config does not fit a pod. `inject` prints it as one line, and lint prints each part.
pub(crate) struct Mismatch {
    pub cause: String,
    /// What the user can change. `None` if the cause makes that plain.
    pub fix: Option<String>,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.fix {
            Some(fix) => write!(f, "{}; {fix}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}
