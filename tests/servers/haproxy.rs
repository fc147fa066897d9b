//! HAProxy as the caller of the probe port.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use crate::harness::{Folder, Server, command, free_port, loopback, wait_until};
use crate::support::{App, Shim, get};

/// A backend's name, its lines, and its server's options.
const DIALECTS: [(&str, &str, &str); 13] = [
    ("bare", "option httpchk", ""),
    ("path", "option httpchk /healthz", ""),
    ("star", "option httpchk OPTIONS *", ""),
    ("head", "option httpchk HEAD /healthz", ""),
    ("get", "option httpchk GET /healthz", ""),
    ("host", "option httpchk\n http-check send meth GET uri / ver HTTP/1.1 hdr Host pods", ""),
    ("string", "option httpchk GET /healthz\n http-check expect string ok", ""),
    ("verbose", "option httpchk GET /healthz?verbose\n http-check expect string ok", ""),
    ("v1", "option httpchk", "send-proxy"),
    ("v2", "option httpchk", "send-proxy-v2"),
    ("v2-checksum", "option httpchk", "send-proxy-v2 proxy-v2-options crc32c"),
    ("v1-port", "option httpchk GET /healthz", "send-proxy port PORT check-send-proxy"),
    ("v2-port", "option httpchk GET /healthz", "send-proxy-v2 port PORT check-send-proxy"),
];

struct HaProxy {
    _server: Server,
    folder: Folder,
}

impl HaProxy {
    fn start(sections: &str) -> Self {
        let folder = Folder::new();
        let config = format!(
            "global\n maxconn 200\n stats socket {folder}/stats\n\
             defaults\n timeout connect 5s\n timeout client 5s\n timeout server 5s\n \
             timeout check 5s\n default-server inter 500ms rise 2 fall 2\n{sections}"
        );
        let haproxy = command(&format!("haproxy -db -f {}", folder.write("haproxy.cfg", &config)));
        Self { _server: Server::start(haproxy), folder }
    }

    /// For each backend, its server's state and last check, such as `UP L7OK 200`.
    fn states(&self) -> io::Result<BTreeMap<String, String>> {
        let mut socket = UnixStream::connect(format!("{}/stats", self.folder))?;
        socket.write_all(b"show stat\n")?;
        let mut table = String::new();
        socket.read_to_string(&mut table)?;
        let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split(',').collect()).collect();
        let state = |row: &Vec<&str>| {
            let cell = |name| row[rows[0].iter().position(|heading| *heading == name).unwrap()];
            (row[0].to_owned(), ["status", "check_status", "check_code"].map(cell).join(" "))
        };
        Ok(rows.iter().filter(|row| row.get(1) == Some(&"pod")).map(state).collect())
    }

    #[track_caller]
    fn expect(&self, backend: &str, state: &str) {
        wait_until(&format!("{backend} is {state}"), || {
            self.states().is_ok_and(|states| states[backend].trim() == state)
        });
    }

    #[track_caller]
    fn expect_every_dialect(&self, is_up: bool) {
        for (name, lines, _) in DIALECTS {
            let state = match (is_up, lines.contains("expect string")) {
                (true, _) => "UP L7OK 200",
                (false, false) => "DOWN L7STS 503",
                (false, true) => "DOWN L7RSP",
            };
            self.expect(name, state);
        }
    }
}

fn sidecar(app: &App) -> Shim {
    Shim::start(&format!(
        "drain: {{ delay: 0s }}\nchecks: {{ app: {{ http: '{}', ready: [equals: UP] }} }}",
        app.url()
    ))
}

#[test]
#[ignore = "needs haproxy"]
fn every_dialect_follows_the_verdict_and_the_drain() {
    let app = App::saying("UP");
    let shim = sidecar(&app);
    let backend = |(name, lines, options): (&str, &str, &str)| {
        let options = options.replace("PORT", &shim.probes.port().to_string());
        format!("backend {name}\n {lines}\n server pod {} check {options}\n", shim.probes)
    };
    let unused_front = format!("frontend front\n bind {}\n", loopback(free_port()));
    let haproxy = HaProxy::start(
        &[unused_front, backend(("connect", "", "")), DIALECTS.map(backend).concat()].concat(),
    );
    haproxy.expect_every_dialect(true);

    app.say(200, "STARTING");
    haproxy.expect_every_dialect(false);
    haproxy.expect("connect", "UP L4OK");
    app.say(200, "UP");
    haproxy.expect_every_dialect(true);

    assert_eq!(shim.metric("probeshim_balancers"), 1.0);
    assert_eq!(shim.verb(&["drain"]).code, 0);
    assert_eq!(shim.metric(r#"probeshim_drains_total{result="completed"}"#), 1.0);
    haproxy.expect_every_dialect(false);
    assert_eq!(shim.verb(&["resume"]).code, 0);
    haproxy.expect_every_dialect(true);
}

/// Unlike its own checks, these carry a client's address in the prefix.
#[test]
#[ignore = "needs haproxy"]
fn a_relayed_probe_is_answered_through_either_prefix() {
    let app = App::saying("UP");
    let shim = sidecar(&app);
    for option in ["send-proxy", "send-proxy-v2"] {
        let (front, pod) = (loopback(free_port()), shim.probes);
        let _haproxy =
            HaProxy::start(&format!("listen relay\n bind {front}\n server pod {pod} {option}\n"));
        for (body, status) in [("UP", 200), ("STARTING", 503)] {
            app.say(200, body);
            wait_until(&format!("{option} relays {status}"), || {
                get(front, "/readyz").is_ok_and(|reply| reply.status == status)
            });
        }
    }
}
