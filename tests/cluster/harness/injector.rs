//! The injector, installed from its chart. It sees only one test's namespace.

use serde_json::{Value, json};

use super::{Namespace, Pod, variable, wait_until};
use crate::support::{Ran, finish, in_project};

pub struct Injector {
    pub home: Namespace,
    pub values: Value,
}

impl Injector {
    pub fn install(apps: &Namespace, label: &str, mut values: Value) -> Self {
        let image = |name| {
            let image = variable(name);
            let (repository, tag) = image.rsplit_once(':').unwrap();
            json!({"repository": repository, "tag": tag})
        };
        values["image"] = image("INJECTOR_IMAGE");
        values["sidecar"]["image"] = image("PROBESHIM_IMAGE");
        // On a busy node, one slow admission would otherwise leave a pod unwired.
        values["timeoutSeconds"] = 30.into();
        values["namespaces"] = json!([apps.name]);
        let injector = Self { home: apps.sibling(label), values };
        if injector.values["hostNetwork"] != true {
            let restricted = "pod-security.kubernetes.io/enforce=restricted";
            injector.home.kubectl(&["label", "namespace", &injector.home.name, restricted]);
        }
        injector.upgrade(&[]);
        injector
    }

    pub fn try_upgrade(&self, args: &[&str]) -> Ran {
        let mut helm =
            self.home.command("helm", &["upgrade", "--install", "--wait", "-f-", "shim"]);
        helm.arg(in_project("charts/probeshim-injector")).args(args);
        finish(&mut helm, self.values.to_string().as_bytes())
    }

    #[track_caller]
    pub fn upgrade(&self, args: &[&str]) {
        let ran = self.try_upgrade(args);
        assert_eq!(ran.code, 0, "{}", ran.output());
    }

    pub fn replicas(&self) -> Vec<Pod<'_>> {
        self.home.pods("app.kubernetes.io/name=probeshim-injector")
    }

    pub fn wait_for_replicas(&self, count: usize) {
        self.home.kubectl(&["rollout", "status", "deployment/shim-injector", "--timeout=180s"]);
        wait_until("the old replicas are gone", || self.replicas().len() == count);
    }

    pub fn webhook(&self) -> Option<Value> {
        self.configuration("mutating")
    }

    pub fn guard(&self) -> Option<Value> {
        self.configuration("validating")
    }

    fn configuration(&self, kind: &str) -> Option<Value> {
        let all = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
        self.home.get(&format!("{all}/00-shim-injector.{}", self.home.name))
    }

    pub fn uninstall(&self) {
        _ = self.home.command("helm", &["uninstall", "shim"]).output();
    }
}

impl Drop for Injector {
    fn drop(&mut self) {
        self.uninstall();
    }
}
