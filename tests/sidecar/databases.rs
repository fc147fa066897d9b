//! The database sources against scripted servers. tests/servers has the real ones.

use std::io::{Read, Write};
use std::net::{Shutdown, UdpSocket};
use std::time::Duration;

use fastrand::Rng;

use crate::kit::*;
use crate::starved::assert_peak_within_limit;

fn postgres(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag], &(body.len() as u32 + 4).to_be_bytes()[..], body].concat()
}

fn postgres_session() -> Vec<u8> {
    let column =
        |name: &str, oid: u32| [name.as_bytes(), &[0; 7], &oid.to_be_bytes(), &[0; 8]].concat();
    let columns = [column("n", 1700), column("b", 16), column("t", 25), column("z", 23)].concat();
    let row = b"\0\x04\0\0\0\x041.50\0\0\0\x01t\0\0\0\x03a\"b\xff\xff\xff\xff";
    [
        postgres(b'R', &[0; 4]),
        postgres(b'S', b"TimeZone\0UTC\0"),
        postgres(b'Z', b"I"),
        postgres(b'T', &[&[0, 4], &columns[..]].concat()),
        postgres(b'D', row),
        postgres(b'C', b"SELECT 1\0"),
        postgres(b'Z', b"I"),
    ]
    .concat()
}

fn mysql(sequence: u8, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_le_bytes()[..3], &[sequence], payload].concat()
}

fn mysql_session() -> Vec<u8> {
    let greeting = [
        &b"\x0a9.0.0\0\x01\0\0\0abcdefgh\0\xff\xf7\x2d\x02\0\xff\xff\x15"[..],
        &[0; 10],
        b"ijklmnopqrst\0caching_sha2_password\0",
    ];
    let column = |name: u8, kind: u8| {
        [&b"\x03def\0\0\0\x01"[..], &[name], b"\0\x0c\x2d\0\x01\0\0\0", &[kind], &[0; 5]].concat()
    };
    let (ok, end) = (b"\0\0\0\x02\0\0\0", b"\xfe\0\0\x02\0");
    [
        mysql(0, &greeting.concat()),
        mysql(2, b"\x01\x03"),
        mysql(3, ok),
        mysql(1, ok),
        mysql(1, b"\x02"),
        mysql(2, &column(b'n', 8)),
        mysql(3, &column(b'z', 253)),
        mysql(4, end),
        mysql(5, b"\x0212\xfb"),
        mysql(6, end),
    ]
    .concat()
}

fn mongodb_reply(ok: f64) -> Vec<u8> {
    let document = bson::rawdoc! {"hosts": ["a"], "last": {"n": 7_i64}, "code": 91, "ok": ok};
    let header = [21 + document.as_bytes().len() as u32, 9, 1, 2013].map(u32::to_le_bytes);
    [header.as_flattened(), &[0; 5], document.as_bytes()].concat()
}

