//! Points each container's probes at its own checks in the sidecar, and fits their timing to that.

use std::time::Duration;

use super::earlier::Earlier;
use super::input::Input;
use crate::config::load::raise_timeouts;
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;
use crate::wiring::contract::conventions::PROBES_ANNOTATION;
use crate::wiring::contract::placement::Placement;
use crate::wiring::contract::{checks, timing};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::{
    Container, HttpGet, ProbeSpec, ProbeSpecMut, Timing, probe_field,
};
use crate::wiring::record::migration;
use crate::yaml::Node;

/// How long an app that had no startup probe may take to start. Too long only delays the restart
/// of one that hangs.
const STARTUP_WINDOW_SECONDS: u64 = 1800;
/// The period and the failure threshold for an app that had no readiness probe. Its pod was Ready
/// at once, and now waits up to one period after the app can serve.
const QUICK_READINESS: (u64, u64) = (2, 6);
/// The same for a check that may take longer than that period, and would get no pause.
const SLOW_READINESS: (u64, u64) = (5, 3);
/// The kubelet's default period and failure threshold, for an app that had no liveness probe.
const USUAL_LIVENESS: (u64, u64) = (10, 3);

/// The timeouts that checks took over from probes, in the form of `PROBESHIM_TIMEOUTS`.
#[derive(Default)]
pub(crate) struct TakenOver {
    pub all: String,
    /// Those from probes that a chart replaced. No later run can restore such a probe to read its
    /// timeout, so the record keeps these.
    pub from_lost_probes: String,
}

/// Gives each check with no `timeout` the time that the probes it replaces had.
pub(crate) fn take_over_timeouts(
    config: &mut Config,
    placement: &Placement,
    earlier: Option<&Earlier>,
) -> TakenOver {
    let mut all = Vec::new();
    let mut from_lost_probes = Vec::new();
    for check in config.checks.iter().filter(|check| !check.has_own_timeout) {
        let container = placement.container_of(&check.name);
        let kinds = Probe::ALL.into_iter().filter(|kind| decides(check, *kind));
        let replaced = kinds.map(|kind| container.probe(kind)).filter(|probe| !probe.is_empty());
        let longest = replaced.map(|probe| probe.timing().timeout).max();
        let seconds = longest.or_else(|| lost_timeout(earlier?, check, container)).unwrap_or(0);
        if Duration::from_secs(seconds) > check.timeout {
            let entry = format!("{}={seconds}s", check.name);
            if longest.is_none() {
                from_lost_probes.push(entry.clone());
            }
            all.push(entry);
        }
    }
    let taken = TakenOver { all: all.join(","), from_lost_probes: from_lost_probes.join(",") };
    if raise_timeouts(config, &taken.all).is_ok() { taken } else { TakenOver::default() }
}

/// The seconds that earlier wiring gave a check from a probe that the container no longer shows.
fn lost_timeout(earlier: &Earlier, check: &Check, container: Container) -> Option<u64> {
    let seconds = listed_seconds(&earlier.record.settings.timeouts, &check.name)?;
    let is_of_own_probe = migration::lists_every_timeout(&earlier.record)
        && Probe::ALL.into_iter().any(|kind| container.probe(kind).timing().timeout == seconds);
    (!is_of_own_probe).then_some(seconds)
}

/// The seconds that a list such as `app=10s,db=2s` gives to a check.
fn listed_seconds(list: &str, check: &str) -> Option<u64> {
    let mut entries = list.split(',').filter_map(|entry| entry.split_once('='));
    let (_, time) = entries.find(|(name, _)| *name == check)?;
    time.strip_suffix('s')?.parse().ok()
}

/// Whether a check can make this kind of probe fail.
fn decides(check: &Check, kind: Probe) -> bool {
    check.has_list(kind) && !check.optional
}

/// Lists each probe that is to call the sidecar: its container, its kind and its path.
pub(crate) fn redirected<'a>(input: &Input<'a>) -> Vec<(Container<'a>, Probe, String)> {
    let mut all = Vec::new();
    for container in input.pod().containers() {
        for kind in Probe::ALL {
            let path = path(input, container, kind, old_probe(input, container, kind));
            all.extend(path.map(|path| (container, kind, path)));
        }
    }
    all
}

