//! Finds credentials that a config spells out, and that whoever can view the pod could then read.

use crate::config::Config;
use crate::rules::verdict::Probe;
use crate::wiring::objects::views::{EnvVar, HttpHeader, PodSpec};
use crate::yaml::Problem;

/// The credentials in `config` that the pod did not show before. `pod` is without its wiring.
pub(crate) fn new_credentials(config: &Config, pod: PodSpec, is_adopted: bool) -> Vec<Problem> {
    let shown = already_shown(pod, is_adopted);
    let is_new = |credential: &str| !shown.iter().any(|text| text.contains(credential));
    let all = config.literal_credentials.iter();
    all.filter(|(_, credential)| is_new(credential)).map(|(problem, _)| problem.clone()).collect()
}

/// The texts of the pod from which wiring may have taken a credential. A recipe copies the headers
/// of probes. Adoption also copies their paths and commands, and the variables that those read.
fn already_shown(pod: PodSpec<'_>, is_adopted: bool) -> Vec<&str> {
    let mut shown = Vec::new();
    for container in pod.containers() {
        for probe in Probe::ALL.map(|kind| container.probe(kind)) {
            let get = probe.http_get();
            shown.extend(get.into_iter().flat_map(|get| get.headers()).map(HttpHeader::value));
            if is_adopted {
                shown.extend(probe.command());
                shown.extend(get.and_then(|get| get.written_path()));
            }
        }
        if is_adopted {
            shown.extend(container.env().iter().filter_map(EnvVar::value));
        }
    }
    shown
}
