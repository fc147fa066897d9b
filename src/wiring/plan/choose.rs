//! Chooses the workloads, and the container, that a run is about. Doubt is refused, not guessed at.

use super::earlier;
use super::request::Options;
use crate::support::text::listed;
use crate::wiring::contract::conventions::INJECT_LABEL;
use crate::wiring::contract::placement;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::Container;
use crate::wiring::objects::workload::Workload;
use crate::wiring::{Refusal, Result};

/// The workloads that are labelled or wired already. It warns of a label that is in the wrong place.
pub(crate) fn labelled_or_wired<'a>(
    objects: &'a [Object<'a>],
    plan: &mut Plan,
) -> Vec<Workload<'a>> {
    let mut chosen = Vec::new();
    for workload in objects.iter().flat_map(Workload::all_in).filter(|it| !it.is_derived()) {
        let object = workload.object;
        let labels = workload.pod_template().labels();
        let is_object_labelled = object.metadata().labels().get(INJECT_LABEL) == Some("true");
        if labels.get(INJECT_LABEL) == Some("true") || earlier::is_wired(&workload) {
            chosen.push(workload);
        } else if is_object_labelled && !labels.contains(INJECT_LABEL) {
            plan.warnings.push(format!(
                "{object} is not wired: the label {INJECT_LABEL} belongs on its pod template"
            ));
        }
    }
    chosen
}

/// The workloads that a config with no checks is for: those that are labelled or wired, or else the
/// only one.
pub(crate) fn for_settings<'a>(
    objects: &'a [Object<'a>],
    options: &Options,
    plan: &mut Plan,
) -> Result<Vec<Workload<'a>>> {
    let chosen = labelled_or_wired(objects, plan);
    if chosen.is_empty() { named(objects, options) } else { Ok(chosen) }
}

/// The workloads for `--adopt`: all but those whose label says no, and a chart's short-lived hooks
/// whose label does not say yes.
pub(crate) fn adoptable<'a>(objects: &'a [Object<'a>]) -> Vec<Workload<'a>> {
    let is_wanted = |workload: &Workload| match workload.pod_template().labels().get(INJECT_LABEL) {
        Some("true") => true,
        Some("false") => false,
        _ => !workload.is_short_lived_hook(),
    };
    objects
        .iter()
        .filter_map(Workload::of)
        .filter(|it| !it.is_derived())
        .filter(is_wanted)
        .collect()
}

/// Whether a workload is an app, and not a chart's hook or something that a controller made.
fn is_primary(workload: &Workload) -> bool {
    !workload.is_helm_hook() && !workload.is_derived()
}

/// The container that `--container` names, if that flag was given.
pub(crate) fn container<'a>(
    workload: &Workload<'a>,
    options: &Options,
) -> Result<Option<Container<'a>>> {
    let Some(name) = &options.container else { return Ok(None) };
    let pod = workload.pod_spec();
    pod.containers().named(name).map(Some).ok_or_else(|| {
        let names = placement::names(pod);
        let why = format!("it has no container {name}; give --container one of {names}");
        workload.object.refusal(why)
    })
}

/// Every workload of the input. An object with several pod templates counts once, and is refused later.
fn all<'a>(objects: &'a [Object<'a>]) -> Result<Vec<Workload<'a>>> {
    let all: Vec<_> = objects.iter().filter_map(Workload::of).collect();
    if all.is_empty() {
        return Err(Refusal::new(
            "the input has no workload; it needs a Pod, or an object with a pod template",
        ));
    }
    Ok(all)
}

/// The workloads that the options name, or else the only one.
pub(crate) fn named<'a>(objects: &'a [Object<'a>], options: &Options) -> Result<Vec<Workload<'a>>> {
    let all = all(objects)?;
    let container = options.container.as_deref();
    if options.workloads.is_empty() {
        return Ok(vec![only(all.clone(), &all, container)?]);
    }
    let mut chosen = Vec::new();
    for wanted in &options.workloads {
        let fitting: Vec<_> =
            all.iter().copied().filter(|it| is_called(it.object, wanted)).collect();
        if fitting.is_empty() {
            let known = names_for_flag(&all);
            return Err(Refusal::new(format!("--workload {wanted} matches none of {known}")));
        }
        chosen.push(only(fitting, &all, container)?);
    }
    chosen.sort_by_key(|workload| &workload.object.input_index);
    chosen.dedup_by_key(|workload| &workload.object.input_index);
    Ok(chosen)
}

/// Narrows `fitting` down to one workload, by the name of its container and by leaving out those
/// that are not apps. `all` is for the error.
fn only<'a>(
    mut fitting: Vec<Workload<'a>>,
    all: &[Workload],
    container: Option<&str>,
) -> Result<Workload<'a>> {
    if let Some(wanted) = container.filter(|_| fitting.len() > 1) {
        fitting.retain(|workload| workload.pod_spec().containers().named(wanted).is_some());
    }
    if fitting.iter().any(is_primary) {
        fitting.retain(is_primary);
    }
    match fitting[..] {
        [workload] => Ok(workload),
        [] => Err(Refusal::new(format!(
            "--container {} is in none of {}",
            container.unwrap_or_default(),
            names_for_flag(all)
        ))),
        _ => Err(Refusal::new(format!(
            "the input has several workloads; name each one to wire with --workload, or with --container if its container's name is unique: {}",
            names_for_flag(&fitting)
        ))),
    }
}

/// Whether `wanted`, which is `[[NAMESPACE/]KIND/]NAME`, fits an object.
fn is_called(object: &Object, wanted: &str) -> bool {
    let parts: Vec<_> = wanted.rsplit('/').collect();
    let own = [object.name, object.kind, object.namespace];
    parts.len() <= own.len()
        && parts.iter().zip(own).all(|(part, own)| part.eq_ignore_ascii_case(own))
}

/// Lists workloads as `--workload` takes them. Namespaces are shown only if they differ.
fn names_for_flag(workloads: &[Workload]) -> String {
    let namespaces_differ =
        workloads.windows(2).any(|pair| pair[0].object.namespace != pair[1].object.namespace);
    listed(workloads.iter().map(|workload| {
        let Object { namespace, kind, name, .. } = workload.object;
        if namespaces_differ {
            format!("{namespace}/{kind}/{name}")
        } else {
            format!("{kind}/{name}")
        }
    }))
}
