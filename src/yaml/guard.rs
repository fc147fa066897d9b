//! Refuses, before parsing, the two inputs that serde_yaml handles badly.

use std::collections::HashSet;

use super::YamlError;

/// Far above `MAX_DEPTH`, because this count also sees brackets inside strings.
const MAX_OPEN_BRACKETS: usize = 1000;

/// The scanner takes quadratic time on nested brackets, and runs before the depth limit applies.
pub fn refuse_runaway_nesting(text: &str) -> Result<(), YamlError> {
    let mut open = 0;
    let mut line = 1;
    for byte in text.bytes() {
        match byte {
            b'\n' => line += 1,
            b']' | b'}' => open -= usize::from(open > 0),
            b'[' | b'{' if open < MAX_OPEN_BRACKETS => open += 1,
            b'[' | b'{' => return Err(YamlError::too_deep(line)),
            _ => {}
        }
    }
    Ok(())
}

/// Whether an anchor, alias or tag could stand right after `before`.
pub fn value_starts_after(before: &str) -> bool {
    before.trim_end_matches(' ').ends_with([':', '-', '[', ',', '\n'])
}

/// Once an anchor is defined twice, its aliases may resolve to the next anchor's value.
pub fn refuse_reused_anchors(text: &str) -> Result<(), YamlError> {
    let mut defined = HashSet::new();
    let mut redefined = HashSet::new();
    let mut mixed_up = HashSet::new();
    for at in memchr::memchr2_iter(b'&', b'*', text.as_bytes()) {
        let (before, after) = text.split_at(at);
        let end = after[1..].find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
        let name = &after[1..end.map_or(after.len(), |end| end + 1)];
        if name.is_empty() || !value_starts_after(before) {
            continue;
        }
        if after.starts_with('&') {
            mixed_up.extend(redefined.drain());
            mixed_up.remove(name);
            if !defined.insert(name) {
                redefined.insert(name);
            }
        } else if mixed_up.contains(name) {
            return Err(YamlError {
                line: before.matches('\n').count() + 1,
                message: format!("the anchor &{name} is defined twice; give each its own name"),
            });
        }
    }
    Ok(())
}

/// Empties comments, block scalars, and quoted values that end their line. Line numbers stay.
pub fn without_long_strings(text: &str) -> String {
    let mut kept = String::new();
    let mut block_indent = None;
    for line in text.lines() {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        if !content.is_empty() && block_indent.is_none_or(|outer| indent <= outer) {
            let entry = content.trim_start_matches(['-', ' ']);
            let (value, parent) = match entry.split_once(": ") {
                Some((_, value)) if !entry.starts_with(['"', '\'']) => {
                    (value.trim(), line.len() - entry.len())
                }
                _ => (entry, indent),
            };
            block_indent = value.starts_with(['|', '>']).then_some(parent);
            let is_quoted = ['"', '\'']
                .iter()
                .any(|quote| value.starts_with(*quote) && value.ends_with(*quote));
            kept.push_str(if is_quoted || content.starts_with('#') { "" } else { line });
        }
        kept.push('\n');
    }
    kept
}
