//! What wiring may cost a pod: CPU, time to restart, and time to be replaced.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks};

fn with_resources(resources: &str) -> String {
    with_container(APP, &format!("resources: {resources}"))
}

#[test]
fn the_sidecar_requests_a_twentieth_of_the_pods_cpu_and_keeps_its_ratio() {
    for (own, wanted) in [
        ("{limits: {cpu: 50m}}", ["10m", "10m"]),
        ("{limits: {cpu: 250m}}", ["12m", "12m"]),
        ("{limits: {cpu: 1}}", ["50m", "50m"]),
        ("{limits: {cpu: 16}}", ["100m", "100m"]),
        ("{requests: {cpu: 300m}, limits: {cpu: 1}}", ["15m", "50m"]),
        ("{requests: {cpu: 700m}, limits: {cpu: 1}}", ["35m", "50m"]),
        ("{requests: {cpu: 1}, limits: {cpu: 10}}", ["10m", "100m"]),
    ] {
        let resources =
            sidecar(&inject(&with_resources(own), JIRA, &[]).stdout)["resources"].take();
        assert_eq!([&resources["requests"]["cpu"], &resources["limits"]["cpu"]], wanted, "{own}");
    }
}

#[test]
fn a_small_limit_lengthens_timeouts_and_the_wait_for_the_hook_until_it_is_raised() {
    let config = "checks: {a: {http: 'http://localhost:8080/'}, b: {tcp: 'db:1', timeout: 1s}}";
    let allowances = |wired: &str| {
        json!([
            variable(wired, "PROBESHIM_TIMEOUTS"),
            app(wired)["readinessProbe"]["timeoutSeconds"],
            facts(wired)["hookDelaySeconds"],
        ])
    };
    let small = inject(&with_resources("{limits: {cpu: 100m}}"), config, &[]).stdout;
    assert_eq!(allowances(&small), json!(["a=4s", 5, 5]));
    let raised = verb(&["inject", "--resources", "requests.cpu=100m"], &small).stdout;
    assert_eq!(allowances(&raised), json!(["a=1s", 2, null]));
}

