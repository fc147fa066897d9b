//! The built-in recipes, and a check's own keys over one.

use crate::kit::*;
use probeshim::api::config::{self, Env, recipes};
use probeshim::api::rules::Probe;

#[test]
fn every_recipe_file_is_listed_printed_and_passes_its_own_tests() {
    let files = std::fs::read_dir(in_project("config/recipes")).unwrap();
    assert_eq!(files.count(), recipes::ALL.len());
    let list = run(&["recipes"]).stdout;
    for recipe in recipes::ALL {
        assert_has(&list, &format!("\n{} ", recipe.name));
        let printed = run(&["recipes", recipe.name]).stdout;
        let ran = run_with_config(printed, &["validate"]);
        assert_passes(&ran);
        assert_lacks(&ran.stdout, " 0 tests");
        assert_eq!(ran.stderr, "", "{}", recipe.name);
    }
}

#[test]
fn every_recipe_alone_is_a_whole_check_and_few_restart_their_app() {
    let mut restarting = Vec::new();
    for recipe in recipes::ALL {
        let text = format!("checks: {{app: {{recipe: {}}}}}", recipe.name);
        let config = config::parse(&text, Env::LeaveUnresolved).unwrap();
        assert!(config.has_list(Probe::Ready), "{}", recipe.name);
        restarting.extend(config.has_list(Probe::Live).then_some(recipe.name));
    }
    assert_eq!(restarting, ["confluence", "jenkins", "spring-boot"]);
}

#[test]
fn flink_stays_ready_while_its_task_managers_may_still_join() {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let job = format!(
        r#"{{"state": "RUNNING", "last-modification": {now}, "tasks": {{"running": 0, "scheduled": 2}}}}"#
    );
    let app = App::saying(&format!(r#"{{"jobs": [{job}]}}"#));
    assert_passes(&run_with_config(watching(&app, "recipe: flink"), &["check"]));
}

#[test]
fn an_unknown_recipe_lists_the_nearest() {
    assert_refused(&run(&["recipes", "springboot"]), "spring-boot");
    assert_refused(&run(&["check", "--recipe", "elastic"]), "elasticsearch");
}

#[test]
fn a_url_with_no_path_takes_the_recipes() {
    let app = App::saying(r#"{"state": "RUNNING"}"#);
    let origin = format!("http://{}", app.address);
    for (source, path) in [
        (origin.clone(), "/status"),
        (format!("{origin}/"), "/"),
        (format!("{origin}/jira/status"), "/jira/status"),
        (format!("{origin}?a=b"), "/status?a=b"),
        (format!("{{url: '{origin}', headers: {{A: b}}}}"), "/status"),
    ] {
        assert_passes(&check(&format!("recipe: jira\nhttp: {source}")));
        assert_has(&app.requests().pop().unwrap(), &format!("GET {path} HTTP"));
    }
}

#[test]
fn a_source_is_merged_over_the_recipes_key_by_key() {
    let app = App::tcp(|stream| {
        _ = std::io::copy(&mut &b"+PONG\r\n"[..], stream);
        wait_for_hangup(stream);
    });
    // The peer never closes, so only the recipe's `until` can end the fetch.
    assert_passes(&check(&format!("recipe: redis-ping\ntcp: {}", app.address)));
    let dropped = format!("tcp: {{address: '{}', until: null}}\ntimeout: 100ms", app.address);
    assert_fails(&check(&format!("recipe: redis-ping\n{dropped}")), "timed out");
}

#[test]
fn a_list_replaces_the_recipes_and_null_drops_it() {
    let app = App::saying(r#"{"state": "STOPPING"}"#);
    for (keys, probe, code) in [
        ("ready: []", "ready", 1),
        ("drainWhen: null", "ready", 1),
        ("ready: []\ndrainWhen: null", "ready", 0),
        ("ready: []", "live", 0),
        ("live: [{contains: RUNNING}]", "live", 1),
        ("live: null", "live", 2),
    ] {
        let config = watching(&app, &format!("recipe: confluence\n{keys}"));
        let ran = run_with_config(config, &["check", "--probe", probe]);
        assert_eq!(ran.code, code, "{keys}: {}", ran.output());
    }
}

#[test]
fn a_port_that_is_closed_by_default_has_a_reason_that_says_what_to_set() {
    let app = App::tcp(|_| {});
    for (recipe, setting) in [
        ("elasticsearch", "https URL"),
        ("opensearch", "https URL"),
        ("keycloak", "--health-enabled"),
    ] {
        assert_fails(&check(&format!("recipe: {recipe}\nhttp: http://{}", app.address)), setting);
    }
}

#[test]
fn a_recipe_tells_its_app_before_it_is_stopped() {
    for (recipe, call) in [
        ("envoy", "POST /healthcheck/fail "),
        ("jenkins", "POST /quietDown?block=true "),
        ("trino", "PUT /v1/info/state "),
    ] {
        let app = App::saying("{}");
        let check = format!("{{recipe: {recipe}, http: 'http://{}'}}", app.address);
        let mut shim =
            Shim::start(&format!("{{checks: {{app: {check}}}, drain: {{delay: 0s, quiet: 0s}}}}"));
        shim.signal("TERM");
        shim.expect_exit(0);
        assert!(app.requests().iter().any(|request| request.starts_with(call)), "{recipe}");
    }
}
