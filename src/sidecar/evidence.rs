//! Fetches `onRestart` when the kubelet is about to restart the app, and keeps the newest answer.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hyper::body::Bytes;
use parking_lot::Mutex;
use tracing::{debug, info, warn};

use super::status::{Evidence, Restart, Time};
use crate::config::{EVIDENCE_TIMEOUT, MAX_EVIDENCE};
use crate::rules::observation::Observation;
use crate::source::{Fetcher, Limits, Shared, Source};
use crate::support::failure::FetchErrorKind;
use crate::support::throttle::Throttle;
use crate::support::{memory, text, threads};

/// Anyone who reaches the probe port can call the hook, and a thread dump halts the app briefly.
const BETWEEN_FETCHES: Duration = Duration::from_secs(60);
/// This much more is read than is kept, so that a secret across the cut is whole, and so is hidden.
const READ_AHEAD: usize = 256 << 10;
/// How many characters of the answer the status holds.
const EXCERPT_WIDTH: usize = 1000;

/// What is known of the app's last restart.
pub(crate) struct Recorder {
    throttle: Mutex<Throttle>,
    /// Held during a fetch, so that a hook that arrives meanwhile can wait for it too.
    fetching: Arc<tokio::sync::Mutex<()>>,
    restart: Mutex<Option<Restart>>,
    /// The newest answer. It is from an earlier restart if the last one got none.
    answer: Mutex<Option<(Evidence, Bytes)>>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self {
            throttle: Mutex::new(Throttle::new(1, BETWEEN_FETCHES)),
            fetching: Arc::default(),
            restart: Mutex::default(),
            answer: Mutex::default(),
        }
    }
}

impl Recorder {
    pub(super) fn restart(&self) -> Option<Restart> {
        self.restart.lock().clone()
    }

    pub(super) fn evidence(&self) -> Option<Evidence> {
        self.answer.lock().as_ref().map(|(evidence, _)| evidence.clone())
    }

    /// Keeps and logs the result of the fetch for `restart`.
    fn record(&self, mut restart: Restart, taken: Result<(Evidence, Bytes), String>) {
        match taken {
            Ok((evidence, answer)) => {
                info!(
                    bytes = evidence.bytes,
                    "kept the answer to onRestart; probeshim evidence prints it"
                );
                *self.answer.lock() = Some((evidence, answer));
            }
            Err(why) => {
                warn!(reason = %why, "onRestart got no answer");
                restart.fetch_error = Some(why);
            }
        }
        *self.restart.lock() = Some(restart);
    }

    /// Fetches `source` if the rate allows, and waits for the answer. `reason` tells why liveness
    /// fails, if it does.
    pub(super) async fn take(
        self: &Arc<Self>,
        source: Arc<Source>,
        shared: Shared,
        reason: impl FnOnce() -> Option<String>,
    ) {
        if let Ok(turn) = self.fetching.clone().try_lock_owned()
            && self.throttle.lock().allow(Instant::now())
        {
            let at = Time(SystemTime::now());
            let restart = Restart { at, reason: reason(), fetch_error: None };
            let recorder = self.clone();
            // The fetch has a task of its own, so that a caller who hangs up cancels nothing.
            tokio::spawn(async move {
                recorder.record(restart, fetch(source, shared, at).await);
                drop(turn);
                memory::release_memory_soon();
            });
        } else {
            debug!("onRestart is not fetched again within a minute");
        }
        _ = tokio::time::timeout(EVIDENCE_TIMEOUT, self.fetching.lock()).await;
    }

    /// Returns the newest answer to `onRestart`.
    pub(crate) fn text(&self) -> Option<Bytes> {
        self.answer.lock().as_ref().map(|(_, answer)| answer.clone())
    }
}

/// Fetches `source`, and returns its answer as it is kept. The error is safe to print.
async fn fetch(source: Arc<Source>, shared: Shared, at: Time) -> Result<(Evidence, Bytes), String> {
    let max_body = MAX_EVIDENCE + READ_AHEAD;
    let limits =
        Limits { timeout: EVIDENCE_TIMEOUT, max_body, reads_body: true, reads_headers: false };
    let fetched = Fetcher::new(source.clone(), limits, shared).fetch_what_arrives().await;
    let answer = fetched.map_err(|error| error.to_string())?;
    // The search for secrets would hold up the probes.
    let kept = threads::run_brief(move || keep(&answer, &source, at)).await;
    kept.map_err(|error| error.to_string())?
}

/// Makes an answer safe to print, cuts it, and describes it.
fn keep(answer: &Observation, source: &Source, at: Time) -> Result<(Evidence, Bytes), String> {
    let Some(body) = &answer.body else {
        return Err(answer.fault.as_ref().map_or("no such file".into(), ToString::to_string));
    };
    let hidden = match answer.text() {
        Ok(decoded) => answer.secrets.hide(&decoded.text, MAX_EVIDENCE),
        Err(_) => answer.secrets.hide(&String::from_utf8_lossy(body), MAX_EVIDENCE),
    };
    let mut kept = text::printable_lines(&hidden);
    let caveat = match (&answer.fault, answer.status) {
        (Some(fault), _) if fault.kind != FetchErrorKind::TooLarge => Some(fault.to_string()),
        (fault, _) if fault.is_some() || kept.len() > MAX_EVIDENCE => {
            Some(format!("cut at {}", text::size(MAX_EVIDENCE)))
        }
        (_, Some(status)) if answer.has_error_status() => Some(text::status(status)),
        _ => None,
    };
    kept.truncate(text::char_boundary_before(&kept, MAX_EVIDENCE));
    kept.shrink_to_fit();
    let excerpt = kept.chars().take(EXCERPT_WIDTH).collect();
    let evidence = Evidence { at, source: source.to_string(), bytes: kept.len(), caveat, excerpt };
    Ok((evidence, kept.into()))
}
