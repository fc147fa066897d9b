//! Compiles and runs a config's regexes, so that the memory and the work of each are known.

mod syntax;

use std::sync::Arc;

use parking_lot::Mutex;
use regex_automata::Input;
use regex_automata::meta::{self, Cache, Regex};
use regex_automata::util::iter::Searcher;

use super::truth::Doubt;
use super::value::NUMERALS;
use super::work::WorkLimit;
pub(crate) use syntax::Flags;

/// The longest regex, in bytes of text.
const MAX_LENGTH: usize = 32 << 10;
/// The largest regex once it is compiled, in bytes.
const MAX_SIZE: usize = 8 << 20;
/// The most that all of a config's regexes may hold between searches.
const MAX_TOTAL_SIZE: usize = 64 << 20;
/// How many code points a config's regexes may fold the case of. It is about half a second of work.
const FOLD_BUDGET: u64 = 64_000_000;
/// The cache for each of a search's three lazy automata. Larger regexes get more.
const SEARCH_CACHE: usize = 256 << 10;
/// How much cache a regex may keep between searches, on top of its own size.
const KEPT_CACHE: usize = 32 << 10;

/// A compiled regex. A clone is cheap.
#[derive(Clone)]
pub(crate) struct Pattern(Arc<Compiled>);

struct Compiled {
    regex: Regex,
    /// The cache that the last search left, if that was small.
    cache: Mutex<Option<Cache>>,
    /// A cache that grows past this is dropped after its search.
    max_kept_cache: usize,
    /// Whether the regex could match in the text of some number.
    may_match_a_number: bool,
    /// The most steps that a search takes for each byte of text.
    steps_per_byte: usize,
    /// The length of the longest possible match. `None` if there is no limit.
    longest_match: Option<usize>,
}

/// Compiles the regexes of one config, and holds them to the limits on all of them together.
pub(crate) struct Patterns {
    /// The bytes that the regexes so far hold between searches.
    memory: usize,
    /// How many more code points may have their case folded.
    fold_budget: u64,
    /// The weight of the regexes compiled since the last [`Self::take_weight`].
    weight: Weight,
    /// The heaviest of the weights taken since the last [`Self::take_heaviest`].
    heaviest: Weight,
}

/// What searching with a group of regexes may cost, such as those in one check's rules.
#[derive(Clone, Copy, Default)]
pub struct Weight {
    /// The sum of their compiled sizes. The time to search one byte with them all grows with it.
    total_size: usize,
    /// The most steps of a [`WorkLimit`] that one of them takes for each byte of text.
    pub steps_per_byte: usize,
    /// The most memory that their searches take at one time, in bytes.
    pub scratch: usize,
    /// The part of `scratch` for a `regex` subject, whose search stays open while other regexes
    /// search the values that it finds.
    extraction_scratch: usize,
}

impl Weight {
    /// Whether the worst case on `length` bytes is short enough for the serving thread.
    pub(crate) fn is_quick_on(self, length: usize) -> bool {
        length <= 16 << 10 && self.total_size.saturating_mul(length) <= 1 << 27
    }

    /// Adds a regex that compiled to `size` bytes.
    fn add(&mut self, size: usize, steps_per_byte: usize, flags: Flags) {
        // Finding every match may read the text once for each of them.
        let passes = if flags.extracts { 16 } else { 1 };
        self.total_size += size.max(8 << 10) * passes;
        self.steps_per_byte = self.steps_per_byte.max(steps_per_byte);

        // A search has up to three lazy automata, and a slower engine to fall back on.
        let scratch = 4 * size.max(SEARCH_CACHE);
        let mut matching_scratch = self.scratch - self.extraction_scratch;
        if flags.extracts {
            self.extraction_scratch = self.extraction_scratch.max(scratch);
        } else {
            matching_scratch = matching_scratch.max(scratch);
        }
        self.scratch = self.extraction_scratch + matching_scratch;
    }
}

impl Default for Patterns {
    fn default() -> Self {
        Self {
            memory: 0,
            fold_budget: FOLD_BUDGET,
            weight: Weight::default(),
            heaviest: Weight::default(),
        }
    }
}

impl Patterns {
    /// The most that the patterns so far hold between searches, in bytes.
    pub(crate) fn memory(&self) -> usize {
        self.memory
    }

    /// The weight of the patterns compiled since the last call.
    pub(crate) fn take_weight(&mut self) -> Weight {
        let weight = std::mem::take(&mut self.weight);
        self.heaviest.scratch = self.heaviest.scratch.max(weight.scratch);
        self.heaviest.steps_per_byte = self.heaviest.steps_per_byte.max(weight.steps_per_byte);
        weight
    }

