//! One test's part of the cluster.

use std::fmt::Display;
use std::process::Command;
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::proxy::Proxy;
use super::{Manifests, Pod, variable, wait_for};
use crate::support::{Ran, finish, output_of, project_file};

static CLUSTER: RwLock<()> = RwLock::new(());

enum Turn {
    Borrowed,
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

/// When dropped, it removes all that the test made. It shows the pods if the test is failing.
pub struct Namespace {
    pub name: String,
    pub proxy: Proxy,
    undo: Mutex<Vec<Vec<String>>>,
    _turn: Turn,
}

impl Namespace {
    pub fn new(label: &str) -> Self {
        let _guard = CLUSTER.read().unwrap_or_else(PoisonError::into_inner);
        Self::create(label, Turn::Shared { _guard })
    }

    /// Waits until no other test runs. For tests that change a node, or time the kubelet.
    pub fn alone(label: &str) -> Self {
        let _guard = CLUSTER.write().unwrap_or_else(PoisonError::into_inner);
        Self::create(label, Turn::Alone { _guard })
    }

    fn create(label: &str, turn: Turn) -> Self {
        // An earlier run's namespace may still be terminating.
        let run = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() % 100_000;
        let name = format!("shim-{label}-{run}");
        let namespace = Self { name, proxy: Proxy::start(), undo: Mutex::default(), _turn: turn };
        let name = &namespace.name;
        namespace.kubectl(&["create", "namespace", name]);
        namespace.afterwards(&["delete", "namespace", name, "--wait=false"]);
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        wait_for("the default service account", || namespace.get(&account));
        namespace
    }

    /// Has kubectl run with these arguments at the end, even if the test fails.
    pub fn afterwards(&self, args: &[&str]) {
        self.undo.lock().unwrap().push(args.iter().map(|arg| arg.to_string()).collect());
    }

    /// `kubectl` or `helm`, aimed at this namespace.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(["--namespace", &self.name]).args(args);
        command
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        output_of(&mut self.command("kubectl", args), "")
    }

    pub fn try_kubectl(&self, args: &[&str], stdin: &str) -> Ran {
        finish(&mut self.command("kubectl", args), stdin.as_bytes())
    }

    /// `kubectl probeshim`, which takes no flag before its name.
    pub fn plugin(&self, args: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command.args(["probeshim", "--namespace", &self.name]).args(args);
        command
    }

    /// The rows of `kubectl probeshim status`.
    #[track_caller]
    pub fn status(&self, args: &[&str]) -> Vec<Value> {
        let json = output_of(self.plugin(&["status", "-o=json"]).args(args), "");
        serde_json::from_value(json.parse::<Value>().unwrap()["items"].take()).unwrap()
    }

    /// Another namespace for the same test.
    pub fn sibling(&self, label: &str) -> Self {
        Self::create(label, Turn::Borrowed)
    }

    pub fn kubectl_meanwhile(&self, args: &[&str]) -> JoinHandle<Ran> {
        let mut command = self.command("kubectl", args);
        thread::spawn(move || finish(&mut command, b""))
    }

    /// A file of the project. `my-app` becomes this namespace's name, which keeps cluster-wide
    /// names apart, and its image becomes the stand-in.
    pub fn file(&self, path: &str) -> String {
        project_file(path)
            .replace("my-app:1.0", &variable("STAND_IN_IMAGE"))
            .replace("my-app", &self.name)
            .replace("namespace: default", &format!("namespace: {}", self.name))
    }

    pub fn manifests(&self, path: &str) -> Manifests {
        Manifests(self.file(path))
    }

    /// A Deployment of the stand-in, not wired yet.
    pub fn app(&self) -> Manifests {
        self.manifests("config/manifests/app.yaml")
    }

    /// One of the examples in `config/`, wired as its comment says.
    #[track_caller]
    pub fn example(&self, name: &str) -> Manifests {
        let config = self.file(&format!("config/{name}.yaml"));
        self.manifests(&format!("config/manifests/{name}.yaml")).inject(&config)
    }

    #[track_caller]
    pub fn apply(&self, manifests: impl Display) {
        let applied = self.try_kubectl(&["apply", "-o=name", "-f-"], &manifests.to_string());
        let is_cluster_wide = |name: &&str| {
            name.starts_with("clusterrole") || name.starts_with("customresourcedefinition")
        };
        for name in applied.stdout.lines().filter(is_cluster_wide) {
            self.afterwards(&["delete", "--ignore-not-found", name]);
        }
        assert_eq!(applied.code, 0, "{}\n{manifests}", applied.stderr);
    }

    /// Applies a Deployment of one replica, and returns its pod once that is Ready.
    #[track_caller]
    pub fn deploy(&self, manifests: Manifests) -> Pod<'_> {
        self.apply(manifests);
        let pod = self.app_pod();
        pod.wait_until_ready(true);
        pod
    }

    /// Starts the stand-in with no sidecar, to call other pods from.
    pub fn client(&self) -> Pod<'_> {
        self.client_from("STAND_IN_IMAGE")
    }

    /// The same, from the image that this variable names.
    pub fn client_from(&self, image: &str) -> Pod<'_> {
        // With no request, a busy node would starve it, and its load would have gaps.
        let resources = json!({"requests": {"cpu": "50m"}});
        let container = json!({"name": "app", "image": variable(image), "resources": resources});
        self.apply(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "client"},
            "spec": {"containers": [container]},
        }));
        let client = self.pod("client");
        client.wait_until_ready(true);
        client
    }

    /// `None` if the API has no such object.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        let reply = self.proxy.call("GET", path, b"").unwrap();
        assert!(matches!(reply.status, 200 | 404), "{path}: {reply:?}");
        (reply.status == 200).then(|| reply.body.parse().unwrap())
    }

    pub fn pod(&self, name: &str) -> Pod<'_> {
        Pod { namespace: self, name: name.into() }
    }

    pub fn pod_objects(&self, selector: &str) -> Vec<Value> {
        let path = format!("/api/v1/namespaces/{}/pods?labelSelector={selector}", self.name);
        serde_json::from_value(self.get(&path).unwrap()["items"].take()).unwrap()
    }

    pub fn pods(&self, selector: &str) -> Vec<Pod<'_>> {
        let objects = self.pod_objects(selector);
        objects.iter().map(|pod| self.pod(pod["metadata"]["name"].as_str().unwrap())).collect()
    }

    /// The pod with an `app` label, once it exists.
    #[track_caller]
    pub fn app_pod(&self) -> Pod<'_> {
        wait_for("the app's pod", || self.pods("app").pop())
    }

    fn show_pods(&self) {
        eprintln!("{}", self.try_kubectl(&["get", "pods,events"], "").output());
        for pod in self.try_kubectl(&["get", "pods", "-o=name"], "").stdout.lines() {
            let logs = ["logs", pod, "--all-containers", "--prefix", "--timestamps", "--tail=40"];
            eprintln!("{}", self.try_kubectl(&logs, "").output());
        }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if thread::panicking() {
            self.show_pods();
        }
        for args in self.undo.lock().unwrap().iter().rev() {
            _ = self.command("kubectl", &[]).args(args).output();
        }
    }
}
