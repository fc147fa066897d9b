//! Warnings about a whole check, whose settings load but often do harm together.

use std::time::Duration;

use super::check::Check;
use crate::rules::verdict::Probe;
use crate::yaml::Problem;
use crate::yaml::field::Field;

/// Warns of settings in `check` that could fail a probe or restart the app needlessly.
pub(crate) fn check_warnings(check: &Check, field: &Field) -> Vec<Problem> {
    let mut warnings = Vec::new();
    if check.interval.is_zero() && check.timeout >= Duration::from_secs(1) {
        let message = "the kubelet gives up after 1s by default; raise the probes' timeoutSeconds (inject does), or set an interval";
        warnings.extend(field.get("timeout").map(|timeout| timeout.problem(message)));
    }
    if check.has_list(Probe::Live) && check.source.kind.is_shared && check.fail_after.is_some() {
        let message =
            "with failAfter, an API server outage would restart every pod; use ready instead";
        warnings.extend(field.get("live").map(|live| live.problem(message)));
    }
    let live = field.get("live").filter(|_| check.source.form.has_status());
    let rules: Vec<Field> =
        live.iter().flat_map(|live| live.items().into_iter().flatten()).collect();
    for rule in rules {
        if rule.get("unknown").is_none()
            && rule.node.get("not").is_some_and(|not| not.get("json").is_some())
        {
            warnings.push(rule.problem(
                "an HTML error page makes this unknown, which restarts the app; add unknown: pass",
            ));
        }
    }
    warnings
}
