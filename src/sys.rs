//! The few system calls that no safe crate offers, and handing freed memory back.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use socket2::Socket;
use tokio::io::unix::AsyncFd;
use tokio::io::{Interest, ReadBuf};
use tokio::sync::Notify;

static MEMORY_FREED: Notify = Notify::const_new();

/// Keeps a large body's pages for a moment, so that the next fetch need not fault them in again.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes two integers and only sets allocator parameters.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

/// Call after a burst of allocation has been freed.
pub fn release_memory_soon() {
    MEMORY_FREED.notify_one();
}

/// Serves [`release_memory_soon`]. It sleeps until that is called.
pub async fn release_memory_when_asked() {
    loop {
        MEMORY_FREED.notified().await;
        tokio::time::sleep(Duration::from_millis(500)).await;
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: malloc_trim takes an integer and only touches free memory.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

/// Has the event loop watch `socket`.
pub fn register(socket: Arc<Socket>, interest: Interest) -> io::Result<AsyncFd<Arc<Socket>>> {
    // SAFETY: a `Socket` owns its descriptor, and the `Arc` keeps it open and unchanged.
    Ok(unsafe { AsyncFd::register_with_interest(socket, interest) }?)
}

/// Reads into `buf` without clearing it first. Returns how many bytes came.
pub fn receive(socket: &Socket, buf: &mut ReadBuf) -> io::Result<usize> {
    // SAFETY: `recv` only writes to the buffer, and has initialised as many bytes as it reports.
    let received = unsafe {
        let received = socket.recv(buf.unfilled_mut())?;
        buf.assume_init(received);
        received
    };
    buf.advance(received);
    Ok(received)
}

/// Whether a connection waits. Asking costs a fraction of an `accept` that finds none.
pub fn has_pending_connection(listener: &Socket) -> bool {
    let mut watch = libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer and count describe `watch`, and the call does not block.
    unsafe { libc::poll(&raw mut watch, 1, 0) != 0 }
}

/// Has the kernel keep a connection until its request has arrived, which saves a wake-up.
#[cfg(target_os = "linux")]
pub fn defer_accept(listener: &Socket) {
    let seconds: libc::c_int = 1;
    // SAFETY: the descriptor is open, and the pointer and length describe `seconds`.
    unsafe {
        let (value, length) =
            ((&raw const seconds).cast(), size_of_val(&seconds) as libc::socklen_t);
        libc::setsockopt(
            listener.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_DEFER_ACCEPT,
            value,
            length,
        );
    }
}
