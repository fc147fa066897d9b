//! One pod's line in the list, from its sidecar, its status and its Events.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use probeshim::api::rules::Probe;
use probeshim::api::status::{Overall, Standing, Status, Time};
use probeshim::api::terminal::duration;
use probeshim::api::terminal::output::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};
use serde::Serialize;

use super::disagreement::Disagreement;
use super::wiring::{Outlook, PodWiring};
use crate::plugin::event::Event;
use crate::plugin::pod::{ContainerStatus, Pod};
use crate::plugin::printable::printable;

/// How long before a pod turned unready an Event may still explain that. The kubelet reports a
/// probe's failures before it marks the pod.
const EVENT_LEAD: Duration = Duration::from_secs(120);

/// What is known of one pod, as the table and the JSON show it. All text in it is safe to print.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The pod's Ready condition.
    ready: bool,
    pub wired: bool,
    pub workload: String,
    /// The sidecar's own version, or else that of its wiring.
    version: Option<String>,
    config_from: Option<String>,
    /// Whether a new pod would be wired otherwise. `None` if that is not known.
    pub stale: Option<bool>,
    /// Whether it has no sidecar, although a new pod would.
    pub would_be_wired: bool,
    /// Whether the sidecar's verdict is not that of the pod's own probe. `None` if the sidecar runs
    /// and could not be asked, unless the pod is terminating.
    pub disagrees: Option<bool>,
    /// The injector's warnings.
    pub warnings: Vec<String>,
    /// The command that brings it up to date.
    pub restart: Option<String>,
    restarts: u64,
    /// What the sidecar says to each probe that it has a list for.
    verdicts: BTreeMap<&'static str, Overall>,
    reasons: Vec<Reason>,
    /// Why the sidecar could not be asked.
    not_asked: Option<String>,
    #[serde(skip)]
    pub outlook: Outlook,
    /// Whether it could disagree, and its sidecar could not be asked.
    #[serde(skip)]
    pub may_disagree: bool,
    /// Why a new pod in its place may not start.
    #[serde(skip)]
    pub pull_failure: Option<String>,
    /// Whether it has ended or is terminating, so that a sidecar which does not answer is normal.
    #[serde(skip)]
    is_leaving: bool,
    #[serde(skip)]
    has_succeeded: bool,
    #[serde(skip)]
    unready_since: Option<Time>,
}

/// One explanation of why a pod is unready or unwired.
#[derive(Serialize)]
struct Reason {
    from: Source,
    since: Option<Time>,
    text: String,
}

/// Where a reason was learnt.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Sidecar,
    Pod,
    Event,
    Injector,
}

impl Row {
    /// The row for a pod. `answer` is its sidecar's status, or why that could not be asked.
    pub fn new(pod: &Pod, wiring: &PodWiring, answer: &Result<Status, String>) -> Self {
        let status = answer.as_ref().ok();
        let disagreement =
            status.and_then(|status| Disagreement::of(pod, status, &wiring.probes_to_sidecar));
        let is_stale = matches!(wiring.outlook, Outlook::Stale(_));
        let mut row = Self {
            namespace: printable(&pod.metadata.namespace),
            name: printable(&pod.metadata.name),
            uid: printable(&pod.metadata.uid),
            ready: pod.is_ready(),
            wired: pod.has_sidecar(),
            workload: wiring.workload.clone(),
            version: status.map(|status| status.version.clone()).or_else(|| wiring.version.clone()),
            config_from: wiring.config_from.clone(),
            stale: (wiring.outlook != Outlook::Unknown).then_some(is_stale),
            would_be_wired: wiring.outlook == Outlook::WouldBeWired,
            disagrees: (status.is_some() || !pod.sidecar_is_running() || pod.is_terminating())
                .then_some(disagreement.is_some()),
            warnings: wiring.warnings.clone(),
            restart: None,
            outlook: wiring.outlook.clone(),
            may_disagree: status.is_none()
                && pod.sidecar_is_running()
                && Disagreement::is_possible(pod),
            pull_failure: None,
            is_leaving: pod.has_ended() || pod.is_terminating(),
            restarts: pod.restarts(),
            verdicts: BTreeMap::new(),
            reasons: Vec::new(),
            not_asked: answer.as_ref().err().map(|why| printable(why)),
            has_succeeded: pod.has_succeeded(),
            unready_since: pod.condition("Ready").last_transition_time,
        };
        if let Ok(status) = answer {
            row.add_verdicts(status);
        }
        row.add_pod_status(pod);
        if let Some(disagreement) = disagreement {
            row.add(Source::Sidecar, None, format!("disagrees: {disagreement}"));
        }
        if let Some(why) = &wiring.unwired {
            row.add(Source::Injector, pod.metadata.creation_timestamp, format!("not wired: {why}"));
        }
        match &wiring.outlook {
            Outlook::Stale(why) => row.add(Source::Injector, None, format!("stale: {why}")),
            Outlook::WouldStayUnwired(why) => {
                row.add(
                    Source::Injector,
                    None,
                    format!("a new pod would not be wired either: {why}"),
                );
            }
            Outlook::Same | Outlook::Unknown | Outlook::WouldBeWired => {}
        }
        row
    }

