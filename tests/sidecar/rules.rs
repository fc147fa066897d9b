//! The rule language, through the library.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::kit::*;
use probeshim::api::config::{self, Env};
use probeshim::api::rules::{FetchErrorKind, Observation, Probe, Verdict, Verdicts};

pub const TRUE: Option<bool> = Some(true);
const FALSE: Option<bool> = Some(false);
pub const UNKNOWN: Option<bool> = None;

/// 2023-11-14T22:13:20Z
fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_700_000_000)
}

pub fn answer(status: u16, body: impl AsRef<[u8]>) -> Observation {
    Observation { status: Some(status), ..Observation::of_body(body.as_ref().into()) }
}

/// `None` stands for a failed fetch.
fn judge(lists: &str, seen: Option<&Observation>) -> Verdicts {
    let text = one_check(&format!("http: http://localhost\n{lists}"));
    let config = config::parse(&text, Env::LeaveUnresolved);
    let config = config.unwrap_or_else(|problems| panic!("{problems:?} in\n{text}"));
    config.checks[0].rules.judge(seen.ok_or(&FetchErrorKind::Timeout.because("")), now())
}

/// Tells false from unknown as a user can: by what `unknown: pass` does to it.
pub fn truth(rule: &str, seen: &Observation) -> Option<bool> {
    let lists = format!(
        "ready: [{{status: any}}, {rule}]\nlive: [{{status: any}}, {{all: [{rule}], unknown: pass}}]"
    );
    let verdicts = judge(&lists, Some(seen));
    let is_true = verdicts.passes(Probe::Ready);
    (is_true == verdicts.passes(Probe::Live)).then_some(is_true)
}

#[track_caller]
fn assert_truths(rows: &[(&str, &str, Option<bool>)]) {
    for (rule, body, wanted) in rows {
        assert_eq!(truth(rule, &answer(200, body)), *wanted, "{rule} on {body:?}");
    }
}

