//! Turns an AdmissionReview into its answer. Pure.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use probeshim::config::load::ConfigText;
use probeshim::support::text::{one_line, size};
use probeshim::wiring::{self, CONFIG_ANNOTATION, INJECT_LABEL, Options, RECIPE_ANNOTATION};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::namespaces::Namespaces;
use crate::NOT_WIRED_ANNOTATION;

const VERSION: &str = "admission.k8s.io/v1";
/// Warnings go to the pod's creator, which is usually a controller, so the pod keeps them too.
const WARNINGS_ANNOTATION: &str = "probeshim/warnings";
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
const ANNOTATIONS: &str = "/metadata/annotations";
/// The API server refuses a pod whose annotations are larger.
const MAX_ANNOTATIONS: usize = 256 << 10;
/// Planning can take a hundred times a pod's size in memory.
const MAX_POD: usize = 1 << 20;
const MAX_REASON: usize = 1500;

pub struct Settings {
    pub options: Options,
    pub rules: BTreeMap<String, ConfigText>,
    pub namespaces: Arc<Namespaces>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Wired,
    /// It is not for the injector, or has the sidecar already.
    Skipped,
    NotWired,
    Denied,
}

pub struct Answer {
    pub outcome: Outcome,
    /// Its namespace and name. This and the remarks are safe to print.
    pub pod: String,
    pub remarks: Vec<String>,
    pub review: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: String,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    kind: Option<Kind>,
    operation: Option<String>,
    sub_resource: Option<String>,
    namespace: Option<String>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

/// The part of a pod that decides whether it is planned at all.
#[derive(Deserialize)]
struct Head {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    generate_name: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

struct Decision {
    outcome: Outcome,
    patch: Vec<Value>,
    remarks: Vec<String>,
}

/// `Err` says why `body` is no AdmissionReview.
pub fn answer(body: &[u8], rule: Option<&str>, settings: &Settings) -> Result<Answer, String> {
    let malformed = |error: serde_json::Error| one_line(&error.to_string(), 300);
    let Review { api_version, request } = serde_json::from_slice(body).map_err(malformed)?;
    if api_version != VERSION {
        return Err(format!("expected the apiVersion {VERSION}"));
    }
    let (mut decision, mut pod) = (Decision::skip(), String::new());
    if request.creates_a_pod() {
        let text = request.object.ok_or("the request has no object")?.get();
        let Head { metadata } = serde_json::from_str(text).map_err(malformed)?;
        let namespace = request.namespace.as_deref().filter(|name| !name.is_empty());
        let name = metadata.name.as_deref().or(metadata.generate_name.as_deref());
        pod = format!("{}/{}", namespace.unwrap_or_default(), name.unwrap_or_default());
        decision = decide(text, &metadata, namespace, rule, settings);
    }
    let review = decision.review(&request.uid);
    Ok(Answer {
        outcome: decision.outcome,
        pod: one_line(&pod, 320),
        remarks: decision.remarks,
        review,
    })
}

/// The webhook's selectors have chosen the pod, perhaps by its namespace, so it needs no label.
fn decide(
    text: &str,
    metadata: &Metadata,
    namespace: Option<&str>,
    rule: Option<&str>,
    settings: &Settings,
) -> Decision {
    let label = metadata.labels.as_ref().and_then(|labels| labels.get(INJECT_LABEL));
    if label.is_some_and(|value| value == "false")
        || namespace == Some("kube-system")
        || metadata.annotation(MIRROR_ANNOTATION).is_some()
    {
        return Decision::skip();
    }
    let leave = |why: &str| Decision::not_wired(metadata, why);
    if text.len() > MAX_POD {
        return leave(&format!("the pod is larger than {}", size(MAX_POD)));
    }
    let fallback = match rule.map(|name| settings.rules.get(name).ok_or(name)).transpose() {
        Ok(fallback) => fallback,
        Err(name) => return leave(&format!("this replica has no rule {name}, as in an upgrade")),
    };
    let pod = match serde_json::from_str(text) {
        Ok(pod) => pod,
        Err(error) => return leave(&error.to_string()),
    };
    let surroundings = namespace.map(|name| settings.namespaces.get(name)).unwrap_or_default();
    let has_own_config =
        [CONFIG_ANNOTATION, RECIPE_ANNOTATION].iter().any(|key| metadata.annotation(key).is_some());
    match wiring::plan_pod(&pod, &surroundings, fallback, &settings.options) {
        Ok(plan) if plan.patch.is_empty() => Decision::skip(),
        Ok(plan) => Decision::wired(metadata, plan)
            .unwrap_or_else(|| leave("its annotations leave no room for the wiring's")),
        Err(refusal) if refusal.is_of_config && has_own_config => Decision {
            outcome: Outcome::Denied,
            patch: Vec::new(),
            remarks: vec![refusal.to_string()],
        },
        Err(refusal) => leave(&refusal.to_string()),
    }
}

impl Request<'_> {
    fn creates_a_pod(&self) -> bool {
        self.kind.as_ref().is_none_or(|it| it.kind == "Pod")
            && self.operation.as_ref().is_none_or(|operation| operation == "CREATE")
            && self.sub_resource.as_ref().is_none_or(String::is_empty)
    }
}

impl Metadata {
    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// A pod that one of the webhook's entries could not wire goes on to the next that matches it.
    fn earlier_refusal(&self) -> Option<String> {
        self.annotation(NOT_WIRED_ANNOTATION).map(|why| one_line(why, MAX_REASON))
    }

