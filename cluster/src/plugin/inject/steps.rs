//! Turns a wiring plan into writes to the API server. Each write gets its stage in the rollout, and
//! is first tried as a dry run.

use std::fmt;

use anyhow::{Context, Result};
use probeshim::api::terminal::output::{self, BAD, GOOD, STRONG, paint};
use probeshim::api::wiring::{self, Adoption, Documents, Options};
use probeshim::api::yaml::{self, Node};
use serde_json::Value;

use super::request::Request;
use super::surroundings;
use crate::plugin::cluster::{name, text};
use crate::usage;

/// The kinds of object that new pods need as soon as they start.
const NEEDED_BY_PODS: [&str; 6] =
    ["ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy"];

/// When an object is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Before the rollout, since the new pods need it.
    Before,
    /// The workload itself, whose change starts the rollout.
    Workload,
    /// After the rollout, since it needs the new pods.
    After,
}

/// One write. It displays as the object's kind and name.
pub struct Step {
    stage: Stage,
    /// The live object, or null if it is to be created.
    pub old: Value,
    pub new: Value,
    /// `new` with the API server's defaults.
    stored: Value,
}

/// All the writes of one plan, and what the plan has to tell the user.
pub struct Steps {
    all: Vec<Step>,
    /// The workload as the API server will store it.
    pub workload: Value,
    pub warnings: Vec<String>,
    pub adoptions: Vec<Adoption>,
    /// Whether the sidecar is new to the workload, and the user has not named its image.
    pub lacks_image: bool,
}

impl Steps {
    /// Reads the live objects, plans their wiring, and tries each write. It changes nothing.
    pub async fn plan(request: &Request<'_>) -> Result<Self> {
        let live = surroundings::read(request).await?;
        let stream: String = live.iter().map(|it| format!("---\n{}", as_yaml(it))).collect();
        let mut documents = Documents::default();
        // With no file name, a refusal points at no line.
        documents.read("", &stream).map_err(usage)?;
        let objects = documents.objects();
        let plan =
            |options| wiring::plan(&objects, request.config.as_ref(), options).map_err(usage);
        let wiring::Plan { changes, warnings, adoptions, lacks_image, .. } =
            plan(&request.options)?;
        // A plan with no balancer changes an Ingress only to keep its check on the app. That is
        // what the Ingress needs in the interim, while old pods still run.
        let no_balancer = Options { balancers: Vec::new(), ..request.options.clone() };
        let mut interim = plan(&no_balancer)?.changes.edited;
        interim.retain(|_, new| new.text("kind") == Some("Ingress"));
        let mut edited = changes.edited;
        edited.retain(|position, new| interim.get(position) != Some(new));

        // A new object goes first, since a changed one may name it.
        let added = changes.added.into_values().flatten().map(|new| (None, new, false));
        let [interim, edited] = [(interim, true), (edited, false)].map(|(all, is_interim)| {
            all.into_iter().map(move |(position, new)| (Some(position.document), new, is_interim))
        });
        let mut steps =
            Self { all: Vec::new(), workload: live[0].clone(), warnings, adoptions, lacks_image };
        for (index, new, is_interim) in added.chain(interim).chain(edited) {
            let old = index.map_or(Value::Null, |index| live[index].clone());
            // The plan would delete this object.
            if new.is_null() {
                let object = format!("{}/{}", text(&old, "/kind"), name(&old));
                steps
                    .warnings
                    .push(format!("{object} is left for a rollback; new pods do not need it"));
                continue;
            }
            let stage = if index == Some(0) {
                Stage::Workload
            } else if is_interim || NEEDED_BY_PODS.contains(&new.text("kind").unwrap_or_default()) {
                Stage::Before
            } else {
                Stage::After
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
            if comparable_yaml(&step.stored) != comparable_yaml(&step.old) {
                steps.all.push(step);
            }
        }
        Ok(steps)
    }

    /// The writes of one stage, in their order.
    pub fn of(&self, stage: Stage) -> impl Iterator<Item = &Step> {
        self.all.iter().filter(move |step| step.stage == stage)
    }

    /// Prints the changes as a unified diff, in the order of the writes.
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

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", text(&self.new, "/kind"), name(&self.new))
    }
}

fn as_yaml(object: &Value) -> String {
    yaml::write(&Node::from(object))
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
