//! Gives containers preStop hooks that hold them until the drain is over, and then run their own.

use super::earlier::Earlier;
use super::input::Input;
use crate::config::load::POD_IP_VARIABLE;
use crate::config::route::NO_EVIDENCE;
use crate::config::{EVIDENCE_TIMEOUT, Env, Notify, PodFacts};
use crate::wiring::Result;
use crate::wiring::balancer::mesh;
use crate::wiring::contract::hooks::{FOLDER, NOTIFY_FLAG, PreStop, SEPARATOR, VOLUME, WRAPPER};
use crate::wiring::contract::timing;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::{
    Container, DEFAULT_GRACE_SECONDS, EnvVar, Exec, HttpGet, VolumeMount,
};
use crate::yaml::Node;

/// How much longer than a drain the wrapper waits for a sidecar that has stopped answering.
const WRAPPER_SLACK_SECONDS: u64 = 5;

/// What it took to hold a pod's containers.
#[derive(Default)]
pub(crate) struct Held {
    /// Whether any container's own hook now runs through the wrapper.
    pub wraps_hooks: bool,
    pub added_grace_seconds: u64,
}

/// Makes each container wait for the drain, and lengthens the grace period to fit. A pod that is
/// not held gets only the hook that `onRestart` needs, which a deletion releases at once.
pub(crate) fn hold(input: &Input, facts: &PodFacts, plan: &mut Plan) -> Result<Held> {
    let drain_seconds =
        if input.is_held { timing::drain_seconds(&input.config.drain.in_pod(facts)) } else { 0 };
    let mut wraps_hooks = false;
    let containers = input.pod().lasting_containers();
    for container in containers.filter(|container| !mesh::owns_the_hook_of(container.name())) {
        if input.is_held || takes_evidence(input, container) {
            wraps_hooks |= add_hook(input, container, drain_seconds, plan)?;
        }
    }
    if wraps_hooks {
        let waits_until_idle = input.config.checks.iter().any(|it| it.holds_drain_until_idle());
        if input.is_held && notifies_by_hook(input) && !waits_until_idle {
            plan.warnings.push(
                "drain.notify is hook, but no check has idleWhen, so no hook runs as notify; add that list to a check of the container that is to be told"
                    .into(),
            );
        }
        let when = if !input.is_held {
            "after onRestart"
        } else if notifies_by_hook(input) && waits_until_idle {
            "during the drain"
        } else {
            "after the drain"
        };
        plan.warnings.push(format!(
            "the pod's own preStop hook now runs {when}, through the emptyDir {VOLUME}, so kubectl drain needs --delete-emptydir-data"
        ));
    }
    let added_grace_seconds =
        if input.is_held { extend_grace_period(input, drain_seconds, plan) } else { 0 };
    Ok(Held { wraps_hooks, added_grace_seconds })
}

/// Has a container's preStop hook call the sidecar first. Returns whether that took the wrapper.
fn add_hook(
    input: &Input,
    container: Container,
    drain_seconds: u64,
    plan: &mut Plan,
) -> Result<bool> {
    let own_hook = PreStop::of(container, input.port());
    if input.is_held {
        plan.warnings.extend(why_never_told_to_finish(input, container, &own_hook));
    }
    // The kubelet stops a native sidecar only after the app.
    let needs_no_hook = container.is_native_sidecar() && !takes_evidence(input, container);
    let arguments = match own_hook {
        PreStop::WaitsForDrain => return Ok(false),
        PreStop::None | PreStop::Sleep(_) if needs_no_hook => return Ok(false),
        // No drain stands in for this sleep.
        PreStop::Sleep(seconds) if !input.is_held || container.is_native_sidecar() => {
            vec![format!("--sleep={seconds}s").into()]
        }
        PreStop::None | PreStop::Sleep(_) => {
            let mut path = "/drained".to_owned();
            if declines_evidence(input, container) {
                path = format!("{path}?{NO_EVIDENCE}");
            }
            let wait = HttpGet::build(&path, input.port());
            input.edit_container(container, plan, |mut copy| copy.set_pre_stop(wait));
            return Ok(false);
        }
        PreStop::Command(own) => [&[SEPARATOR.into()], own.command_nodes()].concat(),
        PreStop::Get(own) => {
            give_pod_address(input, container, plan);
            flags_for_call(input, own, container)?
        }
    };
    wrap(input, container, drain_seconds, arguments, plan);
    Ok(true)
}

/// Whether the restart of this container fetches `onRestart`.
fn takes_evidence(input: &Input, container: Container) -> bool {
    input.placement.on_restart.is_some_and(|called| called.is(container))
}

/// Whether there is an `onRestart`, and it is for another container.
fn declines_evidence(input: &Input, container: Container) -> bool {
    input.placement.on_restart.is_some_and(|called| !called.is(container))
}

fn notifies_by_hook(input: &Input) -> bool {
    input.config.drain.notify == Some(Notify::Hook)
}

/// Whether the drain waits for an `idleWhen` list of one of the container's checks.
fn has_idle_when(input: &Input, container: Container) -> bool {
    let mut checks = input.config.checks.iter().filter(|check| check.holds_drain_until_idle());
    checks.any(|check| input.placement.container_of(&check.name).is(container))
}

