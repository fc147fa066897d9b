//! `kubectl probeshim snooze`, which has a pod's sidecar pass liveness for a while.

use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Method;
use probeshim::api::status::{parse_snooze, print_snooze, snooze_path};

use super::cluster::Cluster;
use super::sidecar;

#[derive(clap::Args)]
pub struct Args {
    /// The pod's name
    pod: String,
    /// How long the liveness probe passes, such as 30m; at most 24h
    #[arg(value_parser = parse_snooze)]
    duration: Duration,
}

pub async fn run(cluster: &Cluster, args: &Args) -> Result<()> {
    let pod = cluster.pod(&args.pod).await?;
    let status = sidecar::call(cluster, &pod, Method::POST, &snooze_path(args.duration)).await;
    print_snooze(&status.with_context(|| format!("cannot snooze {}", args.pod))?);
    Ok(())
}
