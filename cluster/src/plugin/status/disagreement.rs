//! Compares a sidecar's verdicts with those of the probes that do not call it. Pure.

use std::fmt;

use probeshim::api::rules::Probe;
use probeshim::api::status::{Overall, Standing, Status};

use crate::plugin::pod::Pod;

/// What the sidecar says, where the pod's own probe says the opposite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disagreement {
    FailsReadiness,
    PassesReadiness,
    FailsLiveness,
}

impl Disagreement {
    /// Whether a pod's own probes have a verdict. The kubelet does not probe a container for
    /// readiness or liveness before it has started.
    pub fn is_possible(pod: &Pod) -> bool {
        pod.has_started() && !pod.is_terminating()
    }

    pub fn of(pod: &Pod, status: &Status, probes_to_sidecar: &[Probe]) -> Option<Self> {
        if !Self::is_possible(pod) {
            return None;
        }
        let verdict = |probe| status.overall(probe).filter(|_| !probes_to_sidecar.contains(&probe));
        match (verdict(Probe::Ready), pod.containers_are_ready()) {
            (Some(Overall::Failing), true) => Some(Self::FailsReadiness),
            (Some(Overall::Passing), false) => Some(Self::PassesReadiness),
            _ => {
                let fails_liveness = verdict(Probe::Live) == Some(Overall::Failing);
                (fails_liveness && outlived_failure(pod, status)).then_some(Self::FailsLiveness)
            }
        }
    }
}

/// Whether the sidecar has failed liveness for so long that the pod's own probe, if that failed
/// too, would have restarted the app.
fn outlived_failure(pod: &Pod, status: &Status) -> bool {
    let Some(window) = pod.longest_reaction(Probe::Live) else { return false };
    let has_lasted = |since| status.now.since(since) > window;
    let required = status.checks.iter().filter(|check| !check.optional);
    let lists = required.filter_map(|check| check.live.as_ref());
    let mut failing = lists.filter(|list| list.state == Some(Standing::Failing));
    failing.any(|list| list.since.is_some_and(has_lasted))
        && pod.last_start().is_some_and(has_lasted)
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::FailsReadiness => "the pod's own readiness probes pass, but the sidecar's checks fail",
            Self::PassesReadiness => "the pod's own readiness probes fail, but the sidecar's checks pass",
            Self::FailsLiveness => "the pod's own liveness probe passes, but the sidecar's checks would restart the app",
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Disagreement::*;
    use super::*;

    const NOW: &str = "2026-01-01T01:00:00Z";
    const JUST_NOW: &str = "2026-01-01T00:59:55Z";
    const LONG_AGO: &str = "2026-01-01T00:00:00Z";

    fn list(passing: bool, since: &str) -> Value {
        let state = if passing { "passing" } else { "failing" };
        json!({"passing": passing, "state": state, "since": since, "turns": 0})
    }

    fn status(ready: bool, live: &Value) -> Status {
        let check = json!({
            "name": "app", "source": "", "optional": false, "changes": [], "fetches": [],
            "ready": list(ready, LONG_AGO), "live": live,
        });
        let drain = json!({
            "draining": false, "over": false, "timedOut": false, "causes": [], "waitingFor": [],
            "elapsedSeconds": 0, "timeoutSeconds": 0, "balancers": [],
        });
        let reloads = json!({"applied": 0, "rejected": 0});
        let status = json!({
            "version": "", "now": NOW, "started": LONG_AGO,
            "checks": [check], "drain": drain, "reloads": reloads,
        });
        serde_json::from_value(status).unwrap()
    }

    fn pod(started: bool, ready: bool) -> Pod {
        let app = json!({"livenessProbe": {"periodSeconds": 10, "failureThreshold": 3}});
        let state = json!({"running": {"startedAt": LONG_AGO}});
        let statuses = json!([{"started": started, "ready": ready, "state": state}]);
        let pod = json!({"spec": {"containers": [app]}, "status": {"containerStatuses": statuses}});
        serde_json::from_value(pod).unwrap()
    }

    #[test]
    fn only_a_probe_that_does_not_call_the_sidecar_can_disagree() {
        let (live, dying, dead) =
            (list(true, LONG_AGO), list(false, JUST_NOW), list(false, LONG_AGO));
        let cases = [
            (pod(true, true), status(true, &live), &[][..], None),
            (pod(true, false), status(false, &live), &[], None),
            (pod(true, true), status(false, &live), &[], Some(FailsReadiness)),
            (pod(true, false), status(true, &live), &[], Some(PassesReadiness)),
            (pod(false, false), status(true, &live), &[], None),
            (pod(true, true), status(false, &live), &[Probe::Ready], None),
            (pod(true, true), status(true, &dying), &[], None),
            (pod(true, true), status(true, &dead), &[Probe::Ready], Some(FailsLiveness)),
            (pod(true, true), status(true, &dead), &[Probe::Live], None),
        ];
        for (row, (pod, status, to_sidecar, expected)) in cases.into_iter().enumerate() {
            assert_eq!(Disagreement::of(&pod, &status, to_sidecar), expected, "row {row}");
        }
    }

    #[test]
    fn a_snoozed_liveness_passes() {
        let mut status = status(true, &list(false, LONG_AGO));
        status.snoozed_until = Some(status.now);
        assert_eq!(Disagreement::of(&pod(true, true), &status, &[]), None);
    }
}
