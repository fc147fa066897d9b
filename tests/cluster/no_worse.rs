//! A wired pod starts, restarts, stops and rolls back as well as it did before.

use serde_json::{Value, json};

use crate::harness::{Namespace, Pod, holds_for, variable, wait_for, wait_until};
use crate::support::assert_has;

const WITH_LIVENESS: &str = "checks: {app: {http: 'http://localhost:8080/status', ready: [{contains: RUNNING}], live: [{status: 200}]}}";

fn eager(handler: Value) -> Value {
    json!({"httpGet": handler, "periodSeconds": 1})
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_slow_app_keeps_its_time_and_a_rollback_keeps_its_config() {
    let namespace = Namespace::new("slow");
    let probe = json!({"httpGet": {"path": "/slow/2", "port": 8080}, "timeoutSeconds": 10});
    let app = || namespace.app().with_app("readinessProbe", probe.clone());
    // The kubelet would expand both of these, and the rule would then never pass.
    let config = "checks: {app: {http: 'http://localhost:8080/slow/2', ready: [{matches: '^ok$$(KUBERNETES_PORT)?$(KUBERNETES_PORT){0}'}]}}";
    let first = namespace.deploy(app().inject(config));

    namespace.apply(app().inject("checks: {app: {http: 'http://localhost:8080/healthz'}}"));
    wait_until("the first pod is gone", || first.is_gone());
    namespace.kubectl(&["rollout", "undo", "deployment", &namespace.name]);
    namespace.kubectl(&["rollout", "status", "deployment", &namespace.name, "--timeout=3m"]);
    let pod = wait_for("only the newest pod is left", || {
        Some(namespace.pods("app")).filter(|pods| pods.len() == 1)?.pop()
    });
    assert_has(&pod.probeshim(&["check"]), "ok$$(KUBERNETES_PORT)?$(KUBERNETES_PORT)");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_workers_failure_restarts_only_the_worker_and_runs_its_hook() {
    let namespace = Namespace::new("two");
    let worker = json!({
        "name": "worker",
        "image": variable("STAND_IN_IMAGE"),
        "command": ["sh", "-c", "trap exit TERM; touch /shared/alive; httpd -f -p 9090 -h /shared & wait"],
        "ports": [{"containerPort": 9090}],
        "lifecycle": {"preStop": {"exec": {"command": ["touch", "/shared/hook-ran"]}}},
    });
    let app = namespace.app().edit_pod(|pod| {
        pod["volumes"] = json!([{"name": "shared", "emptyDir": {}}]);
        let containers = pod["containers"].as_array_mut().unwrap();
        containers.push(worker);
        containers.iter_mut().for_each(|own| {
            own["volumeMounts"] = json!([{"name": "shared", "mountPath": "/shared"}])
        });
    });
    let config = "checks:
      api: {http: 'http://localhost:8080/status', ready: [], live: []}
      jobs: {http: 'http://localhost:9090/alive', ready: [], live: []}";
    let pod = namespace.deploy(app.inject(config).restarting_soon());

    pod.sh("rm /shared/alive");
    wait_until("the worker is restarted", || pod.restarts("worker") == 1);
    pod.wait_until_ready(true);
    assert_has(&pod.sh("ls /shared"), "hook-ran");
    pod.assert_no_restarts();
}

/// A pod with the most impatient liveness probe, whose app can signal the sidecar.
fn with_reachable_sidecar(namespace: &Namespace) -> Pod<'_> {
    let app =
        namespace.app().with_app("livenessProbe", eager(json!({"path": "/healthz", "port": 8080})));
    namespace.deploy(
        app.edit_pod(|pod| pod["shareProcessNamespace"] = true.into()).inject(WITH_LIVENESS),
    )
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_frozen_sidecar_is_replaced_before_the_app_is_restarted() {
    let namespace = Namespace::new("frozen");
    let pod = with_reachable_sidecar(&namespace);
    let began = std::time::Instant::now();
    pod.sh("kill -STOP $(pidof probeshim)");
    wait_until("the sidecar is replaced", || pod.restarts("probeshim") == 1);
    println!("the frozen sidecar was replaced after {:.0?}", began.elapsed());
    pod.wait_until_ready(true);
    assert_eq!(pod.restarts("app"), 0);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn two_sidecar_crashes_in_a_row_do_not_restart_the_app() {
    let namespace = Namespace::new("crashes");
    let pod = with_reachable_sidecar(&namespace);
    for crashes in 1..=2 {
        pod.sh("kill -KILL $(pidof probeshim)");
        wait_until("the sidecar is back", || {
            pod.restarts("probeshim") == crashes && pod.probe("/selfz") == "ok"
        });
    }
    pod.wait_until_ready(true);
    holds_for(3, "the app is left alone", || pod.restarts("app") == 0);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn an_app_that_restarts_in_place_inherits_no_pass() {
    for (label, key) in [("interval", "interval"), ("fail-after", "failAfter")] {
        let namespace = Namespace::new(label);
        let app = namespace
            .app()
            .with_app("readinessProbe", eager(json!({"path": "/healthz", "port": 8080})));
        let app = app.edit_pod(|pod| {
            pod["volumes"] = json!([{"name": "run", "emptyDir": {}}]);
            let app = &mut pod["containers"][0];
            // One of the app's own leaves no room for the sidecar's.
            if key == "failAfter" {
                app["startupProbe"] = eager(json!({"path": "/healthz", "port": 8080}));
                app["startupProbe"]["failureThreshold"] = 60.into();
            }
            app["volumeMounts"] = json!([{"name": "run", "mountPath": "/run"}]);
            app["command"] = json!([
                "sh",
                "-c",
                "[ -e /run/ran ] && export STATE=STARTING; touch /run/ran; exec test_app"
            ]);
        });
        let config = format!(
            "checks: {{app: {{http: 'http://localhost:8080/status', {key}: 10m, ready: [{{contains: RUNNING}}]}}}}"
        );
        let pod = namespace.deploy(app.inject(&config));
        pod.restart_app();
        holds_for(5, "the pod is unready", || !pod.is_ready());
    }
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_recipe_finds_the_app_where_its_probes_did() {
    let namespace = Namespace::new("recipe");
    let serve = r#"trap exit TERM; mkdir -p /tmp/jira; echo '{"state":"RUNNING"}' >/tmp/jira/status; httpd -f -p 3000 -h /tmp & wait"#;
    let app = namespace
        .app()
        .with_app("command", json!(["sh", "-c", serve]))
        .with_app("ports", json!([]));
    let app = app.with_app("readinessProbe", eager(json!({"path": "/jira/status", "port": 3000})));
    let pod = namespace.deploy(app.inject_with(&["--recipe", "jira"]));
    pod.sh(r#"echo '{"state":"STARTING"}' >/tmp/jira/status"#);
    pod.wait_until_ready(false);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn own_hooks_run_after_the_drain_and_before_sigterm() {
    let namespace = Namespace::new("hooks");
    // It logs each request, and so shows what the hooks did and when.
    let front = "trap 'echo SIGTERM; sleep 3; exit' TERM; httpd -f -vv -p 9090 -h /tmp & wait";
    let image = variable("STAND_IN_IMAGE");
    let app = namespace.app().edit_pod(|pod| {
        // Neither hook has a shell between it and its work.
        pod["containers"][0]["lifecycle"] =
            json!({"preStop": {"exec": {"command": ["wget", "http://127.0.0.1:9090/by-exec"]}}});
        pod["containers"].as_array_mut().unwrap().push(json!({
            "name": "front",
            "image": image,
            "command": ["sh", "-c", front],
            "lifecycle": {"preStop": {"httpGet": {"path": "/by-get", "port": 9090}}},
        }));
    });
    let pod = namespace.deploy(
        app.inject("drain: {delay: 8s}\nchecks: {app: {http: 'http://localhost:8080/status'}}"),
    );
    let log = namespace.kubectl_meanwhile(&[
        "logs",
        "--follow",
        "--timestamps",
        &pod.name,
        "-c",
        "front",
    ]);
    let deleted = std::time::SystemTime::now();
    pod.delete();
    let log = log.join().unwrap().stdout;
    let after = |part: &str| {
        let line = log.lines().find(|line| line.contains(part)).expect(&log);
        humantime::parse_rfc3339(line.split(' ').next().unwrap())
            .unwrap()
            .duration_since(deleted)
            .unwrap()
    };
    assert!(after("/by-exec").as_secs() >= 8 && after("/by-get").as_secs() >= 8, "{log}");
    assert!(after("SIGTERM") >= after("/by-get"), "{log}");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_pod_keeps_its_qos_class_and_passes_the_limit_range_that_it_passed() {
    let namespace = Namespace::new("qos");
    let create = |pod: &Value, is_wired: bool| {
        let pod = crate::harness::Manifests(
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": pod})
                .to_string(),
        );
        let pod = if is_wired { pod.inject(WITH_LIVENESS) } else { pod };
        let ran = namespace.try_kubectl(
            &["create", "--dry-run=server", "-o=jsonpath={.status.qosClass}", "-f-"],
            &pod.0,
        );
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.stdout
    };
    let pod = |resources: Value| json!({"containers": [{"name": "app", "image": "none", "resources": resources}]});
    let (small, large) =
        (json!({"cpu": "1", "memory": "1Gi"}), json!({"cpu": "1500m", "memory": "1536Mi"}));
    let mut budget = pod(json!({"limits": small}));
    budget["resources"] = json!({"requests": small, "limits": small});
    let expect =
        |pod: Value, class: &str| assert_eq!([create(&pod, false), create(&pod, true)], [class; 2]);
    expect(pod(json!({})), "BestEffort");
    expect(budget, "Guaranteed");
    namespace.apply(json!({
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"name": "ratios"},
        "spec": {"limits": [{"type": "Container", "maxLimitRequestRatio": {"cpu": "1.5", "memory": "1.5"}}]},
    }));
    expect(pod(json!({"limits": small})), "Guaranteed");
    expect(pod(json!({"requests": small, "limits": large})), "Burstable");
}
