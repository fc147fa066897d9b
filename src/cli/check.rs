//! `probeshim check`: fetches each check once, and prints its answer and the result of every rule.

use std::time::SystemTime;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use http::header::SET_COOKIE;

use super::check_flags::CheckFlags;
use super::config_args::ConfigFile;
use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, STRONG, paint};
use super::{Error, VerbResult};
use crate::config::{Check, Config};
use crate::rules::observation::Observation;
use crate::rules::truth::Truth;
use crate::rules::verdict::{Probe, Reason, Verdict};
use crate::rules::{Explanation, ListName};
use crate::sidecar::check::inspect::{Inspection, inspect_all};
use crate::source::Form;
use crate::support::text;

/// The most headers, and the most lines of a body, that are printed.
const SHOWN_LINES: usize = 20;
const SHOWN_CHARACTERS: usize = 2000;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// The probe whose rules decide the exit status
    #[arg(long, default_value = "ready", value_parser = PossibleValuesParser::new(Probe::ALL.map(Probe::name))
        .try_map(|name| Probe::named(&name).ok_or("no such probe")))]
    pub probe: Probe,
    #[command(flatten)]
    check: CheckFlags,
}

impl Args {
    /// Loads the config from the flags or from `file`.
    pub(crate) fn config(&self, file: &ConfigFile) -> Result<Config, Error> {
        let config = file.read_or(&self.check)?.load()?;
        if config.checks.is_empty() {
            return Err(Error::Usage(
                "the config has no checks, so there is nothing to fetch".into(),
            ));
        }
        Ok(config)
    }

    /// Refuses a config in which the probe would test nothing.
    pub(crate) fn require_list(&self, config: &Config) -> Result<(), Error> {
        // A later release may take a recipe's `live` list away, and a script must not break then.
        let had_one = config.checks.iter().any(|check| check.inherits_live);
        if config.has_list(self.probe) || had_one {
            Ok(())
        } else {
            Err(Error::Usage(format!(
                "no check has a {} list; add one, or choose another --probe",
                self.probe.name()
            )))
        }
    }

    /// Whether `check` has anything to say about the chosen probe.
    pub(crate) fn fetches(&self, check: &Check) -> bool {
        check.has_list(self.probe) || check.takes_part_in(self.probe)
    }
}

/// Prints each check, and succeeds if the chosen probe passes.
pub(crate) async fn run(args: Args, file: &ConfigFile) -> VerbResult {
    let mut passes = true;
    let mut is_draining = false;
    let config = args.config(file)?;
    // An `idleWhen` decides no probe, but this is the only way to try one before a shutdown.
    let is_shown = |check: &Check| {
        args.fetches(check) || (args.probe == Probe::Ready && check.rules.has_idle_when())
    };
    let checks = config.checks.iter().filter(|check| is_shown(check)).cloned();
    let shared = config.shared();
    for (check, inspection, seen) in inspect_all(checks, &shared).await {
        let note = if check.optional { " (optional)" } else { "" };
        output::line(format_args!("{}{note}  {}", paint(STRONG, &check.name), check.source));
        let took = format!("{:.1}ms", inspection.took.as_secs_f64() * 1000.0);
        if let Ok(observation) = &seen {
            print_answer(&check, observation, &took);
        }
        let fault = match &seen {
            Ok(observation) => observation.fault.as_ref(),
            Err(error) => Some(error),
        };
        if let Some(error) = fault {
            let reason = Reason::of_failed_fetch(error);
            output::line(format_args!("  {} (after {took})", paint(BAD, reason)));
        }
        if let Ok(observation) = &seen {
            print_lists(&check, &inspection, observation);
        }
        output::line("");
        passes &= check.optional || inspection.verdicts.passes(args.probe);
        is_draining |= args.probe == Probe::Ready
            && check.may_drain()
            && inspection.verdicts.draining == Some(true);
    }
    args.require_list(&config)?;
    let note = if is_draining { " (draining)" } else { "" };
    output::line(format_args!("{}: {}{note}", args.probe.name(), output::verdict(passes)));
    Ok(passes)
}

