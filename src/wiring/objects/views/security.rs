//! The user that a container runs as, and what it is allowed to do.

use super::key;
use super::view::{count, flag, is_true, present, texts, view};
use crate::yaml::Node;

view! {
    /// The `securityContext` of a container or of a pod.
    SecurityContext
}

impl<'a> SecurityContext<'a> {
    /// Reads the `securityContext` of a container or of a pod's `spec`.
    pub(super) fn of(owner: &'a Node) -> Self {
        Self(owner.at(&[key::SECURITY_CONTEXT]))
    }

    pub(crate) fn run_as_user(self) -> Option<u64> {
        count(self.0, key::RUN_AS_USER)
    }

    pub(crate) fn run_as_group(self) -> Option<u64> {
        count(self.0, key::RUN_AS_GROUP)
    }

    pub(crate) fn run_as_non_root(self) -> Option<bool> {
        flag(self.0, key::RUN_AS_NON_ROOT)
    }

    pub(crate) fn has_fs_group(self) -> bool {
        present(self.0, key::FS_GROUP).is_some()
    }

    pub(crate) fn has_seccomp_profile(self) -> bool {
        present(self.0, key::SECCOMP_PROFILE).is_some()
    }

    /// Whether it runs as a process of a Windows node.
    pub(crate) fn is_host_process(self) -> bool {
        is_true(self.0.at(&[key::WINDOWS_OPTIONS]), key::HOST_PROCESS)
    }

    pub(crate) fn is_privileged(self) -> bool {
        is_true(self.0, key::PRIVILEGED)
    }

    pub(crate) fn has_read_only_root_filesystem(self) -> bool {
        is_true(self.0, key::READ_ONLY_ROOT_FILESYSTEM)
    }

    /// Whether it drops all Linux capabilities, and adds none back.
    pub(crate) fn has_no_capabilities(self) -> bool {
        let capabilities = self.0.at(&[key::CAPABILITIES]);
        let dropped = texts(capabilities, key::DROP);
        let drops_all = dropped.iter().any(|name| name.eq_ignore_ascii_case("ALL"));
        drops_all && capabilities.at(&[key::ADD]).items().is_empty()
    }
}
