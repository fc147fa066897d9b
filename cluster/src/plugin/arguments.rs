//! The plugin's command line: its verbs, and the flags that they share with kubectl.

use clap::{Parser, Subcommand};

use super::rewire::{inject, uninject};
use super::{cluster, drain, precheck, snooze, status};

/// Shows what a label would do and why pods are unready, drains pods, and wires live workloads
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

Exit status: 0 done, 1 failed, 2 bad usage or config.";

#[derive(Subcommand)]
pub enum Verb {
    /// Check the injector, and say what a label would do to each workload; it changes nothing
    Precheck(precheck::Args),
    /// List the pods that are wired or ask to be, with their verdicts; or show one pod's history
    Status(status::Args),
    /// Drain a pod, and return when the drain is over and the pod is unready
    Drain(drain::Args),
    /// Print what `onRestart` fetched before the last restart of a pod's app
    Evidence { pod: String },
    /// Pass a pod's liveness for a while, so that its app can be held in a debugger
    Snooze(snooze::Args),
    /// Undo `drain` and `snooze`
    Resume { pod: String },
    /// Wire a live workload, wait for its rollout, and only then change the balancer's check
    Inject(Box<inject::Args>),
    /// Undo `inject`: restore the balancer's check, and only then the workload
    Uninject(uninject::Args),
}
