//! The status and headers of an HTTP answer, held within the memory budget. Pure.

use http::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER, TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::memory_budget::{Claim, MemoryBudget};

/// The memory that a header takes besides its text: its place in the map, and in the copy of the
/// map that is made while a large body is judged.
const HEADER_OVERHEAD: usize = 400;
/// How much memory is spent on headers that nothing reads, so that `probeshim check` can show them.
pub(crate) const KEPT_FOR_DISPLAY: usize = 16 << 10;
/// The gRPC headers that probeshim itself acts on.
const NEEDED_GRPC_HEADERS: [&str; 2] = ["grpc-status", "grpc-message"];
/// The HTTP headers that probeshim itself acts on.
const NEEDED_HTTP_HEADERS: [HeaderName; 6] =
    [CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER, TRANSFER_ENCODING];

/// How much of an answer's head to keep, and where its memory is counted.
#[derive(Clone, Copy)]
pub(crate) struct HeadLimits<'a> {
    pub budget: &'a MemoryBudget,
    /// Whether a rule looks at headers. If none does, most of a huge head is dropped as it
    /// arrives, so that it cannot use up the budget.
    pub keeps_all_headers: bool,
}

/// The part of an HTTP answer that comes before the body.
pub(crate) struct Head {
    pub status: u16,
    pub headers: HeaderMap,
    /// The headers' share of the memory budget.
    pub claim: Claim,
    /// The memory that `headers` takes.
    size: usize,
    keeps_all_headers: bool,
}

impl Head {
    /// A head that has no headers yet.
    pub(crate) fn new(status: u16, limits: HeadLimits) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            claim: limits.budget.empty_claim(),
            size: 0,
            keeps_all_headers: limits.keeps_all_headers,
        }
    }

    /// Whether a header of this name is kept however large the head is.
    pub(crate) fn needs(&self, name: &HeaderName) -> bool {
        self.keeps_all_headers
            || NEEDED_HTTP_HEADERS.contains(name)
            || NEEDED_GRPC_HEADERS.contains(&name.as_str())
    }

    /// Adds a header, unless nothing needs it and the head is large already.
    pub(crate) fn add(&mut self, name: HeaderName, value: HeaderValue) -> Fetched<()> {
        let size = self.size + name.as_str().len() + value.len() + HEADER_OVERHEAD;
        if size <= KEPT_FOR_DISPLAY || self.needs(&name) {
            self.claim.cover(size)?;
            self.size = size;
            let added = self.headers.try_append(name, value);
            added.map_err(|_| FetchErrorKind::TooLarge.because("too many headers"))?;
        }
        Ok(())
    }
}

/// The items of a header whose value is a comma-separated list.
pub(crate) fn list_items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
    values.flat_map(|value| value.split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}
