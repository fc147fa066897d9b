//! Refuses ports that the kubelet could not reach, or that something else in the pod uses.

use super::earlier::Earlier;
use super::input::Input;
use crate::config::DEFAULT_ADMIN;
use crate::wiring::Result;
use crate::wiring::contract::checks::local_port;
use crate::wiring::contract::conventions::DEFAULT_PORT;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::Container;

/// Refuses the sidecar's probe port or admin port, if it cannot work in this pod.
pub(crate) fn check(input: &Input, plan: &mut Plan) -> Result<()> {
    let refuse = |why: String| Err(input.workload.object.refusal(why));
    let listen = input.listen();
    let admin = input.admin();
    if !listen.ip().is_unspecified() {
        return refuse(format!(
            "the kubelet calls the pod's address, and cannot reach {listen}; set listen to a bare port"
        ));
    }
    if listen.port() == 0 || admin.port() == 0 || listen.port() == admin.port() {
        return refuse("listen and admin need two different, fixed ports".into());
    }
    for (key, port) in [("listen", listen.port()), ("admin", admin.port())] {
        if let Some(user) = user_of(input, port.into()) {
            return refuse(format!(
                "port {port} is the sidecar's, but {user}; move the sidecar with {key} in the config or with --{key}"
            ));
        }
    }
    let checked_port = input.earlier.filter(|earlier| earlier.has_balancer()).map(Earlier::port);
    if let Some(old) = checked_port.filter(|old| *old != input.port()) {
        return refuse(format!(
            "a balancer checks port {old} of all its pods, so they would fail on another; pass --listen {old}, or run uninject first"
        ));
    }
    if input.pod().has_host_network() {
        if input.port() == DEFAULT_PORT || admin.port() == DEFAULT_ADMIN.port() {
            // Whoever makes a pod cannot give flags to the webhook.
            let how = if input.request.can_create {
                "--listen and --admin"
            } else {
                "the keys listen and admin in its annotation probeshim/config"
            };
            return refuse(format!(
                "with hostNetwork the sidecar's ports are the node's, and another pod's sidecar could hold the default ones; give this workload its own with {how}"
            ));
        }
        plan.warnings.push(format!(
            "with hostNetwork, any process on the node can drain the pod through {admin}"
        ));
    }
    Ok(())
}

/// Says what else in the pod uses a port, if anything does.
fn user_of(input: &Input, port: u64) -> Option<String> {
    let uses = |container: &Container| {
        container.tcp_ports().chain(container.probed_ports()).any(|used| used == port)
    };
    if let Some(container) = input.pod().all_containers().find(uses) {
        return Some(format!("the container {} uses it", container.name()));
    }
    let check = input.config.checks.iter().find(|check| local_port(check) == Some(port))?;
    Some(format!("the check {} expects the app there", check.name))
}
