//! Each check gets the values of its own container, whatever names the containers share.

use std::collections::BTreeMap;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::common::*;

/// The names that the random containers choose from.
const NAMES: [&str; 5] = ["A", "B", "PORT", "HOSTNAME", "URL"];

/// The keys of the Secrets `s0` and `s1`.
fn keys_of(secret: &str) -> [&'static str; 3] {
    if secret == "s0" { ["A", "B", "PORT"] } else { ["A", "B", "URL"] }
}

/// A container's environment, as the kubelet makes it. A Secret's value is its name and the key.
fn environment(container: &Value) -> BTreeMap<String, String> {
    let list = |key: &str| container[key].as_array().cloned().unwrap_or_default();
    let mut values = BTreeMap::new();
    for source in list("envFrom") {
        let secret = source["secretRef"]["name"].as_str().unwrap();
        for key in keys_of(secret) {
            let name = format!("{}{key}", source["prefix"].as_str().unwrap_or_default());
            values.insert(name, format!("{secret}.{key}"));
        }
    }
    let reference = Regex::new(r"\$\$|\$\(([^)]*)\)").unwrap();
    for variable in list("env") {
        let text = variable["value"].as_str().unwrap_or_default();
        let expanded = reference.replace_all(text, |found: &Captures| match found.get(1) {
            Some(name) => values.get(name.as_str()).cloned().unwrap_or(found[0].into()),
            None => "$".into(),
        });
        values.insert(variable["name"].as_str().unwrap().into(), expanded.into_owned());
    }
    values
}

fn manifests(containers: &[Value], shows_secrets: bool) -> String {
    let spec = json!({"template": {"spec": {"containers": containers}}});
    let metadata = json!({"name": "web"});
    let workload =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec});
    let mut text = format!("{workload}\n");
    for name in ["s0", "s1"].into_iter().filter(|_| shows_secrets) {
        let data: BTreeMap<_, _> = keys_of(name).into_iter().map(|key| (key, "")).collect();
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
        text += &format!("---\n{secret}\n");
    }
    text
}

/// A config in which the checks of the containers `a` and `b` each use one variable.
fn config_using([a, b]: [&str; 2]) -> String {
    let check = |container, name| json!({"http": format!("http://localhost:1/${{{name}}}"), "container": container});
    json!({"checks": {"a": check("a", a), "b": check("b", b)}}).to_string()
}

#[track_caller]
fn assert_own_values(containers: &[Value; 2], used: [&str; 2], shows_secrets: bool) {
    let input = manifests(containers, shows_secrets);
    let wired = try_inject(&input, &config_using(used), &[]);
    assert_eq!(wired.code, 0, "{input}{}", wired.stderr);
    let sidecar = sidecar(&wired.stdout);
    let in_sidecar = environment(&sidecar);
    for (container, name) in containers.iter().zip(used) {
        assert_eq!(
            in_sidecar[name],
            environment(container)[name],
            "{name} of {input}\nin {sidecar}"
        );
    }
}

#[test]
fn a_port_that_one_container_only_refers_to_does_not_replace_the_others() {
    let url = json!({"name": "URL", "value": "x:$(PORT)/"});
    let containers = [
        json!({"name": "a", "env": [{"name": "PORT", "value": "8080"}]}),
        json!({"name": "b", "env": [{"name": "PORT", "value": "9090"}, url]}),
    ];
    assert_own_values(&containers, ["PORT", "URL"], true);
    let wired = inject(&manifests(&containers, false), &config_using(["PORT", "URL"]), &[]).stdout;
    let copies = json!([
        {"name": "PORT", "value": "8080"},
        {"name": "PROBESHIM_FROM_b_PORT", "value": "9090"},
        {"name": "URL", "value": "x:$(PROBESHIM_FROM_b_PORT)/"},
    ]);
    assert_eq!(copied_variables(&wired), copies);
}

#[test]
fn secrets_that_are_not_in_the_input_do_not_override_each_other() {
    let containers = [("a", "s0"), ("b", "s1")]
        .map(|(name, secret)| json!({"name": name, "envFrom": [{"secretRef": {"name": secret}}]}));
    assert_own_values(&containers, ["A", "B"], false);
}

#[test]
fn random_containers_keep_their_own_values() {
    let mut random = fastrand::Rng::with_seed(22);
    let mut compared = 0;
    for _ in 0..250 {
        let containers = ["a", "b"].map(|name| {
            let env: Vec<_> = (0..random.usize(..5))
                .map(|index| {
                    let [own, first, second] = [(); 3].map(|()| random.choice(NAMES).unwrap());
                    let escape = if random.u8(..4) == 0 { "$" } else { "" };
                    json!({"name": own, "value": format!("{name}{index}-$({first})-{escape}$({second})")})
                })
                .collect();
            let secrets = random.choice([&[][..], &["s0"], &["s1"], &["s1", "s0"]]).unwrap();
            let sources: Vec<_> = secrets.iter().map(|it| json!({"secretRef": {"name": it}})).collect();
            json!({"name": name, "env": env, "envFrom": sources})
        });
        let used = containers.each_ref().map(|container| {
            let mut defined = environment(container);
            defined.remove("HOSTNAME");
            random.choice(defined.into_keys())
        });
        if let [Some(a), Some(b)] = &used
            && a != b
        {
            assert_own_values(&containers, [a, b], true);
            compared += 1;
        }
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn a_long_chain_of_references_is_copied_whole() {
    let chain: Vec<_> = (1..=20_000)
        .map(|index| json!({"name": format!("V{index}"), "value": format!("$(V{})", index - 1)}))
        .collect();
    let containers = ["a", "b"].map(|name| json!({"name": name, "env": chain}));
    let ran = try_inject(manifests(&containers, false), &config_using(["V20000"; 2]), &[]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert_eq!(copied_variables(&ran.stdout), json!(chain));
}

#[test]
fn a_sub_path_cannot_take_another_containers_value() {
    let containers = ["a", "b"].map(|name| {
        let mount =
            json!({"name": "run", "mountPath": format!("/{name}"), "subPathExpr": "$(ROLE)"});
        json!({"name": name, "env": [{"name": "ROLE", "value": name}], "volumeMounts": [mount]})
    });
    let config = "checks: {a: {file: /a/up, container: a}, b: {file: /b/up, container: b}}";
    assert_refused(&manifests(&containers, false), config, &[], "${ROLE} differs");
}
