//! Compiles regexes within a memory budget, and keeps count of what they may use.

use regex::{Regex, RegexBuilder, bytes};

/// Compiled sizes to try in turn. The regex crate reports no size, only whether a limit held.
const SIZE_STEPS: [usize; 4] = [8 << 10, 64 << 10, 1 << 20, 8 << 20];
const MIN_SEARCH_CACHE: usize = 512 << 10;
const MAX_LARGE_PATTERNS: usize = 64 << 20;
const MAX_PATTERN_LENGTH: usize = 32 << 10;

#[derive(Default)]
pub struct Patterns {
    large: usize,
    memory: usize,
    weight: usize,
}

/// The compiled size of some patterns. A search takes at worst this times the text's length.
#[derive(Clone, Copy, Default)]
pub struct Weight(usize);

impl Weight {
    /// Whether the worst case on `length` bytes is short enough for the serving thread.
    pub fn is_quick_on(self, length: usize) -> bool {
        length <= 16 << 10 && self.0.saturating_mul(length) <= 1 << 27
    }
}

impl Patterns {
    /// An upper bound on the bytes that the patterns so far can hold, search caches included.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// The weight of the patterns compiled since the last call.
    pub fn take_weight(&mut self) -> Weight {
        Weight(std::mem::take(&mut self.weight))
    }

    pub fn text(&mut self, pattern: &str, ignore_case: bool) -> Result<Regex, String> {
        self.compile(pattern, |pattern, size, cache| {
            RegexBuilder::new(pattern)
                .case_insensitive(ignore_case)
                .size_limit(size)
                .dfa_size_limit(cache)
                .build()
        })
    }

    pub fn bytes(&mut self, pattern: &str) -> Result<bytes::Regex, String> {
        self.compile(pattern, |pattern, size, cache| {
            bytes::RegexBuilder::new(pattern).size_limit(size).dfa_size_limit(cache).build()
        })
    }

    fn compile<R>(
        &mut self,
        pattern: &str,
        build: impl Fn(&str, usize, usize) -> Result<R, regex::Error>,
    ) -> Result<R, String> {
        if pattern.len() > MAX_PATTERN_LENGTH {
            return Err("the regex is too large: over 32KiB".into());
        }
        let pattern = with_crlf_line_ends(pattern);
        for (step, size) in SIZE_STEPS.into_iter().enumerate() {
            self.large += if step > 1 { size } else { 0 };
            if self.large > MAX_LARGE_PATTERNS {
                return Err(
                    "the config's regexes are too large together: over 64MiB compiled".into()
                );
            }
            let cache = size.max(MIN_SEARCH_CACHE);
            match build(&pattern, size, cache) {
                Ok(regex) => {
                    // A forward and a reverse automaton, each with a cache.
                    self.memory += 2 * (size + cache);
                    self.weight += size;
                    return Ok(regex);
                }
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(error) => {
                    // The lines before the last one repeat the pattern.
                    let error = error.to_string();
                    let cause = error.lines().last().unwrap_or_default();
                    return Err(format!("bad regex: {}", cause.trim_start_matches("error: ")));
                }
            }
        }
        Err("the regex is too large: over 8MiB compiled".into())
    }
}

/// Lets `(?m)$` match before a CR too. The `R` flag alone would also stop `.` from matching a CR.
fn with_crlf_line_ends(pattern: &str) -> String {
    let sets_multi_line =
        |flags: &str| flags.chars().take_while(char::is_ascii_alphabetic).any(|flag| flag == 'm');
    if !pattern.split("(?").skip(1).any(sets_multi_line) {
        return pattern.into();
    }
    let mut rewritten = String::new();
    let mut open_classes = 0_usize;
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '$' && open_classes == 0 {
            rewritten.push_str("(?:$|(?R:$))");
            continue;
        }
        rewritten.push(c);
        match c {
            '\\' => rewritten.extend(chars.next()),
            '[' => {
                open_classes += 1;
                // A `]` that comes first in a class is one of its members.
                rewritten.extend(chars.next_if_eq(&'^'));
                rewritten.extend(chars.next_if_eq(&']'));
            }
            ']' => open_classes = open_classes.saturating_sub(1),
            _ => {}
        }
    }
    rewritten
}
