//! A JSONPath in the form that is evaluated. Only well-typed queries can be written in it. The
//! names are those of RFC 9535.

use crate::rules::pattern;
use crate::rules::value::Value;

/// The path of a `json` rule.
pub(crate) struct JsonPath(pub(super) Query);

/// A whole path, or one inside a filter.
pub(super) struct Query {
    /// Whether it starts at `$`. Otherwise it starts at `@`, the node that a filter is testing.
    pub from_root: bool,
    pub segments: Vec<Segment>,
}

/// One step of a path, such as `.name`, `[0,1]` or `..*`.
pub(super) struct Segment {
    /// Whether it is written with `..`, and so applies to every node below as well.
    pub descendants: bool,
    pub selectors: Vec<Selector>,
}

/// One way to pick among a node's children.
pub(super) enum Selector {
    Name(String),
    Wildcard,
    Index(i64),
    Slice { start: Option<i64>, end: Option<i64>, step: i64 },
    Filter(Filter),
}

/// The condition in `[?...]`. `!=`, `>` and `>=` are written with the other variants.
pub(super) enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Query),
    Equal(Operand, Operand),
    Less {
        left: Operand,
        right: Operand,
        or_equal: bool,
    },
    /// `match()` or `search()`.
    Matches {
        text: Operand,
        pattern: Pattern,
    },
}

/// One side of a comparison, or the argument of a function.
pub(super) enum Operand {
    Literal(Value<'static>),
    /// The query's value if it selects exactly one.
    Value(Query),
    /// How many nodes the query selects.
    Count(Query),
    /// The number of characters in a string, or of children in an array or an object.
    Length(Box<Operand>),
}

/// The regex of a `match()` or a `search()`.
pub(super) enum Pattern {
    /// It is written in the path, and so was compiled at load.
    Fixed(pattern::Pattern),
    /// It is a value in the body. `whole` is true for `match()`.
    FromBody { source: Operand, whole: bool },
}

impl Query {
    /// Whether it has only names and indices, and so selects at most one node.
    pub(crate) fn is_singular(&self) -> bool {
        self.segments.iter().all(|segment| segment.only_step().is_some())
    }
}

impl Segment {
    /// The name or index, if this segment can select at most one node.
    pub(crate) fn only_step(&self) -> Option<&Selector> {
        match self.selectors.as_slice() {
            [step @ (Selector::Name(_) | Selector::Index(_))] if !self.descendants => Some(step),
            _ => None,
        }
    }
}
