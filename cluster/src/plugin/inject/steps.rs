//! A plan as writes to the API server, each in its stage and each tried there first.

use std::fmt;

use anyhow::{Context, Result};
use probeshim::cli::output::{self, BAD, GOOD, STRONG, paint};
use probeshim::wiring::{self, Adoption, Documents, Options};
use probeshim::yaml::{self, Node};
use serde_json::Value;

use super::{Request, surroundings};
use crate::plugin::cluster::{name, text};
use crate::usage;

/// Part of the warning that tells people to do by hand what this command does.
const TWO_STEPS: &str = "roll out without --balancer first";

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// What the new pods need.
    Before,
    Workload,
    /// What needs the new pods.
    After,
}

pub struct Step {
    stage: Stage,
    /// Null for a new object.
    pub old: Value,
    pub new: Value,
    /// `new` with the API server's defaults.
    stored: Value,
}

pub struct Steps {
    all: Vec<Step>,
    /// As it will be.
    pub workload: Value,
    pub warnings: Vec<String>,
    pub adoptions: Vec<Adoption>,
}

impl Steps {
    pub async fn plan(request: &Request<'_>) -> Result<Self> {
        let live = surroundings::read(request).await?;
        let stream: String = live.iter().map(|it| format!("---\n{}", as_yaml(it))).collect();
        let mut documents = Documents::default();
        // With no file name, a refusal points at no line.
        documents.read("", &stream).map_err(usage)?;
        let objects = documents.objects();
        let plan =
            |options| wiring::plan(&objects, request.config.as_ref(), options).map_err(usage);
        let wiring::Plan { changes, mut warnings, adoptions, .. } = plan(&request.options)?;
        warnings.retain(|warning| !warning.contains(TWO_STEPS));
        // With no balancer, an Ingress is changed only to keep its check on the app for the rollout.
        let no_balancer = Options { balancers: Vec::new(), ..request.options.clone() };
        let mut held = plan(&no_balancer)?.changes.edited;
        held.retain(|_, new| new.text("kind") == Some("Ingress"));
        let mut edited = changes.edited;
        edited.retain(|place, new| held.get(place) != Some(new));

        // A new object goes first, since a changed one may name it.
        let added = changes.added.into_values().flatten().map(|new| (None, new, false));
        let [held, edited] = [(held, true), (edited, false)].map(|(all, is_held)| {
            all.into_iter().map(move |(place, new)| (Some(place.document), new, is_held))
        });
        let mut steps = Self { all: Vec::new(), workload: live[0].clone(), warnings, adoptions };
        for (index, new, is_held) in added.chain(held).chain(edited) {
            let old = index.map_or(Value::Null, |index| live[index].clone());
            if new.is_null() {
                let object = format!("{}/{}", text(&old, "/kind"), name(&old));
                steps
                    .warnings
                    .push(format!("{object} is left for a rollback; new pods do not need it"));
                continue;
            }
            let stage = match new.text("kind").unwrap_or_default() {
                _ if index == Some(0) => Stage::Workload,
                _ if is_held => Stage::Before,
                "ServiceAccount" | "Role" | "RoleBinding" | "ClusterRole"
                | "ClusterRoleBinding" | "NetworkPolicy" => Stage::Before,
                _ => Stage::After,
            };
            let mut step = Step { stage, old, new: new.to_json(), stored: new.to_json() };
            // A binding cannot be tried before its role exists.
            let is_new_binding = index.is_none() && text(&step.new, "/kind").ends_with("Binding");
            if step.new != step.old && !is_new_binding {
                let tried = request.cluster.write(&step.new, true).await;
                step.stored = tried.with_context(|| format!("cannot write {step}"))?;
            }
            if stage == Stage::Workload {
                steps.workload = step.stored.clone();
            }
            steps.all.extend((shown(&step.stored) != shown(&step.old)).then_some(step));
        }
        Ok(steps)
    }

    pub fn of(&self, stage: Stage) -> impl Iterator<Item = &Step> {
        self.all.iter().filter(move |step| step.stage == stage)
    }

    /// A unified diff, in the order of the writes.
    pub fn print(&self) {
        if self.all.is_empty() {
            output::note("Nothing would change.");
        }
        for (stage, when) in [
            (Stage::Before, "before the rollout"),
            (Stage::Workload, "starts the rollout"),
            (Stage::After, "once every pod has the sidecar"),
        ] {
            for step in self.of(stage) {
                output::line(paint(STRONG, format_args!("--- {step}\n+++ {step} ({when})")));
                let (old, new) = (shown(&step.old), shown(&step.stored));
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

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", text(&self.new, "/kind"), name(&self.new))
    }
}

fn as_yaml(object: &Value) -> String {
    yaml::write(&Node::from(object))
}

/// Without what the API server keeps for itself.
fn shown(object: &Value) -> String {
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
