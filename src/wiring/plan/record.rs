//! What a run leaves on a pod template, so that the next can tell its wiring from the user's.

use std::collections::{BTreeMap, BTreeSet};

use super::Options;
use super::restore::{self, is_shared};
use crate::wiring::Result;
use crate::wiring::contract::conventions::{HANDLERS, RECORD_ANNOTATION, WIRED_LABEL};
use crate::wiring::contract::resources::Resources;
use crate::wiring::objects::object::{ANNOTATIONS, name_of, named};
use crate::wiring::objects::patch::step;
use crate::wiring::objects::workload::{CONTAINER_LISTS, GRACE, Workload};
use crate::yaml::{self, Dialect, Kind, Node, node};

#[derive(Default)]
pub struct Record {
    /// The values of `--container`, `--namespace` and `--resources`.
    pub container: Option<String>,
    pub namespace: Option<String>,
    pub resources: Resources,
    /// The bounds that the sidecar was fitted to, for a run whose input has no LimitRange.
    pub limit_range: Option<Node>,
    pub added_grace_seconds: u64,
    pub adopted: Option<Adopted>,
    /// Each under a JSON Pointer into the template, in which a container's name stands for its index.
    pub changes: BTreeMap<String, Change>,
    /// Whether 0.1 wrote it. That kept it on the workload, and noted only whole probes.
    pub is_from_0_1: bool,
}

/// Digests that show whether an adopted config, or the variables it was made from, were edited.
pub struct Adopted {
    pub config: String,
    pub variables: String,
}

impl Adopted {
    pub fn new(config: &str, workload: &Workload) -> Self {
        let all = workload.containers().iter().flat_map(|own| own.at(&["env"]).items());
        // The API server drops an empty value.
        let fixed = all.filter_map(|own| {
            let value = own.text("value").filter(|value| !value.is_empty())?;
            Some(format!("{}={value}\0", name_of(own)))
        });
        Self { config: digest(config), variables: digest(&fixed.collect::<String>()) }
    }
}

fn digest(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Default)]
pub struct Change {
    /// `None` if the field was absent.
    pub was: Option<Node>,
    /// What wiring wrote, if that is a scalar. Another value there is the user's later edit.
    pub now: Option<Node>,
}

impl Record {
    /// What differs between the user's template and the wired one, but for the sidecar's own parts.
    pub fn new(options: &Options, added_grace_seconds: u64, own: &Node, wired: &Node) -> Self {
        let mut record = Self {
            container: options.container.clone(),
            namespace: options.namespace.clone(),
            resources: options.resources.clone().unwrap_or_default(),
            added_grace_seconds,
            ..Self::default()
        };
        let mut wired = wired.clone();
        // Do here what restoring will do, so that a map which that drops, such as an empty
        // `annotations`, is recorded as changed.
        mark(&mut wired, String::new());
        restore::remove_own_parts(&mut wired);
        record.compare("", "", Some(own), Some(&wired));
        // A grace period of the user's is restored by subtraction, which keeps a later edit.
        if !own.at(&["spec", GRACE]).is_null() {
            record.changes.remove(&step("/spec", GRACE));
        }
        record
    }

    fn compare(&mut self, pointer: &str, key: &str, was: Option<&Node>, now: Option<&Node>) {
        if was == now {
            return;
        }
        let is_map = |node: Option<&Node>| node.is_some_and(|node| node.as_map().is_some());
        // The API server fills in a handler's defaults, so a handler is restored as a whole.
        let is_whole = HANDLERS.contains(&key) || key == "preStop" || !(is_map(was) && is_map(now));
        if is_whole && !is_shared(key) {
            let now = now.filter(|now| now.as_scalar().is_some()).cloned();
            self.changes.insert(pointer.into(), Change { was: was.cloned(), now });
            return;
        }
        if is_shared(key) && was.is_some_and(Node::is_empty) {
            self.changes.insert(pointer.into(), Change { was: was.cloned(), now: None });
        }
        let absent = Node::NULL;
        let [was, now] = [was, now].map(|node| node.unwrap_or(&absent));
        for container in was.items().iter().filter(|_| CONTAINER_LISTS.contains(&key)) {
            let name = name_of(container);
            self.compare(&step(pointer, name), "", Some(container), named(now, name));
        }
        let keys: BTreeSet<_> = was.entries().chain(now.entries()).map(|(key, _)| key).collect();
        for key in keys {
            self.compare(&step(pointer, key), key, was.get(key), now.get(key));
        }
    }

