//! Writes a tree as text that means the same in YAML 1.1 and 1.2.

use std::fmt::Write;

use super::comment::{Comment, Comments};
use super::tree::{Kind, Node, Scalar, Value};

/// The longest key that is written without a `?` before it. Readers give up on a longer one.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document in block style, ending in a newline, without its comments.
pub fn write(node: &Node) -> String {
    Writer { out: String::new(), has_comments: false }.document(node)
}

/// As [`write()`], but with the comments.
pub(crate) fn write_with_comments(node: &Node) -> String {
    Writer { out: String::new(), has_comments: true }.document(node)
}

/// Collects a document's text. Each method starts where `out` ends, and indents further lines by
/// `indent`.
struct Writer {
    out: String,
    has_comments: bool,
}

impl Writer {
    fn document(mut self, root: &Node) -> String {
        self.comment_lines(&self.comments(root).above, 0);
        self.item(root, 0);
        self.comment_lines(&self.comments(root).below, 0);
        self.out
    }

    /// The comments to write for `node`, which are none if comments are left out.
    fn comments<'a>(&self, node: &'a Node) -> &'a Comments {
        static NONE: Comments = Comments { above: Vec::new(), beside: None, below: Vec::new() };
        node.comments.as_deref().filter(|_| self.has_comments).unwrap_or(&NONE)
    }

    fn comment_lines(&mut self, comments: &[Comment], indent: usize) {
        for comment in comments {
            self.out.extend(["#", &comment.text, "\n"]);
            pad(&mut self.out, indent);
        }
    }

    /// Ends the line, after the comment that stands beside `node`.
    fn end_line(&mut self, node: &Node) {
        if let Some(comment) = &self.comments(node).beside {
            self.out.extend([" #", &comment.text]);
        }
        self.out.push('\n');
    }

    /// Writes a value that has no key before it: the root, or an item of a list.
    fn item(&mut self, node: &Node, indent: usize) {
        if has_children(node) {
            self.comment_lines(self.comments(node).beside.as_slice(), indent);
        }
        self.value(node, indent);
    }

    fn value(&mut self, node: &Node, indent: usize) {
        match &node.value {
            Value::Scalar(scalar) if fits_a_block(scalar) => self.block(node, &scalar.text, indent),
            Value::Scalar(scalar) => {
                write_inline(&mut self.out, scalar);
                self.end_line(node);
            }
            Value::List(_) | Value::Map(_) if !has_children(node) => {
                self.out.push_str(if node.as_list().is_some() { "[]" } else { "{}" });
                self.end_line(node);
            }
            Value::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    pad(&mut self.out, if index > 0 { indent } else { 0 });
                    self.comment_lines(&self.comments(item).above, indent);
                    self.out.push_str("- ");
                    self.item(item, indent + 2);
                }
            }
            Value::Map(map) => {
                for (index, (key, node)) in map.iter().enumerate() {
                    pad(&mut self.out, if index > 0 { indent } else { 0 });
                    self.comment_lines(&self.comments(node).above, indent);
                    self.entry(&key.0, node, indent);
                }
            }
        }
    }

    /// Writes one key of a map and its value.
    fn entry(&mut self, key: &Scalar, node: &Node, indent: usize) {
        let start = self.out.len();
        write_inline(&mut self.out, key);
        if self.out.len() - start > LONGEST_SIMPLE_KEY {
            self.out.insert_str(start, "? ");
            self.out.push('\n');
            pad(&mut self.out, indent);
        }
        self.out.push(':');
        if has_children(node) {
            self.end_line(node);
            pad(&mut self.out, indent + 2);
        } else {
            self.out.push(' ');
        }
        self.value(node, indent + 2);
    }

    /// Writes text of several lines as a `|` block.
    fn block(&mut self, node: &Node, text: &str, indent: usize) {
        self.out.push_str(if text.ends_with('\n') { "|" } else { "|-" });
        self.end_line(node);
        for line in text.lines() {
            pad(&mut self.out, if line.is_empty() { 0 } else { indent.max(2) });
            self.out.extend([line, "\n"]);
        }
    }
}

fn has_children(node: &Node) -> bool {
    node.children().next().is_some()
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

/// Writes a scalar on one line, in quotes if it needs them.
fn write_inline(out: &mut String, Scalar { text, kind }: &Scalar) {
    match kind {
        Kind::Null => out.push_str("null"),
        Kind::Bool | Kind::Number => out.push_str(text),
        // Unchanged, so that `on` and `0644` stay whatever the reader took them for.
        Kind::Plain if survives_in_block_style(text) => out.push_str(text),
        Kind::Plain | Kind::Quoted => write_quoted(out, text),
        Kind::Binary => {
            out.push_str("!!binary ");
            write_quoted(out, text);
        }
    }
}

/// Whether `plain` can stay unquoted. Some text is plain only between brackets, or away from the
/// start of a line.
fn survives_in_block_style(plain: &str) -> bool {
    let is_indicator =
        || matches!(plain.split([' ', '\t']).next(), Some("" | "-" | "?" | "---" | "..."));
    (plain.starts_with(char::is_alphanumeric) || !is_indicator()) && !plain.ends_with(':')
}

/// Writes `text` in double quotes, or in single ones if that saves escapes.
fn write_quoted(out: &mut String, text: &str) {
    if text.contains('"') && !text.contains('\'') && text.chars().all(is_printable) {
        _ = write!(out, "'{text}'");
        return;
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ if is_printable(c) => out.push(c),
            _ => _ = write!(out, "\\u{:04x}", u32::from(c)),
        }
    }
    out.push('"');
}

/// Whether `c` can be written with no escape. YAML 1.1 breaks lines at U+2028 and U+2029.
pub(super) fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether a scalar can be written as a `|` block. Text that would need an indentation or "keep"
/// indicator is quoted instead.
fn fits_a_block(Scalar { text, kind }: &Scalar) -> bool {
    *kind != Kind::Binary
        && text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.strip_suffix('\n').unwrap_or(text).ends_with([' ', '\t', '\n'])
        && text.chars().all(|c| is_printable(c) || c == '\n' || c == '\t')
}

/// Whether every reader takes `text` for that text when it has no quotes.
pub(super) fn is_text_unquoted(text: &str) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"/._-".contains(&b))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::{Dialect, read};

    #[test]
    fn any_text_reads_back_as_itself() {
        let pieces = [
            "a", "on", "0644", " ", "\n", "\n", "\r", "\t", "\"", "'", "\\", ": ", " #", "-",
            "---", "é", "😀", "\u{85}", "\u{2028}", "\u{2029}", "\u{feff}", "\0", "|", "<<",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..5000 {
            let length = if round == 0 { 2000 } else { random.usize(..7) };
            let text: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let tree =
                Node::map([(&*text, Node::list([Node::list([&*text]), text.clone().into()]))]);
            let written = write(&tree);
            assert_eq!(read(&written, Dialect::Manifest).unwrap(), tree, "{written}");
            let second_reading: serde_json::Value = serde_yaml::from_str(&written).unwrap();
            assert_eq!(second_reading, tree.to_json(), "{written}");
        }
    }
}
