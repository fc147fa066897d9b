//! What passed its probes, started and was admitted before it was wired still is.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks};

const TEXT: &str = "PROBESHIM_CONFIG_TEXT";

fn with_containers(containers: Value) -> String {
    let mut deployment = only(APP, "Deployment");
    deployment["spec"]["template"]["spec"]["containers"] = containers;
    deployment.to_string()
}

#[test]
fn a_check_gets_the_time_of_the_probes_that_it_replaces() {
    let input = edit(APP, "failureThreshold: 2", "timeoutSeconds: 10");
    let config = "checks: {a: {http: 'http://localhost:8080'}, b: {tcp: 'db:1', timeout: 2s}, c: {kubernetes: /readyz}}";
    let out = inject(&input, config, &[]).stdout;
    assert_eq!([variable(&out, "PROBESHIM_TIMEOUTS"), variable(&out, TEXT)], ["a=10s", config]);
    assert_eq!(app(&out)["readinessProbe"]["timeoutSeconds"], 11);
}

#[test]
fn an_app_with_no_probe_is_asked_often_unless_its_check_is_slow() {
    let input = with_containers(json!([{"name": "app", "image": "app:1"}]));
    let slow = "checks: {app: {http: 'http://localhost:8080/', timeout: 4s}}";
    let timing = |out: &str| {
        let probe = &app(out)["readinessProbe"];
        json!([probe["periodSeconds"], probe["failureThreshold"]])
    };
    let quick = inject(&input, READY_ONLY, &[]).stdout;
    assert_eq!(timing(&quick), json!([2, 6]));
    for input in [&input, &quick] {
        assert_eq!(timing(&inject(input, slow, &[]).stdout), json!([5, 3]));
    }
}

#[test]
fn liveness_rides_out_the_sidecars_absence_in_a_window_of_40_to_50_seconds() {
    for (own, wanted) in [
        ((1, 1), (1, 40)),
        ((10, 3), (10, 5)),
        ((15, 3), (10, 5)),
        ((25, 3), (25, 3)),
        ((60, 1), (10, 6)),
        ((150, 1), (10, 15)),
        ((60, 3), (60, 3)),
    ] {
        let probe = json!({"exec": {"command": ["alive"]}, "periodSeconds": own.0, "failureThreshold": own.1});
        let input = with_containers(
            json!([{"name": "app", "livenessProbe": probe, "startupProbe": probe}]),
        );
        let app = app(&inject(&input, RESTARTING, &[]).stdout);
        for probe in [&app["livenessProbe"], &app["startupProbe"]] {
            assert_eq!(
                [&probe["periodSeconds"], &probe["failureThreshold"]],
                [wanted.0, wanted.1],
                "{own:?}"
            );
        }
    }
}

#[test]
fn each_container_follows_its_own_checks() {
    let input = with_containers(json!([
        {"name": "api", "ports": [{"containerPort": 8080}]},
        {"name": "worker", "livenessProbe": {"tcpSocket": {"port": 9090}}},
    ]));
    let config = |worker: &str| {
        format!(
            "checks:\n  api: {{http: 'http://localhost:8080', ready: [], live: []}}\n  db: {{tcp: 'db:1'}}\n  jobs: {{ready: [], live: [], {worker}}}"
        )
    };
    for worker in ["tcp: 'localhost:9090'", "tcp: 'localhost:7', container: worker"] {
        for args in [&[][..], &["--container", "api"]] {
            let containers =
                pod(&inject(&input, &config(worker), args).stdout)["containers"].take();
            let paths = |index: usize| {
                ["readinessProbe", "livenessProbe", "startupProbe"]
                    .map(|probe| &containers[index][probe]["httpGet"]["path"])
            };
            assert_eq!(paths(0), ["/readyz/api,db", "/livez/api", "/startupz/api"]);
            assert_eq!(paths(1), ["/readyz/jobs", "/livez/jobs", "/startupz/jobs"]);
        }
    }
    assert_refused(
        &input,
        &config("tcp: 'localhost:7'"),
        &["--container", "api"],
        "the check jobs can restart a container",
    );
    assert_refused(
        &input,
        &config("tcp: 'localhost:7', container: wroker"),
        &[],
        "none of api, worker",
    );

    let beside_a_proxy = with_pod(
        APP,
        "initContainers: [{name: proxy, restartPolicy: Always, ports: [{containerPort: 9090}]}]",
    );
    assert_refused(&beside_a_proxy, &config("tcp: 'localhost:9090'"), &[], "the check jobs");
}

