//! Rolling updates and node drains under load, for the tests and for `benchmarks/rollouts.rs`.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::cases::{Case, Guard, REPLICAS, STOP_CELERY_TAKING_JOBS};
use super::ingress::{self, Ingress, Protocol};
use super::{Balancer, Injector, Load, Namespace, Pod, Tally, wait_until};

/// With the harness's own pause, the pods are looked at about once a second.
const PAUSE: Duration = Duration::from_millis(700);

#[derive(Debug)]
pub struct Rollout {
    /// Of requests, or of a worker's jobs.
    pub tally: Tally,
    /// For each pod, from its deletion until it was gone. Sorted.
    pub seconds: Vec<f64>,
    /// For each update, until `kubectl rollout status` would have returned. Sorted.
    pub update_seconds: Vec<f64>,
}

/// Updates a Deployment so many times while work arrives.
pub fn roll(case: Case, guard: Guard, updates: usize) -> Rollout {
    let namespace = Namespace::new(&namespace_label(case, guard));
    let mut scene = Scene::start(&namespace, case, guard);
    let mut update_seconds = Vec::from_iter((1..=updates).map(|update| scene.update(update)));
    update_seconds.sort_by(f64::total_cmp);

    let tally = scene.stop_work();
    let mut seconds = Vec::from_iter(scene.pods.lasted.values().copied());
    seconds.sort_by(f64::total_cmp);
    assert_eq!(seconds.len(), REPLICAS * updates, "pods that were replaced");
    assert!(case == Case::ExecProbe || tally.sent > 30, "the load was not steady: {tally:?}");
    match case {
        Case::FrontAndOwnHook | Case::Celery => {
            assert_eq!(count(&scene.client, "hooks"), seconds.len() as u64, "own hooks that ran");
        }
        Case::Ingress(_, protocol) => assert_requests_were_pooled(&namespace, protocol),
        _ => {}
    }
    Rollout { tally, seconds, update_seconds }
}

/// Returns how many seconds `kubectl drain` takes to evict the Deployment's pods while work arrives.
#[allow(dead_code, reason = "only the benchmark calls it")]
pub fn drain_node(case: Case, guard: Guard) -> f64 {
    let namespace = Namespace::alone(&namespace_label(case, guard));
    let _scene = Scene::start(&namespace, case, guard);
    let node = namespace.app_pod().field("/spec/nodeName");
    namespace.afterwards(&["uncordon", &node]);
    let began = Instant::now();
    // The selector spares every other pod on the node.
    namespace.kubectl(&["drain", &node, &format!("--pod-selector=app={}", namespace.name)]);
    began.elapsed().as_secs_f64()
}

fn namespace_label(case: Case, guard: Guard) -> String {
    format!("{case:?}-{guard:?}").to_lowercase().replace(['(', ')', ',', ' '], "")
}

/// A Deployment, and all that brings work to it.
struct Scene<'a> {
    namespace: &'a Namespace,
    case: Case,
    /// It makes the load, or holds the queue.
    client: Pod<'a>,
    balancer: Option<Balancer<'a>>,
    ingress: Option<Ingress<'a>>,
    load: Option<Load<'a>>,
    pods: Pods,
    injector: Option<Injector>,
}

