//! Follows a script as a shell would.

mod builtins;
mod expand;
mod test;

use std::collections::HashMap;
use std::mem::replace;
use std::rc::Rc;
use std::time::Duration;

use super::Understood;
use super::environment::{Binding, Environment, size_of_texts};
use super::programs::{self, Call, Exit, Status};
use super::syntax::tree::{Assigned, Assignment, Command, Dialect, Operator, Redirect, Word};
use super::trial::Trial;

/// How deep commands, calls and expansions may lie within one another. It bounds the stack.
const MAX_DEPTH: usize = 60;
const MAX_ARGUMENTS: usize = 1000;
/// What one command costs of a trial's allowance, beside its text.
const STEP_COST: usize = 32;

/// Follows a probe's command, and says whether it passes on the trial's current path.
pub fn follow(words: &[String], trial: &mut Trial) -> Understood<bool> {
    let mut shell = Shell::new(Dialect::Posix, Environment::default(), trial.timeout);
    let status = shell.launch(words, Environment::default(), false, trial);
    Ok(ended(status)?.is_success())
}

enum Stop {
    Exit(Status),
    Return(Status),
    Refused(String),
}

type Flow<T = Status> = Result<T, Stop>;

impl<T: Into<String>> From<T> for Stop {
    fn from(why: T) -> Self {
        Self::Refused(why.into())
    }
}

/// The status of a process that has ended in any way.
fn ended(flow: Flow) -> Understood<Status> {
    match flow {
        Ok(status) | Err(Stop::Exit(status) | Stop::Return(status)) => Ok(status),
        Err(Stop::Refused(why)) => Err(why),
    }
}

#[derive(Clone)]
struct Shell {
    dialect: Dialect,
    variables: Environment,
    functions: HashMap<String, Rc<Command>>,
    /// What `local` has hidden in the current function, if there is one.
    hidden: Option<Vec<(String, Option<Binding>)>>,
    /// `$0`, `$1` and so on.
    arguments: Vec<String>,
    status: Status,
    /// That of the last `$(...)` in the current command.
    substitution_status: Status,
    exits_on_error: bool,
    refuses_unset: bool,
    pipes_fail: bool,
    /// Within a condition, where `set -e` does not apply.
    is_tested: bool,
    timeout: Duration,
    stdin: String,
    stdout: String,
    depth: usize,
}

