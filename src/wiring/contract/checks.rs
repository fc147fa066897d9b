//! What a config's checks call, and which probes and paths they answer.

use std::collections::BTreeMap;

use super::endpoint::POD_IP;
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;

/// Whether a check's pass can outlive the process that earned it.
pub fn keeps_a_pass(check: &Check) -> bool {
    (check.source.is_inside_pod() || local_port(check).is_some())
        && !check.optional
        && check.keeps_a_pass()
}

/// The port in the pod that a check calls.
pub fn local_port(check: &Check) -> Option<u64> {
    let address = check.source.needs().address.as_ref()?;
    let is_local = address.is_local() || address.host == POD_IP;
    is_local.then_some(address.port.into())
}

pub fn checks_in(config: &Config, probe: Probe) -> impl Iterator<Item = &Check> {
    config.checks.iter().map(|check| &**check).filter(move |check| check.takes_part_in(probe))
}

/// The checks that are fetched while the caller waits.
pub fn waited_for(config: &Config, probe: Probe) -> impl Iterator<Item = &Check> {
    checks_in(config, probe)
        .filter(move |check| probe == Probe::Startup || check.interval.is_zero())
}

/// What a path means, or why it answers 404. `None` if only the unseen config could say.
pub fn route<'p>(config: Option<&Config>, target: &'p str) -> Result<Option<Route<'p>>, String> {
    let path = target.split('?').next().unwrap_or_default();
    let Some(config) = config else {
        return Ok(Route::of(path, &BTreeMap::new()));
    };
    match Route::of(path, &config.paths) {
        None => Err(format!("the sidecar has no path {path} and answers 404")),
        Some(Route::Probe(probe, Some(name))) if !config.has_path(probe, name) => Err(format!(
            "the config has no check {name} with a {} list, and {path} answers 404",
            probe.name()
        )),
        route => Ok(route),
    }
}
