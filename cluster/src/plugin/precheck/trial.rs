//! Asks the API server what only it knows: whether it would take a pod, and who has a right.

use std::cell::RefCell;
use std::collections::BTreeMap;

use probeshim::api::wiring::{INJECT_LABEL, NeededRight};
use serde_json::{Value, json};

use super::report::Finding;
use crate::plugin::cluster::{Cluster, text};
use crate::plugin::printable::counted;
use crate::{api_code, describe};

/// The API server's answer to a dry run of a new pod.
pub enum Trial {
    /// The pod as it would be stored.
    Admitted(Value),
    /// A quota has no room for one more pod now. Quotas come last, so all else has admitted it.
    OverQuota,
    Refused(String),
    /// The user may not create pods, or the API server did not answer.
    NotTried(String),
}

impl Trial {
    pub async fn of(cluster: &Cluster, pod: &Value) -> Self {
        let error = match cluster.write(pod, true).await {
            Ok(stored) => return Self::Admitted(stored),
            Err(error) => error,
        };
        // Authorisation, quotas and admission all refuse with 403, so only the words tell them apart.
        let why = without_random_name(&describe(&error));
        match api_code(&error) {
            Some(403) if why.contains("cannot create resource") => Self::NotTried(why),
            Some(403) if why.contains("exceeded quota") => Self::OverQuota,
            None | Some(401 | 429 | 503 | 504) => Self::NotTried(why),
            Some(_) => Self::Refused(why),
        }
    }
}

/// Cuts `pods "web-x2x7k" is forbidden: ` from a refusal, since no such pod exists.
fn without_random_name(refusal: &str) -> String {
    let reason =
        ["\" is forbidden: ", "\" is invalid: "].iter().find_map(|it| refusal.split_once(it));
    reason.map_or(refusal, |(_, reason)| reason).into()
}

/// Runs the trials of many workloads, and remembers which could not be run.
pub struct Trials<'a> {
    cluster: &'a Cluster,
    /// For each kind of trial, how many were not run, and the first reason.
    gaps: RefCell<BTreeMap<&'static str, (usize, String)>>,
}

impl<'a> Trials<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, gaps: RefCell::default() }
    }

    /// Tries a wired pod. If that is refused, it tries the pod as it was, to see if wiring is to blame.
    pub async fn admission(&self, before: &Value, after: &Value) -> Option<Finding> {
        let why = match Trial::of(self.cluster, after).await {
            Trial::Admitted(_) | Trial::OverQuota => return None,
            Trial::NotTried(why) => {
                self.add_gap("the API server would take the wired pod", why);
                return None;
            }
            Trial::Refused(why) => why,
        };
        let mut opted_out = before.clone();
        opted_out["metadata"]["labels"][INJECT_LABEL] = "false".into();
        Some(match Trial::of(self.cluster, &opted_out).await {
            Trial::Refused(why) => Finding::warning(format!(
                "the API server refuses its pod even with no sidecar, so the wired pod could not be tested: {why}"
            )),
            _ => Finding::breaks(format!("the API server would refuse the wired pod: {why}")),
        })
    }

    /// Whether a pod's service account has a right. `None` if the user may not ask.
    pub async fn has_right(&self, pod: &Value, right: &NeededRight) -> Option<bool> {
        let namespace = text(pod, "/metadata/namespace");
        let account = pod["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        let mut review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": right.review,
        });
        review["spec"]["user"] = format!("system:serviceaccount:{namespace}:{account}").into();
        let in_namespace = format!("system:serviceaccounts:{namespace}");
        review["spec"]["groups"] =
            json!(["system:authenticated", "system:serviceaccounts", in_namespace]);
        // A namespace's admin may ask only in this form.
        if right.review["resourceAttributes"]["namespace"] == namespace {
            review["kind"] = "LocalSubjectAccessReview".into();
            review["metadata"] = json!({"namespace": namespace});
        }
        match self.cluster.write(&review, false).await {
            Ok(answer) => Some(answer["status"]["allowed"] == true),
            Err(error) => {
                self.add_gap("a service account has a right", describe(&error));
                None
            }
        }
    }

    fn add_gap(&self, question: &'static str, why: String) {
        self.gaps.borrow_mut().entry(question).or_insert((0, why)).0 += 1;
    }

    /// A warning for each kind of trial that could not always be run.
    pub fn take_gaps(&self) -> impl Iterator<Item = Finding> {
        self.gaps.take().into_iter().map(|(question, (count, why))| {
            let cases = counted(count, "case");
            Finding::warning(format!("in {cases} it was not checked whether {question}: {why}"))
        })
    }
}
