//! Finds samples in the Prometheus text format.

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::pattern::{Flags, Pattern, Patterns};
use super::truth::Doubt;
use super::value::Number;
use super::work::WorkLimit;
use crate::support::memory_budget::{Claim, MemoryBudget};

/// What a rule saw if a line is not a sample, a comment or blank.
pub const NOT_METRICS: Doubt = Doubt::unreadable("a body that is not Prometheus metrics");

/// `name{label="value", other=~"regex"}`.
pub struct MetricSelector {
    name: Finder<'static>,
    matchers: Vec<Matcher>,
}

struct Matcher {
    label: String,
    wanted: Wanted,
    negated: bool,
}

enum Wanted {
    Text(String),
    Pattern(Pattern),
}

impl MetricSelector {
    pub fn parse(text: &str, patterns: &mut Patterns) -> Result<Self, String> {
        let mut labels = Vec::new();
        let (name, _) = series(text.trim(), |label| labels.push(label))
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

    /// Calls `visit` with each matching sample's value. Only lines that hold the name are read.
    pub fn select<'a>(
        &self,
        page: &'a str,
        budget: &MemoryBudget,
        work: &WorkLimit,
        mut visit: impl FnMut(&'a str) -> Result<(), Doubt>,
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
            let (name, value) = sample(line, keep_if_wanted).ok_or(NOT_METRICS)?;
            if name.as_bytes() == self.name.needle()
                && self.accepts(&label_values, &mut claim, work)?
            {
                visit(value)?;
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

/// Whether the whole page is metrics. Without that, a missing sample proves nothing.
pub fn is_metrics_page(page: &str) -> bool {
    page.lines()
        .map(str::trim_ascii)
        .all(|line| line.is_empty() || line.starts_with('#') || sample(line, drop).is_some())
}

struct Label<'a> {
    name: &'a str,
    operator: &'a str,
    value: &'a str,
}

/// The name and value of `series value [timestamp] [# exemplar]`.
fn sample<'a>(line: &'a str, label: impl FnMut(Label<'a>)) -> Option<(&'a str, &'a str)> {
    let (name, rest) = series(line, label)?;
    let mut words = rest.split_ascii_whitespace().take_while(|word| *word != "#");
    let value = words.next()?;
    let is_number = |word| Number::parse(word).is_some();
    let well_formed =
        is_number(value) && words.next().is_none_or(is_number) && words.next().is_none();
    well_formed.then_some((name, value))
}

/// The name in `name`, `name{labels}` or `{"name", labels}`, and the text after it.
fn series<'a>(text: &'a str, mut label: impl FnMut(Label<'a>)) -> Option<(&'a str, &'a str)> {
    let (mut name, mut rest) = identifier(text);
    if let Some(inside) = rest.trim_ascii_start().strip_prefix('{') {
        rest = inside.trim_ascii_start();
        while !rest.starts_with('}') {
            let (key, after) = quoted(rest).unwrap_or_else(|| identifier(rest));
            rest = after.trim_ascii_start();
            match ["=~", "!~", "!=", "="].into_iter().find(|op| rest.starts_with(op)) {
                Some(operator) if !key.is_empty() => {
                    let (value, after) = quoted(rest[operator.len()..].trim_ascii_start())?;
                    label(Label { name: key, operator, value });
                    rest = after.trim_ascii_start();
                }
                None if name.is_empty() && !key.is_empty() => name = key,
                _ => return None,
            }
            if !rest.starts_with('}') {
                rest = rest.strip_prefix(',')?.trim_ascii_start();
            }
        }
        rest = &rest[1..];
    }
    (!name.is_empty()).then_some((name, rest))
}

fn identifier(text: &str) -> (&str, &str) {
    let ends = |byte: u8| !byte.is_ascii_alphanumeric() && byte != b'_' && byte != b':';
    text.split_at(text.bytes().position(ends).unwrap_or(text.len()))
}

/// The still escaped content of a leading `"string"`, and the text after it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut escaped = false;
    let end = inside.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut unescaped = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == '\\' && matches!(next, 'n' | '"' | '\\'));
        unescaped.push(match escaped {
            Some('n') => '\n',
            Some(itself) => itself,
            None => c,
        });
    }
    unescaped.into()
}
