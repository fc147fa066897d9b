//! What wiring relies on: a config in a variable, lists of checks, and the wrapper of own hooks.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use crate::support::{App, Shim, assert_has, eventually, finish, probeshim, response, run};

const TEXT: &str = "PROBESHIM_CONFIG_TEXT";

#[test]
fn the_variable_is_the_config_when_no_other_is_given() {
    let app = App::saying("ok");
    let config = format!("checks: {{app: {{http: '{}'}}}}", app.url());
    let shim = Shim::start_with("broken", |serve| {
        _ = serve.env_remove("PROBESHIM_CONFIG").env(TEXT, &config)
    });
    assert_eq!(shim.probe("/readyz"), 200);

    let config = format!("admin: {}\n{config}", shim.admin.port());
    for verb in ["validate", "check", "wait", "status"] {
        let ran = finish(probeshim().arg(verb).env(TEXT, &config), b"");
        assert_eq!(ran.code, 0, "{verb}: {}", ran.output());
    }
    assert_has(&finish(probeshim().arg("validate").env(TEXT, "checks: ["), b"").stderr, TEXT);
    assert_eq!(finish(probeshim().args(["check", &app.url()]).env(TEXT, "checks: ["), b"").code, 0);
}

#[test]
fn only_a_check_with_no_timeout_is_given_more_time() {
    let app = App::saying("");
    app.behave(|_, stream| {
        std::thread::sleep(Duration::from_millis(1500));
        _ = stream.write_all(&response(200, &[], "ok"));
    });
    let url = app.url();
    let config = format!(
        "checks: {{a: {{http: '{url}'}}, b: {{http: '{url}', timeout: 100ms}}, c: {{http: '{url}'}}}}"
    );
    let shim = Shim::start_with(&config, |serve| {
        _ = serve.env("PROBESHIM_TIMEOUTS", "a=15s,b=15s,gone=1s")
    });
    let paths = ["/readyz/a", "/readyz/b", "/readyz/c", "/readyz/a,b"];
    assert_eq!(paths.map(|path| shim.probe(path)), [200, 503, 503, 503]);
}

#[test]
fn a_copy_of_the_program_runs_an_own_hook_after_the_drain() {
    let (app, folder) = (App::saying("ok"), tempfile::tempdir().unwrap());
    let copy = folder.path().join("probeshim");
    let config =
        format!("drain: {{delay: 1h, timeout: 2h}}\nchecks: {{app: {{http: '{}'}}}}", app.url());
    let shim = Shim::start_with(&config, |serve| {
        serve.arg("--copy-to").arg(&copy).env("PROBESHIM_LOG", "debug");
    });
    eventually("the copy is there", || copy.exists());
    std::thread::scope(|scope| {
        scope.spawn(|| shim.verb(&["drain"]));
        shim.expect_eventually("/readyz", 503);
        let hook = scope.spawn(|| {
            let own = ["--", "sh", "-c", "echo \"$0 $WORD\"; exit 7", "a  b"];
            finish(
                Command::new(&copy)
                    .args(["hook", "--port", &shim.probes.port().to_string()])
                    .args(own)
                    .env("WORD", "c"),
                b"",
            )
        });
        shim.expect_log("a preStop hook waits for the drain");
        // That is longer than a hook waits where there is no drain.
        shim.expect_drain_to_outlast(Duration::from_secs(3));
        assert!(!hook.is_finished());
        shim.verb(&["resume"]);
        let ran = hook.join().unwrap();
        assert_eq!((ran.code, &*ran.stdout), (7, "a  b c\n"));
    });
}

#[test]
fn an_own_call_is_made_though_the_sidecar_is_frozen_or_gone() {
    let (app, frozen) =
        (App::saying("bye"), App::tcp(|stream| _ = std::io::copy(stream, &mut std::io::sink())));
    app.say(500, "any answer will do");
    let port = format!("--port={}", frozen.address.port());
    let get = format!("--get={}/quit?${{A}}", app.address.port());
    let hook = || {
        run(&["hook", &port, "--wait=100ms", &get, "--host=127.0.0.1", "--header=X-A:b: c"]).code
    };
    assert_eq!(hook(), 0);
    drop(frozen);
    assert_eq!(hook(), 0);
    assert_eq!(app.hits(), 2);
    for part in ["get /quit?${a} ", "x-a: b: c", "kube-lifecycle/"] {
        assert_has(&app.requests()[1].to_lowercase(), part);
    }
}

#[test]
fn an_own_call_can_speak_http2() {
    // A sidecar's probe port speaks HTTP/2, and the stand-in app does not.
    let (new, old) = (Shim::start("checks: {a: {file: /}}"), App::saying("bye"));
    let hook = |port: u16| {
        let (wait_at, get) = (format!("--port={port}"), format!("--get={port}/selfz"));
        run(&["hook", &wait_at, "--wait=100ms", &get, "--host=127.0.0.1", "--http2"])
    };
    assert_eq!(hook(new.probes.port()).code, 0);
    assert_has(&hook(old.address.port()).stderr, "HTTP/2");
}

#[test]
fn an_app_that_restarts_between_two_probes_inherits_no_pass() {
    for key in ["interval", "failAfter"] {
        let app = App::saying("RUNNING");
        let address = app.address.to_string();
        let check = format!("http: '{}', {key}: 1h, ready: [{{contains: RUNNING}}]", app.url());
        let shim = Shim::start(&format!("checks: {{app: {{{check}}}}}"));
        shim.expect_eventually("/readyz", 200);
        app.say(200, "STARTING");
        assert_eq!(shim.probe("/readyz"), 200, "{key}");

        drop(app);
        // Less than the kubelet takes to replace a container.
        std::thread::sleep(Duration::from_millis(100));
        let _again = App::saying_on(&address, "STARTING");
        assert_eq!(shim.probe("/readyz"), 503, "{key}");
    }
}
