//! The bound on planning: pods that overrun it, and workers that die, hang or cannot start.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::process::Command;

use rlimit::Resource;
use serde_json::{Value, json};

use crate::{CONFIG, Injector, assert_has, creating, eventually, pod};

const WORKERS: usize = 4;

impl Injector {
    /// The ids of its child processes, with any that have ended and not been waited for.
    fn workers(&self) -> Vec<String> {
        let children = format!("/proc/{0}/task/{0}/children", self.process.id());
        std::fs::read_to_string(children).unwrap().split_whitespace().map(Into::into).collect()
    }

    fn signal_workers(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.workers().join(" "));
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Admits a pod. Returns why it was not wired, or `None` if it was.
    fn admit(&self, before: &Value) -> Option<String> {
        let (response, after) = self.review("/mutate", &creating(before));
        assert_eq!(response["allowed"], true, "{response}");
        let why = after["metadata"]["annotations"]["probeshim/not-wired"].as_str();
        assert_eq!(why.is_some(), after["spec"] == before["spec"]);
        why.map(Into::into)
    }

    /// Sends a pod until it is left unwired for `reason`. On a busy machine, the admission's
    /// deadline can come before the worker has had its CPU time.
    fn expect_not_wired(&self, pod: &Value, reason: &str) {
        eventually(|| self.admit(pod).expect("it was wired").contains(reason));
    }
}

fn ordinary_pod() -> Value {
    pod(json!({"probeshim/config": CONFIG}))
}

/// A pod with 450 probes, each of which takes all the work that one probe is allowed. Each seed
/// gives another pod.
fn slow_pod(seed: u64) -> Value {
    let doubling: String = (1..16).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n - 1)).collect();
    let script = format!("f0() {{ [ {seed} = a ]; }}; {doubling} f15");
    let probe = json!({"exec": {"command": ["sh", "-c", "$(S)"]}});
    let container = |n| {
        json!({
            "name": format!("c{n}"), "env": [{"name": "S", "value": script}],
            "readinessProbe": probe, "livenessProbe": probe, "startupProbe": probe,
        })
    };
    let mut pod = pod(Value::Null);
    pod["spec"]["containers"] = (0..150).map(container).collect();
    pod
}

#[test]
fn a_config_with_many_tests_of_a_slow_regex_is_answered() {
    let injector = Injector::start();
    let body: String = (0..20_000_u32).map(|n| ["a", "b"][n.count_ones() as usize % 2]).collect();
    let test = format!("{{name: t, given: {{body: {body}}}, expect: {{ready: false}}}}");
    let tests = format!("tests: [&t {test}{}]", ", *t".repeat(99));
    let check = "http: 'http://localhost:8080', ready: [{matches: '[ab]*a[ab]{2000}c'}]";
    let before = pod(json!({"probeshim/config": format!("checks: {{app: {{{check}, {tests}}}}}")}));
    let (_, after) = injector.review("/mutate", &creating(&before));
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(injector.admit(&ordinary_pod()), None);
}

#[test]
fn a_probe_that_would_exhaust_its_reader_is_left_alone() {
    let injector = Injector::start();
    let arithmetic = format!("echo {}{}1{}", "${a[".repeat(4), "1+".repeat(2000), "]}".repeat(4));
    for script in [
        "echo 2147483648>/dev/null",
        "ls ~99999999999999999999",
        "cat <<'' ",
        &"if ".repeat(500),
        &arithmetic,
    ] {
        let mut pod = pod(Value::Null);
        pod["spec"]["containers"][0]["readinessProbe"] =
            json!({"exec": {"command": ["sh", "-c", script]}});
        injector.expect_not_wired(&pod, "no probe translates");
    }
    assert_eq!(injector.admit(&ordinary_pod()), None);
}

#[test]
fn a_long_chain_of_variables_is_wired() {
    let injector = Injector::start();
    let mut pod = pod(json!({"probeshim/config": CONFIG.replace("own", "${V3500}")}));
    let link = |n| json!({"name": format!("V{n}"), "value": format!("$(V{})", n - 1)});
    pod["spec"]["containers"][0]["env"] = (1..=3500).map(link).collect();
    eventually(|| injector.admit(&pod).is_none());
}

