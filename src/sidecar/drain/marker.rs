//! Records a manual drain and a snooze in files, so that both outlive a restart of the sidecar.
//!
//! The files are in `/dev/shm`, which belongs to the pod and outlives each container, so no volume
//! is needed. Each holds the ID of the process that wrote it, and for a snooze also when that ends.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tracing::warn;

use crate::support::text;

/// A file that holds a process ID and a time is shorter than this.
const MAX_SIZE: u64 = 32;
const DRAIN: &str = "drain";
const SNOOZE: &str = "snooze";

/// Reads and writes this sidecar's marker files, which may or may not exist.
#[derive(Clone)]
pub(crate) struct Marker {
    /// The end of each file's name, which tells this sidecar's files from those of others.
    id: String,
    /// Whether the sidecar is stopping for good, so that no file may be written any more.
    is_discarded: Arc<AtomicBool>,
}

impl Marker {
    /// Chooses the files' names. Outside a pod, or with `hostIPC`, other sidecars share the folder.
    /// So a name has a hash of `identity` and of what only a restart of this same sidecar keeps:
    /// its network namespace, its pod and its parent process.
    pub(crate) fn new(identity: &str) -> Self {
        let network = fs::read_link("/proc/self/ns/net").unwrap_or_default();
        let pod = source_of_etc_hosts();
        let parent = std::os::unix::process::parent_id();
        let id = text::short_hash(&format!("{identity} {network:?} {pod:?} {parent}"));
        Self { id, is_discarded: Arc::default() }
    }

    /// Whether a manual drain is recorded.
    pub(super) fn is_set(&self) -> bool {
        self.read(DRAIN).is_some()
    }

    /// Records a manual drain.
    pub(super) fn set(&self) {
        self.write(DRAIN, "");
    }

    /// Removes the record of a manual drain.
    pub(super) fn clear(&self) {
        self.remove(DRAIN);
    }

    /// Returns when the recorded snooze ends, if there is one.
    pub(crate) fn snooze_end(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis(self.read(SNOOZE)?.parse().ok()?))
    }

    /// Records a snooze that lasts until `end`.
    pub(crate) fn set_snooze(&self, end: SystemTime) {
        let millis = end.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        self.write(SNOOZE, &format!(" {millis}"));
    }

    /// Removes the record of a snooze.
    pub(crate) fn clear_snooze(&self) {
        self.remove(SNOOZE);
    }

    /// Removes both records and makes no others, so that the next sidecar finds none.
    pub(super) fn discard(&self) {
        self.is_discarded.store(true, Relaxed);
        self.clear();
        self.clear_snooze();
    }

    fn path(&self, kind: &str) -> PathBuf {
        format!("/dev/shm/probeshim-{kind}-{}", self.id).into()
    }

    /// Writes this process's ID and then `rest`. A failure only gets a warning, since the drain or
    /// snooze works without the file.
    fn write(&self, kind: &str, rest: &str) {
        if self.is_discarded.load(Relaxed) {
            return;
        }
        let path = self.path(kind);
        _ = fs::remove_file(&path);
        let content = format!("{}{rest}", process::id());
        let written = File::create_new(&path).and_then(|mut to| to.write_all(content.as_bytes()));
        if let Err(error) = written {
            warn!(
                "a restart of the sidecar will end this {kind}: cannot write to /dev/shm: {error}"
            );
        }
    }

    /// Removes the file, unless it belongs to another sidecar that is still running.
    fn remove(&self, kind: &str) {
        if self.read(kind).is_some() {
            _ = fs::remove_file(self.path(kind));
        }
    }

    /// Returns what follows the process ID, if this process or one that has ended wrote the file.
    /// Anyone may write to the folder, so only a small regular file of this user's counts.
    fn read(&self, kind: &str) -> Option<String> {
        let path = self.path(kind);
        let file = fs::symlink_metadata(&path).ok()?;
        let own_user = fs::symlink_metadata("/proc/self/stat").ok()?.uid();
        if !file.is_file() || file.len() >= MAX_SIZE || file.uid() != own_user {
            return None;
        }
        let content = fs::read_to_string(&path).ok()?;
        let (writer, rest) = content.split_once(' ').unwrap_or((&content, ""));
        let writer: u32 = writer.parse().ok()?;
        let has_ended = !Path::new(&format!("/proc/{writer}")).exists();
        (writer == process::id() || has_ended).then(|| rest.into())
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
