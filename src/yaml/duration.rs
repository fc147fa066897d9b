//! Reads the durations of a config and of flags.

use std::time::Duration;

use crate::support::text::one_line;

/// The longest duration. It keeps every sum of a duration and a clock reading from overflowing.
const MAX_DURATION: Duration = Duration::from_secs(10 * 365 * 86_400);

/// Reads a duration such as `800ms` or `1h30m`, or a number of seconds.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // humantime would read `5M` as five months.
        Err(_) if text.contains('M') => None,
        Err(_) => sum_of_terms(text),
    };
    match duration {
        Some(duration) if duration <= MAX_DURATION => Ok(duration),
        Some(_) => Err("must be under 10 years".into()),
        None => Err(format!(
            "{:?} is not a duration; write it like 800ms, 5s, 2m or 1h30m",
            one_line(text, 40)
        )),
    }
}

/// Adds up the terms of a duration such as `1h30m`. humantime panics on some sums that overflow, so
/// it is given one term at a time.
fn sum_of_terms(text: &str) -> Option<Duration> {
    // A term ends where a letter is followed by anything else, as after the `h` of `1h30m`.
    let mut terms =
        text.trim().as_bytes().chunk_by(|a, b| !a.is_ascii_alphabetic() || b.is_ascii_alphabetic());
    let parse = |term| humantime::parse_duration(str::from_utf8(term).ok()?).ok();
    let first = parse(terms.next()?)?;
    terms.try_fold(first, |sum, term| Some(sum.saturating_add(parse(term)?)))
}
