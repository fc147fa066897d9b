//! Finds the pod templates in an object, even in a custom resource of an unknown kind.

use super::views::{PodTemplate, key};
use crate::yaml::Node;

/// One step down a tree: to a map's value, or to a list's item.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Item(usize),
}

/// The path to each pod template in an object of this API group and kind.
pub(crate) fn paths_in<'a>(object: &'a Node, group: &str, kind: &str) -> Vec<Vec<Step<'a>>> {
    let known_path: &[&str] = match (group, kind) {
        // A Pod is its own template.
        ("", "Pod") => &[],
        ("" | "apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("", "ReplicationController")
        | ("" | "batch", "Job") => &[key::SPEC, key::TEMPLATE],
        ("" | "batch", "CronJob") => &[key::SPEC, key::JOB_TEMPLATE, key::SPEC, key::TEMPLATE],
        // These hold an old copy of a template, or a schema for one, and make no pods.
        ("apps", "ControllerRevision") | (_, "CustomResourceDefinition") => return Vec::new(),
        _ => {
            let mut found = Vec::new();
            search(object, &mut Vec::new(), &mut found);
            return found;
        }
    };
    vec![known_path.iter().copied().map(Step::Key).collect()]
}

/// Adds to `found` the path of each template below `node`, which is itself at `path`.
fn search<'a>(node: &'a Node, path: &mut Vec<Step<'a>>, found: &mut Vec<Vec<Step<'a>>>) {
    let entries = node.entries().filter(|(name, _)| *name != key::STATUS);
    let entries = entries.map(|(name, value)| (Step::Key(name), value));
    let items = node.items().iter().enumerate().map(|(index, item)| (Step::Item(index), item));
    for (step, child) in entries.chain(items) {
        path.push(step);
        if !looks_like_a_template(child) {
            search(child, path, found);
        } else if can_hold_a_template(path) {
            found.push(path.clone());
        }
        path.pop();
    }
}

/// Whether a node has `spec.containers`, and the first of them has a name.
fn looks_like_a_template(node: &Node) -> bool {
    let first = PodTemplate::new(node).spec().containers().first();
    first.is_some_and(|container| !container.name().is_empty())
}

/// Whether something at this path that looks like a template is one.
///
/// Inside a list, as in a JobSet, it must be called `template`. The `rules` of an admission policy
/// hold patterns that only look like templates.
fn can_hold_a_template(path: &[Step]) -> bool {
    let is_in_a_list = path.iter().any(|step| matches!(step, Step::Item(_)));
    if !is_in_a_list {
        return true;
    }
    let is_called_template = matches!(path.last(), Some(Step::Key(key::TEMPLATE)));
    let is_in_rules = path.iter().any(|step| matches!(step, Step::Key(key::RULES)));
    is_called_template && !is_in_rules
}
