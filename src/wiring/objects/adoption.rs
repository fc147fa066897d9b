//! The result of adoption, which translates a workload's own probes into a config for the sidecar.

use super::probes::Probes;
use crate::rules::verdict::Probe;

/// What adoption made of one workload. All of its text is safe to print.
#[derive(Clone)]
pub struct Adoption {
    /// The workload's kind and name, such as `Deployment/web`.
    pub workload: String,
    /// The config's text. `None` if no probe translates.
    pub config: Option<String>,
    pub probes: Vec<Fate>,
    /// Which of the translated probes call the sidecar. The checks of the others are only reported.
    pub moved: Probes,
    /// Where the config differs from the probes, and where a recipe would do better.
    pub notes: Vec<String>,
}

/// What became of one probe.
#[derive(Clone)]
pub struct Fate {
    /// The name of the container that has the probe.
    pub container: String,
    pub probe: Probe,
    /// The names of the checks that replace it, or why it stays as it is.
    pub checks: Result<Vec<String>, String>,
}
