//! Follows each kind of command in a script: lists, conditions, pipes, functions and programs.

use std::mem::replace;

use super::state::{Flow, Shell, Stop, final_status};
use super::{builtins, test};
use crate::wiring::adopt::environment::{Binding, Environment, size_of_texts};
use crate::wiring::adopt::programs;
use crate::wiring::adopt::programs::call::{Call, Exit, Status};
use crate::wiring::adopt::simulation::Simulation;
use crate::wiring::adopt::syntax::tree::{Assigned, Assignment, Command, Dialect, Operator, Word};

const MAX_ARGUMENTS: usize = 1000;
/// The work that one command counts for, beside that for its text.
const STEP_COST: usize = 32;

impl Shell {
    /// Follows a command, sets `$?`, and applies `set -e`.
    pub(super) fn run(&mut self, command: &Command, simulation: &mut Simulation) -> Flow {
        simulation.spend(STEP_COST)?;
        self.status = self.nested(|shell| shell.step(command, simulation))?;
        let is_one_command =
            matches!(command, Command::Simple { .. } | Command::Pipeline(_) | Command::Subshell(_));
        let has_failed = is_one_command && !self.status.is_success();
        if has_failed && self.exits_on_error && !self.is_in_condition {
            return Err(Stop::Exit(self.status));
        }
        Ok(self.status)
    }

    /// Follows a command whose failure does not end the script, as after `if` or before `&&`.
    fn condition(&mut self, command: &Command, simulation: &mut Simulation) -> Flow {
        let outer = replace(&mut self.is_in_condition, true);
        let flow = self.run(command, simulation);
        self.is_in_condition = outer;
        flow
    }

    /// Does what one kind of command does.
    fn step(&mut self, command: &Command, simulation: &mut Simulation) -> Flow {
        match command {
            Command::Simple { assignments, words } => self.simple(assignments, words, simulation),
            Command::Export(assignments) => self.declare(assignments, false, simulation),
            Command::Local(assignments) => self.declare(assignments, true, simulation),
            Command::Test(words) => {
                let words: Flow<Vec<_>> =
                    words.iter().map(|word| self.joined(word, simulation)).collect();
                Ok(test::evaluate(&words?, self.dialect, simulation)?)
            }
            Command::Sequence(commands) => commands
                .iter()
                .try_fold(Status::SUCCESS, |_, command| self.run(command, simulation)),
            Command::AndOr(first, rest) => self.and_or(first, rest, simulation),
            Command::Not(inner) => Ok(Status::of(!self.condition(inner, simulation)?.is_success())),
            Command::Pipeline(stages) => self.pipeline(stages, simulation),
            Command::Subshell(inner) => self.pipeline(std::slice::from_ref(inner), simulation),
            Command::If(arms) => {
                for (condition, body) in arms {
                    if self.condition(condition, simulation)?.is_success() {
                        return self.run(body, simulation);
                    }
                }
                Ok(Status::SUCCESS)
            }
            Command::Case(word, arms) => self.case(word, arms, simulation),
            Command::Function(name, body) => {
                simulation.spend(name.len())?;
                self.functions.insert(name.clone(), body.clone());
                Ok(Status::SUCCESS)
            }
            Command::Redirected(inner, redirect) => self.redirected(inner, redirect, simulation),
            Command::Unsupported(what) => Err(what.into()),
        }
    }

    /// `a && b || c`
    fn and_or(
        &mut self,
        first: &Command,
        rest: &[(Operator, Command)],
        simulation: &mut Simulation,
    ) -> Flow {
        let mut status = self.condition(first, simulation)?;
        for (index, (operator, command)) in rest.iter().enumerate() {
            simulation.spend(1)?;
            if status.is_success() != (*operator == Operator::And) {
                continue;
            }
            // `set -e` applies only to the last command of the chain.
            let is_last = index + 1 == rest.len();
            status = if is_last {
                self.run(command, simulation)?
            } else {
                self.condition(command, simulation)?
            };
        }
        Ok(status)
    }

    /// Follows the first branch that has a pattern which `word` matches.
    fn case(
        &mut self,
        word: &Word,
        arms: &[(Vec<Word>, Command)],
        simulation: &mut Simulation,
    ) -> Flow {
        let text = self.joined(word, simulation)?;
        for (patterns, body) in arms {
            for pattern in patterns {
                if test::matches(&text, &self.pattern(pattern, simulation)?, simulation)? {
                    return self.run(body, simulation);
                }
            }
        }
        Ok(Status::SUCCESS)
    }

    /// Follows each stage in a subshell, with the output of the stage before as its input.
    fn pipeline(&mut self, stages: &[Command], simulation: &mut Simulation) -> Flow {
        let mut status = Status::SUCCESS;
        let mut passed_on = self.take_stdin(simulation);
        for stage in stages {
            let mut shell = Self { stdin: passed_on, ..self.subshell(simulation)? };
            let own = final_status(shell.run(stage, simulation))?;
            if !self.pipes_fail || !own.is_success() {
                status = own;
            }
            passed_on = shell.stdout;
        }
        self.stdout += &passed_on;
        Ok(status)
    }

