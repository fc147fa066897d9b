//! Pods that 0.1 and 0.2 wired, with only their image changed. Each test starts today's sidecar
//! with the pod's old arguments, variables and config, and then acts as the kubelet.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::common::objects;
use crate::support::{App, Folder, Shim, eventually, finish, probeshim, project_file};

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> Vec<&str> {
    list(value).iter().map(|word| word.as_str().unwrap()).collect()
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    list(&pod["initContainers"]).iter().chain(list(&pod["containers"]))
}

/// Returns the pod's config. 0.2 put it in a variable, and 0.1 in a ConfigMap.
fn config_of(pod: &Value, sidecar: &Value, objects: &[Value]) -> String {
    let variable = list(&sidecar["env"]).iter().find(|it| it["name"] == "PROBESHIM_CONFIG_TEXT");
    if let Some(variable) = variable {
        // The kubelet reads `$$` as `$`.
        return variable["value"].as_str().unwrap().replace("$$", "$");
    }
    let volume = list(&pod["volumes"]).iter().find(|it| it["name"] == "probeshim-config").unwrap();
    let name = &volume["configMap"]["name"];
    let config_map = objects.iter().find(|it| it["metadata"]["name"] == *name).unwrap();
    config_map["data"]["probeshim.yaml"].as_str().unwrap().to_owned()
}

/// Points the config's HTTP checks at the test's app, since their ports may be in use here.
fn calling(app: &App, config: &str) -> String {
    let mut config = objects(config).remove(0);
    for check in config["checks"].as_object_mut().unwrap().values_mut() {
        if check["http"].is_object() {
            check["http"]["url"] = app.url().into();
        } else if check["http"].is_string() || check["recipe"].is_string() {
            check["http"] = app.url().into();
        }
    }
    config.to_string()
}

/// Starts the sidecar as its container would, but on free ports and with a scratch folder.
fn start(sidecar: &Value, config: &str, folder: &Folder) -> Shim {
    let mut command = probeshim();
    for arg in words(&sidecar["args"]) {
        if arg.starts_with("--copy-to=") {
            command.args(["--copy-to", &folder.path("probeshim")]);
        } else if !arg.starts_with("--listen=") {
            command.arg(arg);
        }
    }
    command.args(["--listen", "127.0.0.1:0", "--admin", "0"]);
    command.env_remove("KUBERNETES_SERVICE_HOST");
    let mut has_config = false;
    for variable in list(&sidecar["env"]) {
        let name = variable["name"].as_str().unwrap();
        if name == "PROBESHIM_CONFIG_TEXT" {
            command.env(name, config);
            has_config = true;
        } else {
            command.env(name, variable["value"].as_str().unwrap_or("from-the-kubelet"));
        }
    }
    if !has_config {
        command.env("PROBESHIM_CONFIG", folder.write("probeshim.yaml", config));
    }
    Shim::spawn(command, tempfile::tempdir().unwrap())
}

/// Every probe that calls the sidecar must get a verdict, and none may restart a container.
fn assert_probes_are_answered(pod: &Value, port: &Value, shim: &Shim) {
    for container in containers(pod) {
        for probe in ["readinessProbe", "livenessProbe", "startupProbe"] {
            let call = &container[probe]["httpGet"];
            if call["port"] == *port {
                let status = shim.probe(call["path"].as_str().unwrap());
                // Some checks read a file or the Kubernetes API, which this test does not supply.
                let may_fail = probe != "livenessProbe";
                assert!(status == 200 || (status == 503 && may_fail), "{call}: {status}");
            }
        }
    }
}

/// The copy of the binary that an app's own hook runs must accept the hook's old flags.
fn assert_hook_flags_are_accepted(pod: &Value, folder: &Folder) {
    for container in list(&pod["containers"]) {
        let hook = words(&container["lifecycle"]["preStop"]["exec"]["command"]);
        if let ["/probeshim-hook/probeshim", args @ ..] = &hook[..] {
            let flags = args.iter().take_while(|arg| **arg != "--");
            let ran = finish(Command::new(folder.path("probeshim")).args(flags).arg("--help"), b"");
            assert_eq!(ran.code, 0, "{hook:?}: {}", ran.stderr);
        }
    }
}

fn assert_hook_starts_the_drain(sidecar: &Value, shim: &Shim) {
    let hook = words(&sidecar["lifecycle"]["preStop"]["exec"]["command"]);
    // A Job's sidecar has no hook.
    let [_program, args @ ..] = &hook[..] else { return };
    let mut command = probeshim();
    command.args(args).env("PROBESHIM_ADMIN", shim.admin.to_string());
    let mut hook = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the hook starts the drain", || shim.status()["drain"]["draining"] == true);
    hook.kill().unwrap();
    hook.wait().unwrap();
}

fn assert_each_pod_runs(fixture: &str, expected_pods: usize) {
    let objects = objects(&project_file(format!("tests/manifests/fixtures/{fixture}")));
    let pointers = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
    let pods =
        objects.iter().filter_map(|object| pointers.iter().find_map(|it| object.pointer(it)));
    let pods: Vec<_> = pods.collect();
    assert_eq!(pods.len(), expected_pods);
    let app = App::saying(r#"{"state": "RUNNING", "status": "UP"}"#);
    for pod in pods {
        let sidecar = containers(pod).find(|container| container["name"] == "probeshim").unwrap();
        let folder = Folder::new();
        let shim = start(sidecar, &calling(&app, &config_of(pod, sidecar, &objects)), &folder);
        assert_probes_are_answered(pod, &sidecar["ports"][0]["containerPort"], &shim);
        assert_hook_flags_are_accepted(pod, &folder);
        assert_hook_starts_the_drain(sidecar, &shim);
    }
}

#[test]
fn pods_that_0_1_wired_run() {
    assert_each_pod_runs("inject-0.1/wired.yaml", 3);
    assert_each_pod_runs("inject-0.1/fronted-wired.yaml", 3);
}

#[test]
fn pods_that_0_2_wired_run() {
    assert_each_pod_runs("inject-0.2/wired.yaml", 5);
    assert_each_pod_runs("chart-0.2/rendered.yaml", 1);
}
