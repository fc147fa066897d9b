//! The `mongodb` source and its recipe, against real servers.

use std::net::TcpStream;

use crate::harness::{
    Folder, Server, Watcher, command, free_port, loopback, tool, wait_until, write_certificate,
};
use crate::support::{assert_lacks, output_of};

const MAX_CONNECTIONS: usize = 30;

pub fn mongod(folder: &Folder, port: u16, options: &str) -> Server {
    mongod_from("mongodb", folder, port, options)
}

/// `release` is the folder that it is installed in.
fn mongod_from(release: &str, folder: &Folder, port: u16, options: &str) -> Server {
    Server::start(command(&format!(
        "{} --dbpath {folder} --bind_ip 127.0.0.1 --port {port} --nounixsocket
         --wiredTigerCacheSizeGB 0.26 {options}",
        tool(&format!("{release}/bin/mongod"))
    )))
}

/// `order` is the arguments of pymongo's `command`.
fn admin(port: u16, order: &str) -> String {
    let client = format!("pymongo.MongoClient('127.0.0.1', {port}, directConnection=True)");
    let script = format!("import pymongo\nprint({client}.admin.command({order}))");
    output_of(&mut command("python3"), &script)
}

fn watch(port: u16, keys: &str) -> Watcher {
    Watcher::database("mongodb", "mongodb", port, keys)
}

#[test]
#[ignore = "needs mongodb and pymongo"]
fn members_are_ready_once_in_a_set_and_drain_when_they_shut_down() {
    let (folders, ports) = ([Folder::new(), Folder::new()], [free_port(), free_port()]);
    let [_primary, secondary] = [0, 1].map(|n| mongod(&folders[n], ports[n], "--replSet shop"));
    let watchers = ports.map(|port| watch(port, ""));
    watchers.iter().for_each(|watcher| watcher.expect_unready("isWritablePrimary"));

    let member = |n: usize| {
        format!("{{'_id': {n}, 'host': '127.0.0.1:{}', 'priority': {}}}", ports[n], 1 - n)
    };
    let members = format!("[{}, {}]", member(0), member(1));
    admin(ports[0], &format!("'replSetInitiate', {{'_id': 'shop', 'members': {members}}}"));
    watchers.iter().for_each(Watcher::expect_ready);

    secondary.signal("TERM");
    watchers[1].expect_draining();
}

#[test]
#[ignore = "needs mongodb"]
fn a_lone_server_needs_no_login_keeps_no_session_and_is_unready_when_full() {
    let (folder, port) = (Folder::new(), free_port());
    write_certificate(&folder);
    let pem = ["cert", "key"].map(|name| std::fs::read_to_string(format!("{folder}/{name}.pem")));
    let pem = folder.write("both.pem", pem.map(Result::unwrap).concat());
    let options = format!(
        "--auth --maxConns {MAX_CONNECTIONS} --tlsMode allowTLS --tlsCertificateKeyFile {pem}
         --tlsCAFile {folder}/cert.pem --tlsAllowConnectionsWithoutCertificates"
    );
    let server = mongod(&folder, port, &options);
    let watcher = watch(port, "");
    watcher.expect_ready();
    watch(port, &format!("tls: {{ caFile: {folder}/cert.pem }}")).expect_ready();

    let log = server.log_during(|| watcher.probe_a_thousand_times());
    for complaint in [r#""s":"E""#, "Error receiving", "Error sending", "Interrupted operation"] {
        assert_lacks(&log, complaint);
    }
    wait_until("every connection has ended", || {
        let log = server.log();
        log.matches("Connection accepted").count() == log.matches("Connection ended").count()
    });

    // A full server closes a connection without a word. It is busy, and must not be restarted.
    let crowd = [(); MAX_CONNECTIONS].map(|()| TcpStream::connect(loopback(port)).unwrap());
    watcher.expect_unready("no connections left");
    drop(crowd);
    watcher.expect_ready();
    drop(server);
    watcher.expect_restart("refused");
}

#[test]
#[ignore = "needs mongodb 4.2.8"]
fn a_release_with_no_hello_is_judged_by_the_same_recipe() {
    let (folder, port) = (Folder::new(), free_port());
    let _server = mongod_from("mongodb-old", &folder, port, "--replSet shop");
    let watcher = watch(port, "");
    watcher.expect_unready("isWritablePrimary");
    let mut shell = command(&format!("{} --quiet --port {port}", tool("mongodb-old/bin/mongo")));
    output_of(shell.args(["--eval", "rs.initiate()"]), "");
    watcher.expect_ready();
    let rule = "{ json: $.isWritablePrimary, equals: true }";
    Watcher::with(&format!("mongodb: 'localhost:{port}', ready: [{rule}]")).expect_ready();
}
