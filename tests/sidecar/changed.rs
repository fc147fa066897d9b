//! The comparison `changed`, which notices an app that has stopped working.

use crate::kit::*;

const HTTP: &str = "http: http://localhost:8080";

/// Whether `rule` is true of the answer `given` after `earlier`, as a config's test finds it.
fn holds(source: &str, rule: &str, earlier: &str, given: &str) -> bool {
    let test = format!("{{earlier: {earlier}, given: {given}, expect: {{live: true}}}}");
    let keys = format!("{source}\nfailAfter: 1m\nlive: [{rule}]\ntests: [{test}]");
    let ran = run_with_config(one_check(&keys), &["validate"]);
    assert!(ran.code == 0 || ran.output().contains("expected true, got false"), "{ran:?}");
    ran.code == 0
}

/// The reason that the `live` list has after one more fetch. It is empty if the rules pass.
fn reason_after_a_fetch(shim: &Shim) -> String {
    shim.probe("/livez");
    shim.status()["checks"][0]["live"]["reason"].as_str().unwrap_or_default().into()
}

#[test]
fn every_subject_changes_with_its_own_values_and_no_others() {
    for (subject, earlier, same, other) in [
        ("json: $.n", "body: {n: 1, t: 1}", "body: {t: 2, n: 1}", "body: {n: 2, t: 1}"),
        ("json: '$[*]'", "body: [1, 2]", "body: '[1,   2]'", "body: [2, 1]"),
        ("json: '$[*]'", "body: [1, 23]", "body: [1, 23]", "body: [12, 3]"),
        ("json: $.a", "body: {a: [[1]], t: 1}", "body: {a: [[1]]}", "body: {a: [[2]], t: 1}"),
        ("header: N", "headers: {N: 1}", "headers: {N: 1, T: 2}", "headers: {N: 2}"),
        (r"regex: 'n=(\d)'", "body: n=1 t=1", "body: n=1 t=2", "body: n=2 t=1"),
        (
            "metric: n",
            r#"body: "n{q=\"a\"} 1 100\nn{q=\"b\"} 2 100""#,
            r#"body: "n{q=\"b\"} 2 200\nn{q=\"a\"} 1 200""#,
            r#"body: "n{q=\"b\"} 1 100\nn{q=\"a\"} 2 100""#,
        ),
        ("min: 2", "body: 2", "body: 1", "body: 3"),
    ] {
        let rule = format!("{{{subject}, changed: true}}");
        let holds_on =
            |given| holds(HTTP, &rule, &format!("{{{earlier}}}"), &format!("{{{given}}}"));
        assert_eq!(
            [holds_on(earlier), holds_on(same), holds_on(other)],
            [false, false, true],
            "{rule}"
        );
    }
    for (given, want) in
        [("{body: a, age: 1h}", false), ("{body: b}", true), ("{exists: false}", false)]
    {
        assert_eq!(holds("file: /a", "{changed: true}", "{body: a}", given), want, "{given}");
    }
}

#[test]
fn no_value_is_unknown_and_the_first_value_is_a_change() {
    let rule = "{json: $.n, changed: true}";
    assert!(holds(HTTP, rule, "{body: {}}", "{body: {n: 1}}"));
    assert!(!holds(HTTP, rule, "{body: {n: 1}}", "{body: {}}"));
    let lenient = "{json: $.n, changed: true, unknown: pass}";
    assert!(holds(HTTP, lenient, "{body: {n: 1}}", "{body: {}}"));
    assert!(!holds(HTTP, lenient, "{body: {n: 1}}", "{body: {n: 1}}"));
}

#[test]
fn a_rule_that_its_list_did_not_reach_still_sees_each_fetch() {
    let rules = "{json: $.up, equals: true}, {json: $.n, changed: true}";
    assert!(!holds(HTTP, rules, "{body: {up: false, n: 1}}", "{body: {up: true, n: 1}}"));
}

#[test]
fn a_use_that_would_fail_a_working_app_is_refused() {
    for (keys, why) in [
        ("live: [{changed: true}]", "needs failAfter"),
        ("ready: [{any: [{changed: true}]}]\nfailAfter: 0s", "needs failAfter"),
        ("live: [{not: {all: [{changed: true}]}}]\nfailAfter: 1m", "inside a not"),
        ("live: [{changed: false}]\nfailAfter: 1m", "the only value is true"),
        ("live: [{json: $.a, changed: true, count: 2}]\nfailAfter: 1m", "a rule of their own"),
    ] {
        assert_refused(&run_with_config(one_check(&format!("{HTTP}\n{keys}")), &["validate"]), why);
    }
}

#[test]
fn a_stuck_app_fails_liveness_until_it_moves_or_restarts() {
    // A body this large is judged on the worker thread.
    let body = |done: u32| format!(r#"{{"done": {done}, "pad": "{}"}}"#, "x".repeat(1 << 20));
    let app = App::saying(&body(7));
    let config = watching(&app, "failAfter: 200ms\nlive: [{json: $.done, changed: true}]");
    assert_has(&run_with_config(&config, &["check"]).stdout, "saw 7 (a first sight");
    let shim = Shim::start(&config);
    assert_eq!(reason_after_a_fetch(&shim), "");
    assert_has(&reason_after_a_fetch(&shim), "is false: saw 7 (unchanged)");
    shim.expect_eventually("/livez", 503);
    app.say(200, &body(8));
    assert_eq!(shim.probe("/livez"), 200);
    shim.expect_eventually("/livez", 503);
    assert_eq!(shim.probe("/startupz"), 200);
    assert_eq!(shim.probe("/livez"), 200);
}

#[test]
fn a_file_is_read_for_its_content() {
    let folder = Folder::new();
    let path = folder.write("offset", "1");
    let shim =
        Shim::start(&one_check(&format!("file: {path}\nfailAfter: 1h\nlive: [{{changed: true}}]")));
    for (content, is_change) in [("1", true), ("1", false), ("2", true)] {
        folder.write("offset", content);
        assert_eq!(reason_after_a_fetch(&shim).is_empty(), is_change);
        assert_eq!(shim.status()["checks"][0]["startup"]["passing"], true);
    }
    std::fs::remove_file(path).unwrap();
    assert_eq!(shim.probe("/startupz"), 503);
}