/// Each source's keys, all that its server sends, and the body that the rules then see.
fn sessions() -> [(&'static str, &'static str, Vec<u8>, &'static str); 5] {
    [
        (
            "postgres",
            "query: select",
            postgres_session(),
            r#"{"rows":[{"n":1.50,"b":true,"t":"a\"b","z":null}]}"#,
        ),
        (
            "mysql",
            "user: me, password: hunter2, query: select",
            mysql_session(),
            r#"{"rows":[{"n":12,"z":null}]}"#,
        ),
        (
            "redis",
            "password: 'a \"b', command: ROLE",
            b"+OK\r\n*3\r\n$6\r\nmaster\r\n:7\r\n*2\r\n*0\r\n*1\r\n$-1\r\n".into(),
            r#"["master",7,[[],[null]]]"#,
        ),
        (
            "redis",
            "command: [cluster, info]",
            b"$29\r\n# A: b\r\ncluster_state:ok\r\nn:1\r\n".into(),
            r#"{"cluster_state":"ok","n":"1"}"#,
        ),
        ("mongodb", "", mongodb_reply(1.0), r#"{"code":91,"hosts":["a"],"last":{"n":7},"ok":1.0}"#),
    ]
}

/// Sends `bytes` whatever it is asked, and then ends its side.
fn script(app: &App, bytes: Vec<u8>) {
    app.behave(move |_, stream| {
        _ = stream.write_all(&bytes).and_then(|()| stream.shutdown(Shutdown::Write));
        wait_for_hangup(stream);
    });
}

fn watch(app: &App, kind: &str, keys: &str, lists: &str) -> Shim {
    Shim::start(&one_check(&format!("{kind}: {{address: '{}', {keys}}}\n{lists}", app.address)))
}

#[test]
fn a_whole_reply_becomes_json_and_no_part_of_one_is_ready_or_restarts() {
    for (kind, keys, session, json) in sessions() {
        let app = App::tcp(|_| {});
        let shim = watch(&app, kind, keys, &format!("ready: [{{equals: '{json}'}}]\nlive: []"));
        for cut in 1..session.len() {
            script(&app, session[..cut].into());
            assert_eq!(probes(&shim), [503, 200, 200], "{kind}, cut at {cut}");
        }
        script(&app, session);
        assert_eq!(shim.probe("/readyz"), 200, "{kind}");
        script(&app, Vec::new());
        // That is how MongoDB says that it has no connections left.
        let wanted = if kind == "mongodb" { [503, 200, 200] } else { [503; 3] };
        assert_eq!(probes(&shim), wanted, "{kind}, closed with no answer");
        drop(app);
        assert_eq!(probes(&shim), [503; 3], "{kind}, refused");
    }
}

#[test]
fn a_huge_reply_of_any_shape_stays_within_the_memory_limit() {
    let not_utf8 = vec![0xff; 8_000_000];
    let around = |before: &[u8], after: &[u8]| [before, &not_utf8, after].concat();
    let logged_in = [postgres(b'R', &[0; 4]), postgres(b'Z', b"I")].concat();
    let error = postgres(b'E', &around(b"C42000\0M", b"\0\0"));
    let scram = postgres(b'R', b"\0\0\0\x0aSCRAM-SHA-256\0\0");
    let number_column = [&b"\0\x01n"[..], &[0; 7], &23_u32.to_be_bytes(), &[0; 8]].concat();
    let quoted = [&b"\""[..], &[0x7f].repeat(7_999_998), b"\""].concat();
    let quoted_number = [&b"\0\x01"[..], &8_000_000_u32.to_be_bytes(), &quoted].concat();
    let row = [postgres(b'T', &number_column), postgres(b'D', &quoted_number)].concat();
    let greeting = mysql(0, b"\x0a9\0\x01\0\0\0abcdefgh\0\xff\xf7");
    for (kind, keys, reply) in [
        ("redis", "", around(b"-", b"\r\n")),
        ("redis", "password: hunter2", around(b"-", b"\r\n").repeat(2)),
        ("mysql", "", mysql(0, &around(b"\xff\x10\x04", b""))),
        (
            "mysql",
            "user: me, password: hunter2",
            [greeting, mysql(2, &around(b"\xfe", b""))].concat(),
        ),
        ("postgres", "query: select", [&logged_in[..], &error, &error].concat()),
        ("postgres", "query: select", [logged_in, row].concat()),
        (
            "postgres",
            "password: hunter2",
            [scram, postgres(b'R', &around(b"\0\0\0\x0b", b""))].concat(),
        ),
    ] {
        let app = App::tcp(|_| {});
        script(&app, reply);
        let config =
            one_check(&format!("{kind}: {{address: '{}', {keys}}}\nlive: []", app.address));
        let shim = Shim::start(&config);
        assert_eq!(probes(&shim), [503, 200, 200], "{kind}: {keys}");
        assert_peak_within_limit(&shim, &config);
    }
}

fn damaged(random: &mut Rng, whole: &[u8]) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in 0..random.usize(1..4) {
        let (at, any) = (random.usize(..bytes.len()), random.u8(..));
        let byte = *random.choice(&[0, 1, 0x7f, 0xc0, 0xfe, 0xff, b'-', b'9', any]).unwrap();
        if random.u8(..4) == 0 { bytes.insert(at, byte) } else { bytes[at] = byte }
    }
    bytes
}

#[test]
fn no_damage_to_a_reply_fails_liveness_or_stops_the_sidecar() {
    let mut random = Rng::with_seed(5432);
    for (kind, keys, session, _) in sessions() {
        let app = App::tcp(|_| {});
        let shim = watch(&app, kind, keys, "live: []");
        for _ in 0..400 {
            let bytes = damaged(&mut random, &session);
            script(&app, bytes.clone());
            assert_eq!(shim.probe("/livez"), 200, "{kind}: {bytes:?}");
        }
    }
}

#[test]
fn an_error_is_unready_and_says_why_but_restarts_nothing() {
    let starting = postgres(b'E', b"SFATAL\0C57P03\0Mthe system is starting up\0\0");
    let full = postgres(b'E', b"SFATAL\0C53300\0Mtoo many clients\0\0");
    for (kind, keys, reply, why) in [
        ("postgres", "", starting, "57P03 the system is starting up"),
        ("postgres", "query: select", full.clone(), "53300 too many clients"),
        ("mysql", "", mysql(0, b"\xff\x10\x04Too many connections"), "1040 Too many connections"),
        ("mysql", "user: '', password: ''", mysql(0, b"\xff\x69\x04Host is blocked"), "1129 Host"),
        ("redis", "", b"-LOADING the dataset\r\n".into(), "LOADING the dataset"),
        ("redis", "password: hunter2", b"-WRONGPASS no\r\n-NOAUTH no\r\n".into(), "WRONGPASS"),
        ("redis", "command: AUTH s3cretword", b"-ERR no s3cretword\r\n".into(), "ERR no ***"),
        ("redis", "", b"*1\r\n".repeat(100_000), "not Redis's protocol"),
        ("redis", "", b"$999999999999\r\n".into(), "too large"),
        ("mongodb", "", mongodb_reply(0.0), "ok is not 1"),
    ] {
        let app = App::tcp(|_| {});
        script(&app, reply);
        let shim = watch(&app, kind, keys, "live: [{json: $.x, exists: true}]");
        assert_eq!(probes(&shim), [503, 200, 200], "{why}");
        shim.expect_log(why);
    }
    // As for pg_isready.
    let app = App::tcp(|_| {});
    script(&app, full);
    assert_eq!(watch(&app, "postgres", "", "").probe("/readyz"), 200);
}

/// Has a server send `replies`, and returns whether the check is ready and all that the server got.
fn converse(kind: &str, keys: &str, replies: Vec<u8>) -> (bool, String) {
    let (sender, received) = std::sync::mpsc::channel();
    let app = App::tcp(move |stream| {
        _ = stream.write_all(&replies);
        let mut bytes = Vec::new();
        _ = stream.read_to_end(&mut bytes);
        _ = sender.send(String::from_utf8_lossy(&bytes).into_owned());
    });
    (watch(&app, kind, keys, "").probe("/readyz") == 200, received.recv().unwrap())
}

#[test]
fn a_server_that_refuses_the_time_limit_still_gets_the_query() {
    let ready = postgres(b'Z', b"I");
    let refusal = postgres(b'E', b"SERROR\0C42704\0Munknown setting\0\0");
    let done = postgres(b'C', b"SELECT 0\0");
    let replies = [&postgres(b'R', &[0; 4])[..], &ready, &refusal, &ready, &done, &ready].concat();
    for (query, second_try) in
        [("select 1", "select 1"), ("table t", "SET TRANSACTION READ ONLY; table t")]
    {
        let (is_ready, sent) = converse("postgres", &format!("query: {query}"), replies.clone());
        assert!(is_ready, "{sent:?}");
        assert_has(&sent, "statement_timeout");
        let message = postgres(b'Q', format!("{second_try}\0").as_bytes());
        assert_has(&sent, &String::from_utf8_lossy(&message));
    }

    let (ok, refusal) = (b"\0\0\0\x02\0\0\0", mysql(1, b"\xff\xd3\x04only a noop"));
    let greeting = mysql(0, b"\x0a8.0.11-TiDB\0\x01\0\0\0abcdefgh\0\xff\xf7");
    let replies = [greeting, mysql(2, ok), refusal, mysql(1, ok)].concat();
    let (is_ready, sent) = converse("mysql", "user: me, query: select 1", replies.clone());
    assert!(is_ready && sent.contains("max_execution_time"), "{sent:?}");
    assert_lacks(&sent, "READ ONLY");
    // What it refuses here is the read-only session, without which a write is never sent.
    let (is_ready, sent) = converse("mysql", "user: me, query: drop table t", replies);
    assert!(!is_ready && sent.contains("READ ONLY"), "{sent:?}");
    assert_lacks(&sent, "drop table");
}

#[test]
fn an_optional_login_says_when_it_is_refused_and_cannot_carry_a_query() {
    let app = App::tcp(|_| {});
    script(&app, postgres(b'E', b"SFATAL\0C28P01\0Mwrong password\0\0"));
    let shim = watch(&app, "postgres", "password: hunter2, optionalLogin: true", "");
    assert_eq!(shim.probe("/readyz"), 200);
    shim.expect_log("does not take the optional login");

    let config = one_check("mysql: {address: db, user: me, query: select 1, optionalLogin: true}");
    assert_refused(&run_with_config(config, &["validate"]), "a query needs its login");
}

#[test]
fn an_optional_login_passes_at_its_accounts_limit_but_not_at_the_servers() {
    for (code, is_ready) in [(1203u16, true), (1226, true), (1040, false)] {
        let greeting = mysql(0, b"\x0a8.0.11\0\x01\0\0\0abcdefgh\0\xff\xf7");
        let refusal = mysql(2, &[b"\xff", &code.to_le_bytes()[..], b"too many"].concat());
        let replies = [greeting, refusal].concat();
        assert_eq!(
            converse("mysql", "user: me, optionalLogin: true", replies).0,
            is_ready,
            "{code}"
        );
    }
}

#[test]
fn mariadb_with_no_user_is_left_in_mid_login_only_if_it_sees_a_local_client() {
    for (host, later) in [("localhost", "probeshim\0\0\0"), ("10.0.0.7", "native_password\0")] {
        let greeting = b"\x0a11-MariaDB\0\x01\0\0\0abcdefgh\0\xff\xf7";
        let refusal =
            [b"\xff\x15\x04", format!("denied for 'probeshim'@'{host}'").as_bytes()].concat();
        let (sender, logins) = std::sync::mpsc::channel();
        let app = App::tcp(move |stream| {
            _ = stream.write_all(&[mysql(0, greeting), mysql(2, &refusal)].concat());
            let mut login = Vec::new();
            _ = stream.read_to_end(&mut login);
            _ = sender.send(login);
        });
        let shim = watch(&app, "mysql", "", "");
        for ending in ["native_password\0", later] {
            assert_eq!(shim.probe("/readyz"), 200);
            assert!(logins.recv().unwrap().ends_with(ending.as_bytes()), "{host}");
        }
    }
}

#[test]
fn a_server_that_has_begun_to_answer_is_alive_however_late_the_rest_is() {
    let app = App::tcp(|stream| {
        _ = stream.write_all(&[postgres(b'R', &[0; 4]), postgres(b'Z', b"I")].concat());
        wait_for_hangup(stream);
    });
    let shim = watch(&app, "postgres", "query: select", "live: []\ntimeout: 300ms");
    eventually("only readiness fails", || probes(&shim) == [503, 200, 200]);
}

#[test]
fn a_shutdown_that_mongodb_reports_as_an_error_can_start_a_drain() {
    let app = App::tcp(|_| {});
    script(&app, mongodb_reply(0.0));
    let shim = watch(&app, "mongodb", "", "ready: []\ndrainWhen: [{json: $.code, equals: 91}]");
    assert_eq!(shim.body("/readyz"), "draining");
}

#[test]
fn any_password_reaches_redis_as_one_word() {
    let app = App::tcp(|stream| {
        let wanted = b"*3\r\n$4\r\nAUTH\r\n$2\r\nme\r\n$6\r\na \"\r\nb\r\n*1\r\n$4\r\nPING\r\n";
        let mut got = vec![0; wanted.len()];
        if stream.read_exact(&mut got).is_ok() && got == wanted {
            _ = stream.write_all(b"+OK\r\n+PONG\r\n");
        }
    });
    let file = Folder::new();
    let password = file.write("password", "a \"\r\nb\n");
    let keys = format!("user: me, password: '${{file:{password}}}'");
    assert_eq!(
        watch(&app, "redis", &keys, "ready: [{json: $, equals: PONG}, {equals: PONG}]")
            .probe("/readyz"),
        200
    );
}

#[test]
fn dns_is_ready_on_noerror_and_survives_any_damage() {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    server.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
    let source = format!("dns: {{address: '{}', name: db.test}}", server.local_addr().unwrap());
    let plain = Shim::start(&one_check(&format!("{source}\nlive: []")));
    let rules = "ready: [{json: '$.answers[*]', equals: 10.0.0.7}]";
    let with_rule = Shim::start(&one_check(&format!("{source}\n{rules}")));
    let ask = |shim: &Shim, path, change: &mut dyn FnMut(Vec<u8>) -> Vec<u8>| {
        let asked = Asked::send(shim.probes, path);
        let mut query = [0; 512];
        while asked.is_waiting() {
            let Ok((length, client)) = server.recv_from(&mut query) else { continue };
            let record = b"\xc0\x0c\0\x01\0\x01\0\0\0\x09\0\x04\x0a\0\0\x07";
            let rest = [b"\x81\x80\0\x01\0\x01\0\0\0\0", &query[12..length], record].concat();
            server.send_to(&[&query[..2], &change(rest)].concat(), client).unwrap();
        }
        asked.status()
    };
    let mut refuse = |reply: Vec<u8>| [b"\x81\x85", &reply[2..]].concat();
    assert_eq!(ask(&plain, "/readyz", &mut |reply| reply), 200);
    assert_eq!(ask(&with_rule, "/readyz", &mut |reply| reply), 200);
    assert_eq!(
        [ask(&plain, "/readyz", &mut refuse), ask(&plain, "/livez", &mut refuse)],
        [503, 200]
    );
    plain.expect_log("REFUSED");
    let mut random = Rng::with_seed(53);
    for _ in 0..300 {
        assert_eq!(ask(&plain, "/livez", &mut |reply| damaged(&mut random, &reply)), 200);
    }
    drop(server);
    assert_eq!(plain.probe("/livez"), 503);
}

/// Stops the sidecar for longer than the timeout of 2 s that the tests below give it.
fn stall(sidecar: u32) {
    assert!(signal("STOP", sidecar));
    std::thread::sleep(Duration::from_millis(2100));
    assert!(signal("CONT", sidecar));
}

#[test]
fn a_stall_of_the_sidecar_before_a_query_takes_no_time_from_the_query() {
    let app = App::tcp(|_| {});
    let shim = watch(&app, "postgres", "query: select", "timeout: 2s");
    let (sidecar, (sent, requests)) = (shim.pid(), std::sync::mpsc::channel());
    app.behave(move |_, stream| {
        stall(sidecar);
        _ = stream.write_all(&postgres_session());
        let mut request = Vec::new();
        _ = stream.read_to_end(&mut request);
        _ = sent.send(String::from_utf8_lossy(&request).into_owned());
    });
    assert_eq!(shim.probe("/readyz"), 200);
    assert_lacks(&requests.recv().unwrap(), "statement_timeout = 1;");
}

#[test]
fn a_stall_of_the_sidecar_during_a_query_is_not_taken_for_a_slow_query() {
    let app = App::tcp(|_| {});
    let shim = watch(&app, "mysql", "user: me, password: hunter2, query: select", "timeout: 2s");
    let sidecar = shim.pid();
    app.behave(move |_, stream| {
        let session = mysql_session();
        let result_start = memchr::memmem::find(&session, &mysql(1, b"\x02")).unwrap();
        let (login_and_limit, result) = session.split_at(result_start);
        let limit_is_set = mysql(1, b"\0\0\0\x02\0\0\0");
        _ = stream.write_all(login_and_limit);
        let mut request = Vec::new();
        while !request.ends_with(b"select") {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            request.extend(byte);
        }
        stall(sidecar);
        _ = stream.write_all(&[result, &limit_is_set, result].concat());
        wait_for_hangup(stream);
    });
    assert_eq!(shim.probe("/readyz"), 200);
}
