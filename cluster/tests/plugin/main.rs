//! The built plugin, against an API server that lets it read pods, Events and little else.

mod fleet;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-probeshim");
const THEN: &str = "2026-01-01T00:00:00Z";

fn pod(name: &str, metadata: Value, app: Option<Value>) -> Value {
    let ready = json!([{"type": "Ready", "status": "False", "lastTransitionTime": THEN, "message": "app is unready"}]);
    let mut pod =
        json!({"metadata": metadata, "status": {"phase": "Running", "conditions": ready}});
    for (key, value) in [("name", name), ("uid", name), ("namespace", "shop")] {
        pod["metadata"][key] = value.into();
    }
    if let Some(app) = app {
        pod["spec"]["initContainers"] = json!([{"name": "probeshim"}]);
        pod["status"]["initContainerStatuses"] =
            json!([{"name": "probeshim", "state": {"running": {}}}]);
        pod["status"]["containerStatuses"] = json!([app]);
    }
    pod
}

fn answer(target: &str) -> (u16, Value) {
    let crashing = pod(
        "crashing",
        json!({}),
        Some(json!({
            "name": "app",
            "restartCount": 4,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": THEN}},
        })),
    );
    let mut finished = pod("finished", json!({}), Some(json!({})));
    finished["status"] = json!({"phase": "Succeeded"});
    let mut replaced = pod("replaced", json!({"deletionTimestamp": THEN}), Some(json!({})));
    replaced["status"] = json!({"phase": "Failed"});
    let page = match target.split('?').next().unwrap().trim_start_matches("/api/v1/namespaces/shop")
    {
        "/version" => json!({"gitVersion": "v1.28.9-eks-1"}),
        "" => json!({"kind": "Namespace", "metadata": {"name": "shop"}}),
        "/apis/apps/v1/namespaces/shop/replicasets" => {
            let set = |name: &str, made: u32| {
                json!({
                    "metadata": {"name": name, "uid": name, "namespace": "shop"},
                    "spec": {"replicas": 2, "template": {"metadata": {"labels": {"app": name}}}},
                    "status": {"replicas": made},
                })
            };
            json!({"items": [set("web-1", 1), set("mended", 2)]})
        }
        "/pods/crashing" => crashing,
        "/pods/finished" => finished,
        "/pods" if target.contains("continue=") => json!({"items": [
            pod("missed", json!({"labels": {"probeshim/inject": "true"}}), None),
            pod("refused", json!({"annotations": {"probeshim/not-wired": "it has no probe\\nnor a port"}}), None),
            finished,
            replaced,
            pod("stranger", json!({}), None),
        ]}),
        "/pods" => {
            json!({"metadata": {"continue": "2"}, "items": [pod("failing", json!({}), Some(json!({}))), crashing]})
        }
        "/events" if target.contains("FailedCreate") => {
            let event = |set: &str, at: &str, webhook: &str, why: &str| {
                json!({
                    "involvedObject": {"kind": "ReplicaSet", "name": set, "uid": set, "namespace": "shop"},
                    "lastTimestamp": at,
                    "message": format!("Error creating: admission webhook {webhook:?} denied the request: {why}"),
                })
            };
            json!({"items": [
                event("web-1", "2026-01-02T00:00:00Z", "pod.injector.probeshim.local", "unknown recipe\nin line 2"),
                event("mended", THEN, "pod.injector.probeshim.local", "has all its pods now"),
                event("deleted", THEN, "pod.injector.probeshim.local", "is gone"),
                event("web-1", THEN, "pod.injector.probeshim.local", "an older mistake"),
                event("web-1", "2026-01-03T00:00:00Z", "other.example", "not probeshim's"),
            ]})
        }
        "/events" => json!({"items": [{
            "involvedObject": {"uid": "failing"},
            "type": "Warning",
            "source": {"component": "probeshim"},
            "lastTimestamp": THEN,
            "message": "check app: ready is failing\n\u{1b}[2J",
        }]}),
        _ => {
            return (
                403,
                json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": "forbidden"}),
            );
        }
    };
    (200, page)
}

fn run(program: impl AsRef<Path>, args: &[&str]) -> (i32, String) {
    run_against(answer, program, args)
}

