//! Whether each of a check's lists passes, and the reasons that operators read. Pure.

use std::fmt;

use super::change::LastValues;
pub(crate) use super::probe::PerProbe;
pub use super::probe::Probe;
use crate::support::failure::{Evidence, FetchError};

/// The words that open a reason if the trouble is probeshim's own, and not the app's.
const CANNOT_TELL: &str = "cannot tell";

/// The result of one list on one fetch.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    /// Liveness passes, since probeshim cannot tell how the app is.
    Inconclusive(Reason),
    Fail(Reason),
}

impl Verdict {
    /// Whether the probe is answered with 200. An inconclusive one is.
    pub fn passes(&self) -> bool {
        !matches!(self, Self::Fail(_))
    }

    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Pass => None,
            Self::Inconclusive(reason) | Self::Fail(reason) => Some(reason),
        }
    }
}

/// Why a list fails. Both parts are safe to print.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    /// The rule or the kind of failed fetch. Holds nothing that the app sent.
    pub cause: String,
    /// What the app sent. Left out of Events and metrics.
    pub seen: String,
    is_doubt: bool,
}

impl Reason {
    /// A reason that says something about the app.
    pub(crate) fn new(cause: impl Into<String>, seen: impl Into<String>) -> Self {
        Self { cause: cause.into(), seen: seen.into(), is_doubt: false }
    }

    /// A reason that says nothing about the app, because `what` could not be fetched or judged.
    pub(crate) fn cannot_tell(what: &str, seen: impl Into<String>) -> Self {
        Self { cause: format!("{CANNOT_TELL}: {what}"), seen: seen.into(), is_doubt: true }
    }

    pub(crate) fn of_failed_fetch(error: &FetchError) -> Self {
        let summary = error.kind.summary();
        match error.kind.evidence() {
            Evidence::CannotTell => Self::cannot_tell(summary, &error.detail),
            Evidence::Down | Evidence::Alive => {
                Self::new(format!("fetch failed: {summary}"), &error.detail)
            }
        }
    }

    /// Whether the trouble is probeshim's own, and not the app's.
    pub(crate) fn is_doubt(&self) -> bool {
        self.is_doubt
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.cause)?;
        if !self.seen.is_empty() {
            write!(f, ": {}", self.seen)?;
        }
        Ok(())
    }
}

/// What one fetch says about each of a check's lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdicts {
    /// `None` where the check has no such list.
    pub lists: PerProbe<Option<Verdict>>,
    /// Whether `drainWhen` passes. `None` leaves it as it was.
    pub draining: Option<bool>,
    /// `None` if the check has no `idleWhen`.
    pub idle: Option<Verdict>,
    /// What the `changed` rules are to compare the next fetch with.
    pub(crate) last_values: LastValues,
}

impl Verdicts {
    /// What the probe's path would answer after this fetch alone.
    pub fn passes(&self, probe: Probe) -> bool {
        let drained = probe == Probe::Ready && self.draining == Some(true);
        !drained && self.lists[probe].as_ref().is_none_or(Verdict::passes)
    }
}
