//! Finds the controllers whose pods the injector denied. Those pods do not exist, so only Events
//! tell of them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kube::api::ListParams;
use probeshim::api::status::Time;

use super::row::age;
use crate::plugin::cluster::{Cluster, EVENT};
use crate::plugin::event::{Event, InvolvedObject};
use crate::plugin::printable::printable;

/// How the names of the chart's webhooks end.
const WEBHOOK_SUFFIX: &str = ".injector.probeshim.local";

/// A warning for each controller, with its latest try. There are none if Events cannot be read.
pub async fn warnings(cluster: &Cluster, namespace: Option<&str>) -> Vec<String> {
    let params = ListParams::default().fields("reason=FailedCreate");
    // An Event has the webhook's name only in its message.
    let is_ours = |event: &Event| event.message.contains(WEBHOOK_SUFFIX);
    let mut events = cluster.list(EVENT, namespace, params, is_ours).await.unwrap_or_default();
    events.sort_by_key(Event::last_seen);
    let now = Time(SystemTime::now());
    let mut latest = BTreeMap::new();
    for event in &events {
        let Some(seen) = event.last_seen() else { continue };
        let InvolvedObject { kind, name, namespace, .. } = &event.involved_object;
        let owner = format!("{kind}/{name} in {namespace}");
        let why = event.message.trim_start_matches("Error creating: ");
        let warning = format!("{owner} could not create a pod {} ago: {why}", age(Time(seen), now));
        latest.insert(owner, printable(&warning));
    }
    latest.into_values().collect()
}
