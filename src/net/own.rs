//! Remembers the connections that this process made lately, so that a drain does not take the
//! sidecar's own fetches for traffic.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How many connections are remembered.
const REMEMBERED: usize = 512;
/// A fetch sends all that it has within this long. Later data from its port is someone else's.
const LONGEST_USE: Duration = Duration::from_secs(10);

/// The local port of each connection and when it was made, newest first.
static LOCAL_PORTS: Mutex<VecDeque<(u16, Instant)>> = Mutex::new(VecDeque::new());

/// Records that this process has just connected from `local_port`.
pub(crate) fn note_connection(local_port: u16) {
    let mut ports = LOCAL_PORTS.lock();
    ports.truncate(REMEMBERED - 1);
    ports.push_front((local_port, Instant::now()));
}

/// Whether this process connected from `port`. With a `time`, it must also have been recently
/// enough to have sent data then.
pub(crate) fn used_port(port: u16, time: Option<Instant>) -> bool {
    LOCAL_PORTS.lock().iter().any(|(used, connected)| {
        *used == port && time.is_none_or(|time| time <= *connected + LONGEST_USE)
    })
}
