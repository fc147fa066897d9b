//! Reads the workloads to check, and the objects around them that wiring could upset.

use std::collections::HashMap;

use anyhow::Result;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;

use super::report::Finding;
use crate::describe;
use crate::plugin::cluster::{Cluster, POD, text};
use crate::plugin::fleet::metadata::is_mirror;
use crate::plugin::fleet::pulls::Pulls;
use crate::plugin::fleet::workloads::{Controllers, Workload};
use crate::plugin::pod::Pod;

/// How many of a workload's pods run with the sidecar, and how many without.
#[derive(Clone, Copy, Default)]
pub struct PodCount {
    pub wired: u64,
    pub unwired: u64,
}

pub struct Inventory {
    controllers: Controllers,
    /// One pod for each workload whose template is not known, such as an operator's.
    sample_pods: Vec<Value>,
    /// By the workload's ID.
    pod_counts: HashMap<String, PodCount>,
    /// By namespace.
    autoscalers: HashMap<String, Vec<Value>>,
    /// By namespace.
    quotas: HashMap<String, Vec<Value>>,
    pub pulls: Pulls,
    /// A warning for each kind that could not be read.
    pub gaps: Vec<Finding>,
}

impl Inventory {
    /// Reads one namespace, or with `None` all. It fails if it cannot list pods.
    pub async fn read(cluster: &Cluster, namespace: Option<&str>) -> Result<Self> {
        let (controllers, autoscalers, quotas) = tokio::join!(
            Controllers::read(cluster, namespace),
            cluster.list_by_namespace(("autoscaling/v2", "HorizontalPodAutoscaler"), namespace),
            cluster.list_by_namespace(("v1", "ResourceQuota"), namespace),
        );
        let gap = |kind: &str, error: &anyhow::Error| {
            Finding::warning(format!("{kind}s were not checked: {}", describe(error)))
        };
        let mut gaps: Vec<_> =
            controllers.unread.iter().map(|(kind, why)| gap(kind, why)).collect();
        gaps.extend(autoscalers.as_ref().err().map(|why| gap("HorizontalPodAutoscaler", why)));
        gaps.extend(quotas.as_ref().err().map(|why| gap("ResourceQuota", why)));

        let mut pod_counts = HashMap::<String, PodCount>::new();
        let mut pulls = Pulls::default();
        let count_and_sample = |json: Value| {
            let pod = Pod::deserialize(&json)?;
            pulls.observe(&pod);
            if pod.has_ended() || pod.is_terminating() || is_mirror(&json) {
                return Ok(None);
            }
            let workload = controllers.workload_of(&json);
            let is_sample =
                workload.template().is_none() && !pod_counts.contains_key(workload.id());
            let count = pod_counts.entry(workload.id().into()).or_default();
            if pod.has_sidecar() {
                count.wired += 1;
            } else {
                count.unwired += 1;
            }
            Ok(is_sample.then_some(json))
        };
        let sample_pods =
            cluster.list_whole(POD, namespace, ListParams::default(), count_and_sample).await?;
        let (autoscalers, quotas) = (autoscalers.unwrap_or_default(), quotas.unwrap_or_default());
        Ok(Self { controllers, sample_pods, pod_counts, autoscalers, quotas, pulls, gaps })
    }

    pub fn workloads(&self) -> impl Iterator<Item = Workload<'_>> {
        self.controllers
            .workloads()
            .chain(self.sample_pods.iter().map(|source| Workload { source }))
    }

    pub fn pod_count(&self, workload: Workload) -> PodCount {
        self.pod_counts.get(workload.id()).copied().unwrap_or_default()
    }

    pub fn autoscalers_of(&self, workload: Workload) -> Vec<Value> {
        let all = self.autoscalers.get(workload.namespace()).into_iter().flatten();
        all.filter(|it| text(it, "/spec/scaleTargetRef/name") == workload.name()).cloned().collect()
    }

    pub fn quotas(&self, namespace: &str) -> &[Value] {
        self.quotas.get(namespace).map_or(&[], Vec::as_slice)
    }
}
