//! Formats values for people: briefly, and on one line. Pure.

use std::time::Duration;

/// How much of a value a reason shows, in characters.
pub(crate) const VALUE_WIDTH: usize = 120;

/// How many bytes of a server's message are kept. It is far more than is ever shown, so that a
/// secret that starts in the shown part is still whole when it is searched for.
const EXCERPT_BYTES: usize = 16 << 10;

/// The first `width` characters of `text`, with control codes escaped. It hides no secret.
pub fn one_line(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        Some((cut, _)) => escape_control_codes(&text[..cut]) + "…",
        None => escape_control_codes(text),
    }
}

/// Spells out line breaks, other control codes and direction overrides, as Rust would.
pub(crate) fn escape_control_codes(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            ' '..='~' => escaped.push(c),
            _ => escaped.extend(c.escape_debug()),
        }
    }
    escaped
}

/// Spells out the control codes and direction overrides that could drive a terminal. Tabs and the
/// ends of lines stay.
pub(crate) fn printable_lines(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        let is_layout = matches!(c, '\t' | '\n') || (c == '\r' && characters.peek() == Some(&'\n'));
        let is_override = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_override || (c.is_control() && !is_layout) {
            printable.extend(c.escape_debug());
        } else {
            printable.push(c);
        }
    }
    printable
}

/// The start of a server's message, as text. A copy of all of it could take three times its size,
/// outside the memory budget.
pub(crate) fn excerpt(message: &[u8]) -> String {
    String::from_utf8_lossy(&message[..message.len().min(EXCERPT_BYTES)]).into_owned()
}

/// A duration as a config would spell it, rounded down to what a person cares about.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{}ms", duration.as_millis()),
        ..10 => format!("{}s", (duration.as_millis() / 10) as f64 / 100.0),
        seconds => {
            humantime::format_duration(Duration::from_secs(seconds)).to_string().replace(' ', "")
        }
    }
}

/// A count with its noun, in the plural if need be: `1 check`, `2 checks`.
pub(crate) fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

/// A size in the largest unit that divides it exactly: `8MiB`, `64KiB` or `1500 bytes`.
pub fn size(bytes: usize) -> String {
    const KIB: usize = 1 << 10;
    const MIB: usize = 1 << 20;
    if bytes > 0 && bytes.is_multiple_of(MIB) {
        format!("{}MiB", bytes / MIB)
    } else if bytes > 0 && bytes.is_multiple_of(KIB) {
        format!("{}KiB", bytes / KIB)
    } else {
        format!("{bytes} bytes")
    }
}

/// A status code with its phrase, if it has one: `404 Not Found`.
pub(crate) fn status(code: u16) -> String {
    match http::StatusCode::from_u16(code).ok().and_then(|status| status.canonical_reason()) {
        Some(phrase) => format!("{code} {phrase}"),
        None => code.to_string(),
    }
}

/// Joins the first ten names with commas, and says how many more there are.
pub fn listed(mut names: impl Iterator<Item: ToString>) -> String {
    const MOST: usize = 10;
    let first: Vec<_> = names.by_ref().take(MOST).map(|name| name.to_string()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// A hash of `text` in ten hex digits, for use in a name.
pub(crate) fn short_hash(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest.as_ref().iter().take(5).map(|byte| format!("{byte:02x}")).collect()
}

/// The nearest place at or before `index` where `text` can be cut.
pub(crate) fn char_boundary_before(text: &str, index: usize) -> usize {
    (0..=index.min(text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0)
}
