//! A recipe takes its login from the app's container.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{assert_has, assert_lacks};

const FROM_SECRET: &str = "valueFrom: {secretKeyRef: {name: db, key: password}}";

/// `keys` are the container's. `SECRET` in them stands for a reference to one.
fn database(keys: &str) -> String {
    let keys = keys.replace("SECRET", FROM_SECRET);
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: db}}\nspec:
  volumes: [{{name: keys, secret: {{secretName: db}}}}]
  containers:
    - {{name: db, image: db, volumeMounts: [{{name: keys, mountPath: /keys}}], {keys}}}\n"
    )
}

fn wire(check: &str, container: &str) -> String {
    inject(&database(container), &format!("checks: {{db: {{{check}}}}}"), &[]).stdout
}

fn sidecar_of(wired: &str) -> Value {
    only(wired, "Pod")["spec"]["initContainers"][0].take()
}

/// The check as the sidecar gets it, less its recipe.
fn check_in(wired: &str) -> Value {
    let sidecar = sidecar_of(wired);
    let text = sidecar["env"].as_array().unwrap().last().unwrap()["value"].as_str().unwrap();
    let mut config: Value = serde_yaml::from_str(&text.replace("$$", "$")).unwrap();
    config["checks"]["db"].as_object_mut().unwrap().remove("recipe");
    config["checks"]["db"].take()
}

#[test]
fn a_user_gets_the_password_that_belongs_to_it() {
    let login = |user: &str, password: &str| json!({"user": user, "password": password, "optionalLogin": true});
    for (recipe, env, wanted) in [
        (
            "postgres",
            "{name: POSTGRES_PASSWORD, SECRET}",
            login("postgres", "${POSTGRES_PASSWORD}"),
        ),
        (
            "postgres",
            "{name: POSTGRES_USER, value: shop}, {name: POSTGRES_PASSWORD_FILE, value: /keys/a}",
            login("${POSTGRES_USER}", "${file:/keys/a}"),
        ),
        (
            "postgres",
            "{name: POSTGRES_USER, value: shop}, {name: POSTGRES_PASSWORD, SECRET}, {name: POSTGRES_POSTGRES_PASSWORD, SECRET}",
            login("postgres", "${POSTGRES_POSTGRES_PASSWORD}"),
        ),
        (
            "mysql",
            "{name: MYSQL_USER, value: shop}, {name: MYSQL_PASSWORD, SECRET}, {name: MYSQL_ROOT_PASSWORD, SECRET}",
            login("root", "${MYSQL_ROOT_PASSWORD}"),
        ),
        (
            "mysql",
            "{name: MARIADB_ROOT_PASSWORD, value: ''}, {name: MARIADB_USER, value: shop}, {name: MARIADB_PASSWORD, SECRET}",
            login("${MARIADB_USER}", "${MARIADB_PASSWORD}"),
        ),
        ("redis", "{name: REDIS_PASSWORD, SECRET}", json!({"password": "${REDIS_PASSWORD}"})),
    ] {
        let wired = wire(&format!("recipe: {recipe}"), &format!("env: [{env}]"));
        assert_eq!(check_in(&wired), json!({recipe: wanted}), "{env}");
    }
}

#[test]
fn a_login_is_optional_only_where_the_check_can_do_without_it() {
    let env = "env: [{name: MYSQL_ROOT_PASSWORD, SECRET}, {name: POSTGRESQL_PASSWORD, SECRET}]";
    for (check, kind, wanted) in [
        ("recipe: pgbouncer", "postgres", json!(true)),
        ("recipe: galera", "mysql", Value::Null),
        ("recipe: postgres, postgres: {query: select 1}", "postgres", Value::Null),
        ("recipe: mysql, mysql: {optionalLogin: false}", "mysql", json!(false)),
    ] {
        let source = check_in(&wire(check, env))[kind].take();
        assert!(source["password"].is_string(), "{check}");
        assert_eq!(source["optionalLogin"], wanted, "{check}");
    }
}

#[test]
fn the_sidecar_gets_the_variable_or_the_file_and_its_config_no_value() {
    let env = "env: [{name: POSTGRES_USER, value: shopkeeper}, {name: POSTGRES_PASSWORD_FILE, value: /keys/a}]";
    let wired = wire("recipe: postgres", env);
    let sidecar = sidecar_of(&wired);
    assert_eq!(sidecar["env"][0], json!({"name": "POSTGRES_USER", "value": "shopkeeper"}));
    let mount = json!({"name": "keys", "mountPath": "/keys", "readOnly": true});
    assert_eq!(sidecar["volumeMounts"], json!([mount]));
    assert_lacks(&check_in(&wired).to_string(), "shopkeeper");
}

