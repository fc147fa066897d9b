//! The built injector, called over TLS as the API server calls it.

mod guard;
mod settings;
mod workers;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};
use tempfile::TempDir;

const CONFIG: &str = "checks: {app: {http: 'http://localhost:8080/own'}}";

type Stream = StreamOwned<ClientConnection, TcpStream>;

struct Injector {
    process: Child,
    address: String,
    folder: TempDir,
    client: Arc<ClientConfig>,
}

/// Returns a client that trusts only the new certificate.
fn write_certificate(folder: &TempDir) -> Arc<ClientConfig> {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    std::fs::write(folder.path().join("crt"), made.cert.pem()).unwrap();
    std::fs::write(folder.path().join("key"), made.signing_key.serialize_pem()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let builder = ClientConfig::builder_with_provider(probeshim::api::service::PROVIDER.clone());
    builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth()
        .into()
}

/// The flags for an injector with one rule.
const WITH_A_RULE: [&str; 2] = ["--image=shim:1", "--rule=brokers=rule"];

fn command(folder: &TempDir, rule: &str, flags: &[&str]) -> Command {
    std::fs::write(folder.path().join("rule"), rule).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_probeshim-injector"));
    command.args(["--listen=127.0.0.1:0", "--log-format=json"]).args(flags);
    command.args(["--tls-cert=crt", "--tls-key=key", "--shutdown-delay=60s"]).current_dir(folder);
    command
}

impl Injector {
    fn start() -> Self {
        Self::start_with(&WITH_A_RULE)
    }

    fn start_with(flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let client = write_certificate(&folder);
        let rule = format!("admin: 19000\n{}", CONFIG.replace("own", "of-the-rule"));
        let mut process = command(&folder, &rule, flags).stdout(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let address = log
            .find_map(|line| line.parse::<Value>().unwrap()["address"].as_str().map(String::from));
        std::thread::spawn(move || log.count());
        Self { process, address: address.unwrap(), folder, client }
    }

    fn connect(&self) -> Stream {
        let socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let tls = ClientConnection::new(self.client.clone(), "localhost".try_into().unwrap());
        StreamOwned::new(tls.unwrap(), socket)
    }

    /// The whole answer. It is empty if there was none.
    fn send(&self, head: &str, body: &str) -> String {
        let (mut stream, mut answer) = (self.connect(), String::new());
        _ = stream.write_all(format!("{head}\r\nHost: localhost\r\n\r\n{body}").as_bytes());
        _ = stream.read_to_string(&mut answer);
        answer
    }

    fn post(&self, path: &str, body: &str) -> String {
        let length = body.len();
        self.send(
            &format!("POST {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {length}"),
            body,
        )
    }

    fn get(&self, path: &str) -> String {
        self.send(&format!("GET {path} HTTP/1.1\r\nConnection: close"), "")
    }

    /// The response, and the pod with its patch applied.
    fn review(&self, path: &str, review: &Value) -> (Value, Value) {
        let answer = self.post(path, &review.to_string());
        let body = answer.split_once("\r\n\r\n").unwrap().1;
        let response = body.parse::<Value>().expect(&answer)["response"].take();
        assert_eq!(response["uid"], "u-1");
        let mut pod = review["request"]["object"].clone();
        if let Some(patch) = response["patch"].as_str() {
            let patch: json_patch::Patch =
                serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
            json_patch::patch(&mut pod, &patch).unwrap();
        }
        (response, pod)
    }
}

impl Drop for Injector {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn pod(annotations: Value) -> Value {
    let mut pod = json!({
        "metadata": {"generateName": "web-", "labels": {"probeshim/inject": "true"}},
        "spec": {
            "fromTheFuture": {"a": [1, null, 0.5, "on"]},
            "initContainers": [{"name": "logs", "image": "logs:1", "restartPolicy": "Always", "novel": true}],
            "containers": [{"name": "app", "image": "app:1", "novel": "0644"}],
        },
    });
    if !annotations.is_null() {
        pod["metadata"]["annotations"] = annotations;
    }
    pod
}

fn creating(pod: &Value) -> Value {
    let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
    let request = json!({"uid": "u-1", "kind": kind, "operation": "CREATE", "namespace": "shop", "object": pod});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "{part:?} is missing from {}", text.to_string());
}

fn eventually(holds: impl Fn() -> bool) {
    let pause = || std::thread::sleep(Duration::from_millis(100));
    assert!((0..600).inspect(|_| pause()).any(|_| holds()));
}

#[test]
fn a_pod_is_wired_once_and_keeps_unknown_fields() {
    let injector = Injector::start();
    let before = pod(
        json!({"probeshim/config": format!("events: true\n{CONFIG}"), "probeshim/not-wired": "stale"}),
    );
    let (response, after) = injector.review("/mutate?timeout=5s", &creating(&before));
    assert_eq!(after["spec"]["initContainers"][1]["image"], "shim:1");
    for kept in ["/spec/fromTheFuture", "/spec/initContainers/0", "/spec/containers/0/novel"] {
        assert_eq!(after.pointer(kept), before.pointer(kept));
    }
    let annotations = &after["metadata"]["annotations"];
    assert_has(&response["warnings"], "create events");
    assert_has(&annotations["probeshim/warnings"], "create events");
    assert!(annotations["probeshim/not-wired"].is_null());
    assert_eq!(
        injector.review("/mutate", &creating(&after)).0,
        json!({"uid": "u-1", "allowed": true})
    );
    assert_has(
        injector.get("/metrics"),
        "probeshim_injector_admissions_total{result=\"wired\"} 1\n",
    );
}

#[test]
fn a_rule_gives_its_config_to_a_pod_with_none() {
    let injector = Injector::start();
    for (annotations, path) in
        [(Value::Null, "/of-the-rule"), (json!({"probeshim/config": CONFIG}), "/own")]
    {
        let (_, after) = injector.review("/mutate/brokers", &creating(&pod(annotations)));
        assert_has(&after["spec"]["initContainers"][1]["env"], path);
    }
    let bad = command(&injector.folder, "cheks: {}", &WITH_A_RULE).output().unwrap();
    assert_eq!(bad.status.code(), Some(2));
    assert_has(String::from_utf8_lossy(&bad.stderr), "cheks");
}

#[test]
fn why_a_rule_did_not_wire_a_pod_survives_the_next_entry() {
    let injector = Injector::start();
    let (_, mut left) = injector.review("/mutate/newer", &creating(&pod(Value::Null)));
    let (_, after) = injector.review("/mutate", &creating(&left));
    for why in ["no rule newer", "it declares no port to drain; annotate its pod"] {
        assert_has(&after["metadata"]["annotations"]["probeshim/not-wired"], why);
    }
    left["spec"]["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": 80}});
    let (_, after) = injector.review("/mutate", &creating(&left));
    assert_has(&after["metadata"]["annotations"]["probeshim/warnings"], "no rule newer");
}

