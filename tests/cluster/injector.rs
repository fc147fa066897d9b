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

fn annotation<'a>(pod: &'a Value, name: &str) -> &'a str {
    pod["metadata"]["annotations"][name].as_str().unwrap_or_default()
}

/// Waits until the API server refuses a bad config on the namespace.
fn wait_for_guard(apps: &Namespace) {
    let typo = "probeshim/config=evnts: true";
    let edit = ["annotate", "--overwrite", "--dry-run=server", "namespace", &apps.name, typo];
    wait_until("the guard refuses a typo", || apps.try_kubectl(&edit, "").stderr.contains("evnts"));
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
    assert_has(annotation(&admit(&apps, &bad).unwrap(), "probeshim/not-wired"), "cheks");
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
    assert_eq!(injector.home.kubectl(&["get", "jobs", "-o=name"]), "");
    assert!(injector.guard().is_none());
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
    let bad = pod(json!({"probeshim/inject": "true"}), json!({"probeshim/config": "cheks: {}"}));
    assert_has(&admit(&apps, &bad).unwrap_err(), "cheks");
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
    wait_for_guard(&apps);

    injector.uninstall();
    wait_until("pods are created with no injector", || admit(&apps, &opted_in()).is_ok());
}

/// A StatefulSet of one pod, which has opted in with this config.
fn database(name: &str, config: &str) -> Value {
    let labels = json!({"app": name, "probeshim/inject": "true"});
    let metadata = json!({"labels": labels, "annotations": {"probeshim/config": config}});
    let template = json!({"metadata": metadata, "spec": opted_in()["spec"]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
    })
}

#[test]
#[ignore = "needs a cluster"]
fn a_typo_or_a_wrong_image_takes_no_pod_down() {
    let apps = Namespace::new("typo");
    let typo = CONFIG.replace("equals:", "equal:");
    apps.apply(database("older", &typo));
    let injector = Injector::install(&apps, "typo-injector", json!({"replicas": 1}));
    wait_for_guard(&apps);
    let try_apply = |object: Value| apps.try_kubectl(&["apply", "-f-"], &object.to_string());

    apps.apply(database("db", CONFIG));
    let refused = try_apply(database("db", &typo));
    assert_has(
        &refused.stderr,
        "denied the request: probeshim/config:5: checks.app.ready[0].equal",
    );
    let mut template = database("job", &typo)["spec"]["template"].take();
    template["spec"]["restartPolicy"] = "Never".into();
    let spec = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}});
    let job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "job"}, "spec": spec});
    assert_has(&try_apply(job).stderr, "denied the request");
    let misspelt =
        apps.try_kubectl(&["annotate", "namespace", &apps.name, "probeshim/confg=a"], "");
    assert_has(&misspelt.stderr, "did you mean probeshim/config?");

    // A typo from before the guard stops neither other edits nor new pods.
    apps.kubectl(&["rollout", "restart", "statefulset/older"]);
    wait_until("its new pod runs, and says why it is not wired", || {
        let pods = apps.pod_objects("app=older");
        pods.iter().any(|pod| {
            annotation(pod, "probeshim/not-wired").contains("equal")
                && pod["status"]["phase"] == "Running"
        })
    });

    let in_force = || {
        let replicas = injector.home.kubectl(&["get", "replicasets", "-o=name"]);
        (injector.webhook().unwrap()["metadata"]["resourceVersion"].take(), replicas)
    };
    let before = in_force();
    let rules = json!([{"name": "ours", "selector": {"matchLabels": {"a": "b"}}, "config": typo}]);
    let failed = injector.try_upgrade(&[&format!("--set-json=rules={rules}")]);
    assert_ne!(failed.code, 0);
    assert_has(&failed.output(), "the rule ours:5: checks.app.ready[0].equal");
    let failed = injector.try_upgrade(&["--set=sidecar.image.tag=missing", "--timeout=15s"]);
    assert_ne!(failed.code, 0);
    assert_has(&failed.output(), "shim-injector-check");
    assert_eq!(in_force(), before);
    let pod = admit(&apps, &opted_in()).unwrap();
    assert_eq!(pod["spec"]["initContainers"][0]["image"], variable("PROBESHIM_IMAGE"));
    injector.upgrade(&[]);
}

#[test]
#[ignore = "needs a cluster"]
fn defaults_reach_a_running_sidecar_from_an_injector_on_the_hosts_network() {
    let apps = Namespace::new("defaults");
    let values = json!({
        "replicas": 1,
        "hostNetwork": true,
        "metrics": {"port": 18444},
        "defaults": {"probes": "all", "config": {"drain": {"timeout": "70s"}, "listen": 19001}},
        "sidecar": {"logFormat": "json", "imagePullSecrets": [{"name": "registry"}]},
    });
    let injector = Injector::install(&apps, "defaults-injector", values);
    // The only replica has to give up the node's ports first.
    injector.upgrade(&["--set=sidecar.resources.requests.cpu=11m"]);
    let shared = ["probeshim/config=listen: 19002", "probeshim/probes=readiness"];
    apps.kubectl(&[&["annotate", "namespace", &apps.name], &shared[..]].concat());
    let mut adopted = pod(json!({"probeshim/inject": "true", "app": "a"}), json!({}));
    let probe = json!({"httpGet": {"path": "/status", "port": 8080}});
    adopted["spec"]["containers"][0]["readinessProbe"] = probe;
    adopted["spec"]["containers"][0]["livenessProbe"] =
        json!({"exec": {"command": ["nc", "-z", "localhost", "8080"]}});
    wait_until("the namespace's defaults count", || {
        let pod = admit(&apps, &adopted).unwrap();
        annotation(&pod, "probeshim/config-from") == "adopted + namespace + chart"
    });

    apps.proxy.post(&format!("/api/v1/namespaces/{}/pods", apps.name), &adopted).unwrap();
    let pod = apps.app_pod();
    pod.wait_until_ready(true);
    let spec = pod.object()["spec"].take();
    assert_eq!(spec["containers"][0]["readinessProbe"]["httpGet"]["port"], 19002);
    assert_eq!(spec["containers"][0]["livenessProbe"]["exec"]["command"][0], "nc");
    assert_eq!(spec["terminationGracePeriodSeconds"], 100);
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "registry"}]));
    assert_eq!(spec["initContainers"][0]["resources"]["requests"]["cpu"], "11m");
    let log = apps.kubectl(&["logs", &pod.name, "--container=probeshim"]);
    log.lines().next().unwrap().parse::<Value>().unwrap();

    apps.kubectl(&["annotate", "namespace", &apps.name, "probeshim/image=canary:1"]);
    wait_until("the namespace gets its own image", || {
        admit(&apps, &adopted).unwrap()["spec"]["initContainers"][0]["image"] == "canary:1"
    });
}
