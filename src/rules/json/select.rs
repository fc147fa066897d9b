//! Evaluates a JSONPath on an indexed document. A path that takes too many steps for the size of
//! the body is cut off.

use regex::{Regex, RegexBuilder};

use super::document::Document;
use super::i_regexp::translate_pattern;
use super::index::NodeId;
use super::node_list::{NodeList, TOO_COSTLY, push_slice, slice_range};
use super::path::{Filter, JsonPath, Operand, Pattern, Query, Selector};
use crate::rules::truth::Doubt;
use crate::rules::value::{Value, ValueKind};
use crate::rules::work::WorkLimit;
use crate::support::memory_budget::Claim;

/// The steps that a path may take for each byte of the body. Ordinary paths visit each node a few
/// times, and a node takes at least two bytes.
const STEPS_PER_BYTE: usize = 4;
/// The steps that a path may take on top of those, however small the body.
const FREE_STEPS: usize = 50_000;

/// The longest regex that `match()` and `search()` take from the body itself.
const MAX_BODY_REGEX: usize = 1024;
/// The most memory that such a regex takes compiled, and that each of its search caches takes.
const BODY_REGEX_SIZE: usize = 256 << 10;
/// Compiling such a regex costs about this many steps, and searching a byte with it at most as many.
const BODY_REGEX_STEPS: usize = 5_000;
/// Parsing it takes up to this much memory for each of its bytes, as `\w` is a table of ranges.
const PARSED_BYTE_SIZE: usize = 4 << 10;

/// The result of work that may run into a limit.
type Bounded<T> = Result<T, Doubt>;

impl JsonPath {
    /// Returns the values that this path selects in `document`, in order.
    pub(crate) fn select<'a>(
        &self,
        document: &Document<'a>,
        work: &WorkLimit,
    ) -> Bounded<impl Iterator<Item = Value<'a>>> {
        let allowed = FREE_STEPS + document.size() * STEPS_PER_BYTE;
        let mut selection = Selection { document, work, steps_left: allowed, body_regex: None };
        let selected = selection.query(&self.0, 0);
        work.spend(allowed - selection.steps_left)?;
        let NodeList { ids, claim } = selected?;
        Ok(ids.into_iter().map(move |id| {
            // The list's memory stays claimed for as long as the caller reads from it.
            let _held = &claim;
            document.value(id)
        }))
    }
}

/// The state of evaluating one path on one document.
struct Selection<'d, 'a> {
    document: &'d Document<'a>,
    work: &'d WorkLimit,
    /// How many more steps this path may take.
    steps_left: usize,
    /// The last regex that came from the body. Neighbouring values often have the same one.
    body_regex: Option<BodyRegex>,
}

/// A regex for `match()` or `search()` that the body holds, and not the path.
struct BodyRegex {
    source: String,
    /// `None` if it is not a valid regex. By the RFC it then matches nothing.
    compiled: Option<Regex>,
    _claim: Claim,
}

/// An operand's value, and its node if it came from the document.
struct Item<'v> {
    value: Value<'v>,
    node: Option<NodeId>,
}

