//! Rules for the config, and for what it needs from the pod.

use super::configs::{ConfigSource, Valid};
use super::{Field, Report, SidecarPod, calls};
use crate::config::load::CONFIG_TEXT;
use crate::wiring::contract::conventions::TOKEN_FOLDER;
use crate::wiring::contract::{exposure, needs};
use crate::wiring::objects::object::{Object, name_of};
use crate::wiring::objects::workload::{Workload, mount_holding, tcp_ports};
use crate::wiring::plan;

const NO_START: &str = "so neither the sidecar nor the app starts";

pub fn config_loads(pod: &SidecarPod, report: &mut Report) {
    let field = pod.config_field();
    match (&pod.source, pod.loaded.as_deref()) {
        (ConfigSource::Missing(why), _) => report.mistake(
            &field,
            format!("there is no config: {why}, {NO_START}"),
            format!("put its text in the variable {CONFIG_TEXT}, as inject does"),
        ),
        (ConfigSource::Unseen(why), None) if pod.command_error.is_none() => report.note(
            &field,
            format!("{why}, so the rules that need the config were skipped"),
            "add it to the input, or name the config with -c",
        ),
        (_, Some(Err(problem))) => report.mistake(
            &field,
            format!("the config does not load, {NO_START}: {problem}"),
            "correct it; probeshim validate lists every problem",
        ),
        (_, Some(Ok(Valid { failing_test: Some(test), .. }))) => report.mistake(
            &field,
            format!(
                "the config fails its own test, so its verdicts are not the intended ones: {test}"
            ),
            "correct the rule or the test",
        ),
        _ => {}
    }
}

pub fn config_holds_no_credential(pod: &SidecarPod, report: &mut Report) {
    let seen = pod.config().filter(|_| !matches!(pod.source, ConfigSource::Unseen(_)));
    let Some(config) = seen.filter(|config| !config.literal_credentials.is_empty()) else { return };
    let own = plan::unwired(pod.workload);
    let object = pod.workload.object.holding(&own);
    let unwired = Workload { object: &object, ..pod.workload };
    for problem in exposure::new_credentials(config, &unwired, plan::is_adopted(pod.workload)) {
        report.mistake(
            &pod.config_field(),
            format!("line {problem}, which anyone who can view the namespace can read"),
            "keep it in a Secret, and write ${NAME} or ${file:/path}",
        );
    }
}

pub fn config_goes_with_its_pods(pod: &SidecarPod, report: &mut Report) {
    const HOOKS: [(&str, &str); 2] =
        [("argocd.argoproj.io/hook", "PreSync"), ("helm.sh/hook", "pre-")];
    const KEEPERS: [(&str, &str); 3] = [
        ("helm.sh/resource-policy", "keep"),
        ("argocd.argoproj.io/sync-options", "Prune=false"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ];
    let ConfigSource::ConfigMap(config_map) = pod.source else { return };
    let has = |object: &Object, marks: &[(&str, &str)]| {
        marks
            .iter()
            .any(|(key, part)| object.annotation(key).is_some_and(|text| text.contains(part)))
    };
    let field = Field::of(config_map).at(&["metadata", "name"]);
    let fix =
        format!("run inject, which moves the config into the sidecar's variable {CONFIG_TEXT}");
    if has(pod.workload.object, &HOOKS) && !has(config_map, &HOOKS) {
        let hook = pod.workload.object;
        report.mistake(
            &field,
            format!("{hook} is a hook that runs before this is applied, so its pod waits for ever"),
            fix,
        );
    } else if config_map.node.at(&["immutable"]).as_flag() != Some(true) {
        report.note(
            &field,
            "an edit reaches every pod at once, with no rollout to stop a bad one",
            fix,
        );
    } else if !has(config_map, &KEEPERS) {
        report.note(
            &field,
            "Helm, Argo CD and Flux delete this ConfigMap when the config changes, so neither the old ReplicaSet nor a rollout undo can start a pod",
            fix,
        );
    }
}

pub fn api_version_is_served(pod: &SidecarPod, report: &mut Report) {
    if let Some((removed, current)) = pod.workload.removed_version() {
        report.mistake(
            &Field::of(pod.workload.object).at(&["apiVersion"]),
            format!("no Kubernetes that has native sidecars serves {removed}"),
            format!("use {current}"),
        );
    }
}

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