#[test]
fn redis_keeps_the_port_that_the_pod_shows() {
    let wired = wire(
        "recipe: redis",
        "ports: [{containerPort: 6380}], env: [{name: REDIS_PASSWORD, SECRET}]",
    );
    let source = json!({"address": "localhost:6380", "password": "${REDIS_PASSWORD}"});
    assert_eq!(check_in(&wired), json!({"redis": source}));
}

#[test]
fn rabbitmq_gets_basic_auth_unless_it_has_some() {
    let official =
        "env: [{name: RABBITMQ_DEFAULT_USER, value: a}, {name: RABBITMQ_DEFAULT_PASS, SECRET}]";
    let auth =
        json!({"username": "${RABBITMQ_DEFAULT_USER}", "password": "${RABBITMQ_DEFAULT_PASS}"});
    assert_eq!(check_in(&wire("recipe: rabbitmq", official)), json!({"http": {"auth": auth}}));
    let wired = wire(
        "recipe: rabbitmq-legacy, http: 'http://localhost:80'",
        "env: [{name: RABBITMQ_PASSWORD_FILE, value: /keys/a}]",
    );
    let auth = json!({"username": "user", "password": "${file:/keys/a}"});
    assert_eq!(check_in(&wired), json!({"http": {"url": "http://localhost:80", "auth": auth}}));
    let on_pod_address = wire("recipe: rabbitmq, http: 'http://${POD_IP}:15672'", official);
    assert_eq!(check_in(&on_pod_address)["http"]["auth"]["username"], "${RABBITMQ_DEFAULT_USER}");
    for own in [
        json!({"auth": null}),
        json!({"headers": {"authorization": "${file:/keys/a}"}}),
        json!("http://other.example:15672"),
    ] {
        let wired = wire(&format!("recipe: rabbitmq, http: {own}"), official);
        assert_eq!(check_in(&wired), json!({"http": own}));
    }
}

#[test]
fn a_recipe_that_fails_without_its_login_says_that_none_was_found() {
    let said = |recipe: &str| {
        let input = database("envFrom: [{secretRef: {name: unseen}}]");
        inject(&input, &format!("checks: {{db: {{recipe: {recipe}}}}}"), &[]).stderr
    };
    for recipe in ["rabbitmq", "galera", "redis"] {
        assert_has(&said(recipe), "the container db shows no login for the check db");
    }
    assert_lacks(&said("postgres"), "login");
}

#[test]
fn a_login_that_is_in_doubt_or_the_users_own_is_left_alone() {
    let password = "env: [{name: POSTGRES_PASSWORD, SECRET}, {name: REDIS_PASSWORD, SECRET}]";
    for (check, container) in [
        ("recipe: postgres", "env: []"),
        ("recipe: postgres", &format!("{password}, envFrom: [{{configMapRef: {{name: unseen}}}}]")),
        ("recipe: postgres", "env: [{name: POSTGRES_PASSWORD_FILE, value: /in/the/image}]"),
        (
            "recipe: postgres",
            "env: [{name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: a, key: b, optional: true}}}]",
        ),
        ("recipe: mysql", "env: [{name: MYSQL_PASSWORD, SECRET}]"),
        ("recipe: postgres, postgres: {user: monitor}", password),
        ("recipe: postgres, postgres: {password: null}", password),
        ("recipe: postgres, postgres: 'other.example:5432'", password),
        ("recipe: redis, tcp: {send: PING}", password),
        ("recipe: redis, ready: [{contains: 'role:master'}]", password),
    ] {
        let mut wanted: Value = serde_yaml::from_str(&format!("{{{check}}}")).unwrap();
        wanted.as_object_mut().unwrap().remove("recipe");
        assert_eq!(check_in(&wire(check, container)), wanted, "{check} on {container}");
    }
}

#[test]
fn a_file_that_only_root_may_read_is_never_counted_on() {
    let open = database("env: [{name: POSTGRES_PASSWORD_FILE, value: /keys/a}]");
    let with_volume =
        |keys: &str| edit(&open, "secretName: db", &format!("secretName: db, {keys}"));
    let recipe = "checks: {db: {recipe: postgres}}";
    let own = "checks: {db: {file: /keys/a, ready: [{contains: a}]}}";
    for keys in ["defaultMode: 256", "items: [{key: a, path: a, mode: 288}]"] {
        let closed = with_volume(keys);
        assert_eq!(check_in(&inject(&closed, recipe, &[]).stdout), json!({}));
        assert_refused(&closed, own, &[], "only root read it");
        inject(&closed, "checks: {db: {file: /keys/a, ready: [{newerThan: 1h}]}}", &[]);
        for context in ["fsGroup: 5", "runAsNonRoot: true"] {
            let line = format!("  securityContext: {{{context}}}\n  volumes:");
            inject(&edit(&closed, "  volumes:", &line), own, &[]);
        }
    }
    inject(&with_volume("defaultMode: 256, items: [{key: a, path: a, mode: 292}]"), own, &[]);
}
