//! A list of selected nodes whose memory is counted, and the array slices that add to one.

use std::ops::Range;

use super::document::Document;
use super::index::NodeId;
use crate::rules::truth::Doubt;
use crate::support::memory_budget::Claim;

/// The most nodes that one step of a path may select.
const MAX_SELECTED: usize = 1 << 20;

pub(super) const TOO_COSTLY: Doubt =
    Doubt::cannot_tell("a body on which this JSONPath takes too many steps");

/// Selected nodes, and the claim on the memory that the list takes.
pub(super) struct NodeList {
    pub ids: Vec<NodeId>,
    pub claim: Claim,
}

impl NodeList {
    pub(crate) fn new(document: &Document) -> Self {
        Self { ids: Vec::new(), claim: document.budget().empty_claim() }
    }

    pub(crate) fn push(&mut self, id: NodeId) -> Result<(), Doubt> {
        if self.ids.len() == MAX_SELECTED {
            return Err(TOO_COSTLY);
        }
        self.claim.cover(size_of_val(&self.ids[..]))?;
        self.ids.push(id);
        Ok(())
    }
}

/// The positions that `[start:end:step]` spans in an array of `length` elements.
pub(super) fn slice_range(
    length: usize,
    start: Option<i64>,
    end: Option<i64>,
    step: i64,
) -> Range<usize> {
    let goes_backwards = step < 0;
    let position = |index: i64| {
        let from_start = if index < 0 { index + length as i64 } else { index };
        // Going backwards, `start` is the last element taken and `end` the first one left out.
        let shifted = if goes_backwards { from_start + 1 } else { from_start };
        shifted.clamp(0, length as i64) as usize
    };
    let (low, high) = if goes_backwards { (end, start) } else { (start, end) };
    low.map_or(0, position)..high.map_or(length, position)
}

/// Adds every `step`th of the `elements` in `range` to `out`. A negative step starts at the end.
pub(super) fn push_slice(
    elements: impl Iterator<Item = NodeId>,
    range: Range<usize>,
    step: i64,
    out: &mut NodeList,
) -> Result<(), Doubt> {
    let stride = step.unsigned_abs() as usize;
    // Elements can only be walked forwards, so a backward slice is collected and then reversed.
    let skipped = if step < 0 { range.len().saturating_sub(1) % stride } else { 0 };
    let first_new = out.ids.len();
    for element in elements.take(range.end).skip(range.start + skipped).step_by(stride) {
        out.push(element)?;
    }
    if step < 0 {
        out.ids[first_new..].reverse();
    }
    Ok(())
}
