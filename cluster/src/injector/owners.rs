//! Looks up the workload that owns a pod, since only that shows whether the pod is replaced late.
//!
//! A pod waits only briefly for the answer. Without one it gets the previous answer for its owner,
//! or none, and wiring then assumes the default strategy of the owner's kind.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;
use kube::api::GetParams;
use kube::core::Request;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};
use tracing::warn;

use crate::describe;

/// How long a pod waits for a look-up. The rest of its time is for planning.
const LONGEST_WAIT: Duration = Duration::from_millis(700);
/// How long a look-up may go on, for the sake of the owner's later pods.
const LONGEST_LOOK_UP: Duration = Duration::from_secs(5);
/// How long an answer is used. The pods of one rollout step come within moments of each other.
const FRESH_FOR: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 2048;
/// An answer may be megabytes long, so only this many are read at once.
const MAX_AT_ONCE: usize = 8;
/// A pod's ReplicaSet, and that one's Deployment.
const MAX_DEPTH: usize = 2;
/// The longest name of a Kubernetes object.
const MAX_NAME: usize = 253;

/// The kinds whose strategy, or whose own owner, matters: each `apiVersion`, kind and resource.
const KINDS: [(&str, &str, &str); 5] = [
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "DaemonSet", "daemonsets"),
    ("v1", "ReplicationController", "replicationcontrollers"),
    ("apps.openshift.io/v1", "DeploymentConfig", "deploymentconfigs"),
];

/// An entry of `ownerReferences`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
    controller: Option<bool>,
}

impl Owner {
    /// The owner that is marked as the controller.
    pub fn controller_among(owners: Vec<Self>) -> Option<Self> {
        owners.into_iter().find(|owner| owner.controller == Some(true))
    }

    /// The API path of the objects of its kind. `None` if it is not to be looked up.
    fn collection(&self, namespace: &str) -> Option<String> {
        let is_its_kind = |(version, kind, _): &&(&str, &str, &str)| {
            *version == self.api_version && *kind == self.kind
        };
        let (version, _, resource) = KINDS.iter().find(is_its_kind)?;
        let root = if version.contains('/') { "apis" } else { "api" };
        // Whoever makes a pod chooses these, and they must not lead to another path.
        let is_valid = is_name(namespace) && is_name(&self.name) && is_name(&self.uid);
        is_valid.then(|| format!("/{root}/{version}/namespaces/{namespace}/{resource}"))
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '.'))
}

/// The parts of a workload that are read. Its pod template is skipped unparsed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Workload {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(skip_serializing_if = "Option::is_none")]
    strategy: Option<Strategy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    update_strategy: Option<Strategy>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Strategy {
    r#type: Option<String>,
    rolling_update: Option<Value>,
}

/// The latest look-up of one owner.
struct LookUp {
    began: Instant,
    /// Holds the previous answer until the new one comes. It closes when the look-up ends.
    objects: watch::Receiver<Vec<Value>>,
}

/// The owners of recent pods.
pub struct Owners {
    client: Client,
    /// By the owner's namespace, name and UID.
    recent: Mutex<HashMap<[String; 3], LookUp>>,
    turns: Semaphore,
}

impl Owners {
    pub fn new(client: Client) -> Arc<Self> {
        Arc::new(Self { client, recent: Mutex::default(), turns: Semaphore::new(MAX_AT_ONCE) })
    }

    /// Returns a pod's owner and that one's owner, with the fields that wiring reads.
    pub async fn of(self: &Arc<Self>, namespace: &str, owner: &Owner) -> Vec<Value> {
        if owner.collection(namespace).is_none() {
            return Vec::new();
        }
        let mut objects = self.join_or_start(namespace, owner);
        _ = timeout(LONGEST_WAIT, objects.changed()).await;
        objects.borrow().clone()
    }

    /// Returns the answer of a fresh look-up, which is started if there is none.
    fn join_or_start(
        self: &Arc<Self>,
        namespace: &str,
        owner: &Owner,
    ) -> watch::Receiver<Vec<Value>> {
        let key = [namespace.into(), owner.name.clone(), owner.uid.clone()];
        let is_fresh = |look_up: &LookUp| look_up.began.elapsed() < FRESH_FOR;
        let mut recent = self.recent.lock();
        let last = recent.get(&key);
        if let Some(last) = last.filter(|last| is_fresh(last)) {
            return last.objects.clone();
        }
        let previous = last.map(|last| last.objects.borrow().clone());
        let (answer, objects) = watch::channel(previous.unwrap_or_default());
        if recent.len() >= MAX_REMEMBERED {
            recent.clear();
        }
        recent.insert(key, LookUp { began: Instant::now(), objects: objects.clone() });
        tokio::spawn(self.clone().look_up(namespace.into(), owner.clone(), answer));
        objects
    }

