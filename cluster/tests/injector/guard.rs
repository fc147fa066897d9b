//! The guard, which refuses an edit that brings a bad config into a workload or a Namespace.

use serde_json::{Value, json};

use crate::{CONFIG, Injector, assert_has, creating};

const TYPO: &str = "checks: {app: {http: 'http://localhost/', ready: [{json: $.a, equal: 1}]}}";

/// An object of this kind, with the annotations where the injector would read them.
fn object(kind: &str, annotations: &Value) -> Value {
    let annotated = json!({"metadata": {"annotations": annotations}});
    match kind {
        "Namespace" | "Pod" => annotated,
        "CronJob" => json!({"spec": {"jobTemplate": {"spec": {"template": annotated}}}}),
        _ => json!({"spec": {"template": annotated}}),
    }
}

impl Injector {
    /// The response to an edit. `old` is null for a new object.
    fn edit(&self, kind: &str, old: Value, new: &Value) -> Value {
        let mut review = creating(new);
        review["request"]["kind"]["kind"] = kind.into();
        review["request"]["operation"] = if old.is_null() { "CREATE" } else { "UPDATE" }.into();
        review["request"]["oldObject"] = old;
        let response = self.review("/validate", &review).0;
        assert!(response["patch"].is_null());
        response
    }
}

#[test]
fn an_edit_is_refused_only_for_a_mistake_that_it_brings() {
    let injector = Injector::start();
    let good = json!({"probeshim/config": CONFIG});
    let bad = json!({"probeshim/config": TYPO});
    let recipe = json!({"probeshim/recipe": "jira"});
    let settings = json!({"probeshim/config": "events: true"});
    for (kind, old, new, refused_for) in [
        ("StatefulSet", Some(&good), &bad, Some("equal")),
        ("Deployment", None, &bad, Some("equal")),
        ("CronJob", Some(&Value::Null), &bad, Some("equal")),
        ("Job", None, &json!({"probeshim/recipe": "jria"}), Some("jria")),
        ("DaemonSet", None, &json!({"probeshim/probes": "most"}), Some("probeshim/probes")),
        (
            "Deployment",
            Some(&bad),
            &json!({"probeshim/config": format!("{TYPO}\n")}),
            Some("equal"),
        ),
        (
            "Deployment",
            Some(&recipe),
            &json!({"probeshim/recipe": "jira", "probeshim/config": CONFIG}),
            Some("keep one"),
        ),
        ("Namespace", Some(&settings), &json!({"probeshim/config": "evnts: true"}), Some("evnts")),
        ("Namespace", None, &json!({"probeshim/image": "r.example/Shim:1"}), Some("lower case")),
        ("Namespace", None, &good, Some("only settings")),
        ("Namespace", None, &settings, None),
        ("Deployment", None, &settings, None),
        ("Deployment", Some(&bad), &good, None),
        ("Deployment", Some(&bad), &bad, None),
        ("Deployment", Some(&bad), &Value::Null, None),
        ("Deployment", Some(&bad), &json!({"probeshim/config": TYPO, "restartedAt": "now"}), None),
        (
            "Deployment",
            Some(&bad),
            &json!({"probeshim/config": TYPO, "probeshim/probes": "none"}),
            None,
        ),
        ("Pod", None, &bad, None),
    ] {
        let before = old.map_or(Value::Null, |old| object(kind, old));
        let response = injector.edit(kind, before, &object(kind, new));
        assert_eq!(response["allowed"], refused_for.is_none(), "{kind} {new}: {response}");
        assert_has(&response["status"]["message"], refused_for.unwrap_or("null"));
    }
    assert_has(injector.get("/metrics"), "probeshim_injector_refused_edits_total 10\n");
}

#[test]
fn what_a_controller_owns_is_skipped() {
    let injector = Injector::start();
    let mut owned = object("ReplicaSet", &json!({"probeshim/config": TYPO}));
    for is_controller in [true, false] {
        owned["metadata"]["ownerReferences"] = json!([{"kind": "A", "controller": is_controller}]);
        assert_eq!(injector.edit("ReplicaSet", Value::Null, &owned)["allowed"], is_controller);
    }
}

#[test]
fn a_new_image_gets_a_warning() {
    let injector = Injector::start();
    let with = |image: &str| object("Namespace", &json!({"probeshim/image": image}));
    for (image, warning) in [("shim:2", "precheck"), ("shim:0.2.0", "older than the injector")] {
        let response = injector.edit("Namespace", with("shim:1"), &with(image));
        assert_eq!(response["allowed"], true);
        assert_has(&response["warnings"], warning);
    }
}

#[test]
fn an_unknown_annotation_gets_a_warning() {
    let misspelt = object("Deployment", &json!({"probeshim/confg": CONFIG}));
    let response = Injector::start().edit("Deployment", Value::Null, &misspelt);
    assert_eq!(response["allowed"], true);
    assert_has(&response["warnings"], "did you mean probeshim/config?");
}
