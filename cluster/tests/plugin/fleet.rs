//! What `status` and `precheck` say of a StatefulSet, when its namespace changes after it was wired.

use probeshim_cluster::settings::Settings;
use serde_json::{Value, json};

use crate::{PLUGIN, run_against};

const CHARTS_IMAGE: &str = "shim:1";

/// The objects of a namespace that the injector wires.
#[derive(Clone)]
struct Shop {
    namespace: Value,
    /// `None` if the user may not read them.
    limit_ranges: Option<Vec<Value>>,
    stateful_set: Value,
    replica_sets: Vec<Value>,
    pods: Vec<Value>,
}

impl Shop {
    fn new() -> Self {
        let app = json!({
            "name": "app",
            "image": "app:1",
            "readinessProbe": {"httpGet": {"port": 8080}},
            "resources": {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
        });
        let stateful_set = json!({
            "metadata": {"name": "db", "uid": "db", "namespace": "shop"},
            "spec": {"template": {"metadata": {}, "spec": {"containers": [app]}}},
        });
        let metadata = json!({"name": "shop", "labels": {"probeshim/inject": "true"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        Self {
            namespace,
            limit_ranges: Some(Vec::new()),
            stateful_set,
            replica_sets: Vec::new(),
            pods: Vec::new(),
        }
    }

    fn set_limit_range(&mut self, mut bounds: Value) {
        bounds["type"] = "Container".into();
        let metadata = json!({"name": "bounds", "namespace": "shop"});
        let spec = json!({"limits": [bounds]});
        let range =
            json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": spec});
        self.limit_ranges = Some(vec![range]);
    }

    fn set_image(&mut self, image: &str) {
        self.namespace["metadata"]["annotations"] = json!({"probeshim/image": image});
    }

    /// Adds a pod as the injector would wire it now. `state` is that of its sidecar.
    fn add_pod(&mut self, state: Value) -> &mut Value {
        let name = format!("db-{}", self.pods.len());
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "db", "controller": true});
        let mut pod = self.stateful_set["spec"]["template"].clone();
        pod["apiVersion"] = "v1".into();
        pod["kind"] = "Pod".into();
        pod["metadata"] =
            json!({"name": name, "uid": name, "namespace": "shop", "ownerReferences": [owner]});
        let mut surroundings = self.limit_ranges.clone().unwrap();
        surroundings.push(self.namespace.clone());
        let settings = Settings { image: CHARTS_IMAGE.into(), ..Settings::default() };
        let plan = settings.plan(&pod, &surroundings, None).unwrap();
        let mut pod = plan.wired;
        pod["metadata"]["annotations"]["probeshim/digest"] = plan.digest.into();
        pod["status"] = json!({"initContainerStatuses": [{"name": "probeshim", "state": state}]});
        self.pods.push(pod);
        self.pods.last_mut().unwrap()
    }

    fn answer(&self, target: &str) -> (u16, Value) {
        let settings = json!({"image": CHARTS_IMAGE}).to_string();
        let metadata =
            json!({"name": "shim", "annotations": {"injector.probeshim/settings": settings}});
        let items = match target.split('?').next().unwrap().rsplit('/').next().unwrap() {
            "shop" => return (200, self.namespace.clone()),
            "mutatingwebhookconfigurations" => json!([{"metadata": metadata, "webhooks": [{}]}]),
            "statefulsets" => json!([self.stateful_set]),
            "replicasets" => json!(self.replica_sets),
            "limitranges" => json!(self.limit_ranges),
            "pods" => json!(self.pods),
            "portforward" => Value::Null,
            _ => json!([]),
        };
        if items.is_null() {
            return (403, json!({"status": "Failure", "code": 403, "message": "forbidden"}));
        }
        (200, json!({"items": items}))
    }

    fn run(&self, args: &[&str]) -> (i32, String) {
        let shop = self.clone();
        run_against(move |target| shop.answer(target), PLUGIN, args)
    }

    /// Asserts the exit status of `status --strict`, and returns what it printed.
    #[track_caller]
    fn strict(&self, expected: i32) -> String {
        let (code, said) = self.run(&["status", "--strict"]);
        assert_eq!(code, expected, "{said}");
        said
    }
}

fn running() -> Value {
    json!({"running": {}})
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from {text}");
}

#[test]
fn a_limit_range_makes_a_pod_stale_only_if_it_changes_the_sidecar() {
    let mut shop = Shop::new();
    shop.add_pod(running());
    shop.strict(0);
    shop.set_limit_range(json!({"max": {"cpu": "8"}, "default": {"memory": "2Gi"}}));
    shop.strict(0);
    shop.set_limit_range(json!({"min": {"cpu": "200m"}}));
    assert_has(&shop.strict(1), "stale: a LimitRange");

    shop.pods.clear();
    shop.add_pod(running());
    shop.strict(0);
    shop.limit_ranges = None;
    shop.strict(0);
    shop.limit_ranges = Some(Vec::new());
    assert_has(&shop.strict(1), "stale: a LimitRange");
}

#[test]
fn a_new_mesh_makes_a_pod_stale() {
    let mut shop = Shop::new();
    shop.add_pod(running());
    shop.namespace["metadata"]["labels"]["istio-injection"] = "enabled".into();
    assert_has(&shop.strict(1), "kubectl rollout restart statefulset/db");
}

#[test]
fn strict_fails_if_the_sidecar_of_a_started_pod_cannot_be_asked() {
    let mut shop = Shop::new();
    let app = json!({"name": "app", "started": true, "ready": true});
    shop.add_pod(running())["status"]["containerStatuses"] = json!([app]);
    assert_has(&shop.strict(1), "--strict found 1 pod whose sidecar could not be asked");
    shop.pods[0]["metadata"]["deletionTimestamp"] = crate::THEN.into();
    let said = shop.strict(0);
    assert!(said.contains("terminating") && !said.contains("ask") && !said.contains('?'), "{said}");
}

#[test]
fn no_restart_is_advised_while_a_pod_cannot_pull_the_new_image() {
    let mut shop = Shop::new();
    shop.add_pod(running());
    shop.set_image("typo:2");
    assert_has(&shop.run(&["precheck"]).1, "warning  StatefulSet/db: no pod in shop has pulled");

    shop.add_pod(json!({"waiting": {"reason": "ImagePullBackOff"}}));
    assert_has(&shop.run(&["precheck"]).1, "breaks   StatefulSet/db: new pods in shop may not");
    let said = shop.strict(1);
    assert_has(&said, "the pod db-1 cannot pull the sidecar's image typo:2");
    assert!(!said.contains("  kubectl "), "{said}");

    // A rollout would not replace the pod that is stuck.
    shop.set_image(CHARTS_IMAGE);
    assert_has(&shop.strict(1), "kubectl delete pod db-1");
}

#[test]
fn an_image_that_a_pod_has_run_gets_no_warning() {
    let mut shop = Shop::new();
    shop.set_image("shim:2");
    shop.add_pod(running());
    let said = shop.run(&["precheck"]).1;
    assert!(said.contains("would wire 1") && !said.contains("pull"), "{said}");
}

#[test]
fn a_pod_of_a_scaled_down_replica_set_still_belongs_to_the_workload_above() {
    let mut shop = Shop::new();
    let owners = &mut shop.add_pod(running())["metadata"]["ownerReferences"];
    let of_set = json!([{"kind": "ReplicaSet", "name": "old", "uid": "old", "controller": true}]);
    let metadata = json!({"uid": "old", "ownerReferences": std::mem::replace(owners, of_set)});
    let none = json!({"replicas": 0});
    shop.replica_sets.push(json!({"metadata": metadata, "spec": none, "status": none}));
    assert_has(&shop.run(&["status", "-o=json"]).1, r#""workload": "StatefulSet/db""#);
}

#[test]
fn a_workload_with_no_use_for_the_sidecar_is_no_risk_unless_it_has_a_typo() {
    let mut shop = Shop::new();
    shop.stateful_set["spec"]["template"]["spec"]["containers"] = json!([{"name": "app"}]);
    assert_has(&shop.run(&["precheck"]).1, "Left unchanged:\n  ok       StatefulSet/db");
    let annotations = json!({"probeshim/confg": ""});
    shop.stateful_set["spec"]["template"]["metadata"]["annotations"] = annotations;
    assert_has(&shop.run(&["precheck"]).1, "What could go wrong:\n  warning  StatefulSet/db");
}

#[test]
fn a_refusal_names_no_pod_that_does_not_exist() {
    let mut shop = Shop::new();
    let annotations = json!({"probeshim/config": "cheks: {}"});
    shop.stateful_set["spec"]["template"]["metadata"]["annotations"] = annotations;
    assert_has(&shop.run(&["precheck"]).1, "it would not be wired: probeshim/config:1: cheks");
}
