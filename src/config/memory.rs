//! The most memory that a config can make the sidecar take. Pure.

use super::check::Check;
use super::root::Config;
use crate::yaml::{Node, Value};

const MIB: usize = 1 << 20;
/// The process, a flood of connections, and `probeshim drain` beside it.
const BASE: usize = 20 * MIB;
/// What is set aside for the config itself. A larger one takes from the memory for answers first.
const USUAL_CONFIG: usize = 4 * MIB;
/// Judging a body may take this many times its size, to decode, index and unescape it.
const WORKING_COPIES: usize = 5;
/// The index of a small body of tiny values, and the caches of its regexes.
const LEAST_SPARE: usize = 8 * MIB;
/// A value's share of the tree, of the copy that is kept of it, and of the rule made from it.
const NODE: usize = 1200;

impl Config {
    /// How much all checks together may hold for answers. Past it, a fetch cannot tell.
    pub fn memory_for_answers(&self) -> usize {
        let sizes = || self.checks.iter().map(|check| check.largest_answer());
        let all_at_once = sizes().sum::<usize>() + LEAST_SPARE;
        let costliest = sizes().max().unwrap_or(0) * WORKING_COPIES;
        all_at_once.max(costliest.saturating_sub(self.own_size().saturating_sub(USUAL_CONFIG)))
    }

    /// The container's memory limit, in whole MiB.
    pub fn memory_limit(&self) -> usize {
        (BASE + self.own_size().max(USUAL_CONFIG) + self.memory_for_answers()).div_ceil(MIB)
    }

    fn own_size(&self) -> usize {
        let checks = self.checks.iter().map(|check| size_of_tree(&check.definition));
        self.pattern_memory + checks.sum::<usize>()
    }
}

impl Check {
    fn largest_answer(&self) -> usize {
        if self.source.holds_answers(self.rules.reads_body()) { self.max_body } else { 0 }
    }
}

fn size_of_tree(node: &Node) -> usize {
    NODE + match &node.value {
        Value::Scalar(scalar) => 4 * scalar.text.len(),
        Value::List(items) => items.iter().map(size_of_tree).sum(),
        Value::Map(map) => map.values().map(size_of_tree).sum(),
    }
}
