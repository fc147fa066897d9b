//! The configs and commands of 0.1 and 0.2. Where one no longer does what it did, the changelog
//! says so.

use probeshim::api::config::{self, Env, recipes};
use serde_json::json;

use crate::common::objects;
use crate::support::{
    App, Shim, assert_has, finish, in_project, probeshim, project_file, run, run_with_config,
};

const EXAMPLES: &str = include_str!("fixtures/configs-0.1/examples.yaml");
const RULES: &str = include_str!("fixtures/configs-0.1/rules.yaml");
const RECIPES: &str = include_str!("fixtures/configs-0.1/recipes.yaml");
const EXAMPLES_OF_0_2: &str = include_str!("fixtures/configs-0.2/examples.yaml");
const RECIPES_OF_0_2: &str = include_str!("fixtures/configs-0.2/recipes.yaml");

/// Their saved copies have a test that expects a cut reply to restart the app.
const EXPECTING_A_RESTART: [&str; 4] = ["memcached", "redis-ping", "redis", "smtp"];

/// The tests of 0.1 on which today's recipe of the same name differs, beside restarting less.
const NEW_VERDICTS: [(&str, &[&str]); 9] = [
    ("bitbucket", &["maintenance comes with a 200"]),
    ("confluence", &["the first run comes with a 200"]),
    ("elasticsearch", &["red comes with a 200"]),
    (
        "flink",
        &[
            "a task is still restoring its state",
            "another job is restarting",
            "only a failed job",
            "no jobs",
        ],
    ),
    ("hadoop-namenode", &["an observer"]),
    ("opensearch", &["red comes with a 200"]),
    ("rabbitmq", &["a memory alarm"]),
    ("sonarqube", &["a migration is left to finish"]),
    // Their bodies leave out fields that PHP-FPM always sends, and that the recipe now reads.
    ("php-fpm", &["a past peak does not count", "at the limit"]),
];

/// Each config of a fixture, after its name.
fn configs(stream: &str) -> Vec<(&str, &str)> {
    stream.split("--- # ").skip(1).map(|named| named.split_once('\n').unwrap()).collect()
}

#[track_caller]
fn failing_tests(name: &str, text: &str) -> Vec<String> {
    let config = config::parse(text, Env::LeaveUnresolved);
    let config = config.unwrap_or_else(|problems| panic!("{name}: {problems:?}"));
    config.failing_tests().iter().map(ToString::to_string).collect()
}

/// Runs the tests of a recipe's saved copy against today's recipe of the same name.
fn failing_with_todays_recipe(name: &str, saved: &str) -> Vec<String> {
    recipes::find(name).unwrap();
    let tests = objects(saved)[0]["checks"][name]["tests"].take();
    assert!(tests.is_array(), "{name} has no tests");
    failing_tests(name, &json!({"checks": {name: {"recipe": name, "tests": tests}}}).to_string())
}

fn restarts_less(failure: &str) -> bool {
    failure.contains(".expect.live:") && failure.contains("expected false, got true")
}

#[test]
fn the_examples_of_0_1_load_and_give_the_same_verdicts() {
    let examples = configs(EXAMPLES);
    assert_eq!(examples.len(), 21);
    for (name, text) in examples.into_iter().chain([("rules", RULES)]) {
        assert_eq!(failing_tests(name, text), [""; 0], "{name}");
    }
}

#[test]
fn saved_copies_of_the_recipes_of_0_1_give_the_same_verdicts_but_on_a_cut_reply() {
    let saved = configs(RECIPES);
    assert_eq!(saved.len(), 35);
    for (name, text) in saved {
        let failures = failing_tests(name, text);
        if !EXPECTING_A_RESTART.contains(&name) {
            assert_eq!(failures, [""; 0], "{name}");
            continue;
        }
        assert!(matches!(&failures[..], [only] if restarts_less(only)), "{name}: {failures:?}");
        assert_has(&failures[0], "cannot tell");
        assert_has(&project_file("CHANGELOG.md"), &format!("`{name}`"));
    }
}

