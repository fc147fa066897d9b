//! The command that replaces a pod with a new one, for each kind of workload. Pure.

use serde_json::Value;

use crate::plugin::cluster::text;
use crate::plugin::fleet::metadata::controller;
use crate::plugin::fleet::workloads::{Workload, keeps_old_pods};
use crate::plugin::pod::Pod;
use crate::plugin::printable::shell_word;

/// How a pod is replaced. Each name in it is quoted for a shell.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restart {
    /// Its workload, given as `deployment/web`, rolls out new pods.
    Rollout(String),
    /// The Argo Rollout of this name does.
    ArgoRollout(String),
    /// Its controller makes a new pod once this one is deleted.
    Delete(String),
    /// It has no controller, so it is made again from a copy.
    Recreate(String),
    /// It belongs to this Job or CronJob, whose work a restart would throw away.
    NextRun(String),
}

impl Restart {
    pub fn of(workload: Workload, pod: &Pod) -> Self {
        // A StatefulSet's rollout would wait for ever for a pod that cannot start.
        let blocks_rollout = workload.kind() == "StatefulSet" && pod.sidecar_lacks_image();
        let pod = shell_word(&pod.metadata.name);
        let whole =
            || shell_word(&format!("{}/{}", workload.kind().to_lowercase(), workload.name()));
        let owner = controller(workload.source);
        let is_of_argo =
            owner.is_some_and(|it| text(it, "/apiVersion").starts_with("argoproj.io/"));
        match workload.kind() {
            "Job" | "CronJob" => Self::NextRun(whole()),
            "Rollout" if is_of_argo => Self::ArgoRollout(shell_word(workload.name())),
            "Pod" if owner.is_none() => Self::Recreate(pod),
            // An operator would undo the edit by which `rollout restart` works.
            "Deployment" | "StatefulSet" | "DaemonSet"
                if owner.is_none() && rolls_every_pod(workload.source) && !blocks_rollout =>
            {
                Self::Rollout(whole())
            }
            _ => Self::Delete(pod),
        }
    }

    /// `flags` choose the cluster and the namespace.
    pub fn command(&self, flags: &str) -> String {
        match self {
            Self::Rollout(workload) => format!("kubectl rollout restart {workload} {flags}"),
            Self::ArgoRollout(name) => format!("kubectl argo rollouts restart {name} {flags}"),
            Self::Delete(pod) => format!("kubectl delete pod {pod} {flags}"),
            Self::Recreate(pod) => format!(
                "kubectl get pod {pod} {flags} -o yaml | probeshim uninject | kubectl replace {flags} --force -f -"
            ),
            Self::NextRun(job) => format!("# {job} needs no restart: its next run is up to date"),
        }
    }
}

/// Whether a change of the workload's template replaces all of its pods.
fn rolls_every_pod(workload: &Value) -> bool {
    workload["spec"]["paused"] != true && !keeps_old_pods(workload)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_workload_has_its_command() {
        let owned_by = |version: &str, kind: &str| json!([{"apiVersion": version, "kind": kind, "name": "top", "controller": true}]);
        let partition = json!({"updateStrategy": {"rollingUpdate": {"partition": 1}}});
        let (none, delete) = (Value::Null, "kubectl delete pod web-0 -n a");
        for (kind, spec, owners, expected) in [
            ("Deployment", &none, &none, "kubectl rollout restart deployment/web -n a"),
            ("StatefulSet", &none, &none, "kubectl rollout restart statefulset/web -n a"),
            ("DaemonSet", &none, &none, "kubectl rollout restart daemonset/web -n a"),
            ("Deployment", &json!({"paused": true}), &none, delete),
            ("DaemonSet", &json!({"updateStrategy": {"type": "OnDelete"}}), &none, delete),
            ("StatefulSet", &partition, &none, delete),
            ("StatefulSet", &none, &owned_by("db.example/v1", "Database"), delete),
            ("ReplicaSet", &none, &none, delete),
            ("Pod", &none, &owned_by("db.example/v1", "Database"), delete),
            (
                "ReplicaSet",
                &none,
                &owned_by("argoproj.io/v1", "Rollout"),
                "kubectl argo rollouts restart top",
            ),
            ("Pod", &none, &none, "kubectl get pod web-0 -n a -o yaml | probeshim uninject |"),
            ("CronJob", &none, &none, "# cronjob/web needs no restart"),
        ] {
            let metadata = json!({"name": "web", "ownerReferences": owners});
            let source = &json!({"kind": kind, "metadata": metadata, "spec": spec});
            let pod = serde_json::from_value(json!({"metadata": {"name": "web-0"}})).unwrap();
            let command = Restart::of(Workload { source }, &pod).command("-n a");
            assert!(command.starts_with(expected), "{source}: {command}");
        }
    }
}
