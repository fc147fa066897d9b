//! Finds mesh settings that keep calls from the sidecar, or that cut a drain short.

use super::kinds::{ISTIO, LINKERD, MESHES};
use crate::rules::verdict::Probe;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::number_list;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::report::Report;

/// Checks that the probe port bypasses the pod's mesh, where a balancer or a hook needs that.
pub(crate) fn lint_exemptions(pod: &Backend, balancer_calls_sidecar: bool, report: &mut Report) {
    for mesh in MESHES.iter().filter(|mesh| mesh.is_on(pod)) {
        let field = Field::template_of(pod.workload).annotation(mesh.exemption);
        let ports = mesh.setting(pod, mesh.exemption).unwrap_or_default();
        let fix = format!("add {}", pod.port);
        if number_list::contains(ports, pod.port) {
            let lists_nothing_else = ports == pod.port.to_string();
            if lists_nothing_else && !mesh.exempt_by_default.is_empty() {
                report.note(
                    &field,
                    format!("this replaces {}'s mesh-wide list, so the ports on that now go through the proxy", mesh.name),
                    format!("add them; by default they are {}", mesh.exempt_by_default),
                );
            }
        } else if balancer_calls_sidecar {
            report.mistake(
                &field,
                "the balancer's checks are plain text, which the mesh rejects under strict mTLS or a deny policy",
                fix,
            );
        } else if *mesh == LINKERD && !pod.sidecar.pre_stop().is_empty() {
            report.note(
                &field,
                "under a policy Linkerd rejects the app's hook, so the app stops without waiting for the drain",
                fix,
            );
        }
    }
}

/// Checks that the mesh's proxy is a native sidecar, which starts first and stops last.
pub(crate) fn lint_native_proxy(pod: &Backend, report: &mut Report) {
    for mesh in
        MESHES.iter().filter(|mesh| mesh.is_on(pod) && mesh.has_native_proxy(pod) != Some(true))
    {
        let field = Field::template_of(pod.workload).annotation(mesh.native_annotations[0]);
        let fix = "set it to \"true\"";
        if *mesh == ISTIO && !pod.sidecar.probe(Probe::Startup).is_empty() {
            report.mistake(
                &field,
                "Istio sends the sidecar's startup probe to its proxy, which unless native starts only after that probe passes, so the pod never starts",
                format!("{fix}, and remove the sidecar's startupProbe"),
            );
        } else if !pod.workload.is_job() {
            let why = format!(
                "unless {}'s proxy is native, it stops taking requests before a drain is over",
                mesh.name
            );
            report.note(&field, why, fix);
        }
    }
}
