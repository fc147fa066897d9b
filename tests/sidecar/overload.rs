//! Crowds and costly checks, none of which may hold up another probe.

use std::collections::VecDeque;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::draining::{NEVER, begin_drain};
use crate::kit::*;

/// Takes seconds on a few kilobytes of `noise`.
pub const SLOW_REGEX: &str = "(?:[ab]?){30000}[cd]";

pub fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| if random.bool() { 'a' } else { 'b' }).collect()
}

/// Crowds take turns, so that together they fit the usual limit of 1,024 open files.
pub fn turn_for_a_crowd() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// More callers than the probe port has slots.
const CROWD: usize = 400;
const FLOOD_MEMORY_KIB: u64 = 16 << 10;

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

/// Sends each of `starts` in turn on 2,000 connections, of which the newest stay open.
#[track_caller]
fn assert_flood_is_harmless(starts: &[&[u8]]) {
    let _turn = turn_for_a_crowd();
    let app = App::saying("RUNNING");
    let shim = start_with_files(1024, &(watching(&app, STATE_RULES) + NEVER));
    begin_drain(&shim);
    let hook = Asked::send(shim.probes, "/drained");
    let before = shim.peak_memory();
    let mut crowd = VecDeque::new();
    for (number, start) in starts.iter().cycle().take(2_000).enumerate() {
        let mut stream = TcpStream::connect(shim.probes).unwrap();
        _ = stream.write_all(start);
        crowd.push_front(stream);
        crowd.truncate(CROWD);
        if number % 100 == 99 {
            assert_eq!(Asked::send(shim.probes, "/livez").status(), 200);
        }
    }
    assert_eq!(app.hits(), 20);
    assert!(shim.metric(r#"probeshim_dropped_total{what="connection"}"#) > 0.0);
    assert!(hook.is_waiting());
    assert_passes(&shim.verb(&["resume"]));
    assert_eq!(hook.status(), 200);
    let taken = shim.peak_memory().saturating_sub(before);
    println!("the flood took {taken} KiB");
    assert!(taken < FLOOD_MEMORY_KIB, "{taken} KiB");
}

#[test]
fn a_flood_of_idle_connections_cuts_off_no_probe_fetch_or_hook() {
    // The kernel keeps the silent ones back for a while, so the others alone must fill the port.
    let unended = b"GET /livez HTTP/1.1\r\n";
    assert_flood_is_harmless(&[b"", b"G", b"GET /livez HTT", unended, b"PROXY TCP4 "]);
}

#[test]
fn a_flood_of_the_longest_heads_takes_little_memory() {
    let head = format!("GET /drained HTTP/1.1\r\nCookie: {}", "a".repeat(16_000));
    assert_flood_is_harmless(&[head.as_bytes(), format!("{head}\r\n\r\n").as_bytes()]);
}

#[test]
fn requests_that_wait_keep_none_of_their_many_headers() {
    let _turn = turn_for_a_crowd();
    let headers: String = (0..99).map(|n| format!("x{n}{}: b\r\n", "a".repeat(150))).collect();
    let app = App::tcp(wait_for_hangup);
    let shim = Shim::start(&one_check(&format!("http: {}\ntimeout: 1m", app.url())));
    let before = shim.peak_memory();
    let ask = |_| {
        let asked =
            Asked::send_bytes(shim.probes, &format!("GET /readyz HTTP/1.1\r\n{headers}\r\n"));
        // Gives the sidecar its turn to read the request.
        assert_eq!(shim.probe("/selfz"), 200);
        asked
    };
    let waiting: Vec<_> = (0..250).map(ask).collect();
    assert!(waiting.iter().all(Asked::is_waiting));
    let each = shim.peak_memory().saturating_sub(before) / waiting.len() as u64;
    println!("each took {each} KiB");
    assert!(each < 48, "{each} KiB");
}

#[test]
fn liveness_paths_that_callers_invent_are_not_stored() {
    let app = App::saying("RUNNING");
    let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\ninterval: 1h")));
    assert_eq!(shim.probe("/livez/app"), 200);
    let before = shim.peak_memory();
    // Together these paths take 7 MiB.
    for repeats in 3000..3500 {
        assert_eq!(shim.probe(&format!("/livez/app{}", ",app".repeat(repeats))), 200);
    }
    let taken = shim.peak_memory().saturating_sub(before);
    assert!(taken < 2 << 10, "{taken} KiB");
}

#[test]
fn callers_that_never_read_a_long_metrics_page_take_little_memory() {
    let _turn = turn_for_a_crowd();
    let app = App::saying("");
    let keys = format!("http: {}", app.url());
    let checks: String = (0..60).map(|n| entry(&format!("check-{n:050}"), &keys)).collect();
    let shim = Shim::start(&format!("checks:\n{checks}"));
    let before = shim.peak_memory();
    let ask = |_| {
        let (socket, _) = bound_socket("127.0.0.1:0");
        socket.set_recv_buffer_size(4096).unwrap();
        socket.connect(&shim.probes.into()).unwrap();
        socket.send(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
        // Gives the sidecar its turn to write the page.
        assert_eq!(shim.probe("/selfz"), 200);
        socket
    };
    let _crowd: Vec<_> = (0..250).map(ask).collect();
    let taken = shim.peak_memory().saturating_sub(before);
    println!("the crowd took {taken} KiB");
    assert!(taken < FLOOD_MEMORY_KIB, "{taken} KiB");
    assert_eq!(shim.metric("probeshim_draining"), 0.0);
}

#[test]
fn the_kernel_holds_little_for_a_caller_that_never_reads() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, ""));
    let mut stream = TcpStream::connect(shim.probes).unwrap();
    stream.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
    let requests = "GET /metrics HTTP/1.1\r\n\r\n".repeat(1000);
    while stream.write_all(requests.as_bytes()).is_ok() {}
    let ends = [shim.probes, stream.local_addr().unwrap()].map(|it| format!(":{:04X}", it.port()));
    let mut queued = 0;
    // The list can skip a row while other sockets come and go.
    eventually("the sidecar's end is listed with unread requests", || {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let rows = sockets.lines().map(|row| Vec::from_iter(row.split_whitespace()));
        let own = rows.filter(|row| row[1].ends_with(&ends[0]) && row[2].ends_with(&ends[1]));
        let queues = own.take(1).flat_map(|row| row[4].split(':'));
        queued = queues.map(|bytes| u64::from_str_radix(bytes, 16).unwrap()).sum();
        queued > 0
    });
    assert!(queued < 256 << 10, "{queued} bytes");
}

