//! How pods end: long connections, plain sidecars and Jobs.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::harness::{Manifests, Namespace, Pod, holds_for, wait_for, wait_until};
use crate::support::assert_has;

const PROMPTLY: Duration = Duration::from_secs(2);
/// It looks at containers once a second, and takes a few such rounds to remove a stopped pod.
const KUBELET_CLEAN_UP: Duration = Duration::from_secs(3);

const WAIT_FOR_CONNECTIONS: &str = "
drain: {ports: [8080], timeout: 60s}
checks:
  app:
    http: http://localhost:8080/status
";

/// How long things went on after the end of the stream.
#[derive(Debug)]
struct Lag {
    sidecar: Duration,
    pod: Duration,
}

/// Deletes the pod during a stream of 20 s, all of which must arrive.
fn delete_during_stream(namespace: &Namespace, app: Manifests) -> Lag {
    let client = namespace.client();
    let pod = namespace.deploy(app);
    let log = namespace.kubectl_meanwhile(&["logs", "--follow", &pod.name, "-c", "probeshim"]);
    let url = format!("http://{}:8080/stream/20", pod.field("/status/podIP"));
    let stream = namespace.kubectl_meanwhile(&["exec", &client.name, "--", "wget", "-qO-", &url]);

    let client_address = format!("{}:", client.field("/status/podIP"));
    wait_until("the stream has begun", || pod.sh("netstat -tn").contains(&client_address));
    pod.delete();
    pod.wait_until_healthz("draining");
    assert!(!stream.is_finished(), "the stream did not outlast the deletion");

    assert_eq!(stream.join().unwrap().stdout, "tick\n".repeat(20));
    let ended = SystemTime::now();
    wait_until("the pod is gone", || pod.is_gone());
    let gone = ended.elapsed().unwrap();

    let log = log.join().unwrap().stdout;
    assert_has(&log, "the drain is over after");
    let last_words = log.lines().find(|line| line.contains("stopping: SIGTERM")).expect(&log);
    let stopped = humantime::parse_rfc3339(last_words.split(' ').next().unwrap()).unwrap();
    Lag { sidecar: stopped.duration_since(ended).unwrap_or_default(), pod: gone }
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_long_connection_survives_and_the_pod_goes_when_it_ends() {
    let namespace = Namespace::alone("long-connection");
    let lag = delete_during_stream(&namespace, namespace.app().inject(WAIT_FOR_CONNECTIONS));
    println!("{lag:.1?}");
    // A native sidecar is the last container to stop.
    assert!(lag.sidecar <= PROMPTLY);
    assert!(lag.pod <= PROMPTLY + KUBELET_CLEAN_UP);
}

/// The wiring for clusters that have no native sidecars.
fn with_plain_sidecar(app: Manifests, change: impl FnOnce(&mut Value)) -> Manifests {
    app.inject(WAIT_FOR_CONNECTIONS).edit_pod(|pod| {
        let mut sidecar = pod["initContainers"].as_array_mut().unwrap().remove(0);
        assert_eq!(sidecar["restartPolicy"].take(), "Always");
        change(&mut sidecar);
        pod["containers"].as_array_mut().unwrap().push(sidecar);
    })
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_plain_sidecar_drains() {
    let namespace = Namespace::new("plain");
    delete_during_stream(&namespace, with_plain_sidecar(namespace.app(), |_| {}));
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_plain_sidecar_with_no_hook_drains_on_sigterm() {
    let namespace = Namespace::new("plain-sigterm");
    let app = with_plain_sidecar(namespace.app(), |sidecar| sidecar["lifecycle"] = json!({}));
    delete_during_stream(&namespace, app);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_drain_by_hand_survives_the_sidecar_and_the_kubelet_hears_of_it_over_grpc() {
    let namespace = Namespace::new("kept");
    // The sidecar's image has no `kill`, so the signal comes from the app's container.
    let app = namespace.app().edit_pod(|pod| pod["shareProcessNamespace"] = true.into());
    let probe = json!({"grpc": {"port": 18503}, "periodSeconds": 1, "timeoutSeconds": 5});
    let app = app.inject_with(&["http://localhost:8080/status"]).with_app("readinessProbe", probe);
    let pod = namespace.deploy(app);
    assert_has(&pod.probeshim(&["drain"]), "drained");
    pod.wait_until_ready(false);

    pod.sh("kill -KILL $(pidof probeshim)");
    wait_until("the sidecar is restarted", || pod.restarts("probeshim") == 1);
    pod.wait_until_healthz("draining");
    pod.probeshim(&["resume"]);
    pod.wait_until_ready(true);
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn kube_proxy_falls_back_on_a_terminating_pod_under_the_local_policy() {
    let namespace = Namespace::new("local");
    let spec = json!({
        "type": "NodePort",
        "externalTrafficPolicy": "Local",
        "selector": {"app": namespace.name},
        "ports": [{"port": 8080}],
    });
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "app"}, "spec": spec});
    // With no request, a busy node would starve the pod until it failed its probes.
    let app = namespace.app().with_app("resources", json!({"requests": {"cpu": "100m"}}));
    let app = Manifests(format!("{app}---\n{service}"));
    let config = "{drain: {delay: 60s, timeout: 60s}, checks: {app: {tcp: 'localhost:8080'}}}";
    let app = app.inject(config).edit_pod(|pod| {
        let probe = &mut pod["containers"][0]["readinessProbe"];
        (probe["periodSeconds"], probe["failureThreshold"]) = (1.into(), 3.into());
    });
    let (client, pod) = (namespace.client(), namespace.deploy(app));
    let address = namespace.kubectl(&["get", "service", "app", "-o=jsonpath={.spec.clusterIP}"]);
    let reaches = || client.sh(&format!("wget -qO- http://{address}:8080/healthz || true")) == "ok";
    wait_until("kube-proxy has the Service", reaches);
    namespace.kubectl(&["scale", "deployment", &namespace.name, "--replicas=0"]);
    wait_until("the pod drains", || pod.metric("draining") == 1);
    holds_for(10, "the Service reaches the pod", reaches);
}

/// The API gives whole seconds.
fn time(text: &Value) -> Option<SystemTime> {
    humantime::parse_rfc3339(text.as_str()?).ok()
}

fn finished_at(pod: &Pod, container: &str) -> SystemTime {
    let ended = pod.container(container)["state"]["terminated"].take();
    assert_eq!(ended["exitCode"], 0, "{container}: {ended}");
    time(&ended["finishedAt"]).unwrap()
}

/// Returns its pod, once the Job is Complete.
fn run_job<'a>(namespace: &'a Namespace, name: &str, job: Manifests) -> Pod<'a> {
    namespace.apply(job.edit("Job", |job| job["metadata"]["name"] = name.into()));
    let path = format!("/apis/batch/v1/namespaces/{}/jobs/{name}", namespace.name);
    let completed =
        wait_for("the Job completes", || time(&namespace.get(&path)?["status"]["completionTime"]));
    let pod = namespace.pods(&format!("job-name={name}")).remove(0);
    let lag = completed.duration_since(finished_at(&pod, "app")).unwrap();
    println!("the {name} Job was marked Complete {lag:?} after its work");
    pod
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn a_job_completes_and_its_sidecar_ends_with_its_work() {
    let namespace = Namespace::alone("job");
    let job = || namespace.manifests("tests/cluster/fixtures/job.yaml");
    // Kubernetes takes seconds of its own to mark any Job Complete. This shows how many.
    run_job(&namespace, "bare", job());

    // With a file source, no refused connection can tell the sidecar that the work is done.
    let pod = run_job(&namespace, "wired", job().inject("checks: {work: {file: /run/work/begun}}"));
    let lag = finished_at(&pod, "probeshim").duration_since(finished_at(&pod, "app")).unwrap();
    println!("its sidecar ended {lag:?} after the work");
    assert!(lag <= PROMPTLY);
}
