//! The two Solr recipes, against a standalone node and against one with ZooKeeper.

use std::fs;

use crate::harness::{
    Folder, Server, Watcher, command, free_port, http, tool, wait_for_port, wait_until,
};
use crate::java::java;
use crate::support::output_of;

fn watch(recipe: &str, port: u16) -> Watcher {
    let changes = [("${SOLR_CORE}", "orders"), ("8983", &port.to_string())];
    Watcher::example(&format!("recipes/{recipe}"), &changes)
}

#[track_caller]
fn call(port: u16, path: &str) {
    let reply = http(port, "GET", &format!("/solr/{path}"), "", "");
    assert_eq!(reply.status, 200, "{}", reply.body);
}

#[test]
#[ignore = "needs Solr"]
fn a_disabled_core_drains_and_a_missing_one_is_unready() {
    let (home, port) = (Folder::new(), free_port());
    home.write("solr.xml", "<solr/>");
    fs::create_dir(home.path("orders")).unwrap();
    home.write("orders/core.properties", "");
    let copy = format!("cp -r {} {}", tool("solr/conf"), home.path("orders"));
    output_of(&mut command(&copy), "");
    let solr = Server::start(java("solr", &home, &format!("Node {home} {port}")));
    let watchers = ["solr", "solr-semaphore"].map(|recipe| watch(recipe, port));

    watchers.iter().for_each(Watcher::expect_draining);
    call(port, "orders/admin/ping?action=enable");
    watchers.iter().for_each(Watcher::expect_ready);

    call(port, "orders/admin/ping?action=disable");
    watchers.iter().for_each(Watcher::expect_draining);
    call(port, "orders/admin/ping?action=enable");
    watchers.iter().for_each(Watcher::expect_ready);

    call(port, "admin/cores?action=UNLOAD&core=orders");
    watchers.iter().for_each(|watcher| watcher.expect_unready("404"));
    call(port, "admin/cores?action=CREATE&name=orders");
    watchers.iter().for_each(Watcher::expect_ready);

    solr.signal("TERM");
    watchers.iter().for_each(|watcher| watcher.expect_unready("refused"));
}

#[test]
#[ignore = "needs Solr"]
fn a_node_without_zookeeper_is_unready() {
    let (home, port, zookeeper_port) = (Folder::new(), free_port(), free_port());
    let zookeeper = format!(
        "-Dzookeeper.admin.enableServer=false org.apache.zookeeper.server.ZooKeeperServerMain
         {zookeeper_port} zookeeper"
    );
    let mut zookeeper = Server::start(java("solr", &home, &zookeeper));
    wait_for_port(zookeeper_port);
    let cloud = format!(
        "<str name='host'>localhost</str> <int name='hostPort'>{port}</int>
         <str name='hostContext'>solr</str> <int name='zkClientTimeout'>15000</int>"
    );
    home.write("solr.xml", format!("<solr><solrcloud>{cloud}</solrcloud></solr>"));
    let node = format!(
        "-DzkHost=localhost:{zookeeper_port} -Dbootstrap_confdir={} -Dcollection.configName=orders
         Node {home} {port}",
        tool("solr/conf")
    );
    let _solr = Server::start(java("solr", &home, &node));
    let watcher = watch("solr", port);
    watcher.expect_unready("404");
    let health = || http(port, "GET", "/solr/admin/info/health", "", "").status;
    wait_until("Solr has joined", || health() == 200);
    call(
        port,
        "admin/collections?action=CREATE&name=orders&numShards=1&collection.configName=orders",
    );
    call(port, "orders/admin/ping?action=enable");
    watcher.expect_ready();

    zookeeper.stop();
    watcher.expect_unready("zkConnected");
    zookeeper.restart();
    watcher.expect_ready();
}
