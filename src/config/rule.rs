//! Reads rules, and pushes each `not` down to the values that it applies to.

use std::ops::RangeInclusive;

use memchr::memmem::Finder;

use super::field::{Field, Read};
use super::source::{Source, SourceKind};
use super::{Context, traps};
use crate::rules::comparison::Comparison;
use crate::rules::json::JsonPath;
use crate::rules::metric::MetricSelector;
use crate::rules::value::{Number, Value, ValueKind};
use crate::rules::{Rule, Subject, Test, ValueTest};
use crate::text::one_line;
use crate::yaml::{self, Kind, Node};

const SUBJECTS: [&str; 3] = ["json", "header", "metric"];
const STANDALONE: [&str; 4] = ["status", "not", "any", "all"];
const KEYS: [&str; 18] = [
    "json",
    "header",
    "metric",
    "equals",
    "oneOf",
    "contains",
    "matches",
    "min",
    "max",
    "newerThan",
    "ignoreCase",
    "exists",
    "count",
    "status",
    "not",
    "any",
    "all",
    "unknown",
];
const LABEL_WIDTH: usize = 200;

pub struct RuleReader<'r, 'c> {
    pub(super) context: &'r mut Context<'c>,
    pub source: &'r Source,
}

impl RuleReader<'_, '_> {
    pub fn list(&mut self, list: &Field, negated: bool) -> Read<Vec<Rule>> {
        if list.node.as_list().is_none() {
            return list.refuse(
                "expected a list of rules, each starting with \"- \"; [] is an empty list",
            );
        }
        list.items()?.map(|item| self.rule(&item, negated)).collect()
    }

    pub fn filled_list(&mut self, list: &Field, negated: bool) -> Read<Vec<Rule>> {
        match self.list(list, negated)? {
            rules if rules.is_empty() => list.refuse("must not be empty"),
            rules => Ok(rules),
        }
    }

    fn rule(&mut self, field: &Field, negated: bool) -> Read<Rule> {
        field.allow_only(&KEYS)?;
        let unknown_passes = field.read("unknown", |unknown| match unknown.text()? {
            "pass" => Ok(true),
            _ => unknown.refuse("the only value is pass; an unknown rule fails by default"),
        })?;
        let unknown_passes = unknown_passes.unwrap_or(false);
        let standalone = field.entries()?.find(|(key, _)| STANDALONE.contains(key));
        if let Some((alone, _)) = &standalone
            && let Some((_, other)) =
                field.entries()?.find(|(key, _)| key != alone && *key != "unknown")
        {
            return other.refuse(format!("cannot stand beside {alone}; make it a rule of its own"));
        }
        let test = match standalone {
            Some(("not", inner)) => {
                refuse_unknown_inside(&inner)?;
                return Ok(Rule { unknown_passes, ..self.rule(&inner, !negated)? });
            }
            Some(("status", status)) if self.source.is_http() => {
                let accepted = status
                    .one_or_more()?
                    .iter()
                    .map(|item| item.parse(parse_status))
                    .collect::<Read<_>>()?;
                Test::Status { accepted, negated }
            }
            Some(("status", status)) => return self.misfit(&status, "status"),
            Some((logic, parts)) if (logic == "any") != negated => {
                Test::Any(self.filled_list(&parts, negated)?)
            }
            Some((_, parts)) => Test::All(self.filled_list(&parts, negated)?),
            None => Test::Values(self.value_test(field, negated)?),
        };
        let mut label = String::from(if negated { "not " } else { "" });
        write_label(field.node, &mut label);
        Ok(Rule { label: one_line(&label, LABEL_WIDTH), test, unknown_passes })
    }

    fn value_test(&mut self, field: &Field, negated: bool) -> Read<ValueTest> {
        let subject = self.subject(field)?;
        let ignore_case = field.read("ignoreCase", Field::boolean)?.unwrap_or(false);
        let mut comparisons = Vec::new();
        for (key, operand) in field.entries()? {
            comparisons.extend(self.comparison(key, &operand, ignore_case)?);
        }
        let bound = |key| field.get(key).and_then(|f| number(&f).ok());
        if bound("min").zip(bound("max")).is_some_and(|(min, max)| min > max) {
            return field.refuse("min is above max, so no value can pass");
        }
        let count = count(field)?;
        match (&subject, &count) {
            (Subject::Body | Subject::File, Some(count)) if *count.start() > 1 => {
                return field.refuse("count needs json, header or metric: the body is one value");
            }
            (Subject::Body, Some(_)) if comparisons.is_empty() => {
                return field
                    .refuse("exists and count need json, header or metric, or a file source");
            }
            (_, None) if comparisons.is_empty() => {
                return field.refuse("tests nothing; add a comparison such as equals or contains, or exists or count");
            }
            _ => {}
        }
        if !negated {
            self.context.warnings.extend(traps::of_comparison(field, ignore_case));
        }
        Ok(ValueTest { subject, comparisons, count, negated })
    }

