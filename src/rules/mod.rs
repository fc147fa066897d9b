//! The rule language. It takes what one fetch returned, and gives a verdict for each of a check's
//! lists. Pure.
//!
//! Start at [`RuleSet`], which holds a check's lists. `evaluate` works out whether one [`Rule`] is
//! true, `explain` puts that into words, and `verdict` has the results.

pub mod comparison;
mod evaluate;
mod explain;
pub mod json;
pub mod metric;
mod metric_text;
pub mod observation;
pub mod pattern;
mod probe;
mod rule;
mod set;
pub mod time;
pub mod truth;
pub mod value;
pub mod verdict;
pub mod work;

pub use explain::Explanation;
pub use rule::{Rule, Subject, Test, ValueTest};
pub use set::{List, ListName, Lists, RuleSet};
