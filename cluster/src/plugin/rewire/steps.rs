//! Writes to the API server. Each has its stage in the rollout, and is first tried as a dry run.

use std::fmt;

use anyhow::{Context, Result};
use probeshim::api::terminal::output::{self, BAD, GOOD, STRONG, paint};
use probeshim::api::yaml::{self, Node};
use serde_json::Value;

use crate::api_code;
use crate::plugin::cluster::{Cluster, name, text};

/// How often a plan is made anew when an object changes under it.
const MAX_TRIES: usize = 5;
/// The kinds of object that a wired pod needs from its start to its end.
const NEEDED_BY_PODS: [&str; 7] = [
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    "NetworkPolicy",
    "ConfigMap",
];

/// When an object is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Before the rollout, since the new pods need it.
    Before,
    /// The workload itself, whose change starts the rollout.
    Workload,
    /// After the rollout, since it would harm the old pods.
    After,
}

/// One write. It displays as the object's kind and name.
pub struct Step {
    /// The live object, or null if it is to be created.
    old: Value,
    /// What to write, or null to delete the object.
    new: Value,
    /// `new` with the API server's defaults.
    stored: Value,
}

impl Step {
    pub fn new(old: Value, new: Value) -> Self {
        Self { old, stored: new.clone(), new }
    }

    pub fn deletes(&self) -> bool {
        self.new.is_null()
    }

    pub fn is_needed_by_pods(&self) -> bool {
        NEEDED_BY_PODS.contains(&self.kind())
    }

    fn object(&self) -> &Value {
        if self.deletes() { &self.old } else { &self.new }
    }

    fn kind(&self) -> &str {
        text(self.object(), "/kind")
    }

    /// Sends the write, and returns what is stored afterwards.
    async fn send(&self, cluster: &Cluster, dry_run: bool) -> Result<Value> {
        if self.deletes() {
            let deleted = cluster.delete(&self.old, dry_run).await;
            deleted.with_context(|| format!("cannot delete {self}"))?;
            return Ok(Value::Null);
        }
        cluster.write(&self.new, dry_run).await.with_context(|| format!("cannot write {self}"))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), name(self.object()))
    }
}

/// All the writes of one plan.
pub struct Steps {
    all: Vec<(Stage, Step)>,
    /// The workload as the API server will store it.
    pub workload: Value,
}

impl Steps {
    /// No writes yet, for this live workload.
    pub fn new(workload: &Value) -> Self {
        Self { all: Vec::new(), workload: workload.clone() }
    }

    /// Tries a write as a dry run, and keeps it unless it would change nothing.
    pub async fn add(&mut self, cluster: &Cluster, stage: Stage, mut step: Step) -> Result<()> {
        // A binding cannot be tried before its role exists.
        let is_new_binding = step.old.is_null() && step.kind().ends_with("Binding");
        if step.new != step.old && !is_new_binding {
            step.stored = step.send(cluster, true).await?;
        }
        if stage == Stage::Workload {
            self.workload = step.stored.clone();
        }
        if comparable_yaml(&step.stored) != comparable_yaml(&step.old) {
            self.all.push((stage, step));
        }
        Ok(())
    }

    /// The writes of one stage, in their order.
    pub fn of(&self, stage: Stage) -> impl Iterator<Item = &Step> {
        self.all.iter().filter(move |(own, _)| *own == stage).map(|(_, step)| step)
    }

    pub fn has(&self, stage: Stage) -> bool {
        self.of(stage).next().is_some()
    }

    /// Makes the writes of one stage, and prints what it did.
    pub async fn write(&self, cluster: &Cluster, stage: Stage) -> Result<()> {
        for step in self.of(stage) {
            step.send(cluster, false).await?;
            let done = match (&step.old, &step.new) {
                (Value::Null, _) => "created",
                (_, Value::Null) => "deleted",
                _ => "changed",
            };
            output::line(format_args!("{step} {done}"));
        }
        Ok(())
    }

    /// Prints the changes as a unified diff, in the order of the writes. `after` says when the last
    /// stage comes.
    pub fn print(&self, after: &str) {
        if self.all.is_empty() {
            output::note("Nothing would change.");
        }
        for (stage, when) in [
            (Stage::Before, "before the rollout"),
            (Stage::Workload, "starts the rollout"),
            (Stage::After, after),
        ] {
            for step in self.of(stage) {
                output::line(paint(STRONG, format_args!("--- {step}\n+++ {step} ({when})")));
                let (old, new) = (comparable_yaml(&step.old), comparable_yaml(&step.stored));
                for line in
                    similar::TextDiff::from_lines(&old, &new).unified_diff().to_string().lines()
                {
                    match line.chars().next() {
                        Some('+') => output::line(paint(GOOD, line)),
                        Some('-') => output::line(paint(BAD, line)),
                        _ => output::line(line),
                    }
                }
            }
        }
    }
}

/// Calls `attempt` again if it fails because someone else changed an object.
pub async fn retry_on_conflict<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_TRIES {
        match attempt().await {
            Err(error) if api_code(&error) == Some(409) => {}
            done => return done,
        }
    }
    attempt().await
}

/// An object as YAML, without the fields that the API server keeps for itself.
fn comparable_yaml(object: &Value) -> String {
    if object.is_null() {
        return String::new();
    }
    let mut node = Node::from(object);
    node.remove("status");
    for key in ["creationTimestamp", "generation", "resourceVersion", "uid"] {
        node.entry(&["metadata"]).remove(key);
    }
    yaml::write(&node)
}
