//! `probeshim adopt`, which prints the config that one workload's probes translate to.

use super::read;
use crate::cli::{Error, VerbResult, output};
use crate::wiring::{self, Adoption, Fate, Options};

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
    for Adoption { workload, probes, notes, .. } in adoptions {
        notes.iter().for_each(|note| output::note(format_args!("note: {workload}: {note}")));
        for Fate { container, probe, checks } in probes {
            let result = match checks {
                Ok(names) => {
                    format!("{} as {}", output::paint(output::GOOD, "adopted"), names.join(", "))
                }
                Err(why) => format!("{}: {why}", output::paint(output::DOUBTFUL, "left as it is")),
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
}
