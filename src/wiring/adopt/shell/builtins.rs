//! The commands that change a shell's own state, such as `set` and `exit`, or that start another
//! command, such as `sh`, `env` and `timeout`.

use std::mem::replace;

use super::state::{Flow, Shell, Stop, final_status};
use super::test;
use crate::wiring::adopt::environment::Environment;
use crate::wiring::adopt::programs::call::{Status, shorter_timeout};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Simulation;
use crate::wiring::adopt::symbols::is_symbol;
use crate::wiring::adopt::syntax::tree::{Dialect, is_name};

impl Shell {
    /// Follows a builtin command. Returns `None` if there is none of that name.
    pub(super) fn builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        simulation: &mut Simulation,
    ) -> Flow<Option<Status>> {
        match (name, arguments) {
            ("exit", _) => return Err(Stop::Exit(self.exit_status(arguments, simulation)?)),
            ("return", _) if self.hidden.is_some() => {
                return Err(Stop::Return(self.exit_status(arguments, simulation)?));
            }
            ("test" | "[", _) => {
                return Ok(Some(test::command(name, arguments, self.dialect, simulation)?));
            }
            ("." | "source", [path]) if name == "." || self.dialect == Dialect::Bash => {
                let script = script_at(&simulation.symbols.literal(path)?, simulation)?;
                let script = simulation.parse(script, self.dialect)?;
                // A `return` in it would leave the file, not a function.
                let hidden = self.hidden.take();
                let flow = self.run(&script, simulation);
                self.hidden = hidden;
                return flow.map(Some);
            }
            ("set", [_, ..]) => match self.set_options(arguments)? {
                ([], false) => {}
                _ => return Err("set is given arguments".into()),
            },
            ("echo", _) => self.stdout += &echo(arguments, self.dialect, simulation),
            (":", _) => {}
            _ => return Ok(None),
        }
        Ok(Some(Status::SUCCESS))
    }

    /// The status that `exit` or `return` ends with.
    fn exit_status(&self, arguments: &[String], simulation: &Simulation) -> OrReason<Status> {
        match arguments {
            [] => Ok(self.status),
            [text] => Status::parse(text, simulation),
            _ => Err("exit is given several arguments".into()),
        }
    }

    /// Applies leading options such as `-eu`. Returns the words after them, and whether `-c` was
    /// among them.
    fn set_options<'w>(&mut self, words: &'w [String]) -> OrReason<(&'w [String], bool)> {
        let mut words = words.iter();
        let mut has_command = false;
        while let Some(word) = words.as_slice().first().filter(|word| word.starts_with(['-', '+']))
        {
            words.next();
            let is_on = word.starts_with('-');
            for letter in word[1..].chars() {
                let long = if letter == 'o' { words.next().map_or("", String::as_str) } else { "" };
                match (letter, long) {
                    ('c', _) => has_command = true,
                    ('e', _) | (_, "errexit") => self.exits_on_error = is_on,
                    ('u', _) | (_, "nounset") => self.refuses_unset = is_on,
                    ('x', _) | (_, "xtrace") => {}
                    (_, "pipefail") if self.dialect == Dialect::Bash => self.pipes_fail = is_on,
                    _ => {
                        let option = if long.is_empty() { word } else { long };
                        return Err(format!("the shell's option {option} is not supported"));
                    }
                }
            }
        }
        Ok((words.as_slice(), has_command))
    }

    /// Follows `sh -c SCRIPT` or `sh FILE` in a new shell.
    pub(super) fn start_shell(
        &mut self,
        dialect: Dialect,
        arguments: &[String],
        variables: Environment,
        simulation: &mut Simulation,
    ) -> Flow {
        if dialect == Dialect::Bash
            && variables.get("BASH_ENV", simulation)?.is_some_and(|path| !path.contains(is_symbol))
        {
            return Err("$BASH_ENV runs a script first".into());
        }
        let mut shell = Self::new(dialect, variables, self.timeout);
        shell.stdin = self.take_stdin(simulation);
        shell.depth = self.depth;
        let (script, arguments) = match shell.set_options(arguments)? {
            ([script], true) => (script.as_str(), &["sh".to_owned()][..]),
            ([script, arguments @ ..], true) => (script.as_str(), arguments),
            (arguments @ [path, ..], false) => {
                (script_at(&simulation.symbols.literal(path)?, simulation)?, arguments)
            }
            ([], _) => return Err("a shell is given no command".into()),
        };
        shell.arguments = arguments.to_vec();
        let script = simulation.parse(script, dialect)?;
        let status = final_status(shell.run(&script, simulation))?;
        self.stdout += &shell.stdout;
        Ok(status)
    }

    /// `env [NAME=VALUE]... COMMAND`
    pub(super) fn with_variables(
        &mut self,
        arguments: &[String],
        mut variables: Environment,
        simulation: &mut Simulation,
    ) -> Flow {
        let mut command = arguments;
        while let [word, rest @ ..] = command {
            if word.starts_with('-') {
                let flag = word.split('=').next().unwrap_or_default();
                return Err(format!("the flag {flag} of env is not supported").into());
            }
            let Some((name, value)) = word.split_once('=') else { break };
            if !is_name(name) || name == "PATH" {
                return Err(format!("setting {name} with env is not supported").into());
            }
            simulation.spend_on_lookup()?;
            variables.set(name, vec![value.into()], simulation).is_exported = true;
            command = rest;
        }
        if command.is_empty() {
            return Err("env is given no command".into());
        }
        self.nested(|shell| shell.launch(command, variables, false, simulation))
    }

    /// `timeout [-s SIGNAL] SECONDS COMMAND`
    pub(super) fn with_timeout(
        &mut self,
        arguments: &[String],
        variables: Environment,
        simulation: &mut Simulation,
    ) -> Flow {
        const FATAL_SIGNALS: [&str; 6] = ["9", "15", "KILL", "TERM", "SIGKILL", "SIGTERM"];
        let (seconds, command) = match arguments {
            [flag, signal, seconds, command @ ..]
                if flag == "-s" && FATAL_SIGNALS.contains(&signal.as_str()) =>
            {
                (seconds, command)
            }
            [seconds, command @ ..] if !seconds.starts_with('-') => (seconds, command),
            [flag, ..] => {
                return Err(format!("the flag {flag} of timeout is not supported").into());
            }
            [] => return Err("timeout is given no command".into()),
        };
        let seconds = simulation.symbols.literal(seconds)?;
        let limit = shorter_timeout(self.timeout, seconds.strip_suffix('s').unwrap_or(&seconds))?;
        let outer = replace(&mut self.timeout, limit);
        let flow = self.nested(|shell| shell.launch(command, variables, false, simulation));
        self.timeout = outer;
        // Whatever the command would have said, a failure may be the timeout's own.
        flow.map(|status| if status.is_success() { status } else { Status::Failure })
    }
}

