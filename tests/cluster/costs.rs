//! What wiring costs a pod on a real kubelet: CPU, time to restart, and time to be replaced.

use std::time::{Instant, SystemTime};

use serde_json::json;

use crate::harness::{Injector, Manifests, Namespace, holds_for, wait_until};
use crate::support::{assert_has, assert_lacks};

/// Serves 1 MB of JSON through HAProxy's TLS on port 8443, and a Redis that needs a password.
const COSTLY_APP: &str = r#"
trap 'echo SIGTERM; sleep 2; exit' TERM
cd /tmp
echo "$IDENTITY" >identity.pem
awk 'BEGIN { printf "{\"items\":["; for (i = 0; i < 31000; i++) printf "{\"id\":%d,\"name\":\"item-%d\"},", i, i; print "{}],\"state\":\"RUNNING\"}" }' >status
printf 'listen tls\n bind :8443 ssl crt identity.pem\n server app 127.0.0.1:8080\n maxconn 50\n' >haproxy.cfg
httpd -p 8080 -h /tmp
haproxy -n 100 -f haproxy.cfg &
redis-server --requirepass "$PASSWORD" --save '' &
wait
"#;

const COSTLY_CHECKS: &str = "
drain: {delay: 8s}
checks:
  web:
    http: {url: 'https://localhost:8443/status', tls: {insecure: true}}
    ready: [{json: $.state, equals: RUNNING}]
  cache:
    redis: {address: localhost, password: '${PASSWORD}'}
