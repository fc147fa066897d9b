//! Checks the cluster's version, and each injector: its replicas, its answer, its certificates and
//! its rules.

use std::time::SystemTime;

use kube::api::ListParams;
use probeshim::api::status::Time;
use probeshim::api::terminal::listed;
use probeshim::api::wiring::{INJECT_LABEL, NOT_WIRED_ANNOTATION, inspect};
use serde_json::{Value, json};

use super::certificate;
use super::report::Finding;
use super::trial::Trial;
use crate::describe;
use crate::plugin::cluster::{Cluster, name, text};
use crate::plugin::fleet::admission::{Admission, Injector, WEBHOOK_SUFFIX};
use crate::plugin::fleet::metadata::annotation;
use crate::plugin::printable::counted;

/// The first Kubernetes that has native sidecars on by default.
const OLDEST_KUBERNETES: (u64, u64) = (1, 29);
/// In how many namespaces a test pod is tried, since a quota or a policy may refuse it in some.
const NAMESPACES_TRIED: usize = 5;
const BY_DEFAULTS: &str = "precheck assumes the chart's default values";

pub async fn check(cluster: &Cluster, admission: &Admission) -> Vec<Finding> {
    let (server, nodes) = tokio::join!(check_server(cluster), check_nodes(cluster));
    let mut findings = vec![server, nodes];
    match &admission.injectors {
        Err(error) => findings.push(Finding::warning(format!(
            "the injector was not checked, and {BY_DEFAULTS}: {}",
            describe(error)
        ))),
        Ok(injectors) if injectors.is_empty() => findings.push(Finding::breaks(format!(
            "no injector is installed, so a label does nothing; {BY_DEFAULTS}"
        ))),
        Ok(_) => {}
    }
    let in_reach = |injector| !test_pods(admission, injector).is_empty();
    let reaches_any = admission.injectors().iter().any(in_reach);
    if !admission.injectors().is_empty() && !reaches_any {
        findings.push(Finding::breaks(
            "the injector excludes this namespace, so a label does nothing; see the chart's values namespaces and excludeNamespaces",
        ));
    }
    for injector in admission.injectors().iter().filter(|it| in_reach(it)) {
        findings.push(check_replicas(injector));
        findings.push(check_answer(cluster, test_pods(admission, injector)).await);
        findings.push(check_certificates(injector, SystemTime::now()));
        findings.push(check_settings(injector));
        findings.extend(check_release(injector));
    }
    findings
}

async fn check_server(cluster: &Cluster) -> Finding {
    match cluster.version().await {
        Ok(version) if is_too_old(&version) => Finding::breaks(format!(
            "Kubernetes {version} has no native sidecars, which need 1.29 or later"
        )),
        Ok(version) => Finding::ok(format!("Kubernetes {version} has native sidecars")),
        Err(error) => {
            Finding::warning(format!("the cluster's version was not checked: {}", describe(&error)))
        }
    }
}

/// A kubelet may be three releases older than the API server.
async fn check_nodes(cluster: &Cluster) -> Finding {
    let is_old = |node: &Value| is_too_old(text(node, "/status/nodeInfo/kubeletVersion"));
    match cluster.list(("v1", "Node"), None, ListParams::default(), is_old).await {
        Ok(old) if old.is_empty() => Finding::ok("every node's kubelet is new enough"),
        Ok(old) => Finding::breaks(format!(
            "wired pods would never start on nodes whose kubelet is older than 1.29: {}",
            listed(old.iter().map(name))
        )),
        Err(error) => Finding::warning(format!("the nodes were not checked: {}", describe(&error))),
    }
}

