//! What a label with no config does to a pod on a real kubelet.

use serde_json::{Value, json};

use crate::harness::{Manifests, Namespace, Pod, variable, wait_until};
use crate::support::assert_has;

/// A Redis with a liveness probe that translates. A shell runs it, since process 1 cannot be frozen
/// from inside its container. The shell ignores SIGTERM, as a hung app does.
fn redis(name: &str, labels: Value) -> Manifests {
    // The children of a shell would outlive the timeout, and the runtime would wait for them.
    let ping = ["redis-cli", "ping"];
    let app = json!({
        "name": "app",
        "image": variable("STAND_IN_IMAGE"),
        "command": ["sh", "-c", "redis-server --dir /tmp --pidfile /tmp/pid & wait"],
        "ports": [{"containerPort": 6379}],
        "resources": {"requests": {"cpu": "100m"}},
        "readinessProbe": {"tcpSocket": {"port": 6379}, "periodSeconds": 1},
        "livenessProbe": {"exec": {"command": ping}, "initialDelaySeconds": 5, "periodSeconds": 3, "timeoutSeconds": 3},
    });
    let spec = json!({"containers": [app], "terminationGracePeriodSeconds": 3});
    let metadata = json!({"name": name, "labels": labels});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    Manifests(pod.to_string())
}

/// Freezes the pod's Redis, and returns the time on the node's clock, in seconds.
fn freeze(pod: &Pod) -> u64 {
    pod.sh("kill -STOP $(cat /tmp/pid); date +%s").trim().parse().unwrap()
}

/// Waits for the app's restart, and returns the seconds from `frozen` until the kubelet killed it.
fn seconds_to_kill(pod: &Pod, frozen: u64) -> u64 {
    wait_until("the app is restarted", || pod.restarts("app") > 0);
    let killed = pod.container("app")["lastState"]["terminated"]["finishedAt"].take();
    let killed = humantime::parse_rfc3339(killed.as_str().unwrap()).unwrap();
    killed.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs() - frozen
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_hung_app_is_killed_at_most_20_seconds_later_than_with_no_label() {
    let namespace = Namespace::new("label-alone");
    namespace.apply(redis("own", json!({})));
    namespace.apply(redis("labelled", json!({"probeshim/inject": "true"})).inject_with(&[]));
    let pods = ["own", "labelled"].map(|name| namespace.pod(name));
    pods.iter().for_each(|pod| pod.wait_until_ready(true));
    assert_has(&pods[1].probeshim(&["status"]), "app-live");

    let frozen = pods.each_ref().map(freeze);
    let [own, labelled] = [0, 1].map(|index| seconds_to_kill(&pods[index], frozen[index]));
    println!("killed after {own}s with no sidecar, and {labelled}s with the label");
    // The probe's grace period is 10 s longer, and the kubelet adds 2 s if the hook uses it up.
    // The probes of two pods are up to 3 s out of step, and the rest is for a slow machine.
    // A liveness probe through the sidecar would add half a minute.
    assert!(labelled <= own + 20, "{labelled}s with the label, and {own}s without");
    assert_eq!(pods[1].restarts("probeshim"), 0);
}
