//! The logic of rules: true, false, and three kinds of doubt.

use crate::support::memory_budget::OverBudget;

/// A rule's result. The order makes `all` the minimum of its parts, and `any` the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Truth {
    False,
    /// The value is absent, or does not fit the comparison.
    Unknown,
    /// Unknown, because the answer is not in the subject's format, as with an error page.
    Unreadable,
    /// probeshim is at one of its own limits, so the rule may well be true.
    CannotTell,
    True,
}

impl Truth {
    /// True if each of `truths` is, false if one is false, and otherwise in doubt.
    pub(crate) fn all(truths: impl IntoIterator<Item = Self>) -> Self {
        Self::fold(truths, Self::True, Self::min, Self::False)
    }

    /// True if one of `truths` is, false if each is false, and otherwise in doubt.
    pub(crate) fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        Self::fold(truths, Self::False, Self::max, Self::True)
    }

    /// Swaps true and false if `negated`. A doubt stays what it is.
    pub(crate) fn negated_if(self, negated: bool) -> Self {
        match self {
            Self::False if negated => Self::True,
            Self::True if negated => Self::False,
            unchanged => unchanged,
        }
    }

    /// Whether `unknown: pass` applies. It does not to [`Self::CannotTell`].
    pub(crate) fn is_unknown(self) -> bool {
        matches!(self, Self::Unknown | Self::Unreadable)
    }

    /// The word that operators see.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::False => "false",
            Self::Unknown | Self::Unreadable => "unknown",
            Self::CannotTell => "not judged",
            Self::True => "true",
        }
    }

    /// Combines `truths` into `result`. It stops at `decisive`, since later ones may be costly to
    /// work out.
    fn fold(
        truths: impl IntoIterator<Item = Self>,
        mut result: Self,
        combine: fn(Self, Self) -> Self,
        decisive: Self,
    ) -> Self {
        for truth in truths {
            result = combine(result, truth);
            if result == decisive {
                break;
            }
        }
        result
    }
}

/// Why a rule could not look at its values, and the result that it has for that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Doubt {
    pub truth: Truth,
    /// A description that reads well after "saw", such as "a body that is not JSON".
    pub seen: &'static str,
}

impl Doubt {
    pub(crate) const fn unknown(seen: &'static str) -> Self {
        Self { truth: Truth::Unknown, seen }
    }

    pub(crate) const fn unreadable(seen: &'static str) -> Self {
        Self { truth: Truth::Unreadable, seen }
    }

    pub(crate) const fn cannot_tell(seen: &'static str) -> Self {
        Self { truth: Truth::CannotTell, seen }
    }
}

impl From<OverBudget> for Doubt {
    fn from(_: OverBudget) -> Self {
        Self::cannot_tell(OverBudget::WHY)
    }
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

impl From<Option<bool>> for Truth {
    fn from(value: Option<bool>) -> Self {
        value.map_or(Self::Unknown, Self::from)
    }
}
