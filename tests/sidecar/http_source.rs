//! The `http` source, against apps that misbehave and habits that HTTP libraries have.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixListener;
use std::thread;
use std::time::Duration;

use crate::kit::*;

const RULES: &str = "maxBody: 1MiB\nready: [{contains: READY}, {not: {contains: DRAINING}}]";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const SHORT: &str = "HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\nREADY";

fn gzipped(body: impl AsRef<[u8]>) -> Vec<u8> {
    response(200, &["Content-Encoding: gzip"], body)
}

fn in_charset(charset: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    response(200, &[&format!("Content-Type: text/plain; charset={charset}")], body)
}

fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    response(200, &[], body)
}

fn dots(count: usize) -> String {
    ".".repeat(count)
}

fn check_answer(answer: Vec<u8>, rules: &str) -> Ran {
    let app = App::saying("");
    app.send(answer);
    run_with_config(watching(&app, rules), &["check"])
}

#[test]
fn an_unusual_but_whole_answer_passes() {
    let after = |interim: &str| [interim.as_bytes(), &ok("READY")].concat();
    let padding: Vec<_> = (0..150).map(|n| format!("X-Pad-{n}: {}", dots(200))).collect();
    let padding: Vec<_> = padding.iter().map(String::as_str).collect();
    for (name, answer) in [
        ("chunks", format!("{CHUNKED}2\r\nRE\r\n3;a=b\r\nADY\r\n0\r\nA: b\r\n\r\n").into_bytes()),
        ("HTTP/1.0 ended by the close", b"HTTP/1.0 200 OK\r\n\r\nREADY".into()),
        ("100 first", after("HTTP/1.1 100 Continue\r\n\r\n")),
        ("103 first", after("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")),
        ("no reason phrase", b"HTTP/1.1 200 \r\nContent-Length: 5\r\n\r\nREADY".into()),
        ("bare line feeds", b"HTTP/1.1 200 OK\nContent-Length: 5\n\nREADY".into()),
        ("a folded header", response(200, &["X-Long: a\r\n b"], "READY")),
        ("a space in a header's name", response(200, &["App Version: 3"], "READY")),
        ("a charset for a coding", response(200, &["Content-Encoding: UTF-8"], "READY")),
        ("another version", b"HTTP/2.0 200 OK\r\nContent-Length: 5\r\n\r\nREADY".into()),
        ("two spaces, no phrase", b"HTTP/1.1  200\r\nContent-Length: 5\r\n\r\nREADY".into()),
        ("a control code in the phrase", b"HTTP/1.0 200 \x01\xff\r\n\r\nREADY".into()),
        ("a repeated length", response(200, &["Content-Length: 5"], "READY")),
        ("chunked, said by 1.0", b"HTTP/1.0 200\r\nTransfer-Encoding: chunked\r\n\r\nREADY".into()),
        ("more than its length", [ok("READY"), b"DRAINING".into()].concat()),
        ("thousands of headers", response(200, &["Set-Cookie: a=b"; 5000], "READY")),
        ("many headers", response(200, &padding, "READY")),
        ("exactly maxBody", ok(dots((1 << 20) - 5) + "READY")),
        ("gzip, unasked", gzipped(gzip("READY"))),
        ("gzip in two members", gzipped([gzip("REA"), gzip("DY")].concat())),
        ("a UTF-8 BOM", ok("\u{feff}READY")),
        ("stray bytes", in_charset("utf-8", b"\xc3\x28\xffREADY\xe2\x82")),
        ("UTF-16 by its BOM", ok(utf16le("\u{feff}READY"))),
        ("UTF-16 by its charset", in_charset("\"UTF-16LE\"", utf16le("READY"))),
    ] {
        let ran = check_answer(answer, RULES);
        assert_eq!(ran.code, 0, "{name}: {}", ran.output());
    }
}