/// The text of a script, which must come from a ConfigMap in the input.
fn script_at<'a>(path: &str, simulation: &Simulation<'a>) -> OrReason<&'a str> {
    match simulation.container.projected_file(path).and_then(|file| file.text) {
        Some(text) => Ok(text),
        None if simulation.container.is_on_volume(path) => {
            Err(format!("{path} is not in any ConfigMap of the input"))
        }
        None => Err(format!("{path} is in the image, where probeshim cannot read it")),
    }
}

/// The shell and its flags that a script's `#!` line names. `by_shell` says whether a shell starts
/// the script, and so can do without that line.
pub(super) fn interpreter(
    path: &str,
    by_shell: bool,
    simulation: &Simulation,
) -> OrReason<Vec<String>> {
    let first_line = script_at(path, simulation)?.split('\n').next().unwrap_or_default();
    if simulation.container.projected_file(path).is_some_and(|file| file.mode & 0o111 == 0) {
        return Err(format!("{path} is not executable"));
    }
    let words: Option<Vec<_>> = first_line
        .strip_prefix("#!")
        .map(|line| line.split(' ').filter(|word| !word.is_empty()).collect());
    match words.as_deref() {
        None if by_shell => Ok(vec!["sh".into()]),
        Some(["/usr/bin/env", shell @ ("sh" | "bash")]) => Ok(vec![(*shell).into()]),
        Some(words @ ([shell] | [shell, "-e" | "-eu" | "-ex" | "-x"]))
            if matches!(*shell, "/bin/sh" | "/bin/bash" | "/usr/bin/bash") =>
        {
            Ok(words.iter().map(|word| (*word).into()).collect())
        }
        _ => Err(format!("{path} is not a shell script")),
    }
}

/// What `echo` prints.
fn echo(arguments: &[String], dialect: Dialect, simulation: &mut Simulation) -> String {
    let (words, end) = match arguments {
        [flag, words @ ..] if flag == "-n" => (words, ""),
        words => (words, "\n"),
    };
    let text = words.join(" ");
    if text.starts_with('-') || (dialect == Dialect::Posix && text.contains('\\')) {
        return simulation.symbols.unknown("shells differ on echo's flags and backslashes");
    }
    text + end
}
