//! `kubectl probeshim drain` and `resume`, which start and end a drain through the pod's sidecar.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::Method;
use probeshim::api::status::{DrainStatus, Status};
use probeshim::api::terminal::output;

use super::cluster::Cluster;
use super::sidecar;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Starts a drain, and prints each change in it until it is over.
pub async fn drain(cluster: &Cluster, name: &str) -> Result<()> {
    let pod = cluster.pod(name).await?;
    let begun = sidecar::call(cluster, &pod, Method::POST, "/drain").await;
    let mut drain: DrainStatus = begun.with_context(|| format!("cannot drain {name}"))?;
    let mut shown = String::new();
    while !drain.over {
        ensure!(drain.draining, "the drain was called off by resume");
        if drain.to_string() != shown {
            shown = drain.to_string();
            output::line(format_args!("{:>4.0}s {shown}", drain.elapsed_seconds));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        let status = sidecar::call::<Status>(cluster, &pod, Method::GET, "/status").await;
        drain =
            status.with_context(|| format!("{name} is draining, but cannot be followed"))?.drain;
    }
    output::line(drain);
    Ok(())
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
