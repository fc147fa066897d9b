//! Reads who controls an object, and when it was changed. Pure.

use probeshim::api::status::Time;
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::cluster::items;

/// The owner reference of the controller that made an object.
pub fn controller(object: &Value) -> Option<&Value> {
    items(object, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn created(object: &Value) -> Option<Time> {
    Time::deserialize(&object["metadata"]["creationTimestamp"]).ok()
}

/// When a client last changed the object, of those whose fields `is_wanted` accepts. It is given
/// each client's `fieldsV1`.
pub fn last_change(object: &Value, is_wanted: impl Fn(&Value) -> bool) -> Option<Time> {
    let entries = items(object, "/metadata/managedFields").iter();
    let wanted = entries.filter(|entry| is_wanted(&entry["fieldsV1"]));
    wanted.filter_map(|entry| Time::deserialize(&entry["time"]).ok()).max_by_key(|time| time.0)
}

/// When an object got a label, at the latest. `None` for a pod that had it from the start.
pub fn labelled(object: &Value, label: &str) -> Option<Time> {
    last_change(object, |fields| {
        let made_the_pod = fields["f:spec"].get("f:containers").is_some();
        !made_the_pod && fields["f:metadata"]["f:labels"].get(format!("f:{label}")).is_some()
    })
}

/// Whether a pod is the API's copy of a static pod, which no webhook can change.
pub fn is_mirror(pod: &Value) -> bool {
    annotation(pod, "kubernetes.io/config.mirror").is_some()
}
