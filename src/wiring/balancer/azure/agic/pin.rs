//! Keeps AGIC's probe on the app while a rollout adds the sidecar or removes it.
//!
//! Where an Ingress does not give the probe's port and path, AGIC copies them from any one pod and
//! uses them for all pods. During such a rollout only some pods have the sidecar, so the others
//! would fail the probe. Spelling out the app's own port and path prevents that.

use std::collections::BTreeMap;

use super::ingress::{
    BACKEND_PATH_PREFIX, CopiedProbe, PREFIX, PROBE_PATH, PROBE_PORT, Target, is_agic,
    other_apps_service, setting, targets,
};
use crate::wiring::balancer::annotations::AnnotationEditor;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::{Metadata, PodSpec};

/// Spells out the probe's port and path on each of the pod's Ingresses that needs it.
/// `wired` is the pod as it is with the sidecar.
pub(crate) fn keep_on_the_app(pod: &Backend, wired: PodSpec, plan: &mut Plan) {
    let mut by_ingress = BTreeMap::new();
    for service in pod.catalog.selecting("Service", &pod.workload) {
        for ingress in pod.catalog.naming("Ingress", service).into_iter().filter(|it| is_agic(it)) {
            let (_, all) = by_ingress.entry(&ingress.input_index).or_insert((ingress, Vec::new()));
            all.extend(targets(pod, ingress, service));
        }
    }
    let would_copy_sidecars_probe = |target: &Target| {
        CopiedProbe::of(wired, target)
            .is_some_and(|copied| copied.get.port().number() == Some(pod.port))
    };
    for (ingress, targets) in by_ingress.into_values() {
        if targets.iter().any(would_copy_sidecars_probe) {
            pin_probe(pod, ingress, &targets, plan);
        }
    }
}

/// Sets those of the two annotations that the Ingress lacks, or warns that it cannot.
fn pin_probe(pod: &Backend, ingress: &Object, targets: &[Target], plan: &mut Plan) {
    let ports = targets.iter().map(|target| Some(probed_port(pod, target)?.to_string()));
    let paths = targets.iter().map(|target| Some(probed_path(pod, ingress, target)));
    let annotations = Metadata::of(plan.changes.current(ingress)).annotations();
    let mut pins = Vec::new();
    for (name, value) in [(PROBE_PORT, common_value(ports)), (PROBE_PATH, common_value(paths))] {
        if annotations.contains(&format!("{PREFIX}{name}")) {
            continue;
        }
        // An annotation applies to all of the Ingress's backends, so one value must suit them all.
        let Some(value) = value.filter(|_| other_apps_service(pod, ingress).is_none()) else {
            // The pod that AGIC copies still passes, so this costs only capacity, and only for a time.
            plan.warnings.push(format!(
                "{ingress}: AGIC uses the probe of one pod of {} for all of its pods, so during this rollout it may send traffic to only some pods; to avoid that, give each backend its own Ingress",
                pod.workload.object
            ));
            return;
        };
        pins.push((name, value));
    }
    for (name, value) in pins {
        AnnotationEditor::new(plan.changes.edit(ingress), PREFIX).set(name, &value);
        plan.warnings
            .push(format!("{ingress} now has {name}: {value}, which keeps its probe on the app"));
    }
}

/// The value that all of these have, if they all have the same.
fn common_value(mut values: impl Iterator<Item = Option<String>>) -> Option<String> {
    let first = values.next()??;
    values.all(|other| other.as_ref() == Some(&first)).then_some(first)
}

/// The port that AGIC probes by default on a pod with no sidecar.
fn probed_port(pod: &Backend, target: &Target) -> Option<u64> {
    match CopiedProbe::of(pod.workload.pod_spec(), target) {
        Some(copied) => copied.port,
        None => target.pod_port,
    }
}

/// The path that AGIC probes by default on a pod with no sidecar.
fn probed_path(pod: &Backend, ingress: &Object, target: &Target) -> String {
    if let Some(copied) = CopiedProbe::of(pod.workload.pod_spec(), target) {
        return copied.get.path();
    }
    let path = setting(ingress, BACKEND_PATH_PREFIX).text().unwrap_or(target.path);
    path.trim_end_matches('*').into()
}
