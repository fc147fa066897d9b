//! `inject --balancer`

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks, finish, probeshim};

const ALB: &str = "alb.ingress.kubernetes.io/";
const AGIC: &str = "appgw.ingress.kubernetes.io/";
const NLB: &str = "service.beta.kubernetes.io/aws-load-balancer-";

/// Injects the sidecar with this `--balancer`, and returns the manifests.
fn wire(input: &str, balancer: &str) -> String {
    inject(input, JIRA, &["--balancer", balancer]).stdout
}

/// The manifests of an app behind this balancer, with these annotations on its Service.
fn annotated(balancer: &str, annotations: &Value) -> String {
    edit(&behind(balancer), "{name: web}", &format!("{{name: web, annotations: {annotations}}}"))
}

/// The same, with the annotations on its Ingress.
fn fronted(balancer: &str, annotations: &Value) -> String {
    edit(&behind(balancer), "front}", &format!("front, annotations: {annotations}}}"))
}

/// The annotations of the Deployment's pods, without probeshim's own.
fn pod_annotations(text: &str) -> Value {
    let mut all = only(text, "Deployment")["spec"]["template"]["metadata"]["annotations"].take();
    all.as_object_mut().unwrap().retain(|key, _| !key.starts_with("probeshim/"));
    all
}

