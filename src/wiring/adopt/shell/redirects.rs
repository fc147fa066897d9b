//! Follows a command's redirections, among them the connections that bash opens for `/dev/tcp`.

use std::mem::take;

use super::state::{Flow, Shell, Stop};
use crate::wiring::adopt::programs::call::{Status, address};
use crate::wiring::adopt::simulation::{Simulation, Target};
use crate::wiring::adopt::syntax::tree::{Command, Redirect, Stream, Word};
use crate::yaml::node;

impl Shell {
    /// Follows `command` with one redirection.
    pub(super) fn redirected(
        &mut self,
        command: &Command,
        redirect: &Redirect,
        simulation: &mut Simulation,
    ) -> Flow {
        match redirect {
            Redirect::DropOutput => self.without_output(command, simulation),
            Redirect::ErrorsToOutput => {
                let flow = self.without_output(command, simulation);
                self.stdout += &simulation
                    .symbols
                    .unknown("with 2>&1, the script reads a program's error messages");
                flow
            }
            Redirect::NoInput => {
                let stdin = take(&mut self.stdin);
                let flow = self.run(command, simulation);
                self.stdin = stdin;
                flow
            }
            Redirect::Connect(stream, path) => {
                self.check_only_connects(command, *stream, simulation)?;
                self.connect(path, simulation)
            }
        }
    }

    fn without_output(&mut self, command: &Command, simulation: &mut Simulation) -> Flow {
        let length = self.stdout.len();
        let flow = self.run(command, simulation);
        self.stdout.truncate(length);
        flow
    }

    /// Refuses a command that does more with its connection than to send an empty line.
    fn check_only_connects(
        &mut self,
        command: &Command,
        stream: Stream,
        simulation: &mut Simulation,
    ) -> Flow<()> {
        let words = match command {
            Command::Simple { assignments, words } if assignments.is_empty() => {
                self.fields(words, simulation)?
            }
            _ => {
                return Err(
                    "/dev/tcp is supported only as the last redirection of a simple command".into(),
                );
            }
        };
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let name = words.first().copied().unwrap_or_default();
        let only_connects = match (&words[..], stream) {
            ([] | [":" | "true"], _) | (["exec"], Stream::Extra) => true,
            (["echo"] | ["echo", "" | "-n"] | ["printf", ""], Stream::Output) => true,
            (["cat"], Stream::Output) => self.stdin.is_empty(),
            _ => false,
        };
        if !only_connects || self.functions.contains_key(name) {
            return Err(format!("{name} sends or reads text through /dev/tcp").into());
        }
        Ok(())
    }

    /// Opens `/dev/tcp/HOST/PORT`.
    fn connect(&mut self, path: &Word, simulation: &mut Simulation) -> Flow {
        let path = self.fields(std::slice::from_ref(path), simulation)?.join(" ");
        let server = path.strip_prefix("/dev/tcp/").and_then(|server| server.split_once('/'));
        let (host, port) = server.ok_or(format!("{path} is not a host and a port"))?;
        let source = node!({"address": (simulation.symbols.template(&address(host, port))?)});
        let has_connected = simulation.ask(Target::new(("tcp", source), self.timeout)).is_some();
        if !has_connected && self.exits_on_error && !self.is_in_condition {
            return Err(Stop::Exit(Status::Failure));
        }
        Ok(Status::of(has_connected))
    }
}
