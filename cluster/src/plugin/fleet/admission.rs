//! The injectors of a cluster, and what they would do with a new pod.
//!
//! Each injector's settings are on its webhook, so the plugin plans with the injector's own code.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use kube::api::ListParams;
use probeshim::api::wiring::{INJECT_LABEL, PodPlan, Refusal, SIDECAR};
use serde_json::{Value, json};

use super::workloads::NewPod;
use crate::plugin::cluster::{Cluster, NAMESPACE, items, labels, name, selects, text};
use crate::settings::{Settings, rule_of_entry};

/// Selects the objects of the injector's chart.
const CHART_LABEL: &str = "app.kubernetes.io/name=probeshim-injector";
/// How the names of the chart's webhook entries end.
pub const WEBHOOK_SUFFIX: &str = ".injector.probeshim.local";

/// One installation of the chart.
pub struct Injector {
    /// Its MutatingWebhookConfiguration.
    pub webhook: Value,
    /// `None` for the chart of 0.2, which does not publish them.
    pub settings: Option<Settings>,
    /// `None` if it may not be read.
    deployments: Option<Vec<Value>>,
}

impl Injector {
    async fn read(cluster: &Cluster, webhook: Value) -> Self {
        let namespace = text(&webhook, "/webhooks/0/clientConfig/service/namespace");
        let instance = text(&webhook, "/metadata/labels/app.kubernetes.io~1instance");
        let own = format!("{CHART_LABEL},app.kubernetes.io/instance={instance}");
        let own = ListParams::default().labels(&own);
        // A webhook that is called by its URL runs somewhere else.
        let deployments = match namespace {
            "" => None,
            _ => cluster.list(("apps/v1", "Deployment"), Some(namespace), own, |_| true).await.ok(),
        };
        Self { settings: Settings::of_webhook(&webhook), webhook, deployments }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        items(&self.webhook, "/webhooks").iter().map(|json| Entry { injector: self, json })
    }

    /// `None` if that is not known.
    pub fn ready_replicas(&self) -> Option<u64> {
        let ready = |deployment: &Value| deployment["status"]["readyReplicas"].as_u64();
        Some(self.deployments.as_ref()?.iter().filter_map(ready).sum())
    }

    pub fn is_down(&self) -> bool {
        self.ready_replicas() == Some(0)
    }
}

/// One entry of an injector's webhook: for the pod's label, for the namespace's, or for a rule.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub injector: &'a Injector,
    pub json: &'a Value,
}

impl<'a> Entry<'a> {
    pub fn rule(self) -> Option<&'a str> {
        rule_of_entry(self.json)
    }

    pub fn denies_bad_config(self) -> bool {
        self.json["failurePolicy"] == "Fail"
    }
}

/// The sidecar's image in a plan.
pub fn sidecar_image(plan: &PodPlan) -> &str {
    let sidecar =
        items(&plan.wired, "/spec/initContainers").iter().find(|it| it["name"] == SIDECAR);
    sidecar.map_or("", |sidecar| text(sidecar, "/image"))
}