    fn subject(&mut self, rule: &Field) -> Read<Subject> {
        let mut subjects = rule.entries()?.filter(|(key, _)| SUBJECTS.contains(key));
        let (first, second) = (subjects.next(), subjects.next());
        if let Some((_, second)) = second {
            return second.refuse("a rule has at most one of json, header and metric");
        }
        let patterns = &mut self.context.patterns;
        match first {
            Some(("header", name)) if self.source.is_http() => name
                .parse(|name| name.parse().map_err(|_| "not a header name".into()))
                .map(Subject::Header),
            Some(("header", name)) => self.misfit(&name, "headers"),
            _ if !self.source.has_body() => self.misfit(rule, "body"),
            Some(("json", path)) => {
                path.parse(|path| JsonPath::parse(path, patterns)).map(Subject::Json)
            }
            Some((_, selector)) => selector
                .parse(|text| MetricSelector::parse(text, patterns))
                .map(Box::new)
                .map(Subject::Metric),
            None if matches!(self.source.kind, SourceKind::File(_)) => Ok(Subject::File),
            None => Ok(Subject::Body),
        }
    }

    /// `None` if `key` is no comparison.
    fn comparison(
        &mut self,
        key: &str,
        operand: &Field,
        ignore_case: bool,
    ) -> Read<Option<Comparison>> {
        let mut regex = |pattern: &str| {
            let regex = self.context.patterns.text(pattern, ignore_case);
            regex.map(Comparison::Matches).map_err(|message| operand.problem(message))
        };
        let one_of = |options: &[Field]| {
            let options = options.iter().map(literal).collect::<Read<_>>()?;
            Ok(Comparison::OneOf { options, ignore_case })
        };
        Ok(Some(match key {
            "equals" => one_of(std::slice::from_ref(operand))?,
            "oneOf" if operand.node.as_list().is_none() => {
                return operand.refuse("expected a list, such as [UP, DEGRADED]");
            }
            "oneOf" => one_of(&operand.one_or_more()?)?,
            "contains" if ignore_case => regex(&regex::escape(operand.filled_text()?))?,
            "contains" => {
                Comparison::Contains(Box::new(Finder::new(operand.filled_text()?).into_owned()))
            }
            "matches" => regex(operand.filled_text()?)?,
            "min" => Comparison::Min(number(operand)?),
            "max" => Comparison::Max(number(operand)?),
            "newerThan" => Comparison::NewerThan(operand.positive_duration()?),
            _ => return Ok(None),
        }))
    }

    fn misfit<T>(&self, field: &Field, part: &str) -> Read<T> {
        field.refuse(format!(
            "does not fit the source: this {} check has no {part}",
            self.source.kind.key()
        ))
    }
}

pub fn success_status() -> Rule {
    let test = Test::Status { accepted: vec![200..=299], negated: false };
    Rule { label: "{status: 2xx}".into(), test, unknown_passes: false }
}

pub fn file_exists() -> Rule {
    let test = ValueTest {
        subject: Subject::File,
        comparisons: Vec::new(),
        count: Some(1..=1),
        negated: false,
    };
    Rule { label: "{exists: true}".into(), test: Test::Values(test), unknown_passes: false }
}

/// Whether a list has a `status` rule outside any `not`.
pub fn decides_status(list: &Node) -> bool {
    list.as_list().unwrap_or_default().iter().any(|rule| {
        rule.get("status").is_some()
            || rule.get("any").or(rule.get("all")).is_some_and(decides_status)
    })
}

fn refuse_unknown_inside(rule: &Field) -> Read<()> {
    if let Some(unknown) = rule.get("unknown") {
        return unknown.refuse("cannot be inside a not; put it beside the not");
    }
    match rule.get("any").or(rule.get("all")) {
        Some(parts) => parts.items()?.try_for_each(|part| refuse_unknown_inside(&part)),
        // A deeper `not` checks its own inside.
        None => Ok(()),
    }
}

