//! Works out what the opt-in label would do to one workload, and what could go wrong.

use probeshim::api::wiring::{self, INJECT_LABEL, PodPlan, Refusal};
use serde_json::Value;

use super::changes;
use super::inventory::Inventory;
use super::report::{Finding, Level, Outcome, WorkloadReport};
use super::trial::Trials;
use crate::plugin::cluster::text;
use crate::plugin::fleet::admission::{Admission, Preview, sidecar_image};
use crate::plugin::fleet::workloads::{NewPod, Workload};
use crate::plugin::printable::{printable, shell_word};
use crate::settings::Settings;

/// The namespace that no injector wires, whatever its values.
const SYSTEM_NAMESPACE: &str = "kube-system";

pub struct Assessment<'a> {
    pub workload: Workload<'a>,
    pub report: WorkloadReport,
    /// Its pod before and after wiring, if a quota must have room for that.
    pub growth: Option<(Value, Value)>,
}

pub struct Assessor<'a> {
    pub admission: &'a Admission,
    pub inventory: &'a Inventory,
    pub trials: &'a Trials<'a>,
}

/// Why a workload would get no sidecar from the label.
enum Unchanged {
    Skipped(Outcome),
    Refused { why: Refusal, is_denied: bool },
}

/// How grave it is that a pod would start with no sidecar.
fn level_of(refusal: &Refusal) -> Level {
    if refusal.is_of_config {
        Level::Breaks
    } else if refusal.is_harmless {
        Level::Ok
    } else {
        Level::Warning
    }
}

impl<'a> Assessor<'a> {
    pub async fn assess(&self, workload: Workload<'a>) -> Assessment<'a> {
        let mut new = workload.new_pod();
        new.context.extend(self.inventory.autoscalers_of(workload));
        let mut report = WorkloadReport {
            namespace: printable(workload.namespace()),
            kind: printable(workload.kind()),
            name: printable(workload.name()),
            outcome: Outcome::Wired,
            config_from: None,
            adds: Vec::new(),
            moved_probes: Vec::new(),
            findings: Vec::new(),
        };
        let mut growth = None;
        match self.plan(workload, &new) {
            Err(Unchanged::Skipped(outcome)) => report.outcome = outcome,
            Err(Unchanged::Refused { why, is_denied: true }) => {
                report.outcome = Outcome::Denied;
                report.findings.push(Finding::breaks(format!("its pods would be denied: {why}")));
            }
            Err(Unchanged::Refused { why, is_denied: false }) => {
                report.outcome = Outcome::NotWired;
                report
                    .findings
                    .push(Finding::new(level_of(&why), format!("it would not be wired: {why}")));
            }
            Ok(plan) => {
                report.config_from = Some(printable(&plan.config_from));
                report.adds = changes::additions(&new.pod, &plan.wired);
                report.moved_probes = changes::moved_probes(&plan.wired);
                report.findings =
                    self.risks(&new.pod, &plan, !report.moved_probes.is_empty()).await;
                let has_quota = !self.inventory.quotas(workload.namespace()).is_empty();
                growth = has_quota.then_some((new.pod, plan.wired));
            }
        }
        Assessment { workload, report, growth }
    }

    /// Plans the pod as the injector would. With no injector to go by, it uses the chart's defaults.
    fn plan(&self, workload: Workload, new: &NewPod) -> Result<PodPlan, Unchanged> {
        if workload.is_wired_in_manifest() || wiring::inspect(&new.pod).is_some() {
            return Err(Unchanged::Skipped(Outcome::AlreadyWired));
        }
        if new.pod["metadata"]["labels"][INJECT_LABEL] == "false" {
            return Err(Unchanged::Skipped(Outcome::OptedOut));
        }
        let is_namespace_left_out =
            !self.admission.injectors().is_empty() || workload.namespace() == SYSTEM_NAMESPACE;
        match self.admission.preview(new) {
            Preview::Wired(_, plan) => Ok(plan),
            Preview::Refused(entry, why) => {
                let is_denied = why.is_of_config && entry.denies_bad_config();
                Err(Unchanged::Refused { why, is_denied })
            }
            Preview::NotSelected if is_namespace_left_out => {
                Err(Unchanged::Skipped(Outcome::NamespaceLeftOut))
            }
            Preview::NotSelected | Preview::Unknown => {
                let image = format!("probeshim:{}", env!("CARGO_PKG_VERSION"));
                let defaults = Settings { image, ..Settings::default() };
                let plan = defaults.plan(&new.pod, &self.admission.surroundings(new), None);
                plan.map_err(|why| Unchanged::Refused { why, is_denied: false })
            }
        }
    }

    /// What could go wrong with a pod that is wired by this plan.
    async fn risks(&self, before: &Value, plan: &PodPlan, moves_probes: bool) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.trials.admission(before, &plan.wired).await);
        findings.extend(self.risk_of_image(before, sidecar_image(plan)));
        // The plan's warning of rights does not know which of them the account has.
        let of_rights = plan.rights.as_ref().map(|rights| &rights.warning);
        let others = plan.warnings.iter().filter(|warning| Some(*warning) != of_rights);
        findings.extend(others.map(Finding::warning));
        for right in plan.rights.iter().flat_map(|rights| &rights.all) {
            let account = before["spec"]["serviceAccountName"].as_str().unwrap_or("default");
            let (level, verb) = match self.trials.has_right(before, right).await {
                Some(true) => continue,
                Some(false) if moves_probes && !right.is_for_events => (Level::Breaks, "lacks"),
                Some(false) => (Level::Warning, "lacks"),
                None => (Level::Warning, "needs"),
            };
            let text = format!("the service account {account} {verb} the right to {}", right.words);
            findings.push(Finding::new(level, text));
        }
        findings
    }

    /// Whether a pod could pull its sidecar's image, as far as the namespace's pods show.
    fn risk_of_image(&self, pod: &Value, image: &str) -> Option<Finding> {
        let namespace = text(pod, "/metadata/namespace");
        let pulls = &self.inventory.pulls;
        if pulls.get(namespace, image).is_some() {
            return pulls.failure(namespace, image).map(Finding::breaks);
        }
        // The chart's Job has started the chart's own image, but nothing has tried an annotation's.
        let settings = self.admission.entries_for(pod).first()?.injector.settings.as_ref()?;
        let image_word = shell_word(image);
        (settings.image != image).then(|| {
            Finding::warning(format!(
                "no pod in {namespace} has pulled the image that probeshim/image names; try it with `kubectl run image-test -n {namespace} -l {INJECT_LABEL}=false --restart=Never --image={image_word} -- --version`, and run precheck again"
            ))
        })
    }
}
