//! What is logged, and what happens when no one reads it.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::Value;

use crate::draining::begin_drain;
use crate::kit::*;
use crate::probe_port::ask_in_http2;

const RULES: &str = "ready: [{equals: RUNNING}]";

#[test]
fn each_change_of_verdict_or_reason_is_one_line_and_a_probe_is_none() {
    let app = App::saying("");
    let shim = Shim::start_with(&watching(&app, RULES), |command| {
        command.args(["--log-format", "json"]);
    });
    for state in ["RUNNING", "STARTING", "say \"STOP\"\nnow"] {
        app.say(200, state);
        (0..5).for_each(|_| _ = shim.probe("/readyz"));
    }
    shim.expect_log("STOP");
    let lines: Vec<Value> = shim.log().lines().map(|line| line.parse().unwrap()).collect();
    let messages: Vec<_> = lines.iter().map(|line| &line["message"]).collect();
    assert_eq!(messages, ["serving", "passing", "failing", "failing"]);
    assert_eq!([&lines[2]["check"], &lines[2]["probe"]], ["app", "ready"]);
    assert_eq!(lines[2]["reason"], r#"{equals: RUNNING} is false: saw "STARTING""#);
}

#[test]
fn a_flapping_check_cannot_flood_the_log() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, RULES));
    for round in 0..150 {
        for state in ["RUNNING", &format!("queue {round}"), &format!("lag {round}")] {
            app.say(200, state);
            shim.probe("/readyz");
        }
    }
    let lines = shim.log().lines().count();
    assert!((3..75).contains(&lines), "{lines} lines for 450 changes");
}

#[test]
fn the_debug_log_tells_of_each_probe_fetch_and_drain_decision_but_of_no_secret() {
    const SECRET: &str = "hunter2-hunter2";
    let app = App::saying(&format!("bad key {SECRET}"));
    let source =
        format!("http: {{url: '{}?key=${{KEY}}', headers: {{X-Key: '${{KEY}}'}}}}", app.url());
    let (_closed, nowhere) = bound_socket("127.0.0.1:0");
    let config = one_check(&format!("{source}\n{RULES}\nidleWhen: [{{equals: IDLE}}]"))
        + &entry("down", &format!("http: 'http://{nowhere}/?key=${{KEY}}'"))
        + "drain: {delay: 0s, quiet: 0s, timeout: 1h}";
    let shim = Shim::start_with(&config, |command| {
        command.env("PROBESHIM_LOG", "debug").env("KEY", SECRET);
    });
    for _ in 0..3 {
        assert_eq!(shim.probe(&format!("/readyz?key={SECRET}")), 503);
    }
    assert_eq!(shim.probe(&format!("/{SECRET}")), 404);
    shim.expect_log("unknown path");
    let log = shim.log();
    for line in ["answered a probe path=/readyz ", "fetched check=app ", "failure=\"refused\""] {
        assert_eq!(log.matches(line).count(), 3, "{line}");
    }
    begin_drain(&shim);
    shim.expect_log("the drain changes its step from=Traffic to=Work");
    shim.expect_log("waiting_for=idleWhen of app: {equals: IDLE} is false: saw \"bad key ");
    assert_lacks(&shim.log(), SECRET);
}

#[test]
fn the_debug_log_has_no_lines_from_libraries() {
    let app = App::saying("");
    let shim = Shim::start_debugging(&watching(&app, ""));
    // The HTTP/2 library has a debug line for each frame.
    let answers = ask_in_http2(&shim, &[("GET", "/readyz?key=PRIVATE", b"")]);
    assert_eq!(answers[0].0, 200);
    shim.expect_log("answered a probe");
    for word in ["frame", "PRIVATE"] {
        assert_lacks(&shim.log(), word);
    }
}

#[test]
fn a_bad_log_level_gets_a_warning_and_stops_nothing() {
    let app = App::saying("");
    let shim = Shim::start_with(&watching(&app, ""), |command| {
        command.env("PROBESHIM_LOG", "loud");
    });
    assert_eq!(shim.probe("/readyz"), 200);
    shim.expect_log("passing");
    assert_has(&shim.log(), "PROBESHIM_LOG is ignored");
    assert_lacks(&shim.log(), "DEBUG");
}

/// A sidecar that logs into a pipe. Killed when it is dropped.
struct Piped {
    child: Child,
    probes: SocketAddr,
}

impl Piped {
    fn start(config_path: &str) -> (Self, BufReader<ChildStdout>) {
        let mut command = serve_command(config_path);
        let mut child = command.arg("--log-format=json").stdout(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stdout.take().unwrap());
        let serving: Value = (&mut log).lines().next().unwrap().unwrap().parse().unwrap();
        (Self { child, probes: serving["listen"].as_str().unwrap().parse().unwrap() }, log)
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn a_blocked_or_closed_stdout_stalls_no_probe() {
    let folder = Folder::new();
    let keys = format!("file: {}\nlive: [{{equals: UP}}]", folder.path("state"));
    let checks: String = (0..40).map(|n| entry(&format!("check-{n}"), &keys)).collect();
    let config = folder.write("config", format!("checks:\n{checks}"));
    for is_closed in [false, true] {
        let (mut shim, log) = Piped::start(&config);
        let _unread = (!is_closed).then_some(log);
        for (state, status) in [("UP", 200), ("DOWN", 503)].repeat(10) {
            folder.write("state", state);
            assert_eq!(Asked::send(shim.probes, "/livez").status(), status);
        }
        let metrics = || get(shim.probes, "/metrics").unwrap().body;
        if !is_closed {
            eventually("lines are dropped", || !metrics().contains("{what=\"log_line\"} 0\n"));
        }
        assert!(signal("INT", shim.child.id()));
        eventually("it exits", || shim.child.try_wait().unwrap().is_some_and(|it| it.success()));
    }
}
