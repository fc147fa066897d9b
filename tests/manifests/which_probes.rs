//! `--probes` and its annotation: which probes call the sidecar, and what a later run remembers.

use probeshim::api::wiring::{Fleet, Rule};
use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks, finish, probeshim};

const KINDS: [&str; 3] = ["readinessProbe", "livenessProbe", "startupProbe"];
const OWN_CHECKS: &str = "checks: {app: {http: 'http://localhost:8080/', live: []}}";

/// A Deployment whose three probes all translate. `metadata` is that of its pod.
pub fn deployment(metadata: Value) -> Value {
    let probe = |path: &str, period: u64| {
        let command = ["curl", "-f", &format!("localhost:8080/{path}")];
        json!({"exec": {"command": command}, "periodSeconds": period})
    };
    let app = json!({
        "name": "app",
        "image": "shop:1",
        "ports": [{"containerPort": 8080}],
        "readinessProbe": probe("ready", 5),
        "livenessProbe": probe("live", 45),
        "startupProbe": probe("started", 1),
    });
    let template = json!({"metadata": metadata, "spec": {"containers": [app]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}})
}

pub fn labelled(annotations: Value) -> Value {
    deployment(json!({"labels": {"probeshim/inject": "true"}, "annotations": annotations}))
}

/// Runs `inject`, and checks that a later run with no flags, `lint` and `uninject` agree with it.
#[track_caller]
pub fn wire(input: &Value, args: &[&str]) -> String {
    let wired = verb(&[&["inject"], args].concat(), &input.to_string()).stdout;
    assert_eq!(verb(&[&["inject"], args].concat(), &wired).stdout, wired, "the same run again");
    assert_eq!(verb(&["inject"], &wired).stdout, wired, "a run with no flags");
    assert_lints_clean(&wired);
    assert_eq!(objects(&verb(&["uninject"], &wired).stdout)[0], *input);
    wired
}

/// Whether the readiness, liveness and startup probes call the sidecar.
fn moved(wired: &str) -> [bool; 3] {
    KINDS.map(|kind| app(wired)[kind]["httpGet"]["port"] == 18503)
}

#[test]
fn the_flag_wins_over_the_annotation_and_that_over_the_default() {
    let (none, readiness, all) = ([false; 3], [true, false, false], [true; 3]);
    let says = |value: &str| json!({"probeshim/probes": value});
    let own = json!({"probeshim/config": OWN_CHECKS});
    for (annotations, args, expected) in [
        (json!({}), &[][..], none),
        (json!({"probeshim/config": "events: false"}), &[], none),
        (json!({}), &["--adopt"], readiness),
        (json!({}), &["--probes=all"], all),
        (json!({}), &["--adopt", "--probes=none"], none),
        (says("readiness"), &[], readiness),
        (says("none"), &["--adopt"], none),
        (says("all"), &["--probes=none"], none),
        (own.clone(), &[], all),
        (own.clone(), &["--adopt"], all),
        (own, &["--probes=readiness"], readiness),
        (json!({"probeshim/config": OWN_CHECKS, "probeshim/probes": "none"}), &[], none),
        (json!({}), &["--recipe=spring-boot"], all),
        (says("none"), &["--recipe=spring-boot"], none),
    ] {
        let wired = wire(&labelled(annotations.clone()), args);
        assert_eq!(moved(&wired), expected, "{annotations} {args:?}");
    }
}

#[test]
fn a_label_alone_keeps_each_probe_and_adds_none() {
    let mut bare = labelled(json!({"probeshim/config": OWN_CHECKS, "probeshim/probes": "none"}));
    let container = bare["spec"]["template"]["spec"]["containers"][0].as_object_mut().unwrap();
    container.retain(|key, _| !KINDS.contains(&key.as_str()));
    for input in [labelled(json!({})), bare] {
        let mut wired = app(&wire(&input, &[]));
        assert_eq!(wired["lifecycle"]["preStop"]["httpGet"]["path"], "/drained");
        for kind in KINDS {
            // A longer grace period of the pod must not slow a restart down.
            wired[kind].as_object_mut().map(|probe| probe.remove("terminationGracePeriodSeconds"));
            assert_eq!(wired[kind], app(&input.to_string())[kind], "{kind}");
        }
    }
}

