//! The probe port's paths, and the dialects that its callers speak.

use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use crate::kit::*;

const GET: &[u8] = b"GET /healthz HTTP/1.0\r\n\r\n";

fn running() -> (App, Shim) {
    let app = App::saying("RUNNING");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    (app, shim)
}

fn proxy_v2(command: u8, family: u8, length: u16) -> Vec<u8> {
    let head = [&b"\r\n\r\n\0\r\nQUIT\n"[..], &[command, family], &length.to_be_bytes()].concat();
    [head, vec![b'\n'; length.into()]].concat()
}

#[test]
fn each_path_answers_for_its_own_lists() {
    let (app, cache) = (App::saying("STARTING"), App::saying(""));
    let shim = Shim::start(&format!(
        "{}{}paths: {{/status: ready, /alive: live, /begun: startup}}",
        watching(&app, &format!("{STATE_RULES}\nstartup: [{{equals: RUNNING}}]")),
        entry("cache", &format!("http: {}", cache.url())),
    ));
    for (status, body, paths) in [
        (200, "ok", "/livez /livez/app /alive /alive?a=b /readyz/cache /selfz"),
        (503, "failing", "/ /healthz /readyz /readyz/app /status /startupz /startupz/app /begun"),
        (404, "not found", "/livez/cache /readyz/other /readyzz /drain /status/more"),
    ] {
        for path in paths.split(' ') {
            let reply = get(shim.probes, path).unwrap();
            assert_eq!((reply.status, &*reply.body), (status, body), "{path}");
            assert_eq!(header(&reply.head, "Cache-Control"), Some("no-store"), "{path}");
        }
    }
    assert_eq!(shim.body("/readyz?verbose"), "failing\napp: failing\ncache: passing\n");
}

#[test]
fn selfz_and_metrics_never_call_the_app() {
    let (app, shim) = running();
    assert_eq!([shim.probe("/selfz"), shim.probe("/metrics")], [200, 200]);
    assert_eq!(app.hits(), 0);
}

#[test]
fn every_dialect_gets_the_same_verdict() {
    let (app, shim) = running();
    for (state, status, word) in [("RUNNING", 200, "ok"), ("STARTING", 503, "failing")] {
        app.say(200, state);
        for request in [
            "GET / HTTP/1.0\r\n\r\n",
            "GET / HTTP/1.0\n\n",
            "HEAD /healthz HTTP/1.0\r\n\r\n",
            "OPTIONS / HTTP/1.0\r\n\r\n",
            "OPTIONS * HTTP/1.0\r\n\r\n",
            "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n",
            "GET /healthz HTTP/1.1\r\nHost: outbound|80||web\r\nconnection: Close\r\n\r\n",
            "GET http://web/healthz HTTP/1.1\r\nHost: web\r\nConnection: close\r\n\r\n",
        ] {
            let reply = exchange(shim.probes, request.as_bytes()).unwrap();
            let body = if request.starts_with("HEAD") { "" } else { word };
            assert_eq!((reply.status, &*reply.body), (status, body), "{request:?}");
        }
    }
}

#[test]
fn a_proxy_prefix_may_be_split_at_any_byte() {
    let (_app, shim) = running();
    let v1 = b"PROXY TCP4 127.0.0.9 127.0.0.1 50000 80\r\n".to_vec();
    for prefix in [v1, b"PROXY UNKNOWN\r\n".into(), proxy_v2(0x20, 0, 0), proxy_v2(0x21, 0x11, 12)]
    {
        let whole = [&prefix, GET].concat();
        for at in 0..=prefix.len() + 1 {
            let mut stream = TcpStream::connect(shim.probes).unwrap();
            stream.set_nodelay(true).unwrap();
            stream.write_all(&whole[..at]).unwrap();
            // Once a later connection has been answered, the first part has been read.
            assert_eq!(shim.probe("/selfz"), 200);
            stream.write_all(&whole[at..]).unwrap();
            assert_eq!(Reply::read(&mut stream).unwrap().status, 200, "{prefix:?} split at {at}");
        }
    }
    let longest = [&proxy_v2(0x21, 0x11, u16::MAX), GET].concat();
    assert_eq!(exchange(shim.probes, &longest).unwrap().status, 200);
}

#[test]
fn a_kept_connection_gets_a_fresh_verdict_each_time() {
    let (app, shim) = running();
    let mut stream = TcpStream::connect(shim.probes).unwrap();
    stream.set_read_timeout(Some(MAX_WAIT)).unwrap();
    for (state, status) in [("RUNNING", "200"), ("STARTING", "503"), ("RUNNING", "200")] {
        app.say(200, state);
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: web\r\n\r\n").unwrap();
        // An answer is framed as a request is.
        assert_has(&read_request(&mut stream).unwrap(), &format!("HTTP/1.1 {status} "));
    }
}

#[test]
fn a_caller_that_half_closes_is_still_answered() {
    let (app, shim) = running();
    let gate = Gate::before(&app, "RUNNING");
    let mut stream = TcpStream::connect(shim.probes).unwrap();
    stream.write_all(GET).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    eventually("the fetch begins", || app.hits() == 1);
    drop(gate);
    assert_eq!(Reply::read(&mut stream).unwrap().status, 200);
}

