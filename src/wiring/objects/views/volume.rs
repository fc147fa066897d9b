//! A pod's volumes, and where its containers mount them.

use std::path::{Path, PathBuf};

use super::data::{DataKind, DataRef};
use super::key;
use super::view::{List, count, is_true, name_of, view};
use crate::yaml::Node;

view! {
    /// One entry of a pod's `volumes`.
    Volume
}

impl<'a> Volume<'a> {
    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    /// Whether the kubelet writes its files, from a ConfigMap, a Secret or the pod's own fields.
    /// Such a volume is always mounted read-only.
    pub(crate) fn is_projected(self) -> bool {
        let kinds = [key::CONFIG_MAP, key::SECRET, key::DOWNWARD_API, key::PROJECTED];
        kinds.iter().any(|kind| self.0.get(kind).is_some())
    }

    pub(crate) fn is_empty_dir(self) -> bool {
        self.0.get(key::EMPTY_DIR).is_some()
    }

    pub(crate) fn is_claim(self) -> bool {
        self.0.get("persistentVolumeClaim").is_some()
    }

    /// Where its files come from: each source of a `projected` volume, or else the volume itself.
    pub(crate) fn sources(self) -> impl Iterator<Item = VolumeSource<'a>> {
        let projected = self.0.get(key::PROJECTED);
        let listed = List::under(self.0.at(&[key::PROJECTED]), key::SOURCES);
        listed.iter().chain(projected.is_none().then_some(VolumeSource(self.0)))
    }

    /// The files that its sources list by name.
    pub(crate) fn items(self) -> impl Iterator<Item = VolumeItem<'a>> {
        self.sources().flat_map(VolumeSource::items)
    }

    /// The mode that it sets for one of its files. `path` is relative to the volume.
    pub(crate) fn mode_of(self, path: &Path) -> Option<u64> {
        let item = self.items().find(|item| item.is_at(path));
        let default = || self.0.entries().find_map(|(_, source)| count(source, key::DEFAULT_MODE));
        item.and_then(|item| count(item.0, key::MODE)).or_else(default)
    }
}

view! {
    /// One thing that supplies a volume's files, such as a ConfigMap.
    VolumeSource
}

impl<'a> VolumeSource<'a> {
    /// The ConfigMap or the Secret, if the source is one of those.
    pub(crate) fn data(self) -> Option<DataRef<'a>> {
        match self.0.get(key::SECRET) {
            Some(node) => Some(DataRef { kind: DataKind::Secret, node }),
            None => self.config_map(),
        }
    }

    pub(crate) fn config_map(self) -> Option<DataRef<'a>> {
        Some(DataRef { kind: DataKind::ConfigMap, node: self.0.get(key::CONFIG_MAP)? })
    }

    /// The files that it lists by name. If it lists none, each key of its object is a file.
    pub(crate) fn items(self) -> impl Iterator<Item = VolumeItem<'a>> {
        self.0.entries().flat_map(|(_, settings)| List::under(settings, key::ITEMS))
    }
}

view! {
    /// One entry of a volume's `items`, which says where a key's file goes.
    VolumeItem
}

impl<'a> VolumeItem<'a> {
    pub(crate) fn key(self) -> Option<&'a str> {
        self.0.text(key::KEY)
    }

    /// The file's path within the volume.
    pub(crate) fn path(self) -> Option<&'a str> {
        self.0.text(key::PATH)
    }

    /// Whether its file has this path within the volume.
    pub(crate) fn is_at(self, path: &Path) -> bool {
        self.path().is_some_and(|own| Path::new(own) == path)
    }
}

view! {
    /// One entry of a container's `volumeMounts`.
    VolumeMount
}

impl<'a> VolumeMount<'a> {
    /// Makes a writable mount of a volume.
    pub(crate) fn build(volume: &str, mount_path: &str) -> Node {
        Node::map([(key::NAME, volume.into()), (key::MOUNT_PATH, mount_path.into())])
    }

    /// Makes a read-only mount of a volume.
    pub(crate) fn build_read_only(volume: &str, mount_path: &str) -> Node {
        let mut mount = Self::build(volume, mount_path);
        VolumeMountMut(&mut mount).make_read_only();
        mount
    }

    /// The name of its volume.
    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    pub(crate) fn mount_path(self) -> &'a str {
        self.0.text(key::MOUNT_PATH).unwrap_or_default()
    }

    pub(crate) fn sub_path(self) -> Option<&'a str> {
        self.0.text(key::SUB_PATH)
    }

    pub(crate) fn sub_path_expr(self) -> Option<&'a str> {
        self.0.text(key::SUB_PATH_EXPR)
    }

    pub(crate) fn is_read_only(self) -> bool {
        is_true(self.0, key::READ_ONLY)
    }

    /// The path within the volume of a file that this mount holds.
    pub(crate) fn path_in_volume(self, file: &str) -> PathBuf {
        let in_mount = Path::new(file).strip_prefix(self.mount_path()).unwrap_or(Path::new(""));
        Path::new(self.sub_path().unwrap_or_default()).join(in_mount)
    }
}

/// Edits a volume mount.
pub(crate) struct VolumeMountMut<'a>(&'a mut Node);

impl<'a> VolumeMountMut<'a> {
    pub(crate) fn new(mount: &'a mut Node) -> Self {
        Self(mount)
    }

    /// Makes the mount read-only. It also stops passing mounts on to the host, which needs privileges.
    pub(crate) fn make_read_only(&mut self) {
        if self.0.text(key::MOUNT_PROPAGATION) == Some("Bidirectional") {
            self.0.set(key::MOUNT_PROPAGATION, "HostToContainer");
        }
        self.0.set(key::READ_ONLY, true);
    }
}