#[test]
fn a_check_takes_its_variables_from_its_own_container() {
    let container = |name: &str, port: u16, variable: &str| json!({"name": name, "ports": [{"containerPort": port}], "env": [{"name": variable, "value": name}]});
    let config = |other| {
        format!(
            "checks: {{a: {{http: 'http://localhost:1/${{A}}'}}, b: {{http: 'http://localhost:2/${{{other}}}'}}}}"
        )
    };
    let input =
        |other| with_containers(json!([container("api", 1, "A"), container("worker", 2, other)]));
    let out = inject(&input("B"), &config("B"), &[]).stdout;
    assert_eq!([variable(&out, "A"), variable(&out, "B")], ["api", "worker"]);
    assert_refused(&input("A"), &config("A"), &[], "differs between them");
}

#[test]
fn a_pass_that_is_kept_brings_a_startup_probe() {
    for (more, wanted) in [
        ("interval: 60s", json!("/startupz")),
        ("failAfter: 60s", json!("/startupz")),
        ("", Value::Null),
    ] {
        let config = format!("checks: {{a: {{http: 'http://localhost:8080', {more}}}}}");
        assert_eq!(
            app(&inject(APP, &config, &[]).stdout)["startupProbe"]["httpGet"]["path"],
            wanted
        );
    }
}

#[test]
fn a_recipe_takes_its_address_from_the_pod() {
    let get = |get: Value| json!({"name": "app", "ports": [{"name": "web", "containerPort": 3000}], "readinessProbe": {"httpGet": get}});
    let ports = |ports: Value| json!({"name": "app", "ports": ports});
    let with_address = |path: &str, env: Value| {
        let mut container = get(json!({"port": 3000, "path": path}));
        container["env"] = env;
        container
    };
    let address = json!({"name": "BIND", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}});
    let mut on_node = with_address("/status", json!([address]));
    on_node["readinessProbe"]["httpGet"]["host"] = "127.0.0.1".into();
    let on_localhost = json!({"http": {"url": "http://localhost:3000/status"}});
    let host = json!([{"name": "Host", "value": "a.test"}]);
    for (recipe, container, wanted) in [
        (
            "jira",
            get(json!({"scheme": "HTTPS", "port": "web", "path": "/jira/status"})),
            json!({"http": {"url": "https://localhost:3000/jira/status", "tls": {"insecure": true}}}),
        ),
        (
            "jira",
            get(json!({"port": 3000, "path": "/statuses", "httpHeaders": host})),
            json!({"http": {"url": "http://localhost:3000/status", "headers": {"Host": "a.test"}}}),
        ),
        (
            "spring-boot",
            get(json!({"port": 8081, "path": "/shop/actuator/health/readiness"})),
            json!({"http": {"url": "http://localhost:8081/shop/actuator/health"}}),
        ),
        (
            "jira",
            ports(json!([{"containerPort": 3000}, {"name": "metrics", "containerPort": 9404}])),
            json!({"http": {"url": "http://localhost:3000/status"}}),
        ),
        (
            "memcached",
            ports(json!([{"containerPort": 11212}])),
            json!({"tcp": {"address": "localhost:11212"}}),
        ),
        ("jira", ports(json!([{"containerPort": 8080}, {"containerPort": 40001}])), json!({})),
        (
            "jira",
            with_address("/status", json!([address])),
            // The kubelet makes `$` of `$$`.
            json!({"http": {"url": "http://$${POD_IP}:3000/status"}}),
        ),
        ("jira", on_node, on_localhost.clone()),
        ("jira", with_address("/other", json!([address])), on_localhost.clone()),
        (
            "jira",
            with_address("/status", json!([address, {"name": "POD_IP", "value": "a"}])),
            on_localhost,
        ),
        ("jira", json!({"name": "app"}), json!({})),
        ("envoy", get(json!({"port": 3000, "path": "/healthz"})), json!({})),
    ] {
        let out = inject(
            &with_containers(json!([container])),
            &format!("checks: {{a: {{recipe: {recipe}}}}}"),
            &[],
        )
        .stdout;
        let mut check = objects(variable(&out, TEXT).as_str().unwrap())[0]["checks"]["a"].take();
        check.as_object_mut().unwrap().remove("recipe");
        assert_eq!(check, wanted, "{container}");
    }
    let https = with_containers(json!([get(json!({"scheme": "HTTPS", "port": 3000}))]));
    let two = with_containers(json!([ports(json!([{"containerPort": 1}, {"containerPort": 2}]))]));
    assert_refused(&two, JIRA, &[], "calls port 8080, but the container app shows only 1, 2");
    assert_refused(&https, "checks: {a: {recipe: memcached}}", &[], "only 3000 (HTTP)");
    assert_refused(&https, "checks: {a: {http: 'http://localhost:3000'}}", &[], "with https");
    inject(&two, "checks: {a: {recipe: jira, http: 'http://localhost:3/status'}}", &[]);
}

