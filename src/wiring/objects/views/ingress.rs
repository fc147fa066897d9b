//! An Ingress, and the Services that it routes to.

use super::key;
use super::view::{List, name_of, view};

view! {
    /// The `spec` of an Ingress.
    IngressSpec
}

impl<'a> IngressSpec<'a> {
    pub(crate) fn class_name(self) -> Option<&'a str> {
        self.0.text(key::INGRESS_CLASS_NAME)
    }

    /// The paths of all its rules.
    pub(crate) fn paths(self) -> impl Iterator<Item = IngressPath<'a>> {
        let rules = self.0.at(&[key::RULES]).items().iter();
        rules.flat_map(|rule| List::under(rule.at(&[key::HTTP]), key::PATHS))
    }

    /// The Service that gets the requests that match no rule.
    pub(crate) fn default_backend(self) -> Option<IngressBackend<'a>> {
        self.0.at(&[key::DEFAULT_BACKEND]).get(key::SERVICE).map(IngressBackend)
    }

    /// The backends of its paths, and then its default backend.
    pub(crate) fn backends(self) -> impl Iterator<Item = IngressBackend<'a>> {
        self.paths().filter_map(IngressPath::backend).chain(self.default_backend())
    }
}

view! {
    /// One path of an Ingress's rule.
    IngressPath
}

impl<'a> IngressPath<'a> {
    /// The path that requests must match, which is `/` by default.
    pub(crate) fn path(self) -> &'a str {
        self.0.text(key::PATH).filter(|path| !path.is_empty()).unwrap_or("/")
    }

    /// The Service that gets the requests. `None` if they go to another kind of resource.
    pub(crate) fn backend(self) -> Option<IngressBackend<'a>> {
        self.0.at(&[key::BACKEND]).get(key::SERVICE).map(IngressBackend)
    }
}

view! {
    /// The Service, and the port of it, to which an Ingress sends requests.
    IngressBackend
}

impl<'a> IngressBackend<'a> {
    pub(crate) fn service_name(self) -> &'a str {
        name_of(self.0)
    }

    /// The name or the number of the Service's port, as it is written.
    pub(crate) fn port(self) -> Option<&'a str> {
        let port = self.0.at(&[key::PORT]);
        port.text(key::NAME).or(port.text(key::NUMBER))
    }
}
