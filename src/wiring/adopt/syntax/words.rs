//! Parses one word of a command: its quotes, variables and command substitutions.

use super::parser::{BAD_SYNTAX, CONTINUATION, Parsed, Parser, ends_a_word};
use super::tree::{Command, Piece, PieceKind, Word, is_name, is_name_character};

/// What opens one of bash's extended patterns, such as `@(a|b)`.
const PATTERN_GROUPS: [&str; 5] = ["@(", "!(", "?(", "*(", "+("];

impl<'s> Parser<'s> {
    pub(super) fn is_at_word(&self) -> bool {
        self.peek().is_some_and(|c| !ends_a_word(c)) || self.is_at_process_substitution()
    }

    /// Whether `<(command)` or `>(command)` comes next.
    pub(super) fn is_at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    /// Reads a word, which must come next, and the blanks after it.
    pub(super) fn word(&mut self) -> Parsed<Word> {
        Ok(self.word_as_written()?.0)
    }

    /// As [`Self::word`], and also returns the word's own text.
    pub(super) fn word_as_written(&mut self) -> Parsed<(Word, &'s str)> {
        if !self.is_at_word() {
            return Err(BAD_SYNTAX);
        }
        let start = self.rest;
        let mut word = Word::new();
        self.mark_home_folder();
        while self.is_at_word() {
            if let Some(opener) = self.eat_any(&["<(", ">("]) {
                self.unfollowed_expansion(opener);
                self.substitution()?;
            } else if let Some(opener) =
                PATTERN_GROUPS.iter().find(|it| self.rest.starts_with(**it))
            {
                self.mark_unsupported(format!("a pattern with {opener} is not supported"));
                self.take_character()?;
                self.skip_parentheses()?;
            } else {
                self.piece(&mut word)?;
            }
        }
        let written = self.text_since(start).trim_end_matches(CONTINUATION);
        self.skip_blanks();
        Ok((word, written))
    }

    /// Marks a `~` at the start of a word, since only the image knows the home folders.
    fn mark_home_folder(&mut self) {
        if self.peek() == Some('~') {
            self.unfollowed_expansion("~");
        }
    }

    /// Marks the command as unsupported, and returns a stand-in that is never expanded. `form` is
    /// how the expansion starts.
    fn unfollowed_expansion(&mut self, form: &str) -> PieceKind {
        self.mark_unsupported(format!("{form} is a form of expansion that is not supported"));
        PieceKind::Variable(String::new())
    }

    /// Outside quotes, reads one character, quoted string or expansion, and adds it to `word`.
    pub(super) fn piece(&mut self, word: &mut Word) -> Parsed<()> {
        if self.eat(CONTINUATION) {
            return Ok(());
        }
        if self.eat("$'") {
            self.take_until_unescaped("'")?;
            word.push(Piece { kind: self.unfollowed_expansion("$'"), is_quoted: true });
        } else if self.eat("$\"") {
            word.push(Piece { kind: self.unfollowed_expansion("$\""), is_quoted: true });
            self.double_quoted(word)?;
        } else if self.eat("\"") {
            self.double_quoted(word)?;
        } else if self.eat("'") {
            push_text(word, self.take_while(|c| c != '\''), true);
            self.expect("'")?;
        } else if self.eat("\\") {
            push_text(word, self.take_character()?, true);
        } else {
            self.expansion_or_character(word, false)?;
        }
        Ok(())
    }

    /// Reads what follows a `"`, up to and with the closing one.
    fn double_quoted(&mut self, word: &mut Word) -> Parsed<()> {
        if self.peek() == Some('"') {
            push_text(word, "", true);
        }
        while !self.eat("\"") {
            if let Some(escaped) = self.eat_any(&["\\$", "\\`", "\\\"", "\\\\"]) {
                push_text(word, &escaped[1..], true);
            } else if self.eat(CONTINUATION) {
                push_text(word, "", true);
            } else {
                self.expansion_or_character(word, true)?;
            }
        }
        Ok(())
    }

    /// Reads what is written alike inside and outside double quotes.
    fn expansion_or_character(&mut self, word: &mut Word, is_quoted: bool) -> Parsed<()> {
        let kind = if self.rest.starts_with("$((") {
            self.expect("$")?;
            self.skip_parentheses()?;
            self.unfollowed_expansion("$((")
        } else if self.eat("$(") {
            PieceKind::Substitution(self.substitution()?)
        } else if self.eat("${") {
            self.nested(Self::braced_variable)?
        } else if self.eat("`") {
            self.backquoted(is_quoted)?
        } else if let Some(variable) = self.bare_variable()? {
            variable
        } else {
            push_text(word, self.take_character()?, is_quoted);
            return Ok(());
        };
        word.push(Piece { kind, is_quoted });
        Ok(())
    }

