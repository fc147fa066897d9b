//! The admin port, the history behind it, and `/metrics`.

use crate::kit::*;

#[test]
fn status_tells_each_verdict_its_reason_and_its_changes() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, "ready: [{equals: RUNNING}]"));
    for state in ["RUNNING", "RUNNING", "STARTING", "STARTING"] {
        app.say(200, state);
        shim.probe("/readyz");
    }
    let status: serde_json::Value = shim.verb(&["status", "--json"]).stdout.parse().unwrap();
    let (check, ready) = (&status["checks"][0], &status["checks"][0]["ready"]);
    assert_eq!(ready["passing"], false);
    assert_eq!(ready["reason"], r#"{equals: RUNNING} is false: saw "STARTING""#);
    assert!(check["live"].is_null());
    let changes = check["changes"].as_array().unwrap();
    assert_eq!(changes.iter().map(|c| &c["state"]).collect::<Vec<_>>(), ["passing", "failing"]);
    assert_eq!([&changes[0]["until"], &changes[1]["at"]], [&ready["since"]; 2]);
    assert_has(&shim.verb(&["status"]).stdout, ready["reason"].as_str().unwrap());
    assert_eq!(app.hits(), 4, "looking must not fetch");
}

#[test]
fn history_is_bounded_and_keeps_the_cause_of_a_restart() {
    let app = App::saying("ERROR");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    assert_eq!(shim.probe("/livez"), 503);
    for state in ["RUNNING", "STARTING"].repeat(100) {
        app.say(200, state);
        shim.probe("/readyz");
    }
    assert!(shim.status()["checks"][0]["changes"].as_array().unwrap().len() <= 100);
    assert_has(&shim.verb(&["status"]).stdout, "saw \"ERROR\"");
    assert_has(&get(shim.admin, "/").unwrap().body, "ERROR");
}

#[test]
fn what_an_app_sends_stays_short_plain_text() {
    let body = "<script>alert(1)</script>\nFORGED \x1b[2J\u{9b}\u{202e}".to_owned();
    let app = App::saying(&(body + &"x".repeat(10_000)));
    let shim = Shim::start(&watching(&app, STATE_RULES));
    assert_eq!(shim.body("/readyz?verbose"), "failing\napp: failing\n");
    shim.expect_log("FORGED");
    let page = get(shim.admin, "/").unwrap().body;
    assert_has(&page, "&lt;script&gt;");
    for outside in ["<script", "src=", "@import"] {
        assert_lacks(&page, outside);
    }
    let check = run_with_config(watching(&app, STATE_RULES), &["check"]).stdout;
    for text in [page, shim.log(), shim.verb(&["status"]).stdout, check] {
        assert_has(&text, "FORGED");
        for raw in ["\nFORGED", "\x1b", "\u{9b}", "\u{202e}", &"x".repeat(5_000)] {
            assert_lacks(&text, raw);
        }
    }
    assert_lacks(&shim.body("/metrics"), "FORGED");
}

#[test]
fn only_a_deliberate_request_drains_or_resumes() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, ""));
    for (method, headers, status, then) in [
        ("POST", &[][..], 403, "ok"),
        ("POST", &["Probeshim-Admin: 0"], 403, "ok"),
        ("GET", &["Probeshim-Admin: 1"], 405, "ok"),
        ("POST", &["probeshim-admin: 1"], 200, "draining"),
        ("DELETE", &[], 403, "draining"),
        ("DELETE", &["Probeshim-Admin: 1"], 200, "ok"),
    ] {
        let reply = request(shim.admin, method, "/drain", headers).unwrap();
        assert_eq!((reply.status, &*shim.body("/readyz")), (status, then), "{method} {headers:?}");
    }
}

#[test]
fn metrics_count_verdicts_fetches_and_failures() {
    let app = App::saying("RUNNING");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    shim.probe("/readyz");
    app.send(Vec::new());
    shim.probe("/readyz");
    app.say(200, "STARTING");
    shim.probe("/readyz");
    for (series, value) in [
        (r#"check_passing{check="app",probe="ready"}"#, 0),
        (r#"check_passing{check="app",probe="live"}"#, 1),
        (r#"check_changes_total{check="app",probe="ready"}"#, 1),
        (r#"check_changes_total{check="app",probe="live"}"#, 2),
        (r#"probes_total{probe="ready",code="503"}"#, 2),
        (r#"fetch_duration_seconds_count{check="app"}"#, 3),
        (r#"fetch_failures_total{check="app",kind="closed"}"#, 1),
        (r#"fetch_failures_total{check="app",kind="timeout"}"#, 0),
        ("draining", 0),
        (concat!("build_info{version=\"", env!("CARGO_PKG_VERSION"), "\"}"), 1),
    ] {
        assert_eq!(shim.metric(&format!("probeshim_{series}")), f64::from(value), "{series}");
    }
    let page = shim.body("/metrics");
    assert!(page.lines().all(|line| line.starts_with("# ") || line.starts_with("probeshim_")));
    shim.probe("/readyz/invented");
    assert_lacks(&shim.body("/metrics"), "invented");
}

#[test]
fn each_path_takes_only_its_own_methods_and_a_local_name() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, ""));
    for (method, path, host, status, allowed) in [
        ("GET", "/status?a", "localhost:1", 200, None),
        ("HEAD", "/", "[::1]", 200, None),
        ("GET", "/status", "site.example", 403, None),
        ("GET", "/status/", "localhost", 404, None),
        ("OPTIONS", "*", "localhost", 404, None),
        ("CONNECT", "localhost:1", "localhost", 404, None),
        ("PUT", "/status", "localhost", 405, Some("GET,HEAD")),
        ("GET", "/drain", "localhost", 405, Some("POST,DELETE")),
    ] {
        let request = format!("{method} {path} HTTP/1.0\r\nHost: {host}\r\n\r\n");
        let reply = exchange(shim.admin, request.as_bytes()).unwrap();
        let allow = header(&reply.head, "Allow").map(|methods| methods.replace(' ', ""));
        assert_eq!((reply.status, allow.as_deref()), (status, allowed), "{request}");
        assert_eq!(reply.body.is_empty(), method == "HEAD", "{request}");
        assert_eq!(header(&reply.head, "Cache-Control"), Some("no-store"), "{request}");
        assert_eq!(header(&reply.head, "X-Content-Type-Options"), Some("nosniff"), "{request}");
    }
}