#[test]
fn a_wrong_cut_or_oversized_answer_fails_and_says_why() {
    let packed = gzip("READY");
    let bomb = [packed.clone(), gzip(dots(1 << 20)).repeat(200)].concat();
    for (answer, why) in [
        (ok("STARTING"), "saw \"STARTING\""),
        (ok(""), "saw \"\""),
        (response(500, &[], "READY"), "saw 500"),
        (response(200, &["X-Status: READY"], "see above"), "saw \"see above\""),
        (ok(format!("READY{}DRAINING", dots(900_000))), "false   not {contains: DRAINING}"),
        (ok(dots((1 << 20) - 4) + "READY"), "too large"),
        (format!("HTTP/1.0 200 OK\r\n\r\nREADY{}", dots(2 << 20)).into_bytes(), "too large"),
        (gzipped(bomb), "too large"),
        (SHORT.into(), "broken answer"),
        (format!("{CHUNKED}5\r\nREADY\r\n").into_bytes(), "broken answer"),
        (b"\0\x01\xfe hello\r\n\r\nREADY".into(), "broken answer"),
        (Vec::new(), "closed with no answer"),
    ] {
        assert_fails(&check_answer(answer, RULES), why);
    }
}

#[test]
fn a_body_that_cannot_be_decoded_fails_under_not_too() {
    let packed = gzip("all is well");
    let utf32: Vec<u8> = "DRAINING".chars().flat_map(|c| u32::from(c).to_be_bytes()).collect();
    for (answer, why) in [
        (response(200, &["Content-Encoding: br"], "all is well"), "cannot decode"),
        (response(200, &["Content-Encoding: gzip, gzip"], &packed), "cannot decode"),
        (gzipped("all is well"), "cannot decode"),
        (gzipped(&packed[..packed.len() - 8]), "cannot decode"),
        (in_charset("utf-32", utf32), "charset"),
    ] {
        assert_fails(&check_answer(answer, "ready: [{not: {contains: DRAINING}}]"), why);
    }
}

#[test]
fn a_declared_charset_is_found_however_the_header_is_written() {
    for charset in ["ISO-8859-1", "latin1;", "latin1 ; q=1", "latin1; flag", "latin1, text/plain"] {
        let ran = check_answer(in_charset(charset, b"pr\xeat"), "ready: [{contains: prêt}]");
        assert_eq!(ran.code, 0, "{charset}: {}", ran.output());
    }
}

#[test]
fn one_deadline_covers_the_whole_answer() {
    fn drip(stream: &mut TcpStream) {
        while stream.write_all(b".").is_ok() {
            thread::sleep(Duration::from_millis(20));
        }
    }
    let app = App::saying("");
    let stall: fn(&mut TcpStream) = wait_for_hangup;
    for (start, then) in [("", stall), (SHORT, stall), (SHORT, drip), ("HTTP/1.1 200 ", drip)] {
        app.behave(move |_, stream| {
            _ = stream.write_all(start.as_bytes());
            then(stream);
        });
        let config = watching(&app, &format!("{RULES}\ntimeout: 200ms"));
        assert_fails(&run_with_config(config, &["check"]), "timed out");
    }
}

#[test]
fn an_endless_body_and_a_reset_fail_without_waiting_for_the_deadline() {
    let app = App::saying("");
    app.behave(|_, stream| {
        _ = write!(stream, "{CHUNKED}5\r\nREADY\r\n");
        let chunk = format!("1000\r\n{}\r\n", dots(0x1000));
        while stream.write_all(chunk.as_bytes()).is_ok() {}
    });
    assert_fails(&run_with_config(watching(&app, RULES), &["check"]), "too large");
    app.behave(|_, stream| {
        _ = stream.write_all(b"HTTP/1.0 200 OK\r\n\r\nREADY");
        socket2::SockRef::from(&*stream).set_linger(Some(Duration::ZERO)).unwrap();
    });
    assert_fails(&run_with_config(watching(&app, RULES), &["check"]), "reset");
}

