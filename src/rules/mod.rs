//! The rule language. It takes what one fetch returned, and gives a verdict for each of a check's
//! lists. Pure.
//!
//! Start at [`RuleSet`], which holds a check's lists. `evaluate` works out whether one [`Rule`] is
//! true, `explain` puts that into words, and `verdict` has the results.

mod change;
pub(crate) mod comparison;
mod evaluate;
mod explain;
pub(crate) mod json;
pub(crate) mod metric;
mod metric_text;
pub(crate) mod observation;
pub(crate) mod pattern;
mod probe;
mod rule;
mod set;
pub(crate) mod time;
pub(crate) mod truth;
pub(crate) mod value;
pub(crate) mod verdict;
pub(crate) mod work;

pub(crate) use change::LastValues;
pub(crate) use explain::Explanation;
pub(crate) use rule::{Rule, Subject, Test, ValueTest};
pub(crate) use set::{List, ListName, Lists, RuleSet};
