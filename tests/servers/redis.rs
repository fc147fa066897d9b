//! The `redis` source and the Redis recipes, against real servers.

use std::fs;
use std::net::TcpStream;

use crate::harness::{
    Folder, PASSWORD, Server, Watcher, command, free_port, loopback, wait_for_port, wait_until,
    write_certificate,
};
use crate::support::{assert_has, output_of};

pub fn redis(port: u16, folder: &Folder, options: &str) -> Server {
    let server = Server::start(command(&format!(
        "redis-server --bind 127.0.0.1 --port {port} --dir {folder} --repl-diskless-sync-delay 0 {options}"
    )));
    wait_for_port(port);
    server
}

pub fn order(port: u16, words: &str) {
    output_of(&mut command(&format!("redis-cli -e -h 127.0.0.1 -p {port} {words}")), "");
}

fn both_recipes(port: u16) -> [Watcher; 2] {
    ["redis", "redis-ping"].map(|recipe| Watcher::tcp(recipe, port))
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_is_unready_without_its_primary() {
    let (primary_port, port) = (free_port(), free_port());
    let folders = [Folder::new(), Folder::new()];
    let mut primary = redis(primary_port, &folders[0], "");
    let _replica = redis(port, &folders[1], &format!("--replicaof 127.0.0.1 {primary_port}"));
    let [info, ping] = both_recipes(port);
    info.expect_ready();
    ping.expect_ready();

    primary.stop();
    info.expect_unready("master_link_status:up");
    let [native, _] = both_native(port, "");
    native.expect_unready("master_link_status");
    ping.expect_ready();
    order(port, "config set replica-serve-stale-data no");
    ping.expect_unready("-MASTERDOWN");

    primary.restart();
    native.expect_ready();
    info.expect_ready();
    ping.expect_ready();
}

#[test]
#[ignore = "needs redis-server"]
fn a_failed_snapshot_is_unready_only_while_it_stops_writes() {
    let (port, folder) = (free_port(), Folder::new());
    let _redis = redis(port, &folder, "");
    let [info, ping] = both_recipes(port);
    info.expect_ready();

    let in_the_way = format!("{folder}/dump.rdb");
    fs::create_dir(&in_the_way).unwrap();
    order(port, "bgsave");
    ping.expect_unready("-MISCONF");
    info.expect_unready("(?m)^-");
    let [native, _] = both_native(port, "");
    native.expect_unready("MISCONF");

    order(port, "config set stop-writes-on-bgsave-error no");
    order(port, "set key value");
    native.expect_ready();
    info.expect_ready();
    ping.expect_ready();
}

#[test]
#[ignore = "needs redis-server"]
fn a_password_goes_in_send() {
    let (port, folder) = (free_port(), Folder::new());
    let _redis = redis(port, &folder, "--requirepass sesame");
    for (recipe, commands) in
        [("redis", r"INFO persistence\r\nINFO replication\r\nPING"), ("redis-ping", "PING")]
    {
        let logging_in = |password: &str| {
            let send = format!(r#""AUTH {password}\r\n{commands}\r\n""#);
            Watcher::with(&format!(
                "recipe: {recipe}, tcp: {{ address: 'localhost:{port}', send: {send} }}"
            ))
        };
        Watcher::tcp(recipe, port).expect_unready("-NOAUTH");
        logging_in("barley").expect_unready("-WRONGPASS");
        logging_in("sesame").expect_ready();
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_paused_server_is_unready_and_never_restarted() {
    let (port, folder) = (free_port(), Folder::new());
    let _redis = redis(port, &folder, "");
    let watchers = both_recipes(port);
    order(port, "client pause 600000 all");
    watchers.iter().for_each(|watcher| watcher.expect_unready("timed out"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_node_of_a_failed_cluster_is_unready() {
    let (port, folder) = (free_port(), Folder::new());
    let options = format!("--cluster-enabled yes --cluster-port {}", free_port());
    let _redis = redis(port, &folder, &options);
    let [info, ping] = both_recipes(port);
    order(port, "cluster addslotsrange 0 16383");
    info.expect_ready();

    order(port, "cluster delslots 7");
    info.expect_unready("cluster_state");
    let [native, _] = both_native(port, "");
    native.expect_unready("cluster_state");
    ping.expect_ready();
    order(port, "cluster addslots 7");
    native.expect_ready();
    info.expect_ready();
}

/// Both recipes on the `redis` source. `keys` are the source's, besides its address.
fn both_native(port: u16, keys: &str) -> [Watcher; 2] {
    ["redis", "redis-ping"].map(|recipe| Watcher::database(recipe, "redis", port, keys))
}

#[test]
#[ignore = "needs redis-server"]
fn any_password_and_an_acl_user_can_log_in() {
    let (port, tls_port, folder) = (free_port(), free_port(), Folder::new());
    write_certificate(&folder);
    let options = format!(
        "--tls-port {tls_port} --tls-cert-file {folder}/cert.pem --tls-key-file {folder}/key.pem
         --tls-auth-clients no"
    );
    let _redis = redis(port, &folder, &options);
    let expect_ready =
        |port, keys: &str| both_native(port, keys).iter().for_each(Watcher::expect_ready);
    let expect_unready = |keys: &str, reason| {
        both_native(port, keys).iter().for_each(|watcher| watcher.expect_unready(reason));
    };
    // The official image does nothing with REDIS_PASSWORD, which many pods set all the same.
    expect_ready(port, "password: unused");

    let odd = "it's \"a\" b\\c\r\nPING";
    for (user, password, rights) in
        [("probe", odd, "+ping +info"), ("mute", "x", "+get"), ("default", PASSWORD, "")]
    {
        let mut acl = command(&format!("redis-cli -e -p {port} acl setuser {user} on {rights}"));
        output_of(acl.arg(format!(">{password}")), "");
    }
    let login = format!("password: '{PASSWORD}'");
    expect_ready(port, &login);
    expect_ready(tls_port, &format!("{login}, tls: {{ caFile: {folder}/cert.pem }}"));
    expect_ready(port, &format!("user: probe, password: '${{file:{}}}'", folder.write("odd", odd)));
    expect_unready("", "NOAUTH");
    expect_unready("password: wrong", "WRONGPASS");
    expect_unready("user: mute, password: x", "NOPERM");
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_loads_or_is_full_is_unready() {
    let (port, folder) = (free_port(), Folder::new());
    let options = "--enable-debug-command yes --loading-process-events-interval-bytes 1024";
    let mut server = redis(port, &folder, &format!("{options} --rdbcompression no"));
    order(port, "debug populate 20000 key 2000");
    order(port, "save");
    server.stop();
    let _server = redis(port, &folder, &format!("{options} --key-load-delay 10000 --maxclients 5"));
    let watchers = both_native(port, "");
    watchers[0].expect_unready("loading");
    watchers[1].expect_unready("LOADING");
    Watcher::tcp("redis", port).expect_unready("");

    let _crowd = [(); 5].map(|()| TcpStream::connect(loopback(port)).unwrap());
    watchers.iter().for_each(|watcher| watcher.expect_unready("max number of clients"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_thousand_probes_leave_no_error_and_no_session() {
    let (port, folder) = (free_port(), Folder::new());
    let server = redis(port, &folder, "--requirepass sesame");
    let [info, _] = both_native(port, "password: sesame");
    info.expect_ready();
    assert_eq!(server.log_during(|| info.probe_a_thousand_times()), "");
    let stats = || output_of(&mut command(&format!("redis-cli -p {port} -a sesame info")), "");
    wait_until("no session is left", || stats().contains("connected_clients:1\r"));
    assert_has(&stats(), "total_error_replies:0\r");
}

#[test]
#[ignore = "needs redis-server"]
fn a_sentinel_is_unready_without_a_quorum() {
    let (port, folder) = (free_port(), Folder::new());
    let _primary = redis(port, &folder, "");
    let sentinel = |own: u16| {
        let config = format!(
            "bind 127.0.0.1\nport {own}\nsentinel monitor mymaster 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds mymaster 2000\n"
        );
        let config = folder.write(&format!("{own}.conf"), &config);
        Server::start(command(&format!("redis-server {config} --sentinel")))
    };
    let watched_port = free_port();
    let _watched = sentinel(watched_port);
    let watcher = Watcher::database("redis-sentinel", "redis", watched_port, "");
    watcher.expect_unready("NOQUORUM");
    let mut peer = sentinel(free_port());
    watcher.expect_ready();
    peer.stop();
    watcher.expect_unready("NOQUORUM");
}
