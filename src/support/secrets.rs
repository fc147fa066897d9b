//! Hides secrets in text that is shown, also where an app echoes them escaped. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::text::{char_boundary_before, escape_control_codes};
use super::url_passwords::{self, range_within};

const HIDDEN: &str = "***";
/// The shortest secret that is hidden. Hiding shorter ones would blank out ordinary words.
const MIN_WHOLE: usize = 4;
/// The shortest word of a longer secret that is also hidden where it appears alone.
const MIN_PART: usize = 6;
/// This many characters of a secret's start are hidden too, in case the app cut its echo short.
const MIN_START: usize = 16;
/// The most bytes that one escaped character takes: four bytes, each percent-encoded twice.
const LONGEST_ESCAPE: usize = 20;
/// How many bytes on either side of the shown text are searched for a secret that reaches into it.
const SURROUNDINGS: usize = 8 << 10;

/// Strings that must not appear in any output. A clone is cheap.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets(Option<Arc<BTreeSet<String>>>);

impl Secrets {
    /// Adds `secret` and its parts, such as the token in `Bearer TOKEN` or `key=TOKEN`.
    pub(crate) fn add(&mut self, secret: &str) {
        let words = secret.split(|c: char| c.is_whitespace() || "&=;,\"'".contains(c));
        let parts = words.filter(|part| part.len() >= MIN_PART);
        let whole = Some(secret.trim()).filter(|whole| whole.len() >= MIN_WHOLE);
        for secret in parts.chain(whole).filter(|word| *word != "Bearer") {
            self.insert(secret);
        }
    }

    /// Adds all the secrets of `other`.
    pub(crate) fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|secret| self.insert(secret));
    }

    /// The first `width` characters of `text`, with secrets hidden and control codes escaped.
    pub(crate) fn show(&self, text: &str, width: usize) -> String {
        escape_control_codes(&self.hide(text, width))
    }

    /// The first `width` characters of `text`, with secrets and the passwords in URLs hidden.
    ///
    /// It hides first and shortens second, so that a cut cannot expose the start of a secret.
    pub(crate) fn hide(&self, text: &str, width: usize) -> String {
        self.hide_part(text, text, width)
    }

    /// [`Self::hide`] for a `part` that was selected from `whole`, as by a regex.
    ///
    /// The part may hold only a piece of a secret, which shows only in the text around it. If
    /// `part` is no slice of `whole`, it is searched alone.
    pub(crate) fn hide_part(&self, whole: &str, part: &str, width: usize) -> String {
        let Some(range) = range_within(whole, part) else {
            return self.hide(part, width);
        };
        // A whole secret uses up only one character of `width`. So the bytes are limited too, or a
        // huge text made of secrets would be searched to its end.
        let longest = width.saturating_mul(char::MAX.len_utf8()).saturating_add(SURROUNDINGS);
        let end = range.start + part.len().min(longest);
        let window_start = char_boundary_before(whole, range.start.saturating_sub(SURROUNDINGS));
        let window = &whole[window_start..char_boundary_before(whole, end + SURROUNDINGS)];
        let shown = range.start - window_start..end - window_start;

        let mut passwords = url_passwords::find(window).into_iter().peekable();
        let mut kept = String::new();
        let mut characters_left = width;
        let mut hidden_until = 0;
        let mut is_cut = end < range.end;
        for (at, c) in window.char_indices().take_while(|(at, _)| *at < shown.end) {
            let continues_a_secret = at < hidden_until && at != shown.start;
            while let Some(password) = passwords.next_if(|password| password.start <= at) {
                hidden_until = hidden_until.max(password.end);
            }
            let can_reach_shown = |secret: &&str| at + secret.len() * LONGEST_ESCAPE > shown.start;
            let secrets = self.iter().filter(can_reach_shown);
            for length in secrets.filter_map(|secret| echo_length(secret, &window[at..])) {
                hidden_until = hidden_until.max(at + length);
            }
            if at < shown.start || continues_a_secret {
                continue;
            }
            if characters_left == 0 {
                is_cut = true;
                break;
            }
            characters_left -= 1;
            if at < hidden_until {
                kept.push_str(HIDDEN);
            } else {
                kept.push(c);
            }
        }
        if is_cut {
            kept.push('…');
        }
        kept
    }

    fn insert(&mut self, secret: &str) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(secret.into());
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|all| all.iter()).map(String::as_str)
    }
}

/// How many bytes at the start of `text` spell `secret`. `None` if `text` does not start with it.
///
/// Every escaping leaves letters and digits alone. So any other character may stand as itself, or
/// as whatever looks like a percent, HTML or backslash escape, however deeply these are nested.
fn echo_length(secret: &str, text: &str) -> Option<usize> {
    let first = secret.chars().next()?;
    if first.is_ascii_alphanumeric() && !text.starts_with(first) {
        return None;
    }
    // Every place in `text` where the characters matched so far could end. There may be several,
    // since an escape's length is not known.
    let mut ends = vec![0];
    for (matched, c) in secret.chars().enumerate() {
        let mut next: Vec<_> = ends.iter().flat_map(|&at| ends_of(c, text, at)).collect();
        next.sort_unstable();
        next.dedup();
        // Bounds the work on a text that is made of nothing but escapes.
        next.truncate(4 * LONGEST_ESCAPE);
        if next.is_empty() {
            return ends.last().copied().filter(|_| matched >= MIN_START);
        }
        ends = next;
    }
    ends.last().copied()
}

