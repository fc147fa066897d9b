//! Rules for the config itself, and for where it is kept.

use super::config_source::ConfigSource;
use super::loading::ValidConfig;
use super::pod::SidecarPod;
use crate::config::load::CONFIG_TEXT;
use crate::wiring::contract::exposure;
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::{DataObject, key};
use crate::wiring::plan;

/// The end of a consequence, for anything that keeps the config from loading.
pub(crate) const CANNOT_START: &str = "so the sidecar cannot start, and the pod is never ready";

/// The annotations that have an object applied before all others, each with a part of its value.
const EARLY_HOOK_ANNOTATIONS: [(&str, &str); 2] =
    [("argocd.argoproj.io/hook", "PreSync"), ("helm.sh/hook", "pre-")];

/// The annotations that keep an object once it is no longer in the manifests, in the same form.
const KEEP_ANNOTATIONS: [(&str, &str); 3] = [
    ("helm.sh/resource-policy", "keep"),
    ("argocd.argoproj.io/sync-options", "Prune=false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// Finds a config that is missing, does not load or fails its own tests. Notes one that lint
/// cannot see.
pub(crate) fn loads(pod: &SidecarPod, report: &mut Report) {
    let field = pod.config_field();
    match (&pod.config_source, pod.loaded.as_deref()) {
        (ConfigSource::Missing(why), _) => report.mistake(
            &field,
            format!("there is no config: {why}, {CANNOT_START}"),
            format!("put the config's text in the variable {CONFIG_TEXT}, as inject does"),
        ),
        (ConfigSource::Unseen(why), None) if pod.command_error.is_none() => report.note(
            &field,
            format!("{why}, so the rules that need the config were skipped"),
            "add the config to the input, or name its file with -c",
        ),
        (_, Some(Err(problem))) => report.mistake(
            &field,
            format!("the config does not load, {CANNOT_START}: {problem}"),
            "correct it; probeshim validate lists every problem",
        ),
        (_, Some(Ok(ValidConfig { failing_test: Some(test), .. }))) => report.mistake(
            &field,
            format!(
                "the config fails its own test, so its verdicts are not the intended ones: {test}"
            ),
            "correct the rule or the test",
        ),
        _ => {}
    }
}

/// Finds a credential that the config spells out, unless the pod showed it before it was wired.
pub(crate) fn holds_no_credential(pod: &SidecarPod, report: &mut Report) {
    let Some(config) = pod.config() else { return };
    // A config that is not in the input may well be kept in a Secret.
    let is_unseen = matches!(pod.config_source, ConfigSource::Unseen(_));
    if is_unseen || config.literal_credentials.is_empty() {
        return;
    }
    let is_adopted = plan::is_adopted(pod.workload);
    let exposed = pod
        .with_unwired(|unwired| exposure::new_credentials(config, unwired.pod_spec(), is_adopted));
    for problem in exposed {
        report.mistake(
            &pod.config_field(),
            format!("line {problem}, which anyone who can view the namespace can read"),
            "keep the credential in a Secret, and write ${NAME} or ${file:/path}",
        );
    }
}

/// Finds a config in a ConfigMap that comes after its pods, changes under them, or goes before them.
pub(crate) fn lasts_as_long_as_its_pods(pod: &SidecarPod, report: &mut Report) {
    let ConfigSource::ConfigMap(config_map) = pod.config_source else { return };
    let workload = pod.workload.object;
    let field = Field::of(config_map).at(&[key::METADATA, key::NAME]);
    let fix =
        format!("run inject, which moves the config into the sidecar's variable {CONFIG_TEXT}");
    if has_any(workload, &EARLY_HOOK_ANNOTATIONS) && !has_any(config_map, &EARLY_HOOK_ANNOTATIONS) {
        report.mistake(
            &field,
            format!(
                "{workload} is a hook that runs before this ConfigMap is applied, so its pod waits for ever"
            ),
            fix,
        );
    } else if !DataObject::new(config_map.node).is_immutable() {
        report.note(
            &field,
            "an edit of this ConfigMap reaches every pod at once, with no rollout to stop a bad config",
            fix,
        );
    } else if !has_any(config_map, &KEEP_ANNOTATIONS) {
        report.note(
            &field,
            "Helm, Argo CD and Flux delete this ConfigMap when the config changes, so neither the old ReplicaSet nor a rollout undo can start a pod",
            fix,
        );
    }
}

/// Whether an object has one of these annotations, with a value that contains the given part.
fn has_any(object: &Object, annotations: &[(&str, &str)]) -> bool {
    annotations
        .iter()
        .any(|(name, part)| object.annotation(name).is_some_and(|value| value.contains(part)))
}
