//! A pod, as its owner sees it: through the API, `exec` and `logs`.

use serde_json::Value;

use super::{Namespace, wait_for, wait_until};
use crate::support::{Reply, response};

const APP_PORT: u16 = 8080;
const PROBE_PORT: u16 = 18503;

pub struct Pod<'a> {
    pub(super) namespace: &'a Namespace,
    pub name: String,
}

impl Pod<'_> {
    fn path(&self, port: &str) -> String {
        format!("/api/v1/namespaces/{}/pods/{}{port}", self.namespace.name, self.name)
    }

    /// Null once the pod is gone.
    pub fn object(&self) -> Value {
        self.namespace.get(&self.path("")).unwrap_or_default()
    }

    /// Waits until the pod has this text field.
    #[track_caller]
    pub fn field(&self, pointer: &str) -> String {
        wait_for(pointer, || Some(self.object().pointer(pointer)?.as_str()?.into()))
    }

    pub fn is_gone(&self) -> bool {
        self.object().is_null()
    }

    pub fn has_condition(&self, kind: &str) -> bool {
        let object = self.object();
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == kind && condition["status"] == "True")
    }

    pub fn is_ready(&self) -> bool {
        self.has_condition("Ready")
    }

    #[track_caller]
    pub fn wait_until_ready(&self, ready: bool) {
        wait_until(&format!("{} has Ready={ready}", self.name), || self.is_ready() == ready);
    }

    /// A container's entry in the pod's status.
    pub fn container(&self, name: &str) -> Value {
        let status = self.object()["status"].take();
        let lists =
            ["containerStatuses", "initContainerStatuses"].map(|key| status[key].as_array());
        let mut containers = lists.into_iter().flatten().flatten();
        containers.find(|container| container["name"] == name).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn restarts(&self, container: &str) -> u64 {
        self.container(container)["restartCount"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn assert_no_restarts(&self) {
        assert_eq!((self.restarts("app"), self.restarts("probeshim")), (0, 0));
    }

    pub fn delete(&self) {
        self.namespace.kubectl(&["delete", "pod", &self.name, "--wait=false"]);
    }

    #[track_caller]
    pub fn annotate(&self, change: &str) {
        self.namespace.kubectl(&["annotate", "pod", &self.name, change]);
    }

    /// Runs a script in the app's container.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.namespace.kubectl(&["exec", &self.name, "--", "sh", "-c", script])
    }

    /// Runs a verb in the sidecar's container.
    #[track_caller]
    pub fn probeshim(&self, verb: &[&str]) -> String {
        let exec = ["exec", &self.name, "-c", "probeshim", "--", "/probeshim"];
        self.namespace.kubectl(&[&exec, verb].concat())
    }

    /// Ends the app, and returns once the kubelet has started it again.
    #[track_caller]
    pub fn restart_app(&self) {
        let before = self.restarts("app");
        // The shell dies with the container, so its exit status says nothing.
        self.namespace.try_kubectl(&["exec", &self.name, "--", "kill", "1"], "");
        wait_until("the app has restarted", || {
            let app = self.container("app");
            app["restartCount"] == before + 1 && app["started"] == true
        });
    }

    /// Through the API server, which answers for the pod with an error if nothing listens.
    pub fn call(&self, method: &str, port: u16, path: &str, body: &[u8]) -> Reply {
        let path = format!("{}/proxy{path}", self.path(&format!(":{port}")));
        self.namespace.proxy.call(method, &path, body).unwrap()
    }

    /// Waits until the stand-in takes the request, and returns its answer.
    #[track_caller]
    pub fn ask_app(&self, method: &str, path: &str, body: &[u8]) -> String {
        wait_for(&format!("the app answers {method} {path}"), || {
            let reply = self.call(method, APP_PORT, path, body);
            (reply.status == 200).then_some(reply.body)
        })
    }

    /// Has the stand-in's `/status` give this whole HTTP response.
    #[track_caller]
    pub fn send(&self, response: &[u8]) {
        self.ask_app("PUT", "/status", response);
    }

    #[track_caller]
    pub fn say(&self, state: &str) {
        self.send(&response(200, &[], format!(r#"{{"state":"{state}"}}"#)));
    }

    /// The sidecar's word on a path of the probe port: `ok`, `failing` or `draining`.
    pub fn probe(&self, path: &str) -> String {
        self.call("GET", PROBE_PORT, path, b"").body
    }

    #[track_caller]
    pub fn wait_until_healthz(&self, word: &str) {
        wait_until(&format!("/healthz says {word}"), || self.probe("/healthz") == word);
    }

    /// One series of the sidecar's `/metrics`, without `probeshim_`. 0 if it cannot be read.
    pub fn metric(&self, series: &str) -> u64 {
        let (page, prefix) = (self.probe("/metrics"), format!("probeshim_{series} "));
        page.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or(0)
    }
}
