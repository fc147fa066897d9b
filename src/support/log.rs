//! Logs to stdout through a bounded queue, so that a blocked reader never stalls a probe.

use std::io;

use tracing::{Level, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::counters::DROPPED_LOG_LINES;
use super::log_queue::LogQueue;

/// The environment variable that turns debug logging on.
const LEVEL_VARIABLE: &str = "PROBESHIM_LOG";

/// How log lines are written.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// The running logger. Lines are written for as long as it is kept.
#[must_use]
pub struct Log(LogQueue);

impl Log {
    /// Starts the thread that writes the log, and sends the process's `tracing` events to it.
    pub fn start(format: LogFormat) -> io::Result<Self> {
        let queue = LogQueue::start();
        let writer = queue.clone();
        let level = chosen_level();
        let own_level = level.unwrap_or(Level::INFO);
        // Libraries stay at info, since their debug lines may hold requests with credentials.
        let filter = Targets::new().with_default(Level::INFO).with_target("probeshim", own_level);
        let builder = tracing_subscriber::fmt()
            .with_max_level(own_level)
            .with_target(false)
            .with_writer(move || writer.clone());
        match format {
            LogFormat::Text => builder.finish().with(filter).try_init(),
            LogFormat::Json => builder.json().flatten_event(true).finish().with(filter).try_init(),
        }
        .map_err(io::Error::other)?;
        if level.is_none() {
            warn!("{LEVEL_VARIABLE} is ignored, since it is neither info nor debug");
        }
        Ok(Self(queue))
    }

    /// Writes out what is queued. That can block on stdout, which must not hold up the exit.
    pub async fn finish(self) {
        self.0.finish().await;
    }
}

/// Reads the level from its variable. Returns `None` if that holds something else.
fn chosen_level() -> Option<Level> {
    let value = std::env::var_os(LEVEL_VARIABLE).unwrap_or_default().to_ascii_lowercase();
    match value.to_str()?.trim() {
        "" | "info" => Some(Level::INFO),
        "debug" => Some(Level::DEBUG),
        _ => None,
    }
}

/// Returns how many lines were dropped because the queue was full.
pub(crate) fn dropped_lines() -> u64 {
    DROPPED_LOG_LINES.get()
}
