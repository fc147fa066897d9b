//! Parses lists, pipelines, simple commands and assignments.

use super::parser::{BAD_SYNTAX, Parsed, Parser};
use super::tree::{Assigned, Assignment, Command, Operator, is_name, is_name_character};

/// The keywords that end a list of commands.
const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

impl Parser<'_> {
    /// Reads any number of commands, and stops before whatever closes them.
    pub(super) fn list(&mut self) -> Parsed<Command> {
        let mut commands = Vec::new();
        self.skip_lines()?;
        while !self.is_at_end_of_list() {
            let mut command = self.and_or()?;
            if self.eat("&") {
                command = Command::Unsupported("with &, the script starts a background job".into());
            } else if !self.is_at_end_of_list() && self.peek() != Some('\n') {
                self.expect(";")?;
            }
            commands.push(command);
            self.skip_lines()?;
        }
        Ok(Command::Sequence(commands))
    }

    /// Reads a list that must hold a command, as the body of an `if` must.
    pub(super) fn body(&mut self) -> Parsed<Command> {
        self.skip_lines()?;
        if self.is_at_end_of_list() { Err(BAD_SYNTAX) } else { self.list() }
    }

    fn is_at_end_of_list(&self) -> bool {
        self.rest.is_empty()
            || [")", ";;", ";&"].iter().any(|operator| self.rest.starts_with(operator))
            || CLOSING_KEYWORDS.iter().any(|keyword| self.is_at_keyword(keyword))
    }

    /// `a && b || c`
    fn and_or(&mut self) -> Parsed<Command> {
        let first = self.pipeline()?;
        let mut others = Vec::new();
        while let Some(written) = self.eat_any(&["&&", "||"]) {
            let operator = if written == "&&" { Operator::And } else { Operator::Or };
            self.skip_lines()?;
            others.push((operator, self.pipeline()?));
        }
        Ok(if others.is_empty() { first } else { Command::AndOr(first.into(), others) })
    }

    /// `! a | b`
    fn pipeline(&mut self) -> Parsed<Command> {
        let is_timed = self.eat_keyword("time");
        let mut is_negated = false;
        while self.eat_keyword("!") {
            is_negated = !is_negated;
        }
        let mut stages = vec![self.command()?];
        let mut pipes_errors = false;
        while !self.rest.starts_with("||") && self.eat("|") {
            pipes_errors |= self.eat("&");
            self.skip_lines()?;
            stages.push(self.command()?);
        }
        let pipeline = if is_timed {
            Command::Unsupported("the keyword time is not supported".into())
        } else if pipes_errors {
            Command::Unsupported("with |&, the script reads a program's error messages".into())
        } else if stages.len() == 1 {
            stages.swap_remove(0)
        } else {
            Command::Pipeline(stages)
        };
        Ok(if is_negated { Command::Not(pipeline.into()) } else { pipeline })
    }

    /// Reads one stage of a pipeline, and the blanks after it.
    fn command(&mut self) -> Parsed<Command> {
        self.one_command(|parser| {
            if parser.is_at_end_of_list() {
                Err(BAD_SYNTAX)
            } else if let Some(command) = parser.compound_command()? {
                Ok(command)
            } else if parser.eat_keyword("function") {
                let name = parser.word_as_written()?.1;
                parser.function(name)
            } else {
                parser.simple_command()
            }
        })
    }

    /// Reads assignments, words and redirections, or a function if the first word is its name.
    fn simple_command(&mut self) -> Parsed<Command> {
        let start = self.rest;
        let mut assignments = Vec::new();
        let mut words = Vec::new();
        let mut redirects = Vec::new();
        // The first word, as it is written.
        let mut program = None;
        loop {
            let is_declaration = matches!(program, Some("export" | "local"));
            if self.is_at_redirect() {
                self.redirect(&mut redirects)?;
            } else if (program.is_none() || is_declaration) && self.is_at_assignment() {
                assignments.push(self.assignment()?);
            } else if self.is_at_word() {
                let (word, written) = self.word_as_written()?;
                words.push(word);
                if program.is_none() {
                    program = Some(written);
                    let is_first = assignments.is_empty() && redirects.is_empty();
                    if is_first && self.peek() == Some('(') {
                        return self.function(written);
                    } else if !assignments.is_empty() && matches!(written, "export" | "local") {
                        self.mark_unsupported(format!(
                            "an assignment before {written} is not supported"
                        ));
                    }
                } else if written.ends_with('=') && self.peek() == Some('(') {
                    // As in `declare -a NAME=(a b)`.
                    self.mark_unsupported(format!("the array {written}( is not supported"));
                    self.skip_parentheses()?;
                } else if is_declaration && is_name(written) {
                    assignments.push(Assignment { name: written.into(), value: Assigned::Nothing });
                } else if is_declaration {
                    let name = written.split('=').next().unwrap_or_default();
                    self.mark_unsupported(format!("{name} after export or local is not supported"));
                }
            } else {
                break;
            }
            self.skip_blanks();
        }
        if self.rest.len() == start.len() {
            return Err(BAD_SYNTAX);
        }
        let command = match program {
            Some("export") => Command::Export(assignments),
            Some("local") => Command::Local(assignments),
            _ => Command::Simple { assignments, words },
        };
        self.redirected(command, redirects)
    }

    /// Reads the `() { body; }` that follows a function's name.
    fn function(&mut self, name: &str) -> Parsed<Command> {
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        let body = self.one_command(|parser| parser.compound_command()?.ok_or(BAD_SYNTAX))?;
        Ok(Command::Function(name.into(), body.into()))
    }

    fn is_at_assignment(&self) -> bool {
        let after_name = self.rest.trim_start_matches(is_name_character);
        let name = self.rest.strip_suffix(after_name).unwrap_or_default();
        is_name(name) && (after_name.starts_with('=') || after_name.starts_with("+="))
    }

    /// `NAME=value` or `NAME=(a b)`
    fn assignment(&mut self) -> Parsed<Assignment> {
        let name = self.take_while(is_name_character);
        if self.eat("+") {
            self.mark_unsupported(format!("{name}+= is not supported"));
        }
        self.expect("=")?;
        if matches!(name, "IFS" | "PATH") {
            self.mark_unsupported(format!("the script sets the special variable {name}"));
        }
        if !self.eat("(") {
            let value = if self.is_at_word() { self.word()? } else { Vec::new() };
            return Ok(Assignment { name: name.into(), value: Assigned::Scalar(value) });
        }
        self.require_bash("an array");
        let mut items = Vec::new();
        self.skip_lines()?;
        while !self.eat(")") {
            // As in `NAME=([key]=value)`.
            if self.peek() == Some('[') {
                self.mark_unsupported(format!("the keys of the array {name} are not supported"));
            }
            items.push(self.word()?);
            self.skip_lines()?;
        }
        Ok(Assignment { name: name.into(), value: Assigned::Array(items) })
    }
}
