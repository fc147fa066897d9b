//! Derives the checks that give a command's verdict on every path through it, and proves that they
//! do.
//!
//! The sidecar has one check for each target, and passes if all of them do. So this file finds what
//! each target must say for the command to pass. It then goes through every combination of the
//! facts, and refuses the command if its verdict ever differs from that of those checks.

use std::time::Duration;

use super::reason::OrReason;
use super::simulation::{Fact, Path, STATUS_CODES, Simulation, Source};
use crate::rules::verdict::Probe;
use crate::yaml::{Node, node};

/// A check that stands for a probe, or for a part of it: one source, and its rules.
#[derive(Clone)]
pub(crate) struct ProposedCheck {
    pub source: Source,
    pub timeout: Duration,
    pub rules: Vec<Node>,
}

/// One combination of the facts. Bit N says whether fact N holds.
type State = usize;

/// The state in which only the fact with this index holds.
fn bit(fact: usize) -> State {
    1 << fact
}

/// The states of one target in which the command can pass, and so in which its check must.
struct PassingStates {
    /// The bit of the target's [`Fact::Answers`], or 0 if the command never depends on it.
    answers: State,
    /// The bit of the target's [`Fact::Accepts`], or 0 if the command never depends on it.
    accepts: State,
    /// The bits of the target's other facts, which rules can test.
    tested: State,
    /// The values of those bits with which the command can pass.
    passing: Vec<State>,
    /// Whether the command can pass when the server answers with an error.
    passes_on_error: bool,
}

/// The checks that together give the command's verdict, or the reason why none do.
pub(crate) fn derive_checks(
    simulation: &Simulation,
    paths: &[Path],
    probe: Probe,
) -> OrReason<Vec<ProposedCheck>> {
    let all_states = 0..1 << simulation.facts.len();
    let paths_in = |state: State| {
        paths.iter().filter(move |path| {
            path.facts.iter().all(|(fact, holds)| (state & bit(*fact) != 0) == *holds)
        })
    };
    let passing: Vec<_> =
        all_states.clone().filter(|state| paths_in(*state).any(|path| path.passes)).collect();
    let targets: Vec<_> = (0..simulation.targets.len())
        .map(|target| PassingStates::of(simulation, target, &passing))
        .collect();

    for state in all_states {
        // Only evidence about the app itself fails liveness, and an error reply is no such evidence.
        let is_excused = |states: &PassingStates| probe == Probe::Live && states.is_error(state);
        let checks_pass = targets.iter().all(|states| is_excused(states) || states.passes(state));
        if checks_pass && targets.iter().any(is_excused) {
            continue;
        }
        let Some(differing) = paths_in(state).find(|path| path.passes != checks_pass) else {
            continue;
        };
        if let Some(doubt) = &differing.doubt
            && paths_in(state).any(|path| path.passes == checks_pass)
        {
            return Err(doubt.clone());
        }
        if targets.iter().any(|states| states.is_silent(state)) {
            return Err("the command can pass when nothing answers, and a check cannot".into());
        }
        return Err(
            "the command combines several answers in a way that separate checks cannot".into()
        );
    }
    if passing.is_empty() || targets.is_empty() {
        return Err("the command's result depends on nothing that the sidecar can check".into());
    }
    let propose = |(target, states)| propose_check(simulation, target, states, probe);
    targets.iter().enumerate().map(propose).collect()
}

impl PassingStates {
    /// Narrows the states in which the command passes down to one target's facts.
    fn of(simulation: &Simulation, target: usize, passing: &[State]) -> Self {
        let bits = |is_meant: fn(&Fact) -> bool| -> State {
            let facts = simulation.facts.iter().enumerate();
            facts
                .filter(|(_, (of, fact))| *of == target && is_meant(fact))
                .map(|(index, _)| bit(index))
                .sum()
        };
        let answers = bits(|fact| *fact == Fact::Answers);
        let accepts = bits(|fact| *fact == Fact::Accepts);
        let tested = bits(|_| true) & !answers & !accepts;
        let answered = passing.iter().filter(|state| *state & answers == answers);
        let (accepted, errors): (Vec<_>, Vec<_>) =
            answered.partition(|state| *state & accepts == accepts);
        let passing = accepted.into_iter().map(|state: State| state & tested).collect();
        Self { answers, accepts, tested, passing, passes_on_error: !errors.is_empty() }
    }

    /// Whether the target gives no answer in this state.
    fn is_silent(&self, state: State) -> bool {
        state & self.answers != self.answers
    }

    /// Whether the target answers with an error in this state.
    fn is_error(&self, state: State) -> bool {
        !self.is_silent(state) && state & self.accepts != self.accepts
    }

