//! The user's choice of which probes call the sidecar.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::rules::verdict::Probe;

/// Which probes call the sidecar. The sidecar gets the same checks whatever the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Probes {
    /// Every probe keeps its handler and its timing, and none is added.
    None,
    Readiness,
    All,
}

impl Probes {
    pub(crate) const VALUES: [Self; 3] = [Self::None, Self::Readiness, Self::All];

    /// Whether probes of this kind call the sidecar, where it has checks for them.
    pub fn includes(self, kind: Probe) -> bool {
        match self {
            Self::None => false,
            Self::Readiness => kind == Probe::Ready,
            Self::All => true,
        }
    }

    /// The value as the flag and the annotation spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Readiness => "readiness",
            Self::All => "all",
        }
    }
}

impl FromStr for Probes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::VALUES.into_iter().find(|value| value.name() == text.trim());
        found.ok_or("expected none, readiness or all")
    }
}

impl fmt::Display for Probes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
