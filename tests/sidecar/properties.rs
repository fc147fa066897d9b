//! Seeded properties of configs, bodies and metrics text, through the library.

use std::time::SystemTime;

use crate::rules::{TRUE, UNKNOWN, answer, truth};
use fastrand::Rng;
use probeshim::api::config::{self, Env, recipes};
use probeshim::api::rules::Probe;
use serde_json::{Value, json};

/// Separated by spaces.
const SYNTAX: &str = "{ } [ ] , : \" ' \\ \n \r\n \t - # &a *a <<: ! | ? $ ${ .. * @ ( ) = \0 é \
    \u{feff} \u{1f600} \\u \\ud83d null NaN -0 1e999 99999999999999999999999999999999999999999";

fn mutated(random: &mut Rng, original: &str) -> Vec<u8> {
    let syntax: Vec<_> = SYNTAX.split(' ').collect();
    let mut bytes = original.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..8));
        let replacement = match random.u8(..8) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => bytes[start..end].repeat(random.usize(..300)),
            _ => random.choice(&syntax).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

fn document(random: &mut Rng, depth: usize) -> Value {
    let count = random.usize(..4);
    match random.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => json!(random.i64(..)),
        1 => json!(random.choice(["UP", "DOWN", "é\"\\\n", ""])),
        2 => json!(random.choice([None, Some(true)]).unwrap()),
        3 | 4 => (0..count).map(|_| document(random, depth - 1)).collect(),
        _ => ["s", "a", "b\"s"][..count]
            .iter()
            .map(|key| (*key, document(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn a_damaged_config_loads_or_names_a_line_of_the_file() {
    let (mut random, mut loaded) = (Rng::with_seed(1), 0);
    for recipe in recipes::ALL {
        let lines = recipe.yaml.lines().filter(|line| !line.trim_start().starts_with('#'));
        let original =
            lines.take_while(|line| line.trim() != "tests:").collect::<Vec<_>>().join("\n");
        for _ in 0..100 {
            let text = String::from_utf8_lossy(&mutated(&mut random, &original)).into_owned();
            let Err(problems) = config::parse(&text, Env::LeaveUnresolved) else {
                loaded += 1;
                continue;
            };
            let lines = 1..=text.split(['\n', '\r']).count() + 1;
            assert!(lines.contains(&problems[0].line), "{problems:?} in {text:?}");
            assert!(!problems[0].in_file("f").contains(char::is_control), "{problems:?}");
        }
    }
    assert!(loaded > 50, "only {loaded} loaded, so the damage is too coarse");
}

#[test]
fn any_body_gets_a_verdict_whose_reason_is_one_short_line() {
    let text = r#"checks: {app: {http: 'http://localhost', ready: [{any: [
        {json: '$..[?@.s == "UP" || length(@) > 3].a[-1:]', min: 0}, {json: $.at, newerThan: 1m},
        {metric: 'up{job="a"}', equals: 1}, {metric: up, count: 9}, {equals: é, ignoreCase: true}]}]}}"#;
    let config = config::parse(text, Env::LeaveUnresolved).unwrap();
    let originals = [
        r#"{"at": "2023-11-14T22:13:00Z", "x": {"s": "UP", "a": [1.5e3, "é\u00e9", -2]}}"#,
        r#"{"at": 1700000000}"#,
        "# TYPE up gauge\nup{job=\"a\",note=\"é\\\"\"} 0 17\n{\"up\",job=\"b\"} +Inf\n",
    ];
    let mut random = Rng::with_seed(2);
    for original in originals.repeat(3_000) {
        let body = mutated(&mut random, original);
        let verdicts = config.checks[0].rules.judge(Ok(&answer(200, &body)), SystemTime::now());
        let verdict = verdicts.lists[Probe::Ready].as_ref().unwrap();
        let reason = verdict.reason().map(ToString::to_string).unwrap_or_default();
        let is_tidy = reason.chars().count() < 1_000 && !reason.contains(char::is_control);
        assert!(is_tidy, "{reason:?} for {body:?}");
    }
}

