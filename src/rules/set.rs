//! One check's lists of rules, and the verdict that an answer or a failed fetch gives each list.

use std::cell::OnceCell;
use std::time::SystemTime;

use super::change::LastValues;
use super::evaluate::Evaluator;
use super::explain::Explanation;
use super::json::{Document, PathMatcher};
use super::observation::Observation;
use super::rule::{Rule, Subject, ValueTest};
use super::truth::Truth;
use super::verdict::{PerProbe, Probe, Reason, Verdict, Verdicts};
use super::work::WorkLimit;
use crate::support::failure::{Evidence, FetchError, FetchErrorKind};

/// The rules that decide one probe.
pub(crate) enum List {
    /// Rules of its own, all of which must be true.
    Own(Vec<Rule>),
    /// A `ready` or `startup` list that defaults to the `live` one.
    SameAsLive,
}

/// A check's lists as the config gives them. `None` is a list that it does not have.
#[derive(Default)]
pub(crate) struct Lists {
    pub probes: PerProbe<Option<List>>,
    pub drain_when: Option<Vec<Rule>>,
    /// A rule that shows the answer to be a real one, and not an error. While it is not true,
    /// `drainWhen` stays as it was.
    pub drain_needs: Option<Rule>,
    pub idle_when: Option<Vec<Rule>>,
}

impl Lists {
    /// The tests of values in all the lists.
    fn value_tests(&self) -> impl Iterator<Item = &ValueTest> {
        let own = self.probes.present().filter_map(|(_, list)| match list {
            List::Own(rules) => Some(rules),
            List::SameAsLive => None,
        });
        own.chain(&self.drain_when).chain(&self.idle_when).flatten().flat_map(Rule::value_tests)
    }
}

/// Which of a check's lists is meant.
#[derive(Clone, Copy)]
pub(crate) enum ListName {
    Probe(Probe),
    DrainWhen,
    IdleWhen,
}

impl ListName {
    /// The list's key in a config.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Probe(probe) => probe.name(),
            Self::DrainWhen => "drainWhen",
            Self::IdleWhen => "idleWhen",
        }
    }
}

/// All of one check's rules, ready to judge answers.
pub struct RuleSet {
    lists: Lists,
    /// The JSONPaths of all the rules, so that one pass over a body serves them all.
    paths: PathMatcher,
    reads_body: bool,
    reads_headers: bool,
    has_json_path: bool,
    has_changed: bool,
}

/// The rule that keeps a list from passing.
struct FailedRule {
    /// Whether the rule is false, or in what way it is in doubt.
    truth: Truth,
    reason: Reason,
}

impl RuleSet {
    pub(crate) fn new(lists: Lists) -> Self {
        let mut paths = PathMatcher::default();
        let mut reads_body = false;
        let mut has_json_path = false;
        let mut reads_headers = false;
        let mut has_changed = false;
        for test in lists.value_tests() {
            reads_body |= test.reads_body();
            reads_headers |= matches!(test.subject, Subject::Header(_));
            has_changed |= test.changed.is_some();
            if let Subject::Json(path) = &test.subject {
                paths.add(path);
                has_json_path = true;
            }
        }
        Self { lists, paths, reads_body, reads_headers, has_json_path, has_changed }
    }

    pub(crate) fn has_list(&self, probe: Probe) -> bool {
        self.lists.probes[probe].is_some()
    }

    pub(crate) fn has_drain_when(&self) -> bool {
        self.lists.drain_when.is_some()
    }

    pub fn has_idle_when(&self) -> bool {
        self.lists.idle_when.is_some()
    }

    /// Whether any rule has `changed`, and so depends on earlier fetches.
    pub(crate) fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// Whether any rule looks at the body.
    pub(crate) fn reads_body(&self) -> bool {
        self.reads_body
    }

    /// Whether any rule looks at a header.
    pub(crate) fn reads_headers(&self) -> bool {
        self.reads_headers
    }

    /// The memory that judging a body of `size` bytes takes, on top of the body and its regexes.
    ///
    /// It is the larger of two needs: copies of the text, to decode or unescape it, and the index
    /// of its JSON. A body that has the worst case of both at once takes more.
    pub(crate) fn working_memory(&self, size: usize) -> usize {
        let copies = 3 * size;
        if self.has_json_path { copies.max(Document::largest_index(size)) } else { copies }
    }

