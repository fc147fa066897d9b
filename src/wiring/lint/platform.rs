//! Rules for whether a wired pod can be admitted, and can run where it is scheduled.

use super::pod::SidecarPod;
use crate::wiring::contract::{limit_range, limit_violation, platform};
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::key;

/// Finds a sidecar because of which a LimitRange in the input refuses the pod.
pub(super) fn meets_the_limit_ranges(pod: &SidecarPod, report: &mut Report) {
    // A workload that names no namespace may be applied outside that of a LimitRange that names one.
    let ranges = limit_range::of(&pod.workload, pod.catalog, Some(""));
    if ranges.is_empty() {
        return;
    }
    let wired = pod.workload.pod_spec();
    let violation =
        pod.with_unwired(|own| limit_violation::new_violation(&ranges, own.pod_spec(), wired));
    if let Some(why) = violation {
        let fix = "run inject with the LimitRange in its input, or set the sidecar's resources";
        report.mistake(&pod.sidecar.at(&[key::RESOURCES]), why, fix);
    }
}

/// Finds the sidecar in a pod where it cannot work.
pub(super) fn can_have_the_sidecar(pod: &SidecarPod, report: &mut Report) {
    if let Some(why) = platform::obstacle(&pod.workload) {
        report.mistake(&pod.sidecar.field, why, "remove the sidecar, as uninject does");
    }
}
