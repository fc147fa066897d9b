//! The error with which wiring refuses its input.

use crate::support::text::one_line;

/// The most characters that one line of a refusal has.
const LONGEST_LINE: usize = 1500;

/// Why manifests cannot be read or wired, and what to do about it. It is safe to print.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    message: String,
    /// Whether the config does not load, as against not fitting the pod.
    pub is_of_config: bool,
    /// Whether nothing is wrong, and the pod just gives the sidecar nothing to check or to drain.
    pub is_harmless: bool,
}

pub(super) type Result<T> = std::result::Result<T, Refusal>;

impl Refusal {
    /// Makes a refusal of one line. The message may hold any text from the input.
    pub(super) fn new(message: impl AsRef<str>) -> Self {
        Self::lines(&one_line(message.as_ref(), LONGEST_LINE))
    }

    /// Makes a refusal from lines that are safe to print already.
    pub(super) fn lines(message: &str) -> Self {
        Self { message: message.into(), is_of_config: false, is_harmless: false }
    }

    /// Adds warnings that are safe to print already. A refusal with a warning is not harmless.
    pub(super) fn followed_by(mut self, lines: &[String]) -> Self {
        self.is_harmless &= lines.is_empty();
        self.message.extend(lines.iter().map(|line| format!("\n{line}")));
        self
    }

    /// Marks the refusal as that of a pod which has no use for the sidecar.
    pub(super) fn harmless(self) -> Self {
        Self { is_harmless: true, ..self }
    }

    /// Marks the refusal as that of a config that does not load.
    pub(super) fn of_config(self) -> Self {
        Self { is_of_config: true, ..self }
    }
}
