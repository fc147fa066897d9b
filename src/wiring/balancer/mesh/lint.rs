//! Finds mesh settings that keep calls from the sidecar, or that cut a drain short.

use super::kinds::{Caller, ISTIO, MESHES, Mesh, owns_the_hook_of};
use crate::rules::verdict::Probe;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::number_list;
use crate::wiring::objects::field::{Field, Located};
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::key;

/// Checks the pod against each mesh that it is in. `is_held` says whether its containers wait for a
/// drain, and `is_checked` whether a balancer calls its sidecar.
pub(crate) fn lint(pod: &Backend, is_held: bool, is_checked: bool, report: &mut Report) {
    for mesh in MESHES.iter().filter(|mesh| mesh.is_on(pod)) {
        probe_port_is_exempt(mesh, pod, is_held, is_checked, report);
        proxy_is_native(mesh, pod, is_held, report);
    }
    proxy_has_no_second_hook(pod, report);
}

/// Checks that the probe port bypasses the mesh, where one of its callers needs that.
fn probe_port_is_exempt(
    mesh: &Mesh,
    pod: &Backend,
    is_held: bool,
    is_checked: bool,
    report: &mut Report,
) {
    let name = mesh.name;
    let rejects_checks = is_checked && mesh.can_reject(Caller::Balancer, pod);
    let Some(exemption) = mesh.exemption else {
        if rejects_checks {
            let (consequence, fix) = mesh.balancer_advice(pod);
            report.note(&Field::template_of(pod.workload), consequence, fix);
        }
        return;
    };
    let field = Field::template_of(pod.workload).annotation(exemption);
    let ports = mesh.setting(pod, exemption).unwrap_or_default();
    let fix = format!("add {}", pod.port);
    if number_list::contains(ports, pod.port) {
        let lists_nothing_else = ports == pod.port.to_string();
        if let Some(lost) = mesh.mesh_wide_list.filter(|it| lists_nothing_else && !it.is_empty()) {
            report.note(
                &field,
                format!("this replaces {name}'s mesh-wide list, so the ports on that now go through the proxy"),
                format!("add them; by default they are {lost}"),
            );
        }
    } else if mesh.can_reject(Caller::Probe, pod) {
        let why = format!(
            "{name} rejects the sidecar's own probe and the app's hook, so the sidecar is restarted over and over, and the pod never drains"
        );
        report.mistake(&field, why, fix);
    } else if rejects_checks {
        let why = "the balancer's checks are plain text, which the mesh rejects under strict mTLS or a deny policy";
        report.mistake(&field, why, fix);
    } else if is_held && mesh.can_reject(Caller::Hook, pod) {
        let why = format!(
            "under a policy {name} rejects the app's hook, so the app stops without waiting for the drain"
        );
        report.note(&field, why, fix);
    }
}

/// Checks that the mesh's proxy is a native sidecar, which starts first and stops last.
fn proxy_is_native(mesh: &Mesh, pod: &Backend, is_held: bool, report: &mut Report) {
    let Some(annotation) = mesh.native_annotations.first() else { return };
    if mesh.has_native_proxy(pod) || mesh.asks_for_native_proxy(pod) == Some(true) {
        return;
    }
    let field = Field::template_of(pod.workload).annotation(annotation);
    let fix = "set it to \"true\"";
    if *mesh == ISTIO && !pod.sidecar.probe(Probe::Startup).is_empty() {
        report.mistake(
            &field,
            "Istio sends the sidecar's startup probe to its proxy, which unless native starts only after that probe passes, so the pod never starts",
            format!("{fix}, and remove the sidecar's startupProbe"),
        );
    } else if is_held {
        let why = format!(
            "unless {}'s proxy is native, it stops taking requests before a drain is over",
            mesh.name
        );
        report.note(&field, why, fix);
    }
}

/// Finds the drain's hook on a container that is only the user's part of a mesh's proxy.
fn proxy_has_no_second_hook(pod: &Backend, report: &mut Report) {
    for container in Located::all_containers(pod.workload) {
        let get = container.view.pre_stop().http_get();
        let calls_sidecar = get.is_some_and(|get| pod.is_probe_port(get.port()));
        if owns_the_hook_of(container.view.name()) && calls_sidecar {
            report.mistake(
                &container.at(&key::PRE_STOP_PATH),
                "Istio merges this hook with its proxy's own, and the API server refuses a hook with two handlers",
                "remove it, or run inject again",
            );
        }
    }
}
