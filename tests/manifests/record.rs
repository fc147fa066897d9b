//! The record of what wiring did, and how edits after wiring fare when it is undone.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, finish, probeshim};
use crate::which_probes::labelled;

/// Wires `input`, lets `change` edit the pod's spec, and returns the spec that `uninject` gives.
fn restored_after(input: &str, config: &str, change: impl FnOnce(&mut Value)) -> Value {
    let mut wired = only(&inject(input, config, &[]).stdout, "Deployment");
    change(&mut wired["spec"]["template"]["spec"]);
    pod(&verb(&["uninject"], &wired.to_string()).stdout)
}

#[test]
fn what_the_user_adds_beside_the_wiring_stays() {
    let input = with_container(APP, "lifecycle: {preStop: {exec: {command: [stop]}}}");
    let restored = restored_after(&input, JIRA, |pod| {
        pod["volumes"].as_array_mut().unwrap().push(json!({"name": "own"}));
        pod["terminationGracePeriodSeconds"] = json!(65);
        let command = &mut pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"];
        command.as_array_mut().unwrap().push(json!("--now"));
    });
    assert_eq!(restored["volumes"], json!([{"name": "own"}]));
    assert_eq!(restored["terminationGracePeriodSeconds"], 40);
    let app = &restored["containers"][0];
    assert_eq!(app["lifecycle"]["preStop"]["exec"]["command"], json!(["stop", "--now"]));
    assert_eq!(app["volumeMounts"], Value::Null);
}

#[test]
fn what_the_api_server_copies_from_the_wiring_goes() {
    let restored = restored_after(APP, &format!("events: true\n{RESTARTING}"), |pod| {
        pod["serviceAccount"] = pod["serviceAccountName"].clone();
        pod["containers"][0]["startupProbe"]["successThreshold"] = json!(1);
    });
    assert_eq!(restored, pod(APP));
}

#[test]
fn the_users_own_things_stay_even_with_names_like_wirings() {
    let input = with_container(APP, "env: [{name: PROBESHIM_POD_IP, value: own}]");
    let input = with_container(&input, "lifecycle: {preStop: {httpGet: {port: 8080}}}");
    let input = with_pod(&input, "serviceAccountName: web-probeshim");
    assert_eq!(restored_after(&input, JIRA, |_| {}), pod(&input));
}

#[test]
fn a_later_run_follows_the_record_and_not_the_sidecars_arguments() {
    let args = ["--balancer", "aws-nlb", "--listen", "9000"];
    let wired = inject(&behind("aws-nlb"), JIRA, &args).stdout;
    let mut stripped = only(&wired, "Deployment");
    let sidecar = &mut stripped["spec"]["template"]["spec"]["initContainers"][0];
    sidecar["args"] = json!(["serve"]);
    sidecar["env"].as_array_mut().unwrap().retain(|it| it["name"] == "PROBESHIM_CONFIG_TEXT");
    assert_eq!(pod(&verb(&["inject"], &stripped.to_string()).stdout), pod(&wired));
}

#[test]
fn a_record_that_is_damaged_or_from_a_later_release_is_refused() {
    let wired = inject(APP, JIRA, &[]).stdout;
    let version = concat!("version: \"", env!("CARGO_PKG_VERSION"), "\"");
    for (input, because) in [
        (edit(&wired, version, "version: 99.0.0"), "probeshim 99.0.0 wired it"),
        (edit(&wired, "changes:", "other:"), "is damaged"),
    ] {
        for verb in ["inject", "uninject"] {
            let ran = finish(probeshim().arg(verb), input.as_bytes());
            assert_eq!((ran.code, &*ran.stdout), (2, ""));
            assert_has(&ran.stderr, because);
        }
    }
}

/// Removes an annotation from the pod template of a wired Deployment, and wires that again.
fn rewired_without(wired: &str, annotation: &str) -> String {
    let mut object = only(wired, "Deployment");
    let annotations = &mut object["spec"]["template"]["metadata"]["annotations"];
    annotations.as_object_mut().unwrap().remove(annotation).unwrap();
    verb(&["inject"], &object.to_string()).stdout
}