/// Returns a warning if the drain will wait for a container's work, and its hook will not be what
/// tells it to take no more, although that seems to be meant.
fn why_never_told_to_finish(input: &Input, container: Container, own: &PreStop) -> Option<String> {
    if !has_idle_when(input, container) {
        return None;
    }
    let name = container.name();
    let can_notify = matches!(own, PreStop::Command(_) | PreStop::Get(_));
    match input.config.drain.notify {
        None if can_notify => Some(format!(
            "the preStop hook of the container {name} now waits for idleWhen; if that hook is what stops the app from taking work, set drain: {{notify: hook}}, or a busy pod will drain until its timeout"
        )),
        Some(Notify::Hook) if !can_notify => Some(format!(
            "drain.notify is hook, but the container {name} has no preStop hook that can tell it to finish, so a busy pod will drain until its timeout"
        )),
        _ => None,
    }
}

/// Replaces a container's hook with the wrapper. `arguments` tell it what to do after the drain.
fn wrap(
    input: &Input,
    container: Container,
    drain_seconds: u64,
    arguments: Vec<Node>,
    plan: &mut Plan,
) {
    let hook_delay = input.throttling.map_or(0, |throttling| throttling.hook_delay().as_secs());
    let evidence = if takes_evidence(input, container) { EVIDENCE_TIMEOUT.as_secs() } else { 0 };
    let wait = drain_seconds.saturating_add(hook_delay + evidence + WRAPPER_SLACK_SECONDS);
    let mut command: Vec<Node> = vec![
        WRAPPER.into(),
        "hook".into(),
        format!("--port={}", input.port()).into(),
        format!("--wait={wait}s").into(),
    ];
    if declines_evidence(input, container) {
        command.push(format!("--{NO_EVIDENCE}").into());
    }
    if input.is_held && notifies_by_hook(input) && has_idle_when(input, container) {
        command.push(NOTIFY_FLAG.into());
    }
    command.extend(arguments);
    input.edit_container(container, plan, |mut copy| {
        copy.set_pre_stop(Exec::build(command));
        copy.add_volume_mount(VolumeMount::build_read_only(VOLUME, FOLDER));
    });
}

/// Tells the wrapper which address the kubelet would have called.
fn give_pod_address(input: &Input, container: Container, plan: &mut Plan) {
    if container.env().named(POD_IP_VARIABLE).is_none() {
        let address = EnvVar::build_from_pod_field(POD_IP_VARIABLE, "status.podIP");
        input.edit_container(container, plan, |mut copy| copy.add_env(address));
    }
}

/// The wrapper's flags that stand for an `httpGet` hook. They need no escaping, since the kubelet
/// expands no `$` in a hook's command.
fn flags_for_call(input: &Input, get: HttpGet, container: Container) -> Result<Vec<Node>> {
    let port = container.resolve_port(get.port()).ok_or_else(|| {
        input.workload.object.refusal(format_args!(
            "the preStop hook of the container {} names a port that it does not declare",
            container.name()
        ))
    })?;
    let mut flags = vec![format!("--get={port}{}", get.path())];
    if let Some(host) = get.host() {
        flags.push(format!("--host={host}"));
    }
    if get.is_https() {
        flags.push("--https".into());
    }
    if get.is_http2() {
        flags.push("--http2".into());
    }
    for header in get.headers() {
        flags.push(format!("--header={}:{}", header.name(), header.value()));
    }
    Ok(flags.into_iter().map(Node::from).collect())
}

/// Lengthens the grace period, so that each container keeps the time that it had between the end of
/// its sleep and being killed. Returns the seconds that were added.
fn extend_grace_period(input: &Input, drain_seconds: u64, plan: &mut Plan) -> u64 {
    let hooks = input.pod().containers().iter().map(|own| PreStop::of(own, input.port()));
    let shortest_sleep = hooks.map(|hook| hook.seconds_slept()).min().unwrap_or(0);
    let needed = drain_seconds.saturating_sub(shortest_sleep);

    let mut apps_own = input.pod().grace_seconds();
    if let Some(earlier) = input.earlier.filter(|earlier| !earlier.is_by_inject()) {
        // It was wired by hand or by a chart, so its grace period may include the old drain.
        let included = old_drain_seconds(input, earlier).saturating_sub(shortest_sleep);
        apps_own = apps_own.saturating_sub(included).max(apps_own.min(DEFAULT_GRACE_SECONDS));
    }
    let extended = apps_own.max(1).saturating_add(needed);
    input.edit_pod(plan).set_grace_seconds(extended);
    extended - apps_own
}

/// The longest drain of the sidecar that the pod had. The new config stands in for an old one that
/// the input does not show.
fn old_drain_seconds(input: &Input, earlier: &Earlier) -> u64 {
    let text = earlier.config(input.request.catalog).ok();
    let old = text.and_then(|text| text.parse(Env::LeaveUnresolved).ok());
    let drain = &old.as_ref().unwrap_or(input.config).drain;
    timing::drain_seconds(&drain.in_pod(&earlier.record.settings.facts))
}
