//! Several workloads in one run, and runs on what is wired already.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, finish, probeshim};

fn workload(kind: &str, name: &str, metadata: Value) -> String {
    let version = if kind == "Rollout" { "argoproj.io/v1alpha1" } else { "apps/v1" };
    let template =
        json!({"metadata": metadata, "spec": {"containers": [{"name": "app", "image": "shop:1"}]}});
    let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": {"template": template}});
    format!("---\n{object}\n")
}

fn labelled(name: &str, annotations: Value) -> String {
    workload(
        "Deployment",
        name,
        json!({"labels": {"probeshim/inject": "true"}, "annotations": annotations}),
    )
}

/// Each object's sidecar, or null.
fn sidecars(text: &str) -> Vec<Value> {
    objects(text)
        .iter()
        .map(|object| object["spec"]["template"]["spec"]["initContainers"][0].clone())
        .collect()
}

#[test]
fn labelled_workloads_are_wired_from_their_annotations() {
    let others = workload("StatefulSet", "cache", json!({}))
        + &workload("Deployment", "off", json!({"labels": {"probeshim/inject": "false"}}));
    let input = labelled("a", json!({"probeshim/recipe": "jira"}))
        + &labelled("b", json!({"probeshim/config": READY_ONLY}))
        + &others;
    let out = verb(&["inject", "--image", "mine:1"], &input).stdout;
    let texts: Vec<_> =
        sidecars(&out).iter().map(|sidecar| sidecar["env"][1]["value"].clone()).collect();
    assert_eq!(texts, [json!(JIRA), json!(READY_ONLY), Value::Null, Value::Null]);
    assert_eq!(
        objects(&out)[0]["spec"]["template"]["metadata"]["labels"]["probeshim/wired"],
        "true"
    );
    assert!(out.ends_with(&others));
    assert_eq!(objects(&verb(&["uninject"], &out).stdout), objects(&input));

    let edited = edit(&out, "\"jira\"", "trino");
    assert_has(&sidecars(&verb(&["inject"], &edited).stdout)[0].to_string(), "trino");
}

#[test]
fn input_that_asks_for_nothing_passes_through() {
    for input in [APP, ""] {
        let ran = verb(&["inject", "--image", "mine:1"], input);
        assert_eq!((&*ran.stdout, &*ran.stderr), (input, ""));
    }
    let misplaced =
        edit(APP, "  name: web\n", "  name: web\n  labels: {probeshim/inject: 'true'}\n");
    assert_has(&verb(&["inject"], &misplaced).stderr, "belongs on its pod template");
}

#[test]
fn a_bad_annotation_names_its_workload() {
    for (annotations, because) in [
        (json!({"probeshim/recipe": "jora"}), "Deployment/a: probeshim/recipe: unknown recipe"),
        (json!({"probeshim/config": "checks: {a: {htp: x}}"}), "Deployment/a: probeshim/config:1"),
        (json!({"probeshim/config": {"checks": {}}}), "must be text"),
        (json!({"probeshim/config": READY_ONLY, "probeshim/recipe": "jira"}), "keep one"),
    ] {
        let ran = finish(probeshim().arg("inject"), labelled("a", annotations).as_bytes());
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_has(&ran.stderr, because);
    }
}

#[test]
fn any_kind_that_holds_a_pod_template_is_a_workload() {
    let input = workload("Rollout", "web", json!({})) + &workload("Deployment", "cache", json!({}));
    assert_refused(&input, JIRA, &[], "Rollout/web, Deployment/cache");
    let is_wired = |args| {
        sidecars(&inject(&input, JIRA, args).stdout)
            .iter()
            .map(Value::is_object)
            .collect::<Vec<_>>()
    };
    assert_eq!(is_wired(&["--workload", "rollout/web"]), [true, false]);
    assert_eq!(is_wired(&["--workload", "web", "--workload", "cache"]), [true, true]);

    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "app"}]}});
    let scaled = |spec| {
        json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledJob", "metadata": {"name": "a"}, "spec": spec}).to_string()
    };
    assert_has(
        &inject(&scaled(json!({"jobTargetRef": {"template": pod}})), JIRA, &[]).stdout,
        "--no-drain",
    );
    assert_refused(
        &scaled(json!({"leader": pod, "worker": pod})),
        JIRA,
        &[],
        "several pod templates",
    );
}

