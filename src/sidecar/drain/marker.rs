//! Records a manual drain in a file, so that it outlives a restart of the sidecar.
//!
//! The file is in `/dev/shm`, which belongs to the pod and outlives each container, so no volume is
//! needed. It holds the ID of the process that wrote it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;

use tracing::warn;

use crate::support::text;

/// A file that holds a process ID is shorter than this.
const MAX_SIZE: u64 = 16;

/// The path of this sidecar's marker file, which may or may not exist.
pub(crate) struct Marker(PathBuf);

impl Marker {
    /// Chooses the file's name. Outside a pod, or with `hostIPC`, other sidecars share the folder.
    /// So the name is a hash of `identity` and of what only a restart of this same sidecar keeps:
    /// its network namespace, its pod and its parent process.
    pub(crate) fn new(identity: &str) -> Self {
        let network = fs::read_link("/proc/self/ns/net").unwrap_or_default();
        let pod = source_of_etc_hosts();
        let parent = std::os::unix::process::parent_id();
        let name = text::short_hash(&format!("{identity} {network:?} {pod:?} {parent}"));
        Self(format!("/dev/shm/probeshim-drain-{name}").into())
    }

    /// Whether the file was written by this process, or by one of the same user that has ended.
    pub(super) fn is_set(&self) -> bool {
        let has_ended = |id| !Path::new(&format!("/proc/{id}")).exists();
        self.writer().is_some_and(|id| id == process::id() || has_ended(id))
    }

    /// Writes the file. If that fails the drain still begins, with a warning.
    pub(super) fn set(&self) {
        _ = fs::remove_file(&self.0);
        let written = File::create_new(&self.0).and_then(|mut to| write!(to, "{}", process::id()));
        if let Err(error) = written {
            warn!(
                "a restart of the sidecar will end this drain: cannot write to /dev/shm: {error}"
            );
        }
    }

    /// Removes the file, unless it belongs to another sidecar that is still running.
    pub(super) fn clear(&self) {
        if self.is_set() {
            _ = fs::remove_file(&self.0);
        }
    }

    /// Reads the process ID. Anyone may write to the folder, so only a small regular file of this
    /// user's counts.
    fn writer(&self) -> Option<u32> {
        let file = fs::symlink_metadata(&self.0).ok()?;
        let own_user = fs::symlink_metadata("/proc/self/stat").ok()?.uid();
        if !file.is_file() || file.len() >= MAX_SIZE || file.uid() != own_user {
            return None;
        }
        fs::read_to_string(&self.0).ok()?.parse().ok()
    }
}

/// Returns the path from which `/etc/hosts` is mounted. In a pod it contains the pod's UID.
fn source_of_etc_hosts() -> Option<String> {
    let mounts = fs::read_to_string("/proc/self/mountinfo").ok()?;
    mounts.lines().find_map(|mount| match mount.split(' ').collect::<Vec<_>>()[..] {
        [_id, _parent, _device, source, "/etc/hosts", ..] => Some(source.into()),
        _ => None,
    })
}