#[test]
fn the_recipes_of_0_1_differ_from_todays_only_as_the_changelog_says() {
    for (name, text) in configs(RECIPES) {
        let mut failures = failing_with_todays_recipe(name, text);
        failures.retain(|failure| !restarts_less(failure));
        if let Some((_, changed)) = NEW_VERDICTS.iter().find(|(recipe, _)| *recipe == name) {
            failures.retain(|failure| changed.iter().all(|test| !failure.contains(test)));
            assert_has(&project_file("CHANGELOG.md"), &format!("`{name}`"));
        }
        assert_eq!(failures, [""; 0], "{name}");
    }
}

#[test]
fn the_commands_of_0_1_exit_as_they_did() {
    let app = App::saying(r#"{"state": "RUNNING"}"#);
    for (line, code) in [
        ("check URL --json $.state --equals RUNNING", 0),
        ("check URL --contains STOPPING", 1),
        ("check --recipe jira URL", 0),
        ("check --recipe jira --probe live URL", 0),
        ("check --recipe jira --probe startup URL", 0),
        ("check URL --probe live", 2),
        ("wait --timeout 5m URL --matches RUN+ING", 0),
        ("wait --timeout 0s URL --equals other", 1),
        ("recipes vault", 0),
        ("schema", 0),
        ("completions bash", 0),
    ] {
        let ran = run(&line.replace("URL", &app.url()).split(' ').collect::<Vec<_>>());
        assert_eq!(ran.code, code, "{line}: {}", ran.output());
    }

    let config = format!("drain: {{delay: 0s}}\nchecks: {{app: {{http: '{}'}}}}", app.url());
    assert_eq!(run_with_config(&config, &["validate"]).code, 0);
    let shim = Shim::start(&config);
    for (line, readiness) in
        [("status", 200), ("drain", 503), ("status --json", 503), ("resume", 200)]
    {
        let ran = shim.verb(&line.split(' ').collect::<Vec<_>>());
        assert_eq!((ran.code, shim.probe("/readyz")), (0, readiness), "{line}: {}", ran.output());
    }
}

#[test]
fn the_examples_and_saved_recipes_of_0_2_load_and_give_the_same_verdicts() {
    let all = [configs(EXAMPLES_OF_0_2), configs(RECIPES_OF_0_2)].concat();
    assert_eq!(all.len(), 27 + 45);
    for (name, text) in all {
        assert_eq!(failing_tests(name, text), [""; 0], "{name}");
    }
}

#[test]
fn the_recipes_of_0_2_differ_from_todays_only_as_the_changelog_says() {
    for (name, text) in configs(RECIPES_OF_0_2) {
        let mut failures = failing_with_todays_recipe(name, text);
        if name == "trino" {
            failures.retain(|failure| !failure.contains("an older release has no state"));
            assert_has(&project_file("CHANGELOG.md"), "`trino`");
        }
        assert_eq!(failures, [""; 0], "{name}");
    }
}

#[test]
fn the_manifest_commands_of_0_2_exit_as_they_did() {
    let original = project_file("tests/manifests/fixtures/inject-0.2/original.yaml");
    for (line, code) in [
        ("adopt --workload shop/Deployment/api --container app", 0),
        ("inject --adopt --image new:2", 0),
        ("inject --adopt --image new:2 --workload api --output patch", 0),
        ("inject --recipe jira --workload Deployment/api --namespace shop", 0),
        ("inject http://localhost:8080/ --json $.state --equals UP --workload api", 0),
        ("inject http://localhost:8080/ --contains UP --workload api", 0),
        ("inject http://localhost:8080/ --matches ^UP --workload api", 0),
        ("inject -c web.yaml", 2),
        ("lint --format json -c web.yaml", 0),
        ("lint --strict --ignore same-probe original.yaml", 1),
    ] {
        let mut command = probeshim();
        command.current_dir(in_project("tests/manifests/fixtures/inject-0.2"));
        let ran = finish(command.args(line.split(' ')), original.as_bytes());
        assert_eq!(ran.code, code, "{line}: {}", ran.output());
    }
}
