//! Loading a config: its errors, spellings, limits, variables and warnings.

use std::time::Duration;

use probeshim::api::config::{self, Config, Env};

use crate::kit::*;

const URL: &str = "http: http://localhost:8080/status";

fn validate(config: impl AsRef<[u8]>) -> Ran {
    run_with_config(config, &["validate"])
}

fn load(text: &str) -> Config {
    config::parse(text, Env::LeaveUnresolved).unwrap()
}

#[track_caller]
fn assert_error(config: &str, line: usize, key: &str, words: &str) {
    let ran = validate(config);
    for part in [&format!("probeshim.yaml:{line}:"), key, words] {
        assert_refused(&ran, part);
    }
}

/// Fuzzing found this input: a debug assertion in the `url` crate's dependency panicked on it.
#[test]
fn a_host_name_that_is_not_ascii_is_refused() {
    assert_error("checks: {app: {http: 'http://éZ/'}}", 1, "checks.app.http", "international");
}

#[test]
fn a_bad_rule_is_named_by_file_line_and_key() {
    for (rule, key, words) in [
        ("{equal: UP}", "ready[1].equal", "equals"),
        ("{equals: UP, ignorecase: true}", "ready[1].ignorecase", "ignoreCase"),
        ("{nto: {equals: UP}}", "ready[1].nto", "did you mean not?"),
        ("{mxa: 1}", "ready[1].mxa", "did you mean max?"),
        ("{equals: A, equals: B}", "equals", "duplicate"),
        ("{matches: '('}", "ready[1].matches", "regex"),
        ("{matches: '(a{1000}){1000}'}", "ready[1].matches", "too large"),
        ("{json: '$.[', exists: true}", "ready[1].json", "JSONPath"),
        ("{metric: 'up{job=a}', min: 1}", "ready[1].metric", "selector"),
        ("{contains: ''}", "ready[1].contains", "empty"),
        ("{matches: ''}", "ready[1].matches", "empty"),
        ("{any: []}", "ready[1].any", "empty"),
        ("{all: []}", "ready[1].all", "empty"),
        ("{oneOf: []}", "ready[1].oneOf", "empty"),
        ("{ignoreCase: true}", "ready[1]", "comparison"),
        ("{json: $.state}", "ready[1]", "comparison"),
        ("{json: $.a, header: B, exists: true}", "ready[1].header", "at most one"),
        ("{status: 200, contains: UP}", "ready[1].contains", "status"),
        ("{not: {equals: A}, equals: B}", "ready[1].equals", "not"),
        ("{not: {equals: A, unknown: pass}}", "ready[1].not.unknown", "inside a not"),
        ("{not: {any: [{equals: A, unknown: pass}]}}", "any[0].unknown", "inside a not"),
        ("{equals: A, unknown: maybe}", "ready[1].unknown", "pass"),
        ("{status: 2x}", "ready[1].status", "2xx"),
        ("{status: 399-200}", "ready[1].status", "200-399"),
        ("{min: many}", "ready[1].min", "number"),
        ("{newerThan: lately}", "ready[1].newerThan", "duration"),
        ("{json: $.a, count: -1}", "ready[1].count", "whole number"),
    ] {
        let keys = format!("{URL}\nready:\n  - equals: UP\n  - {rule}");
        assert_error(&one_check(&keys), 6, key, words);
    }
}

