//! One pod's line in the list, from its sidecar, its status and its Events.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use probeshim::cli::output::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};
use probeshim::rules::verdict::Probe;
use probeshim::sidecar::status::{Standing, Status, Time};
use probeshim::support::text::duration;
use serde::Serialize;
use serde_json::Value;

use super::history::{ending, event_time};
use crate::NOT_WIRED_ANNOTATION;
use crate::plugin::cluster::{items, text};
use crate::plugin::pod::{Pod, time};
use crate::plugin::printable;

/// All text in it is safe to print.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The pod's Ready condition.
    ready: bool,
    wired: bool,
    restarts: u64,
    /// What the sidecar says to each probe that it has a list for.
    verdicts: BTreeMap<&'static str, &'static str>,
    reasons: Vec<Reason>,
    /// Why the sidecar could not be asked.
    not_asked: Option<String>,
    #[serde(skip)]
    has_succeeded: bool,
    #[serde(skip)]
    unready_since: Option<Time>,
}

#[derive(Serialize)]
struct Reason {
    from: Source,
    since: Option<Time>,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Sidecar,
    Pod,
    Event,
    Injector,
}

impl Row {
    pub fn new(pod: Pod, answer: &Result<Status, String>) -> Self {
        let mut row = Self {
            namespace: printable(pod.namespace()),
            name: printable(pod.name()),
            uid: printable(text(pod.0, "/metadata/uid")),
            ready: pod.is_ready(),
            wired: pod.sidecar().is_some(),
            restarts: pod.restarts(),
            verdicts: BTreeMap::new(),
            reasons: Vec::new(),
            not_asked: answer.as_ref().err().map(|why| printable(why)),
            has_succeeded: text(pod.0, "/status/phase") == "Succeeded",
            unready_since: time(&pod.condition("Ready")["lastTransitionTime"]),
        };
        if let Ok(status) = answer {
            row.add_verdicts(status);
        }
        row.add_pod_status(pod);
        if !row.wired {
            let why = pod.0["metadata"]["annotations"][NOT_WIRED_ANNOTATION].as_str();
            let why = why.unwrap_or(match pod.has_ended() {
                true => "no injector answered for it",
                false => "it is older than the label, or no injector answered; replace the pod",
            });
            row.add(
                Source::Injector,
                time(&pod.0["metadata"]["creationTimestamp"]),
                format!("not wired: {why}"),
            );
        }
        row
    }

    fn add(&mut self, from: Source, since: Option<Time>, text: impl AsRef<str>) {
        self.reasons.push(Reason { from, since, text: printable(text.as_ref()) });
    }