    /// Returns each list's verdict on a check's first fetch.
    pub fn judge(&self, fetched: Result<&Observation, &FetchError>, now: SystemTime) -> Verdicts {
        self.judge_after(&LastValues::default(), fetched, now, |_| {})
    }

    /// Judges a fetch that follows those that saw `last_values`. It calls `on_liveness` with the
    /// `live` verdict before the other lists run, since a regex in those may run out of time.
    pub(crate) fn judge_after(
        &self,
        last_values: &LastValues,
        fetched: Result<&Observation, &FetchError>,
        now: SystemTime,
        on_liveness: impl FnOnce(&Verdict),
    ) -> Verdicts {
        self.judge_within(last_values, fetched, now, &WorkLimit::unlimited(), on_liveness)
    }

    /// Judges as [`Self::judge_after`] does, but gives up on each rule once `work` is spent.
    pub(crate) fn judge_within(
        &self,
        last_values: &LastValues,
        fetched: Result<&Observation, &FetchError>,
        now: SystemTime,
        work: &WorkLimit,
        on_liveness: impl FnOnce(&Verdict),
    ) -> Verdicts {
        let observation = match fetched {
            Ok(observation) => observation,
            Err(error) => return self.judge_failed_fetch(error, last_values),
        };
        let text = OnceCell::new();
        let evaluator = Evaluator::new(observation, &text, &self.paths, last_values, work, now);
        let fault = observation.fault.as_ref();
        let live = self.rules_of(Probe::Live).and_then(|rules| worst_rule(&evaluator, rules));
        let liveness = liveness_verdict(live.as_ref(), fault);
        on_liveness(&liveness);
        let judge_as_readiness =
            |rules| readiness_verdict(worst_rule(&evaluator, rules).as_ref(), fault);
        let lists = PerProbe::from_fn(|probe| {
            Some(match self.lists.probes[probe].as_ref()? {
                List::SameAsLive | List::Own(_) if self.is_liveness(probe) => liveness.clone(),
                List::SameAsLive => readiness_verdict(live.as_ref(), fault),
                List::Own(rules) => judge_as_readiness(rules),
            })
        });
        let draining = self.is_draining(&evaluator);
        let idle = self.lists.idle_when.as_deref().map(judge_as_readiness);
        Verdicts { lists, draining, idle, last_values: self.values_to_keep(&evaluator) }
    }

    /// Returns what each `changed` rule has now last seen. A list stops at its first failing rule,
    /// so this also reads the values of the rules that were not reached.
    fn values_to_keep(&self, evaluator: &Evaluator) -> LastValues {
        let mut kept = evaluator.last_values.clone();
        if !self.has_changed {
            return kept;
        }
        for test in self.lists.value_tests() {
            if let Some(number) = test.changed
                && let Ok(values) = evaluator.values(test, number)
                && !values.is_empty()
            {
                kept.set(number, values.digest);
            }
        }
        kept
    }

    /// Whether `drainWhen` passes. `None` if there is none, or if this answer does not show it.
    fn is_draining(&self, evaluator: &Evaluator) -> Option<bool> {
        let rules = self.lists.drain_when.as_ref()?;
        let truth_of = |rule| evaluator.judge(rule).truth;
        if self.lists.drain_needs.as_ref().is_some_and(|rule| truth_of(rule) != Truth::True) {
            return None;
        }
        match Truth::all(rules.iter().map(truth_of)) {
            Truth::True => Some(true),
            Truth::False | Truth::Unknown => Some(false),
            Truth::Unreadable | Truth::CannotTell => None,
        }
    }

    /// Whether `probe` may restart the app by the `live` list, and so passes on doubt.
    pub(crate) fn is_liveness(&self, probe: Probe) -> bool {
        match probe {
            Probe::Ready => false,
            Probe::Live => true,
            Probe::Startup => matches!(self.lists.probes[probe], Some(List::SameAsLive)),
        }
    }

    /// Turns a failed liveness verdict into an inconclusive one, for an answer that says nothing
    /// about the app.
    pub(crate) fn excuse_liveness(&self, verdicts: &mut Verdicts) {
        for probe in Probe::ALL.into_iter().filter(|probe| self.is_liveness(*probe)) {
            if let Some(Verdict::Fail(reason)) = &verdicts.lists[probe] {
                verdicts.lists[probe] = Some(Verdict::Inconclusive(reason.clone()));
            }
        }
    }

