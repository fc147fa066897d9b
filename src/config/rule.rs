//! Reads rules, and pushes each `not` down to the values that it applies to.

use memchr::memmem::Finder;

use super::operand::{COUNT, count, literal, number, parse_status};
use super::{label, mistakes};
use crate::rules::comparison::Comparison;
use crate::rules::json::JsonPath;
use crate::rules::metric::MetricSelector;
use crate::rules::pattern::{Flags, Pattern};
use crate::rules::value::Number;
use crate::rules::{Rule, Subject, Test, ValueTest};
use crate::source::{Form, Scope, Source};
use crate::support::credentials::is_credential_name;
use crate::support::variables::{Piece, pieces};
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{self, Defined, Either, Flag, Keys, List, Null, Text, Whole};
use crate::yaml::settings::{Setting, setting};
use crate::yaml::{Node, Value};

/// The keys that choose a rule's subject. A rule has at most one.
const SUBJECTS: [&str; 3] = ["json", "header", "metric"];
/// The keys that make a whole rule. Only `unknown` may stand beside one.
const STANDALONE: [&str; 4] = ["status", "not", "any", "all"];
/// The keys that compare a value, in the order in which they are evaluated.
const COMPARISONS: [&str; 7] =
    ["equals", "oneOf", "contains", "matches", "min", "max", "newerThan"];

