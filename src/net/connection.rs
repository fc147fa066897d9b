//! What the kernel knows of one TCP connection. Pure.

use std::net::SocketAddr;
use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TcpState {
    Open,
    Closed,
    /// In TIME_WAIT. Only the time of its closing is known.
    Lingering,
}

#[derive(Clone, Copy, Debug)]
pub struct ObservedConnection {
    /// The kernel never gives it to another socket.
    pub id: u64,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub state: TcpState,
    /// When data last came, or else when the connection was made.
    pub last_heard: Instant,
    /// The peer's close counts as a byte.
    pub bytes_received: u64,
}

impl ObservedConnection {
    /// Whether both ends are in this network namespace.
    pub fn is_internal(&self) -> bool {
        self.remote.ip().is_loopback() || self.remote.ip() == self.local.ip()
    }
}
