//! Parses redirections. Adoption never reads errors, so it keeps only what changes standard output.

use super::parser::{BAD_SYNTAX, HereDocument, MAX_NESTING, Parsed, Parser, TOO_LONG};
use super::tree::{Command, PieceKind, Redirect, Word};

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
        match (descriptor, operator, written) {
            ("2", ">", "/dev/null") => {}
            ("2", ">&", "1") => effects.push(Redirect::ErrorsToOutput),
            ("" | "1", ">", "/dev/null") => effects.push(Redirect::DropOutput),
            ("" | "1", ">&", "2") if effects.is_empty() => effects.push(Redirect::DropOutput),
            ("", "&>", "/dev/null") => {
                self.require_bash();
                effects.push(Redirect::DropOutput);
            }
            _ => self.mark_unsupported("it redirects to or from a file"),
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

/// A word without its quotes, or `None` if it has an expansion.
fn plain_text(word: &Word) -> Option<String> {
    let texts = word.iter().map(|piece| match &piece.kind {
        PieceKind::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}
