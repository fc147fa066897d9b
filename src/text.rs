//! Text for people: short, on one line, and free of secrets. Pure.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

/// How much of a value a reason shows, in characters.
pub const VALUE_WIDTH: usize = 120;

const HIDDEN: &str = "***";

/// Strings that must not appear in any output, even when an app echoes them.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Hiding shorter strings would blank out ordinary words and digits.
    const MIN_WHOLE: usize = 4;
    const MIN_PART: usize = 6;

    /// Adds `secret` and its parts: the token in `Bearer TOKEN` or `key=TOKEN`, and the runs of
    /// letters and digits that stay the same when an app echoes it escaped.
    pub fn add(&mut self, secret: &str) {
        let words = secret.split(|c: char| c.is_whitespace() || "&=;,\"'".contains(c));
        let runs = secret.split(|c: char| !c.is_ascii_alphanumeric());
        let parts =
            words.chain(runs).filter(|part| part.len() >= Self::MIN_PART && *part != secret);
        self.0.extend(parts.map(String::from));
        if secret.trim().len() >= Self::MIN_WHOLE {
            self.0.push(secret.trim().into());
        }
    }

    /// These and `other`, such as a config's and those read for one fetch.
    pub fn and(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    /// The first `width` characters of `text`, with secrets hidden and control codes escaped.
    pub fn show(&self, text: &str, width: usize) -> String {
        let mut shown = String::new();
        self.hide(text, width).chars().for_each(|c| push_escaped(&mut shown, c));
        shown
    }

    /// Hides first and shortens second, so that a cut cannot expose the start of a secret.
    pub fn hide(&self, text: &str, width: usize) -> String {
        let mut kept = String::new();
        let mut hidden_until = 0;
        let mut left = width;
        for (at, c) in text.char_indices() {
            // The second limit is for a body made of nothing but overlapping secrets.
            if (left == 0 && at >= hidden_until)
                || at > width.saturating_mul(4).saturating_add(64 << 10)
            {
                kept.push('…');
                break;
            }
            let matching = self.0.iter().filter(|secret| text[at..].starts_with(*secret));
            let secret_end = matching.map(|secret| at + secret.len()).max();
            if at >= hidden_until {
                left -= 1;
                match secret_end {
                    Some(_) => kept.push_str(HIDDEN),
                    None => kept.push(c),
                }
            }
            hidden_until = hidden_until.max(secret_end.unwrap_or(0));
        }
        kept
    }
}

/// [`Secrets::show`] for text that holds no secret.
pub fn one_line(text: &str, width: usize) -> String {
    Secrets::default().show(text, width)
}

fn push_escaped(out: &mut String, c: char) {
    match c {
        '"' | '\'' | '\\' => out.push(c),
        // Leaves printable characters alone; escapes control codes and direction overrides.
        _ => _ = write!(out, "{}", c.escape_debug()),
    }
}

/// A user's file as text: UTF-8, or UTF-16 with a BOM.
pub fn decode_file(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, encoding, true) => {
            let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
            Err(format!("line {line} is not valid {}; save the file as UTF-8", encoding.name()))
        }
    }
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

pub fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

pub fn size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. if bytes > 0 => format!("{}MiB", bytes >> 20),
        10.. if bytes > 0 => format!("{}KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

/// The candidates that `typo` may have meant, best first.
pub fn nearest<'a>(typo: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typo: String = typo.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| {
        // Jaro-Winkler alone misses one slip in a short word, such as `nto`.
        let floor = if strsim::osa_distance(&typo, name) == 1 { 0.95 } else { 0.0 };
        strsim::jaro_winkler(&typo, name).max(floor)
    };
    let mut scored: Vec<(f64, &str)> = candidates
        .into_iter()
        .map(|name| (likeness(&name.to_lowercase()), name))
        .filter(|(score, _)| *score >= 0.7)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shown_text_is_short_safe_and_free_of_secrets() {
        let mut secrets = Secrets::default();
        secrets.add("Bearer hunter2hunter2");
        secrets.add("er2xyz");
        for (text, width, want) in [
            ("prêt \"ok\"", 20, "prêt \"ok\""),
            ("a\nb\x1b[31m\u{202e}", 20, "a\\nb\\u{1b}[31m\\u{202e}"),
            ("abcdef", 3, "abc…"),
            ("bad token hunter2hunter2!", 40, "bad token ***!"),
            ("x hunter2hunter2 y", 4, "x *** …"),
            ("hunter2hunter2xyz", 40, "***"),
        ] {
            assert_eq!(secrets.show(text, width), want);
        }
    }
}
