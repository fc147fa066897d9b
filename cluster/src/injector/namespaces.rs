//! A copy of each namespace's labels, annotations and LimitRanges, so that an admission calls no API.
//!
//! A mesh is usually turned on for a whole namespace. Its injector is called after this one, so the
//! pod does not show it yet. A LimitRange would refuse a pod whose sidecar is out of its bounds.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::{LimitRange, Namespace};
use kube::api::{Api, ApiResource, DynamicObject, ListParams, WatchEvent, WatchParams};
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::describe;

const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// When a watch is given up. The API server ends a watch before this, so one that lasts longer is
/// dead.
const LONGEST_WATCH: Duration = Duration::from_secs(300);
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// The copies of every Namespace and LimitRange.
#[derive(Default)]
pub struct Namespaces(Mutex<BTreeMap<Key, Value>>);

/// Identifies a copied object. Keys sort by namespace first, so a namespace's objects lie together.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// For a Namespace, its own name.
    namespace: String,
    kind: String,
    name: String,
}

impl Namespaces {
    /// The Namespace of this name, and the objects in it.
    pub fn get(&self, name: &str) -> Vec<Value> {
        let all = self.0.lock();
        let first = Key { namespace: name.into(), ..Key::default() };
        let own = all.range(first..).take_while(|(key, _)| key.namespace == name);
        own.map(|(_, object)| object.clone()).collect()
    }

    /// Returns after the first try to read them all, and then keeps the copy up to date.
    pub async fn follow(self: Arc<Self>, client: Client) {
        let kinds = [ApiResource::erase::<Namespace>(&()), ApiResource::erase::<LimitRange>(&())];
        let [namespaces, ranges] = kinds.map(|kind| {
            let api = Api::all_with(client.clone(), &kind);
            Watcher { copies: self.clone(), api, kind: kind.kind }.start()
        });
        tokio::join!(namespaces, ranges);
    }
}

/// Copies the objects of one kind.
struct Watcher {
    copies: Arc<Namespaces>,
    api: Api<DynamicObject>,
    kind: String,
}

impl Watcher {
    /// Lists the objects once, and then watches and lists them in turn, in the background.
    async fn start(self) {
        let mut listed = self.list().await;
        tokio::spawn(async move {
            loop {
                match listed {
                    Ok(version) => _ = timeout(LONGEST_WATCH, self.watch(&version)).await,
                    Err(error) => {
                        warn!(error = %describe(&error), "cannot read the {}s", self.kind)
                    }
                }
                sleep(RETRY_DELAY).await;
                listed = self.list().await;
            }
        });
    }

    /// Replaces the copies of this kind with a fresh list. Returns the list's `resourceVersion`.
    async fn list(&self) -> Result<String> {
        let list = timeout(LIST_TIMEOUT, self.api.list(&ListParams::default())).await;
        let list = list.context("the API server did not answer")??;
        let mut copies = self.copies.0.lock();
        copies.retain(|key, _| key.kind != self.kind);
        copies.extend(list.items.iter().map(|it| (self.key(it), self.copy(it))));
        Ok(list.metadata.resource_version.unwrap_or_default())
    }

    /// Applies each change after `version` to the copies, until the watch ends.
    async fn watch(&self, version: &str) -> Result<()> {
        let mut events = pin!(self.api.watch(&WatchParams::default(), version).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                    self.copies.0.lock().insert(self.key(&it), self.copy(&it));
                }
                WatchEvent::Deleted(it) => _ = self.copies.0.lock().remove(&self.key(&it)),
                WatchEvent::Bookmark(_) => {}
                WatchEvent::Error(_) => break,
            }
        }
        Ok(())
    }

    fn key(&self, object: &DynamicObject) -> Key {
        let name = object.name_any();
        let namespace = object.namespace().unwrap_or_else(|| name.clone());
        Key { namespace, kind: self.kind.clone(), name }
    }

    /// The parts of an object that wiring reads.
    fn copy(&self, object: &DynamicObject) -> Value {
        let metadata = json!({
            "name": object.name_any(),
            "labels": object.labels(),
            "annotations": object.annotations(),
        });
        json!({"apiVersion": "v1", "kind": self.kind, "metadata": metadata, "spec": object.data["spec"]})
    }
}
