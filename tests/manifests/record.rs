//! The record of what wiring did, and how edits after wiring fare when it is undone.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, finish, probeshim};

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