#[test]
fn a_pod_is_denied_only_for_its_own_bad_config_and_only_on_request() {
    let lenient = Injector::start();
    let injector = Injector::start_with(&[&WITH_A_RULE[..], &["--deny-bad-config"]].concat());
    for (annotations, why) in [
        (json!({"probeshim/config": "cheks: {}"}), "cheks"),
        (json!({"probeshim/recipe": "jria"}), "jria"),
        (json!({"probeshim/config": "checks: {a: {tpc: a}, b: {htp: b}}"}), "htp"),
        (json!({"probeshim/probes": "most"}), "readiness"),
    ] {
        let before = pod(annotations);
        let (response, after) = lenient.review("/mutate", &creating(&before));
        assert!(response["allowed"] == true && after["spec"] == before["spec"]);
        let reason = after["metadata"]["annotations"]["probeshim/not-wired"].as_str().unwrap();
        assert!(reason.contains(why) && !reason.contains("\\n"), "{reason}");
        let (response, _) = injector.review("/mutate", &creating(&before));
        assert_eq!(response["allowed"], false);
        assert_has(&response["status"]["message"], why);
    }
    let own = || pod(json!({"probeshim/config": CONFIG}));
    let (mut on_the_host, mut huge) = (own(), own());
    on_the_host["spec"]["hostNetwork"] = true.into();
    huge["spec"]["fromTheFuture"] = "x".repeat(1 << 20).into();
    for (path, before, why) in [
        ("/mutate", pod(Value::Null), "no probe"),
        ("/mutate", on_the_host, "the keys listen and admin"),
        ("/mutate", huge, "larger than 1MiB"),
        ("/mutate/newer", own(), "no rule newer"),
        ("/mutate/brokers", pod(json!({"probeshim/config": "listen: 19000"})), "different ports"),
    ] {
        let (response, after) = injector.review(path, &creating(&before));
        assert!(response["allowed"] == true && after["spec"] == before["spec"], "{why}");
        assert_has(&response["warnings"], why);
        assert_has(&after["metadata"]["annotations"]["probeshim/not-wired"], why);
        assert!(injector.review(path, &creating(&after)).0["patch"].is_null());
    }
    let full = pod(json!({"probeshim/config": CONFIG, "a": "x".repeat((256 << 10) - 80)}));
    let (response, after) = injector.review("/mutate", &creating(&full));
    assert!(response["allowed"] == true && after == full);
    assert_has(&response["warnings"], "limit of 256 KiB");
}