#[test]
fn each_fetch_has_a_new_connection_even_if_the_app_keeps_them_open() {
    let app = App::saying("");
    app.behave(|_, stream| {
        for byte in ok("READY") {
            _ = stream.write_all(&[byte]);
        }
        while read_request(stream).is_some() {
            _ = stream.write_all(&ok("READY"));
        }
    });
    let shim = Shim::start(&watching(&app, RULES));
    assert_eq!([shim.probe("/readyz"), shim.probe("/readyz")], [200, 200]);
    assert_eq!(app.hits(), 2);
    drop(app);
    shim.expect_eventually("/readyz", 503);
}

#[test]
fn no_redirect_is_followed_and_nothing_is_retried() {
    let (app, target) = (App::saying(""), App::saying("READY"));
    let shim = Shim::start(&watching(&app, RULES));
    for answer in [response(302, &[&format!("Location: {}", target.url())], "READY"), Vec::new()] {
        app.send(answer);
        assert_eq!(shim.probe("/readyz"), 503);
    }
    assert_eq!((app.hits(), target.hits()), (2, 0));
}

#[test]
fn a_204_becomes_exactly_200() {
    let app = App::saying("");
    app.send(b"HTTP/1.1 204 No Content\r\n\r\n".into());
    assert_eq!(Shim::start(&watching(&app, "")).probe("/readyz"), 200);
}

#[test]
fn proxy_variables_are_ignored_and_no_ca_files_are_needed() {
    let (app, proxy, empty) = (App::saying("READY"), App::saying("READY"), Folder::new());
    let shim = Shim::start_with(&watching(&app, RULES), |command| {
        command.env_clear().env("SSL_CERT_FILE", empty.path("none"));
        command.env("SSL_CERT_DIR", empty.path(""));
        command.args(["-c", &empty.write("config", watching(&app, RULES))]);
        for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"] {
            command.env(name, format!("http://{}", proxy.address));
        }
    });
    assert_eq!(shim.probe("/readyz"), 200);
    assert_eq!((app.hits(), proxy.hits()), (1, 0));
}

#[test]
fn the_request_is_the_configured_one_and_holds_nothing_of_the_callers() {
    let app = App::saying("");
    let source = format!(
        "http:\n  url: {}?full=1\n  method: POST\n  headers: {{Host: shop.test}}\n  body: ping",
        app.url()
    );
    let shim = Shim::start(&one_check(&source));
    let headers = ["Cookie: caller", "User-Agent: caller", "X-Forwarded-For: caller"];
    assert_eq!(request(shim.probes, "GET", "/readyz?caller", &headers).unwrap().status, 200);
    let sent = &app.requests()[0];
    assert!(sent.starts_with("POST /status?full=1 HTTP/1.1\r\n"), "{sent}");
    assert!(sent.ends_with("\r\n\r\nping"), "{sent}");
    assert_eq!(header(sent, "Host"), Some("shop.test"));
    assert_lacks(sent, "caller");
}

#[test]
fn an_answer_to_head_has_no_body_to_wait_for() {
    let app = App::saying("");
    app.send(b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 99999999\r\n\r\n".into());
    assert_passes(&check(&format!("http: {{url: '{}', method: HEAD}}", app.url())));
}

#[test]
fn localhost_reaches_an_app_on_either_loopback_address() {
    for ip in loopback_addresses() {
        let app = App::saying_on(&SocketAddr::new(ip, 0).to_string(), "READY");
        let port = app.address.port();
        assert_passes(&check(&format!("http: http://localhost:{port}\n{RULES}")));
        assert_passes(&check(&format!("tcp: localhost:{port}")));
    }
}

#[test]
fn one_metric_is_found_in_a_6_mb_page() {
    let others: String =
        (0..150_000).map(|n| format!("requests_total{{path=\"/item/{n:06}\"}} 12345\n")).collect();
    assert!(others.len() > 6_000_000);
    let page = ok(others + "queue_depth 3\n");
    assert_passes(&check_answer(page, "ready: [{metric: queue_depth, equals: 3}]"));
}

#[test]
fn a_unix_socket_takes_the_place_of_the_address() {
    let folder = Folder::new();
    let socket = folder.path("app.sock");
    let keys = format!("http: {{url: 'http://localhost/ping', socket: {socket}}}\n{RULES}");
    assert_fails(&check(&keys), "cannot connect");
    let listener = UnixListener::bind(&socket).unwrap();
    let app = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let request = read_request(&mut stream).unwrap();
        stream.write_all(&ok("READY")).unwrap();
        request
    });
    assert_passes(&check(&keys));
    assert_has(&app.join().unwrap(), "GET /ping ");
}

