//! Cuts a stream into documents without parsing them, as kubectl does.

use serde::de::IgnoredAny;

use super::line_breaks::is_line_break;

/// The text of one document in a stream. The pieces, joined in order, are the stream.
pub struct Piece<'a> {
    /// The document, with the `---` line before it if there is one.
    pub text: &'a str,
    /// The line of the stream on which `text` starts, counted from 1.
    pub first_line: usize,
}

impl<'a> Piece<'a> {
    /// Splits the text into a head, which is the `---` line and the comments before the content,
    /// and the rest.
    pub(crate) fn head_and_body(&self) -> (&'a str, &'a str) {
        let is_head = |line: &&str| {
            let line = line.trim_start_matches('\u{feff}');
            is_comment(after_marker(line, "---").unwrap_or(line))
        };
        let head_lines = self.text.split_inclusive(is_line_break).take_while(is_head);
        self.text.split_at(head_lines.map(str::len).sum())
    }

    /// Whether the text starts with a `---` line.
    pub(crate) fn has_marker(&self) -> bool {
        after_marker(self.text, "---").is_some()
    }
}

/// Cuts `text` into its documents.
pub fn split(text: &str) -> Vec<Piece<'_>> {
    let mut ends = json_ends(text).unwrap_or_else(|| yaml_ends(text));
    ends.push(text.len());
    let mut start = 0;
    let mut line = 1;
    let piece = |end| {
        let piece = Piece { text: &text[start..end], first_line: line };
        line += memchr::memchr_iter(b'\n', piece.text.as_bytes()).count();
        start = end;
        piece
    };
    ends.into_iter().map(piece).filter(|piece| !piece.text.is_empty()).collect()
}

/// The offsets between JSON objects that follow each other with no `---`, as `jq` prints them.
/// `None` if `text` is not such a stream.
fn json_ends(text: &str) -> Option<Vec<usize>> {
    text.trim_start().strip_prefix('{')?;
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut ends = Vec::new();
    while let Some(Ok(_)) = values.next() {
        let rest = text[values.byte_offset()..].trim_start();
        if !rest.starts_with('{') {
            return rest.is_empty().then_some(ends);
        }
        ends.push(text.len() - rest.len());
    }
    // The broken object becomes the last piece, so that the error names it.
    Some(ends).filter(|ends| !ends.is_empty())
}

/// The offset of each `---` line but one that starts the text.
fn yaml_ends(text: &str) -> Vec<usize> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), b"\n---").map(|at| at + 1);
    starts.filter(|&at| after_marker(&text[at..], "---").is_some()).collect()
}

/// The rest of `line`, if it starts with `marker` as a word of its own.
fn after_marker<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    line.strip_prefix(marker)
        .filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n', '#']))
}

/// Whether `line` has no content: it is blank, a comment, or a directive such as `%YAML`.
fn is_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#' | '%'))
}
