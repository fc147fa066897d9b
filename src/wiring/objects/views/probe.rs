//! A container's readiness, liveness or startup probe.

use super::handler::{Exec, Handler, HttpGet};
use super::key;
use super::view::{count, present, view};
use crate::rules::verdict::Probe;
use crate::yaml::Node;

/// The key under which a container holds its probe of this kind.
pub(crate) fn probe_field(kind: Probe) -> &'static str {
    match kind {
        Probe::Ready => key::READINESS_PROBE,
        Probe::Live => key::LIVENESS_PROBE,
        Probe::Startup => key::STARTUP_PROBE,
    }
}

/// The keys of a probe, other than its handler.
const TIMING_KEYS: [&str; 6] = [
    key::INITIAL_DELAY_SECONDS,
    key::PERIOD_SECONDS,
    key::TIMEOUT_SECONDS,
    "successThreshold",
    key::FAILURE_THRESHOLD,
    key::TERMINATION_GRACE_PERIOD_SECONDS,
];
/// The keys of each of a probe's handlers.
const HANDLER_KEYS: [(&str, &[&str]); 4] = [
    (key::EXEC, &[key::COMMAND]),
    (key::HTTP_GET, &[key::PATH, key::PORT, key::HOST, key::SCHEME, key::HTTP_HEADERS, "protocol"]),
    (key::TCP_SOCKET, &[key::PORT, key::HOST]),
    (key::GRPC, &[key::PORT, key::SERVICE, "mode"]),
];

view! {
    /// A probe as the manifest has it: a handler and its timing. [`Probe`] is only its kind.
    ProbeSpec
}

impl<'a> ProbeSpec<'a> {
    /// Every handler that it has. A valid probe has exactly one.
    pub(crate) fn handlers(self) -> impl Iterator<Item = Handler<'a>> {
        Handler::all_in(self.0)
    }

    /// Its handler, if it has exactly one.
    pub(crate) fn handler(self) -> Option<Handler<'a>> {
        let mut handlers = self.handlers();
        match (handlers.next(), handlers.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    pub(crate) fn exec(self) -> Option<Exec<'a>> {
        present(self.0, key::EXEC).map(Exec::new)
    }

    pub(crate) fn http_get(self) -> Option<HttpGet<'a>> {
        present(self.0, key::HTTP_GET).map(HttpGet::new)
    }

    /// The words of its command. There are none unless it is an `exec` probe.
    pub(crate) fn command(self) -> Vec<&'a str> {
        self.exec().map(Exec::command).unwrap_or_default()
    }

    pub(crate) fn timing(self) -> Timing {
        // Kubernetes takes a zero for a missing value.
        let read = |key| count(self.0, key).filter(|number| *number > 0);
        Timing {
            delay: read(key::INITIAL_DELAY_SECONDS).unwrap_or(0),
            period: read(key::PERIOD_SECONDS).unwrap_or(10),
            timeout: read(key::TIMEOUT_SECONDS).unwrap_or(1),
            failures: read(key::FAILURE_THRESHOLD).unwrap_or(3),
        }
    }

    /// The first of its keys, or of its handler's, that this program does not know. A later
    /// Kubernetes may give such a key a meaning that a translation would lose.
    pub(crate) fn unknown_key(self) -> Option<&'a str> {
        let filled = |map: &'a Node| map.entries().filter(|(_, value)| !value.is_null());
        filled(self.0).find_map(|(name, value)| {
            match HANDLER_KEYS.iter().find(|(handler, _)| *handler == name) {
                Some((_, known)) => {
                    filled(value).map(|(key, _)| key).find(|it| !known.contains(it))
                }
                None => (!TIMING_KEYS.contains(&name)).then_some(name),
            }
        })
    }

    /// The grace period that replaces the pod's when this probe gets its container killed.
    pub(crate) fn grace_seconds(self) -> Option<u64> {
        count(self.0, key::TERMINATION_GRACE_PERIOD_SECONDS)
    }
}

/// A probe's timing in seconds, with the kubelet's defaults filled in.
pub(crate) struct Timing {
    /// The wait between the container's start and the first probe.
    pub delay: u64,
    pub period: u64,
    pub timeout: u64,
    /// How many failures in a row the kubelet acts on.
    pub failures: u64,
}

impl Timing {
    /// How many seconds of failure the probe tolerates.
    pub(crate) fn window(&self) -> u64 {
        self.period.saturating_mul(self.failures)
    }

    /// The seconds from the first failure to the one that the kubelet acts on.
    pub(crate) fn first_to_last_failure(&self) -> u64 {
        self.window().saturating_sub(self.period)
    }
}

/// Edits the timing of a probe.
pub(crate) struct ProbeSpecMut<'a>(&'a mut Node);

impl<'a> ProbeSpecMut<'a> {
    pub(crate) fn new(probe: &'a mut Node) -> Self {
        Self(probe)
    }

    /// Reads the probe with the edits made so far.
    pub(crate) fn view(&self) -> ProbeSpec<'_> {
        ProbeSpec(self.0)
    }

    /// Copies every field of another probe but its handler, with quoting and comments.
    pub(crate) fn copy_timing_from(&mut self, other: ProbeSpec) {
        for (name, value) in other.0.entries() {
            if !key::PROBE_HANDLERS.contains(&name) {
                self.0.entry(&[name]).clone_from(value);
            }
        }
    }

    pub(crate) fn set_period(&mut self, seconds: u64) {
        self.0.set(key::PERIOD_SECONDS, seconds);
    }

    pub(crate) fn set_timeout(&mut self, seconds: u64) {
        self.0.set(key::TIMEOUT_SECONDS, seconds);
    }

    pub(crate) fn remove_timeout(&mut self) {
        self.0.remove(key::TIMEOUT_SECONDS);
    }

    /// Sets the probe's own grace period, or removes it.
    pub(crate) fn set_grace_seconds(&mut self, seconds: Option<u64>) {
        match seconds {
            Some(seconds) => self.0.set(key::TERMINATION_GRACE_PERIOD_SECONDS, seconds),
            None => _ = self.0.remove(key::TERMINATION_GRACE_PERIOD_SECONDS),
        }
    }

    pub(crate) fn set_failure_threshold(&mut self, failures: u64) {
        self.0.set(key::FAILURE_THRESHOLD, failures);
    }
}
