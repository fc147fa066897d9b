//! `probeshim-injector`, a mutating webhook that wires each pod as it is created.

mod admission;
mod identity;
mod listener;
mod metrics;
mod namespaces;
mod rotation;
mod routes;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use probeshim::config::load::ConfigText;
use probeshim::config::{Env, parse_listen};
use probeshim::support::log::{Log, LogFormat};
use probeshim::wiring::{Options, Resources};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::info;

use crate::usage;
use admission::Settings;
use identity::Identity;
use listener::{Listener, Phase};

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
    #[command(flatten)]
    rotation: rotation::Args,
}

pub fn main() -> ExitCode {
    crate::run(serve(Args::parse()))
}

async fn serve(args: Args) -> Result<()> {
    let settings = settings(&args)?;
    let log = Log::start(args.log_format)?;
    _ = rlimit::increase_nofile_limit(16_384);
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let identity = Arc::new(Identity::default());
    let metrics = Arc::new(metrics::Metrics::default());
    match args.tls_cert.zip(args.tls_key) {
        Some(files) => identity.follow_files(files, metrics.clone())?,
        None => rotation::start(args.rotation, api_server()?, identity.clone(), metrics.clone()),
    }
    if args.watch_namespaces {
        settings.namespaces.clone().follow(api_server()?).await;
    }

    let (phase, _) = watch::channel(Phase::Serving);
    let monitoring = routes::monitoring(metrics.clone());
    let webhook = routes::webhook(settings, metrics).merge(monitoring.clone());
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
    _ = tokio::time::timeout(routes::PATIENCE, phase.closed()).await;
    info!("stopped");
    log.finish().await;
    Ok(())
}

/// A rule that does not load stops the start, so that a bad upgrade leaves the old replicas serving.
fn settings(args: &Args) -> Result<Settings> {
    let load = |(name, path): &(String, PathBuf)| {
        let text = ConfigText::read(path).map_err(|error| usage(error.0))?;
        let config = text.parse(Env::LeaveUnresolved).map_err(|error| usage(error.0))?;
        match &config.failing_tests()[..] {
            [] => Ok((name.clone(), ConfigText::named(format!("the rule {name}"), &text.text))),
            failing => Err(usage(text.describe(failing))),
        }
    };
    let rules = args.rule.iter().map(load).collect::<Result<_>>().context("--rule")?;
    let (image, resources) = (Some(args.image.clone()), args.resources.clone());
    let options = Options { image, resources, ..Options::default() };
    Ok(Settings { options, rules, namespaces: Arc::default() })
}

fn api_server() -> Result<kube::Client> {
    let config = kube::Config::incluster();
    Ok(config.context("--secret and --watch-namespaces work only in a pod")?.try_into()?)
}

fn parse_rule(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, file)| (name.into(), file.into())).ok_or("expected NAME=FILE")
}
