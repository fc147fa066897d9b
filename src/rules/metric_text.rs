//! Parses the lines of the Prometheus text format. Nothing is copied but by [`unescape`].

use std::borrow::Cow;

use super::value::Number;

/// Whether every line of `page` is a sample, a comment or blank.
pub(crate) fn is_metrics_page(page: &str) -> bool {
    page.lines()
        .map(str::trim_ascii)
        .all(|line| line.is_empty() || line.starts_with('#') || parse_sample(line, drop).is_some())
}

/// One `name="value"` between a series' braces.
pub(super) struct Label<'a> {
    pub name: &'a str,
    /// `=`, or in a selector also `!=`, `=~` or `!~`.
    pub operator: &'a str,
    /// The text between the quotes, still escaped.
    pub value: &'a str,
}

/// One line of a page.
pub(super) struct Sample<'a> {
    pub name: &'a str,
    /// The name and the labels, as written.
    pub series: &'a str,
    pub value: &'a str,
}

/// Parses `series value [timestamp] [# exemplar]`.
pub(super) fn parse_sample<'a>(
    line: &'a str,
    visit_label: impl FnMut(Label<'a>),
) -> Option<Sample<'a>> {
    let (name, rest) = parse_series(line, visit_label)?;
    let mut words = rest.split_ascii_whitespace().take_while(|word| *word != "#");
    let value = words.next()?;
    let is_number = |word| Number::parse(word).is_some();
    let well_formed =
        is_number(value) && words.next().is_none_or(is_number) && words.next().is_none();
    well_formed.then_some(Sample { name, series: &line[..line.len() - rest.len()], value })
}

/// Parses `name`, `name{labels}` or `{"name", labels}`. Returns the name and the text after the
/// series.
pub(super) fn parse_series<'a>(
    text: &'a str,
    mut visit_label: impl FnMut(Label<'a>),
) -> Option<(&'a str, &'a str)> {
    let (mut name, mut rest) = identifier(text);
    if let Some(inside) = rest.trim_ascii_start().strip_prefix('{') {
        rest = inside.trim_ascii_start();
        while !rest.starts_with('}') {
            let (key, after) = quoted(rest).unwrap_or_else(|| identifier(rest));
            rest = after.trim_ascii_start();
            match ["=~", "!~", "!=", "="].into_iter().find(|op| rest.starts_with(op)) {
                Some(operator) if !key.is_empty() => {
                    let (value, after) = quoted(rest[operator.len()..].trim_ascii_start())?;
                    visit_label(Label { name: key, operator, value });
                    rest = after.trim_ascii_start();
                }
                None if name.is_empty() && !key.is_empty() => name = key,
                _ => return None,
            }
            if !rest.starts_with('}') {
                rest = rest.strip_prefix(',')?.trim_ascii_start();
            }
        }
        rest = &rest[1..];
    }
    (!name.is_empty()).then_some((name, rest))
}

/// Splits `text` after the unquoted name that it starts with, which may be empty.
fn identifier(text: &str) -> (&str, &str) {
    let ends = |byte: u8| !byte.is_ascii_alphanumeric() && byte != b'_' && byte != b':';
    text.split_at(text.bytes().position(ends).unwrap_or(text.len()))
}

/// Returns the still escaped content of a leading `"string"`, and the text after it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut escaped = false;
    let end = inside.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

/// Replaces the escapes of a label's value: `\\`, `\"` and `\n`. It copies only if there is one.
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut unescaped = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == '\\' && matches!(next, 'n' | '"' | '\\'));
        unescaped.push(match escaped {
            Some('n') => '\n',
            Some(itself) => itself,
            None => c,
        });
    }
    unescaped.into()
}
