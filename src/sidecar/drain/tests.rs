//! The drain's state machine, played through scripted shutdowns on a made-up clock.

use std::time::{Duration, Instant};

use super::cause::Cause;
use super::condition::{BusyCheck, Condition};
use super::machine::{Drain, Step};
use super::settings::Settings;
use super::traffic::Activity;
use super::transition::Transition;
use crate::rules::verdict::Reason;

/// The script advances by this many milliseconds at a time.
const TICK: u64 = 100;

/// What happens to a pod, with times in milliseconds. `None` is never.
#[derive(Clone, Debug, Default)]
struct Script {
    causes: Vec<(u64, Cause)>,
    app_hook: Option<u64>,
    has_balancer: bool,
    /// A second balancer goes on checking at this interval.
    checked_every: Option<u64>,
    connections_until: Option<u64>,
    requests_until: Option<u64>,
    busy_until: u64,
}

/// What the drain did, with times in milliseconds.
#[derive(Debug, Default, PartialEq)]
struct Seen {
    notified: Vec<u64>,
    /// When the drain last became over.
    over: u64,
}

fn settings(has_notify: bool) -> Settings {
    let seconds = Duration::from_secs;
    Settings {
        delay: seconds(5),
        refusals: 3,
        quiet: seconds(2),
        timeout: seconds(25),
        has_notify,
        ..Settings::default()
    }
}

/// Plays two minutes of `script`, calling the machine as the driver would.
fn play(settings: Settings, script: &Script) -> Seen {
    let start = Instant::now();
    let at = |ms| start + Duration::from_millis(ms);
    let (mut drain, mut seen) = (Drain::new(settings), Seen::default());
    for ms in (0..120_000).step_by(TICK as usize) {
        let now = at(ms);
        if script.has_balancer && ms <= 200 {
            drain.record_balancer_check([10, 0, 0, 1].into(), false, now);
        }
        if script.checked_every.is_some_and(|interval| ms % interval == 0) {
            drain.record_balancer_check([10, 0, 0, 2].into(), true, now);
        }
        for (_, cause) in script.causes.iter().filter(|(time, _)| *time == ms) {
            drain.add_cause(cause.clone(), now);
        }
        if script.app_hook == Some(ms) {
            drain.hook_arrived(now);
        }
        let was_over = drain.step() == Step::Over;
        let last = |until: Option<u64>| until.map(|until| (at(until.min(ms)), 80));
        let (connection, request) = (last(script.connections_until), last(script.requests_until));
        drain.record_traffic(Ok(Activity { connection, request, overflow: None }), Ok(0), now);
        seen.notified.extend(drain.record_notify(Ok(())).map(|_| ms));
        let reason = Reason::new("rule", String::new());
        let busy = (ms < script.busy_until).then(|| BusyCheck { name: "app".into(), reason });
        drain.record_work(Vec::from_iter(busy), Ok(0), now);
        drain.end_if_late(now);
        if !was_over && drain.step() == Step::Over {
            seen.over = ms;
        }
    }
    seen
}

/// A script in which both preStop hooks come at this time.
fn deletion(at: u64) -> Script {
    Script { causes: vec![(at, Cause::Hook)], app_hook: Some(at), ..Script::default() }
}

#[test]
fn traffic_holds_a_drain_until_it_has_been_quiet() {
    for (connections_until, requests_until, has_balancer, over) in [
        (None, None, true, 5_000),
        (Some(14_000), None, false, 16_000),
        (None, Some(14_000), true, 16_000),
        (None, Some(14_000), false, 5_000),
        (Some(99_000), None, false, 25_000),
    ] {
        let script = Script { connections_until, requests_until, has_balancer, ..deletion(0) };
        assert_eq!(play(settings(false), &script).over, over, "{script:?}");
        let unwatched = Settings { quiet: Duration::ZERO, ..settings(false) };
        assert_eq!(play(unwatched, &script).over, 5_000, "{script:?}");
    }
}

#[test]
fn endless_traffic_leaves_half_of_the_timeout_for_the_work_but_cuts_no_sleep_short() {
    let script = Script { connections_until: Some(99_000), busy_until: 20_000, ..deletion(0) };
    assert_eq!(play(settings(true), &script), Seen { notified: vec![12_500], over: 20_000 });
    let slept = Settings { least_delay: Duration::from_secs(15), ..settings(true) };
    assert_eq!(play(slept, &script).notified, [15_000]);
}

