//! A JSON body that has been checked and indexed, and the ways to read its nodes.

use std::borrow::Cow;

use jiter::Jiter;

use super::index::{Indexer, MAX_NODES, NOT_JSON, Node, NodeId, TOO_MANY};
use super::lenient;
use super::matcher::PathMatcher;
use crate::rules::truth::Doubt;
use crate::rules::value::{NUMERALS, Value, ValueKind};
use crate::support::memory_budget::{Claim, MemoryBudget};

/// The length from which the copies of a string are counted against the memory budget.
const LONG_STRING: usize = 16 << 10;

/// A JSON text and its indexed nodes, in document order. Node 0 is the root. The nodes point into
/// the text, so nothing is copied.
pub(crate) struct Document<'a> {
    text: &'a str,
    nodes: Vec<Node>,
    claim: Claim,
}

impl<'a> Document<'a> {
    /// Checks all of `text`, and indexes the nodes that `paths` can reach. The index, and the
    /// copies that reading its strings will take, are claimed from `budget`.
    pub(crate) fn parse(
        text: &'a str,
        paths: &PathMatcher,
        budget: &MemoryBudget,
    ) -> Result<Self, Doubt> {
        u32::try_from(text.len()).map_err(|_| TOO_MANY)?;
        let longest_key = longest_escaped_key(text.as_bytes());
        let (nodes, mut claim) = {
            // The parser unescapes each key that it reads into a buffer of its own.
            let mut key_buffer = budget.empty_claim();
            key_buffer.set(longest_key)?;
            match Indexer::run(text.as_bytes(), paths, budget) {
                Err(NOT_JSON) if lenient::may_help(text) => {
                    let mut copy = budget.empty_claim();
                    copy.set(text.len())?;
                    Indexer::run(&lenient::copy_for_jiter(text), paths, budget)?
                }
                parsed => parsed?,
            }
        };
        let escaped_values = nodes.iter().filter_map(|node| {
            let written = text.get(node.start as usize..node.end as usize)?;
            let is_long = written.len() > LONG_STRING && written.starts_with('"');
            (is_long && written.contains('\\')).then_some(written.len())
        });
        let longest_string = escaped_values.max().unwrap_or(0).max(longest_key);
        // Unescaping a string takes two copies of it, and a filter holds a third.
        let copies = if paths.has_filter { 3 } else { 2 };
        claim.cover(size_of_val(&nodes[..]) + copies * longest_string)?;
        Ok(Self { text, nodes, claim })
    }

    /// The most memory that the index of `length` bytes of JSON takes, with a path's selection.
    pub(crate) fn largest_index(length: usize) -> usize {
        // A value takes at least two bytes, with its comma.
        let nodes = (length / 2 + 1).min(MAX_NODES);
        // Each step of a path holds the nodes that it starts from, and those that it selects.
        nodes * (size_of::<Node>() + 2 * size_of::<NodeId>())
    }

    pub(crate) fn root(&self) -> Value<'a> {
        self.value(0)
    }

    pub(super) fn budget(&self) -> &MemoryBudget {
        self.claim.budget()
    }

    /// The length of the text, in bytes.
    pub(super) fn size(&self) -> usize {
        self.text.len()
    }

    pub(super) fn is_array(&self, id: NodeId) -> bool {
        self.first_byte(id) == b'['
    }

    pub(super) fn is_object(&self, id: NodeId) -> bool {
        self.first_byte(id) == b'{'
    }

    /// The indexed elements of an array, or the indexed members of an object.
    pub(super) fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self.node(id).next;
        let inside = move |child: NodeId| (child < end).then_some(child);
        std::iter::successors(inside(id + 1), move |&child| inside(self.node(child).next))
    }

    /// The node and all below it.
    pub(super) fn subtree(&self, id: NodeId) -> std::ops::Range<NodeId> {
        id..self.node(id).next
    }

    /// The key of an object's member, unescaped.
    pub(super) fn key(&self, member: NodeId) -> Cow<'a, str> {
        let node = self.node(member);
        let around = &self.text.as_bytes()[node.key as usize..node.start as usize];
        let open = around.iter().position(|&byte| byte == b'"').unwrap_or(0);
        let close = around.iter().rposition(|&byte| byte == b'"').unwrap_or(0);
        unquote(&self.text[node.key as usize + open..=node.key as usize + close])
    }

    /// A node's value. A string is unescaped, and anything else is as it was written.
    pub(super) fn value(&self, id: NodeId) -> Value<'a> {
        let node = self.node(id);
        let written = &self.text[node.start as usize..node.end as usize];
        let kind = match self.first_byte(id) {
            b'"' => return Value::new(ValueKind::Text, unquote(written)),
            b'[' | b'{' => ValueKind::Structure,
            b't' | b'f' => ValueKind::Bool,
            b'n' => ValueKind::Null,
            _ => {
                // The parser may have been shown only the start of a very long number.
                let rest = self.text[node.end as usize..].bytes();
                let end = node.end as usize + rest.take_while(|it| NUMERALS.contains(it)).count();
                return Value::new(ValueKind::Number, &self.text[node.start as usize..end]);
            }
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

/// The length of the longest key that has an escape in it, if that is over [`LONG_STRING`].
///
/// It looks only at the string around every [`LONG_STRING`]th byte, so it skips nearly all of an
/// ordinary text.
fn longest_escaped_key(text: &[u8]) -> usize {
    let is_unescaped = |quote: &usize| {
        let backslashes = text[..*quote].iter().rev().take_while(|byte| **byte == b'\\').count();
        backslashes % 2 == 0
    };
    let mut longest = 0;
    let mut at = LONG_STRING;
    while let Some((before, after)) = text.split_at_checked(at) {
        let mut later_quotes = memchr::memchr_iter(b'"', after).map(|offset| at + offset);
        let Some(end) = later_quotes.find(is_unescaped) else {
            break;
        };
        let start = memchr::memrchr_iter(b'"', before).find(is_unescaped).unwrap_or(0);
        let is_key = text[end + 1..].trim_ascii_start().starts_with(b":");
        if is_key && text[start..end].contains(&b'\\') {
            longest = longest.max(end - start);
        }
        at = end + LONG_STRING;
    }
    longest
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
