//! The injector, installed from its chart. Each sees only its own test's namespace.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::harness::{Injector, Namespace, variable, wait_for, wait_until};
use crate::support::assert_has;

const CONFIG: &str = "\
drain: {delay: 15s}
checks:
  app:
    http: http://localhost:8080/status
    ready: [{json: $.state, equals: RUNNING}]
";

fn pod(labels: Value, annotations: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "app-", "labels": labels, "annotations": annotations},
        "spec": {"containers": [{"name": "app", "image": variable("STAND_IN_IMAGE")}]},
    })
}

fn opted_in() -> Value {
    pod(json!({"probeshim/inject": "true"}), json!({"probeshim/config": CONFIG}))
}

/// The pod as the API server would store it, or why it would not.
fn admit(apps: &Namespace, pod: &Value) -> Result<Value, String> {
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", apps.name);
    apps.proxy.post(&path, pod)
}

fn is_wired(pod: &Value) -> bool {
    pod["spec"]["initContainers"][0]["name"] == "probeshim"
}

#[test]
#[ignore = "needs a cluster"]
fn one_label_wires_pods_and_an_absent_injector_blocks_none() {
    let apps = Namespace::new("label");
    let rule = json!({"name": "operated", "selector": {"matchLabels": {"maker": "operator"}}, "config": CONFIG});
    let injector = Injector::install(&apps, "label-injector", json!({"rules": [rule]}));
    wait_until("the injector is reached", || {
        admit(&apps, &opted_in()).is_ok_and(|it| is_wired(&it))
    });

    let metadata = json!({"labels": {"app": apps.name, "probeshim/inject": "true"}, "annotations": {"probeshim/config": CONFIG}});
    apps.apply(apps.app().edit("Deployment", |it| it["spec"]["template"]["metadata"] = metadata));
    let operated = pod(json!({"maker": "operator"}), json!({}));
    apps.apply(json!({
        "apiVersion": "v1",
        "kind": "ReplicationController",
        "metadata": {"name": "operator"},
        "spec": {"template": {"metadata": {"labels": {"maker": "operator"}}, "spec": operated["spec"]}},
    }));
    let pods = ["app", "maker"].map(|label| wait_for("a pod", || apps.pods(label).pop()));
    for (state, ready) in [("RUNNING", true), ("STARTING", false), ("RUNNING", true)] {
        pods.iter().for_each(|pod| pod.say(state));
        pods.iter().for_each(|pod| pod.wait_until_ready(ready));
    }

    let unlabelled = pod(json!({}), json!({"probeshim/config": CONFIG}));
    assert!(!is_wired(&admit(&apps, &unlabelled).unwrap()));
    let bad = pod(json!({"probeshim/inject": "true"}), json!({"probeshim/config": "cheks: {}"}));
    assert_has(&admit(&apps, &bad).unwrap_err(), "cheks");
    apps.kubectl(&["label", "namespace", &apps.name, "probeshim/inject=true"]);
    wait_until("the namespace's label counts", || is_wired(&admit(&apps, &unlabelled).unwrap()));
    let opted_out = pod(json!({"probeshim/inject": "false"}), json!({"probeshim/config": CONFIG}));
    assert!(!is_wired(&admit(&apps, &opted_out).unwrap()));
    let mut probed = pod(json!({}), json!({}));
    let left = admit(&apps, &probed).unwrap();
    assert_has(
        left["metadata"]["annotations"]["probeshim/not-wired"].as_str().unwrap(),
        "no probe",
    );
    probed["spec"]["containers"][0]["readinessProbe"] =
        json!({"httpGet": {"path": "/status", "port": 8080}});
    assert!(is_wired(&admit(&apps, &probed).unwrap()));
    apps.kubectl(&[
        "label",
        "namespace",
        &apps.name,
        "probeshim/inject-",
        "istio-injection=enabled",
    ]);
    wait_until("the namespace's mesh is asked for a native proxy", || {
        let pod = admit(&apps, &opted_in()).unwrap();
        pod["metadata"]["annotations"]["sidecar.istio.io/nativeSidecar"] == "true"
    });

    apps.apply(json!({
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"name": "least"},
        "spec": {"limits": [{"type": "Container", "min": {"cpu": "150m", "memory": "128Mi"}}]},
    }));
    let mut sized = opted_in();
    sized["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": 1, "memory": "1Gi"}});
    wait_until("the sidecar asks for the least that the namespace admits", || {
        admit(&apps, &sized).is_ok_and(|pod| {
            let requests = &pod["spec"]["initContainers"][0]["resources"]["requests"];
            *requests == json!({"cpu": "150m", "memory": "128Mi"})
        })
    });
    apps.kubectl(&["delete", "limitrange", "least"]);

    injector.home.kubectl(&["scale", "deployment/shim-injector", "--replicas=0"]);
    injector.wait_for_replicas(0);
    for pod in &pods {
        pod.delete();
        pod.wait_until_healthz("draining");
        assert_eq!(pod.ask_app("GET", "/work", b""), "done");
    }
    wait_until("status shows both new pods as unwired", || {
        let rows = apps.status(&[]);
        let says_why = |row: &&Value| row["reasons"].to_string().contains("no injector answered");
        rows.iter().filter(|row| row["wired"] == false).filter(says_why).count() == 2
    });

    injector.uninstall();
    assert!(injector.webhook().is_none());
    assert_eq!(injector.home.kubectl(&["get", "secrets", "-o=name"]), "");
    admit(&apps, &bad).unwrap();
}

/// With `Fail`, any gap would be a refused pod.
#[test]
#[ignore = "needs a cluster"]
fn no_creation_fails_during_a_restart_an_upgrade_or_a_rotation() {
    let apps = Namespace::new("gapless");
    let values = json!({"failurePolicy": "Fail", "certificates": {"lifetime": "60s"}});
    let injector = Injector::install(&apps, "gapless-injector", values);
    wait_until("the injector is reached", || {
        admit(&apps, &opted_in()).is_ok_and(|it| is_wired(&it))
    });
    let bundle = || injector.webhook().unwrap()["webhooks"][0]["clientConfig"]["caBundle"].take();
    let first = bundle();

    let (is_over, proxy) = (AtomicBool::new(false), &apps.proxy);
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", apps.name);
    let (sent, failures) = thread::scope(|scope| {
        let creator = scope.spawn(|| {
            let tries = (0..3000).take_while(|_| !is_over.load(Ordering::Relaxed)).map(|_| {
                thread::sleep(std::time::Duration::from_millis(100));
                proxy.post(&path, &opted_in())
            });
            let (passed, failures): (Vec<_>, Vec<_>) =
                tries.partition(|it| it.as_ref().is_ok_and(is_wired));
            (passed.len(), failures)
        });
        let replica = injector.replicas().remove(0);
        replica.delete();
        wait_until("the replica is gone", || replica.is_gone());
        injector.upgrade(&["--set=logFormat=json"]);
        injector.wait_for_replicas(2);
        let start = |bundle: &Value| bundle.as_str().unwrap()[..600].to_owned();
        wait_until("the first certificate has expired", || start(&bundle()) != start(&first));
        is_over.store(true, Ordering::Relaxed);
        creator.join().unwrap()
    });
    println!("{sent} pods were admitted and wired");
    assert!(sent > 20 && failures.is_empty(), "{failures:#?}");

    injector.uninstall();
    wait_until("pods are created with no injector", || admit(&apps, &opted_in()).is_ok());
}
