//! Follows the conditions of `test`, `[` and `[[`, and the patterns of `case`.

use crate::wiring::adopt::programs::call::Status;
use crate::wiring::adopt::programs::files;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::{Fact, Simulation};
use crate::wiring::adopt::symbols::Symbol;
use crate::wiring::adopt::syntax::tree::Dialect;
use crate::yaml::node;

/// The regex for the wildcard `*`.
const ANYTHING: &str = "(?s:.*)";

/// A shell pattern, which a whole text must match.
pub(crate) struct Pattern {
    regex: String,
    /// The one text that matches, if there is no wildcard.
    literal: Option<String>,
}

impl Pattern {
    pub(crate) fn exactly(text: &str) -> Self {
        Self { regex: regex::escape(text), literal: Some(text.into()) }
    }

    /// Adds text to the pattern's end. Of the wildcards, only `*` is understood.
    pub(crate) fn push(&mut self, text: &str, is_quoted: bool) -> OrReason<()> {
        for c in text.chars() {
            match c {
                '*' if !is_quoted => {
                    self.regex.push_str(ANYTHING);
                    self.literal = None;
                }
                '?' | '[' | '(' | '\\' if !is_quoted => {
                    return Err(format!("the {c} in the pattern {text} is not supported"));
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

/// Whether `text` matches the pattern on the current path.
pub(crate) fn matches(
    text: &str,
    Pattern { regex, literal }: &Pattern,
    simulation: &mut Simulation,
) -> OrReason<bool> {
    if regex == ANYTHING {
        return Ok(true);
    }
    match (simulation.symbols.sole_symbol(text), literal.as_deref()) {
        // None of these is ever empty.
        (
            Some(
                Symbol::Variable(_, None)
                | Symbol::Trimmed(_)
                | Symbol::Lines(..)
                | Symbol::SecretFile(_)
                | Symbol::ErrorReply(_)
                | Symbol::Failure,
            ),
            Some(""),
        ) => Ok(false),
        (Some(Symbol::Failure), Some("0")) => Ok(false),
        (Some(Symbol::ErrorReply(good)), Some(literal))
            if good.iter().any(|word| literal.contains(word)) =>
        {
            Ok(false)
        }
        // A body gets here through `$(...)`, which drops the newlines at its end.
        (Some(&Symbol::Body(target)), Some("")) => {
            Ok(!simulation.decide(target, Fact::Holds(node!({"regex": r"[^\n]", "exists": true}))))
        }
        (Some(&Symbol::Body(target)), _) if !regex.contains('\n') => Ok(simulation.decide(
            target,
            Fact::Holds(node!({"regex": (format!(r"^{regex}\n*$")), "exists": true})),
        )),
        (_, Some(literal)) => simulation.test_text(text, |text| text == literal),
        (_, None) => {
            let regex = simulation.compile(&format!("^{regex}$"))?;
            simulation.test_text(text, |text| regex.is_match(text))
        }
    }
}

/// Follows `test ...` or `[ ... ]`.
pub(crate) fn command(
    name: &str,
    arguments: &[String],
    dialect: Dialect,
    simulation: &mut Simulation,
) -> OrReason<Status> {
    if name == "test" {
        return evaluate(arguments, dialect, simulation);
    }
    match arguments {
        [words @ .., last] if last == "]" => evaluate(words, dialect, simulation),
        _ => Err("a [ has no ]".into()),
    }
}

/// The exit status of a condition, given its words without the brackets.
pub(crate) fn evaluate(
    words: &[String],
    dialect: Dialect,
    simulation: &mut Simulation,
) -> OrReason<Status> {
    // A word of unknown value may turn out to be several words, or none, so either result can come.
    let is_unknown = |symbol: &Symbol| matches!(symbol, Symbol::Unknown(_) | Symbol::MaybeSet(_));
    let unknown = words.iter().find(|word| simulation.symbols.all_in(word).any(is_unknown));
    if let Some(Err(doubt)) = unknown.map(|word| simulation.symbols.literal(word)) {
        return Ok(if simulation.fork_on_unknown(doubt) {
            Status::SUCCESS
        } else {
            Status::Failure
        });
    }
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let holds = match words[..] {
        // What is left of `[ $EMPTY = word ]`, which is an error.
        ["=" | "!=", _] => return Ok(Status::Failure),
        ["!", _] | ["!", "-n" | "-z" | "-e" | "-f" | "-d", _] | ["!", _, _, _] => {
            !holds(&words[1..], dialect, simulation)?
        }
        _ => holds(&words, dialect, simulation)?,
    };
    Ok(Status::of(holds))
}

/// Whether a condition with no `!` is true on the current path.
fn holds(words: &[&str], dialect: Dialect, simulation: &mut Simulation) -> OrReason<bool> {
    match *words {
        [] => Ok(false),
        [text] | ["-n", text] => equal(text, "", simulation).map(|is_empty| !is_empty),
        ["-z", text] => equal(text, "", simulation),
        ["-e", path] => files::exists(path, None, simulation),
        ["-f", path] => files::exists(path, Some(files::REGULAR), simulation),
        ["-d", path] => files::exists(path, Some(files::FOLDER), simulation),
        [a, "=", b] => equal(a, b, simulation),
        [a, "==", b] if dialect == Dialect::Bash => equal(a, b, simulation),
        [a, "!=", b] => equal(a, b, simulation).map(|is_equal| !is_equal),
        [a, operator @ ("-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge"), b] => {
            compare(a, operator, b, simulation)
        }
        _ => {
            let is_operator = |word: &&str| word.starts_with('-') || *word == "==";
            let joiner = words.iter().copied().find(|word| matches!(*word, "-a" | "-o"));
            Err(match joiner.or_else(|| words.iter().copied().find(is_operator)) {
                Some(operator) => format!("the test {operator} is not supported in this form"),
                None => format!("a test of {} words is not supported", words.len()),
            })
        }
    }
}

/// Whether two texts are equal on the current path.
fn equal(a: &str, b: &str, simulation: &mut Simulation) -> OrReason<bool> {
    match (simulation.symbols.literal(a), simulation.symbols.literal(b)) {
        (_, Ok(b)) => matches(a, &Pattern::exactly(&b), simulation),
        (Ok(a), _) => matches(b, &Pattern::exactly(&a), simulation),
        (Err(doubt), _) => Ok(simulation.fork_on_unknown(doubt)),
    }
}

/// Follows a comparison of numbers, such as `$code -lt 400`.
fn compare(text: &str, operator: &str, bound: &str, simulation: &mut Simulation) -> OrReason<bool> {
    // `[[` reads a leading zero as octal, and `[` does not.
    let number = |text: &str| {
        text.parse::<u32>().ok().filter(|number| *number == 0 || !text.starts_with('0'))
    };
    let known_number = |text: &str, simulation: &Simulation| {
        let text = simulation.symbols.literal(text)?;
        number(&text).ok_or(format!("{operator} is given {text:?}, which is not a plain number"))
    };
    let bound = known_number(bound, simulation)?;
    let fits = |value: u32| match operator {
        "-eq" => value == bound,
        "-ne" => value != bound,
        "-lt" => value < bound,
        "-le" => value <= bound,
        "-gt" => value > bound,
        _ => value >= bound,
    };
    match simulation.symbols.sole_symbol(text) {
        Some(Symbol::Failure) if (1..=255).all(|code| fits(code) == fits(1)) => Ok(fits(1)),
        Some(Symbol::Failure | Symbol::StatusCode(_)) => {
            simulation.test_text(text, |text| number(text).is_some_and(fits))
        }
        _ => Ok(fits(known_number(text, simulation)?)),
    }
}