    pub fn store(&self, template: &mut Node) {
        let mut root = node!({"addedGraceSeconds": (self.added_grace_seconds)});
        for (key, name) in [("container", &self.container), ("namespace", &self.namespace)] {
            name.iter().for_each(|name| root.set(key, &**name));
        }
        if !self.resources.is_empty() {
            root.set("resources", self.resources.to_string());
        }
        if let Some(bounds) = self.limit_range.as_ref().filter(|bounds| !bounds.is_empty()) {
            root.set("limitRange", in_one_style(bounds));
        }
        if let Some(Adopted { config, variables }) = &self.adopted {
            root.set("adopted", format!("{config}/{variables}"));
        }
        let change = |Change { was, now }: &Change| {
            Node::map(
                [("was", was), ("now", now)]
                    .into_iter()
                    .filter_map(|(key, node)| Some((key, in_one_style(node.as_ref()?)))),
            )
        };
        root.set(
            "changed",
            Node::map(self.changes.iter().map(|(pointer, own)| (&**pointer, change(own)))),
        );
        mark(template, yaml::write(&root));
    }

    fn text<'a>(workload: &Workload<'a>) -> Option<&'a str> {
        let on_template = workload.template().at(&ANNOTATIONS).text(RECORD_ANNOTATION);
        on_template.or(workload.object.annotation(RECORD_ANNOTATION))
    }

    pub fn is_on(workload: &Workload) -> bool {
        Self::text(workload).is_some()
    }

    pub fn of(workload: &Workload) -> Result<Option<Self>> {
        let damaged = || {
            workload
                .object
                .refusal(format_args!("the annotation {RECORD_ANNOTATION} is damaged; remove it"))
        };
        Self::text(workload).map(|text| Self::read(text).ok_or_else(damaged)).transpose()
    }

    fn read(text: &str) -> Option<Self> {
        let root = yaml::read(text, Dialect::Manifest).ok()?;
        let mut record = Self {
            container: root.text("container").map(String::from),
            namespace: root.text("namespace").map(String::from),
            resources: root.text("resources").unwrap_or_default().parse().ok()?,
            limit_range: root.get("limitRange").cloned(),
            added_grace_seconds: root.get("addedGraceSeconds")?.as_count()?,
            adopted: root.text("adopted").and_then(|both| both.split_once('/')).map(
                |(config, variables)| Adopted {
                    config: config.into(),
                    variables: variables.into(),
                },
            ),
            is_from_0_1: root.get("changed").is_none(),
            changes: BTreeMap::new(),
        };
        for (pointer, change) in root.at(&["changed"]).entries() {
            let change =
                Change { was: change.get("was").cloned(), now: change.get("now").cloned() };
            record.changes.insert(pointer.into(), change);
        }
        if record.is_from_0_1 {
            let container = step("/spec/containers", root.text("container")?);
            for (field, probe) in root.get("replaced")?.entries() {
                // These are the fields of a probe that 0.1 could change.
                for key in HANDLERS.into_iter().chain(["timeoutSeconds", "failureThreshold"]) {
                    let change = Change { was: probe.get(key).cloned(), now: None };
                    record.changes.insert(step(&step(&container, field), key), change);
                }
            }
        }
        Some(record)
    }
}

/// Sorts keys and drops needless quotes, so that a pod gets the same record from YAML and from JSON.
fn in_one_style(node: &Node) -> Node {
    match (node.as_scalar(), node.as_list()) {
        (Some(scalar), _) if scalar.kind == Kind::Quoted => scalar.text.as_str().into(),
        (Some(_), _) => node.clone(),
        (_, Some(items)) => Node::list(items.iter().map(in_one_style)),
        _ => Node::map(
            node.entries()
                .map(|(key, value)| (key, in_one_style(value)))
                .collect::<BTreeMap<_, _>>(),
        ),
    }
}

fn mark(template: &mut Node, record: String) {
    template.entry(&ANNOTATIONS).set(RECORD_ANNOTATION, record);
    template.entry(&["metadata", "labels"]).set(WIRED_LABEL, "true");
}