#[test]
fn the_sidecar_gets_the_same_checks_and_fetches_those_that_no_probe_calls() {
    let input = labelled(json!({}));
    let printed = verb(&["adopt"], &input.to_string()).stdout;
    for (flag, uncalled) in [
        ("--probes=none", json!({"app": 30, "app-live": 45, "app-startup": 30})),
        ("--probes=readiness", json!({"app-live": 45, "app-startup": 30})),
        ("--probes=all", Value::Null),
    ] {
        let wired = wire(&input, &[flag]);
        assert_eq!(variable(&wired, "PROBESHIM_CONFIG_TEXT"), printed, "{flag}");
        assert_eq!(facts(&wired)["uncalledChecks"], uncalled, "{flag}");
    }
    // A check that the user wrote owes nothing to the pace of the app's probes.
    let config = "checks:
      app: {http: 'http://localhost:8080/', live: [], ready: false, startup: false}
      polled: {http: 'http://localhost:8080/', interval: 5s}";
    let wired = wire(&labelled(json!({"probeshim/config": config})), &["--probes=none"]);
    assert_eq!(facts(&wired)["uncalledChecks"], json!({"app": 30}));
}

#[test]
fn a_later_run_follows_the_annotation_but_not_an_edit_of_the_adopted_checks() {
    let wired = wire(&labelled(json!({"probeshim/probes": "all"})), &[]);
    let mut object = objects(&wired).remove(0);
    let annotations = &mut object["spec"]["template"]["metadata"]["annotations"];
    annotations.as_object_mut().unwrap().remove("probeshim/probes");
    let ran = verb(&["inject"], &object.to_string());
    assert_eq!(moved(&ran.stdout), [false; 3]);
    assert_has(&ran.stderr, "--probes none, so the livenessProbe is the app's own again");

    let edited = edit(&ran.stdout, "http://localhost:8080/live", "http://localhost:8080/mine");
    let again = verb(&["inject"], &edited).stdout;
    assert_has(&again, "8080/mine");
    assert_eq!(moved(&again), [false; 3]);
    assert_eq!(moved(&try_inject(&again, OWN_CHECKS, &[]).stdout), [true; 3]);
}

#[test]
fn what_0_2_adopted_gets_the_default_of_its_label_or_its_flag() {
    let by_flag = include_str!("fixtures/inject-0.2/wired.yaml");
    let mut api = objects(by_flag);
    api.retain(|it| it["kind"] == "Deployment" && it["metadata"]["name"] == "api");
    let mut by_label = api[0].clone();
    by_label["spec"]["template"]["metadata"]["labels"]["probeshim/inject"] = "true".into();
    for (input, expected) in [(&api[0], [true, false, false]), (&by_label, [false; 3])] {
        assert!(moved(&input.to_string())[0]);
        let rewired = verb(&["inject", "--image=new:2"], &input.to_string()).stdout;
        assert_eq!(moved(&rewired), expected);
        assert_eq!(verb(&["inject"], &rewired).stdout, rewired);
    }
}

#[test]
fn a_fleets_default_moves_only_adopted_probes_and_loses_to_a_rule_and_the_pod() {
    let readiness_moves = |annotations: Value,
                           config: Option<&str>,
                           [of_rule, of_fleet]: [&str; 2]| {
        let rule =
            Rule { name: "a".into(), config: config.map(Into::into), probes: of_rule.parse().ok() };
        let fleet = Fleet { rule: Some(rule), probes: of_fleet.parse().ok(), ..Fleet::default() };
        let pod = labelled(annotations)["spec"]["template"].take();
        let wired = crate::admission::admit(&pod, json!({}), &fleet).wired;
        wired["spec"]["containers"][0]["readinessProbe"]["httpGet"]["port"] == 18503
    };
    assert!(!readiness_moves(json!({}), None, ["", ""]));
    assert!(readiness_moves(json!({}), None, ["", "readiness"]));
    assert!(!readiness_moves(json!({}), None, ["none", "all"]));
    assert!(readiness_moves(json!({"probeshim/probes": "all"}), None, ["none", "none"]));
    assert!(readiness_moves(json!({"probeshim/config": OWN_CHECKS}), None, ["", "none"]));
    assert!(readiness_moves(json!({}), Some(OWN_CHECKS), ["", "none"]));
    assert!(!readiness_moves(json!({}), Some(OWN_CHECKS), ["none", ""]));
}

