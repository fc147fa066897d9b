//! Sleeps until a file may have changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How often to look at a file of whose changes the kernel does not tell.
const POLL: Duration = Duration::from_secs(1);

/// Differs after each change to the file that a path leads to.
pub type Stamp = Option<(u64, u64, u64, i64, i64)>;

pub fn stamp_of(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.dev(), file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}

pub struct FileWatch {
    path: PathBuf,
    #[cfg(target_os = "linux")]
    inotify: Option<inotify::Inotify>,
}

impl FileWatch {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            #[cfg(target_os = "linux")]
            inotify: inotify::Inotify::new().ok(),
        }
    }

    /// Returns once the file's stamp is no longer `known`.
    pub async fn changed_from(&self, known: Stamp) {
        loop {
            // The watch comes before the look, so that no change falls between them.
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

    /// As many as Linux follows.
    const MAX_LINKS: usize = 40;
    /// ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. On others, such as NFS and a virtual machine's
    /// shared folders, a file can change without this kernel hearing of it.
    const LOCAL_FILE_SYSTEMS: [u32; 6] =
        [0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0x0102_1994, 0x794C_7630];

    pub struct Inotify(Receiver);

    impl Inotify {
        pub fn new() -> io::Result<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            Receiver::from_owned_fd_unchecked(events).map(Self)
        }

        /// Watches each folder, link and file on the way to `path`, since a ConfigMap's update swaps
        /// a link above the file. What else happens in those folders makes no event.
        pub fn watch(&self, path: &Path) -> io::Result<()> {
            let mut paths = vec![std::path::absolute(path)?];
            for _ in 0..MAX_LINKS {
                let Some(path) = paths.pop() else { return Ok(()) };
                for part in path.ancestors() {
                    let kind = part.symlink_metadata()?.file_type();
                    let mut events = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
                    // One that is removed or replaced while it is open only loses a link.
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

        /// Takes all the events that wait, once there is one.
        pub async fn next_event(&self) -> io::Result<()> {
            loop {
                self.0.ready(Interest::READABLE).await?;
                let reads = std::iter::from_fn(|| self.0.try_read(&mut [0; 512]).ok());
                if reads.count() > 0 {
                    return Ok(());
                }
            }
        }
    }

    fn is_local(file: &Path) -> io::Result<bool> {
        Ok(LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(file)?.f_type as u32)))
    }
}