#[test]
fn a_liveness_page_below_the_recipes_stays_on_the_app() {
    let probes = |path: &str, keys: &str| {
        let probe = json!({"httpGet": {"port": 8080, "path": path}});
        let input = with_containers(
            json!([{"name": "app", "livenessProbe": probe, "startupProbe": probe}]),
        );
        let config = format!("checks: {{a: {{recipe: spring-boot, {keys}}}}}");
        let app = app(&inject(&input, &config, &[]).stdout);
        json!(
            ["readinessProbe", "livenessProbe", "startupProbe"]
                .map(|key| &app[key]["httpGet"]["path"])
        )
    };
    let (own, wired) =
        ("/shop/actuator/health/liveness", json!(["/readyz", "/livez", "/startupz"]));
    for keys in ["", "http: 'http://localhost:8080'"] {
        assert_eq!(probes(own, keys), json!(["/readyz", own, own]));
    }
    assert_eq!(probes(own, "live: [{status: any}]"), wired);
    assert_eq!(probes("/actuator/health", ""), wired);
    assert_eq!(probes("/actuator/health/", ""), wired);
}

#[test]
fn a_recipe_that_would_deadlock_a_stateful_set_is_refused() {
    let set = |spec: &str, service: &str| {
        let input = edit(APP, "kind: Deployment", "kind: StatefulSet");
        let input =
            edit(&input, "  template:\n", &format!("  serviceName: web\n  {spec}\n  template:\n"));
        edit(&input, "  ports:\n", &format!("  publishNotReadyAddresses: {service}\n  ports:\n"))
    };
    let (etcd, parallel) =
        ("checks: {a: {recipe: etcd}}", "replicas: 3\n  podManagementPolicy: Parallel");
    assert_refused(&set("replicas: 3", "true"), etcd, &[], "set podManagementPolicy: Parallel");
    assert_refused(
        &set(parallel, "false"),
        etcd,
        &[],
        "set publishNotReadyAddresses: true on Service/web",
    );
    inject(&set(parallel, "true"), etcd, &[]);
    inject(&set("replicas: 1", "false"), etcd, &[]);
    inject(&set("replicas: 3", "false"), JIRA, &[]);
    let (redis, alone) = ("checks: {a: {recipe: redis, tcp: 6379}}", set("replicas: 3", "true"));
    inject(&alone, redis, &[]);
    let cluster = edit(&alone, "containerPort: 8080", "containerPort: 16379");
    assert_refused(&cluster, redis, &[], "set podManagementPolicy: Parallel");
}

#[test]
fn the_config_survives_the_kubelets_expansion_or_is_refused() {
    let config = "# $(HOME), $$(HOME) and $é\nchecks: {a: {http: 'http://localhost:8080/$${A}'}}";
    assert_eq!(variable(&inject(APP, config, &[]).stdout, TEXT), config.replace('$', "$$"));
    assert_refused(
        APP,
        &format!("{JIRA}#{}", "x".repeat(128 << 10)),
        &[],
        "too large for a variable",
    );
}

#[test]
fn a_credential_never_goes_into_the_template() {
    for source in [
        "'http://me:hunter2@localhost:8080/'",
        "{url: 'http://localhost:8080/', headers: {Authorization: Bearer hunter2}}",
    ] {
        let ran = try_inject(APP, &format!("checks: {{a: {{http: {source}}}}}"), &[]);
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_has(&ran.stderr, "keep it in a Secret");
        assert_lacks(&ran.stderr, "hunter2");
    }
    assert_lacks(
        &try_inject(APP, "checks: {a: {http: 'http://me:${P}@localhost:8080/'}}", &[]).stderr,
        "--env",
    );
}

