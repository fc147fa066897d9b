//! `probeshim-injector`, a mutating webhook that wires each pod as it is created.
//!
//! This file has its flags, its start and its shutdown. A request goes from `listener` to `routes`,
//! is read by `review`, planned in `planner`, and answered with a `decision`.

mod decision;
mod identity;
mod listener;
mod metrics;
mod namespaces;
mod planner;
mod review;
mod rotation;
mod routes;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use probeshim::api::config::{ConfigText, Env, parse_listen};
use probeshim::api::service::{Log, LogFormat};
use probeshim::api::wiring::{Options, Resources};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::info;

use crate::usage;
use identity::Identity;
use listener::{Listener, Phase};
use namespaces::Namespaces;
use planner::pool::Pool;
use planner::worker::{self, Rule, WORKER_FLAG};

/// A mutating webhook that adds the probeshim sidecar to pods. It answers POST /mutate
#[derive(Parser)]
#[command(name = "probeshim-injector", version)]
struct Args {
    /// The sidecar's image
    #[arg(long, value_name = "REF", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: String,
    /// The sidecar's resources, as in requests.cpu=50m,limits.memory=64Mi
    #[arg(long, value_name = "LIST")]
    resources: Option<Resources>,
    /// A config for the pods sent to /mutate/NAME that have none of their own; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_rule)]
    rule: Vec<(String, PathBuf)>,
    /// Read the namespaces from the cluster, to learn of their service meshes and LimitRanges
    #[arg(long)]
    watch_namespaces: bool,
    /// Where to serve HTTPS
    #[arg(long, value_name = "ADDRESS", default_value = "8443", value_parser = parse_listen)]
    listen: SocketAddr,
    /// Where to serve /metrics and /healthz over plain HTTP too
    #[arg(long, value_name = "ADDRESS", value_parser = parse_listen)]
    metrics_listen: Option<SocketAddr>,
    /// The certificate, in PEM; a new one is picked up with no restart
    #[arg(long, value_name = "FILE", requires = "tls_key", required_unless_present = "secret")]
    tls_cert: Option<PathBuf>,
    /// Its key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long to go on answering after SIGTERM, while the Service lets go
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    shutdown_delay: Duration,
    /// How log lines are written
    #[arg(long, value_enum, default_value = "text", env = "PROBESHIM_LOG_FORMAT")]
    log_format: LogFormat,
    /// Be one of the injector's own worker processes, with this many bytes of memory
    #[arg(long = WORKER_FLAG, hide = true)]
    worker_memory: Option<u64>,
    #[command(flatten)]
    rotation: rotation::Args,
}

/// Runs the injector, or one of its workers.
pub fn main() -> ExitCode {
    let args = Args::parse();
    let Some(memory_limit) = args.worker_memory else { return crate::run(serve(args)) };
    let options =
        Options { image: Some(args.image), resources: args.resources, ..Options::default() };
    // A worker ends only on an error, which is usually that the injector has hung up.
    _ = worker::run(memory_limit, &options);
    ExitCode::FAILURE
}

/// Serves until a signal, and then until the requests under way are answered.
async fn serve(args: Args) -> Result<()> {
    let rules = args.rule.iter().map(|(name, path)| load_rule(name, path));
    let rules = rules.collect::<Result<_>>().context("--rule")?;
    let log = Log::start(args.log_format)?;
    _ = rlimit::increase_nofile_limit(16_384);
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let identity = Arc::new(Identity::default());
    let metrics = Arc::new(metrics::Metrics::default());
    match args.tls_cert.zip(args.tls_key) {
        Some((certificate, key)) => identity.follow_files(certificate, key, metrics.clone())?,
        None => rotation::start(args.rotation, api_server()?, identity.clone(), metrics.clone()),
    }
    let namespaces = Arc::new(Namespaces::default());
    if args.watch_namespaces {
        namespaces.clone().follow(api_server()?).await;
    }
    let pool = Pool::start(namespaces, metrics.clone()).await?;

    let (phase, _) = watch::channel(Phase::Serving);
    let monitoring = routes::monitoring(metrics.clone());
    let webhook = routes::webhook(pool, rules, metrics).merge(monitoring.clone());
    let listener = Listener::bind(args.listen, Some(identity.acceptor()?))?;
    info!(address = %listener.address()?, image = %args.image, "listening");
    tokio::spawn(listener.serve(webhook, phase.subscribe()));
    if let Some(address) = args.metrics_listen {
        tokio::spawn(Listener::bind(address, None)?.serve(monitoring, phase.subscribe()));
    }

    tokio::select! {
        _ = terminate.recv() => {
            phase.send_replace(Phase::Leaving);
            tokio::time::sleep(args.shutdown_delay).await;
        }
        _ = interrupt.recv() => {}
    }
    phase.send_replace(Phase::Closing);
    _ = tokio::time::timeout(routes::BODY_TIMEOUT, phase.closed()).await;
    info!("stopped");
    log.finish().await;
    Ok(())
}

/// Reads a rule's config, and runs its tests. A bad rule stops the start, so that a bad upgrade
/// leaves the old replicas serving.
fn load_rule(name: &str, path: &Path) -> Result<Rule> {
    let text = ConfigText::read(path).map_err(|error| usage(error.0))?;
    let config = text.parse(Env::LeaveUnresolved).map_err(|error| usage(error.0))?;
    let failing = config.failing_tests();
    if !failing.is_empty() {
        return Err(usage(text.describe(&failing)));
    }
    Ok(Rule { name: name.into(), config: text.text })
}

/// A client for the API server of the cluster that this pod runs in.
fn api_server() -> Result<kube::Client> {
    let config = kube::Config::incluster();
    Ok(config.context("--secret and --watch-namespaces work only in a pod")?.try_into()?)
}

/// Splits the value of `--rule` into its name and its file.
fn parse_rule(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, file)| (name.into(), file.into())).ok_or("expected NAME=FILE")
}
