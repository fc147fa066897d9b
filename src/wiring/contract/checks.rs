//! Tells what a config's checks call, and which probes and paths they answer.

use std::collections::BTreeMap;

use super::endpoint::POD_IP;
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;
use crate::source::Source;

/// Whether a check of the app itself remembers a pass, through `interval` or `failAfter`. The sidecar
/// must then hear of the app's restart, or the new process would inherit the old one's pass.
pub(crate) fn keeps_a_pass(check: &Check) -> bool {
    (check.source.is_inside_pod() || local_port(check).is_some())
        && !check.optional
        && check.keeps_a_pass()
}

/// The port that a check calls, if that is one of its own pod.
pub(crate) fn local_port(check: &Check) -> Option<u64> {
    port_in_pod(&check.source)
}

/// The port that a source calls, if that is one of its own pod.
pub(crate) fn port_in_pod(source: &Source) -> Option<u64> {
    let address = source.needs().address.as_ref()?;
    let is_local = address.is_local() || [POD_IP, "${HOSTNAME}"].contains(&&*address.host);
    is_local.then_some(address.port.into())
}

/// The checks that have a say in the answer to this probe.
pub(crate) fn checks_in(config: &Config, probe: Probe) -> impl Iterator<Item = &Check> {
    config.checks.iter().map(|check| &**check).filter(move |check| check.takes_part_in(probe))
}

/// The checks that are fetched while the caller of this probe waits, and not in the background.
pub(crate) fn waited_for(config: &Config, probe: Probe) -> impl Iterator<Item = &Check> {
    checks_in(config, probe)
        .filter(move |check| probe == Probe::Startup || check.interval.is_zero())
}

/// Finds what the sidecar serves at a path. The error says why that path answers 404. The route is
/// `None` if the path is not built in and there is no config to look it up in.
pub(crate) fn route<'p>(
    config: Option<&Config>,
    target: &'p str,
) -> Result<Option<Route<'p>>, String> {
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