#[test]
fn the_sidecars_resources_follow_the_pods() {
    let config = "checks: {a: {http: 'http://localhost:8080/'}}";
    let resources = |own: &str, args: &[&str]| {
        sidecar(&inject(&with_container(APP, &format!("resources: {own}")), config, args).stdout)["resources"].take()
    };
    let limit = resources("{requests: {cpu: 1}}", &[])["limits"]["memory"].take();
    let same = json!({"cpu": "17m", "memory": limit});
    let guaranteed = "{limits: {cpu: 0.35, memory: 1Gi}, requests: {cpu: 350m}}";
    for (own, wanted) in [
        ("{}", Value::Null),
        ("{requests: {cpu: 0, ephemeral-storage: 1Gi}}", Value::Null),
        (guaranteed, json!({"requests": same, "limits": same})),
        (
            "{requests: {cpu: 1}}",
            json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": limit}}),
        ),
        (
            "{requests: {cpu: 1}, limits: {cpu: 2, memory: 1G}}",
            json!({"requests": {"cpu": "50m", "memory": limit}, "limits": {"cpu": "100m", "memory": limit}}),
        ),
    ] {
        assert_eq!(resources(own, &[]), wanted, "{own}");
    }
    let chosen = json!({"cpu": "50m", "memory": "200Mi"});
    assert_eq!(
        resources(guaranteed, &["--resources", "requests.cpu=50m,limits.memory=200Mi"]),
        json!({"requests": chosen, "limits": chosen})
    );
    let budget = with_pod(
        &with_container(APP, "resources: {requests: {cpu: 1}}"),
        "resources: {requests: {cpu: 1}}",
    );
    assert_eq!(sidecar(&inject(&budget, config, &[]).stdout)["resources"], Value::Null);
    for (list, because) in [
        ("cpu=1", "expected requests or limits"),
        ("limits.cpu=fast", "not a quantity"),
        ("limits.memory=64m", "under a megabyte"),
        ("limits.memory=1Mi", "too little memory"),
        ("limits.cpu=1,requests.cpu=2", "above its limit"),
    ] {
        assert_refused(APP, config, &["--resources", list], because);
    }
}

#[test]
fn the_sidecar_keeps_within_the_limit_ranges_of_its_namespace() {
    let input = with_container(APP, "resources: {requests: {cpu: 40m}, limits: {cpu: 80m}}");
    let resources = |namespace: &str, limits: Value| {
        let range = json!({
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": {"name": "bounds", "namespace": namespace},
            "spec": {"limits": limits},
        });
        let both = format!("{input}---\n{range}\n");
        let wired = inject(&both, READY_ONLY, &["--namespace", "shop"]).stdout;
        let alone = verb(&["inject"], &only(&wired, "Deployment").to_string()).stdout;
        assert_eq!(pod(&alone), pod(&wired), "a run without the LimitRange");
        sidecar(&wired)["resources"].take()
    };
    let least = |kind| json!({"type": kind, "min": {"cpu": 0.07, "memory": "100M"}});
    let most = json!({"type": "Container", "min": {"cpu": "20m"}, "max": {"cpu": "80m"}});
    let amounts = |cpu: &str, memory: &str| json!({"cpu": cpu, "memory": memory});
    assert_eq!(
        resources("shop", json!([least("Container"), most])),
        json!({"requests": amounts("70m", "96Mi"), "limits": amounts("80m", "96Mi")})
    );
    for other in [resources("other", json!([most])), resources("shop", json!([least("Pod")]))] {
        assert_eq!(
            other,
            json!({"requests": amounts("10m", "16Mi"), "limits": amounts("20m", "32Mi")})
        );
    }
}

#[test]
fn the_user_is_left_to_the_image_or_to_openshift() {
    let user = |input: &str| {
        sidecar(&inject(input, JIRA, &[]).stdout)["securityContext"]["runAsUser"].take()
    };
    assert_eq!(user(APP), Value::Null);
    assert_eq!(user(&with_pod(APP, "securityContext: {runAsUser: 0}")), 65532);
}

