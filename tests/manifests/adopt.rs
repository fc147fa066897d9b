//! `adopt` and `inject --adopt`. tests/servers compares the configs with the real commands.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::*;
use crate::support::{
    App, Ran, assert_has, assert_lacks, finish, probeshim, response, run_with_config,
};

const CHART: &str = include_str!("fixtures/adoptable.yaml");

fn run(args: &[&str], input: &str) -> Ran {
    finish(probeshim().args(args), input.as_bytes())
}

fn pod_with(container: Value) -> String {
    let mut app = json!({
        "name": "app",
        "image": "shop:1",
        "ports": [{"name": "web", "containerPort": 8080}],
        "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
    });
    app.as_object_mut().unwrap().extend(container.as_object().unwrap().clone());
    let spec = json!({"containers": [app], "volumes": [{"name": "shared", "emptyDir": {}}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
        .to_string()
}

fn adopt_script(script: &str) -> Ran {
    run(
        &["adopt"],
        &pod_with(json!({"readinessProbe": {"exec": {"command": ["sh", "-c", script]}}})),
    )
}

/// Adopts a script in a container that has a known user, and `PW` from a Secret.
fn adopt_as_user(script: &str) -> Ran {
    let container = json!({
        "securityContext": {"runAsUser": 1001},
        "env": [{"name": "PW", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
        "readinessProbe": {"exec": {"command": ["bash", "-c", script]}},
    });
    run(&["adopt"], &pod_with(container))
}

#[track_caller]
fn checks(ran: &Ran) -> Value {
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    objects(&ran.stdout)[0]["checks"].take()
}

#[test]
fn an_http_probe_keeps_the_kubelets_meaning() {
    let get = json!({"port": "web", "path": "up?a=1", "scheme": "HTTPS", "httpHeaders": [{"name": "Host", "value": "${X}"}]});
    let probe = json!({"httpGet": get, "timeoutSeconds": 3});
    let ran = run(&["adopt"], &pod_with(json!({"readinessProbe": probe, "livenessProbe": probe})));
    let http = json!({
        "url": "https://${POD_IP}:8080/up?a=1",
        "followRedirects": true,
        "tls": {"insecure": true},
        "headers": {"Host": "$${X}", "User-Agent": "kube-probe/1"},
    });
    assert_eq!(
        checks(&ran),
        json!({"app": {"http": http, "timeout": "3s", "ready": [{"status": "200-399"}]}})
    );
    assert_has(&ran.stderr, "livenessProbe   left as it is");
}

#[test]
fn what_is_not_understood_stays_with_its_reason() {
    for (script, reason) in [
        ("curl -fL localhost:8080", "the flag -L of curl"),
        ("curl -f https://localhost:8443", "the image's certificates"),
        ("curl -f localhost:${PORT:-8080}", "$PORT is not in the manifest"),
        ("curl -f localhost:8080 || true", "when nothing answers"),
        ("! curl -s localhost:8080 | grep -q DOWN", "when nothing answers"),
        ("curl -f localhost:8080 || curl -f localhost:8081", "when nothing answers"),
        ("curl -s localhost:8080 2>&1 | grep OK", "error messages"),
        ("curl -s localhost:8080 | grep -v DOWN", "the flag -v of grep"),
        ("curl -f localhost:8080 && touch /shared/seen", "the program touch"),
        ("wget -T 0.5 -O - localhost:8080", "-T 0.5 limits each wait"),
        ("wget localhost:8080", "writes a file"),
        ("pg_isready -U shop", "uses a socket"),
        ("mysqladmin -h localhost ping", "uses a socket"),
        ("redis-cli -a secret ping", "only in some versions"),
        ("redis-cli ping | grep -q LOADING", "errors apart"),
        ("psql -h 127.0.0.1 -U a -c 'DELETE FROM t'", "not a plain SELECT"),
        ("test -f /tmp/ready", "on no volume"),
        ("test -f /shared/private/ready", "may not have access to"),
        ("grep -q up /shared/own/state", "give the pod one runAsUser"),
        (
            "grpc_health_probe -addr=:1 -rpc-timeout=18446744073709551615s999999999ns1ns",
            "-rpc-timeout",
        ),
        ("redis-cli -s /shared/redis.sock ping | grep -q PONG", "may not have access to"),
        ("[[ -f /shared/ready ]]", "may not be bash"),
        ("/health.sh", "in the image"),
        ("pgrep shop", "looks for a process"),
        ("true", "depends on nothing"),
    ] {
        let ran = adopt_script(script);
        assert_eq!((ran.code, &*ran.stdout), (1, ""), "{script}: {}", ran.stderr);
        assert_has(&ran.stderr, reason);
    }
}

#[test]
fn a_reason_names_the_word_at_fault() {
    for (script, reason) in [
        ("ls /", "ls: / is on no volume"),
        ("ls /shared/a /shared/b", "the argument /shared/b of ls"),
        ("ls /shared/*", "the wildcard *"),
        ("test -s /shared/a", "the test -s"),
        ("[ -f /shared/a -o -f /shared/b ]", "the test -o"),
        ("until false; do :; done", "a loop with until"),
        ("echo ${A%x}", "${A% is a form of expansion"),
        ("curl localhost > /tmp/out", "with >/tmp/out, the script redirects"),
        ("curl -X POST localhost", "-X POST"),
        ("curl 'localhost/a|b'", r#"the "|" in the URL's path"#),
        ("if true; fi", "does not parse at fi"),
        ("timeout -k 1 2 true", "the flag -k of timeout"),
        ("bash --login -c true", "option --login"),
        ("env -i curl localhost", "the flag -i of env"),
        ("http_proxy=a curl --noproxy other localhost", "$http_proxy changes"),
        ("curl localhost:$(hostname -f)", "the flag -f of hostname"),
        ("curl localhost | grep ^a | grep b$", "^a and b$ both"),
        ("echo a | nc -q 0 localhost 1 | grep b", "with -q 0"),
        ("cat </dev/tcp/localhost/1", "cat sends or reads text"),
        ("sh -c ': </dev/tcp/localhost/1'", "/dev/tcp under sh"),
        ("redis-cli get a", "this GET command of redis-cli"),
        ("redis-cli info | grep 'role:master$'", "role:master$ is not a name:value"),
        ("find /shared/beat -mmin +2 | grep .", "-mmin +2"),
        ("find /shared -mmin -2 | grep .", "/shared is a folder"),
        ("mysqladmin ping -p hunter2", "a space follows the -p"),
    ] {
        let ran = adopt_as_user(script);
        assert_eq!(ran.code, 1, "{script}: {}", ran.stdout);
        assert_has(&ran.stderr, reason);
        assert_lacks(&ran.stderr, "hunter2");
    }
}

#[test]
fn the_pods_own_name_and_address_come_from_the_sidecars_variables() {
    for (host, address) in
        [("$(hostname)", "${HOSTNAME}:6379"), ("`hostname -i`", "${POD_IP}:6379")]
    {
        let script = format!("redis-cli -e -h {host} ping");
        assert_eq!(checks(&adopt_script(&script))["app"]["redis"], address);
        let pod = pod_with(json!({"livenessProbe": {"exec": {"command": ["sh", "-c", script]}}}));
        let wired = verb(&["inject", "--adopt", "--probes=all"], &pod).stdout;
        assert_has(&lint(&wired).stdout, "no mistakes: 1 workload");
    }
}

#[test]
fn a_hostname_that_the_container_sets_is_not_taken_for_the_sidecars() {
    let container = json!({
        "env": [{"name": "HOSTNAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "readinessProbe": {"exec": {"command": ["sh", "-c", "curl -f http://$HOSTNAME:8080"]}},
    });
    let ran = run(&["adopt"], &pod_with(container));
    assert_eq!(ran.code, 1, "{}", ran.stdout);
    assert_has(&ran.stderr, "the container sets $HOSTNAME");
}

#[test]
fn a_log_is_not_searched() {
    for script in ["grep -q Started /shared/out", "cat /shared/out | grep -q Started"] {
        assert_has(&adopt_as_user(script).stderr, "/shared/out may be a log");
    }
}

#[test]
fn a_huge_or_deeply_nested_script_is_left_alone() {
    let nested = |open: &str, close: &str, times| {
        format!("{}true{}", open.repeat(times), close.repeat(times))
    };
    let mut scripts = vec![
        "true;".repeat(100_000),
        "f() { f; }; f".into(),
        "f() { f; f; }; g() { true; }; sh -c 'sh -c true'; f".into(),
        format!("a=x; {}", "a=$a$a; ".repeat(100)),
        "nc localhost 1 && true; ".repeat(50),
    ];
    for times in [7, 30, 190, 2000, 50_000] {
        for (open, close) in [
            ("( ", " )"),
            ("(", ""),
            ("$(", ")"),
            ("\"$(", ")\""),
            ("$((", ""),
            ("${a:-", "}"),
            ("{ ", "; }"),
            ("if ", "; then :; fi"),
            ("if ", ""),
            ("case a in a) ", " ;; esac"),
            ("[[ ! ", ""),
            ("! ", ""),
        ] {
            scripts.push(nested(open, close, times));
        }
    }
    for script in scripts {
        let ran = adopt_script(&script);
        assert_eq!(ran.code, 1, "{:.60}: {}", script, ran.stderr);
    }
}

/// Runs a verb with at most 2 GiB of memory, so that a runaway fails the test and not the machine.
fn run_limited(args: &[&str], input: &str) -> Ran {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -v 2097152; exec "$@""#, "-", env!("CARGO_BIN_EXE_probeshim")]);
    finish(command.args(args), input.as_bytes())
}

/// Defines a function `f15` that runs `body` 32,768 times.
fn run_very_often(body: &str) -> String {
    let doubling: String = (1..16).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n - 1)).collect();
    format!("f0() {{ {body}; }}; {doubling} f15")
}

#[test]
fn a_probe_that_would_exhaust_its_reader_is_left_alone_and_the_run_goes_on() {
    let arithmetic = format!("echo {}{}1{}", "${a[".repeat(4), "1+".repeat(2000), "]}".repeat(4));
    let defaults = format!("f() {{ : {}$(f){}; }}; f", "${a:-".repeat(25), "}".repeat(25));
    let double = |times| "a=$a$a; ".repeat(times);
    let scripts = [
        ("echo 2147483648>/dev/null".into(), "redirects to or from a file"),
        ("ls ~99999999999999999999".into(), "a form of expansion"),
        ("cat <<'' ".into(), "redirects to or from a file"),
        ("if ".repeat(500), "too deeply nested"),
        (arithmetic, "a form of expansion"),
        (defaults, "too deeply nested"),
        (format!("true {}", "2>&1 ".repeat(3000)), "too deeply nested"),
        (format!("a=$LONG_TOKEN; {} $a", double(17)), "does too much"),
        (format!("a=s; {} curl -$a", double(17)), "curl is given too few arguments"),
        (format!("a='-H a:b '; {} curl $a", double(12)), "too many arguments"),
        (format!("a=ab; {} echo $a | grep -E 'a[ab]{{900}}c'", double(16)), "does too much"),
        (run_very_often("export LONG_TOKEN"), "does too much"),
        (format!("a=x; {} {}", double(17), run_very_often("local a=")), "does too much"),
    ];
    for (script, reason) in scripts {
        let input = pod_with(json!({
            "env": [{"name": "LONG_TOKEN", "value": "x".repeat(100_000)}],
            "livenessProbe": {"exec": {"command": ["sh", "-c", script]}},
            "readinessProbe": {"tcpSocket": {"port": 8080}},
        }));
        for args in [&["adopt"][..], &["inject", "--adopt"]] {
            let ran = run_limited(args, &input);
            assert_eq!(ran.code, 0, "{args:?} {script:.60}: {}", ran.stderr);
            assert_has(&ran.stderr, "adopted as app");
            assert_has(&ran.stderr, reason);
        }
        let ran = run_limited(&["lint"], &input);
        assert!(matches!(ran.code, 0 | 1), "lint {script:.60}: {}", ran.stderr);
    }
}

#[test]
fn a_probe_that_uses_the_end_of_a_long_chain_of_variables_is_adopted() {
    let link = |n| json!({"name": format!("V{n}"), "value": format!("$(V{})", n - 1)});
    let env: Vec<_> = (1..=3500).map(link).collect();
    let probe = json!({"exec": {"command": ["sh", "-c", "curl -f localhost:8080/$V3500"]}});
    let input = pod_with(json!({"env": env, "readinessProbe": probe}));
    assert_has(&run_limited(&["adopt"], &input).stdout, "localhost:8080/${V3500}");
    let wired = run_limited(&["inject", "--adopt"], &input);
    assert_eq!(wired.code, 0, "{}", wired.stderr);
    assert_has(&run_limited(&["lint"], &wired.stdout).stdout, "no mistakes: 1 workload");
}

#[test]
fn what_cannot_be_followed_is_harmless_where_the_script_never_goes() {
    for unreached in [
        "for a in b c; do echo $a; done",
        "for ((i = 0; i < 3; i++)); do :; done",
        "while read -r line; do :; done < <(ls) > /tmp/out",
        "cat <<END\n}\nit's \"text\nEND",
        "cat <<-'END' | wc\n\t) fi\n\tEND",
        "a=$((1 + (2 * 3))); ((a++))",
        "echo ${a%%\"}\"*} ${#a} $'it\\'s' ~/b `echo \\`c\\``",
        "[[ $a =~ ^(b|c d)+$ && $a == @(e|f) || $a < b ]]",
        "declare -A a=([b]=c); a+=(d)",
        "case $a in (b) ;& c|d) sleep 1 & ;; esac",
        "a=$(case b in b) echo ')' ;; esac) # it's )",
    ] {
        let script = format!("unused() {{\n{unreached}\n}}\ncurl -f \\\n  localhost:8080");
        let ran = adopt_script(&script);
        assert_eq!(checks(&ran)["app"]["http"], "http://localhost:8080", "{unreached}");
    }
}

#[test]
fn the_inputs_text_stays_text() {
    let ran = adopt_script(
        "curl -s localhost:8080 | grep -F '${A}: \"x' # \u{85}evil: 1\u{2028}\x1b\nexit",
    );
    assert_eq!(checks(&ran)["app"]["ready"][1], json!({"contains": "$${A}: \"x"}));
    assert!(!ran.stdout.contains(['\u{85}', '\u{2028}', '\x1b']), "{}", ran.stdout);
}

#[test]
fn a_script_in_a_config_map_is_followed_and_no_secret_is_copied() {
    let ran = run(&["adopt", "--workload", "cache"], CHART);
    let redis = json!({"address": "localhost:6379", "password": "${file:/secret/password}"});
    let check = json!({"redis": redis, "timeout": "4s", "ready": [], "live": [], "startup": false});
    assert_eq!(checks(&ran), json!({"redis": check}));
    assert_has(&ran.stdout, "  # readinessProbe: /health/ready.sh 4\n");
    assert_has(&ran.stderr, "the recipe redis");
    assert_lacks(&ran.output(), "hunter2");
    let projected = edit(
        CHART,
        "secret: {secretName: cache}",
        "projected: {sources: [{secret: {name: cache}}]}",
    );
    assert_eq!(run(&["adopt", "--workload", "cache"], &projected).stdout, ran.stdout);
}

#[test]
fn a_whole_chart_is_adopted_and_restored() {
    let once = run(&["inject", "--adopt", "--probes=all"], CHART);
    assert_eq!(once.code, 0, "{}", once.stderr);
    assert_has(&lint(&once.stdout).stdout, "no mistakes: 2 workloads with the sidecar");
    assert_lacks(&once.stderr, "the adopted config");
    let (before, after) = (objects(CHART), objects(&once.stdout));
    let containers =
        |all: &[Value], index: usize| all[index]["spec"]["template"]["spec"]["containers"].clone();
    let (web, wired) = (containers(&before, 3), containers(&after, 3));
    assert_eq!(wired[0]["readinessProbe"]["httpGet"]["path"], "/readyz");
    assert_eq!(wired[1]["livenessProbe"]["httpGet"]["path"], "/livez");
    for (container, kept) in
        [(0, "livenessProbe"), (0, "startupProbe"), (1, "readinessProbe"), (1, "startupProbe")]
    {
        let mut own = web[container][kept].clone();
        if kept != "readinessProbe" && !own.is_null() {
            own["terminationGracePeriodSeconds"] = 40.into();
        }
        assert_eq!(wired[container][kept], own, "{kept}");
    }
    assert_eq!(after[4], before[4]);
    let last = once.stderr.lines().last().unwrap();
    assert!(last.starts_with("Deployment/worker") && last.contains("left as it is"), "{last}");

    for again in [&["inject", "--adopt"][..], &["inject"]] {
        assert_eq!(run(again, &once.stdout).stdout, once.stdout, "{again:?}");
    }
    assert_eq!(objects(&run(&["uninject"], &once.stdout).stdout), before);
}

#[test]
fn a_labelled_pod_with_no_config_is_adopted() {
    let label = |name| format!("labels: {{app: {name}, probeshim/inject: \"true\"}}");
    let input = edit(
        &edit(CHART, "labels: {app: cache}", &label("cache")),
        "labels: {app: worker}",
        &label("worker"),
    );
    let ran = run(&["inject"], &input);
    let is_wired = |object: &Value| object["spec"]["template"]["spec"]["initContainers"].is_array();
    assert_eq!(
        objects(&ran.stdout).iter().map(is_wired).collect::<Vec<_>>(),
        [false, false, true, false, false]
    );
    assert_has(&ran.stderr, "worker: the sidecar would have nothing to do: it has no config");
}

#[test]
fn a_balancer_needs_every_readiness_probe_to_translate() {
    let ran = run(&["inject", "--adopt", "--workload", "web", "--balancer", "aws-nlb"], CHART);
    assert_eq!(ran.code, 2);
    assert_has(&ran.stderr, "or one that cannot be adopted");
}

#[test]
fn a_pod_of_which_only_liveness_translates_keeps_its_readiness() {
    let probe = |command| json!({"exec": {"command": ["curl", command, "localhost:8080"]}, "timeoutSeconds": 5});
    let ran = run(
        &["inject", "--adopt", "--probes=all"],
        &pod_with(json!({"readinessProbe": probe("-fL"), "livenessProbe": probe("-f")})),
    );
    assert_eq!(only(&ran.stdout, "Pod")["spec"]["containers"][0]["readinessProbe"], probe("-fL"));
    assert_has(&lint(&ran.stdout).stdout, "no mistakes: 1 workload");
}

#[test]
fn a_file_that_the_app_could_make_private_needs_a_known_user() {
    for script in ["test -f /shared/ready", "cat /shared/ready"] {
        assert_has(&adopt_script(script).stderr, "give the pod one runAsUser");
        assert_eq!(checks(&adopt_as_user(script))["app"]["ready"], json!([{"exists": true}]));
    }
}

#[test]
fn a_secret_is_trimmed_only_where_the_shell_would_trim_it() {
    for (word, password) in
        [("$PW", "${trim:PW}"), (r#""$(echo "$PW")""#, "${trim:PW}"), (r#""$PW""#, "${PW}")]
    {
        let ran = adopt_as_user(&format!("redis-cli -e -a {word} ping"));
        assert_eq!(checks(&ran)["app"]["redis"]["password"], password, "{word}");
    }
}

#[test]
fn wget_that_checks_no_certificate_checks_none_after_a_redirect() {
    let ran = adopt_script("wget --no-check-certificate -qO- http://localhost:8080");
    assert_eq!(checks(&ran)["app"]["http"]["tls"], json!({"insecure": true}));
}

#[test]
fn curl_finds_a_subdomain_of_localhost_without_dns() {
    let http = json!({
        "url": "https://localhost:8443/up",
        "tls": {"insecure": true, "serverName": "app.localhost"},
        "headers": {"Host": "app.localhost:8443"},
    });
    assert_eq!(checks(&adopt_script("curl -k https://app.localhost:8443/up"))["app"]["http"], http);
}

#[test]
fn mariadbs_ping_keeps_its_login_and_does_not_depend_on_it() {
    let ran = adopt_as_user(r#"mariadb-admin ping -h 127.0.0.1 -ushop -p"$PW""#);
    let mysql = json!({"address": "127.0.0.1:3306", "user": "shop", "password": "${PW}", "optionalLogin": true});
    assert_eq!(checks(&ran)["app"]["mysql"], mysql);
}

#[test]
fn a_redirect_to_another_host_is_unready_and_restarts_nothing() {
    let app = App::saying("");
    for (script, location, ready, live) in [
        ("wget -q --spider URL", &["Location: http://login.invalid/"][..], 1, 0),
        ("wget -q --spider URL", &[], 0, 0),
        ("wget -qO- URL | grep -q OK", &["Location: http://login.invalid/"], 1, 0),
    ] {
        app.behave(move |_, stream| _ = stream.write_all(&response(302, location, "")));
        let command = ["sh", "-c", &script.replace("URL", &app.url())];
        let probe = json!({"exec": {"command": command}, "timeoutSeconds": 20});
        let pod = pod_with(json!({"readinessProbe": probe, "livenessProbe": probe}));
        let config = verb(&["adopt"], &pod).stdout;
        let code = |list| run_with_config(&config, &["check", "--probe", list]).code;
        assert_eq!((code("ready"), code("live")), (ready, live), "{location:?}\n{config}");
    }
}

#[test]
fn a_changed_variable_renews_only_a_config_that_nobody_edited() {
    let probe = json!({"exec": {"command": ["sh", "-c", "curl -f localhost:$PORT/up"]}});
    let input =
        pod_with(json!({"readinessProbe": probe, "env": [{"name": "PORT", "value": "7001"}]}));
    let config = |text: &str| {
        let env = only(text, "Pod")["spec"]["initContainers"][0]["env"].take();
        env.as_array().unwrap().last().unwrap()["value"].as_str().unwrap().replace("$$", "$")
    };
    let moved = |text: &str| {
        let mut pod = only(text, "Pod");
        pod["spec"]["containers"][0]["env"][0]["value"] = json!("7002");
        pod.to_string()
    };
    let adopted = verb(&["inject", "--adopt"], &input).stdout;
    assert_has(&config(&verb(&["inject"], &moved(&adopted)).stdout), "localhost:7002/up");

    let own = edit(&config(&adopted), "7001/up", "7001/mine");
    for edited in [try_inject(&input, &own, &[]).stdout, edit(&adopted, "7001/up", "7001/mine")] {
        for again in [&["inject", "--adopt"][..], &["inject"]] {
            assert_eq!(config(&verb(again, &moved(&edited)).stdout), own, "{again:?}");
        }
    }
}

#[test]
fn only_a_password_that_the_template_shows_goes_into_the_config() {
    let probe = json!({"exec": {"command": ["curl", "-fu", "ops:hunter2", "localhost:8080"]}});
    let input = pod_with(json!({"readinessProbe": probe}));
    let adopted = verb(&["inject", "--adopt"], &input).stdout;
    assert_has(&adopted, "/readyz");
    assert_eq!(verb(&["inject"], &adopted).stdout, adopted);
    assert_refused(APP, &verb(&["adopt"], &input).stdout, &[], "holds a credential");

    let in_script = edit(CHART, "$(< \"$PASSWORD_FILE\")", "swordfish");
    let ran = verb(&["inject", "--adopt"], &in_script);
    assert_eq!(only(&ran.stdout, "StatefulSet"), only(CHART, "StatefulSet"));
    assert_has(&ran.stderr, "holds a credential");
    assert_lacks(&ran.stderr, "swordfish");
}
