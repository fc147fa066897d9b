//! Works out who may open a file on one of a pod's volumes, as far as the manifest shows.

use std::path::Path;

use crate::wiring::objects::views::{Container, PodSpec};

/// The bit of a file's mode that lets every user read it.
const READABLE_BY_OTHERS: u64 = 0o004;

/// The users who can read a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Readers {
    All,
    /// Perhaps only the user of the container that mounts it.
    Owner,
    /// Only root, which the sidecar never is.
    Root,
}

/// Who can read the file that has the path `file` in `container`.
pub(crate) fn readers(pod: PodSpec, container: Container, file: &str) -> Readers {
    let Some(mount) = container.mount_holding(file) else { return Readers::Owner };
    let Some(volume) = pod.volumes().named(mount.name()) else { return Readers::Owner };
    if !volume.is_projected() {
        // Anyone may enter an emptyDir, and the usual umask lets anyone read a file at its top.
        let in_mount = Path::new(file).strip_prefix(mount.mount_path()).unwrap_or(Path::new(""));
        let is_open = volume.is_empty_dir() && in_mount.components().count() <= 1;
        return if is_open { Readers::All } else { Readers::Owner };
    }
    let mode = volume.mode_of(&mount.path_in_volume(file));
    let is_open = mode.is_none_or(|mode| mode & READABLE_BY_OTHERS != 0);
    // With an fsGroup, the kubelet lets every container of the pod read it.
    if is_open || pod.security_context().has_fs_group() {
        Readers::All
    } else if pod.is_non_root(container) {
        // Something that the manifest does not show lets the app in, such as OpenShift's fsGroup.
        Readers::Owner
    } else {
        Readers::Root
    }
}
