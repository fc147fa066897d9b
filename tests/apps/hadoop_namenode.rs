//! The HDFS NameNode recipe, against a real NameNode.

use std::process::Command;

use crate::harness::{Folder, Server, Watcher, free_port, http};
use crate::java::java;
use crate::support::assert_has;

const NAME_NODE: &str = "server.namenode.NameNode";

/// The files and settings of one NameNode.
struct Hdfs {
    folder: Folder,
    port: u16,
    settings: String,
}

impl Hdfs {
    fn alone() -> Self {
        let port = free_port();
        let settings = format!(
            "-Dfs.defaultFS=hdfs://localhost:{} -Ddfs.namenode.http-address=localhost:{port}",
            free_port()
        );
        Self::format(Folder::new(), port, &settings)
    }

    /// Node `a` of a pair, whose `b` never starts.
    fn of_a_pair() -> Self {
        let (folder, port) = (Folder::new(), free_port());
        let [rpc_port, partner_port] = [free_port(), free_port()];
        let settings = format!(
            "-Dfs.defaultFS=hdfs://localhost:{rpc_port} -Ddfs.nameservices=pair
             -Ddfs.ha.namenodes.pair=a,b -Ddfs.ha.namenode.id=a
             -Ddfs.namenode.rpc-address.pair.a=localhost:{rpc_port}
             -Ddfs.namenode.rpc-address.pair.b=localhost:{partner_port}
             -Ddfs.namenode.http-address.pair.a=localhost:{port}
             -Ddfs.namenode.shared.edits.dir=file://{folder}/edits"
        );
        Self::format(folder, port, &settings)
    }

    fn format(folder: Folder, port: u16, settings: &str) -> Self {
        let settings = format!("-Dhadoop.tmp.dir={folder} {settings}");
        let hdfs = Self { folder, port, settings };
        hdfs.run(NAME_NODE, "-format");
        hdfs
    }

    fn command(&self, class: &str, arguments: &str) -> Command {
        let line = format!("org.apache.hadoop.hdfs.{class} {} {arguments}", self.settings);
        java("hadoop-namenode", &self.folder, &line)
    }

    fn run(&self, class: &str, arguments: &str) {
        let output = self.command(class, arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn serve(&self, settings: &str) -> Server {
        Server::start(self.command(NAME_NODE, settings))
    }

    fn set_safe_mode(&self, order: &str) {
        self.run("tools.DFSAdmin", &format!("-safemode {order}"));
    }

    fn page(&self) -> String {
        http(self.port, "GET", "/jmx?qry=Hadoop:*", "", "").body
    }
}

#[test]
#[ignore = "needs hadoop-namenode"]
fn every_role_is_ready_and_so_is_the_wait_for_data_nodes() {
    let hdfs = Hdfs::of_a_pair();
    let watcher = Watcher::http("hadoop-namenode", hdfs.port);
    let node = hdfs.serve("-Ddfs.namenode.safemode.min.datanodes=1");
    watcher.expect_unready("refused");
    watcher.expect_ready();
    assert_has(&hdfs.page(), r#""State" : "standby""#);
    assert_has(&hdfs.page(), "needs an additional 1 live datanodes");
    assert_eq!(http(hdfs.port, "GET", "/static/hadoop.css", "", "").status, 200);

    for (order, role) in
        [("Observer", "observer"), ("Standby", "standby"), ("Active --forceactive", "active")]
    {
        hdfs.run("tools.DFSHAAdmin", &format!("-transitionTo{order} a"));
        assert_has(&hdfs.page(), &format!(r#""State" : "{role}""#));
        watcher.expect_ready();
    }

    hdfs.set_safe_mode("enter");
    watcher.expect_unready("safeMode");
    assert_has(&hdfs.page(), "It was turned on manually");
    hdfs.set_safe_mode("leave");
    watcher.expect_ready();

    node.signal("TERM");
    watcher.expect_unready("refused");
}

#[test]
#[ignore = "needs hadoop-namenode"]
fn a_full_disk_is_unready() {
    let hdfs = Hdfs::alone();
    let watcher = Watcher::http("hadoop-namenode", hdfs.port);
    let full = format!("-Ddfs.namenode.resource.du.reserved={}", i64::MAX);
    let _node = hdfs.serve(&full);
    watcher.expect_unready("safeMode");
    assert_has(&hdfs.page(), "Resources are low");
}
