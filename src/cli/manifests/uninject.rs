//! `probeshim uninject`: reads wired manifests on stdin, and prints them without the sidecar.

use super::read;
use crate::cli::{VerbResult, output};
use crate::wiring;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Restore only this workload; may be repeated
    #[arg(long, value_name = "[[NAMESPACE/]KIND/]NAME")]
    workload: Vec<String>,
}

pub(crate) fn run(args: &Args) -> VerbResult {
    let input = read::stdin()?;
    let mut documents = read::parse(&input)?;
    let plan = wiring::plan_removal(&documents.objects(), &args.workload)?;
    documents.apply(plan.changes);
    plan.warnings.iter().for_each(|warning| output::warning(warning));
    output::data(documents.write().as_bytes())
}
