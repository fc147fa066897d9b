//! Points each container's probes at its own checks.

use std::time::Duration;

use super::Input;
use super::earlier::Earlier;
use crate::config::load::{TIMEOUTS, raise_timeouts};
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;
use crate::wiring::contract::conventions::{HANDLERS, probe_field};
use crate::wiring::contract::placement::Placement;
use crate::wiring::contract::{checks, timing};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::Timing;
use crate::yaml::{Node, node};

/// For an app that had no startup probe. Too long only delays the restart of one that hangs.
const STARTUP_WINDOW_SECONDS: u64 = 1800;
/// The period and the failure threshold for an app that had no readiness probe. Its pod was Ready
/// at once, and now waits up to one period after the app can serve.
const QUICK_READINESS: (u64, u64) = (2, 6);
/// The same for a check that may take longer than that period, and would get no pause.
const SLOW_READINESS: (u64, u64) = (5, 3);

/// Gives each check with no `timeout` the time that the probes it replaces had. Returns the value
/// of the variable that tells the sidecar the same.
pub fn pass_on_timeouts(
    config: &mut Config,
    placement: &Placement,
    earlier: Option<&Earlier>,
) -> String {
    let old = earlier.and_then(|earlier| earlier.variable(TIMEOUTS)).unwrap_or_default();
    let entry = |check: &Check| {
        let container = placement.home(&check.name);
        let replaced = Probe::ALL.into_iter().filter(|probe| feeds(check, *probe));
        let own =
            replaced.map(|probe| container.at(&[probe_field(probe)])).filter(|own| !own.is_empty());
        // Probes that a chart replaced are on no record, and only the old value knows their time.
        let kept = || {
            old.split(',').find_map(|entry| {
                entry.strip_prefix(&check.name)?.strip_prefix('=')?.strip_suffix('s')?.parse().ok()
            })
        };
        let seconds = own.map(|own| Timing::of(own).timeout).max().or_else(kept)?;
        let is_longer = !check.has_own_timeout && Duration::from_secs(seconds) > check.timeout;
        is_longer.then(|| format!("{}={seconds}s", check.name))
    };
    let entries = config.checks.iter().filter_map(|check| entry(check));
    let timeouts = entries.collect::<Vec<_>>().join(",");
    raise_timeouts(config, &timeouts).map_or_else(|_| String::new(), |()| timeouts)
}

fn feeds(check: &Check, probe: Probe) -> bool {
    check.has_list(probe) && !check.optional
}

pub fn redirect(input: &Input, plan: &mut Plan) {
    for container in input.workload.containers() {
        for probe in Probe::ALL {
            let (field, old) = (probe_field(probe), old_probe(input, container, probe));
            match path(input, container, probe, old) {
                Some(path) => {
                    let redirected = via_sidecar(input, container, probe, &path, old);
                    input.edit(container, plan, |copy| copy.set(field, redirected));
                }
                None if old.is_some() => plan.warnings.push(format!(
                    "no check of the container {} has a {} list, so the {field} is {}",
                    name_of(container),
                    probe.name(),
                    if container.at(&[field]).is_null() {
                        "removed"
                    } else {
                        "the app's own again"
                    }
                )),
                None => {}
            }
        }
    }
}

/// The probe as earlier wiring left it, if it went to the sidecar.
fn old_probe<'a>(input: &Input<'a>, container: &Node, probe: Probe) -> Option<&'a Node> {
    let earlier = input.earlier?;
    let container = named(earlier.workload.pod().at(&["containers"]), name_of(container))?;
    container.get(probe_field(probe)).filter(|old| earlier.is_called_by(old, container))
}

/// `None` if the probe stays as it is.
fn path(input: &Input, container: &Node, probe: Probe, old: Option<&Node>) -> Option<String> {
    // A call of /startupz is how the sidecar learns that a pass is from before a restart.
    let must_hear = |check: &Check| probe == Probe::Startup && checks::keeps_a_pass(check);
    let all = input.config.checks.iter().filter(|check| feeds(check, probe) || must_hear(check));
    let (own, others): (Vec<_>, Vec<_>) =
        all.partition(|check| std::ptr::eq(input.placement.home(&check.name), container));
    let is_free = container.at(&[probe_field(probe)]).is_empty();
    let is_wanted = own.iter().any(|check| is_free || feeds(check, probe));
    if !is_wanted {
        return None;
    }
    let names: Vec<_> = own.iter().map(|check| check.name.as_str()).collect();
    // Someone may have narrowed it to one check. In a pod of several containers, wiring may have.
    let is_narrowed = |path: &&str| matches!(Route::built_in(path), Some(Route::Probe(kind, Some(name))) if kind == probe && names.contains(&name));
    let narrowed = old.and_then(|old| old.at(&["httpGet"]).text("path")).filter(is_narrowed);
    Some(match narrowed {
        Some(path) if input.workload.containers().len() == 1 => path.into(),
        _ if others.is_empty() => probe.path().into(),
        _ => format!("{}/{}", probe.path(), names.join(",")),
    })
}

fn via_sidecar(
    input: &Input,
    container: &Node,
    probe: Probe,
    path: &str,
    old: Option<&Node>,
) -> Node {
    let own = container.at(&[probe_field(probe)]);
    let mut redirected = node!({"httpGet": {"path": path, "port": (input.port())}});
    let record = input.earlier.and_then(|earlier| earlier.record.as_ref());
    // The user may have tuned a probe that the app lacked. Wiring chose its timeout, and all of 0.1's.
    let mut timing = match old.filter(|_| !input.earlier.is_some_and(Earlier::is_from_0_1)) {
        _ if !own.is_empty() => own.clone(),
        Some(old) => old.clone(),
        None => new_timing(container, probe),
    };
    if own.is_empty() && record.is_some() {
        timing.remove("timeoutSeconds");
    }
    for (key, value) in timing.entries().filter(|(key, _)| !HANDLERS.contains(key)) {
        redirected.entry(&[key]).clone_from(value);
    }
    let timing = Timing::of(&redirected);
    let is_awaited = |check: &&Check| {
        std::ptr::eq(input.placement.home(&check.name), container)
            || (probe == Probe::Ready && check.rules.has_drain_when())
    };
    let timeout =
        timing::timeout_seconds(checks::checks_in(input.config, probe).filter(is_awaited));
    if timing.timeout < timeout {
        redirected.set("timeoutSeconds", timeout);
    }
    let has_default_timing = own.is_empty() && (timing.period, timing.failures) == QUICK_READINESS;
    if probe == Probe::Ready && has_default_timing && timeout > timing.period {
        redirected.set("periodSeconds", SLOW_READINESS.0);
        redirected.set("failureThreshold", SLOW_READINESS.1);
    }
    if probe != Probe::Ready && !timing::rides_out_an_outage(&timing) {
        let (period, failures) = timing::widened(&timing);
        if period != timing.period {
            redirected.set("periodSeconds", period);
        }
        redirected.set("failureThreshold", failures);
    }
    redirected
}

fn new_timing(container: &Node, probe: Probe) -> Node {
    let (period, failures) = match probe {
        Probe::Ready => QUICK_READINESS,
        Probe::Live => (10, 3),
        Probe::Startup => {
            let liveness = Timing::of(container.at(&[probe_field(Probe::Live)]));
            let window =
                STARTUP_WINDOW_SECONDS.max(liveness.delay.saturating_add(liveness.window()));
            // The pod cannot be ready until this has passed, so each second of its period is lost.
            (1, window)
        }
    };
    node!({"periodSeconds": period, "failureThreshold": failures})
}
