//! Finds the controllers that lack pods because the injector denied them. Those pods do not exist,
//! so only Events tell of them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use kube::api::ListParams;
use probeshim::api::status::Time;

use super::row::age;
use super::selector;
use crate::plugin::cluster::{Cluster, EVENT, labels};
use crate::plugin::event::{Event, InvolvedObject};
use crate::plugin::fleet::admission::WEBHOOK_SUFFIX;
use crate::plugin::fleet::workloads::{Controllers, missing_pods};
use crate::plugin::printable::printable;

/// A controller that still lacks a pod tries again within this time.
const LONGEST_BACKOFF: Duration = Duration::from_secs(1000);

/// The Events that tell of the injector's denials. There are none if Events cannot be read.
pub async fn denials(cluster: &Cluster, namespace: Option<&str>) -> Vec<Event> {
    let params = ListParams::default().fields("reason=FailedCreate");
    // An Event has the webhook's name only in its message.
    let is_ours = |event: &Event| event.message.contains(WEBHOOK_SUFFIX);
    cluster.list(EVENT, namespace, params, is_ours).await.unwrap_or_default()
}

/// A warning for each controller that still lacks a pod which `selector` would match, with its
/// latest try.
pub fn warnings(
    mut denials: Vec<Event>,
    controllers: &Controllers,
    selector: Option<&str>,
) -> Vec<String> {
    denials.sort_by_key(Event::last_seen);
    let now = Time(SystemTime::now());
    let mut latest = BTreeMap::new();
    for event in &denials {
        let Some(seen) = event.last_seen().map(Time) else { continue };
        let InvolvedObject { kind, name, namespace, uid } = &event.involved_object;
        let is_current = match controllers.get(uid) {
            Some(controller) => {
                let labels = labels(&controller["spec"]["template"]);
                missing_pods(controller) > 0
                    && selector.is_none_or(|selector| selector::matches(selector, &labels))
            }
            None if controllers.has_all(kind) => false,
            None => selector.is_none() && now.since(seen) < LONGEST_BACKOFF,
        };
        if is_current {
            let owner = format!("{kind}/{name} in {namespace}");
            let why = event.message.trim_start_matches("Error creating: ");
            let warning = format!("{owner} could not create a pod {} ago: {why}", age(seen, now));
            latest.insert(owner, printable(&warning));
        }
    }
    latest.into_values().collect()
}
