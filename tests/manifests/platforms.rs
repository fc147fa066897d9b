//! Pods on meshes, OpenShift and Windows, newer kinds of probe, and objects that are passed over.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks};

const LINKERD_NATIVE: &str = "config.linkerd.io/proxy-enable-native-sidecar";
const LINKERD_BETA: &str = "config.beta.linkerd.io/proxy-enable-native-sidecar";
const CONSUL_ON: &str = "consul.hashicorp.com/connect-inject";
const CONSUL_EXEMPT: &str = "consul.hashicorp.com/transparent-proxy-exclude-inbound-ports";
const CONSUL_NATIVE: &str = "consul.hashicorp.com/enable-consul-dataplane-as-sidecar";

fn annotated(annotations: &Value) -> String {
    edit(APP, "      labels:", &format!("      annotations: {annotations}\n      labels:"))
}

fn annotations(manifests: &str) -> Value {
    let mut all =
        only(manifests, "Deployment")["spec"]["template"]["metadata"]["annotations"].take();
    all.as_object_mut().unwrap().retain(|key, _| !key.starts_with("probeshim/"));
    all
}

/// The manifests after a change to their Deployment's pod template, without the other objects.
fn with_template(manifests: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut deployment = only(manifests, "Deployment");
    change(&mut deployment["spec"]["template"]);
    deployment.to_string()
}

#[test]
fn istios_proxy_keeps_its_own_hook() {
    let input = format!("{APP}      - {{name: istio-proxy, image: auto}}\n");
    let out = inject(&input, READY_ONLY, &[]).stdout;
    assert_eq!(pod(&out)["containers"][1], json!({"name": "istio-proxy", "image": "auto"}));
    assert_eq!(app(&out)["lifecycle"]["preStop"]["httpGet"]["path"], "/drained");

    let held = with_template(&out, |template| {
        template["spec"]["containers"][1]["lifecycle"] = app(&out)["lifecycle"].take();
    });
    assert_has(&lint(&held).stdout, "mistake [mesh]: Istio merges this hook");
}

#[test]
fn each_mesh_gets_what_it_needs_and_the_users_choice_stays() {
    let dapr_native = "dapr.io/enable-native-sidecar";
    for (own, added) in [
        (json!({CONSUL_ON: "true"}), json!({CONSUL_EXEMPT: "18503", CONSUL_NATIVE: "true"})),
        (
            json!({CONSUL_ON: "true", CONSUL_EXEMPT: "9090", CONSUL_NATIVE: "false"}),
            json!({CONSUL_EXEMPT: "9090,18503"}),
        ),
        (json!({CONSUL_ON: "false", "dapr.io/enabled": "no"}), json!({})),
        (json!({"dapr.io/enabled": "true"}), json!({dapr_native: "true"})),
        (json!({"dapr.io/enabled": "true", dapr_native: "false"}), json!({})),
        (
            json!({"linkerd.io/inject": "enabled", LINKERD_BETA: "false"}),
            json!({"config.linkerd.io/skip-inbound-ports": "4567,4568,18503"}),
        ),
    ] {
        let mut wanted = own.clone();
        wanted.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
        assert_eq!(annotations(&try_inject(annotated(&own), JIRA, &[]).stdout), wanted);
    }
}

#[test]
fn rewiring_takes_back_an_annotation_that_would_override_the_users() {
    let wired = inject(&annotated(&json!({"linkerd.io/inject": "enabled"})), JIRA, &[]).stdout;
    assert_eq!(annotations(&wired)[LINKERD_NATIVE], "true");
    let chosen = with_template(&wired, |template| {
        template["metadata"]["annotations"][LINKERD_BETA] = "false".into();
    });
    assert_eq!(annotations(&verb(&["inject"], &chosen).stdout)[LINKERD_NATIVE], Value::Null);
}

#[test]
fn consul_must_not_block_the_probe_port() {
    let mut own =
        json!({CONSUL_ON: "true", "consul.hashicorp.com/connect-inject-status": "injected"});
    assert_refused(&annotated(&own), JIRA, &[], "wire the pod before Consul does");
    own["consul.hashicorp.com/transparent-proxy"] = "false".into();
    inject(&annotated(&own), JIRA, &[]);

    let meshed_later = with_template(&inject(APP, JIRA, &[]).stdout, |template| {
        template["metadata"]["annotations"][CONSUL_ON] = "true".into();
    });
    assert_has(&lint(&meshed_later).stdout, "mistake [mesh]: Consul rejects");
}

