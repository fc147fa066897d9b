//! Text of which some parts are known only in the running pod, such as a password or an answer.
//!
//! Each such part is a [`Symbol`]. It stands in a `String` as one private-use character, so that
//! words can be joined and cut like any others.

use std::time::Duration;

use indexmap::IndexSet;

use super::reason::OrReason;

/// The character of the first symbol, at the start of Unicode's last private-use planes.
const FIRST_SYMBOL: u32 = 0xF_0000;

/// A part of a text whose value is not written in the script.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    /// One of the container's variables, with its value if the input shows it.
    Variable(String, Option<String>),
    /// A variable from a Secret or a ConfigMap, less the blanks around it, which the shell dropped.
    Trimmed(String),
    /// The content of a Secret's file.
    SecretFile(String),
    /// The answer of the target with this index.
    Body(usize),
    /// The HTTP status code of the target with this index.
    StatusCode(usize),
    /// A server's error message. It never contains the given words, which a good reply has.
    ErrorReply(&'static [&'static str]),
    /// The lines that this regex finds in the answer of the target with this index. There is at
    /// least one.
    Lines(usize, String),
    /// The lines of `name:value` that Redis, as the target with this index, gives for `INFO`.
    RedisFields(usize),
    /// The reply of that target to `ROLE`.
    RedisRole(usize),
    /// What a server says to `nc`: the server's address, the text that was sent, and the timeout.
    TcpReply(String, String, Duration),
    /// This text in base64.
    Base64(String),
    /// An exit status other than 0.
    Failure,
    /// The value of `${NAME:-default}` if the image might set NAME: the default, and why it may not
    /// apply.
    Default(String, String),
    /// A variable that an object outside the input may or may not supply.
    MaybeSet(String),
    /// Anything at all, and why it is not known.
    Unknown(String),
}

/// The symbols of one simulation. A symbol's index gives its character.
#[derive(Default)]
pub(crate) struct Symbols(IndexSet<Symbol>);

/// Whether `c` stands for a symbol.
pub(crate) fn is_symbol(c: char) -> bool {
    u32::from(c) >= FIRST_SYMBOL
}

/// Refuses text from a manifest that could be mistaken for a symbol.
pub(crate) fn from_input(text: &str) -> OrReason<&str> {
    if text.contains(|c| is_symbol(c) || c == '\0') {
        return Err("the probe has a NUL or a private-use Unicode character".into());
    }
    Ok(text)
}

/// Escapes text for a config's string, in which `${` would start a variable.
pub(crate) fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

impl Symbols {
    /// The one-character text that stands for `symbol`.
    pub(crate) fn text_for(&mut self, symbol: Symbol) -> String {
        let (index, _) = self.0.insert_full(symbol);
        char::from_u32(FIRST_SYMBOL + index as u32).unwrap_or(char::MAX).into()
    }

    /// The text for a value of which nothing is known. `why` is the reason to give if it matters.
    pub(crate) fn unknown(&mut self, why: impl Into<String>) -> String {
        self.text_for(Symbol::Unknown(why.into()))
    }

    pub(crate) fn get(&self, c: char) -> Option<&Symbol> {
        self.0.get_index(u32::from(c).checked_sub(FIRST_SYMBOL)? as usize)
    }

    pub(crate) fn all_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a Symbol> {
        text.chars().filter_map(|c| self.get(c))
    }

    /// The symbol that is the whole of `text`.
    pub(crate) fn sole_symbol(&self, text: &str) -> Option<&Symbol> {
        self.get(text.parse().ok()?)
    }

    /// The length of `text` together with the texts that its symbols hold. One character can stand
    /// for a long value, so this is what handling `text` may cost.
    pub(crate) fn full_size(&self, text: &str) -> usize {
        let held = self.all_in(text).map(|symbol| match symbol {
            Symbol::Variable(name, value) => name.len() + value.as_ref().map_or(0, String::len),
            Symbol::TcpReply(one, other, _) | Symbol::Default(one, other) => {
                one.len() + other.len()
            }
            Symbol::SecretFile(text)
            | Symbol::Trimmed(text)
            | Symbol::Lines(_, text)
            | Symbol::Base64(text)
            | Symbol::MaybeSet(text)
            | Symbol::Unknown(text) => text.len(),
            Symbol::Body(_)
            | Symbol::RedisFields(_)
            | Symbol::RedisRole(_)
            | Symbol::StatusCode(_)
            | Symbol::ErrorReply(_)
            | Symbol::Failure => 0,
        });
        text.len() + held.sum::<usize>()
    }

    /// `text` with what is known of it filled in.
    pub(crate) fn with_known_values(&self, text: &str) -> String {
        let fill = |c| match self.get(c) {
            Some(Symbol::Variable(_, Some(value))) => value.clone(),
            _ => c.into(),
        };
        text.chars().map(fill).collect()
    }

    /// `text` with its known values filled in, or the reason why a part of it is not known.
    pub(crate) fn literal(&self, text: &str) -> OrReason<String> {
        let text = self.with_known_values(text);
        let doubt = self.all_in(&text).next().map(Symbol::doubt);
        doubt.map_or(Ok(text), Err)
    }

    /// `text` as a config's string, in which variables and Secrets' files stay references.
    pub(crate) fn template(&self, text: &str) -> OrReason<String> {
        let mut template = String::new();
        for c in escape(text).chars() {
            match self.get(c) {
                None => template.push(c),
                Some(_) if template.ends_with('$') => {
                    return Err("a literal $ directly before a variable is not supported".into());
                }
                Some(Symbol::Variable(name, _)) => template.extend(["${", name, "}"]),
                Some(Symbol::Trimmed(name)) => template.extend(["${trim:", name, "}"]),
                Some(Symbol::SecretFile(path)) if !path.contains(['{', '}']) => {
                    template.extend(["${file:", path, "}"]);
                }
                Some(other) => return Err(other.doubt()),
            }
        }
        Ok(template)
    }
}

impl Symbol {
    /// Why a probe that depends on this symbol's value is left as it is.
    fn doubt(&self) -> String {
        match self {
            Self::Variable(name, _) | Self::Trimmed(name) => {
                format!("the result depends on the value of ${name}")
            }
            Self::SecretFile(path) => format!("the result depends on the content of {path}"),
            Self::Body(_) | Self::StatusCode(_) => {
                "the script uses a server's answer in a way that no rule can express".into()
            }
            Self::TcpReply(..) => "the output of nc is supported only as the input of grep".into(),
            Self::Lines(..) => {
                "the script uses the output of grep in a way that no rule can express".into()
            }
            Self::RedisFields(_) => {
                "the reply to INFO is supported only as the input of grep name:value".into()
            }
            Self::RedisRole(_) => {
                "the reply to ROLE is supported only as the input of grep or head".into()
            }
            Self::Base64(_) => "base64 is supported only for an Authorization header".into(),
            Self::ErrorReply(_) => {
                "the script tells the server's errors apart, and a check cannot".into()
            }
            Self::Failure => {
                "the script tells a program's exit codes apart, and a check cannot".into()
            }
            Self::MaybeSet(name) => {
                format!("${name} may come from an object that is not in the input")
            }
            Self::Default(_, why) | Self::Unknown(why) => why.clone(),
        }
    }
}