#[test]
fn what_an_annotation_gave_goes_away_with_it() {
    let wire = |annotations| verb(&["inject"], &labelled(annotations).to_string()).stdout;
    let settings = "drain: {timeout: 70s}\n";
    for (annotation, value) in [
        ("probeshim/config", settings),
        ("probeshim/config", &format!("{settings}{READY_ONLY}")),
        ("probeshim/recipe", "spring-boot"),
    ] {
        let rewired = rewired_without(&wire(json!({annotation: value})), annotation);
        assert_eq!(pod(&rewired), pod(&wire(json!({}))), "{value}");
    }

    // Checks that came from a flag stay.
    let input = labelled(json!({"probeshim/config": settings})).to_string();
    let rewired = rewired_without(&inject(&input, READY_ONLY, &[]).stdout, "probeshim/config");
    let config = variable(&rewired, "PROBESHIM_CONFIG_TEXT");
    assert_eq!(objects(config.as_str().unwrap()), objects(READY_ONLY));
}

#[test]
fn a_check_loses_the_timeout_of_a_probe_that_it_no_longer_replaces() {
    let probe = "readinessProbe:\n          timeoutSeconds: 9\n";
    let input = edit(&edit(APP, "readinessProbe:\n", probe), "readinessProbe", "startupProbe");
    let with_startup = "checks: {app: {http: 'http://localhost:8080/', ready: [], startup: []}}";
    let wired = inject(&input, with_startup, &[]).stdout;
    assert_eq!(variable(&wired, "PROBESHIM_TIMEOUTS"), "app=9s");
    let rewired = inject(&wired, READY_ONLY, &[]).stdout;
    assert_eq!(variable(&rewired, "PROBESHIM_TIMEOUTS"), Value::Null);
}

#[test]
fn a_configs_own_settings_outlast_those_of_an_annotation() {
    let input = labelled(json!({"probeshim/config": "drain: {delay: 9s}"})).to_string();
    let config = format!("drain: {{timeout: 70s}}\n{READY_ONLY}");
    let rewired = rewired_without(&inject(&input, &config, &[]).stdout, "probeshim/config");
    let kept = variable(&rewired, "PROBESHIM_CONFIG_TEXT");
    assert_eq!(objects(kept.as_str().unwrap()), objects(&config));
}

#[test]
fn resources_go_away_with_their_annotation_and_those_of_the_flag_stay() {
    for flags in [&[][..], &["--resources=limits.memory=99Mi"]] {
        let wire = |annotations| inject(&labelled(annotations).to_string(), JIRA, flags).stdout;
        let wired = wire(json!({"probeshim/resources": "requests.cpu=77m"}));
        assert_eq!(sidecar(&wired)["resources"]["requests"]["cpu"], "77m");
        let rewired = rewired_without(&wired, "probeshim/resources");
        assert_eq!(pod(&rewired), pod(&wire(json!({}))), "{flags:?}");
    }
}

#[test]
fn an_image_outlasts_its_annotation_since_the_default_one_cannot_be_pulled() {
    let wired = verb(&["inject"], &labelled(json!({"probeshim/image": "own:1"})).to_string());
    let rewired = rewired_without(&wired.stdout, "probeshim/image");
    assert_eq!(sidecar(&rewired)["image"], "own:1");
    assert_eq!(sidecar(&verb(&["inject", "--image=flag:1"], &rewired).stdout)["image"], "flag:1");
}

#[test]
fn an_app_that_was_wired_by_hand_keeps_its_time_to_stop_when_the_drain_grows() {
    let config = "{drain: {notify: {tcp: 'localhost:8080'}}, checks: {a: {tcp: 'localhost:8080'}}}";
    let sidecar = json!({
        "name": "probeshim", "image": "own:1", "restartPolicy": "Always",
        "env": [{"name": "PROBESHIM_CONFIG_TEXT", "value": config}],
    });
    // This is 60 s for the app, and 25 s for the drain of a sidecar that was told no timeout.
    let input = with_pod(APP, "terminationGracePeriodSeconds: 85");
    let input = with_pod(&input, &format!("initContainers: [{sidecar}]"));
    let longer = edit(config, "drain: {", "drain: {timeout: 70s, ");
    for (rewired, drain) in
        [(verb(&["inject", "--workload=web"], &input), 50), (inject(&input, &longer, &[]), 70)]
    {
        assert_eq!(pod(&rewired.stdout)["terminationGracePeriodSeconds"], 60 + drain);
    }
}
