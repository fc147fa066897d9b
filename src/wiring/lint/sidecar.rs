//! Rules for the sidecar's own container, and for whether its workload can have one.

use super::calls::{Call, CallKind};
use super::pod::SidecarPod;
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::contract::timing;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{Container, key};

/// Kinds of object that exist only on OpenShift.
const OPENSHIFT_KINDS: [&str; 3] = ["Route", "ImageStream", "SecurityContextConstraints"];

/// Finds an `apiVersion` that Kubernetes removed before it had native sidecars.
pub(crate) fn api_version_is_served(pod: &SidecarPod, report: &mut Report) {
    if let Some((removed, current)) = pod.workload.removed_version() {
        report.mistake(
            &Field::of(pod.workload.object).at(&[key::API_VERSION]),
            format!("no Kubernetes that has native sidecars serves {removed}"),
            format!("use {current}"),
        );
    }
}

/// Finds a sidecar that is not an init container with `restartPolicy: Always`.
pub(crate) fn is_native(pod: &SidecarPod, report: &mut Report) {
    let sidecar = pod.sidecar.view;
    let init_containers = pod.workload.pod_spec().init_containers();
    if !init_containers.iter().any(|container| container.is(sidecar)) {
        report.mistake(
            &pod.sidecar.field,
            "as an ordinary container the sidecar may start after the app and stop before it, and it keeps a Job from finishing",
            "make it a native sidecar: move it to initContainers, with restartPolicy: Always",
        );
    } else if !sidecar.is_native_sidecar() {
        report.mistake(
            &pod.sidecar.at(&[key::RESTART_POLICY]),
            "the kubelet waits for this init container to exit, so the app never starts",
            "set it to Always",
        );
    }
}

/// Finds a command line that does not start the server.
pub(crate) fn runs_the_server(pod: &SidecarPod, report: &mut Report) {
    if let Some(why) = &pod.command_error {
        report.mistake(
            &pod.sidecar.at(&[key::ARGS]),
            format!("the sidecar exits at once, so the pod is never ready: {why}"),
            "correct it; probeshim serve --help lists the flags",
        );
    }
}

/// Finds a sidecar that, if it froze, would not be restarted before the app's probes restart the app.
pub(crate) fn is_restarted_when_frozen(pod: &SidecarPod, report: &mut Report) {
    let can_restart_the_app = pod.http_probes().filter(|(probe, _)| *probe != Probe::Ready);
    let tolerated = can_restart_the_app.map(|(_, call)| call.timing().first_to_last_failure());
    let Some(tolerated) = tolerated.min() else { return };
    let liveness = pod.sidecar.probe(Probe::Live);
    if liveness.view.is_empty() {
        report.mistake(
            &liveness.field,
            "with no liveness probe, a frozen sidecar stays frozen, and the kubelet restarts the app over and over instead",
            format!("use httpGet with path /selfz and port {}, and terminationGracePeriodSeconds: 2", pod.port),
        );
        return;
    }
    let timing = liveness.view.timing();
    let grace = liveness.view.grace_seconds().unwrap_or(pod.workload.pod_spec().grace_seconds());
    let seconds = timing.window().saturating_add(timing.timeout).saturating_add(grace);
    // Another rule reports a probe of the app that is too impatient for any sidecar.
    if seconds >= tolerated.max(timing::OUTAGE_SECONDS) {
        report.mistake(
            &liveness.field,
            format!("a frozen sidecar takes {seconds}s to be noticed and killed, and by then the app may have been restarted too"),
            "give it periodSeconds: 5, failureThreshold: 3 and terminationGracePeriodSeconds: 2",
        );
    }
}

