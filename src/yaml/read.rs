//! Text to [`Node`], with merge keys applied and aliases expanded within a budget.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Key, Kind, Map, Node, Scalar, Value, guard};

pub const MAX_DEPTH: usize = 100;

/// Aliases may add this much to a document, in bytes of tree.
const ALIAS_ALLOWANCE: usize = 8 << 20;
const NODE_COST: usize = size_of::<Node>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// A repeated key is an error, and numbers keep their spelling: `1.10` is not `1.1`.
    Config,
    /// The last of a repeated or merged key wins, and JSON is read as JSON, as in kubectl.
    Manifest,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct YamlError {
    pub line: usize,
    pub message: String,
}

impl YamlError {
    pub(super) fn too_deep(line: usize) -> Self {
        let message = format!("nested more than {MAX_DEPTH} levels deep");
        Self { line, message }
    }
}

/// Reads one document.
pub fn read(text: &str, dialect: Dialect) -> Result<Node, YamlError> {
    if dialect == Dialect::Manifest
        && text.trim_start().starts_with('{')
        && let Ok(root) = Reader::new(text, dialect, Vec::new()).run_json()
    {
        return Ok(root);
    }
    let guard = |text: &str| {
        guard::refuse_runaway_nesting(text).and_then(|()| guard::refuse_reused_anchors(text))
    };
    guard(text).or_else(|error| match dialect {
        Dialect::Config => Err(error),
        // ConfigMaps hold scripts and other YAML, which must not count.
        Dialect::Manifest => guard(&guard::without_long_strings(text)),
    })?;
    let mut reader = Reader::new(text, dialect, Vec::new());
    let root = reader.run()?;
    if dialect == Dialect::Manifest || reader.kinds.iter().all(Option::is_none) {
        return Ok(root);
    }
    // serde gives a scalar's type or its spelling, never both, so ask a second time.
    Reader::new(text, dialect, reader.kinds).run()
}

struct Reader<'de> {
    text: &'de str,
    dialect: Dialect,
    line_ends: Vec<usize>,
    line: usize,
    depth: usize,
    budget: usize,
    /// For each node in visiting order, its kind if it is a null, boolean or number.
    kinds: Vec<Option<Kind>>,
    visited: usize,
    /// serde's errors cannot carry our line number, so the real one waits here.
    refusal: Option<YamlError>,
}

impl<'de> Reader<'de> {
    fn new(text: &'de str, dialect: Dialect, kinds: Vec<Option<Kind>>) -> Self {
        Self {
            text,
            dialect,
            line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
            line: 1,
            depth: 0,
            // No node takes less than two bytes to write.
            budget: text.len() * (NODE_COST / 2 + 1) + ALIAS_ALLOWANCE,
            kinds,
            visited: 0,
            refusal: None,
        }
    }

    fn run(&mut self) -> Result<Node, YamlError> {
        let deserializer = serde_yaml::Deserializer::from_str(self.text);
        let result = (&mut *self).deserialize(deserializer);
        result.map_err(|error| {
            self.refusal.take().unwrap_or_else(|| YamlError {
                line: error.location().map_or(self.line, |at| at.line()),
                message: error.to_string(),
            })
        })
    }

    /// YAML parsers refuse JSON's surrogate pairs.
    fn run_json(&mut self) -> serde_json::Result<Node> {
        let mut deserializer = serde_json::Deserializer::from_str(self.text);
        let root = self.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| root)
    }

    fn refuse<E: de::Error>(&mut self, line: usize, message: impl Into<String>) -> E {
        let message = message.into();
        self.refusal = Some(YamlError { line, message });
        E::custom("refused")
    }

    fn spend<E: de::Error>(&mut self, cost: usize) -> Result<(), E> {
        match self.budget.checked_sub(cost) {
            Some(left) => self.budget = left,
            None => return Err(self.refuse(self.line, "aliases expand to too much data")),
        }
        Ok(())
    }

    fn scalar<E: de::Error>(&mut self, text: String, kind: Kind) -> Result<Node, E> {
        self.spend(text.len())?;
        let mut kind = kind;
        if let Some(known) = self.kinds.get_mut(self.visited - 1) {
            match kind {
                Kind::Plain | Kind::Quoted => kind = known.unwrap_or(kind),
                typed => *known = Some(typed),
            }
        }
        let value = Value::Scalar(Scalar { text, kind });
        Ok(Node { line: self.line, value })
    }

    fn merge<E: de::Error>(&mut self, map: &mut Map, from: Node) -> Result<(), E> {
        match from.value {
            Value::Map(entries) => {
                for (key, node) in entries {
                    map.entry(key).or_insert(node);
                }
                Ok(())
            }
            Value::List(maps) => maps.into_iter().try_for_each(|from| self.merge(map, from)),
            Value::Scalar(_) => Err(self.refuse(from.line, "<< needs a map or a list of maps")),
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'de> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.spend(NODE_COST)?;
        if self.depth > MAX_DEPTH {
            return Err(self.refuse(self.line, YamlError::too_deep(0).message));
        }
        if self.visited == self.kinds.len() {
            self.kinds.push(None);
        }
        // An empty document has no scalar to spell.
        let spell = self.depth > 0 && matches!(self.kinds.get(self.visited), Some(Some(_)));
        self.visited += 1;
        self.depth += 1;
        let node = if spell {
            deserializer.deserialize_str(&mut *self)
        } else {
            deserializer.deserialize_any(&mut *self)
        };
        self.depth -= 1;
        node
    }
}