    async fn look_up(
        self: Arc<Self>,
        namespace: String,
        owner: Owner,
        answer: watch::Sender<Vec<Value>>,
    ) {
        let read = timeout(LONGEST_LOOK_UP, self.read_chain(&namespace, &owner)).await;
        match read.context("the API server did not answer").flatten() {
            Ok(objects) => _ = answer.send_replace(objects),
            Err(error) => warn!(
                owner = %format!("{namespace}/{}/{}", owner.kind, owner.name),
                error = %describe(&error),
                "cannot learn how a workload replaces its pods, so the last known or default strategy is assumed"
            ),
        }
    }

    /// Reads `first`, and then its controller.
    async fn read_chain(&self, namespace: &str, first: &Owner) -> Result<Vec<Value>> {
        let _turn = self.turns.acquire().await?;
        let mut objects = Vec::new();
        let mut next = Some(first.clone());
        while objects.len() < MAX_DEPTH
            && let Some(owner) = next
            && let Some(collection) = owner.collection(namespace)
        {
            let request = Request::new(collection).get(&owner.name, &GetParams::default())?;
            let Workload { metadata, spec } = self.client.request(request).await?;
            // Only a workload that has no strategy of its own is rolled out by its owner.
            let has_strategy = spec.strategy.is_some() || spec.update_strategy.is_some();
            next = Owner::controller_among(metadata.owner_references).filter(|_| !has_strategy);
            objects.push(json!({
                "apiVersion": owner.api_version,
                "kind": owner.kind,
                "metadata": {"name": owner.name, "ownerReferences": Vec::from_iter(&next)},
                "spec": spec,
            }));
        }
        Ok(objects)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    use axum::Router;
    use axum::extract::Path;
    use axum::routing::get;

    use super::*;

    /// An API server in which each ReplicaSet belongs to a Deployment with the strategy Recreate.
    #[derive(Default)]
    struct Api {
        calls: AtomicUsize,
        hangs: AtomicBool,
    }

    fn owners_in(api: &Arc<Api>) -> Arc<Owners> {
        let api = api.clone();
        let answer = async move |Path((resource, _)): Path<(String, String)>| {
            api.calls.fetch_add(1, SeqCst);
            if api.hangs.load(SeqCst) {
                std::future::pending::<Infallible>().await;
            }
            match resource.as_str() {
                "replicasets" => {
                    json!({"metadata": {"ownerReferences": [owner("Deployment", "web")]}})
                }
                _ => json!({"spec": {"strategy": {"type": "Recreate"}}}),
            }
            .to_string()
        };
        let routes =
            Router::new().route("/apis/apps/v1/namespaces/shop/{resource}/{name}", get(answer));
        Owners::new(Client::new(routes, "default"))
    }

    fn owner(kind: &str, name: &str) -> Owner {
        let (api_version, uid) = ("apps/v1".into(), "1".into());
        Owner { api_version, kind: kind.into(), name: name.into(), uid, controller: Some(true) }
    }

    #[tokio::test(start_paused = true)]
    async fn pods_share_one_look_up_and_keep_its_answer_when_the_api_server_hangs() {
        let api = Arc::new(Api::default());
        let (owners, set) = (owners_in(&api), owner("ReplicaSet", "web-1"));
        let (first, second) = tokio::join!(owners.of("shop", &set), owners.of("shop", &set));
        assert_eq!(first[1]["spec"]["strategy"]["type"], "Recreate");
        assert_eq!([&second, &owners.of("shop", &set).await], [&first; 2]);
        assert_eq!(api.calls.load(SeqCst), 2);

        api.hangs.store(true, SeqCst);
        tokio::time::sleep(FRESH_FOR).await;
        for (owner, wanted) in [(set, first), (owner("ReplicaSet", "web-2"), Vec::new())] {
            let began = Instant::now();
            assert_eq!(owners.of("shop", &owner).await, wanted);
            assert_eq!(began.elapsed(), LONGEST_WAIT);
        }
    }

    #[tokio::test]
    async fn other_kinds_and_names_that_are_no_names_are_not_looked_up() {
        let api = Arc::new(Api::default());
        for owner in
            [owner("StatefulSet", "db"), owner("ReplicaSet", "a?b"), owner("ReplicaSet", "")]
        {
            assert!(owners_in(&api).of("shop", &owner).await.is_empty());
        }
        assert_eq!(api.calls.load(SeqCst), 0);
    }
}