/// The major and minor number of a version such as `v1.34.2-eks-1`.
fn release(version: &str) -> Option<(u64, u64)> {
    let mut numbers = version.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn is_too_old(version: &str) -> bool {
    release(version).is_some_and(|release| release < OLDEST_KUBERNETES)
}

fn check_replicas(injector: &Injector) -> Finding {
    let title = format!("the injector {}", name(&injector.webhook));
    match injector.ready_replicas() {
        None => Finding::warning(format!("the replicas of {title} could not be read")),
        Some(0) => Finding::breaks(format!("{title} has no ready replica")),
        Some(1) => Finding::warning(format!(
            "{title} has only one ready replica, so pods may miss the sidecar while that replica restarts"
        )),
        Some(ready) => Finding::ok(format!("{title} has {ready} ready replicas")),
    }
}

/// A labelled pod for each of a few namespaces that this injector is the first to see.
fn test_pods(admission: &Admission, injector: &Injector) -> Vec<Value> {
    let container = json!({
        "name": "app",
        "image": injector.settings.as_ref().map_or("probeshim", |settings| &settings.image),
        "readinessProbe": {"httpGet": {"port": 8080}},
        // These let it pass the strictest Pod Security Standard.
        "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    let pod_in = |namespace| {
        let labels = json!({INJECT_LABEL: "true"});
        let metadata =
            json!({"generateName": "precheck-", "namespace": namespace, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
    };
    let is_seen = |pod: &Value| {
        admission.entries_for(pod).first().is_some_and(|it| std::ptr::eq(it.injector, injector))
    };
    let names = admission.namespaces.iter().flat_map(|namespaces| namespaces.keys());
    let mut pods: Vec<_> =
        names.map(|it| pod_in(it.as_str())).filter(is_seen).take(NAMESPACES_TRIED).collect();
    // A lone namespace may have a full quota, which hides the webhook's answer.
    if pods.len() == 1 {
        pods.extend(Some(pod_in("default")).filter(is_seen));
    }
    pods
}

/// Whether the API server reaches the injector and trusts it, by dry runs of test pods.
async fn check_answer(cluster: &Cluster, pods: Vec<Value>) -> Finding {
    let mut obstacle = None;
    for pod in &pods {
        let why = match Trial::of(cluster, pod).await {
            Trial::Admitted(pod) => {
                let was_seen =
                    inspect(&pod).is_some() || annotation(&pod, NOT_WIRED_ANNOTATION).is_some();
                return if was_seen {
                    Finding::ok("the webhook answers")
                } else {
                    Finding::breaks(
                        "the webhook does not answer, so new pods get no sidecar; check its replicas, its certificates, and that the control plane can reach its port",
                    )
                };
            }
            Trial::Refused(why) if why.contains(WEBHOOK_SUFFIX) => {
                return Finding::breaks(format!(
                    "the webhook fails, so no labelled pod is created: {why}"
                ));
            }
            Trial::Refused(why) | Trial::NotTried(why) => why,
            Trial::OverQuota => "a quota has no room for a test pod".into(),
        };
        obstacle.get_or_insert(why);
    }
    let why = obstacle.unwrap_or_default();
    Finding::warning(format!("the webhook's answer was not checked: {why}"))
}

fn check_certificates(injector: &Injector, now: SystemTime) -> Finding {
    let bundles = injector.entries().map(|entry| text(entry.json, "/clientConfig/caBundle"));
    // The entry that expires first counts. An entry with no certificate sorts before all others.
    match bundles.map(certificate::last_expiry).min().flatten().map(Time) {
        None => Finding::breaks("the webhook's caBundle has no certificate"),
        Some(end) if end.0 <= now => {
            Finding::breaks(format!("the webhook's certificates expired at {end}"))
        }
        Some(end) => Finding::ok(format!("the webhook's certificates are valid until {end}")),
    }
}

fn check_settings(injector: &Injector) -> Finding {
    let Some(settings) = &injector.settings else {
        return Finding::warning(format!(
            "the injector's chart is older than 0.3 and does not show its rules, so {BY_DEFAULTS}"
        ));
    };
    if let Err(why) = settings.check() {
        return Finding::breaks(format!("the injector's settings do not load: {why}"));
    }
    let mut rules = injector.entries().filter_map(|entry| entry.rule());
    if let Some(rule) = rules.find(|rule| settings.rules.iter().all(|known| known.name != *rule)) {
        return Finding::breaks(format!(
            "the webhook calls the rule {rule}, which is not in the injector's settings; upgrade the chart again"
        ));
    }
    let rules = counted(settings.rules.len(), "rule");
    Finding::ok(format!(
        "the injector's settings load, with {rules}; the sidecar's image is {}",
        settings.image
    ))
}

/// Warns if the plugin, which plans the pods here, is of another release than the injector.
fn check_release(injector: &Injector) -> Option<Finding> {
    let theirs = text(&injector.webhook, "/metadata/labels/app.kubernetes.io~1version");
    let ours = env!("CARGO_PKG_VERSION");
    (release(theirs)? != release(ours)?).then(|| {
        Finding::warning(format!(
            "the injector is {theirs} and this plugin is {ours}, so this report may be wrong; use the plugin of the injector's version"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        for (version, expected) in [
            ("v1.28.15-eks-1", true),
            ("v1.9.0", true),
            ("v1.29.0+k3s1", false),
            ("v1.100.0", false),
            ("", false),
        ] {
            assert_eq!(is_too_old(version), expected, "{version}");
        }
    }
}
