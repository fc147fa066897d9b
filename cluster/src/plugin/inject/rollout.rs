//! Waits until a workload's new pods have replaced its old ones.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use kube::api::ListParams;
use probeshim::api::terminal::{listed, output};
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::Request;
use crate::plugin::cluster::{POD, items, labels, selects, text};
use crate::plugin::pod::Pod;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const HINT: &str = "`kubectl probeshim status` shows why";

/// What is still waited for. It displays as the end of "Waiting for ...".
#[derive(PartialEq)]
enum Awaited {
    /// The controller has not seen the change yet.
    Start,
    Pods(PodCounts),
    /// The names of pods behind the workload's Services that have no sidecar.
    UnwiredBackends(Vec<String>),
}

/// A workload's pods, as its status counts them. A DaemonSet has other names for the same counts.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct PodCounts {
    /// Other kinds have this in their spec.
    #[serde(rename = "desiredNumberScheduled")]
    wanted: u64,
    #[serde(rename = "replicas", alias = "currentNumberScheduled")]
    all: u64,
    #[serde(rename = "updatedReplicas", alias = "updatedNumberScheduled")]
    updated: u64,
    #[serde(rename = "availableReplicas", alias = "numberAvailable")]
    available: u64,
}

/// Waits until the rollout of `wired`, the workload as it was written, is over. With a balancer,
/// it also waits until every pod behind the workload's Services has the sidecar.
pub async fn wait(request: &Request<'_>, wired: &Value, timeout: Duration) -> Result<()> {
    let Request { cluster, kind, name, .. } = *request;
    let began = Instant::now();
    let mut shown = None;
    loop {
        let live = cluster.get(kind, Some(&cluster.namespace), name).await?;
        ensure!(
            live["spec"]["template"]["spec"] == wired["spec"]["template"]["spec"],
            "something else has changed the workload's pods"
        );
        let mut awaited = rest_of_rollout(&live)?;
        if awaited.is_none() && !request.options.balancers.is_empty() {
            awaited = unwired_backends(request, &live).await?;
        }
        let Some(awaited) = awaited else { return Ok(()) };
        ensure!(began.elapsed() < timeout, "timed out waiting for {awaited}; {HINT}");
        if shown.as_ref() != Some(&awaited) {
            output::note(format_args!("Waiting for {awaited}"));
            shown = Some(awaited);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// What the rollout has yet to do, or `None` when it is over. It fails if the rollout cannot end.
fn rest_of_rollout(workload: &Value) -> Result<Option<Awaited>> {
    if workload["kind"] == "CronJob" {
        return Ok(None);
    }
    let spec = &workload["spec"];
    let status = &workload["status"];
    if status["observedGeneration"].as_u64() < workload["metadata"]["generation"].as_u64() {
        return Ok(Some(Awaited::Start));
    }
    let mut pods = PodCounts::deserialize(status)?;
    pods.wanted = spec["replicas"].as_u64().unwrap_or(pods.wanted);
    if pods.updated >= pods.wanted.max(pods.all) && pods.available >= pods.wanted {
        return Ok(None);
    }
    if spec["paused"] == true {
        bail!("the workload is paused");
    }
    if items(status, "/conditions").iter().any(|it| it["reason"] == "ProgressDeadlineExceeded") {
        bail!("the rollout has passed its deadline; {HINT}");
    }
    let strategy = &spec["updateStrategy"];
    let keeps_old_pods =
        strategy["type"] == "OnDelete" || strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    if keeps_old_pods && pods.updated < pods.all {
        bail!("the workload's updateStrategy leaves old pods until you replace them");
    }
    Ok(Some(Awaited::Pods(pods)))
}

/// The running pods with no sidecar that the workload's Services select, if there are any. A
/// Service may also select a bare pod, or the old pods of another workload.
async fn unwired_backends(request: &Request<'_>, workload: &Value) -> Result<Option<Awaited>> {
    let cluster = request.cluster;
    let here = Some(&*cluster.namespace);
    let own_labels = labels(&workload["spec"]["template"]);
    let is_own = |service: &Value| sends_traffic_to(service, &own_labels);
    let services = cluster.list(("v1", "Service"), here, ListParams::default(), is_own).await?;
    let is_unwired = |pod: &Pod| {
        let is_leaving = pod.is_terminating() || pod.has_ended();
        !pod.has_sidecar()
            && !is_leaving
            && services.iter().any(|service| sends_traffic_to(service, &pod.metadata.labels))
    };
    let pods = cluster.list(POD, here, ListParams::default(), is_unwired).await?;
    let names: Vec<_> = pods.into_iter().map(|pod| pod.metadata.name).collect();
    Ok(if names.is_empty() { None } else { Some(Awaited::UnwiredBackends(names)) })
}

/// Whether a Service selects pods with these labels, and is not headless.
fn sends_traffic_to(service: &Value, labels: &BTreeMap<String, String>) -> bool {
    let selector = &service["spec"]["selector"];
    selector.is_object()
        && text(service, "/spec/clusterIP") != "None"
        && selects(&json!({"matchLabels": selector}), labels)
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Start => write!(f, "the rollout to start"),
            Self::Pods(PodCounts { wanted, all, updated, available }) => {
                let old = all.saturating_sub(*updated);
                write!(f, "the rollout: {updated} of {wanted} pods are new, {old} old, ")?;
                write!(f, "and {available} available")
            }
            Self::UnwiredBackends(names) => {
                let names = listed(names.iter().map(String::as_str));
                write!(f, "the Service's pods that have no sidecar to go: {names}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_workload_counts_its_pods() {
        let deployment = json!({"replicas": 4, "updatedReplicas": 1, "availableReplicas": 2});
        let daemon_set = json!({
            "desiredNumberScheduled": 3, "currentNumberScheduled": 4,
            "updatedNumberScheduled": 1, "numberAvailable": 2,
        });
        for (spec, status) in [(json!({"replicas": 3}), deployment), (json!({}), daemon_set)] {
            let awaited = rest_of_rollout(&json!({"spec": spec, "status": status})).unwrap();
            let words = "the rollout: 1 of 3 pods are new, 3 old, and 2 available";
            assert_eq!(awaited.unwrap().to_string(), words);
        }
        let done = json!({"replicas": 3, "updatedReplicas": 3, "availableReplicas": 3});
        let workload = json!({"spec": {"replicas": 3}, "status": done});
        assert!(rest_of_rollout(&workload).unwrap().is_none());
    }
}
