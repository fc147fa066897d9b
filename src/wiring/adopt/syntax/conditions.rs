//! Parses bash's `[[ ... ]]` into the commands that have the same exit status.

use super::parser::{BAD_SYNTAX, Parsed, Parser};
use super::tree::{Command, Operator, Piece, Word};

impl Parser<'_> {
    /// Reads what follows `[[`, up to and with its `]]`.
    pub(super) fn double_brackets(&mut self) -> Parsed<Command> {
        self.require_bash("[[");
        let test = self.alternatives()?;
        self.expect_keyword("]]")?;
        // As a subshell it is one command to `set -e`.
        Ok(Command::Subshell(test.into()))
    }

    /// `a && b || c && d`. Within `[[ ]]`, unlike outside, `&&` binds more tightly than `||`.
    fn alternatives(&mut self) -> Parsed<Command> {
        self.joined_tests(Operator::Or, |parser| parser.joined_tests(Operator::And, Self::test))
    }

    /// Reads one or more operands, with `operator` between them.
    fn joined_tests(
        &mut self,
        operator: Operator,
        operand: fn(&mut Self) -> Parsed<Command>,
    ) -> Parsed<Command> {
        let written = if operator == Operator::And { "&&" } else { "||" };
        let first = operand(self)?;
        let mut others = Vec::new();
        while self.eat(written) {
            others.push((operator, operand(self)?));
        }
        Ok(if others.is_empty() { first } else { Command::AndOr(first.into(), others) })
    }

    /// Reads `! test`, `( tests )` or one comparison, and the space around it.
    fn test(&mut self) -> Parsed<Command> {
        self.skip_lines()?;
        let test = if self.eat_keyword("!") {
            Command::Not(self.nested(Self::test)?.into())
        } else if self.eat("(") {
            let inner = self.nested(Self::alternatives)?;
            self.expect(")")?;
            inner
        } else {
            self.comparison()?
        };
        self.skip_lines()?;
        Ok(test)
    }

    /// `word`, `-f word` or `word == word`
    fn comparison(&mut self) -> Parsed<Command> {
        if self.is_at_keyword("]]") {
            return Err(BAD_SYNTAX);
        }
        let (left, written) = self.word_as_written()?;
        if let Some(operator) = self.eat_any(&["<", ">", "=~"]) {
            self.mark_unsupported(format!("the test {operator} is not supported"));
            self.skip_blanks();
            if operator == "=~" {
                self.skip_regex()?
            } else {
                drop(self.word()?)
            }
            return Ok(Command::SUCCESS);
        }
        if !self.is_at_word() || self.is_at_keyword("]]") {
            return Ok(Command::Test(vec![vec![Piece::text("-n", true)], left]));
        }
        if matches!(written.as_bytes(), [b'-', letter] if letter.is_ascii_alphabetic()) {
            return Ok(Command::Test(vec![left, self.word()?]));
        }
        let (operator, written) = self.word_as_written()?;
        let right = self.word()?;
        match written {
            "=" | "==" => Ok(pattern_match(left, right)),
            "!=" => Ok(Command::Not(pattern_match(left, right).into())),
            "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge" | "-nt" | "-ot" | "-ef" => {
                Ok(Command::Test(vec![left, operator, right]))
            }
            _ => Err(BAD_SYNTAX),
        }
    }

    /// Reads past the word after `=~`, in which `|` and parentheses are no operators.
    fn skip_regex(&mut self) -> Parsed<()> {
        loop {
            match self.peek() {
                Some('(') => self.skip_parentheses()?,
                None | Some(' ' | '\t' | '\n' | ')' | '&' | ';') => return Ok(()),
                Some(_) => self.piece(&mut Vec::new())?,
            }
        }
    }
}

/// A command that succeeds if `subject` matches: `case subject in pattern) ;; *) false ;; esac`.
fn pattern_match(subject: Word, pattern: Word) -> Command {
    let anything = vec![Piece::text("*", false)];
    let failure = Command::Not(Command::SUCCESS.into());
    Command::Case(subject, vec![(vec![pattern], Command::SUCCESS), (vec![anything], failure)])
}