#[test]
fn a_pod_that_takes_too_long_is_not_wired_and_its_copies_cost_no_worker() {
    let injector = Injector::start();
    injector.expect_not_wired(&slow_pod(0), "over 500ms of CPU time");
    eventually(|| injector.workers().len() == WORKERS);
    // With every worker stopped, only the injector's memory of the first can give this reason.
    injector.signal_workers("STOP");
    let of_a_copy = injector.admit(&slow_pod(0));
    injector.signal_workers("CONT");
    assert_has(of_a_copy.unwrap(), "over 500ms of CPU time");
    assert_eq!(injector.admit(&ordinary_pod()), None);
}

#[test]
fn a_pod_that_takes_too_much_memory_is_not_wired() {
    let injector = Injector::start();
    let mut pod = ordinary_pod();
    let nested = (0..50).fold(json!(0), |inner, _| json!({"": inner}));
    pod["spec"]["fromTheFuture"] = vec![nested; 4000].into();
    injector.expect_not_wired(&pod, "over 80MiB of memory");
    assert_eq!(injector.admit(&ordinary_pod()), None);
}

#[test]
fn a_large_pod_is_wired() {
    let injector = Injector::start();
    let mut pod = ordinary_pod();
    let variable = |n| json!({"name": format!("V{n}"), "value": "x".repeat(1000)});
    pod["spec"]["containers"][0]["env"] = (0..1000).map(variable).collect();
    eventually(|| injector.admit(&pod).is_none());
}

#[test]
fn ordinary_pods_are_wired_during_a_flood_of_slow_ones() {
    let injector = Injector::start();
    std::thread::scope(|scope| {
        let injector = &injector;
        // Ten copies of one pod, and ten that differ.
        let seeds = [0; 10].into_iter().chain(1..=10);
        let flood: Vec<_> =
            seeds.map(|seed| scope.spawn(move || injector.admit(&slow_pod(seed)))).collect();
        while !flood.iter().all(|call| call.is_finished()) {
            assert_eq!(injector.admit(&ordinary_pod()), None);
        }
        assert!(flood.into_iter().all(|call| call.join().unwrap().is_some()));
    });
    assert!(injector.workers().len() <= WORKERS);
}

#[test]
fn a_worker_that_hangs_is_killed_at_the_deadline() {
    let injector = Injector::start();
    let before = injector.workers();
    injector.signal_workers("STOP");
    let why = injector.admit(&ordinary_pod());
    eventually(|| before.iter().any(|worker| !injector.workers().contains(worker)));
    eventually(|| injector.workers().len() == WORKERS);
    injector.signal_workers("CONT");
    assert_has(why.unwrap(), "too busy to wire");
    assert_eq!(injector.admit(&ordinary_pod()), None);
}

#[test]
fn workers_that_die_are_replaced() {
    let injector = Injector::start();
    injector.signal_workers("KILL");
    eventually(|| injector.get("/metrics").contains("worker_restarts_total 4\n"));
    assert_eq!(injector.admit(&ordinary_pod()), None);
    eventually(|| injector.workers().len() == WORKERS);
}

#[test]
fn while_no_worker_can_start_pods_are_admitted_unwired() {
    let injector = Injector::start();
    let mut stream = injector.connect();
    stream.conn.complete_io(&mut stream.sock).unwrap();
    // With no file left to open, the injector cannot make a new worker's socket.
    let pid = injector.process.id() as i32;
    let (mut soft, mut hard) = (0, 0);
    rlimit::prlimit(pid, Resource::NOFILE, None, Some((&mut soft, &mut hard))).unwrap();
    rlimit::prlimit(pid, Resource::NOFILE, Some((0, hard)), None).unwrap();
    injector.signal_workers("KILL");
    eventually(|| injector.workers().is_empty());

    let body = creating(&ordinary_pod()).to_string();
    let head = format!("Connection: close\r\nContent-Length: {}", body.len());
    write!(stream, "POST /mutate HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    let mut answer = String::new();
    _ = stream.read_to_string(&mut answer);
    assert_has(&answer, r#""allowed":true"#);
    assert_has(&answer, "too busy to wire");

    rlimit::prlimit(pid, Resource::NOFILE, Some((soft, hard)), None).unwrap();
    eventually(|| injector.admit(&ordinary_pod()).is_none());
}

#[test]
fn workers_end_with_the_injector() {
    let injector = Injector::start();
    let workers = injector.workers();
    assert_eq!(workers.len(), WORKERS);
    drop(injector);
    // A process that has ended has no command line, even before anything has waited for it.
    let is_running =
        |pid| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| !it.is_empty());
    eventually(|| !workers.iter().any(is_running));
}
