//! Makes text from the cluster safe for a terminal. Any user of the cluster may have written it.

use serde_json::Value;

/// `text` on one line, with no control characters.
pub fn printable(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    probeshim::api::terminal::one_line(&lines.join("; "), 1000)
}

/// `text` as one word of a shell's command.
pub fn shell_word(text: &str) -> String {
    let text = printable(text);
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    if is_plain && !text.is_empty() { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A count and its noun, as in `1 pod` and `2 pods`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `json` with each of its strings made [`printable`].
pub fn printable_json(json: Value) -> Value {
    match json {
        Value::String(text) => printable(&text).into(),
        Value::Array(items) => items.into_iter().map(printable_json).collect(),
        Value::Object(map) => map.into_iter().map(|(key, it)| (key, printable_json(it))).collect(),
        other => other,
    }
}
