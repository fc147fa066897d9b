//! Finds the passwords in any URLs and connection strings that a text holds, such as
//! `postgres://app:PASSWORD@db`. Pure.
//!
//! An app's error often quotes how it connects to its own database, whose password no config names.

use std::net::Ipv4Addr;
use std::ops::Range;

use super::credentials::is_credential_name;
use super::text::char_boundary_before;

/// A URL's punctuation, under one kind of escaping.
struct Spelling {
    /// What follows the scheme.
    slashes: &'static str,
    colon: &'static str,
    at_sign: &'static str,
    question_mark: &'static str,
    /// What may come between two parameters.
    separators: &'static [&'static str],
    /// What may come between a parameter's name and its value.
    equals_signs: &'static [&'static str],
}

/// The JSON writers of Go and Java escape `&` and `=` even where they leave slashes alone.
const PLAIN: Spelling = Spelling {
    slashes: "://",
    colon: ":",
    at_sign: "@",
    question_mark: "?",
    separators: &["&", ";", r"\u0026"],
    equals_signs: &["=", r"\u003d"],
};

const PERCENT_ENCODED: Spelling = Spelling {
    slashes: "%3A%2F%2F",
    colon: "%3A",
    at_sign: "%40",
    question_mark: "%3F",
    separators: &["%26", "%3B", "%3b", "&"],
    equals_signs: &["%3D", "%3d", "="],
};

/// As it is, and as JSON, HTML and percent-encoding may escape it.
const SPELLINGS: [Spelling; 9] = [
    PLAIN,
    Spelling { slashes: r":\/\/", ..PLAIN },
    Spelling { slashes: r":\\/\\/", ..PLAIN },
    Spelling { slashes: r":\u002F\u002F", ..PLAIN },
    Spelling { slashes: ":&#x2F;&#x2F;", ..PLAIN },
    Spelling { slashes: ":&#x2f;&#x2f;", ..PLAIN },
    Spelling { slashes: ":&#47;&#47;", ..PLAIN },
    PERCENT_ENCODED,
    Spelling { slashes: "%3a%2f%2f", colon: "%3a", question_mark: "%3f", ..PERCENT_ENCODED },
];

/// What follows the password in a data source name of Go's MySQL driver, which has no scheme.
const AFTER_MYSQL_PASSWORD: [&str; 6] = ["@tcp(", "@tcp4(", "@tcp6(", "@unix(", "@(", "@/"];
/// How the name of a password ends outside a URL. Wider names, such as `auth` and `key`, are common
/// on a status page, where their values are no secret.
const PASSWORD_KEYS: [&str; 3] = ["password", "passwd", "pwd"];
/// What may open and close the value of such a key: quotes, quotes inside JSON, and ODBC's braces.
const QUOTES: [(&str, &str); 4] = [("'", "'"), ("\"", "\""), ("\\\"", "\\\""), ("{", "}")];
/// How far the end of that value is looked for, so that a text with many keys takes linear time.
const LONGEST_PASSWORD: usize = 4096;

/// The byte range of each password in `text`, ordered by where it starts.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for spelling in &SPELLINGS {
        // Each piece but the first starts just after a scheme, and stops before the next URL's.
        for piece in text.split(spelling.slashes).skip(1) {
            let url = piece.split(ends_a_url).next().unwrap_or_default();
            let passwords = password_before_host(url, spelling).into_iter();
            let passwords = passwords.chain(passwords_in_query(url, spelling));
            found.extend(passwords.filter_map(|password| range_within(text, password)));
        }
    }
    let passwords = text.split(ends_a_url).filter_map(password_in_mysql_dsn);
    let passwords = passwords.chain(passwords_after_keys(text));
    found.extend(passwords.filter_map(|password| range_within(text, password)));
    found.retain(|range| !range.is_empty());
    found.sort_by_key(|range| range.start);
    found
}

/// Where `part` lies in `whole`, if it is a slice of that very string and not a copy.
pub(crate) fn range_within(whole: &str, part: &str) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    let end = start + part.len();
    (end <= whole.len()).then_some(start..end)
}

fn ends_a_url(c: char) -> bool {
    c.is_whitespace() || c == '"'
}

