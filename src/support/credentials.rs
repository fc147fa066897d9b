//! Guesses which words in a piece of text are credentials, by their names and their looks. Pure.

/// Words that mark a credential when they stand alone in a name, as in `X-Api-Key`.
const NAMES: [&str; 11] = [
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "key",
    "login",
    "pass",
    "pwd",
    "sig",
];
/// Words that mark a credential even at the end of a longer word, as in `PGPASSWORD`.
const ENDINGS: [&str; 7] =
    ["apikey", "passwd", "password", "secret", "sessionid", "signature", "token"];

/// Whether a header, parameter, command or variable of this name carries a credential.
pub(crate) fn is_credential_name(name: &str) -> bool {
    // Splits the name into lower-case words, at punctuation and at camelCase capitals.
    let mut words = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            words.push(' ');
        }
        words.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    words
        .split(' ')
        .any(|word| NAMES.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// What follows the first name of a credential in `piece`, as in `token=X` or `AUTH user X`.
pub(crate) fn named_value(piece: &str) -> Option<&str> {
    let is_separator = |c: char| c.is_whitespace() || "=:\"'{}".contains(c);
    let mut end = 0;
    for word in piece.split_inclusive(is_separator) {
        end += word.len();
        if is_credential_name(word) {
            return Some(piece[end..].trim_matches(is_separator)).filter(|value| !value.is_empty());
        }
    }
    None
}

/// The words of eight bytes or more that mix letters and digits. Such a word may be a key, whatever
/// it is called.
pub(crate) fn random_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "&=;,\"'".contains(c)).filter(|word| {
        let has = |kind: fn(&u8) -> bool| word.as_bytes().iter().any(kind);
        word.len() >= 8 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_by_its_name() {
        for (piece, value) in [
            ("X-Api-Key: abc", Some("abc")),
            ("accessToken=abc", Some("abc")),
            (r#"{"password": "a b"}"#, Some("a b")),
            ("AUTH me abc", Some("me abc")),
            ("X-Env: production", None),
            ("bypass=cache", None),
            ("INFO keyspace", None),
            ("EXISTS key", None),
        ] {
            assert_eq!(named_value(piece), value, "{piece}");
        }
    }
}
