//! The verbs that read Kubernetes manifests. The sidecar's image is built without them.

pub(crate) mod adopt;
mod command_line;
mod inject;
mod inject_args;
mod krm;
mod lint;
mod read;
mod uninject;
pub(crate) mod wiring_flags;

use super::VerbResult;
use super::config_args::ConfigFile;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Add the sidecar to the manifests on stdin, and print them
    Inject(Box<inject_args::InjectArgs>),
    /// Take the sidecar out of the manifests on stdin, and print them
    Uninject(uninject::Args),
    /// Print the config that a workload's own probes translate to
    Adopt(adopt::Args),
    /// Find wiring mistakes in manifests
    Lint(lint::Args),
}

pub(crate) fn run(verb: Verb, file: &ConfigFile) -> VerbResult {
    match verb {
        Verb::Inject(args) => inject::run(&args, file),
        Verb::Uninject(args) => uninject::run(&args),
        Verb::Adopt(args) => adopt::run(&args),
        Verb::Lint(args) => lint::run(&args, file),
    }
}
