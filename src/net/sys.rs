//! The few socket calls that no safe crate offers.
#![allow(unsafe_code)]

use std::io;
#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;
use std::sync::Arc;

use socket2::Socket;
use tokio::io::unix::AsyncFd;
use tokio::io::{Interest, ReadBuf};

use crate::support::poll::is_ready;

/// Has the event loop watch `socket`.
pub(crate) fn register(
    socket: Arc<Socket>,
    interest: Interest,
) -> io::Result<AsyncFd<Arc<Socket>>> {
    // SAFETY: a `Socket` owns its descriptor, and the `Arc` keeps it open and unchanged.
    Ok(unsafe { AsyncFd::register_with_interest(socket, interest) }?)
}

/// Reads into `buf` without clearing it first. Returns how many bytes came.
pub(crate) fn receive(socket: &Socket, buf: &mut ReadBuf) -> io::Result<usize> {
    // SAFETY: `recv` only writes to the buffer, and has initialised as many bytes as it reports.
    let received = unsafe {
        let received = socket.recv(buf.unfilled_mut())?;
        buf.assume_init(received);
        received
    };
    buf.advance(received);
    Ok(received)
}

/// Whether a connection waits to be accepted. Asking costs a fraction of an `accept` that finds
/// none.
pub(crate) fn has_pending_connection(listener: &Socket) -> bool {
    is_ready(listener, libc::POLLIN)
}

/// Has the kernel keep a connection until its request has arrived, which saves a wake-up.
#[cfg(target_os = "linux")]
pub(crate) fn defer_accept(listener: &Socket) {
    let seconds: libc::c_int = 1;
    // SAFETY: the descriptor is open, and the pointer and length describe `seconds`.
    unsafe {
        let value = (&raw const seconds).cast();
        let length = size_of_val(&seconds) as libc::socklen_t;
        libc::setsockopt(
            listener.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_DEFER_ACCEPT,
            value,
            length,
        );
    }
}
