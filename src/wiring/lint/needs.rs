//! Rules for what the config needs from the pod: ports, variables, files and a token.

use super::config::CANNOT_START;
use super::pod::SidecarPod;
use crate::wiring::contract::conventions::TOKEN_FOLDER;
use crate::wiring::contract::needs;
use crate::wiring::objects::field::{Field, Located};
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{ContainerPort, ServiceAccount, VolumeMount, key};

/// Finds a probe address that the kubelet cannot reach.
pub(crate) fn listen_is_reachable(pod: &SidecarPod, report: &mut Report) {
    if let Some(listen) = pod.listen
        && (listen.ip().is_loopback() || listen.port() == 0)
    {
        report.mistake(
            &pod.config_field(),
            format!(
                "the kubelet calls a fixed port at the pod's address, and cannot reach {listen}"
            ),
            "set listen to a bare port",
        );
    }
}

/// Finds another container that declares one of the sidecar's two ports.
pub(crate) fn ports_are_free(pod: &SidecarPod, report: &mut Report) {
    let containers = Located::all_containers(pod.workload);
    for container in containers.filter(|other| !other.view.is(pod.sidecar.view)) {
        for port in container.at(&[key::PORTS]).items_as::<ContainerPort>() {
            let Some(number) = port.view.number() else { continue };
            let is_sidecars = number == pod.port || number == pod.admin_port;
            // An app may declare the probe port on purpose, to call it by name.
            let is_alias = || pod.calls_to_sidecar().any(|call| call.names_port(port.view.name()));
            if is_sidecars && container.view.declares_tcp_port(number) && !is_alias() {
                report.mistake(
                    &port.field,
                    format!("the sidecar listens on {number} too, so either the sidecar or this container fails to open the port"),
                    "give the sidecar another port with listen or admin in the config",
                );
            }
        }
    }
}

/// Finds a variable that the config uses and the sidecar's container does not have.
pub(crate) fn variables_are_set(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    let namespace = pod.workload.object.namespace;
    for name in needs::variables(config) {
        if !needs::may_have_variable(pod.sidecar.view, name, pod.catalog, namespace) {
            report.mistake(
                &pod.sidecar.at(&[key::ENV]),
                format!("the config uses ${{{name}}}, which is not set, {CANNOT_START}"),
                format!("add {name}"),
            );
        }
    }
}

/// Finds a file that a check reads, and that the sidecar does not mount, or mounts writable.
pub(crate) fn files_are_mounted(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    let sidecar = pod.sidecar.view;
    for (check, file) in needs::files(config, sidecar.env()) {
        if let Some(mount) = sidecar.mount_holding(&file) {
            mount_is_read_only(pod, mount, report);
            continue;
        }
        let path_is_unknown = file.contains("${");
        let template = pod.workload.pod_template();
        if !path_is_unknown && !needs::is_mounted_at_admission(template, &file) {
            report.mistake(
                &pod.sidecar.at(&[key::VOLUME_MOUNTS]),
                format!("no volume holds {file}, so the check {check} cannot read it"),
                "mount the app's volume for that path in the sidecar too, read-only",
            );
        }
    }
}

/// Checks that the sidecar cannot write through one of its mounts.
fn mount_is_read_only(pod: &SidecarPod, mount: VolumeMount, report: &mut Report) {
    if mount.is_read_only() || pod.workload.pod_spec().has_projected_volume(mount.name()) {
        return;
    }
    let mut mounts = pod.sidecar.at(&[key::VOLUME_MOUNTS]).items_as::<VolumeMount>();
    if let Some(located) = mounts.find(|located| located.view.is(mount)) {
        report.mistake(
            &located.at(&[key::READ_ONLY]),
            "the sidecar only reads this volume, but could change the app's files",
            "set it to true",
        );
    }
}

/// Finds a sidecar that calls the API server and has no service account token.
pub(crate) fn token_is_mounted(pod: &SidecarPod, report: &mut Report) {
    let spec = pod.workload.pod_spec();
    let account_name = spec.service_account().unwrap_or("default");
    let account = pod.catalog.find("ServiceAccount", pod.workload.object.namespace, account_name);
    let account_automounts =
        account.and_then(|account| ServiceAccount::new(account.node).automounts_token());
    let has_token = spec.automounts_token().or(account_automounts).unwrap_or(true)
        || pod.sidecar.view.mount_holding(TOKEN_FOLDER).is_some();
    if !has_token && pod.config().is_some_and(needs::token) {
        report.mistake(
            &Field::pod_spec_of(pod.workload).at(&[key::AUTOMOUNT_SERVICE_ACCOUNT_TOKEN]),
            "the sidecar has no token, so its kubernetes checks and Events fail",
            format!("set it to true, or project a token into the sidecar at {TOKEN_FOLDER}"),
        );
    }
}
