//! What begins a drain, what ends it, and how the process stops.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use crate::kit::*;

/// With any `quiet`, a flood from another test would hold the drain.
pub const AT_ONCE: &str = "drain: {delay: 0s, quiet: 0s, timeout: 1h}";
pub const NEVER: &str = "drain: {delay: 1h, timeout: 2h}";

pub fn running(settings: &str) -> (App, Shim) {
    let app = App::saying("RUNNING");
    let shim = Shim::start_debugging(&(watching(&app, STATE_RULES) + settings));
    (app, shim)
}

/// A drain that only connections to `app` hold.
fn while_connected_to(app: &App, timeout: &str) -> String {
    format!("drain: {{delay: 0s, quiet: 0s, ports: [{}], timeout: {timeout}}}", app.address.port())
}

/// A sidecar whose drain lasts as long as the returned connection.
fn with_open_connection(timeout: &str) -> (App, Shim, TcpStream) {
    let app = App::saying("RUNNING");
    let drain = while_connected_to(&app, timeout);
    let shim = Shim::start_debugging(&(watching(&app, STATE_RULES) + &drain));
    let connection = TcpStream::connect(app.address).unwrap();
    (app, shim, connection)
}

pub fn begin_drain(shim: &Shim) {
    assert_eq!(request(shim.admin, "POST", "/drain", &["Probeshim-Admin: 1"]).unwrap().status, 200);
}

