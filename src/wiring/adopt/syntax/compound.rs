//! Parses the commands that hold other commands: groups, subshells, `if`, `case` and loops.

use super::parser::{Parsed, Parser};
use super::tree::Command;

impl Parser<'_> {
    /// Reads a compound command with its redirections, or nothing if none comes next.
    pub(super) fn compound_command(&mut self) -> Parsed<Option<Command>> {
        let command = if self.is_at_arithmetic() {
            self.skip_parentheses()?;
            Command::Unsupported("arithmetic with (( is not supported".into())
        } else if self.eat("(") {
            let body = self.body()?;
            self.expect(")")?;
            Command::Subshell(body.into())
        } else if self.eat_keyword("{") {
            self.body_until("}")?
        } else if self.eat_keyword("[[") {
            self.double_brackets()?
        } else if self.eat_keyword("if") {
            self.if_branches()?
        } else if self.eat_keyword("case") {
            self.case_branches()?
        } else if let Some(word) = ["while", "until"].into_iter().find(|it| self.eat_keyword(it)) {
            self.body_until("do")?;
            self.body_until("done")?;
            Command::Unsupported(format!("a loop with {word} is not supported"))
        } else if self.eat_keyword("for") {
            self.skip_for_loop()?;
            Command::Unsupported("a loop with for is not supported".into())
        } else {
            return Ok(None);
        };
        let mut redirects = Vec::new();
        self.skip_blanks();
        while self.is_at_redirect() {
            self.redirect(&mut redirects)?;
        }
        self.redirected(command, redirects).map(Some)
    }

    /// Whether `((1 + 1))` comes next, as against two subshells such as `((a) || b)`.
    fn is_at_arithmetic(&self) -> bool {
        let Some(inside) = self.rest.strip_prefix("((") else { return false };
        let mut open = 0;
        for (index, parenthesis) in inside.match_indices(['(', ')']) {
            if parenthesis == "(" {
                open += 1;
            } else if open > 0 {
                open -= 1;
            } else {
                return inside[index..].starts_with("))");
            }
        }
        false
    }

    /// Reads one or more commands, and the keyword that closes them.
    fn body_until(&mut self, keyword: &str) -> Parsed<Command> {
        let body = self.body()?;
        self.expect_keyword(keyword)?;
        Ok(body)
    }

    /// Reads what follows `if`, up to and with its `fi`.
    fn if_branches(&mut self) -> Parsed<Command> {
        let mut branches = Vec::new();
        loop {
            let condition = self.body_until("then")?;
            branches.push((condition, self.body()?));
            if !self.eat_keyword("elif") {
                break;
            }
        }
        if self.eat_keyword("else") {
            branches.push((Command::SUCCESS, self.body()?));
        }
        self.expect_keyword("fi")?;
        Ok(Command::If(branches))
    }

    /// Reads what follows `case`, up to and with its `esac`.
    fn case_branches(&mut self) -> Parsed<Command> {
        let subject = self.word()?;
        self.skip_lines()?;
        self.expect_keyword("in")?;
        self.skip_lines()?;
        let mut branches = Vec::new();
        while !self.eat_keyword("esac") {
            self.eat("(");
            let mut patterns = Vec::new();
            loop {
                self.skip_blanks();
                patterns.push(self.word()?);
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            branches.push((patterns, self.list()?));
            if self.eat_any(&[";;&", ";&"]).is_some() {
                self.mark_unsupported("a case that falls through with ;& is not supported");
            } else if !self.is_at_keyword("esac") {
                self.expect(";;")?;
            }
            self.skip_lines()?;
        }
        Ok(Command::Case(subject, branches))
    }

    /// Reads past what follows `for`, up to and with its `done`.
    fn skip_for_loop(&mut self) -> Parsed<()> {
        if self.peek() == Some('(') {
            self.skip_parentheses()?;
        } else {
            self.word()?;
        }
        self.skip_lines()?;
        if self.eat_keyword("in") {
            while self.is_at_word() {
                self.word()?;
            }
        }
        self.eat(";");
        self.skip_lines()?;
        self.expect_keyword("do")?;
        self.body_until("done").map(drop)
    }
}
