//! Follows a command once for each way that its servers and files could answer it. Nothing is
//! really run.
//!
//! Whenever the command's course depends on something unknown, such as whether a server answers,
//! the simulation forks. It takes one side, and follows the command again from its start for the
//! other. Each complete run is a [`Path`].

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use super::container::ProbedContainer;
use super::reason::OrReason;
use super::symbols::{self, Symbol, Symbols};
use super::syntax;
use super::syntax::parser::MAX_SCRIPT;
use super::syntax::tree::{Command, Dialect};
use crate::yaml::Node;

/// A command with this many paths is refused.
const MAX_PATHS: usize = 200;
/// How many facts a command may depend on. Every combination of them is checked.
const MAX_FACTS: usize = 8;
/// The most bytes that one compiled pattern may take.
const MAX_REGEX_SIZE: usize = 64 << 10;
/// How much work one probe may take over all its paths, roughly in bytes of text handled.
const WORK_ALLOWANCE: usize = 2 << 20;
/// Searching so many entries of a list costs as much as handling one byte.
const ENTRIES_PER_UNIT_OF_WORK: usize = 16;
const TOO_MANY_BRANCHES: &str = "the script has too many branches";

/// The HTTP status codes that a final answer can have.
pub(crate) const STATUS_CODES: std::ops::RangeInclusive<u16> = 200..=999;

/// A source in a config: its kind, such as `http`, and its settings.
pub(crate) type Source = (&'static str, Node);

/// A server or a file that a command asks, and the sources with which the sidecar can ask the same.
#[derive(Clone, PartialEq)]
pub(crate) struct Target {
    /// The source that fails on a server's error, or the reason why there is none.
    pub strict: OrReason<Source>,
    /// The source that passes on any answer, even an error, if there is one.
    pub lenient: Option<Source>,
    /// How long the target may take to answer.
    pub timeout: Duration,
    /// Whether the command would follow a redirect to another host, where the sidecar stops.
    pub follows_redirects: bool,
}

/// Something that is true or false of a target, and that a check can find out.
#[derive(Clone, PartialEq)]
pub(crate) enum Fact {
    /// It answers at all.
    Answers,
    /// A database's answer is no error.
    Accepts,
    /// Its HTTP status is one of these, which are in order.
    StatusIn(Vec<u16>),
    /// This rule of a config is true of its answer.
    Holds(Node),
}

/// One way through the command.
#[derive(Default)]
pub(crate) struct Path {
    /// What is true and false on this path, by index in [`Simulation::facts`].
    pub facts: HashMap<usize, bool>,
    /// If the path passed a fork that no check could decide, what was unknown there.
    pub doubt: Option<String>,
    /// Whether the command exits with 0.
    pub passes: bool,
}

/// The simulation of one probe's command: what it has found so far, and the path that it is on.
pub(crate) struct Simulation<'a> {
    pub container: ProbedContainer<'a>,
    /// The probe's `timeoutSeconds`.
    pub timeout: Duration,
    pub symbols: Symbols,
    pub targets: Vec<Target>,
    /// Every fact that some path depends on, each with the index of its target.
    pub facts: Vec<(usize, Fact)>,
    /// Notes for the user on where the translation is not exact.
    pub caveats: Vec<&'static str>,
    /// Whether the command has called a program such as `pgrep`.
    pub looks_for_a_process: bool,
    /// The scripts that were parsed already, since every path needs them again.
    scripts: HashMap<(String, Dialect), Rc<Command>>,
    /// The patterns that were compiled already, for the same reason.
    regexes: HashMap<String, Regex>,
    work_left: usize,
    path: Path,
    /// The side to take at each fork of the current path, in order.
    choices: Vec<bool>,
    /// How many of those forks the current path has passed.
    forks_passed: usize,
}

impl Target {
    /// The target's path, if it is a file.
    pub(crate) fn file(&self) -> Option<String> {
        let (_, keys) = self.strict.as_ref().ok().filter(|(kind, _)| *kind == "file")?;
        Some(keys.text("path")?.replace("$${", "${"))
    }

    pub(crate) fn new(source: Source, timeout: Duration) -> Self {
        Self { strict: Ok(source), lenient: None, timeout, follows_redirects: false }
    }
}

impl<'a> Simulation<'a> {
    pub(crate) fn new(container: ProbedContainer<'a>, timeout: Duration) -> Self {
        Self {
            container,
            timeout,
            symbols: Symbols::default(),
            targets: Vec::new(),
            facts: Vec::new(),
            caveats: Vec::new(),
            looks_for_a_process: false,
            scripts: HashMap::new(),
            regexes: HashMap::new(),
            work_left: WORK_ALLOWANCE,
            path: Path::default(),
            choices: Vec::new(),
            forks_passed: 0,
        }
    }

    /// Calls `follow`, which says whether the command passes, until every fork has gone both ways.
    pub(crate) fn explore(
        &mut self,
        follow: impl Fn(&mut Self) -> OrReason<bool>,
    ) -> OrReason<Vec<Path>> {
        let mut paths = Vec::new();
        loop {
            self.forks_passed = 0;
            self.path.passes = follow(self)?;
            paths.push(std::mem::take(&mut self.path));
            if paths.len() >= MAX_PATHS || self.facts.len() > MAX_FACTS {
                return Err(TOO_MANY_BRANCHES.into());
            }
            // The next path goes the other way at the last fork that has only gone one way.
            let Some(last_open) = self.choices.iter().rposition(|choice| *choice) else {
                return Ok(paths);
            };
            self.choices.truncate(last_open);
            self.choices.push(false);
        }
    }

