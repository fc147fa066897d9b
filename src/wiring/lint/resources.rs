//! Rules for the sidecar's CPU and memory, beside those of the rest of its pod.

use super::{Report, SidecarPod};
use crate::wiring::contract::hooks;
use crate::wiring::contract::resources::{
    COMPUTE, Qos, amounts, has_pod_budget, limit_ratio, quantity,
};
use crate::yaml::Node;

const FOLLOW_THE_APP: &str =
    "run inject, which follows the app's resources, or give the library chart appResources";
/// From here on a limit is many times what the sidecar can use.
const WHOLE_CPU: f64 = 1.0;

pub fn fit_the_pod(pod: &SidecarPod, report: &mut Report) {
    if has_pod_budget(&pod.workload) {
        return fit_the_budget(pod, report);
    }
    let resources = pod.sidecar.at(&["resources"]);
    let (own, with_sidecar) = (Qos::of(others(pod)), Qos::of(pod.workload.all_containers()));
    match own {
        _ if own == with_sidecar => {}
        Qos::Guaranteed => report.mistake(
            &resources,
            "the sidecar turns a Guaranteed pod into a Burstable one, which is evicted sooner and gets no CPUs of its own",
            "set its requests of CPU and memory to its limits",
        ),
        _ => report.note(
            &resources,
            format!("the sidecar turns a {own:?} pod into a {with_sidecar:?} one, which a quota for either class counts differently"),
            FOLLOW_THE_APP,
        ),
    }
    if with_sidecar != Qos::BestEffort {
        have_a_floor_and_a_ceiling(pod, report);
        cpu_limit_is_like_the_apps(pod, report);
    }
}

fn others<'a>(pod: &SidecarPod<'a>) -> impl Iterator<Item = &'a Node> {
    pod.workload.all_containers().filter(|other| !std::ptr::eq(*other, pod.sidecar.node))
}

fn fit_the_budget(pod: &SidecarPod, report: &mut Report) {
    for name in COMPUTE {
        let budget =
            |side| pod.workload.pod().at(&["resources", side]).text(name).and_then(quantity);
        let (request, limit) = amounts(pod.sidecar.node, name);
        let asked: f64 =
            pod.workload.lasting_containers().filter_map(|own| amounts(own, name).0).sum();
        // Half a thousandth absorbs the rounding of a sum of floats.
        let is_over =
            |amount: f64, budget: Option<f64>| budget.is_some_and(|budget| amount > budget + 5e-4);
        let sides = [
            (
                "requests",
                request.is_some() && is_over(asked, budget("requests").or(budget("limits"))),
            ),
            ("limits", limit.is_some_and(|limit| is_over(limit, budget("limits")))),
        ];
        for (side, _) in sides.into_iter().filter(|(_, is_over)| *is_over) {
            report.mistake(
                &pod.sidecar.at(&["resources", side, name]),
                "with this the containers ask for more than the pod's own resources, so the API server rejects the pod",
                "remove it; the sidecar then shares the pod's",
            );
        }
    }
}

fn have_a_floor_and_a_ceiling(pod: &SidecarPod, report: &mut Report) {
    let resources = pod.sidecar.at(&["resources"]);
    let limit = resources.at(&["limits", "memory"]);
    let mounts = pod.sidecar.node.at(&["volumeMounts"]).items();
    let copies_itself = mounts.iter().any(|mount| mount.text("name") == Some(hooks::VOLUME));
    let needed = pod.config().map(|config| config.container_memory_limit(copies_itself));
    let advised = needed
        .map_or("give it a memory limit".into(), |mib| format!("limit its memory to {mib}Mi"));
    if resources.node.at(&["requests"]).is_empty() && Qos::of(others(pod)) != Qos::Guaranteed {
        report.mistake(
            &resources.at(&["requests"]),
            "with no requests of its own, the sidecar is starved on a busy node or reserves its whole limit",
            "request 10m of CPU and 16Mi of memory",
        );
    }
    match amounts(pod.sidecar.node, "memory").1 {
        None => {
            report.mistake(&limit, "with no limit, the sidecar can take the app's memory", advised)
        }
        Some(bytes) if needed.is_some_and(|mib| (bytes as u64) >> 20 < mib as u64) => report.note(
            &limit,
            "the largest answers that maxBody allows could get the sidecar killed",
            format!("{advised}, or lower maxBody"),
        ),
        Some(_) => {}
    }
}

fn cpu_limit_is_like_the_apps(pod: &SidecarPod, report: &mut Report) {
    let ratio = |container| limit_ratio(container, "cpu");
    let apps = others(pod).filter_map(ratio).reduce(f64::max);
    let consequence = match (ratio(pod.sidecar.node), apps) {
        (None, Some(_)) => {
            "the app has a CPU limit and the sidecar has none, so a quota on limits rejects the pod"
                .into()
        }
        (Some(own), Some(apps)) if own > apps + 1e-6 => {
            format!(
                "it is {own:.0} times the request, more than the app's, so a LimitRange may reject the pod"
            )
        }
        _ if amounts(pod.sidecar.node, "cpu").1.is_some_and(|limit| limit >= WHOLE_CPU) => {
            "it takes a whole CPU of the namespace's quota for each pod".into()
        }
        _ => return,
    };
    report.note(&pod.sidecar.at(&["resources", "limits", "cpu"]), consequence, FOLLOW_THE_APP);
}
