//! Credentials that a config spells out, where whoever can view the pod can read them.

use super::conventions::probe_field;
use crate::config::Config;
use crate::rules::verdict::Probe;
use crate::wiring::objects::workload::Workload;
use crate::yaml::{Node, Problem};

/// Those that the pod did not show before. `workload` is without its wiring.
pub fn new_credentials(config: &Config, workload: &Workload, is_adopted: bool) -> Vec<Problem> {
    let shown = already_shown(workload, is_adopted);
    let is_new = |credential: &str| !shown.iter().any(|text| text.contains(credential));
    let all = config.literal_credentials.iter();
    all.filter(|(_, credential)| is_new(credential)).map(|(problem, _)| problem.clone()).collect()
}

/// The pod template's own text from which wiring may have taken a credential: the headers of its
/// probes and, for an adopted config, their paths and commands and the variables that those read.
fn already_shown<'a>(workload: &Workload<'a>, is_adopted: bool) -> Vec<&'a str> {
    let values = |list: &'a Node| list.items().iter().filter_map(|item| item.text("value"));
    let mut shown = Vec::new();
    for container in workload.containers() {
        for probe in Probe::ALL.map(|probe| container.at(&[probe_field(probe)])) {
            shown.extend(values(probe.at(&["httpGet", "httpHeaders"])));
            let words = probe.at(&["exec", "command"]).items().iter();
            let words = words.chain([probe.at(&["httpGet", "path"])]);
            shown.extend(words.filter_map(Node::as_text).filter(|_| is_adopted));
        }
        shown.extend(values(container.at(&["env"])).filter(|_| is_adopted));
    }
    shown
}
