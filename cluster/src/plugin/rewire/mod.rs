//! The verbs that change a live workload: `inject` and `uninject`.
//!
//! A balancer's check changes for all pods at once. So each verb orders its writes around the
//! rollout, such that the check goes to the sidecar only while every pod has one.

pub mod inject;
mod manager;
mod rollout;
mod steps;
mod surroundings;
pub mod target;
pub mod uninject;

use std::time::Duration;

use super::cluster::parse_timeout;

// The arguments that both verbs take.
#[derive(clap::Args)]
#[group(skip)]
struct Flags {
    /// A Deployment, StatefulSet, DaemonSet or CronJob
    #[arg(value_name = "KIND/NAME")]
    workload: String,
    /// Print the changes as a diff, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for the rollout; 0 means no limit
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = parse_timeout)]
    timeout: Duration,
}
