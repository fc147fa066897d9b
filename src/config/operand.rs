//! Reads what a rule compares with: values, numbers, counts and statuses.

use std::ops::RangeInclusive;

use crate::rules::value::{Number, Value, ValueKind};
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::{Setting, Shape, setting};
use crate::yaml::{self, Kind};

/// The keys of a `count` that is a range.
pub(crate) const COUNT: &[Setting] = &[
    setting("min", Shape::Whole(0, u32::MAX), "At least this many."),
    setting("max", Shape::Whole(0, u32::MAX), "At most this many."),
];

/// Reads the operand of `equals`, or one option of `oneOf`, and keeps its YAML type.
pub(crate) fn literal(field: &Field) -> Read<Value<'static>> {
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
        Kind::Plain | Kind::Quoted | Kind::Binary => {
            Value::new(ValueKind::Text, scalar.text.clone())
        }
    })
}

/// Rewrites YAML's `0x1F` and `.inf` as [`Number::parse`] reads them. Other text stays as it is.
fn decimal(text: &str) -> String {
    match (Number::parse(text), yaml::decimal(text)) {
        (None, Some(number)) => number.replace(".inf", "inf").replace(".nan", "nan"),
        _ => text.into(),
    }
}

/// Reads the operand of `min` or `max`.
pub(crate) fn number(field: &Field) -> Read<Number> {
    let number = Number::parse(&decimal(field.text()?)).filter(|number| !number.as_f64().is_nan());
    number.ok_or_else(|| field.problem("expected a number"))
}

/// Reads a rule's `count` or `exists`, as the range in which the number of passing values must be.
pub(crate) fn count(rule: &Field) -> Read<Option<RangeInclusive<u64>>> {
    let whole = |field: &Field| field.whole_number::<u64>("a whole number, 0 or more");
    let count = match (rule.get("exists"), rule.get("count")) {
        (None, None) => return Ok(None),
        (Some(_), Some(count)) => {
            return count
                .refuse("cannot stand beside exists, which is a count too; remove one of them");
        }
        (Some(exists), None) => {
            return Ok(Some(if exists.boolean()? { 1..=u64::MAX } else { 0..=0 }));
        }
        (None, Some(count)) => count,
    };
    if count.node.as_map().is_none() {
        return whole(&count).map(|exactly| Some(exactly..=exactly));
    }
    count.allow_only(COUNT)?;
    match (count.read("min", whole)?, count.read("max", whole)?) {
        (None, None) => count.refuse("needs min or max"),
        (Some(min), Some(max)) if min > max => {
            count.refuse("min is above max, so no count can pass")
        }
        (min, max) => Ok(Some(min.unwrap_or(0)..=max.unwrap_or(u64::MAX))),
    }
}

/// Reads `200`, `2xx`, `200-399` or `any`, as a range of HTTP statuses.
pub(crate) fn parse_status(text: &str) -> Result<RangeInclusive<u16>, String> {
    let code = |text: &str| text.trim().parse().ok().filter(|code| (100..=999).contains(code));
    let text = text.to_ascii_lowercase();
    let (low, high) = if text == "any" {
        (Some(0), Some(999))
    } else if let Some((low, high)) = text.split_once('-') {
        (code(low), code(high))
    } else if let Some(class @ ("1" | "2" | "3" | "4" | "5")) = text.strip_suffix("xx") {
        (code(&format!("{class}00")), code(&format!("{class}99")))
    } else {
        (code(&text), code(&text))
    };
    let range = low.zip(high).map(|(low, high)| low..=high).filter(|range| !range.is_empty());
    range.ok_or_else(|| "expected a status such as 200, 2xx, 200-399 or any".into())
}
