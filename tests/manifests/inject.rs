//! The pod that `inject` makes.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks, finish, probeshim};

fn get(path: &str) -> Value {
    json!({"path": path, "port": 18503})
}

#[test]
fn a_deployment_gets_the_whole_wiring() {
    let input = edit(APP, "/status", "/actuator/health");
    let out = inject(&input, RESTARTING, &["--image", "example.test/probeshim:1"]);
    assert_eq!(out.stderr.lines().count(), 2, "{}", out.stderr);
    assert_has(&out.stderr, "now has 10s more to stop");
    assert_has(&out.stderr, "from 21s (3 × 7s) to 42s (6 × 7s)");
    let (app, sidecar, pod) = (app(&out.stdout), sidecar(&out.stdout), pod(&out.stdout));
    assert_eq!(
        app["readinessProbe"],
        json!({"httpGet": get("/readyz"), "periodSeconds": 7, "failureThreshold": 2, "timeoutSeconds": 2})
    );
    assert_eq!(
        app["livenessProbe"],
        json!({"httpGet": get("/livez"), "initialDelaySeconds": 20, "periodSeconds": 7, "failureThreshold": 6, "timeoutSeconds": 2, "terminationGracePeriodSeconds": 40})
    );
    assert_eq!(app["startupProbe"]["httpGet"], get("/startupz"));
    assert_eq!(app["lifecycle"], json!({"preStop": {"httpGet": get("/drained")}}));
    assert_eq!(pod["terminationGracePeriodSeconds"], 55);
    assert_eq!(sidecar["image"], "example.test/probeshim:1");
    assert_eq!(sidecar["restartPolicy"], "Always");
    assert_eq!(sidecar["startupProbe"], Value::Null);
    assert_eq!(
        sidecar["lifecycle"]["preStop"]["exec"]["command"],
        json!(["/probeshim", "drain", "--hook"])
    );
    assert_eq!(variable(&out.stdout, "PROBESHIM_CONFIG_TEXT"), RESTARTING);
    assert_eq!((objects(&out.stdout).len(), &pod["volumes"]), (2, &Value::Null));
}

#[test]
fn flags_stand_for_a_config() {
    let ran = finish(probeshim().args(["inject", "--recipe", "jira"]), APP.as_bytes());
    assert_eq!(ran.stdout, inject(APP, JIRA, &[]).stdout);
    assert_has(&ran.stderr, "--image");
}

#[test]
fn every_kind_of_workload_is_wired_and_jobs_do_not_drain() {
    let spec = json!({"spec": {"containers": [{"name": "app", "image": "shop:1"}]}});
    for (version, kind, pointer) in [
        ("v1", "Pod", "/spec"),
        ("apps/v1", "StatefulSet", "/spec/template/spec"),
        ("apps/v1", "DaemonSet", "/spec/template/spec"),
        ("batch/v1", "Job", "/spec/template/spec"),
        ("batch/v1", "CronJob", "/spec/jobTemplate/spec/template/spec"),
    ] {
        let keys = pointer.split('/').skip(1).collect::<Vec<_>>();
        let mut object =
            keys.iter().rev().skip(1).fold(spec.clone(), |inner, key| json!({*key: inner}));
        object["apiVersion"] = version.into();
        object["kind"] = kind.into();
        object["metadata"] = json!({"name": "web", "namespace": "shop"});
        let out = inject(&object.to_string(), JIRA, &[]).stdout;
        let pod = only(&out, kind).pointer_mut(pointer).unwrap().take();
        let drains = !kind.ends_with("Job");
        let (app, sidecar) = (&pod["containers"][0], &pod["initContainers"][0]);
        assert_eq!(app["readinessProbe"]["httpGet"], get("/readyz"), "{kind}");
        let parts =
            [&app["lifecycle"], &sidecar["lifecycle"], &pod["terminationGracePeriodSeconds"]];
        assert_eq!(parts.map(|part| !part.is_null()), [drains; 3], "{kind}");
        assert_eq!(
            sidecar["args"],
            if drains { json!(["serve"]) } else { json!(["serve", "--no-drain"]) }
        );
    }
}

#[test]
fn a_probe_whose_list_is_missing_is_left_alone() {
    let wired = app(&inject(APP, READY_ONLY, &[]).stdout);
    let mut own = app(APP)["livenessProbe"].take();
    own["terminationGracePeriodSeconds"] = 40.into();
    assert_eq!(wired["livenessProbe"], own);
    assert_eq!(wired["startupProbe"], Value::Null);
}

