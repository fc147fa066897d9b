//! Which workloads are meant. Nothing here guesses.

use super::{Options, earlier};
use crate::support::text::listed;
use crate::wiring::contract::conventions::INJECT_LABEL;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{Object, named as item_named};
use crate::wiring::objects::workload::Workload;
use crate::wiring::{Refusal, Result};

/// Those that are labelled, or wired already.
pub fn asking<'a>(objects: &'a [Object<'a>], plan: &mut Plan) -> Vec<Workload<'a>> {
    let all = objects.iter().flat_map(Workload::all_in).filter(|workload| !workload.is_derived());
    let (asking, others): (Vec<_>, Vec<_>) =
        all.partition(|workload| is_labelled(workload) || earlier::is_wired(workload));
    for Workload { object, .. } in
        others.iter().filter(|other| other.labels().get(INJECT_LABEL).is_none())
    {
        if object.node.at(&["metadata", "labels"]).text(INJECT_LABEL) == Some("true") {
            plan.warnings.push(format!(
                "{object} is not wired: the label {INJECT_LABEL} belongs on its pod template"
            ));
        }
    }
    asking
}

fn is_labelled(workload: &Workload) -> bool {
    workload.labels().text(INJECT_LABEL) == Some("true")
}

/// All but a chart's hooks, and those whose label says no.
pub fn adoptable<'a>(objects: &'a [Object<'a>]) -> Result<Vec<Workload<'a>>> {
    let mut all = all(objects)?;
    all.retain(|own| {
        !own.is_derived() && !own.is_helm_hook() && own.labels().text(INJECT_LABEL) != Some("false")
    });
    Ok(all)
}

/// An object with several pod templates counts once. Wiring it is refused later.
fn all<'a>(objects: &'a [Object<'a>]) -> Result<Vec<Workload<'a>>> {
    let all: Vec<_> = objects.iter().filter_map(Workload::of).collect();
    if all.is_empty() {
        return Err(Refusal::new(
            "the input has no workload: no Pod, and nothing that holds a pod template",
        ));
    }
    Ok(all)
}

/// Those that the options name, or else the only one.
pub fn named<'a>(objects: &'a [Object<'a>], options: &Options) -> Result<Vec<Workload<'a>>> {
    let all = all(objects)?;
    let container = options.container.as_deref();
    if options.workloads.is_empty() {
        return Ok(vec![only(all.clone(), &all, container)?]);
    }
    let called = |wanted: &String| {
        let fitting: Vec<_> =
            all.iter().copied().filter(|own| is_called(own.object, wanted)).collect();
        match fitting.is_empty() {
            true => Err(Refusal::new(format!(
                "--workload {wanted} matches none of {}",
                selectors(&all)
            ))),
            false => only(fitting, &all, container),
        }
    };
    let mut chosen: Vec<_> = options.workloads.iter().map(called).collect::<Result<_>>()?;
    chosen.sort_by_key(|workload| &workload.object.place);
    chosen.dedup_by_key(|workload| &workload.object.place);
    Ok(chosen)
}

fn only<'a>(
    mut fitting: Vec<Workload<'a>>,
    all: &[Workload],
    container: Option<&str>,
) -> Result<Workload<'a>> {
    if let Some(wanted) = container.filter(|_| fitting.len() > 1) {
        fitting.retain(|workload| item_named(workload.pod().at(&["containers"]), wanted).is_some());
    }
    let is_primary = |workload: &Workload| !workload.is_helm_hook() && !workload.is_derived();
    if fitting.iter().any(is_primary) {
        fitting.retain(is_primary);
    }
    match fitting[..] {
        [workload] => Ok(workload),
        [] => Err(Refusal::new(format!(
            "--container {} is in none of {}",
            container.unwrap_or_default(),
            selectors(all)
        ))),
        _ => Err(Refusal::new(format!(
            "the input has several workloads; name each one to wire with --workload, or with --container if its container's name is unique: {}",
            selectors(&fitting)
        ))),
    }
}

fn is_called(object: &Object, wanted: &str) -> bool {
    let parts: Vec<_> = wanted.rsplit('/').collect();
    let own = [object.name, object.kind, object.namespace];
    parts.len() <= own.len()
        && parts.iter().zip(own).all(|(part, own)| part.eq_ignore_ascii_case(own))
}

fn selectors(workloads: &[Workload]) -> String {
    let is_spread =
        workloads.windows(2).any(|pair| pair[0].object.namespace != pair[1].object.namespace);
    listed(workloads.iter().map(|Workload { object, .. }| match is_spread {
        true => format!("{}/{}/{}", object.namespace, object.kind, object.name),
        false => format!("{}/{}", object.kind, object.name),
    }))
}
