//! Draws the admin page's two plots of a check, as inline SVG. Sizes are in SVG units. Pure.

use maud::{Markup, html};

use crate::sidecar::badge::{Badge, Tone};
use crate::sidecar::status::{CheckStatus, Fetch, Time};
use crate::support::text;

const WIDTH: f64 = 960.0;
/// The space on the left for the labels.
const LABEL_WIDTH: f64 = 70.0;
const ROW_HEIGHT: f64 = 20.0;
const BAR_WIDTH: f64 = 6.0;
const PLOT_HEIGHT: f64 = 60.0;
/// The least size of a bar, so that the briefest failure still shows.
const THINNEST: f64 = 2.0;

/// The class in `page.css` that has the tone's colour.
pub(super) fn css_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
        Tone::Neutral => "neutral",
    }
}

/// Draws a row for each of a check's lists, coloured by its verdict over time.
pub(crate) fn timeline(check: &CheckStatus, now: Time) -> Markup {
    let start = check.changes.first().map_or(now, |change| change.at);
    let x_of = |time| position(time, start, now, THINNEST);
    let bar = |y: f64, from: Time, to: Time, state: Badge, reason: Option<&str>| {
        let width = (x_of(to) - x_of(from)).max(THINNEST);
        html! {
            rect class=(css_class(state.tone)) x=(rounded(x_of(from))) y=(y) width=(rounded(width)) height="15" {
                title { (from) ": " (reason.unwrap_or(state.word)) }
            }
        }
    };
    let changes_of = |list: &str| {
        let mut changes = Vec::from_iter(check.changes.iter().filter(|change| change.list == list));
        // Failures are drawn last, so that a neighbour does not cover a thin one.
        changes.sort_by_key(|change| !change.state.passes());
        changes
    };
    let shapes = html! {
        @for (row, (probe, list)) in check.lists().enumerate() {
            @let y = row as f64 * ROW_HEIGHT;
            @let changes = changes_of(probe.name());
            text y=(y + 12.0) { (probe.name()) }
            @if changes.is_empty() {
                (bar(y, start, now, list.state.into(), list.reason.as_deref()))
            }
            @for change in changes {
                (bar(y, change.at, change.until.unwrap_or(now), change.state.into(), change.reason.as_deref()))
            }
        }
    };
    plot(
        "Verdicts over time",
        check.lists().count() as f64 * ROW_HEIGHT + 10.0,
        start,
        now,
        &shapes,
    )
}

/// Draws a bar for each recent fetch, as high as the fetch was slow.
pub(crate) fn latency(fetches: &[Fetch], now: Time) -> Markup {
    let slowest = fetches.iter().map(|fetch| fetch.seconds).fold(1e-6, f64::max);
    let start = fetches.first().map_or(now, |fetch| fetch.at);
    let shapes = html! {
        text y="10" { (rounded(slowest * 1000.0)) " ms" }
        text y=(PLOT_HEIGHT) { "0" }
        line x1=(LABEL_WIDTH) x2=(WIDTH) y1="0.5" y2="0.5" {}
        @for fetch in fetches {
            @let height = (fetch.seconds / slowest * PLOT_HEIGHT).max(THINNEST);
            rect class=(if fetch.answered { "neutral" } else { "bad" })
                x=(rounded(position(fetch.at, start, now, BAR_WIDTH))) y=(rounded(PLOT_HEIGHT - height))
                width=(BAR_WIDTH) height=(rounded(height))
            {
                title {
                    (fetch.at) ": " (rounded(fetch.seconds * 1000.0)) " ms"
                    @if !fetch.answered { ", no complete answer" }
                }
            }
        }
    };
    plot("Fetch latency", PLOT_HEIGHT + 15.0, start, now, &shapes)
}

/// Returns the x of the left edge of a bar that is `width` wide, on an axis from `start` to `now`.
fn position(time: Time, start: Time, now: Time, width: f64) -> f64 {
    let span = now.since(start).as_secs_f64().max(0.001);
    LABEL_WIDTH + time.since(start).as_secs_f64() / span * (WIDTH - LABEL_WIDTH - width)
}

/// Wraps `shapes` in an SVG, above a time axis whose labels are at the height `axis`.
fn plot(label: &str, axis: f64, start: Time, now: Time, shapes: &Markup) -> Markup {
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (axis + 4.0) } role="img" aria-label=(label) {
            (shapes)
            text x=(LABEL_WIDTH) y=(axis) { (text::duration(now.since(start))) " ago" }
            text x=(WIDTH) y=(axis) text-anchor="end" { "now" }
        }
    }
}

fn rounded(number: f64) -> String {
    format!("{number:.1}")
}
