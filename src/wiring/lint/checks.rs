//! Rules for whether the config's checks fit the containers whose probes depend on them.

use super::calls::Call;
use super::pod::SidecarPod;
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;
use crate::support::text::duration;
use crate::wiring::contract::conventions::WIRED_LABEL;
use crate::wiring::contract::placement::{Placement, restarts};
use crate::wiring::contract::{checks, peers, recipe, timing};
use crate::wiring::objects::field::Field;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::key;

/// The checks that a call's path names, as `/readyz/db,cache` does. `None` if it asks for all.
fn names_in_path<'c>(pod: &SidecarPod, call: &'c Call) -> Option<Vec<&'c str>> {
    match pod.route(&call.path) {
        Ok(Some(Route::Probe(_, Some(names)))) => Some(names.split(',').collect()),
        _ => None,
    }
}

/// Whether a call's path asks for this check, by its name or by asking for all.
fn path_asks_for(pod: &SidecarPod, call: &Call, check: &Check) -> bool {
    names_in_path(pod, call).is_none_or(|names| names.contains(&check.name.as_str()))
}

/// The checks that decide the answer to one probe.
fn deciding_checks<'c>(
    pod: &SidecarPod,
    config: &'c Config,
    probe: Probe,
    call: &Call,
) -> Vec<&'c Check> {
    // A check that can start a drain can fail every readiness path.
    let decides = |check: &&Check| {
        path_asks_for(pod, call, check) || (probe == Probe::Ready && check.may_drain())
    };
    checks::checks_in(config, probe).filter(decides).collect()
}

/// Finds a probe that times out before the slowest check that it waits for.
pub(crate) fn probes_wait_long_enough(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    for (probe, call) in pod.http_probes() {
        let timeout = call.timing().timeout;
        let is_waited_for = |check: &&Check| {
            checks::waited_for(config, probe).any(|waited| waited.name == check.name)
        };
        let waited_for =
            deciding_checks(pod, config, probe, call).into_iter().filter(is_waited_for);
        if let Some(slowest) = waited_for.max_by_key(|check| check.timeout)
            && slowest.timeout.as_secs() >= timeout
        {
            report.mistake(
                &call.field.at(&[key::TIMEOUT_SECONDS]),
                format!(
                    "the check {} may take {}, and the kubelet fails the probe after {timeout}s",
                    slowest.name,
                    duration(slowest.timeout)
                ),
                format!("set it to {}", timing::timeout_seconds([slowest].into_iter())),
            );
        }
    }
}

/// Finds a check whose default timeout gives the app less time than its probe does.
pub(crate) fn wait_as_long_as_their_probes(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    for (probe, call) in pod.http_probes() {
        let timeout = call.timing().timeout;
        let checks = deciding_checks(pod, config, probe, call);
        // Only a timeout beyond what the slowest check needs was chosen for the app's sake.
        if timeout <= timing::timeout_seconds(checks.iter().copied()) {
            continue;
        }
        for check in checks.iter().filter(|check| !check.has_own_timeout) {
            let effect = if probe == Probe::Ready { "is never ready" } else { "is restarted" };
            report.mistake(
                &call.field.at(&[key::TIMEOUT_SECONDS]),
                format!(
                    "the probe allows {timeout}s, but the check {} gives up after {}, so an app that answers in between {effect}",
                    check.name,
                    duration(check.timeout)
                ),
                format!("give the check timeout: {}s", timeout - 1),
            );
        }
    }
}

