//! Makes trees from Rust values, and edits them.

use super::tree::{Key, Kind, Map, Node, Scalar, Value};
use super::write;

/// Makes a tree from JSON-like syntax. An expression of several tokens goes in parentheses.
macro_rules! node {
    ({ $($key:literal: $value:tt),* $(,)? }) => {
        $crate::yaml::Node::map([$(($key, $crate::yaml::node!($value))),*])
    };
    ([ $($item:tt),* $(,)? ]) => {
        $crate::yaml::Node::list([$($crate::yaml::node!($item)),*])
    };
    ($value:expr) => {
        $crate::yaml::Node::from($value)
    };
}
pub(crate) use node;

impl Node {
    pub(crate) fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Node)>) -> Self {
        let entries = entries.into_iter().map(|(key, node)| (Key(text_scalar(key)), node));
        Self::at_line(0, Value::Map(entries.collect()))
    }

    pub(crate) fn list(items: impl IntoIterator<Item: Into<Node>>) -> Self {
        Self::at_line(0, Value::List(items.into_iter().map(Into::into).collect()))
    }

    /// The node's map, to edit. Anything else is replaced by an empty map first.
    pub(crate) fn map_mut(&mut self) -> &mut Map {
        match self.value {
            Value::Map(ref mut map) => map,
            _ => {
                self.value = Value::Map(Map::default());
                self.map_mut()
            }
        }
    }

    /// The node's list, to edit. Anything else is replaced by an empty list first.
    pub(crate) fn list_mut(&mut self) -> &mut Vec<Node> {
        match self.value {
            Value::List(ref mut items) => items,
            _ => {
                self.value = Value::List(Vec::new());
                self.list_mut()
            }
        }
    }

    /// The value at a path of keys, which is made if it is missing.
    pub fn entry(&mut self, path: &[&str]) -> &mut Node {
        path.iter().fold(self, |node, key| {
            let map = node.map_mut();
            let found = map.get_index_of(*key);
            let index =
                found.unwrap_or_else(|| map.insert_full(Key(text_scalar(key)), Self::NULL).0);
            &mut map[index]
        })
    }

    /// Sets the value of `key`. A key that is already there keeps its place and its comments.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Node>) {
        self.entry(&[key]).value = value.into().value;
    }

    /// Takes `key` out of a map. The other keys keep their order.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        match &mut self.value {
            Value::Map(map) => map.shift_remove(key),
            _ => None,
        }
    }
}

/// A scalar that every reader takes for `text`. It is quoted only if it has to be.
fn text_scalar(text: &str) -> Scalar {
    let kind = if write::is_text_unquoted(text) { Kind::Plain } else { Kind::Quoted };
    Scalar { text: text.into(), kind }
}

impl From<&str> for Node {
    fn from(value: &str) -> Self {
        Self::at_line(0, Value::Scalar(text_scalar(value)))
    }
}

impl From<String> for Node {
    fn from(value: String) -> Self {
        value.as_str().into()
    }
}

impl From<bool> for Node {
    fn from(value: bool) -> Self {
        Self::scalar(value.to_string(), Kind::Bool)
    }
}

impl From<u64> for Node {
    fn from(value: u64) -> Self {
        Self::scalar(value.to_string(), Kind::Number)
    }
}

impl From<&serde_json::Value> for Node {
    fn from(value: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match value {
            Json::Null => Self::NULL,
            Json::Bool(flag) => (*flag).into(),
            Json::Number(number) => Self::scalar(number.to_string(), Kind::Number),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items),
            Json::Object(map) => Self::map(map.iter().map(|(key, value)| (&**key, value.into()))),
        }
    }
}

impl From<&Node> for Node {
    fn from(value: &Node) -> Self {
        value.clone()
    }
}
