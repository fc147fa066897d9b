//! `inject --balancer`

use serde_json::{Value, json};

use crate::common::*;
use crate::support::assert_has;

const NLB: &str = "service.beta.kubernetes.io/aws-load-balancer-";

fn wire(input: &str, balancer: &str) -> String {
    inject(input, JIRA, &["--balancer", balancer]).stdout
}

/// With annotations on the Service.
fn annotated(balancer: &str, annotations: &Value) -> String {
    edit(&behind(balancer), "{name: web}", &format!("{{name: web, annotations: {annotations}}}"))
}

fn annotations(text: &str, kind: &str) -> Value {
    only(text, kind)["metadata"]["annotations"].take()
}

#[test]
fn no_balancer_changes_when_the_rules_do() {
    for balancer in BALANCERS {
        let first = wire(&behind(balancer), balancer);
        let fronts = |text: &str| {
            let mut all = objects(text);
            all.retain(|object| object["kind"] != "ConfigMap" && object["kind"] != "Deployment");
            all
        };
        assert_ne!(fronts(&first), fronts(&behind(balancer)));
        for args in [&["--balancer", balancer][..], &[]] {
            assert_eq!(
                fronts(&inject(&first, READY_ONLY, args).stdout),
                fronts(&first),
                "{balancer}"
            );
        }
    }
}

