//! Keeps a statically linked program from loading the host's name service modules.
//!
//! For each entry of `/etc/nsswitch.conf` other than `files` and `dns`, a static glibc loads a
//! module, and with it the host's own glibc. Two versions of glibc in one process crash it.
#![allow(unsafe_code)]

/// Makes a static build look up hosts in `/etc/hosts` and DNS, and users in `/etc/passwd`, whatever
/// `/etc/nsswitch.conf` says. A dynamic build follows that file. Call it before any thread starts.
pub fn use_only_built_in_name_services() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};

        // From glibc's nss.h. The libc crate does not declare it.
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }

        // The plugin looks up its user to find the kubeconfig, if HOME is not set.
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both pointers are to static C strings, which glibc only reads.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
