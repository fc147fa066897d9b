//! The drain's state machine, played through scripted shutdowns on a made-up clock.

use std::time::{Duration, Instant};

use super::cause::Cause;
use super::condition::{BusyCheck, Condition};
use super::machine::{Drain, Step};
use super::settings::Settings;
use super::traffic::{Activity, Calls};
use super::transition::Transition;
use crate::config::{self, Env, Notify, PodFacts, ReadinessProbe};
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
    /// Single requests come at these times.
    requests_at: Vec<u64>,
    /// Whether those come from the kubelet's address.
    are_from_the_node: bool,
    busy_until: u64,
    /// The kubelet's readiness probes come at these times.
    probed_at: Vec<u64>,
    /// The sidecar does not run during this time.
    stalled: std::ops::Range<u64>,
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
        adapts_quiet: true,
        notify: has_notify.then(a_call),
        waits_for_work: has_notify,
        ..Settings::default()
    }
}

fn a_call() -> Notify {
    let text = "{drain: {notify: {tcp: 'localhost:1'}}, checks: {a: {tcp: 'localhost:1'}}}";
    let config = config::load::ConfigText::named("the test".into(), text);
    config.parse(Env::Resolve(&|_| None)).unwrap().drain.notify.unwrap()
}

/// The settings of a pod whose readiness probes have these periods and thresholds.
fn probed_by(probes: &[(u32, u32)]) -> Settings {
    let probe = |&(period_seconds, failure_threshold): &(u32, u32)| ReadinessProbe {
        failure_threshold,
        period_seconds,
    };
    let readiness_probes = Some(probes.iter().map(probe).collect());
    Settings { pod: PodFacts { readiness_probes, ..PodFacts::default() }, ..settings(false) }
}

/// Plays two minutes of `script`, calling the machine as the driver would.
fn play(settings: Settings, script: &Script) -> Seen {
    let start = Instant::now();
    let at = |ms| start + Duration::from_millis(ms);
    let (mut drain, mut seen) = (Drain::new(settings), Seen::default());
    for ms in (0..120_000).step_by(TICK as usize).filter(|ms| !script.stalled.contains(ms)) {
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
            drain.hook_arrived(false, now);
        }
        if script.probed_at.contains(&ms) {
            drain.record_readiness_probe(drain.step() != Step::Serving, now);
        }
        let was_over = drain.step() == Step::Over;
        let last = |until: Option<u64>| until.map(|until| at(until.min(ms)));
        let single = last(script.requests_at.iter().copied().rfind(|time| *time <= ms));
        let from_the_node = single.filter(|_| script.are_from_the_node);
        let from_clients = Calls {
            connection: last(script.connections_until).or(single).map(|time| (time, 80)),
            requests: last(script.requests_until).map(|time| (80, time)).into_iter().collect(),
        };
        if ms == script.stalled.end {
            // After a stall, the look at the timeout may come before the next reading.
            drain.end_if_late(now);
        }
        let activity = Activity { from_clients, from_the_node, ..Activity::default() };
        drain.record_traffic(Ok(activity), Ok(0), now, now);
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
        let unwatched = Settings { quiet: Duration::ZERO, adapts_quiet: false, ..settings(false) };
        assert_eq!(play(unwatched, &script).over, 5_000, "{script:?}");
    }
}

#[test]
fn requests_up_to_four_seconds_apart_hold_a_drain_until_the_last_of_them() {
    for gap in [500, 2_500, 4_000] {
        for first in (TICK..=gap).step_by(TICK as usize) {
            let requests_at = Vec::from_iter((first..15_000).step_by(gap as usize));
            let last = *requests_at.last().unwrap();
            let over = play(settings(false), &Script { requests_at, ..deletion(0) }).over;
            assert!((last + 2_000..=last + 5_000).contains(&over), "every {gap} from {first}");
        }
    }
}

