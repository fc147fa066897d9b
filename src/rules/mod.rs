//! The rule language: an observation in, verdicts out. Pure.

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
