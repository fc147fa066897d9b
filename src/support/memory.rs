//! Hands freed memory back to the kernel.
#![allow(unsafe_code)]

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

/// Fetches that come closer together than this find their pages ready.
const BETWEEN_RELEASES: Duration = Duration::from_millis(500);

static MEMORY_FREED: Notify = Notify::const_new();

/// One arena lets threads reuse each other's freed memory, and lets all of it be handed back. The
/// thresholds leave it to [`release_memory_soon`] when a large body's pages go back.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes two integers and only sets allocator parameters.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

/// Call after a burst of allocation has been freed.
pub fn release_memory_soon() {
    MEMORY_FREED.notify_one();
}

/// Serves [`release_memory_soon`]. It sleeps until that is called.
pub async fn release_memory_when_asked() {
    let mut next = Instant::now();
    loop {
        MEMORY_FREED.notified().await;
        // The answer goes out first. At a kubelet's pace there is no wait, and so no wake-up.
        tokio::task::yield_now().await;
        sleep_until(next).await;
        next = Instant::now() + BETWEEN_RELEASES;
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: malloc_trim takes an integer and only touches free memory.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