/// One of a container's probes as earlier wiring left it, if it called the sidecar.
fn old_probe<'a>(input: &Input<'a>, container: Container, kind: Probe) -> Option<ProbeSpec<'a>> {
    input.earlier?.wired_probe(container.name(), kind)
}

/// Points the chosen probes that have checks at the sidecar, and adds those that the app lacks.
pub(crate) fn redirect(input: &Input, plan: &mut Plan) {
    let mut moves_readiness = false;
    for container in input.pod().containers() {
        for kind in Probe::ALL {
            let old = old_probe(input, container, kind);
            if let Some(path) = path(input, container, kind, old) {
                let probe = probe_via_sidecar(input, container, kind, &path, old, plan);
                input.edit_container(container, plan, |mut copy| copy.set_probe(kind, probe));
                moves_readiness |= kind == Probe::Ready;
            } else if old.is_some() {
                plan.warnings.push(why_it_goes_back(input, container, kind));
            }
        }
    }
    if !moves_readiness {
        for check in input.config.checks.iter().filter(|check| check.may_drain()) {
            plan.warnings.push(format!(
                "the drainWhen of the check {} cannot take the pod out of its Services, since no readiness probe calls the sidecar; that needs a ready list, and {PROBES_ANNOTATION} set to readiness or all",
                check.name
            ));
        }
    }
}

/// Tells the user that a probe which called the sidecar no longer does.
fn why_it_goes_back(input: &Input, container: Container, kind: Probe) -> String {
    let (name, own) = (container.name(), container.probe(kind));
    let cause = if !input.probes.includes(kind) {
        format!("the container {name} is wired with --probes {}", input.probes)
    } else if let Some(key) = unknown_key_of_adopted(input, own) {
        format!("probeshim does not know the key {key} in a probe of the container {name}")
    } else {
        format!("no check of the container {name} has a {} list", kind.name())
    };
    let fate = if own.node().is_null() { "removed" } else { "the app's own again" };
    format!("{cause}, so the {} is {fate}", probe_field(kind))
}

/// The key that keeps adopted checks from replacing a probe. An earlier release may have adopted it.
fn unknown_key_of_adopted<'a>(input: &Input, probe: ProbeSpec<'a>) -> Option<&'a str> {
    probe.unknown_key().filter(|_| input.chosen.is_adopted)
}

/// The sidecar's path that one of a container's probes is to call. `None` if the probe stays as it
/// is. `old` is the probe as earlier wiring left it.
fn path(
    input: &Input,
    container: Container,
    kind: Probe,
    old: Option<ProbeSpec>,
) -> Option<String> {
    if !input.probes.includes(kind)
        || unknown_key_of_adopted(input, container.probe(kind)).is_some()
    {
        return None;
    }
    // A call of /startupz is how the sidecar learns that a remembered pass is from before a restart.
    let needs_probe = |check: &Check| {
        decides(check, kind) || (kind == Probe::Startup && checks::keeps_a_pass(check))
    };
    let all = input.config.checks.iter().filter(|check| needs_probe(check));
    let (own, others): (Vec<_>, Vec<_>) =
        all.partition(|check| input.placement.container_of(&check.name).is(container));
    // The app's own probe gives way only to a check that decides in its place.
    let has_no_probe = container.probe(kind).is_empty();
    if !own.iter().any(|check| has_no_probe || decides(check, kind)) {
        return None;
    }
    let names: Vec<_> = own.iter().map(|check| check.name.as_str()).collect();
    // With one container, a path that names one check is the user's choice, and not wiring's.
    if input.pod().containers().len() == 1
        && let Some(old_path) = old.and_then(|old| old.http_get()?.written_path())
        && let Some(Route::Probe(old_kind, Some(name))) = Route::built_in(old_path)
        && old_kind == kind
        && names.contains(&name)
    {
        return Some(old_path.into());
    }
    if others.is_empty() {
        Some(kind.path().into())
    } else {
        Some(format!("{}/{}", kind.path(), names.join(",")))
    }
}

