//! Parses a command line from a manifest as the program itself would, for lint.

use std::cell::RefCell;

use clap::{CommandFactory, FromArgMatches};

use crate::cli::{Cli, Verb};
use crate::wiring::lint::CommandLine;

/// Returns a function that parses the words after the program's name. Its error is one line.
pub(crate) fn parser() -> impl Fn(&[&str]) -> Result<CommandLine, String> {
    // This process's variables are not the pod's.
    let command = Cli::command().mut_subcommands(|verb| verb.mut_args(|flag| flag.env(None)));
    let command = RefCell::new(command);
    move |words| {
        let words = ["probeshim"].iter().chain(words);
        let matches = command.borrow_mut().try_get_matches_from_mut(words).map_err(first_line)?;
        let Cli { verb, config } = Cli::from_arg_matches(&matches).map_err(first_line)?;
        let admin = matches.subcommand().and_then(|(_, flags)| flags.try_get_one("admin").ok()?);
        let mut line = CommandLine {
            config: config.map(|path| path.to_string_lossy().into()),
            admin: admin.copied(),
            ..CommandLine::default()
        };
        if let Verb::Serve(args) = verb {
            (line.listen, line.check) = (args.listen, args.check.to_yaml());
            line.pod = Some(args.pod.into());
        }
        Ok(line)
    }
}

/// Returns clap's message without its usage and hints.
pub(crate) fn first_line(error: clap::Error) -> String {
    error.to_string().trim_start_matches("error: ").lines().next().unwrap_or_default().into()
}
