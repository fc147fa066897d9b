//! The plugin's command line: its verbs, and the flags that they share with kubectl.

use clap::{Parser, Subcommand};

use super::rewire::{inject, uninject};
use super::{cluster, drain, precheck, snooze, status};

/// Check a namespace before you label it, see why pods are unready, drain pods, and add the
/// probeshim sidecar to running workloads
#[derive(Parser)]
#[command(name = "kubectl-probeshim", bin_name = "kubectl probeshim", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
    #[command(flatten)]
    pub connection: cluster::Flags,
}

const AFTER_HELP: &str = "\
Examples:
  kubectl probeshim precheck -n shop
  kubectl probeshim status -A --unready
  kubectl probeshim status web-6d4cf56db6-x2x7k
  kubectl probeshim inject deployment/web --adopt --image IMAGE --balancer gke --dry-run

The exit status is 0 on success, 1 on a failure, and 2 for bad usage or a bad config.";

#[derive(Subcommand)]
pub enum Verb {
    /// Check the injector, and show what the label probeshim/inject=true would do to each workload
    Precheck(precheck::Args),
    /// List the pods that have or should have the sidecar, or show one pod's checks and history
    Status(status::Args),
    /// Take a pod out of service, and wait until its traffic has stopped and it is unready
    Drain(drain::Args),
    /// Print what `onRestart` fetched before the last restart of a pod's app
    Evidence {
        /// The pod's name
        pod: String,
    },
    /// Make a pod's liveness probe pass for a while, so that you can debug its app
    Snooze(snooze::Args),
    /// Undo `drain` and `snooze`
    Resume {
        /// The pod's name
        pod: String,
    },
    /// Add the sidecar to a running workload; a load balancer's health check changes after the rollout
    Inject(Box<inject::Args>),
    /// Undo `inject`; a load balancer's health check is restored before the rollout
    Uninject(uninject::Args),
}
