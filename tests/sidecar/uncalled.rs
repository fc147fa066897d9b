//! A sidecar that decides no probe: one with no checks, and one whose checks no probe calls.

use crate::kit::*;

#[test]
fn with_no_checks_every_probe_passes_until_a_drain() {
    let shim = Shim::start("drain: {delay: 0s, quiet: 0s}");
    let paths = ["/readyz", "/healthz", "/livez", "/startupz"];
    assert_eq!(paths.map(|path| shim.probe(path)), [200; 4]);
    assert_eq!(shim.verb(&["status"]).code, 0);
    assert_eq!(shim.verb(&["drain"]).code, 0);
    assert_eq!(paths.map(|path| shim.probe(path)), [503, 503, 200, 200]);
}

#[test]
fn a_config_with_no_checks_is_valid_but_has_nothing_to_fetch() {
    assert_has(&run_with_config("events: false", &["validate"]).stdout, "valid: 0 checks");
    for verb in [&["check"][..], &["wait"], &["wait", "--timeout=0s"]] {
        let ran = run_with_config("events: false", verb);
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{verb:?}");
        assert_has(&ran.stderr, "has no checks");
    }
    for empty in ["", "# a comment", "{}", "x-anchor: &a 1", "checks: {}", "events: false\nchecks:"]
    {
        assert_eq!(run_with_config(empty, &["validate"]).code, 2, "{empty:?}");
    }
}

fn told_uncalled(app: &App, seconds: u32) -> Shim {
    let facts = format!(r#"{{"nativeSidecar":true,"uncalledChecks":{{"app":{seconds}}}}}"#);
    Shim::start_with(&watching(app, "ready: [{equals: UP}]"), |serve| {
        serve.env("PROBESHIM_POD", &facts);
    })
}

#[test]
fn a_check_that_no_probe_calls_is_fetched_all_the_same() {
    let app = App::saying("UP");
    let shim = told_uncalled(&app, 1);
    eventually("it is fetched again and again", || app.hits() >= 3);
    app.say(200, "DOWN");
    shim.expect_log("DOWN");
}

#[test]
fn the_status_and_a_balancer_get_a_fresh_answer_from_it() {
    let app = App::saying("UP");
    let shim = told_uncalled(&app, 3600);
    let state = || shim.status()["checks"][0]["ready"]["passing"].clone();
    assert_eq!(state(), true);
    app.say(200, "DOWN");
    assert_eq!(state(), false);
    app.say(200, "UP");
    assert_eq!(shim.probe("/healthz"), 200);
    let hits = app.hits();
    shim.body("/metrics");
    assert_eq!(app.hits(), hits);
}
