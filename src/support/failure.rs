//! Why a fetch gave no answer to judge, and what that says about the app. Pure.

#[derive(Clone, Debug, thiserror::Error)]
#[error("{kind}{}{detail}", if detail.is_empty() { "" } else { ": " }, kind = kind.summary())]
pub struct FetchError {
    pub kind: FetchErrorKind,
    /// May quote a library or the app, so the fetcher hides secrets in it.
    pub detail: String,
}

pub type Fetched<T> = Result<T, FetchError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FetchErrorKind {
    Refused,
    Connect,
    Timeout,
    Closed,
    NotServing,
    /// A timeout, from a server that still shows a sign of life, such as on its `alivePath`.
    Slow,
    /// A database answers with an error.
    Declined,
    Lookup,
    Tls,
    Protocol,
    TooLarge,
    Encoding,
    File,
    /// The sidecar itself ran out of time, memory or descriptors.
    Exhausted,
}

/// What a failed fetch shows about the app. Only `Down` may restart it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    Down,
    Alive,
    CannotTell,
}

impl FetchErrorKind {
    pub const ALL: [Self; 14] = [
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

    pub fn because(self, detail: impl ToString) -> FetchError {
        FetchError { kind: self, detail: detail.to_string() }
    }

    /// The `kind` label in metrics.
    pub fn label(self) -> &'static str {
        self.facts().0
    }

    pub fn summary(self) -> &'static str {
        self.facts().1
    }

    pub fn evidence(self) -> Evidence {
        self.facts().2
    }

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

impl FetchError {
    /// With `advice` after the detail.
    pub fn advising(self, advice: &str) -> Self {
        let separator = if self.detail.is_empty() || advice.is_empty() { "" } else { "; " };
        self.kind.because(format!("{}{separator}{advice}", self.detail))
    }
}
