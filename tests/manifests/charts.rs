//! The charts, held to the same wiring as `inject`.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{Ran, assert_has, finish, in_project, output_of, project_file};

fn try_render(chart: &str, values: &Value) -> Ran {
    let mut helm = Command::new("helm");
    helm.args(["template", "web", "--namespace", "shop", "--skip-tests", "--values", "-"])
        .arg(in_project(chart));
    finish(&mut helm, values.to_string().as_bytes())
}

#[track_caller]
pub fn render(values: &Value) -> String {
    let ran = try_render("charts/probeshim-demo", values);
    assert_eq!(ran.code, 0, "{values}: {}", ran.stderr);
    assert_lints_clean(&ran.stdout);
    ran.stdout
}

/// The demo's own objects, with all that the library added to the pod taken out.
fn unwired(rendered: &str) -> String {
    let mut kept = objects(rendered);
    kept.retain(|object| {
        object["metadata"]["labels"]["app.kubernetes.io/component"] != "probeshim"
    });
    for object in &mut kept {
        object["metadata"]["namespace"] = "shop".into();
        object["metadata"]["annotations"] = json!({});
        if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
            spec.remove("externalTrafficPolicy");
        }
        if let Some(template) = object.pointer_mut("/spec/template") {
            template["metadata"]["annotations"] = json!({});
            let pod = template["spec"].as_object_mut().unwrap();
            pod.retain(|key, _| key != "initContainers" && key != "terminationGracePeriodSeconds");
            pod["volumes"].as_array_mut().unwrap().truncate(1);
            pod["containers"][0]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !key.ends_with("Probe") && key != "lifecycle");
        }
    }
    kept.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// The objects without their bookkeeping, and apart from them the sidecar's memory limit in MiB.
fn wiring(manifests: &str) -> (Vec<Value>, u64) {
    let (mut all, mut memory) = (objects(manifests), 0);
    for object in &mut all {
        let mut annotations =
            object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| !key.starts_with("probeshim/"));
        object["metadata"] =
            json!({"name": object["metadata"]["name"], "annotations": annotations});
        if let Some(limit) =
            object.pointer_mut("/spec/template/spec/initContainers/0/resources/limits/memory")
        {
            memory = limit.take().as_str().unwrap().trim_end_matches("Mi").parse().unwrap();
        }
    }
    all.sort_by_key(|object| object["kind"].to_string());
    (all, memory)
}

/// Returns the chart's memory limit less `inject`'s.
#[track_caller]
fn assert_same_as_inject(mut values: Value, config: &str, args: &[&str]) -> u64 {
    values["probeshim"]["config"] = config.into();
    values["probeshim"]["readinessProbe"] = json!({"periodSeconds": 5, "failureThreshold": 3});
    let rendered = render(&values);
    let (chart, injected) =
        (wiring(&rendered), wiring(&inject(&unwired(&rendered), config, args).stdout));
    assert_eq!(chart.0, injected.0, "{config} {args:?}");
    chart
        .1
        .checked_sub(injected.1)
        .unwrap_or_else(|| panic!("the chart's memory limit is too low for {config}"))
}

#[test]
#[ignore = "needs helm"]
fn the_chart_wires_each_balancer_as_inject_does() {
    let slow = "listen: 9000\nchecks: {a: {recipe: jira, timeout: 6s}, b: {tcp: 'db:1', timeout: 20s, interval: 1m}}\n";
    for (balancer, config) in
        BALANCERS.into_iter().flat_map(|balancer| [(balancer, JIRA), (balancer, slow)])
    {
        let values = json!({
            "service": {"type": if balancer.ends_with("nlb") || balancer == "azure-lb" { "LoadBalancer" } else { "ClusterIP" }},
            "ingress": {"enabled": matches!(balancer, "gke" | "aws-alb" | "azure-agic")},
            "probeshim": {"balancer": balancer},
        });
        assert_eq!(assert_same_as_inject(values, config, &["--balancer", balancer]), 0);
    }
}

#[test]
#[ignore = "needs helm"]
fn the_chart_reads_a_config_as_inject_does() {
    for config in [
        READY_ONLY,
        "checks: {a: {recipe: jira, live: null, maxBody: 64KiB}}",
        "drain: {timeout: 1m30s}\nchecks: {a: {grpc: 'localhost:1', live: [], timeout: 1.9}, b: {tcp: 'db:1', startup: [], timeout: 3s}}",
        "drain: {timeout: 0}\nchecks: {a: {recipe: solr, http: 'http://${POD_IP}:1/own', maxBody: 100MB}}",
        "checks: {a: {http: 'http://localhost:1/$${A}', maxBody: 1000000, ready: [{matches: '\\w{100}'}, {metric: 'a{b=~\"c\"}', min: 1}]}}",
    ] {
        assert_same_as_inject(json!({}), config, &[]);
    }
    let api = "events: true\nchecks: {a: {recipe: jira}, b: {kubernetes: '/api/v1/nodes/${NODE_NAME}', drainWhen: [{json: $.a, exists: true}]}}";
    let rules = json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]);
    assert_same_as_inject(json!({"probeshim": {"rbac": {"clusterRules": rules}}}), api, &[]);
}

