//! Rules for how the pod stops: its preStop hooks and its grace period.

use super::command::{CommandLine, is_probeshim};
use super::pod::SidecarPod;
use crate::config::Notify;
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::balancer::mesh;
use crate::wiring::contract::hooks::{self, PreStop};
use crate::wiring::contract::timing::{RESTART_HOOK_SECONDS, drain_seconds};
use crate::wiring::objects::field::{Field, Located};
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{Container, DEFAULT_GRACE_SECONDS, DataObject, Volume, key};

/// Whether a hook's command runs `probeshim drain`.
fn runs_drain(command: &[&str]) -> bool {
    command.first().is_some_and(|program| is_probeshim(program)) && command.contains(&"drain")
}

/// Finds a sidecar whose own preStop hook would not start the drain.
pub(crate) fn sidecar_starts_the_drain(pod: &SidecarPod, report: &mut Report) {
    if !pod.is_held() {
        return;
    }
    let hook = pod.sidecar.at(&key::PRE_STOP_PATH);
    let command = pod.sidecar.view.pre_stop().command();
    if !runs_drain(&command) {
        report.mistake(
            &hook,
            "no hook runs probeshim drain, and SIGTERM reaches the sidecar only after the app has stopped, so the pod never drains",
            "use exec with command [/probeshim, drain, --hook]; the image has no shell",
        );
        return;
    }
    let flags = match CommandLine::of_words(&command, pod.parse) {
        Ok(flags) => flags,
        Err(why) => {
            report.mistake(
                &hook,
                format!("the command fails, so the pod never drains: {why}"),
                "correct it; probeshim drain --help lists the flags",
            );
            return;
        }
    };
    if misses_the_admin_port(pod, &flags) {
        report.mistake(
            &hook,
            "drain calls another admin port than serve listens on, so the pod never drains",
            "set PROBESHIM_ADMIN in env, so that both commands use the same port",
        );
    }
    if command.contains(&hooks::SKIP_FLAG) {
        report.mistake(&hook, "with --skip the pod never drains", "remove --skip");
    }
    if !command.contains(&"--hook") {
        report.mistake(
            &hook,
            "without --hook the sidecar treats this as a manual drain, so it never calls notify, and a pod that was drained before its deletion stops with no delay",
            "add --hook",
        );
    }
}

/// Whether `drain`, with these flags, is known to call another port than `serve` listens on.
fn misses_the_admin_port(pod: &SidecarPod, flags: &CommandLine) -> bool {
    let Some(config) = pod.config() else { return false };
    if let Some(address) = flags.admin {
        return u64::from(address.port()) != pod.admin_port;
    }
    let reads_it_from_config =
        flags.config.is_some() && u64::from(config.admin.port()) == pod.admin_port;
    !reads_it_from_config && pod.default_admin_port != pod.admin_port
}

/// Finds a container that would get SIGTERM, or run its own hook, before the drain is over.
pub(crate) fn containers_wait_for_the_drain(pod: &SidecarPod, report: &mut Report) {
    if !pod.is_held() {
        return;
    }
    for hook in pod.calls_to_sidecar().filter(|call| call.is_hook()) {
        if !matches!(pod.route(&hook.path), Ok(Some(Route::Drained))) {
            let consequence =
                format!("only /drained makes a hook wait, so {}", hook.effect_of_failing());
            report.mistake(&hook.handler_field(key::PATH), consequence, use_drained_hook(pod));
        }
    }
    let must_wait = |container: Container| {
        pod.workload.pod_spec().lasting_containers().any(|lasting| lasting.is(container))
            && !container.is(pod.sidecar.view)
            && !mesh::is_proxy(container.name())
    };
    for container in Located::all_containers(pod.workload) {
        if must_wait(container.view) {
            container_waits(pod, &container, report);
        }
    }
}

/// The fix for a container that does not wait.
fn use_drained_hook(pod: &SidecarPod) -> String {
    format!("use httpGet with path /drained and port {}", pod.port)
}

