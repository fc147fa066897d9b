//! How one object refers to others: by selecting pods, or by naming Services or BackendConfigs.

use super::object::Object;
use super::views::{
    IngressBackend, NetworkPolicySpec, PolicySpec, RolloutSpec, RouteSpec, StringMap,
};
use super::workload::Workload;

/// The labels that a pod must have for the object to select it. `None` if it selects no pods.
pub(crate) fn required_labels<'a>(object: &Object<'a>) -> Option<StringMap<'a>> {
    match (object.group, object.kind) {
        ("", "Service") => {
            let selector = object.as_service().selector();
            selector.iter().next().is_some().then_some(selector)
        }
        // A LimitRange or a ResourceQuota has no such selector, so it takes every pod.
        ("networking.k8s.io", "NetworkPolicy") | ("", "LimitRange" | "ResourceQuota") => {
            Some(NetworkPolicySpec::new(object.spec()).pod_selector().match_labels())
        }
        _ => None,
    }
}

/// Whether a Service, a NetworkPolicy, a LimitRange or a quota applies to the workload's pods.
pub(crate) fn selects(object: &Object, workload: &Workload) -> bool {
    let labels = workload.pod_template().labels();
    // An object that names no namespace may be applied to any.
    let may_share_a_namespace = object.namespace == workload.object.namespace
        || object.namespace.is_empty()
        || workload.object.namespace.is_empty();
    may_share_a_namespace
        && required_labels(object).is_some_and(|required| labels.includes(required))
        && NetworkPolicySpec::new(object.spec()).pod_selector().matches(labels)
}

/// The names of the Services that an object routes to or configures, each once.
pub(crate) fn service_names<'a>(object: &Object<'a>) -> Vec<&'a str> {
    let spec = object.spec();
    let mut names: Vec<_> = match (object.group, object.kind) {
        (_, "Ingress") => {
            let backends = object.as_ingress().backends();
            backends.flat_map(|backend| services_behind(object, backend)).collect()
        }
        (_, "HTTPRoute" | "GRPCRoute") => {
            RouteSpec::new(spec).backends().map(|backend| backend.name()).collect()
        }
        // The group matters, since Azure has a HealthCheckPolicy too, with other fields.
        ("networking.gke.io", "HealthCheckPolicy" | "GCPBackendPolicy") => {
            vec![PolicySpec::new(spec).target().name()]
        }
        ("argoproj.io", "Rollout") => RolloutSpec::new(spec).service_names(),
        _ => Vec::new(),
    };
    names.sort_unstable();
    names.dedup();
    names
}

/// The names of the Services that one backend of an Ingress leads to.
///
/// With the port `use-annotation`, the backend names an action of an AWS ALB instead of a Service.
/// That action is JSON in an annotation, and it names the Services.
fn services_behind<'a>(ingress: &Object<'a>, backend: IngressBackend<'a>) -> Vec<&'a str> {
    if backend.port() != Some("use-annotation") {
        return vec![backend.service_name()];
    }
    let annotation = format!("alb.ingress.kubernetes.io/actions.{}", backend.service_name());
    let action = ingress.annotation(&annotation).unwrap_or_default();
    // Splitting at quotes turns `"serviceName": "web"` into a key, a colon and a value.
    let pieces: Vec<_> = action.split('"').collect();
    let mut names = Vec::new();
    for window in pieces.windows(3) {
        // The controller reads keys in any case, and Argo Rollouts writes `ServiceName`.
        if let [name, colon, value] = window
            && name.eq_ignore_ascii_case("serviceName")
            && colon.trim() == ":"
        {
            names.push(*value);
        }
    }
    names
}

/// Every quoted word in the JSON annotation with which a Service names its GKE BackendConfigs.
/// The names are among these words, which is enough for an index.
pub(crate) fn backend_config_words<'a>(
    object: &Object<'a>,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let annotations = object.metadata().annotations().iter();
    let lists = annotations.filter(|(name, _)| name.ends_with("/backend-config"));
    lists.flat_map(|(_, json)| json.split('"').skip(1).step_by(2))
}
