//! Builds the sidecar's container, and adds it to the pod.

use super::env::SidecarEnv;
use super::input::Input;
use super::request::Options;
use super::{security, volumes};
use crate::config::PodFacts;
use crate::wiring::Result;
use crate::wiring::contract::conventions::SIDECAR;
use crate::wiring::contract::resources::{self, Qos};
use crate::wiring::contract::throttling::Throttling;
use crate::wiring::contract::{autoscalers, hooks, limit_range};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::{
    Container, List, PodSpec, PodTemplate, ResourceRequirements, key,
};
use crate::yaml::{Node, node};

/// Adds the container, and returns a copy of it. `wraps_hooks` says whether other containers need
/// the sidecar's program for their preStop hooks.
pub(crate) fn add(
    input: &Input,
    facts: &PodFacts,
    wraps_hooks: bool,
    plan: &mut Plan,
) -> Result<Node> {
    let mut env = SidecarEnv::new(input, facts, plan)?;
    let mounts = volumes::add(input, wraps_hooks, &mut env, plan)?;
    let variables = env.variables();
    let port = input.port();
    let pull_policy = input.old_sidecar().and_then(Container::image_pull_policy);
    // It has no startup probe. That would delay the app, and a mesh that is not native deadlocks it.
    let mut sidecar = node!({
        "name": SIDECAR,
        "image": (input.image),
        "imagePullPolicy": (pull_policy.unwrap_or("IfNotPresent")),
        "restartPolicy": "Always",
        "args": (arguments(input, wraps_hooks)),
        "ports": [{"name": SIDECAR, "containerPort": port}],
        "env": (&variables),
        "envFrom": (env.env_from()),
        "volumeMounts": mounts,
        "livenessProbe": {
            "httpGet": {"path": "/selfz", "port": port},
            // A frozen sidecar must be replaced within `timing::OUTAGE_SECONDS`.
            "initialDelaySeconds": 10,
            "periodSeconds": 5,
            "timeoutSeconds": 5,
            "failureThreshold": 3,
            // The hook of a frozen sidecar would otherwise wait out the pod's whole grace period.
            "terminationGracePeriodSeconds": 2,
        },
        "lifecycle": {"preStop": {"exec": {"command": (hook_command(input))}}},
        "resources": (resources(input, wraps_hooks, plan)),
        "securityContext": (security::context(input, List::new(&variables), plan)?),
    });
    sidecar.map_mut().retain(|_, value| !value.is_empty());
    if !input.has_hooks() {
        sidecar.remove(key::LIFECYCLE);
    }
    // A new sidecar goes last, so that it does not run while the other init containers do.
    let index = old_index(input).unwrap_or(usize::MAX);
    input.edit_pod(plan).insert_init_container(index, sidecar.clone());
    Ok(sidecar)
}

/// The index that the sidecar had among the init containers, if the pod was wired already.
fn old_index(input: &Input) -> Option<usize> {
    let containers = input.earlier?.workload.pod_spec().init_containers();
    containers.iter().position(|container| container.name() == SIDECAR)
}

/// The sidecar's preStop hook, from which the app's hooks learn that the pod is being deleted.
fn hook_command(input: &Input) -> Node {
    let skip = (!input.is_held).then_some(hooks::SKIP_FLAG);
    Node::list(["/probeshim", "drain", "--hook"].into_iter().chain(skip))
}

fn arguments(input: &Input, wraps_hooks: bool) -> Node {
    let mut arguments = vec!["serve".to_owned()];
    if let Some(address) = input.options.listen {
        arguments.push(format!("--listen={address}"));
    }
    if !input.is_held {
        arguments.push("--no-drain".into());
    }
    if wraps_hooks {
        arguments.push(format!("--copy-to={}", hooks::WRAPPER));
    }
    Node::list(arguments)
}

/// How the sidecar's CPU limit will slow it down. `bounds` are those of the pod's LimitRanges.
pub(crate) fn throttling(
    pod: PodSpec,
    bounds: Option<&Node>,
    options: &Options,
) -> Option<Throttling> {
    let admitted = limit_range::with_defaults(pod, bounds);
    let chosen = options.resources.clone().unwrap_or_default();
    // The memory that the config needs has no bearing on the CPU.
    let own = resources::for_sidecar(PodTemplate::new(&admitted).spec(), bounds, 0, &chosen);
    Throttling::of(ResourceRequirements::new(&own))
}

/// Returns the sidecar's resources. It warns if they mislead an autoscaler, or if this run's
/// `--resources` changes the pod's QoS class.
fn resources(input: &Input, wraps_hooks: bool, plan: &mut Plan) -> Node {
    let admitted = limit_range::with_defaults(input.pod(), input.limit_range);
    let pod = PodTemplate::new(&admitted).spec();
    let chosen = input.options.resources.clone().unwrap_or_default();
    let memory_mib = input.config.container_memory_limit(wraps_hooks) as u64;
    let own = resources::for_sidecar(pod, input.limit_range, memory_mib, &chosen);

    let sidecar = Node::map([(key::RESOURCES, own.clone())]);
    let sidecar = Container::new(&sidecar);
    for reading in autoscalers::low_readings(&input.workload, input.request.catalog, pod, sidecar) {
        plan.warnings.push(format!("{reading}; {}", autoscalers::FIX));
    }
    let before = Qos::of(pod.all_containers());
    let after = Qos::of(pod.all_containers().chain([sidecar]));
    let is_chosen_now = input.request.options.resources.is_some();
    if before != after && is_chosen_now && !resources::has_pod_level_resources(pod) {
        plan.warnings.push(format!(
            "the resources {chosen} change the pod's QoS class from {before:?} to {after:?}"
        ));
    }
    own
}
