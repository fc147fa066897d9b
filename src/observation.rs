//! What a fetch yields: all that sources and rules share. Pure.

use std::borrow::Cow;
use std::time::SystemTime;

use encoding_rs::{Encoding, UTF_8};
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use crate::text::Secrets;

/// One complete answer from a source.
#[derive(Clone, Default)]
pub struct Observation {
    /// For HTTP sources.
    pub status: Option<u16>,
    pub headers: HeaderMap,
    /// `None` for a file that does not exist.
    pub body: Option<Vec<u8>>,
    /// For files.
    pub modified: Option<SystemTime>,
    /// Credentials that were read from files for this fetch.
    pub secrets: Secrets,
}

impl Observation {
    pub fn of_body(body: Vec<u8>) -> Self {
        Self { body: Some(body), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.body.as_ref().map_or(0, Vec::len)
    }

    /// The body, decoded by its BOM or declared charset. Valid UTF-8 is not copied.
    pub fn text(&self) -> Result<Cow<'_, str>, &'static str> {
        let body = self.body.as_deref().ok_or("no such file")?;
        let Some(label) = self.charset() else {
            return Ok(UTF_8.decode(body).0);
        };
        if let Some(encoding) = Encoding::for_label_no_replacement(label) {
            return Ok(encoding.decode(body).0);
        }
        // Apps declare such things as `utf8mb4`. Real UTF-32 or EBCDIC must not pass a `not`.
        match UTF_8.decode(body) {
            (text, _, false) if !text.contains('\0') => Ok(text),
            _ => Err("a body in an unsupported charset"),
        }
    }

    /// MIME parsers refuse a whole header over one sloppy parameter, and apps send those.
    fn charset(&self) -> Option<&[u8]> {
        let parameters =
            self.headers.get(CONTENT_TYPE)?.as_bytes().split(|byte| b";,".contains(byte));
        parameters.skip(1).find_map(|parameter| {
            let mut words =
                parameter.split(|byte| b"=\"' \t".contains(byte)).filter(|word| !word.is_empty());
            words.next().filter(|name| name.eq_ignore_ascii_case(b"charset")).and(words.next())
        })
    }
}

/// Why there is no complete answer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{kind}{}{detail}", if detail.is_empty() { "" } else { ": " }, kind = kind.summary())]
pub struct FetchError {
    pub kind: FetchErrorKind,
    /// May quote a library or the app, so it goes through [`Secrets::show`] before display.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FetchErrorKind {
    Refused,
    Connect,
    Timeout,
    /// A timeout, from a server that still shows a sign of life, such as on its `alivePath`.
    Slow,
    Tls,
    Protocol,
    TooLarge,
    Encoding,
    File,
    NotServing,
}

impl FetchErrorKind {
    pub const ALL: [Self; 10] = [
        Self::Refused,
        Self::Connect,
        Self::Timeout,
        Self::Slow,
        Self::Tls,
        Self::Protocol,
        Self::TooLarge,
        Self::Encoding,
        Self::File,
        Self::NotServing,
    ];

    pub fn because(self, detail: impl ToString) -> FetchError {
        FetchError { kind: self, detail: detail.to_string() }
    }

    /// The `kind` label in metrics.
    pub fn label(self) -> &'static str {
        self.words().0
    }

    pub fn summary(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Refused => ("refused", "connection refused"),
            Self::Connect => ("connect", "cannot connect"),
            Self::Timeout => ("timeout", "timed out"),
            Self::Slow => ("slow", "timed out, though the server is alive"),
            Self::Tls => ("tls", "TLS failed"),
            Self::Protocol => ("protocol", "broken answer"),
            Self::TooLarge => ("too_large", "answer too large"),
            Self::Encoding => ("encoding", "cannot decode the body"),
            Self::File => ("file", "cannot read a file"),
            Self::NotServing => ("not_serving", "not serving"),
        }
    }
}
