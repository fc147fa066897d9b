//! The checks that lint makes of any balancer's settings.

use super::backend::Backend;
use super::check_defaults::PATH;
use super::number_list;
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::report::Report;

/// One setting of a balancer: the value that applies, and the field that sets it or could.
pub(crate) struct Setting<'a, T> {
    pub field: Field<'a>,
    pub value: T,
}

impl<'a> Setting<'a, u64> {
    /// Reads a number, which an annotation has in quotes.
    pub(crate) fn number(field: Field<'a>, default: u64) -> Self {
        let value = field.text().and_then(|text| text.parse().ok()).unwrap_or(default);
        Self { field, value }
    }
}

impl<'a> Setting<'a, &'a str> {
    pub(crate) fn text(field: Field<'a>, default: &'a str) -> Self {
        Self { value: field.text().unwrap_or(default), field }
    }
}

/// How often a balancer checks a pod, and when it gives up. Times are in seconds.
pub(crate) struct CheckTiming<'a> {
    pub interval: Setting<'a, u64>,
    /// `None` if the balancer checks nodes, which answer without waiting for the app.
    pub timeout: Option<Setting<'a, u64>>,
    /// The failures in a row after which it stops sending.
    pub threshold: Setting<'a, u64>,
}

/// What a balancer's health check calls.
pub(crate) struct HealthCheck<'a> {
    pub protocol: Setting<'a, &'a str>,
    /// The value is `None` for the port that serves traffic.
    pub port: Setting<'a, Option<u64>>,
    pub path: Field<'a>,
}

impl HealthCheck<'_> {
    /// Reports a wrong protocol, port or path. Returns whether the check goes to the sidecar.
    pub(crate) fn verify(&self, pod: &Backend, report: &mut Report) -> bool {
        let goes_to_sidecar = self.verify_protocol_and_port(pod, report);
        if goes_to_sidecar {
            self.verify_path(pod, report);
        }
        goes_to_sidecar
    }

    /// Reports a wrong protocol or port. Returns whether the check goes to the sidecar.
    pub(crate) fn verify_protocol_and_port(&self, pod: &Backend, report: &mut Report) -> bool {
        let protocol = self.protocol.value.to_ascii_uppercase();
        let goes_to_sidecar = self.port.value == Some(pod.port);
        if protocol == "TCP" {
            report.mistake(
                &self.protocol.field,
                "a TCP check passes whenever the port is open, whatever the app says",
                "make it HTTP",
            );
        } else if protocol != "HTTP" && goes_to_sidecar {
            report.mistake(
                &self.protocol.field,
                format!("the sidecar speaks plain HTTP, so {protocol} checks fail on every pod"),
                "make it HTTP",
            );
        }
        if !goes_to_sidecar {
            report.mistake(
                &self.port.field,
                "the balancer's check bypasses the sidecar, so it ignores the rules and drains",
                format!("set it to {}", pod.port),
            );
        }
        goes_to_sidecar
    }

    fn verify_path(&self, pod: &Backend, report: &mut Report) {
        let path = self.path.text().unwrap_or("/");
        let fix = format!("use {PATH}");
        match pod.route(path) {
            Ok(None | Some(Route::Balancer)) => {}
            Ok(Some(Route::Probe(Probe::Ready, _))) => report.note(
                &self.path,
                format!("a drain does not wait for balancers that call {path}"),
                fix,
            ),
            Ok(Some(_)) => report.mistake(
                &self.path,
                format!("{path} passes while the pod is unready or draining"),
                fix,
            ),
            Err(why) => report.mistake(
                &self.path,
                format!("{why}, so the balancer finds no healthy pod"),
                fix,
            ),
        }
    }
}

/// Reports a list of passing statuses, such as `200,300-399`, that has 503 or lacks 200.
pub(crate) fn verify_passing_codes(field: &Field, report: &mut Report) {
    let Some(codes) = field.text() else { return };
    if number_list::contains(codes, 503) || !number_list::contains(codes, 200) {
        report.mistake(
            field,
            "the sidecar passes with 200 and fails with 503, and these codes do not tell them apart",
            "set it to \"200\"",
        );
    }
}

/// Notes that a balancer has not been told to wait for a removed pod's open connections.
pub(crate) fn note_no_connection_draining(field: &Field, fix: &str, report: &mut Report) {
    let why = "connection draining is off, so the balancer cuts the requests in flight when it removes a pod";
    report.note(field, why, fix);
}
