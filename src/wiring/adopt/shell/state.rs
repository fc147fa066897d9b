//! The state of one modelled shell process, and the ways in which a script can stop.

use std::collections::HashMap;
use std::mem::replace;
use std::rc::Rc;
use std::time::Duration;

use crate::wiring::adopt::environment::{Binding, Environment, size_of_texts};
use crate::wiring::adopt::programs::call::Status;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Simulation;
use crate::wiring::adopt::syntax::tree::{Command, Dialect};

/// How deep commands, calls and expansions may lie within one another. It bounds the stack.
const MAX_DEPTH: usize = 60;

/// Why a script does not go on to its next command.
pub(crate) enum Stop {
    /// The shell process ends.
    Exit(Status),
    /// The current function ends.
    Return(Status),
    /// Adoption cannot follow the script, for this reason.
    Refused(String),
}

/// The result of following a part of a script. It is an exit status unless another type is named.
pub(crate) type Flow<T = Status> = Result<T, Stop>;

impl<T: Into<String>> From<T> for Stop {
    fn from(why: T) -> Self {
        Self::Refused(why.into())
    }
}

/// The exit status of a process, whether it ran to its end or stopped early.
pub(crate) fn final_status(flow: Flow) -> OrReason<Status> {
    match flow {
        Ok(status) | Err(Stop::Exit(status) | Stop::Return(status)) => Ok(status),
        Err(Stop::Refused(why)) => Err(why),
    }
}

/// One shell process. A subshell is a copy of it.
#[derive(Clone)]
pub(crate) struct Shell {
    pub dialect: Dialect,
    pub variables: Environment,
    pub functions: HashMap<String, Rc<Command>>,
    /// Within a function, the outer variables that `local` has hidden. `None` outside one.
    pub hidden: Option<Vec<(String, Option<Binding>)>>,
    /// `$0`, `$1` and so on.
    pub arguments: Vec<String>,
    /// `$?`
    pub status: Status,
    /// The status of the last `$(...)` in the current command.
    pub substitution_status: Status,
    /// `set -e`
    pub exits_on_error: bool,
    /// `set -u`
    pub refuses_unset: bool,
    /// `set -o pipefail`
    pub pipes_fail: bool,
    /// Whether the current command is a condition, to which `set -e` does not apply.
    pub is_in_condition: bool,
    /// How long a program may take: the probe's timeout, or less within `timeout`.
    pub timeout: Duration,
    pub stdin: String,
    /// All that the process has printed so far.
    pub stdout: String,
    /// How many commands, calls and expansions enclose the current one.
    pub depth: usize,
}

impl Shell {
    pub(crate) fn new(dialect: Dialect, variables: Environment, timeout: Duration) -> Self {
        Self {
            dialect,
            variables,
            functions: HashMap::new(),
            hidden: None,
            arguments: Vec::new(),
            status: Status::SUCCESS,
            substitution_status: Status::SUCCESS,
            exits_on_error: false,
            refuses_unset: false,
            pipes_fail: false,
            is_in_condition: false,
            timeout,
            stdin: String::new(),
            stdout: String::new(),
            depth: 0,
        }
    }

    /// Calls `follow` one level deeper. Every recursion of the model goes through here.
    pub(crate) fn nested<T>(&mut self, follow: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        if self.depth == MAX_DEPTH {
            return Err("the script is too deeply nested".into());
        }
        self.depth += 1;
        let flow = follow(self);
        self.depth -= 1;
        flow
    }

    /// A copy of this shell for a child process, which takes over its input.
    pub(crate) fn subshell(&mut self, simulation: &mut Simulation) -> OrReason<Self> {
        let hidden = self.hidden.iter().flatten().flat_map(|(name, outer)| {
            outer.iter().flat_map(|binding| &binding.items).chain([name])
        });
        let copied = self.arguments.iter().chain(self.functions.keys()).chain(hidden);
        simulation.spend(self.variables.size() + size_of_texts(copied) + self.stdout.len())?;
        let stdin = self.take_stdin(simulation);
        Ok(Self { stdin, stdout: String::new(), ..self.clone() })
    }

    /// Hands the input to a command. That may or may not read it, so what is left for the next
    /// command is not known.
    pub(crate) fn take_stdin(&mut self, simulation: &mut Simulation) -> String {
        if self.stdin.is_empty() {
            return String::new();
        }
        replace(&mut self.stdin, simulation.symbols.unknown("several commands share one input"))
    }
}
