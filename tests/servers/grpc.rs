//! The `grpc` source, against Python's health service.

use crate::harness::{Folder, Server, Watcher, command, free_port};
use crate::support::in_project;

pub fn health_server(port: u16, key_and_certificate: &[&str]) -> Server {
    let mut python = command("python3");
    python.arg(in_project("tests/servers/health_server.py"));
    python.arg(port.to_string()).args(key_and_certificate);
    Server::start(python)
}

/// `keys` are more keys of the source. It has a `live` list, so NOT_SERVING fails that too.
fn watch(port: u16, keys: &str) -> Watcher {
    Watcher::with(&format!("grpc: {{ address: 'localhost:{port}', {keys} }}, live: []"))
}

fn follows_each_status(server: &Server, port: u16, tls: &str) {
    let (whole, orders) = (watch(port, tls), watch(port, &format!("service: shop.Orders, {tls}")));
    whole.expect_ready();
    orders.expect_unready("NOT_FOUND");

    for status in ["NOT_SERVING", "UNKNOWN"] {
        server.tell("shop.Orders=SERVING");
        orders.expect_ready();
        server.tell(&format!("shop.Orders={status}"));
        orders.expect_restart(status);
        whole.expect_ready();
    }

    server.tell("=NOT_SERVING");
    whole.expect_restart("NOT_SERVING");
    server.tell("=SERVING");
    whole.expect_ready();
}

#[test]
#[ignore = "needs Python's grpcio-health-checking"]
fn only_serving_passes() {
    let port = free_port();
    follows_each_status(&health_server(port, &[]), port, "");
}

#[test]
#[ignore = "needs Python's grpcio-health-checking"]
fn only_serving_passes_over_verified_tls() {
    let (folder, port) = (Folder::new(), free_port());
    let identity = || rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let own = identity();
    let key = folder.write("key.pem", own.signing_key.serialize_pem());
    let certificate = folder.write("cert.pem", own.cert.pem());
    let server = health_server(port, &[&key, &certificate]);
    follows_each_status(&server, port, &format!("tls: {{ caFile: {certificate} }}"));

    let stranger = folder.write("stranger.pem", identity().cert.pem());
    watch(port, &format!("tls: {{ caFile: {stranger} }}")).expect_unready("TLS failed");
}