/// Builds the probe that calls `path`. It has the timing of the app's own, lengthened where needed.
fn probe_via_sidecar(
    input: &Input,
    container: Container,
    kind: Probe,
    path: &str,
    old: Option<ProbeSpec>,
    plan: &mut Plan,
) -> Node {
    let mut node = HttpGet::build(path, input.port());
    let mut probe = ProbeSpecMut::new(&mut node);
    let apps_own = container.probe(kind);
    if apps_own.is_empty() {
        time_added_probe(input, container, kind, old, &mut probe);
    } else {
        probe.copy_timing_from(apps_own);
    }

    let timing = probe.view().timing();
    // Even a check with a short `timeout` of its own takes longer in a throttled sidecar.
    let throttled =
        input.throttling.map_or(0, |it| timing::seconds_to_wait_for(it.least_timeout()));
    let timeout = needed_timeout(input, container, kind).max(throttled);
    if timing.timeout < timeout {
        probe.set_timeout(timeout);
    }
    if kind == Probe::Ready {
        let is_quick = apps_own.is_empty() && (timing.period, timing.failures) == QUICK_READINESS;
        if is_quick && timeout > timing.period.max(throttled) {
            set_period_and_threshold(&mut probe, SLOW_READINESS);
        }
        return node;
    }
    let widened = timing::widened(&timing);
    if widened.period != timing.period {
        probe.set_period(widened.period);
    }
    if widened.failures != timing.failures {
        probe.set_failure_threshold(widened.failures);
        if !apps_own.is_empty() {
            plan.warnings.push(describe_widening(container, kind, &timing, &widened));
        }
    }
    node
}

/// Tells the user how much longer one of the app's own probes now takes to restart it.
fn describe_widening(container: Container, kind: Probe, own: &Timing, widened: &Timing) -> String {
    let window = |it: &Timing| format!("{}s ({} × {}s)", it.window(), it.failures, it.period);
    format!(
        "to outlast a restart of the sidecar, the {} of the container {} has its window changed from {} to {}",
        probe_field(kind),
        container.name(),
        window(own),
        window(widened)
    )
}

/// Sets the timing of a probe that the app lacked. If earlier wiring added one, which is `old`, the
/// user may have tuned that.
fn time_added_probe(
    input: &Input,
    container: Container,
    kind: Probe,
    old: Option<ProbeSpec>,
    probe: &mut ProbeSpecMut,
) {
    let Some((earlier, old)) = input.earlier.zip(old) else {
        return set_period_and_threshold(probe, default_timing(container, kind));
    };
    probe.copy_timing_from(old);
    if earlier.is_by_inject() {
        // Wiring chose the timeout for the old config's checks.
        probe.remove_timeout();
    }
    if migration::has_outdated_timing(&earlier.record, kind, &old.timing()) {
        set_period_and_threshold(probe, default_timing(container, kind));
    }
}

/// The period and the failure threshold for a probe that the app lacked.
fn default_timing(container: Container, kind: Probe) -> (u64, u64) {
    match kind {
        Probe::Ready => QUICK_READINESS,
        Probe::Live => USUAL_LIVENESS,
        Probe::Startup => {
            // The app had until its liveness probe gave up, and keeps at least that long.
            let liveness = container.probe(Probe::Live).timing();
            let had = liveness.delay.saturating_add(liveness.window());
            // The pod cannot be ready until this probe has passed, so its period is one second.
            (1, STARTUP_WINDOW_SECONDS.max(had))
        }
    }
}

fn set_period_and_threshold(probe: &mut ProbeSpecMut, (period, failures): (u64, u64)) {
    probe.set_period(period);
    probe.set_failure_threshold(failures);
}

/// The seconds that a container's probe must wait for the sidecar's answer. Readiness also waits
/// for every check with `drainWhen`, whichever container that belongs to.
fn needed_timeout(input: &Input, container: Container, kind: Probe) -> u64 {
    let is_awaited = |check: &&Check| {
        input.placement.container_of(&check.name).is(container)
            || (kind == Probe::Ready && check.rules.has_drain_when())
    };
    timing::timeout_seconds(checks::checks_in(input.config, kind).filter(is_awaited))
}
