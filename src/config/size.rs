//! Estimates the memory that a part of a config takes once it is loaded. Pure.

use crate::yaml::{Node, Value};

/// A value's share of the tree, of the copy that is kept of it, and of the rule made from it.
const NODE: usize = 1200;
/// A value's text is held in the same places, and in the rule's label.
const COPIES_OF_TEXT: usize = 4;

/// The bytes that `node` and all below it take.
pub(crate) fn size_of_tree(node: &Node) -> usize {
    let content = match &node.value {
        Value::Scalar(scalar) => COPIES_OF_TEXT * scalar.text.len(),
        Value::List(items) => items.iter().map(size_of_tree).sum(),
        Value::Map(map) => map.values().map(size_of_tree).sum(),
    };
    NODE + content
}

/// The most bytes that `node` takes once each `${NAME}` in it is replaced by a value of `variables`.
pub(crate) fn size_with_variables(node: &Node, variables: &Node) -> usize {
    let values = variables.entries().filter_map(|(_, value)| value.as_text());
    let longest = values.map(str::len).max().unwrap_or(0);
    size_of_tree(node) + count_variables(node) * COPIES_OF_TEXT * longest
}

fn count_variables(node: &Node) -> usize {
    match &node.value {
        Value::Scalar(scalar) => scalar.text.matches("${").count(),
        Value::List(items) => items.iter().map(count_variables).sum(),
        Value::Map(map) => map.values().map(count_variables).sum(),
    }
}
