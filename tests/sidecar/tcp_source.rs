//! The `tcp` source.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixListener;

use crate::kit::*;

fn check_peer(app: &App, source_keys: &str, keys: &str) -> Ran {
    check(&format!("tcp: {{address: '{}', {source_keys}}}\n{keys}", app.address))
}

#[test]
fn a_plain_check_gives_balancers_http_for_an_app_that_speaks_none() {
    let app = App::tcp(wait_for_hangup);
    let shim = Shim::start(&one_check(&format!("tcp: {}", app.address)));
    assert_eq!(shim.probe("/"), 200);
    let (_closed, address) = bound_socket("127.0.0.1:0");
    assert_fails(&check(&format!("tcp: {address}")), "connection refused");
}

#[test]
fn send_goes_out_and_until_ends_the_reply() {
    let app = App::tcp(|stream| {
        let mut line = String::new();
        _ = BufReader::new(&*stream).read_line(&mut line);
        for byte in format!("got {}\r\nEND\r\n", line.trim()).bytes() {
            _ = stream.write_all(&[byte]);
        }
        wait_for_hangup(stream);
    });
    let source = r#"send: "stats\r\n", until: 'END\r\n'"#;
    assert_passes(&check_peer(&app, source, "ready: [{contains: got stats}]"));
    assert_fails(&check_peer(&app, source, "ready: [{contains: other}]"), "END");
}

#[test]
fn until_is_found_at_the_end_of_a_long_reply() {
    let app = App::tcp(|stream| {
        _ = stream.write_all((".".repeat(700_000) + "END").as_bytes());
        wait_for_hangup(stream);
    });
    assert_passes(&check_peer(&app, "until: END", ""));
    assert_fails(&check_peer(&app, "until: END", "maxBody: 512KiB"), "too large");
}

#[test]
fn a_reply_ends_at_the_close_only_if_there_is_no_until() {
    let closing = App::tcp(|stream| _ = stream.write_all(b"imok"));
    let lingering = App::tcp(|stream| {
        _ = stream.write_all(b"imok");
        wait_for_hangup(stream);
    });
    for (app, source_keys, timeout, wanted) in [
        (&closing, "", "60s", Ok(())),
        (&closing, "until: END", "60s", Err("before until matched")),
        (&lingering, "", "200ms", Err("timed out")),
        (&lingering, "until: END", "200ms", Err("timed out")),
    ] {
        let keys = format!("ready: [{{equals: imok}}]\ntimeout: {timeout}");
        assert_verdict(&check_peer(app, source_keys, &keys), wanted);
    }
}

#[test]
fn a_close_with_no_reply_is_silence_if_a_rule_wants_one() {
    let app = App::tcp(|stream| _ = stream.read_exact(&mut [0; 4]));
    assert_passes(&check_peer(&app, "send: ruok", ""));
    let ran = check_peer(&app, "send: ruok", "ready: [{not: {contains: ERROR}}]");
    assert_fails(&ran, "closed with no answer");
}

#[test]
fn alive_if_connects_keeps_liveness_while_a_silent_server_accepts() {
    let app = App::tcp(wait_for_hangup);
    let source = format!("tcp: {{address: '{}', until: PONG, aliveIfConnects: true}}", app.address);
    let shim = Shim::start(&one_check(&format!("{source}\ntimeout: 200ms\nlive: []")));
    eventually("only readiness fails", || probes(&shim) == [503, 200, 200]);
    drop(app);
    shim.expect_eventually("/livez", 503);
}

#[test]
fn exact_bytes_go_out_and_text_that_could_be_meant_as_bytes_is_refused() {
    let app = App::tcp(|stream| {
        let mut got = [0; 3];
        _ = stream.read_exact(&mut got).and_then(|()| write!(stream, "{got:02x?}"));
    });
    let rules = "ready: [{equals: '[00, 96, ff]'}]";
    assert_passes(&check_peer(&app, "send: {hex: '00 96FF'}", rules));
    assert_passes(&check_peer(&app, "send: !!binary AJb/", rules));
    assert_refused(&check_peer(&app, r#"send: "\x00\x96\xff""#, rules), "hex");
    assert_refused(&check_peer(&app, "send: {hex: '0 9 6'}", rules), "pairs of hex digits");
}

#[test]
fn the_rules_see_the_last_reply_of_a_dialogue() {
    let app = App::tcp(|stream| {
        _ = stream.write_all(b"hello\nagain\n");
        let lines = BufReader::new(&*stream).lines().map_while(Result::ok);
        for line in lines.take_while(|line| line != "bye").take(2) {
            _ = writeln!(&*stream, "got {line}");
        }
    });
    let steps = r#"steps: [{until: hello}, {until: 'again\n'}, {send: "a\n", until: '\n'}, {send: "bye\n"}]"#;
    assert_passes(&check_peer(&app, steps, "ready: [{equals: got a}]"));
    assert_passes(&check_peer(&app, &steps.replace("bye", "b"), "ready: [{equals: got b}]"));
    assert_refused(&check_peer(&app, &format!("{steps}, send: b"), ""), "beside steps");
}

#[test]
fn a_socket_needs_no_address() {
    let folder = Folder::new();
    let source = format!("tcp: {{socket: {}}}", folder.path("app.sock"));
    assert_fails(&check(&source), "connection refused");
    let _listener = UnixListener::bind(folder.path("app.sock")).unwrap();
    assert_passes(&check(&source));
}
