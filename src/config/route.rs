//! What each path on the probe port means. Pure.

use std::collections::BTreeMap;

use crate::rules::verdict::Probe;

/// A gRPC method whose status is the verdict, for balancers that read no message.
pub(crate) const GRPC_READY: &str = "/probeshim.v1.Health/Ready";

/// In the query of `/drained`, it marks the hook of a container that `onRestart` does not call. It
/// is also a flag of `probeshim hook`.
pub(crate) const NO_EVIDENCE: &str = "no-evidence";

/// What a request to the probe port asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route<'a> {
    /// A probe of every check, or of those in a list of names such as `a,b`.
    Probe(Probe, Option<&'a str>),
    /// Readiness, on a path whose callers a drain waits for.
    Balancer,
    /// `/selfz`: whether the sidecar itself is alive.
    Own,
    /// `/drained`: a preStop hook, which is answered when the drain is over.
    Drained,
    /// `/metrics`: the Prometheus metrics.
    Metrics,
}

impl<'a> Route<'a> {
    /// The meaning of `path`, if it has one. `extra` is the config's `paths`.
    pub(crate) fn of(path: &'a str, extra: &BTreeMap<String, Probe>) -> Option<Self> {
        match extra.get(path) {
            Some(Probe::Ready) => Some(Self::Balancer),
            Some(&probe) => Some(Self::Probe(probe, None)),
            None => Self::built_in(path),
        }
    }

    /// The meaning that `path` has with any config.
    pub(crate) fn built_in(path: &'a str) -> Option<Self> {
        match path {
            // `OPTIONS *` is one of HAProxy's ways to check.
            "/" | "/healthz" | "*" => Some(Self::Balancer),
            "/selfz" => Some(Self::Own),
            "/drained" => Some(Self::Drained),
            "/metrics" => Some(Self::Metrics),
            _ => {
                Probe::ALL.into_iter().find_map(|probe| match path.strip_prefix(probe.path())? {
                    "" => Some(Self::Probe(probe, None)),
                    rest => Some(Self::Probe(probe, Some(rest.strip_prefix('/')?))),
                })
            }
        }
    }
}
