//! The facts about its pod that a sidecar cannot find out by itself. Pure.
//!
//! Wiring reads them from the manifests, and writes them as JSON into one variable of the sidecar.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::drain::Drain;

/// What wiring has told the sidecar about its pod.
///
/// Any fact may be missing: on a VM there is no wiring, and a pod may keep older wiring under a
/// newer image. So each field's default means "not told", and a new fact for which that differs
/// from "no" is an `Option`. Unknown keys are ignored, so that an image can be rolled back.
///
/// The fields are in alphabetical order, as Helm writes them, so that both give the same text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodFacts {
    /// The TCP ports that the pod's containers declare.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub app_ports: Vec<u16>,
    /// The `drain.delay` that the pod's load balancer needs. The config's own value wins.
    #[serde(rename = "defaultDelaySeconds", with = "seconds")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_delay: Option<Duration>,
    /// The `drain.timeout` that the pod's load balancer, or the app's work, needs. The pod's grace
    /// period allows for it. The config's own value wins.
    #[serde(rename = "defaultTimeoutSeconds", with = "seconds")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_timeout: Option<Duration>,
    /// How much later than usual the sidecar's preStop hook may start, under a small CPU limit.
    #[serde(rename = "hookDelaySeconds", with = "seconds")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook_delay: Option<Duration>,
    /// How long a preStop hook slept before the drain replaced it. No drain is shorter than this.
    #[serde(rename = "leastDelaySeconds", with = "seconds")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub least_delay: Option<Duration>,
    /// Whether any liveness probe of the app calls the sidecar. If none does, a snooze cannot work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub liveness_calls_sidecar: Option<bool>,
    /// Whether the sidecar is a native one. It then gets SIGTERM only after the app has exited, or
    /// when it is restarted alone, so its SIGTERM is never a reason to tell the app to stop.
    #[serde(skip_serializing_if = "is_false")]
    pub native_sidecar: bool,
    /// Whether the pod has a network of its own, unlike one with `hostNetwork`. A call from inside
    /// that network then comes from one of the pod's containers.
    #[serde(skip_serializing_if = "is_false")]
    pub own_network: bool,
    /// The readiness probes that call the sidecar. If there are none, no drain can take the pod out
    /// of its Services.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness_probes: Option<Vec<ReadinessProbe>>,
    /// Whether the kubelet's readiness probe goes on passing while the pod terminates. kube-proxy
    /// falls back on a terminating pod only while it is ready.
    #[serde(skip_serializing_if = "is_false")]
    pub ready_while_terminating: bool,
    /// Whether the pod's replacement may start only after it has gone, as in a StatefulSet. A wait
    /// that helps no client then lengthens an outage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_late: Option<bool>,
    /// The checks that no probe calls, each with the seconds after which the sidecar fetches it again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uncalled_checks: BTreeMap<String, u32>,
}

/// The timing of a readiness probe that calls the sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReadinessProbe {
    pub failure_threshold: u32,
    pub period_seconds: u32,
}

impl PodFacts {
    /// The sidecar's environment variable that holds the JSON.
    pub(crate) const VARIABLE: &str = "PROBESHIM_POD";

    /// Reads the variable's value. The error names the variable and the cause.
    pub(crate) fn from_json(json: &str) -> Result<Self, String> {
        serde_json::from_str(json)
            .map_err(|error| format!("{} does not describe a pod: {error}", Self::VARIABLE))
    }

    /// How often the sidecar fetches the check of this name by itself. `None` if a probe calls it.
    pub(crate) fn uncalled_period(&self, check: &str) -> Option<Duration> {
        self.uncalled_checks.get(check).map(|seconds| Duration::from_secs((*seconds).max(1).into()))
    }

    /// Returns the variable's value, which leaves out each fact that has its default.
    pub(crate) fn to_json(&self) -> String {
        // Only a map with keys that are not strings could fail to serialise.
        serde_json::to_string(self).unwrap_or_default()
    }
}

fn is_false(fact: &bool) -> bool {
    !fact
}

/// Writes and reads a duration as a whole number of seconds, as Kubernetes does.
mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(
        time: &Option<Duration>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        time.map(|time| u32::try_from(time.as_secs()).unwrap_or(u32::MAX)).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Duration>, D::Error> {
        let seconds = Option::<u32>::deserialize(from)?;
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }
}

impl Drain {
    /// Returns the drain settings that are in force in a pod with these facts.
    pub(crate) fn in_pod(&self, facts: &PodFacts) -> Self {
        let delay = facts.default_delay.filter(|_| !self.sets_delay).unwrap_or(self.delay);
        let timeout = facts.default_timeout.filter(|_| !self.sets_timeout).unwrap_or(self.timeout);
        let least_delay = facts.least_delay.unwrap_or_default();
        // A longer delay lengthens the timeout too, so that the later steps keep their time.
        let added_delay = least_delay.saturating_sub(delay);
        Self {
            delay: delay.max(least_delay),
            timeout: timeout.saturating_add(added_delay).max(least_delay),
            ..self.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_stays_the_same() {
        let seconds = |count| Some(Duration::from_secs(count));
        let every_fact = PodFacts {
            app_ports: vec![80, 443],
            default_delay: seconds(40),
            default_timeout: seconds(90),
            hook_delay: seconds(3),
            least_delay: seconds(5),
            liveness_calls_sidecar: Some(true),
            native_sidecar: true,
            own_network: true,
            readiness_probes: Some(vec![ReadinessProbe {
                failure_threshold: 3,
                period_seconds: 10,
            }]),
            ready_while_terminating: true,
            replaced_late: Some(false),
            uncalled_checks: [("app".into(), 30)].into(),
        };
        let json = r#"{"appPorts":[80,443],"defaultDelaySeconds":40,"defaultTimeoutSeconds":90,"hookDelaySeconds":3,"leastDelaySeconds":5,"livenessCallsSidecar":true,"nativeSidecar":true,"ownNetwork":true,"readinessProbes":[{"failureThreshold":3,"periodSeconds":10}],"readyWhileTerminating":true,"replacedLate":false,"uncalledChecks":{"app":30}}"#;
        for (facts, json) in [(every_fact, json), (PodFacts::default(), "{}")] {
            assert_eq!(facts.to_json(), json);
            assert_eq!(PodFacts::from_json(json), Ok(facts));
        }
    }

    #[test]
    fn a_newer_fact_is_ignored_and_a_bad_value_is_refused() {
        assert_eq!(PodFacts::from_json(r#"{"newer": [1]}"#), Ok(PodFacts::default()));
        for json in ["{", r#"{"appPorts": [70000]}"#, r#"{"leastDelaySeconds": 99999999999}"#] {
            assert!(PodFacts::from_json(json).unwrap_err().starts_with("PROBESHIM_POD "), "{json}");
        }
    }
}
