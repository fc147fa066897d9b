//! `lint`, on manifests that were wired without `inject`.

use std::collections::BTreeSet;

use probeshim::api::yaml::{self, Dialect, Node};
use serde_json::{Value, json};

use crate::charts::render_chart;
use crate::common::*;
use crate::support::{assert_has, assert_lacks, finish, in_project, probeshim, project_file, run};

const WIRED: &str = include_str!("fixtures/wired.yaml");
const PLAIN: &str = include_str!("fixtures/plain.yaml");

/// Each file of cases, paired with the sound manifests that its cases start from.
fn suites() -> [(String, Node); 3] {
    let flags = "[serve, --default-delay=2m, --default-timeout=4m, --ready-while-terminating,";
    let slow_to_stop = edit(&edit(WIRED, "[serve,", flags), "Seconds: 60", "Seconds: 300");
    let slow_to_stop =
        edit(&slow_to_stop, "Threshold: 12", "Threshold: 12, terminationGracePeriodSeconds: 70");
    [
        (WIRED.into(), include_str!("fixtures/mistakes.yaml")),
        (slow_to_stop, include_str!("fixtures/fronts.yaml")),
        (PLAIN.into(), include_str!("fixtures/notes.yaml")),
    ]
    .map(|(base, cases)| (base, yaml::read(cases, Dialect::Config).unwrap()))
}

/// Applies a case's changes to `base`: annotations for the Service, more objects, and text edits.
fn manifests_of(base: &str, case: &Node) -> String {
    let mut text = base.to_owned();
    if let Some(annotations) = case.get("service") {
        text = edit(
            &text,
            "{name: front}",
            &format!("{{name: front, annotations: {}}}", annotations.to_json()),
        );
    }
    text.extend(
        case.at(&["add"]).items().iter().map(|object| format!("---\n{}\n", object.to_json())),
    );
    let pairs = case.at(&["edit"]).items().chunks(2);
    pairs.fold(text, |text, pair| {
        edit(&text, pair[0].as_text().unwrap(), pair[1].as_text().unwrap())
    })
}

/// Lints one case. Returns a description of the failure if the findings are not those it expects.
fn failure(base: &str, rule: &str, case: &Node) -> Option<String> {
    let ran = lint(&manifests_of(base, case));
    let (code, tag, part) = match (case.text("says"), case.text("notes")) {
        (Some(part), _) => (1, Some(format!("  mistake [{rule}]")), part),
        (_, Some(part)) => (0, Some(format!("  note [{rule}]")), part),
        _ if base != PLAIN => (0, None, "no mistakes: 1 workload"),
        _ => (0, None, "no mistakes: 0 workloads with the sidecar, 1 without"),
    };
    let tags =
        ran.stdout.lines().filter(|line| line.starts_with("  ") && !line.starts_with("  fix: "));
    let tags: BTreeSet<_> =
        tags.filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect();
    let also = case.text("also").map(|rule| format!("  note [{rule}]"));
    (ran.code != code
        || tags != tag.into_iter().chain(also).collect()
        || !ran.stdout.contains(part))
    .then(|| format!("{rule}, line {}, gave:\n{}\n", case.line, ran.output()))
}

#[test]
fn each_mistake_is_found_by_its_rule_alone_and_lookalikes_pass() {
    let mut wrong = String::new();
    for (base, suite) in suites() {
        wrong.extend(failure(&base, "unchanged", &Node::NULL));
        for (rule, cases) in suite.entries() {
            wrong.extend(cases.items().iter().filter_map(|case| failure(&base, rule, case)));
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn every_rule_has_a_failing_fixture_and_is_documented() {
    let (suites, docs) = (suites(), project_file("docs/lint.md"));
    for rule in probeshim::api::wiring::lint_rule_names() {
        let mut cases = suites.iter().flat_map(|(_, suite)| suite.at(&[rule]).items());
        assert!(cases.any(|case| case.get("says").or(case.get("notes")).is_some()), "{rule}");
        assert!(docs.contains(&format!("| `{rule}` |")), "{rule} is not in docs/lint.md");
    }
}

#[test]
fn notes_fail_only_when_strict_and_come_as_json() {
    let noted = edit(PLAIN, "/alive", "/readiness");
    let lint = |args: &[&str]| finish(probeshim().arg("lint").args(args), noted.as_bytes());
    assert_eq!(lint(&[]).code, 0);
    assert_eq!(lint(&["--strict", "--ignore", "liveness-target"]).code, 0);
    let ran = lint(&["--strict", "--format", "json"]);
    assert_eq!(ran.code, 1);
    let mut report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_has(report["findings"][0]["consequence"].take().as_str().unwrap(), "readiness path");
    assert_has(report["findings"][0]["fix"].take().as_str().unwrap(), "point liveness");
    let finding = json!({
        "level": "note",
        "rule": "liveness-target",
        "file": "stdin",
        "line": PLAIN.lines().position(|line| line.contains("/alive")).unwrap() + 1,
        "object": "Deployment/web",
        "field": "spec.template.spec.containers[app].livenessProbe.httpGet.path",
        "consequence": null,
        "fix": null,
    });
    let workloads = json!({"withSidecar": 0, "withoutSidecar": 1});
    assert_eq!(
        report,
        json!({"findings": [finding], "mistakes": 0, "notes": 1, "workloads": workloads})
    );
}

#[test]
fn a_finding_names_file_line_object_field_consequence_and_fix() {
    let broken = edit(WIRED, "/livez", "\"/\\e[31m\"");
    let (config_map, rest) = broken.split_once("---\n").unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.yaml"), rest).unwrap();
    let lint = |args: &[&str]| {
        finish(
            probeshim().current_dir(&folder).args(["lint", "app.yaml", "-"]).args(args),
            config_map.as_bytes(),
        )
    };
    let line = rest.lines().position(|line| line.contains("failureThreshold")).unwrap() + 1;
    let wanted = format!(
        "app.yaml:{line}: Deployment/web: spec.template.spec.containers[app].livenessProbe.httpGet.path\n  \
         mistake [probe-path]: the sidecar has no path /\\u{{1b}}[31m and answers 404, so the container is restarted over and over\n  \
         fix: use /livez\n\n1 mistake: 1 workload with the sidecar\n"
    );
    assert_eq!(lint(&[]).stdout, wanted);
    assert_eq!(lint(&["--ignore", "probe-path"]).code, 0);
}

#[test]
fn what_0_1_wired_is_found_wanting_and_wiring_it_again_mends_it() {
    let old = include_str!("fixtures/faults-of-0.1.yaml");
    let ran = finish(probeshim().args(["lint", "--format=json"]), old.as_bytes());
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let found =
        report["findings"].as_array().unwrap().iter().map(|found| found["rule"].as_str().unwrap());
    let wanted = [
        "app-hook",
        "balancer-timing",
        "check-container",
        "check-target",
        "check-timeout",
        "config",
        "local-traffic",
        "mesh",
        "sidecar-hook",
        "sidecar-probes",
        "sidecar-resources",
    ];
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(found)), wanted);

    let again =
        finish(probeshim().args(["inject", "--balancer=aws-alb", "--image=new:2"]), old.as_bytes());
    assert_eq!(again.code, 0, "{}", again.stderr);
    let ran = finish(probeshim().args(["lint", "--strict"]), again.stdout.as_bytes());
    assert_eq!(ran.code, 0, "{}", ran.output());
}

#[test]
fn a_config_file_stands_in_for_a_missing_config_map() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, READY_ONLY).unwrap();
    let without = WIRED.split_once("---\n").unwrap().1;
    assert_has(
        &finish(probeshim().args(["lint", "-c"]).arg(file.path()), without.as_bytes()).stdout,
        "tests nothing",
    );
}