#[test]
fn notify_at_half_of_the_timeout_cuts_neither_the_delay_nor_a_balancer_short() {
    let long_delay = Settings { delay: Duration::from_secs(20), ..settings(true) };
    assert_eq!(play(long_delay, &deletion(0)), Seen { notified: vec![12_500], over: 20_000 });
    // It is refused at 18, 24 and 30 seconds.
    let script = Script { checked_every: Some(6_000), ..deletion(13_000) };
    assert_eq!(play(settings(true), &script), Seen { notified: vec![25_500], over: 30_000 });
}

#[test]
fn each_termination_has_one_wait_and_one_call_of_notify() {
    use Cause::{Check, Command, Hook, Sigterm};
    for (causes, app_hook, notified, over) in [
        (vec![(0, Command)], Some(0), vec![], 5_000),
        (vec![(0, Hook)], None, vec![], 5_000),
        (vec![(0, Sigterm)], None, vec![5_000], 5_000),
        (vec![(0, Hook), (3_000, Hook), (4_000, Sigterm)], Some(0), vec![5_000], 5_000),
        (vec![(0, Sigterm), (3_000, Hook)], None, vec![5_000], 5_000),
        (vec![(0, Command), (3_000, Hook)], Some(3_000), vec![8_000], 8_000),
        (vec![(0, Check("a".into())), (60_000, Hook)], Some(59_900), vec![65_000], 65_000),
        (vec![(0, Command), (60_000, Sigterm)], None, vec![60_000], 60_000),
        (vec![(0, Hook)], Some(6_000), vec![6_000], 6_000),
        (vec![(0, Hook), (60_000, Sigterm)], Some(30_000), vec![], 5_000),
    ] {
        let script = Script { causes, app_hook, ..Script::default() };
        assert_eq!(play(settings(true), &script), Seen { notified, over }, "{script:?}");
    }
}

#[test]
fn a_native_sidecars_sigterm_notifies_only_along_with_the_apps_hook() {
    for (app_hook, notified) in [(None, vec![]), (Some(0), vec![5_000])] {
        let script = Script { causes: vec![(0, Cause::Sigterm)], app_hook, ..Script::default() };
        let native = Settings { native_sidecar: true, ..settings(true) };
        assert_eq!(play(native, &script), Seen { notified, over: 5_000 }, "{script:?}");
    }
}

#[test]
fn a_deletion_is_never_cut_short_and_never_outlasts_its_timeout() {
    let mut rng = fastrand::Rng::with_seed(14);
    for _ in 0..200 {
        let mut time = || rng.u64(..500) * TICK;
        let deleted = time();
        let script = Script {
            causes: vec![
                (time(), Cause::Command),
                (deleted, Cause::Hook),
                (deleted + time(), Cause::Hook),
            ],
            connections_until: Some(time()),
            busy_until: time(),
            ..deletion(deleted)
        };
        let quiet = script.connections_until.unwrap() + 2_000;
        let notified = quiet.clamp(deleted + 5_000, deleted + 12_500);
        let over = script.busy_until.clamp(notified, deleted + 25_000);
        assert_eq!(
            play(settings(true), &script),
            Seen { notified: vec![notified], over },
            "{script:?}"
        );
    }
}

#[test]
fn what_the_kernel_does_not_tell_is_reported_and_only_uncounted_connections_hold_the_drain() {
    let now = Instant::now();
    let mut drain =
        Drain::new(Settings { delay: Duration::ZERO, ports: vec![80], ..settings(false) });
    drain.add_cause(Cause::Sigterm, now);
    drain.record_traffic(Err("not supported".into()), Ok(0), now);
    assert_eq!(drain.step(), Step::Work);
    assert!(drain.status(now).to_string().contains("traffic cannot be watched: not supported"));
    assert_eq!(drain.record_work(Vec::new(), Err("denied".into()), now), None);
    assert_eq!(
        drain.end_if_late(now + Duration::from_secs(25)),
        Some(Transition::TimedOut(vec![Condition::UncountedConnections {
            ports: vec![80],
            why: "denied".into()
        }]))
    );
}