#[test]
fn credentials_are_read_anew_for_each_fetch() {
    let (app, folder) = (App::saying(""), Folder::new());
    let file = folder.path("secret");
    for (auth, first, second) in [
        (format!("bearerFile: {file}"), "Bearer one", "Bearer two"),
        (format!("username: me, passwordFile: {file}"), "Basic bWU6b25l", "Basic bWU6dHdv"),
    ] {
        let source = format!("http: {{url: '{}', auth: {{{auth}}}}}", app.url());
        let shim = Shim::start(&one_check(&source));
        assert_eq!(shim.probe("/readyz"), 503);
        shim.expect_log(&file);
        for (content, sent) in [("one\n", first), ("two\r\n", second)] {
            folder.write("secret", content);
            assert_eq!(shim.probe("/readyz"), 200);
            assert_eq!(header(&app.requests().pop().unwrap(), "Authorization"), Some(sent));
        }
        std::fs::remove_file(&file).unwrap();
    }
}

#[test]
fn a_password_in_the_url_is_basic_auth() {
    let app = App::saying("");
    assert_passes(&check(&format!("http: http://me:p%40ss@{}/", app.address)));
    assert_eq!(header(&app.requests()[0], "Authorization"), Some("Basic bWU6cEBzcw=="));
}

#[test]
fn alive_path_keeps_liveness_only_while_the_server_answers_there() {
    let app = App::saying("");
    let source = format!("http: {{url: '{}', alivePath: /alive}}", app.url());
    let shim = Shim::start(&one_check(&format!("{source}\ntimeout: 500ms\n{STATE_RULES}")));
    app.behave(|request, stream| match request.starts_with("GET /alive ") {
        true => _ = stream.write_all(&response(404, &[], "no such page")),
        false => wait_for_hangup(stream),
    });
    eventually("only readiness fails", || probes(&shim) == [503, 200, 200]);
    app.behave(|_, stream| wait_for_hangup(stream));
    assert_eq!(shim.probe("/livez"), 503);
    // Only a timeout is excused: not a rule that fails, nor a close.
    for answer in [ok("ERROR"), Vec::new()] {
        app.behave(move |request, stream| match request.starts_with("GET /alive ") {
            true => _ = stream.write_all(&ok("")),
            false => _ = stream.write_all(&answer),
        });
        shim.expect_eventually("/livez", 503);
    }
}

#[test]
fn an_answer_that_comes_before_the_request_is_read_passes() {
    let app = App::tcp(|stream| {
        _ = stream.write_all(&ok("READY"));
        wait_for_hangup(stream);
    });
    let shim = Shim::start(&watching(&app, RULES));
    assert!((0..50).all(|_| shim.probe("/readyz") == 200));
}

#[test]
fn a_body_that_no_rule_reads_is_read_as_the_kubelet_does() {
    let rules = "ready: [{status: 200}, {header: X-Down, exists: false}]";
    assert_passes(&check_answer(ok(dots(9 << 20)), rules));
    assert_passes(&check_answer(response(200, &["Content-Encoding: br"], "?"), rules));
    assert_passes(&check_answer(format!("{SHORT}{}", dots(11_000)).into(), rules));
    assert_fails(&check_answer(SHORT.into(), rules), "cut short");
    let endless = App::saying("");
    endless.behave(|_, stream| {
        _ = stream.write_all(CHUNKED.as_bytes());
        while stream.write_all(b"4\r\nmore\r\n").is_ok() {}
    });
    assert_passes(&run_with_config(watching(&endless, rules), &["check"]));
}

