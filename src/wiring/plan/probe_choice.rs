//! Decides which of a workload's probes call the sidecar.

use super::config::ChosenConfig;
use super::earlier::Earlier;
use super::request::Options;
use super::{adopting, annotated};
use crate::wiring::Result;
use crate::wiring::contract::conventions::PROBES_ANNOTATION;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::probes::Probes;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::migration;

/// The value that the user chose: the flag of this run or an earlier one, or else the annotation.
pub(crate) fn chosen_by_user(
    workload: &Workload,
    options: &Options,
    plan: &mut Plan,
) -> Result<Option<Probes>> {
    let annotated = annotated::choices(workload)?.probes;
    if let Some((flag, annotated)) = options.probes.zip(annotated).filter(|(a, b)| a != b) {
        plan.warnings.push(format!(
            "{PROBES_ANNOTATION} is {annotated}, but --probes {flag} wins; later runs remember the flag until it is given again"
        ));
    }
    Ok(options.probes.or(annotated))
}

/// The value that holds if the user chose none. It depends on where the checks came from.
pub(crate) fn default(
    options: &Options,
    config: &ChosenConfig,
    earlier: Option<&Earlier>,
) -> Probes {
    let remembered = earlier.and_then(|earlier| earlier.record.settings.default_probes);
    if let Some(of_rule) = options.rule_probes {
        of_rule
    } else if !config.is_adopted {
        // An edit of an adopted config in the sidecar's variable moves no probe.
        remembered.filter(|_| config.is_kept).unwrap_or(Probes::All)
    } else if options.adopt {
        Probes::Readiness
    } else if let Some(earlier) = earlier.filter(|earlier| adopting::has_adopted_config(earlier)) {
        remembered.unwrap_or_else(|| migration::default_probes_of_adoption(&earlier.workload))
    } else {
        options.adopted_probes.unwrap_or(Probes::None)
    }
}

/// Which probes of a wired workload are meant to call the sidecar.
pub(crate) fn wired_probes(workload: Workload) -> Probes {
    let earlier = Earlier::of(workload).ok().flatten();
    let settings = earlier.map(|earlier| earlier.record.settings).unwrap_or_default();
    let annotated = annotated::choices(&workload).ok().and_then(|own| own.probes);
    settings.probes.or(annotated).or(settings.default_probes).unwrap_or(Probes::All)
}
