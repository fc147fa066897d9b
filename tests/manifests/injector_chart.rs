//! The injector's chart, as Helm renders it.

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Ran, assert_has, finish, in_project};

fn render(values: Value) -> Ran {
    let mut helm = Command::new("helm");
    helm.args(["template", "probeshim", "--namespace=home", "-f-"]);
    finish(helm.arg(in_project("charts/probeshim-injector")), values.to_string().as_bytes())
}

#[test]
#[ignore = "needs helm"]
fn it_renders_the_same_each_time_and_keeps_away_from_the_system() {
    let rule = json!({"name": "a", "selector": {"matchLabels": {"a": "b"}}, "recipe": "jira"});
    let values = json!({"rules": [rule], "namespaces": ["kube-system", "home"]});
    let text = render(values.clone()).stdout;
    assert_eq!(text, render(values).stdout);
    let objects = serde_yaml::Deserializer::from_str(&text).map(Value::deserialize);
    let webhook = objects.flatten().find(|it| it["webhooks"].is_array()).unwrap();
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
    let objects = serde_yaml::Deserializer::from_str(&text).flat_map(Value::deserialize);
    let rules: Vec<_> = objects.filter_map(|it| it.get("rules").cloned()).collect();
    let reading = json!({"apiGroups": [""], "resources": ["namespaces", "limitranges"], "verbs": ["list", "watch"]});
    assert_eq!(rules, [json!([reading])]);
}

#[test]
#[ignore = "needs helm"]
fn the_sidecars_image_lies_beside_the_injectors_unless_it_is_named() {
    let beside = json!({"repository": "r.example/probeshim-injector", "tag": "v1"});
    assert_has(&render(json!({"image": beside})).stdout, "--image=r.example/probeshim:v1");
    let mut values = json!({"image": {"repository": "r.example/webhook"}});
    assert_has(&render(values.clone()).stderr, "set sidecar.image.repository");
    values["sidecar"] = json!({"image": {"repository": "r.example/side", "tag": "v2"}});
    assert_has(&render(values).stdout, "--image=r.example/side:v2");
}

#[test]
#[ignore = "needs helm"]
fn a_rule_that_is_incomplete_or_would_match_every_pod_is_refused() {
    let selector = json!({"matchLabels": {"a": "b"}});
    for rule in [
        json!({"name": "a", "selector": {}, "recipe": "jira"}),
        json!({"name": "a", "selector": {"matchLabels": {}}, "recipe": "jira"}),
        json!({"name": "a", "selector": selector}),
        json!({"name": "a", "selector": selector, "recipe": "jira", "config": "checks: {}"}),
    ] {
        assert_has(&render(json!({"rules": [rule]})).stderr, "/rules/0");
    }
}
