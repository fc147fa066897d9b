//! LimitRanges and ResourceQuotas.

use probeshim::api::wiring::{PodChange, quota_shortfalls};
use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks};

fn object(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "team"}, "spec": spec})
}

/// [`APP`] with these resources, and one more object.
fn app_beside(resources: &str, other: &Value) -> String {
    format!("{}---\n{other}\n", with_container(APP, &format!("resources: {resources}")))
}

fn limit_range(item: Value) -> Value {
    object("LimitRange", json!({"limits": [item]}))
}

fn millicores(amount: &Value) -> u64 {
    amount.as_str().unwrap().trim_end_matches('m').parse().unwrap()
}

#[test]
fn the_sidecar_follows_the_defaults_that_the_app_gets_and_takes_none_itself() {
    let range = limit_range(json!({
        "type": "Container",
        "default": {"cpu": 1, "memory": "1Gi"},
        "defaultRequest": {"cpu": "500m", "memory": "512Mi"},
        "maxLimitRequestRatio": {"cpu": 2, "memory": 2},
    }));
    for own in ["{}", "{requests: {cpu: 500m, memory: 512Mi}}"] {
        let wired = inject(&app_beside(own, &range), READY_ONLY, &[]).stdout;
        let resources = sidecar(&wired)["resources"].take();
        let limit = millicores(&resources["limits"]["cpu"]);
        assert!(
            limit < 500 && limit <= 2 * millicores(&resources["requests"]["cpu"]),
            "{resources}"
        );
        assert_eq!(resources["limits"]["memory"], "32Mi");
        assert_lacks(&lint(&wired).output(), "sidecar-resources");

        let alone = verb(&["inject"], &only(&wired, "Deployment").to_string()).stdout;
        assert_eq!(pod(&alone), pod(&wired), "a run without the LimitRange");
    }
}

#[test]
fn a_pod_that_defaults_make_guaranteed_stays_so() {
    for field in ["default", "max"] {
        let range = limit_range(json!({"type": "Container", field: {"cpu": 1, "memory": "1Gi"}}));
        let wired = inject(&app_beside("{}", &range), READY_ONLY, &[]).stdout;
        let resources = sidecar(&wired)["resources"].take();
        assert_eq!(resources["limits"]["memory"], "32Mi");
        assert_eq!(resources["requests"], resources["limits"]);
    }
}

#[test]
fn wiring_that_a_limit_range_would_refuse_is_refused_and_is_a_mistake() {
    let own = "{limits: {cpu: 1, memory: 1Gi}}";
    let chosen = ["--resources", "requests.cpu=10m,limits.cpu=100m"];
    for (item, because) in [
        (json!({"type": "Pod", "max": {"memory": "1Gi"}}), "whole pod breaks its max of 1Gi"),
        (
            json!({"type": "Container", "maxLimitRequestRatio": {"cpu": 4}}),
            "probeshim breaks its maxLimitRequestRatio of 4 for cpu",
        ),
        (json!({"type": "Container", "min": {"cpu": "20m"}}), "probeshim breaks its min of 20m"),
    ] {
        let range = limit_range(item);
        assert_refused(&app_beside(own, &range), READY_ONLY, &chosen, because);
        let unaware =
            try_inject(with_container(APP, &format!("resources: {own}")), READY_ONLY, &chosen);
        assert_has(&lint(&format!("{}---\n{range}\n", unaware.stdout)).stdout, because);
    }
}

#[test]
fn a_default_that_exceeds_pod_level_resources_is_refused() {
    let range = limit_range(json!({"type": "Container", "defaultRequest": {"cpu": "600m"}}));
    let input = with_pod(&app_beside("{}", &range), "resources: {requests: {cpu: 1}}");
    assert_refused(&input, READY_ONLY, &[], "more cpu than its own resources allow");
    inject(&input, READY_ONLY, &["--resources", "requests.cpu=10m"]);
}

#[test]
fn a_quota_with_no_room_gets_a_warning() {
    // Each of the two pods grows from 100Mi to 132Mi.
    for (hard, warning) in [
        (
            "263Mi",
            Some("would not be created; raise its limits.memory from 263Mi to at least 264Mi"),
        ),
        ("264Mi", None),
        ("300Mi", Some("its extra pod; raise its limits.memory from 300Mi to at least 396Mi")),
        ("396Mi", None),
    ] {
        let quota = object("ResourceQuota", json!({"hard": {"limits.memory": hard, "pods": 3}}));
        let input = app_beside("{limits: {memory: 100Mi}}", &quota);
        let input = edit(&input, "  template:", "  replicas: 2\n  template:");
        let said = inject(&input, READY_ONLY, &[]).stderr;
        match warning {
            Some(warning) => assert_has(&said, warning),
            None => assert_lacks(&said, "ResourceQuota"),
        }
    }
}

#[test]
fn a_live_quota_counts_what_is_used_in_its_scope() {
    let container = |cpu: &str| json!({"name": "a", "resources": {"requests": {"cpu": cpu}}});
    let mut sidecar = container("50m");
    sidecar["restartPolicy"] = "Always".into();
    let shortfalls = |scope: Value, init: &str| {
        let mut pod =
            json!({"spec": {"priorityClassName": "high", "containers": [container("100m")]}});
        pod["spec"]["initContainers"] = json!([container(init)]);
        let before = (&pod).into();
        pod["spec"]["initContainers"] = json!([container(init), sidecar]);
        let mut quota = object("ResourceQuota", scope);
        quota["spec"]["hard"] = json!({"cpu": "10"});
        quota["status"] = json!({"used": {"cpu": "9900m"}});
        let change = PodChange { before, after: (&pod).into(), replicas: 3, surge: 0 };
        quota_shortfalls(&[quota], &[change]).concat()
    };
    let class = |name: &str| json!({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [name]}]}});
    for scope in [json!({}), json!({"scopes": ["NotTerminating", "NotBestEffort"]}), class("high")]
    {
        assert_has(&shortfalls(scope, "10m"), "raise its cpu from 10 to at least 10050m");
    }
    for scope in [json!({"scopes": ["Terminating"]}), class("low")] {
        assert_eq!(shortfalls(scope, "10m"), "");
    }
    assert_eq!(shortfalls(json!({}), "1"), "", "the init container needs more than the rest");
}
