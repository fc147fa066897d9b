//! Reads a workload and the live objects around it, which wiring would otherwise find in the same
//! manifests.

use anyhow::Result;
use futures_util::future::try_join_all;
use kube::api::ListParams;
use serde_json::Value;

use super::request::{Request, WORKLOADS};
use crate::api_code;
use crate::plugin::cluster::{Kind, NAMESPACE};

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
const OTHERS: [Kind; 5] = [
    ("v1", "ConfigMap"),
    ("v1", "LimitRange"),
    ("v1", "ServiceAccount"),
    (RBAC, "Role"),
    (RBAC, "RoleBinding"),
];
/// The kinds that an earlier run may have made outside the workload's namespace.
const MADE_ELSEWHERE: [Kind; 4] =
    [(RBAC, "ClusterRole"), (RBAC, "ClusterRoleBinding"), (RBAC, "Role"), (RBAC, "RoleBinding")];

/// Returns the workload, and after it all the other objects.
pub async fn read(request: &Request<'_>) -> Result<Vec<Value>> {
    let Request { cluster, kind, .. } = *request;
    let here = Some(&*cluster.namespace);
    let workload = cluster.get(kind, here, request.name).await?;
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
    let has_balancer = !request.options.balancers.is_empty();
    let all = ListParams::default;
    let routing = ROUTING.into_iter().chain(WORKLOADS.map(|(kind, _)| kind));
    let lists = routing.map(|kind| list(kind, here, all(), has_balancer));
    let lists = lists.chain(OTHERS.map(|kind| list(kind, here, all(), false)));
    let ours = || all().labels("app.kubernetes.io/component=probeshim");
    let lists = lists.chain(MADE_ELSEWHERE.map(|kind| list(kind, None, ours(), false)));
    let mut objects: Vec<_> = try_join_all(lists).await?.into_iter().flatten().collect();
    // The namespace's labels show whether a service mesh is on.
    objects.extend(cluster.get(NAMESPACE, None, &cluster.namespace).await.ok());
    objects.insert(0, workload);
    Ok(objects)
}