#[test]
fn a_flood_of_http2_takes_little_memory() {
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        let length = (payload.len() as u32).to_be_bytes();
        [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
    };
    // In HPACK: POST, http, the path /, and a cookie of 15,000 bytes.
    let head = [&[0x83, 0x86, 0x84, 0x0f, 0x11, 0x7f, 0x99, 0x74][..], &[b'a'; 15_000]].concat();
    let mut start = [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(), frame(4, 0, 0, b"")].concat();
    // The first request never ends, so the others queue behind it with their bodies.
    start.extend(frame(1, 4, 1, &head));
    for stream in [3, 5, 7] {
        start.extend([frame(1, 4, stream, &head), frame(0, 0, stream, &[0; 16_000])].concat());
    }
    assert_flood_is_harmless(&[&start]);
}

#[test]
fn callers_of_drained_that_hung_up_give_way_and_one_that_half_closes_is_answered() {
    let app = App::saying("RUNNING");
    let shim = Shim::start_debugging(&(watching(&app, STATE_RULES) + NEVER));
    begin_drain(&shim);
    let patient = Asked::send(shim.probes, "/drained");
    (0..CROWD).for_each(|_| drop(Asked::send(shim.probes, "/drained")));
    let half_closed = Asked::send(shim.probes, "/drained");
    half_closed.half_close();
    let late = Asked::send(shim.probes, "/drained");
    late.assert_held_by_the_drain(&shim);
    assert_passes(&shim.verb(&["resume"]));
    assert_eq!([patient, half_closed, late].map(Asked::status), [200; 3]);
}

/// Asks for the check `slow`, and asserts that others are answered while it is not.
#[track_caller]
fn assert_holds_up_no_one(slow: &App, keys: &str, callers: usize) {
    let quick = App::saying("");
    let shim = Shim::start(&(watching(&quick, "") + &entry("slow", keys)));
    let waiting: Vec<_> = (0..callers).map(|_| Asked::send(shim.probes, "/readyz/slow")).collect();
    eventually("the fetch begins", || slow.hits() == 1);
    // Several rounds, so that some come after the slow answer has arrived and is being judged.
    for path in ["/selfz", "/readyz/app", "/metrics"].repeat(5) {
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
    let _turn = turn_for_a_crowd();
    let app = App::tcp(wait_for_hangup);
    assert_holds_up_no_one(&app, &format!("http: {}", app.url()), CROWD);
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
    let _turn = turn_for_a_crowd();
    let app = App::saying("");
    let gate = Gate::before(&app, "RUNNING");
    // With few slots, a debug build turns them over as fast as a release build does with many.
    let shim = start_with_files(128, &watching(&app, STATE_RULES));
    let liveness = Asked::send(shim.probes, "/livez");
    eventually("the fetch begins", || app.hits() == 1);
    let _crowd: Vec<_> = (0..CROWD).map(|_| Asked::send(shim.probes, "/readyz")).collect();
    assert_eq!(Asked::send(shim.probes, "/selfz").status(), 200);
    drop(gate);
    assert_eq!(liveness.status(), 200);
}