#[test]
#[ignore = "needs helm"]
fn the_chart_knows_every_recipe() {
    for entry in std::fs::read_dir(in_project("config/recipes")).unwrap() {
        let path = entry.unwrap().path();
        let (name, text) =
            (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
        let config = format!("checks:\n  {name}:\n    recipe: {name}\n");
        let parsed =
            probeshim::config::parse(&text, probeshim::config::Env::LeaveUnresolved).ok().unwrap();
        let env: Vec<_> =
            parsed.variables.iter().map(|name| json!({"name": name, "value": "a"})).collect();
        let flags: Vec<_> = parsed.variables.iter().map(|name| format!("--env={name}=a")).collect();
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        assert_same_as_inject(json!({"probeshim": {"env": env}}), &config, &flags);
    }
}

#[test]
#[ignore = "needs helm"]
fn the_demo_needs_no_values_and_can_ship_monitoring() {
    let image = concat!("probeshim:", env!("CARGO_PKG_VERSION"));
    assert_eq!(sidecar(&render(&json!({})))["image"], image);
    output_of(
        Command::new("helm")
            .args(["lint", "--strict", "probeshim", "probeshim-demo"])
            .current_dir(in_project("charts")),
        "",
    );

    let on = json!({"enabled": true, "labels": {"release": "monitoring"}});
    let out =
        render(&json!({"probeshim": {"podMonitor": on, "prometheusRule": on, "dashboard": on}}));
    let file = |name: &str| project_file(format!("charts/probeshim/files/{name}"));
    assert_eq!(only(&out, "PrometheusRule")["spec"], objects(&file("alerts.yaml"))[0]);
    assert!(
        objects(&out)
            .iter()
            .any(|object| object["data"]["probeshim.json"] == file("dashboard.json"))
    );
    let monitor = only(&out, "PodMonitor");
    assert_eq!(
        monitor["spec"]["podMetricsEndpoints"][0]["port"],
        sidecar(&out)["ports"][0]["name"]
    );
    assert_eq!(monitor["metadata"]["labels"]["release"], "monitoring");
}

#[test]
#[ignore = "needs helm"]
fn annotations_are_merged_with_the_users() {
    let key = "service.beta.kubernetes.io/aws-load-balancer-target-group-attributes";
    let service = json!({"type": "LoadBalancer", "annotations": {key: "stickiness.enabled=true,target_health_state.unhealthy.connection_termination.enabled=true", "team": "shop"}});
    let out = render(&json!({"service": service, "probeshim": {"balancer": "aws-nlb"}}));
    let annotations = only(&out, "Service")["metadata"]["annotations"].take();
    assert_eq!(annotations["team"], "shop");
    assert!(
        annotations[key]
            .as_str()
            .unwrap()
            .starts_with("stickiness.enabled=true,target_health_state")
    );
}

#[test]
#[ignore = "needs helm"]
fn a_chart_can_have_a_second_workload() {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("chart");
    output_of(
        Command::new("cp").arg("-RL").arg(in_project("charts/probeshim-demo")).arg(&chart),
        "",
    );
    std::fs::write(chart.join("templates/job.yaml"), include_str!("fixtures/job-template.yaml"))
        .unwrap();
    let ran = try_render(chart.to_str().unwrap(), &json!({}));
    assert_has(&lint(&ran.stdout).output(), "no mistakes: 2 workloads");
    let pod = only(&ran.stdout, "Job")["spec"]["template"]["spec"].take();
    assert_eq!(pod["initContainers"][0]["args"], json!(["serve", "--no-drain"]));
    let job = objects(&ran.stdout)
        .into_iter()
        .find(|object| object["metadata"]["name"] == pod["volumes"][0]["configMap"]["name"]);
    assert_eq!(job.unwrap()["data"]["probeshim.yaml"], JIRA);
}

#[test]
#[ignore = "needs helm"]
fn bad_values_are_refused() {
    for (values, because) in [
        (json!({"balancer": "gcp"}), "balancer"),
        (json!({"imag": {}}), "imag"),
        (json!({"config": ""}), "either probeshim.config or probeshim.recipe"),
        (json!({"config": "", "recipe": "jura"}), "no recipe \"jura\""),
        (
            json!({"config": "checks: {a: {recipe: solr, http: 'http://localhost:1'}}"}),
            "${SOLR_CORE}",
        ),
        (json!({"config": "checks: {a: {kubernetes: /api/v1/nodes}}"}), "rbac.rules"),
        (json!({"config": "checks: ["}), "probeshim.config"),
    ] {
        let ran = try_render("charts/probeshim-demo", &json!({"probeshim": values}));
        assert_ne!(ran.code, 0, "{values}");
        assert_has(&ran.stderr, because);
    }
}
