//! `onRestart` and `probeshim evidence`, which keep what the app said just before its restart.

use std::io::Write;

use crate::kit::*;

const MIB: usize = 1 << 20;
const SECRET: &str = "s3cret-t0ken";

/// Starts a sidecar whose `onRestart` is `source`. The source may use `${TOKEN}`.
fn recording(source: &str) -> Shim {
    let check = one_check("file: /\nlive: [{exists: false}]");
    let config =
        format!("onRestart: {source}\ndrain: {{delay: 0s, quiet: 0s, timeout: 2s}}\n{check}");
    Shim::start_with(&config, |serve| _ = serve.env("TOKEN", SECRET))
}

fn calling(app: &App) -> Shim {
    recording(&format!("{{http: {{url: '{}', headers: {{X-Token: '${{TOKEN}}'}}}}}}", app.url()))
}

/// Sends the app's preStop hook. It is not the kubelet's, whose wait grows with the machine's load.
fn hook(shim: &Shim) -> Asked {
    Asked::send(shim.probes, "/drained")
}

/// Has the app restarted, and runs `evidence` once the fetch has ended.
fn evidence_after_a_restart(shim: &Shim) -> Ran {
    assert_eq!(hook(shim).status(), 200);
    eventually("the fetch has ended", || !shim.status()["restart"].is_null());
    shim.verb(&["evidence"])
}

#[test]
fn a_restart_leaves_evidence_that_only_the_admin_port_shows() {
    let app = App::saying(&format!("worker <b>BLOCKED</b>\r\n\tat {SECRET}\x1b[2J\n"));
    let shim = calling(&app);
    assert_fails(&shim.verb(&["evidence"]), "there is no evidence");
    assert_eq!(shim.probe("/livez"), 503);

    let ran = evidence_after_a_restart(&shim);
    assert_eq!((ran.code, &*ran.stdout), (0, "worker <b>BLOCKED</b>\r\n\tat ***\\u{1b}[2J\n"));
    assert_has(&ran.stderr, "evidence taken at 2");
    let status = shim.verb(&["status"]).stdout;
    assert_has(&status, "while liveness failed on app: {exists: false} is false");
    assert_has(&status, ran.stderr.trim());
    assert_has(&get(shim.admin, "/").unwrap().body, "worker &lt;b&gt;BLOCKED");
    assert_eq!(shim.probe("/evidence"), 404);
    assert_lacks(&(shim.log() + &shim.body("/metrics") + &shim.body("/livez?verbose")), "BLOCKED");
}

#[test]
fn hooks_share_one_fetch_a_minute_and_wait_for_it() {
    let app = App::saying("");
    let gate = Gate::before(&app, "dump");
    let shim = calling(&app);
    let hooks: Vec<_> = (0..20).map(|_| hook(&shim)).collect();
    eventually("the app is asked", || gate.is_holding());
    assert!(hooks.iter().all(Asked::is_waiting));
    drop(gate);
    hooks.into_iter().for_each(|hook| assert_eq!(hook.status(), 200));
    assert_eq!(evidence_after_a_restart(&shim).stdout, "dump");
    assert_eq!(app.hits(), 1);
}

#[test]
fn a_deletion_and_another_containers_restart_fetch_nothing() {
    let app = App::saying("dump");
    for (sidecars_hook, drains) in
        [(&["drain", "--hook"][..], true), (&["drain", "--hook", "--skip"], false)]
    {
        let shim = calling(&app);
        assert_eq!(Asked::send(shim.probes, "/drained?no-evidence").status(), 200);
        assert_passes(&shim.verb(sidecars_hook));
        assert_eq!(hook(&shim).status(), 200);
        assert_eq!(shim.status()["drain"]["draining"], drains);
    }
    assert_eq!(app.hits(), 0);
}

#[test]
fn an_app_that_hangs_holds_its_hook_only_briefly_and_what_it_sent_is_kept() {
    let app = App::saying("");
    app.behave(|_, stream| wait_for_hangup(stream));
    assert_fails(&evidence_after_a_restart(&calling(&app)), "onRestart got no answer: timed out");

    app.behave(|_, stream| {
        _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nfirst thread");
        wait_for_hangup(stream);
    });
    let ran = evidence_after_a_restart(&calling(&app));
    assert_eq!(ran.stdout, "first thread");
    assert_has(&ran.stderr, "timed out midway");
}

#[test]
fn a_long_answer_is_cut_from_any_source_and_the_cut_shows_no_secret() {
    let start = "x".repeat(MIB - 6);
    let body = format!("{start}{SECRET}{}", "y".repeat(9 * MIB));
    let (plain, zipped, folder) = (App::saying(&body), App::saying(""), Folder::new());
    zipped.send(response(200, &["Content-Encoding: gzip"], gzip(&body)));
    let token = folder.write("token", SECRET);
    let sent = body.clone();
    let socket = App::tcp(move |stream| {
        _ = std::io::Read::read(stream, &mut [0; 99]);
        _ = stream.write_all(sent.as_bytes());
    });
    let over_tcp = format!(
        "{{tcp: {{address: '{}', send: '${{file:{token}}}', until: END}}}}",
        socket.address
    );
    for shim in [calling(&plain), calling(&zipped), recording(&over_tcp)] {
        let ran = evidence_after_a_restart(&shim);
        assert_eq!(ran.stdout.strip_prefix(&start), Some("***yyy"), "{}", ran.stderr);
        assert_has(&ran.stderr, "cut at 1MiB");
    }
    let of_a_file = recording(&format!("{{file: {}}}", folder.write("dump", &body)));
    assert!(evidence_after_a_restart(&of_a_file).stdout == body[..MIB]);
}

#[test]
fn the_wrapper_of_an_own_hook_says_whose_restart_it_is_and_keeps_a_sleep() {
    let app = App::saying("dump");
    let shim = calling(&app);
    let port = format!("--port={}", shim.probes.port());
    let began = std::time::Instant::now();
    assert_passes(&run(&["hook", &port, "--wait=1ms", "--no-evidence", "--sleep=1s"]));
    assert!(began.elapsed().as_secs() >= 1);
    assert_passes(&run(&["hook", &port, "--no-evidence", "--", "true"]));
    assert_eq!(app.hits(), 0);
    assert_passes(&run(&["hook", &port, "--notify", "--", "true"]));
    assert_eq!(app.hits(), 1);
}
