//! The snooze: a time for which liveness passes whatever the checks say, so that an app can be
//! held in a debugger.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tracing::{info, warn};

use super::drain::Marker;
use super::events::{Event, Events};
use super::status::Time;
use crate::support::text;
use crate::yaml::field::parse_duration;

/// The longest snooze. One that is forgotten must not turn liveness off for good.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// The sidecar's one snooze, which may or may not be under way.
pub(crate) struct Snooze {
    current: Mutex<Option<Period>>,
    /// Records the snooze, so that it outlives a restart of the sidecar.
    marker: OnceLock<Marker>,
    events: Events,
}

struct Period {
    until: Time,
    /// The task that ends the snooze.
    timer: AbortHandle,
}

/// Reads the length of a snooze.
pub fn parse_snooze(text: &str) -> Result<Duration, String> {
    match parse_duration(text)? {
        Duration::ZERO => Err("must be more than zero; resume ends a snooze".into()),
        length if length > LONGEST => Err("a snooze lasts 24h at most".into()),
        length => Ok(length),
    }
}

impl Snooze {
    pub(super) fn new(events: Events) -> Arc<Self> {
        Arc::new(Self { current: Mutex::default(), marker: OnceLock::new(), events })
    }

    /// Records snoozes in `marker` from now on, and continues one from before a restart.
    pub(crate) fn use_marker(self: &Arc<Self>, marker: Marker) {
        let marker = self.marker.get_or_init(|| marker);
        match marker.snooze_end().and_then(|end| end.duration_since(SystemTime::now()).ok()) {
            Some(left) => self.start(left.min(LONGEST)),
            None => marker.clear_snooze(),
        }
    }

    /// Starts a snooze in place of any other.
    pub(crate) fn start(self: &Arc<Self>, length: Duration) {
        let until = Time(SystemTime::now() + length);
        if let Some(marker) = self.marker.get() {
            marker.set_snooze(until.0);
        }
        let snooze = self.clone();
        let timer = tokio::spawn(async move {
            tokio::time::sleep(length).await;
            snooze.end();
        });
        let period = Period { until, timer: timer.abort_handle() };
        if let Some(replaced) = self.current.lock().replace(period) {
            replaced.timer.abort();
        }
        let message = format!("liveness is snoozed for {}, until {until}", text::duration(length));
        warn!("{message}");
        self.events.post(Event::new(false, "Snoozed", &message));
    }

    /// Ends the snooze, if there is one.
    pub(crate) fn end(&self) {
        if let Some(period) = self.current.lock().take() {
            period.timer.abort();
            if let Some(marker) = self.marker.get() {
                marker.clear_snooze();
            }
            let message = "the snooze has ended, so liveness follows the checks again";
            info!("{message}");
            self.events.post(Event::new(false, "SnoozeEnded", message));
        }
    }

    /// Returns when the snooze ends, or `None` if there is none.
    pub(crate) fn until(&self) -> Option<Time> {
        self.current.lock().as_ref().map(|period| period.until)
    }
}
