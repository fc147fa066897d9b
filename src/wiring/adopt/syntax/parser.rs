//! The parser's state, its limits, and the small steps that move it through a script's text.

use super::tree::{Command, Dialect};

/// The longest script that is parsed, in bytes.
pub(crate) const MAX_SCRIPT: usize = 16 << 10;
/// How deep commands, expansions and tests may lie within one another.
pub(super) const MAX_NESTING: usize = 32;

pub(crate) const TOO_LONG: &str = "the script is too long or too deeply nested";
pub(super) const BAD_SYNTAX: &str = "the script does not parse";
/// A backslash at the end of a line, which joins it to the next.
pub(super) const CONTINUATION: &str = "\\\n";

/// The error says why the whole script is refused.
pub(crate) type Parsed<T> = Result<T, &'static str>;

/// Reads one script. The other files of this folder each add the methods for a part of the grammar.
pub(super) struct Parser<'s> {
    /// The text that has not been read yet.
    pub rest: &'s str,
    pub dialect: Dialect,
    /// How many commands, expansions and tests enclose the current position.
    pub depth: usize,
    /// The here-documents whose text starts on the next line.
    pub here_documents: Vec<HereDocument>,
    /// The first reason why the command that is being read cannot be followed.
    unsupported: Option<String>,
}

/// What `<<END` announces: lines of input, up to one that holds only `END`.
pub(super) struct HereDocument {
    pub last_line: String,
    /// Whether it began with `<<-`, which lets tabs precede the last line.
    pub ignores_tabs: bool,
}

impl<'s> Parser<'s> {
    pub(crate) fn new(script: &'s str, dialect: Dialect) -> Self {
        Self { rest: script, dialect, depth: 0, here_documents: Vec::new(), unsupported: None }
    }

    /// Calls `read` one level deeper. Every recursion of the parser goes through here.
    pub(crate) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(TOO_LONG);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads one command with `read`, and replaces it if any part of it was marked as unsupported.
    pub(crate) fn one_command(
        &mut self,
        read: fn(&mut Self) -> Parsed<Command>,
    ) -> Parsed<Command> {
        let of_outer_command = self.unsupported.take();
        let command = self.nested(read)?;
        let of_this_command = std::mem::replace(&mut self.unsupported, of_outer_command);
        Ok(of_this_command.map_or(command, Command::Unsupported))
    }

    /// Notes that the current command cannot be followed. Parsing goes on.
    pub(crate) fn mark_unsupported(&mut self, why: impl Into<String>) {
        self.unsupported.get_or_insert(why.into());
    }

    /// Marks the current command as unsupported, unless the shell is bash, which alone has `syntax`.
    pub(crate) fn require_bash(&mut self, syntax: &str) {
        if self.dialect != Dialect::Bash {
            self.mark_unsupported(format!(
                "the script uses {syntax} under sh, which may not be bash"
            ));
        }
    }

    pub(crate) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// Reads one character, which must be there.
    pub(crate) fn take_character(&mut self) -> Parsed<&'s str> {
        let length = self.peek().ok_or(BAD_SYNTAX)?.len_utf8();
        let (character, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(character)
    }

    /// Reads characters for as long as they fit.
    pub(crate) fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'s str {
        let start = self.rest;
        self.rest = start.trim_start_matches(fits);
        self.text_since(start)
    }

    /// The text that has been read since `rest` was `start`.
    pub(crate) fn text_since(&self, start: &'s str) -> &'s str {
        start.strip_suffix(self.rest).unwrap_or_default()
    }

    /// Reads `text` if it comes next, and says whether it did.
    pub(crate) fn eat(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    /// Reads the first of `choices` that comes next.
    pub(crate) fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.eat(choice))
    }

    /// Reads `text`, which must come next.
    pub(crate) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(BAD_SYNTAX) }
    }

    pub(crate) fn expect_end(&self) -> Parsed<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(BAD_SYNTAX) }
    }

    /// Whether `keyword` comes next as a whole, unquoted word.
    pub(crate) fn is_at_keyword(&self, keyword: &str) -> bool {
        let Some(after) = self.rest.strip_prefix(keyword) else { return false };
        after.trim_start_matches(CONTINUATION).chars().next().is_none_or(ends_a_word)
    }

    /// Reads `keyword` and the blanks after it, if it comes next, and says whether it did.
    pub(crate) fn eat_keyword(&mut self, keyword: &str) -> bool {
        let is_there = self.is_at_keyword(keyword) && self.eat(keyword);
        if is_there {
            self.skip_blanks();
        }
        is_there
    }

    pub(crate) fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(BAD_SYNTAX) }
    }

    /// Skips blanks and a comment, but not the end of the line. Call it only between words.
    pub(crate) fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", CONTINUATION]).is_some() {}
        if self.eat("#") {
            self.take_while(|c| c != '\n');
        }
    }

    /// Skips blanks, comments, ends of lines, and the here-documents that follow those.
    pub(crate) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.here_documents) {
                self.skip_here_document(&document)?;
            }
            self.skip_blanks();
        }
        Ok(())
    }

    fn skip_here_document(&mut self, document: &HereDocument) -> Parsed<()> {
        while !self.rest.is_empty() {
            if document.ignores_tabs {
                self.take_while(|c| c == '\t');
            }
            let line = self.take_while(|c| c != '\n');
            self.eat("\n");
            if line == document.last_line {
                return Ok(());
            }
        }
        Err(BAD_SYNTAX)
    }
}

/// Whether `c`, outside quotes, is a blank or the start of an operator.
pub(super) fn ends_a_word(c: char) -> bool {
    " \t\n;&|()<>".contains(c)
}
