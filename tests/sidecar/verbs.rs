//! The command line.

use std::thread;

use crate::kit::*;

/// The one-check flags have the default timeout, which a busy machine may exceed.
fn run_patiently(args: &[&str]) -> Ran {
    let mut attempts = (0..10).map(|_| run(args));
    attempts.find(|ran| !ran.stdout.contains("timed out")).expect("every attempt timed out")
}

#[test]
fn check_shows_the_answer_and_each_rules_result() {
    let app = App::saying(r#"{"state": "STARTING", "lag": 3}"#);
    let rules = "ready: [{json: $.state, equals: UP}, {json: $.lag, max: 5}, {json: $.x, min: 1}]";
    let ran = run_with_config(watching(&app, rules), &["check"]);
    for part in [
        "200 OK",
        r#"{"state": "STARTING", "lag": 3}"#,
        r#"false   {json: $.state, equals: UP}  saw "STARTING""#,
        "true    {json: $.lag, max: 5}  saw 3",
        "unknown {json: $.x, min: 1}",
    ] {
        assert_fails(&ran, part);
    }
    assert_lacks(&ran.stdout, "\x1b");
    assert_eq!(app.hits(), 1);
}

#[test]
fn check_exits_with_the_chosen_probes_verdict() {
    let app = App::saying("STARTING");
    for (keys, codes) in [
        (STATE_RULES, [1, 0, 0]),
        ("ready: []", [0, 2, 2]),
        ("live: []\ndrainWhen: [{equals: STARTING}]", [1, 0, 0]),
    ] {
        let code = |probe| run_with_config(watching(&app, keys), &["check", "--probe", probe]).code;
        assert_eq!(["ready", "live", "startup"].map(code), codes, "{keys}");
    }
}

#[test]
fn check_explains_an_idle_when_that_decides_no_probe() {
    let app = App::saying("3");
    for (keys, code) in
        [("ready: []\nidleWhen: [{equals: '0'}]", 0), ("idleWhen: [{equals: '0'}]", 2)]
    {
        let ran = run_with_config(watching(&app, keys), &["check"]);
        assert_eq!(ran.code, code, "{}", ran.output());
        assert_has(&ran.stdout, "idleWhen: fail");
    }
}

#[test]
fn flags_make_one_check_with_no_file() {
    let app = App::saying(r#"{"state": "RUNNING", "lag": -1, "version": "1.10", "on": true}"#);
    for (flags, code) in [
        ("", 0),
        ("--json $.state --equals RUNNING", 0),
        ("--json $.state --equals STARTING", 1),
        ("--json $.lag --equals -1", 0),
        ("--json $.on --equals true", 0),
        ("--json $.version --equals 1.10", 0),
        ("--json $.version --equals 1.1", 1),
        ("--contains RUNNING --matches lag.:", 0),
        ("--contains RUNNING --matches ^lag", 1),
        ("--recipe jira", 0),
        ("--recipe jira --contains STARTING", 1),
        ("--json $.state", 2),
        ("--matches (", 2),
    ] {
        let url = app.url();
        let args: Vec<_> = ["check", &url].into_iter().chain(flags.split_whitespace()).collect();
        let ran = run_patiently(&args);
        assert_eq!(ran.code, code, "{flags}: {}", ran.output());
    }
}

#[test]
fn serve_takes_the_same_flags_and_shrugs_off_sighup() {
    let app = App::saying("RUNNING");
    let shim = Shim::start_with("not: read", |command| {
        command.args([&app.url(), "--equals", "RUNNING"]);
    });
    shim.signal("HUP");
    shim.expect_eventually("/readyz", 200);
    app.say(200, "STARTING");
    assert_eq!(shim.probe("/readyz"), 503);
}

#[test]
fn wait_repeats_until_the_check_passes_or_time_is_up() {
    let app = App::saying("STARTING");
    let config = watching(&app, STATE_RULES);
    assert_eq!(run_with_config(&config, &["wait", "--timeout", "200ms"]).code, 1);
    for (probe, code) in [("ready", 1), ("live", 0)] {
        let once = run_with_config(&config, &["wait", "--timeout", "0", "--probe", probe]);
        assert_eq!(once.code, code, "{}", once.output());
    }
    let before = app.hits();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| run_with_config(&config, &["wait", "--timeout", "1m"]));
        eventually("it asks again", || app.hits() >= before + 2);
        app.say(200, "RUNNING");
        let ran = waiting.join().unwrap();
        assert_passes(&ran);
        assert_has(&ran.output(), "STARTING");
    });
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    let (folder, taken) = (Folder::new(), App::saying(""));
    let (config, missing) = (folder.write("config", watching(&taken, "")), folder.path("missing"));
    let (address, url) = (taken.address.to_string(), taken.url());
    for (args, why) in [
        (&["chekc"][..], "check"),
        (&["validate", "-c", &missing], &*missing),
        (&["check", "--equals", "UP"], "URL"),
        (&["check", &url, "-c", &config], "not both"),
        (&["wait", &url, "--timeout", "soon"], "duration"),
        (&["serve", "-c", &config, "--listen", &address, "--admin", "0"], "in use"),
        (&["completions", "cmd"], "bash"),
    ] {
        assert_refused(&run(args), why);
    }
}

#[test]
fn admin_verbs_find_the_sidecar_through_the_config_even_if_it_is_broken() {
    let app = App::saying("");
    let shim = Shim::start(&(watching(&app, "") + "drain: {delay: 0s}"));
    let config = format!("admin: {}\nchecks: [", shim.admin.port());
    assert_passes(&run_with_config(config, &["drain"]));
    assert_eq!(shim.body("/readyz"), "draining");
}

#[test]
fn admin_verbs_fail_when_no_sidecar_listens() {
    let (_closed, address) = bound_socket("127.0.0.1:0");
    for verb in ["drain", "resume", "status"] {
        assert_fails(&run(&[verb, "--admin", &address.to_string()]), "connection refused");
    }
}

#[test]
fn best_effort_turns_a_failure_into_a_warning() {
    let (_closed, address) = bound_socket("127.0.0.1:0");
    for verb in ["drain", "resume"] {
        let ran = run(&[verb, "--best-effort", "--admin", &address.to_string()]);
        assert_passes(&ran);
        assert_has(&ran.stderr, "connection refused");
    }
}

#[test]
fn schema_and_completions_cover_the_config_and_the_verbs() {
    let schema: serde_json::Value = run(&["schema"]).stdout.parse().unwrap();
    for key in ["listen", "admin", "paths", "events", "drain", "checks"] {
        assert!(schema["properties"][key].is_object(), "{key}");
    }
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&run(&["completions", shell]).stdout, "validate");
    }
}

#[test]
fn the_health_check_for_compose_fails_during_a_drain_and_does_not_prolong_it() {
    let (_app, shim) = crate::draining::running("drain: {delay: 0s, quiet: 0s, timeout: 1h}");
    let health_check = || run_patiently(&["check", &format!("http://{}/readyz", shim.probes)]).code;
    assert_eq!([health_check(), health_check(), health_check()], [0; 3]);
    assert_has(&shim.verb(&["drain"]).stdout, "drained");
    assert_eq!(health_check(), 1);
    shim.verb(&["resume"]);
    assert_eq!(health_check(), 0);
}
