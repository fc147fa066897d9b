//! Reads the wiring that a live pod or workload has, for the kubectl plugin.

use super::earlier::Earlier;
use super::shape;
use crate::rules::verdict::Probe;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::migration;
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
    /// Each probe that calls the sidecar, with its container's name.
    pub probes_to_sidecar: Vec<(String, Probe)>,
    /// The same for a template and the pods that are made from it, and for no other wiring.
    pub fingerprint: String,
    /// The bounds and defaults for containers that its LimitRanges set then. Null if they set none.
    pub limit_range: serde_json::Value,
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
        probes_to_sidecar: probes_to_sidecar(&earlier),
        fingerprint: fingerprint(&earlier),
        limit_range: earlier
            .record
            .settings
            .limit_range
            .as_ref()
            .map(Node::to_json)
            .unwrap_or_default(),
        original: earlier.restored().to_json(),
    })
}

fn probes_to_sidecar(earlier: &Earlier) -> Vec<(String, Probe)> {
    let names = earlier.workload.pod_spec().containers().iter().map(|container| container.name());
    let probes = names.flat_map(|name| Probe::ALL.map(|kind| (name, kind)));
    let wired = probes.filter(|(name, kind)| earlier.wired_probe(name, *kind).is_some());
    wired.map(|(name, kind)| (name.into(), kind)).collect()
}

/// The parts of the wiring that admission leaves alone. A webhook may add variables, mounts and
/// resources to the sidecar, and move its image to another registry.
fn fingerprint(earlier: &Earlier) -> String {
    let image = earlier.sidecar.image().and_then(|image| image.rsplit('/').next());
    let tag = image.and_then(|image| image.split('@').next());
    let record = migration::record_text(&earlier.workload);
    format!("{:?}", (tag, earlier.sidecar.args(), earlier.config_in_variable(), record))
}
