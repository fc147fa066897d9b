//! Rules for the config itself, and for where it is kept.

use super::loading::{ConfigSource, Valid};
use super::{Field, Report, SidecarPod};
use crate::config::load::CONFIG_TEXT;
use crate::wiring::contract::exposure;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;
use crate::wiring::plan;

pub const NO_START: &str = "so the sidecar cannot start, and the pod is never ready";

pub fn loads(pod: &SidecarPod, report: &mut Report) {
    let field = pod.config_field();
    match (&pod.source, pod.loaded.as_deref()) {
        (ConfigSource::Missing(why), _) => report.mistake(
            &field,
            format!("there is no config: {why}, {NO_START}"),
            format!("put its text in the variable {CONFIG_TEXT}, as inject does"),
        ),
        (ConfigSource::Unseen(why), None) if pod.command_error.is_none() => report.note(
            &field,
            format!("{why}, so the rules that need the config were skipped"),
            "add it to the input, or name the config with -c",
        ),
        (_, Some(Err(problem))) => report.mistake(
            &field,
            format!("the config does not load, {NO_START}: {problem}"),
            "correct it; probeshim validate lists every problem",
        ),
        (_, Some(Ok(Valid { failing_test: Some(test), .. }))) => report.mistake(
            &field,
            format!(
                "the config fails its own test, so its verdicts are not the intended ones: {test}"
            ),
            "correct the rule or the test",
        ),
        _ => {}
    }
}

pub fn holds_no_credential(pod: &SidecarPod, report: &mut Report) {
    let seen = pod.config().filter(|_| !matches!(pod.source, ConfigSource::Unseen(_)));
    let Some(config) = seen.filter(|config| !config.literal_credentials.is_empty()) else { return };
    let own = plan::unwired(pod.workload);
    let object = pod.workload.object.holding(&own);
    let unwired = Workload { object: &object, ..pod.workload };
    for problem in exposure::new_credentials(config, &unwired, plan::is_adopted(pod.workload)) {
        report.mistake(
            &pod.config_field(),
            format!("line {problem}, which anyone who can view the namespace can read"),
            "keep it in a Secret, and write ${NAME} or ${file:/path}",
        );
    }
}

pub fn goes_with_its_pods(pod: &SidecarPod, report: &mut Report) {
    const HOOKS: [(&str, &str); 2] =
        [("argocd.argoproj.io/hook", "PreSync"), ("helm.sh/hook", "pre-")];
    const KEEPERS: [(&str, &str); 3] = [
        ("helm.sh/resource-policy", "keep"),
        ("argocd.argoproj.io/sync-options", "Prune=false"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ];
    let ConfigSource::ConfigMap(config_map) = pod.source else { return };
    let has = |object: &Object, marks: &[(&str, &str)]| {
        marks
            .iter()
            .any(|(key, part)| object.annotation(key).is_some_and(|text| text.contains(part)))
    };
    let field = Field::of(config_map).at(&["metadata", "name"]);
    let fix =
        format!("run inject, which moves the config into the sidecar's variable {CONFIG_TEXT}");
    if has(pod.workload.object, &HOOKS) && !has(config_map, &HOOKS) {
        let hook = pod.workload.object;
        report.mistake(
            &field,
            format!("{hook} is a hook that runs before this is applied, so its pod waits for ever"),
            fix,
        );
    } else if config_map.node.at(&["immutable"]).as_flag() != Some(true) {
        report.note(
            &field,
            "an edit reaches every pod at once, with no rollout to stop a bad one",
            fix,
        );
    } else if !has(config_map, &KEEPERS) {
        report.note(
            &field,
            "Helm, Argo CD and Flux delete this ConfigMap when the config changes, so neither the old ReplicaSet nor a rollout undo can start a pod",
            fix,
        );
    }
}
