//! Tells, while a body is read, whether any of a check's paths could need the value at hand.
//!
//! The paths are merged into one automaton, whose input is the keys from the root down to a value.
//! It may keep a value that no path needs, but never drops one that is needed.

use super::path::{Filter, JsonPath, Operand, Pattern, Query, Selector};

/// A state's position in [`PathMatcher::states`].
pub(super) type StateId = usize;

/// The state in which every path starts.
pub(super) const ROOT: StateId = 0;

/// The automaton for all the paths of one check.
pub(crate) struct PathMatcher {
    states: Vec<State>,
    /// Whether any path has a filter.
    pub(super) has_filter: bool,
}

/// A point in one or more paths, and the states that can follow it.
#[derive(Default)]
struct State {
    /// The state that follows each key, in the order that [`Self::find_name`] searches.
    names: Vec<(String, StateId)>,
    /// The state that follows every key and every element of an array.
    any_child: Option<StateId>,
    /// The state after a `..`. It applies to this node and to all below it.
    descendants: Option<StateId>,
    /// Whether this is a state after a `..`, which a node passes on to its children.
    inherited: bool,
}

impl Default for PathMatcher {
    fn default() -> Self {
        Self { states: vec![State::default()], has_filter: false }
    }
}

impl PathMatcher {
    /// A matcher that keeps the whole document.
    #[cfg(test)]
    pub(crate) fn everything() -> Self {
        let mut paths = Self::default();
        paths.keep_all_below(ROOT);
        paths
    }

    /// Makes the matcher keep all that `path` may need.
    pub(crate) fn add(&mut self, path: &JsonPath) {
        self.add_query(&path.0, ROOT);
    }

    /// The most steps that indexing `length` bytes takes. Each `..` is tried at every node below it.
    pub(crate) fn steps_to_index(&self, length: usize) -> usize {
        let descents = self.states.iter().filter(|state| state.inherited).count();
        length.saturating_mul(1 + descents) + self.states.len()
    }

    /// Appends `state`, and what it implies, to the set that begins at `active[set]`.
    pub(super) fn enter(&self, state: StateId, active: &mut Vec<StateId>, set: usize) {
        if !self.states[state].is_dead_end() && !active[set..].contains(&state) {
            active.push(state);
            if let Some(below) = self.states[state].descendants {
                self.enter(below, active, set);
            }
        }
    }

    /// Moves from a parent, whose states are `active[parent..]`, to its child with this `key`, or
    /// to an element if there is none. The child's states are appended to `active`. Returns whether
    /// a path can select that child itself, and not just something below it.
    pub(super) fn step(&self, key: Option<&str>, active: &mut Vec<StateId>, parent: usize) -> bool {
        let child = active.len();
        let mut selectable = false;
        for at in parent..child {
            let id = active[at];
            let state = &self.states[id];
            let named = key.and_then(|key| state.find_name(key).ok()).map(|at| state.names[at].1);
            for next in [named, state.any_child].into_iter().flatten() {
                selectable = true;
                self.enter(next, active, child);
            }
            if state.inherited {
                self.enter(id, active, child);
            }
        }
        selectable
    }

    /// Adds the states of `query`, in which `@` stands for `current`. Returns the state at which it
    /// ends.
    fn add_query(&mut self, query: &Query, current: StateId) -> StateId {
        let mut state = if query.from_root { ROOT } else { current };
        for segment in &query.segments {
            if segment.descendants {
                state = self.descendants(state);
            }
            // Several selectors share one state, or `[a,b][c,d]…` would double at each step.
            state = match segment.selectors.as_slice() {
                [Selector::Name(name)] => self.named(state, name),
                _ => self.any_child(state),
            };
            for selector in &segment.selectors {
                if let Selector::Filter(filter) = selector {
                    self.has_filter = true;
                    self.add_filter(filter, state);
                }
            }
        }
        state
    }

    /// Adds the states of each query inside `filter`.
    fn add_filter(&mut self, filter: &Filter, current: StateId) {
        match filter {
            Filter::Any(parts) | Filter::All(parts) => {
                parts.iter().for_each(|part| self.add_filter(part, current));
            }
            Filter::Not(inner) => self.add_filter(inner, current),
            Filter::Exists(query) => _ = self.add_query(query, current),
            Filter::Equal(left, right) | Filter::Less { left, right, .. } => {
                let ends = [self.add_operand(left, current), self.add_operand(right, current)];
                // Two values from the body may both be structures, which compare deeply.
                if let [Some(left), Some(right)] = ends {
                    self.keep_all_below(left);
                    self.keep_all_below(right);
                }
            }
            Filter::Matches { text, pattern } => {
                self.add_operand(text, current);
                if let Pattern::FromBody { source, .. } = pattern {
                    self.add_operand(source, current);
                }
            }
        }
    }

    /// Adds the states of `operand`. Returns the state of its value, if that is a node of the
    /// document.
    fn add_operand(&mut self, operand: &Operand, current: StateId) -> Option<StateId> {
        match operand {
            Operand::Literal(_) => {}
            Operand::Value(query) => return Some(self.add_query(query, current)),
            Operand::Count(query) => _ = self.add_query(query, current),
            Operand::Length(of) => {
                // To count the children of an array or an object, they must be indexed.
                if let Some(state) = self.add_operand(of, current) {
                    self.any_child(state);
                }
            }
        }
        None
    }

    fn keep_all_below(&mut self, state: StateId) {
        let below = self.descendants(state);
        self.any_child(below);
    }

    /// The state that follows `from` by the key `name`. It is made if it is missing.
    fn named(&mut self, from: StateId, name: &str) -> StateId {
        match self.states[from].find_name(name) {
            Ok(at) => self.states[from].names[at].1,
            Err(at) => {
                let to = self.new_state();
                self.states[from].names.insert(at, (name.into(), to));
                to
            }
        }
    }

    /// The state that follows `from` by any child. It is made if it is missing.
    fn any_child(&mut self, from: StateId) -> StateId {
        let to = self.states[from].any_child.unwrap_or_else(|| self.new_state());
        self.states[from].any_child = Some(to);
        to
    }

    /// The state that follows `from` by a `..`. It is made if it is missing.
    fn descendants(&mut self, from: StateId) -> StateId {
        let to = self.states[from].descendants.unwrap_or_else(|| self.new_state());
        self.states[to].inherited = true;
        self.states[from].descendants = Some(to);
        to
    }

    fn new_state(&mut self) -> StateId {
        self.states.push(State::default());
        self.states.len() - 1
    }
}

impl State {
    /// The position of `key` in `names`, or else the position at which to insert it.
    fn find_name(&self, key: &str) -> Result<usize, usize> {
        // Comparing lengths first settles most keys without reading them.
        self.names.binary_search_by(|(name, _)| {
            name.len().cmp(&key.len()).then_with(|| name.as_str().cmp(key))
        })
    }

    /// Whether no path goes on below this state.
    fn is_dead_end(&self) -> bool {
        self.names.is_empty() && self.any_child.is_none() && self.descendants.is_none()
    }
}
