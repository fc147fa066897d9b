//! An app that says UP while it has stopped working, and the evidence of why it was restarted.

use serde_json::{Value, json};

use crate::harness::{Namespace, Pod, holds_for, variable, wait_until};
use crate::support::{Ran, assert_has, assert_lacks, finish, output_of};

const LIVENESS_PASSES: &str = r#"probes_total{probe="live",code="200"}"#;

fn evidence(namespace: &Namespace, pod: &Pod) -> Ran {
    finish(&mut namespace.plugin(&["evidence", &pod.name]), b"")
}

/// Waits until the kubelet has made more liveness probes than a restart needs, and all have passed.
#[track_caller]
fn assert_left_alone(pod: &Pod) {
    let before = pod.metric(LIVENESS_PASSES);
    wait_until("eight liveness probes have passed", || pod.metric(LIVENESS_PASSES) >= before + 8);
    pod.assert_no_restarts();
}

/// Returns what a thread dump says about the thread of this name.
fn thread<'a>(dump: &'a str, name: &str) -> &'a str {
    let found = dump.split("\n\n").find(|part| part.starts_with(&format!("\"{name}\"")));
    found.unwrap_or_else(|| panic!("no thread {name} in:\n{dump}"))
}

#[test]
#[ignore = "needs a cluster"]
fn a_deadlocked_spring_boot_app_is_restarted_once_work_waits_and_leaves_its_thread_dump() {
    let namespace = Namespace::new("deadlock");
    // A JVM on a busy node may be slow to give its first answer.
    let config = namespace
        .file("config/stuck-consumer.yaml")
        .replace("failAfter: 5m", "failAfter: 3s\n    timeout: 5s");
    let app = (namespace.app())
        .with_app("image", variable("SPRING_BOOT_IMAGE").into())
        .with_app(
            "command",
            json!(["/java/bin/java", "-XX:TieredStopAtLevel=1", "-Xmx128m", "-jar", "/app.jar"]),
        )
        .with_app("resources", json!({"requests": {"cpu": "300m"}}));
    let pod = namespace.deploy(app.inject(&config).edit_pod(|pod| {
        pod["containers"][0]["livenessProbe"]["periodSeconds"] = 1.into();
        pod["containers"][0]["livenessProbe"]["failureThreshold"] = 3.into();
    }));
    let plugin = |args: &[&str]| output_of(&mut namespace.plugin(args), "");
    let status = || pod.ask_app("GET", "/status", b"").parse::<Value>().unwrap();
    pod.ask_app("POST", "/jobs", b"");
    wait_until("the job is done", || status() == json!({"queued": 0, "done": 1}));

    pod.ask_app("POST", "/deadlock", b"");
    assert_left_alone(&pod);

    assert_has(&plugin(&["snooze", &pod.name, "10m"]), "snoozed until");
    pod.ask_app("POST", "/jobs", b"");
    wait_until("the check fails", || pod.probeshim(&["status"]).contains("failing"));
    assert_left_alone(&pod);
    assert_has(&pod.ask_app("GET", "/actuator/health/liveness", b""), "UP");
    assert_eq!(evidence(&namespace, &pod).code, 1);

    plugin(&["resume", &pod.name]);
    wait_until("the app has restarted", || pod.restarts("app") == 1);
    let dump = evidence(&namespace, &pod);
    assert_has(&dump.stderr, "evidence taken at");
    for (name, holder) in [("worker", "auditor"), ("auditor", "worker")] {
        let thread = thread(&dump.stdout, name);
        println!("{thread}");
        assert_has(thread, "BLOCKED");
        assert_has(thread, &format!("owned by \"{holder}\""));
    }
    let history = plugin(&["status", &pod.name]);
    println!("{history}");
    assert_has(&history, "onRestart");
    assert_has(&history, "(unchanged)");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_does_not_drain_and_keeps_its_own_liveness_probe_still_leaves_evidence() {
    let namespace = Namespace::new("evidence");
    let probe = json!({"exec": {"command": ["sh", "-c", "! rm /tmp/stuck"]}, "periodSeconds": 1, "timeoutSeconds": 20, "failureThreshold": 1});
    let app = (namespace.app())
        .edit("Deployment", |it| it["spec"]["strategy"] = json!({"type": "Recreate"}))
        .with_app("livenessProbe", probe);
    let pod = namespace.deploy(app.inject("onRestart: {http: 'http://localhost:8080/status'}"));
    let refused = finish(&mut namespace.plugin(&["snooze", &pod.name, "1m"]), b"");
    assert_eq!(refused.code, 1);
    assert_has(&refused.stderr, "no liveness probe of this pod calls the sidecar");

    pod.say("DEADLOCKED");
    pod.sh("touch /tmp/stuck");
    wait_until("the app has restarted", || pod.restarts("app") == 1);
    assert_eq!(evidence(&namespace, &pod).stdout, r#"{"state":"DEADLOCKED"}"#);

    pod.wait_until_ready(true);
    let log = namespace.kubectl_meanwhile(&["logs", "-f", &pod.name, "-c", "probeshim"]);
    holds_for(1, "the sidecar runs", || pod.restarts("probeshim") == 0);
    pod.delete();
    wait_until("the pod is gone", || pod.is_gone());
    let log = log.join().unwrap().stdout;
    assert_has(&log, "stopping");
    assert_lacks(&log, "draining");
    assert_lacks(&namespace.kubectl(&["get", "events"]), "FailedPreStopHook");
}