#[test]
fn a_file_that_another_injector_mounts_is_left_to_it() {
    let reading = |file| {
        format!(
            "checks: {{a: {{http: {{url: 'http://localhost:8080', auth: {{bearerFile: {file}}}}}}}}}"
        )
    };
    let out = inject(APP, &reading("/vault/secrets/token"), &[]).stdout;
    assert_eq!(sidecar(&out)["volumeMounts"], Value::Null);

    assert_refused(APP, &reading("/mine/token"), &[], "probeshim/mounted-at-admission");
    let annotated = edit(
        APP,
        "      labels: {app: web}\n",
        "      labels: {app: web}\n      annotations: {probeshim/mounted-at-admission: /mine}\n",
    );
    inject(&annotated, &reading("/mine/token"), &[]);
}

#[test]
fn a_recipe_keeps_the_headers_of_the_probe_that_it_replaces() {
    let headers = "[{name: X-Forwarded-Proto, value: https}, {name: Authorization, value: Bearer abc}, {name: Connection, value: close}]";
    let input = edit(APP, "path: /status,", &format!("path: /status, httpHeaders: {headers},"));
    let out = inject(&input, JIRA, &[]).stdout;
    let config = objects(variable(&out, "PROBESHIM_CONFIG_TEXT").as_str().unwrap()).remove(0);
    assert_eq!(
        config["checks"]["jira"]["http"]["headers"],
        json!({"X-Forwarded-Proto": "https", "Authorization": "Bearer abc"})
    );
    let adoptable = edit(&input, ", {name: Connection, value: close}", "");
    assert_lints_clean(&verb(&["inject", "--adopt"], &adoptable).stdout);
    let (record, rest) = out.rsplit_once("Bearer abc").unwrap();
    assert_has(
        &lint(&format!("{record}Bearer new{rest}")).stdout,
        "keep the credential in a Secret",
    );
}

#[test]
fn a_recipes_path_that_no_probe_calls_gets_a_warning() {
    for (path, warns) in [("/manage/health", true), ("/shop/actuator/health/readiness", false)] {
        let said = inject(&edit(APP, "/status", path), RESTARTING, &[]).stderr;
        assert_eq!(said.contains("calls the recipe's /actuator/health"), warns, "{said}");
    }
}

#[test]
fn a_pod_stays_ready_for_a_node_that_has_no_other_also_when_wired_again_alone() {
    for policy in ["externalTrafficPolicy", "internalTrafficPolicy"] {
        let input = edit(APP, "spec:\n", &format!("spec:\n  {policy}: Local\n"));
        let alone = only(&inject(&input, JIRA, &[]).stdout, "Deployment").to_string();
        assert_eq!(facts(&verb(&["inject"], &alone).stdout)["readyWhileTerminating"], true);
    }
}

#[test]
fn a_pod_that_istio_has_injected_already_is_refused() {
    let with = |more: &str| {
        let annotations = format!("annotations: {{sidecar.istio.io/status: '{{}}', {more}}}");
        edit(APP, "      labels:", &format!("      {annotations}\n      labels:"))
    };
    assert_refused(&with(""), JIRA, &[], "wire the pod before Istio does");
    let annotated = with("traffic.sidecar.istio.io/excludeInboundPorts: '18503'");
    inject(&annotated, JIRA, &[]);
    let redirecting = |ports: &str| {
        let init =
            format!("initContainers: [{{name: istio-init, image: i, args: [-d, '{ports}']}}]");
        edit(&annotated, "      containers:", &format!("      {init}\n      containers:"))
    };
    assert_refused(&redirecting("15090,15021"), JIRA, &[], "wire the pod before Istio does");
    inject(&redirecting("15090,18503"), JIRA, &[]);
}

#[test]
fn a_pod_is_not_moved_off_a_default_account_that_it_needs() {
    let config = format!("events: true\n{JIRA}");
    let beside = |fields: &str| {
        format!(
            "{APP}---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: default{fields}}}\n"
        )
    };
    inject(&beside("}"), &config, &[]);
    let no_token = "automountServiceAccountToken: false";
    inject(&with_pod(&beside(&format!("}}, {no_token}")), no_token), &config, &[]);
    for fields in [
        "}, imagePullSecrets: [{name: registry}]",
        "}, automountServiceAccountToken: false",
        ", annotations: {eks.amazonaws.com/role-arn: a}}",
    ] {
        assert_refused(&beside(fields), &config, &[], "in serviceAccountName");
        inject(&with_pod(&beside(fields), "serviceAccountName: default"), &config, &[]);
    }
}
