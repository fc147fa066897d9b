//! One sidecar stands in for several containers, whose folders, variables and users may differ.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::assert_has;

/// `more` gives the fields of the containers `a` and `b`, which both run `script` as a probe.
fn two(script: &str, more: impl Fn(&str) -> Value) -> String {
    let container = |name| {
        let mut container = more(name);
        container["name"] = json!(name);
        container["livenessProbe"] =
            json!({"exec": {"command": ["sh", "-c", script.replace("NAME", name)]}});
        container
    };
    let volumes = ["a", "b"].map(|name| json!({"name": name, "emptyDir": {}}));
    let spec = json!({"containers": [container("a"), container("b")], "volumes": volumes});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    format!("{pod}\n")
}

#[track_caller]
fn assert_left(input: &str, because: &str) {
    let ran = verb(&["inject", "--adopt", "--probes=all"], input);
    assert_eq!(objects(&ran.stdout), objects(input), "{}", ran.stderr);
    assert_has(&ran.stderr, because);
}

#[track_caller]
fn assert_adopted(input: &str) {
    let ran = verb(&["inject", "--adopt", "--probes=all"], input);
    assert!(ran.stdout.contains("/livez/a") && ran.stdout.contains("/livez/b"), "{}", ran.stderr);
}

#[test]
fn one_path_cannot_show_two_folders() {
    let mounting = |key: &str, folder: &str| {
        two("test -f /run/up", |name| {
            let mount =
                json!({"name": "a", "mountPath": "/run", key: folder.replace("NAME", name)});
            let env = json!([{"name": "ROLE", "value": name}]);
            json!({"volumeMounts": [mount], "env": env, "securityContext": {"runAsUser": 1}})
        })
    };
    assert_adopted(&mounting("subPath", "both"));
    for (key, folder) in [("subPath", "NAME"), ("subPathExpr", "NAME"), ("subPathExpr", "$(ROLE)")]
    {
        assert_left(&mounting(key, folder), "another volume or subPath");
    }
    let nested = two("test -f /run/b/up", |name| {
        let mount = json!({"name": name, "mountPath": if name == "a" { "/run" } else { "/run/b" }});
        json!({"volumeMounts": [mount], "securityContext": {"runAsUser": 1}})
    });
    assert_left(&nested, "another volume or subPath");
}

#[test]
fn one_variable_cannot_have_two_values() {
    let secret = |name| {
        format!(
            "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{PW: x, a_PW: x, b_PW: x}}\n"
        )
    };
    let taking = |variable: &str, from: &str| {
        let pod = two(
            &format!("curl -f -u u:${variable} localhost:80/NAME"),
            |name| json!({"envFrom": [{"secretRef": {"name": from.replace("NAME", name)}}]}),
        );
        pod + &secret("a") + &secret("b")
    };
    assert_adopted(&taking("PW", "a"));
    assert_left(&taking("PW", "NAME"), "${PW} differs");
    assert_adopted(&taking("NAME_PW", "NAME"));
}

#[test]
fn the_sidecar_cannot_be_two_users() {
    let running = |script, users: [u64; 2]| {
        two(script, |name| {
            json!({
                "volumeMounts": [{"name": name, "mountPath": format!("/{name}")}],
                "securityContext": {"runAsUser": users[usize::from(name == "b")]},
            })
        })
    };
    let reads = r#"[ "$(cat /NAME/private/state)" = up ]"#;
    assert_adopted(&running(reads, [1, 1]));
    assert_left(&running("test -f /NAME/up", [1, 2]), "may not have access to");
    assert_left(&running(reads, [1, 2]), "may not have access to");
    let config = verb(&["adopt"], &running(reads, [1, 1])).stdout;
    assert_has(&inject(&running(reads, [1, 2]), &config, &[]).stderr, "run as different users");
    let sockets = "checks: {a: {redis: {socket: /a/s}, container: a}, b: {redis: {socket: /b/s}, container: b}}";
    assert_refused(&running(reads, [1, 2]), sockets, &[], "give them one runAsUser");

    let one_private =
        "checks: {a: {file: /a/up, container: a}, b: {file: /b/own/up, container: b}}";
    let pod = only(&inject(&running(reads, [1, 2]), one_private, &[]).stdout, "Pod");
    assert_eq!(pod["spec"]["initContainers"][0]["securityContext"]["runAsUser"], 2);
}

#[test]
fn a_quoted_port_is_one_of_the_apps() {
    let input = edit(APP, "containerPort: 8080", "containerPort: '8080'");
    assert_eq!(facts(&inject(&input, READY_ONLY, &[]).stdout)["appPorts"], json!([8080]));
}

#[test]
fn a_pod_may_have_250_containers() {
    let more = |count| (0..count).map(|n| format!("      - {{name: c{n}}}\n")).collect::<String>();
    let wired = try_inject(APP.to_owned() + &more(249), READY_ONLY, &[]);
    assert_lints_clean(&wired.stdout);

    let too_many = APP.to_owned() + &more(250);
    let why = "has 251 containers, and probeshim handles at most 250";
    assert_refused(&too_many, READY_ONLY, &[], why);
    for (verb, code) in [("adopt", 2), ("lint", 1)] {
        let ran =
            crate::support::finish(crate::support::probeshim().arg(verb), too_many.as_bytes());
        assert_eq!(ran.code, code, "{verb}");
        assert_has(&ran.output(), why);
    }
}
