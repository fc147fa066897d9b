//! Holds the manual to the product.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use probeshim::api::config::{self, Env, recipes};
use regex::Regex;
use serde_json::Value;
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

/// Every key that the schema describes, at any depth.
fn schema_keys(schema: &Value) -> BTreeSet<String> {
    let below: Vec<_> = match schema {
        Value::Object(map) => map.values().collect(),
        Value::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    };
    let own = schema["properties"].as_object().into_iter().flat_map(|map| map.keys().cloned());
    own.chain(below.into_iter().flat_map(schema_keys)).collect()
}

#[test]
fn the_reference_has_the_keys_that_the_loader_takes() {
    let reference =
        ["docs/config.md", "docs/sources.md", "docs/rules.md"].map(project_file).concat();
    let accepted = schema_keys(&config::schema().parse().unwrap());
    let mentioned: BTreeSet<_> = captures(r"[`{ ](\w+)[`:,}]", &reference).into_iter().collect();
    let missing: Vec<_> = accepted.difference(&mentioned).collect();
    assert!(accepted.len() > 70 && missing.is_empty(), "not in the reference: {missing:?}");
    for table in reference.split("\n| Key").skip(1) {
        for row in table.split("\n\n").next().unwrap().lines().skip(2) {
            for key in captures(r"`(\w+)`", row.split('|').nth(1).unwrap()) {
                assert!(accepted.contains(&key), "the loader has no {key}");
            }
        }
    }
}

#[test]
fn the_schema_file_is_the_generated_one() {
    let is_current = project_file("config/schema.json") == config::schema();
    assert!(is_current, "run: cargo run -- schema > config/schema.json");
}

#[test]
fn every_config_in_the_docs_loads_and_passes_its_tests() {
    let mut loaded = 0;
    for page in pages() {
        let blocks = captures(r"(?s)```yaml\n(.*?)```", &project_file(&page));
        for block in blocks.iter().filter(|block| block.lines().any(|line| line == "checks:")) {
            let config = config::parse(block, Env::LeaveUnresolved);
            let problems = config.map_or_else(|problems| problems, |config| config.failing_tests());
            assert!(problems.is_empty(), "{page:?}: {problems:?} in\n{block}");
            loaded += 1;
        }
    }
    assert!(loaded >= 8, "found only {loaded} configs");
}

/// The anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    heading.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
}

#[test]
fn links_lead_to_a_file_and_a_heading() {
    for page in pages().into_iter().chain(["CHANGELOG.md".into()]) {
        for link in captures(r"\]\(([^):]+)\)", &project_file(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{page:?} links to {link}");
            if !anchor.is_empty() {
                let headings = captures(r"(?m)^#+ (.*)", &project_file(&target));
                let is_there = headings.iter().any(|heading| anchor_of(heading) == anchor);
                assert!(is_there, "{page:?} links to {link}");
            }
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

#[test]
fn the_crates_charts_and_docs_name_one_version() {
    let mut places = vec![
        (PathBuf::from("cluster/Cargo.toml"), r#"(?m)^(?:probeshim = .*)?version = "=?(.*?)""#),
        (PathBuf::from("CHANGELOG.md"), r"\A# Changelog\s+## (\S+)"),
    ];
    for chart in fs::read_dir("charts").unwrap() {
        places.push((chart.unwrap().path().join("Chart.yaml"), r"(?m)^ *(?:appV|v)ersion: (.*)"));
    }
    let in_a_page =
        r"(?:(?:probeshim|injector|REPOSITORY)[:-]|probeshim\s+version: )(\d+\.\d+\.\d+)";
    places.extend(pages().into_iter().map(|page| (page, in_a_page)));
    for (file, pattern) in places {
        let versions = captures(pattern, &project_file(&file));
        assert!(pattern == in_a_page || !versions.is_empty(), "{file:?} names no version");
        for version in versions {
            assert_eq!(version, env!("CARGO_PKG_VERSION"), "in {file:?}");
        }
    }
}