#[test]
fn a_slow_start_keeps_its_time() {
    let slow = edit(APP, "initialDelaySeconds: 20", "initialDelaySeconds: 3600");
    let added = app(&inject(&slow, RESTARTING, &[]).stdout)["startupProbe"].take();
    assert!(
        added["periodSeconds"].as_u64().unwrap() * added["failureThreshold"].as_u64().unwrap()
            >= 3621
    );

    let own = with_container(
        APP,
        "startupProbe: {exec: {command: [test]}, failureThreshold: 44, timeoutSeconds: 9}",
    );
    let kept = json!({"httpGet": get("/startupz"), "failureThreshold": 44, "timeoutSeconds": 10, "terminationGracePeriodSeconds": 40});
    assert_eq!(app(&inject(&own, RESTARTING, &[]).stdout)["startupProbe"], kept);
}

#[test]
fn a_new_config_gives_what_a_first_run_would() {
    let moved = "listen: 9000\nevents: true\ndrain: {timeout: 90s}\nchecks: {a: {recipe: jira}}";
    for (first, second) in [(JIRA, READY_ONLY), (READY_ONLY, moved), (moved, JIRA)] {
        let earlier = inject(APP, first, &["--image", "mine:2"]).stdout;
        let mut updated = objects(&inject(&earlier, second, &[]).stdout);
        let mut fresh = objects(&inject(APP, second, &["--image", "mine:2"]).stdout);
        [&mut updated, &mut fresh]
            .iter_mut()
            .for_each(|all| all.sort_by_key(|object| object["kind"].to_string()));
        assert_eq!(updated, fresh, "{first} then {second}");
    }
}

#[test]
fn hand_wiring_is_taken_over_without_growing_the_grace_period() {
    let out = inject(include_str!("fixtures/wired.yaml"), READY_ONLY, &[]);
    assert_eq!(pod(&out.stdout)["terminationGracePeriodSeconds"], 60);
    assert_eq!(app(&out.stdout)["livenessProbe"], Value::Null);
    assert_has(&out.stderr, "the livenessProbe is removed");
}

#[test]
fn timeouts_and_memory_follow_the_config() {
    let config = "drain: {timeout: 40500ms}\nchecks: {a: {http: 'http://localhost:8080', timeout: 4900ms, maxBody: 100Mi, ready: [{contains: a}]}}";
    let input = with_container(APP, "resources: {requests: {cpu: 1}}");
    let out = inject(&with_pod(&input, "terminationGracePeriodSeconds: 0100"), config, &[]).stdout;
    assert_eq!(app(&out)["readinessProbe"]["timeoutSeconds"], 6);
    assert_eq!(pod(&out)["terminationGracePeriodSeconds"], 64 + 41);
    assert_eq!(sidecar(&out)["resources"]["limits"]["memory"], "524Mi");
}

#[test]
fn one_of_several_is_wired_only_when_named() {
    let worker = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: a}, {name: b}]}\n";
    let both = format!("{APP}{worker}");
    assert_refused(
        &both,
        JIRA,
        &[],
        "--workload, or with --container if its container's name is unique: Deployment/web, Pod/web",
    );
    assert_refused(&both, JIRA, &["--workload", "web"], "several workloads");
    assert_refused(&both, JIRA, &["--workload", "pod/web"], "--container: a, b");
    assert_refused(&both, JIRA, &["--workload", "shop"], "matches none of Deployment/web");
    assert_refused(&both, JIRA, &["--container", "c"], "--container c is in none");
    let first = inject(&both, JIRA, &["--container", "app"]).stdout;
    assert!(first.ends_with(worker));
    let second = inject(&first, JIRA, &["--container", "b"]).stdout;
    let containers = only(&second, "Pod")["spec"]["containers"].take();
    assert_eq!(containers[0]["readinessProbe"], Value::Null);
    assert_eq!(containers[1]["readinessProbe"]["httpGet"], get("/readyz"));
    assert_eq!(
        objects(&inject(&second, JIRA, &["--container", "a"]).stdout),
        objects(&inject(&first, JIRA, &["--container", "a"]).stdout)
    );

    let hook = edit(worker, "{name: web}", "{name: test, annotations: {helm.sh/hook: test}}");
    assert!(inject(&format!("{APP}{hook}"), JIRA, &[]).stdout.ends_with(&hook));
}

