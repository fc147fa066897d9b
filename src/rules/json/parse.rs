//! Parses a JSONPath with jsonpath-rust, and converts the result to our own types. The conversion
//! refuses what RFC 9535 calls ill-typed.

use jsonpath_rust::parser::errors::JsonPathError;
use jsonpath_rust::parser::{model as ast, parse_json_path};

use super::i_regexp::translate_pattern;
use super::path::{Filter, JsonPath, Operand, Pattern, Query, Segment, Selector};
use crate::rules::pattern::{Flags, Patterns};
use crate::rules::value::{Value, ValueKind};

/// The longest path, in bytes.
const MAX_LENGTH: usize = 4096;
/// How deeply brackets may nest. The parser backtracks, so each level multiplies its work.
const MAX_NESTING: usize = 8;

type Parsed<T> = Result<T, String>;

impl JsonPath {
    /// Parses a path, and compiles its regexes with `patterns`.
    pub(crate) fn parse(text: &str, patterns: &mut Patterns) -> Parsed<Self> {
        if !text.starts_with('$') {
            return Err("bad JSONPath: it must start with $, as in $.state".into());
        }
        if text.len() > MAX_LENGTH || nesting(text) > MAX_NESTING {
            return Err(format!(
                "the JSONPath is too large: over {MAX_LENGTH} bytes, or nested over {MAX_NESTING} deep"
            ));
        }
        let query = parse_json_path(text).map_err(|error| match error {
            JsonPathError::PestError(error) => {
                // The message opens with ` --> LINE:COLUMN`.
                let message = error.to_string();
                let column = message.split([':', '\n']).nth(1).unwrap_or("1");
                format!("bad JSONPath at character {column}; a name with other than letters, digits and _ is written ['like-this']")
            }
            other => format!("bad JSONPath: {other}"),
        })?;
        let query = Converter { patterns }.query(true, &query.segments);
        query.map(Self).map_err(|why| format!("bad JSONPath: {why}"))
    }
}

/// How deeply the brackets in a path nest. Those in quotes do not count.
fn nesting(text: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut quote = None;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) if open == byte => quote = None,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'[' | b'(') => depth += 1,
            (None, b']' | b')') => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Converts jsonpath-rust's syntax tree. Each method takes one kind of its nodes.
struct Converter<'a> {
    patterns: &'a mut Patterns,
}

