//! Holds every container until the drain is over, and then lets its own preStop hook run.

use super::Input;
use crate::config::PodFacts;
use crate::config::load::POD_IP_VARIABLE;
use crate::wiring::Result;
use crate::wiring::contract::hooks::{FOLDER, Hook, VOLUME, WRAPPER};
use crate::wiring::contract::timing;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::name_of;
use crate::wiring::objects::workload::{
    DEFAULT_GRACE_SECONDS, GRACE, handler_host, http_path, is_native_sidecar, resolve_port,
};
use crate::yaml::{Node, node};

/// How much longer than a drain the wrapper waits for a sidecar that has stopped answering.
const WRAPPER_SLACK_SECONDS: u64 = 5;

/// What the sidecar has to know of how its pod stops.
#[derive(Default)]
pub struct Stopping {
    pub facts: PodFacts,
    pub wraps_hooks: bool,
    pub added_grace_seconds: u64,
}

pub fn hold(input: &Input, plan: &mut Plan) -> Result<Stopping> {
    if input.workload.is_job() {
        return Ok(Stopping::default());
    }
    let mut stopping = Stopping { facts: super::facts::of(input), ..Stopping::default() };
    let drain = timing::drain_seconds(&input.config.drain.in_pod(&stopping.facts));
    let wrapper = [
        WRAPPER.into(),
        "hook".into(),
        format!("--port={}", input.port()),
        format!("--wait={}s", drain.saturating_add(WRAPPER_SLACK_SECONDS)),
    ];
    for container in input.workload.lasting_containers() {
        let hook = Hook::of(container, input.port());
        let own: Vec<Node> = match hook {
            Hook::Waits => continue,
            // The kubelet stops a native sidecar only after the app.
            Hook::None | Hook::Sleep(_) if is_native_sidecar(container) => continue,
            Hook::None | Hook::Sleep(_) => {
                let held = node!({"httpGet": {"path": "/drained", "port": (input.port())}});
                input.edit(container, plan, |copy| copy.entry(&["lifecycle"]).set("preStop", held));
                continue;
            }
            Hook::Command(command) => [&["--".into()], command].concat(),
            Hook::Get(get) => {
                call(get, container).map_err(|why| input.workload.object.refusal(why))?
            }
        };
        let command = Node::list(wrapper.iter().map(|word| Node::from(&**word)).chain(own));
        input.edit(container, plan, |copy| {
            copy.entry(&["lifecycle"]).set("preStop", node!({"exec": {"command": command}}));
            copy.entry(&["volumeMounts"]).list_mut().push(node!({"name": VOLUME, "mountPath": FOLDER, "readOnly": true}));
            if matches!(hook, Hook::Get(_)) {
                let address = node!({"name": POD_IP_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}});
                copy.entry(&["env"]).list_mut().push(address);
            }
        });
        stopping.wraps_hooks = true;
    }
    if stopping.wraps_hooks {
        plan.warnings.push(format!(
            "the pod's own preStop hook now runs after the drain, through the emptyDir {VOLUME}, so kubectl drain needs --delete-emptydir-data"
        ));
    }
    stopping.added_grace_seconds = extend_grace_period(input, drain, plan);
    Ok(stopping)
}

/// The wrapper's flags for an `httpGet` hook. The kubelet expands no `$` in a hook's command.
fn call(get: &Node, container: &Node) -> std::result::Result<Vec<Node>, String> {
    let port = resolve_port(get.at(&["port"]), container).ok_or_else(|| {
        format!(
            "the preStop hook of the container {} names a port that it does not declare",
            name_of(container)
        )
    })?;
    let flags = [
        Some(format!("--get={port}{}", http_path(get))),
        handler_host(get).map(|host| format!("--host={host}")),
        (get.text("scheme") == Some("HTTPS")).then(|| "--https".into()),
    ];
    let header = |header: &Node| {
        format!("--header={}:{}", name_of(header), header.text("value").unwrap_or_default())
    };
    let headers = get.at(&["httpHeaders"]).items().iter().map(header);
    Ok(flags.into_iter().flatten().chain(headers).map(Node::from).collect())
}

/// Each container keeps the time that it had between the end of its sleep and being killed.
/// Returns the seconds that were added.
fn extend_grace_period(input: &Input, drain: u64, plan: &mut Plan) -> u64 {
    let slept = input
        .workload
        .containers()
        .iter()
        .map(|container| Hook::of(container, input.port()).seconds_slept());
    let added = drain.saturating_sub(slept.min().unwrap_or(0));
    let own = match input.workload.grace_seconds() {
        // It was wired by hand or by a chart, so its grace period may include the drain already.
        grace if input.earlier.is_some_and(|earlier| earlier.record.is_none()) => {
            grace.saturating_sub(added).max(grace.min(DEFAULT_GRACE_SECONDS))
        }
        grace => grace,
    };
    let grace = own.max(1).saturating_add(added);
    input.pod(plan).set(GRACE, grace);
    grace - own
}
