//! An accepted socket that is registered with the event loop only when it has to wait.
//!
//! A probe's request has usually arrived when its connection is accepted, and the answer fits the
//! send buffer. Trying each at once saves system calls and wake-ups. docs/benchmarks.md says how
//! much.

use std::io;
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use socket2::Socket;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, Interest, ReadBuf};

use super::sys;

/// A socket that tries to read or write first, and asks the event loop only if that would block.
pub(crate) struct EagerSocket {
    socket: Arc<Socket>,
    /// The registration with the event loop and what it is for, once one has been needed.
    watched: Option<(AsyncFd<Arc<Socket>>, Interest)>,
    /// Whether the first read is still to come, which is tried without asking the event loop.
    expects_input: bool,
}

impl EagerSocket {
    /// Wraps `socket`, which must be non-blocking.
    pub(crate) fn new(socket: Arc<Socket>) -> Self {
        Self { socket, watched: None, expects_input: true }
    }

    /// Sends some of `data` with the `flags` of `send(2)`, and returns how much.
    pub(crate) fn poll_send(
        &mut self,
        cx: &mut Context,
        data: &[u8],
        flags: libc::c_int,
    ) -> Poll<io::Result<usize>> {
        loop {
            match self.socket.send_with_flags(data, flags) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let watched = self.watch(cx, Interest::READABLE | Interest::WRITABLE)?;
                    ready!(watched.poll_write_ready(cx))?.clear_ready();
                }
                done => return Poll::Ready(done),
            }
        }
    }

    /// Ends the sending side, which also sends any data that the kernel held back. A bare close
    /// would discard that data if any input were still unread.
    pub(crate) fn finish(&self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Write)
    }

    /// Returns the registration with the event loop, after making or widening it to cover
    /// `interest`.
    fn watch(&mut self, cx: &Context, interest: Interest) -> io::Result<&AsyncFd<Arc<Socket>>> {
        let entry = match self.watched.take() {
            Some((watched, covered)) if covered | interest == covered => (watched, covered),
            too_narrow => {
                if let Some(registration) = too_narrow {
                    drop(registration);
                    // A new registration forgets who was waiting to read, so have them ask again.
                    cx.waker().wake_by_ref();
                }
                (sys::register(self.socket.clone(), interest)?, interest)
            }
        };
        Ok(&self.watched.insert(entry).0)
    }
}

impl AsyncRead for EagerSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.expects_input) {
            match sys::receive(&self.socket, buf) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => return Poll::Ready(done.map(drop)),
            }
        }
        let watched = self.watch(cx, Interest::READABLE)?;
        loop {
            let mut readiness = ready!(watched.poll_read_ready(cx))?;
            if let Ok(received) = readiness.try_io(|socket| sys::receive(socket.get_ref(), buf)) {
                // A short read has emptied the socket, so another would only say so.
                if received? > 0 && buf.remaining() > 0 {
                    readiness.clear_ready();
                }
                return Poll::Ready(Ok(()));
            }
        }
    }
}
