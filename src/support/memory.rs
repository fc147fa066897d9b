//! Keeps an idle sidecar small. It hands freed memory back to the kernel, which glibc's allocator
//! would otherwise keep, and makes it cheap to get that memory again.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

/// The least time between two releases, so that frequent fetches can reuse their pages.
const BETWEEN_RELEASES: Duration = Duration::from_millis(500);

static MEMORY_FREED: Notify = Notify::const_new();

/// Sets glibc's allocator up so that [`release_memory_soon`] can hand everything back.
///
/// With one arena, threads reuse each other's freed memory. The high thresholds keep the allocator
/// from returning a large body's pages by itself, only to ask for them again at the next fetch.
pub(crate) fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes two integers and only sets allocator parameters.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

/// Gets the pages of a large `buffer` from the kernel in one call, which is cheaper than one page
/// fault for each. Linux before 5.14 refuses the call, and the pages are then faulted in as usual.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn prefault(buffer: &mut [MaybeUninit<u8>]) {
    #[cfg(target_os = "linux")]
    // A smaller buffer is likely to reuse pages that the process still has.
    if buffer.len() >= 64 << 10 {
        // SAFETY: sysconf only reads a setting. The range lies within `buffer`, and this advice
        // changes no byte of it.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let skipped = buffer.as_ptr().align_offset(page);
            if let Some(pages) = buffer.get_mut(skipped..) {
                // The serving thread does nothing else during the call, so it must be short.
                let length = pages.len().min(16 << 20);
                libc::madvise(pages.as_mut_ptr().cast(), length, libc::MADV_POPULATE_WRITE);
            }
        }
    }
}

/// Asks for free memory to be handed back. Call it after a burst of allocation has been freed.
pub(crate) fn release_memory_soon() {
    MEMORY_FREED.notify_one();
}

/// The task that hands memory back. It sleeps until [`release_memory_soon`] is called.
pub(crate) async fn release_memory_when_asked() {
    let mut next = Instant::now();
    loop {
        MEMORY_FREED.notified().await;
        // Lets the probe's answer go out first. At a kubelet's pace `next` has passed, so no timer
        // is set.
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
