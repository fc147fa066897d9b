//! Expands a word's variables and command substitutions, and splits the result into arguments.

use super::state::{Flow, Shell, Stop, final_status};
use super::test::Pattern;
use crate::support::variables::BLANKS;
use crate::wiring::adopt::programs::call::Status;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Simulation;
use crate::wiring::adopt::symbols::Symbol;
use crate::wiring::adopt::syntax::tree::{Command, Dialect, Piece, PieceKind, Word, is_name};

impl Shell {
    /// Expands words into a command's arguments, which are split at blanks outside quotes.
    pub(super) fn fields(
        &mut self,
        words: &[Word],
        simulation: &mut Simulation,
    ) -> Flow<Vec<String>> {
        let mut fields = Vec::new();
        for word in words {
            // The argument that is being built. Even an empty quoted piece starts one.
            let mut current: Option<String> = None;
            for piece in word {
                for (index, item) in self.expand(piece, simulation)?.into_iter().enumerate() {
                    // Each further item of `$@` or an array starts a new argument.
                    if index > 0 {
                        fields.extend(current.take());
                    }
                    if piece.is_quoted {
                        current.get_or_insert_default().push_str(&item);
                        continue;
                    }
                    for (index, part) in unquoted(&item, simulation)?.split(BLANKS).enumerate() {
                        // So does each blank outside quotes.
                        if index > 0 {
                            fields.extend(current.take());
                        }
                        if !part.is_empty() {
                            current.get_or_insert_default().push_str(part);
                        }
                    }
                }
            }
            fields.extend(current);
        }
        Ok(fields)
    }

    /// Expands a word into one text that is not split, as for an assignment.
    pub(super) fn joined(&mut self, word: &Word, simulation: &mut Simulation) -> Flow<String> {
        word.iter().map(|piece| Ok(self.expand(piece, simulation)?.join(" "))).collect()
    }

    /// Expands a word into a pattern of `case` or `[[`, in which an unquoted `*` is a wildcard.
    pub(super) fn pattern(&mut self, word: &Word, simulation: &mut Simulation) -> Flow<Pattern> {
        let mut pattern = Pattern::exactly("");
        for piece in word {
            let text = self.expand(piece, simulation)?.join(" ");
            pattern.push(&simulation.symbols.literal(&text)?, piece.is_quoted)?;
        }
        Ok(pattern)
    }

    /// Expands one piece of a word. That gives one item, except for `$@` and arrays.
    fn expand(&mut self, piece: &Piece, simulation: &mut Simulation) -> Flow<Vec<String>> {
        simulation.spend(1)?;
        let items = match &piece.kind {
            PieceKind::Text(text) => vec![text.clone()],
            PieceKind::Variable(name) => match self.lookup(name, simulation)? {
                None if self.refuses_unset => return Err(Stop::Exit(Status::Failure)),
                value => vec![value.unwrap_or_default()],
            },
            PieceKind::Default(name, default) => {
                vec![self.nested(|shell| shell.or_default(name, default, simulation))?]
            }
            PieceKind::Items(name) if name == "@" => {
                self.arguments.iter().skip(1).cloned().collect()
            }
            PieceKind::Items(name) => {
                self.variables.0.get(name).ok_or("an array is not set")?.items.clone()
            }
            PieceKind::Substitution(command) => vec![self.substitute(command, simulation)?],
        };
        simulation.spend_on_lookup()?;
        for item in &items {
            simulation.spend(simulation.symbols.full_size(item) + size_of::<String>())?;
        }
        Ok(items)
    }

    /// The value of `$NAME`, `$1` or `$?`, or `None` if it is not set.
    pub(super) fn lookup(
        &self,
        name: &str,
        simulation: &mut Simulation,
    ) -> OrReason<Option<String>> {
        match name.parse::<usize>() {
            Ok(position) => Ok(self.arguments.get(position).cloned()),
            Err(_) if name == "?" => Ok(Some(self.status.to_text(simulation))),
            Err(_) if self.variables.only_the_image_could_set(name, simulation) => {
                Ok(Some(simulation.symbols.unknown(not_in_manifest(name))))
            }
            Err(_) => self.variables.get(name, simulation),
        }
    }

