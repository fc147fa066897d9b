//! The regexes of JSONPath's `match()` and `search()`, whose syntax is I-Regexp (RFC 9485).

/// Rewrites an I-Regexp in the regex crate's syntax. With `whole`, it must match all of the text.
///
/// The one difference that matters is `.`, which in an I-Regexp does not match a CR.
pub(super) fn translate_pattern(pattern: &str, whole: bool) -> String {
    let mut translated = String::new();
    let mut is_in_class = false;
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        if c == '.' && !is_in_class {
            translated.push_str(r"[^\n\r]");
            continue;
        }
        translated.push(c);
        match c {
            '\\' => translated.extend(chars.next()),
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            _ => {}
        }
    }
    if whole { format!("^(?:{translated})$") } else { translated }
}
