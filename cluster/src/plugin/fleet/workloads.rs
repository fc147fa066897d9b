//! The cluster's controllers, and the pods that they would make.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;

use futures_util::future::join_all;
use kube::api::ListParams;
use probeshim::api::wiring::{
    self, CONFIG_FROM_ANNOTATION, DIGEST_ANNOTATION, NOT_WIRED_ANNOTATION, WARNINGS_ANNOTATION,
};
use serde_json::{Value, json};

use super::metadata::{annotation, controller};
use crate::plugin::cluster::{Cluster, Kind, items, name, text};
use crate::plugin::printable::printable;

/// Kubernetes' own kinds that hold a pod template.
const KINDS: [Kind; 7] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "CronJob"),
    ("batch/v1", "Job"),
    ("v1", "ReplicationController"),
];
/// What the injector writes on a pod that it has seen.
const INJECTORS_ANNOTATIONS: [&str; 4] =
    [CONFIG_FROM_ANNOTATION, DIGEST_ANNOTATION, NOT_WIRED_ANNOTATION, WARNINGS_ANNOTATION];
/// How many owners are followed up from a pod, since owner references may form a loop.
const LONGEST_CHAIN: usize = 4;

/// The controllers that may still make pods.
pub struct Controllers {
    by_uid: HashMap<String, Value>,
    /// The UID of each controller that is no longer in use, with that of its owner. Its last pods
    /// may still be terminating.
    owners_of_unused: HashMap<String, String>,
    /// The kinds that could not be read, each with the reason.
    pub unread: Vec<(&'static str, anyhow::Error)>,
}

impl Controllers {
    /// Reads those of one namespace, or with `None` of all.
    pub async fn read(cluster: &Cluster, namespace: Option<&str>) -> Self {
        let owners_of_unused = RefCell::new(HashMap::new());
        let keep = |object: &Value| {
            let is_kept = is_in_use(object);
            if let Some(owner) = controller(object).filter(|_| !is_kept) {
                owners_of_unused
                    .borrow_mut()
                    .insert(uid(object).into(), text(owner, "/uid").into());
            }
            is_kept
        };
        let list = |kind| cluster.list(kind, namespace, ListParams::default(), keep);
        let lists = join_all(KINDS.map(list)).await;
        let mut by_uid = HashMap::new();
        let mut unread = Vec::new();
        for ((_, kind), listed) in KINDS.into_iter().zip(lists) {
            match listed {
                Ok(objects) => by_uid.extend(objects.into_iter().map(|it| (uid(&it).into(), it))),
                Err(error) => unread.push((kind, error)),
            }
        }
        Self { by_uid, owners_of_unused: owners_of_unused.into_inner(), unread }
    }

    pub fn get(&self, uid: &str) -> Option<&Value> {
        self.by_uid.get(uid)
    }

    /// Whether every controller of this kind that is in use is here.
    pub fn has_all(&self, kind: &str) -> bool {
        KINDS.iter().any(|(_, known)| *known == kind)
            && self.unread.iter().all(|(unread, _)| *unread != kind)
    }

    /// Each controller that no other one here has made.
    pub fn workloads(&self) -> impl Iterator<Item = Workload<'_>> {
        self.by_uid
            .values()
            .filter(|it| self.owner_of(it).is_none())
            .map(|source| Workload { source })
    }

    /// The workload that a pod belongs to.
    pub fn workload_of<'a>(&'a self, pod: &'a Value) -> Workload<'a> {
        let chain = std::iter::successors(Some(pod), |object| self.owner_of(object));
        Workload { source: chain.take(LONGEST_CHAIN).last().unwrap_or(pod) }
    }

    fn owner_of(&self, object: &Value) -> Option<&Value> {
        let owner = text(controller(object)?, "/uid");
        self.get(owner).or_else(|| self.get(self.owners_of_unused.get(owner)?))
    }
}

/// False for a finished Job, and for a ReplicaSet that is kept only for a rollback.
fn is_in_use(object: &Value) -> bool {
    let is_an_end = |condition: &Value| {
        matches!(text(condition, "/type"), "Complete" | "Failed") && condition["status"] == "True"
    };
    match text(object, "/kind") {
        "Job" => !items(object, "/status/conditions").iter().any(is_an_end),
        "ReplicaSet" => object["spec"]["replicas"] != 0 || object["status"]["replicas"] != 0,
        _ => true,
    }
}

fn uid(object: &Value) -> &str {
    text(object, "/metadata/uid")
}

/// What makes a set of pods. It displays as `Deployment/web`.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    /// The outermost object that is known. A pod stands in for an owner whose template is not.
    pub source: &'a Value,
}

/// A pod as its controller would send it to the API server.
pub struct NewPod {
    pub pod: Value,
    /// The objects that wiring reads for this pod alone, such as its owners.
    pub context: Vec<Value>,
}