/// What would become of a new pod.
pub enum Preview<'a> {
    /// The injectors' settings, or the namespace's, cannot be read.
    Unknown,
    NotSelected,
    /// The first entry that tried, and why it could not wire the pod.
    Refused(Entry<'a>, Refusal),
    Wired(Entry<'a>, PodPlan),
}

/// All that decides how a new pod is wired, apart from the pod and its owners.
pub struct Admission {
    /// In the order in which the API server calls them, or why they cannot be read.
    pub injectors: Result<Vec<Injector>>,
    /// By name, or why they cannot be read.
    pub namespaces: Result<BTreeMap<String, Value>>,
    /// By namespace. `None` if they cannot be read.
    limit_ranges: Option<HashMap<String, Vec<Value>>>,
}

impl Admission {
    /// Reads it for one namespace, or with `None` for all.
    pub async fn read(cluster: &Cluster, namespace: Option<&str>) -> Self {
        let all = ListParams::default;
        let namespaces = async {
            let found = match namespace {
                Some(name) => vec![cluster.get_whole(NAMESPACE, None, name).await?],
                None => cluster.list_whole(NAMESPACE, None, all(), |it| Ok(Some(it))).await?,
            };
            Ok(found.into_iter().map(|it| (name(&it).into(), it)).collect())
        };
        let injectors = async {
            let kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
            let ours = all().labels(CHART_LABEL);
            let mut injectors = Vec::new();
            for webhook in cluster.list_whole(kind, None, ours, |it| Ok(Some(it))).await? {
                injectors.push(Injector::read(cluster, webhook).await);
            }
            Ok(injectors)
        };
        let ranges = cluster.list_by_namespace(("v1", "LimitRange"), namespace);
        let (namespaces, injectors, ranges) = tokio::join!(namespaces, injectors, ranges);
        Self { injectors, namespaces, limit_ranges: ranges.ok() }
    }

    /// The injectors that could be read.
    pub fn injectors(&self) -> &[Injector] {
        self.injectors.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self, name: &str) -> Option<&Value> {
        self.namespaces.as_ref().ok()?.get(name)
    }

    pub fn limit_ranges(&self, namespace: &str) -> &[Value] {
        self.limit_ranges.as_ref().and_then(|all| all.get(namespace)).map_or(&[], Vec::as_slice)
    }

    /// Gives each namespace the label that opts it in, here only.
    pub fn assume_labelled(&mut self) {
        for namespace in self.namespaces.iter_mut().flat_map(BTreeMap::values_mut) {
            namespace["metadata"]["labels"][INJECT_LABEL] = "true".into();
        }
    }

    /// The entries that the API server would call for a pod, in their order.
    pub fn entries_for(&self, pod: &Value) -> Vec<Entry<'_>> {
        let name = text(pod, "/metadata/namespace");
        // Even a namespace that could not be read is known to have this label.
        let unread = json!({"metadata": {"labels": {"kubernetes.io/metadata.name": name}}});
        let namespace_labels = labels(self.namespace(name).unwrap_or(&unread));
        let pod_labels = labels(pod);
        let selects_pod = |entry: &Entry| {
            selects(&entry.json["namespaceSelector"], &namespace_labels)
                && selects(&entry.json["objectSelector"], &pod_labels)
        };
        self.injectors().iter().flat_map(Injector::entries).filter(selects_pod).collect()
    }

    /// The objects that wiring reads beside a new pod.
    pub fn surroundings(&self, new: &NewPod) -> Vec<Value> {
        let name = text(&new.pod, "/metadata/namespace");
        let all = self.namespace(name).into_iter().chain(self.limit_ranges(name));
        all.chain(&new.context).cloned().collect()
    }

    /// Plans a new pod as the injectors would. The first entry that can wire it does.
    pub fn preview(&self, new: &NewPod) -> Preview<'_> {
        if self.injectors.is_err() || self.namespaces.is_err() {
            return Preview::Unknown;
        }
        let surroundings = self.surroundings(new);
        let mut first_refusal = None;
        for entry in self.entries_for(&new.pod) {
            let Some(settings) = &entry.injector.settings else { return Preview::Unknown };
            match settings.plan(&new.pod, &surroundings, entry.rule()) {
                Ok(plan) => return Preview::Wired(entry, plan),
                Err(refusal) => _ = first_refusal.get_or_insert(Preview::Refused(entry, refusal)),
            }
        }
        first_refusal.unwrap_or(Preview::NotSelected)
    }

    /// Whether today's LimitRanges wire a new pod otherwise than the `earlier` bounds did, which are
    /// those of [`Wiring::limit_range`]. Most changes of a LimitRange do not touch the sidecar.
    ///
    /// [`Wiring::limit_range`]: probeshim::api::wiring::Wiring::limit_range
    pub fn limit_ranges_differ(&self, new: &NewPod, earlier: &Value) -> bool {
        let Preview::Wired(entry, now) = self.preview(new) else { return false };
        // A record comes from a pod's annotation, and so may hold anything.
        let mut bounds = earlier.as_object().cloned().unwrap_or_default();
        bounds.insert("type".into(), "Container".into());
        let metadata = json!({"name": "earlier", "namespace": new.pod["metadata"]["namespace"]});
        let mut surroundings = self.surroundings(new);
        surroundings.retain(|object| object["kind"] != "LimitRange");
        surroundings.push(json!({
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": metadata,
            "spec": {"limits": [bounds]},
        }));
        let settings = entry.injector.settings.as_ref().filter(|_| self.limit_ranges.is_some());
        let then = settings.and_then(|it| it.plan(&new.pod, &surroundings, entry.rule()).ok());
        then.is_some_and(|then| then.wired["spec"] != now.wired["spec"])
    }

    /// Whether any entry's settings for a new pod are those that gave this digest.
    pub fn has_digest(&self, new: &NewPod, digest: &str) -> bool {
        let surroundings = self.surroundings(new);
        let digest_of = |entry: Entry| {
            entry.injector.settings.as_ref()?.digest(&new.pod, &surroundings, entry.rule())
        };
        self.entries_for(&new.pod).into_iter().filter_map(digest_of).any(|own| own == digest)
    }
}
