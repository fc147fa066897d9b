//! Configs with no `checks`, and workloads in which no probe translates.

use probeshim::api::wiring::{Fleet, PodPlan, Rule};
use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks};
use crate::which_probes::{deployment, labelled, wire};

/// The config in a sidecar's variable.
fn config_of(sidecar: &Value) -> Value {
    let text = &sidecar["env"].as_array().unwrap().last().unwrap()["value"];
    objects(text.as_str().unwrap()).remove(0)
}

/// A labelled workload with two containers, and no probe that translates.
fn untranslatable() -> Value {
    let mut object = labelled(json!({}));
    let probe = json!({"exec": {"command": ["pgrep", "shop"]}});
    object["spec"]["template"]["spec"]["containers"] = json!([
        {"name": "logs", "image": "logs:1"},
        {"name": "app", "image": "shop:1", "ports": [{"containerPort": 8080}], "readinessProbe": probe},
    ]);
    object
}

#[test]
fn settings_join_the_adopted_checks_and_outlive_a_new_adoption() {
    let input = deployment(json!({"labels": {"app": "web"}})).to_string();
    let mut expected = objects(&verb(&["adopt"], &input).stdout).remove(0);
    expected["drain"] = json!({"timeout": "70s"});
    for args in [&["--adopt"][..], &[]] {
        let wired = inject(&input, "drain: {timeout: 70s}", args).stdout;
        assert_eq!(config_of(&sidecar(&wired)), expected);
        assert_eq!(pod(&wired)["terminationGracePeriodSeconds"], 100);
        assert_eq!(app(&wired)["readinessProbe"]["exec"].is_null(), !args.is_empty());
        assert_eq!(config_of(&sidecar(&verb(&["inject", "--adopt"], &wired).stdout)), expected);
    }
    assert_refused(&input, JIRA, &["--adopt"], "not both");
    assert_refused(&input, "drain: {timout: 70s}", &["--adopt"], "timout");
    assert_refused(&input, "events: false\npaths: {/a: b}", &[], ":2");
}

#[test]
fn settings_join_a_recipe_or_the_checks_that_the_sidecar_has() {
    let both = json!({"probeshim/recipe": "spring-boot", "probeshim/config": "listen: 9000"});
    let config = config_of(&sidecar(&wire(&labelled(both), &[])));
    assert_eq!(config["listen"], 9000);
    assert_eq!(config["checks"]["spring-boot"]["recipe"], "spring-boot");

    let wired = inject(APP, &format!("drain: {{delay: 9s}}\n{READY_ONLY}"), &[]).stdout;
    let rewired = inject(&wired, "drain: {quiet: 1s}", &[]).stdout;
    let expected = json!({"drain": {"quiet": "1s"}, "checks": objects(READY_ONLY)[0]["checks"]});
    assert_eq!(config_of(&sidecar(&rewired)), expected);
}

#[test]
fn settings_are_for_each_labelled_workload() {
    let mut other = labelled(json!({}));
    other["metadata"]["name"] = "other".into();
    let input = format!(
        "{}\n---\n{other}\n---\n{}",
        labelled(json!({})),
        edit(APP, "  name: web\n", "  name: left\n")
    );
    let wired = objects(&try_inject(input, "drain: {timeout: 70s}", &[]).stdout);
    let grace =
        |it: &Value| it["spec"]["template"]["spec"]["terminationGracePeriodSeconds"].as_u64();
    assert_eq!(wired.iter().map(grace).collect::<Vec<_>>(), [Some(100), Some(100), None, None]);
}

#[test]
fn a_workload_in_which_nothing_translates_gets_the_drain() {
    for args in [&[][..], &["--adopt"], &["--probes=all"]] {
        let wired = wire(&untranslatable(), args);
        let app = &pod(&wired)["containers"][1];
        assert_eq!(app["lifecycle"]["preStop"]["httpGet"]["path"], "/drained");
        assert_eq!(app["readinessProbe"], json!({"exec": {"command": ["pgrep", "shop"]}}));
        assert_eq!(config_of(&sidecar(&wired))["checks"], Value::Null);
    }
    assert_has(&verb(&["inject"], &untranslatable().to_string()).stderr, "only drains");
}