#[test]
fn gke_gets_a_backend_config_with_every_field() {
    let out = wire(
        &annotated("gke", &json!({"cloud.google.com/neg": r#"{"exposed_ports": {"80": {}}}"#})),
        "gke",
    );
    let check = json!({"type": "HTTP", "port": 18503, "requestPath": "/healthz", "checkIntervalSec": 5, "timeoutSec": 3, "healthyThreshold": 2, "unhealthyThreshold": 2});
    assert_eq!(only(&out, "BackendConfig")["spec"], json!({"healthCheck": check}));
    let wanted = json!({
        "cloud.google.com/neg": r#"{"exposed_ports":{"80":{}},"ingress":true}"#,
        "cloud.google.com/backend-config": r#"{"default":"web-probeshim"}"#,
    });
    assert_eq!(annotations(&out, "Service"), wanted);
}

#[test]
fn gke_merges_into_what_exists() {
    let service = annotated(
        "gke",
        &json!({"cloud.google.com/backend-config": r#"{"ports": {"http": "own"}}"#}),
    );
    assert_refused(&service, JIRA, &["--balancer", "gke"], "BackendConfig own");
    let input = service
        + "---\n{apiVersion: cloud.google.com/v1, kind: BackendConfig, metadata: {name: own}, \
           spec: {iap: {enabled: true}, healthCheck: {type: HTTPS, checkIntervalSec: 8}}}\n";
    let spec = only(&wire(&input, "gke"), "BackendConfig")["spec"].take();
    assert_eq!(spec["iap"], json!({"enabled": true}));
    assert_eq!(
        (&spec["healthCheck"]["type"], &spec["healthCheck"]["checkIntervalSec"]),
        (&json!("HTTP"), &json!(8))
    );
    let shared = input
        + "---\n{apiVersion: v1, kind: Service, metadata: {name: other, annotations: {cloud.google.com/backend-config: '{\"default\": \"own\"}'}}}";
    assert_refused(&shared, JIRA, &["--balancer", "gke"], "Service/other uses it too");
}

#[test]
fn a_gateway_gets_one_policy_for_the_service() {
    let own = "---\n{apiVersion: networking.gke.io/v1, kind: HealthCheckPolicy, metadata: {name: own}, spec: \
               {targetRef: {group: '', kind: Service, name: web}, default: {config: {type: TCP, tcpHealthCheck: {}}}}}\n";
    for input in [APP.to_owned(), format!("{APP}{own}")] {
        let spec = only(&wire(&input, "gke-gateway"), "HealthCheckPolicy")["spec"].take();
        assert_eq!(spec["targetRef"], json!({"group": "", "kind": "Service", "name": "web"}));
        let request = json!({"portSpecification": "USE_FIXED_PORT", "port": 18503, "requestPath": "/healthz"});
        assert_eq!(spec["default"]["config"], json!({"type": "HTTP", "httpHealthCheck": request}));
    }
}

#[test]
fn aws_checks_pods_over_http_and_keeps_connections() {
    let alb = annotations(&wire(&behind("aws-alb"), "aws-alb"), "Service");
    for (key, value) in [
        ("target-type", "ip"),
        ("healthcheck-protocol", "HTTP"),
        ("healthcheck-port", "18503"),
        ("healthcheck-path", "/healthz"),
    ] {
        assert_eq!(alb[format!("alb.ingress.kubernetes.io/{key}")], value);
    }
    let termination = "target_health_state.unhealthy.connection_termination.enabled";
    let own = json!({format!("{NLB}target-group-attributes"): format!("stickiness.enabled=true, {termination}=true")});
    let nlb = annotations(&wire(&annotated("aws-nlb", &own), "aws-nlb"), "Service");
    let attributes = format!(
        "stickiness.enabled=true,{termination}=false,target_health_state.unhealthy.draining_interval_seconds=300"
    );
    for (key, value) in [
        ("nlb-target-type", "ip"),
        ("healthcheck-protocol", "http"),
        ("healthcheck-unhealthy-threshold", "2"),
        ("healthcheck-port", "18503"),
        ("target-group-attributes", &attributes),
    ] {
        assert_eq!(nlb[format!("{NLB}{key}")], value);
    }
}

#[test]
fn azure_follows_readiness_or_calls_the_sidecar() {
    let service = only(&wire(&behind("azure-lb"), "azure-lb"), "Service");
    assert_eq!(
        (&service["spec"]["externalTrafficPolicy"], &service["spec"]["ports"]),
        (&json!("Local"), &only(APP, "Service")["spec"]["ports"])
    );
    let agic = annotations(&wire(&behind("azure-agic"), "azure-agic"), "Ingress");
    assert_eq!(agic["appgw.ingress.kubernetes.io/health-probe-port"], "18503");
    assert_eq!(agic["appgw.ingress.kubernetes.io/health-probe-path"], "/healthz");
}

#[test]
fn meshes_and_network_policies_let_the_check_through() {
    let labels = "      labels: {app: web}\n";
    let meshed = edit(
        &behind("gke"),
        labels,
        &format!(
            "{labels}      annotations: {{traffic.sidecar.istio.io/excludeInboundPorts: '9090'}}\n"
        ),
    );
    let input = meshed
        + "---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}\n";
    let out = inject(&input, JIRA, &["--balancer", "gke"]);
    let wanted = json!({"traffic.sidecar.istio.io/excludeInboundPorts": "9090,18503", "config.linkerd.io/skip-inbound-ports": "18503"});
    assert_eq!(
        only(&out.stdout, "Deployment")["spec"]["template"]["metadata"]["annotations"],
        wanted
    );
    assert_has(&out.stderr, "opens port 18503 to 35.191.0.0/16 and 130.211.0.0/22");
}

#[test]
fn a_balancer_that_could_not_work_is_refused() {
    let canary = "---\n{apiVersion: v1, kind: Pod, metadata: {name: canary, labels: {app: web}}, spec: {containers: [{name: new}]}}\n";
    let agic = behind("azure-agic");
    for (balancer, input, because) in [
        ("gke", edit(APP, "selector: {app: web}", "selector: {app: other}"), "needs a Service"),
        (
            "gke",
            annotated("gke", &json!({"cloud.google.com/neg": r#"{"ingress": false}"#})),
            "checks nodes",
        ),
        (
            "gke",
            annotated("gke", &json!({"cloud.google.com/backend-config": "own"})),
            "not a JSON object",
        ),
        ("gke", format!("{APP}{canary}"), "also selects Pod/canary"),
        (
            "aws-alb",
            annotated("aws-alb", &json!({"alb.ingress.kubernetes.io/target-type": "instance"})),
            "to ip",
        ),
        (
            "aws-alb",
            annotated(
                "aws-alb",
                &json!({"alb.ingress.kubernetes.io/backend-protocol-version": "GRPC"}),
            ),
            "HTTP/2",
        ),
        ("aws-nlb", APP.into(), "of type LoadBalancer"),
        (
            "aws-nlb",
            annotated("aws-nlb", &json!({format!("{NLB}type"): "nlb"})),
            "legacy controller",
        ),
        (
            "azure-lb",
            annotated(
                "azure-lb",
                &json!({"service.beta.kubernetes.io/port_80_health-probe_port": "80"}),
            ),
            "remove it",
        ),
        ("azure-agic", APP.into(), "needs an Ingress"),
        (
            "azure-agic",
            edit(
                &agic,
                "front}",
                "front, annotations: {appgw.ingress.kubernetes.io/backend-protocol: https}}",
            ),
            "plain HTTP",
        ),
        (
            "azure-agic",
            agic.clone() + "  rules: [{http: {paths: [{backend: {service: {name: api}}}]}}]\n",
            "Service api",
        ),
    ] {
        assert_refused(&input, JIRA, &["--balancer", balancer, "--container", "app"], because);
    }
}

#[test]
fn the_ports_that_a_namespace_exempts_from_its_mesh_stay_exempt() {
    let key = "config.linkerd.io/skip-inbound-ports";
    let input = edit(APP, "  name: web\n", "  name: web\n  namespace: shop\n")
        + &format!(
            "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, annotations: {{{key}: '25'}}}}}}\n"
        );
    let deployment = only(&wire(&input, "gke"), "Deployment");
    assert_eq!(deployment["spec"]["template"]["metadata"]["annotations"][key], "25,18503");
}

#[test]
fn a_timeout_that_equals_its_interval_is_kept() {
    let keys = ["interval", "timeout"].map(|key| format!("{NLB}healthcheck-{key}"));
    let own = json!({&keys[0]: "10", &keys[1]: "10"});
    let wired = annotations(&wire(&annotated("aws-nlb", &own), "aws-nlb"), "Service");
    assert_eq!([&wired[&keys[0]], &wired[&keys[1]]], ["10", "10"]);
}

#[test]
fn linkerd_lets_the_hook_through_with_no_balancer() {
    let input = edit(
        APP,
        "      labels:",
        "      annotations: {linkerd.io/inject: enabled}\n      labels:",
    );
    let deployment = only(&inject(&input, JIRA, &[]).stdout, "Deployment");
    let wanted =
        json!({"linkerd.io/inject": "enabled", "config.linkerd.io/skip-inbound-ports": "18503"});
    assert_eq!(deployment["spec"]["template"]["metadata"]["annotations"], wanted);
}
