//! The sidecar's container.

use super::hooks::Stopping;
use super::{Input, env, facts, security, volumes};
use crate::wiring::Result;
use crate::wiring::contract::conventions::SIDECAR;
use crate::wiring::contract::hooks;
use crate::wiring::contract::resources::{self, Qos};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::name_of;
use crate::yaml::{Node, node};

const DEFAULT_IMAGE: &str = concat!("probeshim:", env!("CARGO_PKG_VERSION"));

/// Returns the container.
pub fn add(input: &Input, stopping: &Stopping, plan: &mut Plan) -> Result<Node> {
    let mut env = env::Env::for_config(input, plan)?;
    let mounts = volumes::add(input, stopping, &mut env, plan)?;
    let port = input.port();
    // It has no startup probe. That would delay the app, and a mesh that is not native deadlocks it.
    let mut sidecar = node!({
        "name": SIDECAR,
        "image": (input.options.image.as_deref().unwrap_or(DEFAULT_IMAGE)),
        "imagePullPolicy": (input.old_sidecar().and_then(|old| old.text("imagePullPolicy")).unwrap_or("IfNotPresent")),
        "restartPolicy": "Always",
        "args": (arguments(input, stopping)),
        "ports": [{"name": SIDECAR, "containerPort": port}],
        "env": (env.variables()),
        "envFrom": (env.sources()),
        "volumeMounts": mounts,
        "livenessProbe": {
            "httpGet": {"path": "/selfz", "port": port},
            "periodSeconds": 10,
            "timeoutSeconds": 5,
            "failureThreshold": 3,
            // The hook of a frozen sidecar would otherwise wait out the pod's whole grace period.
            "terminationGracePeriodSeconds": 2,
        },
        "lifecycle": {"preStop": {"exec": {"command": ["/probeshim", "drain", "--hook"]}}},
        "resources": (resources(input, stopping, plan)),
        "securityContext": (security::context(input, &env.variables(), plan)?),
    });
    sidecar.map_mut().retain(|_, value| !value.is_empty());
    if input.workload.is_job() {
        sidecar.remove("lifecycle");
    }
    // Last, so that it does not run for as long as the other init containers take.
    let before =
        input.earlier.map(|earlier| earlier.workload.init_containers()).unwrap_or_default();
    let containers = input.pod(plan).entry(&["initContainers"]).list_mut();
    let place = before.iter().position(|container| name_of(container) == SIDECAR);
    containers.insert(place.unwrap_or(usize::MAX).min(containers.len()), sidecar.clone());
    Ok(sidecar)
}

pub fn no_image_warning() -> String {
    format!(
        "no image is published, so {DEFAULT_IMAGE} works only where it is preloaded; build and push one, and name it with --image"
    )
}

fn arguments(input: &Input, stopping: &Stopping) -> Node {
    let own = [
        Some("serve".into()),
        input.options.listen.map(|address| format!("--listen={address}")),
        input.workload.is_job().then(|| "--no-drain".into()),
        stopping.wraps_hooks.then(|| format!("--copy-to={}", hooks::WRAPPER)),
    ];
    Node::list(own.into_iter().flatten().chain(facts::arguments(&stopping.facts)))
}

fn resources(input: &Input, stopping: &Stopping, plan: &mut Plan) -> Node {
    let (workload, chosen) = (&input.workload, input.options.resources.clone().unwrap_or_default());
    let memory = input.config.container_memory_limit(stopping.wraps_hooks) as u64;
    let own = resources::for_sidecar(workload, input.limit_range, memory, &chosen);
    let sidecar = node!({"resources": (&own)});
    let (before, after) =
        (Qos::of(workload.all_containers()), Qos::of(workload.all_containers().chain([&sidecar])));
    if before != after
        && input.request.options.resources.is_some()
        && !resources::has_pod_budget(workload)
    {
        plan.warnings.push(format!(
            "the resources {chosen} change the pod's QoS class from {before:?} to {after:?}"
        ));
    }
    own
}