/// Finds a check of one container whose failure would restart another.
pub(crate) fn restart_their_own_container(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    if pod.workload.pod_spec().containers().len() <= 1 {
        return;
    }
    // `inject` and the chart may have been told which container the app is.
    let app_may_have_been_named = pod.workload.pod_template().labels().contains(WIRED_LABEL);
    for (probe, call) in pod.http_probes().filter(|(probe, _)| *probe != Probe::Ready) {
        let probed = call.container.view;
        let with_probed_as_app = || Placement::new(pod.workload.pod_spec(), config, Some(probed));
        let placement = if app_may_have_been_named {
            with_probed_as_app()
        } else {
            Placement::new(pod.workload.pod_spec(), config, None).or_else(|_| with_probed_as_app())
        };
        let path = call.handler_field(key::PATH);
        let path_names_checks = names_in_path(pod, call).is_some();
        let fix = format!(
            "set container on each check and run inject again, or name this container's checks in the path, as in {}/NAME",
            probe.path()
        );
        let checks = deciding_checks(pod, config, probe, call);
        for check in checks.into_iter().filter(|check| restarts(check)) {
            let checked = match (&check.container, &placement) {
                (Some(named), _) => named,
                // Whoever named the check in this path has said where it belongs.
                (None, _) if path_names_checks => continue,
                (None, Ok(placement)) => placement.container_of(&check.name).name(),
                (None, Err(mismatch)) => {
                    report.note(&path, &mismatch.cause, &fix);
                    continue;
                }
            };
            if checked != probed.name() {
                let name = &check.name;
                let consequence = format!(
                    "the check {name} is about the container {checked}, but its failure restarts this container"
                );
                report.mistake(&path, consequence, &fix);
            }
        }
    }
}

/// Finds a check that remembers a pass, in a container with no startup probe. That probe is how
/// the sidecar learns that the container has restarted, and that the pass is out of date.
pub(crate) fn learn_of_a_restart(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config().filter(|_| pod.probes.includes(Probe::Startup)) else { return };
    for (probe, call) in pod.http_probes().filter(|(probe, _)| *probe == Probe::Ready) {
        let startup = call.container.probe(Probe::Startup);
        if !startup.view.is_empty() {
            continue;
        }
        let remembering = checks::checks_in(config, probe)
            .find(|check| path_asks_for(pod, call, check) && checks::keeps_a_pass(check));
        if let Some(check) = remembering {
            report.mistake(
                &startup.field,
                format!("with interval or failAfter, the check {} remembers that it passed, so a restarted container is ready before it has started", check.name),
                format!("add a startup probe with httpGet, path {} and port {}, which tells the sidecar of each restart", Probe::Startup.path(), pod.port),
            );
        }
    }
}

/// Finds a check that calls another port, scheme or path than the pod shows for its app.
pub(crate) fn call_what_the_pod_serves(pod: &SidecarPod, report: &mut Report) {
    let Some(tree) = pod.config_tree() else { return };
    // The probes that the sidecar replaced say the most about the app.
    let fitted = pod.with_unwired(|unwired| {
        let containers = unwired.pod_spec().containers();
        let app = pod.app().and_then(|app| containers.named(app.view.name()));
        recipe::fit(&mut tree.clone(), unwired.pod_spec(), app)
    });
    let field = pod.config_field();
    match fitted {
        Ok(fit) => {
            for change in fit.changes {
                report.mistake(
                    &field,
                    "the recipe's address does not match the pod's ports and probes, so the pod may never be ready",
                    format!("run inject, or give the address, so that {change}"),
                );
            }
        }
        Err(mismatch) => {
            let consequence = format!("{}, so the pod may never be ready", mismatch.cause);
            let fix = mismatch.fix.as_deref().unwrap_or("correct the check");
            report.mistake(&field, consequence, fix);
        }
    }
}

/// Finds a StatefulSet whose first pod waits for peers that start only once it is ready.
pub(crate) fn let_the_first_pod_start(pod: &SidecarPod, report: &mut Report) {
    if pod.probes.includes(Probe::Ready)
        && let Some(tree) = pod.config_tree()
        && let Some(check) = peers::check_needing_peers(tree, pod.workload.pod_spec())
        && let Some(fix) = peers::fix_for_deadlock(&pod.workload, pod.catalog)
    {
        report.mistake(
            &Field::of(pod.workload.object).at(&[key::SPEC, key::POD_MANAGEMENT_POLICY]),
            format!("the check {check} passes only once the pod has reached its peers, but the peers can be reached only once they are ready, so the StatefulSet never starts"),
            fix,
        );
    }
}
