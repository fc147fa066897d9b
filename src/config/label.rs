//! Writes a rule as one line of YAML, by which reasons and explanations name it.

use crate::support::text::one_line;
use crate::yaml::{Kind, Node, Value};

/// The most characters in a label.
const WIDTH: usize = 200;

/// The label of `rule`, such as `not {json: $.state, equals: ERROR}`.
pub(crate) fn of_rule(rule: &Node, negated: bool) -> String {
    let mut label = String::from(if negated { "not " } else { "" });
    write_node(rule, &mut label);
    one_line(&label, WIDTH)
}

fn write_node(node: &Node, out: &mut String) {
    match &node.value {
        Value::List(items) => {
            out.push('[');
            write_parts(&mut items.iter().map(|item| (None, item)), out);
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            write_parts(&mut map.iter().map(|(key, part)| (Some(key.as_str()), part)), out);
            out.push('}');
        }
        Value::Scalar(scalar) => {
            let quote = if scalar.kind == Kind::Quoted { "'" } else { "" };
            out.extend([quote, &one_line(&scalar.text, WIDTH), quote]);
        }
    }
}

/// Writes the items of a list, or the keys and values of a map, with commas between them.
fn write_parts(parts: &mut dyn Iterator<Item = (Option<&str>, &Node)>, out: &mut String) {
    for (index, (key, part)) in parts.enumerate() {
        // Stop once the label is long enough to be cut, even if each character takes four bytes.
        if out.len() > WIDTH * 4 {
            break;
        }
        if index > 0 {
            out.push_str(", ");
        }
        if let Some(key) = key {
            out.extend([key, ": "]);
        }
        write_node(part, out);
    }
}
