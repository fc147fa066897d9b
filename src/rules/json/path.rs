//! Turns a parsed JSONPath into a form in which only well-typed queries exist.

use crate::rules::pattern;
use crate::rules::value::Value;

pub struct JsonPath(pub(super) Query);

pub(super) struct Query {
    pub from_root: bool,
    pub segments: Vec<Segment>,
}

pub(super) struct Segment {
    pub descendants: bool,
    pub selectors: Vec<Selector>,
}

pub(super) enum Selector {
    Name(String),
    Wildcard,
    Index(i64),
    Slice { start: Option<i64>, end: Option<i64>, step: i64 },
    Filter(Filter),
}

pub(super) enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Query),
    Equal(Operand, Operand),
    Less { left: Operand, right: Operand, or_equal: bool },
    Matches { text: Operand, pattern: Pattern },
}

pub(super) enum Operand {
    Literal(Value<'static>),
    /// The query's value if it selects exactly one.
    Value(Query),
    Count(Query),
    Length(Box<Operand>),
}

pub(super) enum Pattern {
    Fixed(pattern::Pattern),
    FromBody { source: Operand, whole: bool },
}

impl Segment {
    /// The name or index, if this segment can select at most one node.
    pub fn only_step(&self) -> Option<&Selector> {
        match self.selectors.as_slice() {
            [step @ (Selector::Name(_) | Selector::Index(_))] if !self.descendants => Some(step),
            _ => None,
        }
    }
}