#[test]
fn redirects_are_followed_on_the_same_host_only() {
    let (app, elsewhere) = (App::saying(""), App::saying_on("127.0.0.2:0", "READY"));
    let away = elsewhere.url();
    app.behave(move |request, stream| {
        let location = match request.split([' ', '/']).nth(2).unwrap().parse::<u32>() {
            Ok(0) => return drop(stream.write_all(&ok("READY"))),
            Ok(left) => (left - 1).to_string(),
            Err(_) => away.clone(),
        };
        _ = stream.write_all(&response(302, &[&format!("Location: {location}")], ""));
    });
    for (path, wanted) in [("10", Ok(())), ("11", Err("over 10 redirects")), ("away", Err("302"))] {
        let keys = "method: POST, body: ping, followRedirects: true, headers: {X-Key: hunter2}";
        let source = format!("http: {{url: 'http://{}/{path}', {keys}}}", app.address);
        assert_verdict(&check(&format!("{source}\n{RULES}")), wanted);
    }
    let last = &app.requests()[10];
    assert!(last.starts_with("GET /0 ") && header(last, "X-Key") == Some("hunter2"), "{last}");
    assert_eq!(elsewhere.hits(), 0);
}

#[test]
fn http2_is_spoken_with_prior_knowledge() {
    // The sidecar's own probe port speaks it.
    let server = Shim::start("checks: {a: {file: /}}");
    let source = format!("http: {{url: 'http://{}/readyz', http2: true}}", server.probes);
    assert_passes(&check(&format!("{source}\nready: [{{equals: ok}}]")));
    let old = App::saying("");
    assert_fails(&check(&format!("http: {{url: '{}', http2: true}}", old.url())), "HTTP/2");
}

#[test]
fn an_http2_answer_may_come_in_thousands_of_tiny_frames() {
    const DATA: u8 = 0;
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    const END_STREAM: u8 = 1;
    const END_HEADERS: u8 = 4;
    const STATUS_200: &[u8] = &[0x88];
    let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream], payload].concat()
    };
    for (line, count) in [("a line\n", 5000), ("x", 60_000)] {
        let app = App::tcp(move |stream| {
            stream.write_all(&frame(SETTINGS, 0, 0, b"")).unwrap();
            // Reads the client's preface, and its frames up to the request.
            stream.read_exact(&mut [0; 24]).unwrap();
            let mut header = [0; 9];
            while header[3] != HEADERS {
                stream.read_exact(&mut header).unwrap();
                stream.read_exact(&mut vec![0; header[2].into()]).unwrap();
            }
            let answer = [
                frame(HEADERS, END_HEADERS, 1, STATUS_200),
                frame(DATA, 0, 1, line.as_bytes()).repeat(count),
                frame(DATA, END_STREAM, 1, b"done"),
            ];
            _ = stream.write_all(&answer.concat());
            wait_for_hangup(stream);
        });
        for rules in ["[]", "[{contains: done}]"] {
            let source = format!("http: {{url: '{}', http2: true}}", app.url());
            assert_passes(&check(&format!("{source}\nready: {rules}")));
        }
    }
}

#[test]
fn a_file_may_supply_any_string_and_is_read_on_each_fetch() {
    let (app, folder) = (App::saying(""), Folder::new());
    let file = format!("${{file:{}}}", folder.path("value"));
    let source = format!(
        "http: {{url: 'http://me:{file}@{}/{file}', method: PUT, body: '{file}'}}",
        app.address
    );
    let shim = Shim::start(&one_check(&source));
    for (value, encoded) in [("one", "bWU6b25l"), ("t/o", "bWU6dC9v")] {
        folder.write("value", format!("{value}\n"));
        assert_eq!(shim.probe("/readyz"), 200);
        let sent = app.requests().pop().unwrap();
        assert!(sent.starts_with(&format!("PUT /{value} ")) && sent.ends_with(value), "{sent}");
        assert_has(&sent, encoded);
    }
}
