//! Settings from a pod, a rule, a Namespace and the injector's chart, and which of them wins.

use probeshim::api::wiring::{Fleet, Options, PodPlan, Probes, Rule, digest_of_settings, plan_pod};
use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks, finish, probeshim};

/// All that a pod's settings come from.
struct Layers {
    pod: Value,
    namespace: Value,
    fleet: Fleet,
    chart: Options,
}

impl Layers {
    /// Takes the annotations of the pod and of its Namespace.
    fn new(own: Value, shared: Value) -> Self {
        let probe = json!({"httpGet": {"path": "/status", "port": 8080}});
        let command = json!({"exec": {"command": ["curl", "-f", "http://localhost:8080/alive"]}});
        let app = json!({"name": "app", "ports": [{"containerPort": 8080}], "readinessProbe": probe, "livenessProbe": command});
        Self {
            pod: json!({"metadata": {"annotations": own}, "spec": {"containers": [app]}}),
            namespace: json!({"kind": "Namespace", "metadata": {"name": "shop", "annotations": shared}}),
            fleet: Fleet::default(),
            chart: Options { image: Some("chart:1".into()), ..Options::default() },
        }
    }

    fn with_rule(mut self, config: Option<&str>, probes: Option<Probes>) -> Self {
        self.fleet.rule =
            Some(Rule { name: "ours".into(), config: config.map(Into::into), probes });
        self
    }

    fn with_defaults(mut self, config: Option<&str>, probes: Option<Probes>) -> Self {
        self.fleet.config = config.map(Into::into);
        self.fleet.probes = probes;
        self
    }

    fn try_plan(&self) -> Result<PodPlan, String> {
        let surroundings = [self.namespace.clone()];
        let plan = plan_pod(&self.pod, &surroundings, Some(&self.fleet), &self.chart);
        let plan = plan.map_err(|refusal| refusal.to_string())?;
        let later = digest_of_settings(&plan.wired, &surroundings, &self.fleet, &self.chart);
        assert_eq!(later.unwrap(), plan.digest, "a pod is stale as soon as it is wired");
        Ok(plan)
    }

    fn plan(&self) -> PodPlan {
        self.try_plan().unwrap()
    }
}

fn sidecar_of(plan: &PodPlan) -> &Value {
    &plan.wired["spec"]["initContainers"][0]
}

fn config_of(plan: &PodPlan) -> Value {
    let mut variables = sidecar_of(plan)["env"].as_array().unwrap().iter();
    let text = variables.find(|it| it["name"] == "PROBESHIM_CONFIG_TEXT").unwrap();
    serde_yaml::from_str(text["value"].as_str().unwrap()).unwrap()
}

fn moved_probes(plan: &PodPlan) -> Probes {
    let is_moved = |probe| plan.wired["spec"]["containers"][0][probe]["httpGet"]["port"] == 18503;
    match (is_moved("readinessProbe"), is_moved("livenessProbe")) {
        (false, false) => Probes::None,
        (true, false) => Probes::Readiness,
        (true, true) => Probes::All,
        (false, true) => panic!("only liveness moved"),
    }
}

#[test]
fn each_key_of_the_config_comes_from_the_strongest_layer_that_has_it() {
    let own = json!({"probeshim/config": "drain: {delay: 1s}"});
    let shared = json!({"probeshim/config": "drain: {delay: 3s, timeout: 30s}\nlisten: 19003"});
    let chart = "drain: {delay: 4s, timeout: 40s}\nlisten: 19004\nevents: true";
    let layers = Layers::new(own, shared).with_defaults(Some(chart), None);
    assert_eq!(layers.plan().config_from, "adopted + annotation + namespace + chart");
    let rule = format!("drain: {{delay: 2s, timeout: 20s}}\n{READY_ONLY}");
    let plan = layers.with_rule(Some(&rule), None).plan();
    assert_eq!(plan.config_from, "rule ours + annotation + namespace + chart");
    let expected = json!({
        "drain": {"delay": "1s", "timeout": "20s"},
        "listen": 19003,
        "events": true,
        "checks": {"app": {"http": "http://localhost:8080/"}},
    });
    assert_eq!(config_of(&plan), expected);
    let recipe = Layers::new(json!({"probeshim/recipe": "jira"}), json!({}));
    assert_eq!(recipe.plan().config_from, "recipe jira");
}

