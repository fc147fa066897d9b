//! Plans a run of `inject`: chooses the workloads of a stream, and wires each.

use super::request::{Options, Request};
use super::{annotated, choose, image, leftovers, quota, skipped, workload};
use crate::config::load::ConfigText;
use crate::wiring::Result;
use crate::wiring::contract::conventions::IMAGE_ANNOTATION;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::sidecar;

/// With a `config` that has checks, it wires the only workload or those named. Otherwise it wires each workload
/// that is labelled or wired already, from that workload's own config or else its probes.
pub fn plan(objects: &[Object], config: Option<&ConfigText>, options: &Options) -> Result<Plan> {
    image::refuse_older_tag(options, "--image")?;
    let catalog = Catalog::new(objects);
    let request = Request { catalog: &catalog, config, fallback: None, options, can_create: true };
    let mut plan = Plan::default();
    let has_checks = config.is_some_and(|config| !config.has_only_settings());
    let is_named = has_checks || !options.workloads.is_empty();
    let mut chosen = if is_named {
        choose::named(objects, options)?
    } else if options.adopt {
        choose::adoptable(objects)
    } else if config.is_some() {
        choose::for_settings(objects, options, &mut plan)?
    } else {
        choose::labelled_or_wired(objects, &mut plan)
    };
    // These cover every workload, since a misspelt annotation may be why one is not wired.
    for workload in objects.iter().flat_map(Workload::all_in).filter(|it| !it.is_derived()) {
        let object = workload.object;
        plan.warnings.extend(annotated::unknown(&workload).map(|why| format!("{object}: {why}")));
    }
    skipped::warn(&request, &chosen, &mut plan);
    if !is_named {
        skipped::drop_unfit(&mut chosen, &mut plan);
    }
    // While one workload is wired, a balancer must know which others are about to be.
    plan.workloads = chosen.iter().map(|workload| workload.object.to_string()).collect();
    let mut wired = Vec::new();
    for workload in &chosen {
        let earlier_warnings = plan.warnings.len();
        if !wire_or_skip(&request, *workload, &mut plan)? {
            continue;
        }
        wired.push(*workload);
        if chosen.len() > 1 {
            for warning in &mut plan.warnings[earlier_warnings..] {
                *warning = format!("{}: {warning}", workload.object);
            }
        }
    }
    plan.workloads = wired.iter().map(|workload| workload.object.to_string()).collect();
    plan.lacks_image = options.image.is_none() && !wired.iter().all(has_image);
    if plan.lacks_image {
        plan.warnings.push(image::no_image_warning());
    }
    quota::warn(&request, &mut plan);
    leftovers::remove(&catalog, &wired, &mut plan);
    Ok(plan.fit_to_print())
}

/// Whether a workload names the sidecar's image itself.
fn has_image(workload: &Workload) -> bool {
    has_sidecar(workload) || workload.pod_template().annotations().contains(IMAGE_ANNOTATION)
}

fn has_sidecar(workload: &Workload) -> bool {
    sidecar::find(workload.pod_spec()).is_some()
}

/// Wires a workload, and returns whether it did. If adoption fails for a workload that nobody named,
/// that one is left as it is with a warning, so that it stops no other.
fn wire_or_skip(request: &Request, workload: Workload, plan: &mut Plan) -> Result<bool> {
    let earlier_warnings = plan.warnings.len();
    let earlier_adoptions = plan.adoptions.len();
    let Err(refusal) = workload::wire(request, workload, plan) else { return Ok(true) };

    let options = request.options;
    let tried_adoption = plan.adoptions.len() > earlier_adoptions;
    let is_adopting_all = options.adopt && !refusal.is_of_config;
    // With a balancer, its objects may be half changed by now, so the run cannot go on.
    let may_skip = (tried_adoption || is_adopting_all)
        && options.workloads.is_empty()
        && options.balancers.is_empty()
        && !has_sidecar(&workload);
    if !may_skip {
        return Err(refusal);
    }

    plan.changes.edited.remove(&workload.object.input_index);
    plan.warnings.truncate(earlier_warnings);
    plan.warnings.push(format!("not wired: {refusal}"));
    if let Some(adoption) = plan.adoptions.get_mut(earlier_adoptions) {
        adoption.config = None;
        adoption.notes.clear();
        for probe in adoption.probes.iter_mut().filter(|probe| probe.checks.is_ok()) {
            probe.checks = Err("it translates, but the workload cannot be wired".into());
        }
    }
    Ok(false)
}
