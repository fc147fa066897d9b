//! Every way to write a Kubernetes quantity keeps a Guaranteed pod Guaranteed.

use serde_json::{Value, json};

use crate::charts::render_chart;
use crate::common::*;

/// Pairs of equal amounts.
const EQUAL: [(&str, &str); 12] = [
    ("500000u", "500m"),
    ("500000000n", "0.5"),
    ("5e-1", ".5"),
    ("+1.", "1000m"),
    ("70m", "0.07"),
    ("100u", "1m"),
    ("1000100u", "1001m"),
    ("1E3", "1k"),
    ("1P", "1000T"),
    ("1E", "1e18"),
    ("1Pi", "1024Ti"),
    ("0.5Ei", "512Pi"),
];

fn resources(request: &str, limit: &str) -> Value {
    json!({"requests": {"cpu": request, "memory": "1Gi"}, "limits": {"cpu": limit, "memory": "1024Mi"}})
}

#[track_caller]
fn assert_guaranteed(manifests: &str, case: &str) {
    let resources = sidecar(manifests)["resources"].take();
    assert!(resources["limits"]["cpu"].is_string(), "{case}: {resources}");
    assert_eq!(resources["requests"], resources["limits"], "{case}");
}

#[test]
fn inject_reads_every_form() {
    for (one, other) in EQUAL {
        for (request, limit) in [(one, other), (other, one)] {
            let input = with_container(APP, &format!("resources: {}", resources(request, limit)));
            assert_guaranteed(&inject(&input, JIRA, &[]).stdout, one);
        }
    }
}

#[test]
#[ignore = "needs helm"]
fn the_chart_reads_every_form() {
    for (request, limit) in EQUAL {
        let values = json!({"resources": resources(request, limit)});
        assert_guaranteed(&render_chart("charts/probeshim-demo", &values, &[]), request);
    }
}
