//! curl, wget, nc, grpc_health_probe and files.

use std::fs;
use std::io::{Read, Write};
use std::time::{Duration, SystemTime};

use base64::Engine;

use super::{Adopted, Pod};
use crate::grpc::health_server;
use crate::harness::{command, free_port, wait_until};
use crate::support::{App, finish, response, run};

const PASSWORD: &str = "p%41@/:x";

const HTTP: &str = r#"
    curl -s localhost:$PORT/status
    exec curl -fsS -o /dev/null --max-time 20 http://127.0.0.1:$PORT/status?a=1
    curl --fail-with-body -s $URL | grep -q OK
    curl -sf $URL | grep -q OK
    curl -sI -f $URL
    curl -f app.localhost:$PORT/status
    curl -f -u ops:$PW http://localhost:$PORT/private
    bash: export LOGIN=$(< $DIR/secret/password); curl -s --user "ops:$LOGIN" localhost:$PORT/private | grep --quiet '\"status\":\"OK\"'
    curl -fsS -H "X-Key: $PW" http://localhost:$PORT/private
    if curl -s $URL | grep -q -e ONLINE -e OK; then exit 0; fi; exit 1
    curl -s $URL | grep -x OK
    curl -s $URL | grep -i '^ok'
    curl -s $URL | grep 'OK$'
    curl -s $URL | grep 'a+b\|^ OK'
    curl -s $URL | grep -E 'lag=[0-9]{1,2}( |$)'
    curl -s $URL | grep -F ' OK'
    [ "$(curl -s $URL)" = OK ]
    [ -n "$(curl -sf $URL)" ]
    r=$(curl -sf $URL) && ! echo "$r" | grep -q DOWN
    case "$(curl -s $URL)" in *ONLINE*|OK) ;; *) exit 1;; esac
    [ $(curl -s -o /dev/null -w %{http_code} $URL) = 200 ]
    c=$(curl -s -o /dev/null -w '%{http_code}' $URL); [ "$c" -ge 200 ] && [ "$c" -lt 500 ]
    curl -s -o /dev/null -w '%{http_code}\n' $URL | grep -qE '^(2..|401)$'
    bash: set -o pipefail; get() { local path=$1; curl -sf localhost:$PORT$path; }; get /status | grep OK
    wget -qO- $URL
    timeout 20 wget -O - -q --header "X-Key: $PW" http://localhost:$PORT/private | grep -qF OK
    wget -qO- --header "Authorization: Basic `echo -n \"ops:$PW\" | base64`" localhost:$PORT/private
    curl -f -H "Authorization: Basic $(printf %s ops:$PW | base64)" localhost:$PORT/private
    wget -q --spider $URL
    wget -nv -t1 -T 20 -O /dev/null $URL || exit 1
    nc -z 127.0.0.1 $PORT
    /usr/bin/env http_proxy=http://127.0.0.1:1 curl --noproxy '*' -f $URL
    curl -s $URL | grep lag | grep -q '[0-9]$'
    curl -s $URL | grep -E '^(x|DOWN)' | grep -iE '(A|ok)'
    [ -n "$(curl -s $URL | grep OK)" ]
    bash: </dev/tcp/127.0.0.1/$PORT
    bash: (echo > "/dev/tcp/localhost/$PORT") >/dev/null 2>&1
    bash: cat </dev/null >/dev/tcp/127.0.0.1/$PORT
    bash: exec 3<>/dev/tcp/127.0.0.1/$PORT || exit 1
    bash: set -e; : >/dev/tcp/127.0.0.1/$PORT; true
"#;