/// Finds a probe of the sidecar's container that misses the sidecar, or that depends on the app.
pub(crate) fn probes_only_itself(pod: &SidecarPod, report: &mut Report) {
    let calls = Call::all_of(&pod.sidecar, pod.workload);
    for probe in Probe::ALL {
        let field = pod.sidecar.probe(probe).field;
        if !field.is_set() {
            continue;
        }
        let fix = match probe {
            Probe::Live => format!("use httpGet with path /selfz and port {}", pod.port),
            Probe::Ready | Probe::Startup => "remove it".into(),
        };
        match calls.iter().find(|call| call.probe == Some(probe)) {
            Some(call) if call.port != Some(pod.port) => {
                let effect = call.effect_of_failing();
                report.mistake(
                    &field,
                    format!("the probe does not call the probe port, so {effect}"),
                    fix,
                );
            }
            Some(call) if asks_only_about_the_sidecar(pod, call) => {
                if probe == Probe::Startup {
                    let why = "a startup probe on the sidecar delays the app's start, and early releases of Kubernetes 1.35 then fail to restart the app after the kubelet has restarted";
                    report.note(&field, why, fix);
                }
            }
            _ => report.mistake(&field, effect_of_depending_on_the_app(probe), fix),
        }
    }
}

/// Whether a call to the probe port passes whenever the sidecar runs.
fn asks_only_about_the_sidecar(pod: &SidecarPod, call: &Call) -> bool {
    call.kind == CallKind::TcpSocket
        || matches!(pod.route(&call.path), Ok(Some(Route::Own | Route::Metrics)))
}

fn effect_of_depending_on_the_app(probe: Probe) -> &'static str {
    match probe {
        Probe::Startup => {
            "the app does not start until this probe passes, so a probe that waits for the app is a deadlock"
        }
        Probe::Live => "a failing app restarts the sidecar, and not the app",
        Probe::Ready => {
            "this probe ties the sidecar's readiness to the app, which is the job of the app's own readiness probe"
        }
    }
}

/// Finds privileges that the sidecar has and does not need.
pub(crate) fn is_unprivileged(pod: &SidecarPod, report: &mut Report) {
    let context = pod.sidecar.view.security_context();
    let mut needlessly = |name, risk, fix| {
        report.mistake(
            &pod.sidecar.at(&[key::SECURITY_CONTEXT, name]),
            format!("the sidecar needlessly {risk}, and anything on the network can call it"),
            fix,
        );
    };
    if !pod.workload.pod_spec().is_non_root(pod.sidecar.view) {
        needlessly(key::RUN_AS_NON_ROOT, "may run as root", "set it to true");
    }
    if !context.has_read_only_root_filesystem() {
        needlessly(key::READ_ONLY_ROOT_FILESYSTEM, "may write to its image", "set it to true");
    }
    if !context.has_no_capabilities() {
        needlessly(key::CAPABILITIES, "keeps capabilities", "set it to {drop: [ALL]}");
    }
    if context.is_privileged() {
        needlessly(key::PRIVILEGED, "controls the node", "remove it");
    }
}

/// Finds a sidecar that names its user or a seccomp profile, in manifests for OpenShift.
pub(crate) fn runs_on_openshift(pod: &SidecarPod, report: &mut Report) {
    let spec = pod.workload.pod_spec();
    let names_a_user = |container: Container| container.security_context().run_as_user().is_some();
    // If the app names its user too, the pod has been allowed to.
    let app_names_a_user = spec.security_context().run_as_user().is_some()
        || spec.containers().iter().any(names_a_user);
    let is_for_openshift = pod.workload.object.group.ends_with(".openshift.io")
        || OPENSHIFT_KINDS.iter().any(|kind| pod.catalog.has_any(kind));
    if is_for_openshift && names_a_user(pod.sidecar.view) && !app_names_a_user {
        report.mistake(
            &pod.sidecar.at(&[key::SECURITY_CONTEXT, key::RUN_AS_USER]),
            "OpenShift assigns each namespace its users, and rejects a pod that asks for another",
            "remove runAsUser and runAsGroup",
        );
    }
    let profiles = spec.all_security_contexts().filter(|it| it.has_seccomp_profile()).count();
    if is_for_openshift
        && profiles == 1
        && pod.sidecar.view.security_context().has_seccomp_profile()
    {
        report.note(
            &pod.sidecar.at(&[key::SECURITY_CONTEXT, key::SECCOMP_PROFILE]),
            "OpenShift's anyuid allows no seccomp profile, so the pod is rejected if the app needs anyuid",
            "remove it",
        );
    }
}
