//! Holds the manual to the product.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use probeshim::config::{self, Env, recipes};
use regex::Regex;
use serde_json::{Value, json};
use support::{Shim, assert_has, project_file, run};

fn pages() -> Vec<PathBuf> {
    let mut found = vec![PathBuf::from("README.md")];
    for folder in ["docs", "docs/clouds"] {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        found.extend(files.filter(|path| path.extension().is_some_and(|it| it == "md")));
    }
    found
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The keys of the map that the schema describes at `pointer`.
fn schema_keys(pointer: &str) -> BTreeSet<String> {
    let schema: Value = config::SCHEMA.parse().unwrap();
    let properties = schema.pointer(&format!("{pointer}/properties")).unwrap().as_object().unwrap();
    for (key, property) in properties {
        assert!(property["description"].is_string(), "{pointer}: {key} has no description");
    }
    properties.keys().cloned().collect()
}

/// Each map in a config: its table's heading, its place in the schema, and a config with a typo in it.
fn maps() -> Vec<(String, String, Value)> {
    let typo = json!({"zzzz": 0});
    let with = |check: Value| json!({"checks": {"a": check}});
    let check = "/definitions/check/properties";
    let mut maps = vec![
        ("Key".into(), String::new(), typo.clone()),
        ("Key in `drain`".into(), "/properties/drain".into(), json!({"drain": typo})),
        ("Key in a check".into(), "/definitions/check".into(), with(typo.clone())),
        (
            "Key in a rule".into(),
            "/definitions/rule".into(),
            with(json!({"tcp": 1, "ready": [typo]})),
        ),
        (
            "Key in a test".into(),
            "/definitions/test".into(),
            with(json!({"tcp": 1, "tests": [typo]})),
        ),
        (
            "Key in `tls`".into(),
            "/definitions/tls/anyOf/1".into(),
            with(json!({"tcp": {"address": 1, "tls": typo}})),
        ),
        (
            "Key in `auth`".into(),
            format!("{check}/http/anyOf/1/properties/auth/anyOf/0"),
            with(json!({"http": {"url": "http://a", "auth": typo}})),
        ),
    ];
    for source in config::source::SOURCE_KEYS {
        maps.push((
            format!("Key in `{source}`"),
            format!("{check}/{source}/anyOf/1"),
            with(json!({source: typo})),
        ));
    }
    maps
}

#[test]
fn the_reference_the_schema_and_the_loader_have_the_same_keys() {
    let reference = project_file("docs/config.md") + &project_file("docs/rules.md");
    for (heading, pointer, with_typo) in maps() {
        let table = reference.split(&format!("| {heading} |")).nth(1).expect(&heading);
        let rows = table.split("\n\n").next().unwrap().lines().skip(2);
        let documented = rows.flat_map(|row| captures(r"`(\w+)`", row.split('|').nth(1).unwrap()));
        assert_eq!(documented.collect::<BTreeSet<_>>(), schema_keys(&pointer), "{heading}");

        let problems = config::parse(&with_typo.to_string(), Env::LeaveUnresolved).err().unwrap();
        let (_, accepted) = problems[0].message.split_once("the keys here are ").expect(&heading);
        let accepted: BTreeSet<_> = accepted.split(", ").map(String::from).collect();
        assert_eq!(accepted, schema_keys(&pointer), "{heading}");
    }
}

#[test]
fn every_config_in_the_docs_loads_and_passes_its_tests() {
    let mut loaded = 0;
    for page in pages() {
        let blocks = captures(r"(?s)```yaml\n(.*?)```", &project_file(&page));
        for block in blocks.iter().filter(|block| block.lines().any(|line| line == "checks:")) {
            let config = config::parse(block, Env::LeaveUnresolved);
            let problems =
                config.map_or_else(|problems| problems, |config| config.failing_examples());
            assert!(problems.is_empty(), "{page:?}: {problems:?} in\n{block}");
            loaded += 1;
        }
    }
    assert!(loaded >= 8, "found only {loaded} configs");
}

#[test]
fn links_lead_somewhere() {
    for page in pages() {
        for target in captures(r"\]\(([^)#:]+)[)#]", &project_file(&page)) {
            assert!(page.with_file_name(&target).exists(), "{page:?} links to {target}");
        }
    }
}

#[test]
fn every_verb_metric_and_recipe_is_documented() {
    let operating = project_file("docs/operating.md");
    let shim = Shim::start("checks: {a: {file: /dev/null}}");
    let verbs = captures(r"(?m)^  ([a-z]+)  ", &run(&["--help"]).stdout);
    let metrics = captures(r"# TYPE (\w+)", &shim.body("/metrics"));
    assert!(verbs.len() > 10 && metrics.len() > 10, "{verbs:?} {metrics:?}");
    for name in verbs.iter().chain(&metrics).filter(|name| *name != "help") {
        assert_has(&operating, &format!("`{name}"));
    }
    for recipe in recipes::ALL {
        assert_has(&project_file("docs/recipes.md"), &format!("`{}`", recipe.name));
    }
}
