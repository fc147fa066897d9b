//! Works out a record's changes, by comparing the user's pod template with the wired one.
//!
//! So a step of wiring only edits the template, and needs no code of its own to be undone.

use std::collections::{BTreeSet, HashSet};

use super::stored::{Change, FieldChanges};
use crate::rules::verdict::Probe;
use crate::wiring::contract::conventions::RECORD_ANNOTATION;
use crate::wiring::contract::hooks::SEPARATOR;
use crate::wiring::objects::patch::{pointer_to, step};
use crate::wiring::objects::views::{Hook, MetadataMut, PodTemplate, key, name_of, probe_field};
use crate::yaml::Node;

/// Lists the changes that turn `original` into `wired`. `added_grace_seconds` is the part of the
/// wired grace period that is the drain's.
pub(crate) fn between(original: &Node, wired: &Node, added_grace_seconds: u64) -> FieldChanges {
    let mut changes = FieldChanges::new();
    // The record may be the reason that `annotations` exists, but it does not list itself.
    let mut wired = wired.clone();
    MetadataMut::of(&mut wired).set_annotation(RECORD_ANNOTATION, "");
    compare("", "", Some(original), Some(&wired), &mut changes);
    changes.remove(&pointer_to(&[key::METADATA, key::ANNOTATIONS, RECORD_ANNOTATION]));

    let in_spec = |field| pointer_to(&[key::SPEC, field]);
    let users_value = |field| original.at(&[key::SPEC]).get(field).cloned();
    if added_grace_seconds > 0 {
        let field = key::TERMINATION_GRACE_PERIOD_SECONDS;
        let apps_own =
            PodTemplate::new(&wired).spec().grace_seconds().saturating_sub(added_grace_seconds);
        // The grace period of a pod that a person or a chart wired included the drain already.
        let is_as_written = PodTemplate::new(original).spec().grace_seconds() == apps_own;
        let was = if is_as_written { users_value(field) } else { Some(apps_own.into()) };
        let extended = Change::Extended { was, seconds: added_grace_seconds };
        changes.insert(in_spec(field), extended);
    }
    // The API server copies the name of the service account to an older field.
    if let Some(Change::Replaced { now, .. }) = changes.get(&in_spec(key::SERVICE_ACCOUNT_NAME)) {
        let copied = Change::Replaced { was: users_value(key::SERVICE_ACCOUNT), now: now.clone() };
        changes.insert(in_spec(key::SERVICE_ACCOUNT), copied);
    }
    changes
}

/// Adds the changes to the field at `pointer`, whose last step is `field`.
fn compare(
    pointer: &str,
    field: &str,
    was: Option<&Node>,
    now: Option<&Node>,
    changes: &mut FieldChanges,
) {
    if was == now {
        return;
    }
    let absent = Node::NULL;
    let (old, new) = (was.unwrap_or(&absent), now.unwrap_or(&absent));
    if field == key::PRE_STOP && is_wrapping_of(old, new) {
        let command = step(&step(pointer, key::EXEC), key::COMMAND);
        changes.insert(command, Change::Wrapped { separator: SEPARATOR.into() });
        return;
    }
    if is_restored_whole(field, old) || !can_compare_parts(old, new) {
        let now = now.filter(|now| now.as_scalar().is_some()).cloned();
        changes.insert(pointer.into(), Change::Replaced { was: was.cloned(), now });
        return;
    }
    if old.is_null() {
        changes.insert(pointer.into(), Change::Created { was: was.cloned() });
    }
    let keys: BTreeSet<_> = old.entries().chain(new.entries()).map(|(key, _)| key).collect();
    for key in keys {
        compare(&step(pointer, key), key, old.get(key), new.get(key), changes);
    }
    let (kept, added) = kept_and_added_items(old, new);
    for (old_item, new_item) in old.items().iter().zip(kept) {
        compare(&step(pointer, name_of(old_item)), "", Some(old_item), Some(new_item), changes);
    }
    for item in added {
        changes.insert(step(pointer, name_of(item)), Change::ADDED);
    }
}

/// Whether a field is undone in one piece. The API server fills in the defaults of a handler, and
/// of a probe that wiring added, and those must go too.
fn is_restored_whole(field: &str, old: &Node) -> bool {
    let is_added_probe = old.is_null() && Probe::ALL.map(probe_field).contains(&field);
    is_added_probe || key::PROBE_HANDLERS.contains(&field) || field == key::PRE_STOP
}

/// Whether both are maps, or both are lists that differ only by added or edited items with names.
/// Null counts as an empty map or list.
fn can_compare_parts(old: &Node, new: &Node) -> bool {
    if new.as_map().is_some() {
        return old.is_null() || old.as_map().is_some();
    }
    let are_lists = new.as_list().is_some() && (old.is_null() || old.as_list().is_some());
    let (kept, added) = kept_and_added_items(old, new);
    are_lists
        && kept.into_iter().map(name_of).eq(old.items().iter().map(name_of))
        && added.into_iter().all(|item| !name_of(item).is_empty())
}

/// Splits the items of `new` into those whose names `old` has too, and the others.
fn kept_and_added_items<'a>(old: &Node, new: &'a Node) -> (Vec<&'a Node>, Vec<&'a Node>) {
    let old_names: HashSet<_> = old.items().iter().map(name_of).collect();
    new.items().iter().partition(|item| old_names.contains(name_of(item)))
}

/// Whether the hook `new` is the hook `old` with words and a separator in front of its command.
fn is_wrapping_of(old: &Node, new: &Node) -> bool {
    let Some(end) = Hook::new(new).command().iter().position(|word| *word == SEPARATOR) else {
        return false;
    };
    let mut unwrapped = new.clone();
    unwrapped.entry(&[key::EXEC, key::COMMAND]).list_mut().drain(..=end);
    unwrapped == *old
}
