//! `test`, `[`, `[[` and the patterns of `case`.

use crate::wiring::adopt::Understood;
use crate::wiring::adopt::programs::{Status, files};
use crate::wiring::adopt::syntax::tree::Dialect;
use crate::wiring::adopt::text::Symbol;
use crate::wiring::adopt::trial::{Fact, Trial};
use crate::yaml::node;

const ANYTHING: &str = "(?s:.*)";

/// What a whole text must match.
pub struct Pattern {
    regex: String,
    /// The one text that matches, if there is no wildcard.
    literal: Option<String>,
}

impl Pattern {
    pub fn exactly(text: &str) -> Self {
        Self { regex: regex::escape(text), literal: Some(text.into()) }
    }

    pub fn push(&mut self, text: &str, is_quoted: bool) -> Understood<()> {
        for c in text.chars() {
            match c {
                '*' if !is_quoted => {
                    self.regex.push_str(ANYTHING);
                    self.literal = None;
                }
                '?' | '[' | '(' | '\\' if !is_quoted => {
                    return Err("a pattern is not understood".into());
                }
                _ => {
                    self.regex.push_str(&regex::escape(&c.to_string()));
                    self.literal.iter_mut().for_each(|literal| literal.push(c));
                }
            }
        }
        Ok(())
    }
}

pub fn matches(
    text: &str,
    Pattern { regex, literal }: &Pattern,
    trial: &mut Trial,
) -> Understood<bool> {
    match (trial.symbols.only(text), literal.as_deref()) {
        _ if regex == ANYTHING => Ok(true),
        (
            Some(
                Symbol::Variable(_, None)
                | Symbol::SecretFile(_)
                | Symbol::ErrorReply(_)
                | Symbol::Failure,
            ),
            Some(""),
        ) => Ok(false),
        (Some(Symbol::Failure), Some("0")) => Ok(false),
        (Some(Symbol::ErrorReply(good)), Some(literal)) if literal.contains(good) => Ok(false),
        // A body gets here through `$(...)`, which drops the newlines at its end.
        (Some(&Symbol::Body(target)), Some("")) => {
            Ok(!trial.decide(target, Fact::Holds(node!({"regex": r"[^\n]", "exists": true}))))
        }
        (Some(&Symbol::Body(target)), _) if !regex.contains('\n') => Ok(trial.decide(
            target,
            Fact::Holds(node!({"regex": (format!(r"^{regex}\n*$")), "exists": true})),
        )),
        (_, Some(literal)) => trial.test_text(text, |text| text == literal),
        (_, None) => {
            let regex = trial.compile(&format!("^{regex}$"))?;
            trial.test_text(text, |text| regex.is_match(text))
        }
    }
}

/// `test ...` or `[ ... ]`
pub fn command(
    name: &str,
    arguments: &[String],
    dialect: Dialect,
    trial: &mut Trial,
) -> Understood<Status> {
    match arguments {
        _ if name == "test" => evaluate(arguments, dialect, trial),
        [words @ .., last] if last == "]" => evaluate(words, dialect, trial),
        _ => Err("a [ has no ]".into()),
    }
}

pub fn evaluate(words: &[String], dialect: Dialect, trial: &mut Trial) -> Understood<Status> {
    // Unquoted, such a word may even be several, or none.
    let is_unknown = |symbol: &Symbol| matches!(symbol, Symbol::Unknown(_) | Symbol::Unseen(_));
    let unknown = words.iter().find(|word| trial.symbols.all_in(word).any(is_unknown));
    if let Some(Err(doubt)) = unknown.map(|word| trial.symbols.literal(word)) {
        return Ok(if trial.either(doubt) { Status::SUCCESS } else { Status::Failure });
    }
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let holds = match words[..] {
        // What is left of `[ $EMPTY = word ]`, which is an error.
        ["=" | "!=", _] => return Ok(Status::Failure),
        ["!", _] | ["!", "-n" | "-z" | "-e" | "-f" | "-d", _] | ["!", _, _, _] => {
            !holds(&words[1..], dialect, trial)?
        }
        _ => holds(&words, dialect, trial)?,
    };
    Ok(Status::of(holds))
}

fn holds(words: &[&str], dialect: Dialect, trial: &mut Trial) -> Understood<bool> {
    match *words {
        [] => Ok(false),
        [text] | ["-n", text] => equal(text, "", trial).map(|is_empty| !is_empty),
        ["-z", text] => equal(text, "", trial),
        ["-e", path] => files::exists(path, None, trial),
        ["-f", path] => files::exists(path, Some(files::REGULAR), trial),
        ["-d", path] => files::exists(path, Some(files::FOLDER), trial),
        [a, "=", b] => equal(a, b, trial),
        [a, "==", b] if dialect == Dialect::Bash => equal(a, b, trial),
        [a, "!=", b] => equal(a, b, trial).map(|is_equal| !is_equal),
        [a, operator @ ("-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge"), b] => {
            compare(a, operator, b, trial)
        }
        _ => Err("that kind of test is not followed".into()),
    }
}

fn equal(a: &str, b: &str, trial: &mut Trial) -> Understood<bool> {
    match (trial.symbols.literal(a), trial.symbols.literal(b)) {
        (_, Ok(b)) => matches(a, &Pattern::exactly(&b), trial),
        (Ok(a), _) => matches(b, &Pattern::exactly(&a), trial),
        (Err(doubt), _) => Ok(trial.either(doubt)),
    }
}

fn compare(text: &str, operator: &str, bound: &str, trial: &mut Trial) -> Understood<bool> {
    // `[[` reads a leading zero as octal, and `[` does not.
    let number = |text: &str| {
        text.parse::<u32>().ok().filter(|number| *number == 0 || !text.starts_with('0'))
    };
    let bound = number(&trial.symbols.literal(bound)?).ok_or("it compares what is not a number")?;
    let fits = |value: u32| match operator {
        "-eq" => value == bound,
        "-ne" => value != bound,
        "-lt" => value < bound,
        "-le" => value <= bound,
        "-gt" => value > bound,
        _ => value >= bound,
    };
    match trial.symbols.only(text) {
        Some(Symbol::Failure) if (1..=255).all(|code| fits(code) == fits(1)) => Ok(fits(1)),
        Some(Symbol::Failure | Symbol::StatusCode(_)) => {
            trial.test_text(text, |text| number(text).is_some_and(fits))
        }
        _ => Ok(fits(
            number(&trial.symbols.literal(text)?).ok_or("it compares what is not a number")?,
        )),
    }
}
