//! Test sets that are kept outside the project. Variables give their paths.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::harness::{Server, command, free_port, loopback, wait_for_port};
use crate::support::{App, Shim, get, response};

const MAX_MEMORY_KIB: u64 = 20 << 10;
/// The cases of these apps hold answers to an older path, which users may still give.
const ASKED_ELSEWHERE: [&str; 4] = ["airflow", "etcd", "influxdb", "jenkins"];
/// The set marks these as judgement calls, and has them unready. Each recipe says why it differs.
const READY_ON_PURPOSE: [(&str, &str); 5] = [
    ("bitbucket", "maintenance"),
    ("kafka-connect", "paused"),
    ("kafka-connect", "task-unassigned"),
    ("rabbitmq", "disk-alarm"),
    ("sonarqube", "db-migration-needed"),
];

#[derive(Deserialize)]
struct AppCase<Exchange> {
    app: String,
    state: String,
    ready: bool,
    live: bool,
    #[serde(flatten)]
    exchange: Exchange,
}

#[derive(Deserialize)]
struct Http {
    path: String,
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
}

#[derive(Clone, Deserialize)]
struct Tcp {
    send: String,
    reply: String,
    closes: bool,
}

#[derive(Deserialize)]
struct BadCase {
    name: String,
    path: String,
    healthy: bool,
}

fn path_in(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set"))
}

fn app_cases<Exchange: DeserializeOwned>(file: &str) -> Vec<AppCase<Exchange>> {
    let text = fs::read_to_string(format!("{}/{file}", path_in("APP_CASES"))).unwrap();
    let cases: Vec<AppCase<Exchange>> = serde_json::from_str(&text).unwrap();
    assert!(!cases.is_empty());
    let apps: BTreeSet<_> = cases.iter().map(|case| &case.app).collect();
    println!("{file}: {} cases of {} apps", cases.len(), apps.len());
    cases
}

impl<Exchange> AppCase<Exchange> {
    #[track_caller]
    fn assert_verdicts(&self, source: &str) {
        let config = format!("checks: {{ app: {{ recipe: {}, {source} }} }}", self.app);
        let shim = Shim::start_with(&config, |command| {
            command.env("SOLR_CORE", "main").env("KAFKA_CONNECTOR", "orders-sink");
        });
        let ready = self.ready || READY_ON_PURPOSE.contains(&(&self.app, &self.state));
        assert_eq!(
            [shim.probe("/readyz"), shim.probe("/livez")],
            [ready, self.live].map(status_for),
            "ready and live of {}, {}",
            self.app,
            self.state
        );
    }
}

fn status_for(passes: bool) -> u16 {
    if passes { 200 } else { 503 }
}

#[test]
#[ignore = "needs APP_CASES"]
fn recipes_judge_every_http_case() {
    for case in app_cases::<Http>("http.json") {
        let Http { path, status, headers, body } = &case.exchange;
        let headers: Vec<_> =
            headers.iter().map(|(key, value)| format!("{key}: {value}")).collect();
        let app = App::saying("");
        app.send(response(*status, &Vec::from_iter(headers.iter().map(String::as_str)), body));
        let own_path = if ASKED_ELSEWHERE.contains(&case.app.as_str()) { path } else { "" };
        case.assert_verdicts(&format!("http: 'http://{}{own_path}'", app.address));
        let request = &app.requests()[0];
        assert!(request.starts_with(&format!("GET {path} ")), "{} sent {request}", case.app);
    }
}

#[test]
#[ignore = "needs APP_CASES"]
fn recipes_judge_every_tcp_case() {
    for case in app_cases::<Tcp>("tcp.json") {
        let Tcp { send, reply, closes } = case.exchange.clone();
        let heard = Arc::new(Mutex::new(vec![0; send.len()]));
        let ear = heard.clone();
        let app = App::tcp(move |stream| {
            _ = stream.read_exact(&mut ear.lock().unwrap());
            _ = stream.write_all(reply.as_bytes());
            if closes {
                _ = stream.shutdown(std::net::Shutdown::Write);
            }
            _ = io::copy(stream, &mut io::sink());
        });
        case.assert_verdicts(&format!("tcp: '{}'", app.address));
        assert_eq!(String::from_utf8_lossy(&heard.lock().unwrap()), send, "{}", case.app);
    }
}

#[test]
#[ignore = "needs BADAPP and python3"]
fn a_misbehaving_app_gets_the_right_verdicts_in_little_memory() {
    let port = free_port();
    let mut python = command("python3");
    python.arg(path_in("BADAPP")).arg(port.to_string());
    let _app = Server::start(python);
    wait_for_port(port);
    let cases = get(loopback(port), "/__cases").unwrap().body;
    let cases: Vec<BadCase> = serde_json::from_str(&cases).unwrap();
    assert_eq!(cases.len(), 32);
    // The app builds this body on first use. Until then it would only be late, not large.
    _ = get(loopback(port), "/gzip-bomb");

    let check = |BadCase { name, path, .. }: &BadCase| {
        let rules = "[contains: READY, not: { contains: DRAINING }]";
        format!("  {name}: {{ http: 'http://127.0.0.1:{port}{path}', ready: {rules} }}\n")
    };
    let shim = Shim::start(&format!("checks:\n{}", String::from_iter(cases.iter().map(check))));
    let mut slowest = (Duration::ZERO, "");
    // Twice, so that memory kept from the first round would show.
    for BadCase { name, healthy, .. } in cases.iter().chain(&cases) {
        let start = Instant::now();
        assert_eq!(shim.probe(&format!("/readyz/{name}")), status_for(*healthy), "{name}");
        slowest = slowest.max((start.elapsed(), name));
    }
    let peak = shim.peak_memory();
    println!("slowest answer: {slowest:.0?}; peak memory: {peak} KiB");
    assert!(peak < MAX_MEMORY_KIB, "{peak} KiB");
}
