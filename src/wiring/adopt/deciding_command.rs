//! Finds the one program whose exit status is an exec probe's verdict, without following the script.
//!
//! This needs no variable's value, so it also reads a command that adoption cannot follow.

use super::syntax;
use super::syntax::tree::{Command, Dialect, Operator, PieceKind, Word};

/// Stands for a part of a word that is known only once the command runs.
pub(super) const UNKNOWN: &str = "…";

/// The words of the program that decides a probe, of which the first is its name with no folder.
/// There are none if several programs decide it.
pub(super) fn words_of(command: &[&str]) -> Vec<String> {
    let mut words: Vec<String> = command.iter().map(|word| (*word).into()).collect();
    if let [shell, flags, script, ..] = unwrapped(&words)
        && matches!(name_of(shell), "sh" | "dash" | "ash" | "bash")
        && flags.starts_with('-')
        && flags.contains('c')
    {
        let script = syntax::parse(script, Dialect::Bash).ok();
        let deciding = script.as_ref().and_then(deciding_words).unwrap_or_default();
        words = deciding.iter().map(text_of).collect();
    }
    match unwrapped(&words) {
        [program, arguments @ ..] => [&[name_of(program).to_owned()], arguments].concat(),
        [] => Vec::new(),
    }
}

/// Leaves out the programs that only start another.
fn unwrapped(mut words: &[String]) -> &[String] {
    loop {
        words = match words {
            [exec, rest @ ..] if exec == "exec" => rest,
            [env, rest @ ..] if name_of(env) == "env" => {
                &rest[rest.iter().take_while(|word| word.contains('=')).count()..]
            }
            [timeout, flag, _signal, _seconds, rest @ ..]
                if name_of(timeout) == "timeout" && flag == "-s" =>
            {
                rest
            }
            [timeout, _seconds, rest @ ..] if name_of(timeout) == "timeout" => rest,
            _ => return words,
        };
    }
}

fn name_of(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or_default()
}

/// The words of the simple command whose success is enough for `command` to pass.
fn deciding_words(command: &Command) -> Option<&[Word]> {
    match command {
        Command::Simple { words, .. } => Some(words),
        Command::Redirected(inner, _) => deciding_words(inner),
        Command::AndOr(first, rest) if rest.iter().all(|(joint, _)| *joint == Operator::Or) => {
            deciding_words(first)
        }
        Command::Sequence(commands) => {
            let (last, earlier) = commands.split_last()?;
            deciding_words(last).filter(|_| earlier.iter().all(only_prepares))
        }
        _ => None,
    }
}

/// Whether a command only sets variables or the shell's options.
fn only_prepares(command: &Command) -> bool {
    match command {
        Command::Export(_) => true,
        Command::Simple { words, .. } => words.first().is_none_or(|name| text_of(name) == "set"),
        _ => false,
    }
}

fn text_of(word: &Word) -> String {
    let texts = word.iter().map(|piece| match &piece.kind {
        PieceKind::Text(text) => text,
        _ => UNKNOWN,
    });
    texts.collect()
}
