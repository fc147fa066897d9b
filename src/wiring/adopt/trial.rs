//! Follows a command once for each way that the world could answer it. Nothing is really run.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use super::Understood;
use super::container::Container;
use super::syntax;
use super::syntax::parser::MAX_SCRIPT;
use super::syntax::tree::{Command, Dialect};
use super::text::{self, Symbol, Symbols};
use crate::yaml::Node;

const MAX_PATHS: usize = 200;
const MAX_FACTS: usize = 8;
const MAX_REGEX_SIZE: usize = 64 << 10;
/// Roughly in bytes of text handled, over all paths.
const WORK_ALLOWANCE: usize = 2 << 20;
/// Searching so many entries of a list costs as much as handling one byte.
const ENTRIES_PER_UNIT_OF_WORK: usize = 16;
const TOO_MANY_BRANCHES: &str = "the script has too many branches";

pub const STATUS_CODES: std::ops::RangeInclusive<u16> = 200..=999;

/// A source's key in a config, and what stands under it.
pub type Source = (&'static str, Node);

/// Something that a command asks, and how the sidecar can ask the same.
#[derive(Clone, PartialEq)]
pub struct Target {
    /// It fails on a server's error, or the text says why there is no such source.
    pub strict: Understood<Source>,
    /// It passes on any answer, even an error.
    pub lenient: Option<Source>,
    pub timeout: Duration,
    /// The command would follow a redirect to another host, where the sidecar stops.
    pub follows_redirects: bool,
}

#[derive(Clone, PartialEq)]
pub enum Fact {
    Answers,
    /// A database's answer is no error.
    Accepts,
    StatusIn(Vec<u16>),
    Holds(Node),
}

/// One way through the command.
#[derive(Default)]
pub struct Path {
    /// By index in `Trial::facts`.
    pub facts: HashMap<usize, bool>,
    /// Why it came to a fork that no check can tell.
    pub doubt: Option<String>,
    pub passes: bool,
}

pub struct Trial<'a> {
    pub container: Container<'a>,
    /// The probe's own.
    pub timeout: Duration,
    pub symbols: Symbols,
    pub targets: Vec<Target>,
    /// Each with the index of its target.
    pub facts: Vec<(usize, Fact)>,
    /// Where the translation is not exact.
    pub caveats: Vec<&'static str>,
    scripts: HashMap<(String, Dialect), Rc<Command>>,
    regexes: HashMap<String, Regex>,
    work_left: usize,
    path: Path,
    /// The way to take at each fork, and how many have been taken.
    turns: Vec<bool>,
    taken: usize,
}

impl Target {
    /// Its path, if it is a file.
    pub fn file(&self) -> Option<String> {
        let (_, keys) = self.strict.as_ref().ok().filter(|(kind, _)| *kind == "file")?;
        Some(keys.text("path")?.replace("$${", "${"))
    }

    pub fn new(source: Source, timeout: Duration) -> Self {
        Self { strict: Ok(source), lenient: None, timeout, follows_redirects: false }
    }
}

impl<'a> Trial<'a> {
    pub fn new(container: Container<'a>, timeout: Duration) -> Self {
        Self {
            container,
            timeout,
            symbols: Symbols::default(),
            targets: Vec::new(),
            facts: Vec::new(),
            caveats: Vec::new(),
            scripts: HashMap::new(),
            regexes: HashMap::new(),
            work_left: WORK_ALLOWANCE,
            path: Path::default(),
            turns: Vec::new(),
            taken: 0,
        }
    }

    /// Calls `follow`, which says whether the command passes, until every fork has gone both ways.
    pub fn explore(
        &mut self,
        follow: impl Fn(&mut Self) -> Understood<bool>,
    ) -> Understood<Vec<Path>> {
        let mut paths = Vec::new();
        loop {
            self.taken = 0;
            self.path.passes = follow(self)?;
            paths.push(std::mem::take(&mut self.path));
            if paths.len() >= MAX_PATHS || self.facts.len() > MAX_FACTS {
                return Err(TOO_MANY_BRANCHES.into());
            }
            // The next path goes the other way at the last fork that has only gone one way.
            let Some(last_open) = self.turns.iter().rposition(|turn| *turn) else {
                return Ok(paths);
            };
            self.turns.truncate(last_open);
            self.turns.push(false);
        }
    }

