//! Reads a workload and the live objects around it, which wiring would otherwise find in the same
//! manifests.

use anyhow::Result;
use futures_util::future::try_join_all;
use kube::api::ListParams;
use probeshim::api::wiring::Documents;
use probeshim::api::yaml::{self, Node};
use serde_json::Value;

use super::steps::Step;
use super::target::{Target, WORKLOADS};
use crate::plugin::cluster::{Kind, NAMESPACE};
use crate::{api_code, usage};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// The kinds that decide how traffic reaches pods. With a balancer, a plan that lacks one of these
/// could be wrong, so the user must be allowed to read them.
const ROUTING: [Kind; 9] = [
    ("v1", "Service"),
    ("networking.k8s.io/v1", "Ingress"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("gateway.networking.k8s.io/v1", "HTTPRoute"),
    ("gateway.networking.k8s.io/v1", "GRPCRoute"),
    ("cloud.google.com/v1", "BackendConfig"),
    ("networking.gke.io/v1", "HealthCheckPolicy"),
    ("networking.gke.io/v1", "GCPBackendPolicy"),
    ("argoproj.io/v1alpha1", "Rollout"),
];
/// The other kinds that wiring reads. It does without those that the user may not read.
const OTHERS: [Kind; 7] = [
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("v1", "ResourceQuota"),
    ("v1", "ConfigMap"),
    ("v1", "LimitRange"),
    ("v1", "ServiceAccount"),
    (RBAC, "Role"),
    (RBAC, "RoleBinding"),
];
/// The kinds that an earlier run may have made outside the workload's namespace.
const MADE_ELSEWHERE: [Kind; 4] =
    [(RBAC, "ClusterRole"), (RBAC, "ClusterRoleBinding"), (RBAC, "Role"), (RBAC, "RoleBinding")];

/// A live workload, and the objects around it.
pub struct Surroundings {
    objects: Vec<Value>,
    /// The same objects in the same order, as a YAML stream.
    stream: String,
}

impl Surroundings {
    /// The workload's index among the objects.
    pub const WORKLOAD: usize = 0;

    pub async fn read(target: Target<'_>, workload: Value, has_balancer: bool) -> Result<Self> {
        let mut objects = others(target, &workload, has_balancer).await?;
        objects.insert(Self::WORKLOAD, workload);
        let as_document = |object| format!("---\n{}", yaml::write(&Node::from(object)));
        let stream = objects.iter().map(as_document).collect();
        Ok(Self { objects, stream })
    }

    /// The objects, as wiring reads them.
    pub fn documents(&self) -> Result<Documents<'_>> {
        let mut documents = Documents::default();
        // With no file name, a refusal points at no line.
        documents.read("", &self.stream).map_err(usage)?;
        Ok(documents)
    }

    pub fn workload(&self) -> &Value {
        &self.objects[Self::WORKLOAD]
    }

    /// The write that turns the object at `index` into `new`, or with no index creates `new`.
    pub fn step(&self, index: Option<usize>, new: &Node) -> Step {
        Step::new(index.map_or(Value::Null, |index| self.objects[index].clone()), new.to_json())
    }
}

/// Reads the objects around a workload.
async fn others(target: Target<'_>, workload: &Value, has_balancer: bool) -> Result<Vec<Value>> {
    let cluster = target.cluster;
    let here = Some(&*cluster.namespace);
    let list = async |kind, namespace: Option<&str>, params, is_needed: bool| {
        // This leaves out the workload, and what the lists of its own namespace hold already.
        let is_new = |object: &Value| {
            let metadata = &object["metadata"];
            metadata["uid"] != workload["metadata"]["uid"]
                && (namespace.is_some() || metadata["namespace"].as_str() != here)
        };
        match cluster.list(kind, namespace, params, is_new).await {
            // The cluster does not have this kind.
            Err(error) if api_code(&error) == Some(404) => Ok(Vec::new()),
            Err(error) if api_code(&error) == Some(403) && !is_needed => Ok(Vec::new()),
            found => found,
        }
    };
    let all = ListParams::default;
    let routing = ROUTING.into_iter().chain(WORKLOADS.map(|(kind, _)| kind));
    let lists = routing.map(|kind| list(kind, here, all(), has_balancer));
    let lists = lists.chain(OTHERS.map(|kind| list(kind, here, all(), false)));
    let ours = || all().labels("app.kubernetes.io/component=probeshim");
    let lists = lists.chain(MADE_ELSEWHERE.map(|kind| list(kind, None, ours(), false)));
    let mut objects: Vec<_> = try_join_all(lists).await?.into_iter().flatten().collect();
    // The namespace's labels show whether a service mesh is on.
    objects.extend(cluster.get(NAMESPACE, None, &cluster.namespace).await.ok());
    Ok(objects)
}
