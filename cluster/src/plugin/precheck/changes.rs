//! Puts into words how a wired pod differs from the pod that it was. Pure.

use probeshim::api::rules::Probe;
use probeshim::api::wiring::{self, SIDECAR};
use serde_json::Value;

use crate::plugin::cluster::{items, text};
use crate::plugin::printable::printable;

/// Kubernetes' grace period for a pod that names none.
const DEFAULT_GRACE_SECONDS: u64 = 30;

/// What the pod `after` has that `before` lacks.
pub fn additions(before: &Value, after: &Value) -> Vec<String> {
    let new_items = |list| {
        let is_new =
            move |item: &&Value| !items(before, list).iter().any(|old| old["name"] == item["name"]);
        items(after, list).iter().filter(is_new)
    };
    let mut all: Vec<_> = new_items("/spec/initContainers").map(describe_container).collect();
    for (old, new) in items(before, "/spec/containers").iter().zip(items(after, "/spec/containers"))
    {
        if old["lifecycle"]["preStop"] != new["lifecycle"]["preStop"] {
            all.push(format!("preStop hook on {}", text(new, "/name")));
        }
    }
    for (list, what) in [("/spec/volumes", "volume"), ("/spec/imagePullSecrets", "pull secret")] {
        all.extend(new_items(list).map(|item| format!("{what} {}", text(item, "/name"))));
    }
    let [old, new] = [before, after].map(|pod| {
        pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(DEFAULT_GRACE_SECONDS)
    });
    if new > old {
        all.push(format!("{}s of grace period", new - old));
    }
    all.iter().map(|addition| printable(addition)).collect()
}

/// A new container, with what it requests.
fn describe_container(container: &Value) -> String {
    let requests = container["resources"]["requests"].as_object().into_iter().flatten();
    let requests: Vec<_> = requests
        .map(|(name, amount)| format!("{name} {}", amount.as_str().unwrap_or("?")))
        .collect();
    let name = text(container, "/name");
    let what = if name == SIDECAR { "sidecar".into() } else { format!("container {name}") };
    if requests.is_empty() { what } else { format!("{what} ({})", requests.join(", ")) }
}

/// Each probe of a wired pod that calls the sidecar, as `app: readiness`.
pub fn moved_probes(wired: &Value) -> Vec<String> {
    let describe = |(container, probe): (String, Probe)| {
        let kind = match probe {
            Probe::Ready => "readiness",
            Probe::Live => "liveness",
            Probe::Startup => "startup",
        };
        printable(&format!("{container}: {kind}"))
    };
    let probes = wiring::inspect(wired).into_iter().flat_map(|wiring| wiring.probes_to_sidecar);
    probes.map(describe).collect()
}
