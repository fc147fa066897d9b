//! Checks a whole JSON text in one pass, and notes where the nodes are that a check's paths can
//! reach. All other nodes are skipped, so they take no memory.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::matcher::{PathMatcher, ROOT, StateId};
use crate::rules::truth::Doubt;
use crate::support::memory_budget::{Claim, MemoryBudget};

/// The most nodes that one body's index may have.
pub(super) const MAX_NODES: usize = 1 << 20;
/// How deeply values may nest. jiter has the same limit for the parts that it skips.
const MAX_DEPTH: usize = 200;

pub(super) const NOT_JSON: Doubt = Doubt::unreadable("a body that is not JSON");
const TOO_DEEP: Doubt = Doubt::cannot_tell("JSON nested over 200 levels deep");
pub(super) const TOO_MANY: Doubt =
    Doubt::cannot_tell("JSON in which the check's paths together reach over a million values");

/// A node's position in the index.
pub(super) type NodeId = u32;

/// Where one value is in the text. Its children follow it directly in the index.
#[derive(Clone, Copy)]
pub(super) struct Node {
    /// For a member of an object: its key is the first string at or after this offset.
    pub key: u32,
    /// The offsets at which the value starts and ends.
    pub start: u32,
    pub end: u32,
    /// The first node that is not below this one.
    pub next: NodeId,
}

impl From<JiterError> for Doubt {
    fn from(error: JiterError) -> Self {
        match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => TOO_DEEP,
            _ => NOT_JSON,
        }
    }
}

/// The state of one pass over a text.
pub(super) struct Indexer<'a> {
    jiter: Jiter<'a>,
    paths: &'a PathMatcher,
    /// The states of `paths` that apply to each open value, the outermost first. The sets lie end
    /// to end, so a set is named by where it starts.
    active: Vec<StateId>,
    nodes: Vec<Node>,
    claim: Claim,
}

impl Indexer<'_> {
    /// Returns the index of `text`, and the claim on its memory.
    pub(crate) fn run(
        text: &[u8],
        paths: &PathMatcher,
        budget: &MemoryBudget,
    ) -> Result<(Vec<Node>, Claim), Doubt> {
        let jiter = Jiter::new(text).with_allow_inf_nan();
        let mut indexer = Indexer {
            jiter,
            paths,
            active: Vec::new(),
            nodes: Vec::new(),
            claim: budget.empty_claim(),
        };
        paths.enter(ROOT, &mut indexer.active, 0);
        let peek = indexer.jiter.peek()?;
        indexer.value(peek, 0, 0, true, 0)?;
        indexer.jiter.finish()?;
        Ok((indexer.nodes, indexer.claim))
    }

    /// Reads the value whose states are `active[states..]`, and pops those. The value is indexed if
    /// a path can select it, which `selectable` says, or anything inside it.
    fn value(
        &mut self,
        peek: Peek,
        key: u32,
        states: usize,
        selectable: bool,
        depth: usize,
    ) -> Result<(), Doubt> {
        let look_inside = self.active.len() > states && matches!(peek, Peek::Array | Peek::Object);
        if !selectable && !look_inside {
            self.active.truncate(states);
            return Ok(self.jiter.known_skip(peek)?);
        }
        let id = self.nodes.len();
        if id == MAX_NODES {
            return Err(TOO_MANY);
        }
        self.claim.cover(id * size_of::<Node>())?;
        let start = self.offset();
        self.nodes.push(Node { key, start, end: start, next: 0 });
        if !look_inside {
            self.jiter.known_skip(peek)?;
        } else if depth == MAX_DEPTH {
            return Err(TOO_DEEP);
        } else if peek == Peek::Array {
            self.elements(states, depth + 1)?;
        } else {
            self.members(states, depth + 1)?;
        }
        self.active.truncate(states);
        let next = self.nodes.len();
        let has_indexed_children = next > id + 1;
        if selectable || has_indexed_children {
            self.nodes[id] = Node { key, start, end: self.offset(), next: next as NodeId };
        } else {
            self.nodes.pop();
        }
        Ok(())
    }

    /// Reads the elements of the array whose states are `active[states..]`.
    fn elements(&mut self, states: usize, depth: usize) -> Result<(), Doubt> {
        let child = self.active.len();
        let mut element = self.jiter.known_array()?;
        while let Some(peek) = element {
            let selectable = self.paths.step(None, &mut self.active, states);
            self.value(peek, 0, child, selectable, depth)?;
            element = self.jiter.array_step()?;
        }
        Ok(())
    }

    /// Reads the members of the object whose states are `active[states..]`.
    fn members(&mut self, states: usize, depth: usize) -> Result<(), Doubt> {
        let child = self.active.len();
        let mut key_offset = self.offset();
        let mut key = self.jiter.known_object()?;
        while key.is_some() {
            let selectable = self.paths.step(key, &mut self.active, states);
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
