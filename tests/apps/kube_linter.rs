//! The real kube-linter, with its default checks, on our charts and on what `inject` prints.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Folder, command, tool};
use crate::support::{finish, in_project, output_of};

/// The names of the checks that these manifests fail.
fn failed_checks(manifests: &str, flags: &str) -> BTreeSet<String> {
    let folder = Folder::new();
    let file = folder.write("all.yaml", manifests);
    let linter = tool("kube-linter/bin/kube-linter");
    // Without the second flag it would pass on manifests that it cannot read.
    let line = format!("{linter} lint --format=json --fail-if-no-objects-found {flags} {file}");
    let ran = finish(&mut command(&line), b"");
    let result: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    let reports = result["Reports"].as_array().into_iter().flatten();
    reports.map(|report| report["Check"].as_str().unwrap().to_owned()).collect()
}

/// A Deployment with these resources, and with nothing else that a default check would find.
fn app(resources: &Value) -> String {
    let labels = json!({"app": "web"});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{
            "name": "app",
            "image": "shop:1",
            "ports": [{"name": "http", "containerPort": 8080}],
            "resources": resources,
            "securityContext": {"runAsNonRoot": true, "readOnlyRootFilesystem": true},
            "readinessProbe": {"httpGet": {"path": "/status", "port": "http"}},
            "livenessProbe": {"exec": {"command": ["curl", "-f", "localhost:8080/alive"]}},
            "lifecycle": {"preStop": {"exec": {"command": ["shop", "stop"]}}},
        }]}},
    }});
    deployment.to_string()
}

#[test]
#[ignore = "needs kube-linter"]
fn our_charts_pass() {
    for chart in ["charts/probeshim-injector", "charts/probeshim-demo"] {
        let mut helm = command(&tool("kube-linter/helm/bin/helm template one --namespace=home"));
        let rendered = output_of(helm.arg(in_project(chart)), "");
        assert_eq!(failed_checks(&rendered, ""), BTreeSet::new(), "{chart}");
    }
}

#[test]
#[ignore = "needs kube-linter"]
fn wiring_fails_no_check_that_the_app_passed() {
    let amounts = json!({"cpu": "500m", "memory": "256Mi"});
    let small = json!({"cpu": "100m", "memory": "64Mi"});
    for (resources, is_clean) in [
        (json!({"requests": amounts, "limits": amounts}), true),
        (json!({"requests": small, "limits": amounts}), true),
        (json!({"requests": amounts, "limits": {"memory": "256Mi"}}), false),
        (json!({}), false),
    ] {
        let plain = app(&resources);
        assert_eq!(failed_checks(&plain, "").is_empty(), is_clean, "{resources}");
        let before = failed_checks(&plain, "--add-all-built-in");
        for flags in ["--adopt", "--adopt --probes=all", "--recipe=jira"] {
            let mut inject = Command::new(env!("CARGO_BIN_EXE_probeshim"));
            let wired = output_of(inject.arg("inject").args(flags.split(' ')), &plain);
            let after = failed_checks(&wired, "--add-all-built-in");
            assert!(after.is_subset(&before), "{flags}, {resources}: {:?}", &after - &before);
        }
    }
}
