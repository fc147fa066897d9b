//! How a wired pod stops.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks};

fn with_hook(hook: &str) -> String {
    with_container(APP, &format!("lifecycle: {{preStop: {hook}}}"))
}

fn held() -> Value {
    json!({"preStop": {"httpGet": {"path": "/drained", "port": 18503}}})
}

fn wrapped(own: &[&str]) -> Value {
    let wrapper = ["/probeshim-hook/probeshim", "hook", "--port=18503", "--wait=30s"];
    let command = [&wrapper, own].concat();
    json!({"preStop": {"exec": {"command": command}}})
}

#[test]
fn every_container_is_held_and_its_ports_are_watched() {
    let input = format!(
        "{APP}      - {{name: front, ports: [{{containerPort: 80}}, {{containerPort: 53, protocol: UDP}}]}}\n"
    );
    let out = inject(&input, JIRA, &[]).stdout;
    assert_eq!([&app(&out)["lifecycle"], &pod(&out)["containers"][1]["lifecycle"]], [&held(); 2]);
    assert_eq!(sidecar(&out)["args"], json!(["serve"]));
    assert_eq!(facts(&out)["appPorts"], json!([80, 8080]));
    assert_eq!(pod(&out)["volumes"], Value::Null);
}

#[test]
fn an_own_command_runs_after_the_drain() {
    let out = inject(&with_hook("{exec: {command: [stop, --, '$(X)']}}"), JIRA, &[]);
    assert_has(&out.stderr, "--delete-emptydir-data");
    assert_eq!(app(&out.stdout)["lifecycle"], wrapped(&["--", "stop", "--", "$(X)"]));
    assert_eq!(app(&out.stdout)["volumeMounts"][0]["readOnly"], true);
    assert_eq!(pod(&out.stdout)["volumes"][0]["emptyDir"]["medium"], "Memory");
    assert_eq!(sidecar(&out.stdout)["args"][1], "--copy-to=/probeshim-hook/probeshim");
}

#[test]
fn the_memory_limit_holds_the_copy_of_the_program_for_an_own_hook() {
    let limit_of = |app: &str| {
        let app = with_container(app, "resources: {requests: {memory: 1Gi}}");
        sidecar(&inject(&app, JIRA, &[]).stdout)["resources"]["limits"]["memory"].clone()
    };
    assert_eq!(limit_of(APP), "64Mi");
    assert_eq!(limit_of(&with_hook("{exec: {command: [stop]}}")), "74Mi");
}

#[test]
fn an_own_call_runs_after_the_drain() {
    let hook = "{httpGet: {path: '/quit?now', port: http, scheme: HTTPS, httpHeaders: [{name: A, value: 'b: c'}]}}";
    let out = inject(&with_hook(hook), JIRA, &[]).stdout;
    assert_eq!(
        app(&out)["lifecycle"],
        wrapped(&["--get=8080/quit?now", "--https", "--header=A:b: c"])
    );
    assert_eq!(app(&out)["env"][0]["valueFrom"]["fieldRef"]["fieldPath"], "status.podIP");
}

#[test]
fn a_hook_that_only_sleeps_becomes_the_least_delay() {
    for (hook, is_a_sleep) in [
        ("{sleep: {seconds: 60}}", true),
        ("{exec: {command: [/bin/sleep, '60']}}", true),
        ("{exec: {command: [sh, -c, 'sleep 1m;']}}", true),
        ("{exec: {command: [/bin/bash, -ec, 'exec sleep 59.5s']}}", true),
        ("{exec: {command: [sh, -c, 'sleep 60; stop']}}", false),
        ("{exec: {command: [sh, -c, \"sleep 60\\nstop\"]}}", false),
        ("{exec: {command: [sh, -c, 'sleep $TIME']}}", false),
    ] {
        let input = with_pod(&with_hook(hook), "terminationGracePeriodSeconds: 90");
        let out = inject(&input, JIRA, &[]).stdout;
        assert_eq!(app(&out)["lifecycle"] == held(), is_a_sleep, "{hook}");
        assert_eq!(facts(&out)["leastDelaySeconds"] == 60, is_a_sleep, "{hook}");
        // A drain of at most 80 s takes the sleep's place, and the app keeps its last 30 s.
        assert_eq!(pod(&out)["terminationGracePeriodSeconds"], if is_a_sleep { 110 } else { 115 });
    }
}

