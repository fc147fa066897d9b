//! Finds mistakes in how workloads are wired, and in the probes of those that have no sidecar.

pub(crate) mod annotations;
mod balancers;
mod calls;
mod checks;
mod command;
mod config;
mod config_source;
mod handlers;
mod lifecycle;
mod loading;
mod needs;
mod plain;
mod plain_pod;
mod platform;
mod pod;
mod probes;
mod questions;
mod resources;
mod sidecar;

use indexmap::IndexSet;

use super::contract::platform::too_many_containers;
use super::objects::catalog::Catalog;
use super::objects::field::Field;
use super::objects::object::Object;
use super::objects::report::Report;
pub(crate) use super::objects::report::{Finding, Level};
use super::objects::workload::Workload;
use crate::config::load::ConfigText;
pub(crate) use command::{CommandLine, ParseCommand};
use loading::ConfigCache;
use plain_pod::PlainPod;
use pod::SidecarPod;

/// A rule's name, as users see it, and a function that checks it. Several may share a name.
type Rule = (&'static str, fn(&SidecarPod, &mut Report));
/// A rule's name and function, for a pod that has no sidecar.
type PlainRule = (&'static str, fn(&PlainPod, &mut Report));

/// The rules for a pod that has the sidecar, apart from those in [`balancers`].
///
/// To add a rule, add a row here, cases to tests/manifests/fixtures/mistakes.yaml, and a line in
/// docs/lint.md.
const RULES: &[Rule] = &[
    ("api-version", sidecar::api_version_is_served),
    ("platform", platform::can_have_the_sidecar),
    ("native-sidecar", sidecar::is_native),
    ("sidecar-command", sidecar::runs_the_server),
    ("sidecar-probes", sidecar::probes_only_itself),
    ("sidecar-probes", sidecar::is_restarted_when_frozen),
    ("sidecar-security", sidecar::is_unprivileged),
    ("sidecar-security", sidecar::runs_on_openshift),
    ("sidecar-resources", resources::fit_the_pod),
    ("sidecar-resources", platform::meets_the_limit_ranges),
    ("sidecar-resources", resources::throttling_is_allowed_for),
    ("autoscaler", resources::leave_autoscalers_their_reading),
    ("config", config::loads),
    ("config", config::holds_no_credential),
    ("config", config::lasts_as_long_as_its_pods),
    ("ports", needs::listen_is_reachable),
    ("ports", needs::ports_are_free),
    ("variables", needs::variables_are_set),
    ("files", needs::files_are_mounted),
    ("api-token", needs::token_is_mounted),
    ("handler", probes::have_one_handler),
    ("named-port", probes::ports_are_declared),
    ("probe-target", probes::reach_the_probe_port),
    ("probe-path", probes::paths_fit),
    ("readiness", probes::readiness_is_wired),
    ("probe-timeout", checks::probes_wait_long_enough),
    ("check-timeout", checks::wait_as_long_as_their_probes),
    ("check-container", checks::restart_their_own_container),
    ("check-target", checks::call_what_the_pod_serves),
    ("first-start", checks::let_the_first_pod_start),
    ("restart-in-place", checks::learn_of_a_restart),
    ("liveness-window", probes::outlast_a_sidecar_outage),
    ("sidecar-hook", lifecycle::sidecar_starts_the_drain),
    ("app-hook", lifecycle::containers_wait_for_the_drain),
    ("notify-hook", lifecycle::worker_is_told_to_finish),
    ("grace-period", lifecycle::grace_covers_the_drain),
    ("restart-grace", lifecycle::restarts_do_not_wait_for_a_drain),
    ("job-drain", lifecycle::job_does_not_drain),
];

/// The rules for a pod that has no sidecar. All but the first give only notes.
const PLAIN_RULES: &[PlainRule] = &[
    ("no-sidecar", plain::expects_no_sidecar),
    ("handler", plain::probes_have_one_handler),
    ("named-port", plain::ports_are_declared),
    ("same-probe", plain::liveness_differs_from_readiness),
    ("liveness-target", plain::liveness_asks_about_the_app),
    ("initial-delay", plain::slow_start_has_a_probe),
    ("exec-timeout", plain::commands_have_time),
    ("passes-on-errors", plain::commands_fail_on_errors),
    ("process-only", plain::liveness_asks_for_an_answer),
    ("timeout-period", plain::timeouts_fit_their_periods),
    ("no-readiness", plain::services_have_readiness),
    ("no-prestop", plain::balancers_have_a_hook),
];

/// The name of every rule, each once.
pub fn rule_names() -> impl Iterator<Item = &'static str> {
    let wired = RULES.iter().map(|(name, _)| *name).chain(balancers::rule_names());
    let wired = wired.chain([annotations::RULE]);
    wired.chain(PLAIN_RULES.iter().map(|(name, _)| *name)).collect::<IndexSet<_>>().into_iter()
}

/// The result of one run of lint.
pub(crate) struct Linted {
    /// How many workloads have the sidecar.
    pub wired: usize,
    /// How many do not.
    pub plain: usize,
    pub findings: Vec<Finding>,
}

/// Runs every rule on the workloads for which `is_wanted` holds. The other objects are read as
/// their surroundings. `fallback` stands in for a config that the input does not show.
pub(crate) fn lint(
    objects: &[Object],
    fallback: Option<&ConfigText>,
    parse: ParseCommand,
    is_wanted: impl Fn(&Object) -> bool,
) -> Linted {
    let catalog = Catalog::new(objects);
    let mut cache = ConfigCache::default();
    let mut report = Report::default();
    let mut wired = 0;
    let mut plain = 0;
    let wanted: Vec<_> = objects.iter().filter(|object| is_wanted(object)).collect();
    for object in &wanted {
        annotations::lint(object, &mut report);
    }
    for workload in wanted.into_iter().flat_map(Workload::all_in) {
        if let Some(why) = too_many_containers(&workload) {
            let field = Field::pod_spec_of(workload);
            report.under("platform").mistake(&field, why, "leave it out of lint's input");
        } else if let Some(pod) = SidecarPod::of(workload, &catalog, fallback, &mut cache, parse) {
            wired += 1;
            for (name, rule) in RULES {
                rule(&pod, report.under(name));
            }
            balancers::lint(&pod, &mut report);
        } else {
            plain += 1;
            let pod = PlainPod::of(workload, &catalog);
            for (name, rule) in PLAIN_RULES {
                rule(&pod, report.under(name));
            }
        }
    }
    Linted { wired, plain, findings: report.into_findings() }
}
