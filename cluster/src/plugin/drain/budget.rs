//! Checks that a drain leaves each of a pod's PodDisruptionBudgets with the pods that it needs.
//!
//! A budget's own count lags, since a draining pod stays Ready until its probe has failed a few
//! times. So the other pods are counted here, and their sidecars are asked.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, stream};
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::cluster::{Cluster, Kind, POD, selects};
use crate::plugin::pod::Pod;
use crate::plugin::sidecar;

const BUDGET: Kind = ("policy/v1", "PodDisruptionBudget");
const HINT: &str = "pass --force to drain it anyway";
/// How often, and how far apart, budgets are read while their status lags.
const TRIES: usize = 4;
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// The fields of a PodDisruptionBudget that are read. Each has the API's own name.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Budget {
    metadata: Metadata,
    spec: Spec,
    status: BudgetStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    generation: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    observed_generation: u64,
    disruptions_allowed: u64,
    current_healthy: usize,
    desired_healthy: usize,
}

impl Budget {
    /// A budget with no selector covers no pod.
    fn covers(&self, pod: &Pod) -> bool {
        self.spec.selector.is_object() && selects(&self.spec.selector, &pod.metadata.labels)
    }

    /// Whether the API server would evict one more pod.
    fn allows_a_disruption(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation
            && self.status.disruptions_allowed > 0
    }
}

/// The budgets that cover one pod.
pub struct Budgets(Vec<Budget>);

impl Budgets {
    /// Reads the pod's budgets, and fails if one allows no disruption.
    pub async fn of(cluster: &Cluster, pod: &Pod) -> Result<Self> {
        let namespace = Some(&*pod.metadata.namespace);
        let mut tries = 0;
        loop {
            let covers = |budget: &Budget| budget.covers(pod);
            let budgets = cluster.list(BUDGET, namespace, ListParams::default(), covers).await;
            let budgets =
                budgets.context("cannot read the PodDisruptionBudgets (--force skips them)")?;
            let Some(spent) = budgets.iter().find(|it| !it.allows_a_disruption()) else {
                return Ok(Self(budgets));
            };
            tries += 1;
            if tries == TRIES {
                let BudgetStatus { current_healthy, desired_healthy, .. } = spent.status;
                bail!(
                    "the PodDisruptionBudget {} allows no disruption (healthy pods: {current_healthy}, needed: {desired_healthy}); {HINT}",
                    spent.metadata.name
                );
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Fails if a budget has too few pods without this one, and without those that are draining.
    pub async fn check(&self, cluster: &Cluster, pod: &Pod) -> Result<()> {
        for budget in &self.0 {
            let is_ready_peer = |other: &Pod| {
                other.metadata.uid != pod.metadata.uid
                    && budget.covers(other)
                    && other.is_ready()
                    && !other.is_terminating()
            };
            let namespace = Some(&*pod.metadata.namespace);
            let peers = cluster.list(POD, namespace, ListParams::default(), is_ready_peer).await?;
            // A Ready pod that cannot be asked counts, as it does for Kubernetes.
            let asks = peers.iter().map(|peer| async move {
                sidecar::status(cluster, peer).await.is_ok_and(|status| status.drain.draining)
            });
            let answers: Vec<bool> =
                stream::iter(asks).buffer_unordered(sidecar::ASKED_AT_ONCE).collect().await;
            let left = answers.into_iter().filter(|is_draining| !is_draining).count();
            let needed = budget.status.desired_healthy;
            ensure!(
                left >= needed,
                "the drain would break the PodDisruptionBudget {}, since other pods are draining or unready (pods left: {left}, needed: {needed}); {HINT}",
                budget.metadata.name
            );
        }
        Ok(())
    }
}