    /// The side to take at the next fork. A new fork is first taken as `true`.
    fn fork(&mut self) -> bool {
        if self.forks_passed == self.choices.len() {
            self.choices.push(true);
        }
        self.forks_passed += 1;
        self.choices[self.forks_passed - 1]
    }

    /// Calls a target. Returns its index if it answers on this path.
    pub(crate) fn ask(&mut self, target: Target) -> Option<usize> {
        let index = self.add(target);
        self.decide(index, Fact::Answers).then_some(index)
    }

    /// Registers a target that always answers, and returns its index.
    pub(crate) fn add(&mut self, target: Target) -> usize {
        index_of(&mut self.targets, target)
    }

    /// Whether a fact holds on this path. It forks the first time, and then stays the same.
    pub(crate) fn decide(&mut self, target: usize, fact: Fact) -> bool {
        let index = index_of(&mut self.facts, (target, fact));
        let holds = self.path.facts.get(&index).copied().unwrap_or_else(|| self.fork());
        self.path.facts.insert(index, holds);
        holds
    }

    /// Forks on something that no check can find out, which `doubt` describes. The command
    /// translates only if both sides end alike.
    pub(crate) fn fork_on_unknown(&mut self, doubt: impl Into<String>) -> bool {
        self.path.doubt = Some(doubt.into());
        self.fork()
    }

    /// Whether the target's HTTP status is, on this path, one for which `fits` is true.
    pub(crate) fn status_fits(&mut self, target: usize, fits: impl Fn(u16) -> bool) -> bool {
        let codes: Vec<_> = STATUS_CODES.filter(|code| fits(*code)).collect();
        if codes.is_empty() {
            return false;
        }
        codes.len() == STATUS_CODES.len() || self.decide(target, Fact::StatusIn(codes))
    }

    /// Applies `test` to text that is known, or known but for a status code. For other text it
    /// forks.
    pub(crate) fn test_text(&mut self, text: &str, test: impl Fn(&str) -> bool) -> OrReason<bool> {
        self.spend(text.len())?;
        let text = self.symbols.with_known_values(text);
        let symbols: Vec<_> = self.symbols.all_in(&text).collect();
        Ok(match (&symbols[..], self.symbols.literal(&text)) {
            (_, Ok(text)) => test(&text),
            (&[&Symbol::StatusCode(target)], _) => {
                self.spend(text.len() * STATUS_CODES.len())?;
                self.status_fits(target, |code| {
                    test(&text.replace(symbols::is_symbol, &code.to_string()))
                })
            }
            (_, Err(doubt)) => self.fork_on_unknown(doubt),
        })
    }

    /// Counts work, and refuses the command once it has done too much or depends on too many facts.
    pub(crate) fn spend(&mut self, work: usize) -> OrReason<()> {
        if self.facts.len() > MAX_FACTS {
            return Err(TOO_MANY_BRANCHES.into());
        }
        self.work_left = self
            .work_left
            .checked_sub(work)
            .ok_or("the script does too much work to be analysed")?;
        Ok(())
    }

    /// Counts the work of one search through the container's variables or volumes.
    pub(crate) fn spend_on_lookup(&mut self) -> OrReason<()> {
        self.spend(self.container.list_entries() / ENTRIES_PER_UNIT_OF_WORK)
    }

    /// Parses a script, or returns the tree from an earlier path.
    pub(crate) fn parse(&mut self, script: &str, dialect: Dialect) -> OrReason<Rc<Command>> {
        self.spend(script.len().min(MAX_SCRIPT))?;
        if let Some(known) = self.scripts.get(&(script.into(), dialect)) {
            return Ok(known.clone());
        }
        let command = Rc::new(syntax::parse(symbols::from_input(script)?, dialect)?);
        self.scripts.insert((script.into(), dialect), command.clone());
        Ok(command)
    }

    /// Compiles a regex, or returns the one from an earlier path.
    pub(crate) fn compile(&mut self, pattern: &str) -> OrReason<Regex> {
        self.spend(pattern.len())?;
        if let Some(known) = self.regexes.get(pattern) {
            return Ok(known.clone());
        }
        self.spend(MAX_REGEX_SIZE)?;
        let regex = RegexBuilder::new(pattern).size_limit(MAX_REGEX_SIZE).build();
        let regex = regex.map_err(|_| format!("the pattern {pattern} is not supported"))?;
        self.regexes.insert(pattern.into(), regex.clone());
        Ok(regex)
    }

    /// Adds a note for the user, once.
    pub(crate) fn warn(&mut self, caveat: &'static str) {
        index_of(&mut self.caveats, caveat);
    }
}

/// The index of `item` in `all`, to which it is added if it is not there.
fn index_of<T: PartialEq>(all: &mut Vec<T>, item: T) -> usize {
    all.iter().position(|known| *known == item).unwrap_or_else(|| {
        all.push(item);
        all.len() - 1
    })
}