/// The password in `user:password@host/path`.
///
/// A password may hold an unescaped `@`, `/` or `?`, which is often the very reason for the error.
/// So `name:8080/a@b` may be a user and a password, or a host, a port and a path. On doubt, it is
/// taken for a password.
fn password_before_host<'a>(url: &'a str, spelling: &Spelling) -> Option<&'a str> {
    let (user, rest) = url.split_once(spelling.colon)?;
    let colon_is_in_path_or_ipv6 = user.contains(['/', '?', '#', '[']);
    let is_plainly_a_host = user == "localhost" || user.parse::<Ipv4Addr>().is_ok();
    if colon_is_in_path_or_ipv6 || is_plainly_a_host {
        return None;
    }
    let first_at_sign = rest.find(spelling.at_sign)?;
    if is_port_path_and_query(&rest[..first_at_sign]) {
        return None;
    }
    let query = query_start(&rest[first_at_sign..]).map_or(rest.len(), |at| first_at_sign + at);
    rest[..query].rsplit_once(spelling.at_sign).map(|(password, _host)| password)
}

/// The password in `user:password@tcp(host)/database`.
fn password_in_mysql_dsn(word: &str) -> Option<&str> {
    let end = AFTER_MYSQL_PASSWORD.iter().filter_map(|after| word.rfind(after)).max()?;
    let after_scheme = word[..end].split_once("://").map_or(&word[..end], |(_scheme, rest)| rest);
    after_scheme.split_once(':').map(|(_user, password)| password)
}

/// The passwords in `host=db password=…`, as libpq writes it, and in ODBC's `Server=db;Pwd=…`.
fn passwords_after_keys(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('=').filter_map(|(at, _)| {
        let name = text[..at].trim_end_matches(' ');
        let is_key = |key: &&str| {
            let ending = name.get(name.len().saturating_sub(key.len())..);
            ending.is_some_and(|ending| ending.eq_ignore_ascii_case(key))
        };
        let value = &text[at + 1..char_boundary_before(text, at + 1 + LONGEST_PASSWORD)];
        // `password = x` has a value, but `password= user=app` has none.
        let value = if name.len() < at { value.trim_start_matches(' ') } else { value };
        PASSWORD_KEYS.iter().any(is_key).then(|| leading_value(value))
    })
}

/// The value with which `text` starts, without its quotes.
fn leading_value(text: &str) -> &str {
    for (open, close) in QUOTES {
        if let Some(quoted) = text.strip_prefix(open) {
            let mut ends = quoted.match_indices(close).map(|(at, _)| &quoted[..at]);
            return ends.find(|value| !value.ends_with('\\')).unwrap_or(quoted);
        }
    }
    before_next_parameter(text.split(|c| ends_a_url(c) || c == ';').next().unwrap_or_default())
}

/// Cuts `value` where a URL's next parameter starts, as in `secret&ssl=true`.
fn before_next_parameter(value: &str) -> &str {
    let separators = PLAIN.separators.iter().flat_map(|separator| value.match_indices(separator));
    let last_equals_sign = value.rfind('=').unwrap_or(0);
    let end = separators.map(|(at, _)| at).filter(|at| *at < last_equals_sign).min();
    &value[..end.unwrap_or(value.len())]
}

/// Whether `text` starts as `8080/login?user=` does, which is too much for a password to match by chance.
fn is_port_path_and_query(text: &str) -> bool {
    let Some((port, path)) = text.split_once('/') else { return false };
    port.parse::<u16>().is_ok() && query_start(path).is_some()
}

/// Where the first `?name=` is in `text`.
fn query_start(text: &str) -> Option<usize> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let starts_a_parameter =
        |at: &usize| text[at + 1..].trim_start_matches(is_in_name).starts_with('=');
    text.match_indices('?').map(|(at, _)| at).find(starts_a_parameter)
}

/// The values of parameters such as `?password=…`, or `;password=…` in a JDBC URL.
fn passwords_in_query<'a>(url: &'a str, spelling: &Spelling) -> impl Iterator<Item = &'a str> {
    let mut pieces = vec![url];
    for separator in spelling.separators {
        pieces = pieces.into_iter().flat_map(|piece| piece.split(separator)).collect();
    }
    // A `?` may start the query or be part of a value, so its piece is read both ways.
    let after_question_mark = |piece: &&'a str| Some(piece.split_once(spelling.question_mark)?.1);
    let first_in_query: Vec<&str> = pieces.iter().filter_map(after_question_mark).collect();
    let name_and_value = |piece: &'a str| {
        let splits = spelling.equals_signs.iter().filter_map(|sign| piece.split_once(sign));
        splits.min_by_key(|(name, _)| name.len())
    };
    let parameters = pieces.into_iter().skip(1).chain(first_in_query).filter_map(name_and_value);
    parameters.filter(|(name, _)| is_credential_name(name)).map(|(_, value)| value)
}