";

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn the_smallest_sidecar_starts_passes_costly_checks_and_drains() {
    let namespace = Namespace::new("smallest");
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let identity = identity.cert.pem() + &identity.signing_key.serialize_pem();
    let env =
        json!([{"name": "IDENTITY", "value": identity}, {"name": "PASSWORD", "value": "sesame"}]);
    let app = namespace
        .app()
        .with_app("command", json!(["sh", "-c", COSTLY_APP]))
        .with_app("env", env)
        .with_app("resources", json!({"limits": {"cpu": "200m", "memory": "128Mi"}}));
    let began = Instant::now();
    let pod = namespace.deploy(app.inject(COSTLY_CHECKS));
    println!("the smallest sidecar's pod was Ready after {:.1?}", began.elapsed());
    assert_eq!(pod.field("/spec/initContainers/0/resources/limits/cpu"), "10m");
    assert_eq!(pod.field("/status/qosClass"), "Guaranteed");
    assert!(pod.sh("wc -c </tmp/status").trim().parse::<u32>().unwrap() > 950_000);

    holds_for(20, "every check passes", || pod.is_ready());
    let events = namespace.kubectl(&["get", "events", "--field-selector=reason=Unhealthy"]);
    assert_lacks(&events, "deadline exceeded");
    println!("{}", pod.probeshim(&["status"]));
    pod.assert_no_restarts();

    let log = namespace.kubectl_meanwhile(&["logs", "--follow", "--timestamps", &pod.name]);
    let deleted = SystemTime::now();
    pod.delete();
    let log = log.join().unwrap().stdout;
    let line = log.lines().find(|line| line.ends_with(" SIGTERM")).expect(&log);
    let stopped = humantime::parse_rfc3339(line.split(' ').next().unwrap()).unwrap();
    let held = stopped.duration_since(deleted).unwrap();
    println!("its app got SIGTERM after {held:.1?}");
    // Without a drain, the app's hook would have given up after seven seconds.
    assert!(held.as_secs() >= 8, "{log}");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn an_adopted_stateful_set_is_replaced_with_no_wait() {
    let namespace = Namespace::new("stateful");
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 1});
    let set = |name: &str| {
        let app = namespace.app().with_app("readinessProbe", probe.clone());
        app.edit("Deployment", |set| {
            set["kind"] = "StatefulSet".into();
            set["metadata"]["name"] = name.into();
            set["spec"]["selector"]["matchLabels"]["set"] = name.into();
            set["spec"]["template"]["metadata"]["labels"]["set"] = name.into();
        })
    };
    let replace = |name: &str, set: Manifests| {
        namespace.apply(set);
        let pod = namespace.pod(&format!("{name}-0"));
        pod.wait_until_ready(true);
        let old = pod.field("/metadata/uid");
        let log = namespace.kubectl_meanwhile(&["logs", "--follow", "--all-containers", &pod.name]);
        holds_for(2, "the pod stays Ready", || pod.is_ready());
        let began = Instant::now();
        pod.delete();
        wait_until("there is a new pod", || pod.field("/metadata/uid") != old);
        let gone = began.elapsed();
        pod.wait_until_ready(true);
        println!("{name}: replaced after {gone:.1?}, and Ready after {:.1?}", began.elapsed());
        log.join().unwrap().stdout
    };
    replace("unwired", set("unwired"));
    let log = replace("adopted", set("adopted").inject_with(&["--adopt"]));
    assert_has(&log, "stopping: SIGTERM");
    assert_lacks(&log, "drain");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_hung_app_is_killed_after_its_old_grace_period_however_long_a_drain_may_take() {
    let namespace = Namespace::new("hung");
    let probe = json!({"exec": {"command": ["test", "!", "-e", "/tmp/hung"]}, "periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 1});
    // A container's first process ignores SIGTERM unless it has a handler for it.
    let app = namespace
        .app()
        .with_app("command", json!(["sh", "-c", "test_app; true"]))
        .with_app("livenessProbe", probe)
        .edit_pod(|pod| pod["terminationGracePeriodSeconds"] = 8.into());
    let config = "drain: {timeout: 600s}\nchecks: {app: {http: 'http://localhost:8080/status'}}";
    let pod = namespace.deploy(app.inject(config));
    assert_eq!(pod.object()["spec"]["terminationGracePeriodSeconds"], 608);

    let began = Instant::now();
    pod.sh("touch /tmp/hung");
    // This gives up long before the pod's own grace period would end.
    wait_until("the app is killed", || pod.restarts("app") == 1);
    println!("the hung app ran again after {:.1?}", began.elapsed());
    assert_eq!(pod.container("app")["lastState"]["terminated"]["exitCode"], 137);
    assert!(began.elapsed().as_secs() >= 8);
    // Deleting the pod would otherwise wait out its whole grace period.
    namespace.afterwards(&[
        "delete",
        "deployment,pod",
        "--all",
        "--grace-period=1",
        "--wait=false",
    ]);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn the_injector_holds_a_labelled_pod_only_if_its_owner_replaces_it_early() {
    let apps = Namespace::new("owners");
    let _injector = Injector::install(&apps, "owners-injector", json!({}));
    let surge = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    for (name, kind, field, strategy, is_held) in [
        ("rolling", "Deployment", "strategy", json!({}), true),
        ("recreate", "Deployment", "strategy", json!({"type": "Recreate"}), false),
        ("surging", "DaemonSet", "updateStrategy", surge, true),
        ("daemon", "DaemonSet", "updateStrategy", json!({}), false),
    ] {
        let app = apps.app().with_app("readinessProbe", json!({"tcpSocket": {"port": 8080}}));
        // These pods need only be admitted.
        let app = app.edit_pod(|pod| pod["schedulerName"] = "none".into());
        apps.apply(app.edit("Deployment", |workload| {
            let labels = json!({"case": name, "probeshim/inject": "true"});
            workload["kind"] = kind.into();
            workload["metadata"]["name"] = name.into();
            workload["spec"][field] = strategy;
            workload["spec"]["selector"]["matchLabels"] = labels.clone();
            workload["spec"]["template"]["metadata"]["labels"] = labels;
        }));
        let selector = format!("case%3D{name}");
        // On a busy node, the first pod may come before the injector is reached or has its answer.
        wait_until(&format!("the pod of {name} has is_held={is_held}"), || {
            let Some(pod) = apps.pods(&selector).pop() else { return false };
            let spec = pod.object()["spec"].take();
            let is_as_wanted = spec["initContainers"][0]["name"] == "probeshim"
                && spec["containers"][0]["lifecycle"].is_object() == is_held;
            if !is_as_wanted {
                apps.try_kubectl(&["delete", "pod", &pod.name], "");
            }
            is_as_wanted
        });
    }
}
