//! Reads what the injector's own process needs to know of an AdmissionReview. Pure.
//!
//! The pod's spec stays unparsed text here. Only a worker process looks into it.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use probeshim::api::terminal::one_line;
use probeshim::api::wiring::{CONFIG_ANNOTATION, INJECT_LABEL, RECIPE_ANNOTATION};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::owners::Owner;
use crate::NOT_WIRED_ANNOTATION;

pub const API_VERSION: &str = "admission.k8s.io/v1";
/// The kubelet puts this on the API's copy of a static pod, which no change would affect.
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
/// A longer list of owners is left unread, since it could take much memory.
const MAX_OWNERS_JSON: usize = 16 << 10;
/// The labels and annotations that are read here.
const KEPT_KEYS: [&str; 5] =
    [INJECT_LABEL, CONFIG_ANNOTATION, RECIPE_ANNOTATION, NOT_WIRED_ANNOTATION, MIRROR_ANNOTATION];

/// One call of the API server.
pub struct Review<T> {
    /// What the answer must repeat.
    pub uid: String,
    /// `None` if the call is about nothing that the injector has to decide.
    pub subject: Option<T>,
}

/// Reads the subject of a request, such as a [`NewPod`].
pub type ReadSubject<T> = fn(&Request) -> Result<Option<T>, String>;

/// A pod that is being created, and is to be wired.
pub struct NewPod {
    pub namespace: String,
    /// `NAMESPACE/NAME`, safe to print.
    pub printable_name: String,
    pub json: Box<RawValue>,
    pub annotations: AnnotationSummary,
    /// The same for pods that are very likely to be planned alike, such as a ReplicaSet's.
    pub fingerprint: u64,
    pub controller: Option<Owner>,
    /// The objects of its owners, once they have been looked up.
    pub owners: Vec<Value>,
}

/// What a decision depends on, of a pod's annotations.
#[derive(Clone, Serialize, Deserialize)]
pub struct AnnotationSummary {
    /// The bytes in their keys and values. `None` if the pod has no `annotations` field.
    pub size: Option<usize>,
    /// Why an earlier entry of the webhook did not wire the pod. The API server calls each entry
    /// that matches the pod.
    pub earlier_refusal: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionReview<'a> {
    api_version: String,
    #[serde(borrow)]
    request: Request<'a>,
}

/// The `request` of an AdmissionReview.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    uid: String,
    kind: Option<Kind>,
    operation: Option<String>,
    sub_resource: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

#[derive(Deserialize)]
struct Pod<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: Option<String>,
    generate_name: Option<String>,
    labels: Option<KeptEntries>,
    annotations: Option<KeptEntries>,
    #[serde(borrow)]
    owner_references: Option<&'a RawValue>,
}

/// Labels or annotations, of which only [`KEPT_KEYS`] are stored, so that many take no memory.
#[derive(Default)]
struct KeptEntries {
    entries: BTreeMap<String, String>,
    /// The bytes in all keys and values, kept or not.
    size: usize,
}

impl<T> Review<T> {
    /// `Err` says why `body` is no AdmissionReview.
    pub fn parse(body: &[u8], read_subject: ReadSubject<T>) -> Result<Self, String> {
        let AdmissionReview { api_version, request } =
            serde_json::from_slice(body).map_err(malformed)?;
        if api_version != API_VERSION {
            return Err(format!("expected the apiVersion {API_VERSION}"));
        }
        Ok(Self { subject: read_subject(&request)?, uid: request.uid })
    }
}

/// Says what is wrong with a request's JSON.
pub fn malformed(error: serde_json::Error) -> String {
    one_line(&error.to_string(), 300)
}

impl NewPod {
    /// The pod that a request creates. `None` if the injector may not wire it.
    pub fn of(request: &Request) -> Result<Option<Self>, String> {
        if !request.creates_a_pod() {
            return Ok(None);
        }
        let json = request.object.ok_or("the request has no object")?;
        let pod: Pod = serde_json::from_str(json.get()).map_err(malformed)?;
        let namespace = request.namespace.clone().unwrap_or_default();
        if pod.is_exempt(&namespace) {
            return Ok(None);
        }
        let name = pod.metadata.name.as_deref().or(pod.metadata.generate_name.as_deref());
        let pod = Self {
            printable_name: one_line(&format!("{namespace}/{}", name.unwrap_or_default()), 320),
            json: json.to_owned(),
            annotations: pod.annotation_summary(),
            fingerprint: pod.fingerprint(&namespace),
            controller: pod.controller(),
            owners: Vec::new(),
            namespace,
        };
        Ok(Some(pod))
    }
}

impl Request<'_> {
    pub fn kind(&self) -> Option<&str> {
        self.kind.as_ref().map(|it| it.kind.as_str())
    }

    fn creates_a_pod(&self) -> bool {
        self.kind().is_none_or(|kind| kind == "Pod")
            && self.operation.as_ref().is_none_or(|operation| operation == "CREATE")
            && self.sub_resource.as_ref().is_none_or(String::is_empty)
    }
}

impl Pod<'_> {
    fn annotation(&self, key: &str) -> Option<&String> {
        self.metadata.annotations.as_ref()?.entries.get(key)
    }

    /// Whether the pod is never wired. Any other needs no label, since the webhook's selectors have
    /// chosen it, perhaps by its namespace.
    fn is_exempt(&self, namespace: &str) -> bool {
        let label = self.metadata.labels.as_ref().and_then(|it| it.entries.get(INJECT_LABEL));
        label.is_some_and(|value| value == "false")
            || namespace == "kube-system"
            || self.annotation(MIRROR_ANNOTATION).is_some()
    }

    fn controller(&self) -> Option<Owner> {
        let json = self.metadata.owner_references.filter(|it| it.get().len() <= MAX_OWNERS_JSON)?;
        Owner::controller_among(serde_json::from_str(json.get()).ok()?)
    }

    fn annotation_summary(&self) -> AnnotationSummary {
        AnnotationSummary {
            size: self.metadata.annotations.as_ref().map(|annotations| annotations.size),
            earlier_refusal: self.annotation(NOT_WIRED_ANNOTATION).cloned(),
        }
    }

    fn fingerprint(&self, namespace: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        namespace.hash(&mut hasher);
        self.annotation(CONFIG_ANNOTATION).hash(&mut hasher);
        self.annotation(RECIPE_ANNOTATION).hash(&mut hasher);
        let spec = self.spec.map_or("", RawValue::get);
        match self.metadata.owner_references {
            // One controller's pods differ in random names of a fixed length, such as a token's.
            Some(owners) => (owners.get(), spec.len()).hash(&mut hasher),
            None => spec.hash(&mut hasher),
        }
        hasher.finish()
    }
}

impl<'de> Deserialize<'de> for KeptEntries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for KeptEntries {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map of strings")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((key, value)) = map.next_entry::<String, String>()? {
            self.size += key.len() + value.len();
            if KEPT_KEYS.contains(&key.as_str()) {
                self.entries.insert(key, value);
            }
        }
        Ok(self)
    }
}
