//! `inject` as a KRM function.

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::APP;
use crate::support::{Ran, assert_has, finish, output_of, probeshim};

const NEEDS_RIGHTS: &str = "events: true\nchecks: {app: {http: 'http://localhost:8080/'}}\n";

fn documents(text: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(text).map(|it| Value::deserialize(it).unwrap()).collect()
}

fn call(spec: Value) -> Ran {
    let mut items = documents(APP);
    for item in &mut items {
        item["metadata"]["annotations"]["internal.config.kubernetes.io/id"] = "7".into();
    }
    let list = json!({
        "apiVersion": "config.kubernetes.io/v1",
        "kind": "ResourceList",
        "items": items,
        "functionConfig": {"apiVersion": "probeshim/v1", "kind": "Inject", "spec": spec},
    });
    finish(probeshim().arg("inject"), serde_yaml::to_string(&list).unwrap().as_bytes())
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"))
}

#[test]
fn a_resource_list_comes_back_as_one_with_the_new_objects_among_its_items() {
    let ran = call(json!({"config": NEEDS_RIGHTS, "image": "shim:2", "workload": ["web"]}));
    let [list] = &documents(&ran.stdout)[..] else { panic!("{}", ran.output()) };
    let items = list["items"].as_array().unwrap();
    assert_eq!(of_kind(items, "Role")["rules"][0]["resources"], json!(["events"]));
    let workload = of_kind(items, "Deployment");
    assert_eq!(workload["metadata"]["annotations"]["internal.config.kubernetes.io/id"], "7");
    assert_eq!(workload["spec"]["template"]["spec"]["initContainers"][0]["image"], "shim:2");
}

#[test]
fn bad_settings_are_refused_by_name() {
    for (spec, why) in [
        (json!({"imgae": "shim:2"}), "imgae is neither"),
        (json!({"output": "patch"}), "output is neither"),
        (json!({"balancer": "moon"}), "moon"),
        (json!({"env": {"A": "b"}}), "env must be a value"),
        (json!({"config": {"checks": {}}}), "config must be text"),
        (json!({"config": NEEDS_RIGHTS, "recipe": "jira"}), "config cannot be given with"),
        (json!({"config": "cheks: {}"}), "cheks"),
    ] {
        let ran = call(spec);
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_has(&ran.stderr, why);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn kustomize_runs_the_function_as_the_docs_give_it() {
    let page = crate::support::project_file("docs/gitops.md");
    let transformer = page.split("# probeshim.yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("app.yaml", APP),
        ("probeshim.yaml", transformer),
        ("kustomization.yaml", "resources: [app.yaml]\ntransformers: [probeshim.yaml]\n"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let binary = std::path::PathBuf::from(probeshim().get_program());
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut build = Command::new("kustomize");
    build.args(["build", "--enable-alpha-plugins", "--enable-exec"]).arg(folder.path());
    let objects = documents(&output_of(build.env("PATH", path), ""));
    let pod = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["initContainers"][0]["name"], "probeshim");
    assert_eq!(of_kind(&objects, "RoleBinding")["subjects"][0]["name"], pod["serviceAccountName"]);
}

#[test]
fn it_takes_probes_and_a_config_with_no_checks_beside_adopt() {
    for (probes, path) in [("none", "/status"), ("readiness", "/readyz")] {
        let ran = call(json!({"adopt": true, "probes": probes, "config": "drain: {timeout: 70s}"}));
        let [list] = &documents(&ran.stdout)[..] else { panic!("{}", ran.output()) };
        let workload = of_kind(list["items"].as_array().unwrap(), "Deployment");
        let pod = &workload["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["readinessProbe"]["httpGet"]["path"], path);
        assert_eq!(pod["terminationGracePeriodSeconds"], 100);
    }
}
