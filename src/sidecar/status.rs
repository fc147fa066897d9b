//! The JSON that the admin port returns for `GET /status`. `probeshim status`, the admin page, the
//! metrics and the kubectl plugin are all made from it. All text in it is safe to print.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::rules::verdict::Probe;
use crate::support::text;

/// The whole state of a sidecar at one moment.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub version: String,
    pub now: Time,
    pub started: Time,
    pub checks: Vec<CheckStatus>,
    pub drain: DrainStatus,
    /// When the snooze ends, or `None` if there is none.
    pub snoozed_until: Option<Time>,
    /// The last restart of the app for which `onRestart` was fetched.
    pub restart: Option<Restart>,
    /// The newest answer to `onRestart`.
    pub evidence: Option<Evidence>,
    pub reloads: Reloads,
}

impl Status {
    /// Returns the name and the reason of a check whose `live` list fails, if there is one.
    pub(crate) fn why_not_live(&self) -> Option<String> {
        self.checks.iter().filter(|check| !check.optional).find_map(|check| {
            let live = check.live.as_ref().filter(|live| live.passing == Some(false))?;
            Some(format!("{}: {}", check.name, live.reason.as_ref()?))
        })
    }

    /// Says in one line until when liveness is snoozed, if it is.
    pub fn describe_snooze(&self) -> Option<String> {
        let until = self.snoozed_until?;
        let left = text::duration(until.since(self.now));
        Some(format!("liveness is snoozed until {until}, which is in {left}"))
    }

    /// Returns what the probe's own path would answer from the last results, or `None`
    /// if no check has a list for it.
    pub fn overall(&self, probe: Probe) -> Option<Overall> {
        let required = self.checks.iter().filter(|check| !check.optional);
        let lists = required.flat_map(CheckStatus::lists).filter(|(of, _)| *of == probe);
        let verdicts: Vec<Option<bool>> = lists.map(|(_, list)| list.passing).collect();
        if verdicts.is_empty() {
            None
        } else if probe == Probe::Ready && self.drain.draining {
            Some(Overall::Draining)
        } else if probe == Probe::Live && self.snoozed_until.is_some() {
            Some(Overall::Snoozed)
        } else if verdicts.contains(&Some(false)) {
            Some(Overall::Failing)
        } else if verdicts.contains(&None) {
            Some(Overall::Unprobed)
        } else {
            Some(Overall::Passing)
        }
    }
}

/// What all of a sidecar's checks together say to one probe.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Overall {
    Passing,
    Failing,
    Draining,
    /// Liveness passes, whatever the checks say.
    Snoozed,
    /// A check has not been fetched yet.
    Unprobed,
}

impl Overall {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passing => "passing",
            Self::Failing => "failing",
            Self::Draining => "draining",
            Self::Snoozed => "snoozed",
            Self::Unprobed => "unprobed",
        }
    }
}

/// One check's verdicts and recent history.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckStatus {
    pub name: String,
    /// What the check fetches, in words.
    pub source: String,
    /// Whether it is part of no probe's verdict.
    pub optional: bool,
    /// The state of each list, or `None` if the check has no such list.
    pub ready: Option<ListStatus>,
    pub live: Option<ListStatus>,
    pub startup: Option<ListStatus>,
    /// Whether `drainWhen` passes, or `None` if the check has none.
    pub draining: Option<bool>,
    /// `None` if the check has no `idleWhen`, or has not been fetched.
    pub idle: Option<Idleness>,
    /// The recent changes of all its lists, oldest first.
    pub changes: Vec<Change>,
    /// The recent fetches, oldest first.
    pub fetches: Vec<Fetch>,
}

/// The verdict of a check's `idleWhen` list.
#[derive(Serialize, Deserialize)]
pub struct Idleness {
    pub passing: bool,
    pub reason: Option<String>,
}

impl CheckStatus {
    /// Returns the lists that the check has, each with its probe.
    pub fn lists(&self) -> impl Iterator<Item = (Probe, &ListStatus)> {
        let lists = Probe::ALL.into_iter().zip([&self.ready, &self.live, &self.startup]);
        lists.filter_map(|(probe, list)| Some((probe, list.as_ref()?)))
    }

    /// Returns the changes, newest first. Each list's last failure is among them, however old it
    /// is.
    pub fn history(&self) -> Vec<&Change> {
        let mut history: Vec<&Change> = self.changes.iter().rev().collect();
        let failures = self.lists().filter_map(|(_, list)| list.last_failure.as_ref());
        for failure in failures {
            let is_same = |change: &Change| change.at == failure.at && change.list == failure.list;
            if !self.changes.iter().any(is_same) {
                let position = history.partition_point(|change| change.at >= failure.at);
                history.insert(position, failure);
            }
        }
        history
    }
}

