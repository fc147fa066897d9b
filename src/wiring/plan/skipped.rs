//! Says which objects a run passes over, though they make pods or may do so.

use std::collections::BTreeSet;

use super::request::Request;
use crate::support::text::listed;
use crate::wiring::contract::conventions::INJECT_LABEL;
use crate::wiring::contract::platform;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::sidecar;

/// API groups whose objects make no pods of an app. Each stands for those that end in it too.
const GROUPS_WITHOUT_PODS: [&str; 9] = [
    "k8s.io",
    "cert-manager.io",
    "cloud.google.com",
    "external-secrets.io",
    "networking.gke.io",
    "networking.istio.io",
    "route.openshift.io",
    "security.istio.io",
    "traefik.io",
];
/// The same for single kinds, of groups whose other kinds do make pods.
const KINDS_WITHOUT_PODS: [&str; 4] =
    ["PodMonitor", "PrometheusRule", "ScaledObject", "ServiceMonitor"];

/// Takes from `chosen` the workloads that cannot have the sidecar, and warns of each. It is for a
/// run that names no workload, in which one such must not stop the others.
pub(super) fn drop_unfit(chosen: &mut Vec<Workload>, plan: &mut Plan) {
    chosen.retain(|workload| {
        let has_sidecar = sidecar::find(workload.pod_spec()).is_some();
        let Some(why) = platform::obstacle(workload).filter(|_| !has_sidecar) else { return true };
        plan.warnings.push(format!("not wired: {}", workload.object.refusal(why)));
        false
    });
}

/// Warns of what the user may expect to be wired, and is not among `chosen`.
pub(super) fn warn(request: &Request, chosen: &[Workload], plan: &mut Plan) {
    let Request { catalog, options, .. } = request;
    if !options.workloads.is_empty() {
        return;
    }
    if options.adopt && catalog.objects.iter().all(|object| object.templates.is_empty()) {
        plan.warnings.push("the input has no workload, so nothing is wired".into());
    }

    let chosen: BTreeSet<_> = chosen.iter().map(|workload| &workload.object.input_index).collect();
    let is_skipped_hook = |hook: &Workload| {
        let is_expected =
            options.adopt || (request.config.is_some() && !hook.is_short_lived_hook());
        let is_settled = chosen.contains(&hook.object.input_index)
            || hook.pod_template().labels().get(INJECT_LABEL) == Some("false")
            || sidecar::find(hook.pod_spec()).is_some();
        hook.is_helm_hook() && is_expected && !is_settled
    };
    let hooks = catalog.objects.iter().filter_map(Workload::of).filter(is_skipped_hook);
    let hooks = listed(hooks.map(|hook| hook.object));
    if !hooks.is_empty() {
        plan.warnings.push(format!(
            "these Helm hooks are not wired: {hooks}; to wire one, name it with --workload"
        ));
    }

    let is_expected = |object: &&Object| {
        options.adopt || object.metadata().labels().get(INJECT_LABEL) == Some("true")
    };
    let unknown = listed(catalog.objects.iter().filter(is_expected).filter(|it| may_hide_pods(it)));
    if !unknown.is_empty() {
        plan.warnings.push(format!(
            "these custom resources show no pod template, and are not wired: {unknown}; if an operator makes pods for one, the injector can wire those"
        ));
    }
}

/// Whether an object is a custom resource with no pod template, whose operator may still make pods.
fn may_hide_pods(object: &Object) -> bool {
    let is_in = |group: &&str| {
        object.group.strip_suffix(group).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    // Only Kubernetes' own groups may have no dot.
    object.templates.is_empty()
        && object.group.contains('.')
        && !GROUPS_WITHOUT_PODS.iter().any(is_in)
        && !KINDS_WITHOUT_PODS.contains(&object.kind)
}
