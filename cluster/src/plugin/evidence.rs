//! `kubectl probeshim evidence`, which prints what a pod's sidecar fetched before the app's last
//! restart.

use anyhow::{Context, Result};
use hyper::Method;
use probeshim::api::status::{find_evidence, print_evidence};

use super::cluster::Cluster;
use super::sidecar;

pub async fn run(cluster: &Cluster, name: &str) -> Result<()> {
    let pod = cluster.pod(name).await?;
    let cannot_ask = || format!("cannot get the evidence of {name}");
    let status = sidecar::status(cluster, &pod).await.with_context(cannot_ask)?;
    let evidence = find_evidence(&status)?;
    let answer = sidecar::call_for_bytes(cluster, &pod, Method::GET, "/evidence").await;
    Ok(print_evidence(evidence, &answer.with_context(cannot_ask)?)?)
}
