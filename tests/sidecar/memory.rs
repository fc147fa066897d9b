//! The memory limit that a config gets holds, and is enough, whatever the rules and the answers.

use probeshim::api::config::{self, Env};

use crate::kit::*;
use crate::overload::noise;

/// The part of the limit that is set aside for a flood of connections and the program's own pages.
const SET_ASIDE_MIB: usize = 16;

fn limit_of(text: &str) -> usize {
    config::parse(text, Env::LeaveUnresolved).ok().unwrap().memory_limit()
}

/// Serves `answer` to a check with these `keys`. Readiness must be `wanted`, within the memory limit
/// that the config gets. Returns that limit.
#[track_caller]
fn assert_judged(answer: Vec<u8>, keys: &str, wanted: u16) -> usize {
    let app = App::saying("");
    app.send(answer);
    let config = watching(&app, keys);
    let limit = limit_of(&config);
    let shim = Shim::start(&config);
    let verdicts = [shim.probe("/readyz"), shim.probe("/readyz")];
    assert_eq!(verdicts, [wanted; 2], "{keys}\n{}", shim.log());
    let peak = shim.peak_memory() as usize >> 10;
    assert!(peak + SET_ASIDE_MIB < limit, "{peak} MiB of {limit} for {keys}");
    limit
}

#[track_caller]
fn assert_within_limit(answer: Vec<u8>, rules: &str, wanted: u16) {
    assert!(assert_judged(answer, &format!("ready: {rules}"), wanted) <= 64);
}

