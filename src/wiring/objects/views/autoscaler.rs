//! A HorizontalPodAutoscaler of any API version, or a ScaledObject of KEDA, which makes one.

use super::key;
use super::view::{name_of, present, view};
use crate::yaml::Node;

view! {
    /// The `spec` of an autoscaler.
    AutoscalerSpec
}

impl<'a> AutoscalerSpec<'a> {
    /// The kind of the workload that it scales. KEDA takes a missing one for a Deployment.
    pub(crate) fn target_kind(self) -> &'a str {
        self.0.at(&[key::SCALE_TARGET_REF]).text(key::KIND).unwrap_or("Deployment")
    }

    pub(crate) fn target_name(self) -> &'a str {
        name_of(self.0.at(&[key::SCALE_TARGET_REF]))
    }

    /// Whether it scales by the use of `resource` as a share of the whole pod's requests.
    pub(crate) fn reads_pod_utilization(self, resource: &str) -> bool {
        let metrics = self.0.at(&[key::METRICS]).items();
        let triggers = self.0.at(&[key::TRIGGERS]).items();
        if metrics.is_empty() && triggers.is_empty() {
            // This is the default metric, and the only one that `autoscaling/v1` has.
            return resource == "cpu";
        }
        metrics.iter().any(|metric| is_utilization_metric(metric, resource))
            || triggers.iter().any(|trigger| is_utilization_trigger(trigger, resource))
    }
}

/// Whether an entry of a HorizontalPodAutoscaler's `metrics` is a `Resource` with a percentage.
fn is_utilization_metric(metric: &Node, resource: &str) -> bool {
    let source = metric.at(&[key::RESOURCE]);
    let percentage = present(source.at(&[key::TARGET]), key::AVERAGE_UTILIZATION)
        .or(present(source, key::TARGET_AVERAGE_UTILIZATION));
    name_of(source) == resource && percentage.is_some()
}

/// The same for an entry of a ScaledObject's `triggers`.
fn is_utilization_trigger(trigger: &Node, resource: &str) -> bool {
    let settings = trigger.at(&[key::METADATA]);
    trigger.text(key::TYPE) == Some(resource)
        && trigger.text(key::METRIC_TYPE).or(settings.text(key::TYPE)) == Some("Utilization")
        && settings.text(key::CONTAINER_NAME).is_none_or(str::is_empty)
}
