//! Text to [`Node`], with merge keys applied and aliases expanded within a budget.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem::take;

use granit_parser::{
    ErrorKind, Event, Parser, Placement, ScalarStyle, ScanError, Span, StrInput, StructureStyle,
};

use super::comment::Comment;
use super::lenient;
use super::line_breaks::{LineBreaks, NEXT_LINE, has_old_breaks};
use super::scalar::{self, Dialect};
use super::tree::{Key, Kind, Map, Node, Value};

pub const MAX_DEPTH: usize = 100;

/// Aliases may add this much to a document, in bytes of tree.
const ALIAS_ALLOWANCE: usize = 8 << 20;
const NODE_COST: usize = size_of::<Node>();

/// Holds no part of any value, so it is safe to print.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct YamlError {
    pub line: usize,
    pub message: String,
}

enum Stop {
    Syntax(ScanError),
    Refused(YamlError),
}

fn refuse<T>(line: usize, message: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Refused(YamlError { line, message: message.into() }))
}

fn too_deep() -> String {
    format!("nested more than {MAX_DEPTH} levels deep")
}

/// Reads one document.
pub fn read(text: &str, dialect: Dialect) -> Result<Node, YamlError> {
    let text = text.trim_start_matches('\u{feff}');
    if !has_old_breaks(text) {
        return read_with_repairs(text, dialect, &LineBreaks::default());
    }
    let (with_newlines, breaks) = LineBreaks::replace_in(text);
    match read_with_repairs(&with_newlines, dialect, &breaks) {
        // A config need not pass kubectl, so it may hold a separator where only YAML 1.2 allows one.
        Err(_) if dialect == Dialect::Config => {
            read_with_repairs(&text.replace(NEXT_LINE, "\n"), dialect, &LineBreaks::default())
        }
        result => result,
    }
}

/// Reads `text`, and tries again each time that a syntax error is one which kubectl would accept.
fn read_with_repairs(text: &str, dialect: Dialect, breaks: &LineBreaks) -> Result<Node, YamlError> {
    let mut text = Cow::Borrowed(text);
    let mut repairs = 0;
    loop {
        let error = match Reader::new(&text, dialect, breaks).document() {
            Ok(root) => return Ok(root),
            Err(Stop::Refused(error)) => return Err(error),
            Err(Stop::Syntax(error)) => error,
        };
        repairs += 1;
        match lenient::repair(&text, &error) {
            Some(repaired) if repairs <= lenient::MAX_REPAIRS => text = repaired.into(),
            _ => return Err(explain(&text, &error)),
        }
    }
}

fn explain(text: &str, error: &ScanError) -> YamlError {
    let is_tabbed = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    let mut line = error.marker().line();
    if *error.kind() == ErrorKind::TabInPlainScalar {
        // The parser marks where the value before the tab starts.
        line += text.lines().skip(line).position(is_tabbed).map_or(0, |later| later + 1);
    }
    let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let message = match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(),
        _ if is_tabbed(written) => "YAML is indented with spaces, not tabs".into(),
        // The parser's own message shows the character.
        ErrorKind::UnexpectedCharacter { .. } => {
            "a character that cannot stand here; quote the value".into()
        }
        ErrorKind::UnknownAnchor => "an alias with no anchor; quote text that starts with *".into(),
        kind => kind.to_string(),
    };
    YamlError { line, message }
}

struct Reader<'a> {
    text: &'a str,
    dialect: Dialect,
    breaks: &'a LineBreaks,
    parser: Parser<'a, StrInput<'a>>,
    /// The event after the last one taken. Reading ahead brings in the comments before it.
    ahead: (Event<'a>, Span),
    /// Comments that no node has taken yet.
    comments: Vec<Comment>,
    /// The comment that ends the line of the last event taken.
    beside: Option<Comment>,
    /// The comments of values that a repeated or merged key has replaced.
    orphans: Vec<Comment>,
    /// By the parser's number, which is new each time that a name is defined.
    anchors: HashMap<usize, Anchored>,
    budget: usize,
}

