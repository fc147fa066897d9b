//! `kubectl probeshim`, the plugin that shows why pods are unready, drains them, and wires live
//! workloads. This file starts the verb that was asked for.

mod arguments;
mod cluster;
mod complete;
mod drain;
mod event;
mod evidence;
mod fleet;
mod pod;
mod precheck;
mod printable;
mod rewire;
mod sidecar;
mod snooze;
mod status;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use arguments::{Cli, Verb};

/// Runs a verb, or completes a command line if kubectl asks for that.
pub fn main() -> ExitCode {
    match complete::words() {
        Some(words) => crate::run(complete::run(words)),
        None => crate::run(run(Cli::parse())),
    }
}

async fn run(Cli { verb, connection }: Cli) -> Result<()> {
    let cluster = connection.connect().await?;
    match verb {
        Verb::Precheck(args) => precheck::run(&cluster, &args).await,
        Verb::Status(args) => status::run(&cluster, &args).await,
        Verb::Drain(args) => drain::drain(&cluster, &args).await,
        Verb::Evidence { pod } => evidence::run(&cluster, &pod).await,
        Verb::Snooze(args) => snooze::run(&cluster, &args).await,
        Verb::Resume { pod } => drain::resume(&cluster, &pod).await,
        Verb::Inject(args) => rewire::inject::run(&cluster, &args).await,
        Verb::Uninject(args) => rewire::uninject::run(&cluster, &args).await,
    }
}
