//! The etcd recipe, against a real server.

use crate::harness::{Folder, Server, Watcher, command, free_port, wait_until};
use crate::support::output_of;

/// One member for each client port.
pub fn cluster<const N: usize>(folder: &Folder, ports: [u16; N], options: &str) -> [Server; N] {
    let peers = ports.map(|_| format!("http://127.0.0.1:{}", free_port()));
    let members: Vec<_> = (0..N).map(|n| format!("m{n}={}", peers[n])).collect();
    let members = members.join(",");
    std::array::from_fn(|n| {
        let (client, peer) = (format!("http://127.0.0.1:{}", ports[n]), &peers[n]);
        Server::start(command(&format!(
            "etcd --name m{n} --data-dir {folder}/m{n} --initial-cluster {members} {options}
             --listen-client-urls {client} --advertise-client-urls {client}
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer}"
        )))
    })
}

#[test]
#[ignore = "needs etcd"]
fn a_lost_quorum_is_unready_and_never_a_restart() {
    let (folder, ports) = (Folder::new(), [free_port(), free_port(), free_port()]);
    // /health hangs until the member gives its leader up. A slow election makes that last.
    let [mut watched, mut second, mut third] = cluster(&folder, ports, "--election-timeout 6000");
    let watcher = Watcher::http("etcd", ports[0]);
    watcher.expect_ready();

    second.stop();
    third.stop();
    watcher.expect_unready("timed out");
    watcher.expect_unready("503");

    // A member that starts without a quorum answers on no path.
    watched.restart();
    watcher.expect_unready("timed out");

    second.restart();
    third.restart();
    watcher.expect_ready();
}

#[test]
#[ignore = "needs etcd and curl"]
fn a_full_cluster_stays_ready_for_reads_and_for_its_repair() {
    let (folder, port) = (Folder::new(), free_port());
    let _member = cluster(&folder, [port], "--quota-backend-bytes 200000");
    let watcher = Watcher::http("etcd", port);
    watcher.expect_ready();
    let put = format!(r#"{{"key": "a2V5", "value": "{}"}}"#, "eHh4".repeat(30_000));
    let curl = || command(&format!("curl -s -d @- http://127.0.0.1:{port}/v3/kv/put"));
    wait_until("it is full", || output_of(&mut curl(), &put).contains("space exceeded"));
    Watcher::with(&format!("http: 'http://localhost:{port}/health'")).expect_unready("503");
    watcher.expect_ready();
}
