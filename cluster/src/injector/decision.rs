//! What becomes of a pod or an edit, and the AdmissionReview that tells the API server so. Pure.

use base64::prelude::{BASE64_STANDARD, Engine};
use probeshim::api::terminal::one_line;
use probeshim::api::wiring::{EditFaults, PodPlan, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::review::{API_VERSION, AnnotationSummary};
use crate::{CONFIG_FROM_ANNOTATION, DIGEST_ANNOTATION, NOT_WIRED_ANNOTATION, WARNINGS_ANNOTATION};

const ANNOTATIONS_POINTER: &str = "/metadata/annotations";
/// The API server refuses a pod whose annotations are larger.
const MAX_ANNOTATIONS: usize = 256 << 10;
/// The most characters of one reason that a pod's annotation holds.
const MAX_REASON: usize = 1500;

/// What becomes of a pod, in a word.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Wired,
    /// It is not for the injector, or has the sidecar already.
    Skipped,
    /// It is admitted with no sidecar.
    NotWired,
    Denied,
}

/// The injector's answer for one pod, or one edit.
#[derive(Serialize, Deserialize)]
pub struct Decision {
    pub outcome: Outcome,
    /// The warnings, or the reason for a denial. Safe to print.
    pub remarks: Vec<String>,
    /// A JSON Patch in base64, or `None` to leave the pod as it is.
    patch: Option<String>,
}

impl Decision {
    /// Admits a pod untouched, and says nothing.
    pub fn skipped() -> Self {
        Self { outcome: Outcome::Skipped, remarks: Vec::new(), patch: None }
    }

    /// Lets an edit through, with warnings.
    pub fn allowed_edit(warnings: Vec<String>) -> Self {
        Self { remarks: warnings, ..Self::skipped() }
    }

    /// Refuses an edit that brings in a mistake, and allows any other.
    pub fn from_edit(faults: EditFaults) -> Self {
        if faults.mistakes.is_empty() {
            return Self::allowed_edit(faults.warnings);
        }
        Self::denied(faults.mistakes.join("\n"))
    }

    /// Denies a pod, with a reason that is safe to print.
    pub fn denied(why: String) -> Self {
        Self { outcome: Outcome::Denied, remarks: vec![why], patch: None }
    }

    /// Admits a pod, with the sidecar if it has a plan.
    pub fn from_plan(plan: Result<PodPlan, Refusal>, annotations: &AnnotationSummary) -> Self {
        match plan {
            Ok(plan) if plan.patch.is_empty() => Self::skipped(),
            Ok(plan) => Self::wired(plan, annotations),
            Err(refusal) => Self::not_wired(&refusal.to_string(), annotations),
        }
    }

    /// Admits a pod with the plan's changes, unless the API server would refuse the result.
    fn wired(plan: PodPlan, annotations: &AnnotationSummary) -> Self {
        let PodPlan { mut patch, mut warnings, config_from, digest, .. } = plan;
        patch.push(add(&pointer_to(CONFIG_FROM_ANNOTATION), config_from.into()));
        patch.push(add(&pointer_to(DIGEST_ANNOTATION), digest.into()));
        if let Some(why) = &annotations.earlier_refusal {
            warnings.push(format!(
                "an earlier rule or label could not wire this pod: {}",
                one_line(why, MAX_REASON)
            ));
            patch.push(json!({"op": "remove", "path": pointer_to(NOT_WIRED_ANNOTATION)}));
        }
        if !warnings.is_empty() {
            patch.push(add(&pointer_to(WARNINGS_ANNOTATION), warnings.join("\n").into()));
        }
        if !annotations_fit(annotations, &patch) {
            return Self::not_wired(
                "the pod's annotations would exceed Kubernetes' limit of 256 KiB; shorten them",
                annotations,
            );
        }
        Self { outcome: Outcome::Wired, remarks: warnings, patch: Some(encode(patch)) }
    }

    /// Admits a pod with no sidecar, and puts the reason in its annotations if it fits there.
    pub fn not_wired(why: &str, annotations: &AnnotationSummary) -> Self {
        let why = one_line(&why.trim_end().replace('\n', "; "), MAX_REASON);
        let earlier = annotations.earlier_refusal.as_deref();
        let all_reasons = match earlier {
            Some(earlier) => format!("{}; then {why}", one_line(earlier, MAX_REASON)),
            None => why.clone(),
        };
        let patch = vec![match annotations.size {
            Some(_) => add(&pointer_to(NOT_WIRED_ANNOTATION), all_reasons.into()),
            None => add(ANNOTATIONS_POINTER, json!({NOT_WIRED_ANNOTATION: all_reasons})),
        }];
        let is_repeated = earlier.is_some_and(|earlier| earlier.contains(&why));
        let patch = (!is_repeated && annotations_fit(annotations, &patch)).then(|| encode(patch));
        Self { outcome: Outcome::NotWired, remarks: vec![format!("not wired: {why}")], patch }
    }

    /// The AdmissionReview that answers the request with this `uid`.
    pub fn into_review(self, uid: &str) -> Value {
        let mut response = json!({"uid": uid, "allowed": self.outcome != Outcome::Denied});
        if self.outcome == Outcome::Denied {
            response["status"] = json!({"code": 400, "message": self.remarks.join("\n")});
        } else if !self.remarks.is_empty() {
            response["warnings"] =
                self.remarks.iter().map(|remark| format!("probeshim: {remark}")).collect();
        }
        if let Some(patch) = self.patch {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = patch.into();
        }
        json!({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})
    }
}

/// Whether the annotations stay within the API server's limit after `patch`. It overestimates their size.
fn annotations_fit(annotations: &AnnotationSummary, patch: &[Value]) -> bool {
    let changes_annotations = |operation: &&Value| {
        operation["path"].as_str().is_some_and(|path| path.starts_with(ANNOTATIONS_POINTER))
    };
    let added = patch.iter().filter(changes_annotations).map(|it| it.to_string().len());
    annotations.size.unwrap_or(0) + added.sum::<usize>() <= MAX_ANNOTATIONS
}

/// The JSON Patch operation that sets `path`.
fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

/// The JSON Pointer to one of a pod's annotations.
fn pointer_to(annotation: &str) -> String {
    format!("{ANNOTATIONS_POINTER}/{}", annotation.replace('/', "~1"))
}

fn encode(patch: Vec<Value>) -> String {
    BASE64_STANDARD.encode(Value::Array(patch).to_string())
}