/// Where in `text` the character `c` could end, if it starts at `at`.
fn ends_of(c: char, text: &str, at: usize) -> impl Iterator<Item = usize> {
    let rest = &text[at..];
    let is_in_escape = |byte: &u8| byte.is_ascii_alphanumeric() || b"%&#;\\".contains(byte);
    let may_be_escaped = rest.starts_with(['%', '&', '\\']) && !c.is_ascii_alphanumeric();
    let escape = if may_be_escaped {
        rest.bytes().take(LONGEST_ESCAPE).take_while(is_in_escape).count()
    } else {
        0
    };
    let after_backslashes = rest.bytes().take(LONGEST_ESCAPE).take_while(|b| *b == b'\\').count();
    // The character itself may follow backslashes, and a form spells a space as `+`.
    let literal = [0, after_backslashes].into_iter().filter_map(move |skipped| {
        let is_there = rest[skipped..].starts_with(c) || (c == ' ' && rest.starts_with('+'));
        is_there.then_some(skipped + c.len_utf8())
    });
    (2..=escape).chain(literal).map(move |length| at + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shown_text_is_short_safe_and_free_of_secrets() {
        let mut secrets = Secrets::default();
        secrets.add("Bearer hunter2hunter2");
        secrets.add("er2xyz");
        secrets.add("0123456789abcdefghij");
        for (text, width, want) in [
            ("prêt \"ok\"", 20, "prêt \"ok\""),
            ("a\nb\x1b[31m\u{202e}", 20, "a\\nb\\u{1b}[31m\\u{202e}"),
            ("abcdef", 3, "abc…"),
            ("bad token hunter2hunter2!", 40, "bad token ***!"),
            ("x hunter2hunter2 y", 4, "x *** …"),
            ("hunter2hunter2xyz", 40, "***"),
            ("got 0123456789abcdefg...", 40, "got ***..."),
        ] {
            assert_eq!(secrets.show(text, width), want);
        }
    }

    #[test]
    fn a_password_in_a_url_is_hidden_whoever_owns_it() {
        for template in [
            "no route to postgres://app:PW@db:5432/shop?user=a@b, retrying",
            "redis://:PW@cache amqp://a:PW@one,amqp://b:PW@[::1]:5672",
            r#"{"url":"mongodb+srv:\/\/me@corp:PW@db\/x"}"#,
            "jdbc:mysql://db:3306/shop?user=app&password=PW&ssl=true",
            "jdbc:sqlserver://db;user=app;password=PW;",
            r"a:\\/\\/me:PW@db b:\u002F\u002Fme:PW@db c:&#x2f;&#x2f;me:PW@db d:&#47;&#47;me:PW@db",
            "next=https%3A%2F%2Fme%3APW%40host",
            "next=jdbc%3Amysql%3A%2F%2Fdb%3Fuser%3Dapp%26password%3DPW%26ssl%3Dtrue",
            r#"{"error":"postgres://db/shop?user=app\u0026password=PW\u0026ssl=true"}"#,
            r#"{"error":"jdbc:mysql://db/shop?user\u003dapp\u0026password\u003dPW"}"#,
            "http://localhost:8080/users/a@b http://10.0.0.1:80/a@b http://[::1]:80/a@b",
            "http://host:8080/login?user=a@b",
            "http://host:8080/users http://host/users/a@b ssh://git@host:22 http://a:@b",
        ] {
            let ordinary = ["x", "12345", "hunter2", "p@ss:wörd", "a/b+c='"];
            let like_a_port_or_a_host =
                ["123/abc", r"123\/abc", "p@ss/word", "123?abc", "p@ss?word"];
            for password in ordinary.into_iter().chain(like_a_port_or_a_host) {
                let shown = Secrets::default().show(&template.replace("PW", password), 200);
                assert_eq!(shown, template.replace("PW", "***"), "{password}");
            }
        }
    }

    #[test]
    fn no_selected_part_shows_any_of_a_secret() {
        let mut secrets = Secrets::default();
        secrets.add("XYZ-WVU.TS");
        let whole = "é state: XYZ-WVU.TS at db://me:QRP@host é";
        let offsets = || whole.char_indices().map(|(at, _)| at);
        for (start, end) in offsets().flat_map(|start| offsets().map(move |end| (start, end))) {
            let Some(part) = whole.get(start..end) else { continue };
            let shown = secrets.hide_part(whole, part, 99);
            let is_ordinary = |c: &char| c.is_lowercase();
            assert!(!shown.contains(char::is_uppercase), "{part:?} became {shown:?}");
            assert!(shown.chars().filter(is_ordinary).eq(part.chars().filter(is_ordinary)));
        }
    }

    #[test]
    fn a_secret_is_hidden_in_any_mix_of_escapings() {
        let escapings: [fn(char) -> String; 6] = [
            |c| c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
            |c| c.to_string().bytes().map(|byte| format!("%25{byte:02x}")).collect(),
            |c| format!("&#{};", u32::from(c)),
            |c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            |c| match c {
                '&' => "\\u0026amp;".into(),
                ' ' => "+".into(),
                _ => format!("\\{c}"),
            },
            String::from,
        ];
        let mut random = fastrand::Rng::with_seed(11);
        for secret in ["Xk3/9a+Qz!7b&m", "!pä ss\"😀", "a%2Fb\\c<"] {
            let mut secrets = Secrets::default();
            secrets.add(secret);
            for _ in 0..500 {
                let spell = |c: char| match c.is_ascii_alphanumeric() {
                    true => c.to_string(),
                    false => random.choice(escapings).unwrap()(c),
                };
                let echo: String = secret.chars().map(spell).collect();
                assert_eq!(secrets.show(&format!("bad: {echo}."), 99), "bad: ***.", "{echo}");
            }
        }
    }
}
