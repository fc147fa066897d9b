//! The settings of a Google Cloud backend service, which both kinds of GKE balancer send through.
//!
//! A BackendConfig and the Gateway's policies use the same keys for these.

use crate::wiring::balancer::backend::Backend;
use crate::wiring::balancer::check_defaults::{THRESHOLD, interval_and_timeout};
use crate::wiring::balancer::pace::Pace;
use crate::wiring::balancer::verify::{CheckTiming, Setting, note_no_connection_draining};
use crate::wiring::objects::field::Field;
use crate::wiring::objects::report::Report;
use crate::yaml::Node;

/// The addresses that Google's health checks come from.
pub(crate) const SOURCE_RANGES: [&str; 2] = ["35.191.0.0/16", "130.211.0.0/22"];

/// Google estimates a minute to remove an endpoint, and advises another for connection draining.
pub(crate) const PACE: Pace = Pace { delay: 60, timeout: 60 + DRAINING_SECONDS };
const DRAINING_SECONDS: u64 = 60;

// The keys of a health check.
pub(crate) const PROTOCOL: &str = "type";
pub(crate) const PORT: &str = "port";
pub(crate) const REQUEST_PATH: &str = "requestPath";
pub(crate) const INTERVAL: &str = "checkIntervalSec";
pub(crate) const TIMEOUT: &str = "timeoutSec";
pub(crate) const HEALTHY_THRESHOLD: &str = "healthyThreshold";
pub(crate) const UNHEALTHY_THRESHOLD: &str = "unhealthyThreshold";

/// The path to the time for which a removed pod's connections stay open.
const DRAINING_TIMEOUT: [&str; 2] = ["connectionDraining", "drainingTimeoutSec"];

/// Turns connection draining on, unless the user has set it.
pub(crate) fn set_draining(settings: &mut Node) {
    if settings.at(&DRAINING_TIMEOUT).is_null() {
        *settings.entry(&DRAINING_TIMEOUT) = DRAINING_SECONDS.into();
    }
}

/// Notes that connection draining is not set. A timeout of 0 turns it off too, but someone chose that.
pub(crate) fn lint_draining(settings: &Field, report: &mut Report) {
    let field = settings.at(&DRAINING_TIMEOUT);
    if !field.is_set() {
        note_no_connection_draining(&field, &format!("set it to {DRAINING_SECONDS}"), report);
    }
}

/// Sets a health check's timing, and keeps the user's values where they will do.
/// It writes every field, because GKE keeps the old value of one that is left out.
pub(crate) fn set_timing(pod: &Backend, check: &mut Node) {
    let users = |name| check.at(&[name]).as_count();
    let (interval, timeout) = interval_and_timeout(pod, users(INTERVAL), users(TIMEOUT));
    let healthy_threshold = users(HEALTHY_THRESHOLD).unwrap_or(THRESHOLD);
    let unhealthy_threshold = users(UNHEALTHY_THRESHOLD).unwrap_or(THRESHOLD);
    check.set(INTERVAL, interval);
    check.set(TIMEOUT, timeout);
    check.set(HEALTHY_THRESHOLD, healthy_threshold);
    check.set(UNHEALTHY_THRESHOLD, unhealthy_threshold);
}

/// Reads a health check's timing, and reports a timeout that Google would reject.
/// `default_seconds` is the default of both the interval and the timeout.
pub(crate) fn lint_timing<'a>(
    check: &Field<'a>,
    default_seconds: u64,
    report: &mut Report,
) -> CheckTiming<'a> {
    let interval = Setting::number(check.at(&[INTERVAL]), default_seconds);
    let timeout = Setting::number(check.at(&[TIMEOUT]), default_seconds);
    if timeout.value > interval.value {
        report.mistake(
            &timeout.field,
            format!(
                "a timeout of {}s is longer than the interval, so Google rejects the check",
                timeout.value
            ),
            format!("set it to at most {}", interval.value),
        );
    }
    let threshold = Setting::number(check.at(&[UNHEALTHY_THRESHOLD]), 2);
    CheckTiming { interval, timeout: Some(timeout), threshold }
}