#[test]
fn a_balancer_under_ambient_istio_gets_a_warning() {
    let labels = json!({"istio.io/dataplane-mode": "ambient"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": labels}});
    let input = format!("{}---\n{namespace}\n", behind("aws-nlb"));
    let input = edit(&input, "  name: web\n", "  name: web\n  namespace: shop\n");
    let balancer = ["--balancer", "aws-nlb"];
    let ran = try_inject(&input, JIRA, &balancer);
    assert_has(&ran.stderr, "make port 18503 PERMISSIVE");
    assert_has(&lint(&ran.stdout).stdout, "note [mesh]: Istio's ambient mode");

    let opted_out = edit(&input, "  labels: {", "  labels: {istio.io/dataplane-mode: none, ");
    assert_lacks(&inject(&opted_out, JIRA, &balancer).stderr, "ambient");
    assert_lacks(&try_inject(&input, JIRA, &[]).stderr, "ambient");
}

#[test]
fn the_sidecar_names_a_seccomp_profile_only_where_its_pod_does() {
    let profile = |input: &str| {
        sidecar(&inject(input, JIRA, &[]).stdout)["securityContext"]["seccompProfile"].take()
    };
    let context = "securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}";
    assert_eq!(profile(APP), Value::Null);
    for input in [with_pod(APP, context), with_container(APP, context)] {
        assert_eq!(profile(&input), json!({"type": "RuntimeDefault"}));
    }
}

#[test]
fn a_pod_that_asks_for_windows_is_not_wired() {
    let term = |key: &str, operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
    let affinity = |required: &[Value], preferred: &[Value]| {
        let preferred: Vec<_> = preferred.iter().map(|it| json!({"preference": it})).collect();
        let affinity = json!({
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": required},
            "preferredDuringSchedulingIgnoredDuringExecution": preferred,
        });
        format!("affinity: {{nodeAffinity: {affinity}}}")
    };
    let (os, build) = ("kubernetes.io/os", "node.kubernetes.io/windows-build");
    let (windows, linux) = ([term(os, "In", &["windows"])], [term(os, "In", &["linux"])]);
    for line in [
        "nodeSelector: {beta.kubernetes.io/os: windows}".into(),
        format!("nodeSelector: {{{build}: 10.0.20348}}"),
        "securityContext: {windowsOptions: {hostProcess: true}}".into(),
        affinity(&windows, &[]),
        affinity(&[], &windows),
        affinity(&[term(os, "In", &["linux", "windows"])], &[]),
        affinity(&[term("beta.kubernetes.io/os", "NotIn", &["linux"])], &[]),
        affinity(&[term(build, "Exists", &[])], &[]),
    ] {
        let input = with_pod(APP, &line);
        assert_refused(&input, JIRA, &[], "run on Windows");
        let labelled = edit(&input, "  labels: {", "  labels: {probeshim/inject: 'true', ");
        let ran = verb(&["inject"], &labelled);
        assert_eq!(ran.stdout, labelled);
        assert_has(&ran.stderr, "Deployment/web: its pods run on Windows");
    }
    for line in [
        affinity(&linux, &windows),
        affinity(&[term(os, "NotIn", &["windows"])], &[]),
        affinity(&[term(os, "Exists", &[])], &[]),
        affinity(&[term(build, "DoesNotExist", &[])], &[]),
    ] {
        inject(&with_pod(APP, &line), JIRA, &[]);
    }
}

#[test]
fn a_windows_pod_that_has_the_sidecar_can_lose_it() {
    let wired = with_template(&inject(APP, JIRA, &[]).stdout, |template| {
        template["spec"]["nodeSelector"] = json!({"beta.kubernetes.io/os": "windows"});
    });
    assert_lacks(&verb(&["uninject"], &wired).stdout, "probeshim");
}

const STATUS_PROBE: &str = "httpGet: {path: /status, port: http}";
const HTTP2_PROBE: &str = "httpGet: {path: /status, port: http, protocol: HTTP2}";
const TLS_PROBE: &str = "grpc: {port: 8080, mode: TLS}";

#[test]
fn adoption_carries_over_http2_and_tls() {
    let check = |probe: &str| {
        objects(&verb(&["adopt"], &edit(APP, STATUS_PROBE, probe)).stdout)[0]["checks"]["app"]
            .take()
    };
    assert_eq!(check(HTTP2_PROBE)["http"]["http2"], true);
    assert_eq!(check(&HTTP2_PROBE.replace("HTTP2", "HTTP1"))["http"]["http2"], Value::Null);
    assert_eq!(check(TLS_PROBE)["grpc"]["tls"], json!({"insecure": true}));
    assert_eq!(check(&TLS_PROBE.replace("TLS", "Plaintext"))["grpc"]["tls"], Value::Null);
    for unknown in [HTTP2_PROBE.replace("HTTP2", "HTTP3"), TLS_PROBE.replace("TLS", "Mutual")] {
        let input = edit(APP, STATUS_PROBE, &unknown);
        let ran = verb(&["inject", "--adopt"], &input);
        assert_has(&ran.stderr, "probeshim does not know the");
        assert_eq!(app(&ran.stdout)["readinessProbe"], app(&input)["readinessProbe"]);
    }
}

#[test]
fn recipes_and_wrapped_hooks_carry_over_http2() {
    let hook = "lifecycle: {preStop: {httpGet: {path: /quit, port: 8080, protocol: HTTP2}}}";
    let input = with_container(&edit(APP, STATUS_PROBE, HTTP2_PROBE), hook);
    let out = inject(&input, JIRA, &[]).stdout;
    let config = objects(variable(&out, "PROBESHIM_CONFIG_TEXT").as_str().unwrap()).remove(0);
    assert_eq!(config["checks"]["jira"]["http"]["http2"], true);
    assert_has(&app(&out)["lifecycle"].to_string(), r#""--get=8080/quit","--http2""#);
}

#[test]
fn a_written_check_that_lacks_its_probes_transport_gets_a_warning() {
    for (probe, config, warning) in [
        (HTTP2_PROBE, READY_ONLY, "set http2 in the check"),
        (TLS_PROBE, "checks: {a: {grpc: 'localhost:8080'}}", "set tls in the check"),
    ] {
        assert_has(&inject(&edit(APP, STATUS_PROBE, probe), config, &[]).stderr, warning);
        assert_lacks(&inject(APP, config, &[]).stderr, warning);
    }
}

fn custom(api_version: &str, kind: &str) -> String {
    format!(
        "---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: db}}\nspec: {{instances: 3}}\n"
    )
}

#[test]
fn adopting_a_chart_with_no_workload_passes_it_on() {
    for input in [String::new(), custom("v1", "ConfigMap")] {
        let ran = verb(&["inject", "--adopt"], &input);
        assert_eq!(ran.stdout, input);
        assert_has(&ran.stderr, "no workload, so nothing is wired");
    }
}

#[test]
fn adoption_names_the_custom_resources_that_may_make_pods() {
    let input = [
        APP.into(),
        custom("postgresql.cnpg.io/v1", "Cluster"),
        custom("monitoring.coreos.com/v1", "ServiceMonitor"),
        custom("gateway.networking.k8s.io/v1", "HTTPRoute"),
        custom("policy/v1", "PodDisruptionBudget"),
    ];
    assert_has(&verb(&["inject", "--adopt"], &input.concat()).stderr, "not wired: Cluster/db; if");
    assert_eq!(verb(&["inject"], &input.concat()).stderr, "");
    let labelled = edit(&input[1], "name: db", "name: db, labels: {probeshim/inject: 'true'}");
    assert_has(&verb(&["inject"], &labelled).stderr, "not wired: Cluster/db; if");
}

#[test]
fn adoption_wires_a_long_running_hook_and_names_the_others() {
    let hook =
        edit(APP, "  name: web\n", "  name: web\n  annotations: {helm.sh/hook: pre-install}\n");
    let metadata = json!({"name": "smoke", "annotations": {"helm.sh/hook": "test"}});
    let test = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod(APP)});
    let ran = verb(&["inject", "--adopt"], &format!("{hook}---\n{test}\n"));
    assert_eq!(sidecar(&ran.stdout)["name"], "probeshim");
    assert_eq!(only(&ran.stdout, "Pod"), test);
    assert_has(&ran.stderr, "Helm hooks are not wired: Pod/smoke;");

    let second = only(&hook, "Deployment").to_string().replace("web", "db");
    let ran = try_inject(format!("{APP}---\n{second}\n"), JIRA, &[]);
    assert_has(&ran.stderr, "Helm hooks are not wired: Deployment/db;");
}
