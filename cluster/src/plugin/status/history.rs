//! One pod's history: the changes in its sidecar's verdicts, and its containers' last restarts.

use probeshim::api::status::{Badge, Cell, Status, Table, Time, Tone, print_as_one, seconds};
use serde::Serialize;

use crate::plugin::event::Event;
use crate::plugin::pod::{ContainerStatus, Pod};
use crate::plugin::printable::printable;

/// One line of the history.
#[derive(Serialize)]
pub struct Entry {
    at: Time,
    /// A check and its list, a container, or an Event's reason.
    what: String,
    state: Badge,
    /// How long the state lasted, if that is known.
    seconds: Option<f64>,
    reason: String,
}

/// A pod's history, newest first. If its sidecar could not be asked, Events stand in for that.
pub fn of(pod: &Pod, status: Option<&Status>, events: &[Event]) -> Vec<Entry> {
    let mut entries = match status {
        Some(status) => changes(status),
        None => events.iter().filter_map(of_event).collect(),
    };
    entries.extend(pod.container_statuses().flat_map(last_restart));
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.at.0));
    entries
}

/// An entry for each change that the sidecar remembers, and one for its evidence.
fn changes(status: &Status) -> Vec<Entry> {
    let of_checks = status.checks.iter().flat_map(|check| {
        check.history().into_iter().map(|change| Entry {
            at: change.at,
            what: format!("{}: {}", check.name, change.list),
            state: change.state.into(),
            seconds: Some(change.lasted(status.now).as_secs_f64()),
            reason: change.reason.clone().unwrap_or_default(),
        })
    });
    let evidence = status.evidence.iter().map(|evidence| Entry {
        at: evidence.at,
        what: "onRestart".into(),
        state: Badge::new("fetched", Tone::Neutral),
        seconds: None,
        reason: "kubectl probeshim evidence prints the answer".into(),
    });
    of_checks.chain(evidence).collect()
}

/// The end of a container's previous run, and the start of its current one. A pod's status keeps
/// nothing of earlier restarts but their count.
fn last_restart(container: &ContainerStatus) -> Vec<Entry> {
    let entry = |at, word, reason: String| {
        let what = printable(&format!("container {}", container.name));
        let state = Badge::new(word, Tone::Doubtful);
        Entry { at, what, state, seconds: None, reason: printable(&reason) }
    };
    let mut entries = Vec::new();
    if let Some(at) = container.state.running.as_ref().and_then(|running| running.started_at)
        && container.restart_count > 0
    {
        entries.push(entry(at, "restarted", format!("restart {}", container.restart_count)));
    }
    if let Some(terminated) = &container.last_state.terminated
        && let Some(at) = terminated.finished_at
    {
        entries.push(entry(at, "ended", terminated.to_string()));
    }
    entries
}

/// The entry for an Event, unless that says nothing about the pod's health.
fn of_event(event: &Event) -> Option<Entry> {
    if !(event.is_warning() || event.is_from_sidecar() || event.reason == "Killing") {
        return None;
    }
    Some(Entry {
        at: Time(event.last_seen()?),
        what: printable(&format!("Event {}", event.reason)),
        state: if event.is_warning() {
            Badge::new("warning", Tone::Doubtful)
        } else {
            Badge::new("normal", Tone::Neutral)
        },
        seconds: None,
        reason: printable(&event.message),
    })
}

/// Prints a history as a table.
pub fn print(entries: &[Entry]) {
    let rows = entries.iter().map(|entry| {
        vec![
            Cell::Plain(entry.at.to_string()),
            Cell::Plain(entry.what.clone()),
            Cell::State(entry.state),
            Cell::Plain(entry.seconds.map(seconds).unwrap_or_default()),
            Cell::Reason(entry.reason.clone()),
        ]
    });
    let headings = &["At", "What", "State", "Lasted", "Reason"];
    print_as_one(vec![(None, Table { headings, rows: rows.collect() })]);
}
