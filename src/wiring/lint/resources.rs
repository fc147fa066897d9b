//! Rules for the sidecar's CPU and memory, beside those of the rest of its pod.

use super::pod::SidecarPod;
use crate::wiring::contract::autoscalers;
use crate::wiring::contract::quantity::{COMPUTE, quantity};
use crate::wiring::contract::resources::{
    Qos, has_pod_level_resources, limit_ratio, request_and_limit, total_request,
};
use crate::wiring::contract::throttling::Throttling;
use crate::wiring::contract::{hooks, limit_range};
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{Container, PodTemplate, key};

const FOLLOW_THE_APP: &str = "run inject, which fits the sidecar's resources to the app's, or set appResources in the library chart";
/// A CPU limit of this many cores or more is many times what the sidecar can use.
const WHOLE_CPU: f64 = 1.0;
/// Half of the smallest step in a quantity. It absorbs the rounding in a sum of floats.
const SUM_TOLERANCE: f64 = 5e-4;
/// Absorbs the rounding in a quotient of floats.
const RATIO_TOLERANCE: f64 = 1e-6;

/// Finds resources of the sidecar that change its pod's QoS class, starve the sidecar, or could
/// get the pod rejected.
pub(crate) fn fit_the_pod(pod: &SidecarPod, report: &mut Report) {
    if has_pod_level_resources(pod.workload.pod_spec()) {
        fit_pod_level_resources(pod, report);
        return;
    }
    let class = class_of(pod, |_| true);
    keep_the_qos_class(pod, class, report);
    if class != Qos::BestEffort {
        include_requests(pod, report);
        include_a_memory_limit(pod, report);
        cpu_limit_is_like_the_apps(pod, report);
    }
}

/// Finds a small CPU limit that the app's hook does not allow for.
pub(crate) fn throttling_is_allowed_for(pod: &SidecarPod, report: &mut Report) {
    let throttling = Throttling::of(pod.sidecar.view.resources());
    if pod.is_held() && throttling.map(Throttling::hook_delay) > pod.facts.hook_delay {
        report.note(
            &pod.sidecar.at(&[key::RESOURCES, key::LIMITS, "cpu"]),
            "with so small a limit, a check may time out, and the app may stop before the sidecar's hook has begun the drain",
            "set it to 100m, or set the small limit through inject or the library chart, which lengthen the timeouts to match",
        );
    }
}

/// Finds an autoscaler that reads much less than the app uses, because of the sidecar's requests.
pub(crate) fn leave_autoscalers_their_reading(pod: &SidecarPod, report: &mut Report) {
    if pod.is_by_inject {
        return;
    }
    let spec = pod.workload.pod_spec();
    for reading in autoscalers::low_readings(&pod.workload, pod.catalog, spec, pod.sidecar.view) {
        let field = pod.sidecar.at(&[key::RESOURCES, key::REQUESTS, reading.resource]);
        report.note(&field, reading.to_string(), autoscalers::FIX);
    }
}

fn class_without_sidecar(pod: &SidecarPod) -> Qos {
    class_of(pod, |container| container.name() != pod.sidecar.view.name())
}

/// The class of the pod with only some of its containers, once LimitRanges have added their defaults.
fn class_of(pod: &SidecarPod, is_counted: impl Fn(&Container) -> bool) -> Qos {
    let bounds = limit_range::tightest(&limit_range::of(&pod.workload, pod.catalog, Some("")));
    let admitted = limit_range::with_defaults(pod.workload.pod_spec(), bounds.as_ref());
    Qos::of(PodTemplate::new(&admitted).spec().all_containers().filter(is_counted))
}

/// Checks that the pod would have the same QoS `class` without the sidecar.
fn keep_the_qos_class(pod: &SidecarPod, class: Qos, report: &mut Report) {
    let original = class_without_sidecar(pod);
    if original == class {
        return;
    }
    let field = pod.sidecar.at(&[key::RESOURCES]);
    if original == Qos::Guaranteed {
        report.mistake(
            &field,
            "the sidecar turns a Guaranteed pod into a Burstable one, which is evicted sooner and gets no CPUs of its own",
            "set the sidecar's CPU and memory requests equal to its limits",
        );
    } else if !pod.is_by_inject {
        report.note(
            &field,
            format!("the sidecar turns a {original:?} pod into a {class:?} one, which a quota for either class counts differently"),
            FOLLOW_THE_APP,
        );
    }
}