const VALUE: Shape = Either(&[Text, Null]);
pub(crate) const SETTINGS: &[Setting] = &[
    setting("json", Text, "Selects the values at this JSONPath (RFC 9535)."),
    setting("header", Text, "Selects the values of this response header."),
    setting("metric", Text, r#"Selects the Prometheus samples that match name{label="value"}."#),
    setting("regex", Text, "Selects each match of this regex, or its first group."),
    setting("equals", VALUE, "The value equals this."),
    setting("oneOf", List(&VALUE), "The value equals one of these."),
    setting("contains", Text, "The value contains this text."),
    setting("matches", Text, "This regex is found in the value."),
    setting("min", Text, "The value is a number, and at least this."),
    setting("max", Text, "The value is a number, and at most this."),
    setting(
        "newerThan",
        Shape::Duration,
        "The value is a time no older than this. For a file, the default value is its modification time.",
    ),
    setting(
        "changed",
        Flag,
        "Write true. The values must differ from the last values that this rule saw.",
    ),
    setting("ignoreCase", Flag, "Ignore case in regex, equals, oneOf, contains and matches.")
        .or("false"),
    setting("exists", Flag, "With true, at least one value must pass. With false, none may."),
    setting("count", Either(&[Whole(0, u32::MAX), Keys(COUNT)]), "How many values must pass."),
    setting(
        "status",
        Either(&[Text, List(&Text)]),
        "The HTTP status is this: 200, 2xx, 200-399, any, or a list of these.",
    ),
    setting("not", Defined("rule"), "No value passes this rule."),
    setting("any", List(&Defined("rule")), "At least one of these rules is true."),
    setting("all", List(&Defined("rule")), "Each of these rules is true."),
    setting(
        "unknown",
        Shape::Words(&["pass"]),
        "Write pass to count the rule as true when it is unknown.",
    ),
];

/// Reads the rules of one check. In its methods, `negated` is whether an odd number of `not`s is
/// around the rule.
pub(crate) struct RuleReader<'r, 'c> {
    scope: &'r mut Scope<'c>,
    /// The check's source, which decides what a rule can look at.
    pub source: &'r Source,
    /// Whether any rule so far has a `${NAME}`.
    pub uses_variables: bool,
    /// How many rules so far have `changed`.
    changed_rules: usize,
}

impl<'r, 'c> RuleReader<'r, 'c> {
    pub(crate) fn new(scope: &'r mut Scope<'c>, source: &'r Source) -> Self {
        Self { scope, source, uses_variables: false, changed_rules: 0 }
    }
}

impl RuleReader<'_, '_> {
    /// Reads a list of rules, which may be empty.
    pub(crate) fn list(&mut self, list: &Field, negated: bool) -> Read<Vec<Rule>> {
        if list.node.as_list().is_none() {
            return list.refuse(
                "expected a list of rules, each starting with \"- \"; [] is an empty list",
            );
        }
        list.items()?.map(|item| self.rule(&item, negated)).collect()
    }

    /// Reads a list that must have at least one rule.
    pub(crate) fn filled_list(&mut self, list: &Field, negated: bool) -> Read<Vec<Rule>> {
        match self.list(list, negated)? {
            rules if rules.is_empty() => list.refuse("must not be empty"),
            rules => Ok(rules),
        }
    }

    /// Reads one rule of any kind.
    pub(crate) fn rule(&mut self, field: &Field, negated: bool) -> Read<Rule> {
        field.allow_only(SETTINGS)?;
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
                check_inside_of_not(&inner)?;
                return Ok(Rule { unknown_passes, ..self.rule(&inner, !negated)? });
            }
            Some(("status", status)) if self.source.form.has_status() => {
                let items = status.one_or_more()?;
                let accepted = items.iter().map(|item| item.parse(parse_status));
                let accepted = accepted.collect::<Read<_>>()?;
                Test::Status { accepted, negated }
            }
            Some(("status", status)) => return self.refuse_missing_part(&status, "status"),
            Some((logic, parts)) => {
                let parts = self.filled_list(&parts, negated)?;
                // "Not any of these" is "all of their negations", and the other way round.
                match (logic, negated) {
                    ("any", false) | ("all", true) => Test::Any(parts),
                    _ => Test::All(parts),
                }
            }
            None => Test::Values(self.value_test(field, negated)?),
        };
        Ok(Rule { label: label::of_rule(field.node, negated), test, unknown_passes })
    }

    /// Reads a rule that selects values and compares them.
    fn value_test(&mut self, written: &Field, negated: bool) -> Read<ValueTest> {
        let mut node = written.node.clone();
        // The flag is cleared for a moment, to learn whether this rule itself uses a variable.
        let used_before = std::mem::take(&mut self.uses_variables);
        for (key, operand) in written.entries()? {
            self.fill_in(node.entry(&[key]), key).map_err(|why| operand.problem(why))?;
        }
        let has_variables = self.uses_variables;
        self.uses_variables |= used_before;
        let field = &written.holding(&node);
        let ignore_case = field.read("ignoreCase", Field::boolean)?.unwrap_or(false);
        let flags = Flags { ignore_case, ..Flags::default() };
        let extract = field.read("regex", |regex| {
            self.compile(regex, regex.filled_text()?, Flags { extracts: true, ..flags })
        })?;
        let subject = self.subject(field)?;
        let mut comparisons = Vec::new();
        for key in COMPARISONS {
            comparisons.extend(field.read(key, |operand| self.comparison(key, operand, flags))?);
        }
        let count = count(field)?;
        let changed = field.read("changed", |flag| self.number_changed_rule(flag))?;
        let test = ValueTest { subject, extract, comparisons, changed, count, negated };
        if let Some(why) = mistakes::why_useless(&test, has_variables) {
            return field.refuse(why);
        }
        if !negated {
            self.scope.warnings.extend(mistakes::comparison_warning(field, ignore_case));
        }
        Ok(test)
    }

    /// Reads a rule's `changed`, and returns the rule's number among those that have it.
    fn number_changed_rule(&mut self, flag: &Field) -> Read<usize> {
        if !flag.boolean()? {
            return flag.refuse("the only value is true; write changed: true, or remove the key");
        }
        self.changed_rules += 1;
        Ok(self.changed_rules - 1)
    }

    /// Replaces each `${NAME}` in the operand of `key`.
    fn fill_in(&mut self, operand: &mut Node, key: &str) -> Result<(), String> {
        let scalar = match &mut operand.value {
            Value::Scalar(scalar) if scalar.text.contains("${") => scalar,
            Value::List(items) => return items.iter_mut().try_for_each(|it| self.fill_in(it, key)),
            _ => return Ok(()),
        };
        let pieces = pieces(&scalar.text);
        // Within a longer regex a variable is text, so that the dots of an address match only dots.
        let escapes = ["regex", "matches"].contains(&key) && pieces.len() > 1;
        let fill = |piece: &Piece| match *piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Stray => Ok("${".into()),
            Piece::Trimmed(_) => Err("${trim:NAME} works only in a source".to_owned()),
            Piece::File(_) => Err("${file:PATH} works only in a source".to_owned()),
            Piece::Variable(name) => {
                self.uses_variables = true;
                let Some(value) = self.scope.variable(name)? else {
                    return Ok(placeholder(name, key));
                };
                if is_credential_name(name) {
                    self.scope.secrets.add(&value);
                }
                Ok(if escapes { regex::escape(&value) } else { value })
            }
        };
        scalar.text = pieces.iter().map(fill).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Reads a rule's `json`, `header` or `metric`. With none of them, the source decides the
    /// subject.
    fn subject(&mut self, rule: &Field) -> Read<Subject> {
        let mut subjects = SUBJECTS.into_iter().filter_map(|key| Some((key, rule.get(key)?)));
        let (first, second) = (subjects.next(), subjects.next());
        if let Some((_, second)) = second {
            return second.refuse("a rule has at most one of json, header and metric");
        }
        let (patterns, form) = (&mut self.scope.patterns, self.source.form);
        match first {
            Some(("header", name)) if form.has_status() => name
                .parse(|name| name.parse().map_err(|_| "not a header name".into()))
                .map(Subject::Header),
            Some(("header", name)) => self.refuse_missing_part(&name, "headers"),
            _ if !form.has_body() => self.refuse_missing_part(rule, "body"),
            Some(("json", path)) => {
                path.parse(|path| JsonPath::parse(path, patterns)).map(Subject::Json)
            }
            Some((_, selector)) => selector
                .parse(|text| MetricSelector::parse(text, patterns))
                .map(Box::new)
                .map(Subject::Metric),
            None if form == Form::File && rule.get("regex").is_none() => Ok(Subject::File),
            None if matches!(form, Form::Json { .. }) => Ok(Subject::Reply),
            None => Ok(Subject::Body),
        }
    }

    /// Reads the comparison that `key`, one of [`COMPARISONS`], makes with `operand`.
    fn comparison(&mut self, key: &str, operand: &Field, flags: Flags) -> Read<Comparison> {
        let one_of = |options: &[Field]| {
            let options = options.iter().map(literal).collect::<Read<_>>()?;
            Ok(Comparison::OneOf { options, ignore_case: flags.ignore_case })
        };
        let limit = || match operand.text()? {
            // No value passes a bound that is not known yet.
            text if text.contains("${") => Ok(Number::Float(f64::NAN)),
            _ => number(operand),
        };
        Ok(match key {
            "equals" => one_of(std::slice::from_ref(operand))?,
            "oneOf" if operand.node.as_list().is_none() => {
                return operand.refuse("expected a list, such as [UP, DEGRADED]");
            }
            "oneOf" => one_of(&operand.one_or_more()?)?,
            "contains" if flags.ignore_case => {
                let text = regex::escape(operand.filled_text()?);
                Comparison::Matches(self.compile(operand, &text, flags)?)
            }
            "contains" => {
                Comparison::Contains(Box::new(Finder::new(operand.filled_text()?).into_owned()))
            }
            "matches" => {
                Comparison::Matches(self.compile(operand, operand.filled_text()?, flags)?)
            }
            "min" => Comparison::Min(limit()?),
            "max" => Comparison::Max(limit()?),
            _ => Comparison::NewerThan(operand.positive_duration()?),
        })
    }

    fn compile(&mut self, field: &Field, regex: &str, flags: Flags) -> Read<Pattern> {
        self.scope.patterns.compile(regex, flags).map_err(|why| field.problem(why))
    }

    /// Refuses a rule that looks at a `part` of the answer which this source does not have.
    fn refuse_missing_part<T>(&self, field: &Field, part: &str) -> Read<T> {
        let kind = self.source.kind.key;
        field.refuse(format!("does not fit the source: this {kind} check has no {part}"))
    }
}

/// Text in place of a variable that has no value yet, chosen so that the operand of `key` parses.
fn placeholder(name: &str, key: &str) -> String {
    match key {
        "regex" | "matches" => regex::escape(&format!("${{{name}}}")),
        "newerThan" => "1".into(),
        "header" => name.into(),
        _ => format!("${{{name}}}"),
    }
}

/// Refuses `unknown` and `changed` anywhere in `rule`, which is the inside of a `not`. There it
/// would be unclear whether `unknown` applies before or after the negation.
fn check_inside_of_not(rule: &Field) -> Read<()> {
    if let Some(unknown) = rule.get("unknown") {
        return unknown.refuse("cannot be inside a not; put it beside the not");
    }
    if let Some(changed) = rule.get("changed") {
        return changed
            .refuse("cannot be inside a not, since one fetch with no change proves nothing");
    }
    match rule.get("any").or(rule.get("all")) {
        Some(parts) => parts.items()?.try_for_each(|part| check_inside_of_not(&part)),
        // A deeper `not` checks its own inside.
        None => Ok(()),
    }
}
