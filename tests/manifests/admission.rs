//! The plan for one pod, as a webhook asks for it.

use probeshim::api::wiring::{Fleet, Options, PodPlan, Refusal, Rule, plan_pod};
use serde_json::{Value, json};

use crate::common::*;
use crate::support::assert_has;

/// As a controller sends it: with no name, and a field that this version does not know.
fn request(annotations: Value) -> Value {
    let metadata = json!({"labels": {"probeshim/inject": "true"}, "annotations": annotations});
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod(APP)});
    pod["spec"]["containers"][0]["future"] = json!({"on": 1.5, "text": "010"});
    pod
}

fn plan(pod: &Value, fallback: Option<&str>) -> Result<PodPlan, Refusal> {
    let rule = Rule { name: "a".into(), config: fallback.map(Into::into), probes: None };
    plan_pod(
        pod,
        &[],
        Some(&Fleet { rule: Some(rule), ..Fleet::default() }),
        &Options { image: Some("mine:1".into()), ..Options::default() },
    )
}

/// Admits a pod to a Namespace with these annotations.
#[track_caller]
pub fn admit(pod: &Value, annotations: Value, fleet: &Fleet) -> PodPlan {
    let metadata = json!({"name": "shop", "annotations": annotations});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    plan_pod(pod, &[namespace], Some(fleet), &Options::default()).unwrap()
}

fn patched(mut pod: Value, patch: &[Value]) -> Value {
    for operation in patch {
        let (parent, key) = operation["path"].as_str().unwrap().rsplit_once('/').unwrap();
        let (parent, key) = (pod.pointer_mut(parent).unwrap(), key.replace("~1", "/"));
        match (operation["op"].as_str().unwrap(), &*key) {
            ("add", "-") => parent.as_array_mut().unwrap().push(operation["value"].clone()),
            ("add", key) => parent[key] = operation["value"].clone(),
            ("remove", key) => _ = parent.as_object_mut().unwrap().remove(key).unwrap(),
            other => panic!("{other:?}"),
        }
    }
    pod
}

#[test]
fn the_patch_gives_what_inject_does_and_a_second_call_nothing() {
    let pod = request(json!({"probeshim/config": RESTARTING}));
    let wired = patched(pod.clone(), &plan(&pod, Some(READY_ONLY)).unwrap().patch);
    assert_eq!(
        wired,
        only(&verb(&["inject", "--image", "mine:1"], &pod.to_string()).stdout, "Pod")
    );
    assert!(plan(&wired, None).unwrap().patch.is_empty());
}

#[test]
fn rights_are_named_and_not_granted() {
    let pod = request(json!({}));
    let plan =
        plan(&pod, Some("checks: {a: {kubernetes: /apis/apps/v1/namespaces/data/deployments/db}}"))
            .unwrap();
    assert_has(&plan.warnings[0], "default needs the right to get deployments.apps db in data");
    assert_eq!(patched(pod, &plan.patch)["spec"]["serviceAccountName"], Value::Null);
}

#[test]
fn moving_readiness_warns_of_what_a_new_gke_ingress_would_check() {
    let warnings = |config: &str, path: &str| {
        let mut pod = request(json!({"probeshim/config": config}));
        pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"] = path.into();
        plan(&pod, None).unwrap().warnings.concat()
    };
    let said = warnings(READY_ONLY, "/status");
    assert_has(&said, "a new GKE Ingress would check / on the container app, and not /status");
    let only_live = "checks: {a: {tcp: 'localhost:8080', ready: false, live: []}}";
    for (config, path) in [(READY_ONLY, "/"), (only_live, "/status")] {
        assert!(!warnings(config, path).contains("GKE"), "{config} {path}");
    }
}

#[test]
fn a_virtual_machines_pod_is_not_wired() {
    let mut pod = request(json!({"probeshim/config": READY_ONLY}));
    pod["metadata"]["ownerReferences"] = json!([{"kind": "VirtualMachineInstance", "name": "vm"}]);
    assert_has(&plan(&pod, None).err().unwrap().to_string(), "KubeVirt");
}

#[test]
fn a_config_that_does_not_load_is_told_from_one_that_does_not_fit() {
    for (config, is_of_config) in [("checks: [", true), ("checks: {a: {file: /run/ready}}", false)]
    {
        let refusal = plan(&request(json!({"probeshim/config": config})), None).err().unwrap();
        assert_eq!(refusal.is_of_config, is_of_config, "{refusal}");
    }
}

#[test]
fn a_mesh_that_only_the_namespace_shows_is_asked_for_a_native_proxy() {
    let pod = request(json!({"probeshim/config": READY_ONLY}));
    let annotations = |metadata: Value| {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let plan = plan_pod(&pod, &[namespace], None, &Options::default()).unwrap();
        patched(pod.clone(), &plan.patch)["metadata"]["annotations"].take()
    };
    let (native, skipped) =
        ("sidecar.istio.io/nativeSidecar", "config.linkerd.io/skip-inbound-ports");
    assert_eq!(annotations(json!({"name": "a"}))[native], Value::Null);
    let istio = json!({"name": "a", "labels": {"istio-injection": "enabled"}});
    assert_eq!(annotations(istio)[native], "true");
    let linkerd =
        json!({"name": "a", "annotations": {"linkerd.io/inject": "enabled", skipped: "25"}});
    assert_eq!(annotations(linkerd)[skipped], "25,18503");
}
