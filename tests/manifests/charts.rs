//! The charts, held to the same wiring as `inject`.

use std::path::Path;
use std::process::Command;

use probeshim::api::config::{self, Env, recipes};
use serde_json::{Value, json};

use crate::common::*;
use crate::support::{Ran, assert_has, finish, in_project, output_of, project_file};

const DEMO: &str = "charts/probeshim-demo";

pub fn try_render(chart: impl AsRef<Path>, values: &Value, args: &[&str]) -> Ran {
    let mut helm = Command::new("helm");
    helm.args(["template", "web", "--namespace", "shop", "--skip-tests", "--values", "-"]);
    finish(helm.args(args).arg(in_project("").join(chart)), values.to_string().as_bytes())
}

#[track_caller]
pub fn render_chart(chart: impl AsRef<Path>, values: &Value, args: &[&str]) -> String {
    let ran = try_render(chart, values, args);
    assert_eq!(ran.code, 0, "{values}: {}", ran.stderr);
    ran.stdout
}

#[track_caller]
pub fn render(values: &Value) -> String {
    let out = render_chart(DEMO, values, &[]);
    assert_lints_clean(&out);
    out
}

/// A copy of a chart, with a copy of the library in it.
pub fn copy_of(chart: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("charts")).unwrap();
    for (from, to) in [(chart, ""), ("charts/probeshim", "charts/probeshim")] {
        output_of(
            Command::new("cp").arg("-RLT").arg(in_project(from)).arg(folder.path().join(to)),
            "",
        );
    }
    folder
}

/// The demo's own objects, as they would be with these values and without the library.
fn unwired(rendered: &str, values: &Value) -> String {
    let library = &values["probeshim"];
    let own = |map: &Value| if map.is_null() { json!({}) } else { map.clone() };
    let mut kept = objects(rendered);
    kept.retain(|object| {
        object["metadata"]["labels"]["app.kubernetes.io/component"] != "probeshim"
    });
    for object in &mut kept {
        let kind = object["kind"].as_str().unwrap().to_lowercase();
        object["metadata"]["namespace"] = "shop".into();
        if kind != "deployment" {
            object["metadata"]["annotations"] = own(&values[&kind]["annotations"]);
        }
        if kind == "service" {
            object["spec"].as_object_mut().unwrap().remove("externalTrafficPolicy");
        }
        let Some(template) = object.pointer_mut("/spec/template") else { continue };
        template["metadata"]["annotations"] = own(&values["podAnnotations"]);
        template["metadata"]["labels"].as_object_mut().unwrap().remove("probeshim/wired");
        let pod = template["spec"].as_object_mut().unwrap();
        pod.retain(|key, _| key != "initContainers" && key != "terminationGracePeriodSeconds");
        pod["volumes"].as_array_mut().unwrap().truncate(1);
        let app = pod["containers"][0].as_object_mut().unwrap();
        app.retain(|key, _| !key.ends_with("Probe") && key != "lifecycle" && key != "env");
        app["volumeMounts"].as_array_mut().unwrap().truncate(1);
        for (key, timing) in
            library.as_object().unwrap().iter().filter(|(key, _)| key.ends_with("Probe"))
        {
            if timing.get("timeoutSeconds").is_some() {
                app.insert(key.clone(), timing.clone());
                app[key]["tcpSocket"] = json!({"port": 8080});
            }
        }
        if let Some(hook) = library.get("appPreStop") {
            app.insert("lifecycle".into(), json!({"preStop": hook}));
        }
    }
    kept.iter().map(|object| format!("---\n{}", serde_yaml::to_string(object).unwrap())).collect()
}

