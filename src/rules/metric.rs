//! The `metric` subject: selects samples from a page of Prometheus metrics.

use memchr::memmem::Finder;

pub(crate) use super::metric_text::is_metrics_page;
use super::metric_text::{Label, Sample, parse_sample, parse_series, unescape};
use super::pattern::{Flags, Pattern, Patterns};
use super::truth::Doubt;
use super::work::WorkLimit;
use crate::support::memory_budget::{Claim, MemoryBudget};

/// What a rule saw if a line is not a sample, a comment or blank.
pub(crate) const NOT_METRICS: Doubt = Doubt::unreadable("a body that is not Prometheus metrics");

/// A selector as PromQL writes it: `name{label="value", other=~"regex"}`.
pub(crate) struct MetricSelector {
    /// Searches the page for the metric's name.
    name: Finder<'static>,
    matchers: Vec<Matcher>,
}

/// A condition on one label. `negated` is for `!=` and `!~`.
struct Matcher {
    label: String,
    wanted: Wanted,
    negated: bool,
}

/// What a label's value must be: equal to this text, or wholly matched by this regex.
enum Wanted {
    Text(String),
    Pattern(Pattern),
}

impl MetricSelector {
    /// Parses a selector, and compiles its regexes with `patterns`.
    pub(crate) fn parse(text: &str, patterns: &mut Patterns) -> Result<Self, String> {
        let mut labels = Vec::new();
        let (name, _) = parse_series(text.trim(), |label| labels.push(label))
            .filter(|(_, rest)| rest.is_empty())
            .ok_or(r#"bad metric selector: write name or name{label="value"}"#)?;
        let matchers = labels.into_iter().map(|label| {
            let value = unescape(label.value);
            let wanted = if label.operator.ends_with('~') {
                Wanted::Pattern(patterns.compile(&format!("^(?s:{value})$"), Flags::default())?)
            } else {
                Wanted::Text(value.into_owned())
            };
            Ok(Matcher {
                label: label.name.into(),
                wanted,
                negated: label.operator.starts_with('!'),
            })
        });
        Ok(Self {
            name: Finder::new(name).into_owned(),
            matchers: matchers.collect::<Result<_, String>>()?,
        })
    }

    /// Calls `visit` with each matching sample's name and labels, as written, and with its value.
    /// Only lines that hold the name are read.
    pub(crate) fn select<'a>(
        &self,
        page: &'a str,
        budget: &MemoryBudget,
        work: &WorkLimit,
        mut visit: impl FnMut(&str, &'a str) -> Result<(), Doubt>,
    ) -> Result<(), Doubt> {
        work.spend(page.len().saturating_mul(1 + self.matchers.len()))?;
        let bytes = page.as_bytes();
        let mut claim = budget.empty_claim();
        // The value of each matcher's label in the current line. A line may have millions of
        // labels, so the others are not kept.
        let mut label_values = vec![None; self.matchers.len()];
        let mut end = 0;
        while let Some(found) = self.name.find(&bytes[end..]).map(|at| end + at) {
            let start = memchr::memrchr(b'\n', &bytes[..found]).map_or(0, |at| at + 1);
            end = memchr::memchr(b'\n', &bytes[found..]).map_or(bytes.len(), |at| found + at);
            let line = page[start..end].trim_ascii();
            if !line.starts_with('{') && !line.as_bytes().starts_with(self.name.needle()) {
                continue;
            }
            label_values.fill(None);
            let keep_if_wanted = |label: Label<'a>| {
                for (matcher, kept) in self.matchers.iter().zip(&mut label_values) {
                    if kept.is_none() && matcher.label == label.name {
                        *kept = Some(label.value);
                    }
                }
            };
            let Sample { name, series, value } =
                parse_sample(line, keep_if_wanted).ok_or(NOT_METRICS)?;
            if name.as_bytes() == self.name.needle()
                && self.accepts(&label_values, &mut claim, work)?
            {
                visit(series, value)?;
            }
        }
        Ok(())
    }

    /// Whether each matcher accepts its label's value. `claim` grows to cover unescaped copies.
    fn accepts(
        &self,
        label_values: &[Option<&str>],
        claim: &mut Claim,
        work: &WorkLimit,
    ) -> Result<bool, Doubt> {
        for (matcher, escaped) in self.matchers.iter().zip(label_values) {
            // As in PromQL, a missing label is an empty one.
            let escaped = escaped.unwrap_or_default();
            claim.cover(escaped.len())?;
            let value = unescape(escaped);
            let matches = match &matcher.wanted {
                Wanted::Text(text) => value == *text,
                Wanted::Pattern(regex) => {
                    work.spend(regex.steps_to_search(value.len()))?;
                    regex.is_match(&*value)
                }
            };
            if matches == matcher.negated {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
