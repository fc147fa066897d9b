//! Refuses a workload that is malformed, or that leaves no place for the sidecar.

use crate::rules::verdict::Probe;
use crate::wiring::Result;
use crate::wiring::contract::conventions::TOKEN_VOLUME;
use crate::wiring::contract::{hooks, platform};
use crate::wiring::objects::views::{Metadata, key, probe_field};
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::{migration, sidecar};
use crate::yaml::Node;

/// The names of the volumes that wiring adds, or that an earlier release added.
const RESERVED_VOLUMES: [&str; 3] = [migration::CONFIG_VOLUME, TOKEN_VOLUME, hooks::VOLUME];

/// Refuses a workload that cannot be wired, whatever its config.
pub(crate) fn check(workload: &Workload) -> Result<()> {
    let object = workload.object;
    let refuse = |why: &str| Err(object.refusal(why));
    if let Some((removed, current)) = workload.removed_version() {
        return refuse(&format!(
            "its apiVersion, {removed}, is served by no Kubernetes that has native sidecars; use {current}"
        ));
    }
    check_size(workload)?;
    check_types(workload)?;
    let pod = workload.pod_spec();
    let taken = RESERVED_VOLUMES.into_iter().find(|name| pod.volumes().named(name).is_some());
    if let Some(name) = taken.filter(|_| sidecar::find(pod).is_none()) {
        return refuse(&format!("the sidecar needs the volume name {name}; rename that volume"));
    }
    if object.name.is_empty() && object.kind != "Pod" {
        return refuse("it has no metadata.name");
    }
    if pod.containers().is_empty() {
        return refuse("it has no containers");
    }
    if object.templates.len() > 1 {
        return refuse(
            "it holds several pod templates; label them, and let the injector wire their pods",
        );
    }
    Ok(())
}

/// Refuses a pod with too many containers to read in good time.
pub(crate) fn check_size(workload: &Workload) -> Result<()> {
    platform::too_many_containers(workload).map_or(Ok(()), |why| Err(workload.object.refusal(why)))
}

/// The type that a field must have.
#[derive(Clone, Copy)]
enum Type {
    Map,
    ListOfMaps,
    WholeNumber,
}

impl Type {
    fn fits(self, node: &Node) -> bool {
        let is_map = |node: &Node| node.as_map().is_some();
        match self {
            Self::Map => is_map(node),
            Self::ListOfMaps => node.as_list().is_some_and(|items| items.iter().all(is_map)),
            Self::WholeNumber => node.as_count().is_some(),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Map => "a map",
            Self::ListOfMaps => "a list of maps",
            Self::WholeNumber => "a whole number",
        }
    }
}

/// Refuses a field of the wrong type. Wiring would overwrite it, and so hide the mistake.
fn check_types(workload: &Workload) -> Result<()> {
    let expect = |expected: Type, parent: &Node, fields: &[&str]| {
        for field in fields {
            let value = parent.at(&[field]);
            if !value.is_null() && !expected.fits(value) {
                let why = format!("{field} must be {}", expected.description());
                return Err(workload.object.refusal(why));
            }
        }
        Ok(())
    };
    for owner in [workload.object.node, workload.pod_template().node()] {
        expect(Type::Map, owner, &[key::METADATA, key::SPEC])?;
        expect(Type::Map, Metadata::of(owner).node(), &[key::ANNOTATIONS, key::LABELS])?;
    }
    let pod = workload.pod_spec();
    expect(Type::ListOfMaps, pod.node(), &[key::CONTAINERS, key::INIT_CONTAINERS, key::VOLUMES])?;
    expect(Type::WholeNumber, pod.node(), &[key::TERMINATION_GRACE_PERIOD_SECONDS])?;
    let lists = [key::ENV, key::ENV_FROM, key::PORTS, key::VOLUME_MOUNTS];
    let timing = [
        key::INITIAL_DELAY_SECONDS,
        key::PERIOD_SECONDS,
        key::TIMEOUT_SECONDS,
        key::FAILURE_THRESHOLD,
    ];
    for container in pod.all_containers() {
        expect(Type::Map, container.node(), &[key::LIFECYCLE])?;
        expect(Type::ListOfMaps, container.node(), &lists)?;
        for kind in Probe::ALL {
            expect(Type::Map, container.node(), &[probe_field(kind)])?;
            expect(Type::WholeNumber, container.probe(kind).node(), &timing)?;
        }
    }
    Ok(())
}
