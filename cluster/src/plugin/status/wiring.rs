//! How a pod is wired, and whether a new one would be wired otherwise. Pure.

use std::collections::HashMap;
use std::fmt;

use probeshim::api::rules::Probe;
use probeshim::api::wiring::{
    self, CONFIG_FROM_ANNOTATION, DIGEST_ANNOTATION, WARNINGS_ANNOTATION, Wiring,
};
use serde_json::Value;

use super::opt_in::Unwired;
use super::restart::Restart;
use crate::plugin::cluster::{name, text};
use crate::plugin::fleet::admission::{Admission, Preview, sidecar_image};
use crate::plugin::fleet::metadata::annotation;
use crate::plugin::fleet::workloads::{Controllers, Workload};
use crate::plugin::pod::Pod;
use crate::plugin::printable::printable;

/// What is known of one pod's wiring. All text in it is safe to print.
pub struct PodWiring {
    pub workload: String,
    /// The release that wired it.
    pub version: Option<String>,
    pub config_from: Option<String>,
    /// The injector's warnings.
    pub warnings: Vec<String>,
    /// The kinds of probe that call the sidecar.
    pub probes_to_sidecar: Vec<Probe>,
    /// `None` if it has the sidecar.
    pub unwired: Option<Unwired>,
    pub outlook: Outlook,
    pub restart: Restart,
    /// The injector that a new pod would need, if it has no ready replica.
    pub stopped_injector: Option<String>,
    /// The sidecar's image that the injector would give a new pod.
    pub next_image: Option<String>,
}

/// How a new pod would compare with a live one.
#[derive(Clone, PartialEq)]
pub enum Outlook {
    Same,
    /// The injector's settings cannot be read.
    Unknown,
    /// The live pod has no sidecar, and a new one would.
    WouldBeWired,
    /// Neither would have a sidecar, for this reason.
    WouldStayUnwired(String),
    Stale(Staleness),
}

/// Why a new pod would be wired otherwise than a wired one.
#[derive(Clone, PartialEq)]
pub enum Staleness {
    OtherSettings,
    OtherLimitRange,
    OtherTemplate,
    NoLongerSelected,
    /// The injector would not wire a new pod, for this reason.
    Refused(String),
}

impl Outlook {
    /// Whether replacing the pod brings it up to date. A pod whose successor would be refused is
    /// better left running.
    pub fn calls_for_restart(&self) -> bool {
        match self {
            Self::Stale(Staleness::Refused(_)) => false,
            Self::Stale(_) | Self::WouldBeWired => true,
            Self::Same | Self::Unknown | Self::WouldStayUnwired(_) => false,
        }
    }
}

impl fmt::Display for Staleness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OtherSettings => write!(
                f,
                "a new pod would get another image or other settings, or its namespace's mesh has changed"
            ),
            Self::OtherLimitRange => {
                write!(f, "a LimitRange has changed the sidecar that a new pod would get")
            }
            Self::OtherTemplate => write!(f, "its workload's pod template is wired differently"),
            Self::NoLongerSelected => write!(f, "a new pod would have no sidecar"),
            Self::Refused(why) => write!(f, "a new pod would not be wired: {why}"),
        }
    }
}

/// Compares live pods with new ones. It plans each workload's template only once.
pub struct Comparer<'a> {
    admission: &'a Admission,
    controllers: &'a Controllers,
    /// By the UID of the object that the new pod is made from.
    next_pods: HashMap<String, NextPod>,
}

/// What is kept of the next pod of a workload.
enum NextPod {
    /// Its template has the sidecar. This is the fingerprint of that wiring.
    WiredInTemplate(String),
    Wired {
        digest: String,
        image: String,
        /// See [`Wiring::limit_range`].
        limit_range: Value,
        stopped_injector: Option<String>,
    },
    Refused(String),
    NotSelected,
    Unknown,
}

impl<'a> Comparer<'a> {
    pub fn new(admission: &'a Admission, controllers: &'a Controllers) -> Self {
        Self { admission, controllers, next_pods: HashMap::new() }
    }