/// Checks that the sidecar stays within the resources that its pod sets for all containers.
fn fit_pod_level_resources(pod: &SidecarPod, report: &mut Report) {
    let spec = pod.workload.pod_spec();
    let exceeds =
        |amount: f64, most: Option<f64>| most.is_some_and(|most| amount > most + SUM_TOLERANCE);
    for resource in COMPUTE {
        let pod_limit = spec.resources().limits().get(resource).and_then(quantity);
        let pod_request =
            spec.resources().requests().get(resource).and_then(quantity).or(pod_limit);
        let (request, limit) = request_and_limit(pod.sidecar.view.resources(), resource);
        let all_requests = total_request(spec.lasting_containers(), resource);
        let mut report_excess = |requests_or_limits| {
            report.mistake(
                &pod.sidecar.at(&[key::RESOURCES, requests_or_limits, resource]),
                "with this value, the containers ask for more than the pod's own resources, so the API server rejects the pod",
                "remove it; the sidecar then shares the pod's resources",
            );
        };
        if request.is_some() && exceeds(all_requests, pod_request) {
            report_excess(key::REQUESTS);
        }
        if limit.is_some_and(|limit| exceeds(limit, pod_limit)) {
            report_excess(key::LIMITS);
        }
    }
}

/// Checks that the sidecar has requests. In a Guaranteed pod, its limits stand in for them.
fn include_requests(pod: &SidecarPod, report: &mut Report) {
    let has_requests = !pod.sidecar.view.resources().requests().is_empty();
    if !has_requests && class_without_sidecar(pod) != Qos::Guaranteed {
        report.mistake(
            &pod.sidecar.at(&[key::RESOURCES, key::REQUESTS]),
            "with no requests of its own, the sidecar is starved on a busy node or reserves its whole limit",
            "request 10m of CPU and 16Mi of memory",
        );
    }
}

/// Checks that the sidecar has a memory limit, and that this is enough for its config.
fn include_a_memory_limit(pod: &SidecarPod, report: &mut Report) {
    let field = pod.sidecar.at(&[key::RESOURCES, key::LIMITS, "memory"]);
    // The copy of the program that wrapped hooks run is on a volume in the sidecar's memory.
    let copies_itself = pod.sidecar.view.volume_mounts().named(hooks::VOLUME).is_some();
    let needed_mib = pod.config().map(|config| config.container_memory_limit(copies_itself));
    let fix = match needed_mib {
        Some(mib) => format!("limit its memory to {mib}Mi"),
        None => "give it a memory limit".into(),
    };
    let (_, limit) = request_and_limit(pod.sidecar.view.resources(), "memory");
    let Some(limit_bytes) = limit else {
        report.mistake(&field, "with no limit, the sidecar can take the app's memory", fix);
        return;
    };
    let limit_mib = limit_bytes as u64 / (1024 * 1024);
    if needed_mib.is_some_and(|needed| limit_mib < needed as u64) {
        report.note(
            &field,
            "the largest answers that maxBody allows could get the sidecar killed",
            format!("{fix}, or lower maxBody"),
        );
    }
}

/// Checks that a quota or a LimitRange that admits the app's CPU limit admits the sidecar's too.
fn cpu_limit_is_like_the_apps(pod: &SidecarPod, report: &mut Report) {
    let ratio_of = |container: Container| limit_ratio(container, "cpu");
    let highest_app_ratio = pod.other_containers().filter_map(ratio_of).reduce(f64::max);
    let (_, limit) = request_and_limit(pod.sidecar.view.resources(), "cpu");
    let consequence = match (ratio_of(pod.sidecar.view), highest_app_ratio) {
        (None, Some(_)) => {
            "the app has a CPU limit and the sidecar has none, so a quota on limits rejects the pod"
                .into()
        }
        (Some(ratio), Some(app_ratio)) if ratio > app_ratio + RATIO_TOLERANCE => {
            format!(
                "the limit is {ratio:.0} times the request, which is a higher ratio than the app's, so a LimitRange may reject the pod"
            )
        }
        _ if limit.is_some_and(|cores| cores >= WHOLE_CPU) => {
            "the limit takes a whole CPU of the namespace's quota for each pod".into()
        }
        _ => return,
    };
    report.note(
        &pod.sidecar.at(&[key::RESOURCES, key::LIMITS, "cpu"]),
        consequence,
        FOLLOW_THE_APP,
    );
}
