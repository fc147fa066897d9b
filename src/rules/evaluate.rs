//! Works out whether one rule is true of an answer, and keeps the value that decided it.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{SystemTime, UNIX_EPOCH};

use super::change::{Change, LastValues, Values};
use super::comparison::Comparison;
use super::json::{Document, PathMatcher};
use super::metric::{NOT_METRICS, is_metrics_page};
use super::observation::{Observation, Text};
use super::rule::{Rule, Subject, Test, ValueTest};
use super::truth::{Doubt, Truth};
use super::value::{Value, ValueKind};
use super::work::WorkLimit;
use crate::support::text::VALUE_WIDTH;

/// The steps that a rule costs before it has read anything.
const RULE_STEPS: usize = 20;

/// Judges rules on one answer. It decodes and parses the body at most once, and only if a rule
/// asks.
pub(crate) struct Evaluator<'a, 'o> {
    pub(super) observation: &'o Observation,
    /// The decoded body. The caller owns the cell, so that `json` can borrow from it.
    text: &'a OnceCell<Result<Text<'o>, Doubt>>,
    json: OnceCell<Result<Document<'a>, Doubt>>,
    is_metrics_page: OnceCell<bool>,
    /// The JSONPaths of all the check's rules, which decide what is indexed.
    paths: &'a PathMatcher,
    /// What the `changed` rules saw before this answer.
    pub(super) last_values: &'a LastValues,
    /// What they see in this answer, by each rule's number.
    values: RefCell<BTreeMap<usize, Result<Values<Seen<'a>>, Doubt>>>,
    work: &'a WorkLimit,
    now: SystemTime,
}

/// A rule's result, and what it saw.
#[derive(Clone)]
pub(crate) struct Finding<'a> {
    pub truth: Truth,
    pub seen: Seen<'a>,
}

