//! A limit on the work of judging, for a config's own `tests`.
//!
//! A live answer is judged on a worker thread, under its check's `timeout`. Tests run while a
//! config is loaded, and must give the same result on a fast machine as on a throttled one. So
//! their work is counted in steps and not timed. A step is about one byte read by one part of a
//! rule.

use std::cell::Cell;

use super::truth::Doubt;

const OUT_OF_STEPS: Doubt = Doubt::cannot_tell("more work than a config's tests may take");

/// How many more steps judging may take. Each piece of work is paid for before it begins, at its
/// worst case, because a regex search cannot be stopped midway.
pub(crate) struct WorkLimit(Cell<Remaining>);

#[derive(Clone, Copy, PartialEq)]
enum Remaining {
    Unlimited,
    Steps(usize),
    /// Some work has been refused, so all later work is refused too.
    Exceeded,
}

impl WorkLimit {
    pub(crate) fn unlimited() -> Self {
        Self(Cell::new(Remaining::Unlimited))
    }

    pub(crate) fn of(steps: usize) -> Self {
        Self(Cell::new(Remaining::Steps(steps)))
    }

    /// Pays for `steps` of work, or fails if that work must not be done.
    #[inline]
    pub(crate) fn spend(&self, steps: usize) -> Result<(), Doubt> {
        match self.0.get() {
            Remaining::Unlimited => Ok(()),
            Remaining::Steps(left) if steps <= left => {
                self.0.set(Remaining::Steps(left - steps));
                Ok(())
            }
            Remaining::Steps(_) | Remaining::Exceeded => {
                self.0.set(Remaining::Exceeded);
                Err(OUT_OF_STEPS)
            }
        }
    }

    /// Whether any work has been refused. The verdicts that it was for then mean nothing.
    pub(crate) fn is_exceeded(&self) -> bool {
        self.0.get() == Remaining::Exceeded
    }
}