#[test]
fn what_is_not_its_business_passes_untouched() {
    let injector = Injector::start();
    for (at, value) in [
        ("/request/operation", json!("UPDATE")),
        ("/request/kind/kind", json!("Service")),
        ("/request/namespace", json!("kube-system")),
        ("/request/object/metadata/labels/probeshim~1inject", json!("false")),
        ("/request/object/metadata/annotations", json!({"kubernetes.io/config.mirror": "1"})),
    ] {
        let mut review = creating(&pod(json!({"probeshim/config": CONFIG})));
        *review.pointer_mut(at).unwrap() = value;
        assert_eq!(
            injector.review("/mutate", &review).0,
            json!({"uid": "u-1", "allowed": true}),
            "{at}"
        );
    }
}

#[test]
fn a_malformed_or_oversized_request_is_refused() {
    let injector = Injector::start();
    let old = creating(&pod(Value::Null)).to_string().replace("k8s.io/v1", "k8s.io/v1beta1");
    for body in ["", "{}", "null", &"[".repeat(100_000), &old, &creating(&json!(7)).to_string()] {
        assert_has(injector.post("/mutate", body), "HTTP/1.1 400");
    }
    // None of the body is sent, so the answer cannot have waited for it.
    assert_has(
        injector.send("POST /mutate HTTP/1.1\r\nContent-Length: 5000000", ""),
        "HTTP/1.1 413",
    );
    let chunk = format!("400001\r\n{}", " ".repeat(0x40_0001));
    assert_has(
        injector.send("POST /mutate HTTP/1.1\r\nTransfer-Encoding: chunked", &chunk),
        "HTTP/1.1 413",
    );
    assert_has(injector.get("/mutate"), "HTTP/1.1 405");
}

#[test]
fn new_certificate_files_are_served_and_broken_ones_are_not() {
    let mut injector = Injector::start();
    std::fs::write(injector.folder.path().join("crt"), "half a file").unwrap();
    eventually(|| !injector.get("/metrics").contains("certificate_errors_total 0"));
    assert_has(injector.get("/healthz"), "200 OK");
    injector.client = write_certificate(&injector.folder);
    eventually(|| injector.get("/healthz").contains("200 OK"));
}

#[test]
fn after_sigterm_it_answers_and_sends_callers_elsewhere() {
    let injector = Injector::start();
    let kill = format!("kill {}", injector.process.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    eventually(|| {
        let (mut stream, mut answer) = (injector.connect(), [0; 500]);
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let length = stream.read(&mut answer).unwrap();
        String::from_utf8_lossy(&answer[..length]).contains("connection: close")
    });
}
