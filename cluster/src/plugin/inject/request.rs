//! What one run of `inject` is asked to do, which each of its stages needs to know.

use probeshim::api::config::ConfigText;
use probeshim::api::wiring::Options;

use crate::plugin::cluster::{Cluster, Kind};

/// Each kind whose pod template can be changed, with its short name.
pub const WORKLOADS: [(Kind, &str); 4] = [
    (("apps/v1", "Deployment"), "deploy"),
    (("apps/v1", "StatefulSet"), "sts"),
    (("apps/v1", "DaemonSet"), "ds"),
    (("batch/v1", "CronJob"), "cj"),
];

/// The workload to wire, by its kind and name, and how to wire it.
pub struct Request<'a> {
    pub cluster: &'a Cluster,
    pub kind: Kind<'static>,
    pub name: &'a str,
    pub config: Option<ConfigText>,
    pub options: Options,
}
