//! What the kernel reports about one TCP connection in the pod. A drain uses it to see traffic.
//! Pure.

use std::net::SocketAddr;
use std::time::Instant;

/// How far a connection has come in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TcpState {
    /// It is established, or only the peer has closed its side.
    Open,
    /// The kernel has announced its end.
    Closed,
    /// It has ended, and is in TIME_WAIT. Only the time of its closing is known.
    Lingering,
}

/// A snapshot of one TCP connection, whichever process in the pod owns it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ObservedConnection {
    /// The socket's cookie, a number that the kernel never gives to another socket.
    pub id: u64,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub state: TcpState,
    /// When data last arrived, or else when the connection was made.
    pub last_heard: Instant,
    /// How many bytes have arrived. The peer's close counts as one.
    pub bytes_received: u64,
}

impl ObservedConnection {
    /// Whether both ends are in this network namespace.
    pub(crate) fn is_internal(&self) -> bool {
        self.remote.ip().is_loopback() || self.remote.ip() == self.local.ip()
    }
}
