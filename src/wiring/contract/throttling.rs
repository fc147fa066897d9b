//! Works out how much longer the sidecar may need under a small CPU limit.
//!
//! With a limit of 10m, each 10 ms of CPU time takes a second. The library chart has the same sums.

use std::time::Duration;

use super::quantity::millicores;
use super::resources::{USUAL_CPU_LIMIT_MILLIS, request_and_limit};
use crate::config::Config;
use crate::wiring::objects::views::ResourceRequirements;

/// The kubelet enforces no limit below this one.
const LEAST_LIMIT_MILLIS: u64 = 10;
/// The CPU time to allow for one round of checks, with TLS, a database login or a large body.
const CHECKS_CPU_MILLISECONDS: u64 = 30;
/// The CPU time to allow for starting the sidecar's preStop hook, which is charged to its limit.
const HOOK_CPU_MILLISECONDS: u64 = 50;

/// A CPU limit that is small enough to slow the sidecar down.
#[derive(Clone, Copy)]
pub(crate) struct Throttling {
    limit_millis: u64,
}

impl Throttling {
    /// `None` if a sidecar with these resources has no CPU limit, or a large enough one.
    pub(crate) fn of(sidecar: ResourceRequirements) -> Option<Self> {
        let (_, limit) = request_and_limit(sidecar, "cpu");
        let limit_millis = millicores(limit?).max(LEAST_LIMIT_MILLIS);
        (limit_millis < USUAL_CPU_LIMIT_MILLIS).then_some(Self { limit_millis })
    }

    /// The least time to allow a check: a second for the app, and the rest for the sidecar.
    pub(crate) fn least_timeout(self) -> Duration {
        Duration::from_secs(1) + self.time_for(CHECKS_CPU_MILLISECONDS)
    }

    /// How much later than usual the sidecar's preStop hook may begin the drain.
    pub(crate) fn hook_delay(self) -> Duration {
        self.time_for(HOOK_CPU_MILLISECONDS)
    }

    /// Returns the value of `PROBESHIM_TIMEOUTS` that gives each check with no `timeout` the least
    /// one, or keeps the longer one that `config` has for it.
    pub(crate) fn timeouts(self, config: &Config) -> String {
        let checks = config.checks.iter().filter(|check| !check.has_own_timeout);
        let entries = checks.map(|check| {
            format!("{}={}s", check.name, check.timeout.max(self.least_timeout()).as_secs())
        });
        entries.collect::<Vec<_>>().join(",")
    }

    fn time_for(self, cpu_milliseconds: u64) -> Duration {
        Duration::from_secs(cpu_milliseconds.div_ceil(self.limit_millis))
    }
}
