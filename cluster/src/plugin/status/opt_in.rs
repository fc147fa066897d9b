//! Which pods asked to be wired: by their label, their namespace's, or a rule of the injector.

use std::collections::{BTreeMap, HashMap};

use kube::api::ListParams;
use probeshim::api::terminal::output;
use probeshim::api::wiring::INJECT_LABEL;
use serde_json::Value;

use crate::plugin::cluster::{Cluster, NAMESPACE, items, labels, name, selects};
use crate::plugin::pod::Pod;
use crate::{api_code, describe};

/// The cluster's settings that opt pods in, apart from the pods' own labels.
pub struct OptIn {
    /// Each namespace's labels, by its name.
    namespace_labels: HashMap<String, BTreeMap<String, String>>,
    /// The entries of every injector's webhook.
    webhooks: Vec<Value>,
}

impl OptIn {
    /// Reads the namespaces and the injectors' webhooks. It does without what the user may not
    /// read.
    pub async fn read(cluster: &Cluster, namespace: Option<&str>) -> Self {
        let namespaces = async {
            match namespace {
                Some(name) => Ok(vec![cluster.get(NAMESPACE, None, name).await?]),
                None => cluster.list(NAMESPACE, None, ListParams::default(), |_| true).await,
            }
        };
        let kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
        let ours = ListParams::default().labels("app.kubernetes.io/name=probeshim-injector");
        let (namespaces, injectors) =
            tokio::join!(namespaces, cluster.list(kind, None, ours, |_| true));
        let namespaces = or_nothing(namespaces);
        let injectors = or_nothing(injectors);
        Self {
            namespace_labels: namespaces.iter().map(|it| (name(it).into(), labels(it))).collect(),
            webhooks: injectors.iter().flat_map(|it| items(it, "/webhooks")).cloned().collect(),
        }
    }

    /// Whether the pod asked to be wired.
    pub fn includes(&self, pod: &Pod) -> bool {
        let namespace = &pod.metadata.namespace;
        // Even a namespace that could not be read is known to have this label.
        let name_label =
            BTreeMap::from([("kubernetes.io/metadata.name".into(), namespace.clone())]);
        let namespace_labels = self.namespace_labels.get(namespace).unwrap_or(&name_label);
        let selects_pod = |webhook: &Value| {
            selects(&webhook["namespaceSelector"], namespace_labels)
                && selects(&webhook["objectSelector"], &pod.metadata.labels)
        };
        match pod.metadata.labels.get(INJECT_LABEL).map(String::as_str) {
            Some("false") => false,
            Some("true") => true,
            _ => {
                namespace_labels.get(INJECT_LABEL).is_some_and(|value| value == "true")
                    || pod.not_wired_reason().is_some()
                    || self.webhooks.iter().any(selects_pod)
            }
        }
    }
}

/// The objects that were read, or none. It warns if the API server itself failed.
fn or_nothing(listed: anyhow::Result<Vec<Value>>) -> Vec<Value> {
    listed.unwrap_or_else(|error| {
        if api_code(&error).is_some_and(|code| code >= 500) {
            output::warning(&format!("unwired pods may be missing: {}", describe(&error)));
        }
        Vec::new()
    })
}