impl<'de> Visitor<'de> for &mut Reader<'de> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value with no !tag (quote text that starts with !)")
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.scalar("null".into(), Kind::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        self.scalar(value.to_string(), Kind::Bool)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        self.visit_i128(value.into())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        self.visit_i128(value.into())
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Node, E> {
        self.scalar(value.to_string(), Kind::Number)
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Node, E> {
        self.scalar(value.to_string(), Kind::Number)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        self.scalar(serde_yaml::Number::from(value).to_string(), Kind::Number)
    }

    /// Escaped, folded and block scalars, which are text to every reader.
    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        self.scalar(value.into(), Kind::Quoted)
    }

    /// A slice of the input, whose position gives the line and the quoting.
    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> Result<Node, E> {
        let start = value.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        let Some(before) = self.text.get(..start) else {
            return self.visit_str(value);
        };
        self.line = self.line_ends.partition_point(|&end| end < start) + 1;
        let plain = before.is_empty() || before.ends_with([' ', '\t', '\n', '[', '{', ',', ':']);
        let closed = self.text.get(start + value.len()..);
        let closed = closed.is_some_and(|after| after.starts_with(['"', '\'']));
        let kind =
            if plain && !closed && !ends_in_str_tag(before) { Kind::Plain } else { Kind::Quoted };
        self.scalar(value.into(), kind)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(Node {
            line: items.first().map_or(self.line, |first| first.line),
            value: Value::List(items),
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let mut map = Map::new();
        let mut merges = Vec::new();
        let mut first_line = None;
        while let Some(Node { line, value }) = access.next_key_seed(&mut *self)? {
            first_line.get_or_insert(line);
            let Value::Scalar(key) = value else {
                return Err(
                    self.refuse(line, "a key must be text; quote a value that starts with {")
                );
            };
            let value = access.next_value_seed(&mut *self)?.value;
            let node = Node { line, value };
            let is_merge = key.kind == Kind::Plain && key.text == "<<";
            if is_merge && self.dialect == Dialect::Manifest {
                let mut merged = Map::new();
                self.merge(&mut merged, node)?;
                map.extend(merged);
            } else if is_merge {
                merges.push(node);
            } else if self.dialect == Dialect::Config && map.contains_key(key.text.as_str()) {
                return Err(self.refuse(line, format!("duplicate key {:?}", key.text)));
            } else {
                map.insert(Key(key), node);
            }
        }
        for from in merges {
            self.merge(&mut map, from)?;
        }
        Ok(Node { line: first_line.unwrap_or(self.line), value: Value::Map(map) })
    }
}

/// An anchor may stand between a tag and its scalar.
fn ends_in_str_tag(before: &str) -> bool {
    let before = before.trim_ascii_end();
    let name = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    name.strip_suffix('&').unwrap_or(before).trim_ascii_end().ends_with("!!str")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_keep_their_spelling_and_quoting() {
        for (written, text, kind) in [
            ("1.10", "1.10", Kind::Number),
            ("True", "True", Kind::Bool),
            ("", "", Kind::Null),
            ("on", "on", Kind::Plain),
            ("0644", "0644", Kind::Plain),
            ("it's", "it's", Kind::Plain),
            ("'on'", "on", Kind::Quoted),
            ("\"0644\"", "0644", Kind::Quoted),
            ("\"\"", "", Kind::Quoted),
            ("!!str 0644", "0644", Kind::Quoted),
            ("|-\n  on", "on", Kind::Quoted),
        ] {
            let root = read(&format!("a: 1\nb: {written}\n"), Dialect::Config).unwrap();
            let node = root.get("b").unwrap();
            let scalar = node.as_scalar().unwrap();
            assert_eq!((&*scalar.text, scalar.kind, node.line), (text, kind, 2), "{written}");
        }
    }

    #[test]
    fn own_keys_win_over_merged_ones() {
        let text = "a: &a {x: 1, y: 2}\nb:\n  y: 3\n  <<: *a\n";
        let root = read(text, Dialect::Config).unwrap();
        assert_eq!(root.to_json()["b"], serde_json::json!({"x": 1, "y": 3}));
    }

    #[test]
    fn bad_documents_name_their_line() {
        let mut bomb = format!("a0: &a0 {}\n", "x".repeat(100_000));
        bomb += &format!("a1: [{}]\n", "*a0,".repeat(1000));
        for (text, line, message) in [
            ("a: 1\nb: 2\na: 3\n".to_owned(), 3, "duplicate key"),
            ("a: 1\nb: [\n".to_owned(), 3, "did not find"),
            (format!("a: {}", "[".repeat(900_000)), 1, "nested"),
            (format!("a:\n{}x", "- ".repeat(500)), 1, "nested"),
            ("a: &a 1\nb: &a 2\nc: &c 3\nd: *a\n".to_owned(), 4, "twice"),
            (bomb, 1, "aliases"),
        ] {
            let error = read(&text, Dialect::Config).unwrap_err();
            assert!(error.message.contains(message), "{error}");
            assert_eq!(error.line, line, "{error}");
        }
    }

    #[test]
    fn an_anchor_redefined_harmlessly_is_accepted() {
        let root = read("a: &a 1\nb: &a 2\nc: *a\n", Dialect::Config).unwrap();
        assert_eq!(root.to_json()["c"], 2);
    }
}
