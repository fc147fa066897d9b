//! The objects of the Gateway API: gateways, routes and policies.

use super::key;
use super::view::{List, name_of, view};

view! {
    /// The `spec` of a Gateway.
    GatewaySpec
}

impl<'a> GatewaySpec<'a> {
    pub(crate) fn class_name(self) -> Option<&'a str> {
        self.0.text(key::GATEWAY_CLASS_NAME)
    }
}

view! {
    /// The `spec` of an HTTPRoute or a GRPCRoute.
    RouteSpec
}

impl<'a> RouteSpec<'a> {
    /// The Gateways that it is attached to.
    pub(crate) fn parents(self) -> List<'a, ObjectRef<'a>> {
        List::under(self.0, key::PARENT_REFS)
    }

    /// The Services that its rules send requests to.
    pub(crate) fn backends(self) -> impl Iterator<Item = ObjectRef<'a>> {
        let rules = self.0.at(&[key::RULES]).items().iter();
        rules.flat_map(|rule| List::under(rule, key::BACKEND_REFS))
    }
}

view! {
    /// The `spec` of a policy that is attached to another object, such as a HealthCheckPolicy.
    PolicySpec
}

impl<'a> PolicySpec<'a> {
    /// The object that it is attached to.
    pub(crate) fn target(self) -> ObjectRef<'a> {
        ObjectRef(self.0.at(&[key::TARGET_REF]))
    }
}

view! {
    /// A reference from a route or a policy to another object.
    ObjectRef
}

impl<'a> ObjectRef<'a> {
    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    /// The object's namespace. With none, it is that of the route or the policy.
    pub(crate) fn namespace(self) -> Option<&'a str> {
        self.0.text(key::NAMESPACE)
    }
}