#[test]
fn a_bad_check_is_named_by_file_line_and_key() {
    for (source, line, key, words) in [
        (URL, "timout: 1s", "checks.app.timout", "timeout"),
        (URL, "drainwhen: []", "checks.app.drainwhen", "drainWhen"),
        (URL, "drainWhen: []", "checks.app.drainWhen", "empty"),
        (URL, "tcp: localhost:1", "checks.app.tcp", "one source"),
        (URL, "timeout: soon", "checks.app.timeout", "duration"),
        (URL, "interval: -1s", "checks.app.interval", "duration"),
        (URL, "maxBody: plenty", "checks.app.maxBody", "size"),
        (URL, "ready: {equals: UP}", "checks.app.ready", "list"),
        (URL, "tests: [{given: {}, expect: {redy: true}}]", "expect.redy", "ready"),
        ("ready: []", "recipe: jria", "checks.app.recipe", "jira"),
        ("ready: []", "http: localhost:8080", "checks.app.http", "http://"),
        ("ready: []", "http: localhost:${PORT}/status", "checks.app.http", "http://"),
        ("ready: []", "http: http:///status", "checks.app.http", "empty host"),
        ("ready: []", "http: {url: 'http://localhost', heders: {}}", "http.heders", "headers"),
        ("ready: []", "http: {url: 'http://localhost', auth: {username: a}}", "auth", "password"),
        ("ready: []", "http: {url: 'https://localhost', tls: {certFile: a}}", "tls", "keyFile"),
        ("ready: []", r#"http: {url: 'http://localhost', headers: {A: "b\nC: d"}}"#, "A", "line"),
        ("ready: []", "tcp: localhost", "checks.app.tcp", "PORT"),
        ("ready: []", "tcp: {address: 'localhost:1', until: '['}", "tcp.until", "regex"),
        ("ready: []", "kubernetes: api/v1/nodes", "checks.app.kubernetes", "starts with /"),
        ("tcp: localhost:1", "ready: [{status: 200}]", "ready[0].status", "does not fit"),
        ("file: /a", "ready: [{header: A, exists: true}]", "ready[0].header", "does not fit"),
        ("grpc: localhost:1", "ready: [{contains: A}]", "ready[0]", "does not fit"),
    ] {
        assert_error(&one_check(&format!("{source}\n{line}")), 4, key, words);
    }
}

#[test]
fn a_bad_setting_is_named_by_file_line_and_key() {
    for (line, key, words) in [
        ("lisen: 1", "lisen", "listen"),
        ("listen: 70000", "listen", "port"),
        ("admin: 0.0.0.0:18504", "admin", "loopback"),
        ("paths: {/status: happy}", "paths./status", "ready"),
        ("paths: {/selfz: ready}", "paths./selfz", "built in"),
        ("events: sometimes", "events", "true or false"),
        ("drain: {dealy: 1s}", "drain.dealy", "delay"),
        ("drain: {ports: [http]}", "drain.ports[0]", "port"),
        ("checks: {}", "checks", "duplicate"),
        ("---\nevents: true", "", "one YAML document"),
        ("\tevents: true", "", "tabs"),
    ] {
        assert_error(&format!("{}{line}\n", one_check(URL)), 5, key, words);
    }
}

#[test]
fn a_config_that_checks_nothing_is_refused() {
    for (config, words) in [
        ("", "empty"),
        ("{}", "empty"),
        ("checks: {}", "ready list"),
        ("checks: {app: {ready: []}}", "source"),
        ("checks: {app: {file: /a, drainWhen: [{exists: true}]}}", "ready list"),
        ("checks: {app: {file: /a, startup: []}}", "ready list"),
        ("checks: {'my app': {file: /a}}", "letters, digits"),
    ] {
        assert_error(config, 1, "", words);
    }
}

#[test]
fn every_spelling_of_a_config_means_the_same() {
    // `validate` exits 1 only if the rule, the test and the accent have all been read.
    let yaml = "checks:\n  app:\n    file: /a\n    ready:\n      - equals: prêt\n    tests:\n      - given:\n          body: |\n            prêt\n        expect: {ready: false}\n";
    let json = r#"{"checks": {"app": {"file": "/a", "ready": [{"equals": "pr\u00eat"}],
        "tests": [{"given": {"body": "prêt"}, "expect": {"ready": false}}]}}}"#;
    let merged = "checks:\n  base: &base {file: /a, ready: [{equals: &word prêt}]}\n  app:\n    <<: *base\n    tests: [{given: {body: *word}, expect: {ready: false}}]\n";
    let marked = format!("\u{feff}{yaml}");
    for (name, bytes) in [
        ("plain", yaml.into()),
        ("document marks", format!("---\n{yaml}...\n").into_bytes()),
        ("CRLF", yaml.replace('\n', "\r\n").into_bytes()),
        ("UTF-8 with a BOM", marked.clone().into_bytes()),
        ("UTF-16LE", utf16le(&marked.replace('\n', "\r\n"))),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("JSON", json.into()),
        ("JSON with tabs", json.replace("        ", "\t").into_bytes()),
        ("anchors and merge keys", merged.into()),
    ] {
        let ran = validate(bytes);
        assert_eq!(ran.code, 1, "{name}: {}", ran.output());
        assert_has(&ran.stderr, "expected false, got true");
    }
}

