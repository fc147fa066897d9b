//! Undoes a record's changes, and keeps what the user has edited since.

use super::sidecar::is_called_by;
use super::stored::{Change, Record};
use crate::rules::verdict::Probe;
use crate::wiring::contract::conventions::RECORD_ANNOTATION;
use crate::wiring::contract::hooks;
use crate::wiring::objects::patch::steps;
use crate::wiring::objects::views::{
    Container, DEFAULT_GRACE_SECONDS, PodSpec, PodSpecMut, key, name_of, probe_field,
};
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

/// Returns the object of a wired workload as its user wrote it.
pub(crate) fn restore_workload(workload: &Workload, sidecar: Container, record: &Record) -> Node {
    let mut object = workload.object.node.clone();
    let template = workload.template_in(&mut object);
    remove(template, &[key::METADATA, key::ANNOTATIONS, RECORD_ANNOTATION]);
    // In reverse order, the fields of a map are undone before the map itself.
    for (pointer, change) in record.changes.iter().rev() {
        let steps = steps(pointer);
        let path: Vec<_> = steps.iter().map(String::as_str).collect();
        if !is_no_longer_wired(workload.pod_spec(), sidecar, &path) {
            undo(template, &path, change);
        }
    }
    remove_calls_to(sidecar, template);
    object
}

/// Whether `path` is in a probe or a hook that the user has since pointed away from the sidecar.
fn is_no_longer_wired(pod: PodSpec, sidecar: Container, path: &[&str]) -> bool {
    let [key::SPEC, key::CONTAINERS | key::INIT_CONTAINERS, name, in_container @ ..] = path else {
        return false;
    };
    let Some(container) = pod.all_containers().find(|it| it.name() == *name) else { return false };
    if in_container.starts_with(&key::PRE_STOP_PATH) {
        let hook = container.pre_stop();
        return !is_called_by(sidecar, hook.http_get(), container) && !hooks::is_wrapped(hook);
    }
    // A probe gets its grace period wherever it points.
    if in_container.ends_with(&[key::TERMINATION_GRACE_PERIOD_SECONDS]) {
        return false;
    }
    let probe = Probe::ALL.into_iter().find(|kind| in_container.starts_with(&[probe_field(*kind)]));
    probe.is_some_and(|kind| !is_called_by(sidecar, container.probe(kind).http_get(), container))
}

/// Removes each probe and hook that still calls the sidecar, and so would fail without it. No
/// record lists those that a person or a chart wrote.
fn remove_calls_to(sidecar: Container, template: &mut Node) {
    for mut container in PodSpecMut::of(template).all_containers() {
        for kind in Probe::ALL {
            if is_called_by(sidecar, container.view().probe(kind).http_get(), container.view()) {
                container.node().remove(probe_field(kind));
            }
        }
        if is_called_by(sidecar, container.view().pre_stop().http_get(), container.view()) {
            remove(container.node(), &key::PRE_STOP_PATH);
            undo(container.node(), &[key::LIFECYCLE], &Change::Created { was: None });
        }
    }
}

/// Undoes one change to the field at `path` below `root`.
pub(crate) fn undo(root: &mut Node, path: &[&str], change: &Change) {
    let current = find(root, path);
    match change {
        Change::Replaced { was, now } => {
            let is_as_wired = |now: &Node| current.is_some_and(|it| it.to_json() == now.to_json());
            if now.as_ref().is_none_or(is_as_wired) {
                put_back(root, path, was.as_ref());
            }
        }
        Change::Created { was } => {
            if current.is_some_and(|current| current.is_empty()) {
                put_back(root, path, was.as_ref());
            }
        }
        Change::Extended { was, seconds } => {
            let Some(current) = current else { return };
            let Some(own) = current.as_count().and_then(|all| all.checked_sub(*seconds)) else {
                return;
            };
            if own == was.as_ref().and_then(Node::as_count).unwrap_or(DEFAULT_GRACE_SECONDS) {
                put_back(root, path, was.as_ref());
            } else {
                put_back(root, path, Some(&own.into()));
            }
        }
        Change::Wrapped { separator } => {
            let Some(command) = current else { return };
            let is_separator = |word: &Node| word.as_text() == Some(separator);
            if let Some(end) = command.items().iter().position(is_separator) {
                command.list_mut().drain(..=end);
            }
        }
    }
}

/// Gives the field its old value, or removes it if it had none.
fn put_back(root: &mut Node, path: &[&str], was: Option<&Node>) {
    let Some(was) = was else { return remove(root, path) };
    let Some((key, parents)) = path.split_last() else { return };
    if let Some(parent) = find(root, parents).filter(|parent| parent.as_list().is_none()) {
        parent.set(key, was);
    }
}

/// Removes a map's entry, or the list's item of that name.
fn remove(root: &mut Node, path: &[&str]) {
    let Some((key, parents)) = path.split_last() else { return };
    let Some(parent) = find(root, parents) else { return };
    if parent.as_list().is_some() {
        parent.list_mut().retain(|item| name_of(item) != *key);
    } else if parent.get(key).is_some() {
        parent.remove(key);
    }
}

/// Follows a path in which each step is a map's key, or the name of a list's item.
fn find<'a>(root: &'a mut Node, path: &[&str]) -> Option<&'a mut Node> {
    path.iter().try_fold(root, |parent, key| {
        if parent.as_list().is_some() {
            parent.list_mut().iter_mut().find(|item| name_of(item) == *key)
        } else if parent.get(key).is_some() {
            Some(parent.entry(&[key]))
        } else {
            None
        }
    })
}
