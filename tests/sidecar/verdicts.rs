//! Readiness fails on any doubt, and liveness only on evidence about the app.

use std::io::Write;
use std::net::Shutdown;
use std::sync::Arc;

use crate::certificates::{Authority, TlsApp, expired, for_name};
use crate::kit::*;
use crate::overload::{SLOW_REGEX, noise};

const RULES: &str = "ready: [{contains: UP}]\nlive: [{status: any}]";
const CUT: &str = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nUP";

#[track_caller]
fn assert_cannot_tell(config: &str, why: &str) {
    let shim = Shim::start(config);
    assert_eq!(probes(&shim), [503, 200, 200], "{why}");
    let check = &shim.status()["checks"][0];
    assert_has(check["ready"]["reason"].as_str().unwrap(), "cannot tell");
    assert_has(check["ready"]["reason"].as_str().unwrap(), why);
    assert!(shim.metric(r#"probeshim_inconclusive_total{check="app"}"#) > 0.0);
    shim.expect_log("cannot tell");
}

#[test]
fn an_answer_that_probeshim_cannot_take_restarts_nothing() {
    let app = App::saying("");
    let deep = format!("{}{}", "[".repeat(300), "]".repeat(300));
    for (answer, why) in [
        (response(200, &[], "UP".repeat(4_500_000)), "too large"),
        (response(200, &["Content-Encoding: gzip"], "UP, not packed"), "bad gzip"),
        (response(200, &["Content-Encoding: br"], "UP"), "its coding is br"),
        (response(200, &["Content-Type: text/plain; charset=utf-32"], "\0\0\0U"), "charset"),
        (response(200, &[], deep), "nested"),
        (CUT.into(), "cut short"),
        (b"SSH-2.0-OpenSSH\r\n".into(), "not HTTP"),
    ] {
        app.send(answer);
        let rules = "live: [{status: any}, {json: $.state, equals: UP}]";
        assert_cannot_tell(&watching(&app, rules), why);
    }
}

#[test]
fn a_value_that_probeshim_cannot_judge_restarts_nothing_when_it_is_counted() {
    let now = chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now());
    let app = App::saying(&format!(r#"["{} XYZ"]"#, now.format("%F %T")));
    for count in ["", "count: 1"] {
        let rules = format!("live: [{{json: '$[*]', newerThan: 1h, {count}}}]");
        assert_cannot_tell(&watching(&app, &rules), "newerThan");
    }
}

#[test]
fn a_missing_file_restarts_nothing_and_hides_no_dead_app() {
    let (folder, app) = (Folder::new(), App::saying("UP"));
    let (missing, (_closed, dead)) = (folder.path("missing"), bound_socket("127.0.0.1:0"));
    for (scheme, keys) in [
        ("http", format!("auth: {{bearerFile: {missing}}}")),
        ("http", format!("headers: {{X-Key: '${{file:{missing}}}'}}")),
        ("https", format!("tls: {{caFile: {missing}}}")),
    ] {
        let with = |at| one_check(&format!("http: {{url: '{scheme}://{at}/', {keys}}}\n{RULES}"));
        assert_cannot_tell(&with(app.address), &missing);
        assert_eq!(probes(&Shim::start(&with(dead))), [503; 3], "{keys}");
    }
    let beat = format!("file: {missing}/beat\nlive: [{{newerThan: 1m}}]");
    assert_cannot_tell(&one_check(&beat), "is the volume mounted?");
    let socket = format!("tcp: {{socket: {missing}/app.sock}}\nlive: []");
    assert_cannot_tell(&one_check(&socket), "is the volume mounted?");
}

#[test]
fn an_expired_certificate_restarts_nothing() {
    let (authority, folder, app) = (Authority::new(), Folder::new(), TlsApp::new());
    let identity = authority.issue(expired(for_name("127.0.0.1")));
    app.serve(identity.server(None), |_, _| response(200, &[], "UP"));
    let ca = folder.write("ca", authority.own().cert);
    let source = format!("http: {{url: 'https://{}/', tls: {{caFile: {ca}}}}}", app.app.address);
    let shim = Shim::start(&one_check(&format!("{source}\n{RULES}")));
    assert_eq!(probes(&shim), [503, 200, 200]);
    assert_eq!(shim.status()["checks"][0]["live"]["state"], "inconclusive");
    shim.expect_log("expired");
}

#[test]
fn a_status_that_is_false_restarts_whatever_became_of_the_body() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, "live: [{contains: UP}]\ntimeout: 500ms"));
    for (status, live) in [("200", 200), ("500", 503)] {
        for stalls in [false, true] {
            app.behave(move |_, stream| {
                _ = stream.write_all(CUT.replace("200", status).as_bytes());
                if stalls {
                    wait_for_hangup(stream);
                }
            });
            eventually(status, || [shim.probe("/readyz"), shim.probe("/livez")] == [503, live]);
        }
    }
}

#[test]
fn a_startup_list_of_its_own_fails_on_doubt() {
    let app = App::saying("");
    app.send(CUT.into());
    let shim = Shim::start(&watching(&app, &format!("{RULES}\nstartup: []")));
    assert_eq!(probes(&shim), [503, 200, 503]);
}

