//! The ways in which a fetch can fail, and what each says about the app. Pure.

use std::fmt;

/// Why a fetch gave no answer that rules could judge.
#[derive(Clone, Debug)]
pub struct FetchError {
    pub kind: FetchErrorKind,
    /// What went wrong, in words. It may quote a library or the app, so the fetcher hides secrets
    /// in it.
    pub detail: String,
}

/// The result of a fetch, or of any step of one.
pub(crate) type Fetched<T> = Result<T, FetchError>;

/// The kinds of failed fetch. The kind alone decides whether liveness fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FetchErrorKind {
    /// Nothing listens on the server's port or socket.
    Refused,
    /// The connection failed for another reason, such as an unreachable host.
    Connect,
    /// The server had not begun to answer by the deadline.
    Timeout,
    /// The server hung up without sending anything.
    Closed,
    /// A gRPC health service says that it is not serving.
    NotServing,
    /// The server gave no answer, but still shows a sign of life, such as on its `alivePath`.
    Slow,
    /// A database or a gRPC server answers with an error, or is too busy to take the request.
    Declined,
    /// The server's name could not be resolved.
    Lookup,
    /// The TLS settings are unusable, or the handshake failed.
    Tls,
    /// The answer is cut short, or breaks the rules of its protocol.
    Protocol,
    /// The answer is over `maxBody`, or over another stated limit.
    TooLarge,
    /// The body is compressed in a way that cannot be undone.
    Encoding,
    /// A file that the source needs cannot be read.
    File,
    /// The sidecar itself ran out of time, memory or descriptors.
    Exhausted,
}

/// What a failed fetch shows about the app. Only `Down` may restart it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The app is dead or hung.
    Down,
    /// The app is running, though it gave no usable answer.
    Alive,
    /// The failure says nothing about the app.
    CannotTell,
}

impl FetchErrorKind {
    /// Every kind, so that metrics can have a series for each.
    pub(crate) const ALL: [Self; 14] = [
        Self::Refused,
        Self::Connect,
        Self::Timeout,
        Self::Closed,
        Self::NotServing,
        Self::Slow,
        Self::Declined,
        Self::Lookup,
        Self::Tls,
        Self::Protocol,
        Self::TooLarge,
        Self::Encoding,
        Self::File,
        Self::Exhausted,
    ];

    /// Makes an error of this kind. `detail` may be empty.
    pub fn because(self, detail: impl ToString) -> FetchError {
        FetchError { kind: self, detail: detail.to_string() }
    }

    /// The `kind` label in metrics.
    pub(crate) fn label(self) -> &'static str {
        self.facts().0
    }

    /// The words that open the error's message.
    pub(crate) fn summary(self) -> &'static str {
        self.facts().1
    }

    /// What a failure of this kind shows about the app.
    pub(crate) fn evidence(self) -> Evidence {
        self.facts().2
    }

    /// The label, the summary and the evidence of each kind, in one table.
    fn facts(self) -> (&'static str, &'static str, Evidence) {
        use Evidence::{Alive, CannotTell, Down};
        match self {
            Self::Refused => ("refused", "connection refused", Down),
            Self::Connect => ("connect", "cannot connect", Down),
            Self::Timeout => ("timeout", "timed out", Down),
            Self::Closed => ("closed", "closed with no answer", Down),
            Self::NotServing => ("not_serving", "not serving", Down),
            Self::Slow => ("slow", "timed out, though the server is alive", Alive),
            Self::Declined => ("declined", "the server answers with an error", Alive),
            Self::Lookup => ("lookup", "cannot find the server's address", CannotTell),
            Self::Tls => ("tls", "TLS failed", CannotTell),
            Self::Protocol => ("protocol", "broken answer", CannotTell),
            Self::TooLarge => ("too_large", "answer too large", CannotTell),
            Self::Encoding => ("encoding", "cannot decode the body", CannotTell),
            Self::File => ("file", "cannot read a file", CannotTell),
            Self::Exhausted => ("exhausted", "the sidecar is at a limit", CannotTell),
        }
    }
}

impl fmt::Display for FetchError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.detail.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.kind.summary(), self.detail)
    }
}

impl std::error::Error for FetchError {}

impl FetchError {
    /// Returns the error with `advice` appended to its detail.
    pub(crate) fn advising(self, advice: &str) -> Self {
        let separator = if self.detail.is_empty() || advice.is_empty() { "" } else { "; " };
        self.kind.because(format!("{}{separator}{advice}", self.detail))
    }
}
