//! Finds mistakes in rules that are well formed. A rule that cannot work is refused, and one that
//! often misleads gets a warning.

use crate::rules::comparison::Comparison;
use crate::rules::value::Number;
use crate::rules::{Subject, ValueTest};
use crate::yaml::Problem;
use crate::yaml::field::Field;

/// Words for failure that contain a word for success, as BROKEN contains OK.
const LOOKALIKES: [&str; 13] = [
    "BROKEN",
    "NOT OK",
    "UNHEALTHY",
    "NOT READY",
    "UNAVAILABLE",
    "STARTUP",
    "INACTIVE",
    "DISCONNECTED",
    "NOT_SERVING",
    "NOT RUNNING",
    "UNSUCCESSFUL",
    "NOT ALIVE",
    "NOT STARTED",
];

/// Why a rule tests nothing, or could never be true. With variables, its operands are not known.
pub(crate) fn why_useless(test: &ValueTest, has_variables: bool) -> Option<&'static str> {
    let ValueTest { subject, extract, comparisons, changed, count, .. } = test;
    let bounds = |pick: fn(&Comparison) -> Option<&Number>| comparisons.iter().find_map(pick);
    let min = bounds(|it| if let Comparison::Min(min) = it { Some(min) } else { None });
    let max = bounds(|it| if let Comparison::Max(max) = it { Some(max) } else { None });
    let is_one_value =
        extract.is_none() && matches!(subject, Subject::Body | Subject::Reply | Subject::File);
    let wants_number = min.or(max).is_some() && !has_variables;
    let needs_several_values = count.as_ref().is_some_and(|count| *count.start() > 1);
    let is_file = matches!(subject, Subject::File);
    if min.zip(max).is_some_and(|(min, max)| min > max) {
        Some("min is above max, so no value can pass")
    } else if wants_number && !comparisons.iter().all(Comparison::may_hold_for_a_number) {
        Some(
            "can never be true: min and max need the whole value to be a number, and the other comparison needs it not to be; pick the number out with regex",
        )
    } else if changed.is_some() && count.is_some() {
        Some(
            "changed looks at all the values together, so exists and count need a rule of their own",
        )
    } else if is_one_value && needs_several_values {
        Some("count needs json, header, metric or regex: the body is one value")
    } else if is_one_value && count.is_some() && comparisons.is_empty() && !is_file {
        Some("exists and count need json, header, metric or regex, or a file source")
    } else if count.is_none() && comparisons.is_empty() && changed.is_none() {
        Some("tests nothing; add a comparison such as equals or contains, or exists or count")
    } else {
        None
    }
}

/// Warns of a `contains` or `matches` that depends on the spacing of JSON, or that also passes one
/// of the [`LOOKALIKES`].
pub(crate) fn comparison_warning(rule: &Field, ignore_case: bool) -> Option<Problem> {
    let field = rule.get("contains").or(rule.get("matches"))?;
    let wanted = field.text().ok()?;
    if wanted.contains("\":") && rule.get("json").is_none() {
        return Some(field.problem(
            "this breaks when the JSON's spacing changes, and also finds nested fields; use json",
        ));
    }
    let upper = wanted.to_ascii_uppercase();
    let lookalike = LOOKALIKES
        .iter()
        .find(|bad| wanted.len() > 1 && bad.contains(&upper) && !bad.starts_with(&upper))?;
    // The warning shows the word in a case that the rule would really pass.
    let spelled = if ignore_case || upper == wanted {
        lookalike.to_string()
    } else {
        lookalike.to_ascii_lowercase().replace(&wanted.to_ascii_lowercase(), wanted)
    };
    Some(field.problem(format!(
        "{wanted:?} also passes {spelled:?}; use equals, or anchor a regex with ^ and $"
    )))
}