#[test]
fn a_hook_that_waits_already_and_a_jobs_hook_are_left_alone() {
    let waits = with_hook("{exec: {command: [sh, -c, 'curl localhost:18503/drained; stop']}}");
    assert_eq!(app(&inject(&waits, JIRA, &[]).stdout)["lifecycle"], app(&waits)["lifecycle"]);

    let job = edit(
        &with_hook("{exec: {command: [stop]}}"),
        "apps/v1\nkind: Deployment",
        "batch/v1\nkind: Job",
    );
    assert!(!inject(&job, JIRA, &[]).stdout.contains("probeshim-hook"));
}

#[test]
fn a_native_sidecars_own_hook_waits_too() {
    let proxy =
        "{name: proxy, restartPolicy: Always, lifecycle: {preStop: {exec: {command: [quit]}}}}";
    let input =
        with_pod(APP, &format!("initContainers: [{proxy}, {{name: logs, restartPolicy: Always}}]"));
    let containers = pod(&inject(&input, JIRA, &[]).stdout)["initContainers"].take();
    assert_eq!(
        [&containers[0]["lifecycle"], &containers[1]["lifecycle"]],
        [&wrapped(&["--", "quit"]), &Value::Null]
    );
}

#[test]
fn a_hook_that_polls_the_apps_own_drained_still_runs_after_the_drain() {
    let out = inject(&with_hook("{exec: {command: [curl, 'localhost:8080/drained']}}"), JIRA, &[]);
    assert_eq!(app(&out.stdout)["lifecycle"], wrapped(&["--", "curl", "localhost:8080/drained"]));

    let waits = with_hook("{exec: {command: [curl, 'localhost:18503/drained']}}");
    let polls = inject(&waits, JIRA, &[]).stdout.replace(":18503/drained", ":8080/drained");
    assert_has(&lint(&polls).stdout, "never waits for the drain");
}

const WORKER: &str = "checks: {app: {http: 'http://localhost:8080', idleWhen: [{equals: '0'}]}}\n";
const QUIET_HOOK: &str = "{exec: {command: [kill, -TSTP, '1']}}";

#[test]
fn notify_hook_runs_early_only_the_hook_of_a_container_with_idle_when() {
    let input = format!(
        "{}      - {{name: logs, lifecycle: {{preStop: {{exec: {{command: [flush]}}}}}}}}\n",
        with_hook(QUIET_HOOK)
    );
    let out = inject(&input, &format!("{WORKER}drain: {{notify: hook, timeout: 25s}}"), &[]);
    assert_eq!(app(&out.stdout)["lifecycle"], wrapped(&["--notify", "--", "kill", "-TSTP", "1"]));
    assert_eq!(pod(&out.stdout)["containers"][1]["lifecycle"], wrapped(&["--", "flush"]));
    assert_lacks(&out.stderr, "until its timeout");
}

#[test]
fn work_to_wait_for_doubles_only_the_default_timeout() {
    let notifying = format!("{JIRA}drain: {{notify: {{tcp: 'localhost:8080'}}}}");
    let wired_worker = inject(APP, WORKER, &[]).stdout;
    for (input, config, default_timeout, grace) in [
        (APP, WORKER, json!(50), 80),
        (APP, &notifying, json!(50), 80),
        (APP, "checks: {app: {recipe: jenkins}}", json!(50), 80),
        (APP, &format!("{WORKER}drain: {{timeout: 25s}}"), Value::Null, 55),
        (&wired_worker, JIRA, Value::Null, 55),
    ] {
        let out = inject(input, config, &[]).stdout;
        assert_eq!(facts(&out)["defaultTimeoutSeconds"], default_timeout, "{config}");
        assert_eq!(pod(&out)["terminationGracePeriodSeconds"], grace, "{config}");
    }
}