#[test]
fn a_runaway_ready_rule_restarts_nothing_and_hides_no_failure() {
    let app = App::saying(&noise(60_000));
    let rules = format!("ready: [{{matches: '{SLOW_REGEX}'}}]\nlive: []\ntimeout: 500ms");
    let shim = Shim::start(&watching(&app, &rules));
    eventually("only readiness fails", || probes(&shim) == [503, 200, 200]);
    shim.expect_log("cannot tell");
    app.say(500, "");
    assert_eq!(shim.probe("/livez"), 503);
    drop(app);
    assert_eq!(shim.probe("/livez"), 503);
}

#[test]
fn a_close_with_no_answer_is_silence_unless_connecting_is_enough() {
    let app = App::saying("");
    app.send(Vec::new());
    for (keys, live) in [("", 503), ("aliveIfConnects: true", 200)] {
        let source = format!("http: {{url: '{}', {keys}}}\nhint: Set KEY.", app.url());
        let shim = Shim::start(&one_check(&format!("{source}\n{RULES}")));
        eventually(keys, || [shim.probe("/readyz"), shim.probe("/livez")] == [503, live]);
        shim.expect_log("use https://; Set KEY.");
    }
}

#[test]
fn only_an_answer_that_can_be_read_ends_a_drain() {
    let app = App::saying("");
    let html = "<html>Bad gateway</html>";
    for (rule, stopping, serving) in [
        ("{json: $.shuttingDown, equals: true}", r#"{"shuttingDown": true}"#, "{}"),
        ("{metric: stopping, equals: 1}", "stopping 1", "other 1"),
    ] {
        let rules = format!("ready: [{{status: any}}]\ndrainWhen: [{rule}]");
        let shim = Shim::start(&watching(&app, &rules));
        for (status, body, word) in [
            (502, html, "ok"),
            (200, stopping, "draining"),
            (502, html, "draining"),
            (503, "", "draining"),
            (200, serving, "ok"),
        ] {
            app.say(status, body);
            assert_eq!(shim.body("/readyz"), word, "{rule} on {body}");
        }
    }
}

#[test]
fn an_optional_check_is_reported_and_has_its_own_path_but_fails_no_probe() {
    let (app, extra) = (App::saying("UP"), App::saying("DOWN"));
    let keys = format!("http: {}\noptional: true\nlive: [{{equals: UP}}]", extra.url());
    let config = watching(&app, RULES) + &entry("extra", &keys);
    let shim = Shim::start(&config);
    assert_eq!(probes(&shim), [200; 3]);
    shim.expect_log("DOWN");
    assert_eq!(shim.probe("/readyz/extra"), 503);
    assert_passes(&run_with_config(config, &["check"]));
}

#[test]
fn a_restarted_app_that_says_starting_inherits_no_pass() {
    for holding in ["interval: 1h", "failAfter: 1h"] {
        let app = App::saying("RUNNING");
        let shim =
            Shim::start(&watching(&app, &format!("ready: [{{equals: RUNNING}}]\n{holding}")));
        assert_eq!(shim.probe("/readyz"), 200);
        app.say(200, "STARTING");
        let seen = ["/readyz", "/startupz", "/readyz"].map(|path| shim.probe(path));
        assert_eq!(seen, [200, 200, 503], "{holding}");
    }
}

#[test]
fn a_server_that_asks_for_a_certificate_and_hangs_up_is_not_restarted() {
    let (authority, app) = (Authority::new(), App::tcp(|_| {}));
    let config = Arc::new(authority.issue(for_name("127.0.0.1")).server(Some(&authority)));
    app.behave(move |_, socket| {
        // It sends its side of the handshake, and no alert.
        let mut session = rustls::ServerConnection::new(config.clone()).unwrap();
        while session.negotiated_key_exchange_group().is_none() {
            assert!(session.read_tls(socket).unwrap() > 0);
            session.process_new_packets().unwrap();
            while session.wants_write() && session.write_tls(socket).is_ok() {}
        }
        _ = socket.shutdown(Shutdown::Write);
        wait_for_hangup(socket);
    });
    let source = format!("http: {{url: 'https://{}/', tls: {{insecure: true}}}}", app.address);
    assert_cannot_tell(&one_check(&format!("{source}\n{RULES}")), "cut short");
}

#[test]
fn one_bad_fetch_does_not_fail_an_app_that_has_recovered_by_the_next_probe() {
    let app = App::saying("UP");
    let shim = Shim::start(&watching(&app, &format!("{RULES}\nfailAfter: 1s\npassAfter: 30s")));
    assert_eq!(shim.probe("/readyz"), 200);
    app.say(200, "DOWN");
    assert_eq!(shim.probe("/readyz"), 200);
    app.say(200, "UP");
    std::thread::sleep(std::time::Duration::from_millis(1200));
    assert_eq!(shim.probe("/readyz"), 200);
}

#[test]
fn a_stall_during_a_fetch_leaves_the_rules_their_time() {
    let app = App::saying("");
    // Judging this takes well over the grace that follows a timeout.
    let body = format!("[{}1]", "0,".repeat(1_000_000)).leak();
    let gate = Gate::before(&app, body);
    let shim = Shim::start(&watching(&app, "timeout: 5s\nready: [{json: '$[-1]', equals: 1}]"));
    let asked = Asked::send(shim.probes, "/readyz");
    eventually("the fetch begins", || gate.is_holding());
    shim.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(5));
    shim.signal("CONT");
    drop(gate);
    assert_eq!(asked.status(), 200);
}