    /// `json` and `pod` are the same pod.
    pub fn wiring_of(&mut self, json: &Value, pod: &Pod) -> PodWiring {
        let workload = self.controllers.workload_of(json);
        let wiring = wiring::inspect(json);
        let unwired = (!pod.has_sidecar()).then(|| Unwired::of(json, self.admission));
        let is_leaving = pod.is_terminating() || pod.has_ended();
        let outlook = match &unwired {
            _ if is_leaving => Outlook::Same,
            Some(Unwired::NotAsked) => Outlook::Same,
            Some(unwired) => self.outlook_of_unwired(workload, unwired),
            None => self.outlook_of_wired(workload, json, wiring.as_ref()),
        };
        // Only a pod that was compared has a next one.
        let next = self.next_pods.get(text(workload.source, "/metadata/uid"));
        let (stopped_injector, next_image) = match next {
            Some(NextPod::Wired { stopped_injector, image, .. }) => {
                (stopped_injector.clone(), Some(image.clone()))
            }
            _ => (None, None),
        };
        let in_manifest = match &wiring {
            Some(wiring) if wiring.is_adopted => Some("adopted"),
            _ => pod.has_sidecar().then_some("manifest"),
        };
        let warnings = annotation(json, WARNINGS_ANNOTATION).unwrap_or_default();
        let probes = wiring.iter().flat_map(|wiring| &wiring.probes_to_sidecar);
        PodWiring {
            workload: workload.to_string(),
            config_from: annotation(json, CONFIG_FROM_ANNOTATION).or(in_manifest).map(printable),
            warnings: warnings.lines().map(printable).collect(),
            probes_to_sidecar: probes.map(|(_, probe)| *probe).collect(),
            version: wiring.and_then(|wiring| wiring.version),
            unwired,
            outlook,
            stopped_injector,
            next_image,
            restart: Restart::of(workload, pod),
        }
    }

    fn outlook_of_unwired(&mut self, workload: Workload, unwired: &Unwired) -> Outlook {
        match self.next_pod(workload) {
            NextPod::WiredInTemplate(_) | NextPod::Wired { .. } => Outlook::WouldBeWired,
            NextPod::Refused(_) if matches!(unwired, Unwired::Refused(_)) => Outlook::Same,
            NextPod::Refused(why) => Outlook::WouldStayUnwired(why.clone()),
            NextPod::NotSelected => Outlook::Same,
            NextPod::Unknown => Outlook::Unknown,
        }
    }

    fn outlook_of_wired(
        &mut self,
        workload: Workload,
        pod: &Value,
        wiring: Option<&Wiring>,
    ) -> Outlook {
        let admission = self.admission;
        let digest = annotation(pod, DIGEST_ANNOTATION);
        // The injector of 0.2 left no mark, so only a pod of this release is sure not to be its work.
        let is_own_manifest = workload.is_wired_in_manifest();
        let version = wiring.and_then(|wiring| wiring.version.as_deref());
        let is_current = version.is_none_or(|version| version == env!("CARGO_PKG_VERSION"));
        if wiring.is_none() || (is_own_manifest && is_current) {
            return Outlook::Same;
        }
        let staleness = match self.next_pod(workload) {
            NextPod::WiredInTemplate(next) => {
                let is_same = wiring.is_none_or(|wiring| wiring.fingerprint == *next);
                (!is_same).then_some(Staleness::OtherTemplate)
            }
            NextPod::Wired { digest: next, .. } if digest != Some(next) => {
                Some(Staleness::OtherSettings)
            }
            NextPod::Wired { limit_range: next, .. } => {
                let earlier = wiring.map(|wiring| &wiring.limit_range).filter(|it| *it != next);
                let matters = |earlier| admission.limit_ranges_differ(&workload.new_pod(), earlier);
                earlier.is_some_and(matters).then_some(Staleness::OtherLimitRange)
            }
            NextPod::NotSelected => (!is_own_manifest).then_some(Staleness::NoLongerSelected),
            NextPod::Refused(why) => {
                // A copy of a live pod holds what later webhooks added, which the injector never saw.
                let has_digest = |own| admission.has_digest(&workload.new_pod(), own);
                let is_same = workload.template().is_none() && digest.is_none_or(has_digest);
                (!is_same).then(|| Staleness::Refused(why.clone()))
            }
            NextPod::Unknown => return Outlook::Unknown,
        };
        staleness.map_or(Outlook::Same, Outlook::Stale)
    }

    fn next_pod(&mut self, workload: Workload) -> &NextPod {
        let uid = text(workload.source, "/metadata/uid");
        self.next_pods.entry(uid.into()).or_insert_with(|| {
            let new = workload.new_pod();
            if let Some(wiring) = wiring::inspect(&new.pod) {
                return NextPod::WiredInTemplate(wiring.fingerprint);
            }
            match self.admission.preview(&new) {
                Preview::Wired(entry, plan) => {
                    let injector = Some(entry.injector).filter(|injector| injector.is_down());
                    let stopped_injector = injector.map(|it| printable(name(&it.webhook)));
                    NextPod::Wired {
                        image: sidecar_image(&plan).into(),
                        limit_range: wiring::inspect(&plan.wired)
                            .map(|it| it.limit_range)
                            .unwrap_or_default(),
                        digest: plan.digest,
                        stopped_injector,
                    }
                }
                Preview::Refused(_, why) => NextPod::Refused(printable(&why.to_string())),
                Preview::NotSelected => NextPod::NotSelected,
                Preview::Unknown => NextPod::Unknown,
            }
        })
    }
}
