//! Parses redirections. Adoption never reads errors, so it keeps only what changes input or output.

use super::parser::{BAD_SYNTAX, HereDocument, MAX_NESTING, Parsed, Parser, TOO_LONG};
use super::tree::{Command, PieceKind, Redirect, Stream, Word};

/// Each comes before the shorter ones that it starts with.
const OPERATORS: [&str; 12] =
    ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];

impl Parser<'_> {
    pub(super) fn is_at_redirect(&self) -> bool {
        let after_number = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_at_operator = after_number.starts_with(['<', '>']) || self.rest.starts_with("&>");
        is_at_operator && !self.is_at_process_substitution()
    }

    /// Reads one redirection, and adds its effect to those that the command has so far.
    pub(super) fn redirect(&mut self, effects: &mut Vec<Redirect>) -> Parsed<()> {
        let descriptor = self.take_while(|c| c.is_ascii_digit());
        let operator = self.eat_any(&OPERATORS).ok_or(BAD_SYNTAX)?;
        self.skip_blanks();
        let (target, written) = self.word_as_written()?;
        if written.trim_start_matches(['"', '\'']).starts_with("/dev/tcp/")
            && let Some(stream) = stream_of(descriptor, operator)
        {
            self.require_bash("/dev/tcp");
            effects.push(Redirect::Connect(stream, target));
            return Ok(());
        }
        match (descriptor, operator, written) {
            ("", "<", "/dev/null") => effects.push(Redirect::NoInput),
            ("2", ">", "/dev/null") => {}
            ("2", ">&", "1") => effects.push(Redirect::ErrorsToOutput),
            ("" | "1", ">", "/dev/null") => effects.push(Redirect::DropOutput),
            ("" | "1", ">&", "2") if effects.is_empty() => effects.push(Redirect::DropOutput),
            ("", "&>", "/dev/null") => {
                self.require_bash("&>");
                effects.push(Redirect::DropOutput);
            }
            // The word after `<<<` is text, which may be a password.
            (_, "<<<", _) => self.mark_unsupported("<<< is not supported"),
            _ => self.mark_unsupported(format!(
                "with {descriptor}{operator}{written}, the script redirects to or from a file"
            )),
        }
        if matches!(operator, "<<" | "<<-") {
            let last_line = plain_text(&target).ok_or(BAD_SYNTAX)?;
            self.here_documents.push(HereDocument { last_line, ignores_tabs: operator == "<<-" });
        }
        Ok(())
    }

    /// Wraps `command` in its redirections, with the first one outermost.
    pub(super) fn redirected(&self, command: Command, effects: Vec<Redirect>) -> Parsed<Command> {
        if self.depth + effects.len() > MAX_NESTING {
            return Err(TOO_LONG);
        }
        let wrap = |inner: Command, effect| Command::Redirected(inner.into(), effect);
        Ok(effects.into_iter().rfold(command, wrap))
    }
}

/// The stream that an operator such as `<` or `3<>` opens.
fn stream_of(descriptor: &str, operator: &str) -> Option<Stream> {
    match (descriptor.as_bytes(), operator) {
        ([] | b"0", "<" | "<>") => Some(Stream::Input),
        ([] | b"1", ">" | ">>") => Some(Stream::Output),
        ([b'3'..=b'9'], "<" | ">" | "<>") => Some(Stream::Extra),
        _ => None,
    }
}

/// A word without its quotes, or `None` if it has an expansion.
fn plain_text(word: &Word) -> Option<String> {
    let texts = word.iter().map(|piece| match &piece.kind {
        PieceKind::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}