impl<'a> Workload<'a> {
    /// The owner that users know the workload by, such as the Rollout of a ReplicaSet.
    fn named_owner(self) -> Option<&'a Value> {
        let is_only_a_part = matches!(text(self.source, "/kind"), "Pod" | "ReplicaSet");
        controller(self.source).filter(|_| is_only_a_part)
    }

    pub fn kind(self) -> &'a str {
        text(self.named_owner().unwrap_or(self.source), "/kind")
    }

    pub fn name(self) -> &'a str {
        self.named_owner().map_or(name(self.source), |owner| text(owner, "/name"))
    }

    pub fn namespace(self) -> &'a str {
        text(self.source, "/metadata/namespace")
    }

    /// The same for all of the workload's pods.
    pub fn id(self) -> &'a str {
        self.named_owner().map_or(uid(self.source), |owner| text(owner, "/uid"))
    }

    /// The pod template, if it is known.
    pub fn template(self) -> Option<&'a Value> {
        let spec = &self.source["spec"];
        spec.get("template").or_else(|| spec.pointer("/jobTemplate/spec/template"))
    }

    /// Whether it is a pod with no known template, whose sidecar the injector did not add.
    pub fn is_wired_in_manifest(self) -> bool {
        self.template().is_none()
            && annotation(self.source, DIGEST_ANNOTATION).is_none()
            && wiring::inspect(self.source).is_some()
    }

    /// The pod that would be made next. With no template, it is the live pod without its wiring.
    pub fn new_pod(self) -> NewPod {
        let Some(template) = self.template() else {
            return NewPod { pod: self.copy_of_pod(), context: Vec::new() };
        };
        let mut owners = vec![self.source.clone()];
        // These two make pods through a controller of another kind.
        let between = match text(self.source, "/kind") {
            "Deployment" => Some("ReplicaSet"),
            "CronJob" => Some("Job"),
            _ => None,
        };
        if let Some(kind) = between {
            let metadata = json!({
                "name": name(self.source),
                "namespace": self.namespace(),
                "uid": uid(self.source),
                "ownerReferences": [reference_to(self.source)],
            });
            let version = &self.source["apiVersion"];
            owners.insert(0, json!({"apiVersion": version, "kind": kind, "metadata": metadata}));
        }
        let mut pod = self.pod_from(template, reference_to(&owners[0]));
        for claim in items(self.source, "/spec/volumeClaimTemplates") {
            add_claim(&mut pod, name(claim));
        }
        NewPod { pod, context: owners }
    }

    /// The live pod as it was sent, as far as that can be told.
    fn copy_of_pod(self) -> Value {
        let wiring = wiring::inspect(self.source);
        let original = wiring.as_ref().map_or(self.source, |wiring| &wiring.original);
        let mut pod = self.pod_from(original, controller(self.source).cloned().unwrap_or_default());
        if let Some(annotations) = pod["metadata"]["annotations"].as_object_mut() {
            annotations.retain(|key, _| !INJECTORS_ANNOTATIONS.contains(&key.as_str()));
        }
        if let Some(spec) = pod["spec"].as_object_mut() {
            // The API server refuses a new pod that has this.
            spec.remove("ephemeralContainers");
        }
        pod
    }

    fn pod_from(self, template: &Value, owner: Value) -> Value {
        let mut metadata = json!({"generateName": format!("{}-", name(self.source)), "namespace": self.namespace()});
        for key in ["labels", "annotations"] {
            if let Some(map) = template["metadata"].get(key).filter(|map| map.is_object()) {
                metadata[key] = map.clone();
            }
        }
        if !owner.is_null() {
            metadata["ownerReferences"] = json!([owner]);
        }
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
    }
}

impl fmt::Display for Workload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", printable(self.kind()), printable(self.name()))
    }
}

fn reference_to(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name(owner),
        "uid": uid(owner),
        "controller": true,
    })
}

/// Gives a pod the volume that a StatefulSet adds for one of its claim templates.
fn add_claim(pod: &mut Value, claim: &str) {
    let mut volumes = items(pod, "/spec/volumes").to_vec();
    volumes.retain(|volume| volume["name"] != claim);
    volumes.push(json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}}));
    pod["spec"]["volumes"] = volumes.into();
}

/// Whether a StatefulSet or a DaemonSet leaves some old pods running when its template changes.
pub fn keeps_old_pods(workload: &Value) -> bool {
    let strategy = &workload["spec"]["updateStrategy"];
    strategy["type"] == "OnDelete" || strategy["rollingUpdate"]["partition"].as_u64() > Some(0)
}

/// How many more pods a controller wants than it has made.
pub fn missing_pods(controller: &Value) -> u64 {
    let count = |pointer| controller.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let (wanted, made) = match text(controller, "/kind") {
        "DaemonSet" => {
            (count("/status/desiredNumberScheduled"), count("/status/currentNumberScheduled"))
        }
        "Job" => {
            let completions = controller["spec"]["completions"].as_u64().unwrap_or(u64::MAX);
            let left = completions.saturating_sub(count("/status/succeeded"));
            let is_suspended = controller["spec"]["suspend"] == true;
            (
                if is_suspended { 0 } else { count("/spec/parallelism").min(left) },
                count("/status/active"),
            )
        }
        _ => (count("/spec/replicas"), count("/status/replicas")),
    };
    wanted.saturating_sub(made)
}
