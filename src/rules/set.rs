//! One check's lists, and what an answer or a failed fetch makes of each.

use std::cell::OnceCell;
use std::time::SystemTime;

use super::evaluate::Evaluator;
use super::explain::Explanation;
use super::json::{Document, Reach};
use super::observation::Observation;
use super::rule::{Rule, Subject, Test};
use super::truth::Truth;
use super::verdict::{PerProbe, Probe, Reason, Verdict, Verdicts};
use super::work::WorkLimit;
use crate::support::failure::{Evidence, FetchError, FetchErrorKind};

pub enum List {
    Own(Vec<Rule>),
    /// A `ready` or `startup` list that defaults to the `live` one.
    SameAsLive,
}

#[derive(Default)]
pub struct Lists {
    pub probes: PerProbe<Option<List>>,
    pub drain_when: Option<Vec<Rule>>,
    /// While this does not hold, `drainWhen` stays as it was.
    pub drain_needs: Option<Rule>,
    pub idle_when: Option<Vec<Rule>>,
}

pub struct RuleSet {
    lists: Lists,
    reach: Reach,
    reads_body: bool,
    reads_headers: bool,
    has_json_path: bool,
}

/// Why a list does not pass.
struct Shortfall {
    /// That of the rule that `reason` names.
    truth: Truth,
    reason: Reason,
}

impl RuleSet {
    pub fn new(lists: Lists) -> Self {
        let mut reach = Reach::default();
        let mut reads_body = false;
        let mut has_json_path = false;
        let mut reads_headers = false;
        let own = lists.probes.present().filter_map(|(_, list)| match list {
            List::Own(rules) => Some(rules),
            List::SameAsLive => None,
        });
        let mut pending: Vec<&Rule> =
            own.chain(&lists.drain_when).chain(&lists.idle_when).flatten().collect();
        while let Some(rule) = pending.pop() {
            match &rule.test {
                Test::Values(test) => {
                    reads_body |= test.reads_body();
                    reads_headers |= matches!(test.subject, Subject::Header(_));
                    if let Subject::Json(path) = &test.subject {
                        reach.add(path);
                        has_json_path = true;
                    }
                }
                Test::Any(rules) | Test::All(rules) => pending.extend(rules),
                Test::Status { .. } => {}
            }
        }
        Self { lists, reach, reads_body, reads_headers, has_json_path }
    }

    pub fn has_list(&self, probe: Probe) -> bool {
        self.lists.probes[probe].is_some()
    }

    pub fn has_drain_when(&self) -> bool {
        self.lists.drain_when.is_some()
    }

    pub fn has_idle_when(&self) -> bool {
        self.lists.idle_when.is_some()
    }

    pub fn reads_body(&self) -> bool {
        self.reads_body
    }

    /// Whether any rule looks at a header.
    pub fn reads_headers(&self) -> bool {
        self.reads_headers
    }

    /// The memory that judging a body of `size` bytes takes, on top of the body and its regexes.
    ///
    /// It is the larger of two needs: copies of the text, to decode or unescape it, and the index
    /// of its JSON. A body that has the worst case of both at once takes more.
    pub fn working_memory(&self, size: usize) -> usize {
        let copies = 3 * size;
        if self.has_json_path { copies.max(Document::largest_index(size)) } else { copies }
    }

    pub fn judge(&self, fetched: Result<&Observation, &FetchError>, now: SystemTime) -> Verdicts {
        self.judge_within(fetched, now, &WorkLimit::unlimited(), |_| {})
    }

    /// Tells `early` the `live` verdict before the other lists run, since a regex in those may run
    /// out of time.
    pub fn judge_liveness_first(
        &self,
        fetched: Result<&Observation, &FetchError>,
        now: SystemTime,
        early: impl FnOnce(&Verdict),
    ) -> Verdicts {
        self.judge_within(fetched, now, &WorkLimit::unlimited(), early)
    }

    /// Judges as [`Self::judge_liveness_first`] does, but gives up on each rule once `work` is spent.
    pub fn judge_within(
        &self,
        fetched: Result<&Observation, &FetchError>,
        now: SystemTime,
        work: &WorkLimit,
        early: impl FnOnce(&Verdict),
    ) -> Verdicts {
        let observation = match fetched {
            Ok(observation) => observation,
            Err(error) => return self.judge_failed_fetch(error),
        };
        let text = OnceCell::new();
        let evaluator = Evaluator::new(observation, &text, &self.reach, work, now);
        let fault = observation.fault.as_ref();
        let live = self.rules_of(Probe::Live).and_then(|rules| shortfall(&evaluator, rules));
        let liveness = lenient(live.as_ref(), fault);
        early(&liveness);
        let judge_strictly = |rules| strict(shortfall(&evaluator, rules).as_ref(), fault);
        let lists = PerProbe::from_fn(|probe| {
            Some(match self.lists.probes[probe].as_ref()? {
                _ if self.is_liveness(probe) => liveness.clone(),
                List::SameAsLive => strict(live.as_ref(), fault),
                List::Own(rules) => judge_strictly(rules),
            })
        });
        let truth = |rule| evaluator.judge(rule).truth;
        let draining = (self.lists.drain_when.as_ref())
            .filter(|_| self.lists.drain_needs.iter().all(|rule| truth(rule) == Truth::True))
            .and_then(|rules| match Truth::all(rules.iter().map(truth)) {
                Truth::True => Some(true),
                Truth::False | Truth::Unknown => Some(false),
                Truth::Unreadable | Truth::CannotTell => None,
            });
        Verdicts { lists, draining, idle: self.lists.idle_when.as_deref().map(judge_strictly) }
    }

