//! Stands in for `diagnostics.rs` outside Linux. Every call fails as unsupported.

use std::io;
use std::net::SocketAddr;

use super::connection::ObservedConnection;

/// It has no variants, since it can never be started.
pub enum Diagnostics {}

impl Diagnostics {
    pub(crate) fn start() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn read(&mut self, _: impl FnMut(ObservedConnection)) -> io::Result<bool> {
        match *self {}
    }
}

pub fn listeners(_: u16) -> io::Result<Vec<u64>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn listening_addresses() -> io::Result<Vec<SocketAddr>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn loopback_listener(_: u16) -> io::Result<Option<u64>> {
    Err(io::ErrorKind::Unsupported.into())
}
