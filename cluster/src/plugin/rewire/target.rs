//! The live workload that a command line names.

use std::fmt;

use anyhow::Result;
use serde_json::Value;

use crate::plugin::cluster::{Cluster, Kind};
use crate::usage;

/// Each kind whose pod template can be changed, with its short name.
pub const WORKLOADS: [(Kind, &str); 4] = [
    (("apps/v1", "Deployment"), "deploy"),
    (("apps/v1", "StatefulSet"), "sts"),
    (("apps/v1", "DaemonSet"), "ds"),
    (("batch/v1", "CronJob"), "cj"),
];

/// A workload in the chosen namespace. It displays as `Deployment/web`.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub cluster: &'a Cluster,
    pub kind: Kind<'static>,
    pub name: &'a str,
}

impl<'a> Target<'a> {
    /// Reads `KIND/NAME`.
    pub fn parse(cluster: &'a Cluster, text: &'a str) -> Result<Self> {
        let (word, name) = text.split_once('/').unwrap_or_default();
        Ok(Self { cluster, kind: workload_kind(word)?, name })
    }

    /// Reads the workload as it is now.
    pub async fn get(&self) -> Result<Value> {
        self.cluster.get(self.kind, Some(&self.cluster.namespace), self.name).await
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind.1, self.name)
    }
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