#[test]
fn a_config_past_a_limit_is_refused() {
    let padded = |size: usize| {
        let config = one_check(URL);
        format!("{config}{}", "#".repeat(size - config.len()))
    };
    assert_passes(&validate(padded(1 << 20)));
    let bomb: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (config, words) in [
        (padded((1 << 20) + 1).into_bytes(), "1MiB"),
        (format!("k0: &a0 [x]\n{bomb}").into_bytes(), "probeshim.yaml:"),
        (format!("checks: {}", "[".repeat(500_000)).into_bytes(), "nested"),
        (format!("checks:\n{}x", "- ".repeat(5_000)).into_bytes(), "nested"),
        (b"checks:\n# caf\xe9\n".to_vec(), "line 2"),
    ] {
        assert_refused(&validate(config), words);
    }
}

#[test]
fn defaults_are_as_documented() {
    let config = load("checks: {app: {tcp: 'localhost:1'}, api: {kubernetes: /version}}");
    let seconds = Duration::from_secs;
    assert_eq!(config.listen.to_string(), "[::]:18503");
    assert_eq!(config.admin.to_string(), "127.0.0.1:18504");
    assert!(!config.events);
    let drain = config::Drain {
        delay: seconds(5),
        refusals: 3,
        quiet: seconds(2),
        notify: None,
        ports: vec![],
        timeout: seconds(25),
        sets_delay: false,
        sets_quiet: false,
        sets_timeout: false,
    };
    assert_eq!(config.drain, drain);
    let [app, api] = &config.checks[..] else { panic!("expected two checks") };
    assert_eq!((app.timeout, app.max_body), (Duration::from_millis(800), 8 << 20));
    assert_eq!((app.interval, app.fail_after), (seconds(0), None));
    assert_eq!((api.timeout, api.interval), (seconds(10), seconds(60)));
}

#[test]
fn durations_sizes_and_ports_take_each_documented_form() {
    let with = |key: String| load(&one_check(&format!("{URL}\n{key}"))).checks.remove(0);
    for (text, millis) in
        [("800ms", 800), ("5s", 5_000), ("2m", 120_000), ("1h30m", 5_400_000), ("'3'", 3_000)]
    {
        assert_eq!(with(format!("interval: {text}")).interval.as_millis(), millis, "{text}");
    }
    for (text, bytes) in [("512KiB", 512 << 10), ("8Mi", 8 << 20), ("1MB", 1_000_000), ("77", 77)] {
        assert_eq!(with(format!("maxBody: {text}")).max_body, bytes, "{text}");
    }
    let config = load(&format!("listen: 81\nadmin: 82\n{}", one_check(URL)));
    assert_eq!(format!("{} {}", config.listen, config.admin), "[::]:81 127.0.0.1:82");
}

#[test]
fn variables_are_read_in_sources_and_rules() {
    let app = App::saying("core");
    let config = one_check(
        "http:\n  url: http://127.0.0.1:${APP_PORT}/${WORD}\n  headers: {X-Both: '${WORD} $${WORD} $WORD'}\nready: [{equals: '${WORD}'}]",
    );
    let port = app.address.port().to_string();
    assert_passes(&run_in(&[("APP_PORT", &port), ("WORD", "core")], &config, &["check"]));
    let request = &app.requests()[0];
    assert_has(request, "GET /core ");
    assert_eq!(header(request, "X-Both"), Some("core ${WORD} $WORD"));

    assert_passes(&validate(&config));
    assert_refused(&run_in(&[("WORD", "core")], &config, &["check"]), "APP_PORT is not set");
}

