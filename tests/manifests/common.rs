use probeshim::api::yaml::{self, Dialect};
use serde::Deserialize;
use serde_json::Value;

use crate::support::{Ran, assert_has, assert_lacks, finish, probeshim};

/// A Service and a Deployment, as a third party's chart would render them.
pub const APP: &str = include_str!("fixtures/app.yaml");
pub const JIRA: &str = "checks:\n  jira:\n    recipe: jira\n";
pub const RESTARTING: &str = "checks:\n  app:\n    recipe: spring-boot\n";
pub const READY_ONLY: &str = "checks: {app: {http: 'http://localhost:8080/'}}\n";
pub const BALANCERS: [&str; 6] =
    ["gke", "gke-gateway", "aws-alb", "aws-nlb", "azure-lb", "azure-agic"];

#[track_caller]
pub fn edit(text: &str, from: &str, to: &str) -> String {
    assert_has(text, from);
    text.replacen(from, to, 1)
}

/// [`APP`] with one more line in the pod's spec.
pub fn with_pod(text: &str, line: &str) -> String {
    edit(text, "      containers:\n", &format!("      {line}\n      containers:\n"))
}

/// [`APP`] with one more line in the app's container.
pub fn with_container(text: &str, line: &str) -> String {
    edit(text, "        image: shop:1\n", &format!("        image: shop:1\n        {line}\n"))
}

/// [`APP`] with what a balancer needs in front of it.
pub fn behind(balancer: &str) -> String {
    let class = match balancer {
        "gke" => "gce",
        "aws-alb" => "alb",
        "azure-agic" => "azure-application-gateway",
        "gke-gateway" => return APP.into(),
        _ => return edit(APP, "spec:\n", "spec:\n  type: LoadBalancer\n"),
    };
    format!(
        "{APP}---\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {{name: front}}\nspec:\n  \
         ingressClassName: {class}\n  rules:\n  - http:\n      paths:\n      \
         - {{path: /, pathType: Prefix, backend: {{service: {{name: web, port: {{number: 80}}}}}}}}\n"
    )
}

pub fn try_inject(input: impl AsRef<[u8]>, config: &str, args: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    finish(probeshim().arg("inject").arg("-c").arg(file.path()).args(args), input.as_ref())
}

/// Also holds the result to what is promised of every run.
#[track_caller]
pub fn inject(input: &str, config: &str, args: &[&str]) -> Ran {
    let once = try_inject(input, config, args);
    assert_eq!(once.code, 0, "{}", once.stderr);
    let twice = try_inject(&once.stdout, config, args);
    assert_eq!(twice.stdout, once.stdout, "a second run changed it: {}", twice.stderr);
    let alone = verb(&["inject"], &once.stdout);
    assert_eq!(alone.stdout, once.stdout, "a run with no config changed it: {}", alone.stderr);
    assert_lints_clean(&once.stdout);
    assert_uninject_undoes(input, &once.stdout, args.contains(&"--balancer"));
    once
}

/// The kinds in which `uninject` keeps what a balancer needs with or without the sidecar, such as
/// target types and connection draining.
const BALANCER_KINDS: [&str; 5] =
    ["Service", "Ingress", "BackendConfig", "HealthCheckPolicy", "GCPBackendPolicy"];

/// The objects, in an order that does not depend on which of them wiring made.
pub fn sorted(text: &str) -> Vec<Value> {
    let mut all = objects(text);
    all.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]["name"]));
    all
}

/// The objects that `uninject` must restore exactly, even behind a balancer.
pub fn without_balancers(text: &str) -> Vec<Value> {
    let mut all = sorted(text);
    all.retain(|object| BALANCER_KINDS.iter().all(|kind| object["kind"] != *kind));
    all
}

