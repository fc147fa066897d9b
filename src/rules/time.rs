//! Reads the times that common languages and HTTP print by default, and tells their age for
//! `newerThan`.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use chrono::DateTime;
use chrono::format::{self, Item, Parsed, StrftimeItems};

use super::truth::Truth;

/// The longest text that is tried as a time.
const LONGEST: usize = 120;
/// How far in the future a time may be, since clocks differ a little. One further ahead proves
/// nothing.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

/// Hours from UTC, and the names that Java and `date` print for them. CST and IST have several.
const ZONES: [(f64, &str); 21] = [
    (-10.0, "HST"),
    (-8.0, "PST"),
    (-7.0, "PDT MST"),
    (-6.0, "MDT CST"),
    (-5.0, "CDT EST"),
    (-4.0, "EDT"),
    (-3.0, "BRT ART"),
    (0.0, "WET"),
    (1.0, "WEST CET BST WAT IST"),
    (2.0, "CEST EET SAST IST"),
    (3.0, "EEST MSK TRT EAT IDT"),
    (5.0, "PKT"),
    (5.5, "IST"),
    (7.0, "WIB ICT"),
    (8.0, "CST HKT SGT AWST"),
    (9.0, "JST KST"),
    (9.5, "ACST"),
    (10.0, "AEST"),
    (11.0, "AEDT"),
    (12.0, "NZST"),
    (13.0, "NZDT"),
];

/// The layouts that are tried, as `strftime` writes them. Each may have an offset after it.
const FORMATS: [&str; 10] = [
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M",
    "%Y/%m/%d %H:%M:%S%.f",
    "%a %e %b %Y %H:%M:%S",
    "%a %e %b %Y %I:%M:%S %p",
    "%A %e-%b-%y %H:%M:%S",
    "%a %b %e %H:%M:%S %Y",
    "%a %b %e %I:%M:%S %p %Y",
    "%a %b %e %Y %H:%M:%S",
];

/// [`FORMATS`], parsed once. That takes longer than reading a time, and a body may hold thousands
/// of times.
static PARSED_FORMATS: LazyLock<[Vec<Item>; FORMATS.len()]> =
    LazyLock::new(|| FORMATS.map(|format| StrftimeItems::new(format).collect()));

/// A point in time that an app has reported.
pub(crate) struct Moment<'a> {
    /// Unix time. With a `zone`, it is what the clock there showed, read as if that were UTC.
    seconds: f64,
    /// The name of a zone other than UTC, if no offset came with it.
    zone: Option<&'a str>,
}

impl From<SystemTime> for Moment<'_> {
    fn from(time: SystemTime) -> Self {
        let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        Self { seconds, zone: None }
    }
}

impl<'a> Moment<'a> {
    /// Reads a Unix time in any unit from seconds to nanoseconds. It takes the largest unit that
    /// gives a date before the year 5138.
    pub(crate) fn of_unix_time(mut seconds: f64) -> Self {
        for _ in 0..3 {
            if seconds >= 1e11 {
                seconds /= 1000.0;
            }
        }
        Self { seconds, zone: None }
    }

    /// Reads a time in any of the known formats. One with no zone is UTC.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        // Most times are RFC 3339, which is far quicker to read on its own.
        let (millis, zone) = match DateTime::parse_from_rfc3339(text) {
            Ok(time) => (time.timestamp_millis(), None),
            Err(_) => read_any_format(text)?,
        };
        Some(Self { seconds: millis as f64 / 1000.0, zone })
    }

    /// How long after `now` this is, or `None` if it has passed. It is for times in UTC, as HTTP's
    /// are.
    pub(crate) fn time_after(&self, now: SystemTime) -> Option<Duration> {
        Duration::try_from_secs_f64(self.seconds - Self::from(now).seconds).ok()
    }

    /// Whether this is at most `limit` before `now`. A zone's name may stand for several offsets.
    /// Each that does not put the time in the future is tried, and they must agree.
    pub(super) fn is_newer_than(&self, limit: Duration, now: SystemTime) -> Truth {
        let age_in_utc = Self::from(now).seconds - self.seconds;
        let judge = |offsets: &mut dyn Iterator<Item = f64>| {
            let ages = offsets.map(|hours| age_in_utc + hours * 3600.0);
            ages.filter(|age| *age >= -CLOCK_SKEW_SECONDS)
                .map(|age| Truth::from(age <= limit.as_secs_f64()))
                .reduce(|one, other| if one == other { one } else { Truth::CannotTell })
        };
        let truth = match self.zone {
            None => judge(&mut [0.0].into_iter()),
            Some(zone) => {
                let known = ZONES.iter().filter(|(_, names)| names.split(' ').any(|it| it == zone));
                // A name that is not listed, or that is used in another sense, may mean any offset.
                let mut any = (-12 * 4..=14 * 4).map(|quarters| f64::from(quarters) / 4.0);
                judge(&mut known.map(|(hours, _)| *hours)).or_else(|| judge(&mut any))
            }
        };
        truth.unwrap_or(Truth::Unknown)
    }
}