    /// Whether the patched annotations fit. It errs on the side of no.
    fn has_room_for(&self, patch: &[Value]) -> bool {
        let own = self.annotations.iter().flatten().map(|(key, value)| key.len() + value.len());
        let is_annotation =
            |step: &&Value| step["path"].as_str().is_some_and(|it| it.starts_with(ANNOTATIONS));
        let added = patch.iter().filter(is_annotation).map(|step| step.to_string().len());
        own.chain(added).sum::<usize>() <= MAX_ANNOTATIONS
    }
}

impl Decision {
    fn skip() -> Self {
        Self { outcome: Outcome::Skipped, patch: Vec::new(), remarks: Vec::new() }
    }

    /// `None` if the API server would refuse the result.
    fn wired(metadata: &Metadata, plan: wiring::PodPlan) -> Option<Self> {
        let wiring::PodPlan { mut patch, mut warnings } = plan;
        if let Some(why) = metadata.earlier_refusal() {
            warnings.push(format!("an earlier try did not wire it: {why}"));
            patch.push(json!({"op": "remove", "path": pointer(NOT_WIRED_ANNOTATION)}));
        }
        if !warnings.is_empty() {
            patch.push(add(&pointer(WARNINGS_ANNOTATION), warnings.join("\n").into()));
        }
        let fits = metadata.has_room_for(&patch);
        fits.then_some(Self { outcome: Outcome::Wired, patch, remarks: warnings })
    }

    fn not_wired(metadata: &Metadata, why: &str) -> Self {
        let why = one_line(why, MAX_REASON);
        let earlier = metadata.earlier_refusal();
        let all = earlier.map_or_else(|| why.clone(), |earlier| format!("{earlier}; then {why}"));
        let mut patch = vec![match metadata.annotations {
            Some(_) => add(&pointer(NOT_WIRED_ANNOTATION), all.into()),
            None => add(ANNOTATIONS, json!({NOT_WIRED_ANNOTATION: all})),
        }];
        let is_said = metadata.annotation(NOT_WIRED_ANNOTATION).is_some_and(|it| it.contains(&why));
        if is_said || !metadata.has_room_for(&patch) {
            patch.clear();
        }
        Self { outcome: Outcome::NotWired, patch, remarks: vec![format!("not wired: {why}")] }
    }

    fn review(&self, uid: &str) -> Value {
        let mut response = json!({"uid": uid, "allowed": self.outcome != Outcome::Denied});
        if self.outcome == Outcome::Denied {
            response["status"] = json!({"code": 400, "message": self.remarks.join("\n")});
        } else if !self.remarks.is_empty() {
            response["warnings"] =
                self.remarks.iter().map(|it| format!("probeshim: {it}")).collect();
        }
        if !self.patch.is_empty() {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(json!(self.patch).to_string()).into();
        }
        json!({"apiVersion": VERSION, "kind": "AdmissionReview", "response": response})
    }
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn pointer(annotation: &str) -> String {
    format!("{ANNOTATIONS}/{}", annotation.replace('/', "~1"))
}
