//! What `precheck` found, as text and as JSON. All text in it is safe to print.

use std::collections::BTreeMap;
use std::fmt;

use probeshim::api::terminal::listed;
use probeshim::api::terminal::output::{self, BAD, DOUBTFUL, GOOD, STRONG, paint};
use serde::Serialize;

use crate::plugin::printable::{counted, printable};

/// How grave a finding is, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Pods would not be made or would not work, or the injector does not do its job.
    Breaks,
    /// The user should know of it, or it could not be checked.
    Warning,
    Ok,
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub level: Level,
    pub text: String,
}

impl Finding {
    pub fn new(level: Level, text: impl AsRef<str>) -> Self {
        Self { level, text: printable(text.as_ref()) }
    }

    pub fn ok(text: impl AsRef<str>) -> Self {
        Self::new(Level::Ok, text)
    }

    pub fn warning(text: impl AsRef<str>) -> Self {
        Self::new(Level::Warning, text)
    }

    pub fn breaks(text: impl AsRef<str>) -> Self {
        Self::new(Level::Breaks, text)
    }

    /// Prints it, after the names of the things that it is about.
    fn print(&self, subjects: &[String]) {
        let level = match self.level {
            Level::Breaks => paint(BAD, "breaks "),
            Level::Warning => paint(DOUBTFUL, "warning"),
            Level::Ok => paint(GOOD, "ok     "),
        };
        let colon = if subjects.is_empty() { "" } else { ": " };
        output::line(format_args!("  {level}  {}{colon}{}", listed(subjects.iter()), self.text));
    }
}

/// What the injector's opt-in label would do to a workload's new pods.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Wired,
    /// The injector would admit them with no sidecar.
    NotWired,
    /// The injector would deny them.
    Denied,
    /// Its manifest has the sidecar.
    AlreadyWired,
    OptedOut,
    /// The injector leaves out its namespace.
    NamespaceLeftOut,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Wired => "wired",
            Self::NotWired => "not wired",
            Self::Denied => "denied",
            Self::AlreadyWired => "already wired",
            Self::OptedOut => "opted out",
            Self::NamespaceLeftOut => "namespace left out",
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadReport {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub outcome: Outcome,
    pub config_from: Option<String>,
    /// What its pods would get.
    pub adds: Vec<String>,
    /// The probes that would call the sidecar, each as `app: readiness`.
    pub moved_probes: Vec<String>,
    pub findings: Vec<Finding>,
}

/// A finding about a namespace's workloads together.
#[derive(Serialize)]
pub struct NamespaceFinding {
    pub namespace: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    workloads: usize,
    would_be_wired: usize,
    with_moved_probes: usize,
    /// How many findings are of [`Level::Breaks`].
    pub breaks: usize,
    /// How many findings are of [`Level::Warning`].
    warnings: usize,
}

#[derive(Serialize)]
pub struct Report {
    pub summary: Summary,
    installation: Vec<Finding>,
    namespaces: Vec<NamespaceFinding>,
    workloads: Vec<WorkloadReport>,
}

impl Report {
    pub fn new(
        installation: Vec<Finding>,
        namespaces: Vec<NamespaceFinding>,
        mut workloads: Vec<WorkloadReport>,
    ) -> Self {
        workloads.sort_by(|a, b| {
            (&a.namespace, &a.kind, &a.name).cmp(&(&b.namespace, &b.kind, &b.name))
        });
        let count = |level| {
            let of_namespaces = namespaces.iter().map(|it| &it.finding);
            let of_workloads = workloads.iter().flat_map(|it| &it.findings);
            let all = installation.iter().chain(of_namespaces).chain(of_workloads);
            all.filter(|finding| finding.level == level).count()
        };
        let summary = Summary {
            workloads: workloads.len(),
            would_be_wired: workloads.iter().filter(|it| it.outcome == Outcome::Wired).count(),
            with_moved_probes: workloads.iter().filter(|it| !it.moved_probes.is_empty()).count(),
            breaks: count(Level::Breaks),
            warnings: count(Level::Warning),
        };
        Self { summary, installation, namespaces, workloads }
    }

    /// Prints the summary, the installation, the risks, and last the long table of workloads.
    pub fn print(&self, with_namespace: bool) {
        let heading = |text| output::line(format_args!("\n{}", paint(STRONG, text)));
        let title = |it: &WorkloadReport| {
            let prefix = if with_namespace { format!("{}/", it.namespace) } else { String::new() };
            format!("{prefix}{}/{}", it.kind, it.name)
        };
        output::line(paint(STRONG, &self.summary));
        heading("The installation:");
        self.installation.iter().for_each(|finding| finding.print(&[]));

        // Workloads that have the same finding share a line.
        let mut risks = BTreeMap::<_, Vec<_>>::new();
        for NamespaceFinding { namespace, finding } in &self.namespaces {
            risks
                .entry(finding)
                .or_default()
                .push(format!("the workloads of {namespace} together"));
        }
        for workload in &self.workloads {
            for finding in &workload.findings {
                risks.entry(finding).or_default().push(title(workload));
            }
        }
        let (unchanged, risks): (Vec<_>, Vec<_>) =
            risks.into_iter().partition(|(finding, _)| finding.level == Level::Ok);
        for (text, findings) in [("What could go wrong:", risks), ("Left unchanged:", unchanged)] {
            if !findings.is_empty() {
                heading(text);
                findings.iter().for_each(|(finding, subjects)| finding.print(subjects));
            }
        }

        if self.workloads.is_empty() {
            return;
        }
        let headings = ["WORKLOAD", "WITH THE LABEL", "RISK", "CONFIG", "PROBES MOVED", "ADDED"];
        let mut rows = vec![headings.map(String::from).to_vec()];
        rows.extend(self.workloads.iter().map(|it| it.cells(title(it))));
        output::line("");
        output::table(&rows);
    }
}

impl WorkloadReport {
    fn cells(&self, title: String) -> Vec<String> {
        let joined = |all: &[String]| if all.is_empty() { "-".into() } else { all.join(", ") };
        let risk = match self.findings.iter().map(|finding| finding.level).min() {
            Some(Level::Breaks) => paint(BAD, "breaks"),
            Some(Level::Warning) => paint(DOUBTFUL, "warning"),
            Some(Level::Ok) | None => "-".into(),
        };
        let config = joined(self.config_from.as_slice());
        vec![
            title,
            self.outcome.to_string(),
            risk,
            config,
            joined(&self.moved_probes),
            joined(&self.adds),
        ]
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { workloads, would_be_wired, with_moved_probes, breaks, warnings } = *self;
        let breaks = if breaks == 0 { "Nothing".into() } else { counted(breaks, "thing") };
        write!(f, "{}: a label would wire {would_be_wired}, ", counted(workloads, "workload"))?;
        write!(f, "and move the probes of {with_moved_probes}. ")?;
        write!(f, "{breaks} would break; {}.", counted(warnings, "warning"))
    }
}
