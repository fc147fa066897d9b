//! What each fuzz target in `tests/fuzz` does with one input. A panic, a hang or a large
//! allocation is a fault.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixListener;
use std::sync::mpsc;

use serde_json::json;

use crate::config::{self, Config, Env};
use crate::server::proxy;
use crate::sidecar::check::inspect::inspect_all;
use crate::wiring::{self, Documents, Options};
use crate::yaml::{self, Dialect};

/// Adopts a probe that runs the input as a shell script. A config that results must load.
pub fn shell_probe(input: &[u8]) {
    let probe = json!({"exec": {"command": ["bash", "-c", String::from_utf8_lossy(input)]}});
    let env = json!([
        {"name": "PORT", "value": "8080"},
        {"name": "URL", "value": "http://localhost:$(PORT)/"},
        {"name": "PW", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
    ]);
    let app = json!({"name": "app", "image": "app", "env": env, "readinessProbe": probe});
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": [app]},
    });
    let manifest = pod.to_string();
    let mut documents = Documents::default();
    if documents.read("pod.json", &manifest).is_err() {
        return;
    }
    let adoption = wiring::adoption(&documents.objects(), &Options::default());
    if let Some(text) = adoption.ok().and_then(|adoption| adoption.config) {
        assert!(config::parse(&text, Env::LeaveUnresolved).is_ok(), "does not load:\n{text}");
    }
}

/// Reads the input as a config and as a manifest. What is written must read as the same data.
pub fn yaml(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    _ = config::parse(&text, Env::LeaveUnresolved);
    for piece in yaml::split(&text) {
        let Ok(tree) = yaml::read(piece.text, Dialect::Manifest) else { continue };
        for written in [yaml::write(&tree), yaml::write_with_comments(&tree)] {
            let again = yaml::read(&written, Dialect::Manifest).expect(&written);
            assert_eq!(again.to_json(), tree.to_json(), "{written}");
        }
    }
}

/// Measures the input as a PROXY prefix. The result must not depend on how the bytes arrive.
pub fn proxy_prefix(input: &[u8]) {
    let whole = proxy::measure(input);
    for cut in 0..input.len().min(200) {
        let early = proxy::measure(&input[..cut]);
        assert!(early == whole || early == proxy::Prefix::NeedMore, "cut at {cut}");
    }
}

/// Fetches the input as an app's whole HTTP/1 answer.
pub fn http_answer(input: &[u8]) {
    thread_local!(static APP: App = App::checked_by(
        "http: {url: 'http://localhost/', socket: SOCKET}
    ready: [{any: [{header: x-state, equals: up}, {json: $..state, equals: UP}, {contains: UP}]}]"
    ));
    APP.with(|app| app.answer(input));
}

/// Fetches the input as the body of a metrics page.
pub fn metrics_page(input: &[u8]) {
    thread_local!(static APP: App = App::checked_by(
        r#"http: {url: 'http://localhost/', socket: SOCKET}
    ready: [{any: [{metric: 'up{job="a",zone=~"b.*"}', equals: 1}, {metric: jobs, count: 2}]}]"#
    ));
    APP.with(|app| app.answer(&[b"HTTP/1.0 200 OK\r\n\r\n", input].concat()));
}

/// Fetches the input as all that MySQL says during a login and a query.
pub fn mysql_reply(input: &[u8]) {
    thread_local!(static APP: App = App::checked_by(
        "mysql: {socket: SOCKET, user: app, password: secret, query: SELECT 1}
    ready: [{json: $..lag, equals: 0}]"
    ));
    APP.with(|app| app.answer(input));
}

/// Fetches the input as all that Redis says to a login and `INFO`.
pub fn redis_reply(input: &[u8]) {
    thread_local!(static APP: App = App::checked_by(
        "redis: {socket: SOCKET, password: secret, command: INFO}
    ready: [{json: $.role, equals: master}]"
    ));
    APP.with(|app| app.answer(input));
}

/// A server on a Unix socket that sends the bytes it is given, and a config that checks it.
struct App {
    config: Config,
    answers: mpsc::Sender<Vec<u8>>,
    runtime: tokio::runtime::Runtime,
}

impl App {
    /// `check` holds the keys of one check, with the word `SOCKET` for the server's path.
    fn checked_by(check: &str) -> Self {
        let path = std::env::temp_dir().join(format!("probeshim-fuzz-{}", std::process::id()));
        _ = std::fs::remove_file(&path);
        let listener = UnixListener::bind(&path).unwrap();
        let (answers, to_send) = mpsc::channel::<Vec<u8>>();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                // A second connection of the same fetch finds nothing to send, and is closed.
                let Ok(answer) = to_send.try_recv() else { continue };
                _ = connection.write_all(&answer);
                _ = connection.shutdown(Shutdown::Write);
                _ = io::copy(&mut connection, &mut io::sink());
            }
        });
        let check = check.replace("SOCKET", &path.to_string_lossy());
        let text = format!("checks:\n  app:\n    timeout: 30s\n    {check}");
        let config = config::parse(&text, Env::LeaveUnresolved).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { config, answers, runtime }
    }

    /// Has the check fetch and judge `bytes` once.
    fn answer(&self, bytes: &[u8]) {
        self.answers.send(bytes.to_vec()).unwrap();
        let checks = self.config.checks.iter().cloned();
        self.runtime.block_on(inspect_all(checks, &self.config.shared()));
    }
}
