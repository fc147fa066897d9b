//! `inject` beside the programs that it is used with. None of these needs a cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::*;
use crate::streams::SPELLINGS;
use crate::support::{finish, in_project, output_of, probeshim, project_file};

/// The objects as kubectl would send them.
fn as_kubectl_reads(manifests: &str) -> Vec<Value> {
    let json = output_of(
        Command::new("kubectl").args(["label", "--local", "-f", "-", "read=yes", "-o", "json"]),
        manifests,
    );
    serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs kubectl"]
fn no_value_changes_its_meaning_to_kubectl() {
    for input in [SPELLINGS.to_owned(), SPELLINGS.replace('\n', "\r\n")] {
        let (before, after) =
            (as_kubectl_reads(&input), as_kubectl_reads(&inject(&input, JIRA, &[]).stdout));
        for (key, value) in before[0]["spellings"].as_object().unwrap() {
            assert_eq!(&after[0]["spellings"][key], value, "{key}");
        }
    }
    let json: String = objects(APP).iter().map(Value::to_string).collect();
    let ends = format!("---\n--- # empty\n{}...\n", APP.replace("---\n", "...\n---\n"));
    let specs = |input: &str| -> Vec<_> {
        as_kubectl_reads(&inject(input, JIRA, &[]).stdout)
            .iter()
            .map(|object| object["spec"].clone())
            .collect()
    };
    assert_eq!([specs(&json), specs(&ends)], [specs(APP), specs(APP)]);
}

#[test]
#[ignore = "needs GKE_CRDS, helm, and python3 with jsonschema and PyYAML"]
fn gke_objects_fit_their_schemas() {
    let folder = std::env::var("GKE_CRDS").expect("GKE_CRDS names the folder with the schemas");
    let validate = |object: &Value| {
        let mut python = Command::new("python3");
        finish(
            python.arg(in_project("tests/manifests/gke_schema.py")).arg(&folder),
            object.to_string().as_bytes(),
        )
    };
    for (balancer, kind, check) in
        [("gke", "BackendConfig", "healthCheck"), ("gke-gateway", "HealthCheckPolicy", "default")]
    {
        let chart = crate::charts::render(&json!({"probeshim": {"balancer": balancer}}));
        for manifests in [inject(APP, JIRA, &["--balancer", balancer]).stdout, chart] {
            let mut object = only(&manifests, kind);
            let ran = validate(&object);
            assert_eq!(ran.code, 0, "{}", ran.stderr);
            object["spec"][check]["timeout"] = 1.into();
            assert!(validate(&object).stderr.contains("'timeout' was unexpected"));
        }
    }
}

/// Writes the block of docs/wiring.md that starts with a comment with this file's name.
fn write_documented(folder: &Path, name: &str) {
    let docs = project_file("docs/wiring.md");
    let blocks =
        docs.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
    let block = blocks
        .into_iter()
        .find(|block| block.lines().take(2).any(|line| line == format!("# {name}")))
        .unwrap();
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, block).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Runs in `folder`, with the binary under test on its PATH.
fn tool(program: &str, folder: &Path) -> Command {
    let binary = Path::new(probeshim().get_program()).parent().unwrap().to_owned();
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .env("HELM_DATA_HOME", folder.join("helm"))
        .env_remove("HELM_PLUGINS");
    command.env("PATH", format!("{}:{}", binary.display(), std::env::var("PATH").unwrap()));
    command
}

#[test]
#[ignore = "needs helm 4"]
fn the_documented_post_renderer_works() {
    let folder = tempfile::tempdir().unwrap();
    let helm = |line: &str| output_of(tool("helm", folder.path()).args(line.split(' ')), "");
    write_documented(folder.path(), "probeshim-plugin/plugin.yaml");
    helm("plugin install ./probeshim-plugin");
    helm("create shop");
    let out = helm(
        "template shop ./shop --post-renderer probeshim --post-renderer-args=--recipe=jira --post-renderer-args=--balancer=gke",
    );
    assert_lints_clean(&out);
    assert!(variable(&out, "PROBESHIM_CONFIG_TEXT").as_str().unwrap().contains("jira"));
    assert_eq!(only(&out, "BackendConfig")["spec"]["healthCheck"]["port"], 18503);
}

#[test]
#[ignore = "needs kubectl"]
fn the_documented_kustomize_transformer_works() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["kustomization.yaml", "plugins/probeshim/v1/inject/Inject"] {
        write_documented(folder.path(), name);
    }
    fs::write(folder.path().join("app.yaml"), APP).unwrap();
    fs::write(folder.path().join("probeshim.yaml"), JIRA).unwrap();
    let mut kubectl = tool("kubectl", folder.path());
    kubectl.env("KUSTOMIZE_PLUGIN_HOME", folder.path().join("plugins"));
    let out = output_of(kubectl.args(["kustomize", "--enable-alpha-plugins", "."]), "");
    assert_lints_clean(&out);
    assert_eq!(variable(&out, "PROBESHIM_CONFIG_TEXT"), JIRA);
}

#[test]
#[ignore = "needs kubectl"]
fn a_patch_gives_what_inject_does() {
    let hooked =
        with_container(&behind("gke"), "lifecycle: {preStop: {exec: {command: [stop, 'on']}}}");
    let with_rights = "events: true\nchecks: {a: {kubernetes: '/api/v1/nodes/${NODE_NAME}'}}";
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    fs::create_dir(folder.path().join("wiring")).unwrap();
    write("kustomization.yaml", "resources: [app.yaml]\ncomponents: [wiring]\n");
    write("config.yaml", with_rights);
    let config = folder.path().join("config.yaml");
    for (input, args) in [
        (APP, &["--recipe", "confluence"][..]),
        (&hooked, &["-c", config.to_str().unwrap(), "--balancer", "gke"]),
        (crate::upgrade::WIRED_BY_0_1, &["--image", "new:2"]),
    ] {
        let args = [&["inject"], args].concat();
        write("app.yaml", input);
        write(
            "wiring/kustomization.yaml",
            &verb(&[&args[..], &["--output", "patch"]].concat(), input).stdout,
        );
        let built = output_of(Command::new("kubectl").arg("kustomize").arg(folder.path()), "");
        let [patched, injected] = [built, verb(&args, input).stdout].map(|text| {
            let mut all = as_kubectl_reads(&text);
            all.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]["name"]));
            all
        });
        assert_eq!(patched, injected);
    }
}