#[test]
fn a_pod_template_in_a_list_is_seen() {
    let job = |name: &str, label: &str| {
        let metadata = json!({"labels": {"probeshim/inject": label}, "annotations": {"probeshim/recipe": "jira"}});
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app"}]});
        json!({"name": name, "template": {"spec": {"template": {"metadata": metadata, "spec": pod}}}})
    };
    let holding = |kind: &str, spec: Value| {
        let object = json!({"apiVersion": "a.test/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
        format!("---\n{object}\n")
    };
    let one = holding("JobSet", json!({"replicatedJobs": [job("x", "true")]}));
    let out = inject(&one, JIRA, &[]).stdout;
    assert_has(&out, "--no-drain");
    assert_eq!(objects(&verb(&["uninject"], &out).stdout), objects(&one));
    assert_has(
        &lint(&edit(&out, "restartPolicy: Always", "tty: true")).stdout,
        "spec.replicatedJobs[x].template.spec.template.spec.initContainers[probeshim]",
    );
    let cache = workload("Deployment", "cache", json!({}));
    assert_refused(&(one + &cache), JIRA, &[], "JobSet/a, Deployment/cache");

    let two = holding("JobSet", json!({"replicatedJobs": [job("x", "false"), job("y", "true")]}));
    let ran = finish(probeshim().arg("inject"), two.as_bytes());
    assert_eq!(ran.code, 2);
    assert_has(&ran.stderr, "several pod templates");

    let policy = holding("ClusterPolicy", json!({"rules": [job("x", "true")]}));
    assert!(inject(&(cache + &policy), JIRA, &[]).stdout.ends_with(&policy));
}

#[test]
fn workloads_behind_one_service_get_a_balancer_together() {
    let input =
        behind("aws-nlb") + &workload("Deployment", "canary", json!({"labels": {"app": "web"}}));
    assert_refused(&input, JIRA, &["--balancer", "aws-nlb", "--workload", "web"], "also selects");
    let both = ["--balancer", "aws-nlb", "--workload", "web", "--workload", "canary"];
    let restored = verb(&["uninject"], &inject(&input, JIRA, &both).stdout);
    assert!(
        restored.stderr.is_empty() && !restored.stdout.contains("18503"),
        "{}",
        restored.output()
    );
}

#[test]
fn a_new_image_changes_nothing_else() {
    let args = [
        "--listen",
        "9000",
        "--admin",
        "9001",
        "--env",
        "A=$(B)$$",
        "--resources",
        "limits.memory=99Mi",
    ];
    let config = "checks: {a: {http: 'http://localhost:8080/${A}'}}";
    let input = with_container(APP, "resources: {requests: {cpu: 1}}");
    let old = inject(&input, config, &[&args[..], &["--image", "mine:1"]].concat()).stdout;
    assert_eq!(verb(&["inject", "--image", "mine:2"], &old).stdout, edit(&old, "mine:1", "mine:2"));
}

#[test]
fn edits_to_a_wired_workload_survive() {
    let mut wired = only(&inject(APP, RESTARTING, &[]).stdout, "Deployment");
    let mut wanted = only(APP, "Deployment");
    for (object, grace) in [(&mut wired, 100), (&mut wanted, 75)] {
        let spec = &mut object["spec"]["template"]["spec"];
        spec["terminationGracePeriodSeconds"] = grace.into();
        spec["containers"][0]["readinessProbe"]["periodSeconds"] = 3.into();
        spec["containers"][0]["livenessProbe"]["failureThreshold"] = 50.into();
        spec["containers"][0]["lifecycle"]["postStart"] = json!({"sleep": {"seconds": 1}});
    }
    // As the API server fills it in.
    wired["spec"]["template"]["spec"]["containers"][0]["livenessProbe"]["httpGet"]["scheme"] =
        "HTTP".into();
    for text in [wired.to_string(), verb(&["inject"], &wired.to_string()).stdout] {
        assert_eq!(only(&verb(&["uninject"], &text).stdout, "Deployment"), wanted);
    }
}

#[test]
fn empty_fields_come_back_as_they_were() {
    for empty in ["null", "{}"] {
        let input = edit(
            APP,
            "      labels: {app: web}\n",
            &format!("      labels: {empty}\n      annotations: {empty}\n"),
        );
        let input =
            with_container(&input, &format!("lifecycle: {empty}\n        startupProbe: {empty}"));
        inject(&with_pod(&input, "initContainers: []\n      volumes:"), RESTARTING, &[]);
    }
}

#[test]
fn hand_wiring_is_not_guessed_away() {
    let input = include_str!("fixtures/wired.yaml");
    let ran = verb(&["uninject"], input);
    assert_eq!(ran.stdout, input);
    assert_has(&ran.stderr, "inject did not wire it");
}
