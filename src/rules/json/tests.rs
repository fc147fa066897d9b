use serde_json::{Value as Json, json};

use super::*;
use crate::rules::pattern::Patterns;
use crate::rules::value::ValueKind;
use crate::rules::work::WorkLimit;
use crate::support::memory_budget::{MemoryBudget, OverBudget};

fn parse(path: &str) -> Result<JsonPath, String> {
    JsonPath::parse(path, &mut Patterns::default())
}

fn select_within(
    path: &JsonPath,
    text: &str,
    matcher: &PathMatcher,
) -> Result<Vec<Json>, &'static str> {
    let document =
        Document::parse(text, matcher, &Default::default()).map_err(|doubt| doubt.seen)?;
    let work = WorkLimit::unlimited();
    let values =
        path.select(&document, &work).map_err(|doubt| doubt.seen)?.map(|value| match value.kind {
            ValueKind::Text => json!(value.text),
            _ => value.text.parse().unwrap(),
        });
    Ok(values.collect())
}

fn select(path: &str, text: &str) -> Result<Vec<Json>, &'static str> {
    let path = parse(path).unwrap();
    let mut matcher = PathMatcher::default();
    matcher.add(&path);
    select_within(&path, text, &matcher)
}

#[test]
fn paths_select_what_the_rfc_says() {
    for (path, text, want) in [
        ("$[?count(@.e[*])==0].n", r#"[{"n":1,"e":[]},{"n":2,"e":[0]},{"n":3}]"#, json!([1, 3])),
        ("$[?@[?@>1]]", "[[0],[0,1],[0,2]]", json!([[0, 2]])),
        (
            "$[?@.a==@.b].n",
            r#"[{"n":1,"a":{"x":[1]},"b":{"x":[1.0]}},{"a":[1],"b":[2]}]"#,
            json!([1]),
        ),
        (
            "$[?@==9007199254740991]",
            "[9007199254740990,9007199254740991]",
            json!([9007199254740991u64]),
        ),
        ("$[?@==0]", "[1e-20,0]", json!([0])),
        ("$..s", r#"{"s":1,"a":[{"x":0},{"s":2}]}"#, json!([1, 2])),
        ("$[::-2]", "[0,1,2,3,4]", json!([4, 2, 0])),
        ("$.s", r#"{"\u0073":"a\nb","x":NaN,"y":-Infinity}"#, json!(["a\nb"])),
        ("$.s", r#"{"s":1,"s":2}"#, json!([2])),
        ("$.s", r#"{"big":123456789012345678901234567890,"s":1}"#, json!([1])),
    ] {
        assert_eq!(json!(select(path, text).unwrap()), want, "{path}");
    }
}

#[test]
fn ill_typed_and_oversized_paths_are_refused() {
    let nested = format!("${}{}", "[?@".repeat(30), "]".repeat(30));
    for path in [
        "state",
        "$.a-b",
        "$[?length(@.*)>1]",
        "$[?count(@.*)]",
        "$[?in(@,$.a)]",
        "$[?match(@,'(')]",
        &nested,
    ] {
        assert!(parse(path).is_err(), "{path}");
    }
}

#[test]
fn damage_is_seen_where_no_path_looks() {
    for text in
        ["", r#"{"s":1"#, r#"{"s":1,"x":[1,]}"#, r#"{"s":1} x"#, r#"{"s":1,"x":"\q"}"#, "<html>"]
    {
        assert_eq!(select("$.s", text), Err("a body that is not JSON"), "{text}");
    }
}

#[test]
fn runaway_bodies_and_paths_are_cut_off() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let wide = format!("[{}0]", "0,".repeat(20_000));
    for (path, text, want) in [
        ("$..a", nested(100_000), "nested"),
        ("$.a", nested(100_000), "nested"),
        ("$..*..*..*..*..*..*", nested(150), "too many steps"),
        ("$[?count($[*])>0]", wide, "too many steps"),
        ("$[*]", format!("[{}0]", "0,".repeat(1 << 20)), "a million"),
    ] {
        assert!(select(path, &text).unwrap_err().contains(want), "{path}");
    }
}

#[test]
fn a_long_escaped_key_is_counted_against_the_budget() {
    let parse = |text: &str| {
        Document::parse(text, &PathMatcher::everything(), &MemoryBudget::of(100_000)).map(|_| ())
    };
    let long = "x".repeat(200_000);
    assert_eq!(parse(&format!(r#"{{"a": "\\", "{long}": 1}}"#)), Ok(()));
    for key in [format!(r#"\"{long}"#), format!(r"{long}\\")] {
        assert_eq!(parse(&format!(r#"{{"a": 1, "{key}" : 1}}"#)), Err(OverBudget.into()));
    }
}

const NAMES: [&str; 3] = ["a", "b", "c"];

fn random_json(rng: &mut fastrand::Rng, depth: u32) -> Json {
    match rng.u8(if depth == 0 { 0..4 } else { 0..10 }) {
        0 | 1 => json!(rng.u8(..3)),
        2 => json!(NAMES[rng.usize(..3)]),
        3 => json!(null),
        4..=6 => (0..rng.u8(..4)).map(|_| random_json(rng, depth - 1)).collect(),
        _ => {
            (0..rng.u8(..5)).map(|_| (NAMES[rng.usize(..3)], random_json(rng, depth - 1))).collect()
        }
    }
}

fn random_segments(rng: &mut fastrand::Rng, filters: u32) -> String {
    let segment = |rng: &mut fastrand::Rng| {
        let name = NAMES[rng.usize(..3)];
        let selector = match rng.u8(if filters == 0 { 0..7 } else { 0..13 }) {
            0..=2 => format!("'{name}'"),
            3 => "*".into(),
            4 => rng.i8(-2..3).to_string(),
            5 => format!("{}:{}:{}", rng.i8(-3..3), rng.i8(-3..4), rng.i8(-2..3)),
            6 => format!("'{name}',0"),
            7 => format!("?@{}", random_segments(rng, filters - 1)),
            8 => format!("?@.{name}==$.a || @[0]<=@.b"),
            9 => format!("?length(@.{name})>1"),
            10 => format!("?count(@{})==1", random_segments(rng, filters - 1)),
            11 => format!("?value(@{})!=1", random_segments(rng, filters - 1)),
            _ => format!("?!match(@.{name},$.b)"),
        };
        format!("{}[{selector}]", if rng.u8(..4) == 0 { ".." } else { "" })
    };
    (0..rng.u8(1..4)).map(|_| segment(rng)).collect()
}

#[test]
fn the_pruned_tree_gives_the_same_values_as_the_full_one() {
    let mut rng = fastrand::Rng::with_seed(9535);
    let mut with_values = 0;
    for _ in 0..1500 {
        let texts = [(); 2].map(|()| format!("${}", random_segments(&mut rng, 1)));
        let paths = texts.each_ref().map(|text| parse(text).unwrap());
        let mut matcher = PathMatcher::default();
        paths.iter().for_each(|path| matcher.add(path));
        for _ in 0..4 {
            let body = format!("{:#}", random_json(&mut rng, 4));
            for (path, text) in paths.iter().zip(&texts) {
                let full = select_within(path, &body, &PathMatcher::everything()).unwrap();
                assert_eq!(select_within(path, &body, &matcher).unwrap(), full, "{text} on {body}");
                with_values += usize::from(!full.is_empty());
            }
        }
    }
    assert!(with_values > 500, "only {with_values} cases selected anything");
}

#[test]
fn filterless_paths_agree_with_jsonpath_rust_on_a_serde_tree() {
    use jsonpath_rust::JsonPath as _;
    let sorted = |values: Vec<Json>| {
        let mut texts: Vec<_> = values.iter().map(Json::to_string).collect();
        texts.sort();
        texts
    };
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (path, body) = (format!("${}", random_segments(&mut rng, 0)), random_json(&mut rng, 4));
        let theirs = body.query(&path).unwrap().into_iter().cloned().collect();
        assert_eq!(
            sorted(select(&path, &body.to_string()).unwrap()),
            sorted(theirs),
            "{path} on {body}"
        );
    }
}

#[test]
#[ignore = "needs JSONPATH_CTS, the path of the compliance suite's cts.json"]
fn compliance_suite() {
    let file = std::env::var("JSONPATH_CTS").expect("JSONPATH_CTS");
    let suite: Json = std::fs::read_to_string(file).unwrap().parse().unwrap();
    let cases = suite["tests"].as_array().unwrap();
    let is_right = |case: &&Json| {
        let path = case["selector"].as_str().unwrap();
        match parse(path) {
            Err(_) => case["invalid_selector"] == true,
            Ok(_) if case["invalid_selector"] == true => false,
            Ok(_) => {
                let got = json!(select(path, &case["document"].to_string()).unwrap());
                got == case["result"]
                    || case["results"].as_array().is_some_and(|all| all.contains(&got))
            }
        }
    };
    let wrong: Vec<_> =
        cases.iter().filter(|case| !is_right(case)).map(|case| &case["selector"]).collect();
    assert!(cases.len() > 700);
    assert!(wrong.is_empty(), "{} of {} wrong: {wrong:#?}", wrong.len(), cases.len());
}