    fn add(&mut self, from: Source, since: Option<Time>, text: impl AsRef<str>) {
        self.reasons.push(Reason { from, since, text: printable(text.as_ref()) });
    }

    /// Adds the sidecar's verdicts, with a reason for a drain, for a snooze, and for each list that
    /// does not pass.
    fn add_verdicts(&mut self, status: &Status) {
        let verdict = |probe: Probe| Some((probe.name(), status.overall(probe)?));
        self.verdicts = Probe::ALL.into_iter().filter_map(verdict).collect();
        if status.drain.draining {
            let elapsed = Duration::try_from_secs_f64(status.drain.elapsed_seconds).ok();
            let since = elapsed.and_then(|elapsed| status.now.0.checked_sub(elapsed));
            self.add(Source::Sidecar, since.map(Time), status.drain.to_string());
        }
        if let Some(snooze) = status.describe_snooze() {
            self.add(Source::Sidecar, None, snooze);
        }
        for check in &status.checks {
            let name = format!("{}{}", check.name, if check.optional { " (optional)" } else { "" });
            let mut said = Vec::new();
            for (probe, list) in check.lists() {
                let Some(state) = list.state.filter(|state| *state != Standing::Passing) else {
                    continue;
                };
                // An app that does not answer fails every list for the same reason, which is said once.
                if !said.contains(&&list.reason) {
                    said.push(&list.reason);
                    let why = list.reason.as_deref().unwrap_or_default();
                    let since = list.since.filter(|_| state == Standing::Failing);
                    self.add(
                        Source::Sidecar,
                        since,
                        format!("{name}: {} is {}: {why}", probe.name(), state.name()),
                    );
                }
            }
        }
    }

    /// Adds the reasons that the pod's own status gives.
    fn add_pod_status(&mut self, pod: &Pod) {
        let since = self.unready_since;
        if pod.has_ended() {
            let words = [&*pod.status.phase, &pod.status.reason, &pod.status.message];
            return self.add(Source::Pod, since, joined(&words));
        }
        if pod.is_terminating() && self.not_asked.is_some() {
            self.add(Source::Pod, None, "terminating");
        }
        let scheduled = pod.condition("PodScheduled");
        if scheduled.is_false() {
            let words = ["not scheduled", &scheduled.message];
            self.add(Source::Pod, scheduled.last_transition_time, joined(&words));
        }
        for container in pod.container_statuses().filter(|_| !pod.is_ready()) {
            if let Some(why) = why_not_running(container) {
                self.add(Source::Pod, since, format!("container {}: {why}", container.name));
            }
        }
        for gate in &pod.spec.readiness_gates {
            let condition = pod.condition(&gate.condition_type);
            if !condition.is_true() {
                let unmet = format!("the readiness gate {} is not met", gate.condition_type);
                self.add(Source::Pod, since, joined(&[&unmet, &condition.message]));
            }
        }
        let is_explained = self.reasons.iter().any(|reason| reason.since.is_some());
        if !self.ready && !is_explained {
            let initialized = pod.condition("Initialized");
            let unmet = if initialized.is_false() { initialized } else { pod.condition("Ready") };
            let why = if unmet.message.is_empty() { &pod.status.phase } else { &unmet.message };
            self.add(Source::Pod, since, why);
        }
    }

    /// Whether the pod is not Ready, or its sidecar says that it should not be. One that has finished its work does not
    /// count.
    pub fn is_unready(&self) -> bool {
        !self.has_succeeded && (!self.ready || self.sidecar_fails_readiness())
    }

    /// Whether its Ready condition is true.
    pub fn is_ready(&self) -> bool {
        self.ready
    }

