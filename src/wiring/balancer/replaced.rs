//! The user's own health check. Wiring notes it on its object, so that `uninject` can put it back.

use super::Backend;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, Object};
use crate::yaml::{self, Dialect, Node};

/// Holds a JSON object with the old value of each field.
const NOTES: &str = "probeshim/replaced";

/// The fields of an object that make up one balancer's check.
pub struct CheckFields {
    /// The map that holds them.
    pub parent: &'static [&'static str],
    /// What each of their keys starts with.
    pub prefix: &'static str,
    /// The way from `parent` to the port.
    pub port: &'static [&'static str],
    pub others: &'static [&'static str],
}

impl CheckFields {
    fn keys(&self) -> impl Iterator<Item = String> {
        self.port.iter().take(1).chain(self.others).map(|key| format!("{}{key}", self.prefix))
    }

    fn go_to_sidecar(&self, pod: &Backend, object: &Node) -> bool {
        let field = self.keys().next().unwrap_or_default();
        let port = object.at(self.parent).at(&[&field]).at(&self.port[1..]);
        port.as_text() == Some(&pod.port.to_string())
    }

    /// Notes the user's values, and returns the object for wiring to overwrite them.
    pub fn edit<'p>(&self, pod: &Backend, object: &Object, plan: &'p mut Plan) -> &'p mut Node {
        let object = plan.changes.edit(object);
        if !self.go_to_sidecar(pod, object) {
            for key in self.keys() {
                match object.at(self.parent).get(&key).cloned() {
                    Some(old) => note(object, &key, old),
                    None => _ = take_note(object, &key),
                }
            }
        }
        object
    }

    /// Puts back what was noted and removes the rest, if the check goes to the sidecar.
    /// Returns whether the input's did, since another workload may have restored it by now.
    pub fn restore(&self, pod: &Backend, object: &Object, plan: &mut Plan) -> bool {
        if self.go_to_sidecar(pod, plan.changes.current(object)) {
            let edited = plan.changes.edit(object);
            for key in self.keys() {
                match take_note(edited, &key) {
                    Some(old) => edited.entry(self.parent).set(&key, old),
                    None => _ = edited.entry(self.parent).remove(&key),
                }
            }
            drop_empty_annotations(edited);
        }
        self.go_to_sidecar(pod, object.node)
    }

    /// Restores every one of `objects`. Returns whether any one's check went to the sidecar.
    pub fn restore_all(&self, pod: &Backend, objects: &[&Object], plan: &mut Plan) -> bool {
        objects.iter().filter(|object| self.restore(pod, object, plan)).count() > 0
    }
}

fn notes(object: &Node) -> Node {
    let text = object.at(&ANNOTATIONS).text(NOTES).unwrap_or("{}");
    yaml::read(text, Dialect::Manifest).unwrap_or(Node::NULL)
}

pub fn note(object: &mut Node, key: &str, old: Node) {
    let mut notes = notes(object);
    notes.set(key, old);
    object.entry(&ANNOTATIONS).set(NOTES, notes.to_json().to_string());
}

pub fn take_note(object: &mut Node, key: &str) -> Option<Node> {
    let mut notes = notes(object);
    let old = notes.remove(key)?;
    match notes.is_empty() {
        true => _ = object.entry(&ANNOTATIONS).remove(NOTES),
        false => object.entry(&ANNOTATIONS).set(NOTES, notes.to_json().to_string()),
    }
    drop_empty_annotations(object);
    Some(Node::from(&old.to_json()))
}

fn drop_empty_annotations(object: &mut Node) {
    if object.at(&ANNOTATIONS).is_empty() {
        object.entry(&["metadata"]).remove("annotations");
    }
}
