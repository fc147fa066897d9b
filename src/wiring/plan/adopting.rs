//! Wiring a workload from its own probes.

use super::earlier::{self, Earlier};
use super::record::Adopted;
use super::{Options, Request, choose, unwired, workload};
use crate::config::load::{CONFIG_TEXT, ConfigText};
use crate::rules::verdict::Probe;
use crate::wiring::adopt::adopt;
use crate::wiring::contract::conventions::{CONFIG_ANNOTATION, RECIPE_ANNOTATION};
use crate::wiring::contract::variables;
use crate::wiring::objects::adoption::{Adoption, Fate};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;
use crate::wiring::{Refusal, Result};

/// For the only workload, or the one that the options name. It changes nothing.
pub fn adoption(objects: &[Object], options: &Options) -> Result<Adoption> {
    let [given] = choose::named(objects, options)?[..] else {
        return Err(Refusal::new("name one workload"));
    };
    let own = unwired(given);
    let object = given.object.holding(&own);
    let workload = Workload { object: &object, ..given };
    let container = options.container.as_deref();
    container.map(|name| workload::container(&workload, name)).transpose()?;
    Ok(adopt(workload, &Catalog::new(objects), container))
}

/// What the record says of the sidecar's config, if that was adopted and nobody has edited it.
pub fn untouched<'a>(earlier: &'a Earlier) -> Option<&'a Adopted> {
    let config = variables::unescape(earlier.variable(CONFIG_TEXT)?);
    let adopted = earlier.record.as_ref()?.adopted.as_ref()?;
    (Adopted::new(&config, &earlier.workload).config == adopted.config).then_some(adopted)
}

/// Whether a wired workload's config is just what its probes translated to.
pub fn is_adopted(workload: Workload) -> bool {
    matches!(Earlier::of(workload), Ok(Some(earlier)) if untouched(&earlier).is_some())
}

/// Whether to adopt a wired workload afresh. A config that someone wrote is replaced only if
/// `--workload` names its workload.
pub fn is_renewed(request: &Request, earlier: &Earlier) -> bool {
    let Options { adopt, workloads, .. } = request.options;
    match untouched(earlier) {
        // The values of the probes' variables went into the config, so new ones outdate it.
        Some(old) => *adopt || old.variables != Adopted::new("", &earlier.workload).variables,
        None => *adopt && !workloads.is_empty(),
    }
}

pub fn config(
    request: &Request,
    workload: &Workload,
    earlier: Option<&Earlier>,
    plan: &mut Plan,
) -> Result<ConfigText> {
    let container = match earlier.filter(|earlier| untouched(earlier).is_some()) {
        Some(earlier) => earlier.fill_in(request).container,
        None => request.options.container.clone(),
    };
    let adoption = adopt(*workload, request.catalog, container.as_deref());
    let is_readiness = |fate: &&Fate| fate.probe == Probe::Ready;
    let readiness: Vec<_> = adoption.probes.iter().filter(is_readiness).collect();
    let knows_readiness = !readiness.is_empty() && readiness.iter().all(|fate| fate.checks.is_ok());
    let first_reason = adoption.probes.iter().find_map(|fate| fate.checks.as_ref().err());
    // A webhook, which creates nothing, takes no flags from the pod's maker either.
    let flags = if request.can_create { "give a URL, --recipe NAME or -c FILE, or " } else { "" };
    let config = match (&adoption.config, first_reason) {
        (None, reason) => Err(format!(
            "{}; {flags}annotate its pod with {CONFIG_ANNOTATION} or {RECIPE_ANNOTATION}",
            reason.map_or("it has no config, and no probe to adopt".into(), |why| format!("it has no config, and no probe translates ({why})"))
        )),
        _ if !knows_readiness && !request.options.balancers.is_empty() => {
            Err("the sidecar would not know its readiness, so a balancer would always see a pass; give it a config".into())
        }
        (Some(text), _) => Ok(ConfigText::named(format!("{}: the adopted config", workload.object), text)),
    };
    plan.adoptions.push(adoption);
    config.map_err(|why| workload.object.refusal(why))
}

/// Returns whether it was wired. One that cannot be adopted is left as it is, and stops no other.
pub fn wire_or_leave(request: &Request, workload: Workload, plan: &mut Plan) -> Result<bool> {
    let (warnings, adoptions) = (plan.warnings.len(), plan.adoptions.len());
    let Err(refusal) = workload::wire(request, workload, plan) else {
        return Ok(true);
    };
    let Options { adopt, workloads, balancers, .. } = request.options;
    let is_adopted = plan.adoptions.len() > adoptions;
    let is_swept_up = *adopt && workloads.is_empty() && !refusal.is_of_config;
    // With a balancer, its objects may be half changed by now. A workload that was named, or that
    // is wired already, must not be passed over either.
    if !balancers.is_empty()
        || earlier::has_sidecar(&workload)
        || !(is_swept_up || is_adopted && workloads.is_empty())
    {
        return Err(refusal);
    }
    plan.changes.edited.remove(&workload.object.place);
    plan.warnings.truncate(warnings);
    let adoption = plan.adoptions.get_mut(adoptions);
    // The table already says why, if no probe translates.
    if !is_swept_up || adoption.as_ref().is_none_or(|adoption| adoption.config.is_some()) {
        plan.warnings.push(format!("not wired: {refusal}"));
    }
    if let Some(adoption) = adoption {
        (adoption.config, adoption.notes) = (None, Vec::new());
        for fate in adoption.probes.iter_mut().filter(|fate| fate.checks.is_ok()) {
            fate.checks = Err("it translates, but the workload cannot be wired".into());
        }
    }
    Ok(false)
}
