//! A copy of each namespace's labels and annotations, so that an admission calls no API.
//!
//! A mesh is usually turned on for a whole namespace. Its injector is called after this one, so the
//! pod does not show it yet.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ListParams, WatchEvent, WatchParams};
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::describe;

const PATIENCE: Duration = Duration::from_secs(10);
/// The API server ends a watch before this, so one that lasts longer is dead.
const LONGEST_WATCH: Duration = Duration::from_secs(300);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Namespaces(Mutex<HashMap<String, Value>>);

impl Namespaces {
    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.lock().get(name).cloned()
    }

    /// Returns after the first try to read them all, and then keeps the copy up to date.
    pub async fn follow(self: Arc<Self>, client: Client) {
        let api = Api::all(client);
        let mut listed = self.list(&api).await;
        tokio::spawn(async move {
            loop {
                match listed {
                    Ok(version) => _ = timeout(LONGEST_WATCH, self.watch(&api, &version)).await,
                    Err(error) => warn!(error = %describe(&error), "cannot read the namespaces"),
                }
                sleep(RETRY).await;
                listed = self.list(&api).await;
            }
        });
    }

    /// Returns the list's version.
    async fn list(&self, api: &Api<Namespace>) -> Result<String> {
        let list = timeout(PATIENCE, api.list(&ListParams::default())).await;
        let list = list.context("the API server did not answer")??;
        *self.0.lock() = list.items.iter().map(|it| (it.name_any(), copy(it))).collect();
        Ok(list.metadata.resource_version.unwrap_or_default())
    }

    async fn watch(&self, api: &Api<Namespace>, version: &str) -> Result<()> {
        let mut events = pin!(api.watch(&WatchParams::default(), version).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                    self.0.lock().insert(it.name_any(), copy(&it));
                }
                WatchEvent::Deleted(it) => _ = self.0.lock().remove(&it.name_any()),
                WatchEvent::Bookmark(_) => {}
                WatchEvent::Error(_) => break,
            }
        }
        Ok(())
    }
}

fn copy(namespace: &Namespace) -> Value {
    let (name, labels, annotations) =
        (namespace.name_any(), namespace.labels(), namespace.annotations());
    let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}
