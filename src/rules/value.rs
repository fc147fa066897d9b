//! The values that subjects select and comparisons look at.

use std::borrow::Cow;
use std::cmp::Ordering;

/// The characters that a finite number can be written with.
pub(crate) const NUMERALS: &[u8] = b"0123456789+-.eE";

/// A number from a config or an answer. Integers compare exactly, also against floats.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    /// Reads a decimal number, `NaN` or an infinity. `12.0` is read as the integer 12.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let whole = match text.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
            _ => text,
        };
        let int = whole.parse().ok().map(Self::Int);
        int.or_else(|| text.parse().ok().map(Self::Float))
    }

    pub(crate) fn as_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (*self, *other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(&b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b),
            // A tie after rounding means the float is whole, so it converts exactly.
            (Self::Int(a), Self::Float(b)) => {
                Some((a as f64).partial_cmp(&b)?.then(a.cmp(&(b as i128))))
            }
            (Self::Float(_), Self::Int(_)) => other.partial_cmp(self).map(Ordering::reverse),
        }
    }
}

/// A value as it was written, and its type.
#[derive(Clone, Debug)]
pub(crate) struct Value<'a> {
    pub kind: ValueKind,
    pub text: Cow<'a, str>,
}

/// A value's type, as in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueKind {
    Text,
    Number,
    Bool,
    Null,
    /// A JSON object or array.
    Structure,
}

impl<'a> Value<'a> {
    pub(crate) fn new(kind: ValueKind, text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        Self { kind, text }
    }

    /// The value as a number. Quoting does not matter, so `"12"` is one.
    pub(crate) fn as_number(&self) -> Option<Number> {
        match self.kind {
            ValueKind::Text | ValueKind::Number => Number::parse(&self.text),
            ValueKind::Bool | ValueKind::Null | ValueKind::Structure => None,
        }
    }

    /// The text to search in. Quoting does not matter, so numbers and booleans have one.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match self.kind {
            ValueKind::Text | ValueKind::Number | ValueKind::Bool => Some(&self.text),
            ValueKind::Null | ValueKind::Structure => None,
        }
    }
}
