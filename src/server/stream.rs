//! An accepted socket that skips any PROXY prefix, and joins the event loop only if it must wait.
//!
//! A probe's request is there when it is accepted, and its answer fits the send buffer. So most
//! connections take one read, one write and a close.

use std::io::{self, IoSlice, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use socket2::Socket;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

use super::proxy::{self, Prefix};

/// Holds back an answer until the close that follows, so that both leave in one packet.
#[cfg(target_os = "linux")]
const SEND_WITH_CLOSE: libc::c_int = libc::MSG_MORE;
#[cfg(not(target_os = "linux"))]
const SEND_WITH_CLOSE: libc::c_int = 0;

pub struct Stream {
    socket: Arc<Socket>,
    registered: Option<AsyncFd<Arc<Socket>>>,
    prefix: PrefixState,
    closes_next: Arc<AtomicBool>,
}

enum PrefixState {
    /// The first bytes, which are too few to tell.
    Undecided(Vec<u8>),
    Skipping(usize),
}

impl Stream {
    /// `closes_next` is set once the connection will end after the answer being written.
    pub fn new(socket: Socket, closes_next: Arc<AtomicBool>) -> Self {
        Self {
            socket: Arc::new(socket),
            registered: None,
            prefix: PrefixState::Undecided(Vec::new()),
            closes_next,
        }
    }

    fn poll_io(
        &mut self,
        cx: &mut Context,
        interest: Interest,
        mut io: impl FnMut(&Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let registered = match &mut self.registered {
            Some(registered) => registered,
            unregistered => match io(&self.socket) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    unregistered.insert(crate::sys::register(
                        self.socket.clone(),
                        Interest::READABLE | Interest::WRITABLE,
                    )?)
                }
                done => return Poll::Ready(done),
            },
        };
        loop {
            let mut readiness = ready!(if interest.is_readable() {
                registered.poll_read_ready(cx)
            } else {
                registered.poll_write_ready(cx)
            })?;
            if let Ok(done) = readiness.try_io(|socket| io(socket.get_ref())) {
                return Poll::Ready(done);
            }
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        // Most requests fit, and an idle connection then touches only one page of its buffer.
        let space = buf.initialize_unfilled_to(buf.remaining().min(1024));
        loop {
            let held = match &self.prefix {
                PrefixState::Undecided(start) => start.as_slice(),
                PrefixState::Skipping(_) => &[],
            };
            let (kept, free) =
                space.split_at_mut_checked(held.len()).ok_or(io::ErrorKind::InvalidInput)?;
            kept.copy_from_slice(held);
            let filled =
                match ready!(self.poll_io(cx, Interest::READABLE, |mut socket| socket.read(free)))?
                {
                    0 => return Poll::Ready(Ok(())),
                    read => kept.len() + read,
                };
            let skip = match self.prefix {
                PrefixState::Skipping(left) => Prefix::Length(left),
                PrefixState::Undecided(_) => proxy::measure(&space[..filled]),
            };
            let Prefix::Length(skip) = skip else {
                self.prefix = PrefixState::Undecided(space[..filled].to_vec());
                continue;
            };
            self.prefix = PrefixState::Skipping(skip.saturating_sub(filled));
            if skip < filled {
                space.copy_within(skip..filled, 0);
                buf.advance(filled - skip);
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let flags = if self.closes_next.load(Ordering::Relaxed) { SEND_WITH_CLOSE } else { 0 };
        self.poll_io(cx, Interest::WRITABLE, |socket| socket.send_vectored_with_flags(data, flags))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Sends what was held back. A bare close would discard it if any input were still unread.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(self.socket.shutdown(std::net::Shutdown::Write))
    }
}
