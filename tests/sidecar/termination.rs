//! A pod's deletion, as its hooks bring it about, and what a restart of the sidecar keeps.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::draining::{AT_ONCE, NEVER, ask_from, begin_drain, running};
use crate::kit::*;

/// The sidecar's own preStop hook. It returns once the sidecar has heard of it.
fn sidecar_hook(shim: &Shim) -> JoinHandle<Ran> {
    let admin = shim.admin.to_string();
    let hook = thread::spawn(move || run(&["drain", "--hook", "--admin", &admin]));
    shim.expect_log("draining because of the preStop hook");
    hook
}

#[test]
fn a_deletion_after_a_finished_drain_waits_the_full_delay_once() {
    let (_app, shim) = running("drain: {delay: 1s}");
    assert_passes(&shim.verb(&["drain"]));
    let began = Instant::now();
    let early_app_hook = Asked::send(shim.probes, "/drained");
    let hook = sidecar_hook(&shim);
    assert_eq!(early_app_hook.status(), 200);
    assert!(began.elapsed() >= Duration::from_secs(1));
    assert_passes(&hook.join().unwrap());
    assert_passes(&shim.verb(&["drain", "--hook"]));
    assert_eq!(shim.metric(r#"probeshim_drains_total{result="completed"}"#), 2.0);
    assert_has(&shim.verb(&["resume"]).stdout, "still draining because of the preStop hook");
}

/// A worker that says how many jobs it has, and a sidecar that tells it to stop through `listener`.
fn worker_told_through(listener: &App, keys: &str) -> (App, Shim) {
    let worker = App::saying("15 jobs");
    let notify = format!("{{http: {{url: '{}', method: POST}}}}", listener.url());
    let drain = format!("drain: {{delay: 0s, quiet: 0s, timeout: 1h, notify: {notify}}}");
    let shim = Shim::start_debugging(&(watching(&worker, keys) + &drain));
    (worker, shim)
}

const IDLE_WHEN: &str = "ready: []\nidleWhen: [{equals: 0 jobs}]";

#[test]
fn only_both_hooks_together_notify_and_then_the_work_is_waited_for() {
    let listener = App::saying("");
    let (worker, shim) = worker_told_through(&listener, IDLE_WHEN);
    begin_drain(&shim);
    let restart_hook = Asked::send(shim.probes, "/drained");
    eventually("the work shows", || shim.verb(&["status"]).stdout.contains("idleWhen of app"));
    assert_has(&get(shim.admin, "/").unwrap().body, "busy");
    assert_passes(&shim.verb(&["resume"]));
    assert_eq!(restart_hook.status(), 200);

    let hook = sidecar_hook(&shim);
    shim.expect_drain_to_outlast(A_WHILE);
    assert_eq!(listener.hits(), 0);
    let app_hooks = [(); 2].map(|()| Asked::send(shim.probes, "/drained"));
    eventually("notify is called", || shim.status()["drain"]["notify"] == "done");
    app_hooks[0].assert_held_by_the_drain(&shim);
    worker.say(200, "0 jobs");
    assert_eq!(app_hooks.map(Asked::status), [200, 200]);
    assert_has(&hook.join().unwrap().stdout, "notify done");
    assert_eq!(listener.hits(), 1);
    assert!(listener.requests()[0].starts_with("POST /status "));
}

#[test]
fn a_restart_of_only_the_sidecar_does_not_notify_however_it_was_wired() {
    const NATIVE: &str = r#"{"nativeSidecar":true}"#;
    for (facts, is_config_in_a_file, hook_arrives, calls) in [
        (NATIVE, true, true, 0),
        (NATIVE, false, true, 0),
        // The hook of a frozen or starved sidecar can fail.
        (NATIVE, true, false, 0),
        ("", true, true, 0),
        ("", false, true, 0),
        // Outside a pod, the app is stopped along with its sidecar.
        ("", true, false, 1),
        ("", false, false, 1),
    ] {
        let (app, listener) = (App::saying(""), App::saying(""));
        let notify = format!("{{http: '{}'}}", listener.url());
        let drain = format!("drain: {{delay: 0s, quiet: 0s, timeout: 1h, notify: {notify}}}");
        let config = watching(&app, "") + &drain;
        let mut shim = Shim::start_with(&config, |command| {
            command.env("PROBESHIM_POD", facts);
            if !is_config_in_a_file {
                command.env_remove("PROBESHIM_CONFIG").env("PROBESHIM_CONFIG_TEXT", &config);
            }
        });
        if hook_arrives {
            assert_passes(&shim.verb(&["drain", "--hook"]));
        }
        shim.signal("TERM");
        shim.expect_exit(0);
        assert_eq!(listener.hits(), calls, "{:?}", (facts, is_config_in_a_file, hook_arrives));
    }
}

#[test]
fn the_pods_facts_come_from_a_variable_that_wins_over_the_older_flags() {
    let app = App::saying("");
    let shim = Shim::start_with(&watching(&app, ""), |command| {
        let facts = r#"{"defaultDelaySeconds":40,"defaultTimeoutSeconds":90}"#;
        command.env("PROBESHIM_POD", facts).arg("--least-delay=1h");
    });
    begin_drain(&shim);
    let status = shim.status()["drain"].take();
    assert_eq!(status["waitingFor"][0], "the delay of 40s");
    assert_eq!(status["timeoutSeconds"], 90.0);

    let serve = ["serve", "--listen=127.0.0.1:0", "--admin=0"];
    let ran = run_in(&[("PROBESHIM_POD", "{")], &watching(&app, ""), &serve);
    assert_refused(&ran, "PROBESHIM_POD does not describe a pod");
}

#[test]
fn idleness_from_before_notify_does_not_count() {
    let listener = App::saying("");
    let gate = Gate::before(&listener, "");
    let (worker, mut shim) = worker_told_through(&listener, &format!("{IDLE_WHEN}\ninterval: 1h"));
    worker.say(200, "0 jobs");
    assert_passes(&shim.verb(&["drain"]));
    shim.signal("TERM");
    eventually("notify is called", || gate.is_holding());
    worker.say(200, "1 job");
    drop(gate);
    shim.expect_log("notify told the app to stop");
    shim.expect_drain_to_outlast(A_WHILE * 2);
    worker.say(200, "0 jobs");
    shim.expect_exit(0);
}

#[test]
fn a_failed_notify_is_logged_and_a_worker_that_has_exited_is_idle() {
    let listener = App::saying("");
    listener.say(500, "");
    let (worker, shim) = worker_told_through(&listener, IDLE_WHEN);
    let (_hook, app_hook) = (sidecar_hook(&shim), Asked::send(shim.probes, "/drained"));
    shim.expect_log("notify failed, and the drain goes on: 500");
    app_hook.assert_held_by_the_drain(&shim);
    drop(worker);
    assert_eq!(app_hook.status(), 200);
}

/// A sidecar whose `notify` has the keys `http`, and whose drain ends when that has been answered.
fn notifying(http: &str, timing: &str) -> (App, Shim) {
    let app = App::saying("");
    let drain = format!("drain: {{quiet: 0s, {timing}, notify: {{http: {{{http}}}}}}}");
    let shim = Shim::start_debugging(&(watching(&app, "") + &drain));
    (app, shim)
}

#[test]
fn a_notify_that_cannot_connect_is_tried_until_it_can() {
    let (socket, address) = bound_socket("127.0.0.1:0");
    let (_app, mut shim) = notifying(&format!("url: 'http://{address}'"), "delay: 0s, timeout: 1h");
    shim.signal("TERM");
    shim.expect_log("notify cannot connect, and will try again: connection refused");
    assert_has(&shim.verb(&["status"]).stdout, "notify to reach the app");
    socket.listen(8).unwrap();
    let mut call = std::net::TcpStream::from(socket.accept().unwrap().0);
    read_request(&mut call).unwrap();
    call.write_all(&response(200, &[], "")).unwrap();
    shim.expect_exit(0);
    assert_has(&shim.log(), "notify told the app to stop");
}

#[test]
fn a_notify_that_the_app_received_is_never_repeated() {
    let (_closed, nowhere) = bound_socket("127.0.0.1:0");
    let redirect = response(307, &[&format!("Location: http://{nowhere}/")], "");
    for answer in [Vec::new(), response(503, &[], ""), redirect] {
        let listener = App::saying("");
        listener.send(answer);
        let http = format!("url: '{}', followRedirects: true", listener.url());
        let (_app, mut shim) = notifying(&http, "delay: 0s, timeout: 1h");
        shim.signal("TERM");
        shim.expect_exit(0);
        assert_has(&shim.log(), "notify failed");
        assert_eq!(listener.hits(), 1);
    }
}

#[test]
fn a_sidecar_that_was_stalled_past_the_timeout_still_calls_notify() {
    let listener = App::saying("");
    let (_app, mut shim) =
        notifying(&format!("url: '{}'", listener.url()), "delay: 2s, timeout: 4s");
    shim.signal("TERM");
    shim.expect_log("draining because of SIGTERM");
    shim.signal("STOP");
    thread::sleep(Duration::from_millis(4200));
    shim.signal("CONT");
    shim.expect_exit(0);
    eventually("notify is called", || listener.hits() == 1);
}

#[test]
fn sigterm_during_a_drain_by_hand_starts_the_timeout_again() {
    let worker = App::saying("15 jobs");
    let drain = "drain: {delay: 0s, quiet: 0s, timeout: 1h}";
    let shim = Shim::start_debugging(&(watching(&worker, IDLE_WHEN) + drain));
    begin_drain(&shim);
    shim.expect_drain_to_outlast(A_WHILE);
    shim.signal("TERM");
    eventually("the timeout is later", || {
        shim.status()["drain"]["timeoutSeconds"].as_f64() > Some(3600.5)
    });
}

/// A worker whose own preStop hook tells it to finish. Its drain has this `delay`.
fn worker_told_by_its_hook(delay: &str) -> (App, Shim) {
    let worker = App::saying("15 jobs");
    let drain = format!("drain: {{delay: {delay}, quiet: 0s, timeout: 1h, notify: hook}}");
    let shim = Shim::start_debugging(&(watching(&worker, IDLE_WHEN) + &drain));
    (worker, shim)
}

/// The wrapper that wiring puts around an own hook that is a shell script, under `notify: hook`.
fn notifying_wrapper(shim: &Shim, script: &str) -> Command {
    let port = format!("--port={}", shim.probes.port());
    let mut wrapper = probeshim();
    wrapper.args(["hook", &port, "--notify", "--", "sh", "-c", script]);
    wrapper
}

fn notifying_hook(shim: &Shim, script: &str) -> JoinHandle<Ran> {
    let mut wrapper = notifying_wrapper(shim, script);
    thread::spawn(move || finish(&mut wrapper, b""))
}

#[test]
fn notify_hook_runs_the_own_hook_after_the_traffic_and_holds_it_until_the_work_is_done() {
    let (folder, (worker, shim)) = (Folder::new(), worker_told_by_its_hook("1s"));
    let (told, may_end) = (folder.path("told"), folder.path("may-end"));
    worker.say(200, "0 jobs");
    let began = Instant::now();
    let _sidecar_hook = sidecar_hook(&shim);
    let script = format!("echo once >>{told}; until [ -e {may_end} ]; do sleep 0.1; done");
    let hook = notifying_hook(&shim, &script);
    eventually("the own hook runs", || Path::new(&told).exists());
    assert!(began.elapsed() >= Duration::from_secs(1));
    // The worker is idle, but may take a job until its hook has ended.
    eventually("the hook is waited for", || {
        shim.status()["drain"]["waitingFor"][0] == "the app's own preStop hook to end"
    });
    worker.say(200, "1 job");
    folder.write("may-end", "");
    shim.expect_drain_to_outlast(A_WHILE);
    assert!(!hook.is_finished());
    worker.say(200, "0 jobs");
    assert_passes(&hook.join().unwrap());
    assert_eq!(std::fs::read_to_string(told).unwrap(), "once\n");
    assert_eq!(shim.status()["drain"]["notify"], "done");
}

#[test]
fn an_own_hook_that_fails_or_ends_its_container_does_not_hold_the_drain() {
    for (script, logged) in [("exit 3", "notify failed"), ("kill -KILL $PPID", "hook has run")] {
        let (worker, shim) = worker_told_by_its_hook("0s");
        let sidecar_hook = sidecar_hook(&shim);
        let mut hook = notifying_wrapper(&shim, script).stderr(Stdio::null()).spawn().unwrap();
        shim.expect_log(logged);
        worker.say(200, "0 jobs");
        assert_has(&sidecar_hook.join().unwrap().stdout, "drained");
        assert!(!hook.wait().unwrap().success());
    }
}

#[test]
fn a_notifying_hook_also_runs_on_a_restart_of_the_app_and_with_no_sidecar() {
    let (_worker, mut shim) = worker_told_by_its_hook("0s");
    let run_hook = |shim: &Shim| notifying_hook(shim, "echo told").join().unwrap().stdout;
    assert_eq!(run_hook(&shim), "told\n");
    assert_eq!(shim.body("/readyz"), "ok");
    shim.signal("INT");
    shim.expect_exit(0);
    assert_eq!(run_hook(&shim), "told\n");
}

#[test]
fn notify_takes_no_word_but_hook_and_warns_if_that_has_no_idle_when() {
    let validate = |notify: &str| {
        run_with_config(
            one_check("tcp: localhost:1") + "drain:\n  notify: " + notify,
            &["validate"],
        )
    };
    assert_refused(&validate("hooks"), "must be hook, or one source");
    assert_has(&validate("hook").output(), "no check has an idleWhen list");
}

#[test]
fn a_balancers_timing_yields_to_the_config_and_a_replaced_sleep_to_nothing() {
    let app = App::saying("");
    for (drain, flags, delay, timeout) in [
        ("{}", "--default-delay=40s --default-timeout=90s", "40s", 90),
        ("{delay: 30s, timeout: 50s}", "--default-delay=40s --default-timeout=90s", "30s", 50),
        ("{delay: 30s, timeout: 50s}", "--least-delay=45s", "45s", 65),
    ] {
        let config = format!("{}drain: {drain}", watching(&app, ""));
        let shim = Shim::start_with(&config, |command| _ = command.args(flags.split(' ')));
        begin_drain(&shim);
        let status = shim.status()["drain"].take();
        assert_eq!(status["waitingFor"][0], format!("the delay of {delay}"), "{drain} {flags}");
        assert_eq!(status["timeoutSeconds"], f64::from(timeout), "{drain} {flags}");
    }
}

#[test]
fn a_pod_that_stays_ready_while_terminating_refuses_only_balancers() {
    let app = App::saying("RUNNING");
    let config = watching(&app, STATE_RULES) + NEVER;
    let shim = Shim::start_with(&config, |command| _ = command.arg("--ready-while-terminating"));
    let _hook = sidecar_hook(&shim);
    assert_eq!(ask_from(&shim, "127.0.0.2", "/healthz", "balancer"), 503);
    assert_eq!(shim.body("/readyz"), "ok");
    app.say(200, "STARTING");
    assert_eq!(shim.body("/readyz"), "failing");
    app.say(200, "RUNNING");
    begin_drain(&shim);
    assert_eq!(shim.body("/readyz"), "draining");
}

#[test]
fn a_restart_keeps_only_a_drain_that_was_ordered_by_hand() {
    let (app, folder) = (App::saying(""), Folder::new());
    let start = |name: &str| {
        let config = folder.write(name, watching(&app, "") + AT_ONCE);
        Shim::spawn(serve_command(config), tempfile::tempdir().unwrap())
    };
    for (verbs, signal, afterwards) in [
        (&["drain"][..], "KILL", "draining"),
        (&["drain", "resume"], "KILL", "ok"),
        (&["drain --hook"], "KILL", "ok"),
        (&["drain", "drain --hook"], "TERM", "draining"),
        // As the hook of a pod that 0.1 wired, or a service's stop command.
        (&["drain"], "TERM", "ok"),
    ] {
        let mut shim = start("config");
        for verb in verbs {
            assert_passes(&shim.verb(&Vec::from_iter(verb.split(' '))));
        }
        assert_eq!(start("config").body("/readyz"), "ok", "a twin beside it, after {verbs:?}");
        shim.signal(signal);
        eventually("it exits", || shim.exit_code().is_some());
        assert_eq!(start("other").body("/readyz"), "ok", "another sidecar, after {verbs:?}");
        let restarted = start("config");
        assert_eq!(restarted.body("/readyz"), afterwards, "after {verbs:?} and {signal}");
        assert_passes(&restarted.verb(&["resume"]));
    }
}
