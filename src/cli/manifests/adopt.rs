//! `probeshim adopt`, which prints the config that one workload's probes translate to.

use super::read;
use crate::cli::{Error, VerbResult, output};
use crate::rules::verdict::Probe;
use crate::wiring::{self, Adoption, Fate, Options};

const LAXER_LIVENESS: &str =
    "liveness now passes on a database's error, or when the sidecar cannot tell";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The workload, if the input has several
    #[arg(long, value_name = "[[NAMESPACE/]KIND/]NAME")]
    workload: Option<String>,
    /// Translate only this container's probes
    #[arg(long, value_name = "NAME")]
    container: Option<String>,
}

/// Reads manifests from stdin, and prints the config. It fails if no probe translates.
pub(crate) fn run(args: &Args) -> VerbResult {
    let input = read::stdin()?;
    let documents = read::parse(&input)?;
    let options = Options {
        workloads: args.workload.iter().cloned().collect(),
        container: args.container.clone(),
        ..Options::default()
    };
    let adoption = wiring::adoption(&documents.objects(), &options)?;
    report(std::slice::from_ref(&adoption));
    match &adoption.config {
        Some(config) => output::data(config.as_bytes()),
        None => Err(Error::Failed(format!("no probe of {} translates", adoption.workload))),
    }
}

/// Prints adoption's notes on stderr, and then a table of what became of each probe.
pub fn report(adoptions: &[Adoption]) {
    let mut rows = vec![["WORKLOAD", "CONTAINER", "PROBE", "RESULT"].map(String::from).into()];
    for Adoption { workload, probes, moved, notes, .. } in adoptions {
        let moves_liveness = moved.includes(Probe::Live)
            && probes.iter().any(|fate| fate.probe == Probe::Live && fate.checks.is_ok());
        for note in notes.iter().map(String::as_str).chain(moves_liveness.then_some(LAXER_LIVENESS))
        {
            output::note(format_args!("note: {workload}: {note}"));
        }
        for Fate { container, probe, checks } in probes {
            let left = output::paint(output::DOUBTFUL, "left as it is");
            let result = match checks {
                Ok(names) if moved.includes(*probe) => {
                    format!("{} as {}", output::paint(output::GOOD, "adopted"), names.join(", "))
                }
                Ok(names) => format!("{left}, and watched as {}", names.join(", ")),
                Err(why) => format!("{left}: {why}"),
            };
            rows.push(vec![
                workload.clone(),
                container.clone(),
                wiring::probe_field(*probe).into(),
                result,
            ]);
        }
        if probes.is_empty() {
            rows.push(vec![workload.clone(), "-".into(), "-".into(), "it has no probe".into()]);
        }
    }
    if !adoptions.is_empty() {
        output::note(output::table_lines(&rows).join("\n"));
    }
    let has_watched_probe = |adoption: &Adoption| {
        adoption.probes.iter().any(|it| it.checks.is_ok() && !adoption.moved.includes(it.probe))
    };
    if adoptions.iter().any(has_watched_probe) {
        output::note(
            "note: a watched probe calls the sidecar once --probes or the annotation probeshim/probes includes it",
        );
    }
}
