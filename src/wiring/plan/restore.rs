//! Takes earlier wiring off a workload, and keeps what the user has changed since.

use super::earlier::Earlier;
use super::record::Change;
use crate::config::load::POD_IP_VARIABLE;
use crate::rules::verdict::Probe;
use crate::wiring::balancer::mesh;
use crate::wiring::contract::conventions::{
    CONFIG_VOLUME, RECORD_ANNOTATION, SIDECAR, TOKEN_VOLUME, WIRED_LABEL, probe_field,
};
use crate::wiring::contract::hooks::{self, PRE_STOP};
use crate::wiring::objects::object::{ANNOTATIONS, name_of, named};
use crate::wiring::objects::patch::steps;
use crate::wiring::objects::workload::{
    CONTAINER_LISTS, DEFAULT_GRACE_SECONDS, GRACE, grace_seconds,
};
use crate::yaml::Node;

pub const OWN_VOLUMES: [&str; 3] = [CONFIG_VOLUME, TOKEN_VOLUME, hooks::VOLUME];

/// Whether wiring adds to this map or list beside the user, and so drops it once it is empty.
pub fn is_shared(key: &str) -> bool {
    let lists = ["volumes", "volumeMounts", "env"];
    ["metadata", "labels", "annotations", "lifecycle"]
        .iter()
        .chain(&lists)
        .chain(&CONTAINER_LISTS)
        .any(|own| *own == key)
}

/// The workload's object as its user wrote it.
pub fn object(earlier: &Earlier) -> Node {
    let workload = earlier.workload;
    let mut object = workload.object.node.clone();
    remove(&mut object, &["metadata", "annotations", RECORD_ANNOTATION]);
    let template = workload.template_in(&mut object);
    remove_own_parts(template);
    for_containers(template, unwrap_command);
    let changes = earlier.record.iter().flat_map(|record| record.changes.iter().rev());
    for (pointer, change) in changes {
        let steps = steps(pointer);
        let steps: Vec<_> = steps.iter().map(String::as_str).collect();
        if is_still_wired(earlier, &steps) {
            undo(template, &steps, change);
        }
    }
    // A call that still goes to the sidecar has no original: a person, a chart or 0.1 added it.
    for_containers(template, |container| {
        for path in
            Probe::ALL.map(|probe| vec![probe_field(probe)]).iter().chain([&PRE_STOP.into()])
        {
            if earlier.is_called_by(container.at(path), container) {
                remove(container, path);
            }
        }
    });
    restore_grace_period(earlier, template.entry(&["spec"]));
    if earlier.is_from_0_1() {
        remove_exemptions(earlier.port(), template);
    }
    // The API server copies the account's name to the older field.
    for key in ["serviceAccountName", "serviceAccount"] {
        if template.at(&["spec"]).text(key) == Some(&workload.stem()) {
            remove(template, &["spec", key]);
        }
    }
    object
}

/// Removes the label, annotation, container, volumes, mounts and variable that only wiring adds.
pub fn remove_own_parts(template: &mut Node) {
    remove(template, &["metadata", "annotations", RECORD_ANNOTATION]);
    remove(template, &["metadata", "labels", WIRED_LABEL]);
    let pod = template.entry(&["spec"]);
    remove(pod, &["initContainers", SIDECAR]);
    for volume in OWN_VOLUMES {
        remove(pod, &["volumes", volume]);
    }
    for_containers(template, |container| {
        remove(container, &["volumeMounts", hooks::VOLUME]);
        remove(container, &["env", POD_IP_VARIABLE]);
    });
}

fn for_containers(template: &mut Node, mut change: impl FnMut(&mut Node)) {
    for list in CONTAINER_LISTS {
        if let Some(list) = child(template.entry(&["spec"]), list).filter(|list| !list.is_null()) {
            list.list_mut().iter_mut().for_each(&mut change);
        }
    }
}

/// A map's value, or the item of a list that has this name.
fn child<'a>(parent: &'a mut Node, key: &str) -> Option<&'a mut Node> {
    match (parent.as_list().is_some(), parent.get(key).is_some()) {
        (true, _) => parent.list_mut().iter_mut().find(|item| name_of(item) == key),
        (_, true) => Some(parent.entry(&[key])),
        _ => None,
    }
}

