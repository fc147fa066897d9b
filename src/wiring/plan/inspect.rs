//! Reads the wiring that a live pod or workload has, for the kubectl plugin.

use super::earlier::Earlier;
use super::shape;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::stored::WiredBy;
use crate::yaml::Node;

/// What an object's record says of its wiring.
pub struct Wiring {
    /// The release that wired it, if its record can undo the wiring. A chart's or a person's cannot.
    pub version: Option<String>,
    /// Whether its config was adopted from its probes.
    pub is_adopted: bool,
    /// Whether it was wired with `--balancer`.
    pub has_balancer: bool,
    /// The object without its wiring.
    pub original: serde_json::Value,
}

/// The wiring of a pod or a workload. `None` if it has no sidecar, or its record cannot be read.
pub fn inspect(object: &serde_json::Value) -> Option<Wiring> {
    let node = Node::from(object);
    let object = Object::alone(&node);
    let workload = Workload::of(&object)?;
    shape::check(&workload).ok()?;
    let earlier = Earlier::of(workload).ok()??;
    Some(Wiring {
        version: match earlier.record.wired_by {
            WiredBy::Inject(version) => Some(version.to_string()),
            WiredBy::Chart(_) | WiredBy::Hand => None,
        },
        is_adopted: earlier.record.settings.adopted.is_some(),
        has_balancer: earlier.has_balancer(),
        original: earlier.restored().to_json(),
    })
}