    /// Reads `$NAME`, `$1`, `$?` or the like. Any other `$` is plain text, and is not read.
    fn bare_variable(&mut self) -> Parsed<Option<PieceKind>> {
        let Some(after) = self.rest.strip_prefix('$') else { return Ok(None) };
        if !after.starts_with(|c| is_name_character(c) || "?@*#$!-[".contains(c)) {
            if after.starts_with(CONTINUATION) {
                self.unfollowed_expansion(r"$\");
            }
            return Ok(None);
        }
        self.rest = after;
        let name = if after.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            self.take_while(is_name_character)
        } else {
            self.take_character()?
        };
        let is_continued_on_next_line = is_name(name)
            && self.rest.trim_start_matches(CONTINUATION).starts_with(is_name_character);
        Ok(Some(match name {
            "@" => PieceKind::Items(name.into()),
            name if is_variable(name) && !is_continued_on_next_line => {
                PieceKind::Variable(name.into())
            }
            _ => self.unfollowed_expansion(&format!("${name}")),
        }))
    }

    /// Reads what follows `${`, up to and with its `}`.
    fn braced_variable(&mut self) -> Parsed<PieceKind> {
        if self.eat("@}") {
            return Ok(PieceKind::Items("@".into()));
        }
        let name = if self.eat("?") { "?" } else { self.take_while(is_name_character) };
        if is_variable(name) && self.eat("}") {
            return Ok(PieceKind::Variable(name.into()));
        }
        if is_name(name) && self.eat("[@]}") {
            self.require_bash("an array");
            return Ok(PieceKind::Items(name.into()));
        }
        let operator: String =
            self.rest.chars().take(2).take_while(char::is_ascii_punctuation).collect();
        let has_default = is_variable(name) && self.eat(":-");
        let start = self.rest;
        let mut default = Word::new();
        self.mark_home_folder();
        while !self.eat("}") {
            self.piece(&mut default)?;
        }
        // What a quote means in a default depends on the quotes around the whole.
        if has_default && !self.text_since(start).contains(['\'', '"', '\\']) {
            Ok(PieceKind::Default(name.into(), default))
        } else {
            Ok(self.unfollowed_expansion(&format!("${{{name}{operator}")))
        }
    }

    /// Reads what follows `$(`, up to and with its `)`.
    fn substitution(&mut self) -> Parsed<Command> {
        // A here-document that was announced before the `$(` starts after the `)`.
        let announced = std::mem::take(&mut self.here_documents);
        let command = self.nested(Self::substituted_commands)?;
        self.here_documents.splice(..0, announced);
        self.expect(")")?;
        Ok(command)
    }

    /// Reads the commands of a substitution. Bash's `$(< file)` becomes `$(cat file)`.
    fn substituted_commands(&mut self) -> Parsed<Command> {
        self.skip_lines()?;
        let is_other_operator = ["<<", "<(", "<&", "<>"].iter().any(|it| self.rest.starts_with(it));
        if is_other_operator || !self.eat("<") {
            return self.list();
        }
        self.require_bash("$(<");
        self.skip_blanks();
        let words = vec![vec![Piece::text("cat", false)], self.word()?];
        self.skip_lines()?;
        if self.peek().is_some_and(|c| c != ')') {
            self.mark_unsupported("$(< is supported only with one file and nothing else");
            self.eat_any(&["||", "&&", "|", ";"]);
            self.list()?;
        }
        Ok(Command::Simple { assignments: Vec::new(), words })
    }

    /// Reads what follows a backquote, up to and with the closing one.
    fn backquoted(&mut self, is_quoted: bool) -> Parsed<PieceKind> {
        let script = self.take_until_unescaped("`")?;
        let script = if is_quoted { script.replace("\\\"", "\"") } else { script.into() };
        // Shells differ on other backslashes between backquotes.
        if script.contains('\\') {
            return Ok(self.unfollowed_expansion("a backslash between backquotes"));
        }
        let mut inner = Parser::new(&script, self.dialect);
        inner.depth = self.depth;
        let command = inner.one_command(Parser::substituted_commands)?;
        inner.expect_end()?;
        Ok(PieceKind::Substitution(command))
    }

    /// Reads up to and with the first `end` that no backslash escapes, and returns what precedes it.
    fn take_until_unescaped(&mut self, end: &str) -> Parsed<&'s str> {
        let start = self.rest;
        while !self.rest.starts_with(end) {
            self.eat("\\");
            self.take_character()?;
        }
        let text = self.text_since(start);
        self.expect(end)?;
        Ok(text)
    }

    /// Reads past a `(`, whatever it holds, and the matching `)`.
    pub(super) fn skip_parentheses(&mut self) -> Parsed<()> {
        self.expect("(")?;
        self.nested(|parser| {
            while !parser.eat(")") {
                if parser.peek() == Some('(') {
                    parser.skip_parentheses()?;
                } else {
                    parser.piece(&mut Word::new())?;
                }
            }
            Ok(())
        })
    }
}

/// Whether adoption knows the variable: a name, an argument's number, or `?` for the last status.
fn is_variable(name: &str) -> bool {
    is_name(name) || name == "?" || name.parse::<usize>().is_ok()
}

/// Adds text to a word, as part of its last piece if that is text with the same quoting.
fn push_text(word: &mut Word, text: &str, is_quoted: bool) {
    match word.last_mut() {
        Some(Piece { kind: PieceKind::Text(last), is_quoted: same }) if *same == is_quoted => {
            last.push_str(text);
        }
        _ => word.push(Piece::text(text, is_quoted)),
    }
}
