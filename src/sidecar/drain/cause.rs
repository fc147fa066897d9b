//! The reasons for which a pod drains. Pure.

use std::fmt;

/// One reason to drain. Several may hold at once, and the pod serves again only when none does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// An operator ran `probeshim drain`.
    Command,
    /// The kubelet ran the sidecar's own preStop hook.
    Hook,
    /// The sidecar got SIGTERM.
    Sigterm,
    /// The `drainWhen` list of the check with this name passes.
    Check(String),
}

impl Cause {
    /// Whether it means that the sidecar is being stopped. Such a cause is never withdrawn.
    pub(super) fn is_termination(&self) -> bool {
        matches!(self, Self::Hook | Self::Sigterm)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Command => f.write_str("probeshim drain"),
            Self::Hook => f.write_str("the preStop hook"),
            Self::Sigterm => f.write_str("SIGTERM"),
            Self::Check(name) => write!(f, "drainWhen of {name}"),
        }
    }
}