/// Checks that one container's preStop hook lasts until the drain is over.
fn container_waits(pod: &SidecarPod, located: &Located<Container>, report: &mut Report) {
    let container = located.view;
    let field = located.at(&key::PRE_STOP_PATH);
    let fix = use_drained_hook(pod);
    let calls = pod.calls.iter().filter(|call| call.belongs_to(container));
    let calls_for_sidecar: Vec<_> = calls.filter(|call| pod.is_meant_for_sidecar(call)).collect();
    let serves_requests = !calls_for_sidecar.is_empty() || container.tcp_ports().next().is_some();
    let longest_drain = pod.drain().map_or(0, |drain| drain.timeout.as_secs());
    match PreStop::of(container, pod.port) {
        PreStop::WaitsForDrain => wrapper_is_mounted(located, report),
        // Other rules check a hook that is meant for the sidecar.
        PreStop::Get(_) if calls_for_sidecar.iter().any(|call| call.is_hook()) => {}
        // The kubelet stops a native sidecar only after the app.
        PreStop::None | PreStop::Sleep(_) if container.is_native_sidecar() => {}
        PreStop::None if serves_requests => report.mistake(
            &field,
            "with no hook the container gets SIGTERM at once, while load balancers still send it requests",
            fix,
        ),
        PreStop::None => report.note(
            &field,
            "with no hook the container gets SIGTERM at once, while the rest of the pod may still need it",
            fix,
        ),
        PreStop::Sleep(seconds) if seconds >= longest_drain => {}
        PreStop::Sleep(seconds) => report.mistake(
            &field,
            format!("the container gets SIGTERM after {seconds}s, though a drain may take {longest_drain}s"),
            fix,
        ),
        PreStop::Command(_) if mounts_a_waiting_script(pod, container) => {}
        PreStop::Command(_) | PreStop::Get(_) => report.mistake(
            &field,
            "the hook never waits for the drain, so the container stops while load balancers still send it requests",
            format!("make the hook GET localhost:{}/drained first, or run inject, which makes the hook wait", pod.port),
        ),
    }
}

/// Checks that a container whose hook runs probeshim's wrapper mounts the volume that holds it.
fn wrapper_is_mounted(container: &Located<Container>, report: &mut Report) {
    let is_wrapped = hooks::is_wrapped(container.view.pre_stop());
    if is_wrapped && container.view.mount_holding(hooks::WRAPPER).is_none() {
        report.mistake(
            &container.at(&[key::VOLUME_MOUNTS]),
            format!(
                "no volume holds {}, so the hook fails and the app stops at once",
                hooks::WRAPPER
            ),
            format!("mount {} at {}", hooks::VOLUME, hooks::FOLDER),
        );
    }
}

/// Whether a container mounts a ConfigMap with a file that calls `/drained`. Its hook may run that.
fn mounts_a_waiting_script(pod: &SidecarPod, container: Container) -> bool {
    let namespace = pod.workload.object.namespace;
    let volumes = pod.workload.pod_spec().volumes().iter();
    let mounted = volumes.filter(|volume| container.volume_mounts().named(volume.name()).is_some());
    let references = mounted.flat_map(Volume::sources).filter_map(|source| source.config_map());
    let config_maps = references
        .filter_map(|reference| pod.catalog.find("ConfigMap", namespace, reference.name()));
    let mut files = config_maps.flat_map(|found| DataObject::new(found.node).data().iter());
    files.any(|(_, text)| hooks::calls_drained(text, pod.port))
}

