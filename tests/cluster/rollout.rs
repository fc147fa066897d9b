//! One rolling update under steady load, for each way that work reaches a pod.

use crate::harness::cases::{Case, Guard};
use crate::harness::ingress::{Program, Protocol};
use crate::harness::rollout::{Rollout, roll};

#[track_caller]
fn assert_drops_nothing(case: Case) {
    assert_none_dropped(&roll(case, Guard::Probeshim, 1));
}

#[track_caller]
fn assert_none_dropped(rollout: &Rollout) {
    let Rollout { tally, seconds, update_seconds } = rollout;
    println!("{tally:?}; updates took {update_seconds:.1?} s, and pods {seconds:.1?} s to go");
    assert_eq!(tally.dropped, 0);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn no_request_is_dropped_through_a_cluster_ip() {
    assert_drops_nothing(Case::ClusterIp);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn no_request_is_dropped_behind_haproxy() {
    assert_drops_nothing(Case::HaProxy);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn no_request_is_dropped_behind_a_balancer_that_lags() {
    assert_drops_nothing(Case::Lagging(14));
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn no_request_is_dropped_with_a_front_container_and_an_own_hook() {
    assert_drops_nothing(Case::FrontAndOwnHook);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn no_request_is_dropped_on_kept_connections_of_an_app_that_is_notified() {
    assert_drops_nothing(Case::KeepAlive);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn no_job_is_lost_by_a_worker() {
    assert_drops_nothing(Case::Worker);
}

/// Rolls a pod that has only the label behind this proxy, with each protocol side by side.
fn assert_label_drops_nothing_behind(program: Program) {
    std::thread::scope(|scope| {
        for protocol in [Protocol::Http1, Protocol::Http2] {
            let case = Case::Ingress(program, protocol);
            scope.spawn(move || assert_none_dropped(&roll(case, Guard::Label, 1)));
        }
    });
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_label_drops_no_pooled_request_of_nginx() {
    assert_label_drops_nothing_behind(Program::Nginx);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_label_drops_no_pooled_request_of_haproxy() {
    assert_label_drops_nothing_behind(Program::HaProxy);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_label_drops_no_pooled_request_of_traefik() {
    assert_label_drops_nothing_behind(Program::Traefik);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_pods_own_exec_probe_does_not_hold_it_until_the_timeout() {
    let seconds = roll(Case::ExecProbe, Guard::Label, 1).seconds;
    println!("the pods were gone after {seconds:.1?} s");
    assert!(seconds[0] < 24.0);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn celery_is_told_by_its_own_hook_and_loses_no_job_in_three_rollouts() {
    let rollout = roll(Case::Celery, Guard::Probeshim, 3);
    assert_none_dropped(&rollout);
    assert!(rollout.seconds.iter().all(|seconds| *seconds < 100.0), "a drain hit its timeout");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn with_no_drain_requests_and_jobs_are_lost() {
    for case in [Case::Lagging(5), Case::Worker, Case::Ingress(Program::Nginx, Protocol::Http1)] {
        assert_ne!(roll(case, Guard::Sleep(0), 1).tally.dropped, 0, "{case:?}");
    }
}
