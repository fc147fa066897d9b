//! Who may open a file on one of a pod's volumes, as far as the manifest shows.

use std::path::Path;

use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Workload, mount_holding, mount_path, volume_sources};
use crate::yaml::Node;

const READABLE_BY_OTHERS: u64 = 0o004;

#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    All,
    /// Perhaps only the user of the container that mounts it.
    Owner,
    /// Only root, which the sidecar never is.
    Root,
}

/// `container` is the one in which `file` has that path.
pub fn readers(workload: &Workload, container: &Node, file: &str) -> Readers {
    let Some(mount) = mount_holding(container, file) else { return Readers::Owner };
    let Some(volume) = named(workload.pod().at(&["volumes"]), name_of(mount)) else {
        return Readers::Owner;
    };
    let within = Path::new(file).strip_prefix(mount_path(mount)).unwrap_or(Path::new(""));
    if !workload.is_projected(name_of(mount)) {
        // Anyone may enter an emptyDir, and the usual umask lets anyone read a file there.
        let is_open = volume.get("emptyDir").is_some() && within.components().count() <= 1;
        return if is_open { Readers::All } else { Readers::Owner };
    }
    let path = Path::new(mount.text("subPath").unwrap_or_default()).join(within);
    // With an fsGroup, the kubelet lets every container of the pod read it.
    let has_group = !workload.pod().at(&["securityContext", "fsGroup"]).is_null();
    if has_group || mode(volume, &path).is_none_or(|mode| mode & READABLE_BY_OTHERS != 0) {
        Readers::All
    } else if workload.is_non_root(container) {
        // Something that the manifest does not show lets the app in, such as OpenShift's fsGroup.
        Readers::Owner
    } else {
        Readers::Root
    }
}

/// The mode that a volume sets for one of the files that the kubelet writes into it.
pub fn mode(volume: &Node, path: &Path) -> Option<u64> {
    let sources = volume_sources(volume).flat_map(Node::entries);
    let mut items = sources.flat_map(|(_, source)| source.at(&["items"]).items());
    let item = items.find(|item| item.text("path").is_some_and(|own| Path::new(own) == path));
    let default = volume.entries().find_map(|(_, source)| source.get("defaultMode"));
    item.and_then(|item| item.get("mode")).or(default)?.as_count()
}
