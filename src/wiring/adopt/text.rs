//! Text of which some parts are known only in the pod.
//!
//! Each such part stands in a `String` as one private-use character, so that words can be joined
//! and cut like any others.

use std::time::Duration;

use indexmap::IndexSet;

use super::Understood;

const FIRST_SYMBOL: u32 = 0xF_0000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// One of the container's variables, with its value if the input shows it.
    Variable(String, Option<String>),
    /// The content of a Secret's file.
    SecretFile(String),
    /// What the source with this index answers.
    Body(usize),
    /// Its HTTP status code.
    StatusCode(usize),
    /// A server's error message, which never holds this word of a good reply.
    ErrorReply(&'static str),
    /// What a server says to `nc`: its address, what was sent, and the time that it has.
    Dialogue(String, String, Duration),
    /// This text in base64.
    Base64(String),
    /// An exit status other than 0.
    Failure,
    /// The default of a variable that the image might set: its text, and the doubt.
    Default(String, String),
    /// A variable that an object outside the input may or may not supply.
    Unseen(String),
    /// Anything at all, and why it is not known.
    Unknown(String),
}

#[derive(Default)]
pub struct Symbols(IndexSet<Symbol>);

pub fn is_symbol(c: char) -> bool {
    u32::from(c) >= FIRST_SYMBOL
}

/// Refuses input that could pass for a symbol.
pub fn from_input(text: &str) -> Understood<&str> {
    match text.contains(|c| is_symbol(c) || c == '\0') {
        true => Err("it has a character that no shell command needs".into()),
        false => Ok(text),
    }
}

/// Text that stays text in a config's string.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

impl Symbols {
    pub fn text_for(&mut self, symbol: Symbol) -> String {
        let (index, _) = self.0.insert_full(symbol);
        char::from_u32(FIRST_SYMBOL + index as u32).unwrap_or(char::MAX).into()
    }

    pub fn unknown(&mut self, why: impl Into<String>) -> String {
        self.text_for(Symbol::Unknown(why.into()))
    }

    pub fn get(&self, c: char) -> Option<&Symbol> {
        self.0.get_index(u32::from(c).checked_sub(FIRST_SYMBOL)? as usize)
    }

    pub fn all_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a Symbol> {
        text.chars().filter_map(|c| self.get(c))
    }

    /// The symbol that is the whole of `text`.
    pub fn only(&self, text: &str) -> Option<&Symbol> {
        self.get(text.parse().ok()?)
    }

    /// The length of `text` together with the texts that its symbols hold. One character can stand
    /// for a long value, so this is what handling `text` may cost.
    pub fn full_size(&self, text: &str) -> usize {
        let held = self.all_in(text).map(|symbol| match symbol {
            Symbol::Variable(name, value) => name.len() + value.as_ref().map_or(0, String::len),
            Symbol::Dialogue(one, other, _) | Symbol::Default(one, other) => {
                one.len() + other.len()
            }
            Symbol::SecretFile(text)
            | Symbol::Base64(text)
            | Symbol::Unseen(text)
            | Symbol::Unknown(text) => text.len(),
            Symbol::Body(_) | Symbol::StatusCode(_) | Symbol::ErrorReply(_) | Symbol::Failure => 0,
        });
        text.len() + held.sum::<usize>()
    }

    /// `text` with what is known of it filled in.
    pub fn filled(&self, text: &str) -> String {
        let fill = |c| match self.get(c) {
            Some(Symbol::Variable(_, Some(value))) => value.clone(),
            _ => c.into(),
        };
        text.chars().map(fill).collect()
    }

    /// The text itself, or why it is not known.
    pub fn literal(&self, text: &str) -> Understood<String> {
        let text = self.filled(text);
        let doubt = self.all_in(&text).next().map(Symbol::doubt);
        doubt.map_or(Ok(text), Err)
    }

    /// As a config's string, where variables and Secrets' files stay references.
    pub fn template(&self, text: &str) -> Understood<String> {
        let mut template = String::new();
        for c in escape(text).chars() {
            match self.get(c) {
                None => template.push(c),
                Some(_) if template.ends_with('$') => {
                    return Err("a $ stands before a variable".into());
                }
                Some(Symbol::Variable(name, _)) => template.extend(["${", name, "}"]),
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
    fn doubt(&self) -> String {
        match self {
            Self::Variable(name, _) => format!("it depends on the value of ${name}"),
            Self::SecretFile(path) => format!("it depends on the content of {path}"),
            Self::Body(_) | Self::StatusCode(_) | Self::Dialogue(..) => {
                "it uses an answer in a way that no rule can".into()
            }
            Self::Base64(_) => "it uses base64 for other than a login".into(),
            Self::ErrorReply(_) => "it tells the server's errors apart".into(),
            Self::Failure => "it tells a command's failures apart".into(),
            Self::Unseen(name) => {
                format!("${name} may come from an object that is not in the input")
            }
            Self::Default(_, why) | Self::Unknown(why) => why.clone(),
        }
    }
}