/// The annotations of the only object of this kind.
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
    assert_eq!(
        only(&out, "BackendConfig")["spec"],
        json!({"healthCheck": check, "connectionDraining": {"drainingTimeoutSec": 60}})
    );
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
           spec: {iap: {enabled: true}, connectionDraining: {drainingTimeoutSec: 0}, healthCheck: {type: HTTPS, checkIntervalSec: 8}}}\n";
    let spec = only(&wire(&input, "gke"), "BackendConfig")["spec"].take();
    assert_eq!(spec["iap"], json!({"enabled": true}));
    assert_eq!(spec["connectionDraining"]["drainingTimeoutSec"], 0);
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
fn workloads_behind_one_service_share_its_gke_objects() {
    let deployment = APP.split("---\n").last().unwrap();
    let slow = edit(deployment, "  name: web\n", "  name: slow\n");
    let slow = edit(&slow, "periodSeconds: 7\n", "periodSeconds: 7\n          timeoutSeconds: 9\n");
    for (balancer, kind, check) in
        [("gke", "BackendConfig", "healthCheck"), ("gke-gateway", "HealthCheckPolicy", "default")]
    {
        let input = format!("{}---\n{slow}", behind(balancer));
        let args = ["--balancer", balancer, "--workload=web", "--workload=slow"];
        let wired = inject(&input, READY_ONLY, &args).stdout;
        assert_eq!(only(&wired, kind)["spec"][check]["timeoutSec"], 10, "{balancer}");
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
        ("target-group-attributes", "deregistration_delay.timeout_seconds=210"),
    ] {
        assert_eq!(alb[format!("alb.ingress.kubernetes.io/{key}")], value);
    }
    let termination = "target_health_state.unhealthy.connection_termination.enabled";
    let own = json!({format!("{NLB}target-group-attributes"): format!("stickiness.enabled=true, {termination}=true")});
    let nlb = annotations(&wire(&annotated("aws-nlb", &own), "aws-nlb"), "Service");
    let attributes = format!(
        "stickiness.enabled=true,{termination}=false,target_health_state.unhealthy.draining_interval_seconds=300,deregistration_delay.timeout_seconds=270"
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
    for (key, value) in [
        ("health-probe-port", "18503"),
        ("health-probe-path", "/healthz"),
        ("connection-draining", "true"),
        ("connection-draining-timeout", "30"),
    ] {
        assert_eq!(agic[format!("{AGIC}{key}")], value);
    }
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
    let wanted = json!({"traffic.sidecar.istio.io/excludeInboundPorts": "9090,18503", "config.linkerd.io/skip-inbound-ports": "4567,4568,18503"});
    assert_has(&out.stderr, "replace the mesh-wide list");
    assert_eq!(pod_annotations(&out.stdout), wanted);
    assert_has(&out.stderr, "opens port 18503 to 35.191.0.0/16 and 130.211.0.0/22");

    let both = try_inject(&input, JIRA, &["--balancer", "gke", "--balancer", "aws-alb"]).stdout;
    let mut policies = objects(&both);
    policies.retain(|it| it["kind"] == "NetworkPolicy" && it["metadata"]["name"] != "deny");
    let rules: Vec<_> = policies.iter().map(|policy| &policy["spec"]["ingress"]).collect();
    assert_eq!(rules, [&json!([{"ports": [{"protocol": "TCP", "port": 18503}]}])]);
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
            fronted("aws-alb", &json!({format!("{ALB}backend-protocol-version"): "GRPC"}))
                + "---\n{kind: Ingress, metadata: {name: web}, spec: {ingressClassName: alb, defaultBackend: {service: {name: web}}}}",
            "a Service holds one check",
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
        ("azure-agic", agic.clone() + "      - backend: {service: {name: api}}\n", "Service api"),
        ("azure-agic", edit(&agic, "containerPort: 8080", "containerPort: 443"), "takes port 443"),
        (
            "azure-agic",
            edit(&agic, "  rules:", "  defaultBackend: {service: {name: web}}\n  unused:"),
            "for a defaultBackend",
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
fn a_mesh_that_the_input_shows_gets_a_native_proxy_and_lets_the_hook_through() {
    let (linkerd, istio) = ("linkerd.io/inject", "sidecar.istio.io/inject");
    let native = "sidecar.istio.io/nativeSidecar";
    let for_linkerd = json!({
        "config.linkerd.io/skip-inbound-ports": "4567,4568,18503",
        "config.linkerd.io/proxy-enable-native-sidecar": "true",
        "config.alpha.linkerd.io/proxy-enable-native-sidecar": "true",
    });
    for (own, added) in [
        (json!({linkerd: "enabled"}), for_linkerd),
        (json!({istio: "true"}), json!({native: "true"})),
        (json!({istio: "false"}), json!({})),
    ] {
        let input = edit(APP, "      labels:", &format!("      annotations: {own}\n      labels:"));
        let mut found = pod_annotations(&inject(&input, JIRA, &[]).stdout);
        found.as_object_mut().unwrap().retain(|key, _| own.get(key).is_none());
        assert_eq!(found, added);
    }
}

#[test]
fn each_balancer_sets_the_drains_pace_unless_the_config_does() {
    let paces = [(60, 120), (60, 120), (60, 180), (120, 240), (15, 30), (90, 180)];
    for (balancer, (delay, timeout)) in BALANCERS.into_iter().zip(paces) {
        let out = wire(&behind(balancer), balancer);
        let facts = facts(&out);
        assert_eq!(
            [&facts["defaultDelaySeconds"], &facts["defaultTimeoutSeconds"]],
            [delay, timeout]
        );
        assert_eq!(facts["readyWhileTerminating"] == true, balancer == "azure-lb");
        assert_eq!(pod(&out)["terminationGracePeriodSeconds"], 30 + timeout);

        let own = format!("drain: {{delay: 15s, timeout: 20s}}\n{JIRA}");
        let out = inject(&behind(balancer), &own, &["--balancer", balancer]).stdout;
        assert_eq!(pod(&out)["terminationGracePeriodSeconds"], 50);
    }
}

#[test]
fn a_first_run_warns_of_a_live_service() {
    for balancer in BALANCERS {
        let first = inject(&behind(balancer), JIRA, &["--balancer", balancer]).stderr;
        assert_eq!(first.contains("old pods have no sidecar"), balancer != "azure-lb", "{first}");
        let wired = try_inject(behind(balancer), JIRA, &[]).stdout;
        let second = inject(&wired, JIRA, &["--balancer", balancer]).stderr;
        assert_lacks(&second, "old pods have no sidecar");
        assert_eq!(second.contains("GKE replaces its backend"), balancer == "gke", "{second}");
    }
}

#[test]
fn an_alb_checks_http2_and_grpc_targets() {
    for (version, path, codes) in
        [("HTTP2", "/healthz", "200"), ("GRPC", "/probeshim.v1.Health/Ready", "0")]
    {
        let input = fronted("aws-alb", &json!({format!("{ALB}backend-protocol-version"): version}));
        let wired = annotations(&wire(&input, "aws-alb"), "Service");
        assert_eq!(wired[format!("{ALB}healthcheck-path")], path);
        assert_eq!(wired[format!("{ALB}success-codes")], codes);
    }
}

#[test]
fn an_ingress_keeps_its_target_groups_attributes() {
    let key = format!("{ALB}target-group-attributes");
    let input = fronted("aws-alb", &json!({&key: "stickiness.enabled=true"}));
    assert_eq!(annotations(&wire(&input, "aws-alb"), "Service").get(&key), None);
}

#[test]
fn an_alb_action_is_followed_to_its_services() {
    let services = ["stable", "canary"].map(|name| {
        format!("---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{selector: {{app: web}}}}}}\n")
    });
    let groups = json!([{"ServiceName": "canary", "Weight": 0}, {"serviceName": "stable"}]);
    let action = json!({"Type": "forward", "ForwardConfig": {"TargetGroups": groups}});
    let written = fronted("aws-alb", &json!({format!("{ALB}actions.web"): action.to_string()}));
    let to_be_written = behind("aws-alb")
        + "---\n{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: steps}, spec: {strategy: {canary: \
           {stableService: stable, canaryService: canary, trafficRouting: {alb: {ingress: front, rootService: web}}}}}}\n";
    for input in [written, to_be_written] {
        let input = edit(&input, "{number: 80}", "{name: use-annotation}") + &services.concat();
        let mut wired = objects(&wire(&input, "aws-alb"));
        wired.retain(|object| {
            object["metadata"]["annotations"][format!("{ALB}target-type")] == "ip"
        });
        let names: Vec<_> = wired.iter().map(|service| &service["metadata"]["name"]).collect();
        assert_eq!(names, ["stable", "canary"]);
    }
}

#[test]
fn agic_probes_a_plain_backend_behind_port_443_in_plain() {
    let input =
        behind("azure-agic").replace("port: 80,", "port: 443,").replace("r: 80}", "r: 443}");
    let wired = annotations(&wire(&input, "azure-agic"), "Ingress");
    assert_eq!(wired[format!("{AGIC}backend-protocol")], "http");
}

#[test]
fn a_gateway_drains_and_leaves_azures_policy_alone() {
    let azures = "---\n{apiVersion: alb.networking.azure.io/v1, kind: HealthCheckPolicy, metadata: {name: own}, \
                  spec: {targetRef: {group: '', kind: Service, name: web}, default: {interval: 5s}}}\n";
    let out = wire(&format!("{APP}{azures}"), "gke-gateway");
    assert_has(&out, azures);
    assert_has(&out, "apiVersion: networking.gke.io/v1\nkind: HealthCheckPolicy");
    let draining = json!({"connectionDraining": {"drainingTimeoutSec": 60}});
    assert_eq!(only(&out, "GCPBackendPolicy")["spec"]["default"], draining);
}

/// Runs `uninject`, checks that no trace of the sidecar is left, and returns the manifests.
fn uninject(wired: &str) -> String {
    let ran = verb(&["uninject"], wired);
    assert_lacks(&ran.stderr, "no check in the input");
    for trace in ["18503", "/healthz", "probeshim/injected"] {
        assert_lacks(&ran.stdout, trace);
    }
    ran.stdout
}

#[test]
fn uninject_leaves_no_check_on_the_sidecar_and_no_hole_for_one() {
    let deny = "---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}\n";
    for balancer in BALANCERS {
        let wired = wire(&(behind(balancer) + deny), balancer);
        let restored = uninject(&wired);
        assert_eq!(only(&restored, "Deployment"), only(APP, "Deployment"), "{balancer}");
        assert_eq!(only(&restored, "Service")["spec"], only(&behind(balancer), "Service")["spec"]);
        assert_eq!(pod(&wire(&restored, balancer)), pod(&wired), "{balancer}");

        let alone = only(&wired, "Deployment").to_string();
        let ran = finish(probeshim().arg("uninject"), alone.as_bytes());
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_has(&ran.stderr, "add its Service");
        assert_refused(&wired, JIRA, &["--listen", "9000"], "a balancer checks port 18503");
    }
}

#[test]
fn uninject_brings_the_users_own_check_back() {
    for (balancer, kind, prefix, own) in [
        ("aws-alb", "Service", ALB, json!({"healthcheck-path": "/up", "success-codes": "200-399"})),
        ("aws-nlb", "Service", NLB, json!({"healthcheck-port": "81", "healthcheck-timeout": "1"})),
        (
            "azure-agic",
            "Ingress",
            AGIC,
            json!({"health-probe-path": "/up", "health-probe-port": "81"}),
        ),
    ] {
        let own = own.as_object().unwrap().iter();
        let own: Value =
            own.map(|(key, value)| (format!("{prefix}{key}"), value.clone())).collect();
        let input =
            if kind == "Service" { annotated(balancer, &own) } else { fronted(balancer, &own) };
        let mut restored = annotations(&uninject(&wire(&input, balancer)), kind);
        restored
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key.contains("health") || key.contains("codes"));
        assert_eq!(restored, own);
    }
    let policy = "---\n{apiVersion: networking.gke.io/v1, kind: HealthCheckPolicy, metadata: {name: own}, spec: \
                  {targetRef: {name: web}, default: {timeoutSec: 1, config: {type: TCP, tcpHealthCheck: {port: 81}}}}}\n";
    let restored = uninject(&wire(&format!("{APP}{policy}"), "gke-gateway"));
    assert_eq!(only(&restored, "HealthCheckPolicy"), objects(policy)[0]);
}

#[test]
fn uninject_spells_out_the_apps_check_since_gke_keeps_what_is_dropped() {
    let check = |input: &str| {
        let restored = only(&uninject(&wire(input, "gke")), "BackendConfig");
        json!(["type", "port", "requestPath"].map(|key| &restored["spec"]["healthCheck"][key]))
    };
    assert_eq!(check(&behind("gke")), json!(["HTTP", 8080, "/status"]));
    let elsewhere = edit(&behind("gke"), "/status, port: http", "/status, port: 9");
    assert_eq!(check(&elsewhere), json!(["HTTP", 8080, "/"]));
    let own = annotated(
        "gke",
        &json!({"cloud.google.com/backend-config": r#"{"default": "own"}"#}),
    ) + "---\n{kind: BackendConfig, metadata: {name: own}, spec: {healthCheck: {type: HTTPS, requestPath: /up}}}\n";
    assert_eq!(check(&own), json!(["HTTPS", 8080, "/up"]));

    let without = edit(&wire(&behind("gke"), "gke"), "kind: BackendConfig", "kind: Other");
    let ran = finish(probeshim().arg("uninject"), without.as_bytes());
    assert_eq!((ran.code, &*ran.stdout), (2, ""));
}

#[test]
fn agic_keeps_probing_the_app_while_the_sidecar_comes_and_goes() {
    let probe = |manifests: &str| {
        let all = annotations(manifests, "Ingress");
        json!(["port", "path"].map(|key| &all[format!("{AGIC}health-probe-{key}")]))
    };
    let agic = behind("azure-agic");
    let unprobed = edit(&agic, "httpGet: {path: /status, port: http}", "tcpSocket: {port: http}");
    for (input, path) in [
        (agic.clone(), "/status"),
        (fronted("azure-agic", &json!({format!("{AGIC}health-probe-path"): "/up"})), "/up"),
        (edit(&unprobed, "path: /,", "path: /shop/*,"), "/shop/"),
    ] {
        assert_eq!(probe(&try_inject(&input, JIRA, &[]).stdout), json!(["8080", path]));
        assert_eq!(probe(&uninject(&wire(&input, "azure-agic"))), json!(["8080", path]));
    }
    let shared = agic + "      - backend: {service: {name: api}}\n";
    let wired = try_inject(&shared, JIRA, &[]);
    assert_has(&wired.stderr, "to avoid that, give each backend its own Ingress");
    assert_eq!((wired.code, probe(&wired.stdout)), (0, json!([null, null])));
}

#[test]
fn a_backend_config_that_wiring_shared_between_services_is_wired_again() {
    let (service, deployment) = APP.split_once("---\n").unwrap();
    let canary = edit(deployment, "  name: web\n", "  name: canary\n");
    let canary = canary.replace("{app: web}", "{app: web, track: canary}");
    let own_service = edit(service, "{name: web}", "{name: canary}");
    let own_service = edit(&own_service, "{app: web}", "{track: canary}");
    let input = format!("{own_service}---\n{canary}---\n{APP}");
    inject(&input, READY_ONLY, &["--balancer", "gke", "--workload=web", "--workload=canary"]);
}

#[test]
fn workloads_behind_one_service_need_the_same_probe_port() {
    let other = edit(APP.split("---\n").last().unwrap(), "  name: web\n", "  name: other\n");
    let moved = "      annotations: {probeshim/config: 'listen: 19000'}\n      labels:";
    let other = edit(&other, "      labels:", moved);
    for balancer in ["gke", "gke-gateway", "aws-alb", "aws-nlb", "azure-agic"] {
        let input = format!("{}---\n{other}", behind(balancer));
        let args = ["--balancer", balancer, "--workload=web", "--workload=other"];
        assert_refused(&input, READY_ONLY, &args, "listen on 18503 and 19000");
    }
}
