//! Reads a program's command line, given a list of the flags that adoption understands.

use super::call::Call;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::symbols::is_symbol;

/// How a program's flags are written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// `-sf`, `-p5432`, `--port=5432`, and flags after operands.
    Getopt,
    /// Each flag is a word of its own, and the first operand ends them.
    Words,
}

/// A program's command line, as flags and operands.
pub(crate) struct Flags {
    /// Each flag, under the first of its spellings, with its value.
    given: Vec<(&'static str, String)>,
    pub operands: Vec<String>,
}

/// Whether a flag takes a value.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    /// One in the same word, or else the next word.
    Value,
    /// One in the same word, or none, as with mysql's `-p`.
    AttachedValue,
}

/// Looks a flag up in a list of known ones. Returns its first spelling, and what it takes.
fn find(known: &'static str, spelling: &str) -> Option<(&'static str, Takes)> {
    known.split_whitespace().find_map(|entry| {
        let (spellings, takes) = match (entry.strip_suffix('='), entry.strip_suffix('?')) {
            (Some(spellings), _) => (spellings, Takes::Value),
            (_, Some(spellings)) => (spellings, Takes::AttachedValue),
            _ => (entry, Takes::Nothing),
        };
        let first = spellings.split('|').next()?;
        spellings.split('|').any(|own| own == spelling).then_some((first, takes))
    })
}

impl Flags {
    /// Reads the arguments of `call`, and refuses any flag that is not in `known`.
    ///
    /// `known` lists flags with blanks between them, and each flag's spellings with `|` between
    /// them. A final `=` marks a flag that takes a value. A final `?` marks one whose value, if it
    /// has any, is in the same word.
    pub(crate) fn parse(call: &Call, style: Style, known: &'static str) -> OrReason<Self> {
        let unknown =
            |spelling: &str| format!("the flag {spelling} of {} is not supported", call.name);
        let mut flags = Self { given: Vec::new(), operands: Vec::new() };
        let mut words = call.arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let have_flags_ended = style == Style::Words && !flags.operands.is_empty();
            if !word.starts_with('-') || word == "-" || have_flags_ended {
                flags.operands.push(word.into());
                continue;
            }
            let is_one_flag =
                style == Style::Words || word.starts_with("--") || find(known, word).is_some();
            let (spelling, attached) = if !is_one_flag {
                flags.add_leading_letters(word, known)
            } else if let Some((spelling, value)) = word.split_once('=') {
                (spelling.to_owned(), Some(value))
            } else {
                (word.to_owned(), None)
            };
            let (name, takes) = find(known, &spelling).ok_or_else(|| unknown(&spelling))?;
            let value = match (takes, attached) {
                (Takes::Nothing, Some(_)) => return Err(unknown(&spelling)),
                (Takes::Value, None) => words.next().ok_or_else(|| unknown(&spelling))?,
                (_, attached) => attached.unwrap_or_default(),
            };
            flags.given.push((name, value.into()));
        }
        // A variable that stands alone could hold a flag.
        let is_flag = |operand: &String| {
            operand.starts_with(is_symbol)
                && call.simulation.symbols.with_known_values(operand).starts_with('-')
        };
        if flags.operands.iter().any(is_flag) {
            return Err(format!("a variable holds flags for {}", call.name));
        }
        Ok(flags)
    }

    /// Adds all but the last flag of a word such as `-sfm5`. Returns the last, `-m`, and its value.
    fn add_leading_letters<'w>(
        &mut self,
        word: &'w str,
        known: &'static str,
    ) -> (String, Option<&'w str>) {
        let mut letters = word[1..].chars();
        loop {
            let spelling = String::from_iter(['-'].into_iter().chain(letters.next()));
            let rest = Some(letters.as_str()).filter(|rest| !rest.is_empty());
            match find(known, &spelling) {
                Some((name, Takes::Nothing)) if rest.is_some() => {
                    if !self.has(name) {
                        self.given.push((name, String::new()));
                    }
                }
                _ => return (spelling, rest),
            }
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// A flag's value. If it is repeated, the last one counts.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.given.iter().rfind(|(own, _)| *own == name).map(|(_, value)| value.as_str())
    }

    /// Every value of a flag that may be repeated.
    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.given.iter().filter(move |(own, _)| *own == name).map(|(_, value)| value.as_str())
    }

    /// The operands, of which there must be exactly `N`.
    pub(crate) fn operands<const N: usize>(&self, call: &Call) -> OrReason<&[String; N]> {
        self.operands[..].try_into().map_err(|_| {
            let doubt = self.operands.iter().find_map(|operand| call.literal(operand).err());
            doubt.unwrap_or_else(|| match self.operands.get(N) {
                // The word may be a password that was meant for the flag before it.
                Some(_) if self.get("-p") == Some("") => {
                    format!("a space follows the -p of {}", call.name)
                }
                Some(extra) => format!("the argument {extra} of {} is not supported", call.name),
                None => format!("{} is given too few arguments", call.name),
            })
        })
    }
}
