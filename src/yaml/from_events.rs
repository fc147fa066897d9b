//! Builds a tree from the parser's events. It attaches comments, applies merge keys, and expands
//! aliases up to a limit.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem::take;

use granit_parser::{
    Event, Parser, Placement, ScalarStyle, ScanError, Span, StrInput, StructureStyle,
};

use super::comment::Comment;
use super::error::{MAX_DEPTH, YamlError, too_deep};
use super::lenient;
use super::line_breaks::LineBreaks;
use super::scalar::{self, Dialect};
use super::tree::{Key, Kind, Map, Node, Value};

/// Aliases may add this much to a document, in bytes of tree.
const ALIAS_ALLOWANCE: usize = 8 << 20;
/// What a node counts as against that limit, apart from its text.
const NODE_COST: usize = size_of::<Node>();

/// Why reading stopped.
pub(super) enum ReadError {
    /// The parser's error, after which a repaired text may be tried.
    Syntax(ScanError),
    /// Valid syntax that is not accepted, such as a repeated key.
    Refused(YamlError),
}

fn refuse<T>(line: usize, message: impl Into<String>) -> Result<T, ReadError> {
    Err(ReadError::Refused(YamlError { line, message: message.into() }))
}

/// The state of reading one document.
pub(super) struct Reader<'a> {
    text: &'a str,
    dialect: Dialect,
    /// What the newlines in `text` were in the original.
    breaks: &'a LineBreaks,
    parser: Parser<'a, StrInput<'a>>,
    /// The event after the last one taken. Reading ahead brings in the comments before it.
    next_event: (Event<'a>, Span),
    /// Comments that no node has taken yet.
    comments: Vec<Comment>,
    /// The comment that ends the line of the last event taken.
    beside: Option<Comment>,
    /// The comments of values that a repeated or merged key has replaced.
    displaced_comments: Vec<Comment>,
    /// Each anchor's value, by the parser's number, which is new each time that a name is defined.
    anchors: HashMap<usize, Anchored>,
    /// How much more the tree may grow. It stops a small text whose aliases expand without end.
    bytes_left: usize,
}