#[test]
#[ignore = "needs curl, wget and nc"]
fn web_clients_agree_with_their_configs() {
    let app = App::saying("");
    let mut pod =
        Pod::new(&[("PORT", &app.address.port()), ("URL", &app.url()), ("PW", &PASSWORD)]);
    pod.put_secret(PASSWORD);
    pod.adopt(HTTP);
    let login = base64::prelude::BASE64_STANDARD.encode(format!("ops:{PASSWORD}"));
    for (status, body) in [
        (200, "OK"),
        (200, "OK\n\n"),
        (200, "OK\r\n"),
        (200, " OK"),
        (200, ""),
        (200, "x\nok\nlag=12\n"),
        (200, r#"{"status":"OK"} lag=123 aab"#),
        (200, "DOWN a+b"),
        (204, ""),
        (207, "OK"),
        (300, "OK"),
        (302, "ONLINE"),
        (304, ""),
        (401, "OK"),
        (404, "nothing"),
        (503, "NOT OK"),
    ] {
        let login = login.clone();
        app.behave(move |request, stream| {
            let is_let_in = !request.contains("/private")
                || request.contains(&login)
                || request.contains(PASSWORD);
            let reply = match status {
                _ if !is_let_in => response(403, &[], "no"),
                302 if request.contains("/moved") => response(200, &[], "OK"),
                302 => response(302, &["Location: /moved", "Connection: close"], body),
                _ => response(status, &[], body),
            };
            _ = stream.write_all(&reply);
        });
        pod.compare(&format!("{status} {body:?}"));
    }
    drop(app);
    pod.compare_when_down();
}

#[test]
#[ignore = "needs wget and busybox"]
fn a_status_passes_if_either_wget_passes_on_it() {
    let app = App::saying("");
    let mut pod = Pod::new(&[]);
    let script = format!("wget -q -O /dev/null {}", app.url());
    pod.adopt(&script);
    for status in [200, 204, 205, 299, 300, 301, 304, 305, 308, 400] {
        app.behave(move |_, stream| _ = stream.write_all(&response(status, &[], "")));
        let passes = |line: String| finish(&mut command(&line), b"").code == 0;
        let wanted = passes(script.clone()) || passes(format!("busybox {script}"));
        assert_eq!(run(&["check", "-c", &pod.probes[0].config]).code == 0, wanted, "{status}");
    }
}

#[test]
#[ignore = "needs nc"]
fn a_dialogue_agrees_with_its_config() {
    let app = App::tcp(|_| {});
    let mut pod = Pod::new(&[("PORT", &app.address.port())]);
    pod.adopt(
        r"echo ruok | nc localhost $PORT | grep imok
          echo ruok | nc -q 1 localhost $PORT | grep imok
          printf 'ruok\r\n' | nc -w 20 127.0.0.1 $PORT | grep -q imok",
    );
    for reply in ["imok", "", "not serving\n", "x\nimok\n"] {
        app.behave(move |_, stream| {
            let mut request = [0; 64];
            if stream.read(&mut request).is_ok() && request.starts_with(b"ruok") {
                _ = stream.write_all(reply.as_bytes());
            }
        });
        pod.compare(reply);
    }
    drop(app);
    pod.compare_when_down();
}

/// This needs no Go. `.ci/apps` also runs the real program beside its config.
#[test]
#[ignore = "needs python3 with grpcio"]
fn the_config_for_grpc_health_probe_passes_on_serving_alone() {
    let port = free_port();
    let server = health_server(port, &[]);
    let mut pod = Pod::new(&[("PORT", &port)]);
    pod.adopt(
        "/bin/grpc_health_probe -addr=:$PORT -rpc-timeout=20s
         grpc_health_probe -addr localhost:$PORT -service orders -rpc-timeout=20s",
    );
    let passes = |probe: &Adopted| run(&["check", "-c", &probe.config]).code == 0;
    for (status, wanted) in [
        ("=SERVING", [true, false]),
        ("orders=SERVING", [true, true]),
        ("=NOT_SERVING", [false, true]),
    ] {
        server.tell(status);
        wait_until(status, || pod.probes.iter().map(passes).eq(wanted));
    }
}

#[test]
#[ignore = "needs bash and GNU's tools"]
fn file_tests_agree_with_their_configs() {
    let mut pod = Pod::new(&[]);
    pod.adopt(
        r#"test -f $DIR/x
           [ -d $DIR/x ]
           [ -e $DIR/x ] && [ ! -e $DIR/stop ]
           cat $DIR/x
           ls $DIR/x/inner
           stat $DIR/x >/dev/null 2>&1
           grep -q '^up$' $DIR/x
           cat $DIR/x | grep up
           [ "$(cat $DIR/x)" = up ]
           ! grep -q down $DIR/x"#,
    );
    let path = format!("{}/x", pod.folder);
    pod.compare("missing");
    for content in ["", "up\n", "down\nup", " up"] {
        pod.folder.write("x", content);
        pod.compare(content);
    }
    pod.folder.write("stop", "");
    fs::remove_file(&path).unwrap();
    fs::create_dir(&path).unwrap();
    pod.compare("a folder");
    pod.folder.write("x/inner", "");
    pod.compare("a full folder");
    assert!(pod.probes.iter().all(|probe| probe.seen == [true; 2]));
}

#[test]
#[ignore = "needs find"]
fn the_age_of_a_heartbeat_agrees_with_its_config() {
    let mut pod = Pod::new(&[]);
    pod.adopt(
        r#"find $DIR/beat -mmin -2 | grep -q .
           test -n "$(find $DIR/beat -type f -mmin -2)"
           [ $(find $DIR/beat -mmin -2 | wc -l) -eq 1 ]
           find $DIR/beat -mmin -2"#,
    );
    pod.compare("missing");
    for seconds in [0, 90, 130, 4000] {
        let file = fs::File::create(format!("{}/beat", pod.folder)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
        pod.compare(&format!("{seconds} s old"));
    }
    assert!(pod.probes.iter().all(|probe| probe.seen == [true; 2]));
}
