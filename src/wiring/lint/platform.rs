//! Rules for whether a wired pod can be admitted, and can run where it is scheduled.

use super::pod::SidecarPod;
use crate::wiring::contract::limit_range;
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
        pod.with_unwired(|own| limit_range::new_violation(&ranges, own.pod_spec(), wired));
    if let Some(why) = violation {
        let fix = "run inject with the LimitRange in its input, or set the sidecar's resources";
        report.mistake(&pod.sidecar.at(&[key::RESOURCES]), why, fix);
    }
}
