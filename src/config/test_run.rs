//! Runs the `tests` of a config's checks, within a limit on their work.

use std::time::SystemTime;

use super::check::Check;
use super::root::Config;
use super::test_case::{Answer, Expectation, Outcome, TestCase};
use crate::rules::LastValues;
use crate::rules::observation::Observation;
use crate::rules::verdict::{Verdict, Verdicts};
use crate::rules::work::WorkLimit;
use crate::source::Form;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::yaml::Problem;

/// The steps that all of a config's tests may take together. At worst that is about a second.
const MAX_STEPS: usize = 50_000_000;
const TOO_MUCH_WORK: &str = "and those after it were not run: the config's tests may take over 50 million steps; use shorter bodies, fewer tests or smaller regexes";

impl Config {
    /// Runs every check's `tests`, and returns the expectations that are not met.
    ///
    /// If the tests take too much work, the last problem says so. That is no error of loading,
    /// because a sidecar that refused to start would take the app with it.
    pub fn failing_tests(&self) -> Vec<Problem> {
        let work = WorkLimit::of(MAX_STEPS);
        let mut problems = Vec::new();
        for check in &self.checks {
            for test in &check.tests {
                let Some(verdicts) = test.run(check, &work) else {
                    let message = format!("{} {TOO_MUCH_WORK}", test.place.message);
                    problems.push(Problem { message, ..test.place.clone() });
                    return problems;
                };
                let expectations = test.expectations.iter();
                problems.extend(expectations.filter_map(|expected| expected.problem_in(&verdicts)));
            }
        }
        problems
    }
}

impl TestCase {
    /// Returns the verdicts that `check` gives this test's answer, or `None` if `work` runs out.
    fn run(&self, check: &Check, work: &WorkLimit) -> Option<Verdicts> {
        let rules = self.rules.as_ref().unwrap_or(&check.rules);
        let judge = |answer: &Answer, last_values: &LastValues| {
            let size = answer.body.as_ref().map_or(0, Vec::len);
            work.spend(size.saturating_mul(1 + check.source_weight.steps_per_byte)).ok()?;
            let now = SystemTime::now();
            let fetched = answer.as_fetched(check, now);
            Some(rules.judge_within(last_values, fetched.as_ref(), now, work, |_| {}))
        };
        let mut last_values = LastValues::default();
        if let Some(earlier) = &self.earlier {
            last_values = judge(earlier, &last_values)?.last_values;
        }
        judge(&self.given, &last_values).filter(|_| !work.is_exceeded())
    }
}

impl Answer {
    /// What a fetch by `check` would make of this answer.
    fn as_fetched(&self, check: &Check, now: SystemTime) -> Fetched<Observation> {
        let source = &check.source;
        let given = Observation {
            status: Some(self.status),
            headers: self.headers.clone(),
            body: self.body.clone(),
            modified: now.checked_sub(self.age).filter(|_| source.form == Form::File),
            ..Observation::default()
        };
        if given.size() <= check.max_body || !source.holds_answers(check.rules.reads_body()) {
            return source.accept(given);
        }
        let too_large = FetchErrorKind::TooLarge.because("over maxBody");
        if source.form.has_status() { Ok(given.head(too_large)) } else { Err(too_large) }
    }
}

impl Expectation {
    /// Says how `verdicts` differ from this expectation, if they do.
    fn problem_in(&self, verdicts: &Verdicts) -> Option<Problem> {
        let got = match self.outcome {
            Outcome::Probe(probe) => verdicts.passes(probe),
            Outcome::Idle => verdicts.idle.as_ref().is_none_or(Verdict::passes),
            Outcome::Draining => verdicts.draining == Some(true),
        };
        if got == self.passes {
            return None;
        }
        let why = match self.outcome {
            Outcome::Probe(probe) => why(verdicts.lists[probe].as_ref(), got),
            Outcome::Idle => why(verdicts.idle.as_ref(), got),
            Outcome::Draining => String::new(),
        };
        let test = &self.place.message;
        let message = format!("{test} failed: expected {}, got {got}{why}", self.passes);
        Some(Problem { message, ..self.place.clone() })
    }
}

/// Says in brackets why a list with this `verdict` `passes` or not. Empty if it simply passes.
fn why(verdict: Option<&Verdict>, passes: bool) -> String {
    match verdict {
        Some(Verdict::Fail(reason) | Verdict::Inconclusive(reason)) => format!(" ({reason})"),
        Some(Verdict::Pass) | None if !passes => " (drainWhen passes)".into(),
        Some(Verdict::Pass) => String::new(),
        None => " (the check has no such list)".into(),
    }
}
