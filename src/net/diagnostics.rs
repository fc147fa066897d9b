//! Lists the TCP connections of this network namespace through Linux's socket diagnostics, as `ss`
//! does. None of it needs a privilege.
//!
//! A listing shows the connections that are open. The kernel also announces each one that closes,
//! so one that comes and goes between two listings is seen too.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::nlas::Nla;
use netlink_packet_sock_diag::inet::{
    ExtensionFlags, InetRequest, InetResponse, SocketId, StateFlags, Timer,
};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;

use super::connection::{ObservedConnection, TcpState};

/// The netlink groups in which closings are announced, as a mask: `SKNLGRP_INET_TCP_DESTROY` and
/// `SKNLGRP_INET6_TCP_DESTROY`.
const CLOSING_GROUPS: u32 = 0b101;
/// How many bytes of announcements the kernel may keep between two readings.
const QUEUE_BYTES: libc::c_int = 512 << 10;
/// One reading stops after this many closings, since they may come as fast as they are read.
const MOST_CLOSINGS: usize = 10_000;
/// The largest part of a listing that the kernel sends at once.
const LARGEST_DATAGRAM: usize = 32 << 10;
/// A buffer of this size holds the report on one socket.
const ONE_SOCKET: usize = 1 << 10;
/// The cookie that matches any socket, `INET_DIAG_NOCOOKIE`.
const ANY_ID: [u8; 8] = [0xff; 8];
/// How long Linux keeps a closed connection in TIME_WAIT.
const TIME_WAIT: Duration = Duration::from_secs(60);

// Offsets in `struct tcp_info`, which grows with the kernel, so the crate leaves it as bytes.
const LAST_DATA_RECV: usize = 52;
const BYTES_RECEIVED: usize = 128;
/// The offset of `idiag_expires` in a message. The crate drops it for TIME_WAIT.
const EXPIRES: usize = 68;

/// Watches the connections of this network namespace, from the time that it is started.
pub(crate) struct Diagnostics {
    /// Receives the kernel's announcement of each connection that closes.
    closings: Socket,
    /// Whether [`Self::read`] has been called before.
    has_listed: bool,
}

impl Diagnostics {
    /// Subscribes to closings. It fails where the kernel has no socket diagnostics, as under
    /// gVisor.
    pub(crate) fn start() -> io::Result<Self> {
        let mut closings = Socket::new(NETLINK_SOCK_DIAG)?;
        closings.bind(&netlink_sys::SocketAddr::new(0, CLOSING_GROUPS))?;
        closings.set_rx_buf_sz(QUEUE_BYTES)?;
        closings.set_non_blocking(true)?;
        Ok(Self { closings, has_listed: false })
    }

    /// Visits the connections that closed since the last call, and then the open ones. Returns
    /// `false` if so many closed that some were missed. Blocks.
    pub(crate) fn read(&mut self, mut visit: impl FnMut(ObservedConnection)) -> io::Result<bool> {
        let is_complete = self.read_closings(&mut visit)?;
        let mut states = StateFlags::ESTABLISHED | StateFlags::CLOSE_WAIT;
        // The first reading also lists TIME_WAIT, the only trace of what closed before the start.
        states.set(StateFlags::TIME_WAIT, !self.has_listed);
        self.has_listed = true;
        let mut visit = as_connections(true, &mut visit);
        list(AF_INET, SocketId::new_v4(), states.clone(), &mut visit)?;
        list(AF_INET6, SocketId::new_v6(), states, &mut visit)?;
        Ok(is_complete)
    }