#[test]
fn only_sparse_clients_lengthen_the_default_quiet_and_not_in_a_pod_that_is_replaced_late() {
    let replaced_late = PodFacts { replaced_late: Some(true), ..PodFacts::default() };
    let one_request = Script { requests_at: vec![4_000], ..deletion(0) };
    let first_probe = Script { are_from_the_node: true, ..one_request.clone() };
    let dense = Script { connections_until: Some(4_000), ..deletion(0) };
    for (settings, script, over) in [
        (settings(false), &one_request, 9_000),
        (settings(false), &first_probe, 6_000),
        (settings(false), &dense, 6_000),
        (Settings { adapts_quiet: false, ..settings(false) }, &one_request, 6_000),
        (Settings { pod: replaced_late, ..settings(false) }, &one_request, 6_000),
    ] {
        assert_eq!(play(settings, script).over, over, "{script:?}");
    }
}

#[test]
fn endless_traffic_leaves_half_of_the_timeout_for_the_work_but_cuts_no_sleep_short() {
    let script = Script { connections_until: Some(99_000), busy_until: 20_000, ..deletion(0) };
    assert_eq!(play(settings(true), &script), Seen { notified: vec![12_500], over: 20_000 });
    let mut slept = settings(true);
    slept.pod.least_delay = Some(Duration::from_secs(15));
    assert_eq!(play(slept, &script).notified, [15_000]);
}