/// The exit status, and what it printed. `answer` plays the API server.
fn run_against(
    answer: impl Fn(&str) -> (u16, Value) + Send + 'static,
    program: impl AsRef<Path>,
    args: &[&str],
) -> (i32, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let (status, body) = answer(target);
            _ = write!(stream, "HTTP/1.1 {status} \r\nConnection: close\r\n\r\n{body}");
        }
    });
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let config = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "namespace": "shop"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}],
    });
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let mut command = Command::new(program.as_ref());
    let output =
        command.args(args).env_clear().env("KUBECONFIG", kubeconfig.path()).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn each_pod_gets_one_row_that_says_what_is_known() {
    let (code, table) = run(PLUGIN, &["status", "--unready"]);
    let rows: Vec<_> = table.lines().skip(1).filter(|line| !line.is_empty()).collect();
    assert!(code == 0 && rows.len() == 7, "{table}");
    assert!(!table.contains('\u{1b}') && !table.contains("\\n"), "{table}");
    for (row, parts) in rows.iter().zip([
        ["crashing", "CrashLoopBackOff, exit code 137 (OOMKilled)", "no right to pods/portforward"],
        ["failing", "app is unready", "check app: ready is failing"],
        ["missed", "unwired", "no injector answered"],
        ["refused", "unwired", "it has no probe"],
        ["4 pods", "0 ready", "2 unwired"],
        ["warning: ReplicaSet/web-1", "could not create a pod", "unknown recipe; in line 2"],
        ["warning", "cannot tell which pods are stale", "forbidden"],
    ]) {
        assert!(parts.iter().all(|part| row.contains(part)), "{parts:?} in {row}");
    }
    let whole: Value = run(PLUGIN, &["status", "pod/crashing", "-o", "json"]).1.parse().unwrap();
    assert_eq!((&whole["restarts"], &whole["history"][0]["state"]), (&json!(4), &json!("ended")));
}

#[test]
fn a_denial_follows_the_selector_and_a_finished_pod_is_not_unready() {
    assert!(run(PLUGIN, &["status", "-l", "app=web-1"]).1.contains("ReplicaSet/web-1"));
    assert!(!run(PLUGIN, &["status", "-l", "app=other"]).1.contains("ReplicaSet/web-1"));
    let all = run(PLUGIN, &["status"]).1;
    assert!(!all.contains("finished") && !all.contains("replaced"), "{all}");
    let one = run(PLUGIN, &["status", "finished"]).1;
    assert!(one.contains("done") && !one.contains('?'), "{one}");
}

#[test]
fn precheck_says_what_it_could_not_check() {
    let (code, said) = run(PLUGIN, &["precheck"]);
    assert!(code == 1 && said.lines().next().unwrap().contains("1 thing would break"), "{said}");
    for part in [
        "v1.28.9-eks-1 has no native sidecars",
        "the injector was not checked",
        "Deployments were not checked",
        "ResourceQuotas were not checked",
    ] {
        assert!(said.contains(part), "{part} in {said}");
    }
}

#[test]
fn a_failure_exits_with_1_and_bad_usage_with_2() {
    for (args, code, why) in [
        (&["status", "-n", "other"][..], 1, "forbidden"),
        (&["status", "--context", "b"], 1, "context"),
        (&["drain", "crashing"], 1, "pods/portforward"),
        (&["status", "--strict"], 1, "not compared"),
        (&["precheck", "-n", "other"], 1, "forbidden"),
        (&["uninject", "job/web"], 2, "expected a Deployment"),
        (&["inject", "pod/crashing"], 2, "expected a Deployment"),
        (&["inject", "deploy/web", "--adopt", "--recipe=jira"], 2, "not both"),
        (&["status", "deploy/web"], 2, "expected a pod's name"),
        (&["status", "crashing", "-A"], 2, "kubectl probeshim status"),
    ] {
        let ran = run(PLUGIN, args);
        assert!(ran.0 == code && ran.1.contains(why), "{args:?}: {ran:?}");
    }
}

#[test]
fn it_completes_verbs_flags_and_pods() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("kubectl_complete-probeshim");
    std::os::unix::fs::symlink(PLUGIN, &link).unwrap();
    for (words, offer) in [
        (&["st"][..], "status"),
        (&["status", "--unr"], "--unready"),
        (&["drain", "-n", "shop", "cr"], "crashing"),
        (&["inject", "deploy/web", "--balancer", "aws-n"], "aws-nlb"),
    ] {
        assert_eq!(run(&link, words).1, format!("{offer}\n:4\n"));
    }
}