/// The state of one list of rules: a check's `ready`, `live` or `startup`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListStatus {
    /// `None` until the first fetch.
    pub passing: Option<bool>,
    pub state: Option<Standing>,
    pub reason: Option<String>,
    /// When `passing` last changed.
    pub since: Option<Time>,
    /// How often `passing` has changed.
    pub turns: u64,
    pub last_failure: Option<Change>,
}

/// What a list says, in the words of logs and status pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Passing,
    /// probeshim cannot tell how the app is. Liveness probes still pass.
    Inconclusive,
    /// Its rules fail, but not yet for `failAfter`. Probes still pass.
    Tolerated,
    Failing,
}

impl Standing {
    /// Whether a probe gets 200 from a list in this state.
    pub(crate) fn passes(self) -> bool {
        self != Self::Failing
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Passing => "passing",
            Self::Inconclusive => "inconclusive",
            Self::Tolerated => "tolerated",
            Self::Failing => "failing",
        }
    }
}

/// A period in which one list had one state and reason.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub at: Time,
    /// When the period ended, or `None` while it lasts.
    pub until: Option<Time>,
    pub list: String,
    pub state: Standing,
    pub reason: Option<String>,
}

impl Change {
    pub fn lasted(&self, now: Time) -> Duration {
        self.until.unwrap_or(now).since(self.at)
    }
}

/// When one fetch ended, how long it took, and whether it got a complete answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fetch {
    pub at: Time,
    pub seconds: f64,
    pub answered: bool,
}

/// The state of the drain. It displays as one line for people.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainStatus {
    pub draining: bool,
    /// Whether the drain has ended, so that the app may stop.
    pub over: bool,
    pub timed_out: bool,
    pub causes: Vec<String>,
    pub elapsed_seconds: f64,
    pub timeout_seconds: f64,
    /// The conditions that are not met, in words. After a timeout, those that were not met then.
    pub waiting_for: Vec<String>,
    /// Why traffic cannot be watched, if the kernel does not report it.
    pub traffic_unwatched: Option<String>,
    /// How the call stands, in words. `None` if the config has no `notify`.
    pub notify: Option<String>,
    pub balancers: Vec<BalancerStatus>,
}

impl fmt::Display for DrainStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.draining {
            return write!(f, "not draining");
        }
        let causes = self.causes.join(", ");
        let waiting_for = self.waiting_for.join("; ");
        if self.timed_out {
            write!(f, "drain timed out ({causes}), still waiting for {waiting_for}")?;
        } else if self.over {
            write!(f, "drained ({causes})")?;
        } else if self.waiting_for.is_empty() {
            write!(f, "draining ({causes})")?;
        } else {
            write!(f, "draining ({causes}), waiting for {waiting_for}")?;
        }
        if let Some(state) = &self.notify {
            write!(f, " [notify {state}]")?;
        }
        if let Some(why) = &self.traffic_unwatched {
            write!(f, " [traffic cannot be watched: {why}]")?;
        }
        Ok(())
    }
}

/// A load balancer that has lately checked this pod.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BalancerStatus {
    pub address: String,
    /// The time since its last check.
    pub silent_seconds: f64,
    /// The longest recent time between two of its checks.
    pub longest_gap_seconds: f64,
    /// How many 503s it has had in this drain.
    pub refusals: u32,
}

/// A preStop hook that came while the pod was not being deleted. It displays as one line for people.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restart {
    pub at: Time,
    /// The check whose `live` list failed at that time, and why.
    pub reason: Option<String>,
    /// Why `onRestart` got no answer, if it did not.
    pub fetch_error: Option<String>,
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the app's preStop hook announced a restart at {}", self.at)?;
        if let Some(reason) = &self.reason {
            write!(f, ", while liveness failed on {reason}")?;
        }
        if let Some(error) = &self.fetch_error {
            write!(f, " [onRestart got no answer: {error}]")?;
        }
        Ok(())
    }
}

/// Describes an answer to `onRestart`, which `GET /evidence` returns. It displays as one line for
/// people.
#[derive(Clone, Serialize, Deserialize)]
pub struct Evidence {
    pub at: Time,
    /// What was fetched, in words.
    pub source: String,
    pub bytes: usize,
    /// Says so if the answer is not whole, or has an error status.
    pub caveat: Option<String>,
    /// The start of the answer. It may have several lines.
    pub excerpt: String,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = text::size(self.bytes);
        write!(f, "evidence taken at {}: {size} from {}", self.at, self.source)?;
        self.caveat.iter().try_for_each(|caveat| write!(f, " [{caveat}]"))
    }
}

/// What became of the edits to the config file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reloads {
    pub applied: u64,
    pub rejected: u64,
    /// Why the file as it is now is not the config in force.
    pub rejection: Option<String>,
}

/// A time that is RFC 3339 with milliseconds in JSON, and displays to the second.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Time(pub SystemTime);

impl Time {
    /// Returns the time from `earlier` to this, or zero if the clock was set back.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).unwrap_or_default()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_rfc3339_seconds(self.0).fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(self.0))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(deserializer)?)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}
