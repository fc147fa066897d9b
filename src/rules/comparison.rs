//! The comparisons: each looks at one value.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem::Finder;
use regex::Regex;

use super::truth::Truth;
use super::value::{Number, Value, ValueKind};

/// Clocks differ a little. A time further ahead than this proves nothing.
const CLOCK_SKEW_SECONDS: f64 = 60.0;
/// As seconds this is the year 5138; as milliseconds, 1973.
const SMALLEST_MILLISECONDS: f64 = 1e11;

pub enum Comparison {
    /// `equals` and `oneOf`.
    OneOf {
        options: Vec<Value<'static>>,
        ignore_case: bool,
    },
    Contains(Box<Finder<'static>>),
    /// `matches`, and `contains` with `ignoreCase`.
    Matches(Regex),
    Min(Number),
    Max(Number),
    NewerThan(Duration),
}

impl Comparison {
    pub fn holds(&self, value: &Value, now: SystemTime) -> Truth {
        let order = |limit: &Number| value.as_number()?.partial_cmp(limit);
        let found = |finder: &Finder| Some(finder.find(value.as_text()?.as_bytes()).is_some());
        match self {
            Self::OneOf { options, ignore_case } => {
                Truth::any(options.iter().map(|want| equal(value, want, *ignore_case)))
            }
            Self::Contains(finder) => found(finder).into(),
            Self::Matches(regex) => value.as_text().map(|text| regex.is_match(text)).into(),
            Self::Min(limit) => order(limit).map(|order| order.is_ge()).into(),
            Self::Max(limit) => order(limit).map(|order| order.is_le()).into(),
            Self::NewerThan(limit) => is_newer(value, *limit, now).into(),
        }
    }
}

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

fn is_newer(value: &Value, limit: Duration, now: SystemTime) -> Option<bool> {
    let then = match value.as_number().map(Number::as_f64) {
        Some(millis) if millis >= SMALLEST_MILLISECONDS => millis / 1000.0,
        Some(seconds) => seconds,
        None => {
            // RFC 3339, and also the `+0000` that Java writes.
            let time: chrono::DateTime<chrono::FixedOffset> = value.as_text()?.parse().ok()?;
            time.timestamp_millis() as f64 / 1000.0
        }
    };
    let age = now.duration_since(UNIX_EPOCH).ok()?.as_secs_f64() - then;
    (age >= -CLOCK_SKEW_SECONDS).then_some(age <= limit.as_secs_f64())
}