#[test]
fn the_probes_of_a_namespace_or_the_chart_never_turn_off_a_users_checks() {
    let (none, readiness, all) = (Some(Probes::None), Some(Probes::Readiness), Some(Probes::All));
    for (config, own, rule, shared, chart, expected) in [
        (None, None, None, None, None, none),
        (None, None, None, None, all, all),
        (None, None, None, readiness, all, readiness),
        (None, None, none, readiness, all, none),
        (None, all, none, readiness, none, all),
        (Some("events: true"), None, None, readiness, None, readiness),
        (Some(RESTARTING), None, None, none, none, all),
        (Some(RESTARTING), None, readiness, none, none, readiness),
    ] {
        let annotations = json!({"probeshim/config": config, "probeshim/probes": own});
        let layers = Layers::new(annotations, json!({"probeshim/probes": shared}));
        let plan = layers.with_rule(None, rule).with_defaults(None, chart).plan();
        assert_eq!(Some(moved_probes(&plan)), expected, "{config:?} {own:?} {rule:?} {shared:?}");
    }
}

#[test]
fn the_image_and_each_resource_come_from_the_strongest_layer() {
    let shared = json!({"probeshim/image": "canary:1", "probeshim/resources": "requests.cpu=30m,limits.memory=40Mi"});
    for (own, image, cpu) in [
        (json!({}), "canary:1", "30m"),
        (
            json!({"probeshim/image": "own:1", "probeshim/resources": "requests.cpu=20m"}),
            "own:1",
            "20m",
        ),
    ] {
        let mut layers = Layers::new(own, shared.clone());
        let chart = "requests.cpu=50m,limits.cpu=1,requests.memory=64Mi";
        layers.chart.resources = chart.parse().ok();
        let plan = layers.plan();
        let resources = &sidecar_of(&plan)["resources"];
        assert_eq!(sidecar_of(&plan)["image"], image);
        assert_eq!(resources["limits"], json!({"cpu": "1", "memory": "40Mi"}));
        // The chart's request for memory is above the namespace's limit, so it gives way.
        assert_eq!(resources["requests"], json!({"cpu": cpu, "memory": "16Mi"}));
        assert_lacks(&plan.warnings.join("\n"), "--image");
    }
    let older = Layers::new(json!({}), json!({"probeshim/image": "probeshim:0.2.0"}));
    assert_has(&older.try_plan().err().unwrap(), "older than this wiring");
}

#[test]
fn a_namespaces_bad_annotation_is_ignored_and_a_pods_is_refused() {
    let sound = Layers::new(json!({}), json!({})).plan();
    for (name, value, why) in [
        ("probeshim/config", "evnts: true", "evnts"),
        ("probeshim/config", "drain: [", "probeshim/config"),
        ("probeshim/probes", "most", "readiness"),
        ("probeshim/image", "a b", "expected an image"),
        ("probeshim/image", "probeshim:", "expected an image"),
        ("probeshim/resources", "cpu=1", "requests or limits"),
    ] {
        let plan = Layers::new(json!({}), json!({name: value})).plan();
        assert_eq!((&plan.wired, &plan.digest), (&sound.wired, &sound.digest));
        assert_has(&plan.warnings[0], why);
        assert_has(&Layers::new(json!({name: value}), json!({})).try_plan().err().unwrap(), why);
    }
    for (name, value, why) in [
        ("probeshim/config", READY_ONLY, "only settings"),
        ("probeshim/recipe", "jira", "only on a pod"),
        ("probeshim/probe", "all", "did you mean probeshim/probes?"),
    ] {
        let plan = Layers::new(json!({}), json!({name: value})).plan();
        assert_eq!(plan.wired, sound.wired);
        assert_has(&plan.warnings[0], why);
    }
}

#[test]
fn a_misspelt_annotation_is_named_whether_or_not_the_pod_is_wired() {
    let mut layers = Layers::new(json!({"probeshim/confg": READY_ONLY}), json!({}));
    assert_has(&layers.plan().warnings[0], "did you mean probeshim/config?");
    layers.pod["spec"]["containers"] = json!([{"name": "app"}]);
    assert_has(&layers.try_plan().err().unwrap(), "did you mean probeshim/config?");
    let unlabelled = json!({"apiVersion": "v1", "kind": "Pod", "metadata": layers.pod["metadata"], "spec": layers.pod["spec"]});
    assert_has(
        &verb(&["inject"], &unlabelled.to_string()).stderr,
        "did you mean probeshim/config?",
    );
}

