//! The Consul recipe, against a real agent.

use serde_json::json;

use crate::harness::{Folder, Server, Watcher, command, free_port};

/// One of two servers, which find each other on their `gossip` ports.
fn server(folder: &Folder, n: usize, http: u16, gossip: [u16; 2]) -> Server {
    let config = json!({
        "server": true, "bootstrap_expect": 2, "node_name": format!("n{n}"),
        "data_dir": format!("{folder}/n{n}"),
        "bind_addr": "127.0.0.1", "client_addr": "127.0.0.1",
        "ports": {
            "http": http, "serf_lan": gossip[n], "server": free_port(), "serf_wan": -1, "dns": -1,
        },
        "retry_join": [format!("127.0.0.1:{}", gossip[1 - n])], "retry_interval": "1s",
        "performance": { "raft_multiplier": 1 },
        "disable_update_check": true,
    });
    let config = folder.write(&format!("n{n}.json"), config.to_string());
    Server::start(command(&format!("consul agent -config-file {config}")))
}

#[test]
#[ignore = "needs consul"]
fn a_server_is_unready_without_a_leader() {
    let (folder, port, gossip) = (Folder::new(), free_port(), [free_port(), free_port()]);
    let _watched = server(&folder, 0, port, gossip);
    let watcher = Watcher::http("consul", port);
    let no_leader = r#""""#;
    watcher.expect_unready(no_leader);

    let mut peer = server(&folder, 1, free_port(), gossip);
    watcher.expect_ready();
    peer.stop();
    watcher.expect_unready(no_leader);
    peer.restart();
    watcher.expect_ready();
}
