//! Records the user's own health check before wiring overwrites it, so that `uninject` can put it back.
//!
//! The object that holds the check gets a record like a pod template's, with each value that was
//! replaced. A field of the check that the record does not list had no value.

use super::backend::Backend;
use crate::wiring::contract::conventions::RECORD_ANNOTATION;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::patch::pointer_to;
use crate::wiring::objects::views::MetadataMut;
use crate::wiring::record::migration;
use crate::wiring::record::stored::{Change, FieldChanges, Record, Settings};
use crate::wiring::record::undo::undo;
use crate::yaml::Node;

/// The fields of an object that make up one balancer's check.
pub(crate) struct CheckFields {
    /// The path to the map that holds them.
    pub parent: &'static [&'static str],
    /// What each of their keys starts with.
    pub prefix: &'static str,
    /// The path from `parent` to the port.
    pub port: &'static [&'static str],
    /// The keys of the other fields.
    pub others: &'static [&'static str],
}

impl CheckFields {
    /// The whole key of each field, with the port's first.
    fn keys(&self) -> impl Iterator<Item = String> {
        self.port.iter().take(1).chain(self.others).map(|key| format!("{}{key}", self.prefix))
    }

    /// Whether the check in `object` calls the pod's sidecar.
    pub(crate) fn call_the_sidecar(&self, pod: &Backend, object: &Node) -> bool {
        let field = self.keys().next().unwrap_or_default();
        let port = object.at(self.parent).at(&[&field]).at(&self.port[1..]);
        port.as_text() == Some(&pod.port.to_string())
    }

    /// Records the user's values, and returns the object for wiring to overwrite them.
    pub(crate) fn edit<'p>(
        &self,
        pod: &Backend,
        object: &Object,
        plan: &'p mut Plan,
    ) -> &'p mut Node {
        let is_users_check = !self.call_the_sidecar(pod, plan.changes.current(object));
        let object = plan.changes.edit(object);
        edit_record(object, |object, changes| {
            for key in self.keys().filter(|_| is_users_check) {
                let pointer = pointer_to(&[self.parent, &[&key]].concat());
                match object.at(self.parent).get(&key).cloned() {
                    None => changes.remove(&pointer),
                    was => changes.insert(pointer, Change::Replaced { was, now: None }),
                };
            }
        });
        object
    }

    /// Gives the check's fields their recorded values, if the check calls the sidecar.
    /// Returns whether the input's did, since another workload may have restored it by now.
    pub(crate) fn restore(&self, pod: &Backend, object: &Object, plan: &mut Plan) -> bool {
        if self.call_the_sidecar(pod, plan.changes.current(object)) {
            edit_record(plan.changes.edit(object), |object, changes| {
                for key in self.keys() {
                    let path = [self.parent, &[&key]].concat();
                    let change = changes.remove(&pointer_to(&path)).unwrap_or(Change::ADDED);
                    undo(object, &path, &change);
                }
            });
        }
        self.call_the_sidecar(pod, object.node)
    }

    /// Restores every one of `objects`. Returns whether any one's check called the sidecar.
    pub(crate) fn restore_all(&self, pod: &Backend, objects: &[&Object], plan: &mut Plan) -> bool {
        let mut found_a_check = false;
        for object in objects {
            found_a_check |= self.restore(pod, object, plan);
        }
        found_a_check
    }
}

/// Sets the field at `path`, and records what it was.
pub(crate) fn replace_field(object: &mut Node, path: &[&str], value: &str) {
    edit_record(object, |object, changes| {
        let was = Some(object.at(path).clone()).filter(|was| !was.is_null());
        changes.insert(pointer_to(path), Change::Replaced { was, now: None });
        *object.entry(path) = value.into();
    });
}

/// Undoes [`replace_field`], if the object's record lists that field.
pub(crate) fn restore_field(object: &mut Node, path: &[&str]) {
    edit_record(object, |object, changes| {
        if let Some(change) = changes.remove(&pointer_to(path)) {
            undo(object, path, &change);
        }
    });
}

/// Lets `edit` change an object and its record together. A record with no changes is not stored.
fn edit_record(object: &mut Node, edit: impl FnOnce(&mut Node, &mut FieldChanges)) {
    let mut changes = migration::changes_of_object(object);
    edit(object, &mut changes);
    migration::remove_notes_of_0_2(object);
    if changes.is_empty() {
        MetadataMut::of(object).remove_annotation(RECORD_ANNOTATION);
    } else {
        let record = Record::new(Settings::default(), changes);
        MetadataMut::of(object).set_annotation(RECORD_ANNOTATION, &record.to_text());
    }
}
