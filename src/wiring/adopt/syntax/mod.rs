//! Parses a shell script into the small tree that adoption can follow.
//!
//! The parser reads from left to right and never goes back, and it limits a script's size and
//! nesting. So no script can take much time, memory or stack. It also reads past what adoption does
//! not model, such as loops and here-documents. A command that holds one becomes
//! [`tree::Command::Unsupported`], which matters only if the script reaches that command.

mod commands;
mod compound;
mod conditions;
pub(crate) mod parser;
mod redirects;
pub(crate) mod tree;
mod words;

use super::reason::OrReason;
use parser::{BAD_SYNTAX, MAX_SCRIPT, Parser, TOO_LONG};
use tree::{Command, Dialect};

/// Parses a whole script, as a shell of this dialect would.
pub(crate) fn parse(script: &str, dialect: Dialect) -> OrReason<Command> {
    if script.len() > MAX_SCRIPT {
        return Err(TOO_LONG.into());
    }
    let mut parser = Parser::new(script, dialect);
    let command = parser.list().and_then(|command| parser.expect_end().map(|()| command));
    command.map_err(|why| {
        if why != BAD_SYNTAX {
            return why.into();
        }
        match parser.rest.split_whitespace().next() {
            Some(word) => format!("{why} at {word}"),
            None => format!("{why}, because it ends too soon"),
        }
    })
}
