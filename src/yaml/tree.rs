//! The tree of a YAML document, and the ways to read it.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use indexmap::IndexMap;

use super::comment::Comments;

/// A value and the line it was written on. For a map's value, that is its key's line.
#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub value: Value,
    pub(super) comments: Option<Box<Comments>>,
}

/// What a node holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Map),
}

/// A map that keeps the order of its keys. It has a fast hasher, because wiring looks up so many
/// short keys.
pub(crate) type Map = IndexMap<Key, Node, foldhash::fast::RandomState>;

/// A value that is not a list or a map: its text without quotes or escapes, and its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub text: String,
    pub kind: Kind,
}

/// A scalar's type, which its spelling, quoting and tag decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    /// Unquoted text. kubectl reads YAML 1.1, where `on` is a boolean and `0644` a number.
    Plain,
    /// Text that was quoted or tagged, so that every reader takes it for text.
    Quoted,
    /// Tagged `!!binary`. The text is the base64, which may have line breaks in it.
    Binary,
}

/// A map key. Quoting is kept, but plays no part in telling keys apart.
#[derive(Clone, Debug)]
pub struct Key(pub Scalar);

impl Node {
    pub const NULL: Self = Self::scalar(String::new(), Kind::Null);

    /// A node with no comments. Line 0 is for a value that was not read from a file.
    pub(crate) const fn at_line(line: usize, value: Value) -> Self {
        Self { line, value, comments: None }
    }

    pub(super) const fn scalar(text: String, kind: Kind) -> Self {
        Self::at_line(0, Value::Scalar(Scalar { text, kind }))
    }

    /// The value of `key`, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    /// The value at a path of keys, or null.
    pub fn at(&self, path: &[&str]) -> &Node {
        static MISSING: Node = Node::NULL;
        path.iter().try_fold(self, |node, key| node.get(key)).unwrap_or(&MISSING)
    }

    /// The text of a map's value.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    /// The items of a list. Empty for anything else.
    pub fn items(&self) -> &[Node] {
        self.as_list().unwrap_or_default()
    }

    /// The keys and values of a map. Empty for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.as_map().into_iter().flatten().map(|(key, node)| (key.as_str(), node))
    }

    /// The items of a list, or the values of a map.
    pub(super) fn children(&self) -> impl Iterator<Item = &Node> {
        self.items().iter().chain(self.entries().map(|(_, node)| node))
    }

    /// A whole number as kubectl reads it: `010` is 8, `1_000` is 1000 and `"1"` is text.
    pub(crate) fn as_count(&self) -> Option<u64> {
        let scalar = self.as_scalar().filter(|s| matches!(s.kind, Kind::Number | Kind::Plain))?;
        let digits = scalar.text.trim_end_matches(".0").replace('_', "");
        let octal = digits.strip_prefix('0').and_then(|rest| u64::from_str_radix(rest, 8).ok());
        octal.or_else(|| digits.parse().ok())
    }

    /// A boolean as kubectl reads it.
    pub(crate) fn as_flag(&self) -> Option<bool> {
        let scalar = self.as_scalar().filter(|s| matches!(s.kind, Kind::Bool | Kind::Plain))?;
        flag(&scalar.text)
    }

    pub(crate) fn as_map(&self) -> Option<&Map> {
        match &self.value {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    pub(crate) fn as_list(&self) -> Option<&[Node]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub(crate) fn as_scalar(&self) -> Option<&Scalar> {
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

    /// Whether it is null, or a map or a list with nothing in it.
    pub(crate) fn is_empty(&self) -> bool {
        self.as_text().is_none() && self.items().is_empty() && self.entries().next().is_none()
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
                Kind::Plain | Kind::Quoted | Kind::Binary => text.as_str().into(),
            },
        }
    }
}

/// Reads a boolean of YAML 1.1, which has more words for them than 1.2.
pub(super) fn flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// Where a value stands in its file, and its comments, do not change what it means.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Key {
    pub(crate) fn as_str(&self) -> &str {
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
