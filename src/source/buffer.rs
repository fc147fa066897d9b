//! Holds an answer as it arrives, within `maxBody` and the memory that all checks share.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};
use crate::support::memory_budget::{Claim, MemoryBudget};
use crate::support::{memory, text};

/// How much a full buffer grows by, at the least, before the next read.
const LEAST_READ: usize = 4096;

/// Bytes from a server, which are counted in the memory budget and refused past a limit.
pub(crate) struct Buffer {
    /// Whoever appends to these directly must call [`Self::reserve`] before, or
    /// [`Self::check_size`] after.
    pub bytes: Vec<u8>,
    /// The bytes' share of the memory budget. It does not shrink when they are cleared.
    claim: Claim,
    limit: usize,
    /// If set, the bytes go there when the buffer is dropped before the answer is whole.
    pub(super) partial_body: Option<PartialBody>,
}

/// Receives what had arrived of an answer whose fetch failed.
pub(super) type PartialBody = Arc<Mutex<Vec<u8>>>;

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(partial_body) = self.partial_body.as_ref().filter(|_| !self.bytes.is_empty()) {
            *partial_body.lock() = std::mem::take(&mut self.bytes);
        }
    }
}

impl Buffer {
    pub(crate) fn new(limit: usize, budget: &MemoryBudget) -> Self {
        Self { bytes: Vec::new(), claim: budget.empty_claim(), limit, partial_body: None }
    }

    /// Prepares for an answer of `length` bytes. One that is too long is refused before it is read,
    /// unless its start is wanted.
    pub(crate) fn expect_length(&mut self, length: u64) -> Fetched<()> {
        if self.partial_body.is_none() {
            self.reserve(length)?;
            memory::prefault(self.bytes.spare_capacity_mut());
        }
        Ok(())
    }

    /// Makes space for `more` bytes, or refuses them before they are read.
    pub(crate) fn reserve(&mut self, more: u64) -> Fetched<()> {
        let total = usize::try_from(more).unwrap_or(usize::MAX).saturating_add(self.bytes.len());
        self.claim_up_to(total)?;
        self.bytes.reserve(total - self.bytes.len());
        Ok(())
    }

    /// The bytes, with capacity for a read to append to them. Call [`Self::check_size`] after it.
    pub(crate) fn with_spare_capacity(&mut self) -> &mut Vec<u8> {
        if self.bytes.len() == self.bytes.capacity() {
            self.bytes.reserve(LEAST_READ);
        }
        &mut self.bytes
    }

    /// Counts the bytes that were appended directly, and fails if they are too many.
    pub(crate) fn check_size(&mut self) -> Fetched<()> {
        self.claim_up_to(self.bytes.len())
    }

    /// Appends `data`, unless that would pass a limit.
    pub(crate) fn push(&mut self, data: &[u8]) -> Fetched<()> {
        self.reserve(data.len() as u64)?;
        self.bytes.extend_from_slice(data);
        Ok(())
    }

    /// Returns `rest` with these bytes as its body.
    pub(crate) fn into_body_of(mut self, rest: Observation) -> Observation {
        self.claim.absorb(rest.claim);
        let body = Some(std::mem::take(&mut self.bytes));
        Observation { body, claim: std::mem::take(&mut self.claim), ..rest }
    }

    /// An answer that has these bytes as its body, and nothing else.
    pub(crate) fn into_observation(self) -> Observation {
        self.into_body_of(Observation::default())
    }

    /// Checks `size` against the limit, and claims that much of the memory budget.
    fn claim_up_to(&mut self, size: usize) -> Fetched<()> {
        if size > self.limit {
            let limit = text::size(self.limit);
            return Err(FetchErrorKind::TooLarge.because(format!("over maxBody, which is {limit}")));
        }
        Ok(self.claim.cover(size)?)
    }
}

impl Write for Buffer {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.push(data).map(|()| data.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Takes the buffer's own error out of a failed write into it. Any other error is given back.
pub(crate) fn fetch_error_in(error: io::Error) -> Result<FetchError, io::Error> {
    error.downcast()
}
