//! One rule, in the form in which it is evaluated.

use std::ops::RangeInclusive;

use http::HeaderName;

use super::comparison::Comparison;
use super::json::JsonPath;
use super::metric::MetricSelector;
use super::pattern::Pattern;

/// One rule of a list. Each `not` has already been pushed down to the leaves, so none remains.
pub(crate) struct Rule {
    /// The rule in words, safe to print.
    pub label: String,
    pub test: Test,
    /// Whether the rule has `unknown: pass`.
    pub unknown_passes: bool,
}

/// What a rule tests.
pub(crate) enum Test {
    /// Values from the answer pass some comparisons.
    Values(ValueTest),
    /// The HTTP status is in one of these ranges or, if `negated`, in none.
    Status { accepted: Vec<RangeInclusive<u16>>, negated: bool },
    /// At least one of these rules is true.
    Any(Vec<Rule>),
    /// Each of these rules is true.
    All(Vec<Rule>),
}

/// A rule that selects values from an answer and compares them.
pub(crate) struct ValueTest {
    pub subject: Subject,
    /// The rule's `regex`. Its matches in the subject's values are compared in their place.
    pub extract: Option<Pattern>,
    /// A value passes if all of these hold.
    pub comparisons: Vec<Comparison>,
    /// If the rule has `changed`, its number among the check's rules that have it.
    pub changed: Option<usize>,
    /// How many values must pass. With `None`, there must be some, and all must pass.
    pub count: Option<RangeInclusive<u64>>,
    /// Whether the rule is under a `not`.
    pub negated: bool,
}

/// The part of an answer from which a rule takes its values.
pub(crate) enum Subject {
    /// The whole body, as one value.
    Body,
    /// The JSON that a source makes of a reply. If that is one string, its text without quotes.
    Reply,
    /// A file with no subject: `newerThan` reads its modification time, the rest its content.
    File,
    Json(JsonPath),
    Header(HeaderName),
    Metric(Box<MetricSelector>),
}

impl Rule {
    /// The tests of values in this rule, at any depth.
    pub(crate) fn value_tests(&self) -> Vec<&ValueTest> {
        match &self.test {
            Test::Values(test) => vec![test],
            Test::Any(rules) | Test::All(rules) => {
                rules.iter().flat_map(Self::value_tests).collect()
            }
            Test::Status { .. } => Vec::new(),
        }
    }

    /// Whether `changed` is anywhere in this rule.
    pub(crate) fn has_changed(&self) -> bool {
        self.value_tests().iter().any(|test| test.changed.is_some())
    }
}

impl ValueTest {
    /// Whether the test needs the body. If no rule does, the fetch can skip it.
    pub(super) fn reads_body(&self) -> bool {
        match self.subject {
            Subject::Header(_) => false,
            Subject::File => {
                self.changed.is_some()
                    || self.comparisons.iter().any(|it| !matches!(it, Comparison::NewerThan(_)))
            }
            Subject::Body | Subject::Reply | Subject::Json(_) | Subject::Metric(_) => true,
        }
    }
}
