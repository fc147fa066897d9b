//! A YAML tree that remembers line numbers and quoting, for configs and manifests. Pure.

mod guard;
mod read;

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use indexmap::IndexMap;

pub use read::{Dialect, MAX_DEPTH, YamlError, read};

/// A value and the line it was written on. For a map's value, that is its key's line.
#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Map),
}

pub type Map = IndexMap<Key, Node>;

#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    /// Unquoted text. kubectl reads YAML 1.1, where `on` is a boolean and `0644` a number.
    Plain,
    /// Text to every reader.
    Quoted,
}

/// A map key. Quoting is kept, but plays no part in telling keys apart.
#[derive(Clone, Debug)]
pub struct Key(pub Scalar);

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    pub fn as_map(&self) -> Option<&Map> {
        match &self.value {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_scalar(&self) -> Option<&Scalar> {
        match &self.value {
            Value::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The text of any scalar but null.
    pub fn as_text(&self) -> Option<&str> {
        self.as_scalar()
            .filter(|scalar| scalar.kind != Kind::Null)
            .map(|scalar| scalar.text.as_str())
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(|s| s.kind == Kind::Null)
    }

    /// The same data as JSON, read as YAML 1.2.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::List(items) => items.iter().map(Node::to_json).collect(),
            Value::Map(map) => {
                map.iter().map(|(key, node)| (key.as_str(), node.to_json())).collect()
            }
            Value::Scalar(Scalar { text, kind }) => match kind {
                Kind::Null => serde_json::Value::Null,
                Kind::Bool => text.eq_ignore_ascii_case("true").into(),
                Kind::Number => text.parse().unwrap_or_else(|_| text.as_str().into()),
                Kind::Plain | Kind::Quoted => text.as_str().into(),
            },
        }
    }
}

/// Where a value stands in its file does not change what it means.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Key {
    pub fn as_str(&self) -> &str {
        &self.0.text
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}
