//! Rules for how the pod stops.

use super::command::{CommandLine, is_program};
use super::{Field, Report, SidecarPod, calls};
use crate::config::route::Route;
use crate::wiring::balancer::mesh;
use crate::wiring::contract::hooks::{self, Hook, PRE_STOP};
use crate::wiring::contract::timing::drain_seconds;
use crate::wiring::objects::object::name_of;
use crate::wiring::objects::workload::{
    GRACE, is_native_sidecar, mount_holding, tcp_ports, volume_sources,
};
use crate::yaml::Node;

fn hook_command<'a>(pod: &SidecarPod<'a>) -> &'a [Node] {
    pod.sidecar.node.at(&PRE_STOP).at(&["exec", "command"]).items()
}

fn has_word(command: &[Node], wanted: &str) -> bool {
    command.iter().any(|word| word.as_text() == Some(wanted))
}

fn runs_drain(command: &[Node]) -> bool {
    command.first().and_then(Node::as_text).is_some_and(is_program) && has_word(command, "drain")
}

pub fn sidecar_starts_the_drain(pod: &SidecarPod, report: &mut Report) {
    let (hook, command) = (pod.sidecar.at(&PRE_STOP), hook_command(pod));
    if pod.workload.is_job() {
        return;
    }
    if !runs_drain(command) {
        return report.mistake(
            &hook,
            "no hook runs probeshim drain, and SIGTERM reaches the sidecar only after the app has stopped, so the pod never drains",
            "use exec with command [/probeshim, drain, --hook]; the image has no shell",
        );
    }
    let flags = match CommandLine::of(command.iter(), pod.parse) {
        Ok(flags) => flags,
        Err(why) => {
            let consequence = format!("the command fails, so the pod never drains: {why}");
            return report.mistake(
                &hook,
                consequence,
                "correct it; probeshim drain --help lists the flags",
            );
        }
    };
    let from_config = flags.config.and(pod.config()).map(|config| config.admin.port().into());
    let given = flags
        .admin
        .map(|address| address.port().into())
        .or(from_config.filter(|port| *port == pod.admin_port));
    if pod.config().is_some() && given.unwrap_or(pod.default_admin_port) != pod.admin_port {
        report.mistake(
            &hook,
            "drain calls another admin port than serve listens on, so the pod never drains",
            "set PROBESHIM_ADMIN in env, so that both use it",
        );
    }
    if !has_word(command, "--hook") {
        report.mistake(
            &hook,
            "the sidecar takes this for a drain by hand, so it never calls notify, and a pod that was drained before its deletion stops with no delay",
            "add --hook",
        );
    }
}

pub fn containers_wait_for_the_drain(pod: &SidecarPod, report: &mut Report) {
    if pod.workload.is_job() {
        return;
    }
    let fix = format!("use httpGet with path /drained and port {}", pod.port);
    for call in pod.calls_to_sidecar().filter(|call| call.probe.is_none()) {
        if pod.route(&call.path) != Ok(Some(Route::Drained)) {
            let consequence = format!("only /drained holds a hook, so {}", call.on_failure());
            report.mistake(&call.at("path"), consequence, &fix);
        }
    }
    let is_held = |container: &Field| {
        pod.workload.lasting_containers().any(|own| std::ptr::eq(own, container.node))
            && !std::ptr::eq(container.node, pod.sidecar.node)
            && !mesh::is_proxy(name_of(container.node))
    };
    for container in calls::containers(pod.workload).filter(is_held) {
        lint_hook(pod, &container, &fix, report);
    }
}