#[test]
fn tcp_checks_and_malformed_requests_leave_no_trace() {
    let (app, shim) = running();
    let oversized = format!("GET /healthz HTTP/1.1\r\nA: {}", "b".repeat(100_000));
    for bytes in [&b""[..], b"PROXY UNKNOWN\r\n", b"\x16\x03\x01\0", b"GET /", oversized.as_bytes()]
    {
        for linger in [None, Some(Duration::ZERO)] {
            let mut stream = TcpStream::connect(shim.probes).unwrap();
            socket2::SockRef::from(&stream).set_linger(linger).unwrap();
            _ = stream.write_all(bytes);
        }
    }
    assert_eq!(shim.probe("/selfz"), 200);
    assert_eq!((app.hits(), shim.log().lines().count()), (0, 1));
}

#[test]
fn nothing_on_the_probe_port_starts_a_drain() {
    let (_app, shim) = running();
    for (path, status) in [("/drain", 404), ("/drained", 405), ("/readyz", 405)] {
        let reply = request(shim.probes, "POST", path, &["Probeshim-Admin: 1"]).unwrap();
        assert_eq!(reply.status, status, "{path}");
    }
    assert_eq!(shim.probe("/readyz"), 200);
}

#[test]
fn a_bare_port_listens_on_both_families() {
    let (app, folder) = (App::saying(""), Folder::new());
    let mut command = probeshim();
    let config = folder.write("config", watching(&app, ""));
    command.args(["serve", "--listen", "0", "--admin", "0", "-c", &config]);
    let shim = Shim::spawn(command, tempfile::tempdir().unwrap());
    for ip in loopback_addresses() {
        assert_eq!(get((ip, shim.probes.port()).into(), "/readyz").unwrap().status, 200, "{ip}");
    }
}

/// A method, a path and a body.
type Http2Request<'a> = (&'a str, &'a str, &'a [u8]);

/// The status, the body and the `grpc-status` of each request, all sent on one HTTP/2 connection.
pub fn ask_in_http2(shim: &Shim, requests: &[Http2Request]) -> Vec<(u16, Vec<u8>, String)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let stream = tokio::net::TcpStream::connect(shim.probes).await.unwrap();
        let (mut sender, connection) = h2::client::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        let mut answers = Vec::new();
        for (method, path, body) in requests {
            let kind = if *method == "POST" { "application/grpc" } else { "text/plain" };
            let request = http::Request::builder().method(*method).header("content-type", kind);
            let request = request.uri(format!("http://pod{path}")).body(()).unwrap();
            let (response, mut upload) = sender.send_request(request, false).unwrap();
            upload.send_data(body.to_vec().into(), true).unwrap();
            let (head, mut download) = response.await.unwrap().into_parts();
            let body = download.data().await.map(Result::unwrap).unwrap_or_default();
            let trailers = download.trailers().await.unwrap().unwrap_or_default();
            let code = trailers.get("grpc-status").map_or("", |code| code.to_str().unwrap());
            answers.push((head.status.as_u16(), body.to_vec(), code.to_owned()));
        }
        answers
    })
}

#[test]
fn http2_and_grpc_get_the_same_verdicts() {
    type Wanted<'a> = (u16, &'a [u8], &'a str);
    const CHECK: &str = "/grpc.health.v1.Health/Check";
    const EMPTY: &[u8] = b"\0\0\0\0\0";
    const SERVING: &[u8] = b"\0\0\0\0\x02\x08\x01";
    const NOT_SERVING: &[u8] = b"\0\0\0\0\x02\x08\x02";
    let (app, shim) = running();
    for (state, status, word, message, strict) in [
        ("RUNNING", 200, "ok", SERVING, (SERVING, "0")),
        ("STARTING", 503, "failing", NOT_SERVING, (&[][..], "14")),
    ] {
        app.say(200, state);
        let cases: [(Http2Request, Wanted); 9] = [
            (("GET", "/healthz", b""), (status, word.as_bytes(), "")),
            (("HEAD", "/healthz", b""), (status, b"", "")),
            (("POST", CHECK, EMPTY), (200, message, "0")),
            (("POST", CHECK, b"\0\0\0\0\x07\x0a\x05livez"), (200, SERVING, "0")),
            (("POST", CHECK, b"\0\0\0\0\x09\x0a\x07drained"), (200, b"", "5")),
            (("POST", CHECK, b"\0\0\0\0\x09cut"), (200, b"", "3")),
            (("POST", "/grpc.health.v1.Health/Watch", EMPTY), (200, b"", "12")),
            (("POST", "/probeshim.v1.Health/Ready", EMPTY), (200, strict.0, strict.1)),
            (("POST", "/probeshim.v1.Health/Ready", b""), (200, strict.0, strict.1)),
        ];
        let answers = ask_in_http2(&shim, &cases.map(|case| case.0));
        for ((request, wanted), (status, body, code)) in cases.into_iter().zip(answers) {
            assert_eq!((status, &*body, &*code), wanted, "{request:?} while {state}");
        }
    }
    assert_eq!(shim.status()["drain"]["balancers"][0]["address"], "127.0.0.1");
}