#[test]
fn an_autoscaler_that_would_read_a_tenth_less_gets_a_warning() {
    let metric = |name: &str| json!({"metrics": [{"type": "Resource", "resource": {"name": name, "target": {"type": "Utilization", "averageUtilization": 80}}}]});
    let of_container = json!({"metrics": [{"type": "ContainerResource", "containerResource": {"name": "cpu", "container": "app", "target": {"averageUtilization": 80}}}]});
    let by_value = json!({"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"averageValue": "40m"}}}]});
    let trigger = |settings: Value| json!({"triggers": [{"type": "cpu", "metricType": "Utilization", "metadata": settings}]});
    let (hpa, keda) = ("HorizontalPodAutoscaler", "ScaledObject");
    for (cpu, kind, target, mut spec, wanted) in [
        ("50m", hpa, "web", metric("cpu"), Some("cpu, so it reads 17% less")),
        ("50m", hpa, "web", json!({}), Some("cpu, so it reads 17% less")),
        ("250m", hpa, "web", metric("memory"), Some("request of memory")),
        ("50m", keda, "web", trigger(json!({})), Some("ScaledObject/scaler")),
        ("250m", hpa, "web", metric("cpu"), None),
        ("50m", hpa, "other", metric("cpu"), None),
        ("50m", hpa, "web", of_container, None),
        ("50m", hpa, "web", by_value, None),
        ("50m", keda, "web", trigger(json!({"containerName": "app"})), None),
    ] {
        spec["scaleTargetRef"] = json!({"kind": "Deployment", "name": target});
        let autoscaler = json!({"kind": kind, "metadata": {"name": "scaler"}, "spec": spec});
        let app = with_resources(&format!("{{limits: {{cpu: {cpu}, memory: 128Mi}}}}"));
        let said = try_inject(format!("{app}---\n{autoscaler}\n"), JIRA, &[]).stderr;
        assert_eq!(said.contains("ContainerResource"), wanted.is_some(), "{autoscaler}: {said}");
        assert_has(&said, wanted.unwrap_or_default());
    }
}

#[test]
fn a_restart_keeps_the_old_grace_period_and_follows_the_users_edits() {
    let graces = |wired: &str| {
        let grace = |owner: &Value| owner["terminationGracePeriodSeconds"].clone();
        let app = app(wired);
        let probes = ["livenessProbe", "startupProbe", "readinessProbe"].map(|it| grace(&app[it]));
        json!([grace(&pod(wired)), probes])
    };
    let slow = |config| format!("drain: {{timeout: 600s}}\n{config}");
    let wired = inject(APP, &slow(RESTARTING), &[]).stdout;
    assert_eq!(graces(&wired), json!([630, [40, 40, null]]));
    assert_eq!(graces(&inject(APP, &slow(READY_ONLY), &[]).stdout), json!([630, [40, null, null]]));

    let edited = edit(&wired, "Seconds: 630", "Seconds: 690");
    assert_eq!(graces(&verb(&["inject"], &edited).stdout), json!([690, [100, 100, null]]));
    let own = edit(APP, "initialDelaySeconds: 20", "terminationGracePeriodSeconds: 3");
    assert_eq!(graces(&inject(&own, RESTARTING, &[]).stdout), json!([55, [3, 40, null]]));

    let sleeping = with_container(APP, "lifecycle: {preStop: {sleep: {seconds: 20}}}");
    let no_longer = format!("drain: {{timeout: 5s}}\n{RESTARTING}");
    assert_eq!(graces(&inject(&sleeping, &no_longer, &[]).stdout), json!([30, [null, null, null]]));
}

#[test]
fn the_run_says_once_that_a_hung_app_is_killed_later() {
    let times_said = |input: &str| {
        verb(&["inject", "--adopt"], input).stderr.matches("now has 10s more to stop").count()
    };
    let other = edit(&only(APP, "Deployment").to_string(), r#""name":"web""#, r#""name":"other""#);
    assert_eq!(times_said(&format!("{APP}---\n{other}\n")), 1);
    let with_own_grace = edit(APP, "initialDelaySeconds: 20", "terminationGracePeriodSeconds: 3");
    assert_eq!(times_said(&with_own_grace), 0);
    assert_eq!(times_said(&edit(APP, "kind: Deployment", "kind: StatefulSet")), 0);
}

/// The Deployment of [`APP`] as another kind of workload, with a preStop hook of its own.
fn workload(api_version: &str, kind: &str, spec: &Value) -> Value {
    let app = with_container(APP, "lifecycle: {preStop: {exec: {command: [stop]}}}");
    let mut object = only(&app, "Deployment");
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    object["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    object
}

#[test]
fn adoption_does_not_hold_a_pod_that_is_replaced_late() {
    let surge = |amount: Value| json!({"updateStrategy": {"rollingUpdate": {"maxSurge": amount}}});
    for (api_version, kind, spec, is_late) in [
        ("apps/v1", "Deployment", json!({}), false),
        ("apps/v1", "Deployment", json!({"strategy": {"type": "Recreate"}}), true),
        ("apps/v1", "StatefulSet", json!({}), true),
        ("apps/v1", "DaemonSet", json!({}), true),
        ("apps/v1", "DaemonSet", surge("0%".into()), true),
        ("apps/v1", "DaemonSet", surge("10%".into()), false),
        ("apps/v1", "DaemonSet", surge(1.into()), false),
        ("argoproj.io/v1alpha1", "Rollout", json!({}), false),
        ("example.test/v1", "Database", json!({}), true),
    ] {
        let input = workload(api_version, kind, &spec);
        let wired = verb(&["inject", "--adopt"], &input.to_string()).stdout;
        assert_lints_clean(&wired);
        assert_eq!(verb(&["inject"], &wired).stdout, wired, "{kind} {spec}");
        assert_has(&wired, &format!(r#""replacedLate":{is_late}"#));
        assert_eq!(wired.contains("--no-drain"), is_late, "{kind} {spec}");
        if is_late {
            let pod = objects(&wired)[0]["spec"]["template"]["spec"].take();
            let own = &input["spec"]["template"]["spec"]["containers"][0];
            for field in ["lifecycle", "livenessProbe"] {
                assert_eq!(pod["containers"][0][field], own[field], "{kind} {spec}");
            }
            assert_eq!(pod["terminationGracePeriodSeconds"], Value::Null);
            assert_eq!(pod["initContainers"][0]["lifecycle"], Value::Null);
        }
    }
}

#[test]
fn a_config_or_a_balancer_asks_for_such_a_pod_to_be_held() {
    let input = edit(&behind("gke"), "kind: Deployment", "kind: StatefulSet");
    let with_balancer = verb(&["inject", "--adopt", "--balancer", "gke"], &input).stdout;
    let with_config = |config, args| try_inject(&input, config, args).stdout;
    assert_has(&with_config("events: false", &["--adopt"]), "--no-drain");
    for wired in [
        verb(&["inject"], &with_balancer).stdout,
        with_config(JIRA, &[]),
        verb(&["inject"], &with_config("drain: {delay: 9s}", &["--adopt"])).stdout,
    ] {
        assert_has(&wired, "path: /drained");
        assert_lacks(&wired, "--no-drain");
    }
}

#[test]
fn the_sidecar_is_told_of_its_network_and_of_the_readiness_probes_that_call_it() {
    let told = facts(&inject(APP, JIRA, &[]).stdout);
    assert_eq!(told["readinessProbes"], json!([{"failureThreshold": 2, "periodSeconds": 7}]));
    assert_eq!(told["ownNetwork"], true);
    let flags = ["--listen", "9000", "--admin", "9001", "--probes", "none"];
    let told = facts(&inject(&with_pod(APP, "hostNetwork: true"), JIRA, &flags).stdout);
    assert_eq!([&told["readinessProbes"], &told["ownNetwork"]], [&json!([]), &Value::Null]);
}