#[test]
fn a_variable_may_supply_any_part_of_a_source() {
    let app = App::saying("");
    let (url, address) = (app.url(), app.address.to_string());
    let variables = [("URL", &*url), ("AT", &address), ("SCHEME", "HTTP"), ("ALIVE", "/ping")];
    for source in [
        "http: ${URL}",
        "http: ${SCHEME}://${AT}/status",
        "http: {url: '${URL}', alivePath: '${ALIVE}'}",
        "tcp: ${AT}",
    ] {
        assert_passes(&validate(one_check(source)));
        assert_passes(&run_in(&variables, &one_check(source), &["check"]));
    }
}

#[test]
fn validate_runs_tests_without_the_network_and_names_the_one_that_fails() {
    let app = App::saying("UP");
    let keys = "ready: [{equals: UP}]\ntests:\n  - {given: {body: UP}, expect: {ready: true}}";
    assert_passes(&validate(watching(&app, keys)));
    let wrong = "  - {given: {status: 500, body: UP}, expect: {ready: true}}";
    assert_fails(&validate(watching(&app, &format!("{keys}\n{wrong}"))), "probeshim.yaml:7:");
    assert_eq!(app.hits(), 0);
}

#[test]
fn validate_warns_of_traps_and_of_nothing_else() {
    for (keys, warning) in [
        ("ready: [{contains: OK}]", Some("BROKEN")),
        ("ready: [{matches: healthy}]", Some("unhealthy")),
        (r#"ready: [{contains: '"state":"UP"'}]"#, Some("use json")),
        ("live: [{not: {json: $.state, equals: ERROR}}]", Some("unknown: pass")),
        ("timeout: 5s", Some("kubelet")),
        ("timeout: 5s, interval: 30s", None),
        ("ready: [{equals: OK}, {matches: '^OK$'}, {not: {contains: OK}}]", None),
    ] {
        let ran = validate(format!("checks: {{app: {{http: 'http://localhost', {keys}}}}}"));
        assert_passes(&ran);
        match warning {
            Some(words) => assert_has(&ran.stderr, words),
            None => assert_eq!(ran.stderr, "", "{keys}"),
        }
    }
    let cut_short = "drain: {delay: 1m}\nchecks: {app: {file: /a}}";
    assert_has(&validate(cut_short).stderr, "drain.timeout");
}

#[test]
fn every_example_config_is_valid() {
    let folder = in_project("config");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let examples: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "yaml")).collect();
    assert!(!examples.is_empty());
    for path in examples {
        assert_passes(&run(&["validate", "-c", path.to_str().unwrap()]));
    }
}