    /// Returns the result of every rule on a first fetch, with the value that decided it.
    pub(crate) fn explain(
        &self,
        observation: &Observation,
        now: SystemTime,
    ) -> Vec<(ListName, Vec<Explanation>)> {
        let text = OnceCell::new();
        let work = WorkLimit::unlimited();
        let nothing_yet = LastValues::default();
        let evaluator = Evaluator::new(observation, &text, &self.paths, &nothing_yet, &work, now);
        let lists = Probe::ALL
            .map(|probe| (ListName::Probe(probe), self.rules_of(probe)))
            .into_iter()
            .chain([
                (ListName::DrainWhen, self.lists.drain_when.as_deref()),
                (ListName::IdleWhen, self.lists.idle_when.as_deref()),
            ]);
        let explain = |rules: &[Rule]| rules.iter().map(|rule| evaluator.explain(rule)).collect();
        lists.filter_map(|(name, rules)| Some((name, explain(rules?)))).collect()
    }

    /// The verdicts when there is no answer to run the rules on.
    fn judge_failed_fetch(&self, error: &FetchError, last_values: &LastValues) -> Verdicts {
        let verdict = |probe| {
            if self.is_liveness(probe) {
                liveness_verdict(None, Some(error))
            } else {
                readiness_verdict(None, Some(error))
            }
        };
        // An app that has closed its port has no work left.
        let idle =
            || readiness_verdict(None, Some(error).filter(|it| it.kind != FetchErrorKind::Refused));
        Verdicts {
            lists: PerProbe::from_fn(|probe| self.has_list(probe).then(|| verdict(probe))),
            draining: None,
            idle: self.has_idle_when().then(idle),
            last_values: last_values.clone(),
        }
    }

    /// The rules that decide `probe`, which may be those of `live`.
    fn rules_of(&self, probe: Probe) -> Option<&[Rule]> {
        match self.lists.probes[probe].as_ref()? {
            List::Own(rules) => Some(rules),
            List::SameAsLive => self.rules_of(Probe::Live),
        }
    }
}

/// Returns the rule that keeps a list from passing, or `None` if all are true. After a rule that
/// probeshim cannot judge, it looks on for one that fails, since only that may restart the app.
fn worst_rule(evaluator: &Evaluator, rules: &[Rule]) -> Option<FailedRule> {
    let is_partial = evaluator.observation.fault.is_some();
    let mut worst: Option<FailedRule> = None;
    for rule in rules {
        let finding = evaluator.judge(rule);
        if finding.truth < worst.as_ref().map_or(Truth::True, |worst| worst.truth) {
            let reason = evaluator.reason(rule, &finding);
            worst = Some(FailedRule { truth: finding.truth, reason });
        }
        if finding.truth == Truth::False || (finding.truth.is_unknown() && !is_partial) {
            break;
        }
    }
    worst
}

/// The verdict of a list that fails on any doubt, as readiness does. `fault` is what went wrong
/// with the fetch, if anything did.
fn readiness_verdict(failed: Option<&FailedRule>, fault: Option<&FetchError>) -> Verdict {
    match (failed, fault) {
        (_, Some(error)) if error.kind == FetchErrorKind::Declined => {
            Verdict::Fail(Reason::of_failed_fetch(error))
        }
        (Some(FailedRule { truth: Truth::False, reason }), _) => Verdict::Fail(reason.clone()),
        (_, Some(fault)) => Verdict::Fail(Reason::of_failed_fetch(fault)),
        (Some(failed), None) => Verdict::Fail(failed.reason.clone()),
        (None, None) => Verdict::Pass,
    }
}

/// The verdict for liveness, which fails only on evidence about the app.
fn liveness_verdict(failed: Option<&FailedRule>, fault: Option<&FetchError>) -> Verdict {
    let evidence = fault.map(|fault| fault.kind.evidence());
    if matches!(evidence, Some(Evidence::Alive)) {
        return Verdict::Pass;
    }
    let truth = failed.map(|failed| failed.truth);
    let is_in_doubt = match evidence {
        // A false rule is evidence, even in an answer that arrived only in part.
        Some(evidence) => matches!(evidence, Evidence::CannotTell) && truth != Some(Truth::False),
        None => truth == Some(Truth::CannotTell),
    };
    match readiness_verdict(failed, fault) {
        Verdict::Fail(reason) if is_in_doubt => Verdict::Inconclusive(reason),
        verdict => verdict,
    }
}