/// Returns whether there was anything to remove.
fn remove(parent: &mut Node, path: &[&str]) -> bool {
    let Some((key, rest)) = path.split_first() else { return false };
    let Some(found) = child(parent, key) else { return false };
    if !rest.is_empty() && !remove(found, rest) {
        return false;
    }
    if rest.is_empty() || (is_shared(key) && found.is_empty()) {
        match parent.as_list() {
            Some(_) => parent.list_mut().retain(|item| name_of(item) != *key),
            None => _ = parent.remove(key),
        }
    }
    true
}

/// Takes the hook's own command from the end of the wrapper's, so that a later edit to it stays.
fn unwrap_command(container: &mut Node) {
    let hook = container.at(&PRE_STOP);
    let end =
        hook.at(&["exec", "command"]).items().iter().position(|word| word.as_text() == Some("--"));
    if let Some(end) = end.filter(|_| hooks::is_wrapped(hook)) {
        container.entry(&PRE_STOP).entry(&["exec", "command"]).list_mut().drain(..=end);
    }
}

/// False inside a probe or hook that the user has since pointed elsewhere.
fn is_still_wired(earlier: &Earlier, path: &[&str]) -> bool {
    let ["spec", list, name, rest @ ..] = path else { return true };
    let Some(container) = named(earlier.workload.pod().at(&[list]), name) else {
        return !CONTAINER_LISTS.contains(list);
    };
    let hook = container.at(&PRE_STOP);
    let wraps_a_call =
        || !hook.at(&["exec", "command"]).items().iter().any(|word| word.as_text() == Some("--"));
    match rest {
        ["lifecycle", "preStop"] => {
            earlier.is_called_by(hook, container) || (hooks::is_wrapped(hook) && wraps_a_call())
        }
        [field, ..] if field.ends_with("Probe") => {
            earlier.is_called_by(container.at(&[field]), container)
        }
        _ => true,
    }
}

fn undo(template: &mut Node, path: &[&str], Change { was, now }: &Change) {
    let Some((key, parents)) = path.split_last() else { return };
    let current = path.iter().try_fold(&mut *template, |node, key| child(node, key));
    let is_users = match (now, current) {
        (Some(now), current) => current.is_none_or(|current| current.to_json() != now.to_json()),
        (None, current) => is_shared(key) && current.is_some(),
    };
    match was {
        _ if is_users => {}
        None => _ = remove(template, path),
        Some(was) => {
            let parent = parents.iter().try_fold(template, |node, key| match node.as_list() {
                Some(_) => child(node, key),
                None => Some(node.entry(&[key])),
            });
            if let Some(parent) = parent.filter(|parent| parent.as_list().is_none()) {
                parent.set(key, was);
            }
        }
    }
}

fn restore_grace_period(earlier: &Earlier, pod: &mut Node) {
    let wired = earlier.workload.grace_seconds();
    // With no record, nothing says how much of it is the drain's.
    let Some(record) = &earlier.record else { return };
    let own = wired.checked_sub(record.added_grace_seconds).unwrap_or(wired);
    // 0.1 did not note whether the field was there.
    if record.is_from_0_1 && own == DEFAULT_GRACE_SECONDS && own != wired {
        pod.remove(GRACE);
    } else if grace_seconds(pod) != own {
        pod.set(GRACE, own);
    }
}

/// 0.1 did not note that it had added the probe port to a mesh's list.
fn remove_exemptions(port: u64, template: &mut Node) {
    for key in mesh::exemptions() {
        let Some(list) = template.at(&ANNOTATIONS).text(key) else { continue };
        let others: Vec<_> =
            list.split(',').filter(|entry| entry.trim().parse() != Ok(port)).collect();
        match others.join(",") {
            others if others.is_empty() => _ = remove(template, &["metadata", "annotations", key]),
            others => template.entry(&ANNOTATIONS).set(key, others),
        }
    }
}
