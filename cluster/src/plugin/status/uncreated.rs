//! Pods that the injector kept from being created. They have no row, and only Events tell of them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kube::api::ListParams;
use probeshim::sidecar::status::Time;
use serde_json::Value;

use super::history::event_time;
use super::row::age;
use crate::plugin::cluster::{Cluster, EVENT, text};
use crate::plugin::printable;

/// How the names of the chart's webhooks end.
const WEBHOOK: &str = ".injector.probeshim.local";

/// A warning for each controller, with its latest try. There are none if Events cannot be read.
pub async fn warnings(cluster: &Cluster, namespace: Option<&str>) -> Vec<String> {
    let params = ListParams::default().fields("reason=FailedCreate");
    let is_ours = |event: &Value| text(event, "/message").contains(WEBHOOK);
    let mut events = cluster.list(EVENT, namespace, params, is_ours).await.unwrap_or_default();
    events.sort_by_key(|event| event_time(event).map(|time| time.0));
    let now = Time(SystemTime::now());
    let latest = events.iter().filter_map(|event| {
        let [namespace, kind, name] =
            ["namespace", "kind", "name"].map(|key| text(event, &format!("/involvedObject/{key}")));
        let (owner, age) = (format!("{kind}/{name} in {namespace}"), age(event_time(event)?, now));
        let why = text(event, "/message").trim_start_matches("Error creating: ");
        let warning = printable(&format!("{owner} could not create a pod {age} ago: {why}"));
        Some((owner, warning))
    });
    latest.collect::<BTreeMap<_, _>>().into_values().collect()
}
