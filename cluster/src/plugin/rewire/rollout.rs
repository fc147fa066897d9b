//! Waits until a workload's new pods have replaced its old ones.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use kube::api::ListParams;
use probeshim::api::terminal::{listed, output};
use serde::Deserialize;
use serde_json::{Value, json};

use super::target::Target;
use crate::plugin::cluster::{Cluster, POD, items, labels, selects, text};
use crate::plugin::fleet::workloads::keeps_old_pods;
use crate::plugin::pod::Pod;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const HINT: &str = "`kubectl probeshim status` shows why";

/// What must hold when a wait ends. Each includes that the rollout is over.
#[derive(Clone, Copy)]
pub enum Until {
    RolledOut,
    /// Every pod behind the workload's Services has the sidecar.
    BackendsAreWired,
    /// No pod with the wiring that the workload had still runs, not even a terminating one.
    OldPodsAreGone,
}

/// What is still waited for. It displays as the end of "Waiting for ...".
#[derive(PartialEq)]
enum Awaited {
    /// The controller has not seen the change yet.
    Start,
    Pods(PodCounts),
    /// The names of pods behind the workload's Services that have no sidecar.
    UnwiredBackends(Vec<String>),
    /// The names of the workload's old pods that still run.
    OldPods(Vec<String>),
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

/// Waits for the rollout of `written`, the workload as it was written.
pub async fn wait(
    target: Target<'_>,
    written: &Value,
    until: Until,
    timeout: Duration,
) -> Result<()> {
    let began = Instant::now();
    let mut shown = None;
    loop {
        let live = target.get().await?;
        ensure!(
            live["spec"]["template"]["spec"] == written["spec"]["template"]["spec"],
            "something else has changed the workload's pod template"
        );
        let awaited = match (rest_of_rollout(&live)?, until) {
            (Some(rest), _) => Some(rest),
            (None, Until::RolledOut) => None,
            (None, Until::BackendsAreWired) => unwired_backends(target.cluster, &live).await?,
            (None, Until::OldPodsAreGone) => old_pods(target, &live).await?,
        };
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
        bail!("the workload is paused; run `kubectl rollout resume`");
    }
    if items(status, "/conditions").iter().any(|it| it["reason"] == "ProgressDeadlineExceeded") {
        bail!("the rollout has passed its deadline; {HINT}");
    }
    if keeps_old_pods(workload) && pods.updated < pods.all {
        bail!("the workload's updateStrategy leaves old pods until you replace them");
    }
    Ok(Some(Awaited::Pods(pods)))
}

/// The running pods with no sidecar that the workload's Services select, if there are any. A
/// Service may also select a bare pod, or the old pods of another workload.
async fn unwired_backends(cluster: &Cluster, workload: &Value) -> Result<Option<Awaited>> {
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
    Ok(pod_names(cluster, is_unwired).await?.map(Awaited::UnwiredBackends))
}

/// The pods of a rolled-out workload that are old and still run, if there are any.
async fn old_pods(target: Target<'_>, workload: &Value) -> Result<Option<Awaited>> {
    let prefix = format!("{}-", target.name);
    let is_old = |pod: &Pod| {
        // A CronJob has no selector, and does not stop its old pods.
        let is_own = pod.metadata.name.starts_with(&prefix)
            && selects(&workload["spec"]["selector"], &pod.metadata.labels);
        let is_leaving = pod.is_terminating() || workload["kind"] == "CronJob";
        is_own && is_leaving && pod.has_sidecar() && !pod.has_ended()
    };
    Ok(pod_names(target.cluster, is_old).await?.map(Awaited::OldPods))
}

/// The names of the namespace's pods that `keep` accepts, if there are any.
async fn pod_names(cluster: &Cluster, keep: impl Fn(&Pod) -> bool) -> Result<Option<Vec<String>>> {
    let pods = cluster.list(POD, Some(&cluster.namespace), ListParams::default(), keep).await?;
    let names: Vec<_> = pods.into_iter().map(|pod| pod.metadata.name).collect();
    Ok(if names.is_empty() { None } else { Some(names) })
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
                write!(
                    f,
                    "these pods to end, since they are behind the Service and have no sidecar: {names}"
                )
            }
            Self::OldPods(names) => write!(f, "the old pods to end: {}", listed(names.iter())),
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
