//! Rules for what the config needs from the pod: ports, variables, files and a token.

use super::config::NO_START;
use super::{Field, Report, SidecarPod, calls};
use crate::wiring::contract::conventions::TOKEN_FOLDER;
use crate::wiring::contract::needs;
use crate::wiring::objects::object::name_of;
use crate::wiring::objects::workload::{mount_holding, tcp_ports};

pub fn ports_are_usable(pod: &SidecarPod, report: &mut Report) {
    if let Some(listen) =
        pod.listen.filter(|address| address.ip().is_loopback() || address.port() == 0)
    {
        report.mistake(
            &pod.config_field(),
            format!(
                "the kubelet calls a fixed port at the pod's address, and cannot reach {listen}"
            ),
            "set listen to a bare port",
        );
    }
    // An app may declare the probe port on purpose, to call it by name.
    let is_alias = |port: &Field| {
        pod.calls_to_sidecar().any(|call| call.handler.text("port") == Some(name_of(port.node)))
    };
    let others =
        calls::containers(pod.workload).filter(|other| !std::ptr::eq(other.node, pod.sidecar.node));
    for container in others {
        for port in container.at(&["ports"]).items().filter(|port| !is_alias(port)) {
            let number = port.node.at(&["containerPort"]).as_count();
            let clashes = |own: &u64| {
                number == Some(*own) && tcp_ports(container.node).any(|tcp| tcp == *own)
            };
            if let Some(own) = [pod.port, pod.admin_port].into_iter().find(clashes) {
                report.mistake(
                    &port,
                    format!("the sidecar listens on {own} too, so one of them cannot"),
                    "move the sidecar with listen or admin in the config",
                );
            }
        }
    }
}

pub fn variables_are_set(pod: &SidecarPod, report: &mut Report) {
    for name in pod.config().into_iter().flat_map(needs::variables) {
        if !needs::may_have_variable(
            pod.sidecar.node,
            name,
            pod.catalog,
            pod.workload.object.namespace,
        ) {
            report.mistake(
                &pod.sidecar.at(&["env"]),
                format!("the config uses ${{{name}}}, which is not set, {NO_START}"),
                format!("add {name}"),
            );
        }
    }
}

pub fn files_are_mounted(pod: &SidecarPod, report: &mut Report) {
    let mounts = pod.sidecar.at(&["volumeMounts"]);
    let files = pod.config().map(|config| needs::files(config, pod.sidecar.node.at(&["env"])));
    for (check, file) in files.into_iter().flatten() {
        let Some(mount) = mount_holding(pod.sidecar.node, &file) else {
            if !file.contains("${")
                && !needs::is_mounted_at_admission(pod.workload.template(), &file)
            {
                report.mistake(
                    &mounts,
                    format!("no volume holds {file}, so the check {check} cannot read it"),
                    "mount the volume that the app has there, read-only",
                );
            }
            continue;
        };
        if mount.at(&["readOnly"]).as_flag() != Some(true)
            && !pod.workload.is_projected(name_of(mount))
        {
            for field in mounts.items().filter(|field| std::ptr::eq(field.node, mount)) {
                report.mistake(
                    &field.at(&["readOnly"]),
                    "the sidecar only reads this volume, but could change the app's files",
                    "set it to true",
                );
            }
        }
    }
}

pub fn token_is_mounted(pod: &SidecarPod, report: &mut Report) {
    const KEY: &str = "automountServiceAccountToken";
    let workload = pod.workload;
    let account = pod.catalog.find(
        "ServiceAccount",
        workload.object.namespace,
        workload.service_account().unwrap_or("default"),
    );
    let is_automatic =
        workload.pod().at(&[KEY]).as_flag().or_else(|| account?.node.at(&[KEY]).as_flag());
    if is_automatic == Some(false)
        && pod.config().is_some_and(needs::token)
        && mount_holding(pod.sidecar.node, TOKEN_FOLDER).is_none()
    {
        report.mistake(
            &Field::pod_of(workload).at(&[KEY]),
            "the sidecar has no token, so its kubernetes checks and Events fail",
            format!("set it to true, or project a token into the sidecar at {TOKEN_FOLDER}"),
        );
    }
}