#[test]
fn json_is_counted_as_a_tree_would_be_and_is_unknown_when_cut() {
    fn count_of_s(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.iter().map(count_of_s).sum(),
            Value::Object(members) => {
                usize::from(members.contains_key("s"))
                    + members.values().map(count_of_s).sum::<usize>()
            }
            _ => 0,
        }
    }
    let mut random = Rng::with_seed(3);
    for _ in 0..300 {
        let tree = json!({"s": "UP", "rest": document(&mut random, 5)});
        let text = if random.bool() { format!("{tree}") } else { format!("{tree:#}") };
        let rule = format!("{{json: $..s, count: {}}}", count_of_s(&tree));
        assert_eq!(truth(&rule, &answer(200, &text)), TRUE, "{text}");
        let cut = &text.as_bytes()[..random.usize(..text.len())];
        assert_eq!(truth("{json: $.s, equals: UP}", &answer(200, cut)), UNKNOWN, "{text}");
    }
}

#[test]
fn a_metric_is_found_among_lookalikes() {
    let mut random = Rng::with_seed(4);
    for _ in 0..300 {
        let (mut page, mut wanted) = (String::new(), 0);
        for _ in 0..random.usize(..20) {
            let name = random.choice(["up", "up", "up_total", "setup", "# up"]).unwrap();
            let job = random.choice(["a", "a", "ab", "", r#"a\""#]).unwrap();
            let other =
                random.choice(["", r#",note="up{job=\"a\"} 1""#, r#",subjob="a","#]).unwrap();
            let value = random.choice(["1", "1.0", "1e0 17", "0", "10"]).unwrap();
            let ending = random.choice(["\n", "\r\n", "\n\n"]).unwrap();
            page += &format!(r#"{name}{{job="{job}"{other}}} {value}{ending}"#);
            wanted += usize::from((name, job) == ("up", "a") && !["0", "10"].contains(&value));
        }
        let rule = format!(r#"{{metric: 'up{{job="a"}}', equals: 1, count: {wanted}}}"#);
        assert_eq!(truth(&rule, &answer(200, &page)), TRUE, "{page}");
    }
}

/// Values at the edges of what each kind of key takes, separated by `|`.
const EDGES: &str = r"0|-1|1e308|.inf|.nan|0x7fffffffffffffff|18446744073709551615|18446744073709551615s 1000000000ns|584542046090y 1y|0.0000000001ns|9y 364d|1.5.5s|µs|1GiB|16EiB|65536|[::|[::1]|:|::1|a:b@|http://|http://[|http://a:99999|http://é/%|https://a/\|${|${A}|${file:}|${file:/}|$${|$|$..|$[?|$[9999999999999999999]|(|(?i)\pL{99}|a{9999999}|(?-u)\xff|\b|a{b=~'('}|.|..|ff|f|é|true|null";

#[test]
fn any_value_of_any_key_loads_or_is_refused() {
    let schema: Value = config::schema().parse().unwrap();
    let keys_at = |pointer: &str| -> Vec<_> {
        schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys().collect()
    };
    let edges: Vec<_> = EDGES.split('|').collect();
    let (mut random, mut loaded) = (Rng::with_seed(11), 0);
    for _ in 0..20_000 {
        let kind = random.choice(probeshim::api::config::KINDS).unwrap();
        let target = if kind.key == "http" { "http://localhost" } else { "/a:1" };
        let target = if kind.settings[0].key == "address" { "a:1" } else { target };
        let source = json!({kind.settings[0].key: target});
        let check = json!({kind.key: source, "ready": [{"contains": "a"}]});
        let mut config = json!({"checks": {"a": check}, "drain": {}});
        let (place, keys) = match random.u8(..5) {
            0 => ("/drain".into(), keys_at("/properties/drain")),
            1 => ("/checks/a".into(), keys_at("/definitions/check")),
            2 => ("/checks/a/ready/0".into(), keys_at("/definitions/rule")),
            _ => (
                format!("/checks/a/{}", kind.key),
                keys_at(&format!("/definitions/{}/anyOf/1", kind.key)),
            ),
        };
        let value: String = (0..random.u8(1..3)).map(|_| *random.choice(&edges).unwrap()).collect();
        let value = if random.u8(..8) == 0 { json!([value]) } else { json!(value) };
        config.pointer_mut(&place).unwrap()[*random.choice(&keys).unwrap()] = value;
        let lookup = |_: &str| Some("::1".into());
        let env = if random.bool() { Env::LeaveUnresolved } else { Env::Resolve(&lookup) };
        match config::parse(&config.to_string(), env) {
            Ok(config) => loaded += usize::from(config.memory_limit() > 0),
            Err(problems) => assert!(!problems[0].message.is_empty(), "{config}"),
        }
    }
    assert!(loaded > 2000, "only {loaded} loaded");
}
