//! One Kubernetes object in a stream.

use std::fmt;

use super::views::Metadata;
use crate::wiring::Refusal;
use crate::yaml::Node;

pub const ANNOTATIONS: [&str; 2] = ["metadata", "annotations"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub document: usize,
    /// The index in each List on the way down.
    pub items: Vec<usize>,
}

/// One step down a tree.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Item(usize),
}

#[derive(Clone)]
pub struct Object<'a> {
    pub node: &'a Node,
    pub place: Place,
    /// The API group; empty for the core one.
    pub group: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
    /// Empty if it is left to kubectl.
    pub namespace: &'a str,
    /// The way to each pod template that it holds. A Pod is its own template.
    pub templates: Vec<Vec<Step<'a>>>,
    file: &'a str,
    line_offset: usize,
}

impl<'a> Object<'a> {
    pub fn new(node: &'a Node, place: Place, file: &'a str, line_offset: usize) -> Self {
        let metadata = node.at(&["metadata"]);
        let generated = || Some(metadata.text("generateName")?.trim_end_matches(['-', '.']));
        let version = node.text("apiVersion").unwrap_or_default();
        let object = Self {
            node,
            place,
            group: version.split_once('/').map_or("", |(group, _)| group),
            kind: node.text("kind").unwrap_or_default(),
            name: metadata.text("name").or_else(generated).unwrap_or_default(),
            namespace: metadata.text("namespace").unwrap_or_default(),
            templates: Vec::new(),
            file,
            line_offset,
        };
        Self { templates: templates_in(&object), ..object }
    }

    /// The same object, with other content.
    pub fn holding(&self, node: &'a Node) -> Self {
        Self { node, ..self.clone() }
    }

    /// An object that is in no stream, such as the pod of an admission request.
    pub fn alone(node: &'a Node) -> Self {
        Self::new(node, Place { document: 0, items: Vec::new() }, "", 0)
    }

    pub fn flatten_into(self, objects: &mut Vec<Self>) {
        let items = self.node.get("items").and_then(Node::as_list);
        let (Some(item_kind), Some(items)) = (self.kind.strip_suffix("List"), items) else {
            return objects.extend((!self.node.is_null()).then_some(self));
        };
        for (index, node) in items.iter().enumerate() {
            let mut place = self.place.clone();
            place.items.push(index);
            let mut item = Self::new(node, place, self.file, self.line_offset);
            // The API server leaves these out of a DeploymentList's items.
            if item.kind.is_empty() {
                (item.group, item.kind) = (self.group, item_kind);
                item.templates = templates_in(&item);
            }
            item.flatten_into(objects);
        }
    }

    pub fn spec(&self) -> &'a Node {
        self.node.at(&["spec"])
    }

    pub fn metadata(&self) -> Metadata<'a> {
        Metadata::of(self.node)
    }

    pub fn annotations(&self) -> &'a Node {
        self.metadata().annotations().node()
    }

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.annotations().text(key)
    }

    /// Where a node of this object was read. A node that wiring made gets the object's line.
    pub fn file_and_line(&self, node: &Node) -> (&'a str, usize) {
        (self.file, self.line_offset + if node.line == 0 { self.node.line } else { node.line })
    }

    /// The same as `FILE:LINE`.
    pub fn position(&self, node: &Node) -> String {
        let (file, line) = self.file_and_line(node);
        format!("{file}:{line}")
    }

    pub fn refusal(&self, why: impl fmt::Display) -> Refusal {
        match self.file {
            "" => Refusal::new(why.to_string()),
            _ => Refusal::new(format!("{}: {self}: {why}", self.position(self.node))),
        }
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)?;
        match self.namespace {
            "" => Ok(()),
            namespace => write!(f, " in {namespace}"),
        }
    }
}

fn templates_in<'a>(object: &Object<'a>) -> Vec<Vec<Step<'a>>> {
    let known: &[&str] = match (object.group, object.kind) {
        ("", "Pod") => &[],
        ("" | "apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("", "ReplicationController")
        | ("" | "batch", "Job") => &["spec", "template"],
        ("" | "batch", "CronJob") => &["spec", "jobTemplate", "spec", "template"],
        ("apps", "ControllerRevision") | (_, "CustomResourceDefinition") => return Vec::new(),
        _ => {
            let mut found = Vec::new();
            find_templates(object.node, &mut Vec::new(), &mut found);
            return found;
        }
    };
    vec![known.iter().copied().map(Step::Key).collect()]
}

fn find_templates<'a>(node: &'a Node, path: &mut Vec<Step<'a>>, found: &mut Vec<Vec<Step<'a>>>) {
    let entries = node.entries().filter(|(key, _)| *key != "status");
    let items = node.items().iter().enumerate().map(|(index, item)| (Step::Item(index), item));
    for (step, child) in entries.map(|(key, value)| (Step::Key(key), value)).chain(items) {
        path.push(step);
        match child.at(&["spec", "containers"]).items() {
            [first, ..] if !name_of(first).is_empty() => {
                found.extend(is_template(path).then(|| path.clone()));
            }
            _ => find_templates(child, path, found),
        }
        path.pop();
    }
}

/// Inside a list, as in a JobSet, it must be called `template`. The `rules` of an admission policy
/// hold patterns that only look like one.
fn is_template(path: &[Step]) -> bool {
    let is_in_a_list = path.iter().any(|step| matches!(step, Step::Item(_)));
    let is_a_pattern = |step: &Step| matches!(step, Step::Key("rules"));
    !is_in_a_list || matches!(path, [.., Step::Key("template")]) && !path.iter().any(is_a_pattern)
}

/// The entry of a list of containers, volumes, ports or variables that has this name.
pub fn named<'a>(list: &'a Node, name: &str) -> Option<&'a Node> {
    list.items().iter().rfind(|item| name_of(item) == name)
}

pub fn name_of(item: &Node) -> &str {
    item.text("name").unwrap_or_default()
}
