//! Rules for whether the config's checks fit the containers whose probes they feed.

use super::calls::Call;
use super::{Report, SidecarPod};
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;
use crate::support::text::duration;
use crate::wiring::contract::conventions::{WIRED_LABEL, probe_field};
use crate::wiring::contract::placement::{Placement, restarts};
use crate::wiring::contract::{checks, timing};
use crate::wiring::contract::{peers, recipe};
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Timing, Workload};
use crate::wiring::plan;

/// The names in a call's path, or `None` if it asks for every check.
fn names<'c>(pod: &SidecarPod, call: &'c Call) -> Option<Vec<&'c str>> {
    match pod.route(&call.path) {
        Ok(Some(Route::Probe(_, Some(names)))) => Some(names.split(',').collect()),
        _ => None,
    }
}

/// The checks that have a say in a probe.
fn asked<'c>(pod: &SidecarPod, config: &'c Config, probe: Probe, call: &Call) -> Vec<&'c Check> {
    let names = names(pod, call);
    let is_asked = |check: &&Check| {
        names.as_ref().is_none_or(|names| names.contains(&check.name.as_str()))
            || (probe == Probe::Ready && check.may_drain())
    };
    checks::checks_in(config, probe).filter(is_asked).collect()
}

pub fn probes_outlast_them(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    for (probe, call) in pod.http_probes() {
        let timeout = Timing::of(call.field.node).timeout;
        let mut checks = asked(pod, config, probe, call);
        checks
            .retain(|check| checks::waited_for(config, probe).any(|own| std::ptr::eq(own, *check)));
        if let Some(slowest) = checks.into_iter().max_by_key(|check| check.timeout)
            && slowest.timeout.as_secs() >= timeout
        {
            report.mistake(
                &call.field.at(&["timeoutSeconds"]),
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

pub fn have_their_probes_time(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    for (probe, call) in pod.http_probes() {
        let (timeout, checks) =
            (Timing::of(call.field.node).timeout, asked(pod, config, probe, call));
        // A timeout beyond what the slowest check needs was chosen for the app's sake.
        let is_for_the_app = timeout > timing::timeout_seconds(checks.iter().copied());
        for check in checks.iter().filter(|check| is_for_the_app && !check.has_own_timeout) {
            let effect = if probe == Probe::Ready { "is never ready" } else { "is restarted" };
            report.mistake(
                &call.field.at(&["timeoutSeconds"]),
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

pub fn restart_their_own_container(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config().filter(|_| pod.workload.containers().len() > 1) else { return };
    // `inject` and the chart may have been told which container the app is.
    let may_be_told = pod.workload.labels().get(WIRED_LABEL).is_some();
    for (probe, call) in pod.http_probes().filter(|(probe, _)| *probe != Probe::Ready) {
        let place = |app| Placement::new(&pod.workload, config, app);
        let own = call.container.node;
        let placement = place(may_be_told.then_some(own)).or_else(|_| place(Some(own)));
        let is_narrowed = names(pod, call).is_some();
        let fix =
            format!("give each check container:, and run inject; or call {}/NAME", probe.path());
        for check in asked(pod, config, probe, call).into_iter().filter(|check| restarts(check)) {
            let home = match (&check.container, &placement) {
                (Some(named), _) => named,
                // Whoever named the check in this path has said where it belongs.
                (None, _) if is_narrowed => continue,
                (None, Ok(placement)) => name_of(placement.home(&check.name)),
                (None, Err(why)) => {
                    report.note(&call.at("path"), &why.cause, &fix);
                    continue;
                }
            };
            if home != name_of(own) {
                let name = &check.name;
                let consequence = format!(
                    "the check {name} is about the container {home}, whose failure restarts this one"
                );
                report.mistake(&call.at("path"), consequence, &fix);
            }
        }
    }
}

pub fn hear_of_a_restart(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    for (probe, call) in pod.http_probes().filter(|(probe, _)| *probe == Probe::Ready) {
        let startup = call.container.at(&[probe_field(Probe::Startup)]);
        let names = names(pod, call);
        let is_own = |check: &&Check| {
            names.as_ref().is_none_or(|names| names.contains(&check.name.as_str()))
        };
        let kept = asked(pod, config, probe, call)
            .into_iter()
            .filter(is_own)
            .find(|check| checks::keeps_a_pass(check));
        if let Some(check) = kept.filter(|_| startup.node.is_empty()) {
            report.mistake(
                &startup,
                format!("the check {} keeps a pass for its interval or failAfter, so an app that restarts in place is ready before it has started", check.name),
                format!("use httpGet with path {} and port {}, which tells the sidecar of each start", Probe::Startup.path(), pod.port),
            );
        }
    }
}

pub fn call_what_the_pod_serves(pod: &SidecarPod, report: &mut Report) {
    // The probes that the sidecar replaced say the most about the app.
    let Some(tree) = pod.tree() else { return };
    let own = plan::unwired(pod.workload);
    let object = pod.workload.object.holding(&own);
    let workload = Workload { object: &object, ..pod.workload };
    let app =
        pod.app().and_then(|app| named(workload.pod().at(&["containers"]), name_of(app.node)));
    let field = pod.config_field();
    match recipe::fit(&mut tree.clone(), &workload, app) {
        Ok(recipe::Fit { changes, .. }) => {
            for change in changes {
                report.mistake(
                    &field,
                    "a recipe calls another address than the pod shows, so the pod may never be ready",
                    format!("run inject, or give the address, so that {change}"),
                );
            }
        }
        Err(why) => {
            let fix = why.fix.as_deref().unwrap_or("correct the check");
            report.mistake(&field, format!("{}, so the pod may never be ready", why.cause), fix);
        }
    }
}

pub fn let_the_first_pod_start(pod: &SidecarPod, report: &mut Report) {
    if let Some(check) = pod.tree().and_then(|it| peers::check_needing_peers(it, &pod.workload))
        && let Some(fix) = peers::deadlock(&pod.workload, pod.catalog)
    {
        report.mistake(
            &super::Field::of(pod.workload.object).at(&["spec", "podManagementPolicy"]),
            format!("the check {check} is ready only once the pod has met its peers, which it cannot before it is ready, so the first start never ends"),
            fix,
        );
    }
}
