//! The injector's settings, and what they make of a pod. Pure.
//!
//! The chart writes them as JSON, both for the replicas and on the webhook. So the plugin can work
//! out what the injector would do to a pod, with the injector's own code and no call to it.

use std::collections::BTreeSet;

use probeshim::api::wiring::{self, Fleet, Options, PodPlan, Probes, Refusal, Rule};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The annotation of the MutatingWebhookConfiguration that holds the settings.
const ANNOTATION: &str = "injector.probeshim/settings";

/// All that the injector is told about wiring.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// The sidecar's image.
    pub image: String,
    /// The sidecar's resources, as in `requests.cpu=50m,limits.memory=64Mi`.
    pub resources: Option<String>,
    /// The sidecar's log format.
    pub log_format: Option<String>,
    pub image_pull_secrets: Vec<String>,
    /// Which probes call the sidecar, where the checks are adopted.
    pub probes: Option<Probes>,
    /// The defaults, as a config with no checks.
    pub config: Option<String>,
    pub rules: Vec<Rule>,
}

impl Settings {
    /// The settings on a MutatingWebhookConfiguration. `None` if an earlier chart made it.
    pub fn of_webhook(webhook: &Value) -> Option<Self> {
        serde_json::from_str(webhook["metadata"]["annotations"][ANNOTATION].as_str()?).ok()
    }

    /// Loads every config, and runs its tests. The error is safe to print.
    pub fn check(&self) -> Result<(), String> {
        wiring::parse_image(&self.image).map_err(|why| format!("the sidecar's image: {why}"))?;
        let resources = self.resources.as_deref().unwrap_or_default();
        resources.parse::<wiring::Resources>().map_err(|why| format!("the resources: {why}"))?;
        self.fleet(None).check()?;
        let mut names = BTreeSet::new();
        for rule in &self.rules {
            if !names.insert(&rule.name) {
                return Err(format!("two rules are called {}", rule.name));
            }
            self.fleet(Some(&rule.name)).check()?;
        }
        Ok(())
    }

    /// Plans a new pod. `surroundings` are its Namespace and the objects there that wiring reads.
    /// `rule` names the rule that selected it.
    pub fn plan(
        &self,
        pod: &Value,
        surroundings: &[Value],
        rule: Option<&str>,
    ) -> Result<PodPlan, Refusal> {
        wiring::plan_pod(pod, surroundings, Some(&self.fleet(rule)), &self.options())
    }

    /// The digest that [`Self::plan`] would give a pod, which may be wired already. It plans nothing.
    /// `None` if one of the pod's annotations is wrong.
    pub fn digest(
        &self,
        pod: &Value,
        surroundings: &[Value],
        rule: Option<&str>,
    ) -> Option<String> {
        wiring::digest_of_settings(pod, surroundings, &self.fleet(rule), &self.options()).ok()
    }

    fn fleet(&self, rule: Option<&str>) -> Fleet {
        Fleet {
            rule: self.rules.iter().find(|it| Some(it.name.as_str()) == rule).cloned(),
            config: self.config.clone(),
            probes: self.probes,
            image_pull_secrets: self.image_pull_secrets.clone(),
        }
    }

    fn options(&self) -> Options {
        let log_format = self.log_format.clone();
        Options {
            image: Some(self.image.clone()),
            resources: self.resources.as_ref().and_then(|list| list.parse().ok()),
            env: Vec::from_iter(log_format.map(|format| ("PROBESHIM_LOG_FORMAT".into(), format))),
            ..Options::default()
        }
    }
}

/// The name of the rule that an entry of the webhook stands for.
pub fn rule_of_entry(entry: &Value) -> Option<&str> {
    entry["clientConfig"]["service"]["path"].as_str()?.strip_prefix("/mutate/")
}
