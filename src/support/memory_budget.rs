//! The memory that all checks share for answers, so that the container's limit is never reached.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::failure::{FetchError, FetchErrorKind};

/// The default has no limit.
#[derive(Clone, Default)]
pub(crate) struct MemoryBudget(Option<Arc<Counts>>);

struct Counts {
    size: AtomicUsize,
    taken: AtomicUsize,
}

/// A share of the budget, given back on drop.
#[derive(Default)]
pub struct Claim {
    budget: MemoryBudget,
    bytes: usize,
}

pub struct OverBudget;

impl OverBudget {
    pub(crate) const WHY: &str = "more than the memory for answers can hold; raise maxBody";
}

impl From<OverBudget> for FetchError {
    fn from(_: OverBudget) -> Self {
        FetchErrorKind::Exhausted.because(OverBudget::WHY)
    }
}

impl MemoryBudget {
    pub(crate) fn of(size: usize) -> Self {
        Self(Some(Arc::new(Counts { size: size.into(), taken: 0.into() })))
    }

    pub(crate) fn resize(&self, size: usize) {
        self.0.iter().for_each(|counts| counts.size.store(size, Relaxed));
    }

    pub(crate) fn empty_claim(&self) -> Claim {
        Claim { budget: self.clone(), bytes: 0 }
    }
}

impl Claim {
    pub(crate) fn budget(&self) -> &MemoryBudget {
        &self.budget
    }

    /// Grows or shrinks the claim. It never waits, since those who hold a claim may want more too.
    pub(crate) fn set(&mut self, bytes: usize) -> Result<(), OverBudget> {
        if let Some(counts) = self.budget.0.as_ref().filter(|_| bytes != self.bytes) {
            let fits = |taken: &usize| bytes < self.bytes || *taken <= counts.size.load(Relaxed);
            let change = |taken: usize| (taken - self.bytes).checked_add(bytes).filter(fits);
            counts.taken.fetch_update(Relaxed, Relaxed, change).map_err(|_| OverBudget)?;
            self.bytes = bytes;
        }
        Ok(())
    }

    /// Takes over `other`, which must be a claim on the same budget or an empty one.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    /// Grows the claim in steps, for callers that ask after each small addition.
    pub(crate) fn cover(&mut self, bytes: usize) -> Result<(), OverBudget> {
        const STEP: usize = 16 << 10;
        if bytes <= self.bytes + STEP { Ok(()) } else { self.set(bytes) }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        _ = self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_share_the_budget_and_give_it_back() {
        let budget = MemoryBudget::of(100);
        let (mut first, mut second) = (budget.empty_claim(), budget.empty_claim());
        assert!(first.set(60).is_ok() && second.set(41).is_err() && second.set(40).is_ok());
        budget.resize(50);
        assert!(first.set(59).is_ok() && second.set(41).is_err());
        drop(first);
        assert!(second.set(50).is_ok());
    }
}
