//! A workload: an object that makes pods, together with the template that it makes them from.

use super::object::Object;
use super::templates::Step;
use super::views::{PodSpec, PodTemplate, key};
use crate::yaml::Node;

/// One pod template, and the object that holds it.
#[derive(Clone, Copy)]
pub(crate) struct Workload<'a> {
    pub object: &'a Object<'a>,
    /// The path from the object to the template.
    pub template_path: &'a [Step<'a>],
}

impl<'a> Workload<'a> {
    /// Makes a workload of each pod template that the object holds.
    pub(crate) fn all_in(object: &'a Object<'a>) -> impl Iterator<Item = Self> {
        object.templates.iter().map(move |path| Self { object, template_path: path })
    }

    /// Makes a workload of the object's first pod template, if it has any.
    pub(crate) fn of(object: &'a Object<'a>) -> Option<Self> {
        Self::all_in(object).next()
    }

    /// If Kubernetes no longer serves its `apiVersion`, returns that and the one to use instead.
    pub(crate) fn removed_version(&self) -> Option<(&'a str, &'static str)> {
        let version = self.object.api_version()?;
        match version {
            "extensions/v1beta1" | "apps/v1beta1" | "apps/v1beta2" => Some((version, "apps/v1")),
            "batch/v1beta1" | "batch/v2alpha1" => Some((version, "batch/v1")),
            _ => None,
        }
    }

    /// Finds the template in a copy of the workload's object, to edit it there.
    pub(crate) fn template_in<'n>(&self, copy: &'n mut Node) -> &'n mut Node {
        self.template_path.iter().fold(copy, |node, step| match *step {
            Step::Key(key) => node.entry(&[key]),
            Step::Item(index) => &mut node.list_mut()[index],
        })
    }

    pub(crate) fn pod_template(&self) -> PodTemplate<'a> {
        let node = self.template_path.iter().fold(self.object.node, |node, step| match *step {
            Step::Key(key) => node.at(&[key]),
            Step::Item(index) => &node.items()[index],
        });
        PodTemplate::new(node)
    }

    pub(crate) fn pod_spec(&self) -> PodSpec<'a> {
        self.pod_template().spec()
    }

    /// How many pods its own `spec` asks for, if it says.
    pub(crate) fn replicas(&self) -> Option<u64> {
        self.object.spec().at(&[key::REPLICAS]).as_count()
    }

    fn has_owner(&self) -> bool {
        !self.object.metadata().owners().is_empty()
    }

    /// Whether an object of one of these kinds made it.
    pub(crate) fn is_owned_by(&self, kinds: &[&str]) -> bool {
        let owners = self.object.metadata().owners();
        owners.iter().filter_map(|owner| owner.kind()).any(|kind| kinds.contains(&kind))
    }

    /// Whether its pods run to completion, and so serve no traffic to drain.
    pub(crate) fn is_job(&self) -> bool {
        if matches!(self.object.kind, "Job" | "CronJob") || self.is_owned_by(&["Job"]) {
            return true;
        }
        // A Pod that nothing owns may be a server, whatever its restart policy.
        let is_bare_pod = self.object.kind == "Pod" && !self.has_owner() && !self.is_helm_hook();
        !is_bare_pod && self.pod_spec().runs_to_completion()
    }

    /// Whether a controller made it from another workload, as in the output of `kubectl get all`.
    pub(crate) fn is_derived(&self) -> bool {
        let can_be_a_copy =
            matches!(self.object.kind, "Pod" | "ReplicaSet" | "ReplicationController");
        (can_be_a_copy && self.has_owner()) || self.is_owned_by(&["CronJob", "ScaledJob"])
    }

    /// Whether it is a Helm hook that soon ends, such as a chart's test pod or migration.
    pub(crate) fn is_short_lived_hook(&self) -> bool {
        self.is_helm_hook() && (self.is_job() || self.object.kind == "Pod")
    }

    /// Whether it is a Helm hook. Some are Deployments that run for as long as the app does.
    pub(crate) fn is_helm_hook(&self) -> bool {
        self.object.annotation("helm.sh/hook").is_some()
    }
}
