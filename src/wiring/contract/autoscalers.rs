//! Finds the autoscalers whose readings the sidecar's requests would lower by much.
//!
//! A `Resource` metric divides a pod's usage by the requests of all its containers. The sidecar is
//! nearly idle, so its requests lower the result.

use std::fmt;

use super::quantity::COMPUTE;
use super::resources::{has_pod_level_resources, request_and_limit, total_request};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::controller::Controller;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::{AutoscalerSpec, Container, PodSpec};
use crate::wiring::objects::workload::Workload;

/// An autoscaler ignores a difference of up to this many percent.
const TOLERANCE_PERCENT: f64 = 10.0;

/// What the user can do about a [`LowReading`].
pub(crate) const FIX: &str = "have it read only the app's container, with a ContainerResource metric, or containerName in KEDA";

/// An autoscaler that reads less of one resource than it would without the sidecar.
pub(crate) struct LowReading<'a> {
    autoscaler: &'a Object<'a>,
    pub resource: &'static str,
    percent_less: f64,
}

/// Lists the readings that are a tenth lower or more. `pod` may or may not hold `sidecar`.
pub(crate) fn low_readings<'a>(
    workload: &Workload<'a>,
    catalog: &Catalog<'a>,
    pod: PodSpec,
    sidecar: Container,
) -> Vec<LowReading<'a>> {
    let mut found = Vec::new();
    // An autoscaler divides by the pod's own requests where it has them.
    if has_pod_level_resources(pod) {
        return found;
    }
    let controller = Controller::of(workload, catalog);
    let autoscalers = catalog.scaling(controller.kind, workload.object.namespace, controller.name);
    for resource in COMPUTE {
        let others = pod.lasting_containers().filter(|other| !other.is(sidecar));
        let apps = total_request(others, resource);
        let own = request_and_limit(sidecar.resources(), resource).0.unwrap_or(0.0);
        let percent_less = 100.0 * own / (apps + own);
        // With no request of the app's, the autoscaler had no reading before either.
        if apps > 0.0 && percent_less.round() >= TOLERANCE_PERCENT {
            let reading = autoscalers.iter().filter(|autoscaler| {
                AutoscalerSpec::new(autoscaler.spec()).reads_pod_utilization(resource)
            });
            found.extend(reading.map(|autoscaler| LowReading {
                autoscaler,
                resource,
                percent_less,
            }));
        }
    }
    found
}

impl fmt::Display for LowReading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { autoscaler, resource, percent_less } = self;
        write!(
            f,
            "{autoscaler} counts the sidecar's request of {resource}, so it reads {percent_less:.0}% less and may scale out late or never"
        )
    }
}
