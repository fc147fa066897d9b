//! The Galera recipe, against a real MariaDB node.

use crate::harness::{PASSWORD, Watcher, free_port};
use crate::mysql::{Database, Flavour};

/// Nodes find each other on their `group` ports. One with no peer starts the cluster.
fn node(group: u16, peer: &str) -> Database {
    let [state, increments] = [free_port(), free_port()];
    let options = format!(
        "--wsrep-on=ON --wsrep-provider=/usr/lib/galera/libgalera_smm.so --binlog-format=ROW
         --wsrep-cluster-address=gcomm://{peer} --wsrep-node-address=127.0.0.1:{group}
         --wsrep-sst-receive-address=127.0.0.1:{state}
         --wsrep-provider-options=gcache.size=8M;gmcast.listen_addr=tcp://127.0.0.1:{group};ist.recv_addr=127.0.0.1:{increments}"
    );
    Database::start(Flavour::MariaDb, &options)
}

#[test]
#[ignore = "needs mariadb-server and galera-4"]
fn a_node_that_is_cut_off_is_unready() {
    let group = free_port();
    let first = node(group, "");
    first.add_users();
    let login = format!("user: probe, password: '{PASSWORD}'");
    let watch = |node: &Database| Watcher::database("galera", "mysql", node.port, &login);
    let watcher = watch(&first);
    watcher.expect_ready();

    let mut second = node(free_port(), &format!("127.0.0.1:{group}"));
    watch(&second).expect_ready();

    // Half of a cluster is no quorum.
    second.server.stop();
    watcher.expect_unready("non-Primary");
    first.sql("SET GLOBAL wsrep_provider_options = 'pc.bootstrap=YES'");
    watcher.expect_ready();
}
