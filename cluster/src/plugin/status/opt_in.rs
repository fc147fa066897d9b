//! Which pods asked to be wired, and why such a pod has no sidecar. Pure.

use std::fmt;

use probeshim::api::wiring::{INJECT_LABEL, NOT_WIRED_ANNOTATION};
use serde_json::Value;

use crate::plugin::cluster::text;
use crate::plugin::fleet::admission::{Admission, Entry};
use crate::plugin::fleet::metadata::{annotation, created, is_mirror, labelled, last_change};

/// Why a pod has no sidecar.
#[derive(Clone, PartialEq)]
pub enum Unwired {
    /// Neither its label, nor its namespace's, nor a rule asks for one.
    NotAsked,
    /// The injector saw it, and gave this reason.
    Refused(String),
    NoInjector,
    /// The injector's values leave out its namespace.
    NamespaceLeftOut,
    OlderThanLabel,
    OlderThanInjector,
    OlderThanRules,
    NoAnswer,
}

impl Unwired {
    pub fn of(pod: &Value, admission: &Admission) -> Self {
        let namespace = admission.namespace(text(pod, "/metadata/namespace"));
        // The pod's own label wins over its namespace's.
        let label = |object: &Value| object["metadata"]["labels"][INJECT_LABEL].clone();
        if label(pod) == "false" || is_mirror(pod) {
            return Self::NotAsked;
        }
        if let Some(why) = annotation(pod, NOT_WIRED_ANNOTATION) {
            // The injector of 0.2 spelt out the line breaks of its reason.
            return Self::Refused(why.replace("\\n", "\n"));
        }
        let with_label: Vec<_> =
            [pod].into_iter().chain(namespace).filter(|it| label(it) == "true").collect();
        let entries = admission.entries_for(pod);
        if entries.is_empty() {
            match &admission.injectors {
                _ if with_label.is_empty() => return Self::NotAsked,
                Ok(injectors) if injectors.is_empty() => return Self::NoInjector,
                Ok(_) => return Self::NamespaceLeftOut,
                Err(_) => {}
            }
        }

        // Times are in whole seconds. Within one second the pod is taken to have come first.
        let is_older_than = |time| created(pod).is_some() && created(pod) <= time;
        let is_older_than_label = |object: &&Value| is_older_than(labelled(object, INJECT_LABEL));
        let had_label = !with_label.iter().all(is_older_than_label);
        let is_older_than_rules = |entry: &Entry| {
            is_older_than(last_change(&entry.injector.webhook, |fields| {
                // The injector's own changes are to the certificates alone.
                fields.get("f:metadata").is_some()
            }))
        };
        if !with_label.is_empty() && !had_label {
            Self::OlderThanLabel
        } else if entries.is_empty() {
            Self::NoAnswer
        } else if entries.iter().all(|entry| is_older_than(created(&entry.injector.webhook))) {
            Self::OlderThanInjector
        } else if !had_label && entries.iter().all(is_older_than_rules) {
            Self::OlderThanRules
        } else {
            Self::NoAnswer
        }
    }
}

impl fmt::Display for Unwired {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NotAsked => "no label or rule selects the pod",
            Self::Refused(why) => why,
            Self::NoInjector => "no injector is installed",
            Self::NamespaceLeftOut => "the injector's values exclude the pod's namespace",
            Self::OlderThanLabel => "the pod is older than the label",
            Self::OlderThanInjector => "the pod is older than the injector",
            Self::OlderThanRules => "the pod is older than the injector's rules",
            Self::NoAnswer => {
                "no injector answered when the pod was created; run `kubectl probeshim precheck` to test the injector"
            }
        })
    }
}