    /// `${NAME:-default}`
    fn or_default(
        &mut self,
        name: &str,
        default: &Word,
        simulation: &mut Simulation,
    ) -> Flow<String> {
        if is_name(name)
            && self.variables.only_the_image_could_set(name, simulation)
            && !default.is_empty()
        {
            let default = self.joined(default, simulation)?;
            return Ok(simulation
                .symbols
                .text_for(Symbol::Default(default, not_in_manifest(name))));
        }
        let value = self.lookup(name, simulation)?.unwrap_or_default();
        if simulation.symbols.with_known_values(&value).is_empty() {
            return self.joined(default, simulation);
        }
        // A variable that the manifest supplies is taken not to be empty.
        let is_supplied = matches!(
            simulation.symbols.sole_symbol(&value),
            Some(Symbol::Variable(..) | Symbol::Trimmed(_))
        );
        if default.is_empty() || is_supplied {
            return Ok(value);
        }
        Ok(simulation
            .symbols
            .literal(&value)
            .unwrap_or_else(|doubt| simulation.symbols.unknown(doubt)))
    }

    /// `$(command)`: what the command prints, without the newlines at the end.
    fn substitute(&mut self, command: &Command, simulation: &mut Simulation) -> Flow<String> {
        let mut shell = self.subshell(simulation)?;
        // bash turns `set -e` off within a substitution, and dash does not.
        if self.dialect == Dialect::Bash {
            shell.exits_on_error = false;
        }
        self.substitution_status = final_status(shell.run(command, simulation))?;
        let mut output = shell.stdout.trim_end_matches('\n').to_owned();
        if let Some(last) = output.pop() {
            output += &trimmed(last, simulation);
        }
        Ok(output)
    }
}

fn not_in_manifest(name: &str) -> String {
    format!("${name} is not in the manifest, and the image may set it")
}

/// Prepares unquoted text for splitting, and refuses wildcards. A variable of unknown value is
/// taken for one word.
fn unquoted(text: &str, simulation: &mut Simulation) -> OrReason<String> {
    let is_braced = text.contains('{') && (text.contains(',') || text.contains(".."));
    let is_wildcard =
        |c: &char| *c == '*' || (*c == '[' && text != "[") || (*c == '{' && is_braced);
    if let Some(wildcard) = text.chars().find(is_wildcard) {
        return Err(format!("the script has the wildcard {wildcard} outside quotes"));
    }
    let part = |c: char| match simulation.symbols.get(c) {
        Some(Symbol::Variable(name, Some(value))) if value.is_empty() || value.contains(BLANKS) => {
            match value.as_str() {
                "" => Ok(String::new()),
                _ => Err(format!("${name} is split into words")),
            }
        }
        Some(
            Symbol::Body(_)
            | Symbol::ErrorReply(_)
            | Symbol::TcpReply(..)
            | Symbol::Lines(..)
            | Symbol::RedisFields(_)
            | Symbol::RedisRole(_),
        ) => Ok(simulation
            .symbols
            .unknown("the script splits a server's answer into words; put the answer in quotes")),
        _ => Ok(trimmed(c, simulation)),
    };
    text.chars().map(part).collect()
}

/// What is left of `c` where the shell drops blanks. A Secret's value often ends in a newline.
fn trimmed(c: char, simulation: &mut Simulation) -> String {
    match simulation.symbols.get(c) {
        Some(Symbol::Variable(name, None)) if simulation.container.is_from_an_object(name) => {
            simulation.symbols.text_for(Symbol::Trimmed(name.clone()))
        }
        _ => c.into(),
    }
}