    fn sidecar_fails_readiness(&self) -> bool {
        matches!(self.verdicts.get(Probe::Ready.name()), Some(Overall::Failing | Overall::Draining))
    }

    /// Whether the pod is unready for a reason that its sidecar did not give.
    pub fn wants_events(&self) -> bool {
        self.is_unready() && !self.sidecar_fails_readiness()
    }

    /// Adds the sidecar's newest warning, which names the failing rule, and the newest other one.
    pub fn add_events(&mut self, events: &[Event]) {
        if !self.wants_events() {
            return;
        }
        let earliest = self.unready_since.and_then(|since| since.0.checked_sub(EVENT_LEAD));
        let current = events.iter().filter(|it| it.is_warning() && it.last_seen() >= earliest);
        let (of_sidecar, of_others): (Vec<_>, Vec<_>) =
            current.partition(|it| it.is_from_sidecar());
        for warnings in [of_sidecar, of_others] {
            if let Some(newest) = warnings.into_iter().max_by_key(|event| event.last_seen()) {
                self.add(Source::Event, newest.last_seen().map(Time), &newest.message);
            }
        }
    }

    /// The row's text, column by column.
    fn cells(&self, now: Time) -> Vec<String> {
        let verdict = |probe: Probe| match self.verdicts.get(probe.name()) {
            Some(verdict @ Overall::Passing) => paint(GOOD, verdict.name()),
            Some(verdict @ Overall::Failing) => paint(BAD, verdict.name()),
            Some(verdict) => paint(DOUBTFUL, verdict.name()),
            None if self.is_leaving => paint(FAINT, "-"),
            None if !self.wired && probe == Probe::Ready => paint(DOUBTFUL, "unwired"),
            None if self.wired && self.not_asked.is_some() => paint(FAINT, "?"),
            None => paint(FAINT, "-"),
        };
        let since = self.reasons.iter().find_map(|reason| reason.since);
        let not_asked = self.not_asked.iter().filter(|_| self.wired && !self.is_leaving);
        let reasons = self.reasons.iter().map(|reason| reason.text.clone());
        let reasons: Vec<_> =
            reasons.chain(not_asked.map(|why| format!("cannot ask the sidecar: {why}"))).collect();
        vec![
            self.namespace.clone(),
            self.name.clone(),
            match (self.ready, self.has_succeeded) {
                (true, _) => paint(GOOD, "yes"),
                (false, true) => paint(FAINT, "done"),
                (false, false) => paint(BAD, "no"),
            },
            verdict(Probe::Ready),
            verdict(Probe::Live),
            self.restarts.to_string(),
            self.version.clone().unwrap_or_else(|| paint(FAINT, "-")),
            self.config_from.clone().unwrap_or_else(|| paint(FAINT, "-")),
            since.map(|since| age(since, now)).unwrap_or_default(),
            reasons.join("; "),
        ]
    }
}

/// Prints rows as a table.
pub fn print(rows: &[Row], with_namespace: bool) {
    let headings = [
        "NAMESPACE",
        "POD",
        "READY",
        "READINESS",
        "LIVENESS",
        "RESTARTS",
        "VERSION",
        "CONFIG",
        "FOR",
        "REASON",
    ];
    let now = Time(SystemTime::now());
    let mut lines = vec![headings.map(String::from).to_vec()];
    lines.extend(rows.iter().map(|row| row.cells(now)));
    if !with_namespace {
        for cells in &mut lines {
            cells.remove(0);
        }
    }
    output::table(&lines);
}

/// Why a container is not running, unless that is normal.
fn why_not_running(container: &ContainerStatus) -> Option<String> {
    if let Some(terminated) = &container.state.terminated {
        return (terminated.exit_code != 0).then(|| terminated.to_string());
    }
    let waiting = container.state.waiting.as_ref()?;
    match (waiting.reason.as_str(), &container.last_state.terminated) {
        ("" | "PodInitializing", _) => None,
        ("CrashLoopBackOff", Some(last)) => Some(format!("CrashLoopBackOff, {last}")),
        (reason, _) => Some(joined(&[reason, &waiting.message])),
    }
}

/// The time since `since`, in whole seconds or larger units.
pub fn age(since: Time, now: Time) -> String {
    duration(Duration::from_secs(now.since(since).as_secs()))
}

/// The parts that are not empty, with colons between them.
fn joined(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}
