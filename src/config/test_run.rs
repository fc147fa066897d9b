//! Runs the `tests` of a config's checks.

use std::sync::Arc;
use std::time::SystemTime;

use super::check::Check;
use super::root::Config;
use super::test_case::{Expectation, TestCase};
use crate::rules::observation::Observation;
use crate::rules::verdict::{Probe, Verdict, Verdicts};
use crate::source::Form;
use crate::support::failure::FetchErrorKind;
use crate::yaml::Problem;

impl Config {
    /// Runs every check's `tests`, and returns the expectations that are not met.
    pub fn failing_tests(&self) -> Vec<Problem> {
        let of_check = |check: &Arc<Check>| -> Vec<Problem> {
            check.tests.iter().flat_map(|test| test.run(check)).collect()
        };
        self.checks.iter().flat_map(of_check).collect()
    }
}

impl TestCase {
    /// Returns the expectations that do not hold.
    fn run(&self, check: &Check) -> Vec<Problem> {
        let (now, source) = (SystemTime::now(), &check.source);
        let given = Observation {
            status: Some(self.status),
            headers: self.headers.clone(),
            body: self.body.clone(),
            modified: now.checked_sub(self.age).filter(|_| source.form == Form::File),
            ..Observation::default()
        };
        let too_large = FetchErrorKind::TooLarge.because("over maxBody");
        let fetched =
            match given.size() > check.max_body && source.holds_answers(check.rules.reads_body()) {
                true if source.form.has_status() => Ok(given.head(too_large)),
                true => Err(too_large),
                false => source.accept(given),
            };
        let verdicts = self.rules.as_ref().unwrap_or(&check.rules).judge(fetched.as_ref(), now);
        self.expectations.iter().filter_map(|expected| expected.problem_in(&verdicts)).collect()
    }
}

impl Expectation {
    fn problem_in(&self, verdicts: &Verdicts) -> Option<Problem> {
        let (got, list) = match Probe::named(&self.key) {
            Some(probe) => (verdicts.passes(probe), Some(&verdicts.lists[probe])),
            None if self.key == "idle" => {
                (verdicts.idle.as_ref().is_none_or(Verdict::passes), Some(&verdicts.idle))
            }
            None => (verdicts.draining == Some(true), None),
        };
        if got == self.passes {
            return None;
        }
        let why = match list {
            Some(Some(Verdict::Fail(reason) | Verdict::Inconclusive(reason))) => {
                format!(" ({reason})")
            }
            Some(_) if !got => " (drainWhen passes)".into(),
            Some(None) => " (the check has no such list)".into(),
            _ => String::new(),
        };
        let (test, wanted) = (&self.place.message, self.passes);
        let message = format!("{test} failed: expected {wanted}, got {got}{why}");
        Some(Problem { message, ..self.place.clone() })
    }
}