#[test]
fn it_gets_nothing_if_it_has_no_port_or_would_not_be_held() {
    let input = untranslatable().to_string();
    let stateful = edit(&input, "Deployment", "StatefulSet");
    for (input, why) in [
        (&edit(&input, r#"[{"containerPort":8080}]"#, "[]"), "no port to drain"),
        (&edit(&input, "Deployment", "Job"), "do not wait for a drain"),
        (&stateful, "do not wait for a drain"),
    ] {
        for args in [&["inject"][..], &["inject", "--adopt"]] {
            let ran = verb(args, input);
            assert_eq!(objects(&ran.stdout), objects(input));
            assert_has(&ran.stderr, why);
            assert_lacks(&ran.stderr, "only drains");
        }
    }
    assert_has(&inject(&stateful, "drain: {}", &[]).stdout, "/drained");
}

#[test]
fn a_balancer_needs_a_ready_list() {
    let flag = ["--balancer", "aws-nlb"];
    let unready = "checks: {app: {http: 'http://localhost:8080/', ready: false, live: []}}";
    assert_refused(&behind("aws-nlb"), unready, &flag, "always see a pass");
    let no_probe = edit(&behind("aws-nlb"), "readinessProbe", "startupProbe");
    assert_refused(&no_probe, "drain: {}", &flag, "always see a pass");

    let wired = inject(&behind("aws-nlb"), "drain: {}", &flag).stdout;
    assert_eq!(app(&wired)["readinessProbe"], app(APP)["readinessProbe"]);
    assert_refused(&wired, unready, &[], "always see a pass");
}

/// Admits the pod of a StatefulSet, with a config from each of the four places.
fn admit(own: Option<&str>, rule: Option<&str>, namespace: Option<&str>, chart: &str) -> PodPlan {
    let mut pod = labelled(json!({"probeshim/config": own}))["spec"]["template"].take();
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true}]);
    let rule = Rule { name: "a".into(), config: rule.map(Into::into), probes: None };
    let fleet = Fleet { rule: Some(rule), config: Some(chart.into()), ..Fleet::default() };
    crate::admission::admit(&pod, json!({"probeshim/config": namespace}), &fleet)
}

#[test]
fn each_key_comes_from_the_strongest_config_that_has_it() {
    let chart = "listen: 9000\ndrain: {delay: 1s, quiet: 1s, refusals: 1, timeout: 41s}";
    let namespace = "x-two: &two 2s\ndrain: {delay: *two, quiet: *two, refusals: 2}";
    let rule = format!("drain: {{delay: 3s, quiet: 3s}}\n{READY_ONLY}");
    let pod = admit(Some("drain: {delay: 4s}"), Some(&rule), Some(namespace), chart).wired;
    let expected = json!({
        "listen": 9000,
        "drain": {"delay": "4s", "quiet": "3s", "refusals": 2, "timeout": "41s"},
        "checks": objects(READY_ONLY)[0]["checks"],
    });
    assert_eq!(config_of(&pod["spec"]["initContainers"][0]), expected);
}

#[test]
fn a_default_does_not_ask_to_hold_a_pod_that_is_replaced_late() {
    let drain = "drain: {timeout: 41s}";
    for (own, rule, is_held) in [
        (None, None, false),
        (Some("events: false"), None, false),
        (Some("drain: {quiet: 1s}"), None, true),
        (None, Some(drain), true),
    ] {
        let pod = admit(own, rule, Some(drain), drain).wired;
        assert_eq!(pod["spec"]["containers"][0]["lifecycle"].is_object(), is_held, "{own:?}");
    }
}

#[test]
fn a_namespaces_bad_config_is_ignored_with_a_warning() {
    let secret = "drain: {notify: {http: 'http://ops:hunter2@localhost:8080/'}}";
    for bad in ["drain: [", "drian: {}", "", READY_ONLY, secret] {
        let PodPlan { wired: pod, warnings, .. } = admit(None, None, Some(bad), "listen: 9000");
        assert_has(&warnings.join("\n"), "ignored on its namespace");
        let config = config_of(&pod["spec"]["initContainers"][0]);
        assert_eq!((&config["listen"], &config["drain"]), (&json!(9000), &Value::Null), "{bad}");
    }
}
