//! The ports that a container declares, and references to them.

use super::key;
use super::view::{count, name_of, view};
use crate::yaml::Node;

view! {
    /// One entry of a container's `ports`.
    ContainerPort
}

impl<'a> ContainerPort<'a> {
    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    /// Reads the number even if it is in quotes, so that the drain does not overlook the port.
    pub(crate) fn number(self) -> Option<u64> {
        count(self.0, key::CONTAINER_PORT)
            .or_else(|| self.0.text(key::CONTAINER_PORT)?.parse().ok())
    }

    pub(crate) fn host_port(self) -> Option<u64> {
        count(self.0, key::HOST_PORT)
    }

    pub(crate) fn is_tcp(self) -> bool {
        is_tcp(self.0)
    }
}

/// Whether an entry of a list of ports is for TCP, which is the default protocol.
pub(super) fn is_tcp(port: &Node) -> bool {
    matches!(port.text(key::PROTOCOL), None | Some("TCP"))
}

view! {
    /// A port that is given by number or by name, as in a probe or a Service's `targetPort`.
    PortRef
}

impl<'a> PortRef<'a> {
    /// The number, if it is written as one.
    pub(crate) fn number(self) -> Option<u64> {
        self.0.as_count()
    }

    /// The name or the number, as it is written.
    pub(crate) fn text(self) -> Option<&'a str> {
        self.0.as_text()
    }
}