#[test]
fn a_wrong_value_is_refused_and_is_a_mistake_for_lint() {
    for value in [json!("liveness"), json!(true), json!(["all"])] {
        let input = labelled(json!({"probeshim/probes": value})).to_string();
        let ran = finish(probeshim().arg("inject"), input.as_bytes());
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_has(&ran.stderr, "web: probeshim/probes: ");
        assert_has(&lint(&input).stdout, "mistake [annotations]");
    }
    assert_refused(APP, JIRA, &["--probes=some"], "none, readiness, all");
}

#[test]
fn lint_holds_a_pod_to_its_value() {
    let remembering = "checks: {app: {http: 'http://localhost:8080/', interval: 5s}}";
    inject(APP, remembering, &["--probes=readiness"]);
    let wired = wire(&labelled(json!({"probeshim/probes": "none"})), &[]);
    let mut object = objects(&wired).remove(0);
    object["spec"]["template"]["metadata"]["annotations"]["probeshim/probes"] = "all".into();
    assert_has(&lint(&object.to_string()).stdout, "mistake [readiness]");
}

#[test]
fn a_drain_when_that_no_readiness_probe_would_see_gets_a_warning() {
    let config =
        "checks: {app: {http: 'http://localhost:8080/', ready: [], drainWhen: [{status: 410}]}}";
    let warning = "the drainWhen of the check app cannot take the pod out";
    assert_has(&inject(APP, config, &["--probes=none"]).stderr, warning);
    assert_lacks(&inject(APP, config, &["--probes=readiness"]).stderr, warning);
}

#[test]
fn adoption_leaves_a_probe_with_an_unknown_key() {
    for pointer in ["", "/exec"] {
        let mut input = labelled(json!({}));
        let probe = &mut input["spec"]["template"]["spec"]["containers"][0]["readinessProbe"];
        probe.pointer_mut(pointer).unwrap()["novel"] = true.into();
        assert_eq!(moved(&wire(&input, &["--probes=all"])), [false, true, true]);
        assert_has(&verb(&["adopt"], &input.to_string()).stderr, "the probe has the key novel");
    }
}

#[test]
fn the_report_tells_a_watched_probe_from_one_that_moved() {
    let said = verb(&["inject", "--adopt"], &deployment(json!({})).to_string()).stderr;
    assert_has(&said, "readinessProbe  adopted as app\n");
    assert_has(&said, "livenessProbe   left as it is, and watched as app-live\n");
    assert_lacks(&said, "liveness now passes");
}

#[test]
fn a_probe_that_was_edited_while_it_stayed_on_the_app_is_adopted_afresh() {
    let wired = objects(&wire(&labelled(json!({})), &[])).remove(0);
    let config_after = |kind: &str, key: &str, value: Value| {
        let mut edited = wired.clone();
        edited["spec"]["template"]["spec"]["containers"][0][kind][key] = value;
        let moved = verb(&["inject", "--probes=all"], &edited.to_string()).stdout;
        variable(&moved, "PROBESHIM_CONFIG_TEXT").to_string()
    };
    for (kind, old_path) in KINDS.into_iter().zip(["8080/ready", "8080/live", "8080/started"]) {
        let config =
            config_after(kind, "exec", json!({"command": ["curl", "-f", "localhost:8080/new"]}));
        assert_has(&config, "8080/new");
        assert_lacks(&config, old_path);
    }
    assert_has(&config_after("livenessProbe", "timeoutSeconds", 7.into()), "7s");
}

#[test]
fn the_api_servers_defaults_in_a_probe_do_not_count_as_an_edit() {
    let mut input = labelled(json!({}));
    let pointer = "/spec/template/spec/containers/0/readinessProbe";
    *input.pointer_mut(pointer).unwrap() = json!({"httpGet": {"port": 8080}});
    let mut wired = objects(&wire(&input, &[])).remove(0);
    *wired.pointer_mut(pointer).unwrap() =
        json!({"httpGet": {"port": 8080, "path": "/", "scheme": "HTTP"}, "timeoutSeconds": 1});
    assert_lacks(&verb(&["inject"], &wired.to_string()).stderr, "readinessProbe");
}