#[test]
fn the_digest_changes_just_when_the_wiring_would() {
    let variants = [
        json!({}),
        json!({"other.example/note": "a", "probeshim/probes": "none"}),
        json!({"probeshim/probes": "all"}),
        json!({"probeshim/image": "chart:1"}),
        json!({"probeshim/image": "canary:1"}),
        json!({"probeshim/resources": "requests.cpu=20m"}),
        json!({"probeshim/config": "drain: {delay: 9s}"}),
        json!({"probeshim/config": "# The same.\ndrain:\n  delay: 9s"}),
    ];
    let overriding = json!({"probeshim/config": format!("drain: {{delay: 1s}}\n{RESTARTING}"), "probeshim/image": "own:1"});
    for own in [json!({}), overriding] {
        let plans = variants.clone().map(|shared| Layers::new(own.clone(), shared).plan());
        for (one, variant) in plans.iter().zip(&variants) {
            for other in &plans {
                assert_eq!(one.digest == other.digest, one.wired == other.wired, "{own} {variant}");
            }
        }
    }
}

#[test]
fn the_digest_follows_the_mesh_of_the_namespace() {
    let linkerd = ("linkerd.io/inject", "enabled");
    let variants = [
        json!({}),
        json!({"istio-injection": "disabled"}),
        json!({"istio.io/dataplane-mode": "ambient"}),
        json!({"istio-injection": "enabled"}),
        json!({"istio.io/rev": "canary"}),
        json!({linkerd.0: linkerd.1}),
        json!({linkerd.0: linkerd.1, "config.linkerd.io/skip-inbound-ports": "25"}),
    ];
    for own in [json!({}), json!({"sidecar.istio.io/inject": "false"})] {
        let plans = variants.clone().map(|shared| Layers::new(own.clone(), shared).plan());
        for (one, variant) in plans.iter().zip(&variants) {
            for other in &plans {
                assert_eq!(one.digest == other.digest, one.wired == other.wired, "{own} {variant}");
            }
        }
    }
}

#[test]
fn pull_secrets_are_added_once_after_the_pods_own() {
    let mut layers = Layers::new(json!({}), json!({}));
    layers.pod["spec"]["imagePullSecrets"] = json!([{"name": "own"}, {"name": "b"}]);
    layers.fleet.image_pull_secrets = vec!["a".into(), "b".into()];
    let secrets = layers.plan().wired["spec"]["imagePullSecrets"].take();
    assert_eq!(secrets, json!([{"name": "own"}, {"name": "b"}, {"name": "a"}]));
}

#[test]
fn inject_reads_the_same_annotations_and_its_flags_win() {
    let annotated = |image: &str| {
        let annotations = json!({"probeshim/image": image, "probeshim/resources": "requests.cpu=20m,limits.memory=40Mi", "probeshim/confg": ""});
        let mut workload = only(APP, "Deployment");
        workload["spec"]["template"]["metadata"]["annotations"] = annotations;
        workload.to_string()
    };
    let ran = verb(&["inject", "--adopt"], &annotated("own:1"));
    assert_eq!(sidecar(&ran.stdout)["image"], "own:1");
    assert_eq!(sidecar(&ran.stdout)["resources"]["requests"]["cpu"], "20m");
    assert_has(&ran.stderr, "probeshim/confg: unknown annotation; did you mean probeshim/config?");
    assert_eq!(ran.stderr.matches("unknown annotation").count(), 1);
    assert_lacks(&ran.stderr, "no image is published");
    assert_eq!(verb(&["inject"], &ran.stdout).stdout, ran.stdout);

    let flags = ["inject", "--adopt", "--image=flag:1", "--resources=requests.cpu=30m"];
    let ran = verb(&flags, &annotated("own:1"));
    assert_eq!(sidecar(&ran.stdout)["image"], "flag:1");
    assert_eq!(sidecar(&ran.stdout)["resources"]["requests"]["cpu"], "30m");
    assert_eq!(sidecar(&ran.stdout)["resources"]["limits"]["memory"], "40Mi");
    assert_has(&ran.stderr, "--image wins");

    let older = finish(probeshim().args(["inject", "--adopt"]), annotated("a:0.2.0").as_bytes());
    assert_eq!(older.code, 2, "{}", older.stderr);
    assert_has(&older.stderr, "--image");
}
