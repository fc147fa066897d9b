//! Wraps an accepted socket for hyper. It drops the PROXY protocol prefix that some load balancers
//! send first, and sends a last answer and the close in one packet.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use socket2::Socket;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::proxy::{self, Prefix};
use crate::net::socket::EagerSocket;

/// The flag of `send` that holds back an answer until the close that follows.
#[cfg(target_os = "linux")]
const SEND_WITH_CLOSE: libc::c_int = libc::MSG_MORE;
#[cfg(not(target_os = "linux"))]
const SEND_WITH_CLOSE: libc::c_int = 0;

/// The most bytes that are read at once until the prefix is past. This holds most requests, and
/// leaves the rest of the buffer untouched, so that an idle connection takes less memory.
const FIRST_READ: usize = 1024;

/// An accepted connection, which reads as if it had no PROXY prefix.
pub(crate) struct Accepted<'a> {
    socket: EagerSocket,
    prefix: PrefixState,
    /// Set by the server once the connection will end after the answer being written.
    closes_after_answer: &'a AtomicBool,
}

/// How far the reading has got through the prefix.
enum PrefixState {
    /// These first bytes are too few to tell whether there is a prefix, or how long it is.
    Undecided(Vec<u8>),
    /// This many bytes of the prefix are still to come. With 0, the rest is HTTP.
    Skipping(usize),
}

impl<'a> Accepted<'a> {
    pub(crate) fn new(socket: Arc<Socket>, closes_after_answer: &'a AtomicBool) -> Self {
        Self {
            socket: EagerSocket::new(socket),
            prefix: PrefixState::Undecided(Vec::new()),
            closes_after_answer,
        }
    }
}

impl AsyncRead for Accepted<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let Self { socket, prefix, .. } = &mut *self;
        while !matches!(prefix, PrefixState::Skipping(0)) {
            // The bytes are read into the caller's buffer, but handed over only after the prefix.
            let size = buf.remaining().min(FIRST_READ);
            let mut chunk = ReadBuf::new(buf.initialize_unfilled_to(size));
            if let PrefixState::Undecided(earlier) = prefix {
                chunk.put_slice(earlier.get(..size).unwrap_or(earlier));
            }
            let length_before = chunk.filled().len();
            ready!(Pin::new(&mut *socket).poll_read(cx, &mut chunk))?;
            let length = chunk.filled().len();
            if length == length_before {
                // The caller has closed the connection.
                return Poll::Ready(Ok(()));
            }
            let measured = match prefix {
                PrefixState::Skipping(left) => Prefix::Length(*left),
                PrefixState::Undecided(_) => proxy::measure(chunk.filled()),
            };
            let Prefix::Length(skip) = measured else {
                *prefix = PrefixState::Undecided(chunk.filled().into());
                continue;
            };
            *prefix = PrefixState::Skipping(skip.saturating_sub(length));
            if skip < length {
                chunk.filled_mut().copy_within(skip.., 0);
                buf.advance(length - skip);
                return Poll::Ready(Ok(()));
            }
        }
        Pin::new(socket).poll_read(cx, buf)
    }
}

impl AsyncWrite for Accepted<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let flags =
            if self.closes_after_answer.load(Ordering::Relaxed) { SEND_WITH_CLOSE } else { 0 };
        self.socket.poll_send(cx, data, flags)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(self.socket.finish())
    }
}