/// Prints a summary of the answer, its headers and the start of its body, with secrets hidden.
fn print_answer(check: &Check, observation: &Observation, took: &str) {
    let (secrets, size) = (&observation.secrets, text::size(observation.size()));
    let summary = match (check.source.form, observation.status) {
        (_, Some(status)) if observation.body.is_none() => text::status(status),
        (_, Some(status)) => format!("{}, {size}", text::status(status)),
        (Form::Nothing, _) => "SERVING".into(),
        (Form::File, _) if observation.body.is_none() => "no such file".into(),
        (Form::File, _) if !check.rules.reads_body() => "a file, not read".into(),
        (Form::File, _) => size,
        _ => format!("connected, {size}"),
    };
    output::line(format_args!("  answer: {summary}, in {took}"));
    for (name, value) in observation.headers.iter().take(SHOWN_LINES) {
        let value = if name == SET_COOKIE {
            "***".into()
        } else {
            String::from_utf8_lossy(value.as_bytes())
        };
        output::line(format_args!(
            "    {}",
            paint(FAINT, secrets.show(&format!("{name}: {value}"), 200))
        ));
    }
    // Hidden before it is split, because a secret may span lines.
    let decoded = observation.text();
    let body = decoded.as_ref().map_or("", |decoded| decoded.text.trim_end());
    let body = secrets.hide(body, SHOWN_CHARACTERS);
    let mut lines = body.lines();
    for line in lines.by_ref().take(SHOWN_LINES) {
        output::line(format_args!(
            "    {} {}",
            paint(FAINT, "│"),
            text::one_line(line, usize::MAX)
        ));
    }
    if lines.next().is_some() {
        output::line(format_args!("    {}", paint(FAINT, "│ …")));
    }
}

/// Prints each list's verdict, and its rules under it.
fn print_lists(check: &Check, inspection: &Inspection, observation: &Observation) {
    for (list, rules) in check.rules.explain(observation, SystemTime::now()) {
        let verdicts = &inspection.verdicts;
        let verdict = match list {
            ListName::Probe(probe) => verdict_word(verdicts.lists[probe].as_ref()),
            ListName::IdleWhen => verdict_word(verdicts.idle.as_ref()),
            ListName::DrainWhen => match verdicts.draining {
                Some(true) => paint(DOUBTFUL.bold(), "draining"),
                Some(false) => "not draining".into(),
                None => "unknown, so it neither starts nor ends a drain".into(),
            },
        };
        output::line(format_args!("  {}: {verdict}", list.key()));
        print_rules(&rules, 4);
    }
}

/// A list's verdict as one coloured word. A list that does not exist passes.
fn verdict_word(verdict: Option<&Verdict>) -> String {
    match verdict {
        Some(Verdict::Inconclusive(_)) => paint(DOUBTFUL.bold(), "inconclusive"),
        _ => output::verdict(verdict.is_none_or(Verdict::passes)),
    }
}

/// Prints each rule's result and what it saw, with its parts indented under it.
fn print_rules(rules: &[Explanation], indent: usize) {
    for rule in rules {
        let style = match rule.truth {
            Truth::True => GOOD,
            Truth::False => BAD,
            Truth::Unknown | Truth::Unreadable | Truth::CannotTell => DOUBTFUL,
        };
        let seen = if rule.seen.is_empty() {
            String::new()
        } else {
            format!("  {} {}", paint(FAINT, "saw"), rule.seen)
        };
        output::line(format_args!(
            "{:indent$}{} {}{seen}",
            "",
            paint(style, format_args!("{:7}", rule.truth.name())),
            rule.label
        ));
        print_rules(&rule.parts, indent + 2);
    }
}
