//! Evaluates a path on a document, within a budget of steps.

use regex::{Regex, RegexBuilder};

use super::document::{Document, NodeId};
use super::path::{Filter, JsonPath, Operand, Pattern, Query, Selector, translate_pattern};
use crate::rules::truth::Doubt;
use crate::rules::value::{Value, ValueKind};

/// Ordinary paths visit each node a few times, and a node takes at least two bytes.
const STEPS_PER_BYTE: usize = 4;
const FREE_STEPS: usize = 50_000;
/// Compiling a pattern that came from the body costs about this many steps.
const PATTERN_STEPS: usize = 5_000;
const MAX_SELECTED: usize = 1 << 20;

const TOO_COSTLY: Doubt = Doubt::cannot_tell("a body on which this JSONPath takes too many steps");

type Bounded<T> = Result<T, Doubt>;

impl JsonPath {
    pub fn select<'a>(&self, document: &Document<'a>) -> Bounded<impl Iterator<Item = Value<'a>>> {
        let mut selection = Selection {
            document,
            steps: FREE_STEPS + document.size() * STEPS_PER_BYTE,
            last_pattern: None,
        };
        let nodes = selection.query(&self.0, 0)?;
        Ok(nodes.into_iter().map(|id| document.value(id)))
    }
}

struct Selection<'d, 'a> {
    document: &'d Document<'a>,
    steps: usize,
    last_pattern: Option<(String, Option<Regex>)>,
}

/// An operand's value, and its node if it came from the document.
struct Item<'v> {
    value: Value<'v>,
    node: Option<NodeId>,
}

impl<'a> Selection<'_, 'a> {
    fn spend(&mut self, steps: usize) -> Bounded<()> {
        self.steps = self.steps.checked_sub(steps).ok_or(TOO_COSTLY)?;
        Ok(())
    }

    fn query(&mut self, query: &Query, current: NodeId) -> Bounded<Vec<NodeId>> {
        let mut nodes = vec![if query.from_root { 0 } else { current }];
        let mut claim = self.document.budget().empty_claim();
        for segment in &query.segments {
            let (inputs, mut selected) = (nodes.len(), Vec::new());
            for node in nodes {
                let parents =
                    if segment.descendants { self.document.subtree(node) } else { node..node + 1 };
                for parent in parents {
                    for selector in &segment.selectors {
                        self.spend(1)?;
                        self.select(selector, parent, &mut selected)?;
                        if selected.len() > MAX_SELECTED {
                            return Err(TOO_COSTLY);
                        }
                        claim.cover((inputs + selected.len()) * size_of::<NodeId>())?;
                    }
                }
            }
            nodes = selected;
        }
        Ok(nodes)
    }

    fn select(
        &mut self,
        selector: &Selector,
        parent: NodeId,
        out: &mut Vec<NodeId>,
    ) -> Bounded<()> {
        let document = self.document;
        match selector {
            Selector::Name(_) | Selector::Index(_) => out.extend(self.child(selector, parent)?),
            Selector::Slice { start, end, step } if document.is_array(parent) => {
                let elements: Vec<_> = document.children(parent).collect();
                self.spend(elements.len())?;
                slice(&elements, *start, *end, *step, out);
            }
            Selector::Slice { .. } => {}
            Selector::Wildcard | Selector::Filter(_) => {
                for child in document.children(parent) {
                    self.spend(1)?;
                    match selector {
                        Selector::Filter(filter) if !self.holds(filter, child)? => {}
                        _ => out.push(child),
                    }
                }
            }
        }
        Ok(())
    }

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

    /// The last of a repeated key wins, as in most parsers.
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
                let nodes = self.query(query, current)?;
                return Ok(nodes.first().copied().filter(|_| nodes.len() == 1));
            };
            match self.child(step, node)? {
                Some(child) => node = child,
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    fn holds(&mut self, filter: &Filter, current: NodeId) -> Bounded<bool> {
        self.spend(1)?;
        match filter {
            Filter::Any(parts) | Filter::All(parts) => {
                let deciding = matches!(filter, Filter::Any(_));
                for part in parts {
                    if self.holds(part, current)? == deciding {
                        return Ok(deciding);
                    }
                }
                Ok(!deciding)
            }
            Filter::Not(inner) => Ok(!self.holds(inner, current)?),
            Filter::Exists(query) => Ok(!self.query(query, current)?.is_empty()),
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
                    Pattern::Fixed(regex) => Ok(regex.is_match(&*text.text)),
                    Pattern::FromBody { source, whole } => {
                        match self.text_operand(source, current)? {
                            Some(source) => {
                                self.matches(&text.text, translate_pattern(&source.text, *whole))
                            }
                            None => Ok(false),
                        }
                    }
                }
            }
        }
    }

    fn matches(&mut self, text: &str, pattern: String) -> Bounded<bool> {
        if self.last_pattern.as_ref().is_none_or(|(last, _)| *last != pattern) {
            self.spend(PATTERN_STEPS + pattern.len() * 100)?;
            let regex = match RegexBuilder::new(&pattern)
                .size_limit(256 << 10)
                .dfa_size_limit(256 << 10)
                .build()
            {
                Err(regex::Error::CompiledTooBig(_)) => return Err(TOO_COSTLY),
                built => built.ok(),
            };
            self.last_pattern = Some((pattern, regex));
        }
        Ok(matches!(&self.last_pattern, Some((_, Some(regex))) if regex.is_match(text)))
    }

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
            Operand::Count(query) => self.query(query, current)?.len(),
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

    fn item(&mut self, id: NodeId) -> Bounded<Item<'a>> {
        let value = self.document.value(id);
        self.spend(cost_of_reading(value.as_text().unwrap_or_default()))?;
        Ok(Item { value, node: Some(id) })
    }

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

    fn equal_structures(&mut self, a: NodeId, b: NodeId) -> Bounded<bool> {
        let document = self.document;
        if document.is_array(a) != document.is_array(b) || self.length(a)? != self.length(b)? {
            return Ok(false);
        }
        for (child, same_position) in document.children(a).zip(document.children(b)) {
            let twin = if document.is_array(a) {
                Some(same_position)
            } else {
                self.member(b, &document.key(child))?
            };
            let (child, twin) = (self.item(child)?, twin.map(|id| self.item(id)).transpose()?);
            if !self.equal(Some(child), twin)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn cost_of_reading(text: &str) -> usize {
    1 + text.len() / 32
}

fn is_less(left: &Value, right: &Value) -> bool {
    match (left.kind, right.kind) {
        (ValueKind::Number, ValueKind::Number) => left.as_number() < right.as_number(),
        (ValueKind::Text, ValueKind::Text) => left.text < right.text,
        _ => false,
    }
}

fn slice(
    elements: &[NodeId],
    start: Option<i64>,
    end: Option<i64>,
    step: i64,
    out: &mut Vec<NodeId>,
) {
    let length = elements.len() as i64;
    // Going backwards, `start` is the last element taken and `end` the first one left out.
    let shift = i64::from(step < 0);
    let position = |index: i64| {
        (if index < 0 { index + length } else { index } + shift).clamp(0, length) as usize
    };
    let (from, to) = if step < 0 { (end, start) } else { (start, end) };
    let range = from.map_or(0, position)..to.map_or(elements.len(), position);
    let within = elements.get(range).unwrap_or_default().iter();
    match step.unsigned_abs() as usize {
        0 => {}
        stride if step < 0 => out.extend(within.rev().step_by(stride)),
        stride => out.extend(within.step_by(stride)),
    }
}
