//! The Patroni recipe, against a real cluster.

use std::fs;

use serde_json::{Value, json};

use crate::etcd;
use crate::harness::{
    Folder, Server, Watcher, command, free_port, http, signal, unprivileged, wait_for_port,
    wait_until,
};
use crate::postgres::sql;

struct Patroni {
    watcher: Watcher,
    port: u16,
    database_port: u16,
    _server: Server,
    folder: Folder,
}

impl Patroni {
    fn start(name: &str, etcd_port: u16) -> Self {
        let (folder, port, database_port) = (Folder::new(), free_port(), free_port());
        let [api, database] = [port, database_port].map(|port| format!("127.0.0.1:{port}"));
        let config = json!({
            "scope": "test", "name": name,
            "restapi": { "listen": api, "connect_address": api },
            "etcd3": { "host": format!("127.0.0.1:{etcd_port}") },
            "bootstrap": { "dcs": { "loop_wait": 1 }, "initdb": ["no-sync", { "auth": "trust" }] },
            "postgresql": {
                "listen": database, "connect_address": database,
                "data_dir": format!("{folder}/data"),
                "authentication": {
                    "superuser": { "username": "admin" },
                    "replication": { "username": "replicator" },
                },
                "parameters": { "unix_socket_directories": folder.to_string(), "fsync": "off" },
                "basebackup": ["no-sync", { "checkpoint": "fast" }],
            },
            "watchdog": { "mode": "off" },
        });
        let patroni = command(&format!("patroni {}", folder.write("p.yaml", config.to_string())));
        let server = Server::start_stopped_by("TERM", unprivileged(patroni, &folder));
        Self {
            watcher: Watcher::http("patroni", port),
            port,
            database_port,
            _server: server,
            folder,
        }
    }

    /// Returns once this member has seen the change.
    fn set_maintenance(&self, on: bool) {
        let change = json!({ "pause": on }).to_string();
        assert_eq!(http(self.port, "PATCH", "/config", "", &change).status, 200);
        wait_until(&format!("maintenance is {on}"), || {
            let status: Value = http(self.port, "GET", "/patroni", "", "").body.parse().unwrap();
            (status["pause"] == true) == on
        });
    }
}

/// Stopped processes, which go on when this is dropped.
struct Frozen(String);

impl Drop for Frozen {
    fn drop(&mut self) {
        signal("CONT", &self.0);
    }
}

#[test]
#[ignore = "needs patroni, postgresql and etcd"]
fn patroni_is_unready_while_its_replica_goes_stale_or_hangs() {
    let (folder, etcd_port) = (Folder::new(), free_port());
    let _etcd = etcd::cluster(&folder, [etcd_port], "");
    wait_for_port(etcd_port);
    let primary = Patroni::start("first", etcd_port);
    primary.watcher.expect_ready();
    let replica = Patroni::start("second", etcd_port);
    replica.watcher.expect_ready();

    // Otherwise Patroni resumes replay itself, on its next loop.
    replica.set_maintenance(true);
    sql(replica.database_port, "SELECT pg_wal_replay_pause()");
    replica.watcher.expect_unready("paused");
    sql(replica.database_port, "SELECT pg_wal_replay_resume()");
    replica.watcher.expect_ready();
    replica.set_maintenance(false);

    let pid_file = fs::read_to_string(format!("{}/data/postmaster.pid", replica.folder)).unwrap();
    let sessions = "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'Patroni%'";
    let sessions = sql(replica.database_port, sessions).replace('\n', " ");
    let frozen = Frozen(format!("{} {sessions}", pid_file.lines().next().unwrap()));
    assert!(signal("STOP", &frozen.0));
    replica.watcher.expect_unready("timed out");
    drop(frozen);
    replica.watcher.expect_ready();
}
