//! The settings that the chart writes: how they are checked, and that the plugin reads them alike.

use std::process::Command;

use probeshim_cluster::settings::Settings;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{CONFIG, Injector, assert_has, creating, pod};

fn file(settings: &Value) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, settings.to_string()).unwrap();
    file
}

#[test]
fn a_check_names_the_setting_that_is_wrong() {
    let failing = "checks: {a: {http: 'http://localhost/', tests: [{status: 500, ready: true}]}}";
    let rule = |config: &str| json!({"name": "ours", "config": config});
    for (key, value, why) in [
        ("rules", json!([rule(CONFIG), {"name": "other", "probes": "all"}]), None),
        ("config", json!("events: true"), None),
        ("rules", json!([rule("cheks: {}")]), Some("the rule ours:1: cheks")),
        ("rules", json!([rule(failing)]), Some("tests")),
        ("rules", json!([rule(CONFIG), rule(CONFIG)]), Some("two rules are called ours")),
        ("config", json!("evnts: true"), Some("defaults.config:1: evnts")),
        ("config", json!(CONFIG), Some("only settings")),
        ("probes", json!("most"), Some("most")),
        ("resources", json!("limits.memory=64m"), Some("under a megabyte")),
        ("image", json!(""), Some("expected an image")),
    ] {
        let mut settings = json!({"image": "shim:1"});
        settings[key] = value;
        let file = file(&settings);
        let mut check = Command::new(env!("CARGO_BIN_EXE_probeshim-injector"));
        let ran = check.args(["--check", "--settings"]).arg(file.path()).output().unwrap();
        assert_eq!(ran.status.code(), Some(if why.is_some() { 2 } else { 0 }), "{ran:?}");
        assert_has(String::from_utf8_lossy(&ran.stderr), why.unwrap_or_default());
    }
}

#[test]
fn the_settings_on_the_webhook_predict_what_the_injector_does() {
    let json = json!({
        "image": "shim:1",
        "logFormat": "json",
        "imagePullSecrets": ["registry"],
        "config": "drain: {timeout: 70s}",
        "rules": [{"name": "first", "probes": "none"}, {"name": "second", "config": CONFIG}],
    });
    let file = file(&json);
    let injector = Injector::start_with(&["--settings", file.path().to_str().unwrap()]);
    let before = pod(Value::Null);
    let (_, after) = injector.review("/mutate/second", &creating(&before));
    assert_eq!(after["spec"]["imagePullSecrets"], json!([{"name": "registry"}]));
    let variables = after["spec"]["initContainers"][1]["env"].as_array().unwrap();
    assert!(variables.contains(&json!({"name": "PROBESHIM_LOG_FORMAT", "value": "json"})));
    let annotations = &after["metadata"]["annotations"];
    assert_eq!(annotations["probeshim/config-from"], "rule second + chart");

    let webhook =
        json!({"metadata": {"annotations": {"injector.probeshim/settings": json.to_string()}}});
    let mut settings = Settings::of_webhook(&webhook).unwrap();
    assert_eq!(settings.plan(&before, &[], Some("second")).unwrap().wired["spec"], after["spec"]);
    assert_eq!(
        annotations["probeshim/digest"],
        settings.digest(&after, &[], Some("second")).unwrap()
    );
    settings.image = "shim:2".into();
    assert_ne!(
        annotations["probeshim/digest"],
        settings.digest(&after, &[], Some("second")).unwrap()
    );
}