impl<'a> Scene<'a> {
    /// Returns once the pods are Ready and the work has begun.
    fn start(namespace: &'a Namespace, case: Case, guard: Guard) -> Self {
        let injector = (guard == Guard::Label).then(|| {
            let label = format!("for-{}", namespace_label(case, guard));
            Injector::install(namespace, &label, json!({"replicas": 1}))
        });
        let check_port = if matches!(guard, Guard::Sleep(_)) { 8080 } else { 18503 };
        let balancer = (case == Case::HaProxy).then(|| Balancer::start(namespace, check_port));
        let client = match case {
            Case::HaProxy => namespace.pod("haproxy"),
            Case::Ingress(..) | Case::Celery => namespace.client_from("SERVERS_IMAGE"),
            _ => namespace.client(),
        };
        let ingress = match case {
            Case::Ingress(program, protocol) => {
                Some(Ingress::new(namespace.pod(&client.name), program, protocol))
            }
            _ => None,
        };
        if case == Case::Celery {
            client.sh("redis-server --daemonize yes --protected-mode no --dir /tmp && \
                 QUEUE=127.0.0.1 python3 -m worker");
        }
        let port = if case == Case::FrontAndOwnHook { 8000 } else { 8080 };
        let service = cluster_ip(namespace, port);
        let client_address = format!("{}:8080", client.field("/status/podIP"));
        namespace.apply(case.manifests(namespace, guard, &client_address));

        let pods = Pods::default();
        let mut scene =
            Self { namespace, case, client, balancer, ingress, load: None, pods, injector };
        scene.follow_update(&Value::Null);
        scene.load = scene.start_load(&service);
        scene
    }

    fn start_load(&self, service: &str) -> Option<Load<'a>> {
        let lagging_targets = self.pods.targets(0).join(" ");
        let (connections, targets) = match self.case {
            Case::Worker | Case::Celery | Case::ExecProbe => return None,
            Case::HaProxy => return self.balancer.as_ref().map(Balancer::start_load),
            Case::Ingress(..) => ("proxied", ingress::ADDRESS),
            Case::Lagging(_) => ("new", &*lagging_targets),
            Case::KeepAlive | Case::KeepAliveForGood => ("kept", service),
            Case::ClusterIp | Case::FrontAndOwnHook => ("new", service),
        };
        // A proxy or a Service may take a moment to know of its first backends.
        self.client.sh(&format!(
            "for target in {targets}; do until curl -sfm 5 $target/status; do sleep 1; done; done"
        ));
        if self.case == Case::KeepAliveForGood {
            // The Service has both pods by then, so that clients connect to each.
            sleep(Duration::from_secs(2));
        }
        Some(Load::start(self.namespace.pod(&self.client.name), connections, targets))
    }

    /// Rolls the Deployment once. Returns the seconds until its controller counted that as done.
    fn update(&mut self, number: usize) -> f64 {
        let mark = json!(number.to_string());
        let patch = json!({"spec": {"template": {"metadata": {"labels": {"update": mark}}}}});
        let name = &self.namespace.name;
        self.namespace.kubectl(&["patch", "deployment", name, "-p", &patch.to_string()]);
        let began = Instant::now();
        let status = self.namespace.command("kubectl", &["rollout", "status", "deployment", name]);
        let took = std::thread::spawn(move || {
            crate::support::output_of(&mut { status }, "");
            began.elapsed().as_secs_f64()
        });
        self.follow_update(&mark);
        took.join().unwrap()
    }

    /// Keeps each balancer's list of pods current, until only those with this mark are left.
    fn follow_update(&mut self, mark: &Value) {
        wait_until("the update is complete", || {
            sleep(PAUSE);
            let objects = self.guarded_pods();
            self.pods.update(&objects);
            let targets = self.pods.targets(self.case.lag());
            if let Some(balancer) = &mut self.balancer {
                balancer.register(&objects);
            }
            if let Some(ingress) = &mut self.ingress {
                ingress.send_to(&targets);
            }
            if let (Case::Lagging(_), Some(load)) = (self.case, &self.load) {
                load.aim_at(&targets.join(" "));
            }
            objects.iter().all(|pod| is_ready(pod) && pod["metadata"]["labels"]["update"] == *mark)
                && [objects.len(), targets.len()] == [REPLICAS; 2]
                && self.balancer.as_ref().is_none_or(|it| it.slots_up() == Some(REPLICAS))
        });
    }

    /// Returns the app's pods. On an overloaded node the injector may run out of time and admit one
    /// unwired. Such a pod would show nothing about a drain, so it is replaced before it gets work.
    fn guarded_pods(&self) -> Vec<Value> {
        let mut pods = self.namespace.pod_objects("app");
        let is_unwired = |pod: &mut Value| {
            self.injector.is_some() && pod["spec"]["initContainers"][0]["name"] != "probeshim"
        };
        for pod in pods.extract_if(.., is_unwired) {
            let metadata = &pod["metadata"];
            if metadata["deletionTimestamp"].is_null() {
                println!("replacing a pod that is unwired: {}", metadata["annotations"]);
                self.namespace.pod(metadata["name"].as_str().unwrap()).delete();
            }
        }
        pods
    }

    /// Stops the load. Or it lets the workers that are left finish, so that only lost jobs are missing.
    fn stop_work(&mut self) -> Tally {
        if let Some(load) = self.load.take() {
            return load.stop();
        }
        let workers = self.namespace.pods("app");
        for worker in &workers {
            if self.case == Case::Celery {
                worker.sh(STOP_CELERY_TAKING_JOBS);
            } else {
                worker.ask_app("GET", "/drain", b"");
            }
        }
        wait_until("the workers are idle", || {
            workers.iter().all(|worker| worker.ask_app("GET", "/jobs", b"") == "0")
        });
        let sent = count(&self.client, "taken");
        Tally { sent, dropped: sent - count(&self.client, "finished") }
    }
}

