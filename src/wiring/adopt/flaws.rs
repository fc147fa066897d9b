//! Finds what an exec probe's command does wrong, as far as it can be followed. `lint` reports it.

use super::container::ProbedContainer;
use super::deciding_command::{self, UNKNOWN};
use super::kubelet;
use super::simulation::{Fact, Path, Simulation};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{Container, ProbeSpec};
use crate::wiring::objects::workload::Workload;

/// A way in which a probe can pass although the app is broken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ProbeFlaw {
    /// It can pass on a 500, on a database's error, or when nothing answers.
    PassesOnErrors,
    /// It runs `find` to test a file's age, and does not read the answer.
    IgnoresWhatItFinds,
    /// It looks for a process before it has asked the app anything.
    OnlyLooksForAProcess,
}

/// The flaw of one of `container`'s probes, if it runs a command and has one.
pub(crate) fn flaw_of<'a>(
    workload: Workload<'a>,
    catalog: &'a Catalog<'a>,
    container: Container<'a>,
    probe: ProbeSpec,
) -> Option<ProbeFlaw> {
    probe.exec()?;
    if let Some(flaw) = flaw_of_program(&deciding_command::words_of(&probe.command())) {
        return Some(flaw);
    }
    let container = ProbedContainer { spec: container, workload, catalog };
    let mut simulation = Simulation::new(container, kubelet::timeout_of(probe));
    match kubelet::paths(probe, &mut simulation) {
        Ok(paths) => passes_on_errors(&simulation, &paths).then_some(ProbeFlaw::PassesOnErrors),
        Err(_) => (simulation.looks_for_a_process && simulation.targets.is_empty())
            .then_some(ProbeFlaw::OnlyLooksForAProcess),
    }
}

/// The name of the program whose exit status is a probe's verdict. The name is empty if several
/// programs decide the verdict.
pub(crate) fn deciding_program(probe: ProbeSpec) -> String {
    deciding_command::words_of(&probe.command()).into_iter().next().unwrap_or_default()
}

/// The flaw that a program has by its flags alone, whatever it is pointed at.
fn flaw_of_program(words: &[String]) -> Option<ProbeFlaw> {
    let (program, arguments) = words.split_first()?;
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
    let may_make_curl_fail = |word: &String| {
        let is_short_flags = word.starts_with('-') && !word.starts_with("--");
        word.starts_with("--fail") || word == UNKNOWN || (is_short_flags && word.contains('f'))
    };
    match program.as_str() {
        "redis-cli" | "valkey-cli" | "keydb-cli" if !has(&["-e", "--cluster"]) => {
            Some(ProbeFlaw::PassesOnErrors)
        }
        "curl" if !arguments.iter().any(may_make_curl_fail) && !has(&["-K", "--config"]) => {
            Some(ProbeFlaw::PassesOnErrors)
        }
        "find" if has(&["-mmin", "-cmin", "-amin", "-mtime", "-newermt"]) && !has(&["-exec"]) => {
            Some(ProbeFlaw::IgnoresWhatItFinds)
        }
        _ => None,
    }
}

/// Whether the command always passes when its one target is silent, or always when that errs.
fn passes_on_errors(simulation: &Simulation, paths: &[Path]) -> bool {
    // A script with several targets may fall back from one to another.
    let [target] = &simulation.targets[..] else {
        return false;
    };
    let is_http = matches!(target.strict, Ok(("http", _)));
    let fits_an_error = |(index, holds): (&usize, &bool)| match &simulation.facts[*index].1 {
        Fact::Answers => true,
        Fact::Accepts => !holds,
        Fact::StatusIn(codes) => codes.contains(&500) == *holds,
        Fact::Holds(_) => false,
    };
    let is_on_error = |path: &&Path| {
        path.facts.iter().all(fits_an_error) && (is_http || path.facts.values().any(|holds| !holds))
    };
    let (silent, answered): (Vec<_>, Vec<_>) = paths.iter().filter(is_on_error).partition(|path| {
        path.facts
            .iter()
            .any(|(index, holds)| !holds && simulation.facts[*index].1 == Fact::Answers)
    });
    // A script that passes on only some errors is taken to do so on purpose.
    [silent, answered].iter().any(|paths| !paths.is_empty() && paths.iter().all(|path| path.passes))
}