fn lint_hook(pod: &SidecarPod, container: &Field, fix: &str, report: &mut Report) {
    let field = container.at(&PRE_STOP);
    let mut aimed =
        pod.calls.iter().filter(|call| call.is_from(container.node) && pod.is_aimed_at(call));
    let serves = aimed.clone().next().is_some() || tcp_ports(container.node).next().is_some();
    let longest = pod.drain().map_or(0, |drain| drain.timeout.as_secs());
    match Hook::of(container.node, pod.port) {
        Hook::Waits if hooks::is_wrapped(field.node) && mount_holding(container.node, hooks::WRAPPER).is_none() => {
            report.mistake(
                &container.at(&["volumeMounts"]),
                format!("no volume holds {}, so the hook fails and the app stops at once", hooks::WRAPPER),
                format!("mount {} at {}", hooks::VOLUME, hooks::FOLDER),
            );
        }
        Hook::Waits => {}
        Hook::Get(_) if aimed.any(|call| call.probe.is_none()) => {}
        // The kubelet stops a native sidecar only after the app.
        Hook::None | Hook::Sleep(_) if is_native_sidecar(container.node) => {}
        Hook::None if serves => report.mistake(
            &field,
            "with no hook the container gets SIGTERM at once, while balancers still send it requests",
            fix,
        ),
        Hook::None => report.note(
            &field,
            "with no hook the container gets SIGTERM at once, while the rest of the pod may still need it",
            fix,
        ),
        Hook::Sleep(seconds) if seconds >= longest => {}
        Hook::Sleep(seconds) => report.mistake(
            &field,
            format!("the container gets SIGTERM after {seconds}s, though a drain may take {longest}s"),
            fix,
        ),
        Hook::Command(_) if mounts_a_waiting_script(pod, container.node) => {}
        Hook::Command(_) | Hook::Get(_) => report.mistake(
            &field,
            "the hook never waits for the drain, so it runs, and SIGTERM follows, while balancers still send requests",
            format!("have it GET localhost:{}/drained first, or let inject chain it", pod.port),
        ),
    }
}

fn mounts_a_waiting_script(pod: &SidecarPod, container: &Node) -> bool {
    let mounts = container.at(&["volumeMounts"]).items();
    let is_mounted = |volume: &&Node| mounts.iter().any(|mount| name_of(mount) == name_of(volume));
    let volumes = pod.workload.pod().at(&["volumes"]).items().iter().filter(is_mounted);
    let find = |source: &Node| {
        pod.catalog.find(
            "ConfigMap",
            pod.workload.object.namespace,
            source.at(&["configMap"]).text("name")?,
        )
    };
    let mut files = volumes
        .flat_map(volume_sources)
        .filter_map(find)
        .flat_map(|found| found.node.at(&["data"]).entries());
    files.any(|(_, file)| file.as_text().is_some_and(|text| hooks::calls_drained(text, pod.port)))
}

pub fn grace_covers_the_drain(pod: &SidecarPod, report: &mut Report) {
    let Some(drain) = pod.drain().as_ref().map(drain_seconds) else {
        return;
    };
    let (field, grace) = (Field::pod_of(pod.workload).at(&[GRACE]), pod.workload.grace_seconds());
    let fix = format!("set it to {drain} plus the seconds that the app needs to stop");
    if grace <= drain {
        report.mistake(&field, format!("a drain may take {drain}s, and the grace period is {grace}s, so the app is killed with no time to stop"), fix);
    } else if field.node.is_null() && drain > grace - drain {
        report.mistake(
            &field,
            format!(
                "a drain may take {drain}s, which leaves the app {}s of the default grace period",
                grace - drain
            ),
            fix,
        );
    }
}

pub fn job_does_not_drain(pod: &SidecarPod, report: &mut Report) {
    let own = runs_drain(hook_command(pod)).then(|| pod.sidecar.at(&PRE_STOP));
    let apps =
        pod.calls_to_sidecar().filter(|call| call.probe.is_none()).map(|call| call.field.clone());
    for hook in own.into_iter().chain(apps).filter(|_| pod.workload.is_job()) {
        report.mistake(
            &hook,
            "a Job has no traffic to drain, so this hook only delays its end",
            "remove it, and run serve --no-drain",
        );
    }
}
