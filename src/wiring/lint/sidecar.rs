//! Rules for the sidecar's own container, and for whether its workload can have one.

use super::{Field, Report, SidecarPod, calls};
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::contract::conventions::probe_field;
use crate::wiring::contract::timing;
use crate::wiring::objects::workload::{GRACE, Timing};
use crate::yaml::Node;

pub fn api_version_is_served(pod: &SidecarPod, report: &mut Report) {
    if let Some((removed, current)) = pod.workload.removed_version() {
        report.mistake(
            &Field::of(pod.workload.object).at(&["apiVersion"]),
            format!("no Kubernetes that has native sidecars serves {removed}"),
            format!("use {current}"),
        );
    }
}

pub fn is_native(pod: &SidecarPod, report: &mut Report) {
    if !pod
        .workload
        .init_containers()
        .iter()
        .any(|container| std::ptr::eq(container, pod.sidecar.node))
    {
        report.mistake(
            &pod.sidecar,
            "as an ordinary container the sidecar may start after the app and stop before it, and it keeps a Job from finishing",
            "make it a native sidecar: move it to initContainers, with restartPolicy: Always",
        );
    } else if pod.sidecar.node.text("restartPolicy") != Some("Always") {
        report.mistake(
            &pod.sidecar.at(&["restartPolicy"]),
            "the kubelet waits for this init container to exit, so the app never starts",
            "set it to Always",
        );
    }
}

pub fn serves(pod: &SidecarPod, report: &mut Report) {
    if let Some(why) = &pod.command_error {
        report.mistake(
            &pod.sidecar.at(&["args"]),
            format!("the sidecar exits at once, so the pod is never ready: {why}"),
            "correct it; probeshim serve --help lists the flags",
        );
    }
}

pub fn is_replaced_when_frozen(pod: &SidecarPod, report: &mut Report) {
    if pod.http_probes().all(|(probe, _)| probe == Probe::Ready) {
        return;
    }
    let field = pod.sidecar.at(&[probe_field(Probe::Live)]);
    if field.node.is_empty() {
        let fix = format!("use httpGet with path /selfz and port {}, and {GRACE}: 2", pod.port);
        return report.mistake(&field, "with none, a frozen sidecar stays, and the app is restarted over and over in its place", fix);
    }
    let timing = Timing::of(field.node);
    let grace = field.node.at(&[GRACE]).as_count().unwrap_or(pod.workload.grace_seconds());
    let seconds = timing.window().saturating_add(timing.timeout).saturating_add(grace);
    if seconds >= timing::OUTAGE_SECONDS {
        report.mistake(
            &field,
            format!("a frozen sidecar takes {seconds}s to be noticed and killed, by when the app may be restarted too"),
            format!("give it {GRACE}: 2, and at most a minute of failures"),
        );
    }
}

pub fn probes_itself(pod: &SidecarPod, report: &mut Report) {
    let calls = calls::of(&pod.sidecar, pod.workload);
    for probe in Probe::ALL {
        let field = pod.sidecar.at(&[probe_field(probe)]);
        let call = calls.iter().find(|call| call.probe == Some(probe));
        let is_own = |call: &calls::Call| {
            call.kind == "tcpSocket"
                || matches!(pod.route(&call.path), Ok(Some(Route::Own | Route::Metrics)))
        };
        let consequence = match (probe, call) {
            _ if field.node.is_null() => continue,
            (_, Some(call)) if call.port != Some(pod.port) => format!("it does not call the probe port, so {}", call.on_failure()),
            (Probe::Startup, Some(call)) if is_own(call) => {
                let why = "it delays the app's start, and early releases of Kubernetes 1.35 then fail to restart the app after the kubelet has restarted";
                report.note(&field, why, "remove it");
                continue;
            }
            (_, Some(call)) if is_own(call) => continue,
            (Probe::Startup, _) => "the app does not start until this passes, so a probe that waits for the app is a deadlock".into(),
            (Probe::Live, _) => "a failing app restarts the sidecar, and not the app".into(),
            (Probe::Ready, _) => "the sidecar's own readiness must not depend on the app, whose container has the probe for that".into(),
        };
        let fix = match probe {
            Probe::Live => format!("use httpGet with path /selfz and port {}", pod.port),
            Probe::Ready | Probe::Startup => "remove it".into(),
        };
        report.mistake(&field, consequence, fix);
    }
}

pub fn is_confined(pod: &SidecarPod, report: &mut Report) {
    let context = pod.sidecar.at(&["securityContext"]);
    let is_non_root = pod.workload.is_non_root(pod.sidecar.node);
    let capabilities = |key| context.node.at(&["capabilities", key]).items();
    let has_none = capabilities("add").is_empty()
        && capabilities("drop")
            .iter()
            .any(|name| name.as_text().is_some_and(|name| name.eq_ignore_ascii_case("ALL")));
    let flag = |key| context.node.at(&[key]).as_flag() == Some(true);
    for (holds, key, risk, fix) in [
        (is_non_root, "runAsNonRoot", "may run as root", "set it to true"),
        (
            flag("readOnlyRootFilesystem"),
            "readOnlyRootFilesystem",
            "may write to its image",
            "set it to true",
        ),
        (has_none, "capabilities", "keeps capabilities", "set it to {drop: [ALL]}"),
        (!flag("privileged"), "privileged", "controls the node", "remove it"),
    ] {
        if !holds {
            report.mistake(
                &context.at(&[key]),
                format!("the sidecar, which anything on the network can call, needlessly {risk}"),
                fix,
            );
        }
    }
}

pub fn runs_on_openshift(pod: &SidecarPod, report: &mut Report) {
    let user = |owner: &Node| owner.at(&["securityContext", "runAsUser"]).as_count();
    let mut others = pod.workload.containers().iter().chain([pod.workload.pod()]);
    let is_openshift = || {
        pod.workload.object.group.ends_with(".openshift.io")
            || ["Route", "ImageStream", "SecurityContextConstraints"]
                .iter()
                .any(|kind| pod.catalog.has_any(kind))
    };
    // A pod that names its own user has been allowed to.
    if user(pod.sidecar.node).is_some()
        && others.all(|other| user(other).is_none())
        && is_openshift()
    {
        report.mistake(
            &pod.sidecar.at(&["securityContext", "runAsUser"]),
            "OpenShift assigns each namespace its users, and rejects a pod that asks for another",
            "remove it, and runAsGroup",
        );
    }
}
