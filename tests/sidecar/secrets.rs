//! No configured secret appears in any output, even when the app echoes it.

use std::io::{BufRead, BufReader, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::kit::*;

const SECRET: &str = "hunter2hunter2";
/// `me:hunter2hunter2`, as basic auth sends it.
const ENCODED: &str = "bWU6aHVudGVyMmh1bnRlcjI";

/// Every place where a person could look, after the check has failed.
fn outputs(source: &str, rule: &str) -> [String; 8] {
    let config = one_check(&format!("{source}\nready: [{rule}]"));
    let shim = Shim::start_with(&config, |command| _ = command.env("TOKEN", SECRET));
    let verb = |args: &[&str]| run_in(&[("TOKEN", SECRET)], &config, args).output();
    let verbose = shim.body("/readyz?verbose");
    shim.expect_log("failing");
    [
        shim.log(),
        shim.status().to_string(),
        shim.verb(&["status"]).output(),
        get(shim.admin, "/").unwrap().body,
        verb(&["check"]),
        verb(&["validate"]),
        shim.body("/metrics"),
        verbose,
    ]
}

#[track_caller]
fn assert_hidden(source: &str, sign_of_the_failure: &str) {
    let outputs = outputs(source, "{equals: UP}");
    outputs[..5].iter().for_each(|text| assert_has(text, sign_of_the_failure));
    for text in outputs {
        assert_lacks(&text, "hunter2");
        assert_lacks(&text, ENCODED);
    }
}

fn http_sources(address: std::net::SocketAddr, folder: &Folder) -> Vec<String> {
    let (url, file) = (format!("url: 'http://{address}/'"), folder.write("secret", SECRET));
    let maps = [
        format!("url: 'http://{address}/?key={SECRET}'"),
        format!("url: 'http://{address}/?a=1&key=${{TOKEN}}'"),
        format!("url: 'http://{address}/hooks/${{TOKEN}}/status'"),
        format!("{url}, headers: {{X-Env: '${{file:{file}}}'}}"),
        format!("url: 'http://me:{SECRET}@{address}/'"),
        format!("{url}, headers: {{X-Key: {SECRET}}}"),
        format!("{url}, headers: {{Authorization: 'Bearer ${{TOKEN}}'}}"),
        format!("{url}, auth: {{bearerFile: {file}}}"),
        format!("{url}, auth: {{username: me, passwordFile: {file}}}"),
    ];
    maps.map(|keys| format!("http: {{{keys}}}")).into()
}

#[test]
fn an_app_that_echoes_a_credential_does_not_reveal_it() {
    let (app, folder) = (App::saying(""), Folder::new());
    app.behave(|request, stream| {
        let echo = request.lines().find(|line| line.contains(SECRET) || line.contains(ENCODED));
        let echo = format!("denied {SECRET} in {}", echo.unwrap());
        _ = stream.write_all(&response(200, &[&format!("X-Echo: {echo}")], &echo));
    });
    for source in http_sources(app.address, &folder) {
        assert_hidden(&source, "denied");
    }
}

#[test]
fn a_librarys_error_does_not_reveal_one() {
    let ((_closed, address), folder) = (bound_socket("127.0.0.1:0"), Folder::new());
    for source in http_sources(address, &folder) {
        assert_hidden(&source, "refused");
    }
}

#[test]
fn a_tcp_peer_that_echoes_what_was_sent_does_not_reveal_it() {
    let app = App::tcp(|stream| {
        let line = BufReader::new(&*stream).lines().next().unwrap().unwrap();
        _ = write!(stream, "denied '{}'", line.trim_start_matches("AUTH "));
    });
    for password in [SECRET, "${TOKEN}"] {
        let source = format!(r#"tcp: {{address: '{}', send: "AUTH {password}\r\n"}}"#, app.address);
        assert_hidden(&source, "denied");
    }
}

#[test]
fn an_escaped_echo_does_not_reveal_one() {
    let app =
        App::saying(r"denied hunter2a\/hunter2b\u002Bhunter2c hunter2a%2Fhunter2b%2Bhunter2c");
    let headers = "headers: {X-Key: hunter2a/hunter2b+hunter2c}";
    assert_hidden(&format!("http: {{url: '{}', {headers}}}", app.url()), "denied");
}

#[test]
fn a_password_from_a_variable_may_hold_what_would_end_it_in_a_url() {
    let app = App::saying("");
    let config = one_check(&format!("http: http://me:${{PASSWORD}}@{}/status", app.address));
    for password in ["1/hunter2", "?hunter2", "a#hunter2", "a@hunter2\\é"] {
        let ran = run_in(&[("PASSWORD", password)], &config, &["check"]);
        assert_passes(&ran);
        assert_lacks(&ran.output(), "hunter2");
        let wanted = format!("Basic {}", BASE64_STANDARD.encode(format!("me:{password}")));
        assert_eq!(header(&app.requests().pop().unwrap(), "Authorization"), Some(&*wanted));
    }
}

#[test]
fn a_config_error_does_not_reveal_one() {
    for source in [
        "http: 'http://me:SECRET@localhost:port/?key=SECRET'",
        "http: {url:http://me:SECRET@localhost:1}",
        "http: {url: http://localhost:1/?a=1,key=SECRET}",
        "http: 'ftp://me:SECRET@localhost/'",
        "http: 'http:/me:SECRET@localhost:1/'",
        "http: 'http:///me:SECRET@localhost:1/'",
        r#"http: {url: 'http://localhost', headers: {X-Key: "SECRET\nx"}}"#,
        "http: {url: 'http://localhost', headers: {X-Key: [SECRET]}}",
        "http: {url: 'http://localhost', headers: {Authorization: Bearer a,SECRET}}",
        "redis: {address: 1, password: a,SECRET}",
        "http: {url: 'http://localhost', headers: {Authorization:Bearer SECRET}}",
        "http: {url: 'http://localhost', headers: {X-Key: 'SECRET}}",
        "tcp: {address: 'localhost:1', send: 'AUTH SECRET ${'}",
    ] {
        let ran = check(&source.replace("SECRET", SECRET));
        assert_refused(&ran, "probeshim.yaml:");
        assert_lacks(&ran.output(), SECRET);
    }
}

#[test]
fn a_secret_is_hidden_however_it_is_escaped_and_whichever_check_echoes_it() {
    let echoes = r"denied Xk3%2F9a%2BQz%217b%26m Xk3&#x2F;9a&#43;Qz!7b&amp;m Xk3\/9a+Qz!7b\u0026m";
    let (sender, echoer, folder) = (App::saying(""), App::saying(echoes), Folder::new());
    let file = folder.write("token", "Xk3/9a+Qz!7b&m");
    for keys in ["headers: {X-Key: 'Xk3/9a+Qz!7b&m'}", &format!("auth: {{bearerFile: {file}}}")] {
        let config = watching(&echoer, "ready: [{equals: UP}]")
            + &entry("other", &format!("http: {{url: '{}', {keys}}}", sender.url()));
        let shim = Shim::start(&config);
        shim.probe("/readyz/app");
        shim.expect_log(r#"saw "denied *** *** ***""#);
        assert_lacks(&run_with_config(config, &["check"]).output(), "Qz");
    }
}

#[test]
fn a_word_that_is_no_credential_is_not_hidden() {
    let app = App::saying("production replication verbose");
    for source in [
        format!("http: {{url: '{}?mode=verbose', headers: {{X-Env: production}}}}", app.url()),
        format!(r#"tcp: {{address: '{}', send: "INFO replication\r\n\r\n"}}"#, app.address),
    ] {
        let ran = check(&format!("{source}\nready: [{{equals: UP}}]"));
        assert_fails(&ran, "production replication verbose");
    }
}

#[test]
fn no_part_of_a_secret_shows_whatever_a_rule_selects() {
    let app = App::saying("");
    let body = r#"{"note": "\tstate: hunter2hunter2", "plain": "state: hunter2hunter2"}"#;
    app.send(response(200, &["X-Echo: state: hunter2hunter2"], body));
    let source = format!("http: {{url: '{}', headers: {{X-Key: '${{TOKEN}}'}}}}", app.url());
    for selection in [
        r"regex: 'state: ([a-z]+)'",
        r"regex: '2(hunter)'",
        r"json: $.note, regex: '(state: [a-z]+)'",
        r"json: $.plain, regex: '[a-z]+2$'",
        r"header: X-Echo, regex: 'state: ([a-z]+)'",
    ] {
        let outputs = outputs(&source, &format!("{{{selection}, equals: UP}}"));
        assert_has(&outputs[0], "***\"");
        for text in outputs {
            assert_lacks(&text.replace("2(hunter)", ""), "hunter");
        }
    }
}

#[test]
fn a_json_value_that_is_a_short_piece_of_a_secret_is_hidden() {
    let secret = r#"{"user":"me","pin":"zq7"}"#;
    let app = App::saying(&format!(r#"{{"got":{secret}}}"#));
    let source = format!("http: {{url: '{}', body: '${{LOGIN}}'}}", app.url());
    let config = one_check(&format!("{source}\nready: [{{json: $.got.pin, equals: UP}}]"));
    let ran = run_in(&[("LOGIN", secret)], &config, &["check"]);
    assert_fails(&ran, r#""***""#);
    assert_lacks(&ran.output(), "zq7");
}

#[test]
fn a_password_in_a_url_is_hidden_though_no_config_names_it() {
    let app = App::saying("");
    let urls = "postgres://app:swordfish@db/shop, redis://app:12/swordfish@cache";
    app.say(500, &format!("cannot reach {urls}"));
    for rule in ["", "{contains: UP}", r"{regex: 'app:(\w+)', equals: UP}"] {
        let outputs = outputs(&format!("http: {}", app.url()), rule);
        assert_has(&outputs[0], "***");
        outputs.iter().for_each(|text| assert_lacks(text, "swordfish"));
    }
}

#[test]
fn a_password_in_a_connection_string_is_hidden_though_no_config_names_it() {
    let app = App::saying("");
    for (echo, shown) in [
        ("dial app:sword@fish@tcp(db:3306)/shop failed", "dial app:***@tcp(db:3306)/shop failed"),
        ("app:swordfish@unix(/run/db)/shop", "app:***@unix(/run/db)/shop"),
        ("app:swordfish@/shop", "app:***@/shop"),
        ("host=db password=swordfish user=app", "host=db password=*** user=app"),
        ("password='sword fish' user=app", "password='***' user=app"),
        ("Server=db;Pwd=swordfish;Uid=app", "Server=db;Pwd=***;Uid=app"),
        ("auth=ok key=7 app@tcp(db:3306)", "auth=ok key=7 app@tcp(db:3306)"),
    ] {
        app.say(200, echo);
        assert_fails(&check(&format!("http: {}\nready: [{{equals: UP}}]", app.url())), shown);
    }
}

#[test]
fn a_quoted_or_spaced_password_in_a_connection_string_is_hidden_whole() {
    let app = App::saying("");
    for echo in [
        r#"password="sword fish" user=app"#,
        r#"{"error": "password=\"sword fish\" user=app"}"#,
        r"password='sword\'fish' user=app",
        "Pwd={sword;fish};user=app",
        "password = swordfish user=app",
    ] {
        app.say(200, echo);
        let ran = check(&format!("http: {}\nready: [{{equals: UP}}]", app.url()));
        assert_fails(&ran, "user=app");
        assert_lacks(&ran.output(), "fish");
    }
}
