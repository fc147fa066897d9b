//! The rule language: an observation in, verdicts out. Pure.

pub mod comparison;
mod evaluate;
mod explain;
pub mod json;
pub mod metric;
pub mod observation;
pub mod pattern;
mod set;
pub mod time;
pub mod truth;
pub mod value;
pub mod verdict;

use std::ops::RangeInclusive;

use http::HeaderName;

use comparison::Comparison;
pub use explain::Explanation;
use json::JsonPath;
use metric::MetricSelector;
use pattern::Pattern;
pub use set::{List, Lists, RuleSet};

/// A rule with every `not` already pushed down to its leaves.
pub struct Rule {
    /// The rule in words, safe to print.
    pub label: String,
    pub test: Test,
    pub unknown_passes: bool,
}

pub enum Test {
    Values(ValueTest),
    Status { accepted: Vec<RangeInclusive<u16>>, negated: bool },
    Any(Vec<Rule>),
    All(Vec<Rule>),
}

pub struct ValueTest {
    pub subject: Subject,
    /// `regex`: picks the values out of the subject's.
    pub extract: Option<Pattern>,
    pub comparisons: Vec<Comparison>,
    pub count: Option<RangeInclusive<u64>>,
    pub negated: bool,
}

pub enum Subject {
    Body,
    /// The JSON that a source makes of a reply. If that is one string, its text without quotes.
    Reply,
    /// A file with no subject: `newerThan` reads its modification time, the rest its content.
    File,
    Json(JsonPath),
    Header(HeaderName),
    Metric(Box<MetricSelector>),
}