#[test]
fn doubt_is_an_error_with_nothing_on_stdout() {
    let failing = "checks: {a: {recipe: jira, tests: [{given: {body: x}, expect: {ready: true}}]}}";
    for (input, config, because) in [
        (edit(APP, "8080", "18503"), JIRA, "port 18503 is the sidecar's, but the container app"),
        (edit(APP, "8080", "18504"), JIRA, "with --admin"),
        (edit(APP, "{port: http}", "{port: 18503}"), JIRA, "port 18503"),
        (APP.into(), "checks: {a: {tcp: 'localhost:18503'}}", "the check a expects the app there"),
        (APP.into(), "listen: 127.0.0.1:9000\nchecks: {a: {recipe: jira}}", "cannot reach"),
        (APP.into(), failing, "fails its own tests"),
        (APP.into(), "checks: {a: {htp: x}}", "htp"),
        (with_pod(APP, "hostNetwork: yes"), JIRA, "hostNetwork"),
        (with_pod(APP, "os: {name: windows}"), JIRA, "Windows"),
        (with_pod(APP, "volumes: none"), JIRA, "volumes must be a list"),
        (with_pod(APP, "terminationGracePeriodSeconds: '30'"), JIRA, "whole number"),
        (with_pod(APP, "volumes: [{name: probeshim-config}]"), JIRA, "rename that volume"),
        (with_pod(APP, "initContainers: [{name: probeshim}]"), JIRA, "not a native sidecar"),
        (edit(APP, "apps/v1", "extensions/v1beta1"), JIRA, "extensions/v1beta1, is served by no"),
        (String::new(), JIRA, "no workload"),
    ] {
        assert_refused(&input, config, &[], because);
    }
}

#[test]
fn ports_can_be_moved_with_flags() {
    let input = with_pod(&edit(APP, "8080", "18503"), "hostNetwork: true");
    let out = inject(&input, JIRA, &["--listen", "9000", "--admin", "9001"]).stdout;
    assert_eq!(sidecar(&out)["args"], json!(["serve", "--listen=[::]:9000"]));
    assert_eq!(facts(&out)["appPorts"], json!([18503]));
    assert_eq!(
        copied_variables(&out),
        json!([{"name": "PROBESHIM_ADMIN", "value": "127.0.0.1:9001"}])
    );
    assert_eq!(app(&out)["lifecycle"]["preStop"]["httpGet"]["port"], 9000);
}

#[test]
fn a_balancer_that_was_not_named_gets_a_warning() {
    assert_has(&try_inject(behind("gke"), JIRA, &[]).stderr, "--balancer gke");
    assert_lacks(
        &try_inject(behind("gke"), JIRA, &["--balancer", "gke"]).stderr,
        "run inject with --balancer",
    );
}

#[test]
fn an_empty_probe_counts_as_none() {
    let startup = |input: &str| app(&inject(input, RESTARTING, &[]).stdout)["startupProbe"].take();
    assert_eq!(startup(&with_container(APP, "startupProbe: {}")), startup(APP));
}

#[test]
fn the_pods_of_a_live_workload_are_passed_over() {
    let pod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: web-1, labels: {app: web}, \
               ownerReferences: [{kind: ReplicaSet}]}, spec: {containers: [{name: app}]}}\n";
    assert!(inject(&format!("{APP}{pod}"), JIRA, &["--balancer", "gke"]).stdout.ends_with(pod));
}

#[test]
fn a_hook_that_names_the_old_sidecars_port_is_repaired() {
    let input =
        edit(include_str!("fixtures/wired.yaml"), "/drained, port: 18503", "/drained, port: shim");
    let wired = app(&inject(&input, JIRA, &[]).stdout);
    assert_eq!(wired["lifecycle"]["preStop"]["httpGet"], get("/drained"));
}

#[test]
fn manifests_given_as_an_argument_are_pointed_to_stdin() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let ran = finish(probeshim().args(["inject", "--adopt"]).arg(file.path()), b"");
    assert_eq!(ran.code, 2);
    assert_has(&ran.stderr, "manifests go on stdin");
    assert_refused(APP, JIRA, &["-f", "web.yaml"], "manifests go on stdin");
}
