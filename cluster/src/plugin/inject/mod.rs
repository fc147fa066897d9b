//! `kubectl probeshim inject`, which wires a live workload.
//!
//! A balancer's check changes for all pods at once, so it is changed only when each has the
//! sidecar.

mod request;
mod rollout;
mod steps;
mod surroundings;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use probeshim::api::config::ConfigFile;
use probeshim::api::terminal::output;
use probeshim::api::wiring::{Options, WiringFlags, print_adoptions};

use super::cluster::{Cluster, Kind, parse_timeout};
use crate::{api_code, usage};
use request::{Request, WORKLOADS};
use steps::{Stage, Step, Steps};

/// How often a plan is made anew when an object changes under it.
const MAX_TRIES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// A Deployment, StatefulSet, DaemonSet or CronJob
    #[arg(value_name = "KIND/NAME")]
    workload: String,
    /// Print the changes, as the API server would make them, and make none
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for the rollout; 0 is for ever
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = parse_timeout)]
    timeout: Duration,
    /// The config file [default: the workload's own config, or else its probes]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    wiring: WiringFlags,
}

/// The kind that a word names, in any of kubectl's spellings, such as `deploy` or
/// `deployments.apps`.
pub fn workload_kind(word: &str) -> Result<Kind<'static>> {
    let word = word.split('.').next().unwrap_or_default().to_lowercase();
    let is_meant = |((_, kind), short): &(Kind, &str)| {
        word == *short || kind.eq_ignore_ascii_case(word.strip_suffix('s').unwrap_or(&word))
    };
    WORKLOADS.into_iter().find(is_meant).map(|(kind, _)| kind).ok_or_else(|| {
        usage("expected a Deployment, StatefulSet, DaemonSet or CronJob, as in deployment/web; wire other kinds with the injector")
    })
}

/// Wires the workload, waits for its rollout, and then changes the balancer's check.
pub async fn run(cluster: &Cluster, args: &Args) -> Result<()> {
    let (word, name) = args.workload.split_once('/').unwrap_or_default();
    let kind = workload_kind(word)?;
    let options = Options {
        workloads: vec![format!("{}/{name}", kind.1)],
        namespace: Some(cluster.namespace.clone()),
        waits_for_rollout: true,
        ..args.wiring.options()
    };
    let config = args.wiring.config(&ConfigFile(args.config.clone()))?;
    let request = Request { cluster, kind, name, config, options };

    let steps = retry_on_conflict(async || {
        let steps = Steps::plan(&request).await?;
        if !args.dry_run {
            // A missing image is no mere warning here. A StatefulSet's pod stops before its
            // successor finds that it cannot pull the image.
            if steps.lacks_image {
                return Err(usage("no image is published, so name the sidecar's with --image"));
            }
            write(cluster, steps.of(Stage::Before).chain(steps.of(Stage::Workload))).await?;
        }
        Ok(steps)
    })
    .await?;
    steps.warnings.iter().for_each(|warning| output::warning(warning));
    print_adoptions(&steps.adoptions);
    if args.dry_run {
        steps.print();
        return Ok(());
    }

    let changes_balancer = steps.of(Stage::After).next().is_some();
    let unfinished = if changes_balancer {
        "the balancer's check is as it was; run this again once the rollout is over"
    } else {
        "the workload is wired, but its rollout is not over"
    };
    rollout::wait(&request, &steps.workload, args.timeout).await.context(unfinished)?;
    if changes_balancer {
        retry_on_conflict(async || change_balancer(&request).await).await?;
    }
    output::line(format_args!("{}/{name} is wired", kind.1));
    Ok(())
}

/// Writes the changes that had to wait for the rollout. It plans anew, because the objects may have
/// changed meanwhile.
async fn change_balancer(request: &Request<'_>) -> Result<()> {
    let steps = Steps::plan(request).await?;
    ensure!(
        steps.of(Stage::Workload).next().is_none(),
        "the workload's wiring was changed meanwhile, so the balancer's check is as it was"
    );
    write(request.cluster, steps.of(Stage::After)).await
}

/// Writes each step's object to the API server, and prints what it did.
async fn write(cluster: &Cluster, steps: impl Iterator<Item = &Step>) -> Result<()> {
    for step in steps {
        cluster.write(&step.new, false).await.with_context(|| format!("cannot write {step}"))?;
        let done = if step.old.is_null() { "created" } else { "changed" };
        output::line(format_args!("{step} {done}"));
    }
    Ok(())
}

/// Calls `attempt` again if it fails because someone else changed an object.
async fn retry_on_conflict<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_TRIES {
        match attempt().await {
            Err(error) if api_code(&error) == Some(409) => {}
            done => return done,
        }
    }
    attempt().await
}
