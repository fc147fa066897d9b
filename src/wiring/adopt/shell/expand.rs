//! A word's variables and substitutions, and its splitting into fields.

use super::test::Pattern;
use super::{Flow, Shell, Stop, ended};
use crate::wiring::adopt::Understood;
use crate::wiring::adopt::programs::Status;
use crate::wiring::adopt::syntax::tree::{Command, Dialect, Piece, PieceKind, Word, is_name};
use crate::wiring::adopt::text::Symbol;
use crate::wiring::adopt::trial::Trial;

const BLANKS: [char; 3] = [' ', '\t', '\n'];

impl Shell {
    /// As a command's arguments.
    pub(super) fn fields(&mut self, words: &[Word], trial: &mut Trial) -> Flow<Vec<String>> {
        let mut fields = Vec::new();
        for word in words {
            let mut open: Option<String> = None;
            for piece in word {
                for (index, item) in self.expand(piece, trial)?.into_iter().enumerate() {
                    fields.extend(open.take_if(|_| index > 0));
                    if piece.is_quoted {
                        open.get_or_insert_default().push_str(&item);
                        continue;
                    }
                    for (index, part) in unquoted(&item, trial)?.split(BLANKS).enumerate() {
                        fields.extend(open.take_if(|_| index > 0));
                        if !part.is_empty() {
                            open.get_or_insert_default().push_str(part);
                        }
                    }
                }
            }
            fields.extend(open);
        }
        Ok(fields)
    }

    /// As an assignment's value, which is not split.
    pub(super) fn joined(&mut self, word: &Word, trial: &mut Trial) -> Flow<String> {
        word.iter().map(|piece| Ok(self.expand(piece, trial)?.join(" "))).collect()
    }

    pub(super) fn pattern(&mut self, word: &Word, trial: &mut Trial) -> Flow<Pattern> {
        let mut pattern = Pattern::exactly("");
        for piece in word {
            let text = self.expand(piece, trial)?.join(" ");
            pattern.push(&trial.symbols.literal(&text)?, piece.is_quoted)?;
        }
        Ok(pattern)
    }

    /// One item, but for `$@` and arrays.
    fn expand(&mut self, piece: &Piece, trial: &mut Trial) -> Flow<Vec<String>> {
        trial.spend(1)?;
        let items = match &piece.kind {
            PieceKind::Text(text) => vec![text.clone()],
            PieceKind::Variable(name) => match self.lookup(name, trial)? {
                None if self.refuses_unset => return Err(Stop::Exit(Status::Failure)),
                value => vec![value.unwrap_or_default()],
            },
            PieceKind::Default(name, default) => {
                vec![self.nested(|shell| shell.or_default(name, default, trial))?]
            }
            PieceKind::Items(name) if name == "@" => {
                self.arguments.iter().skip(1).cloned().collect()
            }
            PieceKind::Items(name) => {
                self.variables.0.get(name).ok_or("an array is not set")?.items.clone()
            }
            PieceKind::Substitution(command) => vec![self.substitute(command, trial)?],
        };
        trial.spend_on_lookup()?;
        for item in &items {
            trial.spend(trial.symbols.full_size(item) + size_of::<String>())?;
        }
        Ok(items)
    }

    pub(super) fn lookup(&self, name: &str, trial: &mut Trial) -> Understood<Option<String>> {
        match name.parse::<usize>() {
            Ok(position) => Ok(self.arguments.get(position).cloned()),
            Err(_) if name == "?" => Ok(Some(self.status.to_text(trial))),
            Err(_) if self.variables.is_up_to_the_image(name, trial) => {
                Ok(Some(trial.symbols.unknown(not_in_manifest(name))))
            }
            Err(_) => self.variables.get(name, trial),
        }
    }

    fn or_default(&mut self, name: &str, default: &Word, trial: &mut Trial) -> Flow<String> {
        if is_name(name) && self.variables.is_up_to_the_image(name, trial) && !default.is_empty() {
            let default = self.joined(default, trial)?;
            return Ok(trial.symbols.text_for(Symbol::Default(default, not_in_manifest(name))));
        }
        let value = self.lookup(name, trial)?.unwrap_or_default();
        match trial.symbols.only(&value) {
            _ if trial.symbols.filled(&value).is_empty() => self.joined(default, trial),
            _ if default.is_empty() => Ok(value),
            Some(Symbol::Variable(..)) => Ok(value),
            _ => Ok(trial
                .symbols
                .literal(&value)
                .unwrap_or_else(|doubt| trial.symbols.unknown(doubt))),
        }
    }

    fn substitute(&mut self, command: &Command, trial: &mut Trial) -> Flow<String> {
        let mut shell = self.subshell(trial)?;
        shell.exits_on_error &= self.dialect == Dialect::Posix;
        self.substitution_status = ended(shell.run(command, trial))?;
        Ok(shell.stdout.trim_end_matches('\n').into())
    }
}

fn not_in_manifest(name: &str) -> String {
    format!("${name} is not in the manifest, and the image may set it")
}

/// Unquoted text, ready to be split. A variable of unknown value is taken for one word.
fn unquoted(text: &str, trial: &mut Trial) -> Understood<String> {
    let is_braced = text.contains('{') && (text.contains(',') || text.contains(".."));
    if is_braced || text.contains('*') || text.contains('[') && text != "[" {
        return Err("it has a wildcard".into());
    }
    let part = |c: char| match trial.symbols.get(c) {
        Some(Symbol::Variable(name, Some(value))) if value.is_empty() || value.contains(BLANKS) => {
            match value.as_str() {
                "" => Ok(String::new()),
                _ => Err(format!("${name} is split into words")),
            }
        }
        Some(Symbol::Body(_) | Symbol::ErrorReply(_) | Symbol::Dialogue(..)) => {
            Ok(trial.symbols.unknown("it splits an answer into words"))
        }
        _ => Ok(c.into()),
    };
    text.chars().map(part).collect()
}