/// An anchor's value, with its size in bytes and its levels of nesting.
struct Anchored {
    node: Node,
    cost: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str, dialect: Dialect, breaks: &'a LineBreaks) -> Self {
        let options = lenient::options(dialect == Dialect::Manifest && text.contains('#'));
        Self {
            text,
            dialect,
            breaks,
            parser: Parser::new_from_str_with_options(text, options),
            next_event: (Event::stream_start(), Span::default()),
            comments: Vec::new(),
            beside: None,
            displaced_comments: Vec::new(),
            anchors: HashMap::default(),
            // No node takes less than two bytes to write.
            bytes_left: text.len() * (NODE_COST / 2 + 1) + ALIAS_ALLOWANCE,
        }
    }

    /// Reads the text's one document. An empty text is null.
    pub(crate) fn document(mut self) -> Result<Node, ReadError> {
        while matches!(self.next_event.0, Event::StreamStart { .. } | Event::DocumentStart { .. }) {
            self.take_event()?;
        }
        let mut root = match self.next_event.0 {
            Event::StreamEnd { .. } => Node::at_line(1, Node::NULL.value),
            _ => self.node(0)?,
        };
        self.take_event()?;
        if let (Event::DocumentStart { .. }, span) = &self.next_event {
            return refuse(
                span.start.line(),
                "expected one YAML document, but another starts here",
            );
        }
        root.add_below(self.take_comments());
        root.add_below(self.displaced_comments);
        Ok(root)
    }

    /// Returns the next event, and collects the comments between it and the one after.
    fn take_event(&mut self) -> Result<(Event<'a>, Span), ReadError> {
        if let Some(comment) = self.beside.take() {
            self.comments.push(comment);
        }
        let next = loop {
            match self.parser.next().transpose().map_err(ReadError::Syntax)? {
                Some((Event::Comment { value, placement, .. }, span)) => {
                    let comment = Comment { line: span.start.line(), text: value.into() };
                    if placement == Placement::Right && comment.line <= self.next_event.1.end.line()
                    {
                        self.comments.extend(self.beside.replace(comment));
                    } else {
                        self.comments.push(comment);
                    }
                }
                Some(event) => break event,
                None => break (Event::stream_end(), self.next_event.1),
            }
        };
        Ok(std::mem::replace(&mut self.next_event, next))
    }

    /// Returns all the comments that no node has taken yet.
    fn take_comments(&mut self) -> Vec<Comment> {
        let mut comments = take(&mut self.comments);
        if let Some(comment) = self.beside.take() {
            comments.insert(0, comment);
        }
        comments
    }

    /// Reads one value, which is `depth` levels below the root.
    fn node(&mut self, depth: usize) -> Result<Node, ReadError> {
        let (event, span) = self.take_event()?;
        let line = span.start.line();
        if depth > MAX_DEPTH {
            return refuse(line, too_deep());
        }
        if self.dialect == Dialect::Config && event.tag().is_some_and(scalar::is_local) {
            return refuse(line, "expected a value with no !tag; quote text that starts with !");
        }
        let anchor = event.anchor_id();
        let mut node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let text = self.scalar_text(value, style, span);
                match scalar::resolve(text, is_plain, tag.as_deref(), self.dialect) {
                    Ok(scalar) => Node::at_line(line, Value::Scalar(scalar)),
                    Err(message) => return refuse(line, message),
                }
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, line, depth)?,
            Event::SequenceStart { style, .. } => {
                let items = self.items(depth + 1)?;
                self.end_collection(Node::at_line(line, Value::List(items)), style)?
            }
            Event::MappingStart { style, .. } => {
                let map = self.entries(depth + 1)?;
                self.end_collection(Node::at_line(line, Value::Map(map)), style)?
            }
            _ => return refuse(line, "expected a value"),
        };
        node.add_beside(self.beside.take());
        self.spend(own_cost(&node), line)?;
        if let Some(anchor) = anchor {
            let mut node = node.clone();
            node.keep_only_markers();
            let (cost, height) = cost_and_height(&node);
            self.spend(cost, line)?;
            self.anchors.insert(anchor, Anchored { node, cost, height });
        }
        Ok(node)
    }

    /// A scalar's text as kubectl reads it. That of a value which was left out is empty.
    fn scalar_text(&self, value: Cow<str>, style: ScalarStyle, span: Span) -> String {
        if let ScalarStyle::Plain { implicit: true, .. } = style {
            return String::new();
        }
        self.breaks.restore(&value, style, span, self.text).unwrap_or_else(|| value.into())
    }

    /// Returns a copy of an anchor's value, if the limits on size and depth allow one.
    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Node, ReadError> {
        let Some(&Anchored { cost, height, .. }) = self.anchors.get(&anchor) else {
            return refuse(line, "an alias cannot stand inside its own anchor");
        };
        if depth + height > MAX_DEPTH {
            return refuse(line, too_deep());
        }
        self.spend(cost, line)?;
        Ok(Node { line, ..self.anchors[&anchor].node.clone() })
    }

    /// Counts `cost` more bytes of tree.
    fn spend(&mut self, cost: usize, line: usize) -> Result<(), ReadError> {
        match self.bytes_left.checked_sub(cost) {
            Some(left) => self.bytes_left = left,
            None => return refuse(line, "aliases expand to too much data"),
        }
        Ok(())
    }

    /// Takes the event that ends the list or map `node`.
    fn end_collection(&mut self, node: Node, style: StructureStyle) -> Result<Node, ReadError> {
        self.take_event()?;
        // A block ends where the next thing starts, so a comment on that line is not its own.
        if !matches!(style, StructureStyle::Flow) {
            self.comments.extend(self.beside.take());
        }
        Ok(node)
    }

    /// Reads the items of a list, up to its end.
    fn items(&mut self, depth: usize) -> Result<Vec<Node>, ReadError> {
        let mut items = Vec::new();
        while !matches!(self.next_event.0, Event::SequenceEnd { .. }) {
            let above = self.take_comments();
            let mut item = self.node(depth)?;
            item.add_above(above);
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    /// Reads the entries of a map, up to its end. In a config, the map's own keys win over merged
    /// ones. In a manifest the last one wins.
    fn entries(&mut self, depth: usize) -> Result<Map, ReadError> {
        let mut map = Map::default();
        let mut merges = Vec::new();
        while !matches!(self.next_event.0, Event::MappingEnd { .. }) {
            let (key, node) = self.entry(depth)?;
            let is_merge = key.0.kind == Kind::Plain && key.as_str() == "<<";
            match self.dialect {
                Dialect::Config if is_merge => merges.push(node),
                Dialect::Config if map.contains_key(&key) => {
                    return refuse(node.line, duplicate(&key, &node));
                }
                Dialect::Manifest if is_merge => {
                    let mut merged = Map::default();
                    self.merge(&mut merged, node)?;
                    merged.into_iter().for_each(|(key, node)| self.insert(&mut map, key, node));
                }
                _ => self.insert(&mut map, key, node),
            }
        }
        for from in merges {
            self.merge(&mut map, from)?;
        }
        // Most maps are small, and their spare capacity would double the tree.
        map.shrink_to_fit();
        Ok(map)
    }

    /// Reads one key and its value. The value gets the key's line, and the comments of both.
    fn entry(&mut self, depth: usize) -> Result<(Key, Node), ReadError> {
        let above = self.take_comments();
        let Node { line, value, comments } = self.node(depth)?;
        let Value::Scalar(key) = value else {
            return refuse(line, "a key must be text; quote a value that starts with {");
        };
        let mut node = Node { line, ..self.node(depth)? };
        let of_value = std::mem::replace(&mut node.comments, comments);
        node.add_above(above);
        if let Some(of_value) = of_value {
            node.add_above(of_value.above);
            node.add_beside(of_value.beside);
        }
        Ok((Key(key), node))
    }

    /// Adds an entry, which replaces any with the same key.
    fn insert(&mut self, map: &mut Map, key: Key, node: Node) {
        if let Some(replaced) = map.insert(key, node) {
            self.discard(&replaced);
        }
    }

    /// Saves the comments of a value that is dropped. They go to the end of the document.
    fn discard(&mut self, node: &Node) {
        node.each_comment(&mut |comment| self.displaced_comments.push(comment.clone()));
    }

    /// Applies `<<: from`: adds each key of those maps that `map` does not have yet.
    fn merge(&mut self, map: &mut Map, mut from: Node) -> Result<(), ReadError> {
        let value = std::mem::replace(&mut from.value, Node::NULL.value);
        self.discard(&from);
        match value {
            Value::Map(entries) => {
                for (key, node) in entries {
                    if map.contains_key(&key) {
                        self.discard(&node);
                    } else {
                        self.insert(map, key, node);
                    }
                }
                Ok(())
            }
            Value::List(maps) => maps.into_iter().try_for_each(|from| self.merge(map, from)),
            Value::Scalar(_) => refuse(from.line, "<< needs a map or a list of maps"),
        }
    }
}

/// The message for a repeated key. It names the key only if that looks like one. In `{token:
/// a,b,b}`, what passes for a key is part of a value, and must not be shown.
fn duplicate(key: &Key, node: &Node) -> String {
    let is_name = key.as_str().bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b));
    if is_name && !node.is_null() {
        format!("duplicate key {:?}", key.as_str())
    } else {
        "duplicate key".into()
    }
}

/// The bytes that `node` takes, without its children.
fn own_cost(node: &Node) -> usize {
    NODE_COST + node.as_scalar().map_or(0, |scalar| scalar.text.len())
}

/// The bytes that `node` takes with all below it, and how many levels are below it.
fn cost_and_height(node: &Node) -> (usize, usize) {
    let keys: usize = node.entries().map(|(key, _)| NODE_COST + key.len()).sum();
    let marker = node.comments.as_ref().and_then(|comments| comments.beside.as_ref());
    let mut cost = own_cost(node) + keys + marker.map_or(0, |marker| marker.text.len());
    let mut height = 0;
    for (child_cost, child_height) in node.children().map(cost_and_height) {
        cost += child_cost;
        height = height.max(child_height + 1);
    }
    (cost, height)
}