struct Anchored {
    node: Node,
    cost: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, dialect: Dialect, breaks: &'a LineBreaks) -> Self {
        let options = lenient::options(dialect == Dialect::Manifest && text.contains('#'));
        Self {
            text,
            dialect,
            breaks,
            parser: Parser::new_from_str_with_options(text, options),
            ahead: (Event::stream_start(), Span::default()),
            comments: Vec::new(),
            beside: None,
            orphans: Vec::new(),
            anchors: HashMap::default(),
            // No node takes less than two bytes to write.
            budget: text.len() * (NODE_COST / 2 + 1) + ALIAS_ALLOWANCE,
        }
    }

    fn document(mut self) -> Result<Node, Stop> {
        while matches!(self.ahead.0, Event::StreamStart { .. } | Event::DocumentStart { .. }) {
            self.take_event()?;
        }
        let mut root = match self.ahead.0 {
            Event::StreamEnd { .. } => Node::at_line(1, Node::NULL.value),
            _ => self.node(0)?,
        };
        self.take_event()?;
        if let (Event::DocumentStart { .. }, span) = &self.ahead {
            return refuse(
                span.start.line(),
                "expected one YAML document, but another starts here",
            );
        }
        root.add_below(self.take_comments());
        root.add_below(self.orphans);
        Ok(root)
    }

    fn take_event(&mut self) -> Result<(Event<'a>, Span), Stop> {
        if let Some(comment) = self.beside.take() {
            self.comments.push(comment);
        }
        let next = loop {
            match self.parser.next().transpose().map_err(Stop::Syntax)? {
                Some((Event::Comment { value, placement, .. }, span)) => {
                    let comment = Comment { line: span.start.line(), text: value.into() };
                    if placement == Placement::Right && comment.line <= self.ahead.1.end.line() {
                        self.comments.extend(self.beside.replace(comment));
                    } else {
                        self.comments.push(comment);
                    }
                }
                Some(event) => break event,
                None => break (Event::stream_end(), self.ahead.1),
            }
        };
        Ok(std::mem::replace(&mut self.ahead, next))
    }

    fn take_comments(&mut self) -> Vec<Comment> {
        let mut comments = take(&mut self.comments);
        if let Some(comment) = self.beside.take() {
            comments.insert(0, comment);
        }
        comments
    }

    fn node(&mut self, depth: usize) -> Result<Node, Stop> {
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

    fn scalar_text(&self, value: Cow<str>, style: ScalarStyle, span: Span) -> String {
        if let ScalarStyle::Plain { implicit: true, .. } = style {
            return String::new();
        }
        self.breaks.restore(&value, style, span, self.text).unwrap_or_else(|| value.into())
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Node, Stop> {
        let Some(&Anchored { cost, height, .. }) = self.anchors.get(&anchor) else {
            return refuse(line, "an alias cannot stand inside its own anchor");
        };
        if depth + height > MAX_DEPTH {
            return refuse(line, too_deep());
        }
        self.spend(cost, line)?;
        Ok(Node { line, ..self.anchors[&anchor].node.clone() })
    }

    fn spend(&mut self, cost: usize, line: usize) -> Result<(), Stop> {
        match self.budget.checked_sub(cost) {
            Some(left) => self.budget = left,
            None => return refuse(line, "aliases expand to too much data"),
        }
        Ok(())
    }

    fn end_collection(&mut self, node: Node, style: StructureStyle) -> Result<Node, Stop> {
        self.take_event()?;
        // A block ends where the next thing starts, so a comment on that line is not its own.
        if !matches!(style, StructureStyle::Flow) {
            self.comments.extend(self.beside.take());
        }
        Ok(node)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Stop> {
        let mut items = Vec::new();
        while !matches!(self.ahead.0, Event::SequenceEnd { .. }) {
            let above = self.take_comments();
            let mut item = self.node(depth)?;
            item.add_above(above);
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    fn entries(&mut self, depth: usize) -> Result<Map, Stop> {
        let mut map = Map::default();
        let mut merges = Vec::new();
        while !matches!(self.ahead.0, Event::MappingEnd { .. }) {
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
        // Most maps are small, and their spare room would double the tree.
        map.shrink_to_fit();
        Ok(map)
    }

    fn entry(&mut self, depth: usize) -> Result<(Key, Node), Stop> {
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

    fn insert(&mut self, map: &mut Map, key: Key, node: Node) {
        if let Some(replaced) = map.insert(key, node) {
            self.discard(&replaced);
        }
    }

    /// Its comments go to the end of the document.
    fn discard(&mut self, node: &Node) {
        node.each_comment(&mut |comment| self.orphans.push(comment.clone()));
    }

    fn merge(&mut self, map: &mut Map, mut from: Node) -> Result<(), Stop> {
        let value = std::mem::replace(&mut from.value, Node::NULL.value);
        self.discard(&from);
        match value {
            Value::Map(entries) => {
                for (key, node) in entries {
                    match map.contains_key(&key) {
                        true => self.discard(&node),
                        false => self.insert(map, key, node),
                    }
                }
                Ok(())
            }
            Value::List(maps) => maps.into_iter().try_for_each(|from| self.merge(map, from)),
            Value::Scalar(_) => refuse(from.line, "<< needs a map or a list of maps"),
        }
    }
}

/// In `{token: a,b,b}`, what passes for a key is part of a value, and must not be shown.
fn duplicate(key: &Key, node: &Node) -> String {
    let is_name = key.as_str().bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b));
    match is_name && !node.is_null() {
        true => format!("duplicate key {:?}", key.as_str()),
        false => "duplicate key".into(),
    }
}

fn own_cost(node: &Node) -> usize {
    NODE_COST + node.as_scalar().map_or(0, |scalar| scalar.text.len())
}

fn cost_and_height(node: &Node) -> (usize, usize) {
    let keys: usize = node.entries().map(|(key, _)| NODE_COST + key.len()).sum();
    let marker = node.comments.as_ref().and_then(|comments| comments.beside.as_ref());
    let own = own_cost(node) + keys + marker.map_or(0, |marker| marker.text.len());
    (node.children().map(cost_and_height))
        .fold((own, 0), |(cost, height), child| (cost + child.0, height.max(child.1 + 1)))
}
