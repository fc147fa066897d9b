//! `kubectl probeshim precheck`, which checks the injector, and says what its opt-in label would
//! do to each workload. Its only writes are dry runs.

mod certificate;
mod changes;
mod installation;
mod inventory;
mod quota;
mod report;
mod trial;
mod workload;

use anyhow::{Result, anyhow, ensure};
use futures_util::{StreamExt, stream};
use probeshim::api::terminal::output;

use super::cluster::Cluster;
use super::fleet::admission::Admission;
use super::printable::counted;
use crate::describe;
use inventory::Inventory;
use report::Report;
use trial::Trials;
use workload::Assessor;

/// How many workloads are tried on the API server at a time.
const TRIED_AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// Check the workloads of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print JSON instead of text
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

pub async fn run(cluster: &Cluster, args: &Args) -> Result<()> {
    let namespace = (!args.all_namespaces).then_some(&*cluster.namespace);
    let (mut admission, inventory) =
        tokio::join!(Admission::read(cluster, namespace), Inventory::read(cluster, namespace));
    if let Err(error) = &admission.namespaces {
        return Err(anyhow!(describe(error)).context("cannot read the namespace"));
    }
    let inventory = inventory?;
    admission.assume_labelled();
    let mut installation = installation::check(cluster, &admission).await;

    let trials = Trials::new(cluster);
    let assessor = Assessor { admission: &admission, inventory: &inventory, trials: &trials };
    let assessments = inventory.workloads().map(|workload| assessor.assess(workload));
    let mut assessments: Vec<_> =
        stream::iter(assessments).buffer_unordered(TRIED_AT_ONCE).collect().await;
    let namespaces = quota::check(&mut assessments, &admission, &inventory);
    installation.extend(inventory.gaps.iter().cloned().chain(trials.take_gaps()));

    let workloads = assessments.into_iter().map(|assessment| assessment.report).collect();
    let report = Report::new(installation, namespaces, workloads);
    match args.output {
        Some(_) => output::line(serde_json::to_string_pretty(&report)?),
        None => report.print(args.all_namespaces),
    }
    ensure!(report.summary.breaks == 0, "{} would break", counted(report.summary.breaks, "thing"));
    Ok(())
}
