//! Renders the sidecar's `/metrics` page. Its labels hold only check names and fixed words.

use std::time::UNIX_EPOCH;

use crate::rules::verdict::Probe;
use crate::sidecar::Sidecar;
use crate::sidecar::check::stats::Stats;
use crate::sidecar::status::{CheckStatus, Status, Time};
use crate::support::counters::{DROPPED_EVENTS, EVICTED_CONNECTIONS};
use crate::support::failure::FetchErrorKind;
use crate::support::prometheus::MetricsPage;
use crate::support::{log, memory};

/// About the most that one check adds to the page, in bytes.
pub(crate) const SIZE_PER_CHECK: usize = 4 << 10;

pub(crate) fn render(sidecar: &Sidecar) -> String {
    let (status, stats) = sidecar.status();
    let mut page = MetricsPage::new("probeshim_");
    add_verdicts(&mut page, &status.checks);
    add_probes(&mut page, sidecar);
    add_fetches(&mut page, &status.checks, &stats);
    add_drain(&mut page, sidecar, &status);
    add_snooze(&mut page, &status);
    add_process(&mut page, &status);
    memory::release_memory_soon();
    page.finish()
}

fn add_verdicts(page: &mut MetricsPage, checks: &[CheckStatus]) {
    let mut lists = Vec::new();
    for check in checks {
        for (probe, list) in check.lists() {
            lists.push(([("check", check.name.as_str()), ("probe", probe.name())], list));
        }
    }
    page.gauge("check_passing", "Whether the check's list passes. Absent until its first fetch.");
    for (labels, list) in &lists {
        if let Some(passing) = list.passing {
            page.sample(labels, u8::from(passing));
        }
    }
    page.counter("check_changes_total", "Times the list turned from passing to failing, or back.");
    for (labels, list) in &lists {
        page.sample(labels, list.turns);
    }
}

fn add_probes(page: &mut MetricsPage, sidecar: &Sidecar) {
    page.counter("probes_total", "Probes answered, by the status they got.");
    for probe in Probe::ALL {
        page.sample(&[("probe", probe.name()), ("code", "200")], sidecar.passed[probe].get());
        page.sample(&[("probe", probe.name()), ("code", "503")], sidecar.failed[probe].get());
    }
}

fn add_fetches(page: &mut MetricsPage, checks: &[CheckStatus], stats: &[Stats]) {
    let by_name = || checks.iter().map(|check| check.name.as_str()).zip(stats);
    page.histogram("fetch_duration_seconds", "Time to fetch and judge one answer.");
    for (check, stats) in by_name() {
        page.distribution(&[("check", check)], &stats.durations);
    }
    page.counter("inconclusive_total", "Fetches that did not show whether the app is healthy.");
    for (check, stats) in by_name() {
        page.sample(&[("check", check)], stats.inconclusive);
    }
    page.counter("fetch_failures_total", "Fetches that got no complete answer, by kind.");
    for (check, stats) in by_name() {
        for (kind, count) in FetchErrorKind::ALL.iter().zip(stats.failures) {
            page.sample(&[("check", check), ("kind", kind.label())], count);
        }
    }
}

fn add_drain(page: &mut MetricsPage, sidecar: &Sidecar, status: &Status) {
    let drain = &status.drain;
    page.gauge("draining", "Whether the pod is draining.").sample(&[], u8::from(drain.draining));
    page.gauge("drain_over", "Whether the pod is draining and may now stop.")
        .sample(&[], u8::from(drain.over));
    page.counter("drains_total", "Drains that ended, by whether they completed or timed out.")
        .sample(&[("result", "completed")], sidecar.drainer.completed.get())
        .sample(&[("result", "timeout")], sidecar.drainer.timed_out.get());
    page.gauge("balancers", "Load balancers that have recently sent health checks.")
        .sample(&[], drain.balancers.len());
}

fn add_snooze(page: &mut MetricsPage, status: &Status) {
    let end = status.snoozed_until.map_or(0, |until| until.since(Time(UNIX_EPOCH)).as_secs());
    page.gauge(
        "snooze_end_timestamp_seconds",
        "When the snooze of liveness ends. 0 with no snooze.",
    )
    .sample(&[], end);
}

fn add_process(page: &mut MetricsPage, status: &Status) {
    page.counter("reloads_total", "Changes to the config file, by whether they were applied.")
        .sample(&[("result", "applied")], status.reloads.applied)
        .sample(&[("result", "rejected")], status.reloads.rejected);
    let help = "Whether the config file was rejected, so that an older config is in use.";
    page.gauge("config_rejected", help).sample(&[], u8::from(status.reloads.rejection.is_some()));
    page.counter(
        "dropped_total",
        "Log lines, Events and connections that were dropped under load.",
    )
    .sample(&[("what", "log_line")], log::dropped_lines())
    .sample(&[("what", "event")], DROPPED_EVENTS.get())
    .sample(&[("what", "connection")], EVICTED_CONNECTIONS.get());
    page.gauge("build_info", "Always 1.").sample(&[("version", &status.version)], 1);
}
