//! Annotates a pod so that its mesh lets calls through to the sidecar, and outlasts the drain.

use super::kinds::{Caller, MESHES, Mesh};
use crate::wiring::Result;
use crate::wiring::balancer::annotations::AnnotationEditor;
use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::number_list;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::MetadataMut;

/// Fits the pod to each mesh that the input shows. `has_hooks` says whether any of its hooks calls the sidecar.
pub(crate) fn configure(pod: &Backend, has_hooks: bool, plan: &mut Plan) -> Result<()> {
    let caller = if has_hooks { Caller::Hook } else { Caller::Probe };
    for mesh in &MESHES {
        refuse_if_injected(mesh, pod)?;
        if !mesh.is_on(pod) {
            continue;
        }
        if has_hooks || mesh.takes_traffic() {
            ask_for_native_proxy(mesh, pod, plan);
        }
        if mesh.can_reject(caller, pod) {
            exempt_probe_port(&[mesh], pod, plan);
        }
    }
    Ok(())
}

/// Refuses a pod that has the mesh's proxy already, unless the probe port bypasses that.
///
/// A mesh exempts ports and rewrites probes only as it adds its proxy, so wiring would come too late.
fn refuse_if_injected(mesh: &Mesh, pod: &Backend) -> Result<()> {
    let Some((mark, exemption)) = mesh.injected_mark.zip(mesh.exemption) else { return Ok(()) };
    let takes_ports = mesh.setting(pod, mark).is_some() && mesh.can_reject(Caller::Balancer, pod);
    let exempt_ports = match pod.workload.pod_spec().init_containers().named("istio-init") {
        // This container has the list, as it was when Istio added it, after the flag `-d`.
        Some(init) => init.args().into_iter().skip_while(|arg| *arg != "-d").nth(1),
        None => mesh.setting(pod, exemption),
    };
    let is_exempt = exempt_ports.is_some_and(|ports| number_list::contains(ports, pod.port));
    if takes_ports && !is_exempt && !pod.was_wired {
        let name = mesh.name;
        return Err(pod.workload.object.refusal(format_args!(
            "{name} has added its proxy already, which under strict mTLS would reject every probe of the sidecar; wire the pod before {name} does, or have {name} inject it with {} in {exemption}",
            pod.port
        )));
    }
    Ok(())
}

/// Asks the mesh to run its proxy as a native sidecar, unless the user has chosen already.
///
/// A proxy that is not native starts after the sidecar, and stops before a drain is over.
fn ask_for_native_proxy(mesh: &Mesh, pod: &Backend, plan: &mut Plan) {
    let names = mesh.native_annotations;
    let users_own = pod.workload.pod_template().annotations();
    let has_chosen = mesh.asks_for_native_proxy(pod).is_some();
    let mut metadata = MetadataMut::of(plan.changes.edit_template(&pod.workload));
    // Every version of a mesh that can have a native proxy reads the newest name or the oldest.
    for name in names.first().into_iter().chain(names.last()) {
        if has_chosen && !users_own.contains(name) {
            // Earlier wiring may have set it, and it could win over the user's choice.
            metadata.remove_annotation(name);
        } else if !has_chosen && !mesh.has_native_proxy(pod) {
            metadata.set_annotation(name, "true");
        }
    }
}

/// Exempts the probe port from meshes, so that a balancer can call it, or warns that it cannot.
///
/// A mesh with mesh-wide settings may be on for a namespace that the input does not show, so the port
/// is always exempted from those.
pub(crate) fn exempt_for_balancer(pod: &Backend, plan: &mut Plan) {
    let is_in_the_way = |mesh: &&Mesh| {
        mesh.can_reject(Caller::Balancer, pod) && (mesh.mesh_wide_list.is_some() || mesh.is_on(pod))
    };
    exempt_probe_port(&Vec::from_iter(MESHES.iter().filter(is_in_the_way)), pod, plan);
}

/// Adds the probe port to the pod's list of ports that bypass each of these meshes.
fn exempt_probe_port(meshes: &[&Mesh], pod: &Backend, plan: &mut Plan) {
    let mut annotations = AnnotationEditor::new(plan.changes.edit_template(&pod.workload), "");
    // The lists that start from the mesh's default, which the user may have changed mesh-wide.
    let mut guessed_lists = Vec::new();
    for mesh in meshes {
        let Some(exemption) = mesh.exemption else {
            let (consequence, fix) = mesh.balancer_advice(pod);
            plan.warnings.push(format!("{consequence}; {fix}"));
            continue;
        };
        if annotations.get(exemption).is_none() {
            let inherited = mesh.setting(pod, exemption);
            if inherited.is_none() && mesh.mesh_wide_list.is_some() {
                guessed_lists.push(exemption);
            }
            annotations.set(exemption, inherited.or(mesh.mesh_wide_list).unwrap_or_default());
        }
        let ports = annotations.get(exemption).unwrap_or_default();
        if !number_list::contains(ports, pod.port) {
            annotations.add_to_list(exemption, &pod.port.to_string());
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