pub fn ask_from(shim: &Shim, source: &str, path: &str, agent: &str) -> u16 {
    let (socket, _) = bound_socket(&format!("{source}:0"));
    socket.connect(&shim.probes.into()).unwrap();
    let mut stream = TcpStream::from(socket);
    let request = format!("GET {path} HTTP/1.0\r\nUser-Agent: {agent}\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    Reply::read(&mut stream).unwrap().status
}

#[test]
fn the_drain_verb_fails_readiness_until_resume() {
    let app = App::saying("RUNNING");
    let check = watching(&app, &format!("{STATE_RULES}\nfailAfter: 1h"));
    let shim = Shim::start_debugging(&format!(
        "{check}paths: {{/status: ready}}\ndrain: {{delay: 300ms}}"
    ));
    for _ in 0..2 {
        assert_eq!(probes(&shim), [200; 3]);
        let began = Instant::now();
        assert_passes(&shim.verb(&["drain"]));
        assert!(began.elapsed() >= Duration::from_millis(300));
        for path in ["/", "/healthz", "/readyz", "/readyz/app", "/status"] {
            assert_eq!(shim.body(path), "draining", "{path}");
        }
        assert_eq!(probes(&shim), [503, 200, 200]);
        assert_eq!([shim.probe("/selfz"), shim.probe("/drained")], [200, 200]);
        assert_has(&shim.verb(&["status"]).stdout, "drained");
        assert_passes(&shim.verb(&["drain"]));
        assert_passes(&shim.verb(&["resume"]));
    }
}

/// A sidecar that has been told of the readiness probes that call it.
fn probed_by(probes: &str, drain: &str) -> (App, Shim) {
    let app = App::saying("RUNNING");
    let shim = Shim::start_with(&(watching(&app, STATE_RULES) + drain), |command| {
        command.env("PROBESHIM_POD", format!(r#"{{"readinessProbes":[{probes}]}}"#));
        command.env("PROBESHIM_LOG", "debug");
    });
    (app, shim)
}

#[test]
fn the_drain_verb_waits_past_the_timeout_until_the_kubelet_has_been_refused_enough() {
    let probe = r#"{"failureThreshold":3,"periodSeconds":3600}"#;
    let (_app, shim) = probed_by(probe, "drain: {delay: 0s, quiet: 0s, timeout: 100ms}");
    let admin = shim.admin.to_string();
    let drain = thread::spawn(move || run(&["drain", "--admin", &admin]));
    for _ in 0..3 {
        shim.expect_drain_to_outlast(A_WHILE);
        assert_eq!(ask_from(&shim, "127.0.0.2", "/readyz", "curl"), 503);
        assert_eq!(ask_from(&shim, "127.0.0.2", "/readyz", "kube-probe/1.34"), 503);
    }
    let ran = drain.join().unwrap();
    assert_passes(&ran);
    assert_has(&ran.stdout, "drained");
}

#[test]
fn the_drain_verb_is_refused_where_readiness_does_not_call_the_sidecar() {
    let (_app, shim) = probed_by("", AT_ONCE);
    assert_fails(&shim.verb(&["drain"]), "no readiness probe of this pod calls the sidecar");
    assert_eq!(shim.body("/healthz"), "ok");
    assert_has(&shim.verb(&["drain", "--hook"]).stdout, "drained");
}

#[test]
fn resume_lets_go_of_those_who_wait() {
    let (_app, shim) = running(NEVER);
    let admin = shim.admin.to_string();
    let drain = thread::spawn(move || run(&["drain", "--admin", &admin]));
    shim.expect_eventually("/readyz", 503);
    let hook = Asked::send(shim.probes, "/drained");
    hook.assert_held_by_the_drain(&shim);
    assert_has(&shim.verb(&["status"]).stdout, "waiting for the delay of 1h");
    assert_passes(&shim.verb(&["resume"]));
    assert_eq!(hook.status(), 200);
    eventually("drain returns", || drain.is_finished());
    assert_fails(&drain.join().unwrap(), "resume");
}

#[test]
fn drained_alone_answers_after_two_seconds_and_starts_nothing() {
    let (_app, shim) = running(NEVER);
    let began = Instant::now();
    assert_eq!(Asked::send(shim.probes, "/drained").status(), 200);
    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_eq!(shim.probe("/readyz"), 200);
}

#[test]
fn a_hook_that_comes_just_before_the_drain_is_held_to_its_end() {
    let (_app, shim, connection) = with_open_connection("1h");
    // On a stalled machine the hook's 2 s can pass before the drain begins. That try shows nothing.
    let hook = loop {
        let sent = Instant::now();
        let hook = Asked::send(shim.probes, "/drained");
        assert_eq!(shim.probe("/selfz"), 200);
        begin_drain(&shim);
        if sent.elapsed() < Duration::from_secs(2) {
            break hook;
        }
        assert_passes(&shim.verb(&["resume"]));
    };
    shim.expect_drain_to_outlast(Duration::from_millis(2500));
    hook.assert_still_held();
    drop(connection);
    assert_eq!(hook.status(), 200);
}

#[test]
fn a_semaphore_in_the_answer_drains_while_it_holds() {
    let stopping = [
        ("{equals: STOPPING}", response(503, &[], "STOPPING")),
        ("{header: X-Stopping, exists: true}", response(200, &["X-Stopping: 1"], "RUNNING")),
    ];
    for (rule, answer) in stopping {
        let app = App::saying("RUNNING");
        let keys = format!("{STATE_RULES}\nfailAfter: 1h\ndrainWhen: [{rule}]");
        let shim = Shim::start_debugging(&(watching(&app, &keys) + AT_ONCE));
        assert_eq!(shim.body("/readyz"), "ok");
        app.send(answer);
        assert_eq!([shim.body("/readyz"), shim.body("/livez")], ["draining", "ok"]);
        assert_has(&shim.verb(&["resume"]).stdout, "still draining");
        app.send(Vec::new());
        assert_eq!(shim.body("/readyz"), "draining", "a failed fetch must change nothing");
        app.say(200, "RUNNING");
        assert_eq!(shim.body("/readyz"), "ok");
    }
}

#[test]
fn a_semaphore_file_drains_every_readiness_path() {
    let app = App::saying("RUNNING");
    for (rule, serving, draining) in [
        ("exists: true", None, Some("")),
        ("exists: false", Some(""), None),
        ("equals: 'true'", Some(""), Some("true")),
    ] {
        let folder = Folder::new();
        let keys = format!("file: {}\ndrainWhen: [{{{rule}}}]", folder.path("flag"));
        let shim = Shim::start_debugging(&(watching(&app, STATE_RULES) + &entry("flag", &keys)));
        for path in ["/readyz/app", "/healthz"] {
            for (content, word) in [(serving, "ok"), (draining, "draining"), (serving, "ok")] {
                match content {
                    Some(content) => _ = folder.write("flag", content),
                    None => _ = std::fs::remove_file(folder.path("flag")),
                }
                assert_eq!(shim.body(path), word, "{rule} on {path}");
            }
        }
    }
}

#[test]
fn verbose_names_every_check_whatever_caused_the_drain() {
    let (app, folder) = (App::saying("RUNNING"), Folder::new());
    let keys = format!("file: {}\ndrainWhen: [{{exists: true}}]", folder.path("flag"));
    let shim = Shim::start_debugging(&(watching(&app, STATE_RULES) + &entry("flag", &keys)));
    assert_eq!(shim.body("/readyz?verbose"), "ok\napp: passing\nflag: passing\n");
    folder.write("flag", "");
    let draining = "draining\napp: passing\nflag: failing\n";
    assert_eq!(shim.body("/readyz?verbose"), draining);
    assert_eq!(shim.body("/readyz/app?verbose"), "draining\napp: passing\n");
    assert_eq!(shim.body("/livez?verbose"), "ok\napp: passing\n");
    begin_drain(&shim);
    let fetches = app.hits();
    assert_eq!(shim.body("/readyz?verbose"), draining);
    assert_eq!(app.hits(), fetches);
}

#[test]
fn a_drain_waits_until_each_balancer_has_been_refused_enough() {
    let (_app, shim) = running(&format!("{AT_ONCE}\npaths: {{/status: ready}}"));
    let balancers = [("127.0.0.2", "/healthz"), ("127.0.0.3", "/status")];
    let ask = |(source, path)| ask_from(&shim, source, path, "balancer");
    // The gap is how long either may be silent later on, halved.
    for pause in [Duration::from_secs(3), Duration::ZERO] {
        assert_eq!(balancers.map(ask), [200, 200]);
        thread::sleep(pause);
    }
    begin_drain(&shim);
    let (hook, began) = (Asked::send(shim.probes, "/drained"), Instant::now());
    for _ in 0..2 {
        assert_eq!(balancers.map(ask), [503, 503]);
    }
    assert_eq!(ask(balancers[0]), 503);
    hook.assert_held_by_the_drain(&shim);
    let waiting_for = shim.status()["drain"]["waitingFor"].clone();
    assert_eq!(waiting_for[1], "balancer 127.0.0.3 to stop sending (2 of 3 health checks refused)");
    // The three refusals came too close together to count, so checks go on until they span 9 s.
    while hook.is_waiting() {
        thread::sleep(A_WHILE);
        assert_eq!(balancers.map(ask), [503, 503]);
    }
    assert!(began.elapsed() >= Duration::from_secs(9));
}

#[test]
fn a_silent_balancer_is_given_twice_its_gap() {
    let (_app, shim) = running(AT_ONCE);
    let gap = Duration::from_millis(300);
    ask_from(&shim, "127.0.0.2", "/", "balancer");
    thread::sleep(gap);
    let last_check = Instant::now();
    ask_from(&shim, "127.0.0.2", "/", "balancer");
    begin_drain(&shim);
    assert_eq!(Asked::send(shim.probes, "/drained").status(), 200);
    assert!(last_check.elapsed() >= gap * 2);
}

#[test]
fn only_a_repeated_caller_of_a_balancers_path_is_a_balancer() {
    let (_app, shim) = running(AT_ONCE);
    ask_from(&shim, "127.0.0.2", "/healthz", "curl");
    for _ in 0..3 {
        ask_from(&shim, "127.0.0.3", "/healthz", "kube-probe/1.34");
        ask_from(&shim, "127.0.0.4", "/readyz", "curl");
        ask_from(&shim, "127.0.0.5", "/metrics", "Prometheus");
        let claimed = b"PROXY TCP4 127.0.0.6 127.0.0.1 1 2\r\nGET / HTTP/1.0\r\n\r\n";
        exchange(shim.probes, claimed).unwrap();
    }
    let status = shim.status();
    let balancers = status["drain"]["balancers"].as_array().unwrap();
    assert_eq!(balancers.iter().map(|seen| &seen["address"]).collect::<Vec<_>>(), ["127.0.0.1"]);
}

#[test]
fn the_sidecars_own_fetch_is_no_connection_to_wait_for() {
    let (app, shim, connection) = with_open_connection("1h");
    let _gate = Gate::before(&app, "RUNNING");
    let liveness = Asked::send(shim.probes, "/livez");
    eventually("the fetch begins", || app.hits() == 1);
    begin_drain(&shim);
    assert_eq!(Asked::send(shim.probes, "/healthz").status(), 503);
    let hook = Asked::send(shim.probes, "/drained");
    hook.assert_held_by_the_drain(&shim);
    drop(connection);
    assert_eq!(hook.status(), 200);
    assert!(liveness.is_waiting());
}

#[test]
fn a_half_closed_client_is_waited_for_but_not_a_fetch_that_was_given_up() {
    let app = App::saying("");
    let _stuck = Gate::before(&app, "RUNNING");
    let drain = while_connected_to(&app, "1h");
    let shim = Shim::start_debugging(&(watching(&app, "timeout: 200ms") + &drain));
    assert_eq!(shim.probe("/readyz"), 503);
    let client = Asked::send(app.address, "/slow");
    client.half_close();
    begin_drain(&shim);
    let wanted = serde_json::json!([format!("1 connection to port {}", app.address.port())]);
    eventually("only the client is waited for", || shim.status()["drain"]["waitingFor"] == wanted);
}

#[test]
fn a_drain_that_times_out_says_what_it_was_waiting_for() {
    let (app, shim, _connection) = with_open_connection("300ms");
    assert_passes(&shim.verb(&["drain"]));
    shim.expect_log(&format!("to port {}", app.address.port()));
    assert_eq!(shim.metric(r#"probeshim_drains_total{result="timeout"}"#), 1.0);
    assert_eq!(shim.body("/readyz"), "draining");
}

#[test]
fn sigterm_drains_answers_held_hooks_and_exits_0() {
    let (_app, mut shim, connection) = with_open_connection("1h");
    shim.signal("TERM");
    shim.expect_eventually("/readyz", 503);
    let hooks = [Asked::send(shim.probes, "/drained"), Asked::send(shim.probes, "/drained")];
    assert_passes(&shim.verb(&["resume"]));
    shim.signal("TERM");
    hooks[1].assert_held_by_the_drain(&shim);
    assert_eq!(probes(&shim), [503, 200, 200]);
    drop(connection);
    assert_eq!(hooks.map(Asked::status), [200, 200]);
    shim.expect_exit(0);
}

#[test]
fn sigterm_after_a_finished_drain_does_not_start_another() {
    let (app, mut shim, connection) = with_open_connection("1h");
    drop(connection);
    begin_drain(&shim);
    assert_eq!(Asked::send(shim.probes, "/drained").status(), 200);
    let _late = TcpStream::connect(app.address).unwrap();
    shim.signal("TERM");
    shim.expect_exit(0);
}

#[test]
fn sigterm_ends_the_wait_only_once_every_server_is_gone() {
    let (app, (_closed, gone)) = (App::saying(""), bound_socket("127.0.0.1:0"));
    let config = watching(&app, "") + &entry("gone", &format!("tcp: {gone}")) + NEVER;
    let mut shim = Shim::start_debugging(&config);
    shim.signal("TERM");
    shim.expect_drain_to_outlast(A_WHILE * 2);
    drop(app);
    shim.expect_exit(0);
}

#[test]
fn sigint_stops_at_once_even_during_a_drain() {
    let folder = Folder::new();
    let mut shim =
        Shim::start_debugging(&(one_check(&format!("file: {}", folder.path("up"))) + NEVER));
    shim.signal("TERM");
    // With no server among its sources, nothing shows that the app is gone.
    shim.expect_drain_to_outlast(A_WHILE * 2);
    shim.signal("INT");
    shim.expect_exit(0);
}