/// Makes sure that a proxy spoke `protocol`, and sent most requests on connections that were open.
fn assert_requests_were_pooled(namespace: &Namespace, protocol: Protocol) {
    let name = format!("{protocol:?}").to_lowercase();
    let pod = namespace.app_pod();
    let [connections, requests] =
        ["connections", "requests"].map(|what| count(&pod, &format!("{name}-{what}")));
    assert!(requests > 2 * connections, "{requests} {name} requests on {connections} connections");
}

/// Follows the app's pods through their deletions.
#[derive(Default)]
struct Pods {
    /// Each pod that has been Ready: its address, and when it was first seen deleted.
    known: BTreeMap<String, (String, Option<Instant>)>,
    lasted: BTreeMap<String, f64>,
}

impl Pods {
    fn update(&mut self, pods: &[Value]) {
        let name_of = |pod: &Value| pod["metadata"]["name"].as_str().unwrap().to_owned();
        for pod in pods.iter().filter(|pod| is_ready(pod)) {
            let address = format!("{}:8080", pod["status"]["podIP"].as_str().unwrap());
            self.known.entry(name_of(pod)).or_insert((address, None));
        }
        for (name, (_, deleted)) in &mut self.known {
            let pod = pods.iter().find(|pod| name_of(pod) == *name);
            if pod.is_none_or(|pod| pod["metadata"]["deletionTimestamp"].is_string()) {
                let since = deleted.get_or_insert_with(Instant::now).elapsed();
                if pod.is_none() {
                    self.lasted.entry(name.clone()).or_insert(since.as_secs_f64());
                }
            }
        }
    }

    /// Where a balancer that lags by so many seconds sends.
    fn targets(&self, lag: u64) -> Vec<&str> {
        let is_used =
            |deleted: &Option<Instant>| deleted.is_none_or(|at| at.elapsed().as_secs() < lag);
        self.known.values().filter(|(_, deleted)| is_used(deleted)).map(|pod| &*pod.0).collect()
    }
}

fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn cluster_ip(namespace: &Namespace, port: u16) -> String {
    let spec =
        json!({"selector": {"app": namespace.name}, "ports": [{"port": 80, "targetPort": port}]});
    namespace.apply(
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "app"}, "spec": spec}),
    );
    namespace.kubectl(&["get", "service", "app", "-o=jsonpath={.spec.clusterIP}:80"])
}

fn count(client: &Pod, name: &str) -> u64 {
    client.ask_app("GET", &format!("/count/{name}"), b"").parse().unwrap()
}
