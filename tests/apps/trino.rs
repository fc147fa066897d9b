//! The Trino recipe and its `notify` call, against a real worker and coordinator.

use std::fs;
use std::net::TcpStream;

use crate::harness::{
    Folder, Server, Watcher, command, free_port, http, loopback, tool, wait_until,
};
use crate::support::{Shim, assert_has};

fn node(folder: &Folder, port: u16, is_coordinator: bool) -> Server {
    let discovery_port = if is_coordinator { port } else { free_port() };
    for name in ["etc", "plugin"] {
        fs::create_dir(folder.path(name)).unwrap();
    }
    let settings = format!(
        "node.environment=test
         node.internal-address=127.0.0.1
         coordinator={is_coordinator}
         http-server.http.port={port}
         discovery.uri=http://127.0.0.1:{discovery_port}
         shutdown.grace-period=3s"
    );
    folder.write("etc/config.properties", settings);
    let rules = r#"{"system_information": [{"user": "admin", "allow": ["read", "write"]}]}"#;
    let rules = folder.write("etc/rules.json", rules);
    let access = format!("access-control.name=file\nsecurity.config-file={rules}");
    folder.write("etc/access-control.properties", access);
    let mut java = command(&format!(
        "{} -Xmx1g -cp {} -Dconfig=etc/config.properties io.trino.server.TrinoServer",
        tool("trino/conda/bin/java"),
        tool("trino/conda/opt/trino-server/lib/*")
    ));
    java.current_dir(folder.to_string());
    Server::start(java)
}

/// Stops a sidecar of the node, and returns its log once its drain is over.
fn drain(port: u16) -> String {
    let check = format!("{{recipe: trino, http: 'http://localhost:{port}'}}");
    let drain = "{delay: 0s, quiet: 0s, timeout: 10m}";
    let mut shim = Shim::start(&format!("{{checks: {{app: {check}}}, drain: {drain}}}"));
    shim.signal("TERM");
    wait_until("the drain is over", || shim.exit_code().is_some());
    shim.log()
}

#[test]
#[ignore = "needs trino"]
fn a_worker_is_told_to_shut_down_and_is_waited_for() {
    let (folder, port) = (Folder::new(), free_port());
    let watcher = Watcher::http("trino", port);
    let worker = node(&folder, port, false);
    watcher.expect_unready("$.starting");
    watcher.expect_ready();

    assert_has(&drain(port), "notify told the app to stop");
    assert_has(&worker.log(), "Shutdown requested");
    assert!(TcpStream::connect(loopback(port)).is_err(), "the drain ended before the worker did");
    watcher.expect_unready("refused");
}

#[test]
#[ignore = "needs trino"]
fn a_coordinator_refuses_to_shut_down_and_is_not_waited_for() {
    let (folder, port) = (Folder::new(), free_port());
    let watcher = Watcher::http("trino", port);
    let coordinator = node(&folder, port, true);
    watcher.expect_unready("$.starting");
    watcher.expect_ready();

    assert_has(&drain(port), "500");
    assert_has(&http(port, "GET", "/v1/info/state", "", "").body, "ACTIVE");
    watcher.expect_ready();

    coordinator.signal("TERM");
    watcher.expect_unready("refused");
}