impl<'a> Selection<'_, 'a> {
    /// Counts `steps` against this path's limit.
    fn spend(&mut self, steps: usize) -> Bounded<()> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(TOO_COSTLY)?;
        Ok(())
    }

    /// Returns the nodes that `query` selects. `current` is the node that `@` stands for.
    fn query(&mut self, query: &Query, current: NodeId) -> Bounded<NodeList> {
        let mut nodes = NodeList::new(self.document);
        nodes.push(if query.from_root { 0 } else { current })?;
        let mut selected = NodeList::new(self.document);
        for segment in &query.segments {
            for &node in &nodes.ids {
                let parents =
                    if segment.descendants { self.document.subtree(node) } else { node..node + 1 };
                for parent in parents {
                    for selector in &segment.selectors {
                        self.spend(1)?;
                        self.select(selector, parent, &mut selected)?;
                    }
                }
            }
            std::mem::swap(&mut nodes, &mut selected);
            selected.ids.clear();
            if nodes.ids.is_empty() {
                break;
            }
        }
        Ok(nodes)
    }

    /// Adds the children of `parent` that `selector` picks to `out`.
    fn select(&mut self, selector: &Selector, parent: NodeId, out: &mut NodeList) -> Bounded<()> {
        let document = self.document;
        match selector {
            Selector::Name(_) | Selector::Index(_) => {
                if let Some(child) = self.child(selector, parent)? {
                    out.push(child)?;
                }
            }
            Selector::Slice { start, end, step } => {
                if document.is_array(parent) && *step != 0 {
                    let range = slice_range(self.length(parent)?, *start, *end, *step);
                    push_slice(document.children(parent), range, *step, out)?;
                }
            }
            Selector::Wildcard => {
                for child in document.children(parent) {
                    self.spend(1)?;
                    out.push(child)?;
                }
            }
            Selector::Filter(filter) => {
                for child in document.children(parent) {
                    self.spend(1)?;
                    if self.holds(filter, child)? {
                        out.push(child)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The child of `parent` that a name or an index selects.
    fn child(&mut self, step: &Selector, parent: NodeId) -> Bounded<Option<NodeId>> {
        let document = self.document;
        match step {
            Selector::Name(name) => self.member(parent, name),
            Selector::Index(index) if document.is_array(parent) => {
                let from_start =
                    if *index < 0 { index + self.length(parent)? as i64 } else { *index };
                let Ok(position) = usize::try_from(from_start) else {
                    return Ok(None);
                };
                let mut walked = 0;
                let found = document.children(parent).inspect(|_| walked += 1).nth(position);
                self.spend(walked)?;
                Ok(found)
            }
            _ => Ok(None),
        }
    }

    /// The member of an object that has this key. The last of a repeated key wins, as in most
    /// parsers.
    fn member(&mut self, parent: NodeId, name: &str) -> Bounded<Option<NodeId>> {
        let document = self.document;
        let mut found = None;
        if document.is_object(parent) {
            for child in document.children(parent) {
                let key = document.key(child);
                self.spend(cost_of_reading(&key))?;
                if key == name {
                    found = Some(child);
                }
            }
        }
        Ok(found)
    }

    /// The number of children that `parent` has.
    fn length(&mut self, parent: NodeId) -> Bounded<usize> {
        let length = self.document.children(parent).count();
        self.spend(length)?;
        Ok(length)
    }

    /// The query's node if it selects exactly one. Plain paths allocate nothing.
    fn only_node(&mut self, query: &Query, current: NodeId) -> Bounded<Option<NodeId>> {
        let mut node = if query.from_root { 0 } else { current };
        for segment in &query.segments {
            let Some(step) = segment.only_step() else {
                let nodes = self.query(query, current)?.ids;
                return Ok(nodes.first().copied().filter(|_| nodes.len() == 1));
            };
            match self.child(step, node)? {
                Some(child) => node = child,
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    /// Whether `filter` is true of the node `current`.
    fn holds(&mut self, filter: &Filter, current: NodeId) -> Bounded<bool> {
        self.spend(1)?;
        match filter {
            Filter::Any(parts) | Filter::All(parts) => {
                // One true part decides an `||`, and one false part decides an `&&`.
                let deciding = matches!(filter, Filter::Any(_));
                for part in parts {
                    if self.holds(part, current)? == deciding {
                        return Ok(deciding);
                    }
                }
                Ok(!deciding)
            }
            Filter::Not(inner) => Ok(!self.holds(inner, current)?),
            Filter::Exists(query) if query.is_singular() => {
                Ok(self.only_node(query, current)?.is_some())
            }
            Filter::Exists(query) => Ok(!self.query(query, current)?.ids.is_empty()),
            Filter::Equal(left, right) => {
                let (left, right) = (self.operand(left, current)?, self.operand(right, current)?);
                self.equal(left, right)
            }
            Filter::Less { left, right, or_equal } => {
                let (left, right) = (self.operand(left, current)?, self.operand(right, current)?);
                let less =
                    matches!((&left, &right), (Some(a), Some(b)) if is_less(&a.value, &b.value));
                Ok(less || (*or_equal && self.equal(left, right)?))
            }
            Filter::Matches { text, pattern } => {
                let Some(text) = self.text_operand(text, current)? else {
                    return Ok(false);
                };
                match pattern {
                    Pattern::Fixed(regex) => {
                        self.work.spend(regex.steps_to_search(text.text.len()))?;
                        Ok(regex.is_match(&*text.text))
                    }
                    Pattern::FromBody { source, whole } => {
                        let Some(source) = self.text_operand(source, current)? else {
                            return Ok(false);
                        };
                        self.matches_body_regex(&text.text, &source.text, *whole)
                    }
                }
            }
        }
    }

    /// Whether the regex `source`, which came from the body, matches `text` or the `whole` of it.
    fn matches_body_regex(&mut self, text: &str, source: &str, whole: bool) -> Bounded<bool> {
        if source.len() > MAX_BODY_REGEX {
            return Err(TOO_COSTLY);
        }
        let source = translate_pattern(source, whole);
        if self.body_regex.as_ref().is_none_or(|last| last.source != source) {
            self.body_regex = None;
            self.body_regex = Some(self.compile(source)?);
        }
        self.work.spend(text.len().saturating_mul(BODY_REGEX_STEPS))?;
        let regex = self.body_regex.as_ref().and_then(|regex| regex.compiled.as_ref());
        Ok(regex.is_some_and(|regex| regex.is_match(text)))
    }

    /// Compiles a regex from the body, after paying for the time and the memory that it takes.
    fn compile(&mut self, source: String) -> Bounded<BodyRegex> {
        self.spend(BODY_REGEX_STEPS + source.len() * 100)?;
        self.work.spend(source.len() * BODY_REGEX_STEPS)?;
        let mut claim = self.document.budget().empty_claim();
        claim.set(4 * BODY_REGEX_SIZE + source.len().min(MAX_BODY_REGEX) * PARSED_BYTE_SIZE)?;
        let mut builder = RegexBuilder::new(&source);
        builder.size_limit(BODY_REGEX_SIZE).dfa_size_limit(BODY_REGEX_SIZE);
        let compiled = match builder.build() {
            Err(regex::Error::CompiledTooBig(_)) => return Err(TOO_COSTLY),
            built => built.ok(),
        };
        Ok(BodyRegex { source, compiled, _claim: claim })
    }

    /// The value of `operand`, if that is a string.
    fn text_operand<'v>(
        &mut self,
        operand: &'v Operand,
        current: NodeId,
    ) -> Bounded<Option<Value<'v>>>
    where
        'a: 'v,
    {
        let value = self.operand(operand, current)?.map(|item| item.value);
        Ok(value.filter(|value| value.kind == ValueKind::Text))
    }

    /// The value of `operand`. `None` is what the RFC calls Nothing, as from a path that is
    /// missing.
    fn operand<'v>(&mut self, operand: &'v Operand, current: NodeId) -> Bounded<Option<Item<'v>>>
    where
        'a: 'v,
    {
        let number = match operand {
            Operand::Literal(literal) => {
                let value = Value::new(literal.kind, &*literal.text);
                return Ok(Some(Item { value, node: None }));
            }
            Operand::Value(query) => {
                return self.only_node(query, current)?.map(|id| self.item(id)).transpose();
            }
            Operand::Count(query) => self.query(query, current)?.ids.len(),
            Operand::Length(of) => match self.operand(of, current)? {
                Some(Item { value, .. }) if value.kind == ValueKind::Text => {
                    value.text.chars().count()
                }
                Some(Item { value, node: Some(id) }) if value.kind == ValueKind::Structure => {
                    self.length(id)?
                }
                _ => return Ok(None),
            },
        };
        let value = Value::new(ValueKind::Number, number.to_string());
        Ok(Some(Item { value, node: None }))
    }

    /// Reads a node's value, and counts the steps that this takes.
    fn item(&mut self, id: NodeId) -> Bounded<Item<'a>> {
        let value = self.document.value(id);
        self.spend(cost_of_reading(value.as_text().unwrap_or_default()))?;
        Ok(Item { value, node: Some(id) })
    }

    /// The RFC's `==`. Values of different types differ, and two missing values are equal.
    fn equal(&mut self, left: Option<Item>, right: Option<Item>) -> Bounded<bool> {
        let (left, right) = match (left, right) {
            (Some(left), Some(right)) if left.value.kind == right.value.kind => (left, right),
            (left, right) => return Ok(left.is_none() && right.is_none()),
        };
        match (left.value.kind, left.node, right.node) {
            (ValueKind::Structure, Some(a), Some(b)) => self.equal_structures(a, b),
            (ValueKind::Number, ..) => Ok(left.value.as_number() == right.value.as_number()),
            _ => Ok(left.value.text == right.value.text),
        }
    }

    /// Whether two arrays or two objects have equal contents. The order of members does not matter.
    fn equal_structures(&mut self, a: NodeId, b: NodeId) -> Bounded<bool> {
        let document = self.document;
        if document.is_array(a) != document.is_array(b) || self.length(a)? != self.length(b)? {
            return Ok(false);
        }
        for (child, same_position) in document.children(a).zip(document.children(b)) {
            let counterpart = if document.is_array(a) {
                Some(same_position)
            } else {
                self.member(b, &document.key(child))?
            };
            let (child, counterpart) =
                (self.item(child)?, counterpart.map(|id| self.item(id)).transpose()?);
            if !self.equal(Some(child), counterpart)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The steps that reading or comparing `text` counts as.
fn cost_of_reading(text: &str) -> usize {
    1 + text.len() / 32
}

/// The RFC's `<`, which orders only two numbers or two strings.
fn is_less(left: &Value, right: &Value) -> bool {
    match (left.kind, right.kind) {
        (ValueKind::Number, ValueKind::Number) => left.as_number() < right.as_number(),
        (ValueKind::Text, ValueKind::Text) => left.text < right.text,
        _ => false,
    }
}
