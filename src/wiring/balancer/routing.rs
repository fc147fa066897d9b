//! Finds the Ingresses and routes that send requests to a Service.

use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::RolloutSpec;

/// The Ingresses that route to a Service, each once and in the order of the input.
pub(crate) fn ingresses_to<'a>(catalog: &Catalog<'a>, service: &Object) -> Vec<&'a Object<'a>> {
    let mut found = catalog.naming("Ingress", service);
    // Argo Rollouts adds its Services to its Ingresses only in the cluster.
    for rollout in catalog.naming("Rollout", service) {
        for name in RolloutSpec::new(rollout.spec()).alb_ingress_names() {
            found.extend(catalog.find("Ingress", rollout.namespace, name));
        }
    }
    found.sort_by_key(|ingress| &ingress.input_index);
    found.dedup_by_key(|ingress| &ingress.input_index);
    found
}

/// The routes of the Gateway API that lead to a Service.
pub(crate) fn routes_to<'a>(catalog: &Catalog<'a>, service: &Object) -> Vec<&'a Object<'a>> {
    ["HTTPRoute", "GRPCRoute"].iter().flat_map(|kind| catalog.naming(kind, service)).collect()
}

/// The class of an Ingress. The older annotation wins over the field.
pub(crate) fn ingress_class<'a>(ingress: &Object<'a>) -> Option<&'a str> {
    ingress.annotation("kubernetes.io/ingress.class").or(ingress.as_ingress().class_name())
}
