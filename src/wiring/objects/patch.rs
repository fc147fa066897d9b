//! JSON Pointers, and the JSON Patch that turns one version of an object into another.

use super::views::name_of;
use crate::yaml::{Node, node};

/// A JSON Pointer with one more step.
pub(crate) fn step(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The JSON Pointer with these steps.
pub(crate) fn pointer_to(steps: &[&str]) -> String {
    steps.iter().map(|key| step("", key)).collect()
}

/// The keys that a JSON Pointer is made of.
pub(crate) fn steps(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

/// The operations that turn `old` into `new`. They touch no field that is the same in both. A `test`
/// of its name comes before the changes to an item of a list, which only an index can point at.
pub(crate) fn between(old: &Node, new: &Node) -> Vec<Node> {
    let mut operations = Vec::new();
    compare("", old, new, &mut operations);
    operations
}

/// One operation of a JSON Patch, such as `add` or `test`.
pub(crate) fn operation(kind: &str, pointer: &str, value: &Node) -> Node {
    // Kustomize trims a patch's text, so a value at its very end would lose its final newline.
    node!({"op": kind, "value": value, "path": pointer})
}

/// The operation that removes the entry or the item `key` of what `pointer` points at.
fn removal(pointer: &str, key: &str) -> Node {
    node!({"op": "remove", "path": (step(pointer, key))})
}

/// Adds the operations for the field at `pointer`.
fn compare(pointer: &str, old: &Node, new: &Node, operations: &mut Vec<Node>) {
    if old == new {
        return;
    }
    if old.as_map().is_some() && new.as_map().is_some() {
        compare_maps(pointer, old, new, operations);
    } else if let Some((old, new)) = old.as_list().zip(new.as_list())
        && old.iter().zip(new).all(|(a, b)| !name_of(a).is_empty() && name_of(a) == name_of(b))
    {
        compare_lists(pointer, old, new, operations);
    } else {
        // On a key that exists, `add` replaces the value.
        operations.push(operation("add", pointer, new));
    }
}

fn compare_maps(pointer: &str, old: &Node, new: &Node, operations: &mut Vec<Node>) {
    for (key, _) in old.entries().filter(|(key, _)| new.get(key).is_none()) {
        operations.push(removal(pointer, key));
    }
    for (key, value) in new.entries() {
        match old.get(key) {
            Some(was) => compare(&step(pointer, key), was, value, operations),
            None => operations.push(operation("add", &step(pointer, key), value)),
        }
    }
}

/// Compares two lists whose items have the same names, up to the end of the shorter one.
fn compare_lists(pointer: &str, old: &[Node], new: &[Node], operations: &mut Vec<Node>) {
    for (index, (was, item)) in old.iter().zip(new).enumerate() {
        if was != item {
            let pointer = step(pointer, &index.to_string());
            operations.push(operation("test", &step(&pointer, "name"), was.at(&["name"])));
            compare(&pointer, was, item, operations);
        }
    }
    for index in (new.len()..old.len()).rev() {
        operations.push(removal(pointer, &index.to_string()));
    }
    for item in new.iter().skip(old.len()) {
        operations.push(operation("add", &step(pointer, "-"), item));
    }
}
