//! The injector's chart, as Helm renders it.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{objects, only};
use crate::support::{Ran, assert_has, assert_lacks, finish, in_project, output_of, project_file};

const CHART: &str = "charts/probeshim-injector";
const WEBHOOK: &str = "MutatingWebhookConfiguration";
const GUARD: &str = "ValidatingWebhookConfiguration";

fn render(values: Value) -> Ran {
    render_from(&in_project(CHART), values)
}

fn render_from(chart: &Path, values: Value) -> Ran {
    let mut helm = Command::new("helm");
    helm.args(["template", "probeshim", "--namespace=home", "-f-"]);
    finish(helm.arg(chart), values.to_string().as_bytes())
}

/// The settings on the webhook, which must also be those of the replicas and of the check.
#[track_caller]
fn settings(text: &str) -> Value {
    let of =
        |holder: &Value| holder["metadata"]["annotations"]["injector.probeshim/settings"].clone();
    let json = of(&only(text, WEBHOOK));
    for kind in ["Deployment", "Job"] {
        assert_eq!(of(&only(text, kind)["spec"]["template"]), json);
    }
    json.as_str().unwrap().parse().unwrap()
}

fn pod_spec(text: &str, kind: &str) -> Value {
    only(text, kind)["spec"]["template"]["spec"].take()
}

#[test]
#[ignore = "needs helm"]
fn it_renders_the_same_each_time_and_keeps_away_from_the_system() {
    let rule = json!({"name": "a", "selector": {"matchLabels": {"a": "b"}}, "recipe": "jira"});
    let values = json!({"rules": [rule], "namespaces": ["kube-system", "home"]});
    let text = render(values.clone()).stdout;
    assert_eq!(text, render(values).stdout);
    assert_lacks(&text, "--deny-bad-config");
    let webhook = only(&text, WEBHOOK);
    assert!(webhook["metadata"]["name"].as_str().unwrap() < "istio");
    let never = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "home"]});
    assert_eq!(webhook["webhooks"].as_array().unwrap().len(), 3);
    for entry in webhook["webhooks"].as_array().unwrap() {
        assert_eq!(entry["failurePolicy"], "Ignore");
        assert!(
            entry["namespaceSelector"]["matchExpressions"].as_array().unwrap().contains(&never)
        );
    }
}

#[test]
#[ignore = "needs helm"]
fn with_cert_manager_it_only_reads() {
    let text = render(json!({"certificates": {"certManager": true}})).stdout;
    assert_has(&text, "cert-manager.io/inject-ca-from: home/probeshim-injector");
    assert_has(&text, "secret: {secretName: probeshim-injector-tls}");
    assert_eq!(text.matches("inject-ca-from").count(), 2);
    let rules: Vec<_> =
        objects(&text).into_iter().filter_map(|it| it.get("rules").cloned()).collect();
    let reading = json!({"apiGroups": [""], "resources": ["namespaces", "limitranges"], "verbs": ["list", "watch"]});
    let getting = |group: &str, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["get"]});
    let wanted = json!([
        reading,
        getting("apps", &["replicasets", "deployments", "daemonsets"]),
        getting("", &["replicationcontrollers"]),
        getting("apps.openshift.io", &["deploymentconfigs"]),
    ]);
    assert_eq!(rules, [wanted]);
}

#[test]
#[ignore = "needs helm"]
fn the_sidecars_image_lies_beside_the_injectors_unless_it_is_named() {
    let beside = json!({"repository": "r.example/probeshim-injector", "tag": "v1"});
    assert_eq!(
        settings(&render(json!({"image": beside})).stdout)["image"],
        "r.example/probeshim:v1"
    );
    let mut values = json!({"image": {"repository": "r.example/webhook"}});
    assert_has(&render(values.clone()).stderr, "set sidecar.image.repository");
    values["sidecar"] = json!({"image": {"repository": "r.example/side", "tag": "v2"}});
    assert_eq!(settings(&render(values.clone()).stdout)["image"], "r.example/side:v2");
    let digest = format!("sha256:{}", "a".repeat(64));
    values["sidecar"]["image"]["digest"] = digest.clone().into();
    let text = render(values).stdout;
    assert_eq!(settings(&text)["image"], format!("r.example/side@{digest}"));
    assert_eq!(pod_spec(&text, "Job")["containers"][1]["image"], settings(&text)["image"]);
}