#[test]
fn rules_on_a_huge_string_keep_no_copies() {
    let body = format!(r#"{{"s": "\n{}"}}"#, "x".repeat(8_000_000));
    let rules = format!("[{{any: [{}]}}]", "{json: $.s, equals: UP}, ".repeat(8));
    assert_within_limit(response(200, &[], body), &rules, 503);
}

#[test]
fn regexes_keep_no_large_caches_and_no_groups() {
    let rules: String =
        (0..48).map(|n| format!("{{not: {{matches: '[ab]*a[ab]{{14}}c{n}?[cd]'}}}}, ")).collect();
    assert_within_limit(response(200, &[], noise(12_000)), &format!("[{rules}]"), 200);
    let groups = format!("[{{regex: '{}', exists: true}}]", "([ab])".repeat(1000));
    assert_within_limit(response(200, &[], noise(3000)), &groups, 200);
}

#[test]
fn the_costliest_bodies_fit_or_are_refused() {
    let latin1 = ["Content-Type: text/plain; charset=latin1"];
    assert_within_limit(response(200, &latin1, [0x80].repeat(8_000_000)), "[{contains: €}]", 200);
    let escaped = [b"[\"\\n", &[0x80].repeat(8_000_000)[..], b"\"]"].concat();
    assert_within_limit(response(200, &latin1, escaped), "[{json: '$[0]', contains: €}]", 503);
    let prose = [b"[\"\\n", &b"caf\xe9 noir ".repeat(838_000)[..], b"\"]"].concat();
    assert_within_limit(response(200, &latin1, prose), "[{json: '$[0]', contains: café}]", 200);
    let numbers = format!("[{}1234567]", "1234567,".repeat(1_000_000));
    assert_within_limit(response(200, &[], numbers), "[{json: '$[*]', min: 1}]", 200);
}

#[test]
fn the_limit_follows_what_the_config_allows() {
    let check = "http: 'http://localhost'\nready: [{json: $.a, equals: 1}]";
    let checks = |count| (0..count).map(|n| entry(&format!("c{n}"), check)).collect::<String>();
    let many_rules = format!("tcp: 1\nready: [{}]", "{contains: a}, ".repeat(50_000));
    for (config, wanted) in [
        (one_check("http: 'http://localhost'"), 32),
        (format!("checks:\n{}", checks(4)), 64),
        (format!("checks:\n{}", checks(6)), 80),
        (one_check(&format!("{check}\nmaxBody: 1MiB")), 38),
        (one_check("tcp: 1\nready: [{matches: UP}]\nmaxBody: 1MiB"), 33),
        (one_check("tcp: 1\nready: [{regex: a, matches: a}, {json: $.a, matches: a}]"), 64),
    ] {
        assert_eq!(limit_of(&config), wanted, "{config}");
    }
    let large = one_check(&many_rules);
    let peak = Shim::start(&large).peak_memory() >> 10;
    assert!(peak as usize + 16 < limit_of(&large), "{peak} MiB of {}", limit_of(&large));
}

#[test]
fn a_large_regex_gets_the_memory_to_search() {
    let word = || response(200, &[], "x".repeat(20_000));
    assert_judged(word(), "maxBody: 1MiB\nready: [{matches: '\\w{64}'}]", 200);
    assert_judged(word(), r"ready: [{matches: '\w{1,140}'}]", 200);
}

#[test]
fn any_config_can_judge_a_body_as_large_as_its_max_body() {
    let mut random = fastrand::Rng::with_seed(22);
    for round in 0..14 {
        let size = 20_000 << random.u32(..7);
        let class = random.choice([r"\w", r"\pL", "[a-z]", r"\S"]).unwrap();
        let regex = format!("{class}{{1,{}}}", random.u32(1..100));
        let letters = "x".repeat(size - 20);
        let (rule, body) = match round % 7 {
            0 => (format!("{{matches: '{regex}'}}"), letters),
            1 => (format!("{{regex: '^({regex})', matches: '{regex}'}}"), letters),
            2 => (format!("{{json: '$[0]', matches: '{regex}'}}"), format!(r#"["\n{letters}"]"#)),
            3 => {
                let rules = format!("{{json: '$[*]', max: 0}}, {{matches: '0|{regex}'}}");
                (rules, format!("[{}0]", "0,".repeat(size / 2 - 2)))
            }
            4 => {
                let rule = format!(r#"{{metric: 'up{{a=~"{regex}.*"}}', equals: 1}}"#);
                (rule, format!(r#"up{{a="{letters}\n"}} 1"#))
            }
            5 => {
                let rule = format!(r#"{{json: '$[?search(@, "x{{1,9}}")]', matches: '{regex}'}}"#);
                (rule, format!(r#"{{"\n{letters}": "x"}}"#))
            }
            _ => (format!("{{contains: €}}, {{matches: 'x|{regex}'}}"), "x".into()),
        };
        let mut body = body.into_bytes();
        if rule.contains('€') {
            // In Latin-1 this byte is the euro sign, which takes three in UTF-8.
            body.resize(size, 0x80);
        }
        let answer = response(200, &["Content-Type: text/plain; charset=latin1"], body);
        assert_judged(answer, &format!("maxBody: {size}\nready: [{rule}]"), 200);
    }
}

#[test]
fn the_index_of_a_small_body_of_tiny_values_fits() {
    let zeros = format!("[{}0]", "0,".repeat(500_000));
    assert_judged(
        response(200, &[], zeros),
        "maxBody: 1MiB\nready: [{json: '$[::-1]', max: 1}]",
        200,
    );
}

#[test]
fn one_huge_line_of_metrics_keeps_no_list_of_its_parts() {
    let labels = format!("up{{{}}} 1\n", r#"a="","#.repeat(1_600_000));
    assert_within_limit(response(200, &[], labels), "[{metric: up, equals: 1}]", 200);
    let escapes = format!("up{{a=\"{}\"}} 1\n", r"\\".repeat(4_000_000));
    assert_within_limit(response(200, &[], escapes), r#"[{metric: 'up{a!="b"}', equals: 1}]"#, 200);
}

#[test]
fn a_regex_from_the_body_is_used_only_if_it_is_short() {
    let rules = "[{json: '$[?match(@.text, @.regex)]', count: 1}]";
    let padding = " ".repeat(4_000_000);
    for (regex, wanted) in [
        (format!("x{}", r"|\\w".repeat(3)), 200),
        (r"\\w".repeat(60_000), 503),
        (".".repeat(4_000_000), 503),
    ] {
        let body = format!(r#"[{{"text": "x", "regex": "{regex}"}}]{padding}"#);
        assert_within_limit(response(200, &[], body), rules, wanted);
    }
}
