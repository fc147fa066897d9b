//! The commands that change a shell's own state, or that start another command.

use std::mem::replace;

use super::{Flow, Shell, Stop, ended, test};
use crate::wiring::adopt::Understood;
use crate::wiring::adopt::environment::Environment;
use crate::wiring::adopt::programs::{self, Status};
use crate::wiring::adopt::syntax::tree::Dialect;
use crate::wiring::adopt::text::is_symbol;
use crate::wiring::adopt::trial::Trial;

impl Shell {
    /// `None` if there is no builtin of that name.
    pub(super) fn builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        trial: &mut Trial,
    ) -> Flow<Option<Status>> {
        match (name, arguments) {
            ("exit", _) => return Err(Stop::Exit(self.exit_status(arguments, trial)?)),
            ("return", _) if self.hidden.is_some() => {
                return Err(Stop::Return(self.exit_status(arguments, trial)?));
            }
            ("test" | "[", _) => {
                return Ok(Some(test::command(name, arguments, self.dialect, trial)?));
            }
            ("." | "source", [path]) if name == "." || self.dialect == Dialect::Bash => {
                let script = script_at(&trial.symbols.literal(path)?, trial)?;
                let script = trial.parse(script, self.dialect)?;
                // A `return` in it would leave the file, not a function.
                let hidden = self.hidden.take();
                let flow = self.run(&script, trial);
                self.hidden = hidden;
                return flow.map(Some);
            }
            ("set", [_, ..]) => match self.set_options(arguments)? {
                ([], false) => {}
                _ => return Err("set is given arguments".into()),
            },
            ("echo", _) => self.stdout += &echo(arguments, self.dialect, trial),
            (":", _) => {}
            _ => return Ok(None),
        }
        Ok(Some(Status::SUCCESS))
    }

    fn exit_status(&self, arguments: &[String], trial: &Trial) -> Understood<Status> {
        match arguments {
            [] => Ok(self.status),
            [text] => Status::parse(text, trial),
            _ => Err("exit is given several arguments".into()),
        }
    }

    /// Returns the words after the options, and whether `-c` was among them.
    fn set_options<'w>(&mut self, words: &'w [String]) -> Understood<(&'w [String], bool)> {
        let (mut words, mut has_command) = (words.iter(), false);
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
                    _ => return Err("a shell option is not understood".into()),
                }
            }
        }
        Ok((words.as_slice(), has_command))
    }

    pub(super) fn start_shell(
        &mut self,
        dialect: Dialect,
        arguments: &[String],
        variables: Environment,
        trial: &mut Trial,
    ) -> Flow {
        if dialect == Dialect::Bash
            && variables.get("BASH_ENV", trial)?.is_some_and(|path| !path.contains(is_symbol))
        {
            return Err("$BASH_ENV runs a script first".into());
        }
        let mut shell = Self::new(dialect, variables, self.timeout);
        (shell.stdin, shell.depth) = (self.take_stdin(trial), self.depth);
        let (script, arguments) = match shell.set_options(arguments)? {
            ([script], true) => (script.as_str(), &["sh".to_owned()][..]),
            ([script, arguments @ ..], true) => (script.as_str(), arguments),
            (arguments @ [path, ..], false) => {
                (script_at(&trial.symbols.literal(path)?, trial)?, arguments)
            }
            ([], _) => return Err("a shell is given no command".into()),
        };
        shell.arguments = arguments.to_vec();
        let script = trial.parse(script, dialect)?;
        let status = ended(shell.run(&script, trial))?;
        self.stdout += &shell.stdout;
        Ok(status)
    }

    /// `timeout [-s SIGNAL] SECONDS COMMAND`
    pub(super) fn with_timeout(
        &mut self,
        arguments: &[String],
        variables: Environment,
        trial: &mut Trial,
    ) -> Flow {
        const ENDING: [&str; 6] = ["9", "15", "KILL", "TERM", "SIGKILL", "SIGTERM"];
        let (seconds, command) = match arguments {
            [flag, signal, seconds, command @ ..]
                if flag == "-s" && ENDING.contains(&signal.as_str()) =>
            {
                (seconds, command)
            }
            [seconds, command @ ..] if !seconds.starts_with('-') => (seconds, command),
            _ => return Err("a flag of timeout is not understood".into()),
        };
        let seconds = trial.symbols.literal(seconds)?;
        let limit = programs::within(self.timeout, seconds.strip_suffix('s').unwrap_or(&seconds))?;
        let outer = replace(&mut self.timeout, limit);
        let flow = self.nested(|shell| shell.launch(command, variables, false, trial));
        self.timeout = outer;
        // Whatever the command would have said, a failure may be the timeout's own.
        flow.map(|status| if status.is_success() { status } else { Status::Failure })
    }
}

fn script_at<'a>(path: &str, trial: &Trial<'a>) -> Understood<&'a str> {
    match trial.container.projected_file(path).and_then(|file| file.text) {
        Some(text) => Ok(text),
        None if trial.container.is_on_volume(path) => {
            Err(format!("{path} is in no ConfigMap of the input"))
        }
        None => Err(format!("{path} is in the image, where it cannot be read")),
    }
}

/// The words that come before a script's path when it is started as a program.
pub(super) fn interpreter(path: &str, by_shell: bool, trial: &Trial) -> Understood<Vec<String>> {
    let first_line = script_at(path, trial)?.split('\n').next().unwrap_or_default();
    if trial.container.projected_file(path).is_some_and(|file| file.mode & 0o111 == 0) {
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

fn echo(arguments: &[String], dialect: Dialect, trial: &mut Trial) -> String {
    let (words, end) = match arguments {
        [flag, words @ ..] if flag == "-n" => (words, ""),
        words => (words, "\n"),
    };
    let text = words.join(" ");
    match text.starts_with('-') || dialect == Dialect::Posix && text.contains('\\') {
        true => trial.symbols.unknown("shells differ on echo's flags and backslashes"),
        false => text + end,
    }
}
