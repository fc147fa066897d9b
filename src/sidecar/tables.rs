//! The tables that `probeshim status` and the admin page both show. Pure.

use std::time::Duration;

use super::badge::{Badge, Tone};
use super::status::{Change, CheckStatus, DrainStatus, Time};
use crate::support::text;

/// A table that is not yet laid out as text or HTML.
pub struct Table {
    pub headings: &'static [&'static str],
    pub rows: Vec<Vec<Cell>>,
}

/// One cell's text, and how it is to be shown.
pub enum Cell {
    Plain(String),
    /// A word such as `passing`, which has a colour.
    State(Badge),
    /// Why a list fails. It may quote the app.
    Reason(String),
}

/// Makes a row for each of a check's lists, with its present verdict.
pub(crate) fn verdicts(check: &CheckStatus, now: Time) -> Table {
    let row = |list: &str, state, since: Option<Time>, why: Option<&String>| {
        let lasted = since.map(|since| text::duration(now.since(since)));
        vec![plain(list), Cell::State(state), plain(lasted.unwrap_or_default()), reason(why)]
    };
    let mut rows = Vec::new();
    for (probe, list) in check.lists() {
        rows.push(row(probe.name(), list.state.into(), list.since, list.reason.as_ref()));
    }
    if let Some(is_met) = check.draining {
        let state = if is_met {
            Badge::new("draining", Tone::Doubtful)
        } else {
            Badge::new("not met", Tone::Neutral)
        };
        rows.push(row("drainWhen", state, None, None));
    }
    if let Some(idle) = &check.idle {
        let state = Badge::new(if idle.passing { "idle" } else { "busy" }, Tone::Neutral);
        rows.push(row("idleWhen", state, None, idle.reason.as_ref()));
    }
    Table { headings: &["List", "Verdict", "For", "Reason"], rows }
}

/// Makes a row for each past change of a verdict.
pub(crate) fn changes(changes: &[&Change], now: Time) -> Table {
    let rows = changes.iter().map(|change| {
        vec![
            plain(change.at),
            plain(&change.list),
            Cell::State(change.state.into()),
            plain(text::duration(change.lasted(now))),
            reason(change.reason.as_ref()),
        ]
    });
    Table { headings: &["Changed at", "List", "Verdict", "Lasted", "Reason"], rows: rows.collect() }
}

/// Makes a row for each load balancer.
pub(crate) fn balancers(drain: &DrainStatus) -> Table {
    let rows = drain.balancers.iter().map(|balancer| {
        vec![
            plain(&balancer.address),
            plain(format_args!("{} ago", seconds(balancer.silent_seconds))),
            plain(seconds(balancer.longest_gap_seconds)),
            plain(balancer.refusals),
        ]
    });
    Table {
        headings: &["Balancer", "Last check", "Longest gap", "503s in this drain"],
        rows: rows.collect(),
    }
}

/// Puts a number of seconds into words, such as `1m30s`.
pub fn seconds(seconds: f64) -> String {
    text::duration(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn plain(text: impl ToString) -> Cell {
    Cell::Plain(text.to_string())
}

fn reason(text: Option<&String>) -> Cell {
    Cell::Reason(text.cloned().unwrap_or_default())
}
