//! What `inject` and the chart produce, under the `restricted` Pod Security level.

use serde_json::{Value, json};

use crate::harness::{Manifests, Namespace, Pod, holds_for, variable, wait_until};
use crate::support::{assert_has, in_project, output_of};

fn restricted(label: &str) -> Namespace {
    let namespace = Namespace::new(label);
    let level = "pod-security.kubernetes.io/enforce=restricted";
    namespace.kubectl(&["label", "namespace", &namespace.name, level]);
    wait_until("a careless pod is refused", || {
        let careless = ["run", "careless", "--image=none", "--dry-run=server"];
        namespace.try_kubectl(&careless, "").stderr.contains("violates PodSecurity")
    });
    namespace
}

fn jira(namespace: &Namespace, more: &[&str]) -> Manifests {
    let args = [&["--recipe", "jira", "--container", "app"], more].concat();
    namespace.manifests("tests/cluster/fixtures/third-party.yaml").inject_with(&args)
}

/// The app dies at SIGTERM, so its answers after the deletion show that its hook is being held.
#[track_caller]
fn expect_to_drain(pod: &Pod) {
    pod.assert_no_restarts();
    pod.delete();
    pod.wait_until_healthz("draining");
    holds_for(1, "the app serves", || pod.call("GET", 8080, "/status", b"").status == 200);
    wait_until("the pod is gone", || pod.is_gone());
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_third_party_deployment_keeps_its_values_follows_the_body_and_drains() {
    let namespace = restricted("third-party");
    namespace.apply(jira(&namespace, &[]));
    let pod = namespace.app_pod();
    assert_has(&pod.ask_app("GET", "/status", b""), "STARTING");
    let values = pod.sh("echo $CLUSTERED $UMASK $(stat -Lc %a /etc/tracker/settings.ini)");
    assert_eq!(values, "on 0027 440\n");

    assert_eq!((pod.probe("/healthz"), pod.is_ready()), ("failing".into(), false));
    for (state, is_ready) in [("RUNNING", true), ("MAINTENANCE", false), ("RUNNING", true)] {
        pod.say(state);
        pod.wait_until_ready(is_ready);
    }
    expect_to_drain(&pod);
}

/// Splits off the object of this kind, and leaves the others' text as it is.
fn take(manifests: Manifests, kind: &str) -> (Manifests, Value) {
    let is_wanted = |text: &&str| text.lines().any(|line| line == format!("kind: {kind}"));
    let (taken, rest): (Vec<_>, Vec<_>) = manifests.0.split("\n---\n").partition(is_wanted);
    assert_eq!(taken.len(), 1, "{manifests}");
    (Manifests(rest.join("\n---\n")), serde_yaml::from_str(taken[0]).unwrap())
}

/// No cloud takes part: the test asks the pod what the BackendConfig tells Google to ask.
#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn jira_behind_a_gke_ingress_answers_the_check_that_its_backendconfig_names() {
    let namespace = restricted("gke-ingress");
    let (rest, backend) = take(jira(&namespace, &["--balancer", "gke"]), "BackendConfig");
    namespace.apply(rest);

    let service = format!("/api/v1/namespaces/{}/services/tracker", namespace.name);
    let service = namespace.get(&service).unwrap();
    let attached = &service["metadata"]["annotations"]["cloud.google.com/backend-config"];
    assert_has(attached.as_str().unwrap(), &backend["metadata"]["name"].to_string());

    let check = &backend["spec"]["healthCheck"];
    assert_eq!(check["type"], "HTTP");
    let port = check["port"].as_u64().unwrap().try_into().unwrap();
    let pod = namespace.app_pod();
    for (state, want) in [
        ("STARTING", (503, "failing")),
        ("RUNNING", (200, "ok")),
        ("STOPPING", (503, "draining")),
        ("RUNNING", (200, "ok")),
    ] {
        pod.say(state);
        wait_until(&format!("{state} gives {want:?}"), || {
            let reply = pod.call("GET", port, check["requestPath"].as_str().unwrap(), b"");
            (reply.status, reply.body.as_str()) == want
        });
    }
    pod.wait_until_ready(true);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn the_api_server_accepts_the_gke_health_check_policy() {
    let namespace = Namespace::new("gke-gateway");
    let crd = format!("{}/networking.gke.io_healthcheckpolicies.yaml", variable("GKE_CRDS"));
    let name = "crd/healthcheckpolicies.networking.gke.io";
    // One that was there before is not this test's to remove.
    if namespace.try_kubectl(&["get", name], "").code != 0 {
        namespace.apply(std::fs::read_to_string(crd).unwrap());
    }
    wait_until("the CRD is served", || {
        namespace.try_kubectl(&["get", "healthcheckpolicies"], "").code == 0
    });

    let (_, mut policy) =
        take(jira(&namespace, &["--balancer", "gke-gateway"]), "HealthCheckPolicy");
    let create = |policy: &Value| {
        let args = ["create", "--dry-run=server", "--validate=strict", "-f-"];
        namespace.try_kubectl(&args, &policy.to_string())
    };
    assert_has(&create(&policy).output(), "created");

    // This breaks one of the CRD's rules that only a real API server runs.
    policy["spec"]["default"]["timeoutSec"] = json!(300);
    assert_has(&create(&policy).stderr, "cannot exceed checkIntervalSec");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn the_demo_chart_passes_helm_test_follows_the_body_and_drains() {
    let namespace = restricted("chart");
    let helm = |args: &[&str]| output_of(&mut namespace.command("helm", args), "");
    let sidecar = variable("PROBESHIM_IMAGE");
    let (repository, tag) = sidecar.rsplit_once(':').unwrap();
    let images = format!(
        "--set-string=image={},probeshim.image.repository={repository},probeshim.image.tag={tag}",
        variable("STAND_IN_IMAGE")
    );
    let chart = in_project("charts/probeshim-demo");
    helm(&["install", "demo", chart.to_str().unwrap(), &images, "--wait", "--timeout=3m"]);
    let pods = namespace.pods("");
    assert_has(&helm(&["test", "demo", "--logs"]), "RUNNING");

    let [pod, other] = &pods[..] else { panic!("{} pods", pods.len()) };
    for (state, word) in [("STARTING", "failing"), ("STOPPING", "draining"), ("RUNNING", "ok")] {
        pod.sh(&format!(r#"echo '{{"state": "{state}"}}' >/www/status"#));
        pod.wait_until_healthz(word);
        pod.wait_until_ready(word == "ok");
    }
    assert_eq!(other.probe("/healthz"), "ok");
    expect_to_drain(pod);
}
