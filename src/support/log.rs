//! Logs to stdout through a bounded queue, so that a blocked reader never stalls a probe.

use std::io;

use super::counters::DROPPED_LOG_LINES;
use super::log_queue::LogQueue;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[must_use]
pub struct Log(LogQueue);

impl Log {
    pub fn start(format: LogFormat) -> io::Result<Self> {
        let queue = LogQueue::start();
        let writer = queue.clone();
        let builder =
            tracing_subscriber::fmt().with_target(false).with_writer(move || writer.clone());
        match format {
            LogFormat::Text => builder.try_init(),
            LogFormat::Json => builder.json().flatten_event(true).try_init(),
        }
        .map_err(io::Error::other)?;
        Ok(Self(queue))
    }

    /// Writes out what is queued. That can block on stdout, which must not hold up the exit.
    pub async fn finish(self) {
        self.0.finish().await;
    }
}

/// How many lines found the queue full.
pub fn dropped_lines() -> u64 {
    DROPPED_LOG_LINES.get()
}