    /// Returns the largest `scratch` and `steps_per_byte` among the weights taken since the last
    /// call. A source takes the weights of its own regexes, and its check learns of them this way.
    pub(crate) fn take_heaviest(&mut self) -> Weight {
        std::mem::take(&mut self.heaviest)
    }

    /// Compiles one regex. The error says what is wrong with it, or which limit it passes.
    pub(crate) fn compile(&mut self, pattern: &str, flags: Flags) -> Result<Pattern, String> {
        if pattern.len() > MAX_LENGTH {
            return Err("the regex is too large: over 32KiB".into());
        }
        let hir = syntax::parse(pattern, flags, &mut self.fold_budget)?;
        let build = |cache: usize| {
            let config = meta::Config::new()
                .nfa_size_limit(Some(MAX_SIZE))
                .hybrid_cache_capacity(cache)
                .utf8_empty(!flags.on_bytes);
            let built = meta::Builder::new().configure(config).build_from_hir(&hir);
            built.map_err(|_| "the regex is too large: over 8MiB compiled")
        };
        let mut regex = build(SEARCH_CACHE)?;
        let size = regex.memory_usage();
        if size > SEARCH_CACHE {
            // A large regex is fast only with larger caches. The first build is freed beforehand.
            drop(regex);
            regex = build(size)?;
        }
        let max_kept_cache = KEPT_CACHE + size;
        self.memory += size + max_kept_cache;
        if self.memory > MAX_TOTAL_SIZE {
            return Err("the config's regexes are too large together: over 64MiB compiled".into());
        }
        let steps_per_byte = syntax::positions(&hir);
        self.weight.add(size, steps_per_byte, flags);
        Ok(Pattern(Arc::new(Compiled {
            regex,
            cache: Mutex::new(None),
            max_kept_cache,
            may_match_a_number: syntax::may_match_within(&hir, NUMERALS),
            steps_per_byte,
            longest_match: hir.properties().maximum_len(),
        })))
    }
}

impl Pattern {
    /// Whether the regex matches anywhere in `text`.
    pub(crate) fn is_match(&self, text: impl AsRef<[u8]>) -> bool {
        let input = Input::new(text.as_ref()).earliest(true);
        self.search(|regex, cache| regex.search_half_with(cache, &input).is_some())
    }

    /// The offset at which the first match in `text` ends.
    pub(crate) fn end_of_match(&self, text: &[u8]) -> Option<usize> {
        self.search(|regex, cache| regex.search_half_with(cache, &Input::new(text)))
            .map(|it| it.offset())
    }

    /// Calls `visit` with the first group, or else the whole, of each match.
    pub(crate) fn extract<'t>(
        &self,
        text: &'t str,
        work: &WorkLimit,
        mut visit: impl FnMut(&'t str) -> Result<(), Doubt>,
    ) -> Result<(), Doubt> {
        work.spend(self.steps_to_search(text.len()))?;
        self.search(|regex, cache| {
            let mut groups = regex.create_captures();
            let mut matches = Searcher::new(Input::new(text));
            while let Ok(Some(whole)) = matches.try_advance(|rest| {
                regex.search_captures_with(cache, rest, &mut groups);
                Ok(groups.get_match())
            }) {
                let span = groups.get_group(1).unwrap_or(whole.span());
                visit(text.get(span.range()).unwrap_or_default())?;
                // The search may have read on in hope of a longer match. The next reads that again.
                let rest = text.len() - whole.end();
                let read_again = self.0.longest_match.map_or(rest, |longest| longest.min(rest));
                work.spend(self.steps_to_search(read_again))?;
            }
            Ok(())
        })
    }

    /// The most steps that one search of `length` bytes takes.
    pub(crate) fn steps_to_search(&self, length: usize) -> usize {
        self.0.steps_per_byte.saturating_mul(length + 1)
    }

    /// Whether the regex could match in the text of some number.
    pub(crate) fn may_match_a_number(&self) -> bool {
        self.0.may_match_a_number
    }

    /// Runs `search` with this regex's cache, and keeps the cache afterwards only if it is small.
    fn search<T>(&self, search: impl FnOnce(&Regex, &mut Cache) -> T) -> T {
        let Compiled { regex, cache, max_kept_cache, .. } = &*self.0;
        // The cache is taken out of its lock, so that a long search holds no lock.
        let mut search_cache = cache.lock().take().unwrap_or_else(|| regex.create_cache());
        let found = search(regex, &mut search_cache);
        if search_cache.memory_usage() <= *max_kept_cache {
            *cache.lock() = Some(search_cache);
        }
        found
    }
}
