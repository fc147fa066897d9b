//! Manifests that 0.2 wired, as it wrote them, the values of its chart, and images that are too old.

use probeshim::api::wiring::{Options, plan_pod};
use serde_json::{Value, json};

use crate::charts::{render_chart, try_render};
use crate::common::*;
use crate::support::{assert_has, assert_lacks, finish, in_project, output_of, probeshim};

const ORIGINAL: &str = include_str!("fixtures/inject-0.2/original.yaml");
const WIRED: &str = include_str!("fixtures/inject-0.2/wired.yaml");
/// The runs of `inject` that made it, in the fixtures' folder.
const RUNS: [&str; 5] = [
    "-c web.yaml --workload web --container app --balancer aws-nlb",
    "-c db.yaml --workload db --env SHARD=a --listen 9000 --admin 9001 --resources limits.memory=96Mi",
    "--recipe flink --workload report",
    "--recipe spring-boot --workload edge --balancer azure-lb",
    "--adopt --workload api --balancer gke --balancer gke-gateway",
];
const CHART_VALUES: &str = include_str!("fixtures/chart-0.2/values.yaml");
/// The demo chart, as 0.2 rendered it with those values.
const RENDERED: &str = include_str!("fixtures/chart-0.2/rendered.yaml");

/// Tags of the sidecar's image, and whether each is older than this release.
const TAGS: [(&str, bool); 9] = [
    ("0.2.0", true),
    ("v0.2.17", true),
    ("0.2", true),
    ("0.1.0-arm64", true),
    (env!("CARGO_PKG_VERSION"), false),
    (concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR")), false),
    ("0.100.0", false),
    ("0", false),
    ("latest", false),
];

fn run_again(input: &str) -> String {
    RUNS.iter().fold(input.to_owned(), |input, run| {
        let mut command = probeshim();
        command.current_dir(in_project("tests/manifests/fixtures/inject-0.2"));
        output_of(command.args(["inject", "--image", "new:2"]).args(run.split(' ')), &input)
    })
}

#[track_caller]
fn find(text: &str, kind: &str, name: &str) -> Value {
    let is_it = |object: &Value| object["kind"] == kind && object["metadata"]["name"] == name;
    objects(text).into_iter().find(is_it).unwrap()
}

#[track_caller]
fn assert_restored(wired: &str) {
    let restored = verb(&["uninject"], wired).stdout;
    assert_eq!(without_balancers(&restored), without_balancers(ORIGINAL));
    for trace in ["18503", "probeshim/replaced", "probeshim/injected"] {
        assert_lacks(&restored, trace);
    }
    let nlb_path =
        "/metadata/annotations/service.beta.kubernetes.io~1aws-load-balancer-healthcheck-path";
    for (kind, name, pointer) in [
        ("Service", "web", nlb_path),
        ("Service", "edge", "/spec/externalTrafficPolicy"),
        ("BackendConfig", "api", "/spec/healthCheck/requestPath"),
        ("HealthCheckPolicy", "api", "/spec/default/config"),
    ] {
        let [now, before] = [&restored, ORIGINAL].map(|text| find(text, kind, name));
        assert_eq!(now.pointer(pointer).unwrap(), before.pointer(pointer).unwrap(), "{kind}");
    }
}

#[test]
fn they_are_restored_whole_before_and_after_rewiring() {
    assert_restored(WIRED);
    assert_restored(&verb(&["inject", "--image", "new:2"], WIRED).stdout);
    assert_restored(&run_again(WIRED));
}

#[test]
fn todays_sidecar_starts_with_their_arguments() {
    let said = lint(WIRED).output();
    assert_has(&said, "5 workloads with the sidecar");
    assert_lacks(&said, "cannot start");
}

#[test]
fn a_new_image_alone_gives_the_workloads_of_a_first_run() {
    let fresh = without_balancers(&run_again(ORIGINAL));
    for rewired in [verb(&["inject", "--image", "new:2"], WIRED).stdout, run_again(WIRED)] {
        assert_lints_clean(&rewired);
        let rewired = without_balancers(&rewired);
        assert_eq!(rewired.len(), fresh.len());
        rewired.iter().zip(&fresh).for_each(|(rewired, fresh)| assert_eq!(rewired, fresh));
    }
}

#[test]
fn the_users_edits_to_them_stay() {
    let edited =
        edit(WIRED, "terminationGracePeriodSeconds: 160", "terminationGracePeriodSeconds: 200");
    let edited = edit(&edited, "failureThreshold: 1800", "failureThreshold: 2000");
    let rewired = verb(&["inject", "--image", "new:2"], &edited).stdout;
    assert_has(&rewired, "failureThreshold: 2000");
    let restored = verb(&["uninject"], &rewired).stdout;
    let pod = find(&restored, "StatefulSet", "db")["spec"]["template"]["spec"].take();
    assert_eq!(pod["terminationGracePeriodSeconds"], 160);
}

#[test]
fn an_image_that_is_kept_from_their_wiring_is_refused_whatever_its_tag() {
    for wired in [WIRED, RENDERED, crate::upgrade::WIRED_BY_0_1] {
        let input = wired
            .replace("probeshim:0.2.0", "mine:latest")
            .replace("probeshim:0.1.0", "mine:latest");
        let ran = finish(probeshim().arg("inject"), input.as_bytes());
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_has(&ran.stderr, "mine:latest is kept from an earlier release");
        assert_has(&ran.stderr, "--image");
    }
}

#[test]
fn an_older_tag_is_refused_in_every_way_to_wire() {
    let wired = inject(APP, JIRA, &["--image", "mine:1"]).stdout;
    for (tag, is_older) in TAGS {
        let image = format!("registry.test:5000/probeshim:{tag}@sha256:00");
        let expected = if is_older { 2 } else { 0 };
        let adopting =
            finish(probeshim().args(["inject", "--adopt", "--image", &image]), APP.as_bytes());
        assert_eq!(adopting.code, expected, "{tag}");
        assert_eq!(try_inject(edit(&wired, "mine:1", &image), JIRA, &[]).code, expected, "{tag}");

        let options = Options { image: Some(image), ..Options::default() };
        let refusal = plan_pod(&json!({"spec": pod(APP)}), &[], None, &options).err();
        // The webhook admits a pod whose refusal is not about its config.
        assert_eq!(refusal.map(|it| it.is_of_config), is_older.then_some(false), "{tag}");
    }
}

#[test]
fn a_workload_that_the_chart_wired_keeps_what_only_its_flags_said() {
    let rewired = verb(&["inject", "--image", "new:2"], RENDERED).stdout;
    let told = json!({
        "appPorts": [8080],
        "defaultDelaySeconds": 120,
        "defaultTimeoutSeconds": 240,
        "leastDelaySeconds": 100,
        "livenessCallsSidecar": true,
        "nativeSidecar": true,
        "ownNetwork": true,
        "readinessProbes": [{"failureThreshold": 3, "periodSeconds": 5}],
        "replacedLate": false,
    });
    assert_eq!(facts(&rewired), told);
    assert_eq!(sidecar(&rewired)["args"], json!(["serve"]));
    assert_eq!(variable(&rewired, "PROBESHIM_TIMEOUTS"), "app=9s");
    assert_eq!(pod(&rewired)["terminationGracePeriodSeconds"], 270);
    assert_eq!(verb(&["inject"], &rewired).stdout, rewired);
}

#[test]
#[ignore = "needs helm"]
fn the_chart_values_of_0_2_give_the_same_pod_and_the_same_facts() {
    let out = render_chart("charts/probeshim-demo", &objects(CHART_VALUES)[0], &[]);
    let told = json!({
        "appPorts": [8080, 9090],
        "defaultDelaySeconds": 120,
        "defaultTimeoutSeconds": 240,
        "hookDelaySeconds": 2,
        "leastDelaySeconds": 100,
        "nativeSidecar": true,
        "readyWhileTerminating": true,
    });
    assert_eq!(facts(&out), told);
    assert_eq!(variable(&out, "PROBESHIM_TIMEOUTS"), "app=9s");
    assert_eq!(sidecar(&out)["securityContext"], sidecar(RENDERED)["securityContext"]);
    assert_eq!(app(&out)["readinessProbe"], app(RENDERED)["readinessProbe"]);
    assert_eq!(pod(&out)["terminationGracePeriodSeconds"], 270);
    assert_eq!(only(&out, "Service"), only(RENDERED, "Service"));
}

#[test]
#[ignore = "needs helm"]
fn the_charts_refuse_an_older_tag() {
    for (tag, is_older) in TAGS {
        for (chart, values) in [
            ("charts/probeshim-demo", json!({"probeshim": {"image": {"tag": tag}}})),
            ("charts/probeshim-injector", json!({"sidecar": {"image": {"tag": tag}}})),
            ("charts/probeshim-injector", json!({"image": {"tag": tag}})),
        ] {
            let ran = try_render(chart, &values, &[]);
            assert_eq!(ran.code != 0, is_older, "{values}: {}", ran.stderr);
            assert_eq!(ran.stderr.contains("is older than this chart"), is_older, "{values}");
        }
    }
}
