//! Gets a workload's config from its own probes, and tells when such a config is out of date.

use super::earlier::{Earlier, unwired};
use super::request::{Options, Request};
use super::{choose, digests, shape};
use crate::config::load::ConfigText;
use crate::rules::verdict::Probe;
use crate::wiring::adopt::adopt;
use crate::wiring::objects::adoption::Adoption;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::Container;
use crate::wiring::objects::workload::Workload;
use crate::wiring::{Refusal, Result};

/// The config of a workload in which no probe translates. An empty one would be refused, so it
/// repeats a default.
const ONLY_THE_DRAIN: &str = "# No probe translates, so the sidecar only drains.\nevents: false\n";

/// Translates the probes of the only workload, or of the one that the options name. It wires nothing.
pub(crate) fn adoption(objects: &[Object], options: &Options) -> Result<Adoption> {
    let [given] = choose::named(objects, options)?[..] else {
        return Err(Refusal::new("name one workload with --workload"));
    };
    shape::check_size(&given)?;
    let restored = unwired(given);
    let object = given.object.holding(&restored);
    let workload = Workload { object: &object, ..given };
    let container = choose::container(&workload, options)?;
    Ok(adopt(workload, &Catalog::new(objects), container.map(Container::name)))
}

/// Returns the config that a workload's probes translate to, and adds the report on it to the plan.
pub(crate) fn config(
    request: &Request,
    workload: &Workload,
    earlier: Option<&Earlier>,
    plan: &mut Plan,
) -> Result<ConfigText> {
    // A `--container` that was given for a written config does not narrow an adoption.
    let container = match earlier.filter(|earlier| has_adopted_config(earlier)) {
        Some(earlier) => earlier.complete_options(request).container,
        None => request.options.container.clone(),
    };
    let mut adoption = adopt(*workload, request.catalog, container.as_deref());
    if adoption.config.is_none() {
        adoption.notes.push("no probe translates, so the sidecar only drains the pod".into());
    }
    let is_blind = !request.options.balancers.is_empty() && !knows_readiness(&adoption);
    let name = format!("{}: the adopted config", workload.object);
    let config = ConfigText::named(name, adoption.config.as_deref().unwrap_or(ONLY_THE_DRAIN));
    plan.adoptions.push(adoption);
    if is_blind {
        return Err(workload.object.refusal(
            "it has no readiness probe, or one that cannot be adopted, so a balancer would always see a pass; give it a config with a ready list",
        ));
    }
    Ok(config)
}

/// Whether the workload has readiness probes, and every one of them translates.
fn knows_readiness(adoption: &Adoption) -> bool {
    let mut readiness = adoption.probes.iter().filter(|it| it.probe == Probe::Ready).peekable();
    readiness.peek().is_some() && readiness.all(|it| it.checks.is_ok())
}

/// Whether a wired workload's config is just what its probes translated to.
pub(crate) fn is_adopted(workload: Workload) -> bool {
    matches!(Earlier::of(workload), Ok(Some(earlier)) if has_adopted_config(&earlier))
}

/// Whether the sidecar's config was adopted, and nobody has edited it since.
pub(crate) fn has_adopted_config(earlier: &Earlier) -> bool {
    let both = earlier.record.settings.adopted.as_ref().zip(earlier.config_in_variable());
    both.is_some_and(|(adopted, config)| adopted.config == digests::of_text(&config))
}

/// Whether to translate a wired workload's probes again, in place of keeping its config.
pub(crate) fn must_adopt_again(request: &Request, earlier: &Earlier) -> bool {
    let options = request.options;
    match earlier.record.settings.adopted.as_ref().filter(|_| has_adopted_config(earlier)) {
        Some(adopted) => {
            options.adopt || digests::is_outdated(adopted, earlier.workload.pod_spec())
        }
        // A config that someone wrote is replaced only if `--workload` names its workload.
        None => options.adopt && !options.workloads.is_empty(),
    }
}