    fn add_verdicts(&mut self, status: &Status) {
        let verdict = |probe: Probe| Some((probe.name(), status.overall(probe)?));
        self.verdicts = Probe::ALL.into_iter().filter_map(verdict).collect();
        if status.drain.draining {
            let elapsed = Duration::try_from_secs_f64(status.drain.elapsed_seconds).ok();
            let since = elapsed.and_then(|elapsed| status.now.0.checked_sub(elapsed));
            self.add(Source::Sidecar, since.map(Time), status.drain.to_string());
        }
        for check in &status.checks {
            let name = format!("{}{}", check.name, if check.optional { " (optional)" } else { "" });
            let mut said = Vec::new();
            for (probe, list) in check.lists() {
                let Some(state) = list.state.filter(|state| *state != Standing::Passing) else {
                    continue;
                };
                // A silent app fails every list for one reason.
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

    fn add_pod_status(&mut self, pod: Pod) {
        let since = self.unready_since;
        if pod.has_ended() {
            let words =
                ["/status/phase", "/status/reason", "/status/message"].map(|at| text(pod.0, at));
            return self.add(Source::Pod, since, joined(&words));
        }
        if pod.is_terminating() && self.not_asked.is_some() {
            self.add(Source::Pod, None, "terminating");
        }
        let scheduled = pod.condition("PodScheduled");
        if scheduled["status"] == "False" {
            let words = ["not scheduled", text(scheduled, "/message")];
            self.add(Source::Pod, time(&scheduled["lastTransitionTime"]), joined(&words));
        }
        for container in pod.container_statuses().filter(|_| !pod.is_ready()) {
            let (name, state) = (text(container, "/name"), &container["state"]);
            let why = match text(state, "/waiting/reason") {
                "" if state["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0) => {
                    ending(&state["terminated"])
                }
                "" | "PodInitializing" => continue,
                "CrashLoopBackOff" => {
                    format!("CrashLoopBackOff, {}", ending(&container["lastState"]["terminated"]))
                }
                reason => joined(&[reason, text(state, "/waiting/message")]),
            };
            self.add(Source::Pod, since, format!("container {name}: {why}"));
        }
        for gate in items(pod.0, "/spec/readinessGates").iter().map(|it| text(it, "/conditionType"))
        {
            if pod.condition(gate)["status"] != "True" {
                let unmet = format!("the readiness gate {gate} is not met");
                self.add(
                    Source::Pod,
                    since,
                    joined(&[&unmet, text(pod.condition(gate), "/message")]),
                );
            }
        }
        let is_explained = self.reasons.iter().any(|reason| reason.since.is_some());
        if !self.ready && !is_explained {
            let stage = Some(pod.condition("Initialized")).filter(|it| it["status"] == "False");
            let message = text(stage.unwrap_or(pod.condition("Ready")), "/message");
            self.add(
                Source::Pod,
                since,
                if message.is_empty() { text(pod.0, "/status/phase") } else { message },
            );
        }
    }

    pub fn is_unready(&self) -> bool {
        !self.has_succeeded && (!self.ready || self.sidecar_says_no())
    }

    fn sidecar_says_no(&self) -> bool {
        matches!(self.verdicts.get(Probe::Ready.name()), Some(&("failing" | "draining")))
    }

    pub fn wants_events(&self) -> bool {
        self.is_unready() && !self.sidecar_says_no()
    }

    /// The newest warning, and the sidecar's newest, which names the rule.
    pub fn add_events(&mut self, events: &[Value]) {
        // The kubelet reports a probe's last failure a moment before the pod turns unready.
        let earliest = self.unready_since.and_then(|it| it.0.checked_sub(Duration::from_secs(120)));
        let is_current = |event: &&Value| {
            event["type"] == "Warning" && event_time(event).map(|it| it.0) >= earliest
        };
        for is_sidecars in [true, false] {
            let warnings = events.iter().filter(is_current);
            let warnings =
                warnings.filter(|it| (it["source"]["component"] == "probeshim") == is_sidecars);
            let newest = warnings.max_by_key(|event| event_time(event).map(|it| it.0));
            if let Some(event) = newest.filter(|_| self.wants_events()) {
                self.add(Source::Event, event_time(event), text(event, "/message"));
            }
        }
    }

    fn cells(&self, now: Time) -> Vec<String> {
        let verdict = |probe: Probe| match self.verdicts.get(probe.name()) {
            Some(&word @ "passing") => paint(GOOD, word),
            Some(&word @ "failing") => paint(BAD, word),
            Some(word) => paint(DOUBTFUL, word),
            None if !self.wired && probe == Probe::Ready => paint(DOUBTFUL, "unwired"),
            None if self.wired && self.not_asked.is_some() => paint(FAINT, "?"),
            None => paint(FAINT, "-"),
        };
        let since = self.reasons.iter().find_map(|reason| reason.since);
        let not_asked = self.not_asked.iter().filter(|_| self.wired && !self.has_succeeded);
        let reasons = self.reasons.iter().map(|reason| reason.text.clone());
        let reasons: Vec<_> =
            reasons.chain(not_asked.map(|why| format!("not asked: {why}"))).collect();
        vec![
            self.namespace.clone(),
            self.name.clone(),
            if self.ready { paint(GOOD, "yes") } else { paint(BAD, "no") },
            verdict(Probe::Ready),
            verdict(Probe::Live),
            self.restarts.to_string(),
            since.map(|since| age(since, now)).unwrap_or_default(),
            reasons.join("; "),
        ]
    }
}

pub fn print(rows: &[Row], with_namespace: bool) {
    let headings =
        ["NAMESPACE", "POD", "READY", "READINESS", "LIVENESS", "RESTARTS", "FOR", "REASON"];
    let now = Time(SystemTime::now());
    let lines = [headings.map(String::from).into()]
        .into_iter()
        .chain(rows.iter().map(|row| row.cells(now)));
    let lines = lines.map(|mut cells: Vec<_>| cells.split_off(usize::from(!with_namespace)));
    output::table(&lines.collect::<Vec<_>>());
}

pub fn age(since: Time, now: Time) -> String {
    duration(Duration::from_secs(now.since(since).as_secs()))
}

fn joined(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}
