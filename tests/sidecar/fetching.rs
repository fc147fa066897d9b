//! When a source is fetched, and how long its result holds.

use std::time::{Duration, Instant};

use crate::kit::*;

#[test]
fn each_probe_follows_the_apps_state_with_one_fetch() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    for (state, wanted) in
        [("STARTING", [503, 200, 200]), ("RUNNING", [200; 3]), ("ERROR", [503; 3])]
    {
        app.say(200, state);
        assert_eq!(probes(&shim), wanted, "{state}");
    }
    assert_eq!(app.hits(), 9);
}

#[test]
fn simultaneous_probes_share_a_fetch_that_outlives_its_first_caller() {
    let app = App::saying("");
    let gate = Gate::before(&app, "RUNNING");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    let first = Asked::send(shim.probes, "/readyz");
    eventually("the fetch begins", || app.hits() == 1);
    drop(first);
    let paths = ["/readyz", "/livez", "/healthz", "/readyz/app"].repeat(50);
    let others: Vec<_> = paths.iter().map(|path| Asked::send(shim.probes, path)).collect();
    // Connections are served in order, so by now the others are waiting.
    assert_eq!(shim.probe("/selfz"), 200);
    drop(gate);
    assert!(others.into_iter().all(|asked| asked.status() == 200));
    assert_eq!(app.hits(), 1);
}

#[test]
fn checks_are_fetched_side_by_side() {
    let apps = [App::saying(""), App::saying("")];
    let gates = apps.each_ref().map(|app| Gate::before(app, ""));
    let other = entry("other", &format!("http: {}", apps[1].url()));
    let shim = Shim::start(&(watching(&apps[0], "") + &other));
    let asked = Asked::send(shim.probes, "/readyz");
    eventually("both are asked", || apps.iter().all(|app| app.hits() == 1));
    drop(gates);
    assert_eq!(asked.status(), 200);
}

#[test]
fn a_dependency_takes_no_part_in_liveness() {
    let (app, database) = (App::saying("RUNNING"), App::saying(""));
    database.say(500, "");
    let dependency = entry("db", &format!("http: {}", database.url()));
    let shim = Shim::start(&(watching(&app, STATE_RULES) + &dependency));
    assert_eq!(probes(&shim), [503, 200, 200]);
    assert_eq!(shim.probe("/readyz/app"), 200);
    assert_eq!(database.hits(), 1);
}

#[test]
fn with_an_interval_probes_wait_for_the_first_result_and_then_reuse_it() {
    let app = App::saying("");
    let gate = Gate::before(&app, "RUNNING");
    let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\ninterval: 1h")));
    eventually("it is fetched unasked", || app.hits() == 1);
    let first = Asked::send(shim.probes, "/readyz");
    first.assert_still_held();
    drop(gate);
    assert_eq!(first.status(), 200);
    app.say(200, "ERROR");
    assert!((0..20).all(|_| [shim.probe("/readyz"), shim.probe("/livez")] == [200, 200]));
    assert_eq!(app.hits(), 1);
}

#[test]
fn with_an_interval_no_probe_waits_for_a_later_fetch() {
    let app = App::saying("RUNNING");
    let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\ninterval: 50ms")));
    assert_eq!(shim.probe("/readyz"), 200);
    let gate = Gate::before(&app, "ERROR");
    eventually("a fetch is held", || gate.is_holding());
    assert_eq!(Asked::send(shim.probes, "/readyz").status(), 200);
    drop(gate);
    shim.expect_eventually("/readyz", 503);
}

#[test]
fn a_failure_is_remembered_and_retried_early() {
    let app = App::saying("STARTING");
    let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\ninterval: 1h")));
    assert!((0..50).all(|_| shim.probe("/readyz") == 503));
    assert!(app.hits() < 25, "{} fetches", app.hits());
    app.say(200, "RUNNING");
    shim.expect_eventually("/readyz", 200);
}

#[test]
fn fail_after_keeps_a_pass_but_grants_none() {
    let app = App::saying("STARTING");
    let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\nfailAfter: 1h")));
    assert_eq!(shim.probe("/readyz"), 503);
    app.say(200, "RUNNING");
    assert_eq!(shim.probe("/readyz"), 200);
    for answer in [response(200, &[], "ERROR"), Vec::new()] {
        app.send(answer);
        assert_eq!([shim.probe("/readyz"), shim.probe("/livez")], [200, 200]);
    }
}

#[test]
fn fail_after_runs_out_and_each_pass_starts_it_anew() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\nfailAfter: 400ms")));
    for _ in 0..2 {
        app.say(200, "RUNNING");
        assert_eq!(shim.probe("/livez"), 200);
        app.say(200, "ERROR");
        let began = Instant::now();
        shim.expect_eventually("/livez", 503);
        assert!(began.elapsed() >= Duration::from_millis(400));
    }
}

#[test]
fn a_restarted_app_inherits_no_pass() {
    for holding in ["interval: 1h", "failAfter: 1h", "interval: 1h\nfailAfter: 1h"] {
        let app = App::saying("RUNNING");
        let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\n{holding}")));
        assert_eq!(probes(&shim), [200; 3]);
        app.send(Vec::new());
        assert_eq!(probes(&shim), [200, 200, 503], "{holding}");
        assert_eq!(probes(&shim), [503; 3], "{holding}");
    }
}

#[test]
fn a_restarted_app_gets_all_of_fail_after_for_liveness_but_none_for_readiness() {
    for is_seen_refusing in [true, false] {
        let app = App::saying("ERROR");
        let address = app.address.to_string();
        let shim = Shim::start(&watching(&app, &format!("{STATE_RULES}\nfailAfter: 1h")));
        assert_eq!(shim.probe("/livez"), 503);
        drop(app);
        if is_seen_refusing {
            assert_eq!(shim.probe("/livez"), 503);
        }
        let _restarted = App::saying_on(&address, "ERROR");
        shim.expect_eventually("/livez", 200);
        assert_eq!(shim.probe("/readyz"), 503);
    }
}

#[test]
fn localhost_reaches_any_address_of_a_pod_that_has_its_own_network() {
    for (host, facts, want) in [
        ("localhost", r#"{"ownNetwork": true}"#, 200),
        ("localhost", "{}", 503),
        ("127.0.0.1", r#"{"ownNetwork": true}"#, 503),
    ] {
        // This address stands in for the pod's: it is neither of those that `localhost` names.
        let app = App::saying_on("127.0.0.2:0", "RUNNING");
        let url = format!("http://{host}:{}/", app.address.port());
        let config = format!("checks: {{app: {{http: '{url}', live: [{{status: 200}}]}}}}");
        let shim = Shim::start_with(&config, |serve| _ = serve.env("PROBESHIM_POD", facts));
        assert_eq!([shim.probe("/readyz"), shim.probe("/livez")], [want; 2], "{host} {facts}");
        let mut check = probeshim();
        let ran = finish(check.args(["check", &url]).env("PROBESHIM_POD", facts), b"");
        assert_eq!(ran.code == 0, want == 200, "{}", ran.output());

        drop(app);
        assert_eq!(shim.probe("/livez"), 503);
        assert_has(&shim.status().to_string(), "refused");
    }
}
