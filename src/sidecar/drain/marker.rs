//! Keeps a drain that was ordered by hand across a restart of the sidecar, in `/dev/shm`. That
//! belongs to the pod and outlives each container, so no volume is needed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;

use tracing::warn;

use crate::support::text;

pub struct Marker(PathBuf);

impl Marker {
    /// Outside a pod, or with `hostIPC`, other sidecars share the folder. So the file's name is a
    /// hash of `identity` and of what only a restart keeps: the network, the pod and the parent.
    pub fn new(identity: &str) -> Self {
        let network = fs::read_link("/proc/self/ns/net").unwrap_or_default();
        let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
        // The kubelet mounts this file from a folder that is named after the pod's UID.
        let hosts = mounts.lines().find(|mount| mount.split(' ').nth(4) == Some("/etc/hosts"));
        let pod = hosts.and_then(|mount| mount.split(' ').nth(3));
        let supervisor = std::os::unix::process::parent_id();
        let name = text::short_hash(&format!("{identity} {network:?} {pod:?} {supervisor}"));
        Self(format!("/dev/shm/probeshim-drain-{name}").into())
    }

    /// Whether the file was written by this process, or by one of the same user that has ended.
    pub(super) fn is_set(&self) -> bool {
        let owner = |path: &Path| fs::symlink_metadata(path).ok();
        let is_ours =
            owner(&self.0).zip(owner(Path::new("/proc/self/stat"))).is_some_and(|(file, own)| {
                file.is_file() && file.len() < 16 && file.uid() == own.uid()
            });
        let writer = || fs::read_to_string(&self.0).ok()?.parse::<u32>().ok();
        is_ours
            && writer().is_some_and(|id| {
                id == process::id() || !Path::new(&format!("/proc/{id}")).exists()
            })
    }

    pub(super) fn set(&self, is_ordered: bool) {
        if is_ordered || self.is_set() {
            _ = fs::remove_file(&self.0);
        }
        let write =
            || -> io::Result<()> { write!(File::create_new(&self.0)?, "{}", process::id()) };
        if is_ordered && let Err(error) = write() {
            warn!(
                "a restart of the sidecar will end this drain: cannot write to /dev/shm: {error}"
            );
        }
    }
}
