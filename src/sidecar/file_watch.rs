//! Waits for a file to change. It uses inotify where that works, so that an idle sidecar never
//! wakes, and polls elsewhere.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How often a file is polled where inotify does not work.
const POLL: Duration = Duration::from_secs(1);

/// The metadata of a file, which differs after each change to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    /// In seconds and nanoseconds.
    changed_at: (i64, i64),
}

/// Returns the stamp of the file that `path` leads to, or `None` if there is no such file.
pub(crate) fn stamp_of(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok()?;
    let changed_at = (file.ctime(), file.ctime_nsec());
    Some(Stamp { device: file.dev(), inode: file.ino(), size: file.size(), changed_at })
}

/// Watches one path, whichever file it comes to lead to.
pub(crate) struct FileWatch {
    path: PathBuf,
    #[cfg(target_os = "linux")]
    inotify: Option<inotify::Inotify>,
}

impl FileWatch {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            #[cfg(target_os = "linux")]
            inotify: inotify::Inotify::new().ok(),
        }
    }

    /// Returns once the file's stamp is no longer `known`.
    pub(crate) async fn changed_from(&self, known: Option<Stamp>) {
        loop {
            // The watch is set before the stamp is read, so that no change falls between them.
            #[cfg(target_os = "linux")]
            let watching = self.inotify.as_ref().filter(|it| it.watch(&self.path).is_ok());
            if stamp_of(&self.path) != known {
                return;
            }
            #[cfg(target_os = "linux")]
            if let Some(inotify) = watching
                && inotify.next_event().await.is_ok()
            {
                continue;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

#[cfg(target_os = "linux")]
mod inotify {
    use std::io;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    use tokio::io::Interest;
    use tokio::net::unix::pipe::Receiver;

    /// The most symbolic links that are followed, as in Linux.
    const MAX_LINKS: usize = 40;
    /// The magic numbers of ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. On other file systems, such
    /// as NFS and a virtual machine's shared folders, a file can change without this kernel hearing
    /// of it.
    const LOCAL_FILE_SYSTEMS: [u32; 6] =
        [0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0x0102_1994, 0x794C_7630];

    /// An inotify descriptor. tokio's pipe type is used to read it without blocking.
    pub(crate) struct Inotify(Receiver);

    impl Inotify {
        pub(crate) fn new() -> io::Result<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            Receiver::from_owned_fd_unchecked(events).map(Self)
        }

        /// Watches each folder, link and file on the way to `path`, since a ConfigMap's update swaps
        /// a link above the file. What else happens in those folders makes no event.
        pub(crate) fn watch(&self, path: &Path) -> io::Result<()> {
            let mut paths = vec![std::path::absolute(path)?];
            for _ in 0..MAX_LINKS {
                let Some(path) = paths.pop() else { return Ok(()) };
                for part in path.ancestors() {
                    let kind = part.symlink_metadata()?.file_type();
                    let mut events = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
                    // A file that is removed or replaced while it is open reports only ATTRIB.
                    events.set(WatchFlags::MODIFY | WatchFlags::ATTRIB, !kind.is_dir());
                    inotify::add_watch(&self.0, part, events | WatchFlags::DONT_FOLLOW)?;
                    if kind.is_symlink() {
                        paths.push(part.with_file_name(part.read_link()?));
                    } else if !kind.is_dir() && !is_local(part)? {
                        return Err(io::ErrorKind::Unsupported.into());
                    }
                }
            }
            Err(rustix::io::Errno::LOOP.into())
        }

        /// Waits for an event, and then discards all that are queued.
        pub(crate) async fn next_event(&self) -> io::Result<()> {
            loop {
                self.0.ready(Interest::READABLE).await?;
                let reads = std::iter::from_fn(|| self.0.try_read(&mut [0; 512]).ok());
                if reads.count() > 0 {
                    return Ok(());
                }
            }
        }
    }

    /// Whether `file` is on a file system on which inotify sees every change.
    fn is_local(file: &Path) -> io::Result<bool> {
        Ok(LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(file)?.f_type as u32)))
    }
}