#[test]
fn input_with_no_object_and_a_missing_file_are_errors() {
    for input in ["", "# only a comment\n---\n", "replicas: 2\n", "{kind: List, items: []}"] {
        let ran = lint(input);
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{input:?}");
    }
    assert_eq!(lint("{apiVersion: v1, kind: Secret}").code, 0);
    let ran = run(&["lint", "absent.yaml"]);
    assert_eq!(ran.code, 2);
    assert_has(&ran.stderr, "absent.yaml: cannot read");
}

#[test]
fn every_recipe_injects_cleanly() {
    for entry in std::fs::read_dir(in_project("config/recipes")).unwrap() {
        let config = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        inject(&with_container(APP, "envFrom: [{secretRef: {name: all}}]"), &config, &[]);
    }
}

#[test]
#[ignore = "needs helm"]
fn our_own_charts_have_no_note() {
    for (chart, values) in [
        ("charts/probeshim-injector", json!({})),
        ("charts/probeshim-injector", json!({"hostNetwork": true, "failurePolicy": "Fail"})),
        ("charts/probeshim-demo", json!({})),
        ("charts/probeshim-demo", json!({"service": {"type": "LoadBalancer"}})),
    ] {
        let rendered = render_chart(chart, &values, &["--namespace=home"]);
        let ran = finish(probeshim().args(["lint", "--strict"]), rendered.as_bytes());
        assert_eq!(ran.code, 0, "{chart} with {values}:\n{}", ran.output());
    }
}

#[test]
fn what_inject_warns_of_is_no_note_on_its_output() {
    let small =
        edit(PLAIN, "image: shop:1", "image: shop:1\n          resources: {requests: {cpu: 20m}}");
    let autoscaled = format!(
        "{small}---\n{{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {{name: a}}, \
         spec: {{scaleTargetRef: {{kind: Deployment, name: web}}}}}}\n"
    );
    let behind_an_ingress = format!(
        "{PLAIN}---\n{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: in}}, \
         spec: {{defaultBackend: {{service: {{name: front}}}}}}}}\n"
    );
    for (input, flags, warning) in [
        (&*autoscaled, &[][..], "may scale out late"),
        (&behind_an_ingress, &[], "a new GKE Ingress would check /"),
        (PLAIN, &["--resources=requests.cpu=50m,limits.memory=64Mi"], "QoS class"),
    ] {
        let ran = try_inject(input, READY_ONLY, flags);
        assert_has(&ran.stderr, warning);
        assert_lints_clean(&ran.stdout);
    }
    let with_a_class = edit(&behind_an_ingress, "{defaultB", "{ingressClassName: nginx, defaultB");
    assert_lacks(&inject(&with_a_class, READY_ONLY, &[]).stderr, "GKE");
}

#[test]
fn a_command_that_passes_on_errors_is_found_behind_the_program_that_starts_it() {
    for (script, has_note) in [
        ("env A=b redis-cli -h $HOST ping", true),
        ("timeout -s 9 3 redis-cli -h $HOST ping", true),
        ("env A=b redis-cli -e -h $HOST ping", false),
        ("redis-cli --cluster check localhost:6379", false),
    ] {
        let probe = json!({"exec": {"command": ["sh", "-c", script]}});
        let spec = json!({"containers": [{"name": "app", "image": "a", "readinessProbe": probe}]});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
        let notes = lint(&pod.to_string()).stdout;
        assert_eq!(notes.contains("[passes-on-errors]"), has_note, "{script}: {notes}");
    }
}
