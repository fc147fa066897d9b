//! The pods in which the sidecar cannot work, whatever its config.

use super::conventions::SIDECAR;
use crate::wiring::objects::views::{NodeCondition, PodSpec};
use crate::wiring::objects::workload::Workload;

/// The labels that give a node's operating system.
const OS_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];
/// A label that only Windows nodes have.
const WINDOWS_BUILD_LABEL: &str = "node.kubernetes.io/windows-build";

/// The most containers that a pod may have, with its init containers and without the sidecar.
/// Wiring and lint look containers up by name, so their time grows with the square of this number.
const MAX_CONTAINERS: usize = 250;

/// A test for a kind of pod, and why that kind cannot have the sidecar.
type Obstacle = (fn(&Workload) -> bool, &'static str);

const OBSTACLES: [Obstacle; 2] = [
    (asks_for_windows, "its pods run on Windows, and the sidecar needs Linux"),
    (
        holds_a_vm,
        "KubeVirt passes its connections to a virtual machine, so none would reach the sidecar",
    ),
];

/// Says why a workload's pods cannot have the sidecar. `None` if they can.
pub(crate) fn obstacle(workload: &Workload) -> Option<&'static str> {
    OBSTACLES.iter().find(|(applies, _)| applies(workload)).map(|(_, why)| *why)
}

/// Says that a workload has more containers than probeshim reads. `None` if it has not.
pub(crate) fn too_many_containers(workload: &Workload) -> Option<String> {
    let count = workload.pod_spec().all_containers().filter(|it| it.name() != SIDECAR).count();
    (count > MAX_CONTAINERS).then(|| {
        format!("its pod has {count} containers, and probeshim handles at most {MAX_CONTAINERS}")
    })
}

fn holds_a_vm(workload: &Workload) -> bool {
    workload.is_owned_by(&["VirtualMachineInstance"])
        || workload.pod_template().labels().get("kubevirt.io") == Some("virt-launcher")
}

/// Whether the pod asks for Windows nodes, alone or beside others. One that says nothing is taken
/// for a Linux pod.
fn asks_for_windows(workload: &Workload) -> bool {
    let pod = workload.pod_spec();
    let selector = pod.node_selector();
    if let Some(os) = pod.os_name().or(OS_LABELS.iter().find_map(|label| selector.get(label))) {
        return os == "windows";
    }
    selector.contains(WINDOWS_BUILD_LABEL)
        || pod.all_security_contexts().any(|context| context.is_host_process())
        || has_affinity_for_windows(pod)
}

fn has_affinity_for_windows(pod: PodSpec) -> bool {
    let affinity = pod.node_affinity();
    let mut open_terms = affinity.required().filter(|term| !term.iter().any(excludes_windows));
    let is_kept_off_windows = affinity.required().next().is_some()
        && affinity.required().all(|term| term.iter().any(excludes_windows));
    open_terms.any(|term| term.iter().any(names_windows))
        || (!is_kept_off_windows && affinity.preferred().flatten().any(names_windows))
}

fn excludes_windows(condition: NodeCondition) -> bool {
    OS_LABELS.contains(&condition.label()) && !condition.holds_for(Some("windows"))
}

fn names_windows(condition: NodeCondition) -> bool {
    if condition.label() == WINDOWS_BUILD_LABEL {
        return !condition.holds_for(None);
    }
    OS_LABELS.contains(&condition.label())
        && condition.holds_for(Some("windows"))
        && (condition.lists("windows") || !condition.holds_for(Some("linux")))
}