/// Finds a drain that waits for `idleWhen`, while the hook that would end the work waits for it.
pub(crate) fn worker_is_told_to_finish(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    if pod.workload.is_job() || !config.checks.iter().any(|check| check.holds_drain_until_idle()) {
        return;
    }
    let mut own_hooks = pod.other_containers().map(Container::pre_stop);
    match config.drain.notify {
        Some(Notify::Hook) if !own_hooks.any(hooks::notifies) => report.note(
            &pod.config_field(),
            "drain.notify is hook, but no preStop hook runs as notify, so a busy pod drains until its timeout",
            "give the container a preStop hook that tells it to finish, and run inject again",
        ),
        None if own_hooks.any(hooks::is_wrapped) => report.note(
            &pod.config_field(),
            "the app's own preStop hook runs only after idleWhen passes, so the hook cannot be what ends the work",
            "if the hook tells the app to finish, set drain: {notify: hook}, and run inject again",
        ),
        _ => {}
    }
}

/// Finds a grace period that leaves the app no time, or too little, to stop after the drain.
pub(crate) fn grace_covers_the_drain(pod: &SidecarPod, report: &mut Report) {
    let Some(drain) = pod.drain().as_ref().map(drain_seconds) else { return };
    let field = Field::pod_spec_of(pod.workload).at(&[key::TERMINATION_GRACE_PERIOD_SECONDS]);
    let grace = pod.workload.pod_spec().grace_seconds();
    let left = grace.saturating_sub(drain);
    let fix = format!("set it to {drain} plus the seconds that the app needs to stop");
    if left == 0 {
        report.mistake(
            &field,
            format!("a drain may take {drain}s, and the grace period is {grace}s, so the app is killed with no time to stop"),
            fix,
        );
    } else if !field.is_set() && left < drain {
        // The drain takes more than half of a grace period that nobody has chosen.
        report.mistake(
            &field,
            format!("a drain may take {drain}s, which leaves the app {left}s of the default grace period"),
            fix,
        );
    }
}

/// Finds a probe that gives a hung app the pod's whole grace period, of which much is for a drain.
pub(crate) fn restarts_do_not_wait_for_a_drain(pod: &SidecarPod, report: &mut Report) {
    let Some(drain) = pod.drain().as_ref().map(drain_seconds) else { return };
    // The grace period covered a sleep before, so only the rest of the drain lengthened it.
    let added = drain.saturating_sub(pod.facts.least_delay.unwrap_or_default().as_secs());
    let grace = pod.workload.pod_spec().grace_seconds();
    // Another rule reports a grace period that the drain uses up.
    if added <= DEFAULT_GRACE_SECONDS || grace <= drain {
        return;
    }
    let apps = Located::all_containers(pod.workload).filter(|it| !it.view.is(pod.sidecar.view));
    for probe in apps.flat_map(|app| [app.probe(Probe::Live), app.probe(Probe::Startup)]) {
        if !probe.view.is_empty() && probe.view.grace_seconds().is_none() {
            report.note(
                &probe.field.at(&[key::TERMINATION_GRACE_PERIOD_SECONDS]),
                format!(
                    "a restart does not drain, but a hung app is killed only after the pod's whole grace period of {grace}s"
                ),
                format!("set it to {}", (grace - added).saturating_add(RESTART_HOOK_SECONDS)),
            );
        }
    }
}

/// Finds the hooks that start a drain, or wait for one, in a Job's pod.
pub(crate) fn job_does_not_drain(pod: &SidecarPod, report: &mut Report) {
    let skips_the_drain = pod.sidecar.view.pre_stop().command().contains(&hooks::SKIP_FLAG);
    if !pod.workload.is_job() || skips_the_drain {
        return;
    }
    let mut hooks = Vec::new();
    if runs_drain(&pod.sidecar.view.pre_stop().command()) {
        hooks.push(pod.sidecar.at(&key::PRE_STOP_PATH));
    }
    hooks.extend(
        pod.calls_to_sidecar().filter(|call| call.is_hook()).map(|call| call.field.clone()),
    );
    for hook in hooks {
        report.mistake(
            &hook,
            "a Job has no traffic to drain, so this hook only delays its end",
            "remove it, and run serve --no-drain",
        );
    }
}