#[test]
fn notify_by_hook_with_no_idle_when_leaves_the_whole_timeout_to_the_traffic() {
    let settings = Settings { notify: Some(Notify::Hook), ..settings(false) };
    let script = Script { connections_until: Some(15_000), ..deletion(0) };
    assert_eq!(play(settings, &script), Seen { notified: Vec::new(), over: 17_000 });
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
        let mut native = settings(true);
        native.pod.native_sidecar = true;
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
    drain.record_traffic(Err("not supported".into()), Ok(0), now, now);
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

#[test]
fn requests_on_open_connections_hold_a_drain_unless_waiting_may_lengthen_an_outage() {
    for (replaced_late, is_an_http_port, over) in [
        (Some(false), false, 16_000),
        (Some(true), true, 16_000),
        (None, true, 16_000),
        (Some(true), false, 5_000),
        (None, false, 5_000),
    ] {
        let mut settings = settings(false);
        settings.pod.replaced_late = replaced_late;
        settings.http_ports = [if is_an_http_port { 80 } else { 9187 }].into();
        let script = Script { requests_until: Some(14_000), ..deletion(0) };
        assert_eq!(play(settings, &script).over, over, "{replaced_late:?}, {is_an_http_port}");
    }
}

#[test]
fn a_drain_by_hand_lasts_until_the_kubelet_marks_the_pod_unready() {
    let every = |period: usize, first: u64| Vec::from_iter((first..120_000).step_by(period));
    let two_containers = [every(10_000, 1_000), every(10_000, 2_000)].concat();
    for (probes, probed_at, connections_until, over) in [
        (&[(10, 3)][..], every(10_000, 1_000), None, 21_000),
        (&[(10, 3)], every(10_000, 9_000), None, 29_000),
        (&[(10, 3)], every(10_000, 9_000), Some(30_000), 32_000),
        (&[(10, 3)], every(10_000, 9_000), Some(99_000), 34_000),
        (&[(1, 3)], every(1_000, 500), None, 5_000),
        (&[(10, 3), (10, 3)], two_containers, None, 21_000),
        // The kubelet does not probe a container that has not started.
        (&[(10, 3)], vec![], None, 40_000),
        (&[(2, 3)], vec![], None, 8_000),
    ] {
        let causes = vec![(0, Cause::Command)];
        let script = Script { causes, probed_at, connections_until, ..Script::default() };
        assert_eq!(play(probed_by(probes), &script).over, over, "{probes:?}, {script:?}");
    }
}

#[test]
fn only_a_drain_by_hand_waits_for_the_kubelet() {
    use Cause::{Check, Command, Hook};
    for (causes, over) in [
        (vec![(0, Hook)], 5_000),
        (vec![(0, Command), (1_000, Hook)], 6_000),
        (vec![(0, Check("a".into()))], 5_000),
        (vec![(0, Check("a".into())), (8_000, Command)], 29_000),
    ] {
        let script = Script { causes, probed_at: vec![9_000, 19_000, 29_000], ..Script::default() };
        assert_eq!(play(probed_by(&[(10, 3)]), &script).over, over, "{script:?}");
    }
}

#[test]
fn sigterm_during_another_drain_gives_the_work_a_whole_timeout() {
    for (cause, has_notify) in [(Cause::Command, true), (Cause::Check("a".into()), false)] {
        let causes = vec![(0, cause), (24_700, Cause::Sigterm)];
        let script = Script { causes, busy_until: 99_000, ..Script::default() };
        assert_eq!(play(settings(has_notify), &script).over, 49_700, "{script:?}");
    }
}

#[test]
fn a_stall_past_the_timeout_skips_neither_notify_nor_idle_when() {
    for (busy_until, over) in [(0, 40_000), (41_000, 41_000), (99_000, 42_000)] {
        let script = Script { stalled: 1_000..40_000, busy_until, ..deletion(0) };
        assert_eq!(play(settings(true), &script), Seen { notified: vec![40_000], over });
        let worker = Settings { has_idle_when: true, waits_for_work: true, ..settings(false) };
        assert_eq!(play(worker, &script).over, over);
    }
}

#[test]
fn the_status_says_when_notify_stops_waiting_for_the_traffic() {
    let now = Instant::now();
    let mut drain = Drain::new(Settings { timeout: Duration::from_secs(60), ..settings(true) });
    drain.add_cause(Cause::Command, now);
    assert_eq!(drain.status(now).notify.unwrap(), "not called");
    drain.add_cause(Cause::Sigterm, now + Duration::from_secs(4));
    let notify = drain.status(now).notify.unwrap();
    assert_eq!(notify, "not called yet; due 34s into the drain at the latest");
}

#[test]
fn a_stall_does_not_pass_for_quiet() {
    let now = Instant::now();
    let mut drain = Drain::new(settings(false));
    drain.add_cause(Cause::Hook, now);
    let from_clients = Calls { connection: Some((now, 80)), ..Calls::default() };
    drain.record_traffic(Ok(Activity { from_clients, ..Activity::default() }), Ok(0), now, now);
    assert_eq!(
        drain.end_if_late(now + Duration::from_secs(40)),
        Some(Transition::TimedOut(vec![Condition::Traffic { port: 80 }]))
    );
}

#[test]
fn a_reading_that_skips_a_connection_does_not_end_the_drain() {
    let now = Instant::now();
    let mut drain =
        Drain::new(Settings { delay: Duration::ZERO, ports: vec![80], ..settings(false) });
    drain.add_cause(Cause::Hook, now);
    drain.record_traffic(Ok(Activity::default()), Ok(1), now, now);
    let counts = [0, 1, 0, 0, 1, 0, 0, 0];
    let ends = counts.iter().position(|&n| drain.record_work(Vec::new(), Ok(n), now).is_some());
    assert_eq!(ends, Some(7));
}

#[test]
fn the_notify_step_lasts_until_the_last_containers_own_hook_has_ended() {
    let now = Instant::now();
    let notify = Some(Notify::Hook);
    let mut drain = Drain::new(Settings { delay: Duration::ZERO, notify, ..settings(false) });
    drain.add_cause(Cause::Hook, now);
    drain.hook_arrived(true, now);
    drain.hook_arrived(true, now);
    drain.record_traffic(Ok(Activity::default()), Ok(0), now, now);
    assert_eq!(drain.hook_left(true), None);
    assert_eq!(drain.waiting_for(now), [Condition::NotifyHook]);
    assert_eq!(drain.hook_left(true), Some(Transition::HooksEnded));
    assert_eq!(drain.step(), Step::Work);
    // On a busy node, a third container's hook may be slow to start.
    drain.hook_arrived(true, now);
    assert_eq!(drain.step(), Step::Notify);
}
