//! Asks the kernel whether a descriptor is ready, without waiting.
#![allow(unsafe_code)]

use std::os::fd::AsRawFd;

/// Whether a read (`POLLIN`) or a write (`POLLOUT`) would return at once, be it with an error.
pub(crate) fn is_ready(descriptor: &impl AsRawFd, events: libc::c_short) -> bool {
    let mut watch = libc::pollfd { fd: descriptor.as_raw_fd(), events, revents: 0 };
    // SAFETY: the pointer and count describe `watch`, and the call does not block.
    unsafe { libc::poll(&raw mut watch, 1, 0) != 0 }
}
