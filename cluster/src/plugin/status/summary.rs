//! What follows the list of pods: the injector's warnings, the commands that restart pods, and the
//! counts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use probeshim::api::terminal::listed;
use probeshim::api::terminal::output::{self, STRONG, paint};
use serde::Serialize;

use super::row::Row;
use super::wiring::Outlook;
use crate::plugin::printable::counted;

/// How many of the listed pods are in each state.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pods: usize,
    unready: usize,
    unwired: usize,
    /// Those of the unwired whose successor would be wired.
    would_be_wired: usize,
    stale: usize,
    disagree: usize,
    /// Those whose running sidecar could not be asked.
    not_asked: usize,
    /// Those that could not be compared with a new pod.
    not_compared: usize,
    /// Those of `not_asked` that could disagree, unlike a pod that is starting or terminating.
    #[serde(skip)]
    may_disagree: usize,
    /// Those whose successor would get a sidecar image that a pod fails to pull.
    #[serde(skip)]
    lack_image: usize,
}

impl Summary {
    pub fn of(rows: &[Row]) -> Self {
        let count = |holds: fn(&Row) -> bool| rows.iter().filter(|row| holds(row)).count();
        Self {
            pods: rows.len(),
            unready: count(|row| !row.is_ready()),
            unwired: count(|row| !row.wired),
            would_be_wired: count(|row| row.would_be_wired),
            stale: count(|row| row.stale == Some(true)),
            disagree: count(|row| row.disagrees == Some(true)),
            not_asked: count(|row| row.disagrees.is_none()),
            not_compared: count(|row| row.outlook == Outlook::Unknown),
            may_disagree: count(|row| row.may_disagree),
            lack_image: count(|row| row.pull_failure.is_some()),
        }
    }

    /// What `--strict` fails on. A pod that could not be checked does not pass.
    pub fn objections(&self) -> Vec<String> {
        let all = [
            (self.stale, "with stale wiring"),
            (self.disagree, "in disagreement with the sidecar"),
            (self.would_be_wired, "with no sidecar, although a new pod would get one"),
            (self.not_compared, "not compared with a new pod"),
            (self.may_disagree, "whose sidecar could not be asked"),
            (self.lack_image, "whose replacement may fail to pull the sidecar's image"),
        ];
        let found = all.into_iter().filter(|(count, _)| *count > 0);
        found.map(|(count, what)| format!("{} {what}", counted(count, "pod"))).collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {} ready", counted(self.pods, "pod"), self.pods - self.unready)?;
        for (count, what) in [
            (self.unready, "unready"),
            (self.unwired, "unwired"),
            (self.stale, "stale"),
            (self.disagree, "in disagreement"),
            (self.not_asked, "whose sidecar could not be asked"),
            (self.not_compared, "not compared with a new pod"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        Ok(())
    }
}

/// Prints each of the injector's warnings once, with the workloads that have it.
pub fn print_warnings(rows: &[Row], with_namespace: bool) {
    let mut workloads = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows {
        let prefix = if with_namespace { format!("{}/", row.namespace) } else { String::new() };
        for warning in &row.warnings {
            workloads.entry(warning).or_default().insert(format!("{prefix}{}", row.workload));
        }
    }
    let line = |(warning, own): (_, BTreeSet<_>)| format!("{}: {warning}", listed(own.iter()));
    print_section("The injector's warnings:", workloads.into_iter().map(line).collect());
}

/// Prints each command that brings pods up to date, once.
pub fn print_restarts(rows: &[Row]) {
    let commands: BTreeSet<_> = rows.iter().filter_map(|row| row.restart.clone()).collect();
    let heading = "To update these pods, run these commands one at a time. Wait for the new pods to be ready after each:";
    print_section(heading, commands.into_iter().collect());
}

fn print_section(heading: &str, lines: Vec<String>) {
    if !lines.is_empty() {
        output::line(format_args!("\n{}", paint(STRONG, heading)));
        lines.iter().for_each(|line| output::line(format_args!("  {line}")));
    }
}