/// The objects without their bookkeeping, and apart from them the sidecar's memory limit in MiB.
fn wiring(manifests: &str) -> (Vec<Value>, u64) {
    let (mut all, mut memory) = (objects(manifests), 0);
    let annotations = |owner: &Value| {
        let mut all = owner["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        all.retain(|key, _| !key.starts_with("probeshim/"));
        Value::from(all)
    };
    for object in &mut all {
        object["metadata"] =
            json!({"name": object["metadata"]["name"], "annotations": annotations(object)});
        let Some(template) = object.pointer_mut("/spec/template") else { continue };
        template["metadata"]["annotations"] = annotations(template);
        let sidecar = &mut template["spec"]["initContainers"][0];
        sidecar["env"].as_array_mut().unwrap().sort_by_key(|variable| variable["name"].to_string());
        let mut env = sidecar["env"].as_array_mut().unwrap().iter_mut();
        let told = &mut env.find(|variable| variable["name"] == "PROBESHIM_POD").unwrap()["value"];
        *told = serde_json::from_str(told.as_str().unwrap()).unwrap();
        // A template cannot see these.
        for fact in [
            "livenessCallsSidecar",
            "ownNetwork",
            "readinessProbes",
            "replacedLate",
            "uncalledChecks",
        ] {
            told.as_object_mut().unwrap().remove(fact);
        }
        if let Some(limit) = sidecar.pointer_mut("/resources/limits/memory") {
            memory = limit.take().as_str().unwrap().trim_end_matches("Mi").parse().unwrap();
        }
    }
    all.sort_by_key(|object| object["kind"].to_string());
    (all, memory)
}

/// Returns the chart's memory limit less `inject`'s.
#[track_caller]
fn assert_same_as_inject(mut values: Value, config: &str, args: &[&str]) -> u64 {
    values["probeshim"]["config"] = config.into();
    let rendered = render(&values);
    let injected = inject(&unwired(&rendered, &values), config, args).stdout;
    let (chart, injected) = (wiring(&rendered), wiring(&injected));
    assert_eq!(chart.0.len(), injected.0.len(), "{values} {args:?}");
    for (charts, injects) in chart.0.iter().zip(&injected.0) {
        assert!(charts == injects, "{values} {args:?}\nchart:  {charts}\ninject: {injects}");
    }
    chart.1.checked_sub(injected.1).unwrap_or_else(|| panic!("too little memory for {config}"))
}

#[test]
#[ignore = "needs helm"]
fn the_chart_wires_each_balancer_as_inject_does() {
    let slow = "listen: 9000\ndrain: {timeout: 5m}\n\
                checks: {a: {recipe: jira, timeout: 6s}, b: {tcp: 'db:1', timeout: 20s, interval: 1m}}\n";
    let values_for = |balancer: &str| {
        let is_service = matches!(balancer, "aws-nlb" | "azure-lb");
        json!({
            "service": {"type": if is_service { "LoadBalancer" } else { "ClusterIP" }},
            "ingress": {"enabled": matches!(balancer, "gke" | "aws-alb" | "azure-agic")},
            "probeshim": {"balancer": balancer},
        })
    };
    for balancer in BALANCERS {
        for config in [JIRA, slow, "checks: {a: {recipe: trino}}"] {
            assert_eq!(
                assert_same_as_inject(values_for(balancer), config, &["--balancer", balancer]),
                0
            );
        }
    }
    for (owner, key, value) in [
        ("service", "backend-protocol-version", "GRPC"),
        ("ingress", "backend-protocol-version", "GRPC"),
        ("service", "target-group-attributes", "deregistration_delay.timeout_seconds=9"),
        ("ingress", "target-group-attributes", "stickiness.enabled=true"),
    ] {
        let mut values = values_for("aws-alb");
        values[owner]["annotations"] = json!({format!("alb.ingress.kubernetes.io/{key}"): value});
        assert_same_as_inject(values, JIRA, &["--balancer", "aws-alb"]);
    }
    let mut values = values_for("gke");
    values["service"]["annotations"] =
        json!({"cloud.google.com/neg": r#"{"exposed_ports": {"80": {}}}"#});
    assert_same_as_inject(values, JIRA, &["--balancer", "gke"]);
}

#[test]
#[ignore = "needs helm"]
fn a_balancer_that_could_not_work_or_would_lose_its_protection_is_refused() {
    for (balancer, key, value, because) in [
        ("gke", "cloud.google.com/backend-config", r#"{"default": "iap"}"#, "drop its IAP"),
        (
            "gke",
            "beta.cloud.google.com/backend-config",
            r#"{"ports": {"80": "iap"}}"#,
            "drop its IAP",
        ),
        ("gke", "cloud.google.com/neg", r#"{"ingress": false}"#, "checks nodes"),
        ("aws-nlb", "service.beta.kubernetes.io/aws-load-balancer-type", "nlb", "legacy"),
        ("azure-lb", "service.beta.kubernetes.io/port_80_health-probe_port", "80", "remove it"),
        ("azure-agic", "appgw.ingress.kubernetes.io/backend-protocol", "https", "plain HTTP"),
    ] {
        let mut values = json!({"ingress": {"enabled": true}, "probeshim": {"balancer": balancer}});
        let owner = if balancer == "azure-agic" { "ingress" } else { "service" };
        values[owner]["annotations"] = json!({key: value});
        let ran = try_render(DEMO, &values, &[]);
        assert_ne!(ran.code, 0, "{values}");
        assert_has(&ran.stderr, because);
    }
}

#[test]
#[ignore = "needs helm"]
fn the_chart_follows_the_pod_as_inject_does() {
    let config = "checks: {a: {recipe: confluence, http: 'http://localhost:8080'}, b: {tcp: 'db:1', timeout: 2s}}";
    let timing = |period: u64, failures: u64, timeout: u64| json!({"periodSeconds": period, "failureThreshold": failures, "timeoutSeconds": timeout});
    let linkerd = "config.linkerd.io/skip-inbound-ports";
    for values in [
        json!({"resources": {"requests": {"cpu": "0.25", "memory": "1Gi"}, "limits": {"cpu": "250m", "memory": "1024Mi"}}}),
        json!({"resources": {"requests": {"cpu": "300m", "memory": "30Mi"}, "limits": {"cpu": 1}}}),
        json!({"resources": {"requests": null, "limits": null}}),
        json!({"resources": {"requests": null, "limits": {"cpu": "100m"}}, "probeshim": {"appPreStop": {"exec": {"command": ["stop"]}}}}),
        json!({"resources": {"requests": {"cpu": 4}, "limits": {"cpu": 6}}}),
        json!({"probeshim": {"livenessProbe": timing(61, 1, 1), "startupProbe": timing(15, 3, 2)}}),
        json!({"podSecurityContext": {"runAsUser": 0, "runAsGroup": 0}}),
        json!({"podSecurityContext": {"runAsUser": 1000}}),
        json!({"podAnnotations": {"linkerd.io/inject": "enabled"}}),
        json!({"podAnnotations": {"linkerd.io/inject": "enabled", linkerd: "25"}}),
        json!({"podAnnotations": {"sidecar.istio.io/inject": "true"}}),
        json!({"podAnnotations": {"linkerd.io/inject": "enabled", "config.beta.linkerd.io/proxy-enable-native-sidecar": "true"}}),
        json!({"podAnnotations": {"consul.hashicorp.com/connect-inject": "true", "dapr.io/enabled": "true"}}),
        json!({"probeshim": {"appPreStop": {"httpGet": {"port": 8080, "protocol": "HTTP2"}}}}),
        json!({"probeshim": {"appPreStop": {"exec": {"command": ["nginx", "-s", "quit"]}}}}),
        json!({"probeshim": {"appPreStop": {"httpGet": {"port": 8080}}}}),
        json!({"probeshim": {"appPreStop": {"httpGet": {"port": 1, "path": "/quit?a", "host": "b", "scheme": "HTTPS", "httpHeaders": [{"name": "C", "value": "d: e"}]}}}}),
        json!({"probeshim": {"appPreStop": {"sleep": {"seconds": 3}}}}),
        json!({"probeshim": {"appPreStop": {"sleep": {"seconds": 20}}}}),
        json!({"probeshim": {"readinessProbe": timing(5, 2, 1), "livenessProbe": timing(7, 3, 10)}}),
        json!({"probeshim": {"livenessProbe": timing(40, 3, 4), "startupProbe": timing(3, 20, 2)}}),
        json!({"probeshim": {"livenessProbe": timing(60, 4, 1)}}),
    ] {
        assert_eq!(assert_same_as_inject(values, config, &[]), 0);
    }
    let own_hook = json!({"probeshim": {"appPreStop": {"exec": {"command": ["stop"]}}}});
    let on_restart = format!("onRestart: {{http: 'http://localhost:8080/dump'}}\n{config}");
    assert_same_as_inject(own_hook, &on_restart, &[]);
    let guaranteed = json!({"requests": null, "limits": {"cpu": 1}});
    for (apps, own, flag) in [
        (json!({}), json!({"requests": {"memory": "128Mi"}}), "requests.memory=128Mi"),
        (json!({}), json!({"limits": {"cpu": "5m"}}), "limits.cpu=5m"),
        (guaranteed, json!({"requests": {"cpu": "50m"}}), "requests.cpu=50m"),
    ] {
        let values = json!({"resources": apps, "probeshim": {"resources": own}});
        assert_same_as_inject(values, config, &["--resources", flag]);
    }
}

#[test]
#[ignore = "needs helm"]
fn the_chart_reads_a_config_as_inject_does() {
    for config in [
        READY_ONLY,
        "drain:\n  timeout: 70s\n",
        "checks: {a: {recipe: jira, live: null, maxBody: 64KiB}}",
        "checks: {a: {recipe: jira, failAfter: 1m}}",
        include_str!("../../config/stuck-consumer.yaml"),
        "checks: {a: {http: 'http://localhost:1', failAfter: 1m, ready: false, startup: false, live: [{changed: true}]}}",
        "checks: {a: {tcp: '${POD_IP}:1', interval: 9s, live: [], startup: false}, b: {tcp: 'db:1', live: [], optional: true, timeout: 9s}}",
        "drain: {notify: {http: 'http://localhost:1/${POD_NAME}'}}\nchecks: {a: {tcp: 'db:1'}, b: {http: 'http://localhost:1', idleWhen: [{contains: '${NODE_NAME}'}], timeout: 9s}}",
        "checks: {a: {tcp: 'db:1', failAfter: 1m}, b: {http: 'http://localhost:1', ready: [{matches: '$(A)|a$$'}]}}",
        "drain: {timeout: 1m30s}\nchecks: {a: {grpc: 'localhost:1', live: [], timeout: 1.9}, b: {tcp: 'db:1', startup: [], timeout: 3s}}",
        "drain: {notify: null}\nchecks: {a: {recipe: envoy, http: 'http://localhost:1'}}",
        "drain: {timeout: 20s}\nchecks: {a: {recipe: trino, http: 'http://localhost:1'}}",
        "checks: {a: {recipe: envoy, http: 'http://envoy:1'}, b: {tcp: 'db:1', idleWhen: [], optional: true}}",
        "drain: {timeout: 0}\nchecks: {a: {recipe: solr, http: 'http://${POD_IP}:1/own', maxBody: 100MB}}",
        "checks: {a: {http: 'http://localhost:1/$${A}', maxBody: 1000000, ready: [{matches: '\\w{100}'}, {metric: 'a{b=~\"c\"}', min: 1}]}}",
    ] {
        assert_same_as_inject(json!({}), config, &[]);
    }
    let api = "events: true\nchecks: {a: {recipe: jira}, b: {kubernetes: '/api/v1/nodes/${NODE_NAME}', drainWhen: [{json: $.a, exists: true}]}}";
    let rules = json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]);
    assert_same_as_inject(json!({"probeshim": {"rbac": {"clusterRules": rules}}}), api, &[]);
}

/// Each check of each recipe's file, by name, with each list cut down to the variables in it.
fn recipes_for_the_chart() -> Value {
    let short_form = |kind: &&probeshim::api::config::Kind| {
        (kind.key.to_owned(), Value::from(kind.settings[0].key))
    };
    let sources: serde_json::Map<_, _> =
        probeshim::api::config::KINDS.iter().map(short_form).collect();
    let variable = regex::Regex::new(r"\$\{\w+\}").unwrap();
    let mut all = json!({});
    for recipe in recipes::ALL {
        for (name, check) in objects(recipe.yaml)[0]["checks"].as_object().unwrap() {
            let kept = &mut all[recipe.name][name];
            for (key, value) in check.as_object().unwrap() {
                kept[key] = match (value, sources.get(key)) {
                    _ if key == "tests" || key == "hint" => continue,
                    (Value::Array(_), _) => {
                        variable.find_iter(&value.to_string()).map(|found| found.as_str()).collect()
                    }
                    (Value::String(_), Some(short)) => json!({short.as_str().unwrap(): value}),
                    _ => value.clone(),
                };
            }
        }
    }
    let notifies = |yaml: &str| objects(yaml)[0]["drain"].get("notify").is_some();
    let notifying = recipes::ALL.iter().filter(|it| notifies(it.yaml)).map(|it| it.name);
    json!({"sources": sources, "notifying": Vec::from_iter(notifying), "recipes": all})
}

#[test]
fn the_charts_file_of_recipes_is_up_to_date() {
    const FILE: &str = "charts/probeshim/files/recipes.yaml";
    const HOW: &str = "REGENERATE=1 cargo test --test manifests file_of_recipes";
    let known = recipes_for_the_chart();
    let mut text = format!(
        "# What the templates need to know of sources and recipes. Do not edit it; run:\n#   {HOW}\nsources: {}\nnotifying: {}\nrecipes:\n",
        known["sources"], known["notifying"]
    );
    for (name, checks) in known["recipes"].as_object().unwrap() {
        text += &format!("  {name}: {checks}\n");
    }
    if std::env::var_os("REGENERATE").is_some() {
        std::fs::write(in_project(FILE), &text).unwrap();
    }
    assert!(project_file(FILE) == text, "{FILE} is out of date; run: {HOW}");
}

#[test]
#[ignore = "needs helm"]
fn the_chart_knows_every_recipe() {
    let known = recipes_for_the_chart();
    let is_source = |key: &&String| known["sources"].get(key).is_some();
    for (recipe, checks) in known["recipes"].as_object().unwrap() {
        for check in checks.as_object().unwrap().values() {
            // With an address of its own, `inject` does not fit the check to the demo's port.
            let kind = check.as_object().unwrap().keys().find(is_source).unwrap();
            let target = &check[kind][known["sources"][kind].as_str().unwrap()];
            let config = json!({"checks": {"app": {"recipe": recipe, kind: target}}}).to_string();
            let names = config::parse(&config, Env::LeaveUnresolved).ok().unwrap().variables;
            let env: Vec<_> =
                names.iter().map(|name| json!({"name": name, "value": "a"})).collect();
            let flags: Vec<_> = names.iter().map(|name| format!("--env={name}=a")).collect();
            let flags: Vec<_> = flags.iter().map(String::as_str).collect();
            assert_same_as_inject(json!({"probeshim": {"env": env}}), &config, &flags);
        }
    }
}

#[test]
#[ignore = "needs helm"]
fn a_chart_that_was_written_for_0_1_keeps_working() {
    let chart = copy_of("tests/manifests/fixtures/chart-0.1");
    let out = render_chart(&chart, &json!({}), &[]);
    assert_has(&lint(&out).stdout, "no mistakes: 1 workload");
    assert_has(variable(&out, "PROBESHIM_CONFIG_TEXT").as_str().unwrap(), "^RUNNING$$");
    let startup = app(&out)["startupProbe"].take();
    assert_eq!((&startup["periodSeconds"], &startup["failureThreshold"]), (&json!(2), &json!(150)));
    let wanted = json!({"requests": {"cpu": "20m", "memory": "16Mi"}, "limits": {"cpu": "1", "memory": "64Mi"}});
    assert_eq!(sidecar(&out)["resources"], wanted);
    // Its pod runs as root, which the library cannot see.
    assert_eq!(sidecar(&out)["securityContext"]["runAsUser"], 65532);

    let unlimited = json!({"probeshim": {"resources": {"limits": {"cpu": null}}}});
    let out = render_chart(&chart, &unlimited, &["--api-versions", "security.openshift.io/v1"]);
    assert_eq!(sidecar(&out)["securityContext"].get("runAsUser"), None);
    assert_ne!(sidecar(&out)["resources"]["limits"]["cpu"], "1");
}

#[test]
#[ignore = "needs helm"]
fn the_demo_needs_no_values_and_can_ship_monitoring() {
    let image = concat!("probeshim:", env!("CARGO_PKG_VERSION"));
    assert_eq!(sidecar(&render(&json!({})))["image"], image);
    output_of(
        Command::new("helm")
            .args(["lint", "--strict", "probeshim", "probeshim-demo"])
            .current_dir(in_project("charts")),
        "",
    );

    let on = json!({"enabled": true, "labels": {"release": "monitoring"}});
    let out =
        render(&json!({"probeshim": {"podMonitor": on, "prometheusRule": on, "dashboard": on}}));
    let file = |name: &str| project_file(format!("charts/probeshim/files/{name}"));
    assert_eq!(only(&out, "PrometheusRule")["spec"], objects(&file("alerts.yaml"))[0]);
    assert!(
        objects(&out)
            .iter()
            .any(|object| object["data"]["probeshim.json"] == file("dashboard.json"))
    );
    let monitor = only(&out, "PodMonitor");
    assert_eq!(
        monitor["spec"]["podMetricsEndpoints"][0]["port"],
        sidecar(&out)["ports"][0]["name"]
    );
    assert_eq!(monitor["metadata"]["labels"]["release"], "monitoring");
}

#[test]
#[ignore = "needs helm"]
fn annotations_are_merged_with_the_users() {
    let key = "service.beta.kubernetes.io/aws-load-balancer-target-group-attributes";
    let service = json!({"type": "LoadBalancer", "annotations": {key: "stickiness.enabled=true,target_health_state.unhealthy.connection_termination.enabled=true", "team": "shop"}});
    let out = render(&json!({"service": service, "probeshim": {"balancer": "aws-nlb"}}));
    let annotations = only(&out, "Service")["metadata"]["annotations"].take();
    assert_eq!(annotations["team"], "shop");
    assert!(
        annotations[key]
            .as_str()
            .unwrap()
            .starts_with("stickiness.enabled=true,target_health_state")
    );
}

#[test]
#[ignore = "needs helm"]
fn values_tell_the_chart_what_it_cannot_see() {
    let told = json!({"localTraffic": true, "mesh": "linkerd", "balancer": "gke-gateway", "backendPolicy": false});
    let out = render_chart(DEMO, &json!({"probeshim": told}), &[]);
    assert_eq!(facts(&out)["readyWhileTerminating"], true);
    assert_has(&out, "config.linkerd.io/proxy-enable-native-sidecar: \"true\"");
    assert!(objects(&out).iter().all(|object| object["kind"] != "GCPBackendPolicy"));
}

#[test]
#[ignore = "needs helm"]
fn on_openshift_the_sidecar_names_a_seccomp_profile_only_if_its_pod_does() {
    let profile = |values: Value| {
        let out = render_chart(DEMO, &values, &["--api-versions", "security.openshift.io/v1"]);
        sidecar(&out)["securityContext"]["seccompProfile"].take()
    };
    let default = json!({"type": "RuntimeDefault"});
    assert_eq!(profile(json!({})), Value::Null);
    assert_eq!(profile(json!({"podSecurityContext": {"seccompProfile": default}})), default);
}

#[test]
#[ignore = "needs helm"]
fn a_chart_can_have_a_second_workload() {
    let chart = copy_of(DEMO);
    let template = include_str!("fixtures/job-template.yaml");
    std::fs::write(chart.path().join("templates/job.yaml"), template).unwrap();
    let out = render_chart(&chart, &json!({}), &[]);
    assert_has(&lint(&out).output(), "no mistakes: 2 workloads");
    let sidecar = only(&out, "Job")["spec"]["template"]["spec"]["initContainers"][0].take();
    assert_eq!(sidecar["args"], json!(["serve", "--no-drain"]));
    assert_eq!(
        sidecar["env"],
        json!([{"name": "PROBESHIM_POD", "value": r#"{"nativeSidecar":true}"#}, {"name": "PROBESHIM_CONFIG_TEXT", "value": JIRA}])
    );
}

#[test]
#[ignore = "needs helm"]
fn each_container_follows_its_own_checks() {
    let chart = copy_of(DEMO);
    let others = ["worker", "front"].map(|name| {
        format!("        - name: {name}\n          {{{{- include \"probeshim.app\" (dict \"root\" . \"container\" \"{name}\") | nindent 10 }}}}\n")
    });
    let file = chart.path().join("templates/deployment.yaml");
    let template = std::fs::read_to_string(&file).unwrap();
    std::fs::write(
        file,
        edit(&template, "      volumes:\n", &(others.concat() + "      volumes:\n")),
    )
    .unwrap();
    let config = "checks: {a: {tcp: 'localhost:8080', live: []}, db: {tcp: 'db:1'}, jobs: {tcp: 'localhost:1', live: [], container: worker}}";
    let out = render_chart(&chart, &json!({"probeshim": {"config": config}}), &[]);
    assert_lints_clean(&out);
    let paths = |container: &Value| {
        let calls = [
            &container["readinessProbe"],
            &container["livenessProbe"],
            &container["lifecycle"]["preStop"],
        ];
        json!(calls.map(|call| &call["httpGet"]["path"]))
    };
    let found: Vec<_> = pod(&out)["containers"].as_array().unwrap().iter().map(paths).collect();
    let wanted = [
        json!(["/readyz/a,db", "/livez/a", "/drained"]),
        json!(["/readyz/jobs", "/livez/jobs", "/drained"]),
        json!([null, null, "/drained"]),
    ];
    assert_eq!(found, wanted);

    // Only the restart of the container that `onRestart` calls may fetch it.
    for (port, taker) in [(8080, 0), (1, 1), (2, 0)] {
        let config = format!("onRestart: {{http: 'http://localhost:{port}/dump'}}\n{config}");
        let out = render_chart(&chart, &json!({"probeshim": {"config": config}}), &[]);
        let containers = pod(&out)["containers"].take();
        let hooks: Vec<_> = (0..3).map(|index| paths(&containers[index])[2].take()).collect();
        let mut wanted = ["/drained?no-evidence"; 3];
        wanted[taker] = "/drained";
        assert_eq!(hooks, wanted, "port {port}");
    }
}

#[test]
#[ignore = "needs helm"]
fn bad_values_are_refused() {
    for (values, because) in [
        (json!({"balancer": "gcp"}), "balancer"),
        (json!({"imag": {}}), "imag"),
        (json!({"config": ""}), "either probeshim.config or probeshim.recipe"),
        (json!({"config": "", "recipe": "jura"}), "no recipe \"jura\""),
        (
            json!({"config": "checks: {a: {recipe: solr, http: 'http://localhost:1'}}"}),
            "${SOLR_CORE}",
        ),
        (json!({"config": "checks: {a: {kubernetes: /api/v1/nodes}}"}), "rbac.rules"),
        (
            json!({"config": format!("{JIRA}onRestart: {{http: 'http://me:hunter2@localhost:1'}}")}),
            "credential",
        ),
        (
            json!({"config": format!("{JIRA}onRestart: {{http: 'http://localhost/${{DUMP}}'}}")}),
            "${DUMP}",
        ),
        (json!({"config": "checks: {a: {http: 'http://me:hunter2@localhost:1'}}"}), "credential"),
        (
            json!({"config": "checks: {a: {recipe: jira, http: {auth: {username: me, password: 12}}}}"}),
            "credential",
        ),
        (json!({"config": format!("{JIRA}#{}", "-".repeat(128 << 10))}), "too large"),
        (json!({"config": "checks: ["}), "probeshim.config"),
        (json!({"config": "# nothing"}), "a map of checks"),
        (json!({"config": "checks: {}"}), "a map of checks"),
        (json!({"config": "drain: {}", "balancer": "aws-alb"}), "no check has a ready list"),
    ] {
        let ran = try_render(DEMO, &json!({"probeshim": values}), &[]);
        assert_ne!(ran.code, 0, "{values}");
        assert_has(&ran.stderr, because);
    }
}
