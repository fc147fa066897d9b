//! `kubectl probeshim drain` and `resume`, which start and end a drain through the pod's sidecar.

mod budget;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use probeshim::api::rules::Probe;
use probeshim::api::status::DrainStatus;
use probeshim::api::terminal::{duration, output};

use super::cluster::Cluster;
use super::pod::Pod;
use super::sidecar;
use crate::api_code;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long the kubelet may take to report that a probe has failed.
const KUBELET_LAG: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// The pod's name
    pod: String,
    /// Drain the pod even if that breaks a PodDisruptionBudget
    #[arg(long)]
    force: bool,
}

/// Starts a drain, and prints each change in it until it is over and the pod is unready.
pub async fn drain(cluster: &Cluster, args: &Args) -> Result<()> {
    let name = &args.pod;
    let pod = cluster.pod(name).await?;
    let begun = begin(cluster, &pod, args.force).await;
    let mut drain = begun.with_context(|| format!("cannot drain {name}"))?;
    let mut shown = String::new();
    while !drain.over {
        ensure!(drain.draining, "the drain was called off, because someone ran `resume`");
        if drain.to_string() != shown {
            shown = drain.to_string();
            output::line(format_args!("{:>4.0}s {shown}", drain.elapsed_seconds));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        let status = sidecar::status(cluster, &pod).await;
        drain = status
            .with_context(|| format!("{name} is draining, but its sidecar no longer answers"))?
            .drain;
    }
    wait_until_unready(cluster, &pod).await?;
    output::line(drain);
    Ok(())
}

/// Starts the drain, unless that would break a budget.
async fn begin(cluster: &Cluster, pod: &Pod, force: bool) -> Result<DrainStatus> {
    let start = async || sidecar::call(cluster, pod, Method::POST, "/drain").await;
    let is_serving = pod.is_ready() && !pod.is_terminating();
    if force || !is_serving || sidecar::status(cluster, pod).await?.drain.draining {
        return start().await;
    }
    let budgets = budget::Budgets::of(cluster, pod).await?;
    budgets.check(cluster, pod).await?;
    let drain = start().await?;
    // Two drains that start at once both pass the first check, but not this one.
    if let Err(refusal) = budgets.check(cluster, pod).await {
        let undone = sidecar::call::<DrainStatus>(cluster, pod, Method::DELETE, "/drain").await;
        undone.with_context(|| format!("{refusal}; the drain has already begun, so run `kubectl probeshim resume` to end it"))?;
        return Err(refusal);
    }
    Ok(drain)
}

/// Waits until the pod's Ready condition is false, or the pod is gone. Only then do Services and
/// budgets stop counting it.
async fn wait_until_unready(cluster: &Cluster, pod: &Pod) -> Result<()> {
    let name = &pod.metadata.name;
    let max_wait =
        pod.longest_reaction(Probe::Ready).unwrap_or_default().saturating_add(KUBELET_LAG);
    let began = Instant::now();
    loop {
        match cluster.pod(name).await {
            Ok(now) if now.is_ready() && now.metadata.uid == pod.metadata.uid => {}
            Err(error) if api_code(&error) != Some(404) => return Err(error),
            _ => return Ok(()),
        }
        let drain = sidecar::status(cluster, pod).await.map(|status| status.drain);
        ensure!(
            drain.map_or(true, |it| it.draining),
            "the drain was called off, because someone ran `resume`"
        );
        ensure!(
            began.elapsed() < max_wait,
            "{name} is drained, but still Ready after {}; check that its readiness probe calls the sidecar",
            duration(max_wait)
        );
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Ends a drain that was started by hand. The pod may still be draining for another reason.
pub async fn resume(cluster: &Cluster, name: &str) -> Result<()> {
    let pod = cluster.pod(name).await?;
    let ended = sidecar::call(cluster, &pod, Method::DELETE, "/drain").await;
    let drain: DrainStatus = ended.with_context(|| format!("cannot resume {name}"))?;
    if drain.draining {
        output::line(format_args!("resumed, but still {drain}"));
    } else {
        output::line("resumed");
    }
    Ok(())
}