/// What decided a rule's result, for the reason that an operator reads.
#[derive(Clone)]
pub(crate) enum Seen<'a> {
    Value(Value<'a>),
    Status(u16),
    /// A file's modification time.
    Modified(SystemTime),
    /// The subject selected no value.
    Nothing,
    /// A fixed description, such as "a body that is not JSON".
    Note(&'static str),
    /// How many values passed, and how many were unknown.
    Count {
        passing: u64,
        unknown: u64,
    },
    /// The values of a `changed` rule: the first, and how many more there are.
    Compared {
        first: Box<Seen<'a>>,
        others: u64,
        change: Change,
    },
    /// The findings of the rules in an `any` or an `all`.
    Parts(Vec<Finding<'a>>),
}

impl<'a, 'o: 'a> Evaluator<'a, 'o> {
    pub(crate) fn new(
        observation: &'o Observation,
        text: &'a OnceCell<Result<Text<'o>, Doubt>>,
        paths: &'a PathMatcher,
        last_values: &'a LastValues,
        work: &'a WorkLimit,
        now: SystemTime,
    ) -> Self {
        Self {
            observation,
            text,
            json: OnceCell::new(),
            is_metrics_page: OnceCell::new(),
            paths,
            last_values,
            values: RefCell::default(),
            work,
            now,
        }
    }

    /// Works out whether `rule` is true of the observation.
    pub(crate) fn judge(&self, rule: &Rule) -> Finding<'a> {
        let mut finding = self
            .run_test(&rule.test)
            .unwrap_or_else(|doubt| Finding { truth: doubt.truth, seen: Seen::Note(doubt.seen) });
        if rule.unknown_passes && finding.truth.is_unknown() {
            finding.truth = Truth::True;
        }
        finding
    }

    fn run_test(&self, test: &Test) -> Result<Finding<'a>, Doubt> {
        self.work.spend(RULE_STEPS)?;
        match test {
            Test::Any(rules) | Test::All(rules) => {
                let parts: Vec<_> = rules.iter().map(|rule| self.judge(rule)).collect();
                let truths = parts.iter().map(|part| part.truth);
                let is_any = matches!(test, Test::Any(_));
                let truth = if is_any { Truth::any(truths) } else { Truth::all(truths) };
                Ok(Finding { truth, seen: Seen::Parts(parts) })
            }
            Test::Status { accepted, negated } => {
                self.work.spend(accepted.len())?;
                let status = self.observation.status.unwrap_or_default();
                let is_accepted = accepted.iter().any(|range| range.contains(&status));
                let truth = Truth::from(is_accepted).negated_if(*negated);
                Ok(Finding { truth, seen: Seen::Status(status) })
            }
            Test::Values(test) => match (&test.count, test.changed) {
                (Some(wanted), _) => self.count(test, wanted),
                (None, None) => self.every_value(test),
                (None, Some(number)) if test.comparisons.is_empty() => {
                    self.has_changed(test, number)
                }
                (None, Some(number)) => {
                    let change = self.has_changed(test, number)?;
                    Ok(std::cmp::min_by_key(change, self.every_value(test)?, |it| it.truth))
                }
            },
        }
    }

    /// Judges a rule with no `count`, in which every value must pass. The worst value decides.
    fn every_value(&self, test: &ValueTest) -> Result<Finding<'a>, Doubt> {
        let mut worst: Option<Finding> = None;
        self.compare_each(test, |truth, seen| {
            let truth = truth.negated_if(test.negated);
            if worst.as_ref().is_none_or(|worst| truth < worst.truth) {
                worst = Some(Finding { truth, seen: seen() });
            }
        })?;
        worst.map_or_else(|| self.no_value(&test.subject), Ok)
    }

    /// The result of a rule whose `subject` selects no value.
    fn no_value(&self, subject: &Subject) -> Result<Finding<'a>, Doubt> {
        self.require_format(subject)?;
        Ok(Finding { truth: Truth::Unknown, seen: self.nothing() })
    }

    /// Judges a rule with `count` or `exists`, in which the number of passing values decides.
    fn count(&self, test: &ValueTest, wanted: &RangeInclusive<u64>) -> Result<Finding<'a>, Doubt> {
        self.require_format(&test.subject)?;
        let mut passing = 0;
        let mut unknown = 0;
        let mut doubt = Truth::Unknown;
        self.compare_each(test, |truth, _| match truth {
            Truth::True => passing += 1,
            Truth::False => {}
            Truth::Unknown | Truth::Unreadable | Truth::CannotTell => {
                unknown += 1;
                doubt = doubt.max(truth);
            }
        })?;
        // Each unknown value may or may not pass, so the real count lies from `passing` to `most`.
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

    /// Judges the `changed` of `test`, which is the check's rule of this `number`.
    fn has_changed(&self, test: &ValueTest, number: usize) -> Result<Finding<'a>, Doubt> {
        let Values { digest, count, first } = self.values(test, number)?;
        let Some(first) = first else {
            return self.no_value(&test.subject);
        };
        let change = match self.last_values.get(number) {
            None => Change::FirstSight,
            Some(last) if last == digest => Change::Unchanged,
            Some(_) => Change::Changed,
        };
        let seen = Seen::Compared { first: Box::new(first), others: count - 1, change };
        Ok(Finding { truth: Truth::from(change != Change::Unchanged), seen })
    }

    /// The values of the `changed` rule of this `number`. They are read on the first call.
    pub(super) fn values(
        &self,
        test: &ValueTest,
        number: usize,
    ) -> Result<Values<Seen<'a>>, Doubt> {
        let known = self.values.borrow().get(&number).cloned();
        known.unwrap_or_else(|| {
            let values = self.read_values(test);
            self.values.borrow_mut().insert(number, values.clone());
            values
        })
    }

    fn read_values(&self, test: &ValueTest) -> Result<Values<Seen<'a>>, Doubt> {
        let mut values = Values::new();
        if let (Subject::Metric(selector), None) = (&test.subject, &test.extract) {
            // A page may list its samples in any order, so each is known by its labels.
            let budget = self.observation.claim.budget();
            selector.select(self.text()?, budget, self.work, |series, value| {
                values.add(series, value, || Seen::Value(Value::new(ValueKind::Number, value)));
                Ok(())
            })?;
        } else {
            self.each_value(test, |value, seen| {
                if let Some(value) = value {
                    values.add(values.count, &value.text, seen);
                }
                Ok(())
            })?;
        }
        Ok(values)
    }

    /// Fails if `subject` is a metric and the body is not a page of metrics. A sample that is
    /// missing from an error page proves nothing.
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

    /// Compares each value that `test` selects. `visit` gets the result, and a closure that copies
    /// the value, which it calls only if a reason may have to show that value.
    fn compare_each(
        &self,
        test: &ValueTest,
        mut visit: impl FnMut(Truth, &dyn Fn() -> Seen<'a>),
    ) -> Result<(), Doubt> {
        if let Subject::File = test.subject {
            if !self.is_missing_file() {
                let finding = self.compare_file(&test.comparisons)?;
                visit(finding.truth, &|| finding.seen.clone());
            }
            return Ok(());
        }
        self.each_value(test, |value, seen| {
            let compare = |value| self.compare(value, &test.comparisons);
            visit(value.map_or(Ok(Truth::Unknown), compare)?, seen);
            Ok(())
        })
    }

    /// Calls `visit` with each value of `test`, after its `regex`, and with a closure that copies
    /// the value. The value is `None` if it has no text for the `regex` to search.
    fn each_value(
        &self,
        test: &ValueTest,
        mut visit: impl FnMut(Option<&Value>, &dyn Fn() -> Seen<'a>) -> Result<(), Doubt>,
    ) -> Result<(), Doubt> {
        self.select_each(test, |value| {
            self.work.spend(1 + value.text.len())?;
            match (&test.extract, value.as_text()) {
                (None, _) => visit(Some(&value), &|| self.keep(&value)),
                (Some(_), None) => visit(None, &|| self.keep(&value)),
                (Some(pattern), Some(text)) => pattern.extract(text, self.work, |part| {
                    // The part may be a piece of a secret, which shows only in the text around it.
                    let hidden = || self.observation.secrets.hide_part(text, part, VALUE_WIDTH);
                    let seen = || Seen::Value(Value::new(ValueKind::Text, hidden()));
                    visit(Some(&Value::new(ValueKind::Text, part)), &seen)
                }),
            }
        })
    }

    /// Calls `visit` with each value of the test's subject.
    fn select_each(
        &self,
        test: &ValueTest,
        mut visit: impl FnMut(Value<'a>) -> Result<(), Doubt>,
    ) -> Result<(), Doubt> {
        let budget = self.observation.claim.budget();
        match &test.subject {
            Subject::Reply if self.text()?.starts_with('"') => visit(self.document()?.root()),
            Subject::Body | Subject::Reply | Subject::File if test.extract.is_none() => {
                visit(self.body()?)
            }
            Subject::Body if self.is_missing_file() => Ok(()),
            // A `regex` sees the white space around the body too.
            Subject::Body | Subject::Reply | Subject::File => {
                visit(Value::new(ValueKind::Text, self.text()?))
            }
            Subject::Header(name) => {
                let mut copy = budget.empty_claim();
                for value in self.observation.headers.get_all(name) {
                    // In the copy, each byte that is not UTF-8 becomes a character of three.
                    copy.cover(3 * value.len())?;
                    visit(Value::new(ValueKind::Text, String::from_utf8_lossy(value.as_bytes())))?;
                }
                Ok(())
            }
            Subject::Json(path) => path.select(self.document()?, self.work)?.try_for_each(visit),
            Subject::Metric(selector) => {
                selector.select(self.text()?, budget, self.work, |_, value| {
                    visit(Value::new(ValueKind::Number, value))
                })
            }
        }
    }

    /// Whether all the `comparisons` hold for `value`.
    fn compare(&self, value: &Value, comparisons: &[Comparison]) -> Result<Truth, Doubt> {
        for comparison in comparisons {
            self.work.spend(comparison.steps(value.text.len()))?;
        }
        Ok(Truth::all(comparisons.iter().map(|comparison| comparison.holds(value, self.now))))
    }

    /// The body as JSON. It is parsed on the first call.
    fn document(&self) -> Result<&Document<'a>, Doubt> {
        self.json.get_or_init(|| self.parse_json()).as_ref().map_err(|doubt| *doubt)
    }

    fn parse_json(&self) -> Result<Document<'a>, Doubt> {
        let text = self.text()?;
        // The kubelet writes an empty file for an annotation that is absent.
        if text.is_empty() && self.observation.modified.is_some() {
            return Err(Doubt::unknown("an empty file"));
        }
        self.work.spend(self.paths.steps_to_index(text.len()))?;
        Document::parse(text, self.paths, self.observation.claim.budget())
    }

    /// Compares a file: `newerThan` with its modification time, and the rest with its content.
    /// Returns the worst result.
    fn compare_file(&self, comparisons: &[Comparison]) -> Result<Finding<'a>, Doubt> {
        let modified = self.observation.modified.unwrap_or(UNIX_EPOCH);
        let mut worst = Finding { truth: Truth::True, seen: Seen::Modified(modified) };
        for comparison in comparisons {
            let finding = if let Comparison::NewerThan(_) = comparison {
                let truth = comparison.holds_at(modified, self.now);
                Finding { truth, seen: Seen::Modified(modified) }
            } else {
                let content = self.body()?;
                let truth = self.compare(&content, std::slice::from_ref(comparison))?;
                Finding { truth, seen: Seen::Value(content) }
            };
            if finding.truth <= worst.truth {
                worst = finding;
            }
        }
        Ok(worst)
    }

    /// Keeps `value` for a reason to show. One that borrows from the body costs no copy.
    fn keep(&self, value: &Value<'a>) -> Seen<'a> {
        match &value.text {
            Cow::Borrowed(_) => Seen::Value(value.clone()),
            Cow::Owned(text) => self.copy(value.kind, text),
        }
    }

    /// Copies as much of `text` as a reason shows. With more, each rule of an `any` would hold a
    /// whole body.
    fn copy(&self, kind: ValueKind, text: &str) -> Seen<'a> {
        // A character takes at most four bytes.
        let is_long = text.len() > 4 * VALUE_WIDTH;
        let kept = if is_long {
            self.observation.secrets.hide(text, VALUE_WIDTH)
        } else {
            text.to_owned()
        };
        Seen::Value(Value::new(kind, kept))
    }

    /// The decoded body, if a rule has asked for it.
    pub(super) fn text_if_decoded(&self) -> Option<&'a str> {
        Some(&self.text.get()?.as_ref().ok()?.text)
    }

    /// The body as text. It is decoded on the first call.
    fn text(&self) -> Result<&'a str, Doubt> {
        let decoded = self.text.get_or_init(|| self.observation.text());
        decoded.as_ref().map(|decoded| &*decoded.text).map_err(|doubt| *doubt)
    }

    /// The body as one value, without the white space around it.
    pub(super) fn body(&self) -> Result<Value<'a>, Doubt> {
        let text = self.text()?;
        self.work.spend(text.len())?;
        Ok(Value::new(ValueKind::Text, text.trim()))
    }

    /// What a rule saw if it had no value to look at.
    fn nothing(&self) -> Seen<'a> {
        if self.is_missing_file() { Seen::Note("no such file") } else { Seen::Nothing }
    }

    /// Whether the source is a file that does not exist. Only that has neither a body nor a fault.
    fn is_missing_file(&self) -> bool {
        self.observation.body.is_none() && self.observation.fault.is_none()
    }
}
