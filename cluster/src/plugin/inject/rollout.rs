//! Waits until a workload's new pods have replaced its old ones.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use kube::api::ListParams;
use probeshim::cli::output;
use probeshim::support::text::listed;
use serde_json::{Value, json};

use super::Request;
use crate::plugin::cluster::{POD, items, name, selects, text};
use crate::plugin::pod::Pod;

const POLL: Duration = Duration::from_secs(1);
const HINT: &str = "`kubectl probeshim status` shows why";

/// `wired` is the workload as it was written.
pub async fn wait(request: &Request<'_>, wired: &Value, patience: Duration) -> Result<()> {
    let Request { cluster, kind, name, .. } = *request;
    let (began, mut shown) = (Instant::now(), String::new());
    loop {
        let live = cluster.get(kind, Some(&cluster.namespace), name).await?;
        ensure!(
            live["spec"]["template"]["spec"] == wired["spec"]["template"]["spec"],
            "something else has changed the workload's pods"
        );
        let awaited = match awaited(&live)? {
            None if !request.options.balancers.is_empty() => {
                unwired_backends(request, &live).await?
            }
            awaited => awaited,
        };
        let Some(awaited) = awaited else { return Ok(()) };
        ensure!(began.elapsed() < patience, "timed out waiting for {awaited}; {HINT}");
        if awaited != shown {
            output::note(format_args!("Waiting for {awaited}"));
            shown = awaited;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// `None` when the rollout is over.
fn awaited(workload: &Value) -> Result<Option<String>> {
    let count = |pointer| workload.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let [wanted, all, updated, available] = match text(workload, "/kind") {
        "CronJob" => return Ok(None),
        "DaemonSet" => [
            "/status/desiredNumberScheduled",
            "/status/currentNumberScheduled",
            "/status/updatedNumberScheduled",
            "/status/numberAvailable",
        ],
        _ => [
            "/spec/replicas",
            "/status/replicas",
            "/status/updatedReplicas",
            "/status/availableReplicas",
        ],
    }
    .map(count);
    if count("/status/observedGeneration") < count("/metadata/generation") {
        return Ok(Some("the rollout to start".into()));
    }
    if updated >= wanted.max(all) && available >= wanted {
        return Ok(None);
    }
    let strategy = &workload["spec"]["updateStrategy"];
    if workload["spec"]["paused"] == true {
        bail!("the workload is paused");
    } else if items(workload, "/status/conditions")
        .iter()
        .any(|it| it["reason"] == "ProgressDeadlineExceeded")
    {
        bail!("the rollout has passed its deadline; {HINT}");
    } else if updated < all
        && (strategy["type"] == "OnDelete"
            || strategy["rollingUpdate"]["partition"].as_u64() > Some(0))
    {
        bail!("the workload's updateStrategy leaves old pods until you replace them");
    }
    let old = all.saturating_sub(updated);
    Ok(Some(format!(
        "the rollout: {updated} of {wanted} pods are new, {old} old, and {available} available"
    )))
}

/// A Service may also select a bare pod, or the old pods of another workload.
async fn unwired_backends(request: &Request<'_>, workload: &Value) -> Result<Option<String>> {
    let (cluster, all) = (request.cluster, ListParams::default);
    let here = Some(&*cluster.namespace);
    let serves = |service: &Value, pod: &Value| {
        let selector = &service["spec"]["selector"];
        selector.is_object()
            && service["spec"]["clusterIP"] != "None"
            && selects(&json!({"matchLabels": selector}), pod)
    };
    let is_front = |service: &Value| serves(service, &workload["spec"]["template"]);
    let services = cluster.list(("v1", "Service"), here, all(), is_front).await?;
    let is_unwired = |object: &Value| {
        let pod = Pod(object);
        pod.sidecar().is_none()
            && !(pod.is_terminating() || pod.has_ended())
            && services.iter().any(|service| serves(service, object))
    };
    let pods = cluster.list(POD, here, all(), is_unwired).await?;
    let names = listed(pods.iter().map(name));
    Ok((!pods.is_empty())
        .then(|| format!("the Service's pods that have no sidecar to go: {names}")))
}