#[test]
#[ignore = "needs helm"]
fn a_rule_that_is_incomplete_or_would_match_every_pod_is_refused() {
    let selector = json!({"matchLabels": {"a": "b"}});
    for rule in [
        json!({"name": "a", "selector": {}, "recipe": "jira"}),
        json!({"name": "a", "selector": {"matchLabels": {}}, "recipe": "jira"}),
        json!({"name": "a", "selector": selector}),
        json!({"name": "a", "selector": selector, "probes": "most"}),
        json!({"name": "a", "selector": {"matchLabels": {"a": "b c"}}, "recipe": "jira"}),
        json!({"name": "a", "selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}, "recipe": "jira"}),
        json!({"name": "a", "selector": selector, "recipe": "jira", "config": "checks: {}"}),
    ] {
        assert_has(&render(json!({"rules": [rule]})).stderr, "/rules/0");
    }
}

/// `helm upgrade --reuse-values` gives the templates the old values alone, with no new defaults.
#[test]
#[ignore = "needs helm"]
fn the_values_of_0_2_keep_their_meaning_even_without_the_new_defaults() {
    let old = project_file("tests/manifests/fixtures/injector-chart-0.2/values.yaml");
    let copy = tempfile::tempdir().unwrap();
    output_of(Command::new("cp").arg("-RL").arg(in_project(CHART).join(".")).arg(copy.path()), "");
    std::fs::write(copy.path().join("values.yaml"), &old).unwrap();
    for ran in [render(serde_yaml::from_str(&old).unwrap()), render_from(copy.path(), json!({}))] {
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        let text = &ran.stdout;
        let rule = |name, config| json!({"name": name, "config": config, "probes": null});
        let expected = json!({
            "image": concat!("r.example/sidecar:", env!("CARGO_PKG_VERSION")),
            "resources": "limits.memory=64Mi,requests.cpu=0.05",
            "imagePullSecrets": [], "logFormat": null, "probes": null, "config": null,
            "rules": [
                rule("by-recipe", "checks:\n  rabbitmq:\n    recipe: rabbitmq"),
                rule("by-text", "checks: {a: {tcp: 'localhost:1'}}"),
                rule("by-map", "checks:\n  a:\n    tcp: localhost:2"),
            ],
        });
        assert_eq!(settings(text), expected);

        let entry = only(text, WEBHOOK)["webhooks"][0].take();
        assert!(entry["failurePolicy"] == "Fail" && entry["timeoutSeconds"] == 7);
        assert_eq!(entry["clientConfig"]["service"]["path"], "/mutate/by-recipe");
        assert_eq!(entry["objectSelector"]["matchLabels"], json!({"a": "b"}));
        for names in [r#"["queues"]"#, r#"["queues","shop"]"#, r#"["kube-system","home","legacy"]"#]
        {
            assert_has(&entry["namespaceSelector"].to_string(), names);
        }
        let deployment = only(text, "Deployment")["spec"].take();
        assert_eq!(deployment["replicas"], 3);
        assert_eq!(deployment["template"]["metadata"]["labels"]["team"], "platform");
        assert_eq!(deployment["template"]["metadata"]["annotations"]["owner"], "platform");
        let flags = deployment["template"]["spec"]["containers"][0]["args"].to_string();
        for flag in ["--listen=10250", "-listen=9100", "=json", "=100h", "--deny-bad-config"] {
            assert_has(&flags, flag);
        }
        for pod in [pod_spec(text, "Deployment"), pod_spec(text, "Job")] {
            assert_eq!(pod["containers"][0]["imagePullPolicy"], "Always");
            assert_eq!(pod["containers"][0]["resources"]["limits"]["memory"], "1Gi");
            assert_eq!(pod["imagePullSecrets"], json!([{"name": "ours"}]));
            assert!(pod["priorityClassName"] == "high" && pod["nodeSelector"]["pool"] == "system");
            assert_eq!(pod["tolerations"], json!([{"operator": "Exists"}]));
        }
        assert_eq!(only(text, "PodMonitor")["spec"]["podMetricsEndpoints"][0]["port"], "metrics");
    }
}

/// A plain `helm rollback` goes back one revision, even if that one failed its check.
#[test]
#[ignore = "needs helm"]
fn the_check_comes_before_every_change_of_the_settings() {
    let check = only(&render(json!({})).stdout, "Job");
    let hooks = &check["metadata"]["annotations"]["helm.sh/hook"];
    assert_eq!(hooks, "pre-install,pre-upgrade,pre-rollback");
}

#[test]
#[ignore = "needs helm"]
fn the_guard_never_fails_closed() {
    let guard = only(&render(json!({"failurePolicy": "Fail"})).stdout, GUARD);
    let entries = guard["webhooks"].as_array().unwrap();
    assert!(entries.len() == 3 && entries.iter().all(|entry| entry["failurePolicy"] == "Ignore"));
}

#[test]
#[ignore = "needs helm"]
fn it_offers_the_library_charts_alerts_and_dashboard() {
    let on = json!({"enabled": true, "labels": {"release": "ours"}});
    let sidecar = json!({"podMonitor": on, "prometheusRule": on, "dashboard": on});
    let text = render(json!({"sidecar": sidecar})).stdout;
    let file = |name| project_file(format!("charts/probeshim/files/{name}"));
    let alerts: Value = serde_yaml::from_str(&file("alerts.yaml")).unwrap();
    assert_eq!(only(&text, "PrometheusRule")["spec"], alerts);
    let dashboard = only(&text, "ConfigMap");
    assert_eq!(dashboard["data"]["probeshim.json"], file("dashboard.json"));
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
    let monitor = only(&text, "PodMonitor");
    assert_eq!(monitor["metadata"]["labels"]["release"], "ours");
    assert_eq!(monitor["spec"]["namespaceSelector"], json!({"any": true}));
    assert_eq!(monitor["spec"]["selector"]["matchLabels"], json!({"probeshim/wired": "true"}));
}

#[test]
#[ignore = "needs helm"]
fn it_fits_aks_and_eks() {
    let text = render(json!({"hostNetwork": true})).stdout;
    for webhook in [only(&text, WEBHOOK), only(&text, GUARD)] {
        assert_eq!(webhook["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
        for entry in webhook["webhooks"].as_array().unwrap() {
            assert_has(&entry["namespaceSelector"].to_string(), "kubernetes.azure.com/managedby");
        }
    }
    let pod = pod_spec(&text, "Deployment");
    assert!(
        pod["hostNetwork"] == true && pod["containers"][0]["ports"][0]["containerPort"] == 18443
    );
    assert_has(&render(json!({"hostNetwork": true, "port": 10250})).stderr, "the kubelet's");
    for (values, port) in [(json!({}), 10250), (json!({"port": 9443}), 9443)] {
        let injector = pod_spec(&render(values).stdout, "Deployment")["containers"][0].take();
        assert_eq!(injector["ports"][0]["containerPort"], port);
        assert_has(&injector["args"].to_string(), &format!("--listen={port}"));
    }
}
