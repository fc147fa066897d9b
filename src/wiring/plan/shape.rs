//! Refuses a workload that is malformed, or that no sidecar can join.

use super::earlier::has_sidecar;
use super::restore::OWN_VOLUMES;
use crate::wiring::Result;
use crate::wiring::objects::object::named;
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

pub fn check(workload: &Workload) -> Result<()> {
    if let Some((removed, current)) = workload.removed_version() {
        return Err(workload.object.refusal(format_args!(
            "its apiVersion, {removed}, is served by no Kubernetes that has native sidecars; use {current}"
        )));
    }
    check_types(workload)?;
    // Restoring a pod removes volumes by these names.
    let is_taken = |name: &&str| named(workload.pod().at(&["volumes"]), name).is_some();
    if let Some(name) = OWN_VOLUMES.into_iter().find(is_taken).filter(|_| !has_sidecar(workload)) {
        return Err(workload.object.refusal(format_args!(
            "the sidecar needs the volume name {name}; rename that volume"
        )));
    }
    let pod = workload.pod();
    let systems = [pod.at(&["os", "name"]), pod.at(&["nodeSelector", "kubernetes.io/os"])];
    match workload.object.name {
        "" if workload.object.kind != "Pod" => {
            Err(workload.object.refusal("it has no metadata.name"))
        }
        _ if workload.containers().is_empty() => {
            Err(workload.object.refusal("it has no containers"))
        }
        _ if workload.object.templates.len() > 1 => Err(workload.object.refusal(
            "it holds several pod templates; label them, and let the injector wire their pods",
        )),
        _ if systems.iter().any(|system| system.as_text() == Some("windows")) => {
            Err(workload.object.refusal("its pods run on Windows, and the sidecar needs Linux"))
        }
        _ => Ok(()),
    }
}

/// Editing would overwrite a field of the wrong type, and hide the mistake.
fn check_types(workload: &Workload) -> Result<()> {
    let expect = |parent: &Node, keys: &[&str], what: &str, fits: fn(&Node) -> bool| {
        let is_wrong =
            |key: &&&str| parent.get(key).is_some_and(|node| !node.is_null() && !fits(node));
        keys.iter().find(is_wrong).map_or(Ok(()), |key| {
            Err(workload.object.refusal(format_args!("{key} must be {what}")))
        })
    };
    let maps = |parent, keys| expect(parent, keys, "a map", |node| node.as_map().is_some());
    let counts =
        |parent, keys| expect(parent, keys, "a whole number", |node| node.as_count().is_some());
    let lists = |parent, keys| {
        expect(parent, keys, "a list of maps", |node| {
            node.as_list().is_some_and(|items| items.iter().all(|item| item.as_map().is_some()))
        })
    };
    for owner in [workload.object.node, workload.template()] {
        maps(owner, &["metadata", "spec"])?;
        maps(owner.at(&["metadata"]), &["annotations", "labels"])?;
    }
    lists(workload.pod(), &["containers", "initContainers", "volumes"])?;
    counts(workload.pod(), &["terminationGracePeriodSeconds"])?;
    for container in workload.all_containers() {
        maps(container, &["lifecycle", "readinessProbe", "livenessProbe", "startupProbe"])?;
        lists(container, &["env", "envFrom", "ports", "volumeMounts"])?;
        for (_, probe) in container.entries().filter(|(key, _)| key.ends_with("Probe")) {
            counts(
                probe,
                &["initialDelaySeconds", "periodSeconds", "timeoutSeconds", "failureThreshold"],
            )?;
        }
    }
    Ok(())
}
