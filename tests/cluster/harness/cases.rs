//! The workloads of the rollout tests: how work reaches the pods, and what guards their shutdown.

use serde_json::{Value, json};

use super::ingress::{Program, Protocol};
use super::{Manifests, Namespace, variable};

pub const REPLICAS: usize = 2;
/// For how many seconds after a deletion an ingress still has the pod among its backends.
const INGRESS_LAG: u64 = 15;
/// Tells the container's own Celery worker to take no more jobs.
pub const STOP_CELERY_TAKING_JOBS: &str =
    "python3 -m celery -A worker control -t 30 -d celery@$(hostname) cancel_consumer celery";

/// How work reaches the pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Case {
    ClusterIp,
    /// It learns of a deletion only from its own checks.
    HaProxy,
    /// A model of a balancer that makes no checks, and sends for so many seconds after a deletion.
    Lagging(u64),
    /// A real proxy that pools its connections, makes no checks, and lags.
    Ingress(Program, Protocol),
    /// Nothing calls the app but its own exec probe, once a second.
    ExecProbe,
    /// A ClusterIP, and a proxy in a second container. The app has a hook that stops it.
    FrontAndOwnHook,
    /// Keep-alive clients of a ClusterIP. The app closes its connections when it is told to.
    KeepAlive,
    /// The same clients, but nothing tells the app.
    KeepAliveForGood,
    /// The app takes jobs of 1 to 10 s from a queue, 15 at a time, until it is told to stop.
    Worker,
    /// Celery takes such jobs from Redis, 4 at a time, until its own hook tells it to stop.
    Celery,
}

/// What holds back the app's SIGTERM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    /// `inject`, with a config that suits the case.
    Probeshim,
    /// The injector's label, and nothing else.
    Label,
    /// A preStop hook that sleeps, after telling the app to drain if the case depends on that.
    Sleep(u64),
}

impl Case {
    /// For how many seconds after a pod's deletion the test goes on sending to it.
    pub fn lag(self) -> u64 {
        match self {
            Self::Lagging(seconds) => seconds,
            Self::Ingress(..) => INGRESS_LAG,
            _ => 0,
        }
    }

    fn config(self) -> String {
        let notify = "notify: {http: 'http://localhost:8080/drain'}";
        let idle_when = ", ready: [], idleWhen: [{equals: '0'}]";
        let (drain, check) = match self {
            Self::Lagging(_) => ("timeout: 60s".into(), ""),
            Self::KeepAlive => (format!("{notify}, ports: [8080], timeout: 25s"), ""),
            Self::Worker => (notify.into(), idle_when),
            Self::Celery => ("notify: hook, timeout: 2m".into(), idle_when),
            _ => (String::new(), ""),
        };
        format!(
            "{{drain: {{{drain}}}, checks: {{app: {{http: 'http://localhost:8080/jobs'{check}}}}}}}"
        )
    }

    /// The script of the app's own preStop hook. It is empty if there is none.
    fn own_hook(self, guard: Guard, client: &str) -> String {
        let count = format!("wget -qO- http://{client}/add/hooks");
        let mut commands = Vec::new();
        if self == Self::Celery {
            commands.extend([STOP_CELERY_TAKING_JOBS.into(), count.clone()]);
        }
        if let Guard::Sleep(seconds) = guard {
            if matches!(self, Self::HaProxy | Self::KeepAlive | Self::Worker) {
                commands.push("wget -qO- http://127.0.0.1:8080/drain".into());
            }
            commands.push(format!("sleep {seconds}"));
        }
        if self == Self::FrontAndOwnHook {
            commands.extend([count, "kill 1".into()]);
        }
        commands.join("; ")
    }

    /// The pod's containers, made from the stand-in's. `client` is the address of the client's app.
    fn containers(self, mut app: Value, guard: Guard, client: &str) -> Vec<Value> {
        let probe = |port| json!({"httpGet": {"path": "/status", "port": port}, "periodSeconds": 2, "timeoutSeconds": 10});
        app["readinessProbe"] = probe(8080);
        app["resources"] = json!({"requests": {"cpu": "15m"}});
        let mut front = None;
        match self {
            Self::ExecProbe => {
                let command = ["wget", "-qO-", "http://127.0.0.1:8080/status"];
                app["readinessProbe"] =
                    json!({"exec": {"command": command}, "periodSeconds": 1, "timeoutSeconds": 10});
            }
            Self::Worker => app["env"] = json!([{"name": "QUEUE", "value": client}]),
            Self::Celery => {
                let start =
                    "python3 -m celery -A worker worker -c 4 --without-mingle --without-gossip";
                app["image"] = variable("SERVERS_IMAGE").into();
                app["command"] = start.split(' ').collect();
                app["resources"] = json!({"requests": {"cpu": "50m"}});
                // Celery then gives up its jobs on SIGTERM, as the stand-in does.
                let remap = json!({"name": "REMAP_SIGTERM", "value": "SIGQUIT"});
                app["env"] = json!([{"name": "QUEUE", "value": client}, remap]);
            }
            Self::FrontAndOwnHook => {
                let proxy = "global\nnbthread 1\nmaxconn 100\nlisten front\nbind :8000\nserver app 127.0.0.1:8080";
                let start = format!(
                    "echo '{proxy}' >/tmp/front; trap exit TERM; haproxy -q -db -f /tmp/front & wait"
                );
                let front = front.insert(app.clone());
                front["name"] = "front".into();
                front["command"] = json!(["sh", "-c", start]);
                front["ports"][0]["containerPort"] = 8000.into();
                front["readinessProbe"] = probe(8000);
                set_hook(front, &Self::ClusterIp.own_hook(guard, client));
            }
            _ => {}
        }
        set_hook(&mut app, &self.own_hook(guard, client));
        [app].into_iter().chain(front).collect()
    }

    pub fn manifests(self, namespace: &Namespace, guard: Guard, client: &str) -> Manifests {
        let app = namespace.app().edit("Deployment", |deployment| {
            let spec = &mut deployment["spec"];
            spec["replicas"] = REPLICAS.into();
            spec["strategy"] =
                json!({"rollingUpdate": {"maxSurge": REPLICAS, "maxUnavailable": 0}});
            // Time for a balancer to find a new pod before an old one goes.
            spec["minReadySeconds"] = 3.into();
            if guard == Guard::Label {
                spec["template"]["metadata"]["labels"]["probeshim/inject"] = "true".into();
            }
        });
        let app = app.edit_pod(|pod| {
            pod["containers"] = self.containers(pod["containers"][0].take(), guard, client).into();
            if let Guard::Sleep(seconds) = guard {
                pod["terminationGracePeriodSeconds"] = (seconds + 30).into();
            }
        });
        if guard == Guard::Probeshim { app.inject(&self.config()) } else { app }
    }
}

fn set_hook(container: &mut Value, script: &str) {
    if !script.is_empty() {
        container["lifecycle"] = json!({"preStop": {"exec": {"command": ["sh", "-c", script]}}});
    }
}
