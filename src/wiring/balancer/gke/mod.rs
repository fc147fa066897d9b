//! What GKE's two kinds of balancer share.

pub mod gateway;
pub mod ingress;
mod service;

use super::Pace;
use super::configure::{THRESHOLD, timing};
use super::verify::{Cadence, no_draining};
use crate::wiring::balancer::Backend;
use crate::wiring::objects::report::{Field, Report};
use crate::yaml::Node;

pub const SOURCES: [&str; 2] = ["35.191.0.0/16", "130.211.0.0/22"];

/// Google estimates a minute to remove an endpoint, and advises another for connection draining.
pub const PACE: Pace = Pace { delay: 60, timeout: 60 + DRAINING_SECONDS };
const DRAINING_SECONDS: u64 = 60;
const DRAINING: [&str; 2] = ["connectionDraining", "drainingTimeoutSec"];

fn fill_draining(settings: &mut Node) {
    if settings.at(&DRAINING).is_null() {
        *settings.entry(&DRAINING) = DRAINING_SECONDS.into();
    }
}

/// A timeout of 0 turns draining off too. It gets no note, since someone chose it.
fn lint_draining(settings: &Field, report: &mut Report) {
    let field = settings.at(&DRAINING);
    if field.node.is_null() {
        no_draining(&field, &format!("set it to {DRAINING_SECONDS}"), report);
    }
}

/// Writes every field, because GKE keeps the old value of one that is left out.
fn fill_timing(pod: &Backend, check: &mut Node) {
    let own = |key| check.at(&[key]).as_count();
    let (interval, timeout) = timing(pod, own("checkIntervalSec"), own("timeoutSec"));
    let thresholds =
        ["healthyThreshold", "unhealthyThreshold"].map(|key| (key, own(key).unwrap_or(THRESHOLD)));
    for (key, value) in
        [("checkIntervalSec", interval), ("timeoutSec", timeout)].into_iter().chain(thresholds)
    {
        check.set(key, value);
    }
}

/// `default` is that of both the interval and the timeout.
fn cadence<'a>(check: &Field<'a>, default: u64, report: &mut Report) -> Cadence<'a> {
    let cadence = Cadence::of([
        (check.at(&["checkIntervalSec"]), default),
        (check.at(&["timeoutSec"]), default),
        (check.at(&["unhealthyThreshold"]), 2),
    ]);
    let interval = cadence.interval.value;
    if let Some(timeout) = cadence.timeout.as_ref().filter(|timeout| timeout.value > interval) {
        report.mistake(
            &timeout.field,
            format!(
                "a timeout of {}s is longer than the interval, so Google rejects the check",
                timeout.value
            ),
            format!("set it to at most {interval}"),
        );
    }
    cadence
}
