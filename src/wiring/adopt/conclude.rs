//! Finds the checks that give a command's verdict on every path through it, and proves that they do.

use std::time::Duration;

use super::Understood;
use super::container::Access;
use super::trial::{Fact, Path, STATUS_CODES, Source, Trial};
use crate::rules::verdict::Probe;
use crate::yaml::{Node, node};

/// One source, and its rules for one probe.
#[derive(Clone)]
pub struct Question {
    pub source: Source,
    pub timeout: Duration,
    pub rules: Vec<Node>,
}

/// A state of the world: bit N says whether fact N holds.
type State = usize;

/// What the sidecar would make of one target.
struct Judgement {
    /// The bits of `Answers` and `Accepts`, or none for a fact that was never asked.
    answers: State,
    accepts: State,
    /// The bits of the facts that rules can test, and the values of them that pass.
    tested: State,
    passing: Vec<State>,
    passes_on_error: bool,
}

pub fn conclude(trial: &Trial, paths: &[Path], probe: Probe) -> Understood<Vec<Question>> {
    let states = 0..1 << trial.facts.len();
    let paths_in = |state: State| {
        paths.iter().filter(move |path| {
            path.facts.iter().all(|(fact, holds)| (state >> fact & 1 == 1) == *holds)
        })
    };
    let passing: Vec<_> =
        states.clone().filter(|state| paths_in(*state).any(|path| path.passes)).collect();
    let judgements: Vec<_> =
        (0..trial.targets.len()).map(|target| Judgement::of(trial, target, &passing)).collect();

    for state in states {
        // Only evidence about the app itself fails liveness, and a server's error is none.
        let is_spared = |judgement: &Judgement| probe == Probe::Live && judgement.is_error(state);
        let passes =
            judgements.iter().all(|judgement| is_spared(judgement) || judgement.passes(state));
        if passes && judgements.iter().any(is_spared) {
            continue;
        }
        if let Some(differing) = paths_in(state).find(|path| path.passes != passes) {
            let is_doubtful = paths_in(state).any(|path| path.passes == passes);
            let is_silent = judgements.iter().any(|judgement| judgement.is_silent(state));
            return Err(match &differing.doubt {
                Some(doubt) if is_doubtful => doubt.clone(),
                _ if is_silent => "it can pass when nothing answers, and no check does".into(),
                _ => "its parts cannot be judged one by one".into(),
            });
        }
    }
    if passing.is_empty() || judgements.is_empty() {
        return Err("its result depends on nothing that the sidecar can ask".into());
    }
    let question = |(target, judgement)| question(trial, target, judgement, probe);
    judgements.iter().enumerate().map(question).collect()
}

impl Judgement {
    fn of(trial: &Trial, target: usize, passing: &[State]) -> Self {
        let bits = |is_meant: fn(&Fact) -> bool| -> State {
            let facts = trial.facts.iter().enumerate();
            facts
                .filter(|(_, (of, fact))| *of == target && is_meant(fact))
                .map(|(index, _)| 1 << index)
                .sum()
        };
        let (answers, accepts) =
            (bits(|fact| *fact == Fact::Answers), bits(|fact| *fact == Fact::Accepts));
        let tested = bits(|_| true) & !answers & !accepts;
        let answered = passing.iter().filter(|state| *state & answers == answers);
        let (accepted, errors): (Vec<_>, Vec<_>) =
            answered.partition(|state| *state & accepts == accepts);
        let passing = accepted.into_iter().map(|state: State| state & tested).collect();
        Self { answers, accepts, tested, passing, passes_on_error: !errors.is_empty() }
    }

    fn is_silent(&self, state: State) -> bool {
        state & self.answers != self.answers
    }

    fn is_error(&self, state: State) -> bool {
        !self.is_silent(state) && state & self.accepts != self.accepts
    }

    fn passes(&self, state: State) -> bool {
        match self.is_error(state) {
            true => self.passes_on_error,
            false => !self.is_silent(state) && self.passing.contains(&(state & self.tested)),
        }
    }
}

fn question(
    trial: &Trial,
    index: usize,
    judgement: &Judgement,
    probe: Probe,
) -> Understood<Question> {
    let target = &trial.targets[index];
    let source = match (&target.strict, &target.lenient) {
        (Ok(strict), _) if probe == Probe::Live || !judgement.passes_on_error => strict,
        (_, Some(lenient)) if judgement.passes_on_error => lenient,
        (Err(why), _) => return Err(why.clone()),
        (Ok(_), _) => {
            return Err("it passes on some of the server's errors, and no check does".into());
        }
    };
    let Formula::Rules(mut rules) = formula(trial, judgement, judgement.tested, 0) else {
        return Err("it never passes".into());
    };
    // What another host would say is not known. That is no reason for traffic, nor for a restart.
    if target.follows_redirects && probe != Probe::Ready {
        let redirect = node!({"all": [{"status": "3xx"}, {"header": "Location", "exists": true}]});
        rules = vec![node!({"any": [(all_of(rules)), redirect]})];
    }
    if source.0 == "http" && !rules.iter().any(|rule| rule.get("status").is_some()) {
        rules.insert(0, node!({"status": "any"}));
    }
    if source.0 == "file" && rules.is_empty() {
        return Err("it passes whether or not the file is there".into());
    }
    let is_read = |(of, fact): &(usize, Fact)| {
        *of == index && matches!(fact, Fact::Holds(rule) if *rule != node!({"exists": true}))
    };
    if let Some(path) = target.file().filter(|_| trial.facts.iter().any(is_read)) {
        trial.container.check_shared(&path, Access::Read)?;
    }
    Ok(Question { source: source.clone(), timeout: target.timeout, rules })
}

#[derive(PartialEq)]
enum Formula {
    Never,
    /// All of these.
    Rules(Vec<Node>),
}

/// What must hold of the facts in `open`, given that those before them are as in `state`.
fn formula(trial: &Trial, judgement: &Judgement, open: State, state: State) -> Formula {
    use Formula::{Never, Rules};
    if open == 0 {
        return if judgement.passing.contains(&state) { Rules(Vec::new()) } else { Never };
    }
    let index = open.trailing_zeros() as usize;
    let given = |holds: bool| {
        formula(trial, judgement, open & !(1 << index), state | State::from(holds) << index)
    };
    let with = |holds, rules: Vec<Node>| [vec![rule(&trial.facts[index].1, holds)], rules].concat();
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

fn all_of(mut rules: Vec<Node>) -> Node {
    match rules.len() {
        0 => node!({"status": "any"}),
        1 => rules.swap_remove(0),
        _ => node!({"all": (Node::list(rules))}),
    }
}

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
