//! Finds the passwords in any URLs that a text holds, such as `postgres://app:PASSWORD@db`. Pure.
//!
//! An app's error often quotes the URL of its own database, whose password no config names.

use std::ops::Range;

use super::credentials::is_credential_name;

/// A URL's punctuation, under one kind of escaping.
struct Spelling {
    /// What follows the scheme.
    slashes: &'static str,
    colon: &'static str,
    at_sign: &'static str,
}

/// As it is, and as JSON, HTML and percent-encoding may escape it.
const SPELLINGS: [Spelling; 5] = [
    Spelling { slashes: "://", colon: ":", at_sign: "@" },
    Spelling { slashes: r":\/\/", colon: ":", at_sign: "@" },
    Spelling { slashes: ":&#x2F;&#x2F;", colon: ":", at_sign: "@" },
    Spelling { slashes: "%3A%2F%2F", colon: "%3A", at_sign: "%40" },
    Spelling { slashes: "%3a%2f%2f", colon: "%3a", at_sign: "%40" },
];

/// The byte range of each password in `text`, ordered by where it starts.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for spelling in &SPELLINGS {
        // Each piece but the first starts just after a scheme, and stops before the next URL's.
        for piece in text.split(spelling.slashes).skip(1) {
            let url = piece.split(ends_a_url).next().unwrap_or_default();
            let passwords = password_before_host(url, spelling).into_iter();
            let passwords = passwords.chain(passwords_in_query(url));
            found.extend(passwords.filter_map(|password| range_within(text, password)));
        }
    }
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
/// A password may hold an unescaped `@` or `/`, which is often the very reason for the error.
fn password_before_host<'a>(url: &'a str, spelling: &Spelling) -> Option<&'a str> {
    let (user, rest) = url.split_once(spelling.colon)?;
    if user.contains(['/', '?', '#', '[']) {
        // The colon is in a path, a query or an IPv6 address.
        return None;
    }
    let first_at_sign = rest.find(spelling.at_sign)?;
    let after_digits = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_digits.len() < rest.len() && after_digits.starts_with(['/', '?', '\\']);
    if is_port {
        return None;
    }
    let path = rest[first_at_sign..].find(['/', '?']).map_or(rest.len(), |at| first_at_sign + at);
    rest[..path].rsplit_once(spelling.at_sign).map(|(password, _host)| password)
}

/// The values of parameters such as `?password=…`, or `;password=…` in a JDBC URL.
fn passwords_in_query(url: &str) -> impl Iterator<Item = &str> {
    let parameters = url.split(['?', '&', ';']).skip(1).filter_map(|pair| pair.split_once('='));
    parameters.filter(|(name, _)| is_credential_name(name)).map(|(_, value)| value)
}
