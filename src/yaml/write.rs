//! [`Node`] to text that means the same in YAML 1.1 and 1.2.

use std::fmt::Write;

use super::{Kind, Node, Scalar, Value};

/// Readers give up on a longer key unless it has a `?` before it.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document in block style, ending in a newline.
pub fn write(node: &Node) -> String {
    let mut out = String::new();
    value(&mut out, node, 0);
    out
}

/// Starts where `out` ends. Further lines are indented by `indent`.
fn value(out: &mut String, node: &Node, indent: usize) {
    match &node.value {
        Value::Scalar(scalar) if fits_a_block(&scalar.text) => block(out, &scalar.text, indent),
        Value::Scalar(scalar) => {
            inline(out, scalar);
            out.push('\n');
        }
        Value::List(items) if items.is_empty() => out.push_str("[]\n"),
        Value::Map(map) if map.is_empty() => out.push_str("{}\n"),
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index > 0 { indent } else { 0 });
                out.push_str("- ");
                value(out, item, indent + 2);
            }
        }
        Value::Map(map) => {
            for (index, (key, node)) in map.iter().enumerate() {
                pad(out, if index > 0 { indent } else { 0 });
                entry(out, &key.0, node, indent);
            }
        }
    }
}

fn entry(out: &mut String, key: &Scalar, node: &Node, indent: usize) {
    let start = out.len();
    inline(out, key);
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    if node.items().is_empty() && node.entries().next().is_none() {
        out.push_str(": ");
    } else {
        out.push_str(":\n");
        pad(out, indent + 2);
    }
    value(out, node, indent + 2);
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn inline(out: &mut String, Scalar { text, kind }: &Scalar) {
    match kind {
        Kind::Null => out.push_str("null"),
        Kind::Bool | Kind::Number => out.push_str(text),
        // Unchanged, so that `on` and `0644` stay whatever the reader took them for.
        Kind::Plain if survives_in_block_style(text) => out.push_str(text),
        Kind::Plain | Kind::Quoted => quoted(out, text),
    }
}

/// Some text is plain only between brackets, or away from the start of a line.
fn survives_in_block_style(plain: &str) -> bool {
    !matches!(plain, "" | "-" | "?" | "---" | "...") && !plain.ends_with(':')
}

fn quoted(out: &mut String, text: &str) {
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

/// YAML 1.1 breaks lines at U+2028 and U+2029.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Leaves out text that would need an indentation or "keep" indicator.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.strip_suffix('\n').unwrap_or(text).ends_with([' ', '\t', '\n'])
        && text.chars().all(|c| is_printable(c) || c == '\n' || c == '\t')
}

fn block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent.max(2) });
        out.push_str(line);
        out.push('\n');
    }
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
            "---", "é", "😀", "\u{85}", "\u{2028}", "\u{feff}", "\0", "|", "<<",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..5000 {
            let length = if round == 0 { 2000 } else { random.usize(..7) };
            let text: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let tree =
                Node::map([(&*text, Node::list([Node::list([&*text]), text.clone().into()]))]);
            let written = write(&tree);
            assert_eq!(read(&written, Dialect::Manifest).unwrap(), tree, "{written}");
        }
    }
}
