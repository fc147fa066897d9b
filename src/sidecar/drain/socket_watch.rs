//! Reads the pod's sockets for a drain. Each reading blocks, so it runs on a worker thread.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use tracing::{debug, warn};

use super::machine::ConnectionCount;
use super::settings::Settings;
use super::sockets;
use super::traffic::{Activity, Context, Traffic};
use crate::net::connection::TcpState;
use crate::net::diagnostics::{self, Diagnostics};
use crate::net::own;
use crate::support::threads;

/// Follows the traffic to the app's ports, from one reading to the next.
#[derive(Default)]
pub(crate) struct TrafficWatch {
    /// `None` before the first reading.
    reader: Option<Reader>,
    /// Why a reading failed. No other is tried after that.
    failure: Option<String>,
}

/// The subscription to the kernel's socket diagnostics, and what it has shown so far.
struct Reader {
    diagnostics: Diagnostics,
    traffic: Traffic,
}

impl TrafficWatch {
    /// Returns the latest traffic, or why the kernel does not report it.
    pub(crate) async fn read(
        &mut self,
        settings: &Settings,
        kubelet: Option<IpAddr>,
        now: Instant,
    ) -> Result<Activity, String> {
        if settings.quiet.is_zero() || settings.app_ports.is_empty() {
            return Ok(Activity::default());
        }
        if let Some(why) = &self.failure {
            return Err(why.clone());
        }
        let context = Context {
            ports: settings.app_ports.clone(),
            sidecar_ports: settings.sidecar_ports,
            has_own_network: settings.pod.own_network,
            kubelet,
            is_own_fetch: own::used_port,
            now,
        };
        let reader = self.reader.take();
        match on_worker(move || read_traffic(reader, &context)).await {
            Ok(reader) => Ok(self.reader.insert(reader).traffic.activity.clone()),
            Err(why) => {
                warn!(
                    "the drain cannot watch the traffic, so it waits only for its other conditions: {why}"
                );
                self.failure = Some(why.clone());
                Err(why)
            }
        }
    }
}

/// Takes one reading, with a new reader if there is none yet. It blocks.
fn read_traffic(reader: Option<Reader>, context: &Context) -> io::Result<Reader> {
    let mut reader = match reader {
        Some(reader) => reader,
        None => Reader {
            diagnostics: Diagnostics::start()?,
            traffic: Traffic::new(diagnostics::listening_addresses()?.iter().map(SocketAddr::port)),
        },
    };
    let is_complete = reader.diagnostics.read(|connection| {
        let purpose = reader.traffic.record(connection, context);
        // One in TIME_WAIT comes again in each reading, and would fill the log.
        if let Some(purpose) = purpose
            && connection.state != TcpState::Lingering
        {
            let port = connection.local.port();
            debug!(from = %connection.remote, port, ?purpose, "the drain saw a connection");
        }
    })?;
    if !is_complete {
        reader.traffic.record_overflow(context.now);
    }
    Ok(reader)
}

/// Counts the open connections to `ports`.
pub(crate) async fn count_connections(ports: Vec<u16>) -> ConnectionCount {
    if ports.is_empty() {
        return Ok(0);
    }
    let count = on_worker(move || sockets::open_connections(&ports)).await;
    count.map_err(|why| format!("cannot count them: {why}"))
}

/// Runs a job that blocks on another thread, and puts its error into words.
async fn on_worker<T: Send + 'static>(
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let result = threads::run_brief(job).await.unwrap_or_else(Err);
    result.map_err(|error| error.to_string())
}
