//! Reads and writes the values of a container's variables, in which the kubelet expands `$(NAME)`
//! and turns `$$` into `$`.

use std::ops::Range;

/// Linux allows one variable this many bytes, with its name, `=` and a final NUL.
const LARGEST: usize = 128 << 10;

/// The value that the kubelet expands to `text`.
pub(crate) fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

/// What the kubelet makes of a value that refers to no other variable.
pub(crate) fn unescape(value: &str) -> String {
    value.replace("$$", "$")
}

/// Whether a program can start with this variable.
pub(crate) fn fits(name: &str, text: &str) -> bool {
    name.len() + text.len() + 2 <= LARGEST
}

/// The name in each `$(NAME)` that the kubelet would expand.
pub(crate) fn references(value: &str) -> impl Iterator<Item = &str> {
    reference_ranges(value).into_iter().map(|range| &value[range])
}

/// Returns `value` with each `$(NAME)` pointed at the variable that `rename` gives for it.
pub(crate) fn rename_references(value: &str, rename: impl Fn(&str) -> String) -> String {
    let mut renamed = String::new();
    let mut copied = 0;
    for name in reference_ranges(value) {
        renamed.push_str(&value[copied..name.start]);
        copied = name.end;
        renamed.push_str(&rename(&value[name]));
    }
    renamed + &value[copied..]
}

/// Where the name of each reference stands in `value`.
fn reference_ranges(value: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut position = 0;
    while let Some(offset) = value[position..].find('$') {
        position += offset + 1;
        if value[position..].starts_with('$') {
            position += 1;
        } else if value[position..].starts_with('(') {
            let Some(length) = value[position..].find(')') else { break };
            ranges.push(position + 1..position + length);
            position += length;
        }
    }
    ranges
}
