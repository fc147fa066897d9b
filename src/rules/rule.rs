//! One rule, in the form in which it is evaluated.

use std::ops::RangeInclusive;

use http::HeaderName;

use super::comparison::Comparison;
use super::json::JsonPath;
use super::metric::MetricSelector;
use super::pattern::Pattern;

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

impl ValueTest {
    pub(super) fn reads_body(&self) -> bool {
        match self.subject {
            Subject::Header(_) => false,
            Subject::File => {
                self.comparisons.iter().any(|it| !matches!(it, Comparison::NewerThan(_)))
            }
            Subject::Body | Subject::Reply | Subject::Json(_) | Subject::Metric(_) => true,
        }
    }
}
