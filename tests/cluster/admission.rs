//! The API server admits a wired pod where it admitted the plain one, or wiring has said why not.

use serde_json::{Value, json};

use crate::harness::{Namespace, wait_until};
use crate::support::{Ran, assert_has, assert_lacks, finish, probeshim};

fn object(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec})
}

fn pod(resources: Value) -> Value {
    object("Pod", json!({"containers": [{"name": "app", "image": "none", "resources": resources}]}))
}

/// Runs `inject` on a pod, with these objects beside it in the input.
fn inject(pod: &Value, others: &[&Value]) -> Ran {
    let input: String = others.iter().chain([&pod]).map(|it| format!("---\n{it}\n")).collect();
    finish(probeshim().args(["inject", "http://localhost:8080"]), input.as_bytes())
}

/// Asks the API server whether it would create the last of these objects. It prints the QoS class.
fn try_last(namespace: &Namespace, manifests: &str) -> Ran {
    let last = manifests.rsplit("---\n").next().unwrap();
    namespace
        .try_kubectl(&["create", "--dry-run=server", "-o=jsonpath={.status.qosClass}", "-f-"], last)
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_wired_pod_is_restricted_wherever_its_seccomp_profile_is_named() {
    let namespace = Namespace::new("restricted");
    let level = "pod-security.kubernetes.io/enforce=restricted";
    namespace.kubectl(&["label", "--overwrite", "namespace", &namespace.name, level]);
    let mut plain = pod(json!({}));
    plain["spec"]["containers"][0]["securityContext"] = json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    wait_until("a pod with no profile is refused", || {
        try_last(&namespace, &plain.to_string()).stderr.contains("seccompProfile")
    });
    for owner in ["/spec", "/spec/containers/0"] {
        let mut pod = plain.clone();
        pod.pointer_mut(owner).unwrap()["securityContext"]["seccompProfile"] =
            json!({"type": "RuntimeDefault"});
        let ran = try_last(&namespace, &inject(&pod, &[]).stdout);
        assert_eq!(ran.code, 0, "{owner}: {}", ran.stderr);
    }
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_wired_pod_passes_a_limit_range_with_defaults_and_a_ratio() {
    let namespace = Namespace::new("defaults");
    let limits = json!([
        {"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}, "maxLimitRequestRatio": {"cpu": "4", "memory": "4"}},
        {"type": "Pod", "max": {"memory": "1500Mi"}},
    ]);
    let range = object("LimitRange", json!({"limits": limits}));
    namespace.apply(&range);
    let requests = json!({"requests": {"cpu": "250m", "memory": "256Mi"}});
    wait_until("a sidecar that was sized without the LimitRange is refused", || {
        try_last(&namespace, &inject(&pod(requests.clone()), &[]).stdout).stderr.contains("ratio")
    });
    for (resources, class) in [(json!({}), "Guaranteed"), (requests, "Burstable")] {
        let ran = try_last(&namespace, &inject(&pod(resources), &[&range]).stdout);
        assert_eq!(ran.stdout, class, "{}", ran.stderr);
    }

    let full = pod(json!({"limits": {"cpu": "1", "memory": "1500Mi"}}));
    assert_eq!(try_last(&namespace, &full.to_string()).code, 0);
    assert_has(&try_last(&namespace, &inject(&full, &[]).stdout).stderr, "usage per Pod");
    assert_has(&inject(&full, &[&range]).stderr, "the whole pod breaks its max");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn inject_warns_of_just_the_quota_that_refuses_the_wired_pod() {
    let namespace = Namespace::new("quota");
    let plain = pod(json!({"limits": {"memory": "100Mi"}}));
    let wire_under = |hard: &str| {
        let quota = object("ResourceQuota", json!({"hard": {"limits.memory": hard}}));
        namespace.apply(&quota);
        let in_force = ["get", "resourcequota/a", r"-o=jsonpath={.status.hard.limits\.memory}"];
        wait_until("the quota is in force", || namespace.kubectl(&in_force) == hard);
        inject(&plain, &[&quota])
    };
    let tight = wire_under("131Mi");
    assert_has(&tight.stderr, "to at least 132Mi");
    wait_until("the quota refuses the pod", || {
        try_last(&namespace, &tight.stdout).stderr.contains("exceeded quota")
    });
    let enough = wire_under("132Mi");
    assert_lacks(&enough.stderr, "ResourceQuota");
    wait_until("the quota admits the pod", || try_last(&namespace, &enough.stdout).code == 0);
}