    /// Whether `probe` may restart the app by the `live` list, and so passes on doubt.
    pub fn is_liveness(&self, probe: Probe) -> bool {
        match probe {
            Probe::Ready => false,
            Probe::Live => true,
            Probe::Startup => matches!(self.lists.probes[probe], Some(List::SameAsLive)),
        }
    }

    /// Makes a failed liveness inconclusive, for an answer that says nothing about the app.
    pub fn excuse_liveness(&self, verdicts: &mut Verdicts) {
        for probe in Probe::ALL.into_iter().filter(|probe| self.is_liveness(*probe)) {
            if let Some(Verdict::Fail(reason)) = &verdicts.lists[probe] {
                verdicts.lists[probe] = Some(Verdict::Inconclusive(reason.clone()));
            }
        }
    }

    /// Every rule's result and value, under its list's key.
    pub fn explain(
        &self,
        observation: &Observation,
        now: SystemTime,
    ) -> Vec<(&'static str, Vec<Explanation>)> {
        let text = OnceCell::new();
        let work = WorkLimit::unlimited();
        let evaluator = Evaluator::new(observation, &text, &self.reach, &work, now);
        let lists =
            Probe::ALL.map(|probe| (probe.name(), self.rules_of(probe))).into_iter().chain([
                ("drainWhen", self.lists.drain_when.as_deref()),
                ("idleWhen", self.lists.idle_when.as_deref()),
            ]);
        let explain = |rules: &[Rule]| rules.iter().map(|rule| evaluator.explain(rule)).collect();
        lists.filter_map(|(name, rules)| Some((name, explain(rules?)))).collect()
    }

    fn judge_failed_fetch(&self, error: &FetchError) -> Verdicts {
        let verdict = |probe| match self.is_liveness(probe) {
            true => lenient(None, Some(error)),
            false => strict(None, Some(error)),
        };
        // An app that has closed its port has no work left.
        let idle = || strict(None, Some(error).filter(|it| it.kind != FetchErrorKind::Refused));
        Verdicts {
            lists: PerProbe::from_fn(|probe| self.has_list(probe).then(|| verdict(probe))),
            draining: None,
            idle: self.has_idle_when().then(idle),
        }
    }

    fn rules_of(&self, probe: Probe) -> Option<&[Rule]> {
        match self.lists.probes[probe].as_ref()? {
            List::Own(rules) => Some(rules),
            List::SameAsLive => self.rules_of(Probe::Live),
        }
    }
}

/// `None` if every rule is true. Past a rule that probeshim cannot judge, it looks on for one that
/// fails, since only that may restart the app.
fn shortfall(evaluator: &Evaluator, rules: &[Rule]) -> Option<Shortfall> {
    let is_partial = evaluator.observation.fault.is_some();
    let mut worst: Option<Shortfall> = None;
    for rule in rules {
        let finding = evaluator.judge(rule);
        if finding.truth < worst.as_ref().map_or(Truth::True, |worst| worst.truth) {
            let reason = evaluator.reason(rule, &finding);
            worst = Some(Shortfall { truth: finding.truth, reason });
        }
        if finding.truth == Truth::False || (finding.truth.is_unknown() && !is_partial) {
            break;
        }
    }
    worst
}

/// The verdict for readiness, which fails on any doubt.
fn strict(shortfall: Option<&Shortfall>, fault: Option<&FetchError>) -> Verdict {
    match (shortfall, fault) {
        (_, Some(error)) if error.kind == FetchErrorKind::Declined => {
            Verdict::Fail(Reason::of_failed_fetch(error))
        }
        (Some(Shortfall { truth: Truth::False, reason }), _) => Verdict::Fail(reason.clone()),
        (_, Some(fault)) => Verdict::Fail(Reason::of_failed_fetch(fault)),
        (Some(shortfall), None) => Verdict::Fail(shortfall.reason.clone()),
        (None, None) => Verdict::Pass,
    }
}

/// The verdict for liveness, which fails only on evidence about the app.
fn lenient(shortfall: Option<&Shortfall>, fault: Option<&FetchError>) -> Verdict {
    let truth = shortfall.map(|shortfall| shortfall.truth);
    match (strict(shortfall, fault), fault.map(|fault| fault.kind.evidence()), truth) {
        (_, Some(Evidence::Alive), _) => Verdict::Pass,
        (verdict, _, Some(Truth::False)) => verdict,
        (Verdict::Fail(reason), Some(Evidence::CannotTell), _)
        | (Verdict::Fail(reason), None, Some(Truth::CannotTell)) => Verdict::Inconclusive(reason),
        (verdict, _, _) => verdict,
    }
}
