//! The comparisons of a rule, such as `equals` and `min`. Each tests one value.

use std::time::{Duration, SystemTime};

use memchr::memmem::Finder;

use super::pattern::Pattern;
use super::time::Moment;
use super::truth::Truth;
use super::value::{NUMERALS, Number, Value, ValueKind};

/// One comparison, with its operand ready for use.
pub(crate) enum Comparison {
    /// `equals` and `oneOf`.
    OneOf {
        options: Vec<Value<'static>>,
        ignore_case: bool,
    },
    Contains(Box<Finder<'static>>),
    /// `matches`, and `contains` with `ignoreCase`.
    Matches(Pattern),
    Min(Number),
    Max(Number),
    NewerThan(Duration),
}

impl Comparison {
    /// Whether `value` passes. `now` is for `newerThan`.
    pub(crate) fn holds(&self, value: &Value, now: SystemTime) -> Truth {
        // Each `None` below is a value that does not fit the comparison, which makes it unknown.
        let order = |limit: &Number| value.as_number()?.partial_cmp(limit);
        match self {
            Self::OneOf { options, ignore_case } => {
                Truth::any(options.iter().map(|want| equal(value, want, *ignore_case)))
            }
            Self::Contains(finder) => {
                value.as_text().map(|text| finder.find(text.as_bytes()).is_some()).into()
            }
            Self::Matches(regex) => value.as_text().map(|text| regex.is_match(text)).into(),
            Self::Min(limit) => order(limit).map(|order| order.is_ge()).into(),
            Self::Max(limit) => order(limit).map(|order| order.is_le()).into(),
            Self::NewerThan(limit) => {
                let time = match value.as_number() {
                    Some(number) => Some(Moment::of_unix_time(number.as_f64())),
                    None => value.as_text().and_then(Moment::parse),
                };
                time.map_or(Truth::Unknown, |time| time.is_newer_than(*limit, now))
            }
        }
    }

    /// The most steps that [`Self::holds`] takes on a value of `length` bytes.
    pub(crate) fn steps(&self, length: usize) -> usize {
        match self {
            Self::OneOf { options, .. } => options.len().saturating_mul(length + 1),
            Self::Matches(pattern) => pattern.steps_to_search(length),
            Self::Contains(_) | Self::Min(_) | Self::Max(_) => length + 1,
            // Each format of time is tried in turn.
            Self::NewerThan(_) => length + 100,
        }
    }

    /// Whether a file's modification `time` passes. Only `newerThan` can tell.
    pub(crate) fn holds_at(&self, time: SystemTime, now: SystemTime) -> Truth {
        match self {
            Self::NewerThan(limit) => Moment::from(time).is_newer_than(*limit, now),
            _ => Truth::Unknown,
        }
    }

    /// Whether some number could pass. If none could, a `min` or `max` beside it is a mistake.
    pub(crate) fn may_hold_for_a_number(&self) -> bool {
        let is_numeral = |byte: &u8| NUMERALS.contains(byte);
        match self {
            Self::OneOf { options, .. } => options.iter().any(|it| it.as_number().is_some()),
            Self::Contains(finder) => finder.needle().iter().all(is_numeral),
            Self::Matches(pattern) => pattern.may_match_a_number(),
            Self::Min(_) | Self::Max(_) | Self::NewerThan(_) => true,
        }
    }
}

/// Whether two values are equal. Two strings compare as text. Otherwise quoting does not matter, so
/// `2004` equals `"2004"` and `2004.0`.
fn equal(seen: &Value, want: &Value, ignore_case: bool) -> Truth {
    use ValueKind::{Bool, Null, Number, Structure, Text};
    let folded = |value: &'_ Value| value.text.to_lowercase();
    match (seen.kind, want.kind) {
        (Structure, _) | (_, Structure) => Truth::Unknown,
        (Text, Text) if ignore_case => {
            // Lower case is at most three times as long, so a large body is never folded.
            (seen.text.len() <= want.text.len() * 3 && folded(seen) == folded(want)).into()
        }
        (Text, Text) => (seen.text == want.text).into(),
        (Number, _) | (_, Number) if seen.text != want.text => {
            match (seen.as_number(), want.as_number()) {
                (Some(a), Some(b)) => a.partial_cmp(&b).map(|order| order.is_eq()).into(),
                _ => Truth::False,
            }
        }
        (Number | Bool | Null | Text, _) => seen.text.eq_ignore_ascii_case(&want.text).into(),
    }
}