    /// Expands the right side of an assignment.
    fn value_of(
        &mut self,
        assignment: &Assignment,
        simulation: &mut Simulation,
    ) -> Flow<Vec<String>> {
        simulation.spend(assignment.name.len())?;
        simulation.spend_on_lookup()?;
        match &assignment.value {
            Assigned::Nothing => {
                Ok(self.lookup(&assignment.name, simulation)?.into_iter().collect())
            }
            Assigned::Scalar(word) => Ok(vec![self.joined(word, simulation)?]),
            Assigned::Array(words) => self.fields(words, simulation),
        }
    }

    /// Sets a variable of this shell.
    fn assign(
        &mut self,
        assignment: &Assignment,
        simulation: &mut Simulation,
    ) -> Flow<&mut Binding> {
        let items = self.value_of(assignment, simulation)?;
        Ok(self.variables.set(&assignment.name, items, simulation))
    }

    /// Follows `export` or `local`. As with any command, all its words are expanded before it runs.
    fn declare(
        &mut self,
        assignments: &[Assignment],
        is_local: bool,
        simulation: &mut Simulation,
    ) -> Flow {
        let values: Flow<Vec<_>> =
            assignments.iter().map(|own| self.value_of(own, simulation)).collect();
        for (Assignment { name, value }, mut items) in assignments.iter().zip(values?) {
            if is_local {
                let hidden =
                    self.hidden.as_mut().ok_or("the script uses local outside a function")?;
                let outer = self.variables.0.get(name).cloned();
                simulation.spend(size_of_texts(outer.iter().flat_map(|binding| &binding.items)))?;
                hidden.push((name.clone(), outer));
                // dash keeps the outer value, and bash does not.
                if let Assigned::Nothing = value {
                    items = vec![
                        simulation
                            .symbols
                            .unknown("the script reads a local variable before setting it"),
                    ];
                }
            }
            let binding = self.variables.set(name, items, simulation);
            if !is_local {
                binding.is_exported = true;
            }
        }
        Ok(Status::SUCCESS)
    }

    /// Follows assignments alone, or the call of a function, a builtin or a program.
    fn simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        simulation: &mut Simulation,
    ) -> Flow {
        self.substitution_status = Status::SUCCESS;
        let words = self.fields(words, simulation)?;
        let Some(name) = words.first() else {
            for assignment in assignments {
                self.assign(assignment, simulation)?;
            }
            return Ok(self.substitution_status);
        };
        if let Some(body) = self.functions.get(name).cloned() {
            return match assignments {
                [] => self.call_function(&body, words, simulation),
                _ => Err("an assignment before a function call is not supported".into()),
            };
        }
        if assignments.is_empty()
            && let Some(status) = self.builtin(name, &words[1..], simulation)?
        {
            return Ok(status);
        }
        let mut child = self.subshell(simulation)?;
        for assignment in assignments {
            child.assign(assignment, simulation)?.is_exported = true;
        }
        self.stdin = child.stdin;
        let variables = child.variables.exported();
        match &words[..] {
            [exec, command @ ..] if exec == "exec" && !command.is_empty() => {
                Err(Stop::Exit(self.launch(command, variables, true, simulation)?))
            }
            command => self.launch(command, variables, true, simulation),
        }
    }

    /// Follows a function's body, with `words` as its name and arguments.
    fn call_function(
        &mut self,
        body: &Command,
        mut words: Vec<String>,
        simulation: &mut Simulation,
    ) -> Flow {
        words[0] = self.arguments.first().cloned().unwrap_or_default();
        simulation.spend(words[0].len())?;
        let arguments = replace(&mut self.arguments, words);
        let hidden = self.hidden.replace(Vec::new());
        let flow = self.run(body, simulation);
        self.arguments = arguments;
        // Restore the variables that the function's `local` commands hid.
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
    pub(super) fn launch(
        &mut self,
        words: &[String],
        variables: Environment,
        by_shell: bool,
        simulation: &mut Simulation,
    ) -> Flow {
        let (path, arguments) = words.split_first().ok_or("the command is empty")?;
        if arguments.len() > MAX_ARGUMENTS {
            return Err("a command has too many arguments".into());
        }
        let path = simulation.symbols.literal(path)?;
        if simulation.container.is_on_volume(&path) {
            let shell = builtins::interpreter(&path, by_shell, simulation)?;
            return self.nested(|own| {
                own.launch(&[&shell, words].concat(), variables, by_shell, simulation)
            });
        }
        let name = match path.rsplit_once('/') {
            Some((folder, name)) if folder.is_empty() || folder.starts_with('/') => name,
            _ => &path,
        };
        match name {
            "sh" | "dash" | "ash" => {
                self.start_shell(Dialect::Posix, arguments, variables, simulation)
            }
            "bash" => self.start_shell(Dialect::Bash, arguments, variables, simulation),
            "env" => self.with_variables(arguments, variables, simulation),
            "timeout" => self.with_timeout(arguments, variables, simulation),
            "test" | "[" => Ok(test::command(name, arguments, Dialect::Posix, simulation)?),
            _ => {
                let stdin = self.take_stdin(simulation);
                let timeout = self.timeout;
                let Exit { status, stdout } = programs::follow(Call {
                    name,
                    arguments,
                    variables,
                    stdin,
                    timeout,
                    simulation,
                })?;
                self.stdout += &stdout;
                Ok(status)
            }
        }
    }
}
