//! Annotates a pod so that its mesh lets calls through to the sidecar, and outlasts the drain.

use super::kinds::{ISTIO, LINKERD, MESHES, Mesh};
use crate::wiring::Result;
use crate::wiring::balancer::annotations::AnnotationEditor;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::number_list;
use crate::wiring::objects::changes::Plan;

/// Refuses a pod that has Istio's proxy already, unless the probe port bypasses that.
///
/// Istio exempts ports and rewrites probes only as it adds its proxy, so wiring would come too late.
pub(crate) fn refuse_after_istio(pod: &Backend) -> Result<()> {
    let is_injected = ISTIO.setting(pod, "sidecar.istio.io/status").is_some();
    let is_exempt =
        ports_exempt_from_istio(pod).is_some_and(|ports| number_list::contains(ports, pod.port));
    if is_injected && !is_exempt && !pod.was_wired {
        return Err(pod.workload.object.refusal(format_args!(
            "Istio has added its proxy already, which under strict mTLS would reject every probe of the sidecar; wire the pod before Istio does, or have Istio inject it with {} in {}",
            pod.port, ISTIO.exemption
        )));
    }
    Ok(())
}

/// The list of ports that bypass Istio's proxy, in a pod that has the proxy.
fn ports_exempt_from_istio<'a>(pod: &Backend<'a>) -> Option<&'a str> {
    match pod.workload.pod_spec().init_containers().named("istio-init") {
        // This container has the list, as it was when Istio added it, after the flag `-d`.
        Some(init) => init.args().into_iter().skip_while(|arg| *arg != "-d").nth(1),
        // Istio's CNI plugin takes that container's place, and reads the annotation.
        None => ISTIO.setting(pod, ISTIO.exemption),
    }
}

/// Asks the pod's mesh to run its proxy as a native sidecar, unless the user has chosen already.
///
/// A proxy that is not native starts after the sidecar, and stops before a drain is over.
pub(crate) fn ask_for_native_proxy(pod: &Backend, plan: &mut Plan) {
    for mesh in MESHES.iter().filter(|mesh| mesh.is_on(pod) && mesh.has_native_proxy(pod).is_none())
    {
        let mut annotations = AnnotationEditor::new(plan.changes.edit_template(&pod.workload), "");
        for name in mesh.native_annotations {
            annotations.set(name, true);
        }
    }
}

/// Exempts the probe port from every mesh, so that a balancer can call it.
///
/// A mesh may be on for a whole namespace that the input does not show, so none is left out.
pub(crate) fn exempt_for_balancer(pod: &Backend, plan: &mut Plan) {
    exempt_probe_port(&MESHES, pod, plan);
}

/// Exempts the probe port from Linkerd, which under a policy admits the kubelet's probes but not
/// its hooks.
pub(crate) fn exempt_for_hook(pod: &Backend, plan: &mut Plan) {
    if LINKERD.is_on(pod) {
        exempt_probe_port(&[LINKERD], pod, plan);
    }
}

/// Adds the probe port to the pod's list of ports that bypass each of these meshes.
fn exempt_probe_port(meshes: &[Mesh], pod: &Backend, plan: &mut Plan) {
    let mut annotations = AnnotationEditor::new(plan.changes.edit_template(&pod.workload), "");
    // The lists that start from the mesh's default, which the user may have changed mesh-wide.
    let mut guessed_lists = Vec::new();
    for mesh in meshes {
        if annotations.get(mesh.exemption).is_none() {
            let inherited = mesh.setting(pod, mesh.exemption);
            if inherited.is_none() {
                guessed_lists.push(mesh.exemption);
            }
            annotations.set(mesh.exemption, inherited.unwrap_or(mesh.exempt_by_default));
        }
        let ports = annotations.get(mesh.exemption).unwrap_or_default();
        if !number_list::contains(ports, pod.port) {
            annotations.add_to_list(mesh.exemption, &pod.port.to_string());
        }
    }
    if !guessed_lists.is_empty() && !pod.was_wired {
        plan.warnings.push(format!(
            "a pod's exemptions from a mesh replace the mesh-wide list; if you have changed that list, add its ports to {} on {}",
            guessed_lists.join(" or "),
            pod.workload.object
        ));
    }
}
