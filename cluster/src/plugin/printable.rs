//! Makes text from the cluster safe for a terminal. Any user of the cluster may have written it.

use serde_json::Value;

/// `text` on one line, with no control characters.
pub fn printable(text: &str) -> String {
    probeshim::api::terminal::one_line(text, 1000)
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