/// Checks that `uninject` takes `wired` back to `input`, less any wiring that `input` had already.
#[track_caller]
fn assert_uninject_undoes(input: &str, wired: &str, has_balancer: bool) {
    let restored = verb(&["uninject"], wired).stdout;
    for trace in ["probeshim/injected", "PROBESHIM_CONFIG_TEXT", "/drained\n"] {
        assert_lacks(&restored, trace);
    }
    let original = verb(&["uninject"], input);
    if original.stderr.contains("inject did not wire it") {
        // Nothing says what a pod was before a person wired it, but it must work without the sidecar.
        return assert_lacks(&restored, "18503");
    }
    let original = original.stdout;
    if !is_plain_yaml(&original) {
        // Such an input can only be compared as probeshim's own reader sees it.
        return assert_eq!(trees(&restored), trees(&original), "uninject");
    }
    if has_balancer || input.contains("defaultDelaySeconds") {
        assert_eq!(without_balancers(&restored), without_balancers(&original), "uninject");
        // The user's own check may have called that port already.
        assert!(
            restored.matches("18503").count() <= original.matches("18503").count(),
            "{restored}"
        );
    } else {
        assert_eq!(objects(&restored), objects(&original), "uninject");
    }
}

/// Each document, as probeshim reads it.
fn trees(text: &str) -> Vec<Value> {
    let read =
        |piece: yaml::Piece| yaml::read(piece.text, Dialect::Manifest).map(|it| it.to_json());
    yaml::split(text)
        .into_iter()
        .filter_map(|piece| read(piece).ok())
        .filter(|it| !it.is_null())
        .collect()
}

/// Whether serde_yaml can read the text. Some inputs are spelt in ways that only kubectl reads.
fn is_plain_yaml(text: &str) -> bool {
    serde_yaml::Deserializer::from_str(text).all(|document| Value::deserialize(document).is_ok())
}

/// Runs a verb that must succeed on these manifests.
#[track_caller]
pub fn verb(args: &[&str], input: &str) -> Ran {
    let ran = finish(probeshim().args(args), input.as_bytes());
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran
}

#[track_caller]
pub fn assert_refused(input: &str, config: &str, args: &[&str], because: &str) {
    let ran = try_inject(input, config, args);
    assert_eq!((ran.code, &*ran.stdout), (2, ""), "{because}: {}", ran.stderr);
    assert_has(&ran.stderr, because);
}

pub fn lint(input: &str) -> Ran {
    finish(probeshim().arg("lint"), input.as_bytes())
}

#[track_caller]
pub fn assert_lints_clean(manifests: &str) {
    let ran = lint(manifests);
    assert!(ran.code == 0 && ran.stdout.starts_with("no mistakes"), "{}", ran.output());
    assert!(!ran.stdout.contains(" 0 workloads"), "lint saw no sidecar");
}

pub fn objects(text: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(text)
        .map(|document| Value::deserialize(document).unwrap());
    documents.filter(|object| !object.is_null()).collect()
}

#[track_caller]
pub fn only(text: &str, kind: &str) -> Value {
    let mut found = objects(text);
    found.retain(|object| object["kind"] == kind);
    assert_eq!(found.len(), 1, "{kind} in:\n{text}");
    found.remove(0)
}

#[track_caller]
pub fn pod(text: &str) -> Value {
    only(text, "Deployment")["spec"]["template"]["spec"].take()
}

#[track_caller]
pub fn app(text: &str) -> Value {
    pod(text)["containers"][0].take()
}

/// The sidecar's variables, but for those that wiring sets for itself.
#[track_caller]
pub fn copied_variables(text: &str) -> Value {
    let mut all = sidecar(text)["env"].take();
    let wirings = ["PROBESHIM_CONFIG_TEXT", "PROBESHIM_POD", "PROBESHIM_TIMEOUTS"];
    all.as_array_mut().unwrap().retain(|variable| wirings.iter().all(|it| variable["name"] != *it));
    all
}

/// What the sidecar is told about its pod.
#[track_caller]
pub fn facts(text: &str) -> Value {
    serde_json::from_str(variable(text, "PROBESHIM_POD").as_str().unwrap()).unwrap()
}

#[track_caller]
pub fn variable(text: &str, name: &str) -> Value {
    let all = sidecar(text)["env"].take();
    let found = all.as_array().unwrap().iter().find(|variable| variable["name"] == name);
    found.map_or(Value::Null, |variable| variable["value"].clone())
}

#[track_caller]
pub fn sidecar(text: &str) -> Value {
    pod(text)["initContainers"].as_array_mut().unwrap().pop().unwrap()
}
