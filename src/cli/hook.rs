//! `probeshim hook`: waits for the drain, and then runs a container's own preStop hook. A container
//! can have only one hook, so wiring puts this in its place, and it runs in the app's container.
//! With `--notify` the own hook runs in the drain's Notify step, and the wait goes on after it.

use std::fs;
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use http::header::USER_AGENT;
use http::{HeaderMap, HeaderValue, Method};

use super::{Error, VerbResult};
use crate::config::load::ConfigText;
use crate::config::load::POD_IP_VARIABLE;
use crate::config::route::NO_EVIDENCE;
use crate::config::{DEFAULT_LISTEN, Env};
use crate::sidecar::check::inspect::Inspector;
use crate::sidecar::drain::NotifyRequest;
use crate::source::http::call_plainly;
use crate::yaml::{self, Node, node};

/// Looks like the `User-Agent` of the kubelet's hooks. The probe port keeps slots for those, and
/// apps tell hooks from traffic by it.
const HOOK_USER_AGENT: &str = concat!("kube-lifecycle/probeshim-", env!("CARGO_PKG_VERSION"));

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The sidecar's probe port
    #[arg(long, default_value_t = DEFAULT_LISTEN.port())]
    port: u16,
    /// Stop waiting for the drain after this long
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = yaml::field::parse_duration)]
    wait: Duration,
    /// Run the container's hook as soon as the traffic has stopped, then wait for the rest of the drain
    #[arg(long)]
    notify: bool,
    /// Do not fetch `onRestart` when this container restarts
    #[arg(long = NO_EVIDENCE)]
    no_evidence: bool,
    /// After the drain, sleep this long, as a sleep hook does
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["get", "command", "notify"], value_parser = yaml::field::parse_duration)]
    sleep: Option<Duration>,
    /// After the drain, call this port and path, as an httpGet hook does
    #[arg(long, value_name = "PORT/PATH", conflicts_with = "command")]
    get: Option<String>,
    /// The host that --get calls [default: the pod's address]
    #[arg(long, env = POD_IP_VARIABLE, default_value = "localhost", hide_default_value = true)]
    host: String,
    /// Use TLS for --get, and accept any certificate
    #[arg(long, requires = "get")]
    https: bool,
    /// Use HTTP/2 for --get
    #[arg(long, requires = "get")]
    http2: bool,
    /// A header for --get. May be repeated
    #[arg(long, value_name = "NAME:VALUE", requires = "get")]
    header: Vec<String>,
    /// After the drain, run this command, as an exec hook does
    #[arg(last = true, required_unless_present_any = ["get", "sleep"])]
    command: Vec<std::ffi::OsString>,
}

pub(crate) async fn run(args: Args) -> VerbResult {
    if args.notify {
        return run_as_notify(&args).await;
    }
    wait_for_sidecar(&args, None, args.wait).await;
    if let Some(time) = args.sleep {
        tokio::time::sleep(time).await;
        return Ok(true);
    }
    match own_command(&args) {
        Some(mut command) => {
            // `exec` replaces this process, and returns only if it fails.
            let error = command.exec();
            Err(cannot_run(&command, &error))
        }
        None => run_http_get_hook(&args).await,
    }
}

/// Runs the own hook in the drain's Notify step, and returns its result when the drain is over.
async fn run_as_notify(args: &Args) -> VerbResult {
    let began = Instant::now();
    let send = async |request: NotifyRequest| {
        wait_for_sidecar(args, Some(request), args.wait.saturating_sub(began.elapsed())).await;
    };
    let hold_notify_step = async {
        send(NotifyRequest::Pending).await;
        std::future::pending().await
    };
    let own_hook = async {
        send(NotifyRequest::Turn).await;
        match own_command(args) {
            Some(command) => run_to_its_end(command),
            None => run_http_get_hook(args).await,
        }
    };
    // The pending request is sent first, and is closed when the own hook ends.
    let result = tokio::select! {
        biased;
        never = hold_notify_step => never,
        result = own_hook => result,
    };
    send(NotifyRequest::Ended { passed: result.is_ok() }).await;
    result
}

/// Waits for the probe port's answer. Any failure only ends the wait, since the app's own hook must
/// run whatever has become of the sidecar.
async fn wait_for_sidecar(args: &Args, request: Option<NotifyRequest>, longest: Duration) {
    let mut query = Vec::from_iter(request.map(NotifyRequest::query));
    query.extend(args.no_evidence.then_some(NO_EVIDENCE));
    let path = format!("/drained?{}", query.join("&"));
    let headers = HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static(HOOK_USER_AGENT))]);
    let answer = call_plainly((Ipv4Addr::LOCALHOST, args.port).into(), Method::GET, &path, headers);
    _ = tokio::time::timeout(longest, answer).await;
}

/// Returns the own hook's command, or `None` for an `httpGet` hook.
fn own_command(args: &Args) -> Option<Command> {
    let (program, arguments) = args.command.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments);
    Some(command)
}

/// Runs the own hook's command as a child process. It blocks, since nothing else is left to do.
fn run_to_its_end(mut command: Command) -> VerbResult {
    match command.status().map_err(|error| cannot_run(&command, &error))? {
        status if status.success() => Ok(true),
        status => Err(Error::Failed(format!("the hook's command failed with {status}"))),
    }
}

fn cannot_run(command: &Command, error: &io::Error) -> Error {
    Error::Failed(format!("cannot run {}: {error}", command.get_program().display()))
}

/// Makes the call of an `httpGet` hook. As for the kubelet, any answer will do, and only the grace
/// period limits the wait for one.
async fn run_http_get_hook(args: &Args) -> VerbResult {
    // The call is written as a check, in which `${` would otherwise name a variable.
    let escape = |text: &str| text.replace("${", "$${");
    let host = if args.host.contains(':') { format!("[{}]", args.host) } else { args.host.clone() };
    let scheme = if args.https { "https" } else { "http" };
    let url = escape(&format!("{scheme}://{host}:{}", args.get.as_deref().unwrap_or_default()));
    let mut http =
        node!({"url": url, "followRedirects": true, "headers": {"user-agent": HOOK_USER_AGENT}});
    for (name, value) in args.header.iter().filter_map(|header| header.split_once(':')) {
        http.entry(&["headers"]).set(&name.to_ascii_lowercase(), escape(value));
    }
    if args.http2 {
        http.set("http2", true);
    }
    if args.https {
        http.entry(&["tls"]).set("insecure", true);
    }
    let config: Node = node!({"checks": {"hook": {"http": http, "timeout": "1h"}}});
    let config = ConfigText::named("the hook".into(), &yaml::write(&config))
        .parse(Env::Resolve(&|_| None))?;
    let shared = config.shared();
    for check in config.checks {
        let (_, seen) = Inspector::new(check, shared.clone()).inspect().await;
        seen.map_err(|error| Error::Failed(format!("the hook's call failed: {error}")))?;
    }
    Ok(true)
}

/// Copies this program to where the pod's other containers can run it. The copy is renamed into
/// place, so that a hook never sees half of it.
pub(crate) fn copy_program(to: &Path) -> io::Result<()> {
    if to.exists() {
        return Ok(());
    }
    let partial = to.with_extension("partial");
    fs::copy(std::env::current_exe()?, &partial)?;
    fs::rename(partial, to)
}