impl Converter<'_> {
    fn query(&mut self, from_root: bool, segments: &[ast::Segment]) -> Parsed<Query> {
        let segments = segments.iter().map(|s| self.segment(s)).collect::<Parsed<_>>()?;
        Ok(Query { from_root, segments })
    }

    fn segment(&mut self, segment: &ast::Segment) -> Parsed<Segment> {
        let selectors = match segment {
            ast::Segment::Descendant(inner) => {
                return Ok(Segment { descendants: true, ..self.segment(inner)? });
            }
            ast::Segment::Selector(one) => std::slice::from_ref(one),
            ast::Segment::Selectors(many) => many,
        };
        let selectors = selectors.iter().map(|s| self.selector(s)).collect::<Parsed<_>>()?;
        Ok(Segment { descendants: false, selectors })
    }

    fn selector(&mut self, selector: &ast::Selector) -> Parsed<Selector> {
        Ok(match selector {
            ast::Selector::Name(name) => Selector::Name(name.clone()),
            ast::Selector::Wildcard => Selector::Wildcard,
            ast::Selector::Index(index) => Selector::Index(*index),
            &ast::Selector::Slice(start, end, step) => {
                Selector::Slice { start, end, step: step.unwrap_or(1) }
            }
            ast::Selector::Filter(filter) => Selector::Filter(self.filter(filter)?),
        })
    }

    fn filter(&mut self, filter: &ast::Filter) -> Parsed<Filter> {
        let mut each = |parts: &[ast::Filter]| {
            parts.iter().map(|part| self.filter(part)).collect::<Parsed<_>>()
        };
        let (filter, negated) = match filter {
            ast::Filter::Or(parts) => (Filter::Any(each(parts)?), false),
            ast::Filter::And(parts) => (Filter::All(each(parts)?), false),
            ast::Filter::Atom(ast::FilterAtom::Filter { expr, not }) => (self.filter(expr)?, *not),
            ast::Filter::Atom(ast::FilterAtom::Test { expr, not }) => (self.test(expr)?, *not),
            ast::Filter::Atom(ast::FilterAtom::Comparison(comparison)) => {
                let (left, right) = comparison.vals();
                let (a, b) = (self.comparable(left)?, self.comparable(right)?);
                let less = |left, right, or_equal| (Filter::Less { left, right, or_equal }, false);
                match **comparison {
                    ast::Comparison::Eq(..) => (Filter::Equal(a, b), false),
                    ast::Comparison::Ne(..) => (Filter::Equal(a, b), true),
                    ast::Comparison::Lt(..) => less(a, b, false),
                    ast::Comparison::Lte(..) => less(a, b, true),
                    ast::Comparison::Gt(..) => less(b, a, false),
                    ast::Comparison::Gte(..) => less(b, a, true),
                }
            }
        };
        Ok(if negated { Filter::Not(Box::new(filter)) } else { filter })
    }

    /// Converts a condition that is no comparison: a path that must exist, `match()` or `search()`.
    fn test(&mut self, test: &ast::Test) -> Parsed<Filter> {
        let ast::Test::Function(function) = test else {
            return self.nodes(test).map(Filter::Exists);
        };
        let (text, pattern, whole) = match &**function {
            ast::TestFunction::Match(text, pattern) => (text, pattern, true),
            ast::TestFunction::Search(text, pattern) => (text, pattern, false),
            ast::TestFunction::Custom(name, _) => {
                return Err(format!("{name}() is not part of RFC 9535"));
            }
            _ => return Err("the result of length(), count() or value() must be compared".into()),
        };
        let pattern = match self.argument(pattern)? {
            Operand::Literal(Value { kind: ValueKind::Text, text }) => Pattern::Fixed(
                self.patterns.compile(&translate_pattern(&text, whole), Flags::default())?,
            ),
            source => Pattern::FromBody { source, whole },
        };
        Ok(Filter::Matches { text: self.argument(text)?, pattern })
    }

    /// Converts one side of a comparison.
    fn comparable(&mut self, comparable: &ast::Comparable) -> Parsed<Operand> {
        let (from_root, steps) = match comparable {
            ast::Comparable::Literal(literal) => return Ok(operand_of(literal)),
            ast::Comparable::Function(function) => return self.function(function),
            ast::Comparable::SingularQuery(ast::SingularQuery::Root(steps)) => (true, steps),
            ast::Comparable::SingularQuery(ast::SingularQuery::Current(steps)) => (false, steps),
        };
        let segments = steps.iter().map(|step| Segment {
            descendants: false,
            selectors: vec![match step {
                ast::SingularQuerySegment::Name(name) => Selector::Name(name.clone()),
                ast::SingularQuerySegment::Index(index) => Selector::Index(*index),
            }],
        });
        Ok(Operand::Value(Query { from_root, segments: segments.collect() }))
    }

    /// Converts a call that gives a value: `length()`, `count()` or `value()`.
    fn function(&mut self, function: &ast::TestFunction) -> Parsed<Operand> {
        match function {
            ast::TestFunction::Length(of) => Ok(Operand::Length(Box::new(self.argument(of)?))),
            ast::TestFunction::Count(ast::FnArg::Test(of)) => self.nodes(of).map(Operand::Count),
            ast::TestFunction::Value(ast::FnArg::Test(of)) => self.nodes(of).map(Operand::Value),
            _ => Err("a function is used where its type does not fit".into()),
        }
    }

    /// Converts a function's argument that must be a single value.
    fn argument(&mut self, argument: &ast::FnArg) -> Parsed<Operand> {
        let test = match argument {
            ast::FnArg::Literal(literal) => return Ok(operand_of(literal)),
            ast::FnArg::Filter(_) => {
                return Err("a function's argument cannot be a condition".into());
            }
            ast::FnArg::Test(test) => test,
        };
        if let ast::Test::Function(function) = &**test {
            return self.function(function);
        }
        let query = self.nodes(test)?;
        if !query.is_singular() {
            return Err("length(), match() and search() need a path to a single value".into());
        }
        Ok(Operand::Value(query))
    }

    /// Converts a function's argument, or a condition, that must be a path.
    fn nodes(&mut self, test: &ast::Test) -> Parsed<Query> {
        match test {
            ast::Test::RelQuery(segments) => self.query(false, segments),
            ast::Test::AbsQuery(query) => self.query(true, &query.segments),
            ast::Test::Function(_) => Err("count() and value() need a path".into()),
        }
    }
}

fn operand_of(literal: &ast::Literal) -> Operand {
    Operand::Literal(match literal {
        ast::Literal::Int(int) => Value::new(ValueKind::Number, int.to_string()),
        ast::Literal::Float(float) => Value::new(ValueKind::Number, format!("{float:?}")),
        ast::Literal::String(text) => Value::new(ValueKind::Text, text.clone()),
        ast::Literal::Bool(value) => Value::new(ValueKind::Bool, value.to_string()),
        ast::Literal::Null => Value::new(ValueKind::Null, "null"),
    })
}