/// Each row is a comparison, and the JSON value that it is applied to.
#[track_caller]
fn assert_comparisons(rows: &[(&str, &str, Option<bool>)]) {
    for (comparison, value, wanted) in rows {
        let rule = format!("{{json: $.v, {comparison}}}");
        assert_truths(&[(&rule, &format!(r#"{{"v": {value}}}"#), *wanted)]);
    }
}

#[test]
fn the_body_is_the_default_subject() {
    assert_truths(&[
        ("{equals: OK}", " \tOK\r\n", TRUE),
        ("{equals: OK}", "BROKEN", FALSE),
        ("{equals: OK}", "ok", FALSE),
        ("{equals: PRÊT, ignoreCase: true}", "prêt", TRUE),
        ("{equals: ''}", "\n", TRUE),
        ("{oneOf: [UP, WARN]}", "WARN", TRUE),
        ("{oneOf: [UP, WARN]}", "DOWN", FALSE),
        ("{contains: a.c}", "abc", FALSE),
        ("{contains: a.c, ignoreCase: true}", "abc", FALSE),
        ("{contains: a.c, ignoreCase: true}", "xA.Cx", TRUE),
        ("{matches: 'b+'}", "abbc", TRUE),
        ("{matches: '^ok$', ignoreCase: true}", "OK\n", TRUE),
        ("{matches: '^ok$'}", "not\nok", FALSE),
        ("{contains: a, matches: b}", "a", FALSE),
        ("{min: 1, max: 3}", "3\n", TRUE),
    ]);
}

#[test]
fn a_line_ends_at_lf_or_crlf() {
    for ending in ["\n", "\r\n"] {
        let body = ["role:master", "loading:1", "cost:$]", "end"].join(ending);
        assert_truths(&[
            ("{matches: '(?m)^role:master$'}", &body, TRUE),
            ("{matches: '(?im:^ROLE:MASTER$)'}", &body, TRUE),
            (r"{matches: '(?m)^role:master\r?$'}", &body, TRUE),
            ("{not: {matches: '(?m)^loading:1$'}}", &body, FALSE),
            ("{matches: '(?m)^role:mast$'}", &body, FALSE),
            ("{matches: '^role:master$'}", &body, FALSE),
            (r"{matches: '(?m)^role:.*\nloading'}", &body, TRUE),
            (r"{matches: '(?m)^cost:\$\]$'}", &body, TRUE),
            ("{matches: '(?m)^cost:[]$]+$'}", &body, TRUE),
            ("{matches: '(?m)^role[]$]'}", &body, FALSE),
            ("{matches: '(?m)^role[[:digit:]$]'}", &body, FALSE),
        ]);
    }
}

#[test]
fn quoting_matters_only_between_two_strings() {
    assert_comparisons(&[
        ("equals: 2004", r#""2004""#, TRUE),
        ("equals: '2004'", "2004", TRUE),
        ("equals: '2004'", "2004.0", TRUE),
        ("equals: 2004.0", "2.004e3", TRUE),
        ("equals: '1.10'", r#""1.1""#, FALSE),
        ("equals: true", r#""True""#, TRUE),
        ("equals: 'True'", "true", TRUE),
        ("equals: 'true'", r#""True""#, FALSE),
        ("equals: true", "1", FALSE),
        ("equals: no", r#""no""#, TRUE),
        ("equals: null", "null", TRUE),
        ("equals: UP", "null", FALSE),
        ("equals: é", r#""\u00e9""#, TRUE),
        ("equals: 9007199254740993", "9007199254740992", FALSE),
        ("equals: 18446744073709551615", "18446744073709551615", TRUE),
        ("max: -9223372036854775808", "-9223372036854775807", FALSE),
    ]);
}

#[test]
fn limits_are_inclusive_and_a_misfit_is_unknown() {
    assert_comparisons(&[
        ("min: 5", "5", TRUE),
        ("min: 5", "4.999", FALSE),
        ("max: 5", r#""5""#, TRUE),
        ("max: 5", "Infinity", FALSE),
        ("max: 5", "NaN", UNKNOWN),
        ("min: 5", r#""many""#, UNKNOWN),
        ("min: 0", "null", UNKNOWN),
        ("contains: a", r#"{"a": 1}"#, UNKNOWN),
        ("matches: a", r#"["a"]"#, UNKNOWN),
        ("min: 5, equals: 7", r#""many""#, FALSE),
    ]);
}

#[test]
fn newer_than_reads_times_seconds_and_milliseconds() {
    assert_comparisons(&[
        ("newerThan: 1m", r#""2023-11-14T22:13:00Z""#, TRUE),
        ("newerThan: 1m", r#""2023-11-14T23:13:00.123456+01:00""#, TRUE),
        ("newerThan: 1m", r#""2023-11-14T22:13:00+01:00""#, FALSE),
        ("newerThan: 1m", r#""2023-11-14T22:13:00""#, TRUE),
        ("newerThan: 1m", r#""Tue, 14 Nov 2023 22:13:00 GMT""#, TRUE),
        ("newerThan: 1m", r#""Tue Nov 07 22:13:00 CST 2023""#, FALSE),
        ("newerThan: 1m", "1699999990000000000", TRUE),
        ("newerThan: 1m", r#""2023-11-14T22:13:00.000+0000""#, TRUE),
        ("newerThan: 1m", "1699999950.5", TRUE),
        ("newerThan: 1m", "1699999930", FALSE),
        ("newerThan: 1m", "1699999950000", TRUE),
        ("newerThan: 1m", r#""1699999930000""#, FALSE),
        ("newerThan: 1m", "1700000059", TRUE),
        ("newerThan: 1m", "1700000061", UNKNOWN),
        ("newerThan: 1m", r#""yesterday""#, UNKNOWN),
    ]);
}

#[test]
fn json_needs_a_whole_document() {
    let rule = "{json: $.state, equals: UP}";
    assert_truths(&[
        (rule, r#"{"state": "UP", "load": NaN, "max": [Infinity, -Infinity]}"#, TRUE),
        (rule, "\u{feff}{\"state\": \"UP\"}\r\n", TRUE),
        (rule, r#"{"state": "UP", "half an emoji": "\ud83d"}"#, TRUE),
        (rule, r#"{"inner": {"state": "UP"}}"#, UNKNOWN),
        (rule, r#"{"state": "UP", "more": [1, 2"#, UNKNOWN),
        (rule, r#"{"state": "UP", "more": [1,, 2]}"#, UNKNOWN),
        (rule, r#"{"state": "UP"} and an error"#, UNKNOWN),
        (rule, "<html>UP</html>", UNKNOWN),
        (rule, "", UNKNOWN),
        (rule, &"[".repeat(100_000), UNKNOWN),
        ("{json: '$[?@.id == 2].state', equals: UP}", r#"[{}, {"id": 2, "state": "UP"}]"#, TRUE),
        ("{json: $..state, equals: UP}", r#"{"state": "UP", "db": {"state": "DOWN"}}"#, FALSE),
    ]);
}

#[test]
fn every_value_must_pass_and_not_means_that_none_does() {
    let every = "{json: '$[*]', equals: RUNNING}";
    let none = "{not: {json: '$[*]', equals: FAILED}}";
    let neither = "{not: {any: [{json: '$[*]', equals: FAILED}, {json: '$[*]', equals: LOST}]}}";
    assert_truths(&[
        (every, r#"["RUNNING", "RUNNING"]"#, TRUE),
        (every, r#"["RUNNING", "FAILED"]"#, FALSE),
        (every, r#"["RUNNING", {}]"#, UNKNOWN),
        (every, r#"[{}, "FAILED"]"#, FALSE),
        (every, "[]", UNKNOWN),
        (none, r#"["RUNNING", "PAUSED"]"#, TRUE),
        (none, r#"["RUNNING", "FAILED"]"#, FALSE),
        (none, "[]", UNKNOWN),
        (none, "<html>", UNKNOWN),
        (neither, r#"["RUNNING", "PAUSED"]"#, TRUE),
        (neither, r#"["RUNNING", "LOST"]"#, FALSE),
        ("{not: {all: [{json: '$[*]', equals: FAILED}]}}", r#"["RUNNING", "FAILED"]"#, FALSE),
        ("{not: {json: '$[*]', min: 3, max: 5}}", "[2, 6]", TRUE),
        ("{not: {json: '$[*]', min: 3, max: 5}}", "[2, 4]", FALSE),
        ("{not: {json: $.state, equals: ERROR}, unknown: pass}", "<html>", TRUE),
        ("{not: {json: $.state, equals: ERROR}, unknown: pass}", r#"{"state": "ERROR"}"#, FALSE),
    ]);
}

#[test]
fn any_all_and_not_follow_three_valued_logic() {
    let in_order = [("{equals: b}", FALSE), ("{min: 1}", UNKNOWN), ("{equals: a}", TRUE)];
    for (i, (left, truth)) in in_order.into_iter().enumerate() {
        assert_truths(&[
            (&format!("{{not: {left}}}"), "a", truth.map(|truth| !truth)),
            (&format!("{{not: {{not: {left}}}}}"), "a", truth),
        ]);
        for (j, (right, _)) in in_order.into_iter().enumerate() {
            let (least, most) = (i.min(j), i.max(j));
            assert_truths(&[
                (&format!("{{any: [{left}, {right}]}}"), "a", in_order[most].1),
                (&format!("{{all: [{left}, {right}]}}"), "a", in_order[least].1),
                (&format!("{{not: {{any: [{left}, {right}]}}}}"), "a", in_order[2 - most].1),
                (&format!("{{not: {{all: [{left}, {right}]}}}}"), "a", in_order[2 - least].1),
            ]);
        }
    }
}

#[test]
fn count_counts_the_values_that_pass() {
    assert_truths(&[
        ("{json: '$[*]', count: 2}", "[1, 2]", TRUE),
        ("{json: '$[*]', count: 2}", "[1, 2, 3]", FALSE),
        ("{json: '$[*]', count: 0}", "[]", TRUE),
        ("{json: '$[*]', count: 0}", "<html>", UNKNOWN),
        ("{json: '$[*]', min: 5, count: {min: 2}}", "[1, 5, 9]", TRUE),
        ("{json: '$[*]', min: 5, count: {max: 1}}", "[1, 5, 9]", FALSE),
        ("{json: '$[*]', min: 5, count: {min: 1}}", r#"[5, "x"]"#, TRUE),
        ("{json: '$[*]', min: 5, count: {min: 2}}", r#"[5, "x"]"#, UNKNOWN),
        ("{json: '$[*]', min: 5, count: {min: 3}}", r#"[5, "x"]"#, FALSE),
        ("{json: '$[*]', min: 5, count: 1}", r#"[5, "x"]"#, UNKNOWN),
        ("{json: '$[*]', min: 5, count: 1}", r#"["x", "y"]"#, UNKNOWN),
        ("{not: {json: '$[*]', min: 5, count: 2}}", "[1, 5]", TRUE),
        ("{not: {json: '$[*]', min: 5, count: 1}}", "[1, 5]", FALSE),
        ("{json: $.a, exists: true}", r#"{"a": null}"#, TRUE),
        ("{json: $.a, exists: true}", "{}", FALSE),
        ("{json: $.a, exists: false}", "{}", TRUE),
        ("{json: $.a, exists: false}", "{", UNKNOWN),
        ("{json: '$[*]', equals: UP, exists: true}", r#"["DOWN", "UP"]"#, TRUE),
        ("{json: '$[?count(@.e[*]) == 0]', count: 1}", r#"[{"e": []}, {"e": [1]}]"#, TRUE),
    ]);
}

#[test]
fn metrics_are_selected_by_name_and_label() {
    let page = "# HELP up up 0\r\nup{job=\"a\",zone=\"x\"} 1\r\nup{job=\"b\"} 0 1700000000000\n\
        up_total 7\nsetup 8\nlag{note=\"a \\\"b\\\", c} 9\"} 2.5e3\nratio NaN\nlimit +Inf";
    assert_truths(&[
        (r#"{metric: 'up{job="a"}', equals: 1}"#, page, TRUE),
        (r#"{metric: 'up{zone="x", job="a"}', equals: 1}"#, page, TRUE),
        (r#"{metric: 'up{job="b"}', equals: 0}"#, page, TRUE),
        (r#"{metric: 'up{job="c"}', equals: 1}"#, page, UNKNOWN),
        (r#"{metric: 'lag{note="a \"b\", c} 9"}', equals: 2500}"#, page, TRUE),
        ("{metric: up, equals: 1}", page, FALSE),
        ("{metric: up, count: 2}", page, TRUE),
        ("{metric: ratio, max: 1}", page, UNKNOWN),
        ("{metric: limit, min: 1e300}", page, TRUE),
        ("{metric: errors, exists: false}", page, TRUE),
        ("{metric: errors, exists: false}", "<html>Bad gateway</html>", UNKNOWN),
    ]);
}

#[test]
fn headers_ignore_the_case_of_their_name_and_may_repeat() {
    let mut seen = answer(200, "");
    for (name, value) in [("x-role", "primary"), ("x-part", "UP"), ("x-part", "DOWN")] {
        seen.headers.append(name, value.parse().unwrap());
    }
    for (rule, wanted) in [
        ("{header: X-Role, equals: primary}", TRUE),
        ("{header: X-Part, equals: UP}", FALSE),
        ("{header: X-Part, count: 2}", TRUE),
        ("{header: X-Other, equals: a}", UNKNOWN),
        ("{header: X-Other, exists: false}", TRUE),
    ] {
        assert_eq!(truth(rule, &seen), wanted, "{rule}");
    }
}

#[test]
fn a_list_needs_2xx_unless_a_status_rule_outside_a_not_decides() {
    for (list, passing) in [
        ("[]", &[200, 204][..]),
        ("[{equals: UP}]", &[200, 204]),
        ("[{status: 200}]", &[200]),
        ("[{status: '429'}]", &[429]),
        ("[{status: 5xx}]", &[503]),
        ("[{status: 200-399}]", &[200, 204, 302]),
        ("[{status: [204, 4xx]}]", &[204, 429]),
        ("[{status: any}]", &[200, 204, 302, 429, 503]),
        ("[{not: {status: 204}}]", &[200]),
        ("[{status: any}, {not: {status: 5xx}}]", &[200, 204, 302, 429]),
        ("[{any: [{status: 200}, {all: [{status: 503}, {equals: UP}]}]}]", &[200, 503]),
    ] {
        for status in [200, 204, 302, 429, 503] {
            let verdicts = judge(&format!("ready: {list}"), Some(&answer(status, "UP")));
            let wanted = passing.contains(&status);
            assert_eq!(verdicts.passes(Probe::Ready), wanted, "{list} on {status}");
        }
    }
}

#[test]
fn ready_and_startup_default_to_the_live_list() {
    for (lists, ready_live_startup) in [
        ("", [TRUE, None, None]),
        ("live: [{equals: b}]", [FALSE, FALSE, FALSE]),
        ("live: [{equals: b}]\nready: []", [TRUE, FALSE, FALSE]),
        ("live: []\nstartup: [{equals: b}]", [TRUE, TRUE, FALSE]),
        ("ready: [{equals: b}]", [FALSE, None, None]),
    ] {
        let verdicts = judge(lists, Some(&answer(200, "a")));
        let got = Probe::ALL.map(|probe| verdicts.lists[probe].as_ref().map(Verdict::passes));
        assert_eq!(got, ready_live_startup, "{lists}");
    }
}

#[test]
fn a_failed_fetch_fails_every_list_and_says_nothing_of_draining() {
    let lists = "live: [{status: any}, {min: 1, unknown: pass}]\ndrainWhen: [{equals: BYE}]";
    let failed = judge(lists, None);
    assert_eq!(Probe::ALL.map(|probe| failed.passes(probe)), [false; 3]);
    assert_eq!(failed.draining, None);
    assert_eq!(judge(lists, Some(&answer(503, "BYE"))).draining, Some(true));
}

#[test]
fn regex_picks_values_out_of_text() {
    assert_truths(&[
        (r"{regex: '<lag>(\d+)<', max: 12}", "<lag>12</lag><lag>3</lag>", TRUE),
        (r"{regex: '<lag>(\d+)<', max: 11}", "<lag>3</lag><lag>12</lag>", FALSE),
        (r"{regex: '<lag>(\d+)<', max: 11}", "<html>", UNKNOWN),
        (r"{regex: '\d+', count: 2}", "1 and 2", TRUE),
        (r"{regex: 'up=(\w+)( )?', equals: yes, ignoreCase: true}", "UP=YES", TRUE),
        (r"{json: '$[*]', regex: '(\d+) %', max: 28}", r#"["28 %", "3 %"]"#, TRUE),
        (r"{json: '$[*]', regex: '(\d+) %', max: 27}", r#"["28 %", "3 %"]"#, FALSE),
        (r"{json: $.a, regex: '\d+', max: 27}", r#"{"a": [1]}"#, UNKNOWN),
    ]);
}

#[test]
fn a_number_of_any_length_is_json() {
    let body = format!(r#"{{"big": -{0}.5e3, "text": "{0}", "s": 1}}"#, "7".repeat(5000));
    assert_truths(&[
        ("{json: $.s, equals: 1}", &body, TRUE),
        ("{json: $.big, max: -1e300}", &body, TRUE),
        ("{json: $.text, matches: '^7+$'}", &body, TRUE),
    ]);
}

#[test]
fn a_time_that_only_its_zone_could_decide_restarts_nothing() {
    let verdicts =
        judge("live: [{newerThan: 5m}]", Some(&answer(200, "Tue Nov 14 16:13:00 CST 2023")));
    assert_eq!([Probe::Ready, Probe::Live].map(|probe| verdicts.passes(probe)), [false, true]);
}
