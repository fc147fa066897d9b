//! Checks a whole JSON text, and indexes the nodes that a [`Reach`] can touch.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::reach::{ROOT, Reach, StateId};
use crate::rules::value::{Value, ValueKind};

const MAX_NODES: usize = 1 << 20;
/// jiter's own limit for the parts that it skips.
const MAX_DEPTH: usize = 200;
pub(super) const MAX_MEMORY: usize = MAX_NODES * size_of::<Node>();

const NOT_JSON: &str = "a body that is not JSON";
const TOO_DEEP: &str = "JSON nested over 200 levels deep";
const TOO_MANY: &str = "JSON in which the check's paths together reach over a million values";

pub(super) type NodeId = u32;

/// Nodes in document order. They point into the text, so nothing is copied.
pub struct Document<'a> {
    text: &'a str,
    nodes: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Node {
    /// For a member of an object: its key is the first string at or after this offset.
    key: u32,
    start: u32,
    end: u32,
    /// The first node that is not below this one.
    next: NodeId,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, reach: &Reach) -> Result<Self, &'static str> {
        u32::try_from(text.len()).map_err(|_| TOO_MANY)?;
        let nodes = match Parser::run(text.as_bytes(), reach) {
            // JSON allows half an emoji, as Java writes when it cuts a string, but jiter does not.
            Err(Stop(NOT_JSON)) if text.contains("\\u") => {
                Parser::run(&without_surrogates(text), reach)
            }
            parsed => parsed,
        };
        Ok(Self { text, nodes: nodes.map_err(|Stop(why)| why)? })
    }

    pub(super) fn size(&self) -> usize {
        self.text.len()
    }

    pub(super) fn is_array(&self, id: NodeId) -> bool {
        self.first_byte(id) == b'['
    }

    pub(super) fn is_object(&self, id: NodeId) -> bool {
        self.first_byte(id) == b'{'
    }

    pub(super) fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self.node(id).next;
        let inside = move |child: NodeId| (child < end).then_some(child);
        std::iter::successors(inside(id + 1), move |&child| inside(self.node(child).next))
    }

    /// The node and all below it.
    pub(super) fn subtree(&self, id: NodeId) -> std::ops::Range<NodeId> {
        id..self.node(id).next
    }

    pub(super) fn key(&self, member: NodeId) -> Cow<'a, str> {
        let node = self.node(member);
        let around = &self.text.as_bytes()[node.key as usize..node.start as usize];
        let open = around.iter().position(|&byte| byte == b'"').unwrap_or(0);
        let close = around.iter().rposition(|&byte| byte == b'"').unwrap_or(0);
        unquote(&self.text[node.key as usize + open..=node.key as usize + close])
    }

    pub(super) fn value(&self, id: NodeId) -> Value<'a> {
        let node = self.node(id);
        let written = &self.text[node.start as usize..node.end as usize];
        let kind = match self.first_byte(id) {
            b'"' => return Value::new(ValueKind::Text, unquote(written)),
            b'[' | b'{' => ValueKind::Structure,
            b't' | b'f' => ValueKind::Bool,
            b'n' => ValueKind::Null,
            _ => ValueKind::Number,
        };
        Value::new(kind, written)
    }

    fn node(&self, id: NodeId) -> Node {
        self.nodes[id as usize]
    }

    fn first_byte(&self, id: NodeId) -> u8 {
        self.text.as_bytes()[self.node(id).start as usize]
    }
}

/// A copy with the same offsets, in which each `\uD800` to `\uDFFF` is some other character.
fn without_surrogates(text: &str) -> Vec<u8> {
    let mut copy = text.as_bytes().to_vec();
    for at in memchr::memmem::find_iter(text.as_bytes(), br"\u") {
        if let Some([first @ (b'd' | b'D'), b'8' | b'9' | b'a'..=b'f' | b'A'..=b'F']) =
            copy.get_mut(at + 2..at + 4)
        {
            *first = b'0';
        }
    }
    copy
}

/// The content of a string that jiter has already checked.
fn unquote(quoted: &str) -> Cow<'_, str> {
    let inside = quoted.get(1..quoted.len() - 1).unwrap_or_default();
    if !inside.contains('\\') {
        return inside.into();
    }
    let mut jiter = Jiter::new(quoted.as_bytes());
    // Half a surrogate pair has no text, so it stays as it was written.
    jiter.next_str().map_or(inside.into(), |text| text.to_owned().into())
}

struct Stop(&'static str);

impl From<JiterError> for Stop {
    fn from(error: JiterError) -> Self {
        match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => Self(TOO_DEEP),
            _ => Self(NOT_JSON),
        }
    }
}

struct Parser<'a> {
    jiter: Jiter<'a>,
    reach: &'a Reach,
    /// A stack of state sets, one for each open level.
    active: Vec<StateId>,
    nodes: Vec<Node>,
}

impl Parser<'_> {
    fn run(text: &[u8], reach: &Reach) -> Result<Vec<Node>, Stop> {
        let jiter = Jiter::new(text).with_allow_inf_nan();
        let mut parser = Parser { jiter, reach, active: Vec::new(), nodes: Vec::new() };
        reach.enter(ROOT, &mut parser.active, 0);
        let peek = parser.jiter.peek()?;
        parser.value(peek, 0, 0, true, 0)?;
        parser.jiter.finish()?;
        Ok(parser.nodes)
    }

    /// Reads the value whose states are `active[states..]`, and pops those.
    fn value(
        &mut self,
        peek: Peek,
        key: u32,
        states: usize,
        selectable: bool,
        depth: usize,
    ) -> Result<(), Stop> {
        let look_inside = self.active.len() > states && matches!(peek, Peek::Array | Peek::Object);
        if !selectable && !look_inside {
            self.active.truncate(states);
            return Ok(self.jiter.known_skip(peek)?);
        }
        let id = self.nodes.len();
        if id == MAX_NODES {
            return Err(Stop(TOO_MANY));
        }
        let start = self.offset();
        self.nodes.push(Node { key, start, end: start, next: 0 });
        match peek {
            _ if !look_inside => self.jiter.known_skip(peek)?,
            _ if depth == MAX_DEPTH => return Err(Stop(TOO_DEEP)),
            Peek::Array => self.elements(states, depth + 1)?,
            _ => self.members(states, depth + 1)?,
        }
        self.active.truncate(states);
        let next = self.nodes.len();
        if selectable || next > id + 1 {
            self.nodes[id] = Node { key, start, end: self.offset(), next: next as NodeId };
        } else {
            self.nodes.pop();
        }
        Ok(())
    }

    fn elements(&mut self, states: usize, depth: usize) -> Result<(), Stop> {
        let child = self.active.len();
        let mut element = self.jiter.known_array()?;
        while let Some(peek) = element {
            let selectable = self.reach.step(None, &mut self.active, states);
            self.value(peek, 0, child, selectable, depth)?;
            element = self.jiter.array_step()?;
        }
        Ok(())
    }

    fn members(&mut self, states: usize, depth: usize) -> Result<(), Stop> {
        let child = self.active.len();
        let mut key_offset = self.offset();
        let mut key = self.jiter.known_object()?;
        while key.is_some() {
            let selectable = self.reach.step(key, &mut self.active, states);
            let peek = self.jiter.peek()?;
            self.value(peek, key_offset, child, selectable, depth)?;
            key_offset = self.offset();
            key = self.jiter.next_key()?;
        }
        Ok(())
    }

    fn offset(&self) -> u32 {
        self.jiter.current_index() as u32
    }
}
