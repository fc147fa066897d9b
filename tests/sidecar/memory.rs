//! The default memory limit holds, whatever the rules and the answers.

use probeshim::config::{self, Env};

use crate::kit::*;
use crate::overload::noise;

/// The limit, less what is set aside for a flood of connections and the program's own pages.
const ALLOWED_KIB: u64 = (64 - 16) << 10;

fn limit_of(text: &str) -> usize {
    config::parse(text, Env::LeaveUnresolved).ok().unwrap().memory_limit()
}

#[track_caller]
fn assert_within_limit(answer: Vec<u8>, rules: &str, wanted: u16) {
    let app = App::saying("");
    app.send(answer);
    let config = watching(&app, &format!("ready: {rules}"));
    assert!(limit_of(&config) <= 64);
    let shim = Shim::start(&config);
    assert_eq!([shim.probe("/readyz"), shim.probe("/readyz")], [wanted; 2]);
    assert!(shim.peak_memory() < ALLOWED_KIB, "{} KiB", shim.peak_memory());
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
        (one_check(&format!("{check}\nmaxBody: 1MiB")), 33),
    ] {
        assert_eq!(limit_of(&config), wanted, "{config}");
    }
    let large = one_check(&many_rules);
    let peak = Shim::start(&large).peak_memory() >> 10;
    assert!(peak as usize + 16 < limit_of(&large), "{peak} MiB of {}", limit_of(&large));
}
