//! The real grpc-health-probe, beside the configs that `adopt` makes of its command lines.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Folder, Server, command, free_port, tool, wait_until};
use crate::support::{finish, in_project, output_of, run};

const PATIENT: &str = "-connect-timeout=10s -rpc-timeout=10s";

/// One command line of grpc-health-probe, and the config that stands for it.
struct Adopted {
    line: String,
    folder: Folder,
}

impl Adopted {
    fn new(flags: &str) -> Self {
        let line = format!("{} {flags}", tool("grpc-health-probe/bin/grpc-health-probe"));
        let words: Vec<_> = line.split_whitespace().collect();
        let probe = json!({"exec": {"command": words}, "timeoutSeconds": 30});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": {
            "containers": [{"name": "app", "image": "app", "readinessProbe": probe}],
        }});
        // `PROBESHIM_BIN` may name the image's binary, which has no `adopt`.
        let mut whole_command = Command::new(env!("CARGO_BIN_EXE_probeshim"));
        let folder = Folder::new();
        folder.write("config.yaml", output_of(whole_command.arg("adopt"), &pod.to_string()));
        Self { line, folder }
    }

    fn real_code(&self) -> i32 {
        finish(&mut command(&self.line), b"").code
    }

    #[track_caller]
    fn expect_config_to_pass(&self, passes: bool) {
        let ran = run(&["check", "-c", &self.folder.path("config.yaml")]);
        assert_eq!(ran.code, i32::from(!passes), "{}\n{}", self.line, ran.output());
    }

    /// Waits for the program to exit with `code`. The config must then give the same verdict.
    #[track_caller]
    fn expect(&self, code: i32) {
        wait_until(&format!("{} exits with {code}", self.line), || self.real_code() == code);
        self.expect_config_to_pass(code == SERVING);
    }
}

/// The exit codes of grpc-health-probe.
const SERVING: i32 = 0;
const NO_CONNECTION: i32 = 2;
const CALL_FAILED: i32 = 3;
const NOT_SERVING: i32 = 4;

fn health_server(port: u16, key_and_certificate: &[&str]) -> Server {
    let mut python = command(&tool("grpc-health-probe/python/bin/python"));
    python.arg(in_project("tests/servers/health_server.py"));
    python.arg(port.to_string()).args(key_and_certificate);
    Server::start(python)
}

/// Takes the server through each status, and then stops it.
fn agree_in_each_state(mut server: Server, port: u16, tls: &str) {
    let whole = Adopted::new(&format!("-addr=:{port} {tls}"));
    let orders = Adopted::new(&format!("--addr localhost:{port} --service orders {tls}"));
    let patient = Adopted::new(&format!("-addr=127.0.0.1:{port} {PATIENT} {tls}"));
    whole.expect(SERVING);
    patient.expect(SERVING);
    orders.expect(CALL_FAILED);
    for (status, code) in
        [("NOT_SERVING", NOT_SERVING), ("SERVING", SERVING), ("UNKNOWN", NOT_SERVING)]
    {
        server.tell(&format!("orders={status}"));
        orders.expect(code);
    }
    whole.expect(SERVING);
    server.tell("=NOT_SERVING");
    whole.expect(NOT_SERVING);
    server.stop();
    whole.expect(NO_CONNECTION);
    orders.expect(NO_CONNECTION);
}

#[test]
#[ignore = "needs grpc-health-probe"]
fn they_agree_without_tls() {
    let port = free_port();
    let server = health_server(port, &[]);
    Adopted::new(&format!("-addr=:{port}")).expect(SERVING);
    Adopted::new(&format!("-addr=:{port} -tls -tls-no-verify")).expect(NO_CONNECTION);
    agree_in_each_state(server, port, "");
}

#[test]
#[ignore = "needs grpc-health-probe"]
fn they_agree_over_tls() {
    let (folder, port) = (Folder::new(), free_port());
    let identity = rcgen::generate_simple_self_signed(["elsewhere".to_owned()]).unwrap();
    let key = folder.write("key.pem", identity.signing_key.serialize_pem());
    let certificate = folder.write("cert.pem", identity.cert.pem());
    let server = health_server(port, &[&key, &certificate]);
    Adopted::new(&format!("-addr=:{port} -tls -tls-no-verify")).expect(SERVING);
    Adopted::new(&format!("-addr=:{port}")).expect(NO_CONNECTION);
    agree_in_each_state(server, port, "-tls -tls-no-verify");
}

#[test]
#[ignore = "needs grpc-health-probe"]
fn both_wait_for_a_slow_connection() {
    let port = free_port();
    let server = health_server(port, &[]);
    let probe = Adopted::new(&format!("-addr=:{port} -connect-timeout=20s -rpc-timeout=2s"));
    probe.expect(SERVING);
    server.signal("STOP");
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(probe.real_code(), SERVING));
        scope.spawn(|| probe.expect_config_to_pass(true));
        std::thread::sleep(Duration::from_secs(5));
        server.signal("CONT");
    });
}
