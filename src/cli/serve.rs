//! `probeshim serve`: starts the sidecar, runs it until a signal comes, and drains before it exits.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tracing::{debug, info, warn};

use super::check_flags::CheckFlags;
use super::config_args::ConfigFile;
use super::old_wiring::{self, PodFlags};
use super::{Error, VerbResult};
use crate::config::{self, Config};
use crate::server::admin::{self, AdminPort};
use crate::server::listener::Listener;
use crate::server::probes::ProbePort;
use crate::sidecar::drain::{Cause, Marker};
use crate::sidecar::reload::Reloader;
use crate::sidecar::{Sidecar, drain_steps};
use crate::support::log::{Log, LogFormat};
use crate::support::{memory, threads};

/// The most connections to the probe port. Each can take some 44 KiB, and a flood of them must stay
/// within 16 MiB on a fragmented heap.
const MAX_CONNECTIONS: usize = 288;
/// The probe port takes this many, however low the limit on open files is.
const MIN_CONNECTIONS: usize = 64;
/// The open files that are kept for standard streams, the event loop, listeners, and files being
/// read.
const OTHER_FILES: usize = 32;
/// How often the sidecar looks whether the app has gone, after SIGTERM.
const APP_POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address or port on which to answer probes. Overrides the config's `listen`
    #[arg(long, value_name = "ADDRESS", value_parser = config::parse_listen)]
    pub listen: Option<SocketAddr>,
    /// The address or port for `status`, `drain` and the admin page. Overrides the config's `admin`
    #[arg(long, value_name = "ADDRESS", env = "PROBESHIM_ADMIN", value_parser = config::parse_admin)]
    pub admin: Option<SocketAddr>,
    /// The format of the log
    #[arg(long, value_enum, default_value = "text", env = "PROBESHIM_LOG_FORMAT")]
    log_format: LogFormat,
    /// Exit at once on SIGTERM, without a drain
    #[arg(long)]
    no_drain: bool,
    /// Copy this program to FILE at start, so that the pod's other containers can run `probeshim hook`
    #[arg(long, value_name = "FILE")]
    copy_to: Option<std::path::PathBuf>,
    #[command(flatten)]
    pub pod: PodFlags,
    #[command(flatten)]
    pub check: CheckFlags,
}

pub(crate) async fn run(args: Args, file: &ConfigFile) -> VerbResult {
    memory::tune_allocator();
    let cannot_start = |error: io::Error| Error::Failed(format!("cannot start: {error}"));
    // The handlers come first, so that a signal during start-up does not kill the process.
    let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;
    let hangups = signal(SignalKind::hangup()).map_err(cannot_start)?;

    let apply_flags = move |config: &mut Config| {
        config.listen = args.listen.unwrap_or(config.listen);
        config.admin = args.admin.unwrap_or(config.admin);
    };
    let pod = super::pod_facts()?.unwrap_or_else(|| args.pod.into());
    let is_wired = pod.native_sidecar || old_wiring::may_be_in_use();
    let text = file.read_or(&args.check)?;
    let mut config = text.load()?;
    apply_flags(&mut config);
    let bind = |what, key, address| {
        Listener::bind(address).map_err(|error| {
            Error::Usage(format!("cannot listen on {address}, the {what} port: {error}; choose another with --{key} or the config's {key}"))
        })
    };
    let probes = bind("probe", "listen", config.listen)?;
    let admin = bind("admin", "admin", config.admin)?;

    let log = Log::start(args.log_format).map_err(cannot_start)?;
    threads::reserve();
    let listen = probes.address().map_err(cannot_start)?;
    let admin_address = admin.address().map_err(cannot_start)?;
    info!(%listen, admin = %admin_address, checks = config.checks.len(), version = %env!("CARGO_PKG_VERSION"), "serving");
    debug!(facts = %pod.to_json(), "what the sidecar knows of its pod");
    // Failing tests only warn here, because the app cannot start unless the sidecar does.
    for problem in config.failing_tests().into_iter().take(5) {
        warn!("{}", text.describe(&[problem]));
    }

    if let Some(Err(error)) = args.copy_to.as_deref().map(super::hook::copy_program) {
        warn!(
            "the app's own preStop hooks will not run, because probeshim cannot copy itself to the volume that they use: {error}"
        );
    }

    let max_connections = connection_limit(config.checks.len());
    // The ports and the config tell this sidecar's marker from others. A file's text may be edited
    // while the sidecar runs, so its path stands for it.
    let origin =
        text.path.as_ref().map_or(text.text.as_str().into(), |path| path.to_string_lossy());
    let marker = Marker::new(&format!("{} {} {origin}", config.listen, config.admin));
    let sidecar = Sidecar::start(config, pod);
    sidecar.snooze.use_marker(marker.clone());
    sidecar.drainer.use_manual_drain_marker(marker);
    tokio::spawn(drain_steps::run(sidecar.clone()));
    tokio::spawn(probes.serve(ProbePort(sidecar.clone()), max_connections));
    tokio::spawn(admin.serve(AdminPort::new(sidecar.clone()), admin::MAX_CONNECTIONS));
    if let Some(reloader) = Reloader::new(sidecar.clone(), text, apply_flags) {
        tokio::spawn(reloader.run(hangups));
    }
    tokio::spawn(memory::release_memory_when_asked());
    memory::release_memory_soon();

    let terminated = async {
        terminate.recv().await;
        // A manual drain must not outlive the sidecar if it was part of stopping the sidecar. A
        // service's stop command runs a plain `drain`, and so does the preStop hook that 0.1 wrote.
        if !is_wired && !sidecar.drainer.has_cause(&Cause::Hook) {
            sidecar.drainer.clear_manual_drain_marker();
        }
        if args.no_drain { "SIGTERM" } else { drain_on_sigterm(&sidecar).await }
    };
    let interrupted = async {
        interrupt.recv().await;
        sidecar.drainer.clear_manual_drain_marker();
        "SIGINT"
    };
    let why = tokio::select! {
        why = terminated => why,
        why = interrupted => why,
    };
    info!("stopping: {why}");
    sidecar.drainer.release_waiting_requests().await;
    log.finish().await;
    Ok(true)
}

/// Drains until the drain is over or the app has gone. Returns which it was, for the log.
async fn drain_on_sigterm(sidecar: &Arc<Sidecar>) -> &'static str {
    // The kubelet also runs the hook and sends SIGTERM when it restarts only the sidecar. The app
    // must not be told to stop then, so SIGTERM adds no cause once the hook has run.
    if !sidecar.drainer.has_cause(&Cause::Hook) {
        sidecar.drainer.add_cause(Cause::Sigterm);
    }
    let app_gone = async {
        while sidecar.drainer.is_a_hook_waiting() || !sidecar.app_is_gone().await {
            tokio::time::sleep(APP_POLL).await;
        }
    };
    tokio::select! {
        () = sidecar.drainer.wait() => "SIGTERM, and the drain is over",
        () = app_gone => "SIGTERM, and the app is gone",
    }
}

/// Returns how many connections the probe port may keep. It leaves enough open files for every
/// check's fetch, whatever callers do.
fn connection_limit(checks: usize) -> usize {
    let files = rlimit::Resource::NOFILE
        .get()
        .map_or(1024, |(soft, _)| usize::try_from(soft).unwrap_or(usize::MAX));
    let reserved = OTHER_FILES + admin::MAX_CONNECTIONS + checks * 2;
    files.saturating_sub(reserved).clamp(MIN_CONNECTIONS, MAX_CONNECTIONS)
}
