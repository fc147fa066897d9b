//! The `drain-on-*` examples, each with its own manifest.

use crate::harness::{Namespace, Pod};
use crate::support::{assert_has, response};

#[track_caller]
fn expect_drain(pod: &Pod, check: &str) {
    pod.wait_until_healthz("draining");
    assert_has(&pod.probeshim(&["status"]), &format!("drainWhen of {check}"));
}

/// The semaphore drains the pod, and does not outlive the app.
#[track_caller]
fn expect_drain_until_restart(pod: &Pod, check: &str) {
    expect_drain(pod, check);
    pod.wait_until_ready(false);
    pod.restart_app();
    pod.wait_until_ready(true);
    assert_eq!((pod.probe("/healthz"), pod.restarts("probeshim")), ("ok".into(), 0));
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_body_drains_until_the_app_restarts() {
    let namespace = Namespace::new("body");
    let pod =
        namespace.deploy(namespace.app().inject(&namespace.file("config/drain-on-body.yaml")));
    pod.send(&response(200, &[], r#"{"state": "RUNNING", "shuttingDown": true}"#));
    expect_drain_until_restart(&pod, "app");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_header_drains_until_the_app_restarts() {
    let namespace = Namespace::new("header");
    let config = namespace.file("config/drain-on-header.yaml");
    let pod = namespace.deploy(namespace.app().inject(&config));
    pod.send(&response(200, &["X-Draining: true"], "ok"));
    expect_drain_until_restart(&pod, "app");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_file_drains_until_it_is_stale_or_the_app_restarts() {
    let namespace = Namespace::new("file");
    let pod = namespace.deploy(namespace.example("drain-on-file"));
    pod.sh("touch /run/app/drain");
    expect_drain(&pod, "semaphore");
    pod.sh("touch -d 2020-01-01 /run/app/drain");
    pod.wait_until_healthz("ok");

    pod.sh("touch /run/app/drain");
    expect_drain_until_restart(&pod, "semaphore");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_removed_file_drains_until_the_app_restarts() {
    let namespace = Namespace::new("file-removed");
    let pod = namespace.deploy(namespace.example("drain-on-file-removed"));
    pod.sh("rm /run/app/in-service");
    expect_drain_until_restart(&pod, "semaphore");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn an_annotation_drains_until_it_is_removed() {
    let namespace = Namespace::new("annotation");
    let pod = namespace.deploy(namespace.example("drain-on-annotation"));
    pod.annotate("example.com/drain=true");
    expect_drain(&pod, "annotation");
    pod.wait_until_ready(false);
    pod.annotate("example.com/drain-");
    pod.wait_until_ready(true);
    pod.assert_no_restarts();
}