    /// Whether the target's check passes in this state.
    fn passes(&self, state: State) -> bool {
        if self.is_error(state) {
            return self.passes_on_error;
        }
        !self.is_silent(state) && self.passing.contains(&(state & self.tested))
    }
}

/// Chooses the source and writes the rules for the target with this index.
fn propose_check(
    simulation: &Simulation,
    index: usize,
    states: &PassingStates,
    probe: Probe,
) -> OrReason<ProposedCheck> {
    let target = &simulation.targets[index];
    let source = match (&target.strict, &target.lenient) {
        (Ok(strict), _) if probe == Probe::Live || !states.passes_on_error => strict,
        (_, Some(lenient)) if states.passes_on_error => lenient,
        (Err(why), _) => return Err(why.clone()),
        (Ok(_), _) => {
            return Err(
                "the command passes on some of the server's errors, and a check cannot".into()
            );
        }
    };
    let Formula::Rules(mut rules) = formula(simulation, states, states.tested, 0) else {
        return Err("the command never passes".into());
    };
    // The sidecar follows no redirect to another host. Such a redirect fails readiness, but must
    // not restart the app.
    if target.follows_redirects && probe == Probe::Ready {
        rules.push(is_no_redirect());
    } else if target.follows_redirects {
        let redirect = node!({"all": [{"status": "3xx"}, {"header": "Location", "exists": true}]});
        rules = vec![node!({"any": [(all_of(rules)), redirect]})];
    }
    // With no rule on the status, an `http` check would demand a good one.
    if source.0 == "http" && !rules.iter().any(|rule| rule.get("status").is_some()) {
        rules.insert(0, node!({"status": "any"}));
    }
    if source.0 == "file" && rules.is_empty() {
        return Err("the command passes whether or not the file exists".into());
    }
    Ok(ProposedCheck { source: source.clone(), timeout: target.timeout, rules })
}

/// The rule that an answer does not point to another address.
pub(crate) fn is_no_redirect() -> Node {
    node!({"any": [{"status": "2xx"}, {"header": "Location", "exists": false}]})
}

/// A condition on a target's answer.
#[derive(PartialEq)]
enum Formula {
    /// Nothing meets it.
    Never,
    /// All of these rules must hold. With none, any answer meets it.
    Rules(Vec<Node>),
}

/// The condition on the facts in `open`, given that the others are as in `state`. It tries the
/// first open fact as true and as false, and joins the two results.
fn formula(simulation: &Simulation, states: &PassingStates, open: State, state: State) -> Formula {
    use Formula::{Never, Rules};
    if open == 0 {
        return if states.passing.contains(&state) { Rules(Vec::new()) } else { Never };
    }
    let index = open.trailing_zeros() as usize;
    let given = |holds: bool| {
        let state = if holds { state | bit(index) } else { state };
        formula(simulation, states, open & !bit(index), state)
    };
    let with =
        |holds, rules: Vec<Node>| [vec![rule(&simulation.facts[index].1, holds)], rules].concat();
    match (given(true), given(false)) {
        (Never, Never) => Never,
        (Rules(rules), Never) => Rules(with(true, rules)),
        (Never, Rules(rules)) => Rules(with(false, rules)),
        (Rules(a), Rules(b)) if a == b => Rules(a),
        (Rules(a), Rules(b)) => {
            Rules(vec![node!({"any": [(all_of(with(true, a))), (all_of(with(false, b)))]})])
        }
    }
}

/// One rule that holds if all of `rules` do.
fn all_of(mut rules: Vec<Node>) -> Node {
    match rules.len() {
        0 => node!({"status": "any"}),
        1 => rules.swap_remove(0),
        _ => node!({"all": (Node::list(rules))}),
    }
}

/// The rule that says that a fact is true, or with `holds` unset that it is false.
fn rule(fact: &Fact, holds: bool) -> Node {
    match fact {
        Fact::StatusIn(codes) => {
            let codes: Vec<_> =
                STATUS_CODES.filter(|code| codes.binary_search(code).is_ok() == holds).collect();
            let range = |run: &[u16]| match run {
                [first, .., last] => Node::from(format!("{first}-{last}")),
                _ => Node::from(u64::from(run[0])),
            };
            let mut ranges: Vec<_> = codes.chunk_by(|a, b| a + 1 == *b).map(range).collect();
            node!({"status": (if ranges.len() == 1 { ranges.swap_remove(0) } else { Node::list(ranges) })})
        }
        Fact::Holds(rule) if holds => rule.clone(),
        Fact::Holds(rule) => node!({"not": rule}),
        Fact::Answers | Fact::Accepts => Node::NULL,
    }
}
