//! A sidecar that is short of CPU, threads or memory still gives the right verdicts.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use probeshim::api::config::{self, Env};

use crate::kit::*;

const NOBODY: u32 = 65534;

/// The status of `path` when the app, on each request, stops the sidecar for `stall` and meanwhile
/// does `during`, and then does `after`. The check's timeout is 2 s.
fn probe_across_a_stall(
    path: &str,
    stall: Duration,
    during: fn(&mut TcpStream),
    after: fn(&mut TcpStream),
) -> u16 {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, "ready: [{contains: ok}]\nlive: []\ntimeout: 2s"));
    let sidecar = shim.pid();
    app.behave(move |_, stream| {
        assert!(signal("STOP", sidecar));
        sleep(stall);
        during(stream);
        assert!(signal("CONT", sidecar));
        after(stream);
    });
    shim.probe(path)
}

fn answer(stream: &mut TcpStream) {
    _ = stream.write_all(&response(200, &[], "ok"));
}

#[test]
fn an_answer_that_came_during_a_stall_passes() {
    assert_eq!(probe_across_a_stall("/readyz", Duration::from_millis(2100), answer, |_| {}), 200);
}

#[test]
fn a_large_answer_that_follows_a_stall_still_has_time_to_be_judged() {
    let answer_at_length = |stream: &mut TcpStream| {
        _ = stream.write_all(&response(200, &[], ".".repeat(4 << 20) + "ok"));
    };
    let stall = Duration::from_millis(2500);
    assert_eq!(probe_across_a_stall("/readyz", stall, |_| {}, answer_at_length), 200);
}

#[test]
fn a_stall_that_ends_just_before_the_deadline_takes_no_time_from_the_app() {
    let answer_soon = |stream: &mut TcpStream| {
        sleep(Duration::from_millis(400));
        answer(stream);
    };
    let stall = Duration::from_millis(1800);
    assert_eq!(probe_across_a_stall("/livez", stall, |_| {}, answer_soon), 200);
}

#[test]
fn an_app_that_hung_up_during_a_stall_is_not_restarted() {
    let hang_up = |stream: &mut TcpStream| _ = stream.shutdown(std::net::Shutdown::Both);
    assert_eq!(probe_across_a_stall("/livez", Duration::from_secs(1), hang_up, |_| {}), 200);
}

#[test]
fn an_app_that_stays_silent_after_a_stall_is_restarted() {
    assert_eq!(
        probe_across_a_stall("/livez", Duration::from_secs(1), |_| {}, wait_for_hangup),
        503
    );
}

/// A command that runs as a user to whom the limit on processes applies. Root is exempt from it.
fn unprivileged(program: &str) -> Command {
    let mut command = Command::new(program);
    if std::fs::metadata("/proc/self").unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Serves `config` from `folder`, and lets the kernel refuse every new thread: from the very start,
/// or once the sidecar is up.
fn serve_at_the_thread_limit(folder: &Folder, config: &str, from_the_start: bool) -> Shim {
    // The other user may not be able to reach the build's folder.
    let program = folder.path("probeshim");
    output_of(Command::new("cp").arg(probeshim().get_program()).arg(&program), "");
    let mut serve = unprivileged("prlimit");
    serve.args(from_the_start.then_some("--nproc=1")).arg(&program);
    serve.args(serve_command(folder.write("probeshim.yaml", config)).get_args());
    let shim = Shim::spawn(serve, tempfile::tempdir().unwrap());
    // The sidecar answers only once it has started its threads.
    assert_eq!(shim.probe("/selfz"), 200);
    output_of(unprivileged("prlimit").args(["--nproc=1", "--pid", &shim.pid().to_string()]), "");
    shim
}

#[test]
fn checks_reloads_logs_and_drains_work_when_no_thread_can_start() {
    for from_the_start in [false, true] {
        let (app, folder) = (App::saying(&"up ".repeat(500_000)), Folder::new());
        let files = |count: usize| -> String {
            let keys = format!("file: {}\nready: [{{equals: UP}}]", folder.path("state"));
            (0..count).map(|n| entry(&format!("file{n}"), &keys)).collect()
        };
        let drain = format!("drain: {{delay: 0s, quiet: 1ms, ports: [{}]}}", app.address.port());
        let config = |count| watching(&app, "ready: [{matches: 'up$'}]") + &files(count) + &drain;
        let mut shim = serve_at_the_thread_limit(&folder, &config(8), from_the_start);

        for (state, wanted) in [("DOWN", 503), ("UP", 200)] {
            folder.write("state", state);
            assert_eq!(shim.probe("/readyz"), wanted, "{state}");
        }
        shim.expect_log("DOWN");
        folder.write("probeshim.yaml", config(9));
        shim.signal("HUP");
        shim.expect_eventually("/readyz/file8", 200);
        let threads = std::fs::read_dir(format!("/proc/{}/task", shim.pid())).unwrap().count();
        assert_eq!(threads, if from_the_start { 1 } else { 4 });

        let client = TcpStream::connect(app.address).unwrap();
        shim.signal("TERM");
        eventually("the drain counts the connection", || {
            shim.status()["drain"].to_string().contains("1 connection")
        });
        drop(client);
        shim.expect_exit(0);
        assert_has(&shim.log(), "stopping");
    }
}

/// Asserts that the peak is within the limit that wiring sets, less the part that is set aside for
/// a flood of connections.
#[track_caller]
pub fn assert_peak_within_limit(shim: &Shim, config: &str) {
    let limit = config::parse(config, Env::LeaveUnresolved).ok().unwrap().memory_limit() as u64;
    let peak = shim.peak_memory() >> 10;
    assert!(peak < limit - 16, "{peak} MiB, with a limit of {limit} MiB");
}

#[test]
fn many_huge_heads_at_once_stay_within_the_memory_limit() {
    let one_long = format!("X-Trace: {}\r\n", "x".repeat(500_000));
    let many_short: String = (0..8000).map(|n| format!("X-{n}: {}\r\n", "x".repeat(50))).collect();
    for headers in [one_long, many_short] {
        for (rules, is_read) in [("", false), ("ready: [{header: X-Last, equals: ok}]", true)] {
            const CHECKS: usize = 40;
            let app = App::saying("");
            let (headers, all_sent) = (headers.clone(), std::sync::Barrier::new(CHECKS));
            app.behave(move |_, stream| {
                _ = write!(stream, "HTTP/1.1 200 OK\r\n{headers}");
                all_sent.wait();
                _ = write!(stream, "X-Last: ok\r\nContent-Length: 2\r\n\r\nok");
            });
            let keys = format!("http: {}\nlive: []\n{rules}", app.url());
            let checks: String = (0..CHECKS).map(|n| entry(&format!("c{n}"), &keys)).collect();
            let config = format!("checks:\n{checks}");
            let shim = Shim::start(&config);
            // Heads that rules read must be held, and may not all fit. That restarts nothing.
            assert_eq!(shim.probe(if is_read { "/livez" } else { "/readyz" }), 200);
            assert_peak_within_limit(&shim, &config);
        }
    }
}

#[test]
fn a_rule_finds_its_header_at_the_end_of_a_huge_head() {
    let app = App::saying("");
    let long = format!("X-Trace: {}!", "x".repeat(500_000));
    app.send(response(200, &[&long, "X-Last: ok"], ""));
    let rules = "[{header: X-Last, equals: ok}, {header: X-Trace, contains: '!'}]";
    assert_passes(&check(&format!("http: {}\nready: {rules}", app.url())));
}
