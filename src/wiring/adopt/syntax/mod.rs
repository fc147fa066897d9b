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

use parser::{MAX_SCRIPT, Parsed, Parser, TOO_LONG};
use tree::{Command, Dialect};

/// Parses a whole script, as a shell of this dialect would.
pub(crate) fn parse(script: &str, dialect: Dialect) -> Parsed<Command> {
    if script.len() > MAX_SCRIPT {
        return Err(TOO_LONG);
    }
    let mut parser = Parser::new(script, dialect);
    let command = parser.list()?;
    parser.expect_end()?;
    Ok(command)
}
