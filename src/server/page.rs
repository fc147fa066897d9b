//! Renders the admin port's HTML page. It has no scripts and loads nothing, and the template
//! escapes all text. Pure.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::plots::{self, css_class};
use crate::rules::verdict::Probe;
use crate::sidecar::badge::Badge;
use crate::sidecar::status::{CheckStatus, DrainStatus, Evidence, Restart, Status, Time};
use crate::sidecar::tables::{self, Cell, Table, seconds};
use crate::support::text;

/// This many changes of a check are shown, and older ones are folded away.
const SHOWN_CHANGES: usize = 8;

pub(crate) fn render(status: &Status) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                link rel="icon" href="data:,";
                title { "probeshim" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 {
                    "probeshim"
                    small {
                        (status.version) " · up " (text::duration(status.now.since(status.started)))
                        " · as of " (status.now)
                        " · " a href="" { "refresh" } " · " a href="status" { "JSON" }
                    }
                }
                section.overall {
                    @for probe in Probe::ALL {
                        @if let Some(state) = status.overall(probe) {
                            span { code { (probe.path()) } " " (badge(state.into())) }
                        }
                    }
                }
                @if let Some(why) = &status.reloads.rejection {
                    section {
                        h2.bad { "The config file was rejected" }
                        p { "The sidecar still uses the previous config." }
                        code { (why) }
                    }
                }
                @if let Some(snooze) = status.describe_snooze() {
                    section { h2 { "Snooze" } p { b.doubtful { (snooze) } } }
                }
                @if let Some(restart) = &status.restart {
                    (restart_section(restart, status.evidence.as_ref()))
                }
                (drain_section(&status.drain))
                @for check in &status.checks { (check_section(check, status.now)) }
            }
        }
    };
    page.into_string()
}

/// Shows the app's last restart, and the start of the evidence.
fn restart_section(restart: &Restart, evidence: Option<&Evidence>) -> Markup {
    html! {
        section {
            h2 { "Last restart" }
            p { (restart) }
            @if let Some(evidence) = evidence {
                p { (evidence) " · " a href="evidence" { "show the whole answer" } }
                pre { (evidence.excerpt) }
            }
        }
    }
}

/// Shows the drain's progress, and the load balancers.
fn drain_section(drain: &DrainStatus) -> Markup {
    html! {
        section {
            h2 { "Drain" }
            p { b class=(if drain.draining { "doubtful" } else { "good" }) { (drain) } }
            @if drain.draining && !drain.over {
                progress value=(drain.elapsed_seconds) max=(drain.timeout_seconds) {}
                p { (seconds(drain.elapsed_seconds)) " of at most " (seconds(drain.timeout_seconds)) }
            }
            @if drain.balancers.is_empty() {
                p { "No load balancer has checked " code { "/healthz" } " lately." }
            } @else {
                (table(&tables::balancers(drain)))
            }
        }
    }
}

/// Shows one check's verdicts, plots and history.
fn check_section(check: &CheckStatus, now: Time) -> Markup {
    let history = check.history();
    let (recent, older) = history.split_at(history.len().min(SHOWN_CHANGES));
    html! {
        section {
            h2 { (check.name) small { (check.source) } }
            (table(&tables::verdicts(check, now)))
            @if !check.changes.is_empty() {
                h3 { "Timeline" }
                (plots::timeline(check, now))
            }
            @if !check.fetches.is_empty() {
                h3 { "Latency of the last " (check.fetches.len()) " fetches" }
                (plots::latency(&check.fetches, now))
            }
            @if !recent.is_empty() {
                h3 { "Changes" }
                (table(&tables::changes(recent, now)))
            }
            @if !older.is_empty() {
                details {
                    summary { (older.len()) " older changes" }
                    (table(&tables::changes(older, now)))
                }
            }
        }
    }
}

fn table(table: &Table) -> Markup {
    html! {
        table {
            tr { @for heading in table.headings { th { (heading) } } }
            @for row in &table.rows {
                tr {
                    @for cell in row {
                        td {
                            @match cell {
                                Cell::Plain(text) => (text),
                                Cell::State(state) => (badge(*state)),
                                Cell::Reason(text) => code { (text) },
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Shows a word such as `passing` in its colour.
fn badge(state: Badge) -> Markup {
    html! { b class=(css_class(state.tone)) { (state.word) } }
}
