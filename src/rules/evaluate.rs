//! Works out one rule's truth, and keeps the value that decided it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::time::{SystemTime, UNIX_EPOCH};

use super::comparison::Comparison;
use super::json::{Document, Reach};
use super::metric::{Malformed, is_metrics_page};
use super::observation::{Observation, Text};
use super::rule::{Rule, Subject, Test, ValueTest};
use super::truth::{Doubt, Truth};
use super::value::{Value, ValueKind};
use crate::support::text::VALUE_WIDTH;

const NOT_METRICS: Doubt = Doubt::unreadable("a body that is not Prometheus metrics");

/// Decodes and parses the body at most once, and only if a rule asks.
pub struct Evaluator<'a, 'o> {
    pub(super) observation: &'o Observation,
    text: &'a OnceCell<Result<Text<'o>, Doubt>>,
    json: OnceCell<Result<Document<'a>, Doubt>>,
    is_metrics_page: OnceCell<bool>,
    reach: &'a Reach,
    now: SystemTime,
}

pub struct Finding<'a> {
    pub truth: Truth,
    pub seen: Seen<'a>,
}

pub enum Seen<'a> {
    Value(Value<'a>),
    Status(u16),
    Modified(SystemTime),
    Nothing,
    Note(&'static str),
    Count { passing: u64, unknown: u64 },
    Parts(Vec<Finding<'a>>),
}

impl<'a, 'o: 'a> Evaluator<'a, 'o> {
    pub fn new(
        observation: &'o Observation,
        text: &'a OnceCell<Result<Text<'o>, Doubt>>,
        reach: &'a Reach,
        now: SystemTime,
    ) -> Self {
        let (json, is_metrics_page) = (OnceCell::new(), OnceCell::new());
        Self { observation, text, json, is_metrics_page, reach, now }
    }

    pub fn judge(&self, rule: &Rule) -> Finding<'a> {
        let parts = |rules: &[Rule], combine: fn(Vec<Truth>) -> Truth| {
            let parts: Vec<_> = rules.iter().map(|rule| self.judge(rule)).collect();
            Finding {
                truth: combine(parts.iter().map(|part| part.truth).collect()),
                seen: Seen::Parts(parts),
            }
        };
        let mut finding = match &rule.test {
            Test::Any(rules) => parts(rules, Truth::any),
            Test::All(rules) => parts(rules, Truth::all),
            Test::Status { accepted, negated } => {
                let status = self.observation.status.unwrap_or_default();
                let found = accepted.iter().any(|range| range.contains(&status));
                Finding { truth: (found != *negated).into(), seen: Seen::Status(status) }
            }
            Test::Values(test) => match &test.count {
                Some(wanted) => self.count(test, wanted),
                None => self.every_value(test),
            }
            .unwrap_or_else(|doubt| Finding { truth: doubt.truth, seen: Seen::Note(doubt.seen) }),
        };
        if rule.unknown_passes && finding.truth.is_unknown() {
            finding.truth = Truth::True;
        }
        finding
    }

    fn every_value(&self, test: &ValueTest) -> Result<Finding<'a>, Doubt> {
        let mut worst: Option<Finding> = None;
        self.compare_each(test, |truth, seen| {
            let truth = truth.negated_if(test.negated);
            if worst.as_ref().is_none_or(|worst| truth < worst.truth) {
                worst = Some(Finding { truth, seen: seen() });
            }
        })?;
        if worst.is_none() {
            self.require_format(&test.subject)?;
        }
        Ok(worst.unwrap_or(Finding { truth: Truth::Unknown, seen: self.nothing() }))
    }

    fn count(&self, test: &ValueTest, wanted: &RangeInclusive<u64>) -> Result<Finding<'a>, Doubt> {
        self.require_format(&test.subject)?;
        let (mut passing, mut unknown, mut doubt) = (0, 0, Truth::Unknown);
        self.compare_each(test, |truth, _| match truth {
            Truth::True => passing += 1,
            Truth::False => {}
            _ => (unknown, doubt) = (unknown + 1, doubt.max(truth)),
        })?;
        let most = passing + unknown;
        let truth = if wanted.contains(&passing) && wanted.contains(&most) {
            Truth::True
        } else if most < *wanted.start() || passing > *wanted.end() {
            Truth::False
        } else {
            doubt
        };
        let seen = match (&test.subject, &self.observation.body) {
            (Subject::File, None) => self.nothing(),
            (Subject::File, Some(_)) if test.comparisons.is_empty() => Seen::Note("a file"),
            _ => Seen::Count { passing, unknown },
        };
        Ok(Finding { truth: truth.negated_if(test.negated), seen })
    }

    /// A missing sample proves nothing unless the whole page is metrics.
    fn require_format(&self, subject: &Subject) -> Result<(), Doubt> {
        let Subject::Metric(_) = subject else {
            return Ok(());
        };
        let page = self.text()?;
        // An app may have no metrics yet, but a proxy's error page is often empty too.
        let is_empty_error = self.observation.has_error_status() && page.trim_ascii().is_empty();
        let is_metrics =
            self.is_metrics_page.get_or_init(|| !is_empty_error && is_metrics_page(page));
        is_metrics.then_some(()).ok_or(NOT_METRICS)
    }

    /// Gives `visit` each value's truth, and a closure that copies the value for a reason to show.
    fn compare_each(
        &self,
        test: &ValueTest,
        mut visit: impl FnMut(Truth, &dyn Fn() -> Seen<'a>),
    ) -> Result<(), Doubt> {
        let holds = |value: &Value| {
            Truth::all(test.comparisons.iter().map(|comparison| comparison.holds(value, self.now)))
        };
        let mut compare = |value: Value<'a>| match (&test.extract, value.as_text()) {
            (None, _) => visit(holds(&value), &|| self.keep(&value)),
            (Some(_), None) => visit(Truth::Unknown, &|| self.keep(&value)),
            (Some(pattern), Some(text)) => pattern.extract(text, |part| {
                let truth = holds(&Value::new(ValueKind::Text, part));
                visit(truth, &|| self.copy(ValueKind::Text, part));
            }),
        };
        match &test.subject {
            Subject::Reply if self.text()?.starts_with('"') => {
                let document = self.json.get_or_init(|| self.parse_json());
                compare(document.as_ref().map_err(|doubt| *doubt)?.root());
            }
            Subject::Body | Subject::Reply if test.extract.is_none() => compare(self.body()?),
            Subject::Body if self.is_missing_file() => {}
            Subject::Body | Subject::Reply => compare(Value::new(ValueKind::Text, self.text()?)),
            Subject::File if self.is_missing_file() => {}
            Subject::File => {
                let (truth, by_content) = self.compare_file(&test.comparisons)?;
                let modified = self.observation.modified.unwrap_or(UNIX_EPOCH);
                visit(truth, &|| by_content.clone().map_or(Seen::Modified(modified), Seen::Value));
            }
            Subject::Header(name) => {
                for value in self.observation.headers.get_all(name) {
                    compare(Value::new(ValueKind::Text, String::from_utf8_lossy(value.as_bytes())));
                }
            }
            Subject::Json(path) => {
                let document = self.json.get_or_init(|| self.parse_json());
                path.select(document.as_ref().map_err(|doubt| *doubt)?)?.for_each(compare);
            }
            Subject::Metric(selector) => selector
                .select(self.text()?, |value| compare(Value::new(ValueKind::Number, value)))
                .map_err(|Malformed| NOT_METRICS)?,
        }
        Ok(())
    }

    fn parse_json(&self) -> Result<Document<'a>, Doubt> {
        match self.text()? {
            // The kubelet writes an empty file for an annotation that is absent.
            "" if self.observation.modified.is_some() => Err(Doubt::unknown("an empty file")),
            text => Document::parse(text, self.reach, self.observation.claim.budget()),
        }
    }

    /// Also returns the content, if that decided and not the modification time.
    fn compare_file(&self, all: &[Comparison]) -> Result<(Truth, Option<Value<'a>>), Doubt> {
        let mut worst = (Truth::True, None);
        for comparison in all {
            let (truth, content) = if let Comparison::NewerThan(_) = comparison {
                let modified = self.observation.modified.unwrap_or(UNIX_EPOCH);
                (comparison.holds_at(modified, self.now), None)
            } else {
                let content = self.body()?;
                (comparison.holds(&content, self.now), Some(content))
            };
            if truth <= worst.0 {
                worst = (truth, content);
            }
        }
        Ok(worst)
    }

    fn keep(&self, value: &Value<'a>) -> Seen<'a> {
        match &value.text {
            Cow::Borrowed(_) => Seen::Value(value.clone()),
            Cow::Owned(text) => self.copy(value.kind, text),
        }
    }

    /// Copies only as much as a reason shows, or each rule of an `any` would hold a whole body.
    fn copy(&self, kind: ValueKind, text: &str) -> Seen<'a> {
        Seen::Value(match text.len() > 4 * VALUE_WIDTH {
            true => Value::new(kind, self.observation.secrets.hide(text, VALUE_WIDTH)),
            false => Value::new(kind, text.to_owned()),
        })
    }

    fn text(&self) -> Result<&'a str, Doubt> {
        let decoded = self.text.get_or_init(|| self.observation.text());
        decoded.as_ref().map(|decoded| &*decoded.text).map_err(|doubt| *doubt)
    }

    pub(super) fn body(&self) -> Result<Value<'a>, Doubt> {
        Ok(Value::new(ValueKind::Text, self.text()?.trim()))
    }

    fn nothing(&self) -> Seen<'a> {
        if self.is_missing_file() { Seen::Note("no such file") } else { Seen::Nothing }
    }

    fn is_missing_file(&self) -> bool {
        self.observation.body.is_none() && self.observation.fault.is_none()
    }
}
