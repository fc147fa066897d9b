//! Carries log lines to stdout, so that a reader that has stopped never stalls a probe.
//!
//! A thread writes the lines from a bounded queue. If that thread cannot start, as at the pod's PID
//! limit, each line is written at once, provided that stdout can take it. tracing-appender would
//! panic there.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::sync::oneshot;

use super::counters::DROPPED_LOG_LINES;
use super::poll::is_ready;

const QUEUED_LINES: usize = 512;
/// How long an exit waits for the queued lines to be written.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(250);

/// A writer that takes one whole line in each call, and drops the line rather than wait.
#[derive(Clone)]
pub(crate) struct LogQueue {
    /// `None` if the thread could not start.
    sender: Option<Sender<Message>>,
}

/// What the writing thread is sent.
enum Message {
    Line(Vec<u8>),
    /// Asks for a reply once all earlier lines are written.
    Flush(oneshot::Sender<()>),
}

impl LogQueue {
    /// Starts the writing thread, if the kernel allows one.
    pub(crate) fn start() -> Self {
        // Unlike the standard library's channel, this one takes memory only as it fills.
        let (sender, receiver) = channel(QUEUED_LINES);
        let thread = thread::Builder::new().name("log".into()).spawn(|| write_lines(receiver));
        Self { sender: thread.is_ok().then_some(sender) }
    }

    /// Waits until the queued lines are written, but not for long, since stdout may be blocked.
    pub(crate) async fn finish(&self) {
        let Some(sender) = &self.sender else {
            return;
        };
        let (reply, written) = oneshot::channel();
        if sender.try_send(Message::Flush(reply)).is_ok() {
            _ = tokio::time::timeout(FLUSH_TIMEOUT, written).await;
        } else {
            tokio::time::sleep(FLUSH_TIMEOUT).await;
        }
    }
}

impl Write for LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let is_taken = match &self.sender {
            Some(sender) => sender.try_send(Message::Line(line.into())).is_ok(),
            None => write_without_waiting(line),
        };
        if !is_taken {
            DROPPED_LOG_LINES.add_one();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The life of the writing thread.
fn write_lines(mut messages: Receiver<Message>) {
    while let Some(message) = messages.blocking_recv() {
        match message {
            Message::Line(line) => _ = io::stdout().write_all(&line),
            Message::Flush(reply) => _ = reply.send(()),
        }
    }
}

/// Writes as much of `line` as stdout takes at once, and returns whether that was all of it.
fn write_without_waiting(line: &[u8]) -> bool {
    let mut stdout = io::stdout();
    // A pipe that is ready for writing takes `PIPE_BUF` bytes without blocking.
    line.chunks(libc::PIPE_BUF).all(|piece| {
        is_ready(&stdout, libc::POLLOUT)
            && stdout.write_all(piece).is_ok()
            && stdout.flush().is_ok()
    })
}
