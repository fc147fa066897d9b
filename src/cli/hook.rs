//! `probeshim hook`: waits for the drain, and then runs a container's own preStop hook. A container
//! can have only one hook, so wiring puts this in its place, and it runs in the app's container.

use std::fs;
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use http::header::USER_AGENT;
use http::{HeaderMap, HeaderValue, Method};

use super::{Error, VerbResult};
use crate::config::load::ConfigText;
use crate::config::load::POD_IP_VARIABLE;
use crate::config::{DEFAULT_LISTEN, Env};
use crate::sidecar::check::inspect::Inspector;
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
    /// Then call this, as an httpGet hook does
    #[arg(long, value_name = "PORT/PATH", conflicts_with = "command")]
    get: Option<String>,
    /// The host to call [default: the pod's address]
    #[arg(long, env = POD_IP_VARIABLE, default_value = "localhost", hide_default_value = true)]
    host: String,
    /// Call with TLS, and accept any certificate
    #[arg(long, requires = "get")]
    https: bool,
    /// A header for the call; may be repeated
    #[arg(long, value_name = "NAME:VALUE", requires = "get")]
    header: Vec<String>,
    /// Then run this, as an exec hook does
    #[arg(last = true, required_unless_present = "get")]
    command: Vec<std::ffi::OsString>,
}

pub(crate) async fn run(args: Args) -> VerbResult {
    let headers = HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static(HOOK_USER_AGENT))]);
    let drained =
        call_plainly((Ipv4Addr::LOCALHOST, args.port).into(), Method::GET, "/drained", headers);
    // The app's own hook must run whatever has become of the sidecar.
    _ = tokio::time::timeout(args.wait, drained).await;
    let [program, arguments @ ..] = &args.command[..] else {
        return run_http_get_hook(&args).await;
    };
    // `exec` replaces this process, and returns only if it fails.
    let error = Command::new(program).args(arguments).exec();
    Err(Error::Failed(format!("cannot run {}: {error}", program.display())))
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
