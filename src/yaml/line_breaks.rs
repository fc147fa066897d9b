//! The three line breaks that YAML 1.1 has and YAML 1.2 does not. kubectl and Helm read YAML 1.1.
//!
//! U+0085 is simply a newline there. U+2028 and U+2029, the *separators*, end a line as a newline
//! does, but a value keeps them as they are, and never folds them into a space.
//!
//! Our parser reads YAML 1.2. So it is given a text in which every line break is a newline, which
//! has the same structure. Then each value that spans a separator is put together again here.

use granit_parser::{Event, Parser, ScalarStyle, Span};
use serde::de::IgnoredAny;

pub(super) const SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];
pub(super) const NEXT_LINE: char = '\u{85}';
const BLANKS: [char; 2] = [' ', '\t'];

/// Whether `c` ends a line in YAML 1.1. A CR is left out, as a newline nearly always follows it.
pub(super) fn is_line_break(c: char) -> bool {
    c == '\n' || c == NEXT_LINE || SEPARATORS.contains(&c)
}

/// Whether `text` has line breaks that only YAML 1.1 knows. In JSON they are plain characters.
pub(super) fn has_old_breaks(text: &str) -> bool {
    !text.is_ascii()
        && (text.contains(NEXT_LINE) || text.contains(SEPARATORS))
        && serde_json::from_str::<IgnoredAny>(text).is_err()
}

/// What ended each line of a document: a newline or a separator. The default has only newlines.
#[derive(Default)]
pub(super) struct LineBreaks(Vec<char>);

impl LineBreaks {
    /// Returns `text` with a newline for every line break, and a record of what they were.
    pub(crate) fn replace_in(text: &str) -> (String, Self) {
        let text = text.replace("\r\n", "\n").replace(['\r', NEXT_LINE], "\n");
        let breaks = text.chars().filter(|c| is_line_break(*c)).collect();
        (text.replace(SEPARATORS, "\n"), Self(breaks))
    }

    /// Returns a scalar's value in YAML 1.1, if a separator may make it differ from `parsed`.
    /// `parsed` is what the parser found at `span` in `text`, which has only newlines.
    pub(crate) fn restore(
        &self,
        parsed: &str,
        style: ScalarStyle,
        span: Span,
        text: &str,
    ) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let written = span.slice(text)?;
        match style {
            ScalarStyle::Literal { .. } => self.block(parsed, written, span, false),
            ScalarStyle::Folded { .. } => self.block(parsed, written, span, true),
            _ => {
                let breaks = self.between(span.start.line(), span.end.line());
                if breaks.iter().all(|c| *c == '\n') {
                    return None;
                }
                flow_scalar(written, style, breaks)
            }
        }
    }

    /// The breaks from the end of line `first` to the start of line `last`. Lines count from 1.
    fn between(&self, first: usize, last: usize) -> &[char] {
        let end = last.saturating_sub(1).min(self.0.len());
        &self.0[first.saturating_sub(1).min(end)..end]
    }

    /// Puts a `|` or `>` scalar together. `written` starts at its first line of content.
    fn block(&self, parsed: &str, written: &str, span: Span, is_folded: bool) -> Option<String> {
        let first_line = span.start.line();
        // The parser has already decided how many breaks stay before and after the content.
        let leading = parsed.len() - parsed.trim_start_matches('\n').len();
        let trailing = parsed.len() - parsed.trim_end_matches('\n').len();
        if leading == parsed.len() {
            let end_line = span.end.line();
            return Some(self.between(end_line.checked_sub(leading)?, end_line).iter().collect());
        }

        let mut value =
            String::from_iter(self.between(first_line.checked_sub(leading)?, first_line));
        let mut previous: Option<(usize, &str)> = None;
        for (number, line) in (first_line..).zip(written.split('\n')) {
            let indent = if number == first_line { 0 } else { span.start.col() };
            let Some(content) = line.get(indent..).filter(|content| !content.is_empty()) else {
                continue;
            };
            if let Some((previous_number, previous_content)) = previous {
                let breaks = self.between(previous_number, number);
                let is_indented =
                    previous_content.starts_with(BLANKS) || content.starts_with(BLANKS);
                if is_folded && !is_indented {
                    value.extend(fold(breaks));
                } else {
                    value.extend(breaks);
                }
            }
            value.push_str(content);
            previous = Some((number, content));
        }
        let (last_line, _) = previous?;
        value.extend(self.between(last_line, last_line + trailing));
        Some(value)
    }
}

/// What a run of line breaks becomes where lines are folded. One newline becomes a space, and a
/// newline before other breaks is dropped. A separator stays.
fn fold(breaks: &[char]) -> &[char] {
    match breaks {
        ['\n'] => &[' '],
        ['\n', later @ ..] => later,
        all => all,
    }
}

/// Puts a plain or quoted scalar together. `breaks` are those that its lines ended with.
fn flow_scalar(written: &str, style: ScalarStyle, breaks: &[char]) -> Option<String> {
    match style {
        ScalarStyle::DoubleQuoted { .. } => {
            // The parser reads the escapes, once the scalar is on one line.
            let one_line = join_lines(written, breaks, true).replace('\n', "\\n");
            Parser::new_from_str(&one_line).find_map(|event| match event {
                Ok((Event::Scalar { value, .. }, _)) => Some(value.into_owned()),
                _ => None,
            })
        }
        ScalarStyle::SingleQuoted { .. } => {
            let inside = written.strip_prefix('\'')?.strip_suffix('\'')?;
            Some(join_lines(inside, breaks, false).replace("''", "'"))
        }
        _ => Some(join_lines(written, breaks, false)),
    }
}

/// Folds each run of line breaks in `written`, and drops the blanks around it. With `has_escapes`,
/// a backslash protects the blank after it, and removes the line break after it.
fn join_lines(written: &str, breaks: &[char], has_escapes: bool) -> String {
    let mut joined = String::new();
    let mut breaks = breaks.iter().copied();
    let mut rest = written;
    while let Some(c) = rest.chars().next() {
        let is_escape = has_escapes && c == '\\';
        let escapes_a_break = is_escape && rest[1..].starts_with('\n');
        if escapes_a_break {
            rest = &rest[1..];
        }
        let after_space = rest.trim_start_matches([' ', '\t', '\n']);
        let space = &rest[..rest.len() - after_space.len()];
        if space.contains('\n') {
            let run: Vec<char> = breaks.by_ref().take(space.matches('\n').count()).collect();
            joined.extend(if escapes_a_break {
                run.get(1..).unwrap_or_default()
            } else {
                fold(&run)
            });
            rest = after_space;
        } else if !space.is_empty() {
            joined.push_str(space);
            rest = after_space;
        } else {
            let mut chars = rest.chars();
            joined.extend(chars.by_ref().take(if is_escape { 2 } else { 1 }));
            rest = chars.as_str();
        }
    }
    joined
}