fn literal(field: &Field) -> Read<Value<'static>> {
    let Some(scalar) = field.node.as_scalar() else {
        return field
            .refuse("expected one value; use oneOf for alternatives, and count for a list's size");
    };
    Ok(match scalar.kind {
        Kind::Null if field.is_blank() => {
            return field.refuse("has no value; write \"\" for empty text, or null");
        }
        Kind::Null => Value::new(ValueKind::Null, "null"),
        Kind::Bool => Value::new(ValueKind::Bool, scalar.text.clone()),
        Kind::Number => Value::new(ValueKind::Number, decimal(&scalar.text)),
        Kind::Plain | Kind::Quoted => Value::new(ValueKind::Text, scalar.text.clone()),
    })
}

/// YAML's `0x1F` and `.inf` as [`Number::parse`] reads them; other text as it is.
fn decimal(text: &str) -> String {
    match (Number::parse(text), text.parse::<serde_yaml::Number>()) {
        (None, Ok(number)) => number.to_string().replace(".inf", "inf").replace(".nan", "nan"),
        _ => text.into(),
    }
}

fn number(field: &Field) -> Read<Number> {
    let number = Number::parse(&decimal(field.text()?)).filter(|number| !number.as_f64().is_nan());
    number.ok_or_else(|| field.problem("expected a number"))
}

fn count(rule: &Field) -> Read<Option<RangeInclusive<u64>>> {
    let whole = |field: &Field| field.whole_number::<u64>("a whole number, 0 or more");
    let count = match (rule.get("exists"), rule.get("count")) {
        (None, None) => return Ok(None),
        (Some(_), Some(count)) => {
            return count.refuse("cannot stand beside exists, which is a count too");
        }
        (Some(exists), None) => {
            return Ok(Some(if exists.boolean()? { 1..=u64::MAX } else { 0..=0 }));
        }
        (None, Some(count)) => count,
    };
    if count.node.as_map().is_none() {
        return whole(&count).map(|exactly| Some(exactly..=exactly));
    }
    count.allow_only(&["min", "max"])?;
    match (count.read("min", whole)?, count.read("max", whole)?) {
        (None, None) => count.refuse("needs min or max"),
        (Some(min), Some(max)) if min > max => {
            count.refuse("min is above max, so no count can pass")
        }
        (min, max) => Ok(Some(min.unwrap_or(0)..=max.unwrap_or(u64::MAX))),
    }
}

fn parse_status(text: &str) -> Result<RangeInclusive<u16>, String> {
    let code = |text: &str| text.trim().parse().ok().filter(|code| (100..=999).contains(code));
    let text = text.to_ascii_lowercase();
    let (low, high) = match (text.split_once('-'), text.strip_suffix("xx")) {
        _ if text == "any" => (Some(0), Some(999)),
        (Some((low, high)), _) => (code(low), code(high)),
        (_, Some(class @ ("1" | "2" | "3" | "4" | "5"))) => {
            (code(&format!("{class}00")), code(&format!("{class}99")))
        }
        _ => (code(&text), code(&text)),
    };
    let range = low.zip(high).map(|(low, high)| low..=high).filter(|range| !range.is_empty());
    range.ok_or_else(|| "expected a status such as 200, 2xx, 200-399 or any".into())
}

/// The rule as one line of YAML, as far as a label shows it.
fn write_label(node: &Node, out: &mut String) {
    let mut write_all =
        |brackets: [char; 2], parts: &mut dyn Iterator<Item = (Option<&str>, &Node)>| {
            out.push(brackets[0]);
            for (index, (key, part)) in parts.enumerate() {
                if out.len() > LABEL_WIDTH * 4 {
                    break;
                }
                out.push_str(if index > 0 { ", " } else { "" });
                out.extend(key.into_iter().flat_map(|key| [key, ": "]));
                write_label(part, out);
            }
            out.push(brackets[1]);
        };
    match &node.value {
        yaml::Value::List(items) => {
            write_all(['[', ']'], &mut items.iter().map(|item| (None, item)))
        }
        yaml::Value::Map(map) => {
            write_all(['{', '}'], &mut map.iter().map(|(key, part)| (Some(key.as_str()), part)))
        }
        yaml::Value::Scalar(scalar) => {
            let quote = if scalar.kind == Kind::Quoted { "'" } else { "" };
            out.extend([quote, &one_line(&scalar.text, LABEL_WIDTH), quote]);
        }
    }
}