    fn turn(&mut self) -> bool {
        if self.taken == self.turns.len() {
            self.turns.push(true);
        }
        self.taken += 1;
        self.turns[self.taken - 1]
    }

    /// The index of `target`, if it answers on this path.
    pub fn ask(&mut self, target: Target) -> Option<usize> {
        let index = self.add(target);
        self.decide(index, Fact::Answers).then_some(index)
    }

    pub fn add(&mut self, target: Target) -> usize {
        index_of(&mut self.targets, target)
    }

    pub fn decide(&mut self, target: usize, fact: Fact) -> bool {
        let index = index_of(&mut self.facts, (target, fact));
        let holds = self.path.facts.get(&index).copied().unwrap_or_else(|| self.turn());
        self.path.facts.insert(index, holds);
        holds
    }

    /// Either answer. The command translates only if that makes no difference in the end.
    pub fn either(&mut self, doubt: impl Into<String>) -> bool {
        self.path.doubt = Some(doubt.into());
        self.turn()
    }

    pub fn status_fits(&mut self, target: usize, fits: impl Fn(u16) -> bool) -> bool {
        let codes: Vec<_> = STATUS_CODES.filter(|code| fits(*code)).collect();
        codes.len() == STATUS_CODES.len()
            || !codes.is_empty() && self.decide(target, Fact::StatusIn(codes))
    }

    /// Applies `test` to text that is known, or known but for a status code.
    pub fn test_text(&mut self, text: &str, test: impl Fn(&str) -> bool) -> Understood<bool> {
        self.spend(text.len())?;
        let text = self.symbols.filled(text);
        let symbols: Vec<_> = self.symbols.all_in(&text).collect();
        Ok(match (&symbols[..], self.symbols.literal(&text)) {
            (_, Ok(text)) => test(&text),
            (&[&Symbol::StatusCode(target)], _) => {
                self.spend(text.len() * STATUS_CODES.len())?;
                self.status_fits(target, |code| {
                    test(&text.replace(text::is_symbol, &code.to_string()))
                })
            }
            (_, Err(doubt)) => self.either(doubt),
        })
    }

    pub fn spend(&mut self, work: usize) -> Understood<()> {
        if self.facts.len() > MAX_FACTS {
            return Err(TOO_MANY_BRANCHES.into());
        }
        self.work_left = self.work_left.checked_sub(work).ok_or("the script does too much")?;
        Ok(())
    }

    /// Counts the work of one search through the container's variables or volumes.
    pub fn spend_on_lookup(&mut self) -> Understood<()> {
        self.spend(self.container.list_entries() / ENTRIES_PER_UNIT_OF_WORK)
    }

    pub fn parse(&mut self, script: &str, dialect: Dialect) -> Understood<Rc<Command>> {
        self.spend(script.len().min(MAX_SCRIPT))?;
        if let Some(known) = self.scripts.get(&(script.into(), dialect)) {
            return Ok(known.clone());
        }
        let command = Rc::new(syntax::parse(text::from_input(script)?, dialect)?);
        self.scripts.insert((script.into(), dialect), command.clone());
        Ok(command)
    }

    pub fn compile(&mut self, pattern: &str) -> Understood<Regex> {
        self.spend(pattern.len())?;
        if let Some(known) = self.regexes.get(pattern) {
            return Ok(known.clone());
        }
        self.spend(MAX_REGEX_SIZE)?;
        let regex = RegexBuilder::new(pattern).size_limit(MAX_REGEX_SIZE).build();
        let regex = regex.map_err(|_| "a pattern is not understood")?;
        self.regexes.insert(pattern.into(), regex.clone());
        Ok(regex)
    }

    pub fn warn(&mut self, caveat: &'static str) {
        index_of(&mut self.caveats, caveat);
    }
}

/// Adds `item` unless it is there.
fn index_of<T: PartialEq>(all: &mut Vec<T>, item: T) -> usize {
    all.iter().position(|known| *known == item).unwrap_or_else(|| {
        all.push(item);
        all.len() - 1
    })
}
