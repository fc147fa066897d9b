//! The most memory that a config can make the sidecar take. Pure.
//!
//! The container's limit is the sum of three parts: the process, the loaded config, and the budget
//! that the checks share for answers. The library chart repeats the sum in `_resources.tpl`.

use super::check::Check;
use super::root::Config;
use super::size::size_of_tree;

const MIB: usize = 1 << 20;
/// The process, a flood of connections, and `probeshim drain` beside it.
const BASE: usize = 20 * MIB;
/// The least that is set aside for the loaded config.
const USUAL_CONFIG: usize = 4 * MIB;
/// The least that the budget holds beside the bodies, for the work of judging them.
const LEAST_SPARE: usize = 8 * MIB;
/// The part of [`LEAST_SPARE`] that regex searches may take. More is added for larger ones.
const SPARE_FOR_SEARCHES: usize = 4 * MIB;
/// The budget usually holds the largest body this many times, which leaves a margin for a body that
/// is costly in two ways at once.
const USUAL_COPIES: usize = 5;

/// How much of the answer to `onRestart` is kept.
pub(crate) const MAX_EVIDENCE: usize = MIB;

/// What the limit grows by if the sidecar copies its program for the app's preStop hooks. The copy
/// is in a memory-backed volume, whose pages count against the container that wrote them. This fits
/// the whole `probeshim` command, which a user's own image may hold.
const HOOK_COPY_MIB: usize = 10;

impl Config {
    /// The size of the budget that all checks share, to hold answers and to judge them.
    pub(crate) fn memory_for_answers(&self) -> usize {
        let checks = || self.checks.iter();

        // Every check can hold its largest answer and search it, all at the same time.
        let answers: usize = checks().map(|check| check.largest_answer()).sum();
        let searches: usize = checks().map(|check| check.search_memory).sum();
        let all_at_once = answers + LEAST_SPARE + searches.saturating_sub(SPARE_FOR_SEARCHES);

        // Any one check can judge its costliest answer.
        let costliest = checks().map(|check| check.memory_to_judge()).max().unwrap_or(0);

        // A config over its usual size shrinks this margin, so that the limit grows only once the
        // margin is used up.
        let largest = checks().map(|check| check.largest_answer()).max().unwrap_or(0);
        let large_config = self.own_size().saturating_sub(USUAL_CONFIG);
        let with_margin = (largest * USUAL_COPIES).saturating_sub(large_config);

        all_at_once.max(costliest).max(with_margin)
    }

    /// The container's memory limit in whole MiB. `copies_itself` is whether the sidecar copies its
    /// program for the app's preStop hooks.
    pub(crate) fn container_memory_limit(&self, copies_itself: bool) -> usize {
        self.memory_limit() + if copies_itself { HOOK_COPY_MIB } else { 0 }
    }

    /// The most memory that the sidecar's processes take, in whole MiB.
    pub fn memory_limit(&self) -> usize {
        (BASE + self.own_size().max(USUAL_CONFIG) + self.memory_for_answers()).div_ceil(MIB)
    }

    /// The bytes that the loaded config holds, with its regexes, tests and evidence.
    fn own_size(&self) -> usize {
        let checks = self.checks.iter().map(|check| size_of_tree(&check.definition));
        let tests = self.checks.iter().flat_map(|check| &check.tests).map(|test| test.size);
        // The old evidence is held until the new one has been made.
        let evidence = if self.on_restart.is_some() { 2 * MAX_EVIDENCE } else { 0 };
        evidence + self.pattern_memory + checks.sum::<usize>() + tests.sum::<usize>()
    }
}

impl Check {
    /// The most that a fetch holds of an answer's body.
    fn largest_answer(&self) -> usize {
        if self.source.holds_answers(self.rules.reads_body()) { self.max_body } else { 0 }
    }

    /// The memory that it takes to hold and to judge a body of the largest size.
    fn memory_to_judge(&self) -> usize {
        let body = self.largest_answer();
        body + self.rules.working_memory(body) + self.search_memory
    }
}