#[test]
fn wiring_warns_of_a_worker_that_nothing_will_tell_to_finish() {
    for (input, drain, warning) in [
        (with_hook(QUIET_HOOK), "{}", Some("set drain: {notify: hook}")),
        (APP.into(), "{notify: hook}", Some("the container app has no preStop hook")),
        (with_hook(QUIET_HOOK), "{notify: {tcp: 'localhost:8080'}}", None),
        (APP.into(), "{}", None),
    ] {
        let out = try_inject(&input, &format!("{WORKER}drain: {drain}"), &[]);
        assert_eq!(out.code, 0, "{}", out.stderr);
        match warning {
            Some(warning) => assert_has(&out.stderr, warning),
            None => assert_lacks(&out.stderr, "until its timeout"),
        }
    }
}

#[test]
fn wiring_warns_that_notify_by_hook_does_nothing_without_idle_when() {
    let out = inject(&with_hook(QUIET_HOOK), &format!("{JIRA}drain: {{notify: hook}}"), &[]);
    assert_eq!(app(&out.stdout)["lifecycle"], wrapped(&["--", "kill", "-TSTP", "1"]));
    assert_has(&out.stderr, "no check has idleWhen");
    assert_has(&out.stderr, "now runs after the drain");
}

const ON_RESTART: &str = "onRestart: {http: 'http://localhost:8080/dump'}\n";

#[test]
fn only_the_container_that_on_restart_calls_takes_evidence() {
    let input = format!(
        "{}      - {{name: front}}\n      - {{name: logs, lifecycle: {{preStop: {{exec: {{command: [flush]}}}}}}}}\n",
        with_hook("{exec: {command: [stop]}}")
    );
    let containers =
        pod(&inject(&input, &format!("{ON_RESTART}{JIRA}"), &[]).stdout)["containers"].take();
    let own_command = &containers[0]["lifecycle"]["preStop"]["exec"]["command"];
    assert_eq!(own_command.as_array().unwrap()[3..], ["--wait=35s", "--", "stop"]);
    assert_eq!(containers[1]["lifecycle"]["preStop"]["httpGet"]["path"], "/drained?no-evidence");
    assert_eq!(containers[2]["lifecycle"], wrapped(&["--no-evidence", "--", "flush"]));
}

#[test]
fn a_pod_that_is_not_held_gets_hooks_for_on_restart_and_still_no_drain() {
    let sleeping =
        json!(["/probeshim-hook/probeshim", "hook", "--port=18503", "--wait=10s", "--sleep=7s"]);
    for (kind, own_hook, hook) in [
        ("StatefulSet", "{}", held()),
        ("Job", "{}", held()),
        (
            "StatefulSet",
            "{preStop: {sleep: {seconds: 7}}}",
            json!({"preStop": {"exec": {"command": sleeping}}}),
        ),
    ] {
        let input = format!(
            "apiVersion: {}/v1\nkind: {kind}\nmetadata: {{name: db}}\nspec:\n  template:\n    metadata: {{labels: {{app: db}}}}\n    spec:\n      containers:\n      \
             - {{name: exporter}}\n      - {{name: app, ports: [{{containerPort: 8080}}], lifecycle: {own_hook}}}\n",
            if kind == "Job" { "batch" } else { "apps" }
        );
        let wired = only(&inject(&input, ON_RESTART, &[]).stdout, kind);
        let pod = &wired["spec"]["template"]["spec"];
        let sidecars_hook = &pod["initContainers"][0]["lifecycle"]["preStop"]["exec"]["command"];
        assert_eq!(*sidecars_hook, json!(["/probeshim", "drain", "--hook", "--skip"]));
        assert_eq!(pod["containers"][0]["lifecycle"], Value::Null);
        assert_eq!(pod["containers"][1]["lifecycle"], hook);
        assert_eq!(pod["terminationGracePeriodSeconds"], Value::Null);
    }
}

#[test]
fn the_sidecar_is_told_whether_liveness_calls_it() {
    for (config, probes, calls) in
        [(RESTARTING, "all", true), (RESTARTING, "readiness", false), (READY_ONLY, "all", false)]
    {
        let wired = inject(APP, config, &["--probes", probes]).stdout;
        assert_eq!(facts(&wired)["livenessCallsSidecar"], calls, "{probes}: {config}");
    }
}