impl Shell {
    fn new(dialect: Dialect, variables: Environment, timeout: Duration) -> Self {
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
            is_tested: false,
            timeout,
            stdin: String::new(),
            stdout: String::new(),
            depth: 0,
        }
    }

    fn run(&mut self, command: &Command, trial: &mut Trial) -> Flow {
        trial.spend(STEP_COST)?;
        self.status = self.nested(|shell| shell.step(command, trial))?;
        let is_one_command =
            matches!(command, Command::Simple { .. } | Command::Pipeline(_) | Command::Subshell(_));
        match is_one_command && self.exits_on_error && !self.is_tested && !self.status.is_success()
        {
            true => Err(Stop::Exit(self.status)),
            false => Ok(self.status),
        }
    }

    fn nested<T>(&mut self, follow: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        if self.depth == MAX_DEPTH {
            return Err("the script is too deeply nested".into());
        }
        self.depth += 1;
        let flow = follow(self);
        self.depth -= 1;
        flow
    }

    fn condition(&mut self, command: &Command, trial: &mut Trial) -> Flow {
        let outer = replace(&mut self.is_tested, true);
        let flow = self.run(command, trial);
        self.is_tested = outer;
        flow
    }

    fn step(&mut self, command: &Command, trial: &mut Trial) -> Flow {
        match command {
            Command::Simple { assignments, words } => self.simple(assignments, words, trial),
            Command::Export(assignments) => self.declare(assignments, false, trial),
            Command::Local(assignments) => self.declare(assignments, true, trial),
            Command::Test(words) => {
                let words: Flow<Vec<_>> =
                    words.iter().map(|word| self.joined(word, trial)).collect();
                Ok(test::evaluate(&words?, self.dialect, trial)?)
            }
            Command::Sequence(commands) => {
                commands.iter().try_fold(Status::SUCCESS, |_, command| self.run(command, trial))
            }
            Command::AndOr(first, rest) => self.and_or(first, rest, trial),
            Command::Not(inner) => Ok(Status::of(!self.condition(inner, trial)?.is_success())),
            Command::Pipeline(stages) => self.pipeline(stages, trial),
            Command::Subshell(inner) => self.pipeline(std::slice::from_ref(inner), trial),
            Command::If(arms) => {
                for (condition, body) in arms {
                    if self.condition(condition, trial)?.is_success() {
                        return self.run(body, trial);
                    }
                }
                Ok(Status::SUCCESS)
            }
            Command::Case(word, arms) => self.case(word, arms, trial),
            Command::Function(name, body) => {
                trial.spend(name.len())?;
                self.functions.insert(name.clone(), body.clone());
                Ok(Status::SUCCESS)
            }
            Command::Redirected(inner, redirect) => {
                let length = self.stdout.len();
                let flow = self.run(inner, trial);
                self.stdout.truncate(length);
                if *redirect == Redirect::ErrorsToOutput {
                    self.stdout += &trial.symbols.unknown("it reads a program's error messages");
                }
                flow
            }
            Command::Unsupported(what) => Err((*what).into()),
        }
    }

    fn and_or(&mut self, first: &Command, rest: &[(Operator, Command)], trial: &mut Trial) -> Flow {
        let mut status = self.condition(first, trial)?;
        for (index, (operator, command)) in rest.iter().enumerate() {
            trial.spend(1)?;
            if status.is_success() != (*operator == Operator::And) {
                continue;
            }
            // `set -e` applies only to the last command of the chain.
            let is_last = index + 1 == rest.len();
            status =
                if is_last { self.run(command, trial)? } else { self.condition(command, trial)? };
        }
        Ok(status)
    }

    fn case(&mut self, word: &Word, arms: &[(Vec<Word>, Command)], trial: &mut Trial) -> Flow {
        let text = self.joined(word, trial)?;
        for (patterns, body) in arms {
            for pattern in patterns {
                if test::matches(&text, &self.pattern(pattern, trial)?, trial)? {
                    return self.run(body, trial);
                }
            }
        }
        Ok(Status::SUCCESS)
    }

    fn subshell(&mut self, trial: &mut Trial) -> Understood<Self> {
        let hidden = self.hidden.iter().flatten().flat_map(|(name, outer)| {
            outer.iter().flat_map(|binding| &binding.items).chain([name])
        });
        let copied = self.arguments.iter().chain(self.functions.keys()).chain(hidden);
        trial.spend(self.variables.size() + size_of_texts(copied) + self.stdout.len())?;
        let stdin = self.take_stdin(trial);
        Ok(Self { stdin, stdout: String::new(), ..self.clone() })
    }

    fn pipeline(&mut self, stages: &[Command], trial: &mut Trial) -> Flow {
        let (mut status, mut passed_on) = (Status::SUCCESS, self.take_stdin(trial));
        for stage in stages {
            let mut shell = Self { stdin: passed_on, ..self.subshell(trial)? };
            let own = ended(shell.run(stage, trial))?;
            if !self.pipes_fail || !own.is_success() {
                status = own;
            }
            passed_on = shell.stdout;
        }
        self.stdout += &passed_on;
        Ok(status)
    }

    fn value_of(&mut self, assignment: &Assignment, trial: &mut Trial) -> Flow<Vec<String>> {
        trial.spend(assignment.name.len())?;
        trial.spend_on_lookup()?;
        match &assignment.value {
            Assigned::Nothing => Ok(self.lookup(&assignment.name, trial)?.into_iter().collect()),
            Assigned::Scalar(word) => Ok(vec![self.joined(word, trial)?]),
            Assigned::Array(words) => self.fields(words, trial),
        }
    }

    fn assign(&mut self, assignment: &Assignment, trial: &mut Trial) -> Flow<&mut Binding> {
        let items = self.value_of(assignment, trial)?;
        Ok(self.variables.set(&assignment.name, items, trial))
    }

    /// `export` or `local`. As with any command, all its words are expanded before it runs.
    fn declare(&mut self, assignments: &[Assignment], is_local: bool, trial: &mut Trial) -> Flow {
        let values: Flow<Vec<_>> =
            assignments.iter().map(|own| self.value_of(own, trial)).collect();
        for (Assignment { name, value }, mut items) in assignments.iter().zip(values?) {
            if is_local {
                let hidden = self.hidden.as_mut().ok_or("local stands outside a function")?;
                let outer = self.variables.0.get(name).cloned();
                trial.spend(size_of_texts(outer.iter().flat_map(|binding| &binding.items)))?;
                hidden.push((name.clone(), outer));
                // dash keeps the outer value, and bash does not.
                if let Assigned::Nothing = value {
                    items =
                        vec![trial.symbols.unknown("it reads a local variable before setting it")];
                }
            }
            self.variables.set(name, items, trial).is_exported |= !is_local;
        }
        Ok(Status::SUCCESS)
    }

    /// A command may or may not read it, so what is left for the next is not known.
    fn take_stdin(&mut self, trial: &mut Trial) -> String {
        match self.stdin.is_empty() {
            true => String::new(),
            false => {
                replace(&mut self.stdin, trial.symbols.unknown("several commands share one input"))
            }
        }
    }

    fn simple(&mut self, assignments: &[Assignment], words: &[Word], trial: &mut Trial) -> Flow {
        self.substitution_status = Status::SUCCESS;
        let words = self.fields(words, trial)?;
        let Some(name) = words.first() else {
            for assignment in assignments {
                self.assign(assignment, trial)?;
            }
            return Ok(self.substitution_status);
        };
        if let Some(body) = self.functions.get(name).cloned() {
            return match assignments {
                [] => self.call_function(&body, words, trial),
                _ => Err("a variable is set for a function's call".into()),
            };
        }
        if assignments.is_empty()
            && let Some(status) = self.builtin(name, &words[1..], trial)?
        {
            return Ok(status);
        }
        let mut child = self.subshell(trial)?;
        for assignment in assignments {
            child.assign(assignment, trial)?.is_exported = true;
        }
        self.stdin = child.stdin;
        let variables = child.variables.exported();
        match &words[..] {
            [exec, command @ ..] if exec == "exec" && !command.is_empty() => {
                Err(Stop::Exit(self.launch(command, variables, true, trial)?))
            }
            command => self.launch(command, variables, true, trial),
        }
    }

    fn call_function(&mut self, body: &Command, mut words: Vec<String>, trial: &mut Trial) -> Flow {
        words[0] = self.arguments.first().cloned().unwrap_or_default();
        trial.spend(words[0].len())?;
        let arguments = replace(&mut self.arguments, words);
        let hidden = self.hidden.replace(Vec::new());
        let flow = self.run(body, trial);
        self.arguments = arguments;
        for (name, outer) in replace(&mut self.hidden, hidden).into_iter().flatten().rev() {
            match outer {
                Some(binding) => self.variables.0.insert(name, binding),
                None => self.variables.0.remove(&name),
            };
        }
        match flow {
            Err(Stop::Return(status)) => Ok(status),
            other => other,
        }
    }

    /// Starts a program. A shell, unlike the kubelet, can start a script that has no `#!`.
    fn launch(
        &mut self,
        words: &[String],
        variables: Environment,
        by_shell: bool,
        trial: &mut Trial,
    ) -> Flow {
        let (path, arguments) = words.split_first().ok_or("the command is empty")?;
        if arguments.len() > MAX_ARGUMENTS {
            return Err("a command has too many arguments".into());
        }
        let path = trial.symbols.literal(path)?;
        if trial.container.is_on_volume(&path) {
            let shell = builtins::interpreter(&path, by_shell, trial)?;
            return self
                .nested(|own| own.launch(&[&shell, words].concat(), variables, by_shell, trial));
        }
        let name = match path.rsplit_once('/') {
            Some((folder, name)) if folder.is_empty() || folder.starts_with('/') => name,
            _ => &path,
        };
        match name {
            "sh" | "dash" | "ash" => self.start_shell(Dialect::Posix, arguments, variables, trial),
            "bash" => self.start_shell(Dialect::Bash, arguments, variables, trial),
            "timeout" => self.with_timeout(arguments, variables, trial),
            "test" | "[" => Ok(test::command(name, arguments, Dialect::Posix, trial)?),
            _ => {
                let (stdin, timeout) = (self.take_stdin(trial), self.timeout);
                let Exit { status, stdout } =
                    programs::follow(Call { name, arguments, variables, stdin, timeout, trial })?;
                self.stdout += &stdout;
                Ok(status)
            }
        }
    }
}
