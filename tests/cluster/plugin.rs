//! `kubectl probeshim`, as kubectl finds it on the PATH.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Namespace, variable, wait_for, wait_until};
use crate::support::{assert_has, assert_lacks, finish, output_of};

const CONFIG: &str = "\
admin: 127.0.0.1:19504
events: true
drain: {delay: 1s}
checks:
  app:
    http: http://localhost:8080/status
    ready: [{json: $.state, equals: RUNNING}]
";

#[test]
#[ignore = "needs a cluster"]
fn status_says_why_a_pod_is_unready_with_any_rights() {
    let namespace = Namespace::new("plugin");
    let pod = namespace.deploy(namespace.app().inject(CONFIG));
    let plugin = |args: &[&str]| output_of(&mut namespace.plugin(args), "");
    assert_eq!(namespace.status(&[])[0]["verdicts"]["ready"], "passing");
    assert!(namespace.status(&["--unready"]).is_empty());
    assert!(namespace.status(&["-l", "app=other"]).is_empty());

    assert_has(&plugin(&["drain", &pod.name]), "drained");
    assert!(!pod.is_ready());
    assert_eq!(pod.probe("/healthz"), "draining");
    assert_eq!(namespace.status(&["--unready"])[0]["verdicts"]["ready"], "draining");
    assert_eq!(plugin(&["resume", &pod.name]), "resumed\n");

    pod.restart_app();
    pod.say("MIGRATING");
    pod.wait_until_ready(false);
    let row = wait_for("the failing rule", || {
        let list = plugin(&["status", "-A", "--unready"]);
        list.lines()
            .find(|row| row.contains(&pod.name) && row.contains("MIGRATING"))
            .map(String::from)
    });
    assert_has(&row, "$.state");
    let history = plugin(&["status", &pod.name]);
    println!("{row}\n{history}");
    assert_has(history.lines().find(|line| line.contains("restarted")).unwrap(), "container app");

    namespace.kubectl(&["create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer"]);
    let seen = wait_for("the sidecar's Event", || {
        let row = namespace.status(&["--as=viewer"]).remove(0);
        row["reasons"].to_string().contains("$.state").then_some(row)
    });
    assert_has(seen["notAsked"].as_str().unwrap(), "pods/portforward");
    assert_has(&plugin(&["status", &pod.name, "--as=viewer"]), "CheckFailing");
    let refused = finish(&mut namespace.plugin(&["drain", &pod.name, "--as=viewer"]), b"");
    assert_eq!(refused.code, 1);
    assert_has(&refused.stderr, "pods/portforward");
}

#[test]
#[ignore = "needs a cluster"]
fn the_balancer_checks_the_sidecar_only_while_every_pod_has_one() {
    let namespace = Namespace::new("live");
    let name = &namespace.name;
    let old = namespace.deploy(namespace.app());
    let template =
        || namespace.kubectl(&["get", "deployment", name, "-o=jsonpath={.spec.template}"]);
    let original = template();
    namespace.apply(json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "annotations": {
            "service.beta.kubernetes.io/aws-load-balancer-type": "external",
            "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip",
        }},
        "spec": {"type": "LoadBalancer", "selector": {"app": name}, "ports": [{"port": 8080}]},
    }));
    let is_checked = || {
        let service: Value =
            namespace.get(&format!("/api/v1/namespaces/{name}/services/web")).unwrap();
        service["metadata"]["annotations"].to_string().contains("18503")
    };
    let config = tempfile::NamedTempFile::new().unwrap();
    let inject = |ready_when: &str, more: &[&str]| {
        std::fs::write(&config, CONFIG.replace("RUNNING", ready_when)).unwrap();
        let mut command =
            namespace.plugin(&["inject", &format!("deploy/{name}"), "--balancer=aws-nlb"]);
        command.args(["--image", &variable("PROBESHIM_IMAGE"), "-c"]).arg(config.path()).args(more);
        command
    };

    let diff = output_of(&mut inject("RUNNING", &["--dry-run"]), "");
    let at = |kind| diff.find(&format!("+++ {kind}/")).unwrap_or_else(|| panic!("{diff}"));
    assert!(at("Role") < at("Deployment") && at("Deployment") < at("Service"), "{diff}");
    assert!(!is_checked() && namespace.pods("app").len() == 1);

    let imageless = ["inject", &format!("deploy/{name}"), "--recipe=jira"];
    let refused = finish(&mut namespace.plugin(&imageless), b"");
    assert_eq!(refused.code, 2, "{}", refused.output());
    assert_has(&refused.stderr, "name the sidecar's image with --image");

    // The new pod cannot be ready until the test says so.
    let stuck = finish(&mut inject("WARM", &["--timeout=2s"]), b"");
    assert_eq!(stuck.code, 1, "{}", stuck.output());
    assert_has(&stuck.stderr, "health check was not changed");
    assert_lacks(&stuck.stderr, "without --balancer");
    assert!(!is_checked() && old.is_ready());

    let running = inject("WARM", &["--timeout=180s"]).stdout(Stdio::piped()).spawn().unwrap();
    let new = wait_for("the new pod", || namespace.pods("probeshim/wired").pop());
    new.wait_until_healthz("failing");
    assert!(!is_checked());
    new.say("WARM");
    wait_until("the check has changed", is_checked);
    assert!(
        new.is_ready()
            && (old.is_gone() || old.object()["metadata"]["deletionTimestamp"].is_string())
    );
    assert!(running.wait_with_output().unwrap().status.success());
    assert_eq!(output_of(&mut inject("WARM", &["--dry-run"]), ""), "");

    let uninject = ["uninject", &format!("deploy/{name}"), "--balancer-delay=1s"];
    let diff = output_of(namespace.plugin(&uninject).arg("--dry-run"), "");
    let at = |kind| diff.find(&format!("+++ {kind}/")).unwrap_or_else(|| panic!("{diff}"));
    assert!(at("Service") < at("Deployment") && at("Deployment") < at("Role") && is_checked());
    let running = namespace.plugin(&uninject).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the wired pod is being deleted", || {
        new.object()["metadata"]["deletionTimestamp"].is_string()
    });
    assert!(!is_checked());
    // Its drain still needs the rights.
    assert_has(&namespace.kubectl(&["get", "roles"]), name);
    // The balancer's drain would keep it for minutes.
    namespace.kubectl(&["delete", "pod", &new.name, "--grace-period=0", "--force"]);
    assert!(running.wait_with_output().unwrap().status.success());
    assert_eq!(namespace.kubectl(&["get", "roles,rolebindings", "-o=name"]), "");
    assert_eq!(template(), original);
    assert_eq!(output_of(&mut namespace.plugin(&uninject), ""), "");
}

