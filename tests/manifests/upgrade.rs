//! Manifests that 0.1 wired, as it wrote them, and the values of its chart.

use serde_json::{Value, json};

use crate::charts::{copy_of, render_chart};
use crate::common::*;
use crate::support::{
    assert_has, assert_lacks, finish, in_project, output_of, probeshim, project_file,
};

pub const WIRED_BY_0_1: &str = include_str!("fixtures/inject-0.1/wired.yaml");

struct Case {
    original: &'static str,
    wired: &'static str,
    /// The runs of `inject` that made it, in the fixtures' folder.
    runs: [&'static str; 3],
}

const CASES: [Case; 2] = [
    Case {
        original: include_str!("fixtures/inject-0.1/original.yaml"),
        wired: WIRED_BY_0_1,
        runs: [
            "-c web.yaml --workload web --container app --balancer aws-nlb",
            "-c db.yaml --workload db --env SHARD=a --listen 9000 --admin 9001",
            "--recipe flink --workload report",
        ],
    },
    Case {
        original: include_str!("fixtures/inject-0.1/fronted.yaml"),
        wired: include_str!("fixtures/inject-0.1/fronted-wired.yaml"),
        runs: [
            "--recipe spring-boot --workload api --balancer gke --balancer gke-gateway --balancer aws-alb --balancer azure-agic",
            "-c edge.yaml --workload edge --balancer azure-lb",
            "-c load.yaml --workload load",
        ],
    },
];

#[test]
fn they_are_restored_whole() {
    for Case { original, wired, .. } in CASES {
        let restored = verb(&["uninject"], wired);
        assert_eq!(without_balancers(&restored.stdout), without_balancers(original));
        assert_lacks(&restored.stdout, "18503");
        let alone = json!({"kind": "List", "apiVersion": "v1", "items": without_balancers(wired)});
        assert_has(&verb(&["uninject"], &alone.to_string()).stderr, "if a balancer checks the");
    }
}

#[test]
fn a_new_image_mends_what_lint_finds_in_them() {
    for Case { original, wired, .. } in CASES {
        let before = lint(wired);
        assert_eq!(before.code, 1, "{}", before.output());
        assert_has(&before.stdout, "3 workloads with the sidecar");
        // The sidecar of today still starts with their arguments and configs.
        assert_lacks(&before.stdout, "so the sidecar cannot start");

        let rewired = verb(&["inject", "--image", "new:2"], wired).stdout;
        // Only `--balancer` changes a balancer's check.
        verb(&["lint", "--ignore", "balancer-timing"], &rewired);
        assert_lacks(&rewired, "ConfigMap");
        assert_lacks(&rewired, "probeshim:0.1.0");
        let restored = verb(&["uninject"], &rewired).stdout;
        assert_eq!(without_balancers(&restored), without_balancers(original));
    }
}

#[test]
fn a_new_image_keeps_their_exemptions_from_a_mesh() {
    let rewired = verb(&["inject", "--image", "new:2"], WIRED_BY_0_1).stdout;
    let annotations =
        only(&rewired, "Deployment")["spec"]["template"]["metadata"]["annotations"].take();
    assert_eq!(annotations["traffic.sidecar.istio.io/excludeInboundPorts"], json!("9090,18503"));
}

#[test]
fn their_commands_rewire_them_as_a_first_run_would() {
    for Case { original, wired, runs } in CASES {
        let [rewired, fresh] = [wired, original].map(|input| {
            let output = runs.iter().fold(input.to_owned(), |input, run| {
                let mut command = probeshim();
                command.current_dir(in_project("tests/manifests/fixtures/inject-0.1"));
                output_of(command.args(["inject", "--image", "new:2"]).args(run.split(' ')), &input)
            });
            assert_lints_clean(&output);
            let mut all = sorted(&output);
            // These differ: 0.1 noted a container that was not named, and its exemptions stay.
            for object in &mut all {
                // Nor did it note which traffic policy a Service had.
                if object["spec"]["externalTrafficPolicy"] == "Local" {
                    object["metadata"].as_object_mut().unwrap().remove("annotations");
                }
                for template in ["/spec/template", "/spec/jobTemplate/spec/template"] {
                    let annotations = format!("{template}/metadata/annotations");
                    object.pointer_mut(&annotations).map(Value::take);
                }
            }
            all
        });
        assert_eq!(rewired.len(), fresh.len());
        rewired.iter().zip(&fresh).for_each(|(rewired, fresh)| assert_eq!(rewired, fresh));
    }
}

#[test]
#[ignore = "needs helm"]
fn every_chart_value_of_0_1_still_counts() {
    const CHART: &str = "tests/manifests/fixtures/chart-0.1";
    let chart = copy_of(CHART);
    let values = objects(&project_file(format!("{CHART}/every-value.yaml"))).remove(0);
    let given = &values["probeshim"];
    for balancer in BALANCERS {
        let out =
            render_chart(&chart, &values, &["--set", &format!("probeshim.balancer={balancer}")]);
        assert_has(&lint(&out).stdout, "no mistakes: 2 workloads");
        let (sidecar, app) = (sidecar(&out), app(&out));
        assert_eq!(sidecar["image"], "example.test/shim:7");
        assert_eq!(sidecar["imagePullPolicy"], "Always");
        assert_eq!(sidecar["securityContext"]["runAsUser"], 1001);
        assert_eq!(
            (&sidecar["resources"], &sidecar["envFrom"]),
            (&given["resources"], &given["envFrom"])
        );
        assert!(sidecar["env"].as_array().unwrap().contains(&given["env"][0]));
        assert_has(&sidecar["volumeMounts"].to_string(), "/data");
        assert_eq!(pod(&out)["terminationGracePeriodSeconds"], 45 + 200);
        for probe in ["readinessProbe", "livenessProbe", "startupProbe"] {
            for key in ["periodSeconds", "failureThreshold"] {
                assert_eq!(app[probe][key], given[probe][key], "{probe}");
            }
        }
        assert_eq!(only(&out, "ClusterRole")["rules"], given["rbac"]["clusterRules"]);
        assert!(
            only(&out, "Role")["rules"].as_array().unwrap().contains(&given["rbac"]["rules"][0])
        );
        assert_eq!(only(&out, "RoleBinding")["subjects"][0]["name"], "shop");
        assert_eq!(only(&out, "PodMonitor")["spec"]["podMetricsEndpoints"][0]["interval"], "7s");
        for kind in ["PodMonitor", "PrometheusRule", "ConfigMap"] {
            let metadata = only(&out, kind)["metadata"].take();
            assert_eq!(metadata["labels"]["a"], "b", "{kind}");
            assert_has(&metadata["name"].to_string(), "web-own");
        }
        assert_eq!(only(&out, "Ingress")["metadata"]["annotations"]["own"], "kept");
    }
}

#[test]
fn a_config_map_that_is_not_in_the_input_is_asked_for() {
    let alone = only(WIRED_BY_0_1, "StatefulSet").to_string();
    let ran = finish(probeshim().args(["inject", "--image", "new:2"]), alone.as_bytes());
    assert_eq!((ran.code, &*ran.stdout), (2, ""));
    assert_has(&ran.stderr, "its config is in the ConfigMap db-probeshim-");
}