    /// Visits the closings that have been announced. Returns `false` if some were missed.
    fn read_closings(&self, visit: &mut impl FnMut(ObservedConnection)) -> io::Result<bool> {
        let mut buffer = Vec::with_capacity(LARGEST_DATAGRAM);
        let mut is_complete = true;
        for _ in 0..MOST_CLOSINGS {
            match receive(&self.closings, &mut buffer, &mut as_connections(false, visit)) {
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(is_complete),
                Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => is_complete = false,
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}

/// The id of each socket that listens on `port`. The kernel never gives one to another socket.
pub(crate) fn listeners(port: u16) -> io::Result<Vec<u64>> {
    let on_port = all_listeners()?.into_iter().filter(|id| id.source_port == port);
    Ok(on_port.map(|id| u64::from_ne_bytes(id.cookie)).collect())
}

/// The addresses on which anything in this network namespace listens.
pub(crate) fn listening_addresses() -> io::Result<Vec<SocketAddr>> {
    let address = |id: &SocketId| SocketAddr::new(id.source_address.to_canonical(), id.source_port);
    Ok(all_listeners()?.iter().map(address).collect())
}

fn all_listeners() -> io::Result<Vec<SocketId>> {
    let mut found = Vec::new();
    let mut visit =
        |response: &InetResponse, _: &[u8]| found.push(response.header.socket_id.clone());
    list(AF_INET, SocketId::new_v4(), StateFlags::LISTEN, &mut visit)?;
    list(AF_INET6, SocketId::new_v6(), StateFlags::LISTEN, &mut visit)?;
    Ok(found)
}

/// The id of the socket that takes connections to `port` of 127.0.0.1. Unlike a listing, this does
/// not have the kernel walk a table that is sized for the whole node.
pub(crate) fn loopback_listener(port: u16) -> io::Result<Option<u64>> {
    let source_address = Ipv4Addr::LOCALHOST.into();
    let any = SocketId { source_address, source_port: port, cookie: ANY_ID, ..SocketId::new_v4() };
    let mut found = None;
    let socket = ask(AF_INET, any, StateFlags::LISTEN, NLM_F_REQUEST)?;
    receive(&socket, &mut Vec::with_capacity(ONE_SOCKET), &mut |response, _| {
        found = Some(u64::from_ne_bytes(response.header.socket_id.cookie));
    })?;
    Ok(found)
}

/// Adapts a visitor of connections so that it takes the kernel's messages.
fn as_connections(
    is_listing: bool,
    visit: &mut impl FnMut(ObservedConnection),
) -> impl FnMut(&InetResponse, &[u8]) {
    move |response, message| {
        if let Some(connection) = connection(response, message, is_listing, Instant::now()) {
            visit(connection);
        }
    }
}

/// Visits every TCP socket of one address `family` that is in one of the `states`.
fn list(
    family: u8,
    socket_id: SocketId,
    states: StateFlags,
    visit: &mut impl FnMut(&InetResponse, &[u8]),
) -> io::Result<()> {
    let socket = ask(family, socket_id, states, NLM_F_REQUEST | NLM_F_DUMP)?;
    let mut buffer = Vec::with_capacity(LARGEST_DATAGRAM);
    while !receive(&socket, &mut buffer, visit)? {}
    Ok(())
}

/// Sends one request to the kernel, and returns the socket on which the answer waits.
fn ask(family: u8, socket_id: SocketId, states: StateFlags, flags: u16) -> io::Result<Socket> {
    let extensions = ExtensionFlags::INFO;
    let request = InetRequest { family, protocol: IPPROTO_TCP, extensions, states, socket_id };
    let mut message = NetlinkMessage::from(SockDiagMessage::InetRequest(request));
    message.header.flags = flags;
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    let socket = Socket::new(NETLINK_SOCK_DIAG)?;
    socket.send(&bytes, 0)?;
    Ok(socket)
}

/// Receives one datagram, and visits each report in it, parsed and as raw bytes. Returns whether
/// the datagram ends a listing.
fn receive(
    socket: &Socket,
    buffer: &mut Vec<u8>,
    visit: &mut impl FnMut(&InetResponse, &[u8]),
) -> io::Result<bool> {
    buffer.clear();
    socket.recv(buffer, 0)?;
    let mut rest = &buffer[..];
    while !rest.is_empty() {
        let message =
            NetlinkMessage::<SockDiagMessage>::deserialize(rest).map_err(io::Error::other)?;
        match message.payload {
            NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(response)) => {
                visit(&response, rest);
            }
            NetlinkPayload::Error(error) => return Err(error.to_io()),
            NetlinkPayload::Done(done) if done.code < 0 => {
                return Err(io::Error::from_raw_os_error(-done.code));
            }
            NetlinkPayload::Done(_) => return Ok(true),
            _ => {}
        }
        let length = (message.header.length as usize).next_multiple_of(4);
        rest = rest.get(length..).unwrap_or_default();
    }
    Ok(false)
}

/// Makes a connection of the kernel's report. `is_listed` is false for an announced closing.
/// Returns `None` for a socket that never had a peer.
fn connection(
    response: &InetResponse,
    message: &[u8],
    is_listed: bool,
    now: Instant,
) -> Option<ObservedConnection> {
    let millis = |bytes: &[u8], at: usize| {
        Some(Duration::from_millis(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?).into()))
    };
    let lingers = response.header.timer == Some(Timer::TimeWait);
    let (silence, bytes_received) = if lingers {
        (TIME_WAIT.saturating_sub(millis(message, EXPIRES)?), 0)
    } else {
        let info = response.nlas.iter().find_map(|attribute| match attribute {
            Nla::TcpInfo(info) => Some(info),
            _ => None,
        })?;
        let bytes = u64::from_ne_bytes(*info.get(BYTES_RECEIVED..)?.first_chunk()?);
        (millis(info, LAST_DATA_RECV)?, bytes)
    };
    let id = &response.header.socket_id;
    if id.destination_port == 0 {
        return None;
    }
    let state = if lingers {
        TcpState::Lingering
    } else if is_listed {
        TcpState::Open
    } else {
        TcpState::Closed
    };
    Some(ObservedConnection {
        id: u64::from_ne_bytes(id.cookie),
        local: SocketAddr::new(id.source_address.to_canonical(), id.source_port),
        remote: SocketAddr::new(id.destination_address.to_canonical(), id.destination_port),
        state,
        last_heard: now.checked_sub(silence)?,
        bytes_received,
    })
}