#[test]
#[ignore = "needs a cluster"]
fn inject_leaves_a_helm_release_alone_unless_forced() {
    let namespace = Namespace::new("managed");
    namespace.apply(namespace.app().edit("Deployment", |it| {
        it["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
        it["spec"]["replicas"] = 0.into();
    }));
    let inject =
        ["inject", &format!("deploy/{}", namespace.name), "--recipe=jira", "--image=unused"];
    let is_wired =
        || namespace.kubectl(&["get", "deployments", "-o=yaml"]).contains("image: unused");
    let refused = finish(&mut namespace.plugin(&inject), b"");
    assert!(refused.code == 1 && !is_wired(), "{}", refused.output());
    assert_has(&refused.stderr, "app.kubernetes.io/managed-by=Helm");
    assert_has(&refused.stderr, "probeshim/inject=true");
    output_of(namespace.plugin(&inject).arg("--force"), "");
    assert!(is_wired());
}

#[test]
#[ignore = "needs a cluster"]
fn drain_keeps_to_a_disruption_budget() {
    let namespace = Namespace::new("budget");
    let app = namespace.app().inject(CONFIG);
    namespace.apply(app.edit("Deployment", |it| it["spec"]["replicas"] = 2.into()));
    let selector = format!("--selector=app={}", namespace.name);
    namespace.kubectl(&["create", "poddisruptionbudget", "one", &selector, "--min-available=1"]);
    let allowed =
        || namespace.kubectl(&["get", "pdb/one", "-o=jsonpath={.status.disruptionsAllowed}"]);
    wait_until("the budget allows one disruption", || allowed() == "1");
    let [first, second] = &namespace.pods("app")[..] else { panic!("expected two pods") };
    let assert_refused = || {
        let refused = finish(&mut namespace.plugin(&["drain", &second.name]), b"");
        assert_eq!(refused.code, 1, "{}", refused.output());
        assert_has(&refused.stderr, "PodDisruptionBudget one");
        assert_eq!(second.probe("/healthz"), "ok");
    };

    // The first pod is still Ready for some seconds, so the budget does not show its drain yet.
    let mut running = namespace.plugin(&["drain", &first.name]).spawn().unwrap();
    first.wait_until_healthz("draining");
    assert_refused();
    assert!(running.wait().unwrap().success() && !first.is_ready());
    assert_refused();
    output_of(&mut namespace.plugin(&["drain", &second.name, "--force"]), "");
    assert!(!second.is_ready());
}

#[test]
#[ignore = "needs a cluster"]
fn inject_holds_agics_probe_on_the_app_before_the_rollout() {
    let namespace = Namespace::new("agic");
    let labels = json!({"app": "web"});
    let app = json!({"name": "app", "image": "unused", "ports": [{"containerPort": 8080}]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [app]}});
    let backend = json!({"service": {"name": "web", "port": {"number": 8080}}});
    let rule =
        json!({"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}});
    for (version, kind, spec) in [
        (
            "apps/v1",
            "Deployment",
            json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template}),
        ),
        ("v1", "Service", json!({"selector": labels, "ports": [{"port": 8080}]})),
        (
            "networking.k8s.io/v1",
            "Ingress",
            json!({"ingressClassName": "azure-application-gateway", "rules": [rule]}),
        ),
    ] {
        namespace.apply(
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}),
        );
    }
    let args = ["inject", "deploy/web", "--recipe=jira", "--image=unused", "--balancer=azure-agic"];
    let said = output_of(&mut namespace.plugin(&args), "");
    let writes: Vec<_> =
        said.lines().filter_map(|line| line.strip_suffix("/web changed")).collect();
    assert_eq!(writes, ["Ingress", "Deployment", "Ingress"]);
}
