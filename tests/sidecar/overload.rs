//! Crowds and costly checks, none of which may hold up another probe.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use crate::draining::begin_drain;
use crate::kit::*;

/// Takes seconds on a few kilobytes of `noise`.
const SLOW_REGEX: &str = "(?:[ab]?){30000}[cd]";

fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| if random.bool() { 'a' } else { 'b' }).collect()
}

/// Enough for all the crowds here at once.
fn allow_open_files() {
    let count = 12_000;
    let allowed = rlimit::increase_nofile_limit(count).unwrap();
    assert!(allowed >= count, "this test needs {count} open files; see ulimit -Hn");
}

fn start_with_files(limit: u32, config: &str) -> Shim {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("probeshim.yaml");
    std::fs::write(&path, config).unwrap();
    let serve = serve_command(path);
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"ulimit -n {limit} && exec "$0" "$@""#)]);
    command.arg(serve.get_program()).args(serve.get_args());
    Shim::spawn(command, folder)
}

#[test]
fn five_thousand_idle_connections_cut_off_no_probe_fetch_or_hook() {
    allow_open_files();
    let app = App::saying("RUNNING");
    let drain = "drain: {delay: 1h, timeout: 2h}";
    let shim = start_with_files(1024, &(watching(&app, STATE_RULES) + drain));
    begin_drain(&shim);
    let hook = Asked::send(shim.probes, "/drained");
    let long_head = format!("GET /livez HTTP/1.1\r\nCookie: {}", "a".repeat(15_000));
    let starts = ["", "GET /livez HTT", "PROXY TCP4 ", &long_head];
    let mut crowd = Vec::new();
    for start in starts.iter().cycle().take(5_000) {
        let mut stream = TcpStream::connect(shim.probes).unwrap();
        _ = stream.write_all(start.as_bytes());
        crowd.push(stream);
        if crowd.len() % 250 == 0 {
            assert_eq!(Asked::send(shim.probes, "/livez").status(), 200);
        }
    }
    assert_eq!(app.hits(), 20);
    assert!(hook.is_waiting());
    assert_passes(&shim.verb(&["resume"]));
    assert_eq!(hook.status(), 200);
    // A debug build's code alone takes much of the allowance.
    if std::env::var("PROBESHIM_BIN").is_ok_and(|path| path.contains("release")) {
        let peak = shim.memory("VmHWM");
        assert!(peak < 24 << 10, "{peak} KiB");
    }
}

/// Asks for the check `slow`, and asserts that others are answered while it is not.
#[track_caller]
fn assert_holds_up_no_one(slow: &App, keys: &str, callers: usize) {
    let quick = App::saying("");
    let shim = Shim::start(&(watching(&quick, "") + &entry("slow", keys)));
    let waiting: Vec<_> = (0..callers).map(|_| Asked::send(shim.probes, "/readyz/slow")).collect();
    eventually("the fetch begins", || slow.hits() == 1);
    // By then the answer is being judged.
    within(A_WHILE / 5, || false);
    for path in ["/selfz", "/readyz/app", "/metrics"] {
        assert_eq!(Asked::send(shim.probes, path).status(), 200, "{path}");
    }
    assert!(waiting.iter().any(Asked::is_waiting), "the others had to wait for the slow check");
}

#[test]
fn a_silent_app_holds_up_no_one() {
    let app = App::tcp(wait_for_hangup);
    assert_holds_up_no_one(&app, &format!("http: {}", app.url()), 10);
}

#[test]
fn a_crowd_that_waits_for_a_silent_app_holds_up_no_one() {
    allow_open_files();
    let app = App::tcp(wait_for_hangup);
    assert_holds_up_no_one(&app, &format!("http: {}", app.url()), 1_000);
}

#[test]
fn a_slow_rule_holds_up_no_one() {
    for size in [16_000, 1 << 20] {
        let app = App::saying(&noise(size));
        let rules =
            format!("ready: [{{any: [{}]}}]", format!("{{matches: '{SLOW_REGEX}'}},").repeat(2));
        assert_holds_up_no_one(&app, &format!("http: {}\n{rules}", app.url()), 1);
    }
}

#[test]
fn a_slow_until_holds_up_no_one() {
    let reply = noise(1 << 20);
    let app = App::tcp(move |stream| _ = stream.write_all(reply.as_bytes()));
    let source = format!("tcp: {{address: '{}', until: '{SLOW_REGEX}'}}", app.address);
    assert_holds_up_no_one(&app, &source, 1);
}

#[test]
fn a_slow_rule_is_cut_off_at_the_timeout() {
    let app = App::saying(&noise(1 << 20));
    let keys = format!("timeout: 300ms\nready: [{{not: {{matches: '{SLOW_REGEX}'}}}}]");
    let shim = Shim::start(&watching(&app, &keys));
    assert_eq!(Asked::send(shim.probes, "/readyz").status(), 503);
}

#[test]
fn a_json_path_that_explodes_on_a_body_is_unknown() {
    let app = App::saying(&format!("{}1{}", "[".repeat(150), "]".repeat(150)));
    let keys = "ready: [{json: '$..*..*..*..*..*..*..*', exists: true}]";
    assert_fails(&run_with_config(watching(&app, keys), &["check"]), "too many steps");
}

#[test]
fn a_crowd_of_readiness_callers_does_not_cut_off_liveness() {
    allow_open_files();
    let app = App::saying("");
    let gate = Gate::before(&app, "RUNNING");
    // With few places, a debug build turns them over as fast as a release build does with many.
    let shim = start_with_files(128, &watching(&app, STATE_RULES));
    let liveness = Asked::send(shim.probes, "/livez");
    eventually("the fetch begins", || app.hits() == 1);
    let _crowd: Vec<_> = (0..500).map(|_| Asked::send(shim.probes, "/readyz")).collect();
    assert_eq!(Asked::send(shim.probes, "/selfz").status(), 200);
    drop(gate);
    assert_eq!(liveness.status(), 200);
}