#[test]
fn a_variable_in_a_rule_is_text_and_a_test_gives_its_own() {
    let app = App::saying(r#"{"leader": "10x0x0x1", "lag": 7, "n": "${2}"}"#);
    for (rule, code) in [
        ("json: $.leader, matches: '^${IP}$'", 1),
        ("json: $.leader, matches: '${IP}'", 0),
        ("json: $.lag, max: '${LAG}'", 0),
        ("json: $.lag, oneOf: [1, '${LAG}']", 0),
        ("json: $.n, equals: '${2}'", 0),
        ("json: $.lag, equals: '${UNSET}'", 2),
    ] {
        let config = watching(&app, &format!("ready: [{{{rule}}}]"));
        let ran = run_in(&[("IP", "10.0.0.1"), ("LAG", "7")], &config, &["check"]);
        assert_eq!(ran.code, code, "{rule}: {}", ran.output());
        assert_passes(&validate(&config));
    }
    let test = "tests: [{given: {body: web-0, env: {ME: web-0}}, expect: {ready: true}}]";
    let config = watching(&app, &format!("ready: [{{equals: '${{ME}}'}}]\n{test}"));
    assert_passes(&validate(&config));
    assert_eq!(validate(config.replace("ME: web-0", "ME: web-1")).code, 1);
}

#[test]
fn what_would_crash_hang_or_never_pass_is_refused() {
    let wide = format!("ready: [{{matches: '(?i){}'}}]", r"[\x00-\x{10FFFF}]".repeat(1500));
    for (keys, why) in [
        ("timeout: 18446744073709551615s 1000000000ns", "under 10 years"),
        (&wide, "too many wide classes"),
        (r"ready: [{matches: 'lag=(\d+)', max: 5}]", "can never be true"),
        ("ready: [{json: $.v, equals: few, min: 5}]", "can never be true"),
        ("ready: [{equals: '${N}', min: 5}, {equals: few, min: 5}]", "ready[1]: can never be true"),
    ] {
        assert_refused(&validate(one_check(&format!("{URL}\n{keys}"))), why);
    }
}

#[test]
fn a_recipe_tells_only_an_app_in_the_pod_to_stop() {
    for (host, is_own) in [("localhost", true), ("trino.test", false)] {
        let config = load(&one_check(&format!("recipe: trino\nhttp: http://{host}:8080")));
        let waits = config.checks[0].rules.has_idle_when();
        assert_eq!((config.drain.notify.is_some(), waits), (is_own, is_own), "{host}");
    }
}

/// A check with these `keys`, and `count` copies of a test that gives it `body`.
fn with_aliased_tests(keys: &str, body: &str, count: usize) -> String {
    let test = format!("&test {{given: {{body: '{body}'}}, expect: {{ready: false}}}}");
    one_check(&format!("{keys}\ntests: [{test}{}]", ", *test".repeat(count - 1)))
}

#[test]
fn tests_that_take_too_much_work_fail_and_do_not_stop_the_sidecar() {
    let slow = "[ab]*a[ab]{2000}c";
    let text = crate::overload::noise(60_000);
    let rules = |rules: &str| format!("http: http://localhost:1\nready: [{rules}]");
    let many = |rule: &str| rules(&format!("{{any: [{}]}}", format!("{rule}, ").repeat(2_000)));
    let nested = format!("{}{}", "[".repeat(100), "]".repeat(100));
    for (keys, body) in [
        (rules(&format!("{{matches: '{slow}'}}")), text.clone()),
        (rules("{regex: '[ab]*c|[ab]', count: 0}"), text.clone()),
        (format!("tcp: {{address: 'localhost:1', until: '{slow}'}}"), text.clone()),
        (
            rules(&format!(r#"{{json: '$[?search(@, "{slow}")]', count: 1}}"#)),
            format!(r#"["{text}"]"#),
        ),
        (rules("{json: '$[?search(@, $[0])]', count: 9}"), format!(r#"["{slow}", "{text}"]"#)),
        (
            rules(&format!(r#"{{metric: 'up{{a=~"{slow}"}}', min: 1}}"#)),
            format!(r#"up{{a="{text}"}} 1"#),
        ),
        (many("{contains: c}"), text.clone()),
        (many("{json: '$..*..*..*..*', count: 0}"), nested),
    ] {
        let config = with_aliased_tests(&keys, &body, 100);
        assert_fails(&run_with_config(&config, &["validate"]), "over 50 million steps");
    }

    let config = with_aliased_tests(&rules(&format!("{{matches: '{slow}'}}")), &text, 100);
    let shim = Shim::start(&config);
    shim.expect_log("over 50 million steps");
    assert_eq!(shim.probe("/livez"), 200);

    let shim = Shim::start(&one_check("http: http://localhost:1"));
    std::fs::write(shim.config_path(), config).unwrap();
    shim.signal("HUP");
    shim.expect_log("over 50 million steps");
}

#[test]
fn a_large_set_of_ordinary_tests_is_run() {
    let rules = r#"ready: [{regex: 'lag=(\d+)', max: 9}, {matches: '\w{1,40}'}, {json: "$.shards[?@.up==false]", count: 1}]"#;
    let body =
        format!(r#"{{"shards": [{}{{}}]}}"#, r#"{"up": true, "note": "lag=1"}, "#.repeat(60));
    let config = with_aliased_tests(&format!("http: http://localhost:1\n{rules}"), &body, 50);
    assert_passes(&run_with_config(config, &["validate"]));
}

#[test]
fn tests_cannot_multiply_the_rules_without_limit() {
    let keys = format!("tcp: 1\nready: [{}]", "{equals: '${A}'}, ".repeat(2_000));
    let ran = run_with_config(with_aliased_tests(&keys, "x", 2_000), &["validate"]);
    assert_refused(&ran, "tests are too large together");
}
