//! `probeshim wait`: fetches the checks again and again, until a probe passes or the time is up.

use std::time::{Duration, Instant};

use super::config_args::ConfigFile;
use super::output::{self, FAINT, paint};
use super::{Error, VerbResult, check};
use crate::rules::verdict::Verdict;
use crate::sidecar::check::inspect::inspect_all;
use crate::support::text;
use crate::yaml::field::parse_duration;

/// The pause between two rounds of fetches.
const PAUSE: Duration = Duration::from_millis(500);
/// The pause if a check is costly, or calls a server that others share.
const LONG_PAUSE: Duration = Duration::from_secs(3);
/// An unchanged reason is repeated this often, to show that the wait goes on.
const REMINDER: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Give up after this long. With 0s, the checks run once
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    check: check::Args,
}

/// Waits for the probe to pass, and says on stderr what it is waiting for.
pub(crate) async fn run(args: Args, file: &ConfigFile) -> VerbResult {
    if args.timeout.is_zero() {
        return check::run(args.check, file).await;
    }
    let config = args.check.config(file)?;
    args.check.require_list(&config)?;
    let shared = config.shared();
    let probe = args.check.probe;
    let mut checks = config.checks;
    checks.retain(|check| args.check.fetches(check) && !check.optional);
    let are_cheap =
        checks.iter().all(|check| check.interval.is_zero() && check.source.is_inside_pod());
    let started = Instant::now();
    let mut last_reason = "no answer yet".to_owned();
    let mut last_printed = started;
    let until_all_pass = async {
        loop {
            let results = inspect_all(checks.iter().cloned(), &shared).await;
            let Some((check, inspection, _)) =
                results.iter().find(|(_, inspection, _)| !inspection.verdicts.passes(probe))
            else {
                return;
            };
            let reason = inspection.verdicts.lists[probe].as_ref().and_then(Verdict::reason);
            let why = format!(
                "{}: {}",
                check.name,
                reason.map_or("drainWhen passes".into(), ToString::to_string)
            );
            if why != last_reason || last_printed.elapsed() >= REMINDER {
                output::note(format_args!(
                    "{} waiting for {why}",
                    paint(FAINT, format_args!("{:>4}s", started.elapsed().as_secs()))
                ));
                last_reason = why;
                last_printed = Instant::now();
            }
            // The answers give their memory back before the pause.
            drop(results);
            tokio::time::sleep(if are_cheap { PAUSE } else { LONG_PAUSE }).await;
        }
    };
    if tokio::time::timeout(args.timeout, until_all_pass).await.is_err() {
        return Err(Error::Failed(format!(
            "timed out after {}; {}",
            text::duration(args.timeout),
            last_reason
        )));
    }
    output::line(format_args!(
        "{}: {} after {}",
        probe.name(),
        output::verdict(true),
        text::duration(started.elapsed())
    ));
    Ok(true)
}