/// Tries each of [`FORMATS`]. Returns Unix milliseconds, and the zone's name if no offset was
/// given.
fn read_any_format(text: &str) -> Option<(i64, Option<&str>)> {
    if text.len() > LONGEST {
        return None;
    }
    let (text, zone) = normalize(text)?;
    PARSED_FORMATS.iter().find_map(|items| {
        let mut parsed = Parsed::new();
        let rest = format::parse_and_remainder(&mut parsed, &text, items.iter()).ok()?;
        if rest.is_empty() {
            let time = parsed.to_naive_datetime_with_offset(0).ok()?.and_utc();
            return Some((time.timestamp_millis(), zone));
        }
        format::parse(&mut parsed, rest, StrftimeItems::new(" %#z")).ok()?;
        Some((parsed.to_datetime().ok()?.timestamp_millis(), None))
    })
}

/// Rewrites a time to fit [`FORMATS`]: drops its commas and its zone's name, and puts an offset
/// last. Also returns that name, unless it was UTC's.
fn normalize(text: &str) -> Option<(String, Option<&str>)> {
    // JavaScript and Java name the zone in brackets, and Go adds its monotonic clock.
    let text = text.split(['(', '[']).next()?.split(" m=").next()?;
    let mut words = Vec::new();
    let mut zone = None;
    let mut offset = None;
    for word in text.split_whitespace() {
        let word = word.strip_prefix("GMT").or(word.strip_prefix("UTC")).unwrap_or(word);
        if word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_uppercase()) {
            zone = Some(word);
        } else if word.starts_with(['+', '-']) {
            // For a zone that has no name, Go prints the offset twice, and `date` before the year.
            offset = offset.or(Some(word));
        } else if !word.is_empty() {
            words.push(word.trim_end_matches(','));
        }
    }
    words.extend(offset);
    // Python's logging writes a comma before the milliseconds. RFC 3339 allows a small `t`.
    let text = words.join(" ").replace(',', ".");
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit());
    Some((if is_numeric { text.to_ascii_uppercase() } else { text }, zone))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_is_read_as_each_language_prints_it() {
        for text in [
            "2023-11-14T22:13:20Z",
            "2023-11-14t22:13:20.000z",
            "2023-11-14T23:13:20+01:00",
            "2023-11-14T22:13:20.000+0000",
            "2023-11-14T23:13:20+01:00[Europe/Paris]",
            "2023-11-14T22:13:20",
            "2023-11-14 22:13:20.000123",
            "2023-11-14 22:13:20,000",
            "2023-11-14 22:13:20+00:00",
            "2023-11-14 17:13:20.000-05",
            "2023-11-14 22:13:20 UTC",
            "2023-11-14 23:13:20.000000001 +0100 CET m=+0.000012345",
            "2023-11-15 01:13:20 +0300 +03",
            "2023/11/14 22:13:20",
            "Tue, 14 Nov 2023 22:13:20 GMT",
            "Tue, 14 Nov 2023 23:13:20 +0100",
            "Tuesday, 14-Nov-23 22:13:20 GMT",
            "Tue Nov 14 22:13:20 2023",
            "Tue Nov 14 22:13:20 UTC 2023",
            "Tue Nov 14 19:13:20 -03 2023",
            "Wed Nov 15 03:58:20 +0545 2023",
            "Wed Nov 15 01:13:20 GMT+03:00 2023",
            "Tue Nov 14 10:13:20 PM UTC 2023",
            "Tue 14 Nov 2023 10:13:20 PM UTC",
            "Tue Nov 14 2023 23:13:20 GMT+0100 (Central European Standard Time)",
        ] {
            let moment = Moment::parse(text).expect(text);
            assert_eq!((moment.seconds, moment.zone), (1_700_000_000.0, None), "{text}");
        }
        for number in [1.7e9, 1.7e12, 1.7e15, 1.7e18] {
            assert_eq!(Moment::of_unix_time(number).seconds, 1.7e9);
        }
        for text in ["", "yesterday", "2023-11-14", "11/12/2023 10:13:20", "2023-13-14T22:13:20Z"] {
            assert!(Moment::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn a_named_zone_is_judged_unless_its_meanings_disagree() {
        let now = UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        for (text, wanted) in [
            ("Tue Nov 14 23:13:00 CET 2023", Truth::True),
            ("Tue Nov 14 23:03:00 CET 2023", Truth::False),
            ("Tue Nov 14 02:13:00 PM PST 2023", Truth::True),
            ("2023-11-15 03:43:00 IST", Truth::True),
            // In China it is now, and in Chicago that time is yet to come.
            ("Wed Nov 15 06:13:00 CST 2023", Truth::True),
            // In Chicago it is now, and in China that was 14 hours ago.
            ("Tue Nov 14 16:13:00 CST 2023", Truth::CannotTell),
            // Manila calls its time PST too.
            ("Wed Nov 15 06:13:00 PST 2023", Truth::CannotTell),
            ("Tue Nov 14 22:13:00 XYZ 2023", Truth::CannotTell),
            ("Tue Nov 07 22:13:00 XYZ 2023", Truth::False),
            ("Tue Nov 21 22:13:00 CET 2023", Truth::Unknown),
        ] {
            let moment = Moment::parse(text).expect(text);
            assert_eq!(moment.is_newer_than(Duration::from_secs(60), now), wanted, "{text}");
        }
    }
}
