//! `probeshim-injector`, a mutating webhook that wires each pod as it is created.
//!
//! This file has its flags, its start and its shutdown. A request goes from `listener` to `routes`,
//! is read by `review`, planned in `planner`, and answered with a `decision`. The guard's requests go
//! the same way, and are read by `edit`.

mod decision;
mod edit;
mod identity;
mod listener;
mod metrics;
mod namespaces;
mod owners;
mod planner;
mod review;
mod rotation;
mod routes;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use probeshim::api::config::{ConfigText, parse_listen};
use probeshim::api::service::{Log, LogFormat};
use probeshim::api::wiring::{Resources, Rule};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::info;

use crate::settings::Settings;
use crate::usage;
use identity::Identity;
use listener::{Listener, Phase};
use namespaces::Namespaces;
use owners::Owners;
use planner::pool::Pool;
use planner::worker::{self, WORKER_FLAG};

/// Admission webhooks for probeshim. POST /mutate adds the sidecar to a new pod. POST /validate
/// refuses an edit that puts a wrong probeshim annotation on a workload or a Namespace
#[derive(Parser)]
#[command(name = "probeshim-injector", version)]
struct Args {
    /// The sidecar's image
    #[arg(long, value_name = "REF", required_unless_present = "settings")]
    image: Option<String>,
    /// The sidecar's resources, as in requests.cpu=50m,limits.memory=64Mi
    #[arg(long, value_name = "LIST")]
    resources: Option<Resources>,
    /// Use this config for pods that are sent to /mutate/NAME and have no checks of their own; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_rule)]
    rule: Vec<(String, PathBuf)>,
    /// Read the settings from the JSON file that the chart writes, instead of --image, --resources and --rule
    #[arg(long, value_name = "FILE", conflicts_with_all = ["image", "resources", "rule"])]
    settings: Option<PathBuf>,
    /// Check the settings and exit; the exit status is 2 if a setting is wrong
    #[arg(long)]
    check: bool,
    /// Deny a pod whose own config does not load, instead of admitting it with no sidecar
    #[arg(long)]
    deny_bad_config: bool,
    /// Read each namespace's defaults, mesh and LimitRanges from the API server, and look up the
    /// workload that owns each pod
    #[arg(long)]
    watch_namespaces: bool,
    /// The port or address on which to serve the webhooks over HTTPS
    #[arg(long, value_name = "ADDRESS", default_value = "8443", value_parser = parse_listen)]
    listen: SocketAddr,
    /// A port or address on which to serve /metrics and /healthz over plain HTTP as well
    #[arg(long, value_name = "ADDRESS", value_parser = parse_listen)]
    metrics_listen: Option<SocketAddr>,
    /// The TLS certificate, in PEM; the injector reloads the file when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key", required_unless_present_any = ["secret", "check"])]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long to keep answering after SIGTERM, so that the Service can remove this endpoint first
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    shutdown_delay: Duration,
    /// The format of log lines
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
    // A worker ends only on an error, which is usually that the injector has hung up.
    _ = worker::run(memory_limit, args.deny_bad_config);
    ExitCode::FAILURE
}

/// Serves until a signal, and then until the requests under way are answered.
async fn serve(args: Args) -> Result<()> {
    let settings = read_settings(&args)?;
    // A bad setting stops the start, so that a bad upgrade leaves the old replicas serving.
    settings.check().map_err(usage)?;
    if args.check {
        return Ok(());
    }
    let image = settings.image.clone();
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
    let mut owners = None;
    if args.watch_namespaces {
        namespaces.clone().follow(api_server()?).await;
        owners = Some(Owners::new(api_server()?));
    }
    let pool = Pool::start(namespaces, metrics.clone()).await?;

    let (phase, _) = watch::channel(Phase::Serving);
    let monitoring = routes::monitoring(metrics.clone());
    let webhook = routes::webhook(pool, owners, settings, metrics).merge(monitoring.clone());
    let listener = Listener::bind(args.listen, Some(identity.acceptor()?))?;
    info!(address = %listener.address()?, %image, "listening");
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

/// The settings in the file that `--settings` names, or else those of the flags.
fn read_settings(args: &Args) -> Result<Settings> {
    if let Some(path) = &args.settings {
        let bad = |why: String| usage(format!("{}: {why}", path.display()));
        let json = std::fs::read(path).map_err(|error| bad(error.to_string()))?;
        return serde_json::from_slice(&json).map_err(|error| bad(error.to_string()));
    }
    let mut rules = Vec::new();
    for (name, path) in &args.rule {
        let config = ConfigText::read(path).map_err(|error| usage(format!("--rule: {error}")))?;
        rules.push(Rule { name: name.clone(), config: Some(config.text), probes: None });
    }
    Ok(Settings {
        image: args.image.clone().unwrap_or_default(),
        resources: args.resources.as_ref().map(Resources::to_string),
        rules,
        ..Settings::default()
    })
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
