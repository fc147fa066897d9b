//! Keeps a longer grace period from delaying the restart of an app that hangs.
//!
//! The pod's grace period grows by the drain's timeout, but a restart has no drain. So each probe
//! that can restart a container gets a grace period of its own.

use super::earlier::Earlier;
use super::input::Input;
use crate::rules::verdict::Probe;
use crate::wiring::contract::timing::RESTART_HOOK_SECONDS;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::PodTemplate;

/// The probes that can restart a container.
const RESTARTING: [Probe; 2] = [Probe::Live, Probe::Startup];

/// Gives the app's own grace period, and time for its hook, to each liveness and startup probe that
/// has none. `added_seconds` is how much the pod's grace period has grown.
pub(crate) fn keep_restarts_quick(input: &Input, added_seconds: u64, plan: &mut Plan) {
    let wired = PodTemplate::new(plan.changes.edit_template(&input.workload)).spec();
    let apps_own = wired.grace_seconds().saturating_sub(added_seconds);
    let grace = (added_seconds > 0).then(|| with_hook(apps_own));
    let given_before = input.earlier.and_then(Earlier::grace_before_wiring).map(with_hook);
    for container in input.pod().lasting_containers() {
        for kind in RESTARTING {
            if container.probe(kind).grace_seconds().is_some() {
                continue;
            }
            input.edit_container(container, plan, |mut copy| {
                let Some(mut probe) = copy.probe(kind) else { return };
                // A probe that earlier wiring added keeps its timing, which the user may have tuned.
                let kept = probe.view().grace_seconds();
                if kept.is_none() || kept == given_before {
                    probe.set_grace_seconds(grace);
                }
            });
        }
    }
}

/// Tells the user what the time for the hook costs, if one of the app's own probes gets it.
pub(crate) fn describe_cost(input: &Input, added_seconds: u64) -> Option<String> {
    let containers = input.pod().lasting_containers();
    let mut probes = containers.flat_map(|own| RESTARTING.map(|kind| own.probe(kind)));
    let gets_it = probes.any(|probe| !probe.is_empty() && probe.grace_seconds().is_none());
    (added_seconds > 0 && gets_it).then(|| {
        format!(
            "when a liveness or startup probe fails, the container now has {RESTART_HOOK_SECONDS}s more to stop, because its preStop hook runs first; to choose that time yourself, set terminationGracePeriodSeconds on the probe"
        )
    })
}

fn with_hook(grace_seconds: u64) -> u64 {
    grace_seconds.saturating_add(RESTART_HOOK_SECONDS)
}
