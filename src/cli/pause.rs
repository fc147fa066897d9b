//! `probeshim pause`: does nothing until it is stopped. Its container holds the namespaces that an
//! app and its sidecar share under Compose, as a pod's pause container does.

use tokio::signal::unix::{SignalKind, signal};

use super::{Error, VerbResult};

/// Waits for SIGTERM or SIGINT. A container's first process gets only the signals that it handles.
pub(super) async fn run() -> VerbResult {
    let handle =
        |kind| signal(kind).map_err(|error| Error::Failed(format!("cannot start: {error}")));
    let mut terminate = handle(SignalKind::terminate())?;
    let mut interrupt = handle(SignalKind::interrupt())?;
    tokio::select! {
        _ = terminate.recv() => Ok(true),
        _ = interrupt.recv() => Ok(true),
    }
}
