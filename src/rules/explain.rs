//! Puts a rule's result into words, for logs, the admin port and `probeshim check`.

use std::time::UNIX_EPOCH;

use chrono::DateTime;

use super::change::Change;
use super::evaluate::{Evaluator, Finding, Seen};
use super::rule::{Rule, Test};
use super::truth::Truth;
use super::value::ValueKind;
use super::verdict::Reason;
use crate::support::text::{VALUE_WIDTH, escape_control_codes};

/// How many of an `any`'s values a reason lists.
const MAX_PARTS: usize = 4;

/// A rule's result as `probeshim check` shows it. It is safe to print.
pub(crate) struct Explanation {
    /// The rule as it was written.
    pub label: String,
    pub truth: Truth,
    /// The value that decided the result. Empty for an `any` or an `all`.
    pub seen: String,
    /// The rules inside an `any` or an `all`.
    pub parts: Vec<Explanation>,
}

impl<'a, 'o: 'a> Evaluator<'a, 'o> {
    /// Judges `rule`, and describes its result and those of all its parts.
    pub(crate) fn explain(&self, rule: &Rule) -> Explanation {
        self.explanation(rule, &self.judge(rule))
    }

    /// Says in one line why `rule` is not true.
    pub(crate) fn reason(&self, rule: &Rule, finding: &Finding) -> Reason {
        // One failing part is enough to fail an `all`, so the reason names only that one.
        if let (Test::All(rules), Seen::Parts(parts)) = (&rule.test, &finding.seen)
            && let Some((rule, part)) =
                rules.iter().zip(parts).find(|(_, p)| p.truth == finding.truth)
        {
            return self.reason(rule, part);
        }
        let mut seen = format!("saw {}", self.describe(&finding.seen));
        // With a bad status, the body is where the app says why.
        if let Seen::Status(_) = finding.seen
            && let Some(body) = self.body().ok().filter(|body| !body.text.is_empty())
        {
            seen = format!("{seen} and {}", self.describe(&Seen::Value(body)));
        }
        match finding.truth {
            Truth::CannotTell => Reason::cannot_tell(&rule.label, seen),
            truth => Reason::new(format!("{} is {}", rule.label, truth.name()), seen),
        }
    }

    fn explanation(&self, rule: &Rule, finding: &Finding) -> Explanation {
        let truth = finding.truth;
        match (&rule.test, &finding.seen) {
            (Test::Any(rules) | Test::All(rules), Seen::Parts(parts)) => Explanation {
                label: if let Test::Any(_) = rule.test { "any of" } else { "all of" }.into(),
                truth,
                seen: String::new(),
                parts: rules.iter().zip(parts).map(|(r, p)| self.explanation(r, p)).collect(),
            },
            (_, seen) => Explanation {
                label: rule.label.clone(),
                truth,
                seen: self.describe(seen),
                parts: Vec::new(),
            },
        }
    }

    /// Words for what a rule saw, shortened and with secrets hidden.
    fn describe(&self, seen: &Seen) -> String {
        match seen {
            Seen::Value(value) => {
                // The value may be a piece of a secret, which shows only in the body around it.
                let body = self.text_if_decoded().unwrap_or_default();
                let hidden = self.observation.secrets.hide_part(body, &value.text, VALUE_WIDTH);
                let shown = escape_control_codes(&hidden);
                match value.kind {
                    ValueKind::Text => format!("\"{shown}\""),
                    _ => shown,
                }
            }
            Seen::Status(code) => crate::support::text::status(*code),
            Seen::Modified(time) => {
                let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                match i64::try_from(seconds).ok().and_then(DateTime::from_timestamp_secs) {
                    Some(time) => format!("a file modified at {time:?}"),
                    None => "a file modified in the far future".into(),
                }
            }
            Seen::Nothing => "no such value".into(),
            Seen::Note(note) => (*note).into(),
            Seen::Count { passing, unknown: 0 } => format!("a count of {passing}"),
            Seen::Count { passing, unknown } => {
                format!("a count of {passing}, and {unknown} unknown")
            }
            Seen::Compared { first, others, change } => {
                let more = if *others > 0 { format!(" and {others} more") } else { String::new() };
                let change = match change {
                    Change::FirstSight => "a first sight, which counts as a change",
                    Change::Changed => "changed",
                    Change::Unchanged => "unchanged",
                };
                format!("{}{more} ({change})", self.describe(first))
            }
            Seen::Parts(parts) => {
                let mut described: Vec<_> =
                    parts.iter().take(MAX_PARTS).map(|p| self.describe(&p.seen)).collect();
                described.dedup();
                crate::support::text::one_line(&described.join("; "), VALUE_WIDTH * MAX_PARTS)
            }
        }
    }
}
